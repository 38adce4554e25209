"""Several targets on one journal, with and without a selector."""

import csv
import shutil

import numpy as np
import pytest

from aromatwin.common.errors import UserError
from aromatwin.control import events as ev
from aromatwin.devices.interfaces import Task
from aromatwin.lab.pages.kit import render_blocks
from aromatwin.lab.pages.live import present
from aromatwin.lab.pages.report import run_page
from aromatwin.lab.runs.corrections import retract_readings
from aromatwin.lab.runs.drive import resume_run, start_run
from aromatwin.lab.runs.export import export_run
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.record import Run
from aromatwin.lab.runs.simulate import simulate
from aromatwin.lab.runs.text import describe
from aromatwin.lab.scenario.load import load_scenario
from aromatwin.lab.scenario.write import as_toml
from aromatwin.twin.faults import Fault
from support.emulation import audit, short_run
from support.world import QUICK, Process, World, finish, nth, tasks

TARGETS = [
    {"name": "rose", "blend": {"octanol": 0.2, "ipa": 0.6, "methanol": 0.2}},
    {"name": "<wet>", "blend": {"water": 0.5, "methanol": 0.5}},
    {"name": "sharp", "blend": {"octanol": 0.1, "ipa": 0.3, "methanol": 0.6}},
]
QUEUE = {"target": None, "targets": TARGETS, "substances.water": "water"}
ALONE = QUEUE | {"selector": {}, "balance": {}, "pumps.drain_syringe_ml": 140, "pumps.syringe_ml": 60}


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return start_run(load_scenario("demo", ALONE), tmp_path_factory.mktemp("night"))


@pytest.fixture
def folder(night, tmp_path):
    return shutil.copytree(night.folder, tmp_path / "copy")


def test_each_target_gets_its_own_verdict_and_nobody_is_needed(night):
    result = night.result
    rose, wet, sharp = targets = result["targets"]
    assert [(each["name"], each["outcome"]) for each in targets] == [
        ("rose", "matched"),
        ("<wet>", "closest"),
        ("sharp", "matched"),
    ]
    assert max(rose["recipe_error"], sharp["recipe_error"]) < 0.02
    assert wet.keys() - {"name"} == result.keys() - {"targets"}
    assert (result["outcome"], result["recipe"], result["visits"]) == ("closest", None, 0)
    assert sum(each["cycles"] for each in targets) == result["cycles"]
    assert sum(each["rig_hours"] for each in targets) == pytest.approx(result["rig_hours"], abs=0.05)


def test_the_terminal_the_report_and_the_export_give_every_recipe(night, tmp_path):
    text, page = describe(night), render_blocks(run_page(night))
    assert "2 of 3 targets matched" in text
    assert "<wet>: Check that the target was fresh" in text
    assert "<wet>" not in page
    assert page.count("card mixer") == 3
    assert {"target-1-rose.csv", "target-2-wet.csv", "target-3-sharp.csv"} < {*export_run(night, tmp_path)}
    with (tmp_path / "recipes.csv").open(encoding="utf-8-sig") as file:
        shares = {
            row["liquid"]: float(row["fraction"]) for row in csv.DictReader(file) if row["target"] == "sharp"
        }
    assert shares == pytest.approx(night.result["targets"][2]["recipe"])
    assert load_scenario(tmp_path / "scenario.toml") == night.scenario
    assert night.readings["target"].unique().tolist() == ["rose", "<wet>", "sharp"]


def test_the_live_page_names_the_target_and_keeps_the_earlier_recipes(night):
    turned = night.events.index(night.all(ev.Turned)[0])
    midway = Run(night.scenario, night.events[: turned + 4])
    page = render_blocks(run_page(midway, present(midway, plan_for(night.scenario))))
    assert "&lt;wet&gt;, 2 of 3" in page
    assert [each["outcome"] for each in midway.result["targets"]] == ["matched", None, None]


def test_a_resume_at_each_turn_gives_the_readings_of_an_unbroken_night(tmp_path):
    def stop(event, context):
        if isinstance(event, ev.Concluded | ev.Turned):
            raise KeyboardInterrupt

    scenario = load_scenario("demo", ALONE | QUICK)
    run = start_run(scenario, tmp_path, stop)
    while not run.finished:
        run = resume_run(tmp_path, listener=stop)
    assert len(run.all(ev.Opened)) == 6
    for resumed, unbroken in zip(run.measured, simulate(scenario).measured, strict=True):
        assert resumed.at_s == pytest.approx(unbroken.at_s)
        assert np.allclose(resumed.features, unbroken.features, atol=1e-6)


def test_retracting_one_targets_readings_opens_it_alone_and_a_resume_returns_to_it(night, folder):
    own = [event.reading for event in night.targets["rose"].measured if event.subject == "target"]
    corrected = retract_readings(folder, own, "the wrong vial").result["targets"]
    assert [each["outcome"] for each in corrected] == [None, "closest", "matched"]
    assert corrected[0]["recipe"] is None
    assert corrected[2]["recipe"] == pytest.approx(night.result["targets"][2]["recipe"])
    run = resume_run(folder)
    assert [each["outcome"] for each in run.result["targets"]] == ["matched", "closest", "matched"]
    assert run.result["targets"][0]["recipe_error"] < 0.02
    vials = [event.request.target for event in run.all(ev.Answered) if event.request.task == Task.LOAD_VIAL]
    assert vials == ["rose", "<wet>", "sharp", "rose"]
    assert run.result["visits"] == 1


def test_a_retraction_that_is_undone_leaves_every_verdict_as_it_was(night, folder):
    own = [event.reading for event in night.targets["rose"].measured if event.subject == "target"]
    retract_readings(folder, own, "a slip")
    again = retract_readings(folder, own, "", undo=True).result["targets"]
    for one, other in zip(again, night.result["targets"], strict=True):
        assert (one["outcome"], one["recipe"]) == (other["outcome"], pytest.approx(other["recipe"]))


def test_a_queue_runs_through_the_emulated_valve_and_balance(tmp_path):
    run, truth, _ = short_run(tmp_path, ALONE | {"targets": TARGETS[::2]})
    assert [each["outcome"] for each in run.result["targets"]] == ["out_of_cycles"] * 2
    assert run.result["visits"] == 0
    assert any(event.weighing and event.weighing.at_tip for event in run.all(ev.Delivered))
    assert not audit(run, truth)


def test_recorded_targets_can_be_queued(night, tmp_path):
    export_run(night, tmp_path)
    files = {"sharp": "target-3-sharp.csv", "rose": "target-1-rose.csv"}
    targets = [{"name": name, "recording": str(tmp_path / file)} for name, file in files.items()]
    result = simulate(load_scenario("demo", ALONE | {"targets": targets})).result
    for found, wanted in zip(result["targets"], (TARGETS[2], TARGETS[0]), strict=True):
        assert found["recipe"] == pytest.approx(wanted["blend"], abs=0.05)


def test_without_a_selector_each_later_target_is_a_visit_and_gets_its_own_cycles():
    finish(world := World(QUEUE | {"search.max_cycles": 2}))
    result = world.result
    assert [(part.cycles, part.visits) for part in result.targets.values()] == [(2, 0), (2, 1), (2, 1)]
    assert "to bring the next target" in world.record.last(ev.Briefed).text


@pytest.mark.parametrize(
    ("changes", "words"),
    [({}, "should last"), ({"pumps.drain_syringe_ml": 9}, "NOT last")],
)
def test_the_operator_is_told_before_the_first_reading_whether_the_supplies_will_last(changes, words):
    world = World(ALONE | {"search.max_cycles": 4} | changes)
    world.run(Process("kill", nth(1, "sensor.record")))
    assert words in world.record.last(ev.Briefed).text
    assert ("to empty the drain" in world.record.last(ev.Briefed).text) == bool(changes)


def test_one_visit_serves_every_syringe_that_will_not_last():
    world = World(ALONE | {"search.max_cycles": 8, "pumps.syringe_ml": 9, "pumps.drain_syringe_ml": 12})
    finish(world)
    refills = [event for event in world.record.all(ev.Asked) if event.request.task == Task.REFILL]
    assert len(refills) >= 2 * world.result.visits > 0
    assert world.record.last(ev.Briefed).at_s > refills[-1].at_s


def test_a_syringe_that_will_not_last_is_topped_up_before_the_operator_leaves():
    world = World(ALONE | {"search.max_cycles": 8, "pumps.syringe_ml": 30})
    world.twin.pumps["ipa"].start(26)
    world.twin.clock.sleep(400)
    world.twin.state.mix_pot({})
    assert world.run().outcome == "out_of_cycles"
    assert (tasks(world).count(Task.REFILL), world.result.visits) == (1, 0)


def test_vials_are_read_again_unasked_with_their_whole_time_under_the_gas():
    finish(world := World(ALONE | {"search.max_cycles": 6}))
    assert tasks(world).count(Task.LOAD_VIAL) == 5
    assert world.result.visits == 0
    first, again, *_ = [event for event in world.record.measured if event.known_blend == 0]
    assert again.at_s - first.at_s > 3600
    assert again.under_gas_s == pytest.approx(2 * first.under_gas_s, abs=1)
    assert first.under_gas_s == pytest.approx(1.5 * 120 + 42, abs=1)


def test_a_selector_that_jams_holds_up_the_reading_until_it_is_free():
    world = World(ALONE)
    world.twin.faults.add(Fault("stuck", reading=2, duration_s=900))
    finish(world)
    assert "position" in world.record.last(ev.Trouble).reason


def test_a_selector_that_is_turned_by_hand_spoils_the_reading():
    world = World(ALONE)

    def turn(name, arguments):
        if name == "sensor.record" and len(world.twin.truth().readings) == 1:
            world.twin.selector.turn(7)

    assert world.run(Process(when=turn)).outcome == "out_of_cycles"
    world.check_rules()
    assert "at position 7, not 2" in world.record.last(ev.Spoilt).reason


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"targets": TARGETS, "substances.water": "water"}, "not both"),
        ({"target": None}, "target is missing"),
        (QUEUE | {"targets": [TARGETS[0], TARGETS[2] | {"name": "Rose "}]}, r"targets\[2\].name is that of"),
        (QUEUE | {"targets": [{"blend": {"ipa": 1}}]}, r"targets\[1\].name is missing"),
        (
            QUEUE | {"targets": [{"name": "a", "blend": {"rum": 1}}]},
            r"targets\[1\].blend.rum is not a liquid",
        ),
        (QUEUE | {"selector.positions": 3}, "too few for the pot and 3 vials"),
    ],
)
def test_a_queue_that_cannot_work_is_refused(changes, words):
    with pytest.raises(UserError, match=words):
        load_scenario("demo", changes)


def test_the_shipped_night_is_saved_and_loaded_as_it_is(tmp_path):
    (tmp_path / "again.toml").write_text(as_toml(shipped := load_scenario("overnight")), encoding="utf-8")
    assert load_scenario(tmp_path / "again.toml") == shipped
