"""A table's time column, in seconds."""

import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.recordings.cells import as_text, parse_number
from aromatwin.recordings.names import SECONDS_PER_UNIT, key, split_unit, unit_key
from aromatwin.recordings.roles import role_of
from aromatwin.recordings.table import Table

if TYPE_CHECKING:
    import pandas as pd

DAY_S = 86_400
UNIX_S = 0.94e9, 4.1e9
"""From the year 2000 to 2100. Times in this range are dates, and all others count from some start."""
_SPREADSHEET_EPOCH_S = -25_569 * DAY_S
_SPELT_OUT = {
    "second": "s", "seconds": "s", "secs": "s", "秒": "s", "detik": "s",
    "minute": "min", "minutes": "min", "mins": "min", "分": "min", "hour": "h", "hours": "h", "hr": "h",
    "millis": "ms", "milliseconds": "ms", "msec": "ms", "micros": "us", "μs": "us",
}  # fmt: skip
_DATE = re.compile(
    r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{1,4}( 00:00:00)?"
    r"|[A-Za-z]{3,9}\.? \d\d?,? \d{4}|\d\d? [A-Za-z]{3,9} \d{4}"
)
_TIME_OF_DAY = re.compile(r"(\d{1,6}):(\d\d)(?::(\d\d?))?(?:[.,:](\d+))?")


_WAYS = (("ISO8601", False), (None, False), (None, True))
"""A format for pandas, and whether the day comes first."""
_RESPELLINGS = (
    (r"(\d{4})年 ?(\d\d?)月 ?(\d\d?)日", r"\1-\2-\3 "),
    (r"(上午|午前) ?([\d:.]+)", r"\2 AM"),
    (r"(下午|午後) ?([\d:.]+)", r"\2 PM"),
    (r"^([^:]*\d)[_ T](\d\d)([-_.])(\d\d)\3(\d\d)\b", r"\1 \2:\4:\5"),
    (r"^(\d\d)\.(\d\d)\.(\d\d)$", r"\1:\2:\3"),
    (r"(?<=\d)(?:_| - )(?=\d\d?:)", " "),
    (r"(?<=:\d\d:\d\d):(\d{3})$", r".\1"),
    (r"(?<=:\d\d),(?=\d)", "."),
    (r"^0 days,? ", ""),
)
"""Ways of writing a moment that pandas does not read, each with one that it does."""
_SHOWS_CLOCK = re.compile(r"\d:\d\d|\d{4}([-_./]?)\d\d\1\d\d[_ T]\d\d([-_.])\d\d\2\d\d")


def time_columns(table: Table) -> list[int]:
    """Those with a unit first, then those that show a time of day, and bare dates last."""
    places = [place for place, name in enumerate(table.names) if role_of(name) == "time"]
    return sorted(
        places,
        key=lambda at: (not _named_unit_s(table.names[at]), not tells_time(table, at), shows_date(table, at)),
    )


def reading_times(table: Table, near_s: float | None = None) -> Array | None:
    """Of a table with a row for each reading, if a column tells them beyond doubt. See `seconds`."""
    for place in reading_time_columns(table)[:1]:
        if _counts_days(table, place, apart=1.0):
            time_s = table.quantities(place).values * DAY_S + _SPREADSHEET_EPOCH_S
        else:
            time_s = seconds(table, place, near_s=near_s)
        require_times(table, time_s, place)
        return time_s
    return None


def reading_time_columns(table: Table) -> list[int]:
    """No two readings are within a second, so there 45355.38 and 45355.39 are a spreadsheet's dates."""
    return [at for at in time_columns(table) if tells_time(table, at) or _counts_days(table, at, apart=1.0)]


def tells_time(table: Table, place: int) -> bool:
    """Whether the column's unit is beyond doubt."""
    return shows_clock(table, place) or shows_date(table, place) or _unit_s(table, place) is not None


def shows_clock(table: Table, place: int) -> bool:
    # A workbook gives midnight as the time of a bare date.
    cells = _first_texts(table, place)
    clocks = sum(bool(_SHOWS_CLOCK.search(cell)) for cell in cells)
    return (2 * clocks > len(cells) and not shows_date(table, place)) or _is_dotted_clock(table, place)


def shows_date(table: Table, place: int) -> bool:
    cells = _first_texts(table, place)
    return bool(cells) and all(map(_DATE.fullmatch, cells)) and not _is_dotted_clock(table, place)


def stamp_s(text: str) -> float | None:
    """Unix time of one date with its time of day. None for a placeholder, such as LabVIEW's 1904."""
    (text,) = _respelt([text.strip()])
    if plain := re.fullmatch(r"(\d{4})[-/](\d\d?)[-/](\d\d?) +(\d\d?):(\d\d):(\d\d(?:\.\d+)?)", text):
        # The usual form is not worth the time that pandas takes.
        year, month, day, hour, minute = map(int, plain.groups()[:5])
        try:
            time_s = datetime(year, month, day, hour, minute, tzinfo=UTC).timestamp() + float(plain[6])
        except ValueError:
            return None
    else:
        time_s = float(_stamps_s([text], _WAYS, None)[0]) if _DATE.search(text) else np.nan
    return time_s if UNIX_S[0] < time_s < UNIX_S[1] else None


def is_dated(time_s: Array) -> bool:
    return bool(UNIX_S[0] < np.nanmax(time_s, initial=0) < UNIX_S[1])


def seconds(
    table: Table,
    place: int,
    *,
    unit: str | None = None,
    style: str | None = None,
    near_s: float | None = None,
) -> Array:
    """Unix time where there is a date. Numbers without a unit stay as they are, and what is no time is NaN.

    `unit` and `style` are the user's word on numbers and on dates. A date such as 01/02 is read the way that
    keeps the rows closest to each other and to `near_s`.
    """
    if style:
        return _stamps_s(table.texts(place), [(style, False)], None)
    if shows_clock(table, place) or shows_date(table, place):
        return _clock_s(table, place, near_s)
    if key(table.names[place]).startswith("second"):
        hours, minutes = (table.find(name, f"{name}s") for name in ("hour", "minute"))
        if hours and minutes:
            parts = [table.numbers(column, gaps=True) for column in (hours, minutes, table.names[place])]
            return _past_midnight(np.asarray(np.dot([3600, 60, 1], parts)), DAY_S)
    unit_s = SECONDS_PER_UNIT[unit] if unit else _unit_s(table, place) or 1.0
    time_s = table.quantities(place).values * unit_s + _SPREADSHEET_EPOCH_S * _counts_days(table, place)
    time_s[np.isinf(time_s)] = np.nan
    return time_s


def require_times(table: Table, time_s: Array, place: int) -> None:
    for row in np.flatnonzero(~np.isfinite(time_s)).tolist():
        problem = f"{as_text(table.cells(place)[row])!r} is not a time. Write it as 2025-01-31 14:05:00."
        raise table.error(problem, row, place)


def require_order(table: Table, time_s: Array, column: int | None = None) -> None:
    if (backwards := np.diff(time_s) < 0).any():
        problem = "the time goes backwards. Put the rows in the order in which they were measured."
        raise table.error(problem, int(backwards.argmax()) + 1, column)


def _first_texts(table: Table, place: int) -> list[str]:
    return [cell for cell in table.cells(place)[:5] if isinstance(cell, str) and cell]


def _is_dotted_clock(table: Table, place: int) -> bool:
    """`10.59.01` is a time of day if its last part runs on from row to row. A date's year would not."""
    cells = _first_texts(table, place)
    dotted = all(re.fullmatch(r"[0-2]\d\.[0-5]\d\.[0-5]\d", cell) for cell in cells)
    return dotted and len({cell[-2:] for cell in cells}) > 2 and len({cell[:2] for cell in cells}) < 3


def _respelt(texts: list[str]) -> list[str]:
    for pattern, plain in _RESPELLINGS:
        if any(re.search(pattern, text) for text in texts[:: len(texts) // 50 + 1]):
            texts = [re.sub(pattern, plain, text) for text in texts]
    return texts


def _unit_s(table: Table, place: int) -> float | None:
    if unit_s := _named_unit_s(table.names[place]):
        return unit_s
    if _counts_days(table, place):
        return DAY_S
    for number in filter(None, map(parse_number, table.cells(place)[:2])):
        unix = (unit_s for unit_s in (1.0, 1e-3, 1e-6, 1e-9) if UNIX_S[0] < number.value * unit_s < UNIX_S[1])
        return SECONDS_PER_UNIT.get(unit_key(number.unit)) or next(unix, None)
    return None


def _counts_days(table: Table, place: int, apart: float = 1e-4) -> bool:
    """As a spreadsheet does, for a date from 2000 to 2100. Seconds would lie further `apart` than this."""
    first = [number.value for number in map(parse_number, table.cells(place)[:2]) if number]
    if not first or not 36_526 < first[0] < 73_051 or _named_unit_s(table.names[place]):
        return False
    steps = np.abs(np.diff(table.quantities(place).values[:20]))
    close = ((steps > 0) & (steps < apart)).any() if len(steps) else first[0] % 1 > 0
    return "date" in key(table.names[place]).split() or bool(close)


def _named_unit_s(name: str) -> float | None:
    unit = split_unit(name)[1] or key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).rpartition(" ")[2]
    return SECONDS_PER_UNIT.get(_SPELT_OUT.get(unit, unit))


def _clock_s(table: Table, place: int, near_s: float | None) -> Array:
    texts = [*map(str, table.cells(place))]
    if shows_clock(table, place):
        texts = _respelt(texts)
    first = next(filter(None, texts[4::-1]), "")
    if not re.fullmatch(r"[\d:.,]+( ?[ap]m)?", first, re.IGNORECASE) or ":" not in first:
        return _stamps_s(texts, _WAYS, near_s)
    if first[-1].isalpha():
        time_s = _stamps_s([f"2000-01-01 {text}" for text in texts], _WAYS, None) % DAY_S
    else:
        time_s = np.array([_time_of_day_s(text) for text in texts])
    if dates := [other for other in range(len(table.names)) if shows_date(table, other)]:
        return time_s + _stamps_s([*map(str, table.cells(dates[0]))], _WAYS, near_s)
    # Excel's 59:59.9 comes round every hour.
    return _past_midnight(time_s, 3600 if re.fullmatch(r"\d+:\d\d[.,]\d+", first) else DAY_S)


def _past_midnight(time_s: Array, round_s: float) -> Array:
    known = np.isfinite(time_s)
    time_s[known] += round_s * np.cumsum(np.diff(time_s[known], prepend=0) < -round_s / 2)
    return time_s


def _time_of_day_s(text: str) -> float:
    if not (match := _TIME_OF_DAY.fullmatch(text)):
        return np.nan
    hours, minutes, second, decimals = match.groups()
    if decimals and second is None:
        hours, minutes, second = "0", hours, minutes
    fraction = int(decimals) / 1000 if text.count(":") == 3 else float(f"0.{decimals or 0}")
    return int(hours) * 3600 + int(minutes) * 60 + int(second or 0) + fraction


def _stamps_s(texts: list[str], ways: Sequence[tuple[str | None, bool]], near_s: float | None) -> Array:
    import pandas as pd

    def read(texts: "pd.Series[str]", style: str | None, day_first: bool) -> Array:
        try:
            with warnings.catch_warnings(action="ignore"):  # pandas remarks on each order that does not fit.
                stamps = pd.to_datetime(texts, format=style, dayfirst=day_first, errors="coerce", utc=True)
        except (ValueError, re.error):
            return np.full(len(texts), np.nan)
        stamps = stamps.where(stamps.dt.year.between(1900, 2200))
        return np.array((stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), dtype=float)

    def misfit(way: tuple[str | None, bool]) -> tuple[int, float]:
        time_s = read(series.iloc[:: len(series) // 500 + 1], *way)
        known_s = [*time_s[np.isfinite(time_s)], *([] if near_s is None else [near_s])]
        return int(np.isnan(time_s).sum()), float(np.ptp(known_s or [0]))

    series = pd.Series(texts, dtype=str)
    if re.match(r"\d{4}\D", usual := texts[len(texts) // 2]):  # The year is never followed by the day.
        ways = [way for way in ways if not way[1]]
    elif re.match(r"\d\d?\.\d\d?\.", usual):  # Whoever writes dots puts the day first.
        ways = [way for way in ways if way[1]] or ways
    return read(series, *min(ways, key=misfit))
