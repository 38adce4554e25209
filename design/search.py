"""From a wish to a short recipe, by spectra alone. `editing.search` does the same for a formula, by potency.

The search is over recipes, so every point of it can be mixed. It alternates between choosing ingredients on a
linear picture of the model, taken around the present blend, and tuning their shares on the model itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from aromatwin.common.errors import UserError
from aromatwin.design.library import Library, Molecule
from aromatwin.design.models import Model
from aromatwin.design.recipes import Recipe, recipe_of
from aromatwin.design.spectra import Array, Indices, normalised
from aromatwin.design.targets import MAX_INGREDIENTS, MIN_SHARE, DescriptorTarget, Design, Goal, Limits

HOLD = 0.05
"""The weight of a descriptor that is held steady, beside 1 for a wish. It is the paper's."""
_LIKENESS = 0.6
"""The weight of staying near the base's spectrum."""
_BASE_PENALTY = 0.05
"""The weight of keeping the base's ingredients at their shares."""
_ADDITIVE = 0.5
"""The weight of the ingredients' mean scores, beside 1 for the scores of their blend."""
_PRICE = 1.02
"""An ingredient must lower the cost by this factor to earn its place."""
_SHORTLIST = 120
_ROUNDS = 3


def search(
    model: Model,
    library: Library,
    wishes: Sequence[DescriptorTarget],
    base: Recipe | Array | None = None,
    limits: Limits | None = None,
) -> Design:
    """A recipe whose spectrum the model scores as wished, with the other descriptors held steady.

    Args:
        model: from `open_model`.
        library: from `open_store`.
        wishes: from `targets.parse_targets`, on the model's scores.
        base: a recipe, a spectrum over `spectra.MZ`, or None for the panel's average impression.
        limits: by default, up to 10 of the base's ingredients and the listed flavourings, at 1 % or more.

    Raises:
        UserError: if an ingredient has no spectrum, none is left, or the limits need a formula.
    """
    limits = limits or Limits()
    if limits.are_for_formulas:
        raise UserError(
            "Caps, stocks and maxima need the default model, trained on the present data. "
            "Run `aromatwin data fetch` and `aromatwin design train`."
        )
    palette = limits.palette(library, base if isinstance(base, Recipe) else None)
    spectra = library.spectra_of(palette)
    origin = base.spectrum(library) if isinstance(base, Recipe) else base
    origin = None if origin is None else normalised(np.asarray(origin, float))
    scale = model.scale
    goal = Goal.of(wishes, scale.mean if origin is None else model.predict(origin[None])[0], scale)

    kept = {molecule.key: share for molecule, share in limits.keep.items()}
    # A wish far beyond anything that the panel rated would only drown the others.
    wanted = goal.wanted.clip(scale.lowest, scale.highest)
    weights = np.sqrt(np.where(goal.wished, 1, HOLD) / np.mean(scale.spread**2))
    # A search finds the model's quirks. The mean of the ingredients' own scores is a check on them.
    singles = model.predict(spectra)
    offset = (
        goal.start - base.fractions @ model.predict(library.spectra_of(base.molecules))
        if isinstance(base, Recipe)
        else 0
    )
    problem = _Problem(
        model,
        spectra,
        origin,
        wanted,
        weights,
        additive_misses=(singles + offset - wanted) * weights * np.sqrt(_ADDITIVE),
        base_changes=_base_changes(palette, base if isinstance(base, Recipe) else None),
        floors=np.array([kept.get(molecule.key) or limits.min_share or MIN_SHARE for molecule in palette]),
        kept=len(kept),
        most=limits.max_ingredients or max(MAX_INGREDIENTS, len(kept)),
    )
    shares, shortlist = _improve(problem, *_first_blend(problem))
    if goal.missed(problem.scores(shares)):
        # Staying near the base may be what stands in the way. Give that up only if it gains the wishes.
        eager = replace(problem, weights=problem.weights * np.where(goal.wished, 5, 1))
        bolder, _ = _improve(eager, shares, shortlist)
        if not goal.missed(problem.scores(bolder)):
            shares = bolder
    recipe = recipe_of(zip(palette, shares.tolist(), strict=True))
    final = recipe.spectrum(library)
    return Design(recipe, final, model.predict(final[None])[0], model.uncertainty(final[None])[0], goal)


def _base_changes(palette: Sequence[Molecule], base: Recipe | None) -> Array:
    """A column for each ingredient of the base, whose mean over a recipe is how far its share has moved."""
    if base is None:
        return np.zeros((len(palette), 0))
    is_it = np.array([molecule.key for molecule in palette])[:, None] == [own.key for own in base.molecules]
    return np.asarray((is_it - base.fractions) * np.sqrt(_BASE_PENALTY / (base.fractions + 0.02)))


@dataclass(frozen=True, eq=False)
class _Problem:
    """Shares are a vector over the whole palette, of which the first `kept` must stay.

    The search makes a recipe's misses small. Some depend on its spectrum; the others are weighted means of a
    row for each ingredient.
    """

    model: Model
    spectra: Array
    origin: Array | None
    wanted: Array
    weights: Array
    additive_misses: Array
    base_changes: Array
    floors: Array
    kept: int
    most: int

    def scores(self, shares: Array) -> Array:
        return np.asarray(self.model.predict((shares @ self.spectra)[None])[0])

    def spectral_misses(self, blends: Array) -> Array:
        return np.hstack([(self.model.predict(blends) - self.wanted) * self.weights, self.unlikeness(blends)])

    def unlikeness(self, blends: Array) -> Array:
        """The descriptors are too few to say "apple", so of recipes that score alike, prefer the base's like."""
        if self.origin is None:
            return blends[:, :0]
        base = self.origin / self.origin.sum()
        return np.asarray(
            (blends / blends.sum(axis=1, keepdims=True) - base) * np.sqrt(_LIKENESS / (base + 0.005))
        )

    def cost(self, trials: Array) -> Array:
        misses = (
            self.spectral_misses(trials @ self.spectra),
            trials @ self.additive_misses,
            trials @ self.base_changes,
        )
        return np.asarray((np.hstack(misses) ** 2).sum(axis=1) * _PRICE ** np.count_nonzero(trials, axis=1))

    def linear(self, shares: Array, among: Indices, step: float) -> Array:
        """Columns whose weighted mean approximates the misses of a recipe near this one."""
        blend = shares @ self.spectra
        misses = self.spectral_misses(np.vstack([blend, blend + step * (self.spectra[among] - blend)]))
        secants = misses[0] + (misses[1:] - misses[0]) / step
        return np.hstack([secants, self.additive_misses[among], self.base_changes[among]]).T


def _first_blend(problem: _Problem) -> tuple[Array, Indices]:
    """The best recipe within the limits by the misses that need no model of blends, and a shortlist."""
    # Unlikeness is relative to the sum of all peaks, and molecules with many peaks add more to that.
    totals = problem.spectra.sum(axis=1, keepdims=True)
    unlikeness = problem.unlikeness(problem.spectra) * totals / np.median(totals)
    columns = np.hstack([unlikeness, problem.additive_misses, problem.base_changes]).T
    everything = np.arange(len(totals))
    shares = _choose(problem, columns, everything)
    return shares, np.union1d(_promising(columns, shares, 2 * _SHORTLIST), np.flatnonzero(shares))


def _promising(columns: Array, shares: Array, count: int) -> Indices:
    """The columns that lead most directly from the present misses towards none."""
    now = columns @ shares
    moves = columns - now[:, None]
    return np.argsort(now @ moves / (np.linalg.norm(moves, axis=0) + 1e-12))[:count]


def _improve(problem: _Problem, shares: Array, among: Indices) -> tuple[Array, Indices]:
    """Better shares, and the ingredients that are still worth a look."""
    for _ in range(_ROUNDS):
        columns = problem.linear(shares, among, 0.15)
        now, used = columns @ shares[among], np.flatnonzero(shares[among])
        # Near the present blend the picture holds; far from it, it may not. So try a bold and a timid step.
        pull = ((used[:, None] == np.arange(len(among))) - shares[among][used, None]) * np.linalg.norm(now)
        choices = [_choose(problem, np.vstack([columns, caution * pull]), among) for caution in (0.2, 2)]
        trials = np.array([_tune(problem, choice) for choice in (shares, *choices)])
        among = np.union1d(among[_promising(columns, shares[among], _SHORTLIST)], trials.nonzero()[1])
        shares = trials[problem.cost(trials).argmin()]
    return shares, among


def _choose(problem: _Problem, columns: Array, among: Indices) -> Array:
    """The best recipe within the limits on a linear picture: fit with all, then drop the least missed."""
    floors, stays = problem.floors[among], among < problem.kept
    forced = np.where(stays, floors, 0)
    free = _on_simplex(columns, forced)
    chosen = np.flatnonzero((free > 0) | stays)
    chosen = chosen[np.argsort(-np.where(stays, 2, free)[chosen])[: problem.most + 8]]
    while True:
        fit = _on_simplex(columns[:, chosen], forced[chosen])
        optional = np.flatnonzero(~stays[chosen])
        if len(chosen) == 1 or not len(optional):
            break
        drop = optional[fit[optional].argmin()]
        if fit[drop] >= max(problem.floors[among[chosen[drop]]] - 1e-9, 1e-9):
            smallest = optional[np.argsort(fit[optional])[:6]]
            without = [_misfit(columns, np.delete(chosen, place), forced) for place in smallest]
            if len(chosen) <= problem.most and min(without) > _PRICE * _misfit(columns, chosen, forced):
                break
            drop = smallest[np.argmin(without)]
        chosen = np.delete(chosen, drop)
    shares = np.zeros(len(problem.spectra))
    shares[among[chosen]] = np.maximum(fit, floors[chosen])
    return shares


def _misfit(columns: Array, chosen: Indices, floors: Array) -> float:
    return float(((columns[:, chosen] @ _on_simplex(columns[:, chosen], floors[chosen])) ** 2).sum())


def _tune(problem: _Problem, shares: Array) -> Array:
    """Gauss-Newton steps on the shares of the same ingredients, each with a line search."""
    used = np.flatnonzero(shares)
    for _ in range(2):
        aim = np.zeros_like(shares)
        aim[used] = _on_simplex(problem.linear(shares, used, 0.02), problem.floors[used])
        trials = shares + np.array([0, 0.1, 0.3, 0.6, 1])[:, None] * (aim - shares)
        if not (best := int(problem.cost(trials).argmin())):
            break
        shares = trials[best]
    return shares


def _on_simplex(columns: Array, floors: Array) -> Array:
    """The shares that sum to 1, each at least its floor, whose mean of the columns is shortest."""
    room = max(1 - floors.sum(), 0)
    shifted = room * columns + (columns @ floors)[:, None]
    # With a row of ones, the scale of the answer is all that NNLS can trade against the rest.
    system = np.vstack([shifted / max(np.abs(shifted).max(), 1e-12), np.ones(len(floors))])
    spare = nnls(system, np.append(np.zeros(len(shifted)), 1), maxiter=50 * len(floors) + 500)[0]
    return np.asarray(floors + room * spare / spare.sum())
