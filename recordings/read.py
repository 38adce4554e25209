"""The one table reader: text with any usual separator, gzipped or not, or an Excel workbook."""

import codecs
import gzip
import io
import re
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from pydantic_core import from_json

from aromatwin.common.arrays import Array
from aromatwin.common.errors import UserError
from aromatwin.common.files import decode
from aromatwin.recordings.assembly import MAX_ROWS, header_of, log_table, rows_of, table_of, unambiguous
from aromatwin.recordings.bulk import in_bulk
from aromatwin.recordings.formats import instrument_table, is_own_format, refuse_other_formats
from aromatwin.recordings.roles import role_in_log
from aromatwin.recordings.rows import (
    HEAD_ROWS,
    Header,
    Row,
    find_separator,
)
from aromatwin.recordings.sketches import bare_rows, is_labelled, labelled_rows
from aromatwin.recordings.table import Table, like_thousands

if TYPE_CHECKING:
    from aromatwin.recordings.layout import Layout

MAX_TABLE_BYTES = 20_000_000
MAX_LOG_BYTES = 1_000_000_000
MAX_SKETCH_BYTES = 60_000_000
SHORT_ROWS = 60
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
        rows = rows_of(path, text, separator, max_rows + HEAD_ROWS)
    table = table_of(path, rows, header_of(path, rows), separator)
    if len(table) > max_rows:
        raise table.error(f"a table of this kind may have {max_rows:,} rows. Is it the right file?")
    return table if several_columns else unambiguous(table)


def read_log(path: Path, layout: "Layout | None" = None) -> Table:
    """The same for a sensor's log, which may be long, and whose remarks and damaged lines are skipped."""
    with _unpacked(path, MAX_LOG_BYTES) as source:
        start = source.read(BULK_BYTES)
        if _is_workbook(path, start):
            return log_table(path, _workbook_rows(path, start + source.read()), "", layout)
        encoding = layout.encoding if layout else None
        if len(start) == BULK_BYTES:
            cut = max(start.rfind(end, 0, BULK_BYTES // 4) for end in (b"\n", b"\r"))
            text, encoding = _decode(path, start[: max(cut, 2) // 2 * 2], encoding, cut=True)
            lines = text.split("\n")[:HEAD_ROWS]
            if not (is_own_format(text) or is_labelled(lines)) and bare_rows(lines)[1] == lines:
                source.seek(0)
                with io.TextIOWrapper(source, encoding, errors="replace") as stream:
                    return in_bulk(path, text, stream, layout)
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
        table = table_of(path, rows, Header(tuple(names), 0), "")
        skipped = tuple((line, "remark") for line in remarks)
        return _renamed(replace(table, skipped=skipped, kind="labelled values"), layout)
    stamps, lines = bare_rows(lines)
    head = "\n".join(lines[:HEAD_ROWS])
    separator = (layout and layout.separator) or find_separator(head)
    # Most logs are nothing but numbers below their header, and those can be read ten times as fast.
    for most in (most for most in (16, HEAD_ROWS // 2) if not stamps and len(lines) > SHORT_ROWS):
        with suppress(ValueError, UserError):
            table = log_table(path, rows_of(path, head, separator, most), separator, layout)
            body = lines[(first := table.lines[0]) - 1 :]
            values = _plain_numbers(body, separator)
            large = values[:, (np.abs(values) >= 100).any(axis=0)]
            if values.shape == (len(body), len(table.names)) and not (large[like_thousands(large)] % 1).any():
                return replace(table, columns=[*values.T.copy()], lines=range(first, len(lines) + 1))
    table = log_table(path, rows_of(path, "\n".join(lines), separator, MAX_ROWS + 1), separator, layout)
    if stamps:
        if table.has_header and role_in_log(table.names[0]) == "time" and not any(table.columns[-1]):
            table = replace(table, names=table.names[1:], columns=table.columns[:-1])  # It named the stamps.
        name = "time" if table.has_header and not table.find("time") else "monitor time"
        times = [stamps[line - 1] for line in table.lines]
        return replace(
            table, names=(*table.names, name), columns=[*table.columns, times], kind="serial monitor"
        )
    return unambiguous(table)


def _plain_numbers(lines: list[str], separator: str) -> Array:
    """Rows x columns. Raises `ValueError` unless every line has as many numbers, and nothing else."""
    # Most numbers are also valid JSON, whose parser is three times as fast as NumPy's.
    with suppress(ValueError, TypeError, OverflowError):
        text, cells = separator.join(lines), {line.count(separator) + 1 for line in lines}
        if len(cells) == 1 and not any(mark in text for mark in {*',"[t'} - {separator}):
            return np.array(from_json(f"[{text.replace(separator, ',')}]"), float).reshape(len(lines), *cells)
    return np.loadtxt(lines, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)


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


def _renamed(table: Table, layout: "Layout | None") -> Table:
    if not (layout and layout.header):
        return table
    if len(layout.header) != len(table.names):
        raise table.error(f"the layout's header has {len(layout.header)} names. {table.listing}")
    return replace(table, names=tuple(layout.header))
