"""What users' tables of materials share, and the two simplest: a shelf and response factors."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from aromatwin.common.errors import UserError
from aromatwin.design.formulas import Material
from aromatwin.design.library import Library
from aromatwin.design.materials import NUMBER, UNIT, Materials, Naming, parse_dilution
from aromatwin.design.recipes import Responses
from aromatwin.design.targets import Supply
from aromatwin.recordings.cells import is_gap
from aromatwin.recordings.read import read_table
from aromatwin.recordings.table import Table

_NAMES = (
    "name", "compound name", "molecule", "ingredient", "compound", "odorant", "substance", "material", "component",
    "library id", "sample", "stimulus",
)  # fmt: skip
_CAS = ("cas", "cas number", "cas no", "cas #", "cas rn", "casrn")
_SMILES = ("smiles", "isomeric smiles", "isomericsmiles", "canonical smiles", "canonicalsmiles")
_IDENTIFIERS = (_NAMES, _CAS, ("inchikey", "inchi key"), _SMILES)
_KG_PER_UNIT = {
    "kg": 1.0, "kilo": 1.0, "kilogram": 1.0, "l": 1.0, "litre": 1.0, "liter": 1.0, "g": 1e-3, "gram": 1e-3,
    "ml": 1e-3, "mg": 1e-6, "lb": 0.45359237, "oz": 0.028349523125,
}  # fmt: skip


def heading(column: str) -> tuple[str, str]:
    """A column's words in lower case, and its unit if that is one of concentration: `Area %` is `area` and `%`."""
    text = column.casefold().replace("percent", "%").replace("pct", "%")
    unit = re.search(rf"(?<![a-z])({UNIT})(?![a-z])|%", text)
    words = re.findall(r"[^\W_]+|#", text.replace(unit[0], " ") if unit else text)
    return " ".join(words), unit[0] if unit else ""


def column_named(table: Table, *names: str) -> str | None:
    """The first of these that is there. Of `Area` and `Area %`, it is the one with a unit."""
    for name in names:
        found = [own for own in table.names if heading(own)[0] == name]
        if len(found := [own for own in found if heading(own)[1]] or found) > 1:
            raise table.error(f"{len(found)} columns are named {name}. Rename or delete all but one.")
        if found:
            return found[0]
    return None


def names_materials(table: Table) -> bool:
    return any(column_named(table, *names) for names in _IDENTIFIERS)


def identifiers(table: Table) -> list[str | None]:
    """The column for each field of a `Naming`."""
    return (
        [column_named(table, *names) for names in _IDENTIFIERS]
        if names_materials(table)
        else [table.names[0]]
    )


def headed(table: Table, library: Library) -> Table:
    """A list that begins with a molecule has no header, whatever its first row looks like."""
    if not table.has_header or names_materials(table) or not library.look_up(table.names[0]):
        return table
    firsts = ["" if name.startswith("column ") else name for name in table.names]
    return replace(
        table,
        names=tuple(f"column {number + 1}" for number in range(len(firsts))),
        columns=[[first, *cells] for first, cells in zip(firsts, table.columns, strict=True)],
        lines=[table.lines[0] - 1, *table.lines],
        has_header=False,
    )


def cells_of(table: Table, column: str | None) -> list[str]:
    """Empty where there is a gap, or no such column."""
    return ["" if is_gap(text) else text for text in table.texts(column)] if column else [""] * len(table)


class Rows:
    """Each row's material, with its dilution and solvent."""

    def __init__(self, table: Table, materials: Materials, *dilution_names: str) -> None:
        self.table, self.materials = table, materials
        self.dilution, self.solvent = (
            column_named(table, "dilution", *dilution_names),
            column_named(table, "solvent"),
        )
        self.namings = [
            Naming(*row) for row in zip(*(cells_of(table, one) for one in identifiers(table)), strict=True)
        ]
        self.stocks = list(zip(cells_of(table, self.dilution), cells_of(table, self.solvent), strict=True))
        self.unit = heading(self.dilution or "")[1]

    def material(self, row: int) -> Material:
        try:
            return self.materials.find(self.namings[row], *self.stocks[row], self.unit)
        except UserError as error:
            raise self.table.error(str(error), row) from None

    def check_dilution(self, row: int) -> None:
        try:
            parse_dilution(self.stocks[row][0], self.unit)
        except UserError as error:
            raise self.table.error(str(error), row, self.dilution) from None

    def known(self) -> Iterator[tuple[int, Material]]:
        """The rows whose material is known. The others are named, and left out."""
        warned = set()
        for row, naming in enumerate(self.namings):
            self.check_dilution(row)
            try:
                yield row, self.material(row)
            except UserError as error:
                if naming not in warned:
                    warned.add(naming)
                    self.materials.warn(f"{error} It is left out.")


def read_shelf(path: Path, materials: Materials) -> list[Supply]:
    table = headed(read_table(path), materials.library)
    price = next((name for name in table.names if re.match("price|cost", heading(name)[0])), None)
    prices = table.numbers(price, gaps=True) / _priced_kg(price) if price else np.full(len(table), np.nan)
    most = next((name for name in table.names if re.match(r"max(imum)?\b", heading(name)[0])), None)
    maxima, shelf = cells_of(table, most), []
    for row, material in Rows(table, materials).known():
        if prices[row] < 0:
            raise table.error("a price must be from 0 up.", row, price)
        if re.fullmatch(r"[0.,]+\s*%?", maxima[row]):
            continue
        try:
            maximum = parse_dilution(maxima[row], heading(most or "")[1])[0]
        except UserError:
            raise table.error("write a maximum as a fraction up to 1, or as in 5%.", row, most) from None
        shelf.append(Supply(material, None if np.isnan(prices[row]) else float(prices[row]), maximum))
    if not shelf:
        raise table.error("none of its materials can be used.")
    return shelf


def _priced_kg(column: str) -> float:
    """The amount that a price is for, as in `price per g` or `cost (EUR/100 mL)`. A kilogram if none is named."""
    found = re.search(rf"({NUMBER})?\s*(?<![a-zμ])({'|'.join(_KG_PER_UNIT)})s?\b", column.casefold())
    return (float(found[1] or 0) or 1) * _KG_PER_UNIT[found[2]] if found else 1.0


def read_factors(path: Path, materials: Materials) -> Responses:
    table = headed(read_table(path), materials.library)
    column = (
        table.require("response factor", "factor", "response", "rf")
        if table.has_header
        else len(table.names) - 1
    )
    values, factors = table.numbers(column, gaps=True), dict[str, float]()
    for row, material in Rows(table, materials).known():
        if np.isnan(value := float(values[row])):
            continue
        if value <= 0:
            raise table.error("a response factor must be above 0.", row, column)
        if factors.setdefault(material.molecule.key, value) != value:
            raise table.error(
                f"{material.molecule.name} has another factor above. Keep one of them.", row, column
            )
    if not factors:
        raise table.error("it gives no response factor of a known molecule.")
    return Responses(factors)
