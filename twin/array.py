"""A sensor array: its films, its noise and its drift. Every range here is an estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from aromatwin.chemistry.substances import Substance
from aromatwin.common.arrays import Array
from aromatwin.common.errors import UserError
from aromatwin.twin import draws
from aromatwin.twin.correction import Correction
from aromatwin.twin.films import Films

MIDDLING_MOLAR_VOLUME_ML = 77.0
QCM_HZ_PER_MV = -20.0
"""A coating that gives 1 mV on a membrane lowers the frequency of a crystal by this much."""
DRIFT_PERIODS_H = (8.0, 72.0)

Transducer = Literal["mss", "metal_oxide", "qcm"]


@dataclass(frozen=True, eq=False)
class SensorArray:
    channels: tuple[str, ...]
    films: Films
    baseline: Array
    noise_scale: Array
    """Each channel's white noise and baseline drift, as a multiple of the array's."""
    powers: tuple[tuple[int, float], ...] = ()
    """Metal-oxide channels, each with its n: they report baseline / (1 + response)^n, not the sum."""
    trend: Array | float = 0.0
    """Each channel's measured drift, as a multiple of the array's. It holds for `trend_s`, then wanders."""
    trend_s: float = 0.0
    units: tuple[str, ...] = ()
    correction: Correction | None = None

    def output(self, response: Array, correction: Array | None = None) -> Array:
        """From samples x channels of the films' response, and of its correction, to what the sensor reports."""
        signal = self.baseline + (response if correction is None else response + correction)
        for channel, power in self.powers:
            signal[..., channel] = self.baseline[channel] / conductance_ratio(response[..., channel], power)
            if correction is not None:
                signal[..., channel] *= np.exp(correction[..., channel])
        return signal

    def only(self, names: Sequence[str]) -> "SensorArray":
        """The same array with just these channels, in the array's own order.

        Raises:
            UserError: It has no channel of one of the names.
        """
        if unknown := [name for name in names if name not in self.channels]:
            raise UserError(
                f"twin.keep_channels: the sensor has no {', '.join(unknown)}. Use {', '.join(self.channels)}."
            )
        kept = [number for number, name in enumerate(self.channels) if name in names]
        return replace(
            self,
            channels=tuple(self.channels[number] for number in kept),
            films=Films(*(getattr(self.films, field.name)[kept] for field in fields(Films))),
            baseline=self.baseline[kept],
            noise_scale=self.noise_scale[kept],
            powers=tuple((kept.index(number), power) for number, power in self.powers if number in kept),
            trend=np.broadcast_to(self.trend, len(self.channels))[kept],
            units=self.units and tuple(self.units[number] for number in kept),
            correction=self.correction and replace(self.correction, weights=self.correction.weights[kept]),
        )


def conductance_ratio(response: Array, power: Array | float) -> Array:
    """A metal oxide's power law: its resistance in clean air over that in the gas."""
    return np.asarray(np.maximum(1 + response, 1e-3) ** power)


@dataclass(frozen=True)
class SensorNoise:
    white: float
    """Per sample, in the signal's unit."""
    shared: float
    """Of the gain from one reading to the next, common to all channels."""
    own: float
    """Likewise, of each channel alone."""
    gain_drift_per_h: float
    baseline_drift_per_h: float
    valve_jitter_s: float = 0.0
    """Of a turn of the valve, against the time that a recording gives for it."""


def draw_array(
    seed: int,
    channels: int,
    vapours: Sequence[Substance],
    selectivity: float,
    nonlinearity: float,
    lag_s: float,
    transducer: Transducer = "mss",
) -> SensorArray:
    """A made-up array, with quick and slow coatings in turn.

    Further channels or vapours leave the others as they were.
    """
    scale, speed, relax, ratio, size, bend, offset = draws.generator(seed, "films").random((channels, 7)).T
    polymer = np.arange(channels) % 2 == 1
    scale_mv = _log_between(2, 30, scale)
    usual_s = np.where(polymer, _log_between(2, 60, speed), _log_between(0.3, 3, speed))

    gain, uptake_s = np.empty((2, channels, len(vapours)))
    for column, vapour in enumerate(vapours):
        affinity, jitter = draws.generator(seed, "vapour", vapour.name).standard_normal((channels, 2)).T
        gain[:, column] = scale_mv * np.exp(selectivity * affinity)
        # These powers make octanol 3 to 10 times slower than methanol.
        slowness = (vapour.molar_volume_ml / MIDDLING_MOLAR_VOLUME_ML) ** (0.8 + 0.9 * size)
        uptake_s[:, column] = usual_s * slowness * np.exp(0.15 * jitter)

    films = Films(
        gain,
        uptake_s,
        relax_s=_log_between(2, 60, relax),
        ratio=1 + np.where(polymer, 5, 1) * ratio,
        bend=nonlinearity * (3 * bend - 1) / scale_mv,
        lag_s=np.full(channels, lag_s),
    )
    names = tuple(f"ch{number}" for number in range(1, channels + 1))
    if transducer == "mss":
        return SensorArray(names, films, 10 * offset - 5, np.ones(channels), units=("mV",) * channels)
    # Neither of the others senses stress, so neither overshoots.
    films = replace(films, ratio=np.ones(channels))
    if transducer == "qcm":
        films = replace(films, gain=QCM_HZ_PER_MV * gain, bend=films.bend / abs(QCM_HZ_PER_MV))
        return SensorArray(
            names, films, 1e7 + 2e4 * (offset - 0.5), np.full(channels, 50.0), units=("Hz",) * channels
        )
    # A hot oxide has no thick film to fill, so its channels differ less in speed.
    films = replace(films, uptake_s=2 * np.sqrt(uptake_s))
    clean_kohm = _log_between(10, 500, offset)
    powers = tuple(enumerate((0.4 + 0.4 * ratio).tolist()))
    return SensorArray(names, films, clean_kohm, 0.1 * clean_kohm, powers, units=("kohm",) * channels)


class Drift:
    """A smooth wander of each channel, half of it common to all, at an rms rate of 1 per hour.

    It starts from 0, or on `another_day` from wherever it has got to.
    """

    WAVES = 4

    def __init__(self, seed: int, source: str, channels: int, another_day: bool = False) -> None:
        periods, phases = (
            draws.generator(seed, "drift", source).random((channels + 1, 2, self.WAVES)).swapaxes(0, 1)
        )
        self._per_h = 2 * np.pi / _log_between(*DRIFT_PERIODS_H, periods)
        self._phases = 2 * np.pi * phases
        self._heights = 1 / (np.sqrt(self.WAVES) * self._per_h)
        self._start = 0.0 if another_day else self._wander(0.0)

    def at(self, time_s: float) -> Array:
        return self._wander(time_s / 3600) - self._start

    def _wander(self, hours: float) -> Array:
        waves = (self._heights * np.sin(self._per_h * hours + self._phases)).sum(axis=1)
        return np.asarray(waves[0] + waves[1:])


def _log_between(low: float, high: float, share: Array) -> Array:
    return np.asarray(low * (high / low) ** share)
