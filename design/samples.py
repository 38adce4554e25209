"""What a user hands to a design command: files of spectra, formulas, saved recipes and the names of materials."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aromatwin.chemistry.substances import name_key
from aromatwin.common.errors import UserError
from aromatwin.design.formula_tables import AMOUNT, formulas_in, typed_formula
from aromatwin.design.formulas import Formula, Material, formula_of
from aromatwin.design.library import Library, Molecule
from aromatwin.design.materials import PER_UNIT, Materials, Naming, Warn
from aromatwin.design.readers import read_spectra
from aromatwin.design.recipes import APPLE, EQUAL, Responses, blend
from aromatwin.design.spectra import Array, Record
from aromatwin.design.spectrum_tables import holds_spectrum, spectrum_in
from aromatwin.recordings.read import read_table

RECIPE_FORMAT = 2
OUR_APPLE = "apple (our own nine-part recipe)"
MAX_RECIPE_BYTES = 10_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """A measured spectrum, or else a formula."""

    name: str
    measured: Array | None = None
    formula: Formula | None = None
    responses: Responses = EQUAL
    """The user's, or those that a saved recipe was made with."""

    def spectrum(self, library: Library) -> Array:
        if self.measured is not None:
            return self.measured
        assert self.formula
        return self.formula.recipe(self.responses).spectrum(library)


def with_spectra(library: Library, paths: Sequence[Path], warn: Warn) -> Library:
    """A two-column file is named after its molecule."""
    records = []
    for path in paths:
        records += _records(path, warn) or [
            Record(path.stem, spectrum_in(read_table(path, several_columns=True)))
        ]
    return library.with_records(records) if records else library


def read_samples(source: str, materials: Materials, responses: Responses = EQUAL) -> list[Sample]:
    """From a file of spectra or formulas, from `citral=2, vanillin=1`, from a name, or from `apple`."""
    path, library = Path(source), materials.library
    if len(source) < 255 and path.is_file():
        if records := _records(path, materials.warn):
            return [Sample(record.name, record.spectrum, None, responses) for record in records]
        if path.suffix.lower() == ".json":
            return [_saved_recipe(path, materials, responses)]
        if holds_spectrum(table := read_table(path, several_columns=True)):
            return [Sample(path.stem, spectrum_in(table), None, responses)]
        return [
            Sample(name, None, one, responses)
            for name, one in formulas_in(table, materials, responses).items()
        ]
    if name_key(source) == "apple" and "apple" not in materials.compositions:
        return [Sample(OUR_APPLE, None, Formula.of(blend(library, APPLE), responses), responses)]
    if re.search(r"=\s*([-+.\d]|$)", source) and not re.fullmatch(
        r"[^\s,]*=\d[A-Za-z(][^\s,]*(?<!pp[mb])", source
    ):
        return [Sample(source, None, typed_formula(source, materials, responses), responses)]
    if re.search(r"\.[A-Za-z]{2,5}$|[/\\][^=]*$", source) and not ("=" in source or library.look_up(source)):
        raise UserError(f"{source} is not a file. Check its name and folder.")
    return [Sample(source, None, formula_of([(materials.find(source), 1)]), responses)]


def read_sample(
    source: str, record: str | None, materials: Materials, responses: Responses = EQUAL
) -> Sample:
    """The only sample, or the one that `record` picks by name or by number."""
    samples = read_samples(source, materials, responses)
    chosen = samples if record is None else [one for one in samples if name_key(one.name) == name_key(record)]
    if record and not chosen and record.isdecimal() and 1 <= int(record) <= len(samples):
        chosen = [samples[int(record) - 1]]
    if len(chosen) != 1:
        names = "; ".join(f"{number} {one.name}" for number, one in enumerate(samples[:6], 1))
        kind = "formulas" if samples[0].formula else "spectra"
        raise UserError(
            f"{source} holds {len(samples)} {kind} ({names}). Pick one with --record NAME or NUMBER."
        )
    return chosen[0]


def parse_kept(
    texts: Sequence[str], materials: Materials
) -> tuple[dict[Molecule, float], dict[Molecule, float]]:
    """The floors and the caps, from `hexanal`, `hexanal=10%`, `hexanal>=0.02` or `hexanal<=50ppm`."""
    named: dict[str, Molecule] = {}
    floors: dict[Molecule, float] = {}
    caps: dict[Molecule, float] = {}
    for text in texts:
        found = re.fullmatch(
            rf"(.+?)\s*([<>]=?|[=≤≥])\s*{AMOUNT}",
            re.sub(r"(?<=\d),(?=\d+\s*%?$|(\d\d?|\d{4,})\s*pp[mb]$)", ".", text.strip()),
        )
        share = float(found[3]) * PER_UNIT.get(found[4], 1) if found else 0.0
        if share > 1 or (found and not share and found[2][0] not in ">≥"):
            raise UserError(f"--keep {text}: write a share above 0, as a fraction up to 1 or as in 10%.")
        molecule = materials.find(found[1] if found else text).molecule
        molecule, sign = named.setdefault(molecule.identity, molecule), found[2][0] if found else ">"
        floors[molecule] = max(floors.get(molecule, 0), share * (sign in "=>≥"))
        if sign in "=<≤":
            caps[molecule] = min(caps.get(molecule, 1), share)
    return floors, caps


def recipe_rows(formula: Formula, responses: Responses) -> list[dict[str, Any]]:
    """As a recipe is saved: `volume_fraction` is what is mixed, and `fraction` its weight as a spectrum."""

    def named(molecule: Molecule) -> dict[str, Any]:
        return {field: getattr(molecule, field) or None for field in ("name", "inchikey", "cas", "smiles")}

    weights = formula.shares * responses.of([material.molecule for material in formula.materials])
    return [
        named(material.molecule)
        | {"fraction": weight, "volume_fraction": share, "dilution": material.dilution}
        | {"solvent": material.solvent.name if material.dilution < 1 else None}
        | (
            {"composition": [named(one) | {"share": part} for one, part in material.composition]}
            if material.composition
            else {}
        )
        for (material, share), weight in zip(formula.items(), (weights / weights.sum()).tolist(), strict=True)
    ]


def _records(path: Path, warn: Warn) -> list[Record]:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Check its name and folder.")
    if (reading := read_spectra(path)) is None:
        return []
    for warning in reading.warnings:
        warn(warning)
    return reading.records


def _saved_recipe(path: Path, materials: Materials, responses: Responses) -> Sample:
    try:
        if path.stat().st_size > MAX_RECIPE_BYTES:
            raise ValueError
        saved = json.loads(path.read_bytes())
        if saved.get("format", RECIPE_FORMAT) > RECIPE_FORMAT:
            raise UserError("it was written by a newer aromatwin. Upgrade to read it.")
        rows = [(_listed(row, materials), float(row["fraction"]), row) for row in saved["recipe"]]
        # A formula was designed in volumes. A recipe of spectra has them only as well as its factors were known.
        if responses.factors and not any("dilution" in row for _, _, row in rows):
            volumes = [weight / float(responses.of([one.molecule])[0]) for one, weight, _ in rows]
        else:
            volumes = [float(row.get("volume_fraction", weight)) for _, weight, row in rows]
        formula = formula_of((row[0], volume) for row, volume in zip(rows, volumes, strict=True))
        own = {
            row[0].molecule.key: row[1] / volume for row, volume in zip(rows, volumes, strict=True) if volume
        }
        if (
            not responses.factors
            and min(own.values()) > 0
            and max(own.values()) > 1.000001 * min(own.values())
        ):
            responses = Responses(own)
        return Sample(path.stem, None, formula, responses)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}: this is not a recipe in JSON ({error.msg}). Mend it there."
        ) from None
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError, ZeroDivisionError):
        raise UserError(
            f"{path} is not a recipe. It needs `recipe`: a list with a `name` and a `fraction` for each "
            "ingredient, as `design search --out` writes."
        ) from None


def _listed(row: dict[str, Any], materials: Materials) -> Material:
    def naming(of: dict[str, Any]) -> Naming:
        return Naming(*(str(of.get(field) or "") for field in ("name", "cas", "inchikey", "smiles")))

    if parts := row.get("composition"):
        materials.define(
            row["name"], formula_of((materials.find(naming(one)), float(one["share"])) for one in parts)
        )
    return materials.find(naming(row), str(row.get("dilution") or ""), row.get("solvent") or "")
