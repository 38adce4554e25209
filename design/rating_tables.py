"""A lab's own ratings: of molecules, of blends, and at stated concentrations."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from aromatwin.common.errors import UserError
from aromatwin.design.formula_tables import typed_formula
from aromatwin.design.formulas import Formula, Material, formula_of
from aromatwin.design.materials import Materials, parse_dilution
from aromatwin.design.smell.evidence import Ratings
from aromatwin.design.tables import Rows, column_named, heading, identifiers, names_materials
from aromatwin.recordings.read import read_table
from aromatwin.recordings.table import Table

MIN_SAMPLES, MAX_SAMPLES = 3, 5_000
_CONCENTRATIONS = ("concentration", "conc", "dose", "dosage", "")
_NOT_DESCRIPTORS = re.compile(
    r"(subject|panell?ist|assessor|rater|judge|participant|session|rep|replicate|repeat|trial|order|day|date|sample"
    r"|cid|fema|molecular weight|mw|ph|temperature|age|dilution|concentration)( (id|no|number|code|#))?|id|no|#"
)


def read_ratings(path: Path, materials: Materials) -> Ratings:
    """A column for each descriptor, or the columns `descriptor` and `rating`. A sample's rows are averaged."""
    table = read_table(path)
    if not table.has_header:
        raise table.error("ratings need a header that names each descriptor.")
    if not names_materials(table) and (column := column_named(table, "formula", "blend", "mixture")):
        table = replace(table, names=tuple("name" if name == column else name for name in table.names))
    rows = Rows(table, materials, *_CONCENTRATIONS)
    samples = _samples(rows)
    distinct = {_identity(formula): formula for formula in samples.values()}
    numbers = {identity: number for number, identity in enumerate(distinct)}
    index = pd.Index([numbers[_identity(formula)] for formula in samples.values()])
    if (descriptor := table.find("descriptor")) and (value := table.find("rating", "score", "value")):
        words = [_word(text) for text in table.texts(descriptor)]
        long = pd.DataFrame({"what": words, "score": table.numbers(value, gaps=True)}).iloc[list(samples)]
        means = long.groupby([index, long["what"].to_numpy()])["score"].mean().unstack()
    else:
        columns = _descriptor_columns(table, [*identifiers(table), rows.dilution, rows.solvent])
        scores = np.column_stack([table.numbers(place, gaps=True) for place in columns.values()])
        means = pd.DataFrame(scores[list(samples)], index, list(columns)).groupby(level=0).mean()
    means = means.dropna(how="all").dropna(how="all", axis=1)
    if not MIN_SAMPLES <= len(means) <= MAX_SAMPLES:
        raise table.error(
            f"it rates {len(means):,} known samples; a model needs {MIN_SAMPLES} to {MAX_SAMPLES:,}."
        )
    formulas = list(distinct.values())
    return Ratings(
        path.name, list(means.columns), [formulas[one] for one in means.index], means.to_numpy(float)
    )


def _samples(rows: Rows) -> dict[int, Formula]:
    """By row. Those of an unknown material are named, and left out."""
    samples, warned = {}, set()
    for row, naming in enumerate(rows.namings):
        # A blank, with none of the material in it, says nothing of that material.
        if re.fullmatch(r"[0.,]+\s*(%|ppm)?", rows.stocks[row][0]):
            continue
        rows.check_dilution(row)
        try:
            is_blend = re.search(r"=\s*[\d.]+\s*(%|pp[mb])?\s*([,;+]|$)", naming.name)
            samples[row] = _blend(rows, row) if is_blend else formula_of([(rows.material(row), 1)])
        except UserError as error:
            if naming not in warned:
                warned.add(naming)
                rows.materials.warn(f"{error} It is left out.")
    return samples


def _blend(rows: Rows, row: int) -> Formula:
    dilution, solvent = rows.stocks[row]
    try:
        formula = typed_formula(rows.namings[row].name, rows.materials)
        strength, named = parse_dilution(dilution, rows.unit)
        carrier = rows.materials.solvent(named or solvent)
    except UserError as error:
        raise rows.table.error(str(error), row) from None
    parts = [(one, share * strength) for one, share in formula.items()]
    return formula_of([*parts, (Material(carrier), 1 - strength)])


def _identity(formula: Formula) -> frozenset[tuple[str, str]]:
    return frozenset((molecule.identity, f"{share:.6g}") for molecule, share in formula.contents)


def _word(text: str) -> str:
    return " ".join(text.lower().split())


def _descriptor_columns(table: Table, taken: list[str | None]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for place, name in enumerate(table.names):
        if name in taken or _NOT_DESCRIPTORS.fullmatch(heading(name)[0]) or not table.holds_numbers(place):
            continue
        if columns.setdefault(_word(name), place) != place:
            raise table.error(f"several columns are named {_word(name)}. Rename or delete all but one.")
    if not columns:
        raise table.error(f"no column holds ratings. {table.listing}")
    return columns
