"""A run with a balance under the pot, against the twin's truth."""

from types import SimpleNamespace

import numpy as np
import pytest

from aromatwin.control import events as ev
from aromatwin.control.moves import Move, NoMoveFits
from aromatwin.control.state import RunState
from aromatwin.devices.interfaces import Task
from aromatwin.twin.faults import Fault
from support.world import World, finish, last_blend, tasks

BALANCE = {"balance": {}, "search.known_blends": [], "pumps.drain_syringe_ml": 140}


def weighing(*faults, cycles=6, **changes):
    world = World(BALANCE | {"search.max_cycles": cycles} | changes)
    for fault in faults:
        world.twin.faults.add(fault)
    return world


def alarms(world):
    return [event for event in world.record.all(ev.Delivered) if event.weighing and event.weighing.problem]


def true_pot_ml(world):
    return world.scenario.in_order(world.twin.pot_ml)


def test_a_long_run_needs_no_level_check_and_knows_its_level_though_evaporation_is_misjudged():
    changes = {"twin.saturation": 0.8, "twin.pump_bias": 0.01, "pumps.syringe_ml": 60}
    ended = finish(world := weighing(cycles=60, **changes))
    assert Task.CHECK_LEVEL not in tasks(world)
    assert not alarms(world)
    assert sum(ended.pot_ml) == pytest.approx(sum(true_pot_ml(world)), abs=0.45)
    finish(without := weighing(cycles=60, balance=None, **changes))
    assert tasks(without).count(Task.CHECK_LEVEL) >= 4


def test_the_noise_of_the_balance_stays_out_of_the_believed_blend():
    def believed(noise_mg):
        finish(world := weighing(**{"twin.balance_noise_mg": noise_mg, "twin.tube_pull_mg": noise_mg}))
        return [event.liquid_ml for event in world.record.all(ev.Delivered)], world.result.pot_ml

    (strokes_ml, pot_ml), (quiet_strokes_ml, quiet_pot_ml) = believed(5), believed(0)
    assert strokes_ml == quiet_strokes_ml
    assert pot_ml == pytest.approx(quiet_pot_ml, abs=1e-4)


def test_a_bubble_is_booked_as_weighed_and_the_run_goes_on():
    ended = finish(world := weighing(Fault("bubble", "methanol", stroke=2, size=0.5)))
    (stroke,) = alarms(world)
    assert "the methanol pump" in stroke.weighing.problem
    assert "a bubble" in stroke.weighing.problem
    assert stroke.liquid_ml == pytest.approx(2.4 - 0.5, abs=0.05)
    assert ended.pot_ml == pytest.approx(true_pot_ml(world), abs=0.06)


@pytest.mark.parametrize(
    ("fault", "pump", "cause", "strokes"),
    [
        (Fault("blocked_tube", "ipa", stroke=3), "the ipa pump", "blocked or loose tube", 2),
        (Fault("blocked_drain"), "the drain pump", "a blocked drain", 2),
        (Fault("wrong_syringe", "ipa", size=1.21), "the ipa pump", "a syringe of a wider bore", 1),
    ],
)
def test_a_lasting_fault_is_named_at_its_first_stroke_and_stops_the_run(fault, pump, cause, strokes):
    ended = finish(world := weighing(fault, cycles=20), "fault")
    assert pump in ended.reason
    assert cause in ended.reason
    true = [
        s for s in world.twin.truth().strokes if not s.to_waste and abs(s.delivered_ml - s.travelled_ml) > 0.1
    ]
    assert len(alarms(world)) == len(true) == strokes
    assert not world.record.retracted, "the blends were booked as they truly were"


def test_a_resume_after_the_balance_stopped_the_run_starts_from_a_fresh_pot():
    finish(world := weighing(Fault("knock", stroke=5, size=0.5)), "fault")
    ended = finish(world)
    assert tasks(world).count(Task.MIX_POT) == 1
    assert ended.pot_ml == pytest.approx(true_pot_ml(world), abs=0.05)


def test_a_bore_too_slightly_wrong_for_one_stroke_shows_in_several_whose_readings_are_set_aside():
    small = {"moves.step_ml": 0.1, "moves.max_add_ml": 0.2, "pot.mixed_by": "hand"}
    ended = finish(world := weighing(Fault("wrong_syringe", "ipa", size=0.9), cycles=60, **small), "fault")
    first = alarms(world)[0]
    assert "the ipa pump has lately moved" in first.weighing.problem
    assert "the ipa pump" in ended.reason
    doses = [e for e in world.record.all(ev.Delivered) if (e.liquid, e.purpose) == ("ipa", "move")]
    assert sum(e.volume_ml for e in doses if e.at_s <= first.at_s) < 2
    assert world.record.retracted


@pytest.mark.parametrize("kind", ["unstable", "overload"])
def test_a_balance_that_fails_leaves_the_run_to_level_checks(kind):
    finish(world := weighing(Fault(kind, at_s=1500), cycles=25))
    assert world.record.all(ev.Unweighed)
    assert Task.CHECK_LEVEL in tasks(world)


@pytest.mark.parametrize("faults", [(), (Fault("unstable", at_s=900),)])
def test_the_strategy_rules_out_bubbles_only_while_every_stroke_was_weighed(faults):
    finish(world := weighing(*faults, cycles=6))
    assert RunState(world.plan, world.record.events).blender.evidence.weighed == (not faults)


def test_a_hot_bath_s_evaporation_is_no_alarm_in_slow_strokes():
    changes = {"twin.bath_loss_mg_per_min": 150, "pumps.rate_ml_per_min": 1, "pot.mixed_by": "hand"}
    finish(world := weighing(cycles=20, **changes))
    weighed = [
        (e.weighing.found_ml, e.volume_ml) for e in world.record.all(ev.Delivered) if e.purpose == "move"
    ]
    assert not alarms(world)
    assert np.abs(np.diff(weighed[10:])).max() < 0.06


def test_a_liquid_of_unknown_density_is_learnt_and_then_checked_closely():
    changes = {"liquids.ipa": {"vapours": {"something": 1.0}}, "twin.operator_delay_s": 0}
    finish(world := weighing(Fault("bubble", "ipa", stroke=6, size=0.12), cycles=20, **changes))
    assert [event.liquid for event in alarms(world)] == ["ipa"]


@pytest.mark.parametrize("passes", [0.6, 0.65, 0.7])
def test_a_partly_blocked_drain_that_passes_for_a_sounding_spills_nothing(passes):
    def only_dose(evidence, pot_ml, limits, rng):
        if pot_ml.sum() + 0.5 > limits.max_pot_ml:
            raise NoMoveFits
        return Move(0.0, (0, 0, 0.5))

    pot = {"pot.min_ml": 3.0, "pot.max_ml": 6.0, "pot.vial_ml": 6.3, "twin.saturation": 0.05}
    moves = {"moves.step_ml": 0.5, "moves.drain_ratios": [0.0], "search.max_cycles": 30}
    world = World(BALANCE | pot | moves, SimpleNamespace(choose=only_dose, estimate=last_blend))
    world.twin.faults.add(Fault("wrong_syringe", "drain", size=passes))
    world.run()
    assert any(event.purpose == "sound" for event in world.record.all(ev.Delivered))
    assert world.twin.truth().spilled_ml == 0
