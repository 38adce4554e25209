"""The facts that ship with aromatwin: everyday names, solvents, typical oils, and what may not be added to food."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from aromatwin.chemistry.substances import name_key


@dataclass(frozen=True)
class EverydayMaterial:
    """An entry of `everyday.toml`. Its first name is the one that is shown."""

    names: list[str]
    cas: str = ""
    inchikey: str = ""
    smiles: str = ""
    molar_volume_ml: float = 0.0
    polarity: float = 0.0
    most: float = 1.0
    is_solid: bool = False
    is_offered: bool = True
    smells: bool = False
    composition: dict[str, float] | None = None

    @property
    def key(self) -> str:
        return self.inchikey[:14] or name_key(self.names[0])


@cache
def flavourings() -> list[EverydayMaterial]:
    return [EverydayMaterial(cas=cas, **entry) for cas, entry in _read("everyday")["flavourings"].items()]


@cache
def solvents() -> dict[str, EverydayMaterial]:
    """By `Molecule.key`."""
    return {
        known.key: known for known in (EverydayMaterial(**entry) for entry in _read("everyday")["solvent"])
    }


def everyday(text: str) -> EverydayMaterial | None:
    """The flavouring, solvent or oil with this name, CAS number or InChIKey."""
    return _index().get(name_key(text))


def restriction(key: str) -> str:
    """Why the molecule with this `Molecule.key` may not be added to food, with the source. Empty for most."""
    return "; ".join(_restrictions().get(key, ()))


@cache
def restricted_keys() -> dict[str, str]:
    """The `Molecule.key` of each restricted substance, by the `name_key` of the name that its rule uses."""
    return {
        name_key(name): key for rule in _read("barred")["rule"] for name, key in rule["substances"].items()
    }


@cache
def _restrictions() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for rule in _read("barred")["rule"]:
        for key in rule["substances"].values():
            found.setdefault(key, []).append(f"{rule['reason']} ({rule['source']})")
    return found


@cache
def _index() -> dict[str, EverydayMaterial]:
    entries = [
        *flavourings(),
        *solvents().values(),
        *(EverydayMaterial(**entry) for entry in _read("everyday")["oil"]),
    ]
    return {name_key(term): one for one in entries for term in (*one.names, one.cas, one.inchikey) if term}


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))
