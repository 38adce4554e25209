"""Fitting a Gaussian process to a panel's ratings, and estimating its errors."""

from dataclasses import dataclass

import numpy as np

from aromatwin.design.spectra import Array

MIN_SAMPLES = 12
_FILLING_ROUNDS = 6
_NOISE_LEVELS = (0.06, 0.12, 0.25, 0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True, eq=False)
class RatingsFit:
    """A Gaussian process fitted to ratings: it predicts `kernel @ weights + mean`."""

    weights: Array
    mean: Array
    left_out: Array
    """For each rated sample, as predicted from the others."""


def fit_ratings(gram: Array, ratings: Array) -> RatingsFit:
    """The noise is the level that predicts left-out samples best. A gap, NaN, has no say in the fit."""
    mean, spread = np.nanmean(ratings, axis=0), np.maximum(np.nanstd(ratings, axis=0), 1e-9)
    gaps = np.isnan(ratings)
    standard = np.where(gaps, 0, (ratings - mean) / spread)
    values, vectors = np.linalg.eigh(gram)

    def solve(noise: float) -> tuple[Array, Array]:
        """Gaps take what the other samples predict, again and again until that settles."""
        filled = standard
        for _ in range(_FILLING_ROUNDS if gaps.any() else 1):
            # Descriptors move together. Their weak principal components are mostly noise, and are shrunk hardest.
            strengths, axes = np.linalg.eigh(filled.T @ filled / len(filled))
            inverse = 1 / (np.maximum(values, 0)[:, None] + noise / np.maximum(strengths, 1e-3))
            weights = vectors @ (inverse * (vectors.T @ filled @ axes))
            left_out = filled - weights / (vectors**2 @ inverse) @ axes.T
            filled = np.where(gaps, left_out, standard)
        return weights @ axes.T, left_out

    # A handful of samples cannot tell noise from signal, and are taken at their word.
    levels = _NOISE_LEVELS if len(ratings) >= MIN_SAMPLES else _NOISE_LEVELS[:1]
    weights, left_out = min(
        map(solve, levels), key=lambda fit: float(((fit[1] - standard)[~gaps] ** 2).sum())
    )
    return RatingsFit(weights * spread, mean, left_out * spread + mean)


def error_line(guesses: Array, ratings: Array) -> tuple[Array, Array]:
    """High scores are less certain than low ones: fit the leave-one-out errors against the score.

    Returns each descriptor's intercept, slope and floor, as standard deviations, and its mean squared error.
    """
    errors = np.abs(ratings - guesses) + 1e-9
    errors = np.where(np.isnan(errors), np.nanmean(errors, axis=0), errors)
    centred = guesses - guesses.mean(axis=0)
    slope = (centred * errors).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-9)
    intercept, floor = errors.mean(axis=0) - slope * guesses.mean(axis=0), 0.5 * errors.mean(axis=0)
    fitted = np.maximum(intercept + slope * guesses, floor)
    to_deviation = np.sqrt(((errors / fitted) ** 2).mean(axis=0))
    return np.array([intercept, slope, floor]) * to_deviation, (errors**2).mean(axis=0)


def squared_distances(rows: Array, others: Array) -> Array:
    squares = rows @ (-2 * others).T
    squares += (rows**2).sum(axis=1)[:, None]
    squares += (others**2).sum(axis=1)
    return np.maximum(squares, 0, out=squares)
