"""From rows of cells to a table with named columns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from aromatwin.common.errors import UserError
from aromatwin.recordings.cells import Cell, is_word, parse_number
from aromatwin.recordings.rows import (
    HEAD_ROWS,
    BadQuotes,
    Header,
    Row,
    find_header,
    is_comment,
    split_rows,
)
from aromatwin.recordings.table import Table

if TYPE_CHECKING:
    from aromatwin.recordings.layout import Layout

MAX_ROWS = 1_100_000
MAX_NAME_LENGTH = 500
MAX_COLUMNS = 5_000
MAX_CELLS = 20_000_000
FEW_ROWS = 10
"""A table of no more rows than this may be one of features, where every row counts."""


def rows_of(path: Path, text: str, separator: str, most: int | None = None) -> list[Row]:
    """Those that hold anything, up to `most`."""
    try:
        rows = list(islice(split_rows(text, separator), most))
    except BadQuotes as bad:
        raise UserError(f"{path}, {bad}") from None
    # Excel's hint at the separator, and the fence around a table copied from a web page.
    return [
        row for row in rows if not (len(row.cells) == 1 and str(row.cells[0]).startswith(("sep=", "```")))
    ]


def header_of(path: Path, rows: Sequence[Row], is_log: bool = False) -> Header:
    """Refuses a table that is empty or far too large."""
    if not rows:
        raise UserError(f"{path} is empty. Save the table again.")
    widest = max(len(row.cells) for row in rows)
    if (
        widest > MAX_COLUMNS
        or widest * len(rows) > MAX_CELLS
        or len(rows) > MAX_ROWS + HEAD_ROWS * (not is_log)
    ):
        raise UserError(
            f"{path} has over {MAX_COLUMNS:,} columns, {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Is it the right file?"
        )
    header = find_header(rows, is_log)
    if any(len(name) > MAX_NAME_LENGTH for name in header.names):
        raise UserError(
            f"{path} has a column name of over {MAX_NAME_LENGTH} characters. Is it the right file?"
        )
    if header.first_row >= len(rows):
        raise UserError(f"{path} has a header and no rows. Add a row below line {rows[-1].line}.")
    return header


def table_of(
    path: Path, rows: Sequence[Row], header: Header, separator: str, keep_empty: bool = False
) -> Table:
    """Without `keep_empty`, a column with neither a name nor a value is left out."""
    body = rows[header.first_row :]
    width = len(header.names) or max(len(row.cells) for row in body)
    # A workbook's cells cannot slip sideways, so there a remark may stand beside the table.
    if separator and (long := next((row for row in body if len(row.cells) > width), None)):
        raise _too_many_cells(path, long.line, len(long.cells), width)
    columns: Iterable[Sequence[Cell]] = zip_longest(*(row.cells for row in body), [""] * width, fillvalue="")
    named = [
        (name or f"column {number}", cells[:-1])
        for number, (name, cells) in enumerate(zip_longest(header.names, columns, fillvalue=""), 1)
        if keep_empty or name or any(cell != "" for cell in cells)
    ]
    names, cells = zip(*named, strict=True)
    return Table(path, names, cells, [row.line for row in body], bool(header.names), separator)


def log_table(
    path: Path, rows: Sequence[Row], separator: str, layout: "Layout | None", keep_empty: bool = False
) -> Table:
    """Remarks are left out. A damaged line stays as an empty row, since it took its place in time."""
    header = header_of(path, rows := rows if keep_empty else _upright(rows), is_log=True)
    body, names = rows[header.first_row :], header.names
    usual = Counter(row.width for row in body).most_common(1)[0][0]
    if separator == " ":
        names = tuple(re.split(r"\t", re.sub(r"\t(?=[(\[])", " ", "\t".join(names)))) if names else ()
        if layout and layout.channels and not usual - 1 <= len(names) <= usual:
            names = ()
    if layout and layout.header:
        names = tuple(layout.header)
    if (
        (separator == " " or (layout and layout.header))
        and names
        and not usual - 1 <= len(names) <= usual > 0
    ):
        raise UserError(
            f"{path} has {usual} columns but {len(names)} names for them. "
            "Give the layout key `header`, or `channels` by number."
        )
    width, least = len(names) or usual or MAX_COLUMNS, min(usual, max(header.numeric, default=0) + 1)
    skipped = [(row.line, "title") for row in rows[: header.first_row - header.rows]]
    kept, long = [], []
    for row in body:
        cells = row.cells
        if header.numeric and (is_comment(cells) or _is_remark(cells, header.numeric)):
            if (
                len(cells) == len(names)
                and sorted(map(str, cells)) == sorted(names)
                and tuple(cells) != names
            ):
                raise UserError(
                    f"{path}, line {row.line}: the columns change their order. Split the file here."
                )
            skipped.append((row.line, "remark"))
        elif len(cells) <= width and (row.width >= least or len(body) <= FEW_ROWS):
            kept.append(row)
        elif len(cells) > width and (not separator or all(map(is_word, cells[width:]))):
            kept.append(Row(row.line, cells[:width]))
        else:
            long += [row] * (len(cells) > width)
            kept.append(Row(row.line, []))
            skipped.append((row.line, "damaged"))
    if FEW_ROWS * len(long) >= len(body):
        raise _too_many_cells(path, long[0].line, len(long[0].cells), width)
    remarks = Counter(str(row.cells[0]) for row in body if width == 1 and is_word(row.cells[0]))
    if sum(5 * count > len(kept) > FEW_ROWS for count in remarks.values()) > 1:
        raise UserError(f"{path} has names and values on lines of their own. Print them as `name: value`.")
    if not names:
        names = _names_in_rows(kept, header.numeric)
    if not any(row.cells for row in kept):
        raise UserError(f"{path} holds no rows of numbers. Is it the right file?")
    table = table_of(path, kept, Header(names, 0), separator, keep_empty)
    return replace(table, skipped=tuple(skipped), kind="text" if separator else "workbook")


def unambiguous(table: Table) -> Table:
    """Refuses bare rows such as `41,57`."""
    if table.separator == "," and not table.has_header and len(table.names) == 2:
        rows = zip(*table.columns, strict=True)
        if all(re.fullmatch(r"-?\d+,\d*", f"{whole},{rest}") for whole, rest in rows):
            raise table.error(
                "this may be two columns, or one with decimal commas. "
                "Add a header that names both columns, or save it with decimal points.",
                0,
            )
    return table


def _upright(rows: Sequence[Row]) -> Sequence[Row]:
    """A log that has a long row for each channel, behind its name, is turned. Its columns then count as lines."""
    if not 1 < len(rows) < len(rows[0].cells) / 2 > FEW_ROWS or len({len(row.cells) for row in rows}) > 1:
        return rows
    names, *samples = zip(*(row.cells for row in rows), strict=True)
    if len(set(names)) < len(names) or not all(map(is_word, names)) or any(map(is_word, samples[0])):
        return rows
    return [Row(line, cells, len(cells)) for line, cells in enumerate([names, *samples], 1)]


def _names_in_rows(rows: Sequence[Row], numeric: Sequence[int]) -> tuple[str, ...]:
    """Where every row repeats a name before each number, as in `MQ2,512,MQ3,87`."""
    sample = [row.cells for row in rows[:FEW_ROWS] if row.cells]
    if len(sample) < 2 or len(numeric) < 2 or min(map(len, sample)) <= numeric[-1]:
        return ()
    names = [""] * max(len(row.cells) for row in rows)
    for place in numeric:
        if place and is_word(sample[0][place - 1]) and len({cells[place - 1] for cells in sample}) == 1:
            names[place] = str(sample[0][place - 1]).rstrip(":=")
    return tuple(names) if sum(map(bool, names)) > 1 else ()


def _is_remark(cells: Sequence[Cell], numeric: Sequence[int]) -> bool:
    """Words with no number where the rows have theirs, or with one that strayed there."""
    numbers = (parse_number(cells[place]) for place in numeric if place < len(cells))
    if len(numeric) > 2 and 2 * len(cells) <= numeric[-1] + 1:
        return any(map(is_word, cells))
    return not any(numbers) and any(map(is_word, cells))


def _too_many_cells(path: Path, line: int, found: int, width: int) -> UserError:
    return UserError(
        f"{path}, line {line}: {found} cells, where the table has {width} columns. Name every column, "
        "and if numbers have decimal commas, separate the cells with semicolons."
    )
