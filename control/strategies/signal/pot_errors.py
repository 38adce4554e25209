"""How the pot may differ from what was booked: by the loss rates, each pump's bias and each stroke's error."""

from dataclasses import dataclass, replace

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.evidence import Evidence
from aromatwin.control.strategies.signal.table import Table
from aromatwin.control.strategies.signal.variances import chances_of

LOSS_SD = 0.3
"""Of the correction for evaporation, as a share of it."""
BIAS_MARGIN = 0.005
"""A stated bias is a safe bound. The true one is taken to lie evenly within that, less this margin or a half."""
FAULTY_BIASES = ((0.07, 1.0), (0.15, 0.05))
"""Standard deviations that a pump's bias may have instead, each with its odds, where a known blend can show it."""
DISTRUSTED_BIAS = 0.1
"""The standard deviation of every pump's bias while the kernels are sized."""
TRUSTED = 0.6
ROUGH = 0.8
"""A bias is judged from blends far apart, where a bend can hide or mimic it. So the evidence for one counts by
the first share, and its size may be out by the second."""
BUBBLE_ML = 0.25
BUBBLE_ODDS = 1.0
"""Of one in the whole run."""
SUSPECTED = 0.4
UNLIKELY = 0.05
"""Bubbles count once they have the first chance together, and then each that has the second."""
MOST_STROKES = 160
"""Only the latest strokes have errors of their own."""


@dataclass(frozen=True, eq=False)
class PotErrors:
    """The errors, in order: of the loss rates, of each pump, and of the doses of one liquid before one reading."""

    shifts: Array
    """Blends x liquids x errors: what one unit of each error adds to each blend."""
    usual_var: Array
    faulty_sd: Array
    odds: Array
    """Both kinds of fault x errors."""

    @property
    def pumps(self) -> slice:
        """Each of these errors is the logarithm of what a pump delivers over what it is told to."""
        return slice(1, 1 + self.shifts.shape[1])

    @property
    def strokes(self) -> slice:
        return slice(1 + self.shifts.shape[1], None)

    @property
    def distrustful(self) -> "PotErrors":
        """With no faith in any pump."""
        usual_var = self.usual_var.copy()
        usual_var[self.pumps] = DISTRUSTED_BIAS**2
        return replace(self, usual_var=usual_var, odds=self.odds * (usual_var == self.usual_var))

    def corrected(self, stated: Array, errors: Array) -> tuple[Array, Array]:
        """The blends as they were, and what one more unit of each error would add to them."""
        amounts, rates = errors.copy(), np.ones(len(errors))
        amounts[self.pumps], rates[self.pumps] = np.expm1(errors[self.pumps]), np.exp(errors[self.pumps])
        blends = np.maximum(stated + self.shifts @ amounts, 0.0) + 1e-12
        totals = blends.sum(axis=1, keepdims=True)
        return blends / totals, self.shifts * rates / np.maximum(totals, 0.5)[:, :, None]


def pot_errors(table: Table, evidence: Evidence) -> PotErrors:
    count, pots, alone = table.blends, np.flatnonzero(table.in_pot), np.eye(table.liquids)
    retained = table.retained[:count, pots]
    kept = table.retained[pots[1:], pots[:-1], None]
    # What was dosed before each reading of the pot, and is still in it.
    fresh_var, fresh_ml = table.stroke_var_ml2[pots], table.pumped[pots] / table.per_ml[pots]
    fresh_var[1:] -= kept**2 * fresh_var[:-1]
    fresh_ml[1:] -= kept * fresh_ml[:-1]
    doses, liquids = (
        index[-MOST_STROKES:] for index in np.nonzero(fresh_var > 1e-3 * fresh_var.max(initial=0.0))
    )
    # Drains take fixed volumes, so a volume too much stays in the pot. It trails behind each change of blend.
    handed_on = np.diff(retained, axis=1, append=0.0).clip(0) * (retained > 0)
    blends_ml = table.compositions[pots] / table.per_ml[pots]
    blends_ml /= blends_ml.sum(axis=1, keepdims=True)
    trailing = np.cumsum((handed_on[:, :, None] * blends_ml)[:, ::-1], axis=1)[:, ::-1]
    per_ml = table.per_ml[:count, :, None]
    by_stroke = per_ml * (retained[:, doses, None] * alone[liquids] + trailing[:, doses]).mT
    by_bias = per_ml * table.by_bias_ml[:count]
    shifts = np.concatenate([table.evaporated[:count, :, None], by_bias, by_stroke], axis=2)
    pump_bias = evidence.pump_bias
    bias_var = np.full(table.liquids, max(pump_bias - BIAS_MARGIN, pump_bias / 2, 1e-5) ** 2 / 3)
    usual_var = np.concatenate([[LOSS_SD**2], bias_var, fresh_var[doses, liquids]])
    faulty_sd, odds = np.zeros((2, len(FAULTY_BIASES), len(usual_var)))
    pumps, strokes = slice(1, 1 + table.liquids), slice(1 + table.liquids, None)
    if len(table.known_blends):
        faulty_sd[:, pumps], odds[:, pumps] = np.array(FAULTY_BIASES).T[:, :, None]
    dosed_ml = fresh_ml[doses, liquids].clip(0)
    faulty_sd[0, strokes] = np.minimum(0.7 * dosed_ml, BUBBLE_ML)
    odds[0, strokes] = 0.0 if evidence.weighed else BUBBLE_ODDS * dosed_ml / (dosed_ml.sum() or 1.0)
    return PotErrors(shifts, usual_var, faulty_sd, odds)


@dataclass(frozen=True, eq=False)
class Belief:
    """Over some unknowns of the caller's, and then the errors."""

    mean: Array
    covariance: Array
    fault_var: Array
    """By error: the chance that it is the one fault, times the square of how large it would then be."""
    bubble_chance: float = 0.0


def believe(errors: PotErrors, information: Array, pull: Array, others: Array, *, faults: bool) -> Belief:
    """The mean and covariance over every story in which at most one error is a fault.

    `information` and `pull` are the likelihood's, over unknowns whose prior precisions are `others`
    and then the errors'.
    """
    prior, own = np.append(others, 1 / errors.usual_var), slice(len(others), None)
    covariance = np.asarray(np.linalg.inv(information + np.diag(prior)), dtype=float)
    mean = covariance @ pull
    if not (faults and errors.odds.any()):
        return Belief(mean, covariance, 0 * errors.usual_var)
    # The score and the information of each error's size, with all the usual errors allowed for.
    score, known = (prior * mean)[own], np.maximum(prior - prior**2 * covariance.diagonal(), 0.0)[own]
    shrunk = errors.faulty_sd**2 / (1 + errors.faulty_sd**2 * known)
    log_odds = (score**2 * shrunk - np.log1p(errors.faulty_sd**2 * known)) / 2
    log_odds[:, errors.pumps] *= TRUSTED
    log_odds += np.log(errors.odds + 1e-300)
    # A bubble takes away, and never adds.
    log_odds[:, errors.strokes] -= 10 * (score[errors.strokes] > 0)
    log_odds = np.where(errors.odds > 0, log_odds, -np.inf)
    chances = chances_of(log_odds)
    # With only faint suspicion of each, many strokes together would widen every interval.
    strokes = chances[:, errors.strokes]
    strokes *= (strokes.sum() > SUSPECTED) * (strokes > UNLIKELY)
    fault_var = (chances * ((score * shrunk) ** 2 + shrunk)).sum(axis=0)
    per_fault = (covariance * prior)[:, own]
    sizes, doubt_var = (chances * score * shrunk).sum(axis=0), fault_var.copy()
    doubt_var[errors.pumps] += (ROUGH * sizes[errors.pumps]) ** 2
    shift = per_fault @ sizes
    spread = per_fault * doubt_var @ per_fault.T - np.outer(shift, shift)
    return Belief(mean + shift, covariance + spread, fault_var, float(strokes.sum()))
