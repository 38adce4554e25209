"""Readings that fit far better if a pump, or a known blend, is not what it is said to be."""

from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Array, Indices
from aromatwin.common.contrasts import plane_of
from aromatwin.control.evidence import Contradiction
from aromatwin.control.lattice import onto_simplex
from aromatwin.control.strategies.signal import kernels
from aromatwin.control.strategies.signal.components import Components
from aromatwin.control.strategies.signal.fit import Fit
from aromatwin.control.strategies.signal.stories import log_priors, stories_of
from aromatwin.control.strategies.signal.traces import magnified

CONVINCING = 9.0
TELLING = 4.0
PLAUSIBLE = -1.0
DOUBTFUL = -2.5
"""Leads in log likelihood: of a fault over sound pumps; of one cause over another; at which the intervals must
allow for a fault; and above which it is worth a reading."""
WORTH_MANY_MOVES = 1.0
"""The last, on a lattice."""
CURVATURES = (0.003, 0.03, 0.3)
SCATTERS, SCATTER_ODDS = np.array([(1e-6, 1), (2e-5, 0.3), (3e-4, 0.003), (3e-3, 1e-5)]).T
"""Variances, per unit variance of slope: of bends, and of every blend."""
UNLIKE_LEVELLING = 27.0
"""The lead that shows a blocked tube while a matched pot has rivals: the liquid's effect may have levelled off."""


@dataclass(frozen=True, eq=False)
class Suspicion:
    cause: Contradiction | None = None
    """The likeliest, unless even that is ruled out."""
    shown: bool = False
    """Whether something is surely wrong."""
    singled_out: bool = False
    """Whether no other pump or blend could be to blame instead."""
    recipes: tuple[Array, ...] = ()
    """What the recipe truly is, by each story that is plausible."""


def suspect(fit: Fit, *, unmatched: bool, ambiguous: bool) -> Suspicion:
    """The pumps are doubted if a known blend can bear witness, a stroke seems to have failed, the target is
    `unmatched` or its recipe `ambiguous`."""
    table, components = fit.table, fit.response.components
    today = np.flatnonzero((table.days == 0)[: table.blends])
    # With few features, a change of the sensor could pass for any of these.
    enough = (
        len(components.loadings) and len(today) >= table.liquids + 3 and table.used.sum() >= table.liquids + 2
    )
    amiss = unmatched or ambiguous or fit.response.belief.bubble_chance > 0
    if not enough or table.pumped.any(axis=1).sum() < 2 or not (amiss or len(table.known_blends)):
        return Suspicion()
    stories = list(stories_of(fit, midway=amiss))
    causes = [story.cause for story in stories]
    blends, loose = (
        np.array([getattr(story, name)[today] for story in stories]) for name in ("blends", "loose")
    )
    factors = fit.response.factors / np.array([story.ratios for story in stories])[:, None]
    leads = _log_likelihoods(magnified(blends, factors), loose, components, today)
    # An error of a blend moves all components together, but it is counted in each.
    leads *= min((table.liquids - 1) / len(components.loadings), 1.0) ** 0.5
    leads += log_priors(stories)
    leads -= leads[[cause is None for cause in causes]].max()
    ranked = [
        (cause, leads[place], stories[place]) for place in np.argsort(-leads) if (cause := causes[place])
    ]
    if fit.frame.evidence.on_lattice:
        # There a check takes many moves, and a pump that is a little off can seldom be ruled out.
        ranked = [each for each in ranked if each[0].kind == "swapped_pumps" or each[1] > WORTH_MANY_MOVES]
    if not ranked or ranked[0][1] < DOUBTFUL:
        return Suspicion()
    best, lead, _ = ranked[0]
    others = [
        other for cause, other, _ in ranked if (cause.liquids, cause.blend) != (best.liquids, best.blend)
    ]
    least = max(PLAUSIBLE, lead - TELLING / 2)
    recipes = tuple(
        _recipe_if(cause, story.blends[-1], fit) for cause, other, story in ranked if other > least
    )
    may_level_off = best.kind == "no_delivery" and ambiguous and not unmatched
    shown = lead > (UNLIKE_LEVELLING if may_level_off else CONVINCING)
    return Suspicion(best, shown, lead - max(others, default=0.0) > TELLING, recipes)


def _recipe_if(cause: Contradiction, last_blend: Array, fit: Fit) -> Array:
    """What the recipe truly is, if for that cause the last blend was this one."""
    if cause.kind == "no_delivery":
        return onto_simplex(fit.agreement.anchored + last_blend - fit.response.blends[-1])
    recipe, pumps = magnified(fit.agreement.anchored, np.exp(-fit.response.biases)), list(cause.liquids)
    recipe[pumps] = recipe[pumps[::-1]] * cause.ratio
    return np.asarray(recipe / recipe.sum())


def _log_likelihoods(stories: Array, loose: Array, components: Components, rows: Indices) -> Array:
    """For each set of blends, of those rows' scores. Each component has the curvature that suits it.

    `loose` is, for each, the variance by which each blend may be off.
    """
    free = plane_of(len(rows))
    over = free.T @ np.array([kernels.over_blends(blends, blends)[:3] for blends in stories]) @ free
    over[:, 0] += free.T * loose[:, None] @ free
    scores, slope_var = components.scores[:-1, rows] @ free, components.slope_var[:-1, None]
    noise_var = (free.T @ components.covariances[:-1, rows][:, :, rows] @ free).trace(axis1=1, axis2=2) / len(
        rows
    )
    found = []
    for curvature in CURVATURES:
        variances, directions = np.linalg.eigh(over[:, 0] + curvature * (over[:, 1] + over[:, 2] / 2))
        # Scatters x stories x components x directions.
        spread = np.add.outer(SCATTERS, variances.clip(0)[:, None]) * slope_var + 1.5 * noise_var[:, None]
        found.append(-((scores @ directions) ** 2 / spread + np.log(spread)).sum(axis=3) / 2)
    return np.asarray((np.max(found, axis=0).sum(axis=2) + np.log(SCATTER_ODDS)[:, None]).max(axis=0))
