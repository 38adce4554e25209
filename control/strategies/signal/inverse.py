"""The recipe by inverse calibration: composition regressed on the readings, as chemometricians do.

Among many features, some weighting is nearly blind to a bend or a disturbance that moves every component. The
response, fitted one component at a time, cannot find it. But this regression takes the blends as stated, so it
serves only for samples that were each mixed afresh.
"""

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.lattice import onto_simplex
from aromatwin.control.strategies.signal import kernels
from aromatwin.control.strategies.signal.components import Components
from aromatwin.control.strategies.signal.noise import Noise, disturbance_kernels
from aromatwin.control.strategies.signal.recipe import Opinion
from aromatwin.control.strategies.signal.table import Table
from aromatwin.control.strategies.signal.traces import magnified
from aromatwin.control.strategies.signal.variances import mackay_factor

FEWEST = 1.5
"""This opinion has no weight with so few readings for each liquid, and half of it with twice as many."""
GUESSES = np.array([2.0, 0.15, 0.05, 1e-4, 1e-2, 2e-6, 1e-3, 1e-5])
"""Variances of a share: from the readings; and of what they get wrong, by quadratic and cubic bends, kinks, logged
conditions, drift, another day, and scatter."""
GUESS_SD = 2.5
ROUNDS = 12
RECIPE_ROUNDS = 4
GAIN = 10.0
"""Drift and another day change the gains, so their error has a slope across the blends of this variance, per unit."""
FREE = 10.0
"""A variance that leaves a constant to the readings."""
PRIOR_READINGS = 3.0
"""The guess that every direction is missed alike counts like this many readings."""


def second_opinion(
    table: Table, noise: Noise, components: Components, scales: Array, guess: Array
) -> Opinion | None:
    """In the coordinates of the table, whose traces are magnified by `scales`. None where it cannot serve."""
    weight = 1 - FEWEST * table.liquids / table.blends
    if table.pumped.any() or weight <= 0 or not len(components.loadings):
        return None
    blends = magnified(table.compositions[: table.blends], 1 / scales)
    mean, covariance = _regressed(table, noise, components, blends, magnified(guess, 1 / scales))
    inside = onto_simplex(mean)
    slopes = (np.diag(scales) - np.outer(at := magnified(inside, scales), scales)) / (inside @ scales)
    return Opinion(at + slopes @ (mean - inside), slopes @ covariance @ slopes.T, weight)


def _regressed(
    table: Table, noise: Noise, components: Components, blends: Array, guess: Array
) -> tuple[Array, Array]:
    """A Gaussian process from the readings to the shares. Its errors vary with the blend, so it needs a guess."""
    count, liquids = blends.shape
    centre = blends.mean(axis=0)
    # The target's readings become one last row.
    trust = table.is_target / noise.inflation
    pooled = np.vstack([np.eye(len(trust))[:count], trust / trust.sum()])
    columns = pooled @ (components.scores[:-1].T @ components.loadings + components.rest)
    products = columns @ columns.T
    products *= kernels.breadth(blends) / products.diagonal()[:count].mean()
    conditions = pooled @ (table.conditions - table.conditions[:count].mean(axis=0))
    alike = conditions @ conditions.T
    kinds = disturbance_kernels(table)
    of_sensor = pooled @ np.array([kinds[2:5].sum(axis=0), kinds[5], np.diag(noise.inflation)]) @ pooled.T
    to_plane = np.linalg.pinv(blends, rcond=1e-3)

    def basis(recipe: Array) -> Array:
        both = np.vstack([blends, recipe])
        straight = (both - centre) @ (both - centre).T
        errors = [
            straight**2,
            straight**3,
            kernels.over_blends(both, both)[-1],
            alike * (0.2 + straight / 2) + 0.05 * alike**2,
        ]
        # An error that could follow a plane would explain the blends by themselves.
        off_plane = np.eye(count + 1) - np.pad(both @ to_plane, ((0, 0), (0, 1)))
        return np.concatenate(
            [
                [products],
                off_plane @ np.array(errors) @ off_plane.T,
                of_sensor[:2] * (1 + GAIN * straight),
                of_sensor[2:],
            ]
        )

    sizes, known, offsets = GUESSES, basis(guess)[:, :-1, :-1], blends - centre
    for _ in range(ROUNDS):
        precision = np.linalg.inv(kernels.mixed(sizes, known) + FREE)
        weights = precision @ offsets
        quadratic, trace = (
            sizes * (matrix * known).sum(axis=(1, 2)) for matrix in (weights @ weights.T, precision)
        )
        sizes = sizes * mackay_factor(sizes, quadratic, (liquids - 1) * trace, GUESSES, GUESS_SD)
    # An explicit inverse would lose the target's variance, which is a small difference, to round-off.
    covariance, mean = kernels.mixed(sizes, known) + FREE, guess
    for _ in range(RECIPE_ROUNDS):
        with_target = kernels.mixed(sizes, basis(onto_simplex(mean))[:, -1]) + FREE
        weights = np.linalg.solve(covariance, with_target[:-1])
        mean = centre + weights @ offsets
    missed = (offsets.T @ np.linalg.solve(covariance, offsets) + PRIOR_READINGS * np.eye(liquids)) / (
        count - 1 + PRIOR_READINGS
    )
    return mean, (with_target[-1] - weights @ with_target[:-1]) * missed
