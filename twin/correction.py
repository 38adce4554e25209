"""What a calibration adds to the films' signal, where a real sensor does what they cannot.

The correction is a sum of first-order modes with fixed time constants. In the sample each heads for a value of its
own. The turn to purge starts them afresh from the same sum, and they decay to nothing. So the two phases can
differ in shape, as a metal oxide's do, while the signal stays continuous and returns to its baseline.
"""

from dataclasses import dataclass, replace

import numpy as np

from aromatwin.common.arrays import Array

REACH = 1.5
"""Beyond this multiple of the highest level that was measured, the correction grows no further."""


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions of the gas, all 0 in clean air: each vapour's level, then a bump around each centre."""

    scale: Array
    """The twin's vapours x the measured ones: to levels as shares of the highest that was measured."""
    centres: Array
    """Bumps x measured vapours, in those shares."""
    width: float

    def at(self, levels: Array) -> Array:
        """From vapours to terms. Leading axes are kept."""
        shares = np.minimum(levels @ self.scale, REACH)
        squares = ((shares[..., None, :] - self.centres) ** 2).sum(axis=-1)
        bumps = np.linalg.norm(shares, axis=-1, keepdims=True) * np.exp(-squares / (2 * self.width**2))
        return np.concatenate([shares, bumps], axis=-1)


@dataclass(frozen=True, eq=False)
class Modes:
    """The correction from `start_s` until the gas next changes."""

    times_s: Array
    exposure_s: float
    """Of the calibration. The purge's shape is scaled down after a shorter one."""
    start_s: float
    values: Array
    """Channels x modes."""
    amplitudes: Array | None = None
    """Channels x (2 x modes - 1) while sampling: where each mode heads, then where a purge starts all but the last."""
    opened_s: float = 0.0

    @classmethod
    def at_rest(cls, times_s: Array, exposure_s: float, channels: int) -> "Modes":
        return cls(times_s, exposure_s, 0.0, np.zeros((channels, len(times_s))))

    def exposed(self, amplitudes: Array, now_s: float) -> "Modes":
        opened_s = now_s if self.amplitudes is None else self.opened_s
        return replace(
            self, start_s=now_s, values=self._values_at(now_s), amplitudes=amplitudes, opened_s=opened_s
        )

    def purged(self, now_s: float) -> "Modes":
        if self.amplitudes is None:
            return self
        quick = self.amplitudes[:, len(self.times_s) :] * min((now_s - self.opened_s) / self.exposure_s, 1.0)
        slowest = self._values_at(now_s).sum(axis=1) - quick.sum(axis=1)
        return replace(self, start_s=now_s, values=np.column_stack([quick, slowest]), amplitudes=None)

    def at(self, time_s: Array) -> Array:
        """Times x channels."""
        left = np.exp(np.minimum(self.start_s - time_s[:, None], 0) / self.times_s)
        return np.asarray(left @ (self.values - self._goals).T + self._goals.sum(axis=1))

    def through(self, amplitudes: Array, turns_s: Array, time_s: Array) -> Array:
        """Times x channels over one reading with these turns of the valve. With none, the settled level."""
        if not len(turns_s):
            return np.tile(amplitudes[:, : len(self.times_s)].sum(axis=1), (len(time_s), 1))
        modes, curves = self, np.zeros((len(time_s), len(amplitudes)))
        phases = np.searchsorted(turns_s, time_s) - 1
        for turn, turn_s in enumerate(turns_s.tolist()):
            modes = modes.purged(turn_s) if turn % 2 else modes.exposed(amplitudes, turn_s)
            curves[phases == turn] = modes.at(time_s[phases == turn])
        return curves

    @property
    def _goals(self) -> Array:
        return (
            np.zeros_like(self.values) if self.amplitudes is None else self.amplitudes[:, : len(self.times_s)]
        )

    def _values_at(self, time_s: float) -> Array:
        left = np.exp(min(self.start_s - time_s, 0.0) / self.times_s)
        return np.asarray(self._goals + (self.values - self._goals) * left)


@dataclass(frozen=True, eq=False)
class Correction:
    """In the signal's unit, or for a metal oxide in the logarithm of its resistance."""

    basis: Basis
    times_s: Array
    exposure_s: float
    weights: Array
    """Channels x amplitudes x terms."""

    @property
    def at_rest(self) -> Modes:
        return Modes.at_rest(self.times_s, self.exposure_s, len(self.weights))

    def amplitudes(self, levels: Array) -> Array:
        return np.asarray(self.weights @ self.basis.at(levels))
