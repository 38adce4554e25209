"""A run's result as notebooks, the terminal and the report give it."""

import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from aromatwin.common.errors import UserError
from aromatwin.control import events as ev
from aromatwin.control.journal import Journal
from aromatwin.devices.interfaces import Request, Task
from aromatwin.lab import load_scenario, open_run, simulate
from aromatwin.lab.pages.kit import Figure, render_blocks
from aromatwin.lab.pages.report import run_page
from aromatwin.lab.runs.narration import narrate
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.record import header_of
from aromatwin.lab.runs.text import describe


@pytest.fixture(scope="module")
def run():
    return simulate(load_scenario("ternary", {"seed": 3}))


def ending(run, outcome="matched", reason="", **estimate):
    last = replace(run.last(ev.Estimated), **{"misfit": 1.0, "unique": True, "rivals": (), **estimate})
    return replace(run, events=[*run.events[:-1], last, replace(run.ended, outcome=outcome, reason=reason)])


def told(run):
    return describe(run), render_blocks(run_page(run)).replace("&#39;", "'")


def test_a_simulated_run_is_the_one_that_the_command_gives(aromatwin, run, tmp_path):
    printed = aromatwin("run", "ternary", "--seed", 3, "--out", tmp_path, "--json").json
    stored = open_run(str(tmp_path))
    assert stored.result == printed
    assert run.result == printed | {"folder": None}
    pd.testing.assert_frame_equal(run.readings, pd.read_csv(tmp_path / "cycles.csv"), check_dtype=False)
    for number in run.readings.reading.to_numpy():
        assert (run.recording(number).signal == stored.recording(number).signal).all()
    assert len(run.readings) == printed["readings"]
    assert open_run(tmp_path / "journal.sqlite").result == printed


def test_mistakes_are_named(run, tmp_path):
    with pytest.raises(UserError, match="no reading 0"):
        run.recording(0)
    with pytest.raises(UserError, match="holds no journal"):
        open_run(tmp_path)


def test_the_api_costs_nothing_until_it_is_used():
    script = "import sys, aromatwin.lab; assert not {'numpy', 'pydantic', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_match_that_is_not_unique_is_no_plain_success(run):
    assert run_page(ending(run)).blocks[0].tone == "good"
    run = ending(run, unique=False, rivals=((0.7, 0.1, 0.2),))
    assert (run.result["unique"], run.result["rivals"]) == (
        False,
        [{"octanol": 0.7, "ipa": 0.1, "methanol": 0.2}],
    )
    assert run_page(run).blocks[0].tone == "warning"
    for text in told(run):
        assert "not unique" in text
        assert "0.700" in text
        assert "Matched:" not in text


@pytest.mark.parametrize("outcome", ["matched", "closest", "out_of_cycles", "stopped", "fault"])
def test_a_high_misfit_is_always_said_and_so_is_what_to_do_next(run, outcome):
    run = ending(run, outcome, "The ipa pump seems blocked.", misfit=7.3)
    advice = {"matched": "", "stopped": "aromatwin resume", "fault": "aromatwin resume"}.get(
        outcome, "readings_from"
    )
    assert run_page(run).blocks[0].tone != "good"
    for text in told(run):
        assert all(part in text for part in ("7.3 times", "The ipa pump seems blocked.", advice))


def test_a_trace_keeps_its_digits_and_gets_a_log_axis(run):
    run = ending(
        run, recipe=(0.0005, 0.8, 0.1995), intervals=((0.00046, 0.00055), (0.79, 0.81), (0.19, 0.21))
    )
    for text in told(run):
        assert "0.00050" in text
        assert "0.00046 to 0.00055" in text
    assert (
        next(block for block in run_page(run).blocks if isinstance(block, Figure)).layout["yaxis"]["type"]
        == "log"
    )


def test_each_round_of_a_move_and_a_second_look_at_the_target_are_narrated(run):
    plan = plan_for(run.scenario)
    move = ev.Decided(3660, 2, 2.0, (0, 1.5, 0), ((1.25, (0.004, 0, 0)),))
    assert narrate(move, plan).endswith(
        "drain 2.00 mL, add 1.50 mL ipa; then drain 1.25 mL, add 0.0040 mL octanol"
    )
    assert narrate(replace(run.measured[0], cycle=2), plan).endswith("the target again")


def test_a_cycle_sums_its_rounds_and_takes_the_estimate_that_follows_a_check(run):
    pot, estimate = replace(run.cycles[0].reading, cycle=1), run.last(ev.Estimated)
    strokes = [ev.Delivered(0, liquid, ml, "move", True, True) for liquid, ml in [(None, 2), ("ipa", 1)] * 2]
    checked = replace(estimate, recipe=(1, 0, 0))
    run = replace(run, events=[*strokes, pot, estimate, replace(run.measured[0], cycle=1), checked])
    [cycle] = run.cycles
    assert (cycle.drain_ml, cycle.add_ml, cycle.estimate) == (4, (0, 2, 0), checked)
    assert "Read the target again" in render_blocks(run_page(run))


def test_visits_leave_out_set_up_and_bottling(run):
    asked, pot = ev.Asked(0, Request(Task.CHECK_LEVEL, "")), run.cycles[0].reading
    opened, shut = ev.Opened(0, 0, False), ev.ShutDown(0, ())
    events = [opened, asked, asked, pot, pot, asked, asked, pot, shut, opened, asked, pot, shut, asked]
    assert replace(run, events=events).result["visits"] == 2


def test_a_held_share_is_never_shown_as_measured():
    run = simulate(load_scenario("ternary", {"search.held": {"octanol": 0.2}, "search.max_cycles": 1}))
    assert run.result["held"] == ["octanol"]
    for text in told(run):
        assert "not measured: octanol" in text
        assert "0.200 to 0.200" not in text


def test_an_amended_dose_is_shown_as_corrected(run, tmp_path):
    place, dose = next(
        (n, e) for n, e in enumerate(run.events) if isinstance(e, ev.Delivered) and e.purpose == "fill"
    )
    change = ev.Amended(run.ended.at_s, place, dose.volume_ml + 0.1, "A slip.")
    Journal.in_memory(header_of(run), [(event, None) for event in (*run.events, change)]).save(
        tmp_path / "journal.sqlite"
    )
    amended = open_run(tmp_path)
    assert amended.result["used_ml"][dose.liquid] == pytest.approx(run.result["used_ml"][dose.liquid] + 0.1)
    assert amended.result["recipe"] is None
    assert "to 0.900 mL. A slip." in render_blocks(run_page(amended))
