"""Which recipes explain the target: a Gaussian posterior, held inside the simplex."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from aromatwin.common.arrays import Array
from aromatwin.common.contrasts import plane_of
from aromatwin.control.lattice import onto_simplex
from aromatwin.control.moves import splits
from aromatwin.control.strategies.signal.response import Response

MOST_ROUNDS = 6
SETTLED = 0.3
"""The search ends once the recipe moves, and its spread shrinks, by less than this share of that spread."""
SHARED_ERROR = 0.02
"""The components are fitted apart, but their errors are taken to be this much correlated."""
FEW_FEATURES = 3.5
"""The fit leans on features that only seem quiet. Its variance is widened by this over their number."""
LEVEL = 0.9
BROAD = 0.05
"""A recipe this uncertain may lie on a bent ridge or in two places, which no Gaussian describes."""
MOST_LIQUIDS_WEIGHED = 4
POINTS = 600
TAIL = 10.0
"""The degrees of freedom of the likelihood on that grid."""
PRIOR_FREEDOM = 4.0
MOST_WIDENING = 5.0
FEWEST_PLAUSIBLE = 8
FAR_INSIDE = 3.0
"""This many standard deviations above zero, a share no longer feels the edge."""
ABSENT = 1.65
"""A liquid whose share is fewer standard deviations than this above zero may be wholly absent."""
ABSENCE_ODDS = 0.1
"""Of any one liquid, before any reading."""

Ageing = Callable[[Array], Array]
"""From the target's composition to how evaporation had changed it when it was read."""
Sites = tuple[Array, Array]
"""By liquid: a precision and a pull."""


@dataclass(frozen=True, eq=False)
class Opinion:
    """Another method's recipe, from the same readings."""

    mean: Array
    covariance: Array
    weight: float
    """From 0 to 1."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """Over the target's composition as it was read, after its evaporation."""

    mean: Array
    covariance: Array
    intervals: Array
    draws: Array
    slopes: Array
    """Components x liquids: how the response changes around the mean."""
    error: Array
    """Components x components: the covariance of what those slopes leave unexplained."""


def infer_recipe(
    response: Response, ageing: Ageing, second_opinion: Callable[[Array], Opinion | None]
) -> Posterior:
    """Fit a plane to the response over the recipes still possible, narrow them by it, and repeat.

    This is iterated posterior linearisation. Expectation propagation keeps each fraction above zero.
    The prior is even over the simplex.
    """
    liquids = len(response.factors)
    plane, normals = plane_of(liquids), _normals(liquids)
    centre = np.full(liquids, 1 / liquids)
    sites = np.full(liquids, float(liquids**2)), np.full(liquids, float(liquids))
    mean, root = _start(response, centre, plane)
    for _ in range(MOST_ROUNDS):
        draws = _inside(mean + normals @ root.T)
        middle = draws.mean(axis=0)
        gap, slopes, error = _linearised(response, draws, ageing(middle), plane)
        weighed = np.linalg.solve(error, slopes).T
        # A faint pull to the centre keeps the posterior proper where nothing is known.
        precision = weighed @ slopes + np.eye(liquids)
        pull = weighed @ (slopes @ middle - gap) + centre
        spread_before = np.linalg.norm(root)
        mean, root, sites, cavity = _held_inside(precision, pull, sites)
        spread = np.linalg.norm(root)
        if max(np.linalg.norm(mean - middle), abs(spread_before - spread)) < SETTLED * spread:
            break
    widening = _widening(gap + slopes @ (mean - middle), error, liquids)
    if (other := second_opinion(mean)) is not None:
        # Both rest on the same readings, so their information is averaged and not added.
        weighed = other.weight * plane @ np.linalg.inv(plane.T @ other.covariance @ plane) @ plane.T
        own, widening = (1 - other.weight) / widening**2, 1.0
        mean, root, _, cavity = _held_inside(
            own * precision + weighed, own * pull + weighed @ other.mean, sites
        )
    depth, sd, root = cavity[0] / widening, cavity[1] * widening, root * widening
    covariance = root @ root.T
    mean, intervals = _with_absences(_intervals(depth, sd, mean), mean, covariance, depth, sd)
    found = Posterior(mean, covariance, intervals, _inside(mean + normals @ root.T), slopes, error)
    if liquids <= MOST_LIQUIDS_WEIGHED and np.trace(covariance) > (BROAD * widening) ** 2:
        return _weighed(response, found)
    return found


def _start(response: Response, centre: Array, plane: Array) -> tuple[Array, Array]:
    """The whole simplex, unless a blend was read that is far more like the target than most."""
    scores, count = response.scores[:-1], len(response.blends)
    apart = np.linalg.norm(scores[:, :count] - scores[:, -1:], axis=0)
    root = plane / np.sqrt(len(centre) * (len(centre) + 1))
    if count <= len(centre) or not apart.min() < 0.2 * apart.max():
        return centre, root
    return response.blends[apart.argmin()], root * max(2 * apart.min() / apart.max(), 0.05)


def _widening(left: Array, error: Array, liquids: int) -> float:
    """Components that disagree by more than the model allows show that its errors are larger: Student's t."""
    surprise, freedom = float(left @ np.linalg.solve(error, left)), max(len(left) - liquids + 1, 0)
    return float(np.clip(np.sqrt((PRIOR_FREEDOM + surprise) / (PRIOR_FREEDOM + freedom)), 1.0, MOST_WIDENING))


def _weighed(response: Response, gaussian: Posterior) -> Posterior:
    """Weigh recipes all over the simplex by their exact likelihood, unless they are too sparse to serve."""
    points = _everywhere(len(gaussian.mean))
    predicted = response.predict(points)
    gap, variance = predicted.gap[:-1], predicted.variance[:-1]
    surprise = (gap**2 / variance).sum(axis=0)
    log_weights = -((TAIL + len(gap)) * np.log1p(surprise / TAIL) + np.log(variance).sum(axis=0)) / 2
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    if weights @ weights > 1 / FEWEST_PLAUSIBLE:
        return gaussian
    mean = weights @ points
    covariance = np.cov(points.T, aweights=weights)
    ends = np.quantile(
        points, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0, weights=weights, method="inverted_cdf"
    )
    # Each point stands for a cell of the grid, and a likely edge or corner belongs in the interval.
    cell, likely = points[points > 0].min() / 2, points[weights > weights.max() / 4]
    low, high = np.minimum(ends[0] - cell, likely.min(axis=0)), np.maximum(ends[1] + cell, likely.max(axis=0))
    count = len(gaussian.draws)
    draws = points[np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)]
    plausible = points[weights > weights.max() / 20]
    nearest = plausible[np.linalg.norm(plausible - mean, axis=1).argmin()]
    best = nearest if np.linalg.norm(nearest - mean) > BROAD else mean
    intervals = np.column_stack([low, high]).clip(0, 1)
    return replace(gaussian, mean=best, covariance=covariance, intervals=intervals, draws=draws)


def _linearised(response: Response, draws: Array, aged: Array, plane: Array) -> tuple[Array, Array, Array]:
    """The gap to the target at the draws' mean, its slopes, and the covariance of all that this plane misses."""
    predicted, middle = response.predict(draws), draws.mean(axis=0)
    gaps = predicted.gap[:-1]
    gap, offsets = gaps.mean(axis=1), (draws - middle) @ plane
    slopes = np.linalg.solve(offsets.T @ offsets + 1e-20 * np.eye(len(middle) - 1), offsets.T @ gaps.T).T
    bent = gaps - gap[:, None] - slopes @ offsets.T
    slopes = slopes @ plane.T
    # A response factor or a loss rate moves the recipe as it moves the readings nearby, so most of it cancels.
    weights = predicted.weights[:-1, : len(response.blends)].mean(axis=2)
    swayed = -(weights[:, None] @ response.sensitivity[:-1])[:, 0]
    swayed[:, : len(middle)] += middle * (slopes - (slopes @ middle)[:, None])
    swayed[:, len(middle)] += slopes @ aged
    error = response.correlation * np.outer(
        *[np.sqrt(predicted.variance[:-1].mean(axis=1))] * 2
    ) + bent @ bent.T / len(draws)
    features = response.components.rest_columns.sum() + len(gap)
    error *= 1 + SHARED_ERROR * (len(gap) - 1) + FEW_FEATURES / max(features, FEW_FEATURES)
    error += swayed @ response.belief.covariance @ swayed.T
    return gap, np.asarray(slopes, dtype=float), error


def _with_absences(
    intervals: Array, mean: Array, covariance: Array, depth: Array, sd: Array
) -> tuple[Array, Array]:
    """Allow for a recipe that wholly lacks some liquids: an even prior gives edges and corners no weight."""
    if not (absent := depth < ABSENT).any() or absent.all():
        return mean, intervals
    odds = ABSENCE_ODDS * _density_at_wall(depth[absent]) / sd[absent] / (len(mean) - 1)
    gain = np.linalg.solve(covariance[absent][:, absent] + 1e-14 * np.eye(absent.sum()), covariance[absent]).T
    edge = onto_simplex(mean - gain @ mean[absent])
    sd = np.sqrt(np.maximum((covariance - gain @ covariance[absent]).diagonal(), 0.0)) + 1e-9
    ends = np.minimum(intervals[:, 0], edge - sd), np.maximum(intervals[:, 1], edge + sd)
    return onto_simplex(mean - gain @ (mean[absent] * odds / (1 + odds))), np.column_stack(ends).clip(0, 1)


def _held_inside(
    precision: Array, pull: Array, sites: Sites
) -> tuple[Array, Array, Sites, tuple[Array, Array]]:
    """The mean and the root of the covariance once no fraction is negative, and then as from `_sites`."""
    plane, centre = plane_of(len(pull)), np.full(len(pull), 1 / len(pull))
    for _ in range(4):
        mean, covariance = _on_plane(precision + np.diag(sites[0]), pull + sites[1], plane, centre)
        sites, cavity = _sites(mean, covariance.diagonal(), sites)
        if cavity[0].min() > FAR_INSIDE and (sites[0] * covariance.diagonal()).max() < 0.01:
            break
    mean, covariance = _on_plane(precision + np.diag(sites[0]), pull + sites[1], plane, centre)
    root = plane @ np.linalg.cholesky(plane.T @ covariance @ plane + 1e-14 * np.eye(len(pull) - 1))
    return onto_simplex(mean), root, sites, cavity


def _on_plane(precision: Array, pull: Array, plane: Array, centre: Array) -> tuple[Array, Array]:
    covariance = plane @ np.linalg.inv(plane.T @ precision @ plane) @ plane.T
    return centre + covariance @ (pull - precision @ centre), covariance


def _sites(mean: Array, variance: Array, sites: Sites) -> tuple[Sites, tuple[Array, Array]]:
    """Gaussian stand-ins for "no fraction is negative", and each fraction's mean and spread without its own."""
    precision = np.maximum(1 / variance - sites[0], 1e-6 / variance)
    sd = precision**-0.5
    # Far outside, the wall need only hold; the formulas below lose their digits there.
    free_mean = (mean / variance - sites[1]) / precision
    push = _density_at_wall(depth := np.maximum(free_mean / sd, -300))
    held_mean, held_precision = sd * (depth + push), precision / (1 - push * (depth + push))
    wanted = held_precision - precision, held_mean * held_precision - free_mean * precision
    return (0.3 * sites[0] + 0.7 * wanted[0], 0.3 * sites[1] + 0.7 * wanted[1]), (depth, sd)


def _density_at_wall(depth: Array) -> Array:
    """Of a standard normal that is cut off this far below its mean."""
    return np.asarray(np.exp(-(depth**2) / 2 - log_ndtr(depth)) / np.sqrt(2 * np.pi))


def _intervals(depth: Array, sd: Array, mean: Array) -> Array:
    """The shortest intervals of normals cut off at zero. They reach zero for a liquid that may be absent."""
    inside = log_ndtr(depth)
    half = -ndtri_exp(np.log((1 - LEVEL * np.exp(inside)) / 2))
    from_zero = depth - ndtri_exp(inside + np.log(1 - LEVEL))
    low, high = sd * np.where(depth > half, [depth - half, depth + half], [0 * depth, from_zero])
    return np.column_stack([np.clip(low, 0, mean), np.clip(high, mean, 1)])


def _inside(points: Array) -> Array:
    reflected = np.abs(points)
    return np.asarray(reflected / reflected.sum(axis=1, keepdims=True))


@lru_cache
def _normals(liquids: int) -> Array:
    """Fixed points with the mean and covariance of a standard normal."""
    half = np.linalg.qr(np.random.default_rng(0).normal(size=(10 + 2 * liquids, liquids - 1))).Q
    return np.asarray(np.vstack([half, -half]) * np.sqrt(len(half)))


@lru_cache
def _everywhere(liquids: int) -> Array:
    """The finest even grid over the simplex with at most `POINTS` points."""
    steps = max(steps for steps in range(1, POINTS) if math.comb(steps + liquids - 1, liquids - 1) <= POINTS)
    return splits(steps, liquids) / steps
