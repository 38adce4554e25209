"""What release 0.1.0 stored opens whole, and what its manual showed still runs."""

import json
import runpy
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from aromatwin.common.errors import UserError
from aromatwin.lab import load_scenario, open_run
from aromatwin.lab.scenario.load import as_document
from aromatwin.lab.sweeps.drive import UNCALIBRATED, run_sweep
from aromatwin.lab.sweeps.plan import load_sweep
from support.jobs import in_this_process

RELEASED = Path(__file__).parent / "0.1.0"


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "copy"))
    monkeypatch.setenv("AROMATWIN_HOME", str(tmp_path / "copy/home"))


def printed(name):
    return json.loads((RELEASED / f"{name}.json").read_text(encoding="utf-8"))


def query(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def assert_holds(found, wanted, tolerance=1e-9):
    """Every value that was there is still there. A later release may add keys."""
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            assert_holds(found[key], value, tolerance)
    elif isinstance(wanted, list):
        for one, other in zip(found, wanted, strict=True):
            assert_holds(one, other, tolerance)
    else:
        assert found == (pytest.approx(wanted, abs=tolerance) if isinstance(wanted, float) else wanted)


@pytest.mark.parametrize("name", ["finished", "stalled"])
def test_a_journal_gives_its_result_its_settings_and_every_signal(name):
    run, journal = open_run(name), f"{name}/journal.sqlite"
    assert_holds(run.result, printed(name))
    assert len(run.events) == len(query(journal, "SELECT * FROM events"))
    [(header,)] = query(journal, "SELECT body FROM header")
    assert_holds(as_document(run.scenario), json.loads(header)["scenario"])
    for reading, signal in query(journal, "SELECT reading, signal FROM recordings"):
        assert run.recording(reading).signal.tobytes() == signal


def test_a_finished_run_is_reported_and_exported_and_its_journal_is_left_alone(aromatwin):
    assert aromatwin("report", "finished").status == 0
    old = pd.read_csv("finished.csv")
    pd.testing.assert_frame_equal(pd.read_csv("finished/cycles.csv")[old.columns], old, atol=1e-6)
    assert_holds(aromatwin("resume", "finished", "--json").json, printed("finished"))
    assert Path("finished/journal.sqlite").read_bytes() == (RELEASED / "finished/journal.sqlite").read_bytes()


def test_the_stalled_run_resumes_to_its_target(aromatwin):
    before = open_run("stalled").events
    result = aromatwin("resume", "stalled", "--json").json
    assert result["outcome"] == "matched"
    assert result["recipe_error"] < 0.04
    assert result["pot_ml"] == pytest.approx(result["true_pot_ml"], abs=0.1)
    assert open_run("stalled").events[: len(before)] == before


@pytest.mark.parametrize("name", ["scenario.toml", "template.toml"])
def test_a_scenario_keeps_every_key(name):
    written = tomllib.loads(Path(name).read_text(encoding="utf-8"))
    assert_holds(as_document(load_scenario(name)), written)


def test_a_calibration_gives_the_twin_that_it_was_fitted_to(aromatwin):
    changes = "--set", 'twin={calibration="calibration.toml"}', "--set", "search.max_cycles=0"
    assert aromatwin("run", "scenario.toml", "--out", "fitted", *changes).status == 0
    fitted, measured = open_run("fitted"), open_run("finished")
    heights = [run.recording(1).signal.max(axis=0) - run.recording(1).signal[0] for run in (fitted, measured)]
    assert heights[0] == pytest.approx(heights[1], rel=0.1)


def test_a_finished_sweep_gives_its_result_without_a_run(aromatwin, monkeypatch):
    monkeypatch.setattr("aromatwin.common.workers.local", lambda _: pytest.fail)
    found, wanted = aromatwin("sweep", "sweep.toml", "--out", "sweep", "--json").json, printed("sweep")
    assert_holds(found, wanted | {"notes": [UNCALIBRATED, *wanted["notes"]]})


def test_an_interrupted_sweep_goes_on_and_names_both_releases(monkeypatch):
    monkeypatch.setattr("aromatwin.lab.sweeps.store.version", lambda _: "9.0")
    query("sweep/sweep.sqlite", "DELETE FROM runs WHERE trial = 1")
    found = run_sweep(load_sweep("sweep.toml"), Path("sweep"), in_this_process)
    assert len(pd.read_csv("sweep/runs.csv")) == 4
    assert "0.1.0 and 9.0" in found.notes[-1]


def test_a_sweep_whose_scenario_has_changed_since_is_still_refused():
    path = Path("scenario.toml")
    path.write_text(
        path.read_text(encoding="utf-8").replace("channels = 4", "channels = 5"), encoding="utf-8"
    )
    with pytest.raises(UserError, match="holds another sweep"):
        run_sweep(load_sweep("sweep.toml"), Path("sweep"), in_this_process)


def test_the_store_and_the_model_predict_as_they_did(aromatwin):
    pytest.importorskip("rdkit")
    found = aromatwin("design", "predict", "vanillin", "--json").json
    assert_holds(found["predictions"], printed("vanillin")["predictions"], 0.01)


def test_a_recipe_seeds_a_scenario_with_its_shares(aromatwin):
    pytest.importorskip("rdkit")
    assert aromatwin("design", "seed", "recipe.json", "--out", "seeded.toml").status == 0
    shares = [part["volume_fraction"] for part in printed("recipe")["recipe"]]
    # The two smallest are too small to pump neat, and come as stocks of half strength.
    blend = load_scenario("seeded.toml").target.blend
    neat = [share / 2 if key.endswith("_stock") else share for key, share in blend.items()]
    assert sorted(share / sum(neat) for share in neat) == pytest.approx(sorted(shares), abs=1e-4)


@pytest.mark.parametrize("example", sorted((RELEASED / "manual").iterdir()), ids=lambda path: path.stem)
def test_the_manuals_examples_run(example):
    """They check their own results."""
    runpy.run_path(str(example), run_name="__main__")
