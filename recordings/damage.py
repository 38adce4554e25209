"""Finding what in a signal cannot be real: stray samples, lost rows, and frozen or saturated channels."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from aromatwin.common.arrays import Array, Indices, Mask
from aromatwin.recordings.edges import middle
from aromatwin.recordings.recording import Recording

SEARCHED_ROWS = 50_000
"""Features come from the end of a log, so a long one is searched and checked there."""
STUCK_S = 1.5
"""A live channel that holds one exact value for this long has to have glided into it."""
STUCK_SAMPLES = 8
MOSTLY = 0.85
"""Holding one value for this share of two or more exposures is no better than holding it throughout."""
HOLE_S = 0.25
"""A longer hole in the rows, and of over three of them, could hide the half second after a turn."""
TURN_S = 0.5
SPIKE = 0.05
"""Of a channel's range: a smaller jump and back is noise."""
NO_VALUE = (
    -99999,
    -9999.9,
    -9999,
    -999.9,
    -999,
    -200,
    -127,
    -99,
    -1,
    999.9,
    9999,
    99999,
    -32768,
    32767,
    65535,
)
"""What loggers write for a value that they could not read."""


def faulty_channels(recording: Recording) -> tuple[int, ...]:
    """Channels with gaps, and those that are frozen or saturated."""
    gappy = np.flatnonzero(~np.isfinite(recording.signal).all(axis=0)).tolist()
    return tuple(sorted({*gappy, *stuck_channels(recording)}))


def stuck_channels(recording: Recording) -> tuple[int, ...]:
    """Channels that are frozen or saturated. Gaps are passed over."""
    first = int(np.searchsorted(recording.time_s, recording.edges_s[0])) if recording.edges_s else 0
    first = max(min(first, len(recording.time_s) - 2), len(recording.time_s) - SEARCHED_ROWS, 0)
    time_s, signal = recording.time_s[first:], recording.signal[first:]
    if len(time_s) < 2:
        return ()
    repeats = (signal[1:] == signal[:-1]).sum(axis=0)
    stuck = np.fmax.reduce(signal) == np.fmin.reduce(signal)
    samples = max(round(STUCK_S * (len(time_s) - 1) / (time_s[-1] - time_s[0])), STUCK_SAMPLES)
    for channel in np.flatnonzero(~stuck & (repeats >= samples)).tolist():
        known = np.isfinite(values := signal[:, channel])
        turns = np.searchsorted(time_s[known], recording.edges_s)
        values = values[known]
        stuck[channel] = (
            _sticks(values, samples) or _ignores_valve(values, turns) or _mostly_held(values, turns)
        )
    return tuple(np.flatnonzero(stuck).tolist())


def stray_samples(signal: Array) -> Mask:
    """Marks for no value that lie far from the others, spikes of one or two samples, and a cut last number."""
    stray = np.zeros(signal.shape, bool)
    lowest, highest = np.fmin.reduce(signal), np.fmax.reduce(signal)
    for channel, ends in enumerate(zip(lowest.tolist(), highest.tolist(), strict=True)):
        if ends[0] in NO_VALUE or ends[1] in NO_VALUE:
            stray[:, channel] = no_values(signal[:, channel])
    if len(signal) < 8:
        return stray
    steps = np.diff(np.where(stray, np.nan, signal), axis=0)
    steps[np.isnan(steps)] = 0
    floor = 10 * middle(np.abs(steps))
    stray[-1, -1] |= _is_cut(signal[-8:, -1], floor[-1])
    # Most channels have large steps, at the turns, but none that is followed by a large one back.
    ups, downs = steps > floor, steps < -floor
    backs = [(ups[:-gap] & downs[gap:]) | (downs[:-gap] & ups[gap:]) for gap in (1, 2)]
    for channel in np.flatnonzero(backs[0].any(axis=0) | backs[1].any(axis=0)).tolist():
        values = signal[np.isfinite(signal[:, channel]) & ~stray[:, channel], channel]
        low, high = np.sort(values)[[len(values) // 20, -1 - len(values) // 20]]
        least = max(floor[channel], SPIKE * (high - low))
        stray[:, channel] |= _spikes(steps[:, channel], least, abs(high))
    return stray


def no_values(values: Array) -> Mask:
    """Where a logger's mark for no value stands, as far from the others as they spread, and further."""
    marked = np.isin(values, NO_VALUE)
    if not len(others := values[~marked & np.isfinite(values)]):
        return marked & (np.abs(values) > 900)
    reach = max(np.ptp(others), 0.5 * np.abs(others).max())
    far = (values < others.min() - reach) | (values > others.max() + reach)
    # A signal may pass through a small one, but then it is not alone on its side of zero.
    return np.asarray(marked & (far | ((values < 0) & (others.min() > 1))))


def holes(time_s: Array) -> Indices:
    """The rows after which rows were lost."""
    steps = np.diff(time_s)
    return (
        np.flatnonzero(steps > max(HOLE_S, 3.5 * float(middle(steps))))
        if len(steps)
        else steps.astype(np.intp)
    )


def mended(recording: Recording) -> Recording:
    """With gaps of one or two samples bridged, except where a turn makes the signal bend."""
    time_s, signal = recording.time_s[-SEARCHED_ROWS:], recording.signal[-SEARCHED_ROWS:]
    if not (gaps := np.isnan(signal)).any():
        return recording
    padded = np.pad(gaps, ((1, 1), (0, 0)))
    long = np.pad(padded[:-2] & gaps & padded[2:], ((1, 1), (0, 0)))
    short = gaps & ~(long[:-2] | long[1:-1] | long[2:])
    for first, last in np.searchsorted(time_s, np.add.outer(recording.edges_s, [0, TURN_S])).tolist():
        short[max(first - 1, 0) : last + 1] = False
    whole = recording.signal.copy()
    whole[-len(signal) :][short] = without_gaps(time_s, signal)[short]
    return replace(recording, signal=whole)


def without_gaps(time_s: Array, signal: Array) -> Array:
    """With a straight line across each gap. A channel that is all gaps stays so."""
    known = np.isfinite(signal)
    if len(gappy := np.flatnonzero(~known.all(axis=0) & known.any(axis=0))):
        signal = signal.copy()
    for channel in gappy:
        signal[:, channel] = np.interp(time_s, time_s[known[:, channel]], signal[known[:, channel], channel])
    return signal


def _is_cut(last: Array, floor: float) -> bool:
    """A file that ends within a number lacks its last digits, as in 98 for 980."""
    *before, final = np.abs(np.diff(last))
    return bool(abs(last[-1]) < 0.11 * abs(last[-2]) and final > floor + 10 * max(before))


def _spikes(steps: Array, floor: float, level: float) -> Mask:
    """A jump out and a jump back, each far larger than the steps beside them, and than a coarse sensor's."""
    found, sizes = np.zeros(len(steps) + 1, bool), np.abs(steps)
    beside, finest = np.pad(sizes, 1), sizes[sizes > 0].min(initial=np.inf)
    for samples in (1, 2):
        out, back = steps[:-samples], steps[samples:]
        around = np.maximum(beside[: -samples - 2], beside[samples + 2 :])
        jumps = np.minimum(np.abs(out), np.abs(back)) * (out * back < 0)
        for first in np.flatnonzero(jumps > floor + 3 * around).tolist():
            lone = np.count_nonzero(sizes) <= 4 and jumps[first] > 0.5 * level
            if lone or jumps[first] > 8 * finest:
                found[first + 1 : first + 1 + samples] = True
    return found


def _sticks(values: Array, samples: int) -> bool:
    """A coarse or noiseless sensor also has plateaus, but it reaches them by its smallest steps."""
    steps = np.abs(np.diff(values))
    moves = np.flatnonzero(steps)
    long_holds = np.diff(moves, append=len(steps)) - 1 >= samples
    # The step onto a clipped plateau can be of any size, so those before it say where the curve was heading.
    near, far, farther = (np.pad(steps, (back, 0))[moves] for back in (1, 2, 3))
    if not _is_coarse(values):
        return moves[0] >= samples or bool(
            (np.maximum(near, steps[moves])[long_holds] > 1e-7 * np.ptp(values)).any()
        )
    # With coarse values, a fast sensor can truly settle within two or three samples.
    smallest = 2.5 * steps[moves].min()
    heading = near * (near / np.maximum(np.maximum(near, far), smallest)) ** 2 * (far * farther > 0)
    return bool((heading[long_holds] > smallest).any())


def _mostly_held(values: Array, turns: Indices) -> bool:
    """Frozen just after the first turn, or until just before the end: too few steps are left to judge them by."""
    holds = np.diff(np.flatnonzero(np.diff(values)), prepend=-1, append=len(values) - 1)
    return len(turns) >= 4 and bool(holds.max() > MOSTLY * len(values))


def _is_coarse(values: Array) -> bool:
    """Whether the values are few, or lie on a grid."""
    gaps = np.diff(np.unique(values))
    multiples = gaps / gaps.min()
    return len(gaps) < 12 or bool((np.abs(multiples - multiples.round()) < 0.1).all())


def _ignores_valve(values: Array, turns: Indices) -> bool:
    """Flat from one valve turn to the next, although at other times it moves by many of its steps."""
    steps = np.abs(np.diff(values))
    phases = np.split(values, turns)[1:]
    # The last value of one phase leads into the next, or a fast sensor's one step would fall between them.
    flat = any(len(now) > 1 and (now == before[-1]).all() for before, now in pairwise(phases) if len(before))
    return flat and bool(np.ptp(values) > 20 * steps[steps > 0].min())
