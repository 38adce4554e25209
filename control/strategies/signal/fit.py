"""The whole model, fitted to the evidence."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from aromatwin.common.arrays import Mask
from aromatwin.control.evidence import Evidence
from aromatwin.control.strategies.signal.agreement import NEAR, Agreement, assess
from aromatwin.control.strategies.signal.components import find_components
from aromatwin.control.strategies.signal.frame import Frame
from aromatwin.control.strategies.signal.inverse import second_opinion
from aromatwin.control.strategies.signal.noise import (
    CONTRADICTION,
    Noise,
    contradicts_itself,
    earlier_runs,
    fit_noise,
)
from aromatwin.control.strategies.signal.pot_errors import pot_errors
from aromatwin.control.strategies.signal.recipe import Posterior, infer_recipe
from aromatwin.control.strategies.signal.response import Response, fit_response
from aromatwin.control.strategies.signal.table import Table, tabulate
from aromatwin.control.strategies.signal.traces import magnified_table, trace_scales

TRIAL_READINGS = 4
"""Earlier runs must have brought the pot near the target within this many readings, and to it within twice as
many, or they are left out."""


@dataclass(frozen=True, eq=False)
class Fit:
    frame: Frame
    table: Table
    noise: Noise
    response: Response
    posterior: Posterior
    agreement: Agreement


def fit_evidence(evidence: Evidence) -> Fit | None:
    """None while no blend can be compared with the target."""
    if not evidence.blends or not (table := tabulate(evidence)).used.any():
        return None
    fit = _borne_out(evidence, table)
    if contradicts_itself(table) and table.blends >= table.liquids + 3:
        rows = np.arange(len(table.values))
        either = (_borne_out(evidence, table.rows(rows != wild)) for wild in rows[-2:])
        without = min(either, key=lambda fit: fit.agreement.misfit)
        # Unless the blends scatter as much: then both readings are only those of a noisy sensor.
        if without.agreement.excess <= 1 and _scatter(without) < CONTRADICTION / 4:
            return without
    elif fit.agreement.excess > 1 and (stale := _stale_targets(table)).any():
        # Whatever became of the sensor, a reading of the target that was taken beside the pot's stands by itself.
        return min(fit, _borne_out(evidence, table.rows(~stale)), key=lambda each: each.agreement.excess)
    return fit


def without_last_blend(evidence: Evidence) -> Fit | None:
    return fit_evidence(replace(evidence, blends=evidence.blends[:-1]))


def _stale_targets(table: Table) -> Mask:
    """Readings of the target with one of the pot, and then a later one of the target, after them."""
    pots_h = table.hours[table.current & (table.hours < table.hours[-1])]
    today = (table.days == 0) & (table.days[-1] == 0)
    return np.asarray(table.is_target & today & (table.hours < pots_h.max(initial=-1.0)))


def _scatter(fit: Fit) -> float:
    """A reading's noise, as a share of the target's signal in a typical channel."""
    noise_var = (fit.noise.jitter @ fit.noise.parts.shares().reshape(3, -1)).reshape(fit.table.used.shape)
    live = fit.table.used.any(axis=1)
    power = (fit.table.values[-1] ** 2).sum(axis=1)[live] + 1e-300
    return float(np.sqrt(np.median((noise_var * fit.table.used).sum(axis=1)[live] / power)))


def _borne_out(evidence: Evidence, table: Table) -> Fit:
    fit, earlier = _fit_table(evidence, table), earlier_runs(table).diagonal() > 0
    readings, agreement = table.current.sum(), fit.agreement
    near = agreement.excess < 2 and (table.current[: table.blends] & (agreement.off < 2 * NEAR)).any()
    borne_out = (
        readings < TRIAL_READINGS or agreement.agrees.any() or (near and readings < 2 * TRIAL_READINGS)
    )
    if earlier.any() and not borne_out:
        return _fit_table(evidence, table.rows(~earlier))
    return fit


def _fit_table(evidence: Evidence, table: Table) -> Fit:
    frame = Frame(evidence, trace_scales(table), float(table.under_gas_s[table.is_target].mean()))
    table = magnified_table(table, frame.scales)
    noise = fit_noise(table)
    components = find_components(table, noise)
    response = fit_response(table, components, pot_errors(table, evidence))
    posterior = infer_recipe(
        response, frame.ageing, partial(second_opinion, table, noise, components, frame.scales)
    )
    return Fit(frame, table, noise, response, posterior, assess(table, noise, response, posterior))
