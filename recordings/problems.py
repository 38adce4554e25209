"""What is amiss in a log that has been read, in words for its user."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from aromatwin.common.arrays import Array, Indices, Mask
from aromatwin.recordings.cells import as_text
from aromatwin.recordings.damage import SEARCHED_ROWS, TURN_S, stuck_channels
from aromatwin.recordings.layout import Layout
from aromatwin.recordings.names import key
from aromatwin.recordings.phrases import counted, listed, ranges, skipped_lines
from aromatwin.recordings.recording import Recording
from aromatwin.recordings.samples import Samples

_SAMPLE_WORDS = {"label", "class", "category", "sample", "target", "name", "gas", "odor", "odour", "specimen"}


def _used(recording: Recording) -> slice:
    """The rows that features come from."""
    if not recording.exposures_s:
        return slice(2 * len(recording.time_s) // 3, None)
    start_s, end_s = recording.exposures_s[-1]
    first, last = np.searchsorted(recording.time_s, [start_s, end_s + TURN_S]).tolist()
    return slice(max(first - 1, 0), last + 1)


def damaged_channels(recording: Recording) -> dict[int, str]:
    missing = np.isnan(recording.signal[_used(recording)][-SEARCHED_ROWS:]).mean(axis=0) > 0.5
    latest = recording.signal[-SEARCHED_ROWS:]
    stuck = {
        channel: "dead (it never changes)"
        if np.nanmax(latest[:, channel]) == np.nanmin(latest[:, channel])
        else "frozen or saturated"
        for channel in stuck_channels(recording)
    }
    # A concentration that was set, or a label, stands still between a few large steps.
    moves = (np.abs(np.diff(latest, axis=0)) > 0).mean(axis=0)
    for channel in np.flatnonzero((moves > 0) & (moves < 0.02 * np.median(moves))).tolist():
        low, high = np.nanmin(latest[:, channel]), np.nanmax(latest[:, channel])
        if high - low > 0.2 * max(-low, high):
            stuck[channel] = "a setting (it moves only in a few large steps)"
    return stuck | dict.fromkeys(np.flatnonzero(missing).tolist(), "mostly without values")


def why_spoilt(recording: Recording, lost: Indices) -> str | None:
    time_s = recording.time_s
    for turn_s in np.ravel(recording.last_train_s[-6:]).tolist():
        if turn_s + TURN_S > 2 * time_s[-1] - time_s[-2]:
            return "it is cut short at the end of its last exposure"
        for row in lost:
            if time_s[row] < turn_s + 3 * TURN_S and time_s[row + 1] > turn_s - 2 * TURN_S:
                since_s, until_s = time_s[row : row + 2] - time_s[0]
                return f"rows are lost from {since_s:.4g} to {until_s:.4g} s, where the valve turned"
    return None


def flaws_of(
    samples: Samples, layout: Layout, recording: Recording, stray: Mask, lost: list[int], from_signal: bool
) -> list[str]:
    """`stray` marks the latest rows, and `from_signal` says that exposures were looked for in the signal."""
    table, time_s, flaws = samples.table, recording.time_s, []

    def where(cells: Mask) -> str:
        rows, channels = np.nonzero(cells)
        lines = [table.lines[row] for row in samples.rows[-len(cells) :][np.unique(rows)[:500]].tolist()]
        return f"channel {listed([samples.channels[one] for one in np.unique(channels)], 4)}, line {ranges(lines)}"

    if stray.any():
        example = samples.signal[-len(stray) :][stray][0]
        flaws.append(f"Left out {counted(stray.sum(), 'stray value')}, such as {example:g}: {where(stray)}.")
    gaps = np.isnan(samples.signal[-SEARCHED_ROWS:])
    if (gaps := gaps & ~gaps.all(axis=0)).any():
        flaws.append(f"No number in {counted(gaps.sum(), 'cell')}: {where(gaps)}.")
    if lost:
        places = [
            f"{time_s[row + 1] - time_s[row]:.3g} s after line {table.lines[samples.rows[row]]}"
            for row in lost[:99]
        ]
        flaws.append(f"Rows are lost: {listed(places, 3)}.")
    if broken := [line for line in samples.skipped if line[1] not in ("title", "remark")]:
        flaws.append(f"{skipped_lines(broken)}.")
    if len(recording.edges_s) % 2:
        flaws.append("It is cut short within an exposure, which is not used.")
    return [*flaws, *_questions(samples, layout, recording, from_signal)]


def _questions(samples: Samples, layout: Layout, recording: Recording, from_signal: bool) -> Iterator[str]:
    """Where the user may know better."""
    table, ignored, latest = samples.table, samples.columns.ignored, recording.signal[-SEARCHED_ROWS:]
    if not table.has_header and layout.channels is layout.conditions is None and len(samples.channels) > 1:
        yield (
            "It has no header, so every column of numbers but the time counts as a channel. "
            "If some are humidity or temperature, give `conditions` or `header`."
        )
    if not (table.has_header or layout.channels) and len(samples.channels) > max(3 * len(table), 50):
        yield "It has far more columns than rows. If each row is a channel, put its name in front of it."
    for place in (place for place, why in ignored.items() if why == "text or empty" and not layout.channels):
        texts = {cell for cell in table.cells(place)[:40] if isinstance(cell, str) and re.search(r"\d", cell)}
        if len(texts) > min(len(table), 40) / 2:
            yield (
                f"{table.names[place]} is left out as text, but holds numbers that change, as in "
                f"{max(texts)[:40]!r}. If they are wanted, give `separator`, or `time_column` and `time_format`."
            )
    valves = [
        table.names[at] for at, why in ignored.items() if why in ("only 0 and 1", "no valve's two positions")
    ]
    if from_signal and valves:
        yield f"If {' or '.join(valves[:3])} shows the valve, give `flag_column` and `sample_flag`."
    if samples.columns.valve is not None and layout.sample_flag is None and _rests_on_sample(recording):
        yield (
            f"The signal rests until {table.names[samples.columns.valve]} first leaves the sample, and then moves. "
            "If that column marks the purge, give its other value as `sample_flag`."
        )
    for place in (place for place in ignored if _SAMPLE_WORDS & set(key(table.names[place]).split())):
        cells = table.cells(place)[:: len(table) // 1000 + 1]
        labels = [label for label, count in Counter(map(as_text, cells)).items() if label and count > 2]
        if 1 < len(labels) < 50 and from_signal:
            yield (
                f"{table.names[place]} changes ({listed(labels, 4)}), so the file may hold several samples, and only "
                "its end is used. Save each in a file of its own, or give `flag_column` and `sample_flag`."
            )
    if not from_signal or recording.exposures_s:
        return
    if samples.clock.counts_rows and _jumps(latest):
        yield (
            "Its rows lie so far apart that they may be separate readings, and no log of one. "
            "A table of blends is a history, and needs a column for each liquid."
        )
    elif _swings(latest):
        yield (
            "The signal moves and comes back, but shows no clear exposure, so only its last level is used. "
            "If there are exposures, give `flag_column` or `exposures_s`."
        )


def _rests_on_sample(recording: Recording) -> bool:
    """Whether the log begins in an exposure, in which most channels move far less than in the purge after it."""
    phases = np.split(recording.signal, np.searchsorted(recording.time_s, recording.edges_s[:3]))
    if len(phases) < 3 or len(phases[0]) > 1 or min(map(len, phases[1:3])) < 4:
        return False
    exposed, purged = (np.fmax.reduce(phase[:-1]) - np.fmin.reduce(phase[:-1]) for phase in phases[1:3])
    return bool(np.mean(exposed < 0.2 * purged) > 0.5)


def _jumps(signal: Array) -> bool:
    """Whether most channels change by a twentieth of their size from one row to the next."""
    known = np.nan_to_num(signal)
    steps, sizes = (np.median(np.abs(one), axis=0) for one in (np.diff(known, axis=0), known))
    return bool(np.mean(steps > 0.05 * sizes) > 0.5)


def _swings(signal: Array) -> bool:
    """Whether most live channels go far beyond both their first and their last level, or up and down repeatedly."""
    if len(signal) < 24:
        return False
    count = min(len(signal) // 2, 36)
    blocks = np.nan_to_num(
        signal[: len(signal) // count * count].reshape(count, -1, signal.shape[1]).mean(axis=1)
    )
    ends, reach = blocks[[0, -1]], np.ptp(blocks, axis=0)
    beyond = np.maximum(blocks.max(axis=0) - ends.max(axis=0), ends.min(axis=0) - blocks.min(axis=0))
    noise = 5 * np.abs(np.nan_to_num(np.diff(signal, axis=0))).mean(axis=0)
    repeats = (np.abs(np.diff(blocks, axis=0)).sum(axis=0) > 3 * reach) & (reach > noise)
    swings = repeats | (beyond > np.maximum(np.ptp(ends, axis=0), noise))
    return bool(swings.any() and 2 * swings.sum() >= (reach > 0).sum())
