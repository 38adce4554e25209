"""Which pump is to blame when the pot's level contradicts the journal.

The level alone cannot say, since any pump that has moved enough could explain it. But each explanation also
implies other blends at the readings. So the journal's strokes are replayed for every pump, onset and size of
fault, and each replay is judged by the levels that were seen and by the readings.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control import events as ev
from aromatwin.control.plan import Plan
from aromatwin.control.replays import booked_ml, log_likelihoods, replay, strokes_in
from aromatwin.devices.interfaces import Task

GAINS = np.geomspace(0.25, 4, 40)
"""What a pump with the wrong syringe may deliver, over what it counts. A blocked one has a gain of 0."""
MOST_ONSETS, MOST_REPLAYS, MOST_READINGS = 20, 1000, 40
LEVEL_SIGMAS = 4.0
"""If no replay comes this near the levels, no pump is blamed."""
TEMPER = 0.7
"""The power of the readings' likelihood. Below 1, since their model here is a rough one."""
CREDIBLE = 0.99
"""Pumps are named, the likeliest first, until they have this much of the probability."""

_FAULT = np.dtype([("pump", int), ("onset_s", float), ("gain", float), ("prior", float)])
"""Pumps count in the plan's order, with the drain last."""


@dataclass(frozen=True)
class Suspect:
    liquid: str | None
    gain: float
    """What its pump seems to move, over what it counts."""
    since_s: float
    """The earliest time from which it may have been wrong."""


def suspects(plan: Plan, events: Sequence[ev.Event]) -> list[Suspect]:
    """The pumps that would explain the level checks since the pot was fresh, the likeliest first."""
    fresh = max((place for place, event in enumerate(events) if ev.answers(event, Task.MIX_POT)), default=0)
    faults = _possible_faults(plan, events[fresh:])
    level_misfits, blends_by_reading = _replay(plan, events[fresh:], faults)
    if level_misfits.min(initial=np.inf) > LEVEL_SIGMAS**2:
        return []
    log_p = np.log(faults["prior"]) - level_misfits / 2
    kept = np.argsort(-log_p)[:MOST_REPLAYS]
    faults, log_p, retracted = faults[kept], log_p[kept], ev.retracted_in(events)
    readings = [
        event
        for event in events
        if isinstance(event, ev.Measured)
        and event.reading not in retracted
        and (event.subject == "known" or event.reading in blends_by_reading)
    ][-MOST_READINGS:]
    if len(readings) > len(plan.liquids):
        blends = np.empty((len(faults), len(readings), len(plan.liquids)))
        for place, each in enumerate(readings):
            blends[:, place] = (
                each.composition if each.subject == "known" else blends_by_reading[each.reading][kept]
            )
        log_p += TEMPER * log_likelihoods(blends, readings, ev.dropped_in(events))[0]
    return _likeliest(plan, faults, np.exp(log_p - log_p.max()))


def causes_of(liquid: str | None, *, short: bool) -> str:
    """What makes this liquid's pump move less than it counts, or more."""
    if not short:
        return "a syringe of a wider bore"
    if liquid is None:
        return "a blocked drain, its tip above the liquid, air in its tube, or a syringe of a narrower bore"
    return "a bubble, an empty syringe, a blocked or loose tube, or a syringe of a narrower bore"


def _possible_faults(plan: Plan, events: Sequence[ev.Event]) -> np.ndarray:
    strokes, faults = strokes_in(events), []
    for pump, liquid in enumerate([*plan.liquids, None]):
        if plan.guard.syringes[liquid].by_hand:
            continue
        ends_s = [stroke.at_s for stroke in strokes if stroke.liquid == liquid]
        if not ends_s:
            continue
        # A gross fault is soon found, so the latest strokes are each tried as its onset, and fewer before them.
        ago = np.unique(np.geomspace(1, len(ends_s), MOST_ONSETS).round().astype(int))
        for back, share in zip(ago, np.diff(ago, prepend=0) / len(ends_s), strict=True):
            # A tube may block at any time, while a syringe is mostly wrong from the start.
            faults.append((pump, ends_s[-back], 0.0, share))
            prior = ((back == len(ends_s)) + 0.2 * share) / len(GAINS)
            faults += [(pump, ends_s[-back], gain, prior) for gain in GAINS]
    return np.array(faults, _FAULT)


def _replay(plan: Plan, events: Sequence[ev.Event], faults: np.ndarray) -> tuple[Array, dict[int, Array]]:
    """For each fault, its chi-square against the level checks, and the blend in the pot at each reading."""
    guard, strokes = plan.guard, strokes_in(events)
    pumps = np.array([[*plan.liquids, None].index(stroke.liquid) for stroke in strokes])
    ends_s = np.array([stroke.at_s for stroke in strokes])
    faulty = (faults["pump"][:, None] == pumps) & (faults["onset_s"][:, None] <= ends_s)
    moved_ml = booked_ml(strokes) * np.vstack(
        [np.ones(len(strokes)), np.where(faulty, faults["gain"][:, None], 1.0)]
    )
    replays = replay(plan, events, np.zeros((len(moved_ml), len(plan.liquids))), moved_ml)
    misfits = np.zeros(len(faults))
    for levels_ml, seen_ml in replays.levels_ml:
        sd_ml = guard.level_error_ml / 2 + 2 * guard.bias * seen_ml + guard.stroke_error_ml + 1e-9
        misfits += ((levels_ml[1:] - seen_ml) / sd_ml) ** 2
    return misfits, {reading: blends[1:] for reading, blends in replays.blends.items()}


def _likeliest(plan: Plan, faults: np.ndarray, weights: Array) -> list[Suspect]:
    shares = np.bincount(faults["pump"], weights) / weights.sum()
    order = np.argsort(-shares)
    named = []
    for pump in order[: np.searchsorted(shares[order].cumsum(), CREDIBLE) + 1]:
        own = weights * (faults["pump"] == pump)
        gain = np.quantile(faults["gain"], 0.5, weights=own, method="inverted_cdf")
        since_s = np.quantile(faults["onset_s"], 1 - CREDIBLE, weights=own, method="inverted_cdf")
        named.append(Suspect((*plan.liquids, None)[pump], float(gain), float(since_s)))
    return named
