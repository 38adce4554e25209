from pathlib import Path
from statistics import median

import pytest

from aromatwin.common.errors import UserError
from aromatwin.lab import load_scenario, plan, simulate

QUICK = {"twin.rate_hz": 5, "twin.channels": 6}
PUMP = {"driver": "new-era", "port": "COM3", "syringe_ml": 30, "bore_mm": 21.59}
REAL = {
    "pumps": {name: PUMP | {"address": n} for n, name in enumerate(["octanol", "ipa", "methanol"])},
    "drain": PUMP | {"address": 3},
    "carrier": {"driver": "alicat", "port": "COM5", "address": "A"},
    "stirrer": {"driver": "ika", "port": "COM6"},
    "sensor": {"driver": "csv", "path": "no-such-log.csv"},
}


def planned(changes=None, **options):
    return plan(load_scenario("demo", QUICK | (changes or {})), **{"runs": 1} | options)


def test_the_figures_are_the_medians_of_the_scenarios_own_runs(aromatwin):
    settings = [f"--set={key}={value}" for key, value in QUICK.items()]
    told = aromatwin("plan", "demo", "--runs", 3, "--seed", 7, *settings, "--json").json
    runs = [simulate(load_scenario("demo", QUICK | {"seed": seed})).result for seed in (7, 8, 9)]
    for key in ("recipe_error", "rig_hours"):
        assert told[key] == pytest.approx(median(run[key] for run in runs))
    assert told["used_ml_by_liquid"]["ipa"] == pytest.approx(median(run["used_ml"]["ipa"] for run in runs))
    assert (told["verdict"], told["told_apart"], told["confusable"]) == ("good", True, [])
    assert (told["calibrated"], told["channels"]) == (False, None)
    assert "uncalibrated" in told["notes"][0]


def test_one_liquid_in_two_syringes_is_confusable():
    answer = planned({"liquids.octanol": "methanol"})
    assert (answer.verdict, answer.told_apart) == ("confusable", False)
    assert answer.confusable == [("octanol", "methanol")]
    assert "octanol and methanol read alike" in str(answer)


def test_a_strategy_with_no_verdict_still_has_its_confusable_pair_named():
    answer = planned({"liquids.octanol": "methanol", "search.strategy": "dopbo", "search.max_cycles": 2})
    assert answer.confusable == [("octanol", "methanol")]


def test_a_target_that_the_liquids_lack_is_said_to_be_out_of_reach():
    answer = planned({"substances.water": "water", "target": {"sample": "water"}})
    assert (answer.verdict, answer.result["recipe_error"]) == ("cannot_make", None)


def test_too_few_moves_are_foretold():
    answer = planned({"search.max_cycles": 1})
    assert (answer.verdict, answer.told_apart) == ("no_verdict", None)
    assert "search.max_cycles" in str(answer)


def test_a_fault_is_foretold_with_its_reason():
    answer = planned({"twin.faults": [{"kind": "stall", "stroke": 9}]})
    assert answer.verdict == "fault"
    assert "stall" in str(answer)


@pytest.mark.parametrize("target", [{"sample": "my wine"}, {"recording": "not-yet-recorded.csv"}])
def test_a_real_rig_opens_no_device_and_its_unknown_target_has_stand_ins(monkeypatch, target):
    monkeypatch.setattr("serial.serial_for_url", pytest.fail)
    monkeypatch.setattr("serial.Serial", pytest.fail)
    monkeypatch.setattr("builtins.input", pytest.fail)
    answer = planned({"devices": REAL, "target": target, "search.readings_from": "monday"})
    assert answer.forecast.recipe_error.median < 0.05
    assert "random blends" in answer.notes[0]
    assert "readings_from" in answer.notes[1]


def test_a_recorded_targets_stand_in_finds_room_on_a_full_selector():
    changes = {
        "selector.positions": 2,
        "search.known_blends": [{"ipa": 1}],
        "target": {"recording": "wine.csv"},
    }
    assert planned(changes).forecast.outcome == "matched"


def test_a_pipette_rig_is_foretold_with_a_mixed_pot():
    by_hand = {"driver": "manual"}
    devices = {"pumps": dict.fromkeys(REAL["pumps"], by_hand), "drain": by_hand, "sensor": REAL["sensor"]}
    answer = planned({"devices": devices})
    assert answer.verdict == "good"
    assert answer.forecast.recipe_error.median < 0.02


def test_a_calibrated_twin_has_its_channels_chosen_and_its_doubts_passed_on(tmp_path):
    released = Path(__file__).parents[2] / "released/0.1.0/calibration.toml"
    text = released.read_text(encoding="utf-8").replace("format = 1", 'format = 1\nverdict = "caution"')
    (tmp_path / "rig.toml").write_text(text, encoding="utf-8")
    answer = plan(load_scenario("demo", {"twin.calibration": str(tmp_path / "rig.toml")}), runs=1)
    assert answer.calibrated and "uncalibrated" not in str(answer)
    assert "caution" in answer.notes[0]
    assert set(answer.result["channels"]) <= {"ch1", "ch2", "ch3", "ch4"}


def test_the_channels_that_will_do_do_so_in_other_runs():
    array = {"twin.array_seed": 3}
    channels = planned(array, max_error=0.02, runs=2).result["channels"]
    assert len(channels) < 6
    run = simulate(load_scenario("demo", QUICK | array | {"twin.keep_channels": channels, "seed": 50}))
    assert run.result["recipe_error"] < 0.02


def test_an_error_that_the_whole_array_misses_keeps_every_channel():
    answer = planned({"twin.array_seed": 3}, max_error=1e-5)
    assert len(answer.channels.keep) == 6
    assert "above the 1e-05" in str(answer)


def test_a_shelf_is_cut_down_with_its_first_pot_and_its_known_blends():
    shelf = {"liquids.water": "water", "liquids.ethanol": "ethanol", "search.known_blends": [{"octanol": 1}]}
    answer = planned(shelf | {"target.blend": {"ethanol": 0.6, "water": 0.4}}, load=3)
    assert (answer.liquids, answer.verdict) == (["water", "ethanol"], "good")
    assert str(answer).startswith("Load water, ethanol.")


def test_a_long_queue_is_worked_out_from_its_start(monkeypatch, tmp_path):
    blends = [{"ipa": share, "methanol": 1 - share} for share in (0.2, 0.8, 0.4, 0.6)]
    queue = [{"name": f"t{number}", "blend": blend} for number, blend in enumerate(blends)]
    scenario = load_scenario("demo", QUICK | {"target": None, "targets": queue})
    monkeypatch.setattr("aromatwin.lab.planning.variants.QUEUE_SIZE", 6)
    answer = plan(scenario, runs=1)
    assert list(answer.targets) == ["t0", "t1"]
    assert answer.result["rig_hours"] == pytest.approx(simulate(scenario).result["rig_hours"], rel=0.3)
    assert "all 4" in answer.notes[0]


def test_a_slow_machine_gets_fewer_runs_and_is_told(monkeypatch):
    monkeypatch.setattr("aromatwin.lab.planning.study.CPU_S", 0)
    answer = planned({"twin.array_seed": 3}, runs=None)
    assert answer.forecast.runs == 1
    assert "--runs" in answer.notes[0]


@pytest.mark.parametrize(
    ("changes", "options", "says"),
    [
        ({}, {"load": 1}, "at least 2"),
        ({}, {"max_error": 2}, "between 0 and 1"),
        ({}, {"max_error": float("nan")}, "between 0 and 1"),
        ({}, {"runs": 0}, "at least 1"),
        ({"target": {"sample": "my wine"}}, {"load": 2}, r"\[substances\]"),
    ],
)
def test_a_mistake_is_refused_with_its_remedy(changes, options, says):
    with pytest.raises(UserError, match=says):
        planned(changes, **options)
