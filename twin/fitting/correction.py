"""Learning a correction from what the films leave unexplained.

Errors add up along a curve, so it is taken as its steps from one time to the next. Each step is regressed on the
gas, with the penalties that best predict a blend left out. A channel that this does not help gets no correction.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from aromatwin.common.arrays import Array
from aromatwin.recordings.recording import Recording
from aromatwin.twin.correction import Basis, Correction, Modes
from aromatwin.twin.fitting.blends import blend_means, far_apart
from aromatwin.twin.fitting.curves import Curves, curves_of
from aromatwin.twin.fitting.response import Headspaces
from aromatwin.twin.fitting.sensor import SensorFit

PHASE_SHARES = (np.arange(25) / 24) ** 2.5
"""The times at which curves are compared, as shares of each phase."""
QUICKEST_S = 0.4
MAX_MODES = 8
MIN_BLENDS = 4
MAX_CENTRES = 32
MAX_WEIGHTS = 12_000
"""Keeps the calibration's file well within the size that is read."""
LINEAR_VARIANCES = (1e-6, 1, 10, 100, 1000)
BUMP_VARIANCES = (1e-6, 0.3, 3, 30)
"""Priors of the weights that are tried, as multiples of the variance that is left."""
WORTHWHILE = 0.7
"""A correction must cut the squared error of blends left out to this share, in a tenth of the steps."""
WILD_SIGMAS = 4.0


def learn_correction(
    sensor: SensorFit, recordings: Sequence[Recording], gas: Headspaces, blends: NDArray[np.intp]
) -> Correction | None:
    """None if it would help no channel."""
    shares = _whole_samples(recordings[0])
    measured, fitted = (
        curves_of(each, shares=shares) for each in (recordings, sensor.predict(gas, recordings))
    )
    times_s, exposure_s = _time_constants_s(measured)
    amplitudes = 2 * len(times_s) - 1
    room = MAX_WEIGHTS // (len(sensor.names) * amplitudes) - len(sensor.vapours)
    if room < 0 or len(set(blends.tolist())) < MIN_BLENDS:
        return None
    basis = _basis(blend_means(gas.levels, blends), min(room, MAX_CENTRES))
    terms = basis.at(gas.levels)
    each_alone = Modes.at_rest(times_s, exposure_s, amplitudes)
    shapes = _steps(
        each_alone.through(np.eye(amplitudes), measured.turns_s, measured.time_s).T, len(shares)
    ).T

    weights = np.zeros((len(sensor.names), amplitudes, terms.shape[1]))
    for channel, fit in sensor.fitted.items():
        real, simulated = measured.signal[channel], fitted.signal[channel]
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = _steps(np.log(real / simulated) if fit.power else real - simulated, len(shares))
        usable = np.isfinite(steps).all(axis=1)
        if len(set(blends[usable].tolist())) < MIN_BLENDS or not steps[usable].any():
            continue
        steps = _tamed(steps[usable])
        # The floor keeps a step that happens to be near 0 from ruling the fit.
        sizes = np.sqrt(np.mean(steps**2, axis=0) + 0.01 * np.mean(steps**2) + 1e-300)
        own_terms, own_steps = (blend_means(rows, blends[usable]) for rows in (terms[usable], steps / sizes))
        if (by_step := _regressed(own_terms, own_steps, len(sensor.vapours))) is not None:
            weights[channel] = np.linalg.lstsq(shapes / sizes[:, None], by_step, rcond=1e-4)[0]
    return Correction(basis, times_s, exposure_s, weights) if weights.any() else None


def _whole_samples(recording: Recording) -> Array:
    """`PHASE_SHARES`, at least a sample apart: a shorter step would only show the interpolation."""
    samples = max(np.diff(np.searchsorted(recording.time_s, recording.edges_s[:2])).sum(), 1)
    return np.unique(np.round(PHASE_SHARES * samples)) / samples


def _time_constants_s(curves: Curves) -> tuple[Array, float]:
    """The modes', each about twice the last; and the length of an exposure."""
    if not len(curves.turns_s):
        return np.ones(1), 1.0
    slowest_s = 0.7 * float(np.diff([*curves.turns_s, curves.time_s[-1]]).max())
    quickest_s = min(QUICKEST_S, slowest_s / 16)
    count = min(round(np.log2(slowest_s / quickest_s)) + 1, MAX_MODES)
    return np.geomspace(quickest_s, slowest_s, count), float(curves.turns_s[1])


def _basis(levels: Array, centres: int) -> Basis:
    highest = levels.max(axis=0)
    scale = np.diag(1 / np.where(highest > 0, highest, np.inf))
    shares = levels @ scale
    usual_distance = float(np.sqrt(2 * shares.var(axis=0).sum()))
    return Basis(scale, shares[far_apart(shares, centres)], usual_distance or 1.0)


def _steps(curves: Array, per_phase: int) -> Array:
    """Along the last axis. A level is one step, and none is taken between a phase's end and the next one's start."""
    if curves.shape[-1] == 1:
        return curves
    return np.diff(curves.reshape(len(curves), -1, per_phase)).reshape(len(curves), -1)


def _tamed(steps: Array) -> Array:
    """A wild reading is drawn in towards the others."""
    middle = np.median(steps, axis=0)
    limit = WILD_SIGMAS * 1.48 * np.median(np.abs(steps - middle), axis=0)
    return np.asarray(steps.clip(middle - limit, middle + limit))


def _regressed(terms: Array, steps: Array, linear: int) -> Array | None:
    """From blends x terms and blends x steps to steps x terms: ridge regressions, averaged by how well each does.

    A few blends cannot choose among the penalties for each step alone, so all steps of a curve choose together.
    """
    weights, errors = [], []
    for straight, bump in product(LINEAR_VARIANCES, BUMP_VARIANCES):
        variances = np.where(np.arange(terms.shape[1]) < linear, straight, bump)
        solver = np.linalg.solve(terms.T @ terms + np.diag(1 / variances), terms.T)
        weights.append(solver @ steps)
        leverage = np.einsum("bt,tb->b", terms, solver)
        left_out = (steps - terms @ weights[-1]) / (1 - leverage[:, None])
        errors.append((left_out**2).sum(axis=0) + 1e-12)
    shares = softmax(-len(terms) / 2 * np.log(errors).mean(axis=1))
    if np.quantile(shares @ np.array(errors) / ((steps**2).sum(axis=0) + 1e-12), 0.1) > WORTHWHILE:
        return None
    return np.asarray(np.einsum("r,rts->st", shares, weights))
