"""Priming, while it is not yet known which syringe a pump drives."""

import pytest

from aromatwin.control import events as ev
from aromatwin.devices.interfaces import Task
from support.world import Process, World, finish, nth, tasks

MENDED_S = 100_000
EXCHANGED = {
    "kind": "swapped_addresses",
    "device": "ipa",
    "other": "methanol",
    "at_s": 0,
    "duration_s": MENDED_S,
}
BLAME = "The syringe of methanol moved when the ipa pump ran"


def rig(*faults, **changes):
    return World({"twin.faults": list(faults), "search.max_cycles": 0, "search.known_blends": []} | changes)


def mend_and_finish(world):
    world.twin.clock.sleep(MENDED_S)
    finish(world)
    assert world.result.pot_ml == pytest.approx(world.twin.pot_ml, abs=0.03)


def answering(world, *names):
    """The operator's first answers about a syringe. Later ones are true."""
    ask, names = world.twin.operator.ask, list(names)
    world.twin.operator.ask = lambda request: (
        request.choices.index(names.pop(0)) if names and request.task == Task.NAME_SYRINGE else ask(request)
    )
    return world


@pytest.mark.parametrize(
    "changes",
    [{}, {"pumps.tube_ml": 0}, {"pumps.tube_ml": 0, "pot.mixed_by": "hand"}, {"balance": {}}],
    ids=["usual", "no tubes", "no tubes and no filling", "balance"],
)
def test_the_wrong_syringe_moving_stops_the_run_before_the_pot_is_filled(changes):
    world = rig(EXCHANGED, **changes)
    assert BLAME in finish(world, "fault").reason
    assert not world.twin.truth().highest_ml
    mend_and_finish(world)
    assert tasks(world).count(Task.NAME_SYRINGE) == 2 + 3


@pytest.mark.parametrize("changes", [{}, {"balance": {}}], ids=["no balance", "balance"])
@pytest.mark.parametrize(("kind", "share"), [("reboot", 0.4), ("stall", 0.4), ("lost_ack", 1)])
def test_a_stroke_that_goes_wrong_is_read_off_the_syringe_that_moved(kind, share, changes):
    world = rig(EXCHANGED, {"kind": kind, "device": "ipa", "stroke": 1}, **changes)
    assert BLAME in finish(world, "fault").reason
    assert world.record.last(ev.Delivered).volume_ml == pytest.approx(share * 1.5 * 0.25)
    mend_and_finish(world)


@pytest.mark.parametrize("ending", ["kill", "ctrl-c"])
@pytest.mark.parametrize("kind", ["reboot", "stall", "lost_ack"])
def test_an_end_at_any_call_of_that_stroke_still_shows_the_exchange(kind, ending):
    faults = EXCHANGED, {"kind": kind, "device": "ipa", "stroke": 1}
    rig(*faults).run(whole := Process())
    first = whole.calls.index("ipa.start")
    for call in range(first, first + 15):
        world = rig(*faults)
        world.run(Process(ending, nth(call), after=call % 2))
        if call % 3 == 0:
            world.cut_power()
        assert BLAME in finish(world, "fault").reason
        assert not world.twin.truth().highest_ml


@pytest.mark.parametrize("kind", ["reboot", "stall"])
def test_a_stroke_that_was_cut_short_is_shown_again_whole(kind):
    world = rig({"kind": kind, "device": "ipa", "stroke": 1})
    if kind == "stall":
        assert "A stall stopped the ipa pump" in finish(world, "fault").reason
    finish(world)
    primed = [
        e.volume_ml for e in world.record.all(ev.Delivered) if (e.liquid, e.purpose) == ("ipa", "prime")
    ]
    assert primed == pytest.approx([0.15, 0.375])


def test_an_operator_who_looked_away_is_shown_the_stroke_again():
    finish(world := answering(rig(), "none"))
    primed = [event.liquid for event in world.record.all(ev.Armed) if event.purpose == "prime"]
    assert primed == ["octanol", "octanol", "ipa", "methanol"]


@pytest.mark.parametrize(
    ("answers", "reason"),
    [(["none", "none"], "No syringe was seen to move"), (["drain"], "The syringe of the drain moved")],
)
def test_no_syringe_twice_or_the_drain_stops_the_run(answers, reason):
    assert f"{reason} when the octanol pump ran" in finish(answering(rig(), *answers), "fault").reason
