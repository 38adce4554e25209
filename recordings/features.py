"""Features by channel, as columns named `ch1_height`, and lining one set up with another."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.recordings.channels import ChannelMismatch, pair_channels, split_label, unit_factor
from aromatwin.recordings.columns import conditions_in, measured
from aromatwin.recordings.damage import no_values
from aromatwin.recordings.layout import Layout
from aromatwin.recordings.logs import Log
from aromatwin.recordings.names import ML_PER_UNIT, key, split_unit
from aromatwin.recordings.phrases import counted, listed
from aromatwin.recordings.recording import Recording
from aromatwin.recordings.roles import (
    CHANNEL,
    FEATURE,
    LEVEL,
    PEAK_FEATURES,
    is_feature,
    role_in_log,
    role_of,
)
from aromatwin.recordings.samples import MIN_ROWS
from aromatwin.recordings.table import Table
from aromatwin.recordings.times import is_dated, reading_times, seconds, time_columns

MAX_REPEATS = 10
"""A target's file with more rows than this is a recording."""
REPEATS_APART_S = 20
_SPLITS = (
    rf"(?P<channel>{CHANNEL}) ?(?P<feature>\D.*|(?<= )\d+)",
    rf"(?P<feature>.+) (?P<channel>{CHANNEL})",
    rf"(?P<channel>.+?)(?: |(?<=\d))(?P<feature>{FEATURE})",
    r"(?P<channel>\D*\d+) (?P<feature>\d+)",
)


@dataclass(frozen=True, eq=False)
class Features:
    values: Array
    """Readings x channels x features. NaN marks what was not measured."""
    channels: tuple[str, ...]
    """Labels, with their units."""
    names: tuple[str, ...]
    recordings: tuple[Recording, ...] = ()
    """One for each reading, where the features were taken from recordings."""
    columns: tuple[str, ...] = ()
    """Otherwise, the columns that held them."""

    conditions: tuple[Mapping[str, float], ...] = ()
    """One for each reading."""
    time_s: Array | None = None
    """When each was read: Unix time where there are dates."""
    notes: tuple[str, ...] = ()
    """How they were read, and what is damaged. Commands print these."""
    logs: tuple[Log, ...] = ()
    troubles: tuple[str | None, ...] = ()
    """For each log, why it gave nothing."""
    table: Table | None = None
    """The one with a row for each reading."""

    def __str__(self) -> str:
        return (
            f"{listed(self.names)} on {counted(len(self.channels), 'channel')} ({listed(self.channels, 4)})"
        )

    @property
    def unix_s(self) -> Array | None:
        return self.time_s if self.time_s is not None and is_dated(self.time_s) else None

    def beside(self, table: Table, near_s: float | None = None) -> "Features":
        """With the times and the conditions in the table's rows, which overrule those of the recordings."""
        places = [place for place, name in enumerate(table.names) if role_of(name) == "condition"]
        logged = conditions_in(table, places)
        known = {name: np.isfinite(values) & ~no_values(values) for name, values in logged.items()}
        conditions = tuple(
            {**own, **{name: float(values[row]) for name, values in logged.items() if known[name][row]}}
            for row, own in enumerate(self.conditions or [{}] * len(table))
        )
        time_s = self.time_s if (stated_s := reading_times(table, near_s)) is None else stated_s
        recordings = tuple(
            replace(one, conditions=own) for one, own in zip(self.recordings, conditions, strict=False)
        )
        return replace(self, conditions=conditions, time_s=time_s, recordings=recordings, table=table)


def features_in(table: Table, columns: Sequence[str]) -> Features:
    """Columns that form a grid of channels and features are read as one; any others are a channel each."""
    pairs = _grid(columns)
    channels, names = (_in_order([pair[side] for pair in pairs]) for side in (0, 1))
    if set(names) <= set(PEAK_FEATURES):
        names = tuple(name for name in PEAK_FEATURES if name in names)
    values, gaps = np.full((len(table), len(channels), len(names)), np.nan), []
    units: dict[str, str] = {}
    for column, (channel, name) in zip(columns, pairs, strict=True):
        place = table.place(column)
        if table.quantities(place).words or not table.quantities(place).units:
            table.numbers(place, gaps=True)  # Refuses a word, or a number that could be two.
        own, unit = measured(table, place)
        # A slope is in its channel's unit per second.
        if unit := unit.removesuffix("/s"):
            own = own * (unit_factor(unit, units.setdefault(channel, unit)) or 1.0)
        values[:, channels.index(channel), names.index(name)] = own = np.where(no_values(own), np.nan, own)
        gaps += [(row, column) for row in np.flatnonzero(np.isnan(own)).tolist()]
    labels = tuple(f"{split_label(name)[0]} ({units[name]})" if name in units else name for name in channels)
    found = Features(values, labels, names, columns=tuple(columns)).beside(table)
    logged = listed([*dict.fromkeys(name for own in found.conditions for name in own)])
    how = f"{counted(len(table), 'reading')} of {found}" + f"; conditions: {logged}" * bool(logged)
    notes = [f"Read {table.path.name} as {how}."]
    if cells := [
        f"line {table.lines[row]} {name}" for row, name in sorted(gaps) if np.isfinite(values[row]).any()
    ]:
        notes.append(f"{table.path.name}: No value at {listed(cells, 4)}. The other cells are used.")
    return replace(found, notes=tuple(notes))


def target_features(table: Table, layout: Layout) -> Features | None:
    """The features in a target's table, or None if that is a recording."""
    if _is_recording(table, layout):
        return None
    columns = [
        name
        for place, name in enumerate(table.names)
        if not role_of(name)
        and split_unit(name)[1] not in ML_PER_UNIT
        and (is_feature(name) or (table.holds_numbers(place) and not role_in_log(name)))
    ]
    if not columns:
        raise table.error(
            f"it holds neither features nor a recording. {table.listing} "
            "Check the file, or give the layout key `separator`."
        )
    # A row copied from a history may still hold the amounts.
    return features_in(table, [name for name in columns if is_feature(name)] or columns)


def _is_recording(table: Table, layout: Layout) -> bool:
    if len(table) < MIN_ROWS or any(_split(name)[1] in PEAK_FEATURES for name in table.names):
        return False
    if len(table) > MAX_REPEATS or layout.split_by or table.kind not in ("text", "workbook"):
        return True
    # A few rows that lie seconds apart are a log that was cut short, and no repeats.
    if (time_s := reading_times(table)) is None:
        time_s = next(
            (seconds(table, at) for at in time_columns(table) if table.holds_numbers(at)), np.zeros(1)
        )
    return bool(0 < np.nanmax(np.diff(time_s), initial=0) < REPEATS_APART_S)


def lined_up(given: Features, like: Features) -> Array:
    """`given` in the channels, units and features of `like`.

    Raises:
        ChannelMismatch: They are not of one sensor and protocol.
    """
    values = pair_channels(given.channels, like.channels).of_features(given.values)
    numbered = [f"f{number + 1}" for number in range(len(PEAK_FEATURES))]

    def spelt(names: tuple[str, ...]) -> list[str]:
        """The paper numbers its four features, so `f1` is `rise`."""
        plain = [re.sub(r"^(?:f|feat|feature|p|param|parameter|) ?(\d+)$", r"f\1", name) for name in names]
        return numbered if names == PEAK_FEATURES else plain

    for own, wanted in ((given.names, like.names), (spelt(given.names), spelt(like.names))):
        if set(wanted) <= set(own):
            return values[:, :, [own.index(name) for name in wanted]]
    raise ChannelMismatch(
        "its features are others. Use one sensor and protocol for both, and the same names."
    )


def usual_sizes(readings: Array) -> Array:
    """By channel, the median of its largest feature; NaN if it has none."""
    sizes = np.fmax.reduce(np.abs(readings), axis=2).T
    if len(readings) == 1:
        return np.asarray(sizes[:, 0])
    return np.array([np.median(own[np.isfinite(own)]) if np.isfinite(own).any() else np.nan for own in sizes])


def other_scale(values: Array, others: Array) -> float | None:
    """1000 or the like, if a reading's channels all lie about that far from the others', as in another unit.

    `values` is channels x features, and `others` readings x channels x features.
    """
    usual, own = usual_sizes(others), np.fmax.reduce(np.abs(values), axis=1)
    if not (known := (usual > 0) & (own > 0)).any():
        return None
    powers = np.log10(own[known] / usual[known])
    power = 3 * round(float(np.median(powers)) / 3)
    return 10.0**power if power and np.mean(np.abs(powers - power) < 0.7) > 0.7 else None


def _grid(columns: Sequence[str]) -> list[tuple[str, str]]:
    """The channel and the feature of each column."""
    pairs = [_split(name) for name in columns]
    channels, names = ({pair[side] for pair in pairs} for side in (0, 1))
    whole = len(set(pairs)) == len(pairs) and 2 * len(pairs) > len(channels) * len(names)
    return (
        pairs
        if whole and (LEVEL[0] not in names or len(names) == 1)
        else [(name, LEVEL[0]) for name in columns]
    )


def _split(name: str) -> tuple[str, str]:
    for pattern in _SPLITS:
        if match := re.fullmatch(pattern, key(split_label(name)[0])):
            return match["channel"], match["feature"]
    return split_label(name)[0], LEVEL[0]


def _in_order(names: list[str]) -> tuple[str, ...]:
    """As they come, but by number where they differ only in that."""
    unique = list(dict.fromkeys(names))
    if len(unique) > 1 and len({re.sub(r"\d+$", "#", name) for name in unique}) == 1:
        unique.sort(key=lambda name: int(re.split(r"\D", name)[-1]))
    return tuple(unique)
