"""A table of blends that were measured: amounts by liquid, and an objective, features or a recording."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.recordings.cells import parse_number
from aromatwin.recordings.channels import channel_key
from aromatwin.recordings.features import Features, features_in
from aromatwin.recordings.layout import Layout
from aromatwin.recordings.logs import recording_column
from aromatwin.recordings.names import G_PER_UNIT, ML_PER_UNIT, split_unit, unit_key
from aromatwin.recordings.read import read_table
from aromatwin.recordings.roles import is_feature, is_no_liquid, role_of
from aromatwin.recordings.rows import is_comment
from aromatwin.recordings.table import Table
from aromatwin.recordings.times import reading_time_columns

MAX_ROWS = 2_000
MAX_LIQUIDS = 64
_SUMMARIES = {"total", "totals", "sum", "mean", "average", "median"}
_SHARE_UNITS = {"%", "vol%", "v/v", "%v/v"}
_MASS_SHARE_UNITS = {"wt%", "w/w", "%w/w"}
_AMOUNT_UNITS = {*ML_PER_UNIT, *G_PER_UNIT}
_LOOSE_UNITS = (
    re.compile(r"(?P<name>.+?)(?:\s+in\s+|[\s_/,.]+)(?P<unit>g)\.?"),
    re.compile(r"(?P<unit>[muµμ][lL]|m?g)[\s_]+(?P<name>.*[^\W\d].*)"),
)
_OTHER_UNIT = re.compile(
    r".*[(\[](\D*\b(?:[muµμ]?mol|moles?|molar|drops?|oz|[cd]l|mass|weight|wt)\b\D*)[)\]]", re.IGNORECASE
)
_NAME_THEM = (
    "Write a unit in each liquid's header, as in water (mL) or water (%), name a score distance or "
    "objective, and name other columns note."
)


@dataclass(frozen=True, eq=False)
class History:
    table: Table
    liquids: tuple[str, ...]
    amounts: Array
    """Rows x liquids: in mL where the table gives volumes or masses, and otherwise as written."""
    unit: Literal["mL", "%", ""]
    objective_name: str | None
    features: Features | None
    """None also until the logs of `recording_column` have been read."""
    recording_column: str | None
    g_per_ml: Array | None
    """By liquid, where every amount is a mass."""
    unused: tuple[str, ...]
    """The columns that were read as none of these."""

    @property
    def at_s(self) -> Array | None:
        """From the earliest row, where the table or its recordings tell the time."""
        time_s = self.features.time_s if self.features else None
        return None if time_s is None else time_s - time_s.min()

    @property
    def compositions(self) -> Array:
        return np.asarray(self.amounts / self.amounts.sum(axis=1, keepdims=True))


def parse_history(
    path: Path,
    layout: Layout | None,
    liquids: Sequence[str],
    features: Sequence[str],
    density: Callable[[str], float | None],
) -> History:
    """`liquids` and `features` name columns whose own names do not say what they are."""
    table = _without_remarks(
        read_table(path, max_rows=MAX_ROWS, encoding=layout.encoding if layout else None)
    )
    table = _with_shared_units(table)
    _require_blends(table)
    named = [table.require(name) for name in liquids]
    free = [
        name for name in table.names if name not in named and (not role_of(name) or _is_lettered(table, name))
    ]
    known = {channel_key(name) for name in features}
    sensed = [
        name
        for name in free
        if _unit(table, name) not in _AMOUNT_UNITS and (is_feature(name) or channel_key(name) in known)
    ]
    poured = named or _liquids(
        table,
        [name for name in free if name not in sensed and (_unit(table, name) or table.holds_numbers(name))],
    )
    if not 2 <= len(poured) <= MAX_LIQUIDS:
        raise table.error(
            f"a history needs 2 to {MAX_LIQUIDS} liquids, and {len(poured)} were found. {table.listing} {_NAME_THEM}"
        )
    amounts, unit, g_per_ml = _amounts(table, poured, density)
    recordings = recording_column(table)
    objectives = [name for name in table.names if role_of(name) == "objective"]
    if len(objectives) > 1:
        raise table.error(f"{' and '.join(objectives)} could each be the objective. Rename all but one.")
    used = {*poured, *([recordings] if recordings else sensed), *objectives}
    if recordings or sensed:
        used |= {name for name in table.names if role_of(name) == "condition"}
        used |= {*[table.names[place] for place in reading_time_columns(table)][:2]}
    return History(
        table,
        tuple(split_unit(name)[0] for name in poured),
        amounts,
        unit,
        next(iter(objectives), None),
        features_in(table, sensed) if sensed and not recordings else None,
        recordings,
        g_per_ml,
        tuple(name for name in table.names if name not in used),
    )


def _without_remarks(table: Table) -> Table:
    rows = list(zip(*table.columns, strict=True))
    kept = [
        row
        for row, cells in enumerate(rows)
        if not (is_comment(cells) and not any(map(parse_number, cells[1:])))
    ]
    if len(kept) in (0, len(rows)):
        return table
    return replace(
        table,
        columns=[[cells[row] for row in kept] for cells in table.columns],
        lines=[table.lines[row] for row in kept],
        skipped=tuple((line, "remark") for row, line in enumerate(table.lines) if row not in kept),
    )


def _with_shared_units(table: Table) -> Table:
    """One `liquid_g` may follow `liquid_f`, but several names with the same g, or led by mL, state their unit."""
    names = list(table.names)
    for pattern in _LOOSE_UNITS:
        found = [match for name in names if not split_unit(name)[1] and (match := pattern.fullmatch(name))]
        # A colour sensor has spot_r and spot_b beside spot_g.
        found = [match for match in found if match[0].removesuffix("g") + "b" not in table.names]
        for match in found if len(found) > 1 else ():
            names[names.index(match[0])] = f"{match['name']} ({match['unit']})"
    return replace(table, names=tuple(names))


def _unit(table: Table, name: str) -> str:
    """The header's, or else the first that a cell states."""
    stated = (number.unit for number in map(parse_number, table.columns[table.names.index(name)]) if number)
    return split_unit(name)[1] or unit_key(next(filter(None, stated), ""))


def _is_lettered(table: Table, name: str) -> bool:
    """Among liquids named a to t, n is no counter and t no time."""
    return len(name) == 1 and chr(ord(name) - 1) in table.names


def _require_blends(table: Table) -> None:
    if {"subject", "retracted"} <= set(table.names):
        raise table.error(
            "this is a run's own summary, which holds no signals. `aromatwin export` writes a history from "
            "the run's folder. `aromatwin resume`, `aromatwin calibrate` and search.readings_from take the folder."
        )
    if not table.has_header:
        raise table.error("no row names the columns. Add one above the numbers, as in distance,water,sake.")
    for place, name in enumerate(table.names):
        if role_of(name) is None:
            table.find(name)  # Refuses a name that is there twice.
        if role_of(name) != "remark":
            for row, cell in enumerate(table.cells(place)):
                if isinstance(cell, str) and cell.rstrip(":").casefold() in _SUMMARIES:
                    raise table.error(f"{cell!r} marks a summary, not a blend. Delete the row.", row)


def _liquids(table: Table, columns: list[str]) -> list[str]:
    """Of the numeric columns with no other role. One that may be something else is asked about."""
    units = {name: _unit(table, name) for name in columns}
    columns = [name for name in columns if units[name] in _AMOUNT_UNITS or not is_no_liquid(name)]
    with_unit = [
        name for name in columns if units[name] in {*_AMOUNT_UNITS, *_SHARE_UNITS, *_MASS_SHARE_UNITS}
    ]
    columns = [name for name in columns if name in with_unit or not _is_row_number(table, name)]
    if with_unit and (bare := [name for name in columns if not units[name]]):
        raise table.error(f"{bare[0]} has no unit, though {with_unit[0]} has. Is it a liquid? {_NAME_THEM}")
    columns = with_unit or [name for name in columns if not units[name]]
    if len(columns) < 3 or len({units[name] for name in columns}) > 1:
        return columns
    values = np.column_stack([table.quantities(table.names.index(name)).values for name in columns])
    if are_shares(values) or not np.isfinite(values).all():
        return columns
    for place, name in enumerate(columns):
        if why := _why_no_liquid(values[:, place], np.delete(values, place, axis=1), units[name]):
            raise table.error(
                f"{name} {why}. Is it a liquid? {_NAME_THEM} Or name the liquids with --liquid."
            )
    return columns


def _why_no_liquid(own: Array, others: Array, unit: str) -> str | None:
    """Why a column may be no liquid, going by its numbers."""
    rest = others.sum(axis=1)
    if len(own) > 2 and np.ptp(own) and np.allclose(own, rest, rtol=0.005):
        return "is the sum of the others"
    if unit in _AMOUNT_UNITS:
        return None
    if len(own) > 2 and (np.diff(own) > 0).all():
        whole = not (own % 1).any() and ((others % 1).any() or (np.diff(own) == 1).all())
        if whole or own[-1] > 20 * rest.max():
            return "counts up like a cycle or a time"
    if len(own) > 1 and are_shares(others):
        return "stands beside fractions that are whole without it"
    if len(own) > 3 and np.ptp(own) > 0.05 * rest.mean() and np.ptp(rest) < 0.002 * rest.mean():
        return "stands beside amounts that have one total without it"
    if len(own) > 1 and own.min() > rest.max() and np.ptp(own) < 0.2 * own.min():
        return "hardly changes, and is larger than all the others together"
    return None


def _is_row_number(table: Table, name: str) -> bool:
    """A column without a name is the index that pandas or R wrote, or else a mistake."""
    if not re.fullmatch(r"column \d+", name):
        return False
    if name != "column 1":
        raise table.error("it holds numbers but has no name. Name it, or delete it.", column=name)
    return True


def are_shares(amounts: Array) -> bool:
    """Whether every row sums to 1, or every row to 100, give or take rounding."""
    return any(np.allclose(amounts.sum(axis=1), whole, rtol=0.02) for whole in (1, 100))


def _amounts(
    table: Table, columns: Sequence[str], density: Callable[[str], float | None]
) -> tuple[Array, Literal["mL", "%", ""], Array | None]:
    """By volume, with their unit; and the densities, if all are masses."""
    units = [_unit(table, name) for name in columns]
    for name, own in zip(columns, units, strict=True):
        if not own and (other := _OTHER_UNIT.fullmatch(name)):
            raise table.error(f"{other[1]} cannot be converted. Write mL, µL, g, % or wt%.", column=name)
    absolute = [unit in _AMOUNT_UNITS for unit in units]
    weighed = [unit in G_PER_UNIT or unit in _MASS_SHARE_UNITS for unit in units]
    if (any(absolute) and not all(absolute)) or (not any(absolute) and any(weighed) and not all(weighed)):
        odd = columns[(absolute if any(absolute) else weighed).index(False)]
        raise table.error("it has no unit of volume or mass, though other liquids have. Add one.", column=odd)
    table.require_clear_thousands([table.names.index(name) for name in columns])
    amounts = np.column_stack(
        [_in_unit(table, name, unit) for name, unit in zip(columns, units, strict=True)]
    )
    g_per_ml = np.ones(len(columns))
    for place in np.flatnonzero(weighed).tolist():
        if (known := density(name := split_unit(columns[place])[0])) is None:
            raise table.error(
                f'this is a mass, and blends are by volume. Give its density in g/mL, as in --density "{name}=1.0", '
                "or write mL.",
                column=columns[place],
            )
        g_per_ml[place] = known
    for row, place in np.argwhere(amounts < -1e-12):
        raise table.error(
            "an amount cannot be negative. Mend it, or name the column note if it is no liquid.",
            row,
            columns[place],
        )
    for row in np.flatnonzero(amounts.sum(axis=1) <= 0):
        raise table.error("every amount is 0. Write what the pot held, or delete the row.", int(row))
    unit: Literal["mL", "%", ""] = "mL" if all(absolute) else "%" if any(units) else ""
    return np.maximum(amounts, 0) / g_per_ml, unit, g_per_ml if all(weighed) else None


def _in_unit(table: Table, name: str, unit: str) -> Array:
    """In mL, in g, or as a share. A cell may state another unit of the same kind."""
    sizes = ML_PER_UNIT if unit in ML_PER_UNIT else G_PER_UNIT if unit in G_PER_UNIT else {unit: 1.0}
    values, stated, _ = table.quantities(table.names.index(name))
    bare = len(values) - sum(map(len, stated.values())) - int((values == 0).sum())
    if not (np.isfinite(values).all() and {*map(unit_key, stated)} <= set(sizes)) or (
        bare > 0 and not split_unit(name)[1]
    ):
        values = table.numbers(name)  # Refuses, and names the cell.
    factors = np.full(len(values), sizes[unit])
    for own, rows in stated.items():
        factors[rows] = sizes[unit_key(own)]
    return np.asarray((values if stated else table.numbers(name)) * factors)
