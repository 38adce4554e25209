"""Instruments' own file formats: those that are read, and the names of those that are not."""

import json
import re
from collections import Counter
from itertools import takewhile
from pathlib import Path

import numpy as np

from aromatwin.common.errors import UserError
from aromatwin.recordings.cells import Cell
from aromatwin.recordings.labview import NAMES_LINE, is_lvm, lvm_table
from aromatwin.recordings.rows import BadQuotes, Row, split_rows
from aromatwin.recordings.table import Table
from aromatwin.recordings.times import stamp_s

_SAVE = "Open it in a spreadsheet, and save it as .xlsx or CSV"
_EXPORT = "Export a table from it as CSV"
_OTHERS = {
    rb"\xd0\xcf\x11\xe0": ("an old Excel workbook (.xls), or one with a password", _SAVE),
    rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis": ("an OpenDocument file", _SAVE),
    rb"TDS[mh]": ("a LabVIEW TDMS file", "Have LabVIEW write .lvm, or save it from Excel's TDM importer"),
    rb"MATLAB \d": ("a MATLAB file", "Save the table as CSV with writetable or writematrix"),
    rb"\x89HDF|CDF[\x01\x02]": ("an HDF5 or netCDF file", _EXPORT),
    rb"PAR1": ("a Parquet file", "Convert it with pandas.read_parquet(...).to_csv(...)"),
    rb"\x93NUMPY": ("a NumPy array", "Save it with numpy.savetxt"),
    rb"SQLite format": ("an SQLite database", _EXPORT),
    rb"[-\d.;]+ 1:[-\d.e]+ 2:": ("in the LIBSVM format", "Save it as CSV, with a column for each feature"),
    rb"%PDF": ("a PDF", "Export the data as CSV from the program that made it"),
    rb"7z\xbc|Rar!|BZh\d1AY|\xfd7zXZ": ("a packed archive", "Unpack it, and give the file inside"),
    rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table))": ("XML or a web page", _SAVE),
}
_NOS_DATA = re.compile(r"^\[Data\].*\n", re.MULTILINE)
_JSON = re.compile(r'\s*(\{\s*"|\[\s*[\[{])')


def refuse_other_formats(path: Path, start: bytes) -> None:
    for signature, (name, remedy) in _OTHERS.items():
        if re.match(signature, start, re.DOTALL):
            raise UserError(f"{path} is {name}, which aromatwin does not read. {remedy}.")


def header_end(text: str) -> int | None:
    """Where the rows begin, in a format whose header has sections."""
    match = NAMES_LINE.search(text) if is_lvm(text) else _is_nos(text) and _NOS_DATA.search(text)
    return match.end() if match else None


def is_own_format(text: str) -> bool:
    # An object on every line is a sketch's way of naming its values.
    return is_lvm(text) or _is_nos(text) or bool(_JSON.match(text) and not re.match(r".*\}\s*\n\s*\{", text))


def instrument_table(path: Path, text: str) -> Table:
    """The table in a file for which `is_own_format` holds. Lines end in a line feed."""
    name = "LabVIEW .lvm" if is_lvm(text) else "PEN3 .nos" if _is_nos(text) else "JSON"
    try:
        return {"LabVIEW .lvm": lvm_table, "PEN3 .nos": _nos, "JSON": _bosch}[name](path, text)
    except (ValueError, LookupError, TypeError, SyntaxError, RecursionError, BadQuotes):
        raise UserError(
            f"{path} is a {name} file, but is cut short, edited or without rows. Save it again, or as CSV."
        ) from None


def _is_nos(text: str) -> bool:
    return "[Channels]" in text[:20_000] and bool(_NOS_DATA.search(text[:20_000]))


def _nos(path: Path, text: str) -> Table:
    """`[Channels]` names the leading columns. A marker and a count of the rows follow them."""
    head, body = _NOS_DATA.split(text, 1)
    separator = "\t" if "\t" in body else " "
    listed = re.split(r"\n\s*\[", head.split("[Channels]")[1])[0].strip().splitlines()
    names = [line.strip().split(separator)[0].strip() for line in listed if re.match(r"\s*[^;\s]", line)]
    below = takewhile(lambda row: not str(row.cells[0]).startswith("["), split_rows(body, separator))
    lines = [Row(head.count("\n") + 1 + row.line, row.cells) for row in below]
    remarks = [row for row in lines if str(row.cells[0]).startswith(";")]
    rows = [row for row in lines if not str(row.cells[0]).startswith(";")]
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    whole = [row for row in rows if len(row.cells) == width]
    if (extra := width - len(names)) > 0:
        counts = all(str(row.cells[-1]).isdecimal() for row in whole)
        names += [*(f"marker {number}" for number in range(1, extra)), "row" if counts else "time"]
    return Table(
        path,
        tuple(names),
        [[row.cells[place] for row in whole] for place in range(len(names))],
        [row.line for row in whole],
        separator="\t",
        skipped=tuple((row.line, "damaged") for row in rows if len(row.cells) != width),
        kind="PEN3 .nos",
        unix_s=stamp_s(" ".join(map(str, remarks[0].cells)).lstrip("; ")) if remarks else None,
    )


def _bosch(path: Path, text: str) -> Table:
    if '"rawDataBody"' not in text:
        raise UserError(
            f"{path} is JSON, which is read only as Bosch's .bmerawdata. Save it as CSV with a column for each "
            "channel, as pandas.read_json(...).to_csv(...) does."
        )
    body = json.loads(text)["rawDataBody"]
    names = [str(column["key"]) for column in body["dataColumns"]]
    units = {"timestamp_since_poweron": " (ms)", "resistance_gassensor": " (Ohm)"}
    rows: list[list[Cell]] = body["dataBlock"]
    columns = np.array(rows, dtype=float).reshape(len(rows), len(names)).T
    return Table(
        path,
        tuple(name + units.get(name, "") for name in names),
        [*columns],
        range(1, len(rows) + 1),
        kind="Bosch .bmerawdata",
    )
