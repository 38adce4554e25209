"""How well the twin predicts blends that it was not fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.arrays import Array
from aromatwin.recordings.recording import Recording
from aromatwin.twin.fitting.blends import has_repeats
from aromatwin.twin.fitting.correction import learn_correction
from aromatwin.twin.fitting.curves import Curves, curves_of
from aromatwin.twin.fitting.response import Headspaces
from aromatwin.twin.fitting.sensor import SensorFit, fit_sensor, median_of_known, scatter

FOLDS = 6
NO_NOISE = 1e-4
"""A scatter below this is rounding, or that of a fit with a parameter for every reading."""

Progress = Callable[[float, float | None], None]
Compared = tuple[Sequence[Recording], Sequence[Recording], Sequence[Recording]]
"""As measured, as fitted by the films alone, and as predicted when held out."""


@dataclass(frozen=True)
class FeatureSet:
    """What a prediction is judged by."""

    names: tuple[str, ...]
    extract: Callable[[Recording], Array]
    """Gives channels x features."""


@dataclass(frozen=True, eq=False)
class HeldOutError:
    """Each array is judged channels x features: an rms, as a share of that feature's own rms."""

    features: tuple[str, ...]
    error: Array
    repeatability: Array
    spread: Array
    """The error of ignoring the blend: of taking the mean of the readings that were not held out."""
    from_repeats: bool
    misses: Array
    """Like `error`, but with a first axis of readings."""

    @property
    def ratio(self) -> float | None:
        """The typical error over the typical repeatability. None if the readings have no noise."""
        repeatability = typical(self.repeatability)
        return typical(self.error) / repeatability if repeatability > NO_NOISE else None


def predict_held_out(
    whole: SensorFit,
    curves: Curves,
    gas: Headspaces,
    recordings: Sequence[Recording],
    blends: NDArray[np.intp],
    progress: Progress,
) -> list[Recording]:
    """Each reading, from films and a correction that start afresh without any reading of its blend."""
    folds = blends % FOLDS
    predicted: dict[int, Recording] = {}
    for fold in range(count := int(folds.max()) + 1):
        progress(fold + 1, count + 1)
        held, known = folds == fold, folds != fold
        sensor = fit_sensor(curves.only(known), gas.only(known), whole.names, whole.vapours)
        correction = learn_correction(
            sensor, list(compress(recordings, known)), gas.only(known), blends[known]
        )
        guesses = replace(sensor, correction=correction).predict(
            gas.only(held), list(compress(recordings, held))
        )
        predicted.update(zip(np.flatnonzero(held).tolist(), guesses, strict=True))
    progress(count + 1, count + 1)
    return [predicted[row] for row in range(len(recordings))]


def feature_score(
    sensor: SensorFit, sets: Compared, blends: NDArray[np.intp], features: FeatureSet
) -> HeldOutError:
    values = [np.array([features.extract(each) for each in recordings]) for recordings in sets]
    if not sets[0][0].edges_s:  # A level counts from its baseline, which on a crystal is millions of hertz.
        values = [each - np.array([[fit.baseline if fit else 0.0] for fit in sensor.fits]) for each in values]
    return _compare(features.names, [each[:, sensor.judged, :, None] for each in values], blends, sensor)


def curve_score(sensor: SensorFit, sets: Compared, blends: NDArray[np.intp]) -> HeldOutError:
    """Of the change from rest at every point of the curve; for a metal oxide, of its logarithm."""

    def changes(recordings: Sequence[Recording]) -> Array:
        curves = curves_of(recordings)
        rows = [
            np.log(signal / rest) if fit and fit.power else signal - rest
            for fit, signal, rest in zip(sensor.fits, curves.signal, curves.rest[:, :, None], strict=True)
        ]
        return np.stack(rows, axis=1)[:, sensor.judged, None]

    return _compare(("whole curve",), list(map(changes, sets)), blends, sensor)


def _compare(
    names: tuple[str, ...], sets: list[Array], blends: NDArray[np.intp], sensor: SensorFit
) -> HeldOutError:
    """Each set is readings x channels x features x points.

    Repeats are compared after taking out the fit, and so the fitted drift.
    """
    measured, fitted, held_out = sets

    def size_of(rows: Array) -> Array:
        return rms(rms(rows, axis=-1))

    size, folds = np.maximum(size_of(measured), 1e-300), blends % FOLDS
    known = np.ma.masked_invalid(measured)
    means = np.array([known[folds != fold].mean(axis=0).filled(np.nan) for fold in range(folds.max() + 1)])
    return HeldOutError(
        names,
        size_of(measured - held_out) / size,
        size_of(scatter(measured - fitted, blends, len(sensor.vapours))) / size,
        size_of(measured - means[folds]) / size,
        has_repeats(blends),
        rms(measured - held_out, axis=-1) / size,
    )


def rms(rows: Array, axis: int = 0) -> Array:
    return np.asarray(np.sqrt((np.ma.masked_invalid(rows) ** 2).mean(axis=axis).filled(np.nan)))


def typical(values: Array) -> float:
    """The median over channels and features."""
    return float(median_of_known(values.ravel()))
