"""The kinks that a valve's turns leave in a signal."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.arrays import Array

MIN_ROWS = 12
MAX_TURNS = 400
FIT_POINTS = 60
JUMP_ROWS, JUMP_GAIN = 20, 3
"""A jump is taken out only among this many rows, and if the turn then fits this many times better."""
FAINT = 0.04
"""Of the steepest slope in its direction: anything fainter is no turn."""
BESIDE = (0.1, 0.3, 0.55)
STEEP = 0.4
"""A turn is where the slope first reaches this share of the steepest that follows."""

Run = tuple[int, int, float]
"""Where slopes of one direction begin and end, and the steepest of them."""


def edges_from_flag(time_s: Array, sampling: NDArray[np.bool_]) -> tuple[float, ...]:
    """Each turn is the time of the first row with the new flag. A peak already under way is left out."""
    turns = np.flatnonzero(sampling[1:] != sampling[:-1]) + 1
    return tuple(time_s[turns[1:] if sampling[:1].any() else turns].tolist())


class Kink(NamedTuple):
    """Where the trace turns, to within the width of a slope."""

    row: int
    """0 for a slope that is already steep where the log begins."""
    up: bool
    slope: float
    """The steepest that follows it."""


def shared_trace(signal: Array, width: int) -> tuple[Array, float] | None:
    """One trace that goes the way of most channels, with no say for dead ones, and its noise. There are no gaps."""
    live = signal[:, np.ptp(signal, axis=0) > 0] if len(signal) >= max(4 * width, MIN_ROWS) else signal[:, :0]
    if not live.size:
        return None
    live = live - live.mean(axis=0)
    slopes = slope_of(live, width)
    # Uncentred here and centred below, so that a steady ramp, such as a row counter, has no say either.
    spread = np.maximum(np.sqrt((slopes**2).mean(axis=0)), 1e-9 * np.ptp(live, axis=0))
    slopes -= slopes.mean(axis=0)
    noise, rounding = white_noise(live), _rounding(live)
    scale = np.maximum(1 - 2 / width * (np.maximum(noise, rounding) / spread) ** 2, 0.01) / spread
    # A channel that only flickers between two or three values has nothing to say, however many flicker with it.
    scale *= np.minimum(np.ptp(live, axis=0) / np.maximum(20 * rounding, 1e-300), 1) ** 2
    loading = (
        np.linalg.svd(slopes * scale, full_matrices=False)[2][0]
        if len(slopes) < len(scale)
        else (np.linalg.eigh((slopes * scale).T @ (slopes * scale))[1][:, -1])
    )
    trace: Array = live @ (loading * scale)
    trace_noise = max(float(white_noise(trace)), float(np.linalg.norm(rounding * loading * scale)))
    return trace if loading.sum() > 0 else -trace, trace_noise


def kinks(trace: Array, width: int, noise: float) -> list[list[Kink]]:
    """Turns that go up and down by turns: all that stand out of the noise, and then only the bold ones.

    Each is judged beside its neighbours and not beside the largest, since peaks shrink as a vial is used up.
    """
    slope = slope_of(trace, width)
    floor = 5 * noise * np.sqrt(2 / width)
    steep = np.flatnonzero(
        (slope > max(FAINT * slope.max(), floor)) | (slope < min(FAINT * slope.min(), -floor))
    )
    starts = np.flatnonzero(np.diff((slope[steep] > 0).astype(int), prepend=-1))
    if not 0 < len(starts) <= 4 * MAX_TURNS:
        return []
    ends = [*(steep[starts[1:] - 1] + 1).tolist(), int(steep[-1]) + 1]
    heights = np.maximum.reduceat(np.abs(slope[steep]), starts).tolist()
    runs = [*zip(steep[starts].tolist(), ends, heights, strict=True)]
    found: list[list[Kink]] = []
    for share in BESIDE:
        runs = _without_faint(runs, share)
        if not found or len(runs) < len(found[-1]):
            found.append([_kink(slope, *run, width) for run in runs])
    return found


def placed_s(time_s: Array, trace: Array, near_s: Sequence[float], width: int) -> tuple[float, ...]:
    """The turns, placed between the rows. At 20 Hz one row is worth a tenth of the first slope."""
    rows = np.searchsorted(time_s, near_s).clip(0, len(time_s) - 1).tolist()
    # The fit has six unknowns, so a slow log lends it more rows, as far as its turns allow.
    reach = max(2 * width, min(int(np.diff(rows).min(initial=99)) // 2, 4), 3)

    def place_s(row: int) -> float:
        found_s = _kink_s(time_s, trace, row, reach)
        # A slow film shows its turn late, at the edge of the rows that were fitted.
        moved = min(int(np.searchsorted(time_s, found_s)), len(time_s) - 1)
        return _kink_s(time_s, trace, moved, reach) if 2 * abs(moved - row) > reach else found_s

    return tuple(place_s(row) if row else float(time_s[0]) for row in rows)


def within_flags(time_s: Array, flagged_s: Sequence[float], guesses_s: Sequence[float]) -> tuple[float, ...]:
    """A turn fell between the first row with the new flag and the row before it."""
    before_s = time_s[np.maximum(np.searchsorted(time_s, flagged_s) - 1, 0)]
    return tuple(np.clip(guesses_s, before_s, flagged_s).tolist())


def middle(values: Array) -> Array:
    """The median along the first axis, or the upper of the middle two: five times as fast on a short log."""
    return np.asarray(np.sort(values.T)[..., len(values) // 2])


def white_noise(values: Array) -> Array:
    """Each channel's standard deviation from row to row, whatever its peaks and its drift."""
    # The median second difference of white noise is 1.65 standard deviations.
    return np.asarray(middle(np.abs(np.diff(values, 2, axis=0))) / 1.65)


def slope_of(values: Array, width: int) -> Array:
    """The mean of the next `width` rows less the mean of the last. Row i stands for row i + width."""
    total = np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0)])
    return np.asarray((total[2 * width :] - 2 * total[width:-width] + total[: -2 * width]) / width)


def _rounding(values: Array) -> Array:
    """The error of channels so coarse that most rows repeat the last, which shows no noise from row to row."""
    steps = np.abs(np.diff(values[:5000], axis=0))
    # A valve's own column, or a noiseless square wave, has few steps and is exact.
    moves = np.count_nonzero(steps, axis=0)
    if not (coarse := (2 * moves < len(steps)) & (moves > 20)).any():
        return np.zeros(values.shape[1])
    smallest = np.where(steps > 0, steps, np.inf).min(axis=0)
    return np.asarray(np.where(coarse, smallest, 0.0) / np.sqrt(12))


def _without_faint(runs: list[Run], share: float) -> list[Run]:
    """Drop slopes below this share of the next one either side that goes their way, faintest first."""
    while len(runs) > 2:
        heights = np.array([0, 0, *(run[2] for run in runs), 0, 0])
        beside = heights[2:-2] / np.maximum(np.maximum(heights[:-4], heights[4:]), 1e-300)
        if beside[at := int(beside.argmin())] >= share:
            break
        if 0 < at < len(runs) - 1:
            before, after = runs[at - 1], runs[at + 1]
            runs = [*runs[: at - 1], (before[0], after[1], max(before[2], after[2])), *runs[at + 2 :]]
        else:
            runs = runs[:-1] if at else runs[1:]
    return runs


def _kink(slope: Array, start: int, end: int, height: float, width: int) -> Kink:
    up = bool(slope[start] > 0)
    own = slope[start:end] * (1 if up else -1)
    top = int(own.argmax())
    # A bump of the baseline may be as steep, but a lull parts it from the turn.
    lulls = np.flatnonzero(own[:top] < FAINT * height)
    since = int(lulls[-1]) if len(lulls) else 0
    row = start + since + int((own[since:] >= STEEP * height).argmax())
    return Kink(row + width - 1 if row else 0, up, height)


def _kink_s(time_s: Array, trace: Array, row: int, reach: int) -> float:
    """A valve can jolt the signal as it turns, and a jump that is left in draws the turn several rows off."""
    rows = slice(max(row - reach, 0), row + reach + reach // 2 + 1)
    t, y = time_s[rows] - time_s[row], trace[rows]
    start_s, left = _fitted_kink(t, y)
    if len(y) >= JUMP_ROWS and (smooth := _without_jump(y)) is not None:
        other_s, other_left = _fitted_kink(t, smooth)
        start_s = other_s if other_left < left / JUMP_GAIN else start_s
    return float(time_s[row] + start_s)


def _without_jump(values: Array) -> Array | None:
    """Less the one step that stands out most from those on both sides of it, if any stands out of the noise."""
    steps = np.diff(values)
    over_last, over_next = steps[1:-1] - steps[:-2], steps[1:-1] - steps[2:]
    sizes = np.minimum(np.abs(over_last), np.abs(over_next)) * (over_last * over_next > 0)
    if sizes[at := int(sizes.argmax())] <= 6 * middle(np.abs(over_last)):
        return None
    return np.append(values[: at + 2], values[at + 2 :] - (over_last[at] + over_next[at]) / 2)


def _fitted_kink(t: Array, y: Array) -> tuple[float, float]:
    """Where a straight line best gives way to a step seen through two lags, and the sum of squares that is left.

    The lags are the tubing's and the film's. One alone puts the turn about 0.1 s late, which changes a slope over
    the first 0.5 s by a quarter.
    """
    if (binned := len(t) // FIT_POINTS) > 1:
        t, y = (
            values[: len(values) // binned * binned].reshape(-1, binned).mean(axis=1) for values in (t, y)
        )
    span_s = t[-1] - t[0]
    grid = tuple((t / span_s).round(4).tolist())
    best, spacing = 0.75 * (grid[0] + grid[-1]) / 2, 0.75 / 30
    for starts, lags in ((31, 14), (9, 40), (9, 40)):
        tried, shapes, bend, weights, line = _responses(grid, round(best, 6), spacing, starts, lags)
        overlap = shapes @ y
        explained = ((overlap[:, :, None] - overlap[:, None, :]) ** 2 * weights).max(axis=(1, 2))
        explained += (bend @ y) ** 2
        best, spacing = float(tried[explained.argmax()]), spacing / 4
    return best * span_s, float(((y - line @ (y @ line)) ** 2).sum() - explained.max())


@lru_cache(maxsize=128)
def _responses(
    grid: Sequence[float], middle: float, spacing: float, starts: int, count: int
) -> tuple[Array, ...]:
    """The shapes to fit on these rows. They are the slow part, and are the same for most turns of most logs."""
    t, tried = np.array(grid), middle + spacing * (np.arange(starts) - starts // 2)
    lags = np.geomspace(0.003, 5, count)[:, None]
    line = np.linalg.qr(np.column_stack([np.ones_like(t), t]))[0]
    since = np.maximum(t - tried[:, None, None], 0)
    # By start, lag and row. The difference of two lags' shapes is the response through both.
    shapes, bend = (each - each @ line @ line.T for each in (np.expm1(-since / lags) * lags, since**2))
    # The bend takes up the slower processes.
    bend /= np.linalg.norm(bend, axis=-1, keepdims=True) + 1e-30
    shapes -= (shapes * bend).sum(axis=-1, keepdims=True) * bend
    gram = shapes @ shapes.mT
    own = np.diagonal(gram, axis1=1, axis2=2)
    size = own[:, :, None] + own[:, None, :] - 2 * gram
    return tried, shapes, bend[:, 0], 1 / (size + 1e-12 * own.max() + 1e-30), line
