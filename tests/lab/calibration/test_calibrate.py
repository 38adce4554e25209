import tomllib
from dataclasses import replace

import numpy as np
import pytest

from aromatwin.chemistry.substances import built_in
from aromatwin.common.errors import UserError
from aromatwin.control.features import extract
from aromatwin.lab.calibration.calibrate import calibrate
from aromatwin.lab.calibration.sources import read_source
from aromatwin.lab.calibration.text import scenario_lines
from aromatwin.recordings.recording import Recording, Sniff
from aromatwin.twin.array import draw_array
from aromatwin.twin.calibration import write_calibration
from aromatwin.twin.fitting.holdout import typical
from support.bench import QUIET, make_twin
from support.calibration import LIQUIDS, hidden_twin_trial, read_blends, real_trials, rms, write_history

BLENDS = np.random.default_rng(0).dirichlet([1, 1, 1], 12)


def fitted(folder, blends, recordings, **options):
    return calibrate(read_source(write_history(folder, blends, recordings, **options), None, None))


def changed(recordings, change):
    return [
        replace(each, signal=change(each.signal.copy(), number)) for number, each in enumerate(recordings)
    ]


@pytest.fixture(scope="module")
def recordings():
    return read_blends(make_twin(channels=2), BLENDS)


def test_twelve_blends_of_a_hidden_twin_predict_others(tmp_path):
    trial = hidden_twin_trial(tmp_path, seed=0)
    assert rms((trial.error / trial.repeatability).ravel()) < 1.5


def test_a_real_concentration_is_predicted_better_than_by_a_regression(tmp_path, shared_data):
    verdict, trials = real_trials(tmp_path, shared_data, held_level=4)
    features, curves = trials(set_aside=True)
    assert verdict != "reject"
    assert np.median(features.error / features.repeatability) < 1.5
    assert np.median(features.error / features.baseline) < 1
    assert np.median(curves.error / curves.baseline) < 1


def test_without_noise_the_films_are_recovered(tmp_path):
    exact = read_blends(make_twin(channels=2, nonlinearity=1, **QUIET), BLENDS)
    source = read_source(write_history(tmp_path, BLENDS, exact), None)
    # With the true times of the valve, which a log gives only to within a row.
    measurements = [
        replace(each, recording=own) for each, own in zip(source.measurements, exact, strict=True)
    ]
    done = calibrate(replace(source, measurements=measurements))
    true = draw_array(0, 2, [built_in(name) for name in LIQUIDS], 0.6, 1, 0.3).films
    channels = done.calibration.channels
    assert typical(done.score.error) < 0.003
    assert [list(each.uptake_s.values()) for each in channels] == pytest.approx(true.uptake_s, rel=0.05)
    assert [list(each.gain.values()) for each in channels] == pytest.approx(true.gain, rel=0.1)


def test_noise_and_drift_are_recovered_from_repeats(tmp_path):
    blends = np.tile(BLENDS[:4], (10, 1))
    true = {"noise_uv": 8, "shared_noise": 0.03, "channel_noise": 0.01, "drift_per_h": 0, "valve_jitter_s": 0}
    recordings = changed(
        read_blends(make_twin(channels=3, **true), blends), lambda signal, n: signal * 1.004**n
    )
    done = fitted(tmp_path, blends, recordings)
    twin = done.calibration.twin
    assert (twin.noise_uv, twin.shared_noise, twin.channel_noise) == pytest.approx((8, 0.03, 0.01), rel=0.3)
    assert twin.drift_per_h == pytest.approx(0.03, rel=0.3)
    assert done.score.from_repeats
    assert typical(done.score.repeatability) == pytest.approx(0.032, rel=0.3)


def test_a_held_out_prediction_has_never_seen_its_blend(tmp_path, recordings):
    blends, recordings = BLENDS[[0, 1, 2, 3, 4, 0]], [*recordings[:5], recordings[0]]
    halved = changed(recordings, lambda signal, n: signal / (2 if n in (0, 5) else 1))
    first, second = (
        fitted(tmp_path, blends, each, timed=False).held_out[0].signal for each in (recordings, halved)
    )
    assert np.array_equal(first, second)


def test_the_unit_the_sign_and_the_offset_of_a_signal_make_no_difference(tmp_path, recordings):
    plain = fitted(tmp_path, BLENDS, recordings)
    hertz = fitted(tmp_path, BLENDS, changed(recordings, lambda signal, _: 1e7 - 1000 * signal))
    assert hertz.score.error == pytest.approx(plain.score.error, rel=0.05)


def test_a_metal_oxides_power_law_is_recognised_and_simulated(tmp_path):
    def oxide(blend):
        time_s = np.arange(841) / 20
        since_s = np.maximum(time_s[:, None] - Sniff().edges_s, 0)
        uptake = (1 - np.exp(-since_s / 4)) @ [1, -1, 1, -1] * (2 + 30 * blend[0])
        return Recording(time_s, 50 / (1 + uptake[:, None]) ** 0.6, ("mq3",), Sniff().edges_s)

    names = "pear", "clove", "mint"
    done = fitted(tmp_path, BLENDS, list(map(oxide, BLENDS)), liquids=names, timed=False)
    write_calibration(done.calibration, path := tmp_path / "oxide.toml")
    liquids = {liquid: {"vapours": {name: 1}} for liquid, name in zip(LIQUIDS, names, strict=True)}
    simulated = read_blends(
        make_twin({"liquids": liquids}, calibration=str(path), **QUIET), [[0.5, 0.2, 0.3]]
    )
    assert done.calibration.channels[0].power == pytest.approx(0.6, rel=0.02)
    assert extract(simulated[0]) == pytest.approx(extract(oxide([0.5])), rel=0.03)


@pytest.mark.parametrize("resistive", [False, True])
def test_a_purge_unlike_the_exposure_is_learnt_and_the_twin_gives_it_in_any_protocol(tmp_path, resistive):
    def reading(blend):
        """It fills in 4 s and empties in 0.8 s, where a film takes the same time for both."""
        sniff, time_s = Sniff(exposures=1), np.arange(441) / 20
        on_s, off_s = (time_s - 2).clip(0, 10), (time_s - 12).clip(0)
        uptake = (1 - np.exp(-on_s / 4)) * np.exp(-off_s / 0.8) * (1 + 3 * blend[0])
        return Recording(time_s, (50 / (1 + uptake) if resistive else uptake)[:, None], ("a",), sniff.edges_s)

    names = "pear", "clove", "mint"
    done = fitted(tmp_path, BLENDS[:8], list(map(reading, BLENDS[:8])), liquids=names, timed=False)
    liquids = {liquid: {"vapours": {name: 1}} for liquid, name in zip(LIQUIDS, names, strict=True)}

    def simulated(name, sniff, **changes):
        write_calibration(done.calibration.model_copy(update=changes), tmp_path / name)
        twin = make_twin({"liquids": liquids}, calibration=str(tmp_path / name), **QUIET)
        return read_blends(twin, [[0.4, 0.3, 0.3]], sniff=sniff)[0]

    true = extract(reading([0.4]))
    assert extract(simulated("films.toml", Sniff(exposures=1), correction=None)) != pytest.approx(
        true, rel=0.2
    )
    assert extract(simulated("corrected.toml", Sniff(exposures=1))) == pytest.approx(true, rel=0.1)
    brief = simulated("brief.toml", Sniff(sample_s=2, purge_s=200, exposures=3)).signal[:, 0]
    assert np.abs(np.diff(brief)).max() < 0.1 * np.ptp(brief)
    assert np.ptp(brief) < abs(true[0, 3])
    assert brief[-1] == pytest.approx(brief[0], abs=0.02 * np.ptp(brief))


def test_bad_channels_and_a_wild_reading_are_named_and_do_not_spoil_the_rest(tmp_path):
    def spoil(signal, number):
        signal[:, 1] = 7.0
        signal[100:, 2] = np.nan if number == 3 else signal[100:, 2]
        return signal * (1.6 if number == 5 else 1)

    clean = read_blends(make_twin(channels=3, valve_jitter_s=0), BLENDS)
    done = fitted(tmp_path, BLENDS, changed(clean, spoil))
    assert done.sensor.live == [0, 2]
    assert "Any response of ch2" in done.calibration.undetermined[0]
    assert "line 7" in done.verdict.next_steps[0]
    heights = [[extract(each)[0, 3] for each in recordings] for recordings in (done.held_out, clean)]
    assert heights[0] == pytest.approx(heights[1], rel=0.07)


def test_a_liquid_that_was_never_used_and_missing_times_are_undetermined(tmp_path):
    blends = [[0, share, 1 - share] for share in np.linspace(0, 1, 6)]
    done = fitted(tmp_path, blends, read_blends(make_twin(channels=1), blends), timed=False)
    sentences = " ".join(done.calibration.undetermined)
    assert done.calibration.unseen == ["1-octanol"]
    assert all(part in sentences for part in ("1-octanol", "Drift", "Evaporation", "Pump error", "repeated"))
    assert "drift_per_h" not in done.calibration.twin.model_fields_set


def test_a_table_of_levels_gives_a_twin_with_peaks_that_high(tmp_path):
    rows = [f"{100 * a},{100 - 100 * a},{10 + 30 * a},{-5 * a - 1}" for a in np.linspace(0, 1, 6)]
    (history := tmp_path / "levels.csv").write_text(
        "\n".join(["pear,clove,ch1,ch2", *rows]), encoding="utf-8"
    )
    done = calibrate(read_source(history, None, None))
    write_calibration(done.calibration, path := tmp_path / "levels.toml")
    liquids = {
        "octanol": {"vapours": {"pear": 1}},
        "ipa": {"vapours": {"clove": 1}},
        "methanol": {"vapours": {"clove": 1}},
    }
    twin = make_twin({"liquids": liquids}, calibration=str(path), **QUIET)
    assert extract(read_blends(twin, [[0.5, 0.5, 0]])[0])[:, 3] == pytest.approx([25, -3.5], rel=0.02)
    assert any("time constant" in sentence for sentence in done.calibration.undetermined)


def test_an_odd_valve_timing_is_left_out_by_name_and_two_protocols_are_refused(tmp_path, recordings):
    def slowed(count):
        slow = [
            replace(each, time_s=each.time_s * 2, edges_s=tuple(2 * np.array(each.edges_s)))
            for each in recordings
        ]
        return fitted(tmp_path, BLENDS[:6], [*slow[:count], *recordings[count:6]], timed=False)

    assert "left out: in line 2, the valve samples for 20 s" in slowed(1).notes[-1]
    with pytest.raises(UserError, match="one protocol"):
        slowed(2)


def test_a_log_that_gives_nothing_is_named_and_skipped(tmp_path, recordings):
    history = write_history(
        tmp_path, BLENDS[:6], changed(recordings[:6], lambda signal, n: signal * (n != 2))
    )
    source = read_source(history, None)
    assert [each.label for each in source.measurements] == [f"line {line}" for line in (2, 3, 5, 6, 7)]
    assert "2.csv" in " ".join(source.notes)


def test_too_few_blends_and_a_dead_sensor_are_refused(tmp_path, recordings):
    with pytest.raises(UserError, match="2 known blends"):
        fitted(tmp_path, BLENDS[[0, 1, 1]], recordings[:3])
    noise = np.random.default_rng(0).standard_normal
    assert fitted(
        tmp_path, BLENDS[:4], changed(recordings[:4], lambda signal, _: noise(signal.shape))
    ).rejected
    with pytest.raises(UserError, match="no recording can be used"):
        fitted(tmp_path, BLENDS, changed(recordings, lambda signal, _: 0 * signal))


@pytest.mark.parametrize(
    ("transducer", "exposures"), [("qcm", 0), ("metal_oxide", 0), ("metal_oxide", 1), ("qcm", 5)]
)
def test_any_protocol_gives_a_twin_that_reads_new_blends_as_the_sensor_does(tmp_path, transducer, exposures):
    protocol, sniff = {"protocol.exposures": exposures}, Sniff(exposures=exposures)
    true = {"channels": 2, "transducer": transducer, "rate_hz": 4}
    recordings = read_blends(make_twin(protocol, drift_per_h=0, **true), BLENDS, sniff=sniff, wait_s=600)
    done = fitted(tmp_path, BLENDS, recordings)
    write_calibration(done.calibration, path := tmp_path / "rig.toml")
    assert tomllib.loads(scenario_lines(done, path))["set"]["protocol"] == {"exposures": exposures}

    others = np.random.default_rng(1).dirichlet([2, 2, 2], 8)
    twins = make_twin(protocol, **true, **QUIET), make_twin(protocol, calibration=str(path), **QUIET)
    real, simulated = (read_blends(twin, others, sniff=sniff, wait_s=600) for twin in twins)
    assert simulated[0].labels == real[0].labels
    expected, found = (np.array([extract(each)[:, -1] for each in series]) for series in (real, simulated))
    assert np.median(rms(found - expected) / expected.std(axis=0)) < 0.4
