"""What may be wrong with the pumps or the known blends, and what the blends would then truly have been."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.evidence import Contradiction
from aromatwin.control.strategies.signal.fit import Fit
from aromatwin.control.trail import dosed_ml, replayed_ml

RATIOS = np.exp(np.outer([-1, 1], [0.05, 0.12, 0.22, 0.34, 0.48, 0.65, 0.9]).ravel())
"""What a pump that is off may deliver, over what it is told to."""
HARMLESS = 0.07
"""A pump that is off by less than this is allowed for, and is no fault."""
MOST_ONSETS = 10
MORE_THAN_A_BUBBLE_ML = 0.6
"""A tube counts as blocked only once it has held back this much."""
BY_HAND = 5e-5
MISMIXED = 0.02
"""Variances: of a known blend, and of one that was mixed wrongly."""
MISMIXED_LEAD = 3.0
"""The lead that a known blend needs before it is as suspect as a pump: to leave a reading out always helps."""
FLOORS = np.array([1.0, 0.88, 0.76])
"""The drain's tip is set by eye, so it is tried at these shares of the least volume."""
BETWEEN = 0.3
SLACK = 0.02
"""A story about volumes may be out by these shares: of the step between such floors, and of all it changes."""


@dataclass(frozen=True, eq=False)
class Story:
    cause: Contradiction | None
    """None if nothing is wrong, or only by a harmless amount."""
    blends: Array
    loose: Array
    """By blend: the variance by which it may still be off."""
    ratios: Array
    """By liquid: how much of its response factor, as fitted to the books, is only its pump's error."""


def stories_of(fit: Fit, *, midway: bool) -> Iterator[Story]:
    """Only a known blend can show a wrong volume or an exchange. `midway` lets a tube block during the run."""
    table = fit.table
    blends, known = table.compositions[: table.blends], table.known_blends
    by_hand = np.where(np.isin(np.arange(table.blends), known), BY_HAND, 0.0)
    sound = Story(None, blends, by_hand, np.ones(table.liquids))
    yield sound
    yield from _of_volumes(fit, sound, midway)
    for pair in combinations(range(table.liquids), 2) if len(known) else ():
        swapped = blends.copy()
        swapped[:, pair] += (table.pumped[:, pair[::-1]] - table.pumped[:, pair])[: table.blends]
        yield replace(sound, cause=Contradiction("swapped_pumps", pair), blends=swapped.clip(0))
    # One known blend cannot be outvoted by the pumps alone, and one that reads like no blend is the sensor's slip.
    for row in known[~fit.noise.wild[known]] if len(known) > 1 else ():
        stated = fit.frame.true(blends[row] - table.evaporated[row])
        loose = np.where(np.arange(table.blends) == row, MISMIXED, by_hand)
        yield replace(sound, cause=Contradiction("known_blend", blend=tuple(stated.tolist())), loose=loose)


def log_priors(stories: Sequence[Story]) -> Array:
    """Beside sound pumps. Blockages share theirs, since among many pumps and onsets one always fits by chance."""
    kinds = np.array([story.cause.kind if story.cause else "" for story in stories])
    blocked = kinds == "no_delivery"
    return np.asarray(-MISMIXED_LEAD * (kinds == "known_blend") - blocked * np.log1p(blocked.sum()))


def _of_volumes(fit: Fit, sound: Story, midway: bool) -> Iterator[Story]:
    table, frame = fit.table, fit.frame
    pots = [reading for reading in frame.evidence.blends if reading.in_pot]
    rows = np.flatnonzero(table.in_pot)
    places = [pots.index(reading) for reading in table.readings[rows]]
    onsets = [0, *places[1 :: len(places) // MOST_ONSETS + 1]] if midway else [0]
    since_ml = np.cumsum([dosed_ml(pot.trail, frame.evidence.liquids) for pot in pots[::-1]], axis=0)[::-1]
    telling = (
        (since_ml[:, frame.free] > MORE_THAN_A_BUBBLE_ML) & (frame.scales == 1) & (not frame.evidence.weighed)
    )
    faults = [(pump, 0.0, onset) for onset in onsets for pump in np.flatnonzero(telling[onset]).tolist()]
    if len(table.known_blends):
        faults += [(pump, ratio, 0) for pump in range(table.liquids) for ratio in RATIOS.tolist()]
    if not faults:
        return
    ratios = np.ones((len(faults), frame.evidence.liquids))
    for row, (pump, ratio, _) in zip(ratios, faults, strict=True):
        row[frame.free[pump]] = ratio
    held_ml = replayed_ml(
        ((pot.trail, np.asarray(pot.composition) * (pot.volume_ml or 0.0)) for pot in pots),
        np.tile(ratios, (len(FLOORS), 1)),
        np.tile([onset for _, _, onset in faults], len(FLOORS)),
        np.repeat(FLOORS, len(faults)),
    )
    told = np.tile(sound.blends, (len(FLOORS), len(faults), 1, 1))
    told[:, :, rows] = frame.working(held_ml[:, places]).reshape(len(FLOORS), len(faults), len(rows), -1)
    by_floor = (np.diff(told, axis=0) ** 2).sum(axis=3).mean(axis=0)
    loose = sound.loose + BETWEEN**2 * by_floor + SLACK**2 * ((told[0] - sound.blends) ** 2).sum(axis=2)
    for place, (pump, ratio, _) in enumerate(faults):
        if abs(ratio - 1) <= HARMLESS:
            yield replace(sound, blends=told[0, place])
            continue
        cause = (
            Contradiction("wrong_volume", (pump,), ratio) if ratio else Contradiction("no_delivery", (pump,))
        )
        for blends in told[: len(FLOORS) if by_floor[place].max() > BY_HAND / 10 else 1, place]:
            yield Story(cause, blends, loose[place], ratios[place, frame.free] if ratio else sound.ratios)
