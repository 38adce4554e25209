"""Recordings of any rate, brought onto one short grid of times since the valve's turns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.arrays import Array
from aromatwin.common.errors import UserError
from aromatwin.recordings.recording import Recording
from aromatwin.twin.fitting.source import Measurement

MAX_TURNS = 8
PHASE_SHARES = (np.arange(1, 17) / 16) ** 2
"""Points crowd after each turn, where the signal is fastest."""
TIMING_TOLERANCE = 0.2
MAX_ODD_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Curves:
    turns_s: Array
    """From the first. Empty where there is no cycle, and each curve is one level."""
    time_s: Array
    """From the first turn."""
    signal: Array
    """Channels x readings x times. NaN where a channel failed."""
    rest: Array
    """Channels x readings: the signal before the first turn, or 0 where there is no cycle."""
    steady: bool = False
    """Whether these are the sensor's own levels, on an unknown baseline, and not heights above it."""

    def only(self, readings: NDArray[np.bool_]) -> "Curves":
        return replace(self, signal=self.signal[:, readings], rest=self.rest[:, readings])


def of_one_protocol(measurements: Sequence[Measurement], path: Path) -> tuple[list[Measurement], list[str]]:
    """Each cut to the same first few peaks; and a sentence for each that is left out for its valve's timing."""
    if not measurements:
        return [], []
    counts = [2 * len(each.recording.exposures_s) for each in measurements]
    turns = min(MAX_TURNS, *counts)
    cut = [replace(each, recording=_first(each.recording, turns)) for each in measurements]
    phases_s = np.diff([each.recording.edges_s for each in cut])
    usual_s = np.median(phases_s, axis=0)
    odd = {
        row: f"in {cut[row].label}, the valve {'purges' if phase % 2 else 'samples'} for "
        f"{phases_s[row, phase]:.3g} s, against {usual_s[phase]:.3g} s in most recordings"
        for row, phase in np.argwhere(np.abs(phases_s - usual_s) > TIMING_TOLERANCE * usual_s)[::-1].tolist()
    }
    remedy = "Keep to one protocol, or mark the valve's state in a column of the log."
    if len(odd) > MAX_ODD_SHARE * len(cut):
        raise UserError(f"{path}: {odd[min(odd)]}. {remedy}")
    kept = [each for row, each in enumerate(cut) if row not in odd]
    return kept, [f"One reading was left out: {odd[row]}. {remedy}" for row in sorted(odd)]


def curves_of(recordings: Sequence[Recording], heights: bool = False, shares: Array = PHASE_SHARES) -> Curves:
    """With a point at each of `shares` of every phase."""
    if not recordings[0].edges_s:
        # Late in a recording, by when the sensor has had the longest to settle.
        tails = (np.ma.masked_invalid(each.signal[2 * len(each.signal) // 3 :]) for each in recordings)
        levels = np.stack([tail.mean(axis=0).filled(np.nan) for tail in tails], axis=1)[:, :, None]
        return Curves(np.zeros(0), np.zeros(1), levels, np.zeros(levels.shape[:2]), steady=not heights)
    bounds_s = np.array([(*recording.edges_s, recording.time_s[-1]) for recording in recordings])
    phases_s = np.diff(bounds_s)
    usual_s = np.median(phases_s, axis=0).clip(0)
    turns_s = np.concatenate([[0], np.cumsum(usual_s)[:-1]])
    since_s = usual_s[:, None] * shares
    signal = [
        _at(each, np.minimum(own_s[:-1, None] + since_s, own_s[1:, None]).ravel())
        for each, own_s in zip(recordings, bounds_s, strict=True)
    ]
    rest = [_rest(recording) for recording in recordings]
    return Curves(
        turns_s, (turns_s[:, None] + since_s).ravel(), np.stack(signal, axis=1), np.stack(rest, axis=1)
    )


def _first(recording: Recording, turns: int) -> Recording:
    edges_s = recording.edges_s
    if not turns or len(edges_s) == turns:
        return replace(recording, edges_s=edges_s[:turns])
    end = int(np.searchsorted(recording.time_s, edges_s[turns])) + 1
    return replace(
        recording, time_s=recording.time_s[:end], signal=recording.signal[:end], edges_s=edges_s[:turns]
    )


def _at(recording: Recording, time_s: Array) -> Array:
    """Channels x times. A few missing samples are bridged; a channel that lacks a tenth is left out."""
    values = np.full((len(recording.channels), len(time_s)), np.nan)
    for row, channel in zip(values, recording.signal.T, strict=True):
        if (there := np.isfinite(channel)).mean() > 0.9:
            row[:] = np.interp(time_s, recording.time_s[there], channel[there])
    return values


def _rest(recording: Recording) -> Array:
    """Shortly before the first turn, since a turn that was found in the signal may be a little late."""
    first_s, second_s = recording.edges_s[:2]
    before_s = first_s - (second_s - first_s) * np.linspace(0.02, 0.08, 13)
    return np.asarray(_at(recording, before_s).mean(axis=1))
