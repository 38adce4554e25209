"""The one table reader: text with any usual separator, gzipped or not, or an Excel workbook."""

import codecs
import gzip
import io
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.errors import UserError
from aromatwin.common.files import decode
from aromatwin.recordings.cells import Cell, decimal_marks, is_word, parse_number
from aromatwin.recordings.formats import instrument_table, is_own_format, refuse_other_formats
from aromatwin.recordings.roles import role_in_log
from aromatwin.recordings.rows import (
    HEAD_ROWS,
    BadQuotes,
    Header,
    Row,
    find_header,
    find_separator,
    is_comment,
    split_rows,
)
from aromatwin.recordings.sketches import bare_rows, is_labelled, labelled_rows
from aromatwin.recordings.table import Table, like_thousands

if TYPE_CHECKING:
    from aromatwin.recordings.layout import Layout

MAX_TABLE_BYTES = 20_000_000
MAX_LOG_BYTES = 1_000_000_000
MAX_ROWS = 1_100_000
MAX_NAME_LENGTH = 500
MAX_COLUMNS = 5_000
MAX_CELLS = 20_000_000
MAX_SKETCH_BYTES = 60_000_000
SHORT_ROWS = 60
FEW_ROWS = 10
"""A table of no more rows than this may be one of features, where every row counts."""
BULK_BYTES = 2_000_000
"""From this size on, a log is worth the time that importing pandas takes."""


def read_table(
    path: Path, *, max_rows: int = MAX_ROWS, several_columns: bool = False, encoding: str | None = None
) -> Table:
    """Read a table. Every row that holds anything is kept; a title above the header is not a row.

    Args:
        path: Text, gzipped or not, or an .xlsx workbook.
        max_rows: A longer table is refused.
        several_columns: Bare rows such as `41,57` are two numbers, and not one with a decimal comma.
        encoding: Of a file that is neither Unicode nor Western Windows text, such as `shift-jis`.

    Raises:
        UserError: The file is missing, too large, of another format, or could mean two things.
    """
    with _unpacked(path, MAX_TABLE_BYTES) as source:
        content = source.read()
    if _is_workbook(path, content):
        rows, separator = _workbook_rows(path, content), ""
    else:
        text, _ = _decode(path, content, encoding)
        if is_own_format(text):
            return instrument_table(path, text)
        separator = find_separator(text)
        rows = _rows(path, text, separator, max_rows + HEAD_ROWS)
    table = _assemble(path, rows, _header(path, rows), separator)
    if len(table) > max_rows:
        raise table.error(f"a table of this kind may have {max_rows:,} rows. Is it the right file?")
    return table if several_columns else _unambiguous(table)


def read_log(path: Path, layout: "Layout | None" = None) -> Table:
    """The same for a sensor's log, which may be long, and whose remarks and damaged lines are skipped."""
    with _unpacked(path, MAX_LOG_BYTES) as source:
        start = source.read(BULK_BYTES)
        if _is_workbook(path, start):
            return _log_table(path, _workbook_rows(path, start + source.read()), "", layout)
        encoding = layout.encoding if layout else None
        if len(start) == BULK_BYTES:
            cut = max(start.rfind(end, 0, BULK_BYTES // 4) for end in (b"\n", b"\r"))
            text, encoding = _decode(path, start[: max(cut, 2) // 2 * 2], encoding, cut=True)
            lines = text.split("\n")[:HEAD_ROWS]
            if not (is_own_format(text) or is_labelled(lines)) and bare_rows(lines)[1] == lines:
                source.seek(0)
                with io.TextIOWrapper(source, encoding, errors="replace") as stream:
                    return _in_bulk(path, text, stream, layout)
            start += source.read(MAX_SKETCH_BYTES)
            if source.read(1):
                raise UserError(
                    f"{path} holds over {MAX_SKETCH_BYTES // 10**6} MB, the limit for a log that is no plain "
                    "table. Split it."
                )
        return parse_log(path, _decode(path, start, layout.encoding if layout else None)[0], layout)


def parse_log(path: Path, text: str, layout: "Layout | None" = None) -> Table:
    """A log's text, whether from a whole file or from a sensor as it writes. Lines end in a line feed."""
    if is_own_format(text):
        return _renamed(instrument_table(path, text), layout)
    lines = text.replace("\0", "").rstrip().rstrip("\x1a").split("\n")
    if is_labelled(lines):
        names, rows, remarks = labelled_rows(lines)
        table = _assemble(path, rows, Header(tuple(names), 0), "")
        skipped = tuple((line, "remark") for line in remarks)
        return _renamed(replace(table, skipped=skipped, kind="labelled values"), layout)
    stamps, lines = bare_rows(lines)
    head = "\n".join(lines[:HEAD_ROWS])
    separator = (layout and layout.separator) or find_separator(head)
    # Most logs are nothing but numbers below their header, and NumPy reads those ten times as fast.
    for most in (most for most in (16, HEAD_ROWS // 2) if not stamps and len(lines) > SHORT_ROWS):
        with suppress(ValueError, UserError):
            table = _log_table(path, _rows(path, head, separator, most), separator, layout)
            body = lines[(first := table.lines[0]) - 1 :]
            values = np.loadtxt(body, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
            large = values[:, (np.abs(values) >= 100).any(axis=0)]
            if values.shape == (len(body), len(table.names)) and not (large[like_thousands(large)] % 1).any():
                return replace(table, columns=[*values.T.copy()], lines=range(first, len(lines) + 1))
    table = _log_table(path, _rows(path, "\n".join(lines), separator, MAX_ROWS + 1), separator, layout)
    if stamps:
        if table.has_header and role_in_log(table.names[0]) == "time" and not any(table.columns[-1]):
            table = replace(table, names=table.names[1:], columns=table.columns[:-1])  # It named the stamps.
        name = "time" if table.has_header and not table.find("time") else "monitor time"
        times = [stamps[line - 1] for line in table.lines]
        return replace(
            table, names=(*table.names, name), columns=[*table.columns, times], kind="serial monitor"
        )
    return _unambiguous(table)


def _unpacked(path: Path, max_bytes: int) -> BinaryIO:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Check its name and folder.")
    too_large = UserError(
        f"{path} holds over {max_bytes // 10**6:,} MB. Split it, or check that it is the right file."
    )
    if path.stat().st_size > max_bytes:
        raise too_large
    with path.open("rb") as source:
        if source.read(2) != b"\x1f\x8b":
            return path.open("rb")
    try:
        with gzip.open(path) as packed:
            content = packed.read(max_bytes + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise UserError(f"{path} is a gzip file that is cut short or damaged. Copy it again.") from None
    if len(content) > max_bytes:
        raise too_large
    return io.BytesIO(content)


def _is_workbook(path: Path, content: bytes) -> bool:
    refuse_other_formats(path, content[:200])
    return content.startswith(b"PK\x03\x04")


def _workbook_rows(path: Path, content: bytes) -> list[Row]:
    from aromatwin.recordings.workbook import workbook_rows

    return workbook_rows(path, content)


def _decode(path: Path, content: bytes, encoding: str | None, cut: bool = False) -> tuple[str, str]:
    """With line feeds for line ends. A file that was `cut` may end within a character."""
    if not content.strip(codecs.BOM_UTF8 + codecs.BOM_UTF16):
        raise UserError(f"{path} is empty. Save the table again.")
    text, used = decode(content, encoding)
    if encoding and not (cut or codecs.lookup(used).name.startswith(codecs.lookup(encoding).name[:5])):
        raise UserError(f"{path} is not {encoding} text. Give another encoding, or none.")
    if len(re.findall(r"[\0-\x08]", text[:1000])) > 0.05 * len(text[:1000]):
        raise UserError(f"{path} is neither text nor an .xlsx workbook. Save it as CSV or .xlsx.")
    return text.replace("\r\n", "\n").replace("\r", "\n"), used


def _rows(path: Path, text: str, separator: str, most: int | None = None) -> list[Row]:
    try:
        rows = list(islice(split_rows(text, separator), most))
    except BadQuotes as bad:
        raise UserError(f"{path}, {bad}") from None
    # Excel's hint at the separator, and the fence around a table copied from a web page.
    return [
        row for row in rows if not (len(row.cells) == 1 and str(row.cells[0]).startswith(("sep=", "```")))
    ]


def _header(path: Path, rows: Sequence[Row], is_log: bool = False) -> Header:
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


def _log_table(
    path: Path, rows: Sequence[Row], separator: str, layout: "Layout | None", keep_empty: bool = False
) -> Table:
    """Remarks are left out. A damaged line stays as an empty row, since it took its place in time."""
    header = _header(path, rows := rows if keep_empty else _upright(rows), is_log=True)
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
    table = _assemble(path, kept, Header(names, 0), separator, keep_empty)
    return replace(table, skipped=tuple(skipped), kind="text" if separator else "workbook")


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


def _renamed(table: Table, layout: "Layout | None") -> Table:
    if not (layout and layout.header):
        return table
    if len(layout.header) != len(table.names):
        raise table.error(f"the layout's header has {len(layout.header)} names. {table.listing}")
    return replace(table, names=tuple(layout.header))


def _assemble(
    path: Path, rows: Sequence[Row], header: Header, separator: str, keep_empty: bool = False
) -> Table:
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


def _unambiguous(table: Table) -> Table:
    if table.separator == "," and not table.has_header and len(table.names) == 2:
        rows = zip(*table.columns, strict=True)
        if all(re.fullmatch(r"-?\d+,\d*", f"{whole},{rest}") for whole, rest in rows):
            raise table.error(
                "this may be two columns, or one with decimal commas. "
                "Add a header that names both columns, or save it with decimal points.",
                0,
            )
    return table


def _too_many_cells(path: Path, line: int, found: int, width: int) -> UserError:
    return UserError(
        f"{path}, line {line}: {found} cells, where the table has {width} columns. Name every column, "
        "and if numbers have decimal commas, separate the cells with semicolons."
    )


def _in_bulk(path: Path, start: str, stream: TextIO, layout: "Layout | None") -> Table:
    """pandas reads the plain numbers. Any other cell stays text, for `Table` to read or refuse."""
    import pandas as pd

    separator = (layout and layout.separator) or find_separator(start)
    rows = _rows(path, start, separator, HEAD_ROWS)
    head = _unambiguous(_log_table(path, rows, separator, layout, keep_empty=True))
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
