"""A recording's whole curve as a few numbers a channel, and what the valve's timing does to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.strategies.signal.variances import median
from aromatwin.recordings import Recording

MOST_EXPOSURES = 6
WINDOWS = 24
"""In all, shared among the phases between the valve's turns."""
MOST_WINDOWS_PER_PHASE = 8
SAMPLES_PER_WINDOW = 2
MOST_MISSING = 0.01
"""A channel that lacks a larger share of its samples is not bridged."""
LONGEST_HOLE = 0.04
"""As a share of an exposure."""
TREND_SD = 0.004
"""Of a straight trend across the curve, as a share of the curve: what is left of the last reading gives one."""
FADING = 0.25
"""Each higher order of trend is this much smaller."""
LEAST_SD = 2e-4
LEVEL_SD = 0.03
"""Likewise of the highest orders, and of a resistance's level."""


@dataclass(frozen=True)
class Layout:
    """The windows that all recordings are cut into."""

    baseline_s: float
    phases_s: tuple[float, ...]
    per_phase: int
    in_logs: bool
    """For a resistance that falls: its gain is a factor, and so is its response."""


@dataclass(frozen=True, eq=False)
class Curves:
    values: Array
    """Recordings x channels x orders: the window means on orthonormal polynomials of time."""
    noise_sd: Array
    """Channels x orders: a first guess."""
    timing: Array
    """Directions x channels x orders: how the first recording would change if one turn came early or late,
    or one exposure were weaker."""


_CUT: WeakKeyDictionary[Recording, tuple[Layout, Array]] = WeakKeyDictionary()


def curves_of(recordings: Sequence[Recording], reference: Recording) -> Curves | None:
    """None unless every recording shows an exposure, and is whole. `reference` is one of the target's."""
    if (layout := _layout(recordings, reference)) is None:
        return None
    for recording in recordings:
        if _CUT.get(recording, (None,))[0] != layout:
            _CUT[recording] = layout, _window_means(recording, layout)
    means = np.array([_CUT[recording][1] for recording in recordings])
    # A resistance under a sample may repeat better than its baseline does, so its level counts as well.
    means = means - (_CUT[reference][1][0] if layout.in_logs else means[:, :1])
    return Curves(_on_polynomials(means, layout), *_nuisances(reference, layout))


def _layout(recordings: Sequence[Recording], reference: Recording) -> Layout | None:
    if not (turns := 2 * min(MOST_EXPOSURES, *(len(each.edges_s) // 2 for each in recordings))):
        return None
    if any(map(_has_hole, recordings)):
        return None
    marks_s = np.array([(each.time_s[0], *each.edges_s, each.time_s[-1])[: turns + 2] for each in recordings])
    spans_s = np.diff(marks_s)
    # The first and last spans end where a file does. Rounding keeps the layout from one decision to the next.
    shortest_s = np.where(np.arange(turns + 1) % turns == 0, spans_s.min(axis=0), median(spans_s.T))
    baseline_s, *phases_s = (float(f"{span_s:.2g}") for span_s in np.maximum(shortest_s, 0.0) * 0.97)
    step_s = (reference.time_s[-1] - reference.time_s[0]) / (len(reference.time_s) - 1)
    per_phase = min(WINDOWS // turns, MOST_WINDOWS_PER_PHASE, int(phases_s[0] / step_s / SAMPLES_PER_WINDOW))
    phases_s = phases_s if phases_s[-1] >= step_s else phases_s[:-1]
    if per_phase < 1 or per_phase * len(phases_s) < 3:
        return None
    in_logs = _falls(reference) and all(map(_is_positive, recordings))
    return Layout(min(baseline_s, phases_s[0]) * (baseline_s >= step_s), tuple(phases_s), per_phase, in_logs)


@lru_cache(maxsize=512)
def _is_positive(recording: Recording) -> bool:
    return not (recording.signal <= 0).any()


@lru_cache(maxsize=512)
def _has_hole(recording: Recording) -> bool:
    """Whether rows are missing for so long that a straight line would not stand in for them."""
    steps_s = np.diff(recording.time_s)
    return bool(steps_s.max() > max(4 * median(steps_s), LONGEST_HOLE * np.diff(recording.edges_s).min()))


def _falls(recording: Recording) -> bool:
    start, end = np.searchsorted(recording.time_s[:-1], recording.edges_s[:2])
    change = recording.signal[end] - recording.signal[start]
    return bool((change < 0).sum() > (change > 0).sum())


@lru_cache(maxsize=8)
def _windows(layout: Layout) -> tuple[Array, Array, Array]:
    """Each window's turn of the valve, and its start and end after that turn. They are short where it is fast."""
    marks = (np.arange(layout.per_phase + 1) / layout.per_phase) ** 1.5
    rows = [(0, -layout.baseline_s, 0.0)] * bool(layout.baseline_s) + [
        (turn, span_s * start, span_s * end)
        for turn, span_s in enumerate(layout.phases_s)
        for start, end in pairwise(marks)
    ]
    turns, starts_s, ends_s = np.array(rows).T
    return turns, starts_s, ends_s


@lru_cache(maxsize=8)
def _polynomials(layout: Layout) -> Array:
    """Windows x orders. White noise comes out equal in all orders, and slow disturbances in the first few."""
    turns, starts_s, ends_s = _windows(layout)
    middles_s = np.cumsum([0, *layout.phases_s])[turns.astype(int)] + (starts_s + ends_s) / 2
    roots = np.sqrt((ends_s - starts_s) / (ends_s - starts_s).sum())
    scaled = 2 * (middles_s - middles_s[0]) / np.ptp(middles_s) - 1
    basis = np.linalg.qr(roots[:, None] * np.polynomial.legendre.legvander(scaled, len(roots) - 1)).Q
    return np.asarray(roots[:, None] * basis[:, not layout.in_logs :])


def _on_polynomials(means: Array, layout: Layout) -> Array:
    return np.asarray(means.swapaxes(-1, -2) @ _polynomials(layout))


def _bounds_s(recording: Recording, layout: Layout) -> tuple[Array, Array]:
    turns, starts_s, ends_s = _windows(layout)
    turned_s = np.array(recording.edges_s)[turns.astype(int)]
    return turned_s + starts_s, turned_s + ends_s


def _signal(recording: Recording, layout: Layout) -> Array:
    """With short gaps bridged."""
    signal = np.where(np.isfinite(recording.signal), recording.signal, np.nan)
    signal = np.log(signal) if layout.in_logs else signal
    missing = np.isnan(signal)
    for channel in np.flatnonzero(missing.any(axis=0) & (missing.mean(axis=0) <= MOST_MISSING)):
        known = ~missing[:, channel]
        signal[:, channel] = np.interp(recording.time_s, recording.time_s[known], signal[known, channel])
    return np.asarray(signal)


def _at(time_s: Array, values: Array, at_s: Array) -> Array:
    """Interpolated along the first axis, and held beyond the ends."""
    place = np.interp(at_s, time_s, np.arange(len(time_s)))
    before = np.minimum(place.astype(int), len(time_s) - 2)
    return np.asarray(values[before] + (place - before)[..., None] * (values[before + 1] - values[before]))


def _window_means(recording: Recording, layout: Layout) -> Array:
    time_s, signal = recording.time_s, _signal(recording, layout)
    first, signal = signal[0], signal - signal[0]
    area = np.zeros_like(signal)
    np.cumsum((signal[1:] + signal[:-1]) * (np.diff(time_s)[:, None] / 2), axis=0, out=area[1:])
    starts_s, ends_s = (np.clip(bound_s, time_s[0], time_s[-1]) for bound_s in _bounds_s(recording, layout))
    swept = _at(time_s, area, ends_s) - _at(time_s, area, starts_s)
    return np.asarray(first + swept / np.maximum(ends_s - starts_s, 1e-9)[:, None])


@lru_cache(maxsize=4)
def _nuisances(reference: Recording, layout: Layout) -> tuple[Array, Array]:
    time_s, signal = reference.time_s, np.nan_to_num(_signal(reference, layout))
    starts_s, ends_s = _bounds_s(reference, layout)
    means = _window_means(reference, layout)
    height = np.linalg.norm(np.nan_to_num(_on_polynomials(means - means[0], layout)), axis=1)
    # Second differences hold six times the variance of white noise, and their median size is 0.67 of their spread.
    white = median(np.abs(np.diff(signal, 2, axis=0)).T) / (0.67 * np.sqrt(6))
    samples = (ends_s - starts_s).sum() * (len(time_s) - 1) / (time_s[-1] - time_s[0])
    shares = np.maximum(TREND_SD * FADING ** np.arange(len(starts_s) - 1), LEAST_SD)
    shares = np.append(LEVEL_SD, shares) if layout.in_logs else shares
    noise_sd = np.hypot(np.outer(height + 0.05 * median(height), shares), white[:, None] / np.sqrt(samples))

    def slopes(curve: Array, delay_s: Array | float) -> Array:
        rise = _at(time_s, curve, ends_s - delay_s) - _at(time_s, curve, starts_s - delay_s)
        return np.asarray(rise / (ends_s - starts_s)[:, None])

    # A turn that is noted at the wrong time moves its own windows. One that comes at the wrong time moves all
    # that it brings about, which for a linear sensor is one step response.
    turns = _windows(layout)[0]
    noted = slopes(signal, 0.0) * (turns == np.arange(len(layout.phases_s))[:, None])[:, :, None]
    delays_s = np.array(reference.edges_s[: len(layout.phases_s)]) - reference.edges_s[0]
    step = _step_response(time_s, signal, reference.edges_s[0], delays_s)
    came = slopes(step, delays_s[:, None])
    # And each exposure may be weaker than the last, as the headspace settles or the vial is used up.
    steps = _at(time_s, step, (starts_s + ends_s) / 2 - delays_s[:, None])
    exposures = steps[2::2][: len(steps[3::2])] - steps[3::2]
    return noise_sd, _on_polynomials(np.concatenate([noted, came, exposures]), layout)


def _step_response(time_s: Array, signal: Array, first_s: float, delays_s: Array) -> Array:
    """What the signal would have done had the valve stayed on the sample. Each pass gets one phase further."""
    response = signal = np.where(
        time_s[:, None] < first_s, 0.0, signal - _at(time_s, signal, np.array(first_s))
    )
    signs = (-1.0) ** np.arange(1, len(delays_s))
    for _ in delays_s[1:]:
        response = signal - np.tensordot(signs, _at(time_s, response, time_s - delays_s[1:, None]), 1)
    return np.asarray(response)
