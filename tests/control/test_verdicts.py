"""What the controller does about an estimate, and what it tells the strategy."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from aromatwin.control import events as ev
from aromatwin.control.evidence import Contradiction
from aromatwin.control.moves import Move
from aromatwin.control.plan import Target
from aromatwin.control.state import RunState
from aromatwin.devices.interfaces import Task
from support.world import Process, World, finish, last_blend, tasks


def estimating(fields, changes=None):
    """`fields` gives the estimate's other fields from the evidence."""
    strategy = SimpleNamespace(
        choose=lambda *_: Move(0.3, (0, 0.3, 0)),
        estimate=lambda evidence: replace(last_blend(evidence), **fields(evidence)),
    )
    return World(changes, strategy)


def subjects(world):
    return "".join(reading.subject[0] for reading in world.record.measured)


def test_the_target_is_read_again_from_a_fresh_vial_once_a_cycle_at_most():
    finish(world := estimating(lambda evidence: {"reread_target": True}))
    assert subjects(world) == "ttkk" + "pt" * 3 + "p"
    targets = [reading for reading in world.record.measured if reading.subject == "target"]
    assert [reading.under_gas_s for reading in targets] == pytest.approx([162, 324, 162, 162, 162])
    format_1 = [replace(e, under_gas_s=0) if isinstance(e, ev.Measured) else e for e in world.record.events]
    learnt = RunState(world.plan, format_1).blender.evidence.targets
    assert [reading.under_gas_s for reading in learnt] == pytest.approx([162, 324, 162, 162, 162])


def test_a_verdict_can_follow_from_the_targets_new_reading():
    def fields(evidence):
        sure = len(evidence.targets) > 2
        rivals = (np.array([0.5, 0.5, 0]),)
        return {"reread_target": not sure, "outcome": "matched" if sure else "searching", "rivals": rivals}

    finish(world := estimating(fields), "matched")
    assert subjects(world) == "ttkkpt"
    assert world.record.last(ev.Estimated).rivals == ((0.5, 0.5, 0),)


def test_a_recorded_target_is_never_asked_for():
    world = estimating(lambda evidence: {"reread_target": True})
    world.plan = replace(world.plan, targets=(Target("", None),))
    world.journal.append(ev.Imported(0, 1, ((1.0,) * 4,) * 4, None, 1, 0))
    finish(world)
    assert subjects(world) == "kkpppp"


@pytest.mark.parametrize(
    ("contradiction", "named", "retracted", "fresh_pots"),
    [
        (Contradiction("no_delivery", (1,)), "the ipa pump", {5, 6}, 1),
        (Contradiction("swapped_pumps", (0, 2)), "octanol and methanol", {3, 4, 5, 6}, 1),
        (Contradiction("known_blend", blend=(0.1, 0.8, 0.1)), "octanol 0.1, ipa 0.8", {4}, 0),
    ],
)
def test_a_contradiction_ends_the_run_and_a_resume_does_again_what_it_spoilt(
    contradiction, named, retracted, fresh_pots
):
    broken = [True]

    def fields(evidence):
        return (
            {"outcome": "fault", "contradiction": contradiction}
            if broken and len(evidence.blends) > 3
            else {}
        )

    world = estimating(fields, {"search.stop_early": False})
    assert named in finish(world, "fault").reason
    assert not world.record.retracted
    broken.clear()
    finish(world)
    assert world.record.retracted == retracted
    assert subjects(world).count("k") == 2
    assert (tasks(world).count(Task.MIX_POT), tasks(world).count(Task.TUBES_TO_WASTE)) == (
        fresh_pots,
        1 + fresh_pots,
    )


def test_a_resume_gives_the_strategy_the_same_raw_signals_and_settings():
    world = World({"search.strategy": "signal", "search.held": {"octanol": 0.2}, "pumps.bias": 0.03})
    world.run(
        Process("kill", lambda name, given: name == "journal.append" and isinstance(given[0], ev.Decided))
    )
    evidence = RunState(world.plan, world.record.events, world.journal.recording).blender.evidence
    assert (evidence.held, evidence.pump_bias, evidence.stroke_error_ml) == ({0: 0.2}, 0.03, 0.003)
    for number, reading in enumerate([*evidence.targets, *evidence.blends], 1):
        assert (reading.recording.signal == world.journal.recording(number).signal).all()
    assert evidence.blends[-1].pumped == pytest.approx(evidence.blends[-1].composition)
