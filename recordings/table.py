"""A table that has been read, and still knows the line that each row came from."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.arrays import Array, Mask
from aromatwin.common.errors import UserError
from aromatwin.recordings.cells import Cell, Number, as_text, decimal_marks, is_gap, parse_number
from aromatwin.recordings.names import key, split_unit, unit_key

if TYPE_CHECKING:
    import pandas as pd

OVERRANGE = 1e30
"""Instruments write 9.9e37 and the like for a value that they could not measure."""

Column = str | int
"""A column's name, or its place from 0."""


def like_thousands(values: Array) -> Mask:
    """The small values of each column whose others are whole, and in part hundreds: 1.02 beside 800."""
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    whole, small = sizes == np.round(sizes), (sizes >= 1) & (sizes < 100)
    hundreds = whole & (sizes >= 100) & (sizes < 1000)
    return np.asarray(small & hundreds.any(axis=0) & (whole | small).all(axis=0))


class Quantities(NamedTuple):
    values: Array
    """NaN for a gap or a word."""
    units: dict[str, list[int]]
    """The rows whose cells state each unit."""
    words: list[int]
    """The rows whose cells are neither numbers nor gaps."""


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    names: tuple[str, ...]
    """As typed. A column without one is `column 3`."""
    columns: Sequence[Sequence[Cell] | NDArray[Any]]
    lines: Sequence[int] | NDArray[np.int64]
    has_header: bool = True
    separator: str = ""
    skipped: tuple[tuple[int, str], ...] = ()
    """The lines that gave no values, each with what it is."""
    kind: str = "text"
    """The file's format."""
    unix_s: float | None = None
    """When the first row was taken, if the format's header says."""

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, *names: str) -> str | None:
        """The column with the first of these names that is there, in any case, spacing or unit."""
        for name in names:
            if found := [own for own in self.names if key(own) == key(name)]:
                if len(found) > 1:
                    raise self.error(f"{len(found)} columns are named {name}. Rename or delete all but one.")
                return found[0]
        return None

    def require(self, *names: str) -> str:
        if (found := self.find(*names)) is None:
            raise self.error(
                f"no column is named {' or '.join(names)}. {self.listing} Rename one, or add it."
            )
        return found

    @property
    def listing(self) -> str:
        if not self.has_header:
            return "The table has no header row."
        return f"Its columns are {', '.join(self.names[:12])}{' and more' if len(self.names) > 12 else ''}."

    def cells(self, column: Column) -> Sequence[Cell] | NDArray[Any]:
        return self.columns[self.place(column)]

    def texts(self, column: Column) -> list[str]:
        return [as_text(cell) for cell in self.cells(column)]

    def holds_numbers(self, column: Column) -> bool:
        """Whether any of its first cells is a number."""
        return any(map(parse_number, self.cells(column)[:1000]))

    def numbers(self, column: Column, *, gaps: bool = False) -> Array:
        """With `gaps`, a cell that is empty, `n/a` or overrange is NaN; otherwise it is refused."""
        place = self.place(column)
        cells = self.columns[place]
        self.require_clear_thousands([place])
        values, units, words = self.quantities(place)
        for row in words:
            problem = f"{str(cells[row])[:40]!r} is not a number. Write a plain one, such as -1.25, or delete the row."
            raise self.error(problem, row, place)
        for unit, rows in units.items():
            if unit_key(unit) != split_unit(self.names[place])[1]:
                problem = (
                    f"{cells[rows[0]]!r} has a unit that its header lacks. Name one there, as in water (mL)."
                )
                raise self.error(problem, rows[0], place)
        if (finite := np.abs(values) < OVERRANGE).all():
            return values
        if gaps:
            return np.where(finite, values, np.nan)
        row = int(finite.argmin())
        found = f"holds {text!r}" if (text := as_text(cells[row])) else "is empty"
        raise self.error(f"the cell {found}. Write a number there, or delete the row.", row, place)

    def quantities(self, place: int) -> "Quantities":
        """A column as it stands, for a caller that deals with units and words itself."""
        if place not in self._read:
            self._read[place] = self._quantities(place)
        return self._read[place]

    def require_clear_thousands(self, places: Sequence[int]) -> None:
        """Refuse `1.020` beside `800`, in columns of one kind, unless the table shows its decimal mark."""
        if all(isinstance(self.columns[place], np.ndarray) for place in places):
            return
        values = np.column_stack([self.quantities(place).values[:1000] for place in places])
        if not (small := like_thousands(values.reshape(-1, 1)).reshape(values.shape)).any() or self._marks:
            return
        for row, column in np.argwhere(small).tolist():
            cell = self.columns[places[column]][row]
            if (number := parse_number(cell)) and number.doubtful:
                raise self._two_meanings(cell, number, row, places[column])

    def frame(self) -> "pd.DataFrame":
        """Indexed by line. A column is numeric if it holds only numbers and gaps, and otherwise text."""
        import pandas as pd

        def values(place: int) -> Array | list[str]:
            numeric = all(is_gap(cell) or parse_number(cell) for cell in set(self.columns[place]))
            return self.numbers(place, gaps=True) if numeric else self.texts(place)

        by_place = {place: values(place) for place in range(len(self.names))}
        return pd.DataFrame(by_place, index=pd.Index(self.lines, name="line")).set_axis(self.names, axis=1)

    def error(self, problem: str, row: int | None = None, column: Column | None = None) -> UserError:
        """A refusal that names the file, and the line and column if given. `row` counts from 0."""
        place = str(self.path)
        if row is not None:
            place += f", line {self.lines[row]}"
        if column is not None:
            place += f", column {(column if isinstance(column, str) else self.names[column]).removeprefix('column ')}"
        return UserError(f"{place}: {problem}")

    def place(self, column: Column) -> int:
        """From 0. A name may be spelt in any way, but must be that of one column."""
        if isinstance(column, int):
            return column
        return self.names.index(column if self.names.count(column) == 1 else self.require(column))

    @cached_property
    def _typed(self) -> list[Sequence[Cell]]:
        return [cells for cells in self.columns if isinstance(cells, Sequence)]

    @cached_property
    def _has_commas(self) -> bool:
        return any(
            decimal_marks(cell for cell in set(cells) if "," in str(cell)) >= {","} for cells in self._typed
        )

    @cached_property
    def _marks(self) -> set[str]:
        return set().union(*map(decimal_marks, self._typed))

    @cached_property
    def _read(self) -> dict[int, Quantities]:
        return {}

    def _quantities(self, place: int) -> Quantities:
        cells = self.columns[place]
        if isinstance(cells, np.ndarray) or not self._has_commas:
            with suppress(ValueError):
                return Quantities(np.asarray(cells, dtype=float), {}, [])
        found = Quantities(np.full(len(cells), math.nan), {}, [])
        for row, cell in enumerate(cells):
            if not isinstance(cell, str):
                found.values[row] = cell
            elif number := parse_number(cell):
                if number.doubtful and not self._is_decimal(number.mark):
                    raise self._two_meanings(cell, number, row, place)
                found.values[row] = number.value
                if number.unit:
                    found.units.setdefault(number.unit, []).append(row)
            elif not is_gap(cell):
                found.words.append(row)
        return found

    def _two_meanings(self, cell: Cell, number: Number, row: int, place: int) -> UserError:
        return self.error(
            f"{cell!r} may mean {number.value:g} or {1000 * number.value:g}, so it is ambiguous. "
            "Save the table with one decimal mark and no thousands separator.",
            row,
            place,
        )

    def _is_decimal(self, mark: str) -> bool:
        if mark == ".":
            return not self._has_commas
        return self._marks == {","} or (not self._marks and self.separator == ";")
