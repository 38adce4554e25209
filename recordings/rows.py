"""Where a table lies in its file: what separates the cells, and which row names the columns."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, zip_longest
from typing import NamedTuple

from aromatwin.common.errors import UserError
from aromatwin.recordings.cells import Cell, as_text, is_gap, is_word, parse_number
from aromatwin.recordings.names import UNITS, split_unit, unit_key

_SEPARATORS = "\t;|, "
HEAD_ROWS = 400
"""The layout is judged from this many rows, so a title may take half as many."""


class Row(NamedTuple):
    line: int
    cells: Sequence[Cell]
    """Stripped, and without empty ones at the end."""
    width: int = 0
    """With those."""


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    """Empty where the table has none."""
    first_row: int
    numeric: tuple[int, ...] = ()
    """The places of the columns that hold numbers."""
    rows: int = 1
    """How many it takes itself."""


class BadQuotes(UserError):
    """The message names the line, and leaves the file to the caller."""

    def __init__(self, line: int) -> None:
        super().__init__(f"line {line}: a quotation mark is never closed, or a cell is too long. Mend it.")


def trimmed(cells: list[Cell]) -> list[Cell]:
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def split_rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that hold anything."""
    reader = csv.reader(
        io.StringIO(text.replace("\0", "").rstrip("\x1a"), newline=None),
        delimiter=separator,
        skipinitialspace=True,
    )
    line = 1
    try:
        for cells in reader:
            # A quote that is never closed would swallow the rows below it.
            if reader.line_num > line and any(_swallows_row(cell, separator) for cell in cells):
                raise BadQuotes(line)
            if kept := trimmed([*map(str.strip, cells)]):
                yield Row(line, kept, len(cells))
            line = reader.line_num + 1
    except csv.Error:
        raise BadQuotes(line) from None


def _swallows_row(cell: str, separator: str) -> bool:
    below = (line.split(separator) for line in cell.split("\n")[1:])
    return any(len(cells) > 1 and any(parse_number(part.strip()) for part in cells) for cells in below)


def find_separator(text: str) -> str:
    """The one that leaves the most text in numbers, and then the one that splits the most rows."""
    lines = list(islice(filter(str.strip, io.StringIO(text[:200_000], newline=None)), HEAD_ROWS))
    # The first lines, for the header, and the last, which lie below any title.
    sample = lines[:2] + lines[2:][-8:]

    used = [one for one in _SEPARATORS if any(one in line for line in sample[1:])]
    if len(used) == 1 and all(used[0] in line for line in sample):
        return used[0]

    def merit(separator: str) -> tuple[int, int]:
        rows = []
        for line in sample:
            with suppress(BadQuotes):
                rows += [row.cells for row in split_rows(line, separator) if len(row.cells) > 1]
        if separator == " ":  # Names hold spaces too, so only rows of numbers speak for it.
            rows = [cells for cells in rows if not any(map(is_word, cells))]
        return sum(len(str(cell)) for cells in rows for cell in cells if parse_number(cell)), len(rows)

    merits = {
        separator: merit(separator) if separator in "".join(sample) else (0, 0) for separator in _SEPARATORS
    }
    best = max(merits, key=merits.__getitem__)
    # Commas in a list of names, as in 1,8-cineole, do not make it a table of two columns.
    return "\t" if merits[best][1] < 2 and best not in "".join(sample[:1]) else best


def find_header(rows: Sequence[Row], is_log: bool = False) -> Header:
    """Rows above the header are a title. A row of units below it joins the names."""
    head = [row.cells for row in rows[:HEAD_ROWS]]
    lower = head[len(head) // 2 :]
    if is_log:
        lower = [
            cells for cells in lower[-30:] if any(map(parse_number, cells)) and not is_comment(cells)
        ] or lower
    body = list(zip_longest(*lower[-9:], fillvalue=""))
    filled = [place for place, cells in enumerate(body) if 2 * cells.count("") < len(cells)]
    numeric = [
        place
        for place in filled
        if 2 * sum(bool(parse_number(cell)) for cell in body[place]) >= len(body[place])
    ]

    def at(cells: Sequence[Cell], places: list[int]) -> list[Cell]:
        return [cells[place] for place in places if place < len(cells) and not is_gap(cells[place])]

    def is_data(cells: Sequence[Cell]) -> bool:
        return (
            bool(found := at(cells, numeric))
            and all(map(parse_number, found))
            and (is_full(cells) or not any(map(is_word, cells)))
        )

    def is_full(cells: Sequence[Cell]) -> bool:
        return len(at(cells, filled[1:])) == len(filled[1:])

    def is_names(cells: Sequence[Cell]) -> bool:
        found = at(cells, numeric)
        return 2 * len(found) > len(numeric) and all(map(is_word, found)) and not _is_units(cells)

    start = next((row for row, cells in enumerate(head) if is_data(cells)), len(head) - 1)
    counts = [_numbers_columns(cells) for cells in head[start : start + 2]] == [True, False]
    if is_log and counts and not (start and is_names(head[start - 1]) and is_full(head[start - 1])):
        return Header(tuple(map(as_text, head[start])), start + 1, tuple(numeric))
    above = head[start - 1] if is_log and start else ()
    stamped = 0 not in numeric and ":" in str(body[:2])
    if stamped and len(body) - 1 == len(above) > 1 and all(map(is_word, above)):
        # Whatever saved the lines put its own time before each row, but not before the header.
        return Header(("", *map(as_text, above)), start, tuple(numeric))
    if is_log and not any(map(is_names, head[:start])):
        # A board that is reset when its port opens leaves a few old rows above its header.
        early = range(start, min(start + 8, len(head) // 2))
        start = next((row + 1 for row in early if is_names(head[row]) and is_full(head[row])), start)
    if named := [row for row in range(start) if is_names(head[row])]:
        named = [row for row in named if not (is_log and is_comment(head[row]))] or named
        # With one column of numbers, a word in its first cell looks like a second header.
        row = named[-1] if len(numeric) > 1 else next((row for row in named if is_full(head[row])), named[0])
    else:
        row = next((row for row in range(start) if is_full(head[row])), start)
        if not any(map(is_word, head[row])) or (is_log and numeric and is_data(head[row])):
            return Header((), start if is_log else row, tuple(numeric), 0)
    names = [as_text(cell) for cell in head[row]]
    names[0] = re.sub(r"^# +(?=\S)", "", names[0])
    if names[0] == "#" and len(names) == len(body) + 1:
        del names[0]
    if is_log and row and len(head[row - 1]) > 2:
        names = _told_apart(names, head[row - 1])
    if row + 1 < len(head) and _is_units(head[row + 1]):
        units = [_unit_in(cell) for cell in head[row + 1]]
        pairs = zip_longest(names, units, fillvalue="")
        return Header(
            tuple(f"{name} ({unit})" if unit and not split_unit(name)[1] else name for name, unit in pairs),
            row + 2,
            tuple(numeric),
            2,
        )
    return Header(tuple(names), row + 1, tuple(numeric))


def _told_apart(names: list[str], above: Sequence[Cell]) -> list[str]:
    """Names that repeat take the word above them, or above the nearest column before, as in merged cells."""
    groups = [*map(as_text, above), *[""] * len(names)]
    for place in range(1, len(names)):
        groups[place] = groups[place] or groups[place - 1]
    joined = [
        f"{group} {name}" if names.count(name) > 1 else name
        for name, group in zip(names, groups, strict=False)
    ]
    return joined if len(set(joined)) == len(joined) and all(names[1:]) else names


def is_comment(cells: Sequence[Cell]) -> bool:
    return bool(re.match(r"#(?![A-Z/0]+[!?]|N/A|$)|//|;|%", str(cells[0])))


def _numbers_columns(cells: Sequence[Cell]) -> bool:
    """As in `,0,1,2`, which pandas writes, or `1,2,3`."""
    texts = [as_text(cell) for cell in cells if cell != ""]
    return len(texts) > 2 and any(texts == [str(first + n) for n in range(len(texts))] for first in (0, 1))


@lru_cache(maxsize=4096)
def _unit_in(cell: Cell) -> str:
    return re.sub(r"(?i)^(units?|einheit):?$", "", as_text(cell).strip("()[] -"))


def _is_units(cells: Sequence[Cell]) -> bool:
    units = [cell for cell in cells if _unit_in(cell)]
    return all(
        unit_key(_unit_in(cell)) in UNITS or re.fullmatch(r"[(\[]\D+[)\]]", str(cell)) for cell in units
    )
