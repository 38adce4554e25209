"""Runs that start from recordings and from other runs, and rigs of other kinds."""

from dataclasses import replace

import numpy as np
import pytest

from aromatwin.common.errors import UserError
from aromatwin.control import events as ev
from aromatwin.lab.runs.drive import start_run
from aromatwin.lab.runs.earlier import earlier_readings
from aromatwin.lab.runs.simulate import simulate
from aromatwin.lab.scenario.load import load_scenario

RECIPE = {"octanol": 0.2, "ipa": 0.6, "methanol": 0.2}
SAME_SENSOR = {"twin.array_seed": 0, "twin.rate_hz": 10}


def scenario(changes):
    return load_scenario("demo", SAME_SENSOR | changes)


@pytest.fixture(scope="module")
def monday(tmp_path_factory):
    changes = {"search.max_cycles": 3, "search.stop_early": False, "twin.humidity": {"logged": True}}
    return start_run(scenario(changes), tmp_path_factory.mktemp("monday"))


def blends_of(run):
    return [event for event in run.measured if event.composition]


def save(recording, path, names=None, columns=slice(None)):
    on_sample = np.searchsorted(recording.edges_s, recording.time_s) % 2
    table = np.column_stack([recording.time_s, on_sample, recording.signal[:, columns]])
    header = ",".join(["time_s", "valve", *(names or recording.channels[columns])])
    np.savetxt(path, table, "%.6f", ",", header=header, comments="")
    return str(path)


def test_a_liquid_made_from_a_stock_of_another_strength_is_not_the_same_liquid(tmp_path):
    def with_stock(share, **changes):
        stock = {"mix": {"1-octanol": share, "ethanol": 1 - share}}
        liquid = {"mix": {"stock": 0.5, "ethanol": 0.5}}
        return scenario({"liquids.octanol": liquid, "substances.stock": stock, **changes})

    start_run(with_stock(0.5, **{"search.max_cycles": 1}), tmp_path)
    again = {"search.readings_from": str(tmp_path)}
    assert earlier_readings(with_stock(0.5, **again)).entries
    with pytest.raises(UserError, match=r"liquids\.octanol, which is missing or different"):
        earlier_readings(with_stock(0.1, **again))


def test_each_earlier_run_is_a_day_of_its_own_and_no_reading_counts_twice(monday, tmp_path):
    from_monday = {"search.readings_from": str(monday.folder), "search.max_cycles": 1, "seed": 1}
    tuesday = start_run(scenario(from_monday), tmp_path)
    assert (tuesday.recording(1).signal == monday.recording(blends_of(monday)[0].reading).signal).all()
    earlier = earlier_readings(
        scenario({"search.readings_from": [str(tmp_path), str(monday.folder)]})
    ).entries
    assert [event.day for event, _ in earlier] == [1] * len(blends_of(tuesday)) + [2] * len(blends_of(monday))
    assert [event.reading for event, _ in earlier] == list(range(1, len(earlier) + 1))
    assert 0 < earlier[-1][1].conditions["humidity"] < 100


def test_a_runs_folder_serves_as_the_target_with_its_blends_as_the_reference(monday):
    run = simulate(scenario({"target": {"recording": str(monday.folder)}, "seed": 5, "twin.humidity": {}}))
    imported = run.all(ev.Imported)
    assert [event.composition for event in imported if event.composition] == [
        e.composition for e in blends_of(monday)
    ]
    assert ({event.day for event in imported}, imported[1].under_gas_s) == ({1}, pytest.approx(324))
    assert {event.subject for event in run.measured} == {"pot"}
    assert run.result["recipe"] == pytest.approx(RECIPE, abs=0.03)


def test_blends_of_another_liquid_are_no_reference_and_cannot_be_started_from(monday):
    other = {"liquids.ipa": "ethanol"}
    earlier = earlier_readings(scenario(other | {"target": {"recording": str(monday.folder)}}))
    assert {event.composition for event, _ in earlier.entries} == {None}
    with pytest.raises(UserError, match=r"liquids\.ipa"):
        earlier_readings(scenario(other | {"search.readings_from": str(monday.folder)}))


def test_a_targets_columns_may_be_respelt_and_in_any_order(monday, tmp_path):
    def recipe(names, columns):
        target = {
            "recording": [save(monday.recording(n), tmp_path / f"{n}.csv", names, columns) for n in (1, 2)]
        }
        return simulate(scenario({"target": target, "twin.humidity": {}})).result["recipe"]

    backwards = [f"ch_{number}" for number in range(12, 0, -1)]
    assert recipe(backwards, slice(None, None, -1)) == pytest.approx(recipe(None, slice(None)), abs=1e-6)
    with pytest.raises(UserError, match=r"12 channels \(a, b"):
        recipe([*"abcdefghijkl"], slice(None))


def test_a_targets_dead_channel_is_named_and_left_out_and_its_layout_is_obeyed(monday, tmp_path):
    signal = monday.recording(1).signal.copy()
    signal[:, 2] = 7.0
    path = save(replace(monday.recording(1), signal=signal), tmp_path / "target.csv")
    earlier = earlier_readings(
        scenario({"target": {"recording": path, "layout": {"channels": ["ch2", "ch3", "ch4"]}}})
    )
    ((event, recording),) = earlier.entries
    assert event.channels == ("ch2", "ch3", "ch4")
    assert np.isnan(recording.signal).all(axis=0).tolist() == [False, True, False]
    assert any("ch3" in note and "left out" in note for note in earlier.notes), earlier.notes


def test_recordings_that_cannot_be_paired_are_refused_by_name(monday, tmp_path):
    two = replace(monday.recording(1), signal=monday.recording(1).signal[:, :2])
    paths = [save(two, tmp_path / "a.csv", ["CO", "NO2"]), save(two, tmp_path / "b.csv", ["CO", "NH3"])]
    with pytest.raises(UserError, match=r"b\.csv does not fit .*a\.csv"):
        earlier_readings(scenario({"target": {"recording": paths}}))


@pytest.mark.parametrize(
    "protocol",
    [{"exposures": 0, "purge_sccm": 0}, {"exposures": 1}, {"exposures": 5}],
    ids=["steady", "one", "five"],
)
def test_any_protocol_blends(protocol):
    result = simulate(scenario({"protocol": protocol, "search.max_cycles": 10})).result
    assert result["recipe"] == pytest.approx(RECIPE, abs=0.03), result["reason"]


def test_a_rig_of_pumps_and_a_sensor_alone_waits_for_its_pot_to_mix_and_allows_for_gas_that_never_stops():
    twin = {"driver": "twin"}
    devices = {"pumps": dict.fromkeys(RECIPE, twin), "drain": twin, "sensor": twin}
    run = simulate(scenario({"devices": devices, "search.max_cycles": 2}))
    assert (run.ended.outcome, run.all(ev.Carrier)) == ("out_of_cycles", [])
    assert np.diff([step.reading.at_s for step in run.cycles]).min() > 3600
    assert run.result["pot_ml"] == pytest.approx(run.result["true_pot_ml"], abs=0.06)
