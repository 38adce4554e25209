"""Reading a long log of plain rows at the speed of pandas."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.errors import UserError
from aromatwin.recordings.assembly import log_table, rows_of, unambiguous
from aromatwin.recordings.cells import Cell, decimal_marks
from aromatwin.recordings.rows import (
    HEAD_ROWS,
    find_separator,
)
from aromatwin.recordings.table import Table

if TYPE_CHECKING:
    from aromatwin.recordings.layout import Layout


def in_bulk(path: Path, start: str, stream: TextIO, layout: "Layout | None") -> Table:
    """`start` is the top of the stream, and shows the layout.

    pandas reads the plain numbers. Any other cell stays text, for `Table` to read or refuse.
    """
    import pandas as pd

    separator = (layout and layout.separator) or find_separator(start)
    rows = rows_of(path, start, separator, HEAD_ROWS)
    head = unambiguous(log_table(path, rows, separator, layout, keep_empty=True))
    first, width = int(head.lines[0]), len(head.names)
    # pandas's own `skiprows` miscounts lines that end in a bare carriage return.
    for _ in range(first - 1):
        stream.readline()
    marks = decimal_marks(cell for cells in head.columns for cell in cells[:50])
    try:
        with warnings.catch_warnings(action="always", record=True) as warned:
            frame = pd.read_csv(
                stream,
                sep=r"\s+" if separator == " " else separator,
                decimal="," if marks == {","} else ".",
                header=None,
                names=range(max([width, *(row.width for row in rows if row.line >= first)])),
                skip_blank_lines=False,
                skipinitialspace=True,
                on_bad_lines="warn",
            )
    except pd.errors.ParserError:
        raise UserError(f"{path}: a quotation mark is never closed. Remove it.") from None
    long = [int(line) - 1 for one in warned for line in re.findall(r"Skipping line (\d+)", str(one.message))]
    lines = first + np.delete(np.arange(len(frame) + len(long)), long)
    held = frame.notna().to_numpy()
    beyond = held[:, width:].any(axis=1)
    damaged = [*(first + line for line in long), *lines[beyond].tolist()]
    if not (kept_rows := held.any(axis=1) & ~beyond).all():
        frame = frame.iloc[np.flatnonzero(kept_rows)]
    columns = {place: _bulk_cells(frame[place].to_numpy()) for place in range(width) if held[:, place].any()}
    # A column of gaps keeps its way of writing them, and one that is blank and nameless is no column.
    for place in set(range(width)) - set(columns):
        if head.columns[place][0] != "" or head.names[place] != f"column {place + 1}":
            columns[place] = [head.columns[place][0]] * len(frame)
    kept = sorted(columns)
    names = tuple(head.names[place] for place in kept)
    skipped = (*(one for one in head.skipped if one[0] < first), *((line, "damaged") for line in damaged))
    return replace(
        head, names=names, columns=[columns[place] for place in kept], lines=lines[kept_rows], skipped=skipped
    )


def _bulk_cells(values: NDArray[Any]) -> Sequence[Cell] | NDArray[Any]:
    if values.dtype.kind in "fiub":
        return values.astype(float, copy=False)
    return [value.strip() if isinstance(value, str) else value for value in values.tolist()]
