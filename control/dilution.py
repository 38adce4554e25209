"""The sensor as a witness that the drain works, so that nobody need come to read the level.

A drain that fails leaves an excess in the pot, and each dose then changes the blend less than the journal says.
So the last moves are replayed with every way in which a large excess could have built up. If the readings follow
the journal far better than each of these replays, the excess is not there. Readings that hardly change, as when
one blend is dosed again and again, show nothing, and the level must be read.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control import events as ev
from aromatwin.control.plan import Plan
from aromatwin.control.replays import booked_ml, log_likelihoods, replay, strokes_in
from aromatwin.devices.interfaces import Task

FEWEST_READINGS, MOST_READINGS = 8, 30
CONVINCING = 5.0
"""The lead in log likelihood, in both tests, that rules a replay out."""
MARGIN = 1.5
"""The guard allows for this many times the excess that was ruled out."""
SHORTFALLS = (1.0, 0.5, 0.25)
"""The shares of each stroke that a failing drain may leave behind."""
ONSETS = 5


@dataclass(frozen=True)
class Excess:
    most_ml: float
    """How much more than is believed the pot may hold."""
    since_s: float
    """The readings before this time were not of a pot with so much in excess."""


def excess_bound(
    plan: Plan,
    events: Sequence[ev.Event],
    retracted: frozenset[int],
    dropped: Sequence[int],
    room_ml: float,
) -> Excess | None:
    """A bound of `room_ml` or less on the pot's excess, or None if the readings show none, or show a blocked tube."""
    recent, readings = _recent(events, retracted)
    # A smaller excess than the pot's own volume could pass for a bend in the response.
    if len(readings) < FEWEST_READINGS or room_ml / MARGIN < (least_ml := readings[-1].volume_ml):
        return None
    if not (strokes := strokes_in(recent)):
        return None
    own_ml = booked_ml(strokes)
    start_ml = np.array(readings[0].composition) * readings[0].volume_ml
    drained_ml = replay(plan, recent, start_ml[None], own_ml[None]).drained_ml
    so_far_ml = np.append(0.0, drained_ml.cumsum())
    checks = [place for place, event in enumerate(recent) if ev.answers(event, Task.CHECK_LEVEL)]
    checked_ml = so_far_ml[len(strokes_in(recent[: checks[-1]]))] if checks else -np.inf
    bounds_ml = np.geomspace(least_ml, room_ml / MARGIN, 3)
    paths = [path for size_ml in (*bounds_ml, room_ml) for path in _paths(so_far_ml, checked_ml, size_ml)]
    if not paths:
        return None
    paths_ml, drains = np.array(paths), np.array([stroke.liquid is None for stroke in strokes])
    moved_ml = np.vstack(
        [own_ml, np.where(drains, drained_ml - np.diff(paths_ml), own_ml), *_blocked(plan, strokes)]
    )
    starts_ml = np.tile(start_ml, (len(moved_ml), 1))
    starts_ml[1 : len(paths) + 1] *= 1 + paths_ml[:, :1] / start_ml.sum()
    blends = replay(plan, recent, starts_ml, moved_ml).blends
    fits = log_likelihoods(np.stack([blends[each.reading] for each in readings], axis=1), readings, dropped)
    over_drains, over_tubes = np.split(fits[:, :1] - fits[:, 1:], [len(paths)], axis=1)
    if (over_tubes.max(axis=0) < -CONVINCING).any():
        return None
    possible_ml = paths_ml[~(over_drains.min(axis=0) >= CONVINCING), -1].max(initial=0.0)
    if not len(
        bounds_ml := bounds_ml[(bounds_ml > possible_ml + 1e-6) & (bounds_ml <= paths_ml.max() + 1e-6)]
    ):
        return None
    onset = np.searchsorted(so_far_ml, so_far_ml[-1] - bounds_ml[0] / SHORTFALLS[1])
    return Excess(MARGIN * float(bounds_ml[0]), strokes[max(onset - 1, 0)].at_s)


def _recent(
    events: Sequence[ev.Event], retracted: frozenset[int]
) -> tuple[list[ev.Event], list[ev.Measured]]:
    """The last readings of this pot that count, and all that befell it from the first of them on."""
    first, readings = len(events), list[ev.Measured]()
    for place in reversed(range(len(events))):
        if len(readings) == MOST_READINGS or ev.answers(event := events[place], Task.MIX_POT):
            break
        if isinstance(event, ev.Measured) and event.subject == "pot" and event.reading not in retracted:
            first, readings = place, [event, *readings]
    return [
        each for each in events[first:] if isinstance(each, ev.Delivered | ev.Measured | ev.Answered)
    ], readings


def _paths(so_far_ml: Array, checked_ml: float, size_ml: float) -> Iterator[Array]:
    """The excess before the strokes and after each, for a drain that fails until `size_ml` have built up.

    Time is counted in the liquid drained. It may have failed at any time since the level was checked.
    """
    for shortfall in SHORTFALLS:
        earliest_ml, latest_ml = max(checked_ml, -size_ml / shortfall), so_far_ml[-1] - size_ml / shortfall
        if earliest_ml <= latest_ml:
            for onset_ml in np.linspace(earliest_ml, latest_ml, ONSETS):
                yield np.clip((so_far_ml - onset_ml) * shortfall, 0.0, size_ml)


def _blocked(plan: Plan, strokes: list[ev.Delivered]) -> Iterator[Array]:
    """What the strokes moved if one dosing tube is blocked. A level check would find that too."""
    places, own_ml = np.arange(len(strokes)), booked_ml(strokes)
    for liquid in plan.liquids:
        if not plan.guard.syringes[liquid].by_hand:
            of_it = np.array([stroke.liquid == liquid for stroke in strokes])
            for onset in (len(strokes) // 3, 2 * len(strokes) // 3):
                yield own_ml * ~(of_it & (places >= onset))
