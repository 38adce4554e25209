"""From the model's coordinates to the estimate that a caller gets."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.evidence import Contradiction, Estimate
from aromatwin.control.strategies.signal.fit import Fit
from aromatwin.control.strategies.signal.recipe import LEVEL
from aromatwin.control.strategies.signal.rivals import APART, spread_out
from aromatwin.control.strategies.signal.verdict import Judgement

SWAP = 0.1
"""Two liquids are confusable if swapping this share of the pot between them would go unseen."""
OVERRUN = 0.5
MOST_MARGIN = 0.2
"""Rivals are as uncertain as the recipe. And blends that read alike lie on a narrow ridge, which a check easily misses,
so it may run on past the rivals by the first share of their range. Both together come to at most the second."""


def summarise(fit: Fit, judgement: Judgement) -> Estimate:
    frame, posterior = fit.frame, fit.posterior
    recipe = posterior.mean if judgement.aim in ("explore", "approach") else fit.agreement.anchored
    aged = frame.ageing(recipe) * (1 + fit.response.hidden[len(recipe)])

    def fresh(working: Array) -> Array:
        return frame.true(np.maximum(working - aged * (working > 0), 0.0))

    rivals = np.empty((0, len(recipe))) if judgement.rivals is None else judgement.rivals
    confusable = _confusable(fit) if judgement.rivals is not None else []
    traded = _traded(fit, rivals - recipe) if judgement.outcome == "matched" else []
    # Either of a confusable pair may stand for both.
    for pair in confusable:
        either = np.tile(recipe, (2, 1))
        either[:, pair] = np.eye(2) * recipe[list(pair)].sum()
        rivals = np.vstack([rivals, either])
    spanned, intervals = fresh(np.vstack([recipe, rivals])), _intervals(fit, aged)
    rivals = rivals[np.abs(rivals - recipe).max(axis=1) > APART]
    if fit.agreement.excess > 1 and judgement.outcome != "closest":
        # The recipe does not explain the target, so the model that narrowed it is wrong somewhere.
        intervals = (spanned[0, :, None] + (intervals - spanned[0, :, None]) * fit.agreement.excess**2).clip(
            0, 1
        )
    if len(rivals):
        margin = np.minimum(np.ptp(intervals, axis=1) / 2 + OVERRUN * np.ptp(spanned, axis=0), MOST_MARGIN)
        spanned = np.vstack([spanned, spanned.min(axis=0) - margin, spanned.max(axis=0) + margin]).clip(0, 1)
    low, high = (
        np.minimum(intervals[:, 0], spanned.min(axis=0)),
        np.maximum(intervals[:, 1], spanned.max(axis=0)),
    )
    shown = spread_out(rivals, recipe)
    narrow = np.abs(posterior.intervals - recipe[:, None]).max() <= 2 * APART
    return Estimate(
        spanned[0],
        judgement.outcome,
        np.column_stack([low, high]),
        fit.agreement.misfit,
        tuple(
            (int(frame.free[one]), int(frame.free[other])) for one, other in sorted({*confusable, *traded})
        ),
        _channel_weights(fit),
        bool(
            judgement.rivals is not None
            and not shown
            and narrow
            and fit.agreement.excess <= 1
            and judgement.outcome != "fault"
        ),
        tuple(map(fresh, shown)),
        judgement.reread_target,
        _by_position(fit, judgement.contradiction),
    )


def _intervals(fit: Fit, aged: Array) -> Array:
    frame, posterior = fit.frame, fit.posterior
    ends = posterior.intervals
    intervals = np.column_stack([frame.held, frame.held])
    if (frame.scales == 1).all():
        inner = (ends > 0) & (ends < 1)
        intervals[frame.free] = (ends - aged[:, None] * inner).clip(0, 1) * (1 - frame.held.sum())
        return intervals
    variances, directions = np.linalg.eigh(posterior.covariance)
    offsets = _normals(len(aged)) * np.sqrt(np.maximum(variances, 0.0)) @ directions.T
    intervals = np.quantile(
        frame.true(np.abs(posterior.mean - aged + offsets)), [0.5 - LEVEL / 2, 0.5 + LEVEL / 2], axis=0
    ).T
    intervals[frame.free[ends[:, 0] == 0], 0] = 0.0
    return intervals


@lru_cache
def _normals(liquids: int) -> Array:
    return np.random.default_rng(0).normal(size=(600, liquids))


def _by_position(fit: Fit, cause: Contradiction | None) -> Contradiction | None:
    return cause and replace(cause, liquids=tuple(fit.frame.free[list(cause.liquids)].tolist()))


def _confusable(fit: Fit) -> list[tuple[int, int]]:
    response = fit.response
    seen = fit.posterior.slopes / np.sqrt(response.components.jitter[:-1, None])
    apart = SWAP * np.linalg.norm(seen[:, :, None] - seen[:, None], axis=0)
    # Noise alone gives a slope to a swap that the blends have varied little.
    offsets = response.blends - response.blends.mean(axis=0)
    varied = np.linalg.norm(offsets[:, :, None] - offsets[:, None], axis=0)
    by_chance = np.minimum(12 * SWAP / (varied + 1e-9), 0.1 * apart.max())
    return [(int(one), int(other)) for one, other in np.argwhere(np.triu(apart < 2 + by_chance, 1))]


def _traded(fit: Fit, offsets: Array) -> list[tuple[int, int]]:
    """Pairs of which the recipes still possible, the rivals at `offsets` among them, fix only the sum."""
    spread = fit.posterior.covariance + offsets.T @ offsets / max(2 * len(offsets), 1)
    own = spread.diagonal()[:, None] + spread.diagonal()
    swap_var, sum_var = (own - 2 * spread) / 4, own + 2 * spread
    found = (swap_var > (SWAP / 3.3) ** 2) & (sum_var < swap_var / 4)
    return [(int(one), int(other)) for one, other in np.argwhere(np.triu(found, 1))]


def _channel_weights(fit: Fit) -> Array:
    """Each channel's share of the signal, over noise and drift, that a change of recipe brings."""
    channels, slopes = fit.table.values.shape[1], fit.posterior.slopes
    centred = slopes - slopes.mean(axis=1, keepdims=True)
    power = ((centred.T @ fit.response.components.loadings) ** 2).sum(axis=0)
    live = fit.table.used.any(axis=1)
    strength, pattern, shape = np.split(power, [1, 1 + channels])
    weights = pattern + shape.reshape(channels, -1).sum(axis=1) + live * (strength / channels + 1e-12)
    return np.asarray(weights / weights.sum())
