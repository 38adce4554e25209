"""Learning how much of each kind of variation the readings hold."""

import numpy as np

from aromatwin.common.arrays import Array


def mackay_factor(
    size: Array, quadratic: Array, trace: Array, guess: Array | float, prior_sd: Array | float
) -> Array:
    """The factor by which one step of MacKay's fixed point changes variances with log-normal priors.

    For a covariance K that holds a part P of variance `size`, and weights a = K⁻¹y, `quadratic` is aᵀPa and
    `trace` is its expectation tr(K⁻¹P). The prior on log `size` has mean log `guess`.
    """
    above, firmness = np.log(size / guess), 2 / prior_sd**2
    up = np.maximum(quadratic, 0) + firmness * (1 - np.minimum(above, 0))
    down = np.maximum(trace, 0) + firmness * (1 + np.maximum(above, 0))
    return np.asarray(up / down)


def evidence_gain(ratio: Array, columns: Array | float) -> Array:
    """The most log likelihood gained by freeing a pattern of rows whose surprise is `ratio` times the expected."""
    ratio = np.maximum(ratio, 1.0)
    return np.asarray(columns * (ratio - 1 - np.log(ratio)) / 2)


def chances_of(log_odds: Array) -> Array:
    """Of stories that exclude each other, from each one's odds against none of them."""
    top = max(float(log_odds.max(initial=0.0)), 0.0)
    odds = np.exp(log_odds - top)
    return np.asarray(odds / (odds.sum() + np.exp(-top)))


def median(values: Array) -> Array:
    """Along the last axis. NumPy's own takes ten times as long on arrays this small."""
    ordered, count = np.sort(values), values.shape[-1]
    return np.asarray((ordered[..., count // 2] + ordered[..., (count - 1) // 2]) / 2)
