"""Fitting the model of mixtures, by its marginal likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from aromatwin.design.library import Molecule
from aromatwin.design.smell.catalogue import Catalogue
from aromatwin.design.smell.evidence import Ratings
from aromatwin.design.smell.headspace import Blends
from aromatwin.design.smell.mixtures import (
    NORM,
    OVERALL,
    POWER,
    STRENGTH_RANGE,
    Mixtures,
    likeness,
    weights_of,
)
from aromatwin.design.smell.potency import is_smelt
from aromatwin.design.smell.words import hints
from aromatwin.design.spectra import Array

_ITERATIONS = 40
_EVENING = 0.5
"""Strong profiles are scaled down by this power of their length, so that weak ones count too."""
_PULL = 0.15
"""On each molecule's dominance, towards what its dilutions suggest."""
_START = {
    "steepness": 1.6, "trust": 0.3, "hint": 0.7,
    "linear": -2.0, "by_strength": -3.5, "curved": -0.3, "decay": -0.5, "noise_single": -1.0, "noise_mixed": -1.2,
}  # fmt: skip
"""From `linear` on they are logarithms."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    blends: Blends
    strengths: Array
    likeness: Array
    usual: Array
    """Each molecule's mean strength in the panel's samples, less that of all. The organisers chose dilutions
    of about equal strength, so this is partly an error of its potency."""
    hints: Array
    targets: Array

    def terms(self, point: Array) -> tuple[dict[str, float], Array, Array, Array, Array]:
        """The constants, the molecules' dominance, the parts' weights, and those summed plainly and by strength."""
        values = dict(zip(_START, [*point[:3], *np.exp(point[3 : len(_START)])], strict=True))
        dominance = point[len(_START) :] - values["trust"] * self.usual
        weights = weights_of(values["steepness"] * self.strengths + dominance[self.blends.places])
        plain, scaled = (
            self.blends.matrix(weights * factor, len(dominance)).toarray()
            for factor in (1, self.strengths.clip(*STRENGTH_RANGE))
        )
        return values, dominance, weights, plain, scaled

    def kernels(
        self, values: dict[str, float], plain: Array, scaled: Array
    ) -> tuple[dict[str, Array], Array]:
        """Each term of the covariance, and the squared distances between mixtures."""
        products = plain @ self.likeness @ plain.T
        squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
        is_single = is_smelt(self.strengths).sum(axis=1) == 1
        shapes = {
            "linear": products,
            "by_strength": scaled @ self.likeness @ scaled.T,
            "curved": np.exp(-values["decay"] * squares),
            "noise_single": np.diag(is_single),
            "noise_mixed": np.diag(~is_single),
        }
        return {name: values[name] * shape for name, shape in shapes.items()}, squares

    def cost(self, point: Array) -> tuple[float, Array]:
        """Minus the log marginal likelihood of one word, with the pull on dominance, and its gradient."""
        values, _, weights, plain, scaled = self.terms(point)
        kernels, squares = self.kernels(values, plain, scaled)
        factor = lapack.dpotrf(sum(kernels.values()), lower=True)[0]
        inverse = lapack.dpotri(factor, lower=True)[0]
        inverse = inverse + np.tril(inverse, -1).T
        residuals = self.targets - values["hint"] * plain @ self.hints
        solved, words = inverse @ residuals, residuals.shape[1]
        by_kernel = (inverse - solved @ solved.T / words) / 2

        slopes = {name: np.vdot(by_kernel, kernel) for name, kernel in kernels.items()}
        by_square = -values["decay"] * by_kernel * kernels["curved"]
        by_product = values["linear"] * by_kernel + 2 * (np.diag(by_square.sum(axis=1)) - by_square)
        by_hint = -solved @ self.hints.T / words
        by_plain = 2 * by_product @ plain @ self.likeness + values["hint"] * by_hint
        by_scaled = 2 * values["by_strength"] * by_kernel @ scaled @ self.likeness
        by_weight = np.take_along_axis(by_plain, self.blends.places, 1)
        by_weight += np.take_along_axis(by_scaled, self.blends.places, 1) * self.strengths.clip(
            *STRENGTH_RANGE
        )
        by_log = by_weight * weights - weights**NORM * (by_weight * weights).sum(axis=1, keepdims=True)
        by_dominance = np.bincount(self.blends.places.ravel(), by_log.ravel(), len(self.usual))
        slopes |= {
            "steepness": np.vdot(by_log, self.strengths),
            "trust": -by_dominance @ self.usual,
            "hint": np.vdot(by_hint, plain),
            "decay": np.vdot(by_square, squares),
        }
        own = point[len(_START) :]
        cost = np.log(factor.diagonal()).sum() + np.vdot(solved, residuals) / (2 * words) + _PULL * own @ own
        return float(cost), np.r_[[slopes[name] for name in _START], by_dominance + 2 * _PULL * own]


def train_mixtures(
    catalogue: Catalogue, ratings: Ratings, molecules: Sequence[Molecule], blends: Blends, strengths: Array
) -> Mixtures:
    """`molecules` and `blends` are the rated formulas, and `strengths` those of their parts."""
    is_word = np.array([name not in OVERALL for name in ratings.descriptors])
    lengths = np.maximum(np.linalg.norm(ratings.scores[:, is_word], axis=1, keepdims=True), 1e-9)
    evened = ratings.scores.clip(0) / (lengths / lengths.mean()) ** _EVENING
    scores = np.where(is_word, evened**POWER, ratings.scores)
    mean = np.nanmean(scores, axis=0)
    spread = (scores - mean)[:, is_word].std()
    features = catalogue.of(molecules)
    alike = likeness(molecules, features, [one.identity for one in molecules], features).astype(float)
    hint_matrix = hints(ratings.descriptors, catalogue.vocabulary)
    smelt = is_smelt(strengths)
    counts = np.bincount(blends.places[smelt], minlength=len(molecules))
    usual = np.bincount(blends.places[smelt], strengths[smelt] - strengths[smelt].mean(), len(molecules))
    guesses = features.words @ hint_matrix
    problem = TrainingSet(
        blends,
        strengths,
        alike,
        usual / counts.clip(1),
        guesses[:, is_word] / spread,
        (scores - mean)[:, is_word] / spread,
    )

    point = _optimum(problem)
    values, dominance, _, plain, scaled = problem.terms(point)
    gram = sum(problem.kernels(values, plain, scaled)[0].values(), np.zeros(1))
    residuals, solved = scores - mean - values["hint"] * plain @ guesses, np.zeros_like(scores)
    for columns in (is_word, ~is_word):
        rows = ~np.isnan(residuals[:, columns]).any(axis=1)
        solved[np.ix_(rows, columns)] = np.linalg.solve(
            gram[np.ix_(rows, rows)], residuals[np.ix_(rows, columns)]
        )
    # Undoing the power makes a mean too low, and so does the evening.
    noise = np.where(smelt.sum(axis=1) == 1, values["noise_single"], values["noise_mixed"])
    fitted = (scores - noise[:, None] * solved)[:, is_word].clip(0) ** (1 / POWER)
    gain = ratings.scores[:, is_word].mean() / fitted.mean()
    variances, axes = np.linalg.eigh(alike)
    basis = axes / np.sqrt(variances.clip(1e-4))
    positions = alike @ basis
    return Mixtures(
        descriptors=np.array(ratings.descriptors),
        molecules=np.array([[one.name, one.inchikey, one.smiles] for one in molecules]),
        basis=basis,
        hint_matrix=values["hint"] * hint_matrix,
        dominance=dominance,
        constants=np.array([values["steepness"], values["decay"], gain]),
        references=plain @ positions,
        linear=values["linear"] * (plain @ positions).T @ solved,
        by_strength=values["by_strength"] * (scaled @ positions).T @ solved,
        curved=values["curved"] * solved,
        constant=mean,
        mean=np.nanmean(ratings.scores, axis=0),
        spread=ratings.scores[:, is_word].std(axis=0),
    )


def _optimum(problem: TrainingSet) -> Array:
    start = np.r_[list(_START.values()), np.zeros(len(problem.usual))]
    # The constants bear on every sample and a dominance on a few, so they are searched on unlike scales.
    steps = np.r_[np.full(len(_START), 0.15), np.ones(len(problem.usual))]
    ranges = [(0.8, 3), (0, 1.4), (0, 3), *[(-7, 2)] * (len(_START) - 3), *[(-3, 3)] * len(problem.usual)]

    def scaled_cost(scaled: Array) -> tuple[float, Array]:
        cost, gradient = problem.cost(scaled * steps)
        return cost, gradient * steps

    bounds = np.array(ranges) / steps[:, None]
    found = minimize(
        scaled_cost, start / steps, jac=True, bounds=bounds.tolist(), options={"maxfun": _ITERATIONS}
    )
    return np.asarray(found.x * steps)
