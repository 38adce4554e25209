"""The rows of an Excel workbook."""

import io
import warnings
import zipfile
from pathlib import Path
from xml.etree.ElementTree import ParseError

import openpyxl

from aromatwin.common.errors import UserError
from aromatwin.recordings.cells import Cell, parse_number
from aromatwin.recordings.rows import Row, trimmed

MAX_UNPACKED_BYTES = 200_000_000
MAX_CELLS = 5_000_000


def workbook_rows(path: Path, content: bytes) -> list[Row]:
    """The one visible sheet that holds a table. Formulas give the values that Excel last saved."""
    try:
        sheets = _sheets(path, content)
    except (zipfile.BadZipFile, KeyError, OSError, ParseError, ValueError):
        raise UserError(f"{path} is not a whole .xlsx workbook. Save it again as .xlsx or CSV.") from None
    tables = {name: rows for name, rows in sheets.items() if _is_table(rows)} or sheets
    if len(tables) > 1:
        raise UserError(f"{path} has tables on the sheets {', '.join(tables)}. Hide all but one of them.")
    return next(iter(tables.values()), [])


def _is_table(rows: list[Row]) -> bool:
    return any(len(row.cells) > 1 and any(map(parse_number, row.cells)) for row in rows[1:])


def _sheets(path: Path, content: bytes) -> dict[str, list[Row]]:
    too_large = UserError(
        f"{path} holds over {MAX_CELLS:,} cells or {MAX_UNPACKED_BYTES // 10**6} MB. Save the table as CSV."
    )
    parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise UserError(f"{path} is a zip archive, and no workbook. Unpack it, and give the file inside.")
    if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise too_large
    sheets: dict[str, list[Row]] = {}
    cells = 0
    # openpyxl warns of styles and other features that have no bearing on the values.
    with warnings.catch_warnings(action="ignore"):
        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # Some programs state a wrong size.
            for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                if (cells := cells + len(values) + 1) > MAX_CELLS:
                    raise too_large
                if kept := trimmed([_cell(value) for value in values]):
                    sheets.setdefault(sheet.title, []).append(Row(line, kept))
    return sheets


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return "" if value is None else str(value).strip()
