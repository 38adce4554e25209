"""Formulas as people write them: in a table, in a GC-MS peak table, or typed in one line."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from aromatwin.chemistry.substances import name_key
from aromatwin.common.errors import UserError
from aromatwin.design.formulas import USUAL_SOLVENT, Formula, Material, formula_of
from aromatwin.design.materials import NUMBER, PER_UNIT, Materials
from aromatwin.design.recipes import EQUAL, Responses
from aromatwin.design.tables import Rows, cells_of, column_named, headed, heading, identifiers
from aromatwin.recordings.cells import parse_number
from aromatwin.recordings.table import Table

AMOUNT = rf"({NUMBER})\s*(%|ppm|ppb|)"
_AREAS = ("area", "peak area", "relative area", "rel area", "area sum", "component area", "of total")
_SHARES = ("share", "volume fraction", "fraction", "parts", "amount", "volume", "weight", "mass", "quantity")
_NO_SHARE = re.compile(
    r"\b(r ?t|t ?r|ret\w*|time|min|l?ri|ki|kovats|index|peak|pk|scan|no|nr|id|cid|fema|match|score|qual\w*|prob\w*"
    r"|similarity|si|rsi|width|height|mw|mol\w*|m z|price|cost|max\w*|dilution|density|purity|factor|threshold)\b|#"
)
_CHEMICAL_FORMULA = re.compile(r"(?=.*[CHNO])((C|H|N|O|S|Si|Cl|Br|F|P|I|Ar)\d* ?)+")
_NOT_FROM_THE_SAMPLE = re.compile(r".*Si.*|O=C=O|C\(=O\)=O|N#N|O=O|\[Ar\]")
"""The SMILES of column bleed and of air."""
_TOTAL = re.compile(r"(sub|grand )?total:?|sum:?", re.I)
_TO_TOTAL = re.compile(r"(?:q\.? ?s\.?p?\.?(?: to| ad)?|(?:up )?to|ad|balance|rest) ?(\d+)? ?%?", re.I)
"""A solvent's share, written as whatever makes up the total."""
_LEAST_IDENTIFIED = 0.5

Amount = tuple[float, str]
"""A number and its unit, which may be empty."""


def typed_formula(text: str, materials: Materials, responses: Responses = EQUAL) -> Formula:
    """From `citral=2, vanillin=1`, or `ethyl butyrate=99%, furaneol 10% in PG=1%`."""
    # Names hold commas too, so only a comma after a share ends a part.
    part = rf"\s*([^=]+?)\s*=\s*{AMOUNT}\s*(?:[,;+]|$)"
    # In `citral=0,1; octanol=1`, the digit after the decimal comma would pass for the start of 1-octanol.
    decimal_comma = r"=\s*\d+,\d+\s*(%|pp[mb])?\s*([;+]|,\s*[^\d\s]|,\s)"
    if len(text) > 20_000 or re.sub(part, "", text).strip() or re.search(decimal_comma, text):
        raise UserError(
            f"'{text[:200]}' is not a blend. Write it as in \"citral=2, vanillin=0.5\", with decimal points."
        )
    found = re.findall(part, text)
    amounts = [(float(value), unit) for _, value, unit in found]
    return _formula([materials.find(name) for name, _, _ in found], amounts, responses)


def formulas_in(table: Table, materials: Materials, responses: Responses = EQUAL) -> dict[str, Formula]:
    """By name: that of the file, or those in its `formula` column. One may be a material of those below it."""
    table = headed(table, materials.library)
    column, rows = _share_column(table), Rows(table, materials)
    totals = {
        row: said[1] for row, text in enumerate(table.texts(column)) if (said := _TO_TOTAL.fullmatch(text))
    }
    amounts, words = _amounts(_zeroed(table, column, totals), column), heading(column)[0].split()
    if {"g", "mg", "kg", "weight", "mass"} & set(words):
        materials.warn(f"{table.path}: weights are taken as volumes, as if all had one density.")
    # Volumes and masses stand. Other shares are weights of spectra, where response factors are given.
    if rows.dilution or {"volume", "ml", "ul", "μl", "l", "g", "mg", "kg", "weight", "mass"} & set(words):
        responses = EQUAL
    formulas = {}
    for name, own in _groups(table).items():
        for row in totals.keys() & own:
            amounts[row] = _remainder(table, row, totals, {other: amounts[other] for other in own})
        if heading(column)[0] in _AREAS:
            found = _identified(rows, own, amounts)
        else:
            found = {row: rows.material(row) for row in own}
        try:
            formulas[name] = _formula(list(found.values()), [amounts[row] for row in found], responses)
        except UserError as error:
            raise table.error(f"{name}: {error}") from None
        # A dilution that is named after its material must not take that material's place.
        if not materials.knows(name) and all(
            name_key(rows.namings[row].name) != name_key(name) for row in own
        ):
            materials.define(name, formulas[name])
    return formulas


def _formula(materials: Sequence[Material], amounts: Sequence[Amount], responses: Responses) -> Formula:
    units = {unit for _, unit in amounts}
    shares = [value * PER_UNIT.get(unit, 1) for value, unit in amounts]
    if len(units) > 1 and not units <= PER_UNIT.keys() and not math.isclose(sum(shares), 1, abs_tol=0.011):
        raise UserError(
            "Some shares have a unit and some have none, which is ambiguous. Write them all alike."
        )
    factors = responses.of([material.molecule for material in materials])
    parts = [
        (one, share / factor) for one, share, factor in zip(materials, shares, factors.tolist(), strict=True)
    ]
    if units <= PER_UNIT.keys() - {"%"} and 0 < sum(shares) < 1:
        # Parts per million are of a whole, and the rest of it is solvent.
        whole = sum(share for _, share in parts) / sum(shares)
        parts.append((Material(USUAL_SOLVENT), whole * (1 - sum(shares))))
    return formula_of(parts)


def _share_column(table: Table) -> str:
    if named := column_named(table, *_SHARES, *_AREAS):
        return named
    others = [
        name
        for name in table.names
        if name not in (*identifiers(table), _formula_column(table))
        and table.holds_numbers(name)
        and not _NO_SHARE.search(heading(name)[0])
    ]
    if len(others) != 1:
        raise table.error(
            f"no column is named share, parts, volume or Area %. {table.listing} Rename one, or add it."
        )
    return others[0]


def _amounts(table: Table, column: str) -> list[Amount]:
    unit, cells = heading(column)[1], [parse_number(cell) for cell in table.cells(column)]
    if not any(cell and cell.unit in PER_UNIT for cell in cells):
        return [(value, unit) for value in table.numbers(column).tolist()]
    for row, cell in enumerate(cells):
        if not cell or cell.doubtful or cell.unit not in ("", *PER_UNIT):
            raise table.error("write a share as in 0.5, 12% or 30 ppm.", row, column)
    return [(cell.value, cell.unit or unit) for cell in cells if cell]


def _zeroed(table: Table, column: str, rows: Collection[int]) -> Table:
    if not rows:
        return table
    cells = ["0" if row in rows else cell for row, cell in enumerate(table.cells(column))]
    columns = zip(table.names, table.columns, strict=True)
    return replace(table, columns=[cells if name == column else own for name, own in columns])


def _remainder(
    table: Table, row: int, totals: Mapping[int, str | None], amounts: Mapping[int, Amount]
) -> Amount:
    """What `q.s. 100` comes to. Of percentages, the total need not be said."""
    others = [amount for other, amount in amounts.items() if other not in totals]
    units = {unit for _, unit in others}
    if len(others) < len(amounts) - 1:
        raise table.error("only one row of a formula can make up its total.", row)
    if units <= PER_UNIT.keys() and totals[row] in (None, "100"):
        rest = 100 - 100 * sum(value * PER_UNIT[unit] for value, unit in others), "%"
    elif totals[row] and len(units) == 1:
        rest = float(totals[row] or 0) - sum(value for value, _ in others), units.pop()
    else:
        raise table.error("say which total this row makes up, as in q.s. 100.", row)
    if rest[0] < -1e-9:
        raise table.error("the other shares already come to more than this total.", row)
    return max(rest[0], 0), rest[1]


def _formula_column(table: Table) -> str | None:
    column = column_named(table, "formula", "formulation", "mixture", "blend", "recipe")
    cells = list(filter(None, cells_of(table, column)))
    # In a peak table, `Formula` is each molecule's own.
    is_chemical = all(map(_CHEMICAL_FORMULA.fullmatch, cells)) and any(
        re.match(r"C\d* ?H\d", cell) for cell in cells
    )
    return column if cells and not is_chemical else None


def _groups(table: Table) -> dict[str, list[int]]:
    """The rows of each formula, without those of totals. A blank in `formula` continues the one above."""
    column, spellings, name = _formula_column(table), dict[str, str](), table.path.stem
    groups: dict[str, list[int]] = {}
    labels = zip(*(cells_of(table, one) for one in (column, *identifiers(table))), strict=True)
    for row, (cell, *naming) in enumerate(labels):
        if _TOTAL.fullmatch(next(filter(None, (*naming, cell)), "")):
            continue
        if cell:
            # Punctuation counts, since trial 1.1 is not trial 11.
            spelt = " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")
            name = spellings.setdefault(spelt, cell)
        groups.setdefault(name, []).append(row)
    if not groups:
        raise table.error("it holds only a total. Add a row for each material.")
    return groups


def _identified(rows: Rows, own: Sequence[int], amounts: Sequence[Amount]) -> dict[int, Material]:
    """A chromatogram always has peaks that are unknown, or are not from the sample."""
    found, unknown = {}, []
    for row in own:
        try:
            material = rows.material(row)
        except UserError:
            unknown.append(row)
            continue
        if _NOT_FROM_THE_SAMPLE.fullmatch(material.molecule.smiles):
            rows.materials.warn(f"{rows.table.path}: {material.label} is left out, as air or column bleed.")
        else:
            found[row] = material
    if unknown:
        lost = sum(amounts[row][0] for row in unknown) / (
            sum(amounts[row][0] for row in (*found, *unknown)) or 1
        )
        lines = ", ".join(str(rows.table.lines[row]) for row in unknown[:12]) + " and more" * (
            len(unknown) > 12
        )
        problem = f"{lost:.1%} of the area is of no known molecule (line {lines})"
        if lost > 1 - _LEAST_IDENTIFIED:
            raise rows.table.error(f"{problem}. Give their CAS numbers or SMILES.")
        rows.materials.warn(f"{rows.table.path}: {problem}, and is left out.")
    return found
