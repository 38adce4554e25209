"""Reading the upstream files on formulas: mixtures, potency and labels."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from aromatwin.design import facts
from aromatwin.design.formulas import USUAL_SOLVENT, Material, formula_of, solvent_named
from aromatwin.design.library import Molecule
from aromatwin.design.public_data import upstream
from aromatwin.design.public_data.tables import table_of
from aromatwin.design.smell.evidence import MoleculeValues, PanelData, Ratings
from aromatwin.design.structures import inchikey_of

_IFRA_WEIGHTS = {"Descriptor 1": 1.0, "Descriptor 2": 0.7, "Descriptor 3": 0.5}
_RARE_WORD = 8
_LABORATORIES = ("C1", "HS", "C2")


def read_evidence(folder: Path, by_cid: Mapping[str, Molecule], numbers: Mapping[str, str]) -> PanelData:
    """`by_cid` has the molecule of each PubChem CID, and `numbers` the CAS number of each InChIKey."""
    curves = table_of(folder, upstream.POTENCY["curves"], "Stimulus", "I_max", "C", "D").set_index("Stimulus")
    curves = curves[["I_max", "C", "D"]].set_axis(["highest", "midpoint", "width"], axis=1)
    found = table_of(folder, upstream.POTENCY["thresholds"], "Stimulus", "Log (1/ODT)", *_LABORATORIES)
    found = _numbers(found.set_index("Stimulus"))
    thresholds = found[list(_LABORATORIES)].assign(log_ppm=-found["Log (1/ODT)"])
    leffingwell = table_of(folder, upstream.LABELS["leffingwell"], "Stimulus").set_index("Stimulus")
    return PanelData(
        _mixtures(folder),
        _dilutions(folder, by_cid),
        _measured(curves, by_cid),
        _measured(thresholds, by_cid),
        [_measured(leffingwell, by_cid), _measured(_ifra_words(folder), by_cid)],
        _boiling_points(numbers),
    )


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(table.apply(pd.to_numeric, errors="coerce"), dtype=float)


def _measured(table: pd.DataFrame, by_cid: Mapping[str, Molecule]) -> MoleculeValues:
    known = _numbers(table[table.index.isin(by_cid)]).dropna()
    means = known.groupby([by_cid[cid].inchikey for cid in known.index]).mean()
    return MoleculeValues(list(means.index), list(means.columns), means.to_numpy(np.float32))


def _ifra_words(folder: Path) -> pd.DataFrame:
    table = table_of(folder, upstream.LABELS["ifra"], "Stimulus", *_IFRA_WEIGHTS)
    long = table.melt("Stimulus", list(_IFRA_WEIGHTS), "rank", "word").query("word != ''")
    long["weight"] = long["rank"].map(_IFRA_WEIGHTS)
    words = long.pivot_table("weight", "Stimulus", "word", aggfunc="max", fill_value=0)
    return words.loc[:, (words > 0).sum() >= _RARE_WORD]


def _mixtures(folder: Path) -> Ratings:
    def table(name: str, index: str, *columns: str) -> pd.DataFrame:
        return table_of(folder, upstream.MIXTURES[name], index, *columns).set_index(index)

    smiles = table("structures", "molecule", "SMILES")["SMILES"]
    # The two entries with no structure are marked as solvents, but are rated as strongly citrus and spicy.
    molecules = {
        cid: Molecule(f"sample {cid}", inchikey_of(text), text) for cid, text in smiles.items() if cid
    }

    def stocks(name: str, index: str) -> dict[object, Material]:
        rows = table(name, index, "molecule", "dilution", "solvent").to_dict("index")
        return {
            label: Material(molecules[row["molecule"]], float(row["dilution"]), _solvent(row["solvent"]))
            for label, row in rows.items()
        }

    components = stocks("components", "id")
    stimuli = {label: [stock] for label, stock in stocks("dilutions", "stimulus").items()}
    for label, parts in table("mixtures", "id", "components")["components"].items():
        stimuli[label] = [components[part] for part in parts.split(";")]
    mixtures, *singles = (table(f"{kind} ratings", "stimulus") for kind in ("mixture", "single", "dilution"))
    ratings = _numbers(pd.concat([mixtures, *singles])[mixtures.columns])
    ratings = ratings[~ratings.index.duplicated() & ratings.index.isin(stimuli)]
    formulas = [formula_of((stock, 1) for stock in stimuli[label]) for label in ratings.index]
    return Ratings(
        "DREAM 2025", [name.lower() for name in ratings.columns], formulas, ratings.to_numpy(float)
    )


def _solvent(name: str) -> Molecule:
    name = name.removeprefix("90% ")
    return solvent_named(name) if facts.everyday(name) else USUAL_SOLVENT


def _dilutions(folder: Path, by_cid: Mapping[str, Molecule]) -> Ratings:
    """Nearly all were smelt in paraffin oil. A blank is no smell."""
    columns = "Compound Identifier", "Dilution", "INTENSITY/STRENGTH"
    table = pd.concat([table_of(folder, source, *columns)[list(columns)] for source in upstream.RATINGS[:2]])
    table = table.set_axis(["cid", "dilution", "intensity"], axis=1)
    table["dilution"] = 1 / pd.to_numeric(table["dilution"].str.replace(r"^\D*1/|\D", "", regex=True))
    table["intensity"] = pd.to_numeric(table["intensity"], errors="coerce").fillna(0)
    means = table[table["cid"].isin(by_cid)].groupby(["cid", "dilution"])["intensity"].mean()
    oil = solvent_named("paraffin oil")
    formulas = [formula_of([(Material(by_cid[cid], dilution, oil), 1)]) for cid, dilution in means.index]
    return Ratings("DREAM", ["intensity"], formulas, means.to_numpy(float)[:, None])


def _boiling_points(numbers: Mapping[str, str]) -> MoleculeValues:
    from chemicals.phase_change import Tb, Tb_methods

    def tabulated(cas: str) -> Iterable[float]:
        return {round(Tb(cas, method)) for method in Tb_methods(cas) if method != "JOBACK"}

    rows = [(inchikey, kelvin) for inchikey, cas in numbers.items() for kelvin in sorted(tabulated(cas))]
    return MoleculeValues(
        [row[0] for row in rows], ["kelvin"], np.array([row[1] for row in rows], float)[:, None]
    )
