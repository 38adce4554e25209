"""Which molecules there are, what each stereoisomer is called, and which are listed for food."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from chemicals.identifiers import get_pubchem_db
from chemicals.safety import Carcinogen

from aromatwin.chemistry.substances import name_key
from aromatwin.design import facts
from aromatwin.design.formats.entry import cas_number
from aromatwin.design.library import Molecule
from aromatwin.design.public_data import upstream
from aromatwin.design.public_data.tables import table_of
from aromatwin.design.structures import inchikey_of, outline

_CODE = re.compile(
    r"\d+-\d\d-\d|(schembl|chembl|ac1|dtxsid|unii|einecs|fema|nsc|akos|zinc|cid)[ \w.-]*\d.*", re.I
)
"""Registry codes, which some lists give for a name."""
_SHORTEST_SYNONYM = 5
"""Shorter ones are abbreviations, which stand for too many things."""


@dataclass
class _Isomer:
    smiles: str
    names: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    listed: bool = False


@dataclass
class Register:
    """Gathers every list's entries by InChIKey. Whatever is said first about a name or number stands."""

    isomers: dict[str, _Isomer] = field(default_factory=dict)
    by_cid: dict[str, Molecule] = field(default_factory=dict)
    by_cas: dict[str, str] = field(default_factory=dict)
    lists: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The lists that hold each `Molecule.key`."""

    def add(self, source: str, smiles: str, *names: str, cid: str = "", cas: str = "") -> str:
        """Returns the InChIKey, which is empty if the structure cannot be read."""
        known = self.by_cid.get(cid)
        if not (inchikey := known.inchikey if known else inchikey_of(smiles)):
            return ""
        isomer = self.isomers.setdefault(inchikey, _Isomer(smiles))
        isomer.names += [name for name in names if name and not _CODE.fullmatch(name)]
        for number in filter(None, map(cas_number, [cas, *filter(_CODE.fullmatch, names)])):
            if self.by_cas.setdefault(number, inchikey) == inchikey:
                isomer.numbers.append(number)
        if cid:
            self.by_cid.setdefault(cid, Molecule(cid, inchikey, isomer.smiles))
        self.lists[inchikey[:14]].add(source)
        return inchikey

    def molecules(self) -> dict[str, Molecule]:
        """By `Molecule.key`, each under the first of its stereoisomers that has a name."""
        grouped: dict[str, dict[str, _Isomer]] = defaultdict(dict)
        for inchikey, isomer in sorted(self.isomers.items(), key=lambda pair: not pair[1].names):
            grouped[inchikey[:14]][inchikey] = isomer
        return {key: self._molecule(isomers) for key, isomers in grouped.items()}

    def numbers(self) -> dict[str, str]:
        return {inchikey: isomer.numbers[0] for inchikey, isomer in self.isomers.items() if isomer.numbers}

    def _molecule(self, isomers: dict[str, _Isomer]) -> Molecule:
        forms = {
            key: [[*one.names, *one.numbers, key][0], one.smiles, [*one.numbers, ""][0]]
            for key, one in isomers.items()
        }
        inchikey, (name, smiles, cas) = next(iter(forms.items()))
        lists, shape = self.lists[inchikey[:14]], outline(smiles)
        # Flavornet lists what was smelt in foods, taints included. The others list what is put into them.
        is_used = bool(lists & {"everyday", "ifra_2019", "leffingwell", "keller_2016"})
        return Molecule(
            name,
            inchikey,
            smiles,
            cas,
            odorant=not lists.isdisjoint(upstream.LISTS),
            ingredient=is_used
            and bool(shape and shape.is_plain and 60 <= shape.mass <= 300 and shape.polar_area <= 60),
            aliases={
                alias: key for key, one in reversed(isomers.items()) for alias in (*one.names, *one.numbers)
            },
            forms=dict(forms),
            listed=[key for key, one in isomers.items() if one.listed],
            familiarity=len(lists),
        )


def read_lists(folder: Path, for_formulas: bool) -> tuple[Register, dict[str, Molecule], dict[str, str]]:
    """The register, its molecules by key, and the InChIKey behind each further synonym."""
    register = Register()
    for known in facts.flavourings():
        register.add("everyday", known.smiles, *known.names, cas=known.cas)
    # Keller's list comes after the others: it has no stereochemistry, and lacks two structures that they have.
    for name, source in upstream.LISTS.items():
        columns = ("CanonicalSMILES", "OdorName") if name == "keller_2016" else ("IsomericSMILES", "name")
        _add_table(register, name, folder, source, *columns)
    if for_formulas:
        _add_table(
            register,
            "leffingwell",
            folder,
            upstream.LABELS["leffingwell structures"],
            "IsomericSMILES",
            "name",
        )
        _add_table(register, "curves", folder, upstream.POTENCY["curve structures"], "IsomericSMILES", "name")
        _add_table(
            register, "thresholds", folder, upstream.POTENCY["threshold structures"], "IsomericSMILES", "name"
        )
        _add_table(register, "mixtures", folder, upstream.MIXTURES["structures"], "SMILES")
        for row in table_of(folder, upstream.POTENCY["curve numbers"], "CID", "CAS").to_dict("records"):
            register.add("curves", "", row.get("Original Name", ""), cid=row["CID"], cas=row["CAS"])
    _drop_misplaced_names(register)
    synonyms = _add_pubchem(register)
    carcinogens = _add_food_list(register, folder) if for_formulas else set()
    molecules = register.molecules()
    return (
        register,
        molecules | {key: replace(molecules[key], ingredient=False) for key in carcinogens},
        synonyms,
    )


def _add_table(
    register: Register, name: str, folder: Path, source: upstream.Source, smiles: str, *named: str
) -> None:
    table = table_of(folder, source, smiles, *named)
    cids = table["CID"] if "CID" in table else table.iloc[:, 0]
    for cid, row in zip(cids, table.to_dict("records"), strict=True):
        names = [row.get(column, "") for column in (*named, "IUPACName")]
        register.add(name, row[smiles], *names, cid=cid, cas=row.get("CAS") or row.get("cas", ""))


def _drop_misplaced_names(register: Register) -> None:
    """The lists have slips: one calls ethyl acrylate 2,6-nonadienal. Such a name is PubChem's own for another mass."""

    def is_misplaced(name: str, smiles: str) -> bool:
        found, shape = get_pubchem_db().search_name(name.lower()), outline(smiles)
        is_proper = found and name_key(found.common_name) == name_key(name)
        return bool(is_proper and shape and abs(found.MW - shape.mass) > 1.5)

    for isomer in register.isomers.values():
        isomer.names = [name for name in isomer.names if not is_misplaced(name, isomer.smiles)]


def _add_pubchem(register: Register) -> dict[str, str]:
    """The tables that come with `chemicals` have most of the missing CAS numbers, and many synonyms."""
    database, synonyms = get_pubchem_db(), dict[str, str]()
    for inchikey, isomer in list(register.isomers.items()):
        if not (found := database.search_InChI_key(inchikey)):
            continue
        register.add(min(register.lists[inchikey[:14]]), isomer.smiles, found.common_name, cas=found.CASs)
        for name in found.synonyms:
            if (
                len(name) >= _SHORTEST_SYNONYM
                and not _CODE.fullmatch(name)
                and database.search_name(name) is found
            ):
                synonyms.setdefault(name_key(name), inchikey)
    return synonyms


def _add_food_list(register: Register, folder: Path) -> set[str]:
    """Mark the FDA's flavourings. Returns the keys of those that IARC classes as at least possible carcinogens."""
    columns = "CAS Reg No (or other ID)", "Substance", "Used for (Technical Effect)"
    table, carcinogens = table_of(folder, upstream.FOOD, *columns, skipped_lines=4), set()
    for number, name, use in table[list(columns)].itertuples(index=False):
        if (
            not (cas := cas_number(number))
            or "FLAVOR" not in use
            or re.search("PROHIBITED|DELISTED|NLFG", name)
        ):
            continue
        if (
            cas not in register.by_cas
            and (found := get_pubchem_db().search_CAS(cas))
            and found.InChI_key[:14] in register.lists
        ):
            register.add("food", found.smiles, cas=cas)
        if not (inchikey := register.by_cas.get(cas)):
            continue
        isomer = register.isomers[inchikey]
        # The FDA's names are the trade's, where PubChem's are often systematic. Those with a comma are inverted.
        is_plain = not (", " in name or len(name) > 45 or facts.everyday(inchikey) or isomer.listed)
        isomer.names.insert(0 if is_plain else len(isomer.names), _in_lower_case(name))
        isomer.numbers.insert(bool(facts.everyday(inchikey) or isomer.listed), cas)
        isomer.listed = True
        if re.search(r"\((1|2A|2B)\)", Carcinogen(cas)["International Agency for Research on Cancer"]):
            carcinogens.add(inchikey[:14])
    for known in facts.flavourings():
        # The FDA lists some, such as carvone, once for all their stereoisomers.
        if any(one.listed for key, one in register.isomers.items() if key.startswith(known.key)):
            register.isomers[known.inchikey].listed = True
    return carcinogens


def _in_lower_case(name: str) -> str:
    return re.sub(r"(?<=[(,\d])[ezrsh](?=[),-])|\b[ns](?=[,-])", lambda found: found[0].upper(), name.lower())
