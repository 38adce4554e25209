"""A level that contradicts the journal, against the fault that the twin was given."""

import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from aromatwin.control import events as ev
from aromatwin.control.evidence import Contradiction
from aromatwin.control.moves import Move
from aromatwin.devices.interfaces import Task
from support.world import Process, World, finish, last_blend, tasks


def in_turn(evidence, pot_ml, limits, rng):
    """Every pump moves about as much, so the level alone cannot tell them apart."""
    add_ml = [0.0] * 3
    add_ml[len(evidence.blends) % 3] = 3.0
    return Move(max(pot_ml.sum() - 4.0, 0.0), tuple(add_ml))


def with_fault(estimate=last_blend, **fault):
    changes = {"moves": None, "search.strategy": "signal", "twin.faults": [fault], "twin.channels": 12}
    return World(changes, SimpleNamespace(choose_freely=in_turn, estimate=estimate))


@pytest.mark.parametrize("liquid", ["octanol", "ipa", "methanol"])
@pytest.mark.parametrize(("size", "cause"), [(0.6, "narrower bore"), (1.6, "wider bore")])
def test_a_wrong_syringe_is_named_with_its_size(liquid, size, cause):
    world = with_fault(kind="wrong_syringe", device=liquid, size=size)
    reason = finish(world, "fault").reason
    named = re.search(rf"the {liquid} pump, moving about ([\d.]+) times.*?bore", reason)
    assert float(named[1]) == pytest.approx(size, rel=0.2)
    assert named[0].endswith(cause)
    assert world.result.intervals is None


@pytest.mark.parametrize("liquid", ["octanol", "ipa", "methanol"])
def test_a_blocked_tube_is_named_and_primed_again(liquid):
    world = with_fault(kind="blocked_tube", device=liquid, stroke=3, duration_s=20_000)
    reason = finish(world, "fault").reason
    assert re.search(f"The likeliest pump is the {liquid} pump, [^:]*: look for [^.]* blocked", reason)
    world.twin.clock.sleep(20_000)
    finish(world)
    assert tasks(world).count(Task.TUBES_TO_WASTE) == 2


def test_readings_that_an_earlier_level_check_had_passed_are_set_aside_too():
    world = with_fault(kind="wrong_syringe", device="octanol", size=1.3)
    world.run(Process("kill", lambda *_: bool(world.record.all(ev.Estimated))))
    reason = finish(world, "fault").reason
    looks = [event for event in world.record.all(ev.Answered) if event.request.task == Task.CHECK_LEVEL]
    assert len(looks) == 3, reason
    assert [reading.subject for reading in world.record.measured] == ["target"] * 2 + ["known"] * 2


def blaming_a_known_blend(evidence):
    blame = {"outcome": "fault", "contradiction": Contradiction("known_blend", blend=(0.1, 0.8, 0.1))}
    return replace(last_blend(evidence), **(blame if len(evidence.blends) > 5 else {}))


@pytest.mark.parametrize(("size", "words"), [(1.6, "should hold at most"), (0.8, "were expected")])
def test_the_level_overrules_readings_that_blame_a_known_blend_for_a_pump(size, words):
    world = with_fault(blaming_a_known_blend, kind="wrong_syringe", device="ipa", size=size)
    reason = finish(world, "fault").reason
    assert words in reason
    assert "the ipa pump, moving about" in reason
    assert not [reading for reading in world.record.measured if reading.subject == "pot"]


def test_a_level_that_fits_leaves_the_blame_with_the_known_blend():
    world = with_fault(blaming_a_known_blend, kind="gain_step", reading=99)
    assert finish(world, "fault").reason.startswith("The known blend of")
    assert tasks(world)[-1] == Task.CHECK_LEVEL


def test_a_level_that_no_pump_explains_blames_none():
    world = with_fault(kind="gain_step", reading=99)
    ask = world.twin.operator.ask
    world.twin.operator.ask = lambda request: 0.0 if request.task == Task.CHECK_LEVEL else ask(request)
    assert "No one pump explains it. Look for a leak" in finish(world, "fault").reason
    assert world.record.last(ev.Retracted)
