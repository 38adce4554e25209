"""Telling a log's columns apart: by the user's word, else by their names and by what they hold."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Array, Indices
from aromatwin.recordings.cells import is_gap, parse_number
from aromatwin.recordings.channels import channel_key, split_label, unit_factor
from aromatwin.recordings.layout import Column, Layout
from aromatwin.recordings.names import CONDITION_UNITS, key, split_unit, unit_key
from aromatwin.recordings.roles import condition_of, is_feature, role_in_log
from aromatwin.recordings.table import OVERRANGE, Table
from aromatwin.recordings.times import UNIX_S, shows_clock, shows_date, tells_time

JUDGED_ROWS = 5_000
MAX_GROUPS = 64
ROOM_K = (250, 350)
_SAMPLING = {
    "1", "sample", "sampling", "exposure", "gas", "on", "open", "true", "high", "measure", "measurement",
    "adsorption", "injection",
}  # fmt: skip
_PURGING = {
    "0", "purge", "purging", "baseline", "recovery", "air", "idle", "off", "closed", "false", "low", "flush",
    "flushing", "clean", "cleaning", "desorption", "delay",
}  # fmt: skip
_GROUP_WORDS = {"sensor", "channel", "ch", "heater", "step", "profile", "device", "node"}
_REASONS = {"time": "another time", "counter": "a counter", "valve": "no valve's two positions"}


@dataclass(frozen=True)
class Columns:
    """Places in a table, from 0."""

    clocks: list[int]
    """All that may be the time, or count the rows."""
    channels: list[int]
    conditions: list[int]
    valve: int | None
    split_by: list[int]
    ignored: dict[int, str]
    """With what each is taken to be."""


def columns_of(table: Table, layout: Layout) -> Columns:
    channels, conditions, split_by, timed, flagged = (
        [place_of(table, column) for column in columns or () if column is not None]
        for columns in (
            layout.channels, layout.conditions, layout.split_by, [layout.time_column], [layout.flag_column]
        )
    )  # fmt: skip
    said = [*channels, *conditions, *split_by, *timed, *flagged]
    for place in (place for place, count in Counter(said).items() if count > 1):
        raise table.error("the layout names it twice. Give each column one use.", column=place)
    free = [place for place in range(len(table.names)) if place not in said]
    if layout.split_by is None:
        split_by = _interleaving(table, free)
    roles = {place: _role(table, place) for place in free if place not in split_by}
    if not timed and (layout.time_format or layout.time_unit) and "time" not in roles.values() and 0 in roles:
        roles[0] = "time"

    def having(role: str | None) -> list[int]:
        return [place for place in roles if roles[place] == role]

    if not timed and not any(_rises(table, place) for place in having("time")):
        # Under an unknown name or none, the time is a leading column that rises in near-equal steps.
        leading = [place for place in having(None)[:1] if place < min(channels or having(None)[1:] or [0])]
        roles |= {place: "time" for place in leading if _ticks(table, place)}
    clocks = timed or [
        place for place in (*having("time"), *having("counter")) if _rises(table, place) or layout.time_format
    ]
    for clock in clocks[:1]:
        roles |= {place: "time" for place in having(None) if _keeps_pace(table, place, clock)}
    valves = flagged or [place for place in having("valve") if _is_valve(table, place, layout.sample_flag)]
    channels = channels or having(None)
    conditions = having("condition") if layout.conditions is None else conditions
    if not channels:
        raise table.error(
            f"no column holds a sensor's signal. {table.listing} Name them with the layout key `channels`, "
            "or if they were not told apart, give `separator`."
        )
    used = {*channels, *conditions, *valves[:1], *timed}
    reasons = _REASONS | {None: "not among `channels`", "condition": "not among `conditions`"}
    ignored = {
        place: reasons.get(role, "a label or a setting" if role in ("remark", "recording") else str(role))
        for place, role in roles.items()
        if place not in used
    }
    return Columns(clocks, channels, conditions, next(iter(valves), None), split_by, ignored)


def place_of(table: Table, column: Column) -> int:
    if isinstance(column, str):
        for spelling in (str, channel_key):
            found = [place for place, name in enumerate(table.names) if spelling(name) == spelling(column)]
            if len(found) == 1:
                return found[0]
        if found or not (column.isdecimal() and len(column) < 10):
            raise table.error(
                f"no single column is called {column[:80]!r}. {table.listing} Check encoding, or give its number."
            )
    if not table.has_header and f"column {column}" in table.names:
        return table.names.index(f"column {column}")
    if not 1 <= int(column) <= len(table.names):
        raise table.error(f"it has {len(table.names)} columns, so there is no column {column}.")
    return int(column) - 1


def measured(table: Table, place: int) -> tuple[Array, str]:
    """A column's values in one unit, and that unit: the header's, or the one that its cells state."""
    values, units, _ = table.quantities(place)
    if thousands := _in_thousands(table, place):
        values, units = values.copy(), {unit: rows for unit, rows in units.items() if unit_key(unit) != "k"}
        values[thousands] *= 1000
    unit = split_label(table.names[place])[1] or max(units, key=lambda unit: len(units[unit]), default="")
    for other, rows in units.items():
        if (factor := unit_factor(other, unit)) is None:
            raise table.error(
                f"it is in {other}, which is no multiple of {unit}. Keep to one.", rows[0], place
            )
        if factor != 1:
            values = values.copy()
            values[rows] *= factor
    if np.fmax.reduce(values) >= OVERRANGE or np.fmin.reduce(values) <= -OVERRANGE:
        values = np.where(np.abs(values) < OVERRANGE, values, np.nan)
    return values, unit


def conditions_in(table: Table, places: Sequence[int]) -> dict[str, Array]:
    """In °C, % and hPa. One that is alone of its kind goes by that kind, so that files may spell it freely."""
    kinds = [_condition(table, place) for place in places]
    found = {}
    for place, kind in zip(places, kinds, strict=True):
        values, unit = measured(table, place)
        unit = unit_key(unit) or key(table.names[place]).rpartition(" ")[2]
        if kind == "temperature":
            in_fahrenheit = re.fullmatch(r"(°|\*|deg|temp)?f|fahrenheit", unit)
            values = (values - 32) / 1.8 if in_fahrenheit else values - 273.15 * (unit in ("k", "kelvin"))
        elif kind == "pressure":
            values = values * {"pa": 0.01, "kpa": 10.0}.get(unit, 1.0)
        found[kind if kind and kinds.count(kind) == 1 else key(table.names[place])] = values
    return found


def valve_positions(table: Table, place: int, sample_flag: str | int | None) -> Array:
    """1 on the sample and 0 off it; NaN for a gap, or for a value that says neither."""

    def position(cell: str | float) -> float:
        word = _word(cell)
        if sample_flag is not None:
            return np.nan if is_gap(cell) else float(word == _word(str(sample_flag)))
        return 1.0 if word in _SAMPLING else 0.0 if word in _PURGING else np.nan

    cells = table.cells(place)
    distinct, which = np.unique(
        cells if isinstance(cells, np.ndarray) else [*map(str, cells)], return_inverse=True
    )
    return np.array([position(cell) for cell in distinct.tolist()])[which]


def groups_of(table: Table, places: Sequence[int], rows: int | None = None) -> tuple[list[str], Indices]:
    """The names of the interleaved series, and the one that each row belongs to."""
    words = [[_word(cell, fold=False) for cell in table.cells(place)[:rows]] for place in places]
    names = [" ".join(parts) for parts in zip(*words, strict=True)] or [""] * len(table.lines[:rows])
    distinct = sorted(set(names), key=lambda name: [part.zfill(9) for part in name.split()])
    number = {name: number for number, name in enumerate(distinct)}
    return distinct, np.array([number[name] for name in names])


def _word(cell: str | float, fold: bool = True) -> str:
    number = parse_number(cell)
    return f"{number.value:.15g}" if number else str(cell).casefold() if fold else str(cell)


def _judged(table: Table, place: int) -> Array:
    values = table.quantities(place).values[:JUDGED_ROWS]
    return np.asarray(values[np.isfinite(values)])


def _in_thousands(table: Table, place: int) -> list[int]:
    """The rows that say 4.7k for 4,700. A K is for kelvin where the column could be a temperature."""
    values, units, _ = table.quantities(place)
    rows = [*units.get("k", ()), *units.get("K", ())]
    if not rows or condition_of(table.names[place]) == "temperature":
        return []
    return [] if "K" in units and ROOM_K[0] < np.median(values[rows]) < ROOM_K[1] else rows


def _condition(table: Table, place: int) -> str | None:
    name = table.names[place]
    units = () if _in_thousands(table, place) else table.quantities(place).units
    stated = (CONDITION_UNITS.get(unit_key(unit)) for unit in units)
    letter = {"T": "temperature", "H": "humidity", "P": "pressure"}.get(split_unit(name)[0])
    return condition_of(name) or next(filter(None, stated), letter)


def _role(table: Table, place: int) -> str | None:
    """A role from `roles`, what else the column is, or None for a channel."""
    name, role = table.names[place], role_in_log(table.names[place])
    if isinstance(table.cells(place), np.ndarray) and not role and is_feature(name):
        return None
    if shows_clock(table, place):
        return "time"
    if shows_date(table, place):
        return "a date"
    if role == "valve":
        return role
    if not len(values := _judged(table, place)):
        # A channel that failed is still a channel, though it holds only gaps.
        first = table.cells(place)[:1000]
        failed = not role and (is_feature(name) or (first[0] != "" and all(map(is_gap, first))))
        return None if failed else "time" if role == "time" and any(first) else "text or empty"
    if 2 * len(values) < np.searchsorted(table.quantities(place).words, JUDGED_ROWS) and not is_feature(name):
        return "text or empty"
    if key(name) == "t" and not (_ticks(table, place) or tells_time(table, place)) and name == "T":
        return "condition"
    letter = len(split_unit(name)[0]) == 1
    lettered = letter and chr(ord(name[0]) - 1) in table.names
    if role == "condition" or (not role and not lettered and _condition(table, place)):
        return "condition"
    whole = bool((values == np.round(values)).all())
    # A VOC index, or a gas named no, goes up and down.
    if role == "counter" and (not whole or (len(np.unique(values)) > 12 and not _rises(table, place))):
        return None
    if role or is_feature(name) or len(values) < 8:
        return role
    if whole and np.mean(np.diff(values) == 1) > 0.9:
        return "counter"
    if UNIX_S[0] < values[0] and tells_time(table, place) and _rises(table, place):
        return "time"
    return "only 0 and 1" if whole and (values.min(), values.max()) == (0, 1) else None


def _rises(table: Table, place: int) -> bool:
    """As a time does, whichever way the rows are sorted."""
    if shows_clock(table, place):
        return True
    steps = np.sign(np.diff(_judged(table, place)))
    return bool(steps.any() and abs(steps.sum()) > 0.6 * np.abs(steps).sum())


def _ticks(table: Table, place: int) -> bool:
    steps = np.diff(_judged(table, place))
    usual = float(np.median(steps)) if len(steps) else 0.0
    if usual <= 0:
        return False
    # A signal that creeps upwards also rises all the time, but ever more slowly.
    first, last = (np.mean(part[part > 0]) if (part > 0).any() else 0 for part in np.array_split(steps, 2))
    even = np.mean(np.abs(steps - usual) <= usual / 4) > 0.9
    return bool(even or (len(steps) > 30 and np.mean(steps > 0) > 0.98 and abs(first - last) < 0.1 * first))


def _keeps_pace(table: Table, place: int, clock: int) -> bool:
    """A scanning meter writes the time again beside each channel."""
    own, time = table.quantities(place).values[:100], table.quantities(clock).values[:100]
    near = 2 * (time[-1] - time[0]) / len(time)
    return bool(abs(own[-1] - time[-1]) < near and (np.abs(own - time) < near).all() and _ticks(table, place))


def _is_valve(table: Table, place: int, sample_flag: str | int | None) -> bool:
    positions = valve_positions(table, place, sample_flag)
    return bool(np.isnan(positions).mean() < 0.05 and (positions == 1).any() and (positions == 0).any())


def _interleaving(table: Table, places: list[int]) -> list[int]:
    """Columns that go round a few values from row to row, each value with its own series."""
    found: list[int] = []
    for place in places:
        first, name = table.cells(place)[:300], table.names[place]
        numbers = table.quantities(place).values[:300]
        if (
            (numbers > np.floor(numbers)).any()
            or role_in_log(name) in ("time", "condition")
            or shows_clock(table, place)
        ):
            continue
        if (
            not 1 < len(set(first)) <= min(MAX_GROUPS, len(first) / 2)
            or np.mean(first[1:] != np.array(first[:-1])) < 0.05
        ):
            continue
        names, own = groups_of(table, [place], JUDGED_ROWS)
        outer = groups_of(table, found, JUDGED_ROWS)[1]
        order = np.argsort(outer, kind="stable")
        if np.mean(np.diff(own[order]) != 0) < 0.8 or len(names) > MAX_GROUPS:
            continue
        says_so = bool(_GROUP_WORDS & set(key(name).split())) and (not is_feature(name))
        goes_round = np.mean(own[order][len(names) :] == own[order][: -len(names)]) > 0.9
        if says_so or (
            goes_round and _smooths(table, [at for at in places if at != place], order, own[order])
        ):
            found.append(place)
    return found


def _smooths(table: Table, places: list[int], order: Indices, groups: Indices) -> bool:
    """Whether some signal jumps far less within the groups than from row to row."""
    for place in (place for place in places if not role_in_log(table.names[place])):
        values = table.quantities(place).values[order]
        within, across = (np.abs(np.diff(one)) for one in (values[np.argsort(groups, kind="stable")], values))
        if np.median(np.nan_to_num(within)) < 0.5 * np.median(np.nan_to_num(across)):
            return True
    return False
