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
from aromatwin.devices.interfaces import Request, Task

GAINS = np.geomspace(0.25, 4, 40)
"""What a pump with the wrong syringe may deliver, over what it counts. A blocked one has a gain of 0."""
MOST_ONSETS, MOST_REPLAYS, MOST_READINGS = 12, 1000, 40
LEVEL_SIGMAS = 4.0
"""If no replay comes this near the levels, no pump is blamed."""
BEND, SCATTER = 0.5, 0.02
"""How far readings depart from straight mixing, smoothly and at random, as shares of their slope."""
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
    fresh = max((place for place, event in enumerate(events) if _answers(event, Task.MIX_POT)), default=0)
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
        features = np.delete([each.features for each in readings], ev.dropped_in(events), axis=1)
        log_p += TEMPER * _log_likelihoods(blends, features.reshape(len(readings), -1))
    return _likeliest(plan, faults, np.exp(log_p - log_p.max()))


def causes_of(liquid: str | None, *, short: bool) -> str:
    """What makes this liquid's pump move less than it counts, or more."""
    if not short:
        return "a syringe of a wider bore"
    if liquid is None:
        return "a blocked drain, its tip above the liquid, air in its tube, or a syringe of a narrower bore"
    return "a bubble, an empty syringe, a blocked or loose tube, or a syringe of a narrower bore"


def _answers(event: ev.Event, task: Task) -> bool:
    return isinstance(event, ev.Answered) and event.request.task == task


def _possible_faults(plan: Plan, events: Sequence[ev.Event]) -> np.ndarray:
    strokes = [event for event in events if isinstance(event, ev.Delivered) and event.purpose != "prime"]
    faults = []
    for pump, liquid in enumerate([*plan.liquids, None]):
        if plan.guard.syringes[liquid].by_hand:
            continue
        ends_s = [stroke.at_s for stroke in strokes if stroke.liquid == liquid]
        onsets_s = ends_s[:: len(ends_s) // MOST_ONSETS + 1]
        for onset_s in onsets_s:
            # A tube may block at any time, while a syringe is mostly wrong from the start.
            faults.append((pump, onset_s, 0.0, 1 / len(onsets_s)))
            prior = ((onset_s == onsets_s[0]) + 0.2 / len(onsets_s)) / len(GAINS)
            faults += [(pump, onset_s, gain, prior) for gain in GAINS]
    return np.array(faults, _FAULT)


def _replay(plan: Plan, events: Sequence[ev.Event], faults: np.ndarray) -> tuple[Array, dict[int, Array]]:
    """For each fault, its chi-square against the level checks, and the blend in the pot at each reading."""
    guard, pumps = plan.guard, [*plan.liquids, None]
    # One more pot follows the journal as it stands.
    pots_ml = np.zeros((len(faults) + 1, len(plan.liquids)))
    misfits_by_stroke: dict[int, Array] = {}
    blends_by_reading, strokes = {}, 0
    for event in events:
        match event:
            case ev.Answered(request=Request(task=Task.MIX_POT, amounts_ml=amounts_ml)):
                pots_ml[:] = [amounts_ml.get(liquid, 0.0) for liquid in plan.liquids]
            case ev.Delivered() if event.purpose != "prime":
                strokes, pump = strokes + 1, pumps.index(event.liquid)
                faulty = (faults["pump"] == pump) & (faults["onset_s"] <= event.at_s)
                moved_ml = event.liquid_ml * np.append(np.where(faulty, faults["gain"], 1.0), 1.0)
                if event.liquid is None:
                    totals_ml = pots_ml.sum(axis=1) + 1e-9
                    left_ml = np.maximum(totals_ml - moved_ml, np.minimum(totals_ml, guard.tip_ml))
                    pots_ml *= (left_ml / totals_ml)[:, None]
                else:
                    pots_ml[:, pump] += moved_ml
            case ev.Measured(subject="pot", composition=tuple(composition)):
                # What else the believed pot has lost has evaporated, and every pot loses the same share.
                pots_ml = (
                    (pots_ml + 1e-9) * (np.array(composition) * event.volume_ml + 1e-9) / (pots_ml[-1] + 1e-9)
                )
                blends_by_reading[event.reading] = pots_ml[:-1] / pots_ml[:-1].sum(axis=1, keepdims=True)
            case ev.Answered(request=Request(task=Task.CHECK_LEVEL), answer_ml=seen_ml):
                # A second look takes the place of the first.
                sd_ml = guard.level_error_ml / 2 + 2 * guard.bias * seen_ml + guard.stroke_error_ml + 1e-9
                misfits_by_stroke[strokes] = ((pots_ml[:-1].sum(axis=1) - seen_ml) / sd_ml) ** 2
    return sum(misfits_by_stroke.values(), np.zeros(len(faults))), blends_by_reading


def _log_likelihoods(blends: Array, features: Array) -> Array:
    """How well readings x features follow each of replays x readings x liquids, if the response is nearly straight.

    The features' leading components are a Gaussian process in the blend, with its mean and scale integrated out.
    """
    _, count, liquids = blends.shape
    features = features[:, features.std(axis=0) > 0]
    contrasts = np.linalg.qr(np.ones((count, 1)), mode="complete").Q[:, 1:].T
    standardised = contrasts @ features / features.std(axis=0)
    scores = np.linalg.svd(standardised, full_matrices=False).U[:, : liquids - 1]
    # A response is often steep where a liquid first appears.
    roots = np.sqrt(blends + 0.05)
    kernel = blends @ blends.mT + (BEND * roots @ roots.mT) ** 2 + SCATTER**2 * np.eye(count)
    covariance = contrasts @ kernel @ contrasts.T
    fit = np.linalg.slogdet(scores.T @ np.linalg.solve(covariance, scores)).logabsdet
    return np.asarray(-(scores.shape[1] * np.linalg.slogdet(covariance).logabsdet + (count - 1) * fit) / 2)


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
