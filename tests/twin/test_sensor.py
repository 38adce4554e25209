import numpy as np
import pytest

from aromatwin.chemistry.substances import built_in
from aromatwin.common.errors import UserError
from aromatwin.control.features import extract
from aromatwin.devices.interfaces import Task
from aromatwin.lab.rig.twin import build_twin
from aromatwin.lab.scenario.load import load_scenario
from aromatwin.recordings.recording import Sniff
from aromatwin.twin.array import draw_array
from aromatwin.twin.room import Room
from aromatwin.twin.settings import HumiditySection
from support.bench import QUIET, ask, make_twin, record, stroke, switch_on


def heights(twin, count):
    found = []
    for _ in range(count):
        ask(twin, Task.PRESENT_TARGET, volume_ml=4)
        found.append(extract(record(twin, wait_s=3000))[:, 3])
    return np.array(found)


@pytest.mark.parametrize(("channels", "rate_hz", "sniff"), [(12, 20, Sniff()), (1, 18.5, Sniff(81, 45.3))])
def test_a_recording_covers_two_peaks_and_keeps_calling_back(channels, rate_hz, sniff):
    twin = switch_on(make_twin(channels=channels, rate_hz=rate_hz))
    calls_s = [start_s := twin.clock.now_s()]
    recording = twin.sensor.record(sniff, lambda: calls_s.append(twin.clock.now_s()))
    assert recording.signal.shape == (int(sniff.duration_s * rate_hz) + 1, channels)
    assert np.array(recording.edges_s) - start_s == pytest.approx(sniff.edges_s)
    assert calls_s[-1] - start_s == pytest.approx(sniff.duration_s)
    assert np.diff(calls_s).max() <= 5 + 1e-9
    assert not twin.sensor.sampling


def test_a_seed_fixes_everything_and_the_array_can_be_kept_across_seeds():
    def signal(seed, **true):
        return record(switch_on(make_twin({"seed": seed}, **true))).signal

    assert np.array_equal(signal(1), signal(1))
    assert not np.allclose(signal(1, **QUIET), signal(2, **QUIET), atol=0.1)
    assert np.array_equal(signal(1, **QUIET), signal(2, array_seed=1, **QUIET))
    assert not np.array_equal(signal(1), signal(2, array_seed=1))


def test_white_noise_has_the_stated_size():
    twin = switch_on(make_twin(noise_uv=8))
    assert record(twin, sniff=Sniff(baseline_s=60)).signal[:1200].std(axis=0) == pytest.approx(
        [0.008] * 12, rel=0.1
    )


def test_shared_noise_moves_all_channels_together():
    logs = np.log(
        heights(switch_on(make_twin(**QUIET | {"shared_noise": 0.02, "channel_noise": 0.005})), 150)
    )
    shared = logs.mean(axis=1, keepdims=True)
    assert (shared.std(), (logs - shared).std(axis=0).mean()) == pytest.approx((0.02, 0.005), rel=0.15)


def test_a_jittery_valve_moves_the_quick_slopes_but_hardly_the_height():
    steady, jittery = (switch_on(make_twin(**QUIET | {"valve_jitter_s": jitter_s})) for jitter_s in (0, 0.01))
    ratios = [extract(record(jittery))[0] / extract(record(steady))[0] for _ in range(10)]
    rise, _, _, height = np.std(ratios, axis=0)
    assert rise > max(0.01, 5 * height)


def test_gains_drift_over_the_hours():
    first, *_, last = heights(switch_on(make_twin(**QUIET | {"drift_per_h": 0.02})), 4)
    assert 0.01 < np.sqrt(np.mean(np.log(last / first) ** 2)) < 0.12


def test_a_slow_film_carries_over_into_the_next_reading():
    twin = switch_on(make_twin(**QUIET))
    clean = record(twin).signal[0]
    left = [np.abs(record(twin, wait_s).signal[0] - clean).max() for wait_s in (30, 5000)]
    assert left[0] > 0.05
    assert left[1] < 1e-6


def test_the_isotherm_is_linear_unless_it_is_switched_on():
    def doubling(nonlinearity):
        weak, strong = (
            extract(
                record(
                    switch_on(make_twin(saturation=s, nonlinearity=nonlinearity, **QUIET), {"ipa": 4}), 600
                )
            )
            for s in (0.2, 0.4)
        )
        return strong[:, 3] / weak[:, 3]

    assert doubling(0) == pytest.approx([2] * 12, rel=0.001)
    assert doubling(1).min() < 1.8


def test_the_truth_says_how_each_reading_was_taken():
    twin = switch_on(make_twin())
    record(twin)
    stroke(twin, "ipa", 1)
    record(twin, wait_s=5)
    twin.clock.sleep(100)
    twin.pumps["ipa"].start(0.3)
    record(twin, wait_s=0)
    twin.carrier.set_sccm(0)
    blank = record(twin)
    truth = twin.truth()
    assert [breach.rule for breach in truth.breaches] == ["unmixed", "while_dosing", "without_flow"]
    assert [reading.spoilt for reading in truth.readings] == [False, True, True, True]
    assert [reading.stirred_s for reading in truth.readings[:2]] == [None, 5]
    assert truth.readings[0].composition["methanol"] == pytest.approx(0.599, abs=0.001)
    assert np.abs(extract(blank)[:, 3]).max() < 0.05


def test_without_stirring_a_dose_stays_unmixed():
    twin = switch_on(make_twin())
    twin.stirrer.stop()
    stroke(twin, "ipa", 1)
    record(twin, wait_s=300)
    assert (twin.truth().readings[0].unmixed, twin.truth().readings[0].stirred_s) == (True, 0)


def streamed(twin, step_s):
    twin.clock.sleep(180)
    chunks = [twin.sensor.take_samples()]
    for turn, duration_s in enumerate((2, 10, 10, 10, 10)):
        twin.sensor.turn(sampling=turn % 2 == 1)
        for _ in range(round(duration_s / step_s)):
            twin.clock.sleep(step_s)
            chunks.append(twin.sensor.take_samples())
    return [np.concatenate(part) for part in zip(*chunks, strict=True)]


def test_a_stream_shows_what_a_recording_does():
    true = {"noise_uv": 0, "baseline_drift_mv_per_h": 0, "valve_jitter_s": 0}
    recording, twin = record(switch_on(make_twin(**true))), switch_on(make_twin(**true))
    time_s, signal = streamed(twin, 2)
    assert time_s == pytest.approx(recording.time_s[:-1])
    assert signal == pytest.approx(recording.signal[:-1], abs=1e-3)
    assert len(twin.truth().readings) == 1


def test_a_stream_is_the_same_however_it_is_taken():
    coarse, fine = (streamed(switch_on(make_twin()), step_s) for step_s in (2, 1 / 30))
    np.testing.assert_allclose(fine[1], coarse[1], atol=1e-8)


def test_what_a_weak_purge_leaves_does_not_depend_on_the_strokes_meanwhile():
    def baseline(strokes):
        twin = switch_on(make_twin(**QUIET))
        twin.purge.set_sccm(15)
        record(twin)
        until_s = twin.clock.now_s() + 600
        for _ in range(strokes):
            stroke(twin, "ipa", 0.02)
        return record(twin, wait_s=until_s - twin.clock.now_s()).signal[0]

    assert baseline(3) == pytest.approx(baseline(0), abs=1e-6)


def test_an_interrupted_recording_ends_on_purge():
    def interrupt():
        if twin.sensor.sampling:
            raise KeyboardInterrupt

    twin = switch_on(make_twin())
    with pytest.raises(KeyboardInterrupt):
        twin.sensor.record(Sniff(), interrupt)
    assert (twin.sensor.sampling, twin.truth().readings) == (False, ())


def test_the_same_array_on_another_day_has_drifted_by_a_few_per_cent():
    true = QUIET | {"drift_per_h": 0.015, "array_seed": 7, "channels": 100}
    monday, friday = (heights(switch_on(make_twin({"seed": seed}, **true)), 1) for seed in (1, 2))
    assert 0.02 < np.log(friday / monday).std() < 0.1


@pytest.mark.parametrize("exposures", [1, 5])
def test_any_number_of_exposures_needs_no_purge_line(exposures):
    scenario = load_scenario("ternary", {"protocol.exposures": exposures})
    protocol = scenario.protocol.model_copy(update={"purge_sccm": 0})
    usual, bare = (
        switch_on(build_twin(each)) for each in (scenario, scenario.model_copy(update={"protocol": protocol}))
    )
    bare.purge.set_sccm(0)
    expected, recording = (record(twin, sniff=protocol.sniff) for twin in (usual, bare))
    assert len(recording.exposures_s) == exposures
    np.testing.assert_allclose(recording.signal, expected.signal)
    assert not bare.truth().breaches


def steady(pot_ml, **true):
    """In saturated gas, so that a pure liquid has an activity of 1."""
    true = QUIET | {"saturation": 1, "fill_effect": 0} | true
    return switch_on(make_twin({"protocol.exposures": 0}, **true), pot_ml)


@pytest.mark.parametrize("transducer", ["mss", "metal_oxide", "qcm"])
def test_a_steady_level_follows_the_transducers_law(transducer):
    twin = steady({"octanol": 4}, transducer=transducer)
    twin.purge.set_sccm(0)
    recording = record(twin, 9000, Sniff(exposures=0))
    array = draw_array(0, 12, [built_in("octanol")], 0.6, 0, 0.3, transducer)
    gain = array.films.gain[:, 0]
    if transducer == "metal_oxide":
        expected = array.baseline * (1 + gain) ** -np.array([power for _, power in array.powers])
    else:
        expected = array.baseline + gain
    assert recording.signal == pytest.approx(np.tile(expected, (201, 1)), abs=1e-3)
    assert ((expected > array.baseline) == (transducer == "mss")).all()
    truth = twin.truth()
    assert (recording.edges_s, truth.breaches, truth.readings[0].composition["octanol"]) == ((), (), 1)


def test_rising_humidity_moves_all_channels_as_water_would_and_is_logged():
    twin = steady({"octanol": 4}, humidity={"rise_pct_per_h": 5, "logged": True})
    early, late = (record(twin, 4 * 3600 - 10, Sniff(exposures=0)) for _ in range(2))
    assert [each.conditions["humidity"] for each in (early, late)] == pytest.approx([60, 80], abs=1)
    water = draw_array(0, 12, [built_in("water")], 0.6, 0, 0.3).films.gain[:, 0]
    assert (late.signal - early.signal).mean(axis=0) == pytest.approx(0.2 * 0.2 * water, rel=0.01)


def test_humidity_wanders_by_its_stated_spread():
    room = Room(HumiditySection(start_pct=50, wander_pct=5), seed=3)
    assert np.std([room.humidity_pct(600 * n) for n in range(1500)]) == pytest.approx(5, rel=0.05)
    assert room.conditions(0, 1) == {}


@pytest.mark.parametrize("transducer", ["mss", "metal_oxide"])
def test_kept_channels_read_as_they_do_in_the_whole_array(transducer):
    whole, kept = (
        record(switch_on(make_twin(transducer=transducer, **QUIET, **keys)))
        for keys in ({}, {"keep_channels": ["ch7", "ch2"]})
    )
    assert kept.labels == (whole.labels[1], whole.labels[6])
    assert kept.signal == pytest.approx(whole.signal[:, [1, 6]])
    with pytest.raises(UserError, match=r"keep_channels: the sensor has no ch13\. Use ch1, ch2"):
        make_twin(keep_channels=["ch13"])
