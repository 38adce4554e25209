"""Without a balance: draining to the tip, and readings in place of level checks, against the twin's truth."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from aromatwin.control import events as ev
from aromatwin.control.dilution import excess_bound
from aromatwin.control.moves import Move
from aromatwin.devices.interfaces import Task
from aromatwin.twin.faults import Fault
from support.world import FREE, Process, World, finish, last_blend, nth, tasks

ROOMY = FREE | {"pumps.syringe_ml": 60, "pumps.drain_syringe_ml": 140, "twin.channels": 8}


def renewing(blend_at):
    """Each move drains all that it may, and fills up to 4 mL with one blend."""

    def choose_freely(evidence, pot_ml, limits, rng):
        left_ml = min(pot_ml.sum(), limits.min_pot_ml)
        return Move(pot_ml.sum() - left_ml, (4 - left_ml) * blend_at(rng))

    return SimpleNamespace(choose_freely=choose_freely, estimate=last_blend)


WANDERING = renewing(lambda rng: rng.dirichlet([0.5] * 3))
STAYING = renewing(lambda rng: np.array([0.2, 0.2, 0.6]))


def running(strategy, *faults, cycles=30, **changes):
    world = World(ROOMY | {"search.max_cycles": cycles} | changes, strategy)
    for fault in faults:
        world.twin.faults.add(fault)
    return world


def visits(world):
    """The last level check is made when the blend is bottled."""
    return tasks(world).count(Task.CHECK_LEVEL) - 1


def test_readings_that_follow_the_doses_replace_level_checks_unless_that_is_turned_off():
    finish(world := running(WANDERING))
    finish(wary := running(WANDERING, **{"pot.sensor_checks_drain": False}))
    # The first comes before there are readings enough.
    assert (visits(world), visits(wary)) == (1, 3)
    assert not wary.record.all(ev.DrainShown)


def test_readings_that_do_not_change_show_nothing():
    finish(world := running(STAYING))
    assert (visits(world), world.record.all(ev.DrainShown)) == (3, [])


def test_readings_with_no_stroke_between_them_show_nothing():
    idle = SimpleNamespace(choose_freely=lambda *_: Move(0, (0, 0, 0)), estimate=last_blend)
    finish(world := running(idle, cycles=10))
    last_reading = world.record.events.index(world.record.measured[-1])
    assert excess_bound(world.plan, world.record.events[: last_reading + 1], frozenset(), [], 15) is None


@pytest.mark.parametrize("reading", [3, 14, 25])
@pytest.mark.parametrize("fault", [Fault("blocked_drain"), Fault("wrong_syringe", "drain", size=0.5)])
def test_a_drain_that_fails_is_found_before_the_pot_overflows(fault, reading):
    world = running(WANDERING, replace(fault, reading=reading), cycles=60)
    assert "The likeliest pump is the drain pump" in finish(world, "fault").reason
    assert world.result.cycles < 60


def test_readings_from_long_before_the_fault_still_count():
    finish(world := running(WANDERING, Fault("blocked_drain", reading=28), cycles=60), "fault")
    assert 15 <= max(each.reading for each in world.record.measured) < 28


def test_readings_that_show_a_blocked_tube_bring_someone_to_the_rig():
    world = running(WANDERING, Fault("blocked_tube", "ipa", reading=14), cycles=60)
    assert "The likeliest pump is the ipa pump" in finish(world, "fault").reason
    blocked_s = next(each.at_s for each in world.record.all(ev.Measured) if each.reading == 14)
    assert all(shown.at_s < blocked_s for shown in world.record.all(ev.DrainShown))


def test_a_kill_between_the_witness_and_the_move_changes_nothing():
    finish(unbroken := running(WANDERING, cycles=14))
    world = running(WANDERING, cycles=14)
    world.run(
        Process("kill", lambda _, given: any(isinstance(each, ev.DrainShown) for each in given), after=True)
    )
    assert isinstance(world.record.events[-1], ev.DrainShown)
    finish(world)
    assert world.result.drained_ml == pytest.approx(unbroken.result.drained_ml, abs=0.3)


@pytest.mark.parametrize("retracted", [False, True])
def test_the_level_is_read_once_a_reading_that_vouched_for_the_drain_is_retracted(retracted):
    world = running(WANDERING)
    world.run(
        Process("ctrl-c", lambda _, given: any(isinstance(e, ev.DrainShown) for e in given), after=True)
    )
    before = len(tasks(world))
    if retracted:
        last = world.record.measured[-2]
        world.journal.append(ev.Retracted(world.record.events[-1].at_s, (last.reading,), "the vial was open"))
    world.run(Process("ctrl-c", nth(1, "drain.start")))
    assert (Task.CHECK_LEVEL in tasks(world)[before:]) == retracted


def test_draining_to_the_tip_corrects_misjudged_evaporation_and_its_air_is_not_booked_as_liquid():
    # The pot loses far less than is believed, so its level creeps up unseen. The vial is too large to overflow.
    world = running(STAYING, cycles=40, **{"pot.vial_ml": 200, "twin.saturation": 0.05})
    finish(world)
    soundings = [event for event in world.record.all(ev.Delivered) if event.purpose == "sound"]
    assert visits(world) == 0
    assert soundings
    left_ml = {stroke.commanded_ml: stroke.pot_after_ml for stroke in world.twin.truth().strokes}
    assert [left_ml[each.volume_ml] for each in soundings] == pytest.approx([2.0] * len(soundings))
    assert min(each.air_ml for each in soundings) > 0.5
    booked_ml = sum(event.volume_ml for event in world.record.all(ev.Delivered) if event.liquid is None)
    assert world.result.drained_ml == pytest.approx(booked_ml - sum(each.air_ml for each in soundings))
