"""The history's readings and the target's, made comparable: channels, units, damage, times and days."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aromatwin.common.arrays import Array, Indices, Mask
from aromatwin.common.errors import UserError
from aromatwin.control.blender import NOMINAL_CYCLE_S
from aromatwin.lab.tables.recordings import features_of, require_usable
from aromatwin.recordings.channels import ChannelMismatch
from aromatwin.recordings.damage import SEARCHED_ROWS
from aromatwin.recordings.features import Features, lined_up, other_scale, usual_sizes
from aromatwin.recordings.phrases import listed
from aromatwin.recordings.recording import Recording
from aromatwin.recordings.screening import screened
from aromatwin.recordings.series import longest_hole_s
from aromatwin.recordings.times import is_dated

NEW_DAY_S = 10 * 3600
"""After a longer pause the sensor counts as another day's."""
FEW_CHANNELS = 0.2


@dataclass(frozen=True, eq=False)
class DatedSignal:
    signal: Recording | Array
    conditions: dict[str, float]
    at_s: float
    day: int
    """0 is that of the history's last row."""


@dataclass(frozen=True, eq=False)
class Signals:
    """None stands for a row that gave nothing."""

    blends: list[DatedSignal | None]
    targets: list[DatedSignal | None]
    references: list[DatedSignal | None]
    times_s: Array
    """Of the history's rows."""
    notes: list[str]


def signals_of(parts: list[tuple[Path, Features]], when: tuple[Array, Indices] | None = None) -> Signals:
    """Of the history, the target and, if there is one, the table of reference blends.

    `when` gives the time and the day of every row, in place of what the tables show.
    """
    paths, found = zip(*parts, strict=True)
    ends = np.cumsum([len(one.values) for one in found])
    rows = [range(end - len(one.values), end) for one, end in zip(found, ends.tolist(), strict=True)]
    recordings: list[Recording] = []
    if all(one.logs for one in found):
        joint = features_of([log for one in found for log in one.logs])
        require_usable(found[1].logs, joint.troubles[ends[0] : ends[1]])
        values, channels, notes = joint.values, joint.channels, [*joint.notes]
        recordings = [*joint.recordings]
    else:
        alike = [features_of(one.logs) if one.logs else one for one in found]
        values = np.concatenate(
            [_lined_up(one, alike[0], path, paths[0]) for path, one in zip(paths, alike, strict=True)]
        )
        channels, notes = alike[0].channels, [note for one in alike for note in one.notes]
    notes += _without_other_scales(values, rows[0], rows[1], paths)
    swings = np.array([_swing(one) for one in recordings]) if recordings else None
    kept, dead = screened(values[: ends[0]], values[ends[0] :], channels, swings)
    known = np.isfinite(kept[rows[0]]).any(axis=0)
    if known.any() and not np.isfinite(kept[rows[1]])[:, known].any():
        reasons = [f"{paths[1]} has no value for any of the history's features.", *dead]
        raise UserError(" ".join([*reasons, "Measure the target again."]))
    for row, recording in enumerate(recordings):
        # Doing without a few channels of one reading costs less than doing without all the curves.
        if (gappy := _gappy_channels(recording)).any() and gappy.mean() <= FEW_CHANNELS:
            kept[row, gappy], recordings[row] = np.nan, _without(recording, gappy)
    if any(longest_hole_s(one) or _gappy_channels(one).any() for one in recordings):
        recordings = []
        notes.append("As some curves have holes, only the four features of each peak are compared.")
    at_s, days = when or _times(found)
    conditions = [dict(own) for one in found for own in one.conditions]
    readings: list[DatedSignal | None] = []
    for row, features in enumerate(kept):
        signal = _without(recordings[row], np.isnan(features).all(axis=1)) if recordings else features
        usable = np.isfinite(features).any()
        readings.append(
            DatedSignal(signal, conditions[row], float(at_s[row]), int(days[row])) if usable else None
        )
    notes += dead + _on_conditions(conditions[: ends[0]], conditions[ends[0] : ends[1]])
    if len(set(days)) > 1:
        notes.append(
            f"The readings are of {len(set(days))} days, and the sensor may have changed between them."
        )
    if not set(days[rows[1]]) & set(np.delete(days, rows[1])):
        notes.append(
            "No blend was read on the target's day. Give one with --reference, or read the target again."
        )
    return Signals(
        readings[: ends[0]], readings[ends[0] : ends[1]], readings[ends[1] :], at_s[: ends[0]], notes
    )


def _lined_up(given: Features, like: Features, path: Path, other: Path) -> Array:
    try:
        return lined_up(given, like)
    except ChannelMismatch as mismatch:
        raise UserError(f"{path} gives {given}, but {other} gives {like}: {mismatch}") from None


def _without_other_scales(values: Array, blends: range, targets: range, paths: tuple[Path, ...]) -> list[str]:
    """A target in another unit is refused, and a row is blanked."""
    usual, notes = usual_sizes(values[blends])[None, :, None], []
    for row in targets:
        if scale := other_scale(values[row], usual):
            raise UserError(
                f"{paths[1]} reads about {scale:g} times what the rows of {paths[0]} do, as if it were in another "
                "unit. Write the unit after each channel's name in both, as in ch1 (mV), and it is converted."
            )
    for row in blends if len(blends) > 3 else ():
        if scale := other_scale(values[row], usual):
            values[row] = np.nan
            notes.append(
                f"{paths[0].name}: row {row + 1} reads {scale:g} times the others, as if in another unit."
            )
    return notes


def _gappy_channels(recording: Recording) -> Mask:
    """Those whose peaks have gaps that could not be bridged. A steady level does not mind them."""
    gaps = np.isnan(recording.signal)
    return np.asarray(gaps.any(axis=0) & ~gaps.all(axis=0) & bool(recording.edges_s))


def _swing(recording: Recording) -> Array:
    """By channel, the range of the means of twenty stretches, which noise hardly widens."""
    signal = recording.signal[-SEARCHED_ROWS:]
    starts = np.unique(np.linspace(0, len(signal), 20, endpoint=False).astype(int))
    means = np.add.reduceat(signal, starts) / np.diff(starts, append=len(signal))[:, None]
    return np.asarray(np.fmax.reduce(means) - np.fmin.reduce(means))


def _without(recording: Recording, channels: Mask) -> Recording:
    return (
        replace(recording, signal=np.where(channels, np.nan, recording.signal))
        if channels.any()
        else recording
    )


def _times(found: tuple[Features, ...]) -> tuple[Array, Indices]:
    """On one clock, with the day of each. What has no time on it comes just before the history's first row."""
    history, *others = found
    usual_s = np.arange(len(history.values), dtype=np.float64) * NOMINAL_CYCLE_S
    first_s = usual_s if history.time_s is None else history.time_s
    times_s, before_s = [first_s], float(first_s.min())
    timed = history.time_s is not None
    for one in others:
        if timed and one.table and is_dated(first_s):
            one = one.beside(one.table, near_s=float(first_s[-1]))  # 01/02 may be either of two days.
        if timed and one.time_s is not None and is_dated(one.time_s) == is_dated(first_s):
            times_s.append(one.time_s)
            continue
        if len(times_s) > 1:  # A reference belongs beside its target.
            before_s = float(times_s[1].min())
        elif len(others) > 1:  # And a target that has one is of another day.
            before_s -= 2 * NEW_DAY_S
        timed = False
        times_s.append(before_s + np.arange(-len(one.values), 0) * NOMINAL_CYCLE_S)
    at_s = np.concatenate(times_s)
    order = np.argsort(at_s, kind="stable")
    days = np.empty(len(at_s), np.intp)
    days[order] = np.cumsum(np.diff(at_s[order], prepend=at_s.min()) > NEW_DAY_S) + 1
    # Rows that give only a date follow each other a usual cycle apart.
    ranks = np.arange(len(at_s)) - np.searchsorted(at_s[order], at_s[order])
    at_s[order] = np.maximum.accumulate(at_s[order] + ranks * NOMINAL_CYCLE_S * (at_s[order] % 86_400 == 0))
    return at_s - at_s.min(), np.where(days == days[len(first_s) - 1], 0, days)


def _on_conditions(blends: list[dict[str, float]], targets: list[dict[str, float]]) -> list[str]:
    ours, theirs = ({name for one in kind for name in one} for kind in (blends, targets))
    notes = [f"Allowed for: {listed(sorted(ours & theirs))}."] * bool(ours & theirs)
    for names, lacking in ((ours - theirs, "target"), (theirs - ours, "history")):
        if names:
            notes.append(f"The {lacking} gives no {listed(sorted(names))}, so that cannot be allowed for.")
    return notes
