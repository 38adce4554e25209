"""Readings that fit far better if a pump, or a known blend, is not what it is said to be."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from aromatwin.common.arrays import Array, Indices, Mask
from aromatwin.common.contrasts import plane_of
from aromatwin.control.evidence import RATIOS, Contradiction
from aromatwin.control.strategies.signal import kernels
from aromatwin.control.strategies.signal.components import Components
from aromatwin.control.strategies.signal.fit import Fit
from aromatwin.control.strategies.signal.table import Table
from aromatwin.control.strategies.signal.traces import magnified

HARMLESS = 0.07
"""A pump that is off by less than this is allowed for, and is no fault."""
CONVINCING = 9.0
TELLING = 4.0
PLAUSIBLE = 1.0
DOUBTFUL = -2.5
"""Leads in log likelihood: of a fault over sound pumps; of one cause over another; at which the intervals must
allow for a fault; and above which it is worth a reading."""
MOST_ONSETS = 10
CURVATURES = (0.003, 0.03, 0.3)
SCATTERS, SCATTER_ODDS = np.array([(1e-6, 1), (2e-5, 0.3), (3e-4, 0.003), (3e-3, 1e-5)]).T
BY_HAND = 5e-5
MISMIXED = 0.02
"""Variances, per unit variance of slope: of bends; of every blend; of a known blend; and of one mixed wrongly."""
SLACK = 0.3
"""A story about volumes may be out by this share of what it owes to the pot's level, as that is only guessed."""
MISMIXED_LEAD = 3.0
"""The lead that a known blend needs before it is as suspect as a pump: to leave a reading out always helps."""

Story = tuple[Contradiction | None, Array]
"""What is wrong, if anything, and what the blends then truly were."""


@dataclass(frozen=True, eq=False)
class Suspicion:
    cause: Contradiction | None = None
    """The likeliest, unless even that is ruled out."""
    shown: bool = False
    """Whether something is surely wrong."""
    singled_out: bool = False
    """Whether no other pump or blend could be to blame instead."""
    plausible: tuple[Contradiction, ...] = ()


def suspect(fit: Fit, *, unmatched: bool) -> Suspicion:
    """A pump that does nothing looks like a liquid that does nothing, so it is blamed only for an `unmatched`
    target, or by a known blend."""
    table, components = fit.table, fit.response.components
    today = np.flatnonzero((table.days == 0)[: table.blends])
    blends, pumped = table.compositions[: table.blends], table.pumped[: table.blends]
    # With few features, a change of the sensor could pass for any of these.
    enough = (
        len(components.loadings) and len(today) >= table.liquids + 3 and table.used.sum() >= table.liquids + 2
    )
    if not enough or pumped.any(axis=1).sum() < 2 or not (unmatched or len(table.known_blends)):
        return Suspicion()
    # One known blend cannot be outvoted by the pumps alone.
    known = table.known_blends if len(table.known_blends) > 1 else table.known_blends[:0]
    # One that reads like no blend at all is the sensor's slip, and the fit has set it aside.
    known, stated = known[~fit.noise.wild[known]], fit.frame.true(blends - table.evaporated[: table.blends])
    causes, told = zip(
        (None, blends),
        *_wrong_volumes(fit, blends),
        *_swaps(table, blends, pumped),
        *_blockages(table, blends, pumped, fit.frame.scales == 1, unmatched),
        *((Contradiction("known_blend", blend=tuple(stated[row].tolist())), blends) for row in known),
        strict=True,
    )
    stories = magnified(np.maximum(told, 0.0) + 1e-9, np.ones(1))
    of_volumes = [[cause is not None and cause.kind != "swapped_pumps"] for cause in causes]
    ratios = np.ones((len(causes), 1, table.liquids))
    for ratio, cause in zip(ratios, causes, strict=True):
        if cause and cause.kind == "wrong_volume":
            ratio[0, cause.liquids] = cause.ratio
    steady = magnified(blends + pumped * (ratios - 1), np.ones(1))
    loose = SLACK**2 * ((stories - steady) ** 2).sum(axis=2) * of_volumes
    loose[:, table.known_blends] = BY_HAND
    loose[np.arange(len(causes) - len(known), len(causes)), known] = MISMIXED
    leads = _log_likelihoods(
        magnified(stories[:, today], fit.response.factors / ratios), loose[:, today], components, today
    )
    # An error of a blend moves all components together, but it is counted in each.
    leads *= min((table.liquids - 1) / len(components.loadings), 1.0) ** 0.5
    leads[len(causes) - len(known) :] -= MISMIXED_LEAD
    leads -= leads[[cause is None for cause in causes]].max()
    ranked = [(cause, leads[place]) for place in np.argsort(-leads) if (cause := causes[place])]
    if fit.frame.evidence.on_lattice:
        # There a check takes many moves, and a pump that is a little off can seldom be ruled out.
        ranked = [
            (cause, lead) for cause, lead in ranked if cause.kind == "swapped_pumps" or lead > PLAUSIBLE
        ]
    if not ranked or ranked[0][1] < DOUBTFUL:
        return Suspicion()
    best, lead = ranked[0]
    others = [other for cause, other in ranked if (cause.liquids, cause.blend) != (best.liquids, best.blend)]
    plausible = tuple(cause for cause, other in ranked if other > max(PLAUSIBLE, lead - TELLING / 2))
    return Suspicion(best, lead > CONVINCING, lead - max(others, default=0.0) > TELLING, plausible)


def recipes_if(causes: tuple[Contradiction, ...], fit: Fit) -> Array:
    """Causes x liquids: what the recipe truly is if a pump is that far off, or two are exchanged."""
    booked = magnified(fit.agreement.anchored, np.exp(-fit.response.biases))
    recipes = np.tile(booked, (len(causes), 1))
    for recipe, cause in zip(recipes, causes, strict=True):
        recipe[list(cause.liquids)] = booked[list(cause.liquids[::-1])] * cause.ratio
    return magnified(recipes, np.ones(1))


def _wrong_volumes(fit: Fit, blends: Array) -> Iterator[Story]:
    """Only a blend that was mixed by hand can show these."""
    table, free = fit.table, fit.frame.free
    if not len(table.known_blends):
        return
    if_off = np.tile(blends[:, None, None], (1, len(RATIOS), len(free), 1))
    for row, reading in enumerate(table.readings[: table.blends]):
        if reading.if_off_ml is not None:
            if_off[row] = fit.frame.working(reading.if_off_ml[:, free])
    for place, ratio in enumerate(RATIOS.tolist()):
        for pump in range(len(free)):
            gross = abs(ratio - 1) > HARMLESS
            yield Contradiction("wrong_volume", (pump,), ratio) if gross else None, if_off[:, place, pump]


def _swaps(table: Table, blends: Array, pumped: Array) -> Iterator[Story]:
    """Only a blend that was mixed by hand can contradict these."""
    if not len(table.known_blends):
        return
    for pair in combinations(range(table.liquids), 2):
        swapped = pumped.copy()
        swapped[:, pair] = pumped[:, pair[::-1]]
        yield Contradiction("swapped_pumps", pair), blends - pumped + swapped


def _blockages(
    table: Table, blends: Array, pumped: Array, may_be_dry: Mask, unmatched: bool
) -> Iterator[Story]:
    pots = np.flatnonzero(table.in_pot)
    last_today = pots[: -1 : len(pots) // MOST_ONSETS + 1] if unmatched else pots[:0]
    for liquid in np.flatnonzero(may_be_dry).tolist():
        cause, alone = Contradiction("no_delivery", (liquid,)), np.eye(table.liquids)[liquid]
        yield cause, blends - pumped * alone
        for row in last_today:
            old = (
                table.retained[:, row]
                * table.per_ml[:, liquid]
                * pumped[row, liquid]
                / table.per_ml[row, liquid]
            )
            later = (table.retained[:, row] > 0)[: len(blends)]
            yield cause, blends - np.outer(later * (pumped[:, liquid] - old[: len(blends)]), alone)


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
