"""Whether a signal shows exposures, and when the valve turned: the one finder, for files and live sensors.

Turns begin with one to the sample, and then alternate.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.arrays import Array
from aromatwin.recordings.damage import SEARCHED_ROWS, without_gaps
from aromatwin.recordings.edges import (
    MAX_TURNS,
    Kink,
    kinks,
    middle,
    placed_s,
    shared_trace,
    slope_of,
    within_flags,
)
from aromatwin.recordings.recording import Sniff

FITTED_ROWS = 1_000
PLACED_TURNS = 12
"""Features come from the last peaks, so only their turns are placed between the rows."""
SLOPES_PER_PHASE = 30
PLAUSIBLE, CERTAIN = 0.97, 0.999
"""Shares of the signal's variation that exposures must explain."""
SHARP = 7
"""How many times more a trace bends at a turn than between turns."""
IN_TIME = {3: (1.25, 1.1), 4: (1.4, 1.15), 5: (2.0, 1.4)}
"""By the number of peaks, how far their lengths and their periods may differ: wandering seldom keeps time for long."""
SHORTEST_S = 1.5
"""Anything shorter is a flicker."""
PUNCTUAL_S = 0.04
PHASE_TOLERANCE = 0.1
CALM = 0.03
RECOVERY = (0.15, 2.5)
"""Shares of a peak's height: the most that its baseline wanders, and how far its purge goes back."""
LAGS = np.array([0.03, 0.1, 0.3, 1.0])
"""Time constants that a response may mix, as shares of one exposure."""

Turns = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class SharedSignal:
    """What the channels share, on evenly spaced rows."""

    time_s: Array
    signal: Array
    values: Array
    noise: float

    @classmethod
    def of(cls, time_s: Array, signal: Array) -> "SharedSignal | None":
        """Of the latest rows, so that a long log costs no more than a short one. None if nothing moves."""
        time_s, signal = time_s[-SEARCHED_ROWS:], signal[-SEARCHED_ROWS:]
        signal = without_gaps(time_s, signal[:, np.isfinite(signal).any(axis=0)])
        if len(time_s) > 2 and (steps := np.diff(time_s)).max() > 2.5 * (step_s := float(middle(steps))):
            # The jump across lost rows would look like a turn.
            even_s = np.linspace(
                time_s[0], time_s[-1], min(round(np.ptp(time_s) / step_s) + 1, 4 * len(time_s))
            )
            time_s, signal = even_s, np.array([np.interp(even_s, time_s, one) for one in signal.T]).T
        shared = shared_trace(signal, min(max(len(time_s) // 100, 1), 50)) if signal.size else None
        return None if shared is None else cls(time_s, signal, *shared)

    def kinks(self) -> Iterator[tuple[list[Kink], int]]:
        """At several widths of slope: a narrow one places a sharp kink best, and a wide one sees through noise."""
        for width in sorted({max(len(self.values) // parts, 1) for parts in (2000, 500, 125, 50)}):
            yield from (
                (found, width) for found in kinks(self.values, width, self.noise) if len(found) <= MAX_TURNS
            )

    def at_s(self, found: Sequence[Kink]) -> Turns:
        return tuple(self.time_s[[kink.row for kink in found]].tolist())

    def placed(self, found: Sequence[Kink], width: int) -> Turns:
        """Placed with a width that follows from the peaks, so that the log's length has no bearing on it."""
        rows = [kink.row for kink in found]
        faintest = min(kink.slope for kink in found) / width
        clear = (20 * self.noise / faintest) ** (2 / 3)
        shortest = int(np.diff(rows).min())
        fitting = round(max(min(max(shortest / SLOPES_PER_PHASE, clear), shortest / 6), width / 2, 1))
        rough_s, blur = self.at_s(found), max(min(clear, fitting), 1)
        last_s = placed_s(self.time_s, self.values, rough_s[-PLACED_TURNS:], fitting)
        return rough_s[:-PLACED_TURNS] + _evened(last_s, blur * float(self.time_s[1] - self.time_s[0]))


def find_exposures(time_s: Array, signal: Array, sniff: Sniff | None, rising: bool | None = None) -> Turns:
    """The turns in a whole log; empty if its kinks are no more than its wandering.

    `rising` says which way most channels go on the sample. Without it, `sniff` or the log's start tells.
    """
    if (trace := SharedSignal.of(time_s, signal)) is None:
        return ()
    candidates = [
        (turns, width)
        for found, width in trace.kinks()
        if (turns := _from_sample(trace, found, sniff, rising))
    ]
    # The most peaks that stand up to a check; among equals, even ones, and then the width that suits their length.
    candidates.sort(
        key=lambda one: (-(len(one[0]) // 2), len(one[0]), not _are_even(one[0]), _misfit_of_width(*one))
    )
    for turns, width in candidates:
        if median(np.diff(trace.at_s(turns))[::2]) < min(SHORTEST_S, sniff.sample_s / 2 if sniff else np.inf):
            continue
        if _are_peaks(trace, turns, width) if len(turns) >= 4 else _is_lone_peak(trace, turns, width, sniff):
            return trace.placed(turns, width)
    return ()


def find_readings(time_s: Array, signal: Array, sniff: Sniff, rising: bool | None) -> Iterator[Turns]:
    """In a log that goes on and on: the turns of each run of exposures that keeps to the protocol."""
    if (trace := SharedSignal.of(time_s, signal)) is None:
        return
    yield from _on_time(trace, sniff, rising)
    # A module that zeroes itself, or a program that pauses, leaves a jump that outshines the turns.
    steps = np.abs(np.diff(trace.values))
    beside = np.maximum(np.pad(steps[1:], (0, 1)), np.pad(steps[:-1], (1, 0)))
    jumps = np.flatnonzero((steps > 8 * (beside + trace.noise)) & (steps > 0.02 * np.ptp(trace.values))) + 1
    if 0 < len(jumps) < 10:
        for part in map(slice, [0, *jumps], [*jumps, None]):
            if piece := SharedSignal.of(trace.time_s[part], trace.signal[part]):
                yield from _on_time(piece, sniff, rising)


def keeps_to(turns_s: Sequence[float], sniff: Sniff, slack_s: float) -> bool:
    """Whether one reading's turns lie as the protocol says."""
    phases_s = np.diff(sniff.edges_s)
    return bool((np.abs(np.diff(turns_s) - phases_s) <= PHASE_TOLERANCE * phases_s + slack_s).all())


def on_protocol(turns_s: Turns, sniff: Sniff, *, any_rate: bool = False) -> Turns:
    """Where the last peaks keep to the protocol, all their turns fix its start better than each alone."""
    end = len(turns_s) // 2 * 2
    if (count := min(end, 2 * sniff.exposures)) < 2 + 2 * any_rate:
        return turns_s
    found, planned_s = np.array(turns_s[end - count : end]), np.array(sniff.edges_s[:count])
    per_s = np.polyfit(planned_s, found, 1)[0] if any_rate else 1.0
    fitted = per_s * planned_s + np.mean(found - per_s * planned_s)
    if np.abs(fitted - found).max() > PUNCTUAL_S * per_s:
        return turns_s
    return (*turns_s[: end - count], *fitted.tolist(), *turns_s[end:])


def sharpened(time_s: Array, signal: Array, flagged_s: Turns) -> Turns:
    """A logged valve turned somewhere between two rows, and the last peaks' slopes depend on where."""
    if len(last_s := flagged_s[-PLACED_TURNS:]) < 2:
        return flagged_s
    phase_s = float(np.diff(last_s).min())
    part = slice(*np.searchsorted(time_s, [last_s[0] - phase_s, last_s[-1] + phase_s]))
    if (trace := SharedSignal.of(time_s[part], signal[part])) is None:
        return flagged_s
    width = max(round(phase_s / SLOPES_PER_PHASE / (trace.time_s[1] - trace.time_s[0])), 1)
    exact_s = within_flags(time_s, last_s, placed_s(trace.time_s, trace.values, last_s, width))
    return flagged_s[:-PLACED_TURNS] + exact_s


def _on_time(trace: SharedSignal, sniff: Sniff, rising: bool | None) -> Iterator[Turns]:
    count, step_s = 2 * sniff.exposures, float(trace.time_s[1] - trace.time_s[0])
    runs = [
        (found[first : first + count], width)
        for found, width in trace.kinks()
        for first in range(len(found) - count + 1)
        if found[first].row and keeps_to(trace.at_s(found[first : first + count]), sniff, width * step_s)
    ]
    if rising is None and abs(sniff.purge_s / sniff.sample_s - 1) < 2.5 * PHASE_TOLERANCE:
        # Where sample and purge last alike, only a rest before them shows which is which.
        rested = [turns[0].up for turns, _ in runs if _follows_rest(trace, turns)]
        rising = rested[0] if rested else True
    runs.sort(key=lambda run: (round(trace.at_s(run[0])[0] / sniff.sample_s), _misfit_of_width(*run)))
    for turns, width in runs:
        if rising in (None, turns[0].up) and _shares(trace, turns).min() > 0.85:
            yield on_protocol(trace.placed(turns, width), sniff)


def _follows_rest(trace: SharedSignal, turns: list[Kink]) -> bool:
    """Whether the trace lay still before them for longer than a phase."""
    start, end = turns[0].row, turns[1].row
    before, height = (
        trace.values[max(3 * start - 2 * end, 0) : start],
        trace.values[end] - trace.values[start],
    )
    return bool(len(before) > 1.3 * (end - start) and np.ptp(before) < 0.2 * abs(height))


def _evened(turns_s: Turns, step_s: float) -> Turns:
    """Three or more peaks that repeat to within the error of a turn come from a timer, and place each other."""
    if len(turns_s) < 6:
        return turns_s
    found, rounds = np.array(turns_s), np.arange(len(turns_s)) // 2
    period_s = median([median(found[2 * apart :] - found[: -2 * apart]) / apart for apart in (1, 2)])
    even = rounds * period_s
    for kind in (0, 1):
        even[kind::2] += median((found - even)[kind::2])
    off_s = np.abs(even - found)
    return tuple(even.tolist()) if median(off_s) < step_s / 4 and off_s.max() < 1.5 * step_s else turns_s


def _misfit_of_width(turns: Sequence[Kink], width: int) -> float:
    return abs(math.log(width * SLOPES_PER_PHASE / max(turns[1].row - turns[0].row, 1)))


def _from_sample(
    trace: SharedSignal, found: list[Kink], sniff: Sniff | None, rising: bool | None
) -> list[Kink]:
    """From the first turn to the sample. A log may begin at rest, with an exposure, or in mid-cycle."""
    if rising is not None:
        first = int(found[0].up != rising)
    elif len(found) < 3:
        first = 0
    else:
        phases_s = np.diff(trace.at_s(found))
        whole = phases_s[1:] if not found[0].row and len(phases_s) > 2 else phases_s
        even_s, odd_s = (median(whole[(start + len(phases_s) - len(whole)) % 2 :: 2]) for start in (0, 1))
        fits = [
            sniff is not None and abs(one / sniff.sample_s - 1) < PHASE_TOLERANCE for one in (even_s, odd_s)
        ]
        if fits[0] != fits[1]:
            first = int(fits[1])
        elif found[0].row or _begins_at_rest(trace, found):
            first = 0
        elif max(even_s, odd_s) > 1.25 * min(even_s, odd_s):
            first = int(odd_s < even_s)
        else:
            first = int(not _begins_whole(trace, found))
    if not found[first:][:1] or (not found[first].row and not _begins_whole(trace, found)):
        first += 2
    turns = found[first:]
    # A last rise with no fall is an exposure that was cut short only if it is as bold as the one before.
    if len(turns) > 2 and len(turns) % 2 and turns[-1].slope < 0.5 * turns[-3].slope:
        turns = turns[:-1]
    return turns if len(turns) >= 2 else []


def _begins_at_rest(trace: SharedSignal, found: list[Kink]) -> bool:
    """Whether the first row lies beyond where the first purge ends, as a sensor's that has had time to recover."""
    start, top, back = trace.values[[0, found[1].row, found[2].row]]
    return bool((back - start) * np.sign(top - start) > 0.1 * abs(top - start)) and _begins_whole(
        trace, found
    )


def _begins_whole(trace: SharedSignal, found: list[Kink]) -> bool:
    """Whether a slope at the very start is that of a whole exposure, like the next."""
    if len(found) < 4:
        return True
    return found[1].row > 0.9 * (found[3].row - found[2].row) and found[0].slope > 0.7 * found[2].slope


def _are_peaks(trace: SharedSignal, turns: list[Kink], width: int) -> bool:
    """Each must look like a response. Together they must keep time, or stand far out of the wandering."""
    rows = np.array([kink.row for kink in turns])
    lengths, periods = np.diff(rows)[::2], np.diff(rows[::2])
    if lengths.min() < 2 or lengths.max() > 4 * lengths.min():
        return False
    # Ripples on the baseline are no exposures while something far larger follows them.
    if np.abs(np.diff(trace.values[rows]))[::2].max() < 0.15 * np.ptp(trace.values[rows[0] :]):
        return False
    regular = _are_even(turns)
    timed = len(lengths) > 2 and all(
        spans.max() <= slack * spans.min() + 2
        for spans, slack in zip((lengths, periods), IN_TIME[min(len(lengths), 5)], strict=True)
    )
    sharpness = _sharpness(trace, turns, width)
    if timed or (
        median(sharpness) > SHARP * (1 if regular else 2 if len(lengths) > 2 else 4)
        and sharpness.min() > SHARP / 2
    ):
        shares = _shares(trace, turns)
        if shares.min() > 0.8 and median(shares) > 0.93:
            return True
    return bool(regular and _explained(trace.time_s, trace.signal, trace.at_s(turns)) > PLAUSIBLE)


def _are_even(turns: list[Kink]) -> bool:
    lengths = np.diff([kink.row for kink in turns])[::2]
    return bool(lengths.max() <= 1.25 * lengths.min() + 2)


def _is_lone_peak(trace: SharedSignal, turns: list[Kink], width: int, sniff: Sniff | None) -> bool:
    """With no repeat to vouch for it, it must explain the channels, keep to the protocol or begin sharply."""
    start, end = turns[0].row, turns[1].row
    height, turns_s = trace.values[end] - trace.values[start], trace.at_s(turns)
    back = ((trace.values[end] - trace.values[end:]) * np.sign(height)).max()
    if start and abs(height) > 0.4 * np.ptp(trace.values) and back > RECOVERY[0] * abs(height):
        punctual = sniff and abs((turns_s[1] - turns_s[0]) / sniff.sample_s - 1) < PHASE_TOLERANCE
        if (punctual or _sharpness(trace, turns, width)[0] > 4 * SHARP) and _shares(trace, turns)[
            0
        ] > PLAUSIBLE:
            return True
    if _explained(trace.time_s, trace.signal, turns_s) < 0.85:
        return False
    # A sensor that merely warms up and drifts back can pass for a peak that has no baseline before it.
    needed = PLAUSIBLE if start > 0.05 * (end - start) else CERTAIN
    return _explained(trace.time_s, trace.signal, trace.placed(turns, width)) > needed


def _sharpness(trace: SharedSignal, turns: list[Kink], width: int) -> Array:
    """For each turn to the sample: how many times more the trace bends there than it does between turns."""
    rows, slope = [0, *(kink.row for kink in turns), len(trace.values)], slope_of(trace.values, width)
    bends = slope[width:] - slope[:-width]
    rests = [bends[(2 * since + until) // 3 : max(until - 3 * width, 0)] for since, until in pairwise(rows)]
    if len(rest := np.concatenate(rests)) < 5:
        return np.zeros(1)
    at_turns = [np.abs(bends[max(row - 2 * width, 0) : row + width]).max(initial=0) for row in rows[1:-1:2]]
    return np.asarray(at_turns / (np.sqrt(np.mean(rest**2)) + 1e-300))


def _shares(trace: SharedSignal, turns: list[Kink]) -> Array:
    """For each peak, how much of its rise above a straight baseline is a response to its two turns."""
    rows = [0, *(kink.row for kink in turns), len(trace.values)][-PLACED_TURNS * 4 - len(turns) % 2 - 2 :]
    shares = []
    for before, start, end, after in zip(rows[::2], rows[1::2], rows[2::2], rows[3::2], strict=False):
        part = np.arange(
            max(start - (end - start) // 2, (before + start) // 2), min(after, 3 * end - 2 * start)
        )
        part = part[:: len(part) // 150 + 1]
        since = np.maximum(part[:, None] - np.array([start, end]), 0) / max(end - start, 1)
        line: Array = np.vander(part - start, 2).astype(float)
        waves = -np.expm1(-since[:, :, None] / LAGS).reshape(len(part), -1)
        total, left = (
            float(_residuals(terms, trace.values[part])) for terms in (line, np.hstack([line, waves]))
        )
        noise = min(max(len(part) - 10, 0) * trace.noise**2, total / 4)
        shares.append(1 - max(left - noise, 0) / max(total - noise, 1e-300))
    return np.array(shares)


def _explained(time_s: Array, signal: Array, turns_s: tuple[float, ...]) -> float:
    """How well drift and lagged copies of the valve's square wave fit the channels that respond."""
    stride = len(time_s) // FITTED_ROWS + 1
    time_s, signal = time_s[::stride], signal[::stride]
    signal = signal[:, np.isfinite(signal).all(axis=0) & (signal != signal[0]).any(axis=0)]
    since = np.maximum(time_s[:, None] - turns_s, 0) / (turns_s[1] - turns_s[0])
    steps = -np.expm1(-since / LAGS[:, None, None])
    # Metal oxides recover at another pace than they respond, so the two kinds of turn are fitted apart.
    waves = [steps[..., first::2].sum(axis=2) for first in (0, 1)]
    drift = np.array([np.ones_like(time_s), time_s - time_s.mean()])
    total, left = (_residuals(terms.T, signal) for terms in (drift, np.vstack([drift, *waves])))
    shares = 1 - left / np.maximum(total, 1e-300)
    if len(turns_s) < 4:
        shares *= _is_peak(time_s, signal, turns_s)
    # Dead channels, and ones that log the room, may make up most of the array.
    return float(np.quantile(shares, 0.75, method="higher")) if signal.size else 0.0


def _is_peak(time_s: Array, signal: Array, turns_s: tuple[float, ...]) -> NDArray[np.bool_]:
    """By channel. A lone peak has no repeat to vouch for it, so it must leave a calm baseline and head back."""
    start, top = np.searchsorted(time_s, turns_s[:2]).clip(0, len(time_s) - 1)
    height = signal[top] - signal[start]
    back = ((signal[top] - signal[top:]) * np.sign(height)).max(axis=0)
    calm = signal[: start + 1].std(axis=0) <= CALM * np.abs(height)
    return np.asarray(calm & (back > RECOVERY[0] * np.abs(height)) & (back < RECOVERY[1] * np.abs(height)))


def _residuals(terms: Array, signal: Array) -> Array:
    return np.asarray(((signal - terms @ np.linalg.lstsq(terms, signal)[0]) ** 2).sum(axis=0))
