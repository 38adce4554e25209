"""Fitting the whole array: its films, then its noise and drift."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.arrays import Array
from aromatwin.recordings.recording import Recording
from aromatwin.twin.calibration import Channel, array_of, rounded
from aromatwin.twin.correction import Correction
from aromatwin.twin.fitting.baseline import with_baselines
from aromatwin.twin.fitting.blends import has_repeats
from aromatwin.twin.fitting.channel import (
    LEAST_SCATTER,
    MEDIAN_TO_SIGMA,
    ChannelFit,
    ChannelProblem,
    scales_of,
)
from aromatwin.twin.fitting.curves import Curves
from aromatwin.twin.fitting.response import Headspaces, respond

MIN_READINGS = 2
MIN_EXPLAINED = 0.5
MIN_SHARING = 3
"""Fewer channels cannot tell their shared noise from their own."""


@dataclass(frozen=True, eq=False)
class SensorFit:
    names: tuple[str, ...]
    vapours: tuple[str, ...]
    fits: list[ChannelFit | None]
    rests: Array
    correction: Correction | None = None

    @property
    def fitted(self) -> dict[int, ChannelFit]:
        """By number, the channels that follow the blends."""
        return {number: fit for number, fit in enumerate(self.fits) if fit}

    @property
    def live(self) -> list[int]:
        return list(self.fitted)

    @property
    def judged(self) -> list[int]:
        """The live channels or, to show how badly they do, all if there are none."""
        return self.live or list(range(len(self.fits)))

    @property
    def drift_per_h(self) -> float:
        return float(np.sqrt(np.mean([fit.drift_per_h**2 for fit in self.fits if fit] or [0])))

    def channels(self, noise_scale: Array) -> list[Channel]:
        return [self._channel(number, float(scale)) for number, scale in enumerate(noise_scale)]

    def predict(self, gas: Headspaces, recordings: Sequence[Recording]) -> list[Recording]:
        """What the calibrated twin gives, without noise, at the times of each recording."""
        array = array_of(self.channels(np.ones(len(self.fits))), self.vapours, 0.0)
        drift_per_h = np.asarray(array.trend) * self.drift_per_h
        predicted = []
        for row, like in enumerate(recordings):
            one, start_s = gas.only(np.arange(len(recordings)) == row), next(iter(like.edges_s), 0.0)
            turns_s, time_s = np.array(like.edges_s) - start_s, like.time_s - start_s
            response = respond(array.films, drift_per_h, one, turns_s, time_s)[:, 0].T
            if learnt := self.correction:
                curves = learnt.at_rest.through(learnt.amplitudes(one.levels[0]), turns_s, time_s)
                signal = array.output(np.broadcast_to(response, curves.shape), curves)
            else:
                signal = array.output(response)
            predicted.append(
                Recording(like.time_s, np.broadcast_to(signal, like.signal.shape), self.names, like.edges_s)
            )
        return predicted

    def _channel(self, number: int, noise_scale: float) -> Channel:
        fit = self.fits[number]
        gains, uptakes_s = (
            (fit.films.gain[0], fit.films.uptake_s[0])
            if fit
            else np.outer([0, 1], np.ones(len(self.vapours)))
        )
        return Channel(
            name=self.names[number],
            baseline=rounded(fit.baseline if fit else self.rests[number], digits=11),
            power=rounded(fit.power if fit else 0),
            noise_scale=rounded(noise_scale),
            trend=rounded(fit.drift_per_h / self.drift_per_h if fit and self.drift_per_h else 0),
            relax_s=rounded(fit.films.relax_s[0] if fit else 1),
            ratio=rounded(fit.films.ratio[0] if fit else 1),
            bend=rounded(fit.films.bend[0] if fit else 0),
            lag_s=rounded(fit.films.lag_s[0] if fit else 0),
            gain=dict(zip(self.vapours, map(rounded, gains), strict=True)),
            uptake_s=dict(zip(self.vapours, map(rounded, uptakes_s), strict=True)),
        )


def median_of_known(rows: Array) -> Array:
    """Down the rows; 0 where there is no finite value."""
    known = np.isfinite(rows)
    return np.asarray(np.nanmedian(np.where(known, rows, np.where(known.any(axis=0), np.nan, 0.0)), axis=0))


def fit_sensor(
    curves: Curves, gas: Headspaces, names: tuple[str, ...], vapours: tuple[str, ...]
) -> SensorFit:
    rests = median_of_known(curves.signal[:, :, 0].T)
    if curves.steady:
        curves = with_baselines(curves, gas.levels)
    problems = [_first_fit(curves, channel, gas) for channel in range(len(names))]
    live = [problem for problem in problems if problem]
    if live and len(curves.turns_s):
        # A fit that goes astray finds too short a lag, so the consensus is taken from the upper half.
        lag = float(np.quantile([problem.lag for problem in live], 0.7))
        for problem in live:
            problem.try_lag(lag)
    for _ in range(2 if live else 0):
        shared = _shared_errors(live)
        for problem in live:
            problem.refit(shared)
    return SensorFit(names, vapours, [problem.result() if problem else None for problem in problems], rests)


def _first_fit(curves: Curves, channel: int, gas: Headspaces) -> ChannelProblem | None:
    """None for a channel that does not follow the valve: a dead one, or a log of the room."""
    usable = np.isfinite(curves.signal[channel].sum(axis=1) + curves.rest[channel])
    signal, rest = curves.signal[channel, usable], curves.rest[channel, usable, None]
    if usable.sum() < MIN_READINGS or np.allclose(signal, rest, rtol=1e-12, atol=0):
        return None
    falls = signal.min() > 0 and rest.min() > 0 and np.median((signal / rest).min(axis=1)) < 0.9
    forms = [
        ChannelProblem(curves, channel, usable, gas, resistive) for resistive in sorted({False, bool(falls)})
    ]
    best = min(forms, key=lambda form: form.misfit)
    return best if best.misfit < 1 - MIN_EXPLAINED else None


def _shared_errors(problems: list[ChannelProblem]) -> Array:
    """Each reading's error of gain that all channels have in common, from a joint fit made linear.

    Flow and temperature move the whole array at once. Left in, that would tilt every channel's fit.
    """
    rough = median_of_known(np.array([problem.height_errors for problem in problems]))
    rough *= len(problems) >= MIN_SHARING
    usual = np.maximum(MEDIAN_TO_SIGMA * np.median(np.abs(rough)), LEAST_SCATTER[0])
    precision, pull = np.diag(scales_of(rough, usual) ** -2), np.zeros(len(rough))
    for problem in problems:
        problem.reweigh(rough)
        problem.add_evidence(precision, pull)
    return np.linalg.solve(precision, pull) * (len(problems) >= MIN_SHARING)


def scatter(errors: Array, blends: NDArray[np.intp], vapours: int) -> Array:
    """Rows whose mean square is the sensor's own variance.

    With enough repeats, these are the errors of repeated blends about their own means. Otherwise they
    are all the errors, enlarged for what the fit took out of them, and a fault of the model counts too.
    """
    counts = np.bincount(blends)
    if not has_repeats(blends):
        return np.asarray(errors * np.sqrt(len(blends) / max(len(blends) - vapours, len(blends) / 2)))
    rows = []
    for blend in np.flatnonzero(counts > 1):
        own = np.ma.masked_invalid(errors[blends == blend])
        count = np.ma.masked_less(own.count(axis=0), 2)
        rows.append(((own - own.mean(axis=0)) * np.ma.sqrt(count / (count - 1))).filled(np.nan))
    return np.concatenate(rows)


def gain_noise(sensor: SensorFit, blends: NDArray[np.intp]) -> tuple[float, float]:
    """The part of the scatter in height that channels share, and each one's own."""
    if not sensor.live:
        return 0.0, 0.0
    errors = np.column_stack([fit.height_errors for fit in sensor.fitted.values()])
    rows = np.nan_to_num(scatter(errors, blends, len(sensor.vapours)))
    covariance = rows.T @ rows / len(rows)
    total, pairs = float(np.diag(covariance).mean()), covariance[np.triu_indices(len(covariance), 1)]
    shared = float(np.clip(pairs.mean(), 0, total)) if len(pairs) else total
    return shared**0.5, (total - shared) ** 0.5


def white_noise(recordings: Sequence[Recording]) -> Array | None:
    """By channel, from second differences late in each recording, where the signal is calm."""
    tails = [recording.signal[-max(len(recording.signal) // 10, 8) :] for recording in recordings]
    if min(map(len, tails)) < 8:
        return None
    variances = np.array([np.diff(tail, 2, axis=0).var(axis=0) / 6 for tail in tails])
    return np.sqrt(median_of_known(variances))


def baseline_drift_per_h(curves: Curves, gas: Headspaces, noise_scale: Array) -> float | None:
    """The rms slope of the signal at rest. The first reading is left out, as nothing carried over into it."""
    hours = gas.hours[1:]
    if not len(curves.turns_s) or len(set(hours.tolist())) < 3:
        return None
    slopes = [
        np.polyfit(hours, rest[1:], 1)[0] / scale
        for rest, scale in zip(curves.rest, noise_scale, strict=True)
        if scale and np.isfinite(rest).all()
    ]
    return float(np.sqrt(np.mean(np.square(slopes)))) if slopes else None
