"""Building the store from the upstream files."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from aromatwin.common.errors import UserError
from aromatwin.design.formats.entry import RawRecord, identity_of, peaks_of
from aromatwin.design.formats.text import massbank_entries
from aromatwin.design.library import Library, Molecule
from aromatwin.design.panel import Panel
from aromatwin.design.public_data import upstream
from aromatwin.design.public_data.evidence_files import read_evidence
from aromatwin.design.public_data.names import read_lists
from aromatwin.design.public_data.tables import table_of
from aromatwin.design.spectra import MZ, Array, Progress, from_peaks, quietly, similarity
from aromatwin.design.store import Store
from aromatwin.design.structures import inchikey_of

_DESCRIPTOR_NAMES = {"intensity/strength": "intensity", "valence/pleasantness": "pleasantness"}


@dataclass(frozen=True, eq=False)
class Built:
    store: Store
    left_out: Counter[str]
    """How many spectral records were left out, by reason."""


def build_store(folder: Path, progress: Progress = quietly) -> Built:
    """From a data folder. One with none of the files on formulas gives a store for spectra alone."""
    for_formulas = any((folder / source.path).is_file() for source in upstream.FOR_FORMULAS)
    needed = upstream.SOURCES if for_formulas else upstream.FOR_SPECTRA
    if missing := [source.path for source in needed if not (folder / source.path).is_file()]:
        raise UserError(f"{folder} lacks {', '.join(missing)}. Lay it out as docs/design-models.md shows.")
    register, molecules, synonyms = read_lists(folder, for_formulas)
    spectra: dict[str, list[Array]] = defaultdict(list)
    left_out: Counter[str] = Counter()
    records = sorted(upstream.massbank_records(folder / upstream.MASSBANK.path))
    for done, (_, text) in enumerate(records, 1):
        for entry in massbank_entries(text.decode("utf-8", errors="replace")):
            try:
                key = _register(entry, molecules)
                spectrum = _usable_spectrum(entry)
                spectra[key].append(spectrum)
            except UserError as reason:
                left_out[str(reason)] += 1
        progress(done, len(records))
    if not spectra:
        raise UserError(f"{folder / upstream.MASSBANK.path} holds no usable record. Fetch it again.")
    kept = [molecule for key, molecule in molecules.items() if molecule.forms or key in spectra]
    rows = [
        (place, row)
        for place, molecule in enumerate(kept)
        for row in _best_first(spectra.get(molecule.key, []))
    ]
    library = Library(
        kept, np.array([row for _, row in rows], np.float32), np.array([place for place, _ in rows]), synonyms
    )
    panel = _dream_panel(folder, {cid: molecule.key for cid, molecule in register.by_cid.items()})
    evidence = read_evidence(folder, register.by_cid, register.numbers()) if for_formulas else None
    return Built(Store(library, panel, evidence), left_out)


def _register(entry: RawRecord, molecules: dict[str, Molecule]) -> str:
    """Note the record's names under its molecule, which is matched by structure, and return the key."""
    inchikey, cas, smiles = identity_of(entry)
    if not (inchikey := inchikey or inchikey_of(smiles)):
        raise UserError("no structure")
    names = [name.lower() if name.isupper() else name for name in entry.fields.get("chname", [inchikey])]
    known = molecules.get(inchikey[:14]) or Molecule(names[0], inchikey, smiles)
    synonyms = list(dict.fromkeys(filter(None, (*known.synonyms, *names, cas))))
    own_cas = known.cas or (cas if inchikey == known.inchikey else "")
    molecules[known.key] = replace(known, synonyms=synonyms, cas=own_cas)
    return known.key


def _usable_spectrum(entry: RawRecord) -> Array:
    # Some contributors mention the silylation only in the title.
    silylated = re.search(r"; \S+ TMS", entry.first("recordtitle")) and "; 0 TMS" not in entry.first(
        "recordtitle"
    )
    if silylated or any(label.startswith("derivative") for label in entry.fields):
        raise UserError("shows a derivative")
    if entry.first("mstype") not in ("", "MS"):
        raise UserError("a tandem spectrum")
    if _number(entry.first("ionizationenergy", "ionizationpotential"), 70) < 50:
        raise UserError("taken below 50 eV")
    try:
        mz, intensities = map(np.array, peaks_of(entry))
        spectrum = from_peaks(mz, intensities)
    except UserError:
        raise UserError("no readable peak in range") from None
    if intensities[mz > _number(entry.first("chexactmass"), np.inf) + 10].sum() > 0.1 * intensities.sum():
        raise UserError("peaks far heavier than its molecule")
    return spectrum


def _number(text: str, otherwise: float) -> float:
    found = re.match(r"\d+(\.\d+)?", text)
    return (float(found[0]) if found else 0) or otherwise


def _best_first(spectra: list[Array]) -> list[Array]:
    """The record most like the others leads, unless its scan began late. More peaks break a tie."""
    if len(spectra) < 2:
        return spectra
    rows = np.array(spectra)
    has_light_ions = rows[:, MZ < 40].any(axis=1)
    merit = (
        similarity(rows, rows).mean(axis=1) + 0.05 * has_light_ions + 1e-4 * np.log((rows > 0).sum(axis=1))
    )
    return list(rows[np.argsort(-merit, kind="stable")])


def _dream_panel(folder: Path, keys_by_cid: dict[str, str]) -> Panel:
    """The panel's mean at the `high` dilution, which is the only one in the long table."""
    *wide, long = upstream.RATINGS
    tables = []
    for source in wide:
        table = table_of(folder, source, "Compound Identifier", "Intensity", "subject #")
        table = table[table["Intensity"] == "high"].set_index("Compound Identifier")
        tables.append(table.loc[:, "subject #":].iloc[:, 1:])
    table = table_of(folder, long, "#oID", "individual", "descriptor", "value")
    tables.append(
        table.pivot_table("value", ["#oID", "individual"], "descriptor", aggfunc="first").droplevel(1)
    )
    ratings = pd.concat(tables).apply(pd.to_numeric, errors="coerce")
    ratings = ratings[ratings.index.isin(keys_by_cid)].rename(index=keys_by_cid, columns=str.lower)
    # A blank counts as 0, as in the paper: the panel was asked to move only the sliders that applied.
    means = ratings.rename(columns=_DESCRIPTOR_NAMES).fillna(0).groupby(level=0).mean()
    return Panel("DREAM", list(means.columns), list(means.index), means.to_numpy(float))
