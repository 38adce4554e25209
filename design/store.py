"""The local store: the library, the public panel and the evidence on formulas, in one file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aromatwin.design import archive
from aromatwin.design.formulas import Formula, Material
from aromatwin.design.library import Library, Molecule
from aromatwin.design.panel import Panel
from aromatwin.design.smell.evidence import MoleculeValues, PanelData, Ratings

_RATINGS = ("mixtures", "dilutions")
_MEASURED = ("curves", "thresholds", "boiling_points")


@dataclass(frozen=True, eq=False)
class Store:
    library: Library
    panel: Panel
    evidence: PanelData | None = None
    """None if the store was built without the files on formulas."""


def save_store(store: Store, path: Path) -> None:
    library, panel = store.library, store.panel
    facts: dict[str, object] = {
        "molecules": [list(vars(molecule).values()) for molecule in library.molecules],
        "synonyms": library.synonyms,
        "panel": [panel.name, panel.descriptors, panel.keys],
    }
    arrays = {"spectra": library.spectra, "owners": library.owners, "scores": panel.scores}
    if evidence := store.evidence:
        for name in _RATINGS:
            ratings: Ratings = getattr(evidence, name)
            facts[name] = [ratings.name, ratings.descriptors, list(map(_plain, ratings.formulas))]
            arrays[name] = ratings.scores
        tables: dict[str, MoleculeValues] = {name: getattr(evidence, name) for name in _MEASURED}
        tables |= {f"labels{number}": table for number, table in enumerate(evidence.labels)}
        facts |= {name: [table.inchikeys, table.columns] for name, table in tables.items()}
        arrays |= {name: table.values for name, table in tables.items()}
    archive.save(path, "library", facts, arrays)


def load_store(path: Path) -> Store:
    with archive.opened(path, "library", "run `aromatwin data fetch` again") as (facts, arrays):
        molecules = [Molecule(*values) for values in facts["molecules"]]
        name, descriptors, keys = facts["panel"]
        return Store(
            Library(molecules, arrays["spectra"], arrays["owners"], facts.get("synonyms", {})),
            Panel(name, descriptors, keys, arrays["scores"]),
            _evidence(facts, arrays) if "mixtures" in facts else None,
        )


def _plain(formula: Formula) -> list[object]:
    def named(molecule: Molecule) -> list[str]:
        return [molecule.name, molecule.inchikey, molecule.smiles]

    return [[named(one.molecule), one.dilution, named(one.solvent), share] for one, share in formula.items()]


def _evidence(facts: dict[str, Any], arrays: archive.Arrays) -> PanelData:
    def formula(rows: list[Any]) -> Formula:
        materials = [
            Material(Molecule(*one), dilution, Molecule(*solvent)) for one, dilution, solvent, _ in rows
        ]
        return Formula(materials, np.array([row[-1] for row in rows]))

    def measured(name: str) -> MoleculeValues:
        return MoleculeValues(facts[name][0], facts[name][1], arrays[name])

    mixtures, dilutions = (
        Ratings(facts[name][0], facts[name][1], list(map(formula, facts[name][2])), arrays[name])
        for name in _RATINGS
    )
    curves, thresholds, boiling_points = map(measured, _MEASURED)
    labels = [measured(name) for name in facts if name.startswith("labels")]
    return PanelData(mixtures, dilutions, curves, thresholds, labels, boiling_points)
