"""What the readings show, and what must still be checked before it is claimed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from aromatwin.common.arrays import Array, Mask
from aromatwin.control.evidence import Contradiction, Verdict
from aromatwin.control.strategies.signal.contradictions import suspect
from aromatwin.control.strategies.signal.exploration import explored
from aromatwin.control.strategies.signal.fit import Fit, without_last_blend
from aromatwin.control.strategies.signal.nearest import beside_nearest
from aromatwin.control.strategies.signal.noise import earlier_runs
from aromatwin.control.strategies.signal.probes import enriched, find_probes, unvisited
from aromatwin.control.strategies.signal.rivals import find_rivals

CLOSE = 0.04
"""In each direction. Checks begin once the pot has been this close to the recipe."""
MOST_CHECKS = 6
"""They get this many readings, and one for every three liquids. What still stands then widens the intervals."""
RENEWED = 0.4
"""The turnover between two readings at the recipe that shows it to hold when it is dosed afresh."""
PRECISE = 0.003
"""A pot this close to the recipe in each direction leaves the model nothing to get wrong."""
STEADY = 0.006
"""In each direction."""
LIKELY = 0.65
"""A bubble with this chance is worth the liquid to dose it out. A fainter one only widens the intervals."""
TRACE_SD = 0.045
"""As a share of the trace."""
SLIGHT, CLEAR, GROSS = 1.25, 2.0, 2.5
"""Misfits over the tolerated one: that count once they persist, that count at once, and that no probe will mend."""
MANY_LIQUIDS = 12, 20
"""Between these, the model's own error grows until only a clear misfit counts."""
PATIENCE = 3
"""Readings at the recipe after which no better one, and no reading of the target, is waited for."""
REVISITED = 0.015
"""In each direction."""
SUSPECTED_BIAS = 0.015
"""A pump that may be this far off is checked against a second known blend."""
MOST_REVISITING = 3
TEST_DOSE = 0.5
"""The share of the pot that is replaced by one liquid, to see whether it arrives."""

Aim = Literal["explore", "approach", "check", "confirm"]


@dataclass(frozen=True, eq=False)
class Judgement:
    outcome: Verdict
    aim: Aim
    """What the next move is for."""
    goal: Array
    rivals: Array | None = None
    """Rivals x liquids; None until every liquid has been varied."""
    reread_target: bool = False
    contradiction: Contradiction | None = None


def judge(fit: Fit) -> Judgement:
    table, agreement, recipe = fit.table, fit.agreement, fit.agreement.anchored
    if not explored(fit.response.blends):
        return Judgement("searching", "explore", fit.posterior.mean)
    found, probes = find_rivals(fit.response, fit.posterior, recipe), find_probes(fit)
    rivals, in_pot = np.vstack([found.blends, probes.open_ends]), table.current[: table.blends]
    close = agreement.arrived | (in_pot & (agreement.off <= CLOSE))
    lost = in_pot.sum() >= 2 * table.liquids + 8 and agreement.excess > 1
    unmatched = lost or (agreement.excess > 1 and close.sum() >= 2)
    astray = unmatched or (in_pot.sum() >= 2 * table.liquids + 2 and agreement.excess > 1)
    if astray and (step := beside_nearest(fit)) is not None:
        return Judgement("searching", "check", step, rivals)
    if not (close.any() or lost) or (agreement.excess > 1 and not unmatched):
        return Judgement("searching", "approach", fit.posterior.mean, rivals)
    if unmatched and (elsewhere := unvisited(table.compositions[: table.blends], recipe)) is not None:
        return Judgement("searching", "check", elsewhere, rivals)
    suspicion = suspect(fit, unmatched=unmatched, ambiguous=len(rivals) > 0)
    # A pump that is off gives a wrong recipe, but it does not keep the pot from matching.
    checks = [_witness(fit, suspicion.cause) if agreement.excess <= 1 or suspicion.shown else None]
    rivals = np.vstack([rivals, *suspicion.recipes])
    dose = _test_dose(fit, suspicion.cause, close)
    if dose is not None and (suspicion.shown or agreement.excess > 1):
        return Judgement("searching", "check", dose, rivals)
    if suspicion.shown and (suspicion.singled_out or checks[0] is None):
        return Judgement("fault", "confirm", recipe, rivals, contradiction=suspicion.cause)
    if (np.cumsum(close) > 0).sum() <= MOST_CHECKS + table.liquids // 3 and agreement.excess < GROSS:
        checks += [probes.next, found.farthest_unread(recipe) if agreement.excess <= 1 else None]
    if goals := [check for check in checks if check is not None]:
        return Judgement("searching", "check", goals[0], rivals)
    if agreement.excess > 1:
        return _judge_mismatch(fit, rivals, close, lost)
    if not _confirmed(fit):
        return Judgement("searching", "confirm", recipe, rivals)
    # Steady levels cannot tell a change of gain from one of recipe, so the target must be read beside the pot.
    if table.values.shape[2] == 1 and _could_reread(fit, agreement.agrees, PATIENCE + 2):
        return Judgement("searching", "confirm", recipe, rivals, reread_target=True)
    return Judgement("matched", "confirm", recipe, rivals)


def _witness(fit: Fit, suspected: Contradiction | None) -> Array | None:
    """A known blend that the pumps have yet to make: the nearest, or the one that would show an exchange."""
    table = fit.table
    if not (len(known := table.known_blends) and table.pumped.any()):
        return None
    blends = table.compositions[known]
    # Only a blend that holds every liquid bears witness to every pump.
    rows = [
        known[(np.linalg.norm(blends - fit.agreement.anchored, axis=1) + (blends == 0).mean(axis=1)).argmin()]
    ]
    if suspected:
        shares = blends[:, suspected.liquids]
        telling = (
            np.ptp(shares, axis=1) if len(suspected.liquids) > 1 else (shares * (1 - shares)).sum(axis=1)
        )
        rows += known[np.argsort(-telling)[:2]].tolist()
    suspicion = fit.response.belief.fault_var[fit.response.errors.pumps]
    if suspicion.max() > (SUSPECTED_BIAS * (3 if fit.frame.evidence.on_lattice else 1)) ** 2:
        others = known != rows[0]
        rows += known[others][blends[others, suspicion.argmax()].argsort()[-1:]].tolist()
    return next((table.compositions[row] for row in rows if not _revisited(fit, int(row))), None)


def _test_dose(fit: Fit, suspected: Contradiction | None, close: Mask) -> Array | None:
    """Much of a liquid whose tube may be blocked, unless it has had that since the pot came close.

    The search alone will not settle it, since it stops dosing a liquid that seems to do nothing.
    """
    if not (suspected and suspected.kind == "no_delivery" and close.any()):
        return None
    recipe, (liquid,) = fit.agreement.anchored, suspected.liquids
    since = fit.table.compositions[: fit.table.blends][close.argmax() :, liquid]
    if recipe[liquid] > TEST_DOSE or since.max() > recipe[liquid] + TEST_DOSE / 2 * (1 - recipe[liquid]):
        return None
    return enriched(recipe, liquid, TEST_DOSE)


def _judge_mismatch(fit: Fit, rivals: Array, close: Mask, lost: bool) -> Judgement:
    """The liquids are blamed only once the sensor has been ruled out."""
    table, agreement = fit.table, fit.agreement
    recipe, staying = (
        agreement.anchored,
        close[-1] and (agreement.arrived[-2:].all() or close.sum() > PATIENCE or lost),
    )
    given_up = table.current.sum() > 2 * table.liquids + 4 * PATIENCE
    if not given_up and _could_reread(
        fit, close, 2 * PATIENCE if fit.frame.evidence.on_lattice else 3 * PATIENCE
    ):
        return Judgement("searching", "confirm", recipe, rivals, reread_target=bool(staying))
    first = int((table.days == 0).argmax())
    beyond_gain = agreement.excess >= GROSS and table.values.shape[2] > 1
    if not (_reread(fit) or beyond_gain) and table.pumped.any() and not _revisited(fit, first):
        return Judgement("searching", "check", table.compositions[first], rivals, reread_target=True)
    # Among many liquids a probe is close too, and a slight misfit may be no more than the model's error from there.
    settled = agreement.arrived[-2:].all() or fit.frame.evidence.on_lattice or lost
    slight = np.interp(table.liquids, MANY_LIQUIDS, (SLIGHT, CLEAR))
    sure = staying and agreement.excess > (slight if settled and close.sum() >= 2 * PATIENCE else CLEAR)
    # A model that is lost jumps from one recipe to the next.
    sure = sure and (_spread(fit) <= CLOSE or (agreement.off[-2:] <= CLOSE).all())
    # An earlier run may be of another sensor. If no match comes, it is soon left out.
    sure = sure and not earlier_runs(table).any()
    # One odd reading must not decide it.
    sure = (
        sure
        and (before := without_last_blend(fit.frame.evidence)) is not None
        and before.agreement.excess > 1
    )
    return Judgement("closest" if sure else "searching", "confirm", recipe, rivals[:0] if sure else rivals)


def _spread(fit: Fit) -> float:
    """The recipe's standard deviation in each direction."""
    return float(np.sqrt(fit.posterior.covariance.trace() / (fit.table.liquids - 1)))


def _since_target(fit: Fit) -> int:
    """How many of today's blends were read after the target's last reading."""
    table, today = fit.table, fit.table.days == 0
    return int(
        (
            today & ~table.is_target & (table.hours > table.hours[today & table.is_target].max(initial=-1))
        ).sum()
    )


def _reread(fit: Fit) -> bool:
    """Whether the target was read today between two readings at the recipe, or just after the last."""
    table, arrived, since = (
        fit.table,
        fit.agreement.arrived | (fit.agreement.off <= CLOSE),
        _since_target(fit),
    )
    return bool(
        (table.days[table.is_target] == 0).any()
        and since < PATIENCE + 2
        and arrived[: len(arrived) - since].any()
    )


def _could_reread(fit: Fit, at_recipe: Mask, patience: int) -> bool:
    """A request that has stood over several readings at the recipe is not going to be met."""
    table, waited = fit.table, at_recipe[len(at_recipe) - _since_target(fit) :].sum()
    return bool((table.days[table.is_target] == 0).any() and not _reread(fit) and waited <= patience)


def _revisited(fit: Fit, row: int) -> bool:
    """Whether the pumps have made that row's blend since, or have tried for long enough."""
    table, agreement = fit.table, fit.agreement
    apart = np.linalg.norm(table.compositions - table.compositions[row], axis=1)[: table.blends]
    later = table.in_pot[: table.blends] & (np.arange(table.blends) > row + table.in_pot[row])
    on_the_way = apart < np.linalg.norm(agreement.anchored - table.compositions[row])
    trying = later & on_the_way & ~agreement.arrived & (np.cumsum(agreement.off <= CLOSE) > 0)
    return bool(
        apart[later].min(initial=1.0) <= REVISITED * np.sqrt(table.liquids - 1)
        or trying.sum() >= MOST_REVISITING
    )


def muddled(fit: Fit) -> bool:
    """Whether a stroke that seems to have failed still leaves the pot's composition in question."""
    errors, fault_var = fit.response.errors, fit.response.belief.fault_var
    left = np.linalg.norm(errors.shifts[-1], axis=0) * np.sqrt(fault_var) * (fault_var > 3 * errors.usual_var)
    return bool(fit.response.belief.bubble_chance > LIKELY and left[errors.strokes].sum() > 2 * PRECISE)


def vague_trace(fit: Fit) -> bool:
    """Whether a trace is known no better than the small strokes that it has been dosed in."""
    table, recipe, traces = fit.table, fit.agreement.anchored, fit.frame.scales > 1
    pumped_ml = table.pumped[: table.blends] / table.per_ml[: table.blends]
    exact = (pumped_ml**2 > table.stroke_var_ml2[: table.blends] / TRACE_SD**2).any(axis=0)
    sd = np.sqrt(fit.posterior.covariance.diagonal())
    return bool(
        (traces & ~exact & (sd > TRACE_SD * recipe * (1 - recipe)) & (recipe > 3 * sd)).any()
        and pumped_ml.any()
    )


def _confirmed(fit: Fit) -> bool:
    """The pot agrees with the target, and was at the recipe before much of it was dosed afresh."""
    table, agreement, last = fit.table, fit.agreement, fit.table.blends - 1
    if not agreement.agrees[-1]:
        return False
    if (muddled(fit) or vague_trace(fit)) and agreement.arrived.sum() <= 2 * PATIENCE:
        return False
    # The pot is where the recipe was last thought to be, so the gap between them shows a recipe still on the move.
    steady = agreement.off[-1] <= STEADY or fit.frame.evidence.on_lattice
    if agreement.agrees.sum() > PATIENCE * (1 if steady else 2):
        return True
    renewed = (table.turnover[last] - table.turnover[:last] >= RENEWED) | ~table.pumped[last].any()
    spread = _spread(fit)
    precise = agreement.off[-1] <= max(PRECISE, spread) or (steady and agreement.agrees.sum() >= PATIENCE)
    there = agreement.agrees & (agreement.off <= 2.5 * max(PRECISE, spread))
    # Where a balance has ruled out a bubble, it is enough that the pot was near the recipe before.
    there |= agreement.arrived & fit.frame.evidence.weighed
    return bool(precise and (there[:-1] & renewed).any())
