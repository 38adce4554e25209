"""The sensor's signal over time, as the gas at it changes. Recordings and streams both sample this."""

import math
from dataclasses import dataclass, replace

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.twin import draws
from aromatwin.twin.array import Drift, SensorArray, SensorNoise
from aromatwin.twin.correction import Modes
from aromatwin.twin.faults import Fault

BLOCK = 256
"""Samples are worked out at most this many at a time."""
FULL_SCALE = 1000.0
"""What a saturated channel reads, above its baseline."""


@dataclass(frozen=True, eq=False)
class Segment:
    """From `start_s` until the next one, the gas stays the same."""

    start_s: float
    modes: Array
    steady_states: Array
    correction: Modes | None
    stuck: tuple[tuple[int, float], ...] = ()
    """Faulty channels, and what they read."""


class Chip:
    def __init__(
        self, array: SensorArray, noise: SensorNoise, rate_hz: float, seed: int, another_day: bool = False
    ) -> None:
        self.array, self.rate_hz = array, rate_hz
        self._noise, self._seed = noise, seed
        self._decays = array.films.left(np.arange(BLOCK) / rate_hz)
        self._gain_drift = Drift(seed, "gain", len(array.channels), another_day)
        self._baseline_drift = Drift(seed, "baseline", len(array.channels), another_day)
        self._gains = np.ones((len(array.channels), 1))
        self._unpurged = 1.0
        """The share of the last sample that is still at the sensor."""
        empty = np.zeros_like(array.films.rates_per_s)
        self.segment = Segment(0.0, empty, empty, array.correction.at_rest if array.correction else None)

    def vary_gains(self, reading: int, now_s: float, wild: Fault | None, steps: list[Fault]) -> None:
        """Draw the gains of a new reading. They apply at once, also to what the films already hold."""
        noise = self._noise
        normal = draws.generator(self._seed, "gains", reading).standard_normal((2, len(self._gains) + 1))
        change = noise.shared * normal[0, 0] + noise.own * normal[0, 1:]
        known_s = min(now_s, self.array.trend_s)
        drift = self.array.trend * known_s / 3600 + self._gain_drift.at(now_s - known_s)
        change += noise.gain_drift_per_h * drift
        if wild:
            hit = self._channels_of(wild)
            change[hit] += wild.amount * np.copysign(0.5 + np.abs(normal[1, 1:]) / 2, normal[1, 1:])[hit]
        for step in steps:
            hit = self._channels_of(step)
            start = f"{step.stroke} {step.reading} {step.at_s}"
            spread = draws.generator(self._seed, "gain step", start).standard_normal(len(change))
            change[hit] += step.amount * (spread[hit] if step.channel is None else 1.0)
        before, self._gains = self._gains, np.exp(change)[:, None]
        ratio, held = self._gains / before, self.segment
        self.segment = Segment(
            now_s,
            self._modes_at(held, now_s) * ratio,
            held.steady_states * ratio,
            held.correction,
            held.stuck,
        )

    def true_edges_s(self, edges_s: tuple[float, ...], reading: int) -> tuple[float, ...]:
        if not (jitter_s := self._noise.valve_jitter_s):
            return edges_s
        return tuple(
            edge_s + jitter_s * draws.bounded_normal(self._seed, "valve", reading, turn)
            for turn, edge_s in enumerate(edges_s)
        )

    def expose(self, levels: Array, now_s: float) -> None:
        """From now on, the gas at the sensor has these levels of the vapours."""
        modes, correction = self.segment.correction, self.array.correction
        if modes and correction:
            modes = modes.exposed(correction.amplitudes(levels), now_s)
        self._unpurged = 1.0
        self._head_for(self.array.films.steady_states(levels) * self._gains, modes, now_s)

    def purge(self, share: float, now_s: float) -> None:
        """From now on, at least this share of the gas at the sensor is clean."""
        modes, before = self.segment.correction, self._unpurged
        self._unpurged = min(before, 1 - share)
        self._head_for(
            self.segment.steady_states * (self._unpurged / (before or 1.0)),
            modes and modes.purged(now_s),
            now_s,
        )

    def break_channels(self, faults: list[Fault], now_s: float) -> None:
        """From now on, exactly these faults hold."""
        self._head_for(self.segment.steady_states, modes := self.segment.correction, now_s)
        correction = modes.at(np.array([now_s]))[0] if modes else None
        held = dict(enumerate(self.array.output(self.segment.modes.sum(axis=1), correction).tolist()))
        held |= {channel: value for channel, value in self.segment.stuck if math.isfinite(value)}
        readouts = {"frozen": held, "saturated": dict(enumerate((self.array.baseline + FULL_SCALE).tolist()))}
        stuck = {
            channel: math.nan if fault.kind == "nan" else readouts[fault.kind][channel]
            for fault in faults
            for channel in self._channels_of(fault)
        }
        self.segment = replace(self.segment, stuck=tuple(stuck.items()))

    def noise(self, count: int, time_s: float, *key: int | str) -> Array:
        """Samples x channels of white noise, on the drift of the baseline at `time_s`."""
        scale, noise = self.array.noise_scale, self._noise
        samples = draws.generator(self._seed, "noise", *key).standard_normal((count, len(scale)))
        samples *= noise.white * scale
        samples += noise.baseline_drift_per_h * scale * self._baseline_drift.at(time_s)
        return samples

    def sample(self, segments: list[Segment], time_s: Array, noise: Array) -> Array:
        """Samples x channels at evenly spaced times, none of them before the first segment."""
        response = np.empty(noise.shape[::-1])
        correction = np.empty(noise.shape) if self.array.correction else None
        starts = np.searchsorted(time_s, [segment.start_s - 1e-9 for segment in segments[1:]]).tolist()
        spans = list(zip(segments, [0, *starts], [*starts, len(time_s)], strict=True))
        for segment, first, end in spans:
            if correction is not None and segment.correction:
                correction[first:end] = segment.correction.at(time_s[first:end])
            settled = segment.steady_states.sum(axis=1, keepdims=True)
            for start in range(first, end, BLOCK):
                count = min(BLOCK, end - start)
                left = self._modes_at(segment, float(time_s[start])) - segment.steady_states
                to_go = (left[:, None] @ self._decays[:, :, :count])[:, 0]
                response[:, start : start + count] = to_go + settled
        signal = noise + self.array.output(response.T, correction)
        for segment, first, end in spans:
            for channel, value in segment.stuck:
                signal[first:end, channel] = value
        return signal

    def _head_for(self, steady_states: Array, correction: Modes | None, now_s: float) -> None:
        held = self.segment
        self.segment = Segment(now_s, self._modes_at(held, now_s), steady_states, correction, held.stuck)

    def _modes_at(self, segment: Segment, time_s: float) -> Array:
        return self.array.films.advance(segment.modes, segment.steady_states, time_s - segment.start_s)

    def _channels_of(self, fault: Fault) -> list[int]:
        return list(range(len(self._gains))) if fault.channel is None else [fault.channel - 1]
