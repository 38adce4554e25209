"""Lines as a microcontroller prints them and a serial monitor saves them, made into plain rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from aromatwin.recordings.cells import Cell, parse_number
from aromatwin.recordings.names import UNITS, unit_key
from aromatwin.recordings.rows import Row

_STAMP = r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T])?\d\d?:\d\d:\d\d(?:[.,]\d+)?"
_VALUES = r"[\[(]?[-+\d.eE]+(?:(?:[,;] ?[-+\d.eE]+){2,}|(?<=\.\d)\d*[,;] ?[-+\d.eE]+)[\]),;]?\s*$"
_MARKED = rf"({_STAMP}) ?->|\[({_STAMP}|\w{{3}} \w{{3}} \d\d {_STAMP} \d{{4}})\]"
_UNMARKED = rf"({_STAMP})(?:[-:> \t]+[A-Z]{{4,8}})?(?:[ \t]*[-:>|](?=\s))?[ \t]+"
_BEFORE_ROW = re.compile(rf"[ \t]*(?:{_MARKED}|{_UNMARKED}) ?")
_MONITOR = re.compile(rf"[ \t]*(?:{_MARKED}|{_UNMARKED}{_VALUES})")
"""A time before the line: with an arrow, in brackets, or set off otherwise than the values are from each other."""
_OPENING = re.compile(r"(?:b['\"]|[<\[({$])*")
_CLOSING = re.compile(r"(?:\\[rn]|[,;| \t])*(?:\\[rn]|[>\])}'#*!$]|(?<=[, \t]);)+$|(?<=\d);$")
_QUOTED_ROW = re.compile(r'"((?:[^",;]*[,;]){2,}[^",;]*)"')
"""A spreadsheet that took each row for one cell saves it so."""
_LEAD = re.compile(rf"\W*({_STAMP}|\d+(?:\.\d+)?(?=[,;\s]))?")
_LABELLED = re.compile(
    r"(?P<label>[^\W\d][^:=,;|\t\"'{}]{0,60}?)[\"']?\s{0,9}[:=]\s{0,9}[\"']?"
    rf"(?P<value>{_STAMP}|[+-]?\d+(?:\.\d+|,\d+(?![.\d]|,\d))?(?:[eE][+-]?\d+)?|nan|inf|ovf)"
    r"(?: ?(?P<unit>[^\d\s:=,;|\"}]{1,6})(?=\s*$|\s*[,;|]|\s+[^\s:=]{2}))?"
)


def sample_of(lines: Sequence[str]) -> list[str]:
    """Lines that lie below any title."""
    filled = [*filter(str.strip, lines[:400])]
    return [line.strip()[:2000] for line in filled[len(filled) // 2 :][-20:]]


def _unwrapped(lines: list[str]) -> list[str]:
    """Without the marks that open and close every row, as in `<1,2,3>` or `1,2,3,;`."""
    sample = sample_of(lines)
    if _usual([bool(_QUOTED_ROW.fullmatch(line)) and not parse_number(line[1:-1]) for line in sample]):
        return [line.strip().strip('"') for line in lines]
    opening, closing = (
        _usual([match[0] if (match := find(line)) else "" for line in sample])
        for find in (_OPENING.match, lambda line: _CLOSING.search(line[-20:]))
    )
    if opening:
        lines = [line.lstrip(" ").removeprefix(opening) for line in lines]
    if closing and not (closing == ";" and sample[-1].count(";") > 1):
        lines = [line.rstrip().removesuffix(closing) for line in lines]
    return lines


def bare_rows(lines: list[str]) -> tuple[list[str] | None, list[str]]:
    """The time that a serial monitor put before each line, if it did; and the lines without it, or marks."""
    if all(line[0].isdigit() and line[-1].isdigit() and ":" not in line for line in sample_of(lines)):
        return None, lines
    stamps, lines = _stamps_apart(lines)
    return stamps, _unwrapped(lines)


def _stamps_apart(lines: list[str]) -> tuple[list[str] | None, list[str]]:
    if not _usual([bool(_MONITOR.match(line)) for line in sample_of(lines)]):
        return None, lines
    matches = [_BEFORE_ROW.match(line) for line in lines]
    stamps = [match[1] or match[2] or match[3] if match else "" for match in matches]
    return stamps, [
        line[match.end() :] if match else line for line, match in zip(lines, matches, strict=True)
    ]


def is_labelled(lines: Sequence[str]) -> bool:
    """Whether values stand after their names, as in `MQ3: 512`, and not in columns."""
    sample = sample_of(lines)
    if not (labelled := [line for line in sample if (":" in line or "=" in line) and _LABELLED.search(line)]):
        return False
    # Numbers without a name would be lost, so such lines are a table with remarks in it.
    bare = sum(
        len(re.findall(r"\d[,;\t ]+-?\d", _LABELLED.sub("|", _LEAD.sub("", line, 1)))) for line in sample
    )
    return 3 * len(labelled) > len(sample) and 2 * bare < len(labelled)


def labelled_rows(lines: Sequence[str]) -> tuple[list[str], list[Row], list[int]]:
    """The names, a row each time that they begin again, and the lines that belong to no row."""
    found = [(number, dict(_pairs(line))) for number, line in enumerate(lines, 1) if line.strip()]
    counts = Counter(name for _, pairs in found for name in pairs)
    leads = {name: counts.pop(name) for name in ("time", "column 1") if name in counts}
    # A name that comes only now and then is a setting or a message.
    names = [name for name, count in counts.items() if 3 * count > max(counts.values())]
    records: list[tuple[int, dict[str, str]]] = []
    remarks = []
    for number, pairs in found:
        if not (named := pairs.keys() & names):
            remarks.append(number)
        elif records and not named & records[-1][1].keys():
            records[-1] = records[-1][0], pairs | records[-1][1]
        else:
            records.append((number, pairs))
    names = [name for name, count in leads.items() if 2 * count > len(records)] + names
    cells: list[list[Cell]] = [[pairs.get(name, "") for name in names] for _, pairs in records]
    return names, [Row(number, row) for (number, _), row in zip(records, cells, strict=True)], remarks


def _pairs(line: str) -> Iterator[tuple[str, str]]:
    lead = _LEAD.match(line := line[:20_000])
    if lead and lead[1]:
        yield "time" if ":" in lead[1] else "column 1", lead[1]
    seen: Counter[str] = Counter()
    at = lead.end() if lead else 0
    while match := _LABELLED.search(line, at):
        has_unit = unit_key(match["unit"] or "") in UNITS
        at, label = match.end("unit" if has_unit else "value"), match["label"].strip()
        seen[label] += 1
        # Several sensors on one line may each print `ppm=`.
        yield label + f" {seen[label]}" * (seen[label] > 1), line[match.start("value") : at]


def _usual(values: Sequence[str] | Sequence[bool]) -> str:
    """The value that most share, as text; empty if that is nothing."""
    for value, count in Counter(values).most_common(1):
        if value and count >= max(0.7 * len(values), 2):
            return str(value)
    return ""
