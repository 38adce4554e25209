import csv
import io
import json
import os
import signal
import subprocess
from collections import namedtuple

import numpy as np
import pytest
from filelock import FileLock

from aromatwin.common.errors import UserError
from aromatwin.control import events as ev
from aromatwin.lab.runs.drive import resume_run, start_run
from aromatwin.lab.runs.record import read_run
from aromatwin.lab.runs.result import summarise
from aromatwin.lab.runs.simulate import simulate
from aromatwin.lab.scenario.load import SHIPPED, load_scenario, parse_scenario

SHORT = ["--set", "search.max_cycles=3", "--set", "search.stop_early=false"]


class Killed(BaseException):
    pass


def moves(run):
    return [
        ml
        for event in run.all(ev.Decided)
        for each in event.move.rounds
        for ml in (each.drain_ml, *each.add_ml)
    ]


def stop_at(kind):
    def listener(event, context):
        if isinstance(event, kind):
            raise KeyboardInterrupt

    return listener


def kill_at(kinds):
    def listener(event, context):
        if isinstance(event, kinds):
            context.journal._connection.close()
            raise Killed

    return listener


@pytest.fixture
def finished(aromatwin, tmp_path):
    return aromatwin("run", "ternary", "--out", tmp_path / "run", "--json", *SHORT).json


def test_the_demo_ends_with_the_papers_recipe(aromatwin, tmp_path):
    result = aromatwin("run", "ternary", "--out", tmp_path / "run", "--json").json
    assert result["outcome"] == "matched"
    assert result["recipe"] == pytest.approx({"octanol": 0.2, "ipa": 0.6, "methanol": 0.2}, abs=0.03)
    assert result["pot_ml"] == pytest.approx(result["true_pot_ml"], abs=0.1)
    assert 3 < result["rig_hours"] * 60 / result["readings"] < 5.5
    assert {"journal.sqlite", "cycles.csv", "report.html"} <= {
        path.name for path in (tmp_path / "run").iterdir()
    }
    with (tmp_path / "run" / "cycles.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    # Priming takes 0.375 mL, and the first pot 0.8 mL.
    assert sum(float(row["add_ml ipa"]) for row in rows) + 1.175 == pytest.approx(result["used_ml"]["ipa"])


def test_a_run_in_a_folder_equals_one_in_memory(finished):
    scenario = load_scenario("ternary", {"search.max_cycles": 3, "search.stop_early": False})
    assert finished["recipe"] == summarise(simulate(scenario)).recipe


@pytest.mark.parametrize(("name", "strategy"), [("demo", "signal"), ("ternary", "dopbo")])
@pytest.mark.parametrize(
    "interrupt",
    [stop_at(ev.Estimated), kill_at((ev.Decided, ev.Armed, ev.Delivered, ev.Measured, ev.Answered))],
    ids=["stopped at every cycle", "killed at every step"],
)
def test_a_resumed_run_makes_the_same_moves(tmp_path, name, strategy, interrupt):
    changes = {
        "search.strategy": strategy,
        "search.max_cycles": 4,
        "search.stop_early": False,
        "twin.rate_hz": 5,
    }
    scenario = load_scenario(name, changes)
    for attempt in range(200):
        try:
            run = (
                resume_run(tmp_path, None, interrupt) if attempt else start_run(scenario, tmp_path, interrupt)
            )
        except Killed:
            continue
        if run.finished:
            break
    unbroken = simulate(scenario)
    assert attempt >= 4
    # A free move is rounded to a microlitre, and the last digits of a rebuilt twin's reading can tip it.
    slack_ml = 1.5e-3 if scenario.moves is None else 1e-9
    assert moves(run) == pytest.approx(moves(unbroken), abs=slack_ml)
    assert summarise(run).true_pot_ml == pytest.approx(summarise(unbroken).true_pot_ml, abs=1e-4 + slack_ml)


def test_a_fault_happens_once_however_often_the_twin_is_rebuilt(aromatwin, tmp_path):
    fault = 'twin.faults=[{kind="stall", device="ipa", stroke=2}]'
    stalled = aromatwin("run", "ternary", "--out", tmp_path, "--set", fault, *SHORT)
    assert (stalled.status, "stall" in stalled.out, "aromatwin resume" in stalled.out) == (1, True, True)
    assert aromatwin("resume", tmp_path, "--json").json["cycles"] == 3


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_stops_the_run_in_good_order(tmp_path, name):
    def listener(event, context):
        if isinstance(event, ev.Decided):
            signal.raise_signal(getattr(signal, name))

    before = signal.signal(getattr(signal, name), signal.SIG_DFL)
    run = start_run(load_scenario("ternary"), tmp_path, listener)
    signal.signal(getattr(signal, name), before)
    assert (run.ended.outcome, run.last(ev.ShutDown).failures) == ("stopped", ())


def test_a_result_is_never_overwritten_and_resuming_it_only_prints(aromatwin, finished, tmp_path):
    journal = (tmp_path / "run" / "journal.sqlite").read_bytes()
    again = aromatwin("run", "ternary", "--out", tmp_path / "run")
    assert (again.status, "already holds a run" in again.err) == (2, True)
    assert aromatwin("resume", tmp_path / "run", "--json").json == finished
    assert (tmp_path / "run" / "journal.sqlite").read_bytes() == journal


def test_a_mistake_is_refused_before_a_folder_is_made(aromatwin, tmp_path):
    for setting, key in [("moves.stepml=0.3", "moves.stepml"), ("pot.vial_ml=4.1", "pot.vial_ml")]:
        refused = aromatwin(
            "run", "ternary", "--out", tmp_path / "run", "--set", "pot.max_ml=4.1", "--set", setting
        )
        assert (refused.status, key in refused.err, (tmp_path / "run").exists()) == (2, True, False)


def test_two_processes_cannot_drive_one_run(aromatwin, tmp_path):
    start_run(load_scenario("ternary"), tmp_path, stop_at(ev.Decided))
    with FileLock(tmp_path / "journal.lock"):
        assert "Another process" in aromatwin("resume", tmp_path).err
    assert "only a device's port" in aromatwin("resume", tmp_path, "--set", "pot.max_ml=30").err


def test_a_nearly_full_disk_stops_the_run_before_a_dose(aromatwin, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    stopped = aromatwin("run", "ternary", "--out", tmp_path, "--json")
    assert "nearly full" in json.loads(stopped.out)["reason"]
    assert not read_run(tmp_path).all(ev.Armed)


def test_a_retracted_reading_no_longer_counts(aromatwin, tmp_path):
    before = aromatwin("run", "ternary", "--out", tmp_path, "--json", "--set", "search.strategy=dopbo").json
    recipe = pytest.approx(tuple(before["recipe"].values()))
    (best,) = [event.reading for event in read_run(tmp_path).measured if event.composition == recipe]
    after = aromatwin("retract", tmp_path, best, "--json").json
    assert after["readings"] == before["readings"] - 1
    assert tuple(after["recipe"].values()) != recipe
    assert f"no reading {best}" in aromatwin("retract", tmp_path, best).err
    assert aromatwin("resume", tmp_path, "--json").json["outcome"] == "out_of_cycles"
    assert aromatwin("retract", tmp_path, best, "--undo", "--json").json["recipe"] == before["recipe"]


def test_a_new_run_starts_from_an_old_runs_readings(aromatwin, finished, tmp_path):
    old = ["--set", f"search.readings_from='{tmp_path / 'run'}'", "--set", "search.known_blends=[]"]
    result = aromatwin("run", "ternary-second", "--out", tmp_path / "new", "--json", *old).json
    assert len(read_run(tmp_path / "new").all(ev.Imported)) == 6
    assert result["recipe_error"] < 0.03


def test_init_writes_a_scenario_that_runs_with_its_stated_defaults(aromatwin, tmp_path):
    path = tmp_path / "mine.toml"
    assert aromatwin("init", path).status == 0
    assert aromatwin("init", path).status == 2
    assert aromatwin("run", path, "--out", tmp_path / "run", "--json").json["recipe_error"] < 0.05
    lines = path.read_text(encoding="utf-8").splitlines()
    spelt_out = [line[2:] if line.startswith("# ") and line.split()[2:3] == ["="] else line for line in lines]
    (tmp_path / "run" / "mine.toml").write_text("\n".join(spelt_out), encoding="utf-8")
    assert spelt_out != lines
    assert load_scenario(tmp_path / "run" / "mine.toml") == load_scenario(path)


@pytest.mark.skipif(os.name == "nt", reason="It needs a POSIX shell.")
def test_a_printed_command_can_be_pasted_whatever_the_file_is_called(aromatwin, tmp_path):
    path = tmp_path / "Jo's $5 blend (new).toml"
    command = aromatwin("init", path).out.partition("run: ")[2]
    echoed = subprocess.check_output(f"printf '%s\\n' {command}", shell=True, text=True)
    assert echoed.splitlines() == ["aromatwin", "run", str(path), "--out", "my-run"]


def by_pipette(**entry):
    """The octanol is pipetted, and all else is simulated."""
    twin = {"driver": "twin"}
    pumps = {"octanol": {"driver": "manual", **entry}, "ipa": twin, "methanol": twin}
    devices = {"pumps": pumps} | dict.fromkeys(["drain", "carrier", "purge", "stirrer", "sensor"], twin)
    return load_scenario("ternary", {"devices": devices, "search.strategy": "random", "search.max_cycles": 6})


def test_a_mixed_rig_is_rebuilt_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 100))
    unbroken = start_run(by_pipette(collect_ml=50), tmp_path / "unbroken")
    run = start_run(by_pipette(collect_ml=50), tmp_path / "broken", stop_at(ev.Estimated))
    while not run.finished:
        assert run.ended.outcome == "stopped", run.ended.reason
        run = resume_run(tmp_path / "broken", None, stop_at(ev.Estimated))
    assert summarise(run).true_pot_ml == pytest.approx(summarise(unbroken).true_pot_ml, abs=1e-4)


def test_a_spent_budget_ends_the_run_with_its_best_recipe(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 100))
    result = summarise(start_run(by_pipette(collect_ml=1.5), tmp_path))
    assert (result.outcome, "collect_ml" in result.reason) == ("out_of_cycles", True)
    assert result.recipe and result.used_ml["octanol"] <= 1.5


def test_a_slip_of_the_finger_at_the_pipette_is_questioned(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("8\n0.8\n" + "\n" * 100))
    assert start_run(by_pipette(collect_ml=50), tmp_path).all(ev.Delivered)[2].volume_ml == 0.8


def save_reading(run, reading, path, columns=slice(None)):
    recording = run.recording(reading)
    on_sample = np.searchsorted(recording.edges_s, recording.time_s) % 2
    table = np.column_stack([recording.time_s, on_sample, recording.signal[:, columns]])
    header = ",".join(["time_s", "valve", *recording.channels[columns]])
    np.savetxt(path, table, "%.6f", ",", header=header, comments="")
    return str(path)


def test_a_target_recorded_on_another_day_is_matched_whatever_its_column_order(finished, tmp_path):
    earlier = read_run(tmp_path / "run")
    backwards = slice(None, None, -1)
    target = {
        "recording": [
            save_reading(earlier, 1, tmp_path / "a.csv", backwards),
            save_reading(earlier, 2, tmp_path / "b.csv"),
        ],
        "reference": {
            "blend": {"octanol": 0.1, "ipa": 0.8, "methanol": 0.1},
            "recording": save_reading(earlier, 4, tmp_path / "c.csv"),
        },
    }
    today = load_scenario("ternary", {"target": target, "seed": 5, "twin.array_seed": 0})
    assert summarise(simulate(today)).recipe == pytest.approx(
        {"octanol": 0.2, "ipa": 0.6, "methanol": 0.2}, abs=0.03
    )
    with pytest.raises(UserError, match="12 channels"):
        simulate(load_scenario("ternary", {"target": target, "twin.channels": 8}))


def test_the_wrong_kind_of_file_is_named(aromatwin, finished, tmp_path):
    assert "a run's own summary" in aromatwin("suggest", tmp_path / "run" / "cycles.csv").err
    assert "is a sweep" in aromatwin("run", SHIPPED / "sweeps" / "sensor-quality.toml").err


def all_by_hand(changes):
    manual, twin = {"driver": "manual"}, {"driver": "twin"}
    pumps = dict.fromkeys(["octanol", "ipa", "methanol"], manual)
    devices = {"pumps": pumps, "drain": manual, "carrier": manual} | dict.fromkeys(
        ["purge", "stirrer", "sensor"], twin
    )
    return load_scenario("ternary", {"devices": devices} | changes)


def test_a_reported_drain_larger_than_the_pot_empties_it_and_the_run_can_be_resumed(tmp_path, monkeypatch):
    def answer(_, request):
        return 16.0 if request.liquid is None and request.volume_ml else request.usual_ml or 0.0

    monkeypatch.setattr("aromatwin.devices.drivers.console.ConsoleOperator.ask", answer)
    run = start_run(all_by_hand({"search.max_cycles": 1}), tmp_path, stop_at(ev.Decided))
    run = resume_run(tmp_path, None, stop_at(ev.Delivered))
    assert (run.last(ev.Delivered).volume_ml, run.ended.pot_ml) == (16, (0, 0, 0))
    assert resume_run(tmp_path).finished


def test_a_target_of_steady_levels_is_refused_before_a_manual_sensor_is_read(tmp_path):
    (tmp_path / "levels.csv").write_text("ch1,ch2\n1,2\n", encoding="utf-8")
    sensor = {"driver": "manual", "path": "log.csv"}
    scenario = all_by_hand({"devices.sensor": sensor, "target": {"recording": str(tmp_path / "levels.csv")}})
    with pytest.raises(UserError, match="sample-and-purge"):
        start_run(scenario, tmp_path / "run")


@pytest.mark.parametrize(
    ("seed", "recipe"), [(52, [0.001, 0.296, 0.399, 0.304]), (58, [0.022, 0.146, 0.816, 0.016])]
)
def test_the_liquids_are_not_blamed_when_wet_blends_split_and_mislead_the_model(seed, recipe):
    names = ["water", "1-octanol", "2-propanol", "methanol"]
    document = {
        "seed": seed,
        "liquids": dict(zip("abcd", names, strict=True)),
        "pot": {"start_ml": {"a": 1.6 / 3, "b": 1.6 / 3, "c": 1.6 / 3, "d": 2.4}},
        "target": {"blend": dict(zip("abcd", recipe, strict=True))},
        "twin": {"nonlinearity": 1},
    }
    result = simulate(parse_scenario(document, "wet")).result
    low, high = np.transpose(list(result["intervals"].values()))
    assert result["outcome"] in ("matched", "out_of_cycles")
    assert np.maximum(low - recipe, recipe - high).max() < 0.05


@pytest.mark.parametrize("seed", [5, 6, 21])
def test_the_intervals_span_a_tie_line_to_its_end(seed):
    document = {
        "seed": seed,
        "liquids": {"a": "1-octanol", "b": "2-propanol", "c": "methanol", "d": "water"},
        "pot": {"start_ml": {"a": 0.8, "b": 1.6, "c": 1.2, "d": 0.4}},
        "target": {"blend": {"a": 0.5, "b": 0.2, "c": 0.25, "d": 0.05}},
        "twin": {"array_seed": 7},
    }
    result = simulate(parse_scenario(document, "split")).result
    assert (result["outcome"], result["unique"]) == ("matched", False)
    assert result["intervals"]["a"][1] > 0.47
