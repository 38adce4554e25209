"""Records from MSP, AMDIS ELU, JCAMP-DX, MassBank and MGF text, and from MassHunter's export.

Only MGF has a kept library that serves: `jcamp` silently drops a line of peaks that ends in a `$$` comment, and
`matchms` brings Numba and reads neither JCAMP-DX nor MassBank text.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator

from aromatwin.common.errors import require_extra
from aromatwin.design.formats.entry import COUNTS, PEAK_START, RawRecord

_LINE_END = re.compile(r"\r\n|\r|\n")
_MASSHUNTER_HEADER = r'"?#?point"?([,;\t])\1*"? ?x ?\((.*?)\)'


def splitter(text: str) -> Callable[[str], Iterator[RawRecord]] | None:
    """What splits this text into its records, or None if it is in none of these formats."""
    head = text[:100_000].replace("\r", "\n")
    for sign, split in (
        (r"##[ \t]*(title|jcamp)", _jcamp_entries),
        (r"(accession|pk\$peak):", massbank_entries),
        (r"begin ions", _mgf_entries),
        (_MASSHUNTER_HEADER, _masshunter_entries),
        (r"name:[ \t]*\|sc\d", _elu_entries),
        (r"((compound_?)?name|num[ _]?peaks)[ \t]*:", _msp_entries),
    ):
        if re.search(rf"(?im)^[ \t]*{sign}", head):
            return split
    return None


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(_LINE_END.split(text), 1) if line.strip())


def _msp_entries(text: str) -> Iterator[RawRecord]:
    entry = RawRecord(0)
    for number, raw in _lines(text):
        line = raw.strip()
        label, colon, value = line.partition(":")
        if line.startswith(("#", "//")):
            continue
        if colon and not PEAK_START.match(line):
            if entry.peak_lines or (label.strip().lower() == "name" and "name" in entry.fields):
                yield entry
                entry = RawRecord(0)
            entry.line = entry.line or number
            entry.add(label, value)
        elif entry.peak_lines or entry.first(*COUNTS) or (entry.line and PEAK_START.match(line)):
            entry.peak_lines.append((number, re.sub(r'"[^"]*"', " ", line).strip()))
    if entry.line:
        yield entry


def _elu_entries(text: str) -> Iterator[RawRecord]:
    """AMDIS lists each component's elution profile before its peaks, and may try several models of it."""
    entry, entries, scans = RawRecord(0), [], set()
    for number, raw in _lines(text):
        label, _, value = raw.strip().partition(":")
        if label.upper() == "NAME":
            entry, facts = RawRecord(number), dict(re.findall(r"\|(SC|RT|OR)([\d.]+)", value))
            entry.add("name", f"{facts['RT']} min" if "RT" in facts else f"scan {facts.get('SC')}")
            # The model of order 1 is AMDIS's own choice.
            if facts.get("OR") == "1" or ("OR" not in facts and facts.get("SC") not in scans):
                entries.append(entry)
            scans.add(facts.get("SC"))
        elif label.upper() == "NUM PEAKS":
            entry.add(label, value)
        elif entry.first(*COUNTS):
            # A letter and a number mark a peak as uncertain. It still counts.
            entry.peak_lines.append((number, re.sub(r"\s[A-Z]-?[\d.]*\s*\)", ")", raw.strip())))
    return iter(entries)


def _mgf_entries(text: str) -> Iterator[RawRecord]:
    """Each record goes to pyteomics by itself, so that a bad one has a line number and spares the rest."""
    require_extra("design", "pyteomics")
    from pyteomics import auxiliary, mgf

    shared: list[str] = []
    blocks: list[tuple[int, list[str]]] = []
    for number, raw in _lines(text):
        if (line := raw.strip()).upper() == "BEGIN IONS":
            blocks.append((number, []))
        elif line.upper().startswith(("PEPMASS", "RTINSECONDS")):
            continue  # of no use here, and often blank or N/A in files from a GC
        elif blocks or "=" in line:
            # The charge stays text, for the same reason.
            (blocks[-1][1] if blocks else shared).append(re.sub(r"(?i)^charge\b", "ioncharge", line))
    for number, lines in blocks:
        entry = RawRecord(number)
        block = re.sub(r"(?im)^end ions$", "END IONS", "\n".join(["BEGIN IONS", *shared, *lines]))
        try:
            found = next(mgf.MGF(io.StringIO(block), use_header=False, convert_arrays=0, read_charges=False))
        except auxiliary.PyteomicsError as error:
            bad = error.message.splitlines()[-1][:40]
            entry.problem = f"a line ({bad}) does not hold an m/z and an intensity, with decimal points"
        else:
            if found is None:
                entry.problem = "it is cut short before END IONS"
            else:
                for label, value in found["params"].items():
                    entry.add(label, value)
                pairs = zip(found["m/z array"], found["intensity array"], strict=False)
                entry.peak_lines = [(number, f"{mz} {height}") for mz, height in pairs]
                entry.add("numpeaks", str(len(found["m/z array"])))
        yield entry


def _masshunter_entries(text: str) -> Iterator[RawRecord]:
    """A title, a header, and numbered rows, for each spectrum. A spreadsheet may have saved it again."""
    entry, title, separator, places, width = RawRecord(0), "", ",", [1, 2], 3
    has_decimal_commas = re.search(r"[;\t]\"?[\d.]+,(\d{1,2}|\d{4,})\b", text) is not None
    for number, raw in _lines(text):
        line = raw.strip()
        if header := re.match(_MASSHUNTER_HEADER, line, re.IGNORECASE):
            if entry.line:
                yield entry
            entry, separator = RawRecord(number), header[1]
            entry.add("name", title)
            entry.add("scantitle", title)
            names = line.upper().split(separator)
            places = [place for place, name in enumerate(names) if re.match(r'"? ?[XY] ?\(', name)]
            if header[2].lower() not in ("thompsons", "m/z") or len(places) != 2:
                entry.problem = f"its columns are {line[:60]}, where X(Thompsons) and Y(Counts) are needed"
            width = len(names)
        elif re.match(r'"?#(?![A-Z/0]+[!?]?[,;\t]\d)', line):  # and not a spreadsheet's error, such as #REF!
            title = line.strip('#",;\t ')
        elif entry.line and line.strip(",;") and not entry.problem:
            row = next(csv.reader([line[:1000]], delimiter=separator))
            cells = [row[place].strip() if place < len(row) else "" for place in places]
            if has_decimal_commas:
                cells = [re.sub(r"\.(?=\d{3}\b)", "", cell).replace(",", ".") for cell in cells]
            if any(row[width:]) or not all(re.fullmatch(r"[-+.\deE]+", cell) for cell in cells):
                entry.problem = (
                    f"line {number} ({line[:40]}) does not hold an m/z and a count as plain numbers"
                )
            entry.peak_lines.append((number, " ".join(cells)))
    yield entry


def _jcamp_entries(text: str) -> Iterator[RawRecord]:
    entry, label = RawRecord(0), ""
    for number, raw in _lines(text):
        line = raw.partition("$$")[0].strip()
        if line.startswith("##"):
            name, _, value = line.partition("=")
            if name.strip("# \t").upper() == "TITLE":
                yield from _unless_a_link(entry)
                entry = RawRecord(number)
            entry.line = entry.line or number
            label = entry.add(name, value)
            if label in ("peaktable", "xydata", "xypoints", "datatable"):
                if entry.peak_lines:
                    entry.problem = "its block holds several scans; export one spectrum for each block"
                elif not value.replace(" ", "").upper().startswith("(XY..XY)"):
                    entry.problem = f"its data are {value.strip()}; export a peak table, (XY..XY)"
                label = "peaks"
        elif line and label == "peaks":
            entry.peak_lines.append((number, line))
    yield from _unless_a_link(entry)


def _unless_a_link(entry: RawRecord) -> Iterator[RawRecord]:
    kind = entry.first("datatype").upper()
    if kind and "MASS" not in kind:
        entry.problem = f"its data type is {kind}, and not a mass spectrum"
    if entry.line and kind != "LINK":
        yield entry


def massbank_entries(text: str) -> Iterator[RawRecord]:
    entry, label = RawRecord(0), ""
    for number, raw in _lines(text):
        line = raw.strip()
        if entry.line and line.startswith(("//", "ACCESSION:")):
            yield entry
            entry, label = RawRecord(0), ""
        if tagged := re.match(r"([A-Z][A-Z_$]+):(.*)", line):
            entry.line = entry.line or number
            label = entry.add(tagged[1], tagged[2])
            if label in ("chlink", "acmassspectrometry", "msfocusedion"):
                subtag, _, value = tagged[2].strip().partition(" ")
                entry.add(subtag, value)
        elif label == "pkpeak":
            # The third column repeats the second, rounded to parts in 999.
            entry.peak_lines.append((number, " ".join(line.split()[:2])))
    if entry.line:
        yield entry
