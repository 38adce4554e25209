"""A small made-up stand-in for the public data: real structures, with invented spectra and ratings."""

import io
import tarfile
import zlib
from functools import cache

import numpy as np

FAMILIES = {
    "ester": {
        "ethyl acetate": "CCOC(C)=O",
        "butyl acetate": "CCCCOC(C)=O",
        "hexyl acetate": "CCCCCCOC(C)=O",
        "isoamyl acetate": "CC(C)CCOC(C)=O",
        "ethyl butyrate": "CCCC(=O)OCC",
        "ethyl 2-methylbutyrate": "CCC(C)C(=O)OCC",
        "ethyl hexanoate": "CCCCCC(=O)OCC",
    }
    | {f"methyl ester {n}": "C" * n + "C(=O)OC" for n in range(2, 14)}
    | {f"propyl ester {n}": "C" * n + "C(=O)OCCC" for n in range(1, 12)},
    "alcohol": {
        "methanol": "CO",
        "ethanol": "CCO",
        "2-propanol": "CC(C)O",
        "1-hexanol": "CCCCCCO",
        "1-octanol": "CCCCCCCCO",
        "geraniol": "CC(C)=CCC/C(C)=C/CO",
        "propylene glycol": "CC(O)CO",
    }
    | {f"secondary alcohol {n}": "C" * n + "C(C)O" for n in range(2, 14)},
    "aldehyde": {
        "hexanal": "CCCCCC=O",
        "trans-2-hexenal": "CCC/C=C/C=O",
        "citral": "CC(C)=CCC/C(C)=C/C=O",
        "benzaldehyde": "O=Cc1ccccc1",
        "vanillin": "COc1cc(C=O)ccc1O",
        "2,3-butanedione": "CC(=O)C(C)=O",
    }
    | {f"aldehyde {n}": "C" * n + "C=O" for n in range(6, 16)},
    "sulfur": {f"thiol {n}": "C" * n + "S" for n in range(2, 15)}
    | {f"sulfide {n}": "C" * n + "SC" for n in range(1, 14)}
    | {f"disulfide {n}": "C" * n + "SSC" for n in range(1, 10)},
}
SMILES = {name: smiles for family in FAMILIES.values() for name, smiles in family.items()}
FAMILY = {name: family for family, members in FAMILIES.items() for name in members}
CAS = {"vanillin": "121-33-5", "ethanol": "64-17-5", "methanol": "67-56-1", "geraniol": "106-24-1"}
DESCRIPTORS = ["INTENSITY/STRENGTH", "FRUIT", "SWEET", "GARLIC", "GRASS"]
SCORES = {
    "ester": [50, 40, 30, 2, 5],
    "alcohol": [30, 10, 20, 2, 10],
    "aldehyde": [60, 10, 10, 4, 40],
    "sulfur": [80, 2, 2, 50, 5],
}
WORDS = ["Fruity", "Sweet", "Green", "Garlic.Onion", "Woody"]
PROFILES = {
    "ester": [3, 1.5, 0.3, 0, 0.1],
    "alcohol": [0.5, 1, 0.5, 0, 1.5],
    "aldehyde": [0.4, 0.3, 3, 0.1, 0.2],
    "sulfur": [0, 0, 0.2, 3.5, 0.1],
}
UNLISTED = [name for name in SMILES if name.startswith(("thiol", "secondary"))]
_IONS = {"ester": (43, 61, 88), "alcohol": (31, 45, 59), "aldehyde": (29, 44, 82), "sulfur": (47, 62, 94)}
RATED = [name for number, name in enumerate(SMILES) if number % 5]


def peaks(name):
    """The family's three ions, and ten of the molecule's own."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    own = zip(
        random.choice(np.arange(27, 200), 10).tolist(), random.integers(50, 700, 10).tolist(), strict=True
    )
    return dict(sorted((dict(own) | dict(zip(_IONS[FAMILY[name]], (999, 600, 400), strict=True))).items()))


def mixed(shares):
    total = {}
    for name, share in shares.items():
        for mz, height in peaks(name).items():
            total[mz] = total.get(mz, 0) + share * height
    return dict(sorted(total.items()))


def msp(name, found):
    return (
        f"Name: {name}\nNum Peaks: {len(found)}\n"
        + "".join(f"{mz} {y:g}\n" for mz, y in found.items())
        + "\n"
    )


def massbank(name, smiles, found, extra="", kind="EI-B", title="EI-B; MS"):
    rows = "".join(f"  {mz} {height} {height}\n" for mz, height in found.items())
    return (
        f"ACCESSION: MSBNK-Test-1\nRECORD_TITLE: {name}; {title}\nCH$NAME: {name}\nCH$SMILES: {smiles}\n"
        f"AC$INSTRUMENT_TYPE: {kind}\n{extra}PK$NUM_PEAK: {len(found)}\nPK$PEAK: m/z int. rel.int.\n{rows}//\n"
    )


def write_upstream(folder, for_formulas=True):
    """Laid out like the real files, with their traps."""
    cids = {name: 100 + number for number, name in enumerate(SMILES)}
    wrong = {73: 999, 147: 500}
    records = [massbank(f"RECORD {cid}", SMILES[name], peaks(name)) for name, cid in cids.items()] + [
        massbank("A", SMILES["citral"], wrong, "MS$FOCUSED_ION: DERIVATIVE_TYPE 1 TMS\n"),
        massbank("B", SMILES["citral"], wrong, title="GC-EI-TOF; MS; n TMS; RT:1 sec", kind="GC-EI-TOF"),
        massbank("C", SMILES["citral"], wrong, "AC$MASS_SPECTROMETRY: IONIZATION_ENERGY 20 eV\n"),
        massbank("D", SMILES["citral"], wrong, kind="LC-ESI-QTOF"),
        massbank("E", "N/A", wrong),
        massbank("CHLOROBENZENE", "Clc1ccccc1", {77: 500, 112: 999}, "CH$LINK: CAS 108-90-7\n"),
    ]
    (folder / "massbank").mkdir(parents=True)
    with tarfile.open(folder / "massbank/MassBank-data-EI.tar.gz", "w:gz") as archive:
        for number, record in enumerate(records):
            member = tarfile.TarInfo(f"MassBank-data/Test/{number:04}.txt")
            member.size = len(record)
            archive.addfile(member, io.BytesIO(record.encode()))

    listed = "CID,IsomericSMILES,IUPACName,name\n" + "".join(
        f'{cids[n]},{SMILES[n]},,"{n}"\n' for n in SMILES
    )
    keller = "CID,OdorName,CAS,CanonicalSMILES\n" + "".join(
        f'{cids[n]},"{n}",{CAS.get(n, "")},\n' for n in SMILES
    )
    files = {
        "odorants/ifra_2019/molecules.csv": listed + "1,CC(C)=CCC/C(C)=C\\CO,,nerol\n2,O,oxidane,water\n",
        "odorants/flavornet/molecules.csv": listed,
        "odorants/gras/molecules.csv": listed.removeprefix("CID") + "-5,CCCCCCCCCCCCN,,\n",
        "odorants/keller_2016/molecules.csv": keller,
    }
    files |= formula_files(cids, listed) if for_formulas else {}
    header = "\t".join(["Compound Identifier", "Intensity", "Dilution", "subject #", *DESCRIPTORS])
    for file, names, end in (("TrainSet", RATED[10:], "\r"), ("TestSet", RATED[5:10], "\n")):
        rows = [
            "\t".join(
                map(str, [cids[name], level, "1/10" if "high" in level else "1/1,000", subject, *scores])
            )
            for name in names
            # One subject doubles every score, and the other leaves them blank.
            for level, subject, scores in (
                ("high ", 1, 2 * rating(name)),
                ("high ", 2, [""] * 5),
                ("low ", 1, [rating(name)[0] // 2, *[99] * 4]),
            )
        ]
        files[f"dream/{file}.txt"] = end.join([header, *rows])
    files["dream/LBs1.txt"] = "#oID\tindividual\tdescriptor\tvalue\n" + "".join(
        f"{cids[name]}\t1\t{' ' * (descriptor == 'GRASS')}{descriptor}\t{score}\n"
        for name in RATED[:5]
        for descriptor, score in zip(DESCRIPTORS, rating(name), strict=True)
    )
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def profile(parts):
    """The made-up panel: each (name, concentration) counts by its cube root, and sulfur ten times as much."""
    weights = np.array([share ** (1 / 3) * (10 if FAMILY[name] == "sulfur" else 1) for name, share in parts])
    return weights @ [PROFILES[FAMILY[name]] for name, _ in parts] / weights.sum()


def formula_files(cids, listed):
    def csv(header, rows):
        return "".join(",".join(map(str, row)) + "\n" for row in [header.split(","), *rows])

    def rated(parts):
        return [
            round(value, 2)
            for value in (5 + np.log10(max(share for _, share in parts)) / 2, 5, *profile(parts))
        ]

    random, words = np.random.default_rng(0), ",".join(WORDS)
    smelt = [name for name in RATED[::3] if name != "propylene glycol"]
    stocks = [
        (name, share / (100 if FAMILY[name] == "sulfur" else 1)) for name in smelt for share in (0.001, 0.1)
    ]
    mixtures = [
        random.choice(len(smelt), 2 + n % 2, replace=False) * 2 + random.integers(0, 2, 2 + n % 2)
        for n in range(90)
    ]
    chain = {name: smiles.upper().count("C") for name, smiles in SMILES.items()}
    numbers = {name: CAS.get(name) or made_up_cas(cid) for name, cid in cids.items()}
    food = [
        [numbers[name], f'"{name.upper()}"', "FLAVORING AGENT OR ADJUVANT"]
        for name in SMILES
        if name not in UNLISTED
    ]
    return {
        "dream2025/Task2/Data/CID.csv": csv(
            "molecule,SMILES", [[cids[name], SMILES[name]] for name in smelt]
        ),
        "dream2025/Task2/Data/TASK2_Components_definition.csv": csv(
            "id,molecule,dilution,solvent",
            [[n, cids[name], share, "dep"] for n, (name, share) in enumerate(stocks)],
        ),
        "dream2025/Task2/Data/TASK2_Stimulus_definition.csv": csv(
            "id,components",
            [[f"M{n}", ";".join(map(str, parts))] for n, parts in enumerate(mixtures)] + [["S", 0]],
        ),
        "dream2025/Task2/Data/TASK2_Train_mixture_Dataset.csv": csv(
            f"stimulus,Intensity,Pleasantness,{words}",
            [[f"M{n}", *rated([stocks[part] for part in parts])] for n, parts in enumerate(mixtures)],
        ),
        "dream2025/Task2/Data/Task2_single_RATA.csv": csv(
            f"stimulus,Intensity,Pleasantness,{words}", [["S", *rated(stocks[:1])]]
        ),
        "dream2025/data/Task1/TASK1_Stimulus_definition.csv": csv(
            "stimulus,molecule,dilution,solvent",
            [[f"D{n}", cids[name], share, "PG"] for n, (name, share) in enumerate(stocks)],
        ),
        "dream2025/data/Task1/TASK1_training_All.csv": csv(
            f"stimulus,{words}", [[f"D{n}", *rated([stock])[2:]] for n, stock in enumerate(stocks) if n % 2]
        ),
        "potency/wakayama_2019/molecules.csv": listed,
        "potency/wakayama_2019/stimuli.csv": "CID,CAS\n",
        "potency/wakayama_2019/behavior.csv": csv(
            "Stimulus,I_max,C,D", [[cids[n], 50, 2 - chain[n] / 5, 0.6] for n in RATED[:30:3]]
        ),
        "potency/abraham_2012/molecules.csv": listed,
        "potency/abraham_2012/behavior.csv": csv(
            "Stimulus,Log (1/ODT),C1,HS,C2", [[cids[n], -log_threshold_ppm(n), 0, 0, 0] for n in RATED[1::2]]
        ),
        "labels/leffingwell/stimuli.csv": csv(
            "CID,IsomericSMILES,name,cas", [[cids[n], SMILES[n], f'"{n}"', numbers[n]] for n in SMILES]
        )
        + "3,c1ccncc1,pyridine,110-86-1\n4,CC1OC(C)=C(O)C1=O,furaneol,3658-77-3\n",
        "labels/leffingwell/behavior.csv": csv(
            "Stimulus,fruity,sweet,green,garlic",
            [[cids[n], *(int(FAMILY[n] == one) for one in FAMILIES)] for n in RATED],
        ),
        "labels/ifra_2019/behavior.csv": csv(
            "Stimulus,Descriptor 1,Descriptor 2,Descriptor 3",
            [[cids[n], FAMILY[n].title(), "", ""] for n in RATED],
        ),
        "food/FDA_SubstancesAddedToFood.csv": "note,,\n" * 4
        + csv(
            "CAS Reg No (or other ID),Substance,Used for (Technical Effect)",
            [
                *food,
                ["110-86-1", "PYRIDINE", "FLAVORING AGENT OR ADJUVANT"],
                ["3658-77-3", "FURANEOL", "FLAVOR ENHANCER"],
            ],
        ),
    }


def made_up_cas(number):
    digits = f"9{number}00"
    return f"{digits[:-2]}-00-{sum(place * int(digit) for place, digit in enumerate(digits[::-1], 1)) % 10}"


def log_threshold_ppm(name):
    return {"ester": -2, "alcohol": -1, "aldehyde": -3, "sulfur": -5}[FAMILY[name]]


def rating(name):
    return np.array(SCORES[FAMILY[name]]) + np.random.default_rng(zlib.crc32(name.encode())).integers(
        -2, 3, 5
    )


@cache
def prepared(root):
    """A folder for AROMATWIN_HOME, with the store and the default model. `root` is the session's own folder."""
    from aromatwin.design.model_files import save_model
    from aromatwin.design.public_data.building import build_store
    from aromatwin.design.store import save_store
    from aromatwin.design.training import train_model

    store, home = build_store(write_upstream(root / "upstream")).store, root / "odorants-home"
    save_store(store, home / "library.npz")
    save_model(train_model(store.library, store.evidence, store.panel).model, home / "models/default.npz")
    return home


def quicken_paper(monkeypatch):
    from aromatwin.design.paper import model, search

    monkeypatch.setattr(model, "MIXTURES", 10_000)
    monkeypatch.setattr(model, "UPDATES", 150)
    monkeypatch.setattr(search, "DESCENT_STEPS", 400)
    monkeypatch.setattr(search, "RECOVERY_STEPS", 15_000)
