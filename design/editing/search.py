"""Editing a formula towards a wish, as a flavourist would: a few changes, each of which has to earn its place.

Each round tries every material that suits the wish at several doses, and every material of the base raised and lowered.
The most promising trials are tuned, and the best is kept if it gains more than a change costs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aromatwin.design.editing.choice import MOST_ADDED
from aromatwin.design.editing.problem import Draft, Problem
from aromatwin.design.editing.setup import set_up
from aromatwin.design.formulas import Formula, Material, formula_of
from aromatwin.design.library import Library
from aromatwin.design.models import Scale
from aromatwin.design.smell.impressions import FormulaModel
from aromatwin.design.spectra import Array
from aromatwin.design.targets import MAX_INGREDIENTS, DescriptorTarget, Goal, Limits

MOST_CHANGES = 5
"""Of a base. An edit that needs more is another formula."""
_DOSES = np.array([1e-5, 2e-4, 2e-3, 0.01, 0.04, MOST_ADDED])
_FACTORS = np.array([0.2, 0.5, 0.75, 1.4, 3, 10])
_TUNED = 6
_LONE_STEP = 0.3
_STEPS = np.array([0.1, 0.3, 0.6, 1, 1.6])


@dataclass(frozen=True, eq=False)
class Edit:
    """A formula, and what the model predicts for it exactly as it is listed."""

    formula: Formula
    base: Formula | None
    scale: Scale
    """The model's scores, and then its profile with each word as `profile.green`."""
    goal: Goal
    predicted: Array
    """In the order of `scale`."""
    kept: float
    """How much of the base is still there, solvents aside: the sum of each material's lesser share."""
    capped: list[Material]
    """Those of the base that were above the user's own maximum or cap."""
    price_per_kg: float | None
    """None unless the shelf prices every material."""


def edit(
    model: FormulaModel,
    library: Library,
    targets: Sequence[DescriptorTarget],
    base: Formula | None = None,
    limits: Limits | None = None,
) -> Edit:
    """Change a formula so that it is predicted to score as wished, and otherwise to smell as before.

    Args:
        model: `open_model().formulas`.
        library: from `open_store`.
        targets: from `targets.parse_targets`.
        base: with None, a formula is made from nothing, with as few other notes as may be.
        limits: by default, listed flavourings may be added, and at least 70 % of the base stays.

    Raises:
        UserError: if no material is left, or the limits cannot all be met.
    """
    problem, draft = set_up(model, library, targets, base, limits or Limits())
    if len(draft.free):
        draft = _tuned(problem, draft)[1]
    if problem.wishes_on_strength and base:
        # Notes fade as a formula is weakened. That was asked for, so nothing is added to make up for it.
        problem = replace(problem, held=problem.values(draft, draft.shares[None])[0])
    first_added = len(draft.materials)
    rounds = MOST_CHANGES if base else MAX_INGREDIENTS
    if base and first_added and problem.wishes_on_strength and problem.goal.wished.sum() == 1:
        rounds = 0  # solvent alone makes a formula weaker or stronger
    for _ in range(rounds):
        cost = problem.cost(draft, draft.shares[None])[0] if len(draft.materials) else np.inf
        trials = [*_additions(problem, draft), *_adjustments(problem, draft)]
        if not len(draft.materials):
            # A first material that is too strong when neat may be just right in solvent.
            trials += _additions(
                problem, Draft(np.array([problem.solvent]), np.ones(1), np.zeros(1, np.intp))
            )
        trials = sorted(trials, key=lambda trial: trial[0])[:_TUNED]
        if not trials:
            break
        least, best = min((_tuned(problem, trial) for _, trial in trials), key=lambda trial: trial[0])
        if least >= cost:
            break
        draft = best
    draft = problem.filled(_pruned(problem, draft, first_added))
    materials = [problem.materials[place] for place in draft.materials.tolist()]
    price = draft.shares @ problem.prices[draft.materials]
    return Edit(
        formula_of(zip(materials, draft.shares.tolist(), strict=True)),
        base,
        problem.scale,
        problem.goal,
        problem.values(draft, draft.shares[None])[0],
        float(1 - problem.moved(draft, draft.shares[None])[0]) if base else 0.0,
        [problem.materials[place] for place in np.flatnonzero(problem.base_shares > problem.caps).tolist()],
        None if np.isnan(price) else float(price),
    )


def _additions(problem: Problem, draft: Draft) -> list[tuple[float, Draft]]:
    """The best few, with their costs."""
    room = 1 - problem.floors[draft.materials].sum()
    is_new = ~np.isin(problem.keys[problem.candidates], problem.keys[draft.materials])
    candidates = problem.candidates[is_new & (problem.floors[problem.candidates] <= room + 1e-12)]
    if not len(candidates) or len(draft.materials) >= problem.most_materials:
        return []
    if problem.has_base:
        wanted = np.minimum(_DOSES / problem.dilutions[candidates, None], problem.reach[candidates, 1:])
        wanted *= draft.shares @ ~problem.is_solvent[draft.materials]
    else:
        wanted = np.r_[_DOSES, 0.4, 0.9] / problem.dilutions[candidates, None]
    doses = wanted.clip(
        problem.floors[candidates, None], problem.caps[candidates, None].clip(max=max(room, 0))
    )
    costs = problem.cost_with(draft, np.repeat(candidates, doses.shape[1]), doses.ravel())
    costs = costs.reshape(doses.shape)
    return [
        (float(costs[row].min()), problem.added(draft, candidates[row], doses[row, costs[row].argmin()]))
        for row in np.argsort(costs.min(axis=1), kind="stable")[:_TUNED]
    ]


def _adjustments(problem: Problem, draft: Draft) -> list[tuple[float, Draft]]:
    found = []
    for place in np.setdiff1d(np.flatnonzero(~problem.is_solvent[draft.materials]), draft.free).tolist():
        freed = replace(draft, free=np.append(draft.free, place))
        factors = np.where(np.arange(len(draft.shares)) == place, _FACTORS[:, None], 1)
        shares = problem.within_limits(freed, draft.shares * factors)
        costs = problem.cost(freed, shares)
        found.append((float(costs.min()), replace(freed, shares=shares[costs.argmin()])))
    return found


def _pruned(problem: Problem, draft: Draft, first_added: int) -> Draft:
    """Without any addition that a later one has made needless."""
    cost = float(problem.cost(draft, draft.shares[None])[0])
    for place in reversed(range(max(first_added, 1), len(draft.materials))):
        free = draft.free[draft.free != place]
        rest = Draft(np.delete(draft.materials, place), np.delete(draft.shares, place), free - (free > place))
        rest = replace(rest, shares=problem.within_limits(rest, rest.shares[None])[0])
        if (without := float(problem.cost(rest, rest.shares[None])[0])) < cost:
            cost, draft = without, rest
    return draft


def _tuned(problem: Problem, draft: Draft) -> tuple[float, Draft]:
    """Gauss-Newton steps on the logarithms of the free shares, each with a line search."""
    directions = np.eye(len(draft.shares))[draft.free]
    shares, cost = draft.shares, float(problem.cost(draft, draft.shares[None])[0])
    for _ in range(12):
        nudges = np.vstack([0.02 * directions, -0.02 * directions])
        misses = problem.misses(
            draft, np.vstack([shares, problem.within_limits(draft, shares * np.exp(nudges))])
        )
        slopes = (misses[1 : 1 + len(directions)] - misses[1 + len(directions) :]) / 0.04
        step = -np.linalg.solve(slopes @ slopes.T + 1e-4 * np.eye(len(slopes)), slopes @ misses[0])
        moves = _STEPS[:, None] * (step.clip(-2, 2) @ directions)
        # A share that is at a limit spoils the joint step, so each share is also moved alone.
        moves = np.vstack([moves, _LONE_STEP * directions, -_LONE_STEP * directions])
        trials = problem.within_limits(draft, shares * np.exp(moves))
        costs = problem.cost(draft, trials)
        if not costs.min() < cost - 1e-4:
            break
        shares, cost = trials[costs.argmin()], float(costs.min())
    return cost, replace(draft, shares=shares)
