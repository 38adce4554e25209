"""What the pot would have held had the pumps moved other volumes, and how well that explains the readings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.common.contrasts import plane_of
from aromatwin.control import events as ev
from aromatwin.control.plan import Plan
from aromatwin.devices.interfaces import Request, Task

TINY_ML = 1e-9
BEND, DRIFT_PER_H = 0.02, 0.001
"""Variances of the response's departure from a straight line, and of its drift, as shares of its own."""
NOISES = np.array([1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0])
"""Likewise of its noise. Each direction of the features takes the one that suits it."""


@dataclass(frozen=True, eq=False)
class Replays:
    """A row for each replay."""

    blends: dict[int, Array]
    """In the pot, by the number of the reading."""
    levels_ml: list[tuple[Array, float]]
    """At each level check, with the level that was seen."""
    drained_ml: Array
    """By stroke, in the journal as it stands: the liquid that a drain took, which is 0 for a dose."""


def strokes_in(events: Sequence[ev.Event]) -> list[ev.Delivered]:
    """Those into or out of the pot."""
    return [event for event in events if isinstance(event, ev.Delivered) and event.purpose != "prime"]


def booked_ml(strokes: Sequence[ev.Delivered]) -> Array:
    """What each moved by the journal, with any air, since that would have been liquid in a fuller pot."""
    return np.array([stroke.liquid_ml + stroke.air_ml for stroke in strokes])


def replay(plan: Plan, events: Sequence[ev.Event], start_ml: Array, moved_ml: Array) -> Replays:
    """Follow the events with replays x liquids in the pot at first, and replays x strokes moved by the pumps.

    The first row must be the journal's own.
    """
    pots_ml, drained_ml = start_ml + TINY_ML, np.zeros(moved_ml.shape[1])
    blends, levels_ml, stroke = {}, {}, 0
    for event in events:
        match event:
            case ev.Delivered(purpose="prime"):
                pass
            case ev.Delivered(liquid=None):
                totals_ml = pots_ml.sum(axis=1)
                left_ml = np.maximum(
                    totals_ml - moved_ml[:, stroke], np.minimum(totals_ml, plan.guard.tip_ml)
                )
                pots_ml = pots_ml * (left_ml / totals_ml)[:, None] + TINY_ML
                drained_ml[stroke], stroke = totals_ml[0] - left_ml[0], stroke + 1
            case ev.Delivered(liquid=str(liquid)):
                pots_ml[:, plan.liquids.index(liquid)] += moved_ml[:, stroke]
                stroke += 1
            case ev.Measured(subject="pot", composition=tuple(composition)):
                # What else the believed pot has lost has evaporated, and a fuller pot loses a smaller share.
                kept = (np.array(composition) * event.volume_ml + TINY_ML) / pots_ml[0]
                totals_ml = pots_ml.sum(axis=1, keepdims=True)
                pots_ml *= kept ** np.minimum(totals_ml[0] / totals_ml, 2.0)
                blends[event.reading] = pots_ml / pots_ml.sum(axis=1, keepdims=True)
            case ev.Answered(request=Request(task=Task.MIX_POT, amounts_ml=amounts_ml)):
                pots_ml[:] = [amounts_ml.get(liquid, 0.0) + TINY_ML for liquid in plan.liquids]
            case ev.Answered(request=Request(task=Task.CHECK_LEVEL)):
                # A second look takes the place of the first.
                levels_ml[stroke] = pots_ml.sum(axis=1), event.answer_ml
    return Replays(blends, list(levels_ml.values()), drained_ml)


def log_likelihoods(blends: Array, readings: Sequence[ev.Measured], dropped: Sequence[int]) -> Array:
    """How well the readings follow each of replays x readings x liquids, up to a constant. A row for each of two tests.

    Each leading component of the features is a Gaussian process in the blend, with a mean, a scale and a noise of
    its own. The first test takes the principal components. The second turns them to suit each replay, and so sees
    a quiet direction among noisy ones. Each replay has the shape of response that suits it best.
    """
    _, count, liquids = blends.shape
    features = np.delete([each.features for each in readings], dropped, axis=1).reshape(count, -1)
    features, plane = features[:, features.std(axis=0) > 0], plane_of(count)
    scores = np.linalg.svd(plane.T @ features / features.std(axis=0), full_matrices=False).U
    kernels = _kernels(blends, np.array([each.at_s for each in readings]) / 3600)
    variances, directions = np.linalg.eigh(plane.T @ kernels @ plane)
    # Noises x shapes x replays x directions.
    spreads = np.add.outer(NOISES, variances.clip(0))
    principal = directions.mT @ scores[:, : min(liquids + 2, count // 2)]
    turned = principal @ np.linalg.eigh(principal.mT @ (principal / spreads[2, ..., None])).eigenvectors
    misfits = np.log(1 / spreads[..., None, :] @ np.array([principal, turned])[:, None] ** 2)[..., 0, :]
    by_component = -(np.log(spreads).sum(axis=-1, keepdims=True) + (count - 1) * misfits) / 2
    return np.asarray(by_component.max(axis=1).sum(axis=-1).max(axis=1))


def _kernels(blends: Array, hours: Array) -> Array:
    """For a response that is nearly straight in the shares, in their roots, and in their logarithms."""
    inputs = np.array([blends, np.sqrt(blends + 0.003), np.log(blends + 0.01)])
    inputs -= inputs.mean(axis=2, keepdims=True)
    straight = inputs @ inputs.mT
    straight /= straight.trace(axis1=2, axis2=3)[..., None, None] / len(hours) + 1e-9
    sizes = straight.diagonal(axis1=2, axis2=3)
    near = np.exp((2 * straight - sizes[..., None] - sizes[..., None, :]) / 4)
    hours = hours - hours.mean()
    return np.asarray(straight + BEND * (near + straight**2) + DRIFT_PER_H * np.outer(hours, hours))
