"""Moves of several rounds, and the time between readings."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from aromatwin.control import events as ev
from aromatwin.control.moves import FreeLimits, Move, MoveLimits
from aromatwin.devices.interfaces import Task
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.simulate import simulate
from aromatwin.lab.scenario.load import as_document, load_scenario, parse_scenario
from support.world import FREE, Process, World, finish, last_blend, nth, tasks

EXACT = {"twin.pump_error_ul": 0, "twin.pump_bias": 0}
TWO_ROUNDS = Move(1.5, (0, 2.5, 0), (Move(2.5, (0.5, 1.0, 0)),))


def repeating(move, changes=None):
    strategy = SimpleNamespace(choose_freely=lambda *_: move, estimate=last_blend)
    return World(FREE | EXACT | (changes or {}), strategy)


def starts_s(world):
    return [reading.start_s for reading in world.twin.truth().readings]


def test_only_signal_moves_freely_and_only_without_a_moves_table():
    demo = load_scenario("demo")
    assert demo.limits == FreeLimits((0.02,) * 3, (0.001,) * 3, 2, 8, drain_step_ml=0.001)
    assert parse_scenario(as_document(demo), "stored").limits == demo.limits
    papers = MoveLimits(0.3, 1.5, (0, 0.1, 0.2, 0.3, 0.4), 2, 8)
    for name, changes in [("ternary", {}), ("demo", {"moves": {}}), ("demo", {"search.strategy": "dopbo"})]:
        assert parse_scenario(as_document(load_scenario(name, changes)), "stored").limits == papers


def test_each_pump_has_its_own_least_dose():
    twin = {"driver": "twin"}
    pumps = {
        "octanol": {"driver": "manual"},
        "ipa": twin | {"error_ul": 0.5},
        "methanol": twin | {"error_ul": 30},
    }
    limits = load_scenario("demo", {"devices": {"pumps": pumps, "drain": twin, "sensor": twin}}).limits
    assert (limits.least_dose_ml, limits.step_ml) == ((0.05, 0.004, 0.2), (0.01, 0.001, 0.01))


def test_a_strategy_written_for_a_lattice_gets_one():
    scenario, given = load_scenario("demo", {"search.max_cycles": 1}), []
    choose = lambda evidence, pot_ml, limits, rng: given.append(limits) or Move(0, (0.3, 0, 0))  # noqa: E731
    simulate(
        scenario, replace(plan_for(scenario), strategy=SimpleNamespace(choose=choose, estimate=last_blend))
    )
    assert [limits.step_ml for limits in given] == [0.3]


def test_rounds_dilute_in_turn_and_each_is_mixed_before_it_is_drained():
    finish(world := repeating(TWO_ROUNDS, {"search.max_cycles": 1, "twin.saturation": 0.001}))
    truth = world.twin.truth()
    # 2.5 of 4 mL stay, then 2.5 of 5.
    assert list(truth.pot_ml.values()) == pytest.approx([0.25 + 0.5, 0.25 + 1.25 + 1.0, 0.75], abs=0.002)
    dose, drain = truth.strokes[-4:-2]
    assert drain.start_s - dose.end_s == pytest.approx(60, abs=0.2)
    assert len(truth.readings) == 4


@pytest.mark.parametrize("ending", ["kill", "ctrl-c"])
def test_an_end_at_any_call_between_two_rounds_is_resumed_where_it_was(ending):
    changes = {"search.max_cycles": 1}
    repeating(TWO_ROUNDS, changes).run(whole := Process())
    second_drain = [call for call, name in enumerate(whole.calls, 1) if name == "drain.zero"][1]
    for call in range(second_drain - 4, second_drain + 3):
        world = repeating(TWO_ROUNDS, changes)
        world.run(Process(ending, nth(call), after=call % 2))
        finish(world)
        moved = [(stroke.liquid, stroke.travelled_ml) for stroke in world.twin.truth().strokes[6:]]
        assert moved == [(None, 1.5), ("ipa", 2.5), (None, 2.5), ("octanol", 0.5), ("ipa", 1.0)]


def test_a_move_whose_last_round_is_unsafe_reaches_no_pump():
    world = repeating(Move(1.5, (0, 2.5, 0), (Move(0.5, (4, 0, 0)),)))
    assert "above 8" in finish(world, "fault").reason
    assert not world.twin.truth().drained_ml


def test_a_dose_larger_than_its_syringe_is_given_in_parts():
    finish(world := repeating(Move(1.5, (0, 4, 0)), {"pumps.syringe_ml": 3, "search.max_cycles": 1}))
    assert [stroke.travelled_ml for stroke in world.twin.truth().strokes[-2:]] == [2, 2]


@pytest.mark.parametrize(("long_purge_s", "gap_s"), [(120, 42 + 24.2 + 60 + 120), (400, 42 + 400)])
def test_the_pot_is_read_as_soon_as_it_is_mixed_settled_and_purged(long_purge_s, gap_s):
    finish(world := repeating(Move(1, (0, 1, 0)), {"protocol.long_purge_s": long_purge_s}))
    assert np.diff(starts_s(world)[2:]) == pytest.approx([gap_s] * 3)


def test_a_given_cycle_is_obeyed():
    finish(world := repeating(Move(1, (0, 1, 0)), {"protocol.cycle_s": 480}))
    assert np.diff(starts_s(world)) == pytest.approx([480] * 5)


def test_the_first_pot_mixes_while_the_target_is_read():
    finish(world := repeating(Move(0, (0, 0, 0)), {"protocol.mix_s": 2000}))
    assert world.record.all(ev.Carrier)[-2].at_s == pytest.approx(starts_s(world)[2] - 120)
    presented = next(e for e in world.record.all(ev.Answered) if e.request.task == Task.PRESENT_TARGET)
    assert starts_s(world)[0] == pytest.approx(presented.at_s + 120)
    assert starts_s(world)[2] == pytest.approx(world.record.last(ev.Delivered).at_s + 2000 + 120)


def test_a_vial_settles_even_where_the_gas_never_stops():
    world = repeating(Move(0, (0, 0, 0)), {"protocol.long_purge_s": 0})
    world.plan = replace(world.plan, carrier_by_hand=True)
    finish(world)
    back = next(e for e in world.record.all(ev.Answered) if e.request.task == Task.PRESENT_POT)
    assert starts_s(world)[2] == pytest.approx(back.at_s + 120)


def test_the_level_is_checked_only_when_the_next_move_needs_it():
    finish(world := repeating(Move(1.5, (0, 1.5, 0)), {"search.max_cycles": 12}))
    events = world.record.events
    check = next(
        n for n, e in enumerate(events) if isinstance(e, ev.Asked) and e.request.task == Task.CHECK_LEVEL
    )
    # With a dead drain, ten moves would leave 19 of the vial's 20 mL.
    assert sum(isinstance(event, ev.Decided) for event in events[:check]) == 10
    assert events[check].at_s == world.record.measured[12].at_s
    assert tasks(world).count(Task.CHECK_LEVEL) == 2


def deepest(evidence, pot_ml, limits, rng):
    return Move(max(pot_ml.sum() - limits.min_pot_ml, 0), (0, 2, 0))


@pytest.mark.parametrize("tip_ml", [2, 0.5, 0])
def test_a_blocked_tube_never_gets_the_pot_drained_below_its_minimum(tip_ml):
    fault = {"kind": "blocked_tube", "device": "ipa", "reading": 4}
    changes = FREE | {"pot.drain_tip_ml": tip_ml, "twin.faults": [fault], "search.max_cycles": 6}
    world = World(changes, SimpleNamespace(choose_freely=deepest, estimate=last_blend))
    assert "the ipa pump, moving nothing" in finish(world, "fault").reason
    assert 1.9 < world.twin.truth().lowest_after_drain_ml < 2.7
    (placed,) = (e.request for e in world.record.all(ev.Answered) if e.request.task == Task.TUBES_TO_POT)
    assert f"tip at the level of {tip_ml} mL" in placed.text


def test_the_usable_depth_does_not_shrink_from_move_to_move():
    world = World(
        FREE | {"search.max_cycles": 6}, SimpleNamespace(choose_freely=deepest, estimate=last_blend)
    )
    finish(world)
    left_ml = [stroke.pot_after_ml for stroke in world.twin.truth().strokes if stroke.liquid is None]
    assert left_ml == pytest.approx([2.2] * 6, abs=0.06)
