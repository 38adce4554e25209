"""LabVIEW's .lvm files: a file header, then segments that each have a header and rows."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.common.errors import UserError
from aromatwin.recordings.cells import Cell
from aromatwin.recordings.channels import split_label
from aromatwin.recordings.names import UNITS, unit_key
from aromatwin.recordings.roles import role_in_log
from aromatwin.recordings.table import Table
from aromatwin.recordings.times import stamp_s

Segment = dict[str, Any]
"""As `lvm_read` gives it."""

EPOCH_S = -2_082_844_800
"""LabVIEW counts from 1904."""
NAMES_LINE = re.compile(r"^X_Value.*\n", re.MULTILINE)
_KEYS = re.compile(r"(Samples|Date|Time|Y_Unit_Label|X0|Delta_X)[\t,;]")
_ROW = re.compile(r"[\t,; ]*(?:[-+.]?\d|NaN|-?Inf)")
_SPECIAL = re.compile(r"^\*{3}Start_Special.*?(?:^\*{3}End_Special|\Z)", re.MULTILINE | re.DOTALL)


def is_lvm(text: str) -> bool:
    """LabVIEW can be told to leave out the segments' headers, and what it then writes is a plain table."""
    return text.lstrip().startswith("LabVIEW Measurement") and bool(
        NAMES_LINE.search(text) or text.count("End_of_Header") != 1 or not _ROW.match(_last_line(text))
    )


def lvm_table(path: Path, text: str) -> Table:
    """All segments as one table. Raises `ValueError` or `LookupError` if there is none."""
    import lvm_read

    separator = NAMES_LINE.findall(text)[0][len("X_Value")]
    regular, lines, remarks = _regular(text, separator)
    file = lvm_read.read_str(regular, separator)
    segments = [file[number] for number in range(file["Segments"]) if len(file[number]["data"])]
    names, units = segments[0]["Channel names"], ["", *segments[0].get("Y_Unit_Label", ())]
    if any(segment["Channel names"] != names for segment in segments):
        raise UserError(f"{path} has segments with different channels. Save each in a file of its own.")
    data = np.vstack([_on_first_times(segment) for segment in segments])
    columns: list[tuple[str, Array | list[Cell]]] = [
        (_label(name, "".join(units[place : place + 1])), data[:, place])
        for place, name in enumerate(names)
        if name not in ("X_Value", "Comment") and np.isfinite(data[:, place]).any()
    ]
    starts_s = [stamp_s(f"{one.get('Date', [''])[0]} {one.get('Time', [''])[0]}") for one in segments]
    time_s = _times_s(segments, starts_s)
    if not (np.diff(time_s) == 1).all():
        columns.insert(0, ("time (s)", time_s))
    elif not (any(role_in_log(name) == "time" for name, _ in columns) or _is_ramp(data[:, 1])):
        # Given bare numbers, LabVIEW steps X by 1 whatever the rate. So that has no unit, and any clock beats it.
        columns.insert(0, ("time", time_s))
    if any(comments := [comment for segment in segments for comment in segment.get("comments", ())]):
        columns.append(("Comment", comments))
    labels, cells = zip(*columns, strict=True)
    skipped = tuple((line, "remark") for line in remarks)
    return Table(path, labels, cells, lines, skipped=skipped, kind="LabVIEW .lvm", unix_s=starts_s[0])


def _last_line(text: str) -> str:
    return text[-2000:].rstrip().rpartition("\n")[2]


def _regular(text: str, separator: str) -> tuple[str, list[int], list[int]]:
    """The text in the one form that the library reads; the lines of its rows; and those of remarks among them.

    Real files lack a segment's header, repeat the file's, hold special blocks, or were padded by a spreadsheet.
    """
    text = _SPECIAL.sub(lambda block: "\n" * block[0].count("\n"), text)
    if separator != ",":
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    kept: list[str] = []
    header: list[str] = []
    rows: list[int] = []
    remarks: list[int] = []
    since_row: list[int] = []
    for number, padded in enumerate(text.split("\n"), 1):
        if (line := padded.rstrip(f"{separator} ")).startswith("X_Value"):
            # The library takes the number of columns from the length of this line.
            kept += ["", f"Channels{separator}1" + separator * (line.count(separator) - 1), *header, line]
            header, since_row = [], []
        elif kept and _ROW.match(line):
            kept.append(line)
            rows.append(number)
            remarks += since_row
            since_row = []
        elif line:
            header += [line] * bool(_KEYS.match(line))
            since_row.append(number)
    return "\n".join(kept) + "\n", rows, remarks


def _label(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit_key(unit) in UNITS and not split_label(name)[1] else name


def _on_first_times(segment: Segment) -> Array:
    """Rows x columns. Where each channel has times of its own, it is brought to those of the first."""
    names, data = segment["Channel names"], segment["data"]
    data = np.pad(data, ((0, 0), (0, len(names) - data.shape[1])), constant_values=np.nan)
    for place in (place for place in range(2, len(names) - 1) if names[place] == "X_Value"):
        own_s, known = data[:, place], np.isfinite(data[:, place])
        if known.any() and (np.diff(own_s[known]) > 0).all() and (own_s != data[:, 0]).any():
            data[:, place + 1] = np.interp(data[:, 0], own_s[known], data[known, place + 1])
    return np.asarray(data)


def _times_s(segments: list[Segment], starts_s: list[float | None]) -> Array:
    parts = [_segment_times_s(segment) for segment in segments]
    time_s = np.concatenate(parts)
    if not (np.diff(time_s) > 0).all() and None not in starts_s:
        # Each segment counts from its own start.
        time_s += np.repeat(np.array(starts_s) - np.array(starts_s[0]), [*map(len, parts)])
    return time_s + EPOCH_S * (time_s > 3e9)


def _segment_times_s(segment: Segment) -> Array:
    """The column of X, unless it is empty or begins again with every block of samples."""
    x, block = segment["data"][:, 0], int(np.nan_to_num(segment.get("Samples", [0])[0]))
    if np.isfinite(x).any() and not (0 < block < len(x) and (x[block:] == x[:-block]).all()):
        return np.asarray(x)
    return np.asarray(segment.get("X0", [0])[0] + segment.get("Delta_X", [1])[0] * np.arange(len(x)), float)


def _is_ramp(values: Array) -> bool:
    steps = np.diff(values)
    return bool(len(steps) > 8 and 0 < steps.max() < 1.5 * steps.min())
