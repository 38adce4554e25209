import re
import shutil

import numpy as np
import pandas as pd
import pytest

from aromatwin.control import MoveLimits
from aromatwin.lab import load_scenario, simulate
from aromatwin.lab.pages.kit import render_blocks
from aromatwin.lab.pages.live import present
from aromatwin.lab.pages.report import run_page
from aromatwin.lab.runs.corrections import retract_readings
from aromatwin.lab.runs.drive import start_run
from aromatwin.lab.runs.export import export_run
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.record import Run
from aromatwin.lab.runs.text import describe
from aromatwin.lab.suggest.advice import advise
from support.mixes import LIQUIDS, mix


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return start_run(load_scenario("ternary", {"twin.channels": 6}), tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    export_run(run, folder := tmp_path_factory.mktemp("exported"))
    return folder


def read_back(aromatwin, folder):
    return aromatwin("suggest", folder / "readings.csv", "--target", folder / "target.csv", "--json").json


def test_suggest_reads_the_runs_recipe_back(aromatwin, run, exported):
    found = read_back(aromatwin, exported)
    assert found["recipe"] == pytest.approx(run.result["recipe"], abs=0.002)
    assert found["pot_before_ml"] == pytest.approx(run.result["pot_ml"], abs=1e-6)


STEADY = {"moves": None, "search.known_blends": [], "protocol.exposures": 0, "twin.channels": 6}


def advice_on(folder, target="target.csv"):
    return advise(folder / "readings.csv", MoveLimits(0.3, 1.5, (0, 0.2)), folder / target)


def test_held_shares_earlier_readings_and_retractions_are_read_back_too(tmp_path):
    first = start_run(load_scenario("ternary", STEADY | {"search.max_cycles": 2}), tmp_path / "first")
    more = {
        "search.held": {"octanol": 0.2},
        "search.readings_from": str(first.folder),
        "search.max_cycles": 3,
    }
    second = start_run(load_scenario("ternary", STEADY | more), tmp_path / "second")
    second = retract_readings(second.folder, [second.cycles[1].reading.reading], "The lid was off.")
    export_run(second, tmp_path / "out")
    assert advice_on(tmp_path / "out").recipe == pytest.approx(second.result["recipe"], abs=0.002)


def test_each_target_of_a_queue_reads_back_as_the_run_left_it(tmp_path):
    queue = [{"name": name, "blend": {name: 0.7, "methanol": 0.3}} for name in ("ipa", "octanol")]
    run = simulate(
        load_scenario("ternary", STEADY | {"target": None, "targets": queue, "search.max_cycles": 3})
    )
    export_run(run, tmp_path)
    for number, result in enumerate(run.result["targets"], 1):
        advice = advice_on(tmp_path, f"target-{number}-{result['name']}.csv")
        assert advice.recipe == pytest.approx(result["recipe"], abs=0.002)


def test_the_table_has_the_last_word_over_the_events(exported, tmp_path):
    shutil.copytree(exported, tmp_path, dirs_exist_ok=True)
    table = pd.read_csv(exported / "readings.csv")[:-1]
    table.to_csv(tmp_path / "readings.csv", index=False)
    shorter = advice_on(tmp_path)
    assert shorter.pot_before_ml["ipa"] == pytest.approx(table["ipa (mL)"].iloc[-1])
    assert (shorter.readings, "from events.csv" in " ".join(shorter.notes)) == (len(table), True)

    table.loc[len(table) - 1, "ipa (mL)"] = 2.5
    table.to_csv(tmp_path / "readings.csv", index=False)
    edited = advice_on(tmp_path)
    assert (edited.pot_before_ml["ipa"], "events.csv is not used" in edited.notes[-1]) == (2.5, True)


def test_calibrate_reads_it_back(aromatwin, exported, tmp_path):
    options = "--scenario", exported / "scenario.toml", "--out", tmp_path / "rig.toml", "--json"
    assert aromatwin("calibrate", exported / "readings.csv", *options).json["twin"]["channels"] == 6


def test_the_tables_hold_the_journals_numbers(run, exported):
    strokes, estimates = (pd.read_csv(exported / f"{name}.csv") for name in ("strokes", "estimates"))
    assert strokes.groupby("liquid")["delivered (mL)"].sum().to_dict() == pytest.approx(run.result["used_ml"])
    assert strokes[strokes.action == "drain"]["delivered (mL)"].sum() == pytest.approx(
        run.result["drained_ml"]
    )
    assert estimates.groupby("liquid").fraction.last().to_dict() == pytest.approx(run.result["recipe"])

    last = pd.read_csv(exported / "readings.csv").iloc[-1]
    signal = pd.read_csv(exported / last.recording)
    assert signal.iloc[:, 2:].to_numpy() == pytest.approx(run.recording(last.reading).signal, rel=1e-10)
    assert signal["time (s)"][np.diff(signal.valve, prepend=0) != 0].tolist() == pytest.approx(
        [2, 12, 22, 32]
    )
    assert load_scenario(exported / "scenario.toml") == run.scenario


def test_the_methods_give_the_settings_and_the_versions(run, exported):
    text = (exported / "methods.txt").read_text(encoding="utf-8")
    wanted = (
        f"aromatwin {run.version}",
        f"NumPy {np.__version__}",
        "2 exposures of 10 s",
        "6 channels",
        "25 °C",
    )
    assert [part for part in (*wanted, "In a simulation", "seed 0") if part not in text] == []


def test_readings_that_do_not_count_are_listed_apart_and_nothing_is_overwritten(aromatwin, tmp_path):
    faults = [{"kind": "frozen", "reading": 2, "duration_s": 100}]
    run = start_run(
        load_scenario("ternary", {"twin.faults": faults, "search.max_cycles": 2}), tmp_path / "run"
    )
    retract_readings(run.folder, [bad := run.cycles[1].reading.reading], "=The lid was off.")
    assert (
        "left-out.csv" in aromatwin("export", run.folder, "--out", tmp_path / "out", "--json").json["files"]
    )
    left_out = pd.read_csv(tmp_path / "out/left-out.csv")
    assert left_out[["reading", "kind"]].to_numpy().tolist() == [[2, "spoilt"], [bad, "retracted"]]
    assert left_out.reason[1] == "'=The lid was off."
    assert bad not in pd.read_csv(tmp_path / "out/readings.csv").reading.tolist()
    assert "never overwritten" in aromatwin("export", run.folder, "--out", tmp_path / "out").err


def test_a_run_that_has_read_nothing_exports_its_settings(run, tmp_path):
    assert export_run(Run(run.scenario, run.events[:2]), tmp_path) == ["methods.txt", "scenario.toml"]


def test_a_run_by_pipette_never_talks_of_pumps(tmp_path):
    by_hand = {name: {"driver": "manual"} for name in (*LIQUIDS, "drain")}
    scenario = mix({"search.max_cycles": 2, "pumps.tube_ml": 0}, **by_hand)
    plan = plan_for(scenario)
    unmonitored = (*(f"pumps.{name}" for name in LIQUIDS), "drain")
    run = Run(
        scenario, simulate(scenario, plan).events, unmonitored=unmonitored
    )  # The twin plays the person.
    names = export_run(run, tmp_path / "out")
    texts = [
        describe(run),
        *names,
        *((tmp_path / "out" / name).read_text("utf-8") for name in ("methods.txt", "doses.csv")),
    ]
    texts.append(
        render_blocks(run_page(run)).partition("To repeat it")[0]
    )  # The scenario's keys are what they are.
    texts += [str(present(Run(scenario, run.events[:count]), plan)) for count in range(len(run.events))]
    assert re.findall(r".{0,40}(?:pump|stroke|syringe|priming).{0,40}", "\n".join(texts), re.IGNORECASE) == []
    assert run.result["visits"] == 2
