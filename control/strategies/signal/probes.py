"""Blends that would refute a match, found with no model of the response.

A slope that was read from afar may be nothing but the bend of a steeper one, and beyond the blends that were
read a response may level off or fold back. The model takes both to be unlikely. These readings find out.
"""

from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.common.contrasts import plane_of
from aromatwin.control.lattice import onto_simplex
from aromatwin.control.strategies.signal.fit import Fit
from aromatwin.control.strategies.signal.response import SCATTER

BEND = 0.25
"""A plane may miss this share of a change of signal, for each unit of the change of composition."""
SHOWN = 2.2
UNSHOWN = 1.5
"""A slope is shown if it is the first many times what bends could make of nothing. Below the second it is open."""
PROBE = 0.14
"""How far a probe lies from the recipe."""
WORTHWHILE = 2.0
"""A probe must cut the variance of the slope by this factor."""
RICH = 1.6
"""Times an even share."""
BEYOND = 0.08
BEYOND_SDS = 6.0
"""Each liquid must have been read at this much more than the recipe has of it, and this many deviations."""
FURTHER = 2.0
TOGETHER = 3
LEAST_LEFT = 0.25
"""One probe goes the first many times that far, for up to one liquid in the second many, if it leaves this much of
the others."""


@dataclass(frozen=True, eq=False)
class Probes:
    next: Array | None
    open_ends: Array
    """Blends far along the directions whose slope the readings leave open."""


def find_probes(fit: Fit) -> Probes:
    response, recipe, slopes = fit.response, fit.agreement.anchored, fit.posterior.slopes
    plane, scores = plane_of(len(recipe)), response.scores[:-1]
    offsets = (response.blends - recipe) @ plane
    changes = np.linalg.norm(scores[:, : len(offsets)] - scores[:, -1:], axis=0)
    scatter = response.components.jitter + response.sizes[:, SCATTER].sum(axis=1)
    noise = np.sqrt(scatter[:-1].sum() / max(len(scores), 1) * fit.noise.inflation[: len(offsets)])
    noise += 1e-9
    weights = (BEND * changes * np.linalg.norm(offsets, axis=1) + noise) ** -2.0
    # A reading at the recipe, if there is none yet, will fix the level that the slopes are measured from.
    centred = offsets - weights @ offsets / (weights.sum() + noise.min() ** -2.0)
    variances, directions = np.linalg.eigh(
        np.linalg.inv(centred.T * weights @ centred + 1e-12 * np.eye(plane.shape[1]))
    )
    root = directions * np.sqrt(np.maximum(variances, 1e-300))
    whitened = slopes @ plane @ np.linalg.inv(root).T
    shown, turned = np.linalg.eigh(whitened.T @ whitened)
    axes = (plane @ np.linalg.solve(root.T, turned)).T
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    probe = None
    for axis in axes[shown < SHOWN**2]:
        either = onto_simplex(recipe + PROBE * np.array([axis, -axis]))
        moved = either - recipe
        error = BEND * np.linalg.norm(moved @ slopes.T, axis=1) * np.linalg.norm(moved, axis=1) + noise.min()
        spread, along = moved @ plane @ root, axis @ plane @ root
        left = 1 - (spread @ along) ** 2 / (along @ along) / (error**2 + (spread**2).sum(axis=1))
        if (useful := left < 1 / WORTHWHILE).any():
            probe = either[np.where(useful, _kept(recipe, either), -1).argmax()]
            break
    open_axes = axes[shown < UNSHOWN**2]
    ends = [recipe + side * _room(recipe, side) for side in (*open_axes, *-open_axes)]
    richer = _richer(response.blends, recipe, np.sqrt(fit.posterior.covariance.diagonal()))
    # A richer blend must be read in any case, and may show the slope too.
    return Probes(probe if richer is None else richer, np.reshape(ends, (-1, len(recipe))))


def unvisited(blends: Array, recipe: Array) -> Array | None:
    """A blend rich in a liquid that no reading was rich in: the target may lie where the model has only guessed."""
    richest, rich = blends.max(axis=0), RICH / len(recipe)
    if richest.min() >= rich:
        return None
    liquid = int(richest.argmin())
    share = (min(1.3 * rich, 0.95) - recipe[liquid]) / (1 - recipe[liquid])
    return enriched(recipe, liquid, share)


def enriched(recipe: Array, liquid: int, share: float) -> Array:
    """With this share of it replaced by one liquid."""
    return np.asarray(recipe + share * (np.eye(len(recipe))[liquid] - recipe))


def _richer(blends: Array, recipe: Array, sd: Array) -> Array | None:
    """The recipe with more of the liquids that have been read least far beyond it."""
    room = np.maximum(1 - recipe, 1e-9)
    beyond = np.clip(BEYOND_SDS * sd / room, BEYOND, 0.4)
    lacking = np.where(room > 2 * BEYOND, recipe + beyond * room - blends.max(axis=0), 0.0)
    wanted = np.argsort(-lacking)[: min(int((lacking > 0).sum()), max(len(recipe) // TOGETHER, 1))]
    shares = (recipe + FURTHER * beyond * room)[wanted]
    # The other liquids make room, and enough of them must be left to show their own part.
    left = (1 - np.cumsum(shares)) / np.maximum(1 - np.cumsum(recipe[wanted]), 1e-9)
    if not (count := min(len(wanted), 1 + int((left[1:] >= LEAST_LEFT).sum()))):
        return None
    richer = recipe * left[count - 1]
    richer[wanted[:count]] = shares[:count]
    return np.asarray(richer)


def _kept(recipe: Array, blends: Array) -> Array:
    """The share of the pot that can stay, there and back."""
    ratios = (blends + 0.01) / (recipe + 0.01)
    return np.asarray(ratios.min(axis=1) / ratios.max(axis=1))


def _room(recipe: Array, direction: Array) -> float:
    """How far a blend can go that way, a slight shortfall of a liquid aside."""
    falls = direction < -1e-9
    return float(((recipe + 0.01)[falls] / -direction[falls]).min())
