"""From what people write about a material to the material: its name or structure, its dilution and its solvent."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.util import find_spec

from aromatwin.chemistry.substances import name_key
from aromatwin.common.errors import UserError
from aromatwin.design import facts
from aromatwin.design.formats.entry import INCHIKEY, cas_number
from aromatwin.design.formulas import USUAL_SOLVENT, Formula, Material
from aromatwin.design.library import Library, Molecule
from aromatwin.recordings.cells import is_gap

Warn = Callable[[str], None]

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
PER_UNIT = {"%": 1e-2, "ppm": 1e-6, "ppb": 1e-9, "mg/l": 1e-6, "mg/kg": 1e-6, "g/l": 1e-3, "mg/ml": 1e-3}
"""A litre is taken to weigh a kilogram."""
UNIT = "|".join(PER_UNIT)
_NO_SOLVENT = {"neat", "nt", "pure", "undiluted", "none", "na", ""}
_STOCK = re.compile(rf"(.+?)[\s,(@]+((?:\d+,\d+|{NUMBER})\s*(?:%|ppm)(?:\s+(?:in\s+)?[^()]+)?)\)?", re.I)
_GREEK = {"a": "alpha", "b": "beta", "g": "gamma"}
"""As typed before a name. A d is left alone, since it may mean delta or dextro."""
_SUGGESTIONS = 5
"""Looking for near misses is slow, so only the first few unknown names get them."""


@dataclass(frozen=True)
class Naming:
    """All that a row says about which material it is. Any of it may be empty."""

    name: str = ""
    cas: str = ""
    inchikey: str = ""
    smiles: str = ""


@dataclass
class Materials:
    """Finds materials in the library, among the user's compositions, and by structure."""

    library: Library
    warn: Warn
    compositions: dict[str, Formula] = field(default_factory=dict)
    """The user's oils and bases, by `name_key`."""
    _found: dict[Naming, Material | UserError] = field(default_factory=dict)
    _misses: int = 0

    def find(self, naming: Naming | str, dilution: str = "", solvent: str = "", unit: str = "") -> Material:
        """The dilution may also follow the name, as in `furaneol 20% in PG`. `unit` is its column's."""
        naming = Naming(naming) if isinstance(naming, str) else naming
        if (stock := _STOCK.fullmatch(naming.name.strip())) and not self.knows(naming.name):
            stated, within = parse_dilution(dilution, unit)
            if dilution and stated != parse_dilution(stock[2])[0]:
                raise UserError(f"'{naming.name}' and its dilution, {dilution}, disagree. Keep one of them.")
            naming, dilution, solvent = replace(naming, name=stock[1]), stock[2], within or solvent
        if naming not in self._found:
            try:
                self._found[naming] = self._neat(naming)
            except UserError as error:
                self._found[naming] = error
        if isinstance(neat := self._found[naming], UserError):
            raise neat
        strength, within = parse_dilution(dilution, unit)
        return (
            neat
            if strength == 1
            else replace(neat, dilution=strength, solvent=self.solvent(within or solvent))
        )

    def define(self, name: str, formula: Formula) -> None:
        self.compositions[name_key(name)] = formula
        self._found = {naming: found for naming, found in self._found.items() if isinstance(found, Material)}

    def knows(self, name: str) -> bool:
        with suppress(UserError):
            return name_key(name) in self.compositions or bool(self.library.look_up(name))
        return True

    def solvent(self, name: str) -> Molecule:
        if is_gap(name) or name_key(name) in _NO_SOLVENT:
            return USUAL_SOLVENT
        # The water in `90% ethanol` changes little.
        found = self.find(re.sub(rf"^{NUMBER}\s*%\s*|[\s(]+{NUMBER}\s*%\)?$", "", name.strip()))
        if found.composition:
            raise UserError(f"The solvent {name} is itself a mixture. Give it a row of its own.")
        return found.molecule

    def _neat(self, naming: Naming) -> Material:
        for text in filter(None, () if naming.smiles or naming.inchikey else (naming.name, naming.cas)):
            if own := self.compositions.get(name_key(text)):
                return Material(
                    Molecule(naming.name or text, cas=naming.cas), composition=tuple(own.contents)
                )
        molecule = self._molecule(naming)
        known = (
            None if molecule.smiles or self.library.has_spectrum(molecule) else facts.everyday(molecule.name)
        )
        if not (known and known.composition):
            return Material(molecule)
        self.warn(f"{molecule.name} is taken at a typical composition. Give that of yours with --materials.")
        total = sum(known.composition.values())
        parts = ((self.find(name).molecule, share / total) for name, share in known.composition.items())
        return Material(molecule, composition=tuple(parts))

    def _molecule(self, naming: Naming) -> Molecule:
        """The structure or number decides, and the name is kept for show where it agrees."""
        if not any(vars(naming).values()):
            raise UserError("No material is named.")
        exact = self._exact(naming)
        if exact is None:
            # A name is not asked to stand in for an InChIKey, which is exact.
            given = naming.name if naming.name and not INCHIKEY.fullmatch(naming.inchikey) else ""
            if given and (named := self._named(given)):
                return named
            raise self._unknown(given or naming.inchikey or naming.cas or naming.smiles)
        with suppress(UserError):
            named = self.library.look_up(naming.name) if naming.name else None
            if named and named.key != exact.key:
                self.warn(
                    f"'{naming.name}' is not what its number or structure says. It is taken as {exact.name}."
                )
            elif named and named.name in named.aliases and named.identity == exact.identity:
                return replace(exact, name=named.name)
        return exact

    def _exact(self, naming: Naming) -> Molecule | None:
        by_key = self.library.look_up(naming.inchikey) if naming.inchikey else None
        by_cas = self.library.look_up(naming.cas) if cas_number(naming.cas) else None
        if by_key and by_cas and by_key.inchikey == by_cas.inchikey:
            return by_cas
        found = by_key or self._drawn(naming.smiles, naming.name) or by_cas
        if found and by_cas and not by_key and found.key == by_cas.key:
            return by_cas
        numbers = filter(None, (naming.inchikey, cas_number(naming.cas)))
        return found or next(filter(None, (self._tabulated(text, naming.name) for text in numbers)), None)

    def _named(self, name: str) -> Molecule | None:
        # GC-MS libraries use the inverted names of Chemical Abstracts: `2-Hexenal, (E)-`.
        inverted = re.fullmatch(r"(.+?), (.+-)", name.strip())
        spelt = re.sub(r"^[abg](?=-)", lambda letter: _GREEK[letter[0]], name.strip().lower())
        names = [name, *([inverted[2] + inverted[1]] if inverted else []), spelt]
        found = next(filter(None, map(self.library.look_up, names)), None)
        if not found and re.fullmatch(r"(?=.*[Cc].*[CcOoNnSs])[CNOSHFlBrcnos\d@+\-\[\]()=#/\\.%]+", name):
            found = self._drawn(name, "")
        return found or next(filter(None, (self._tabulated(one, name) for one in names)), None)

    def _drawn(self, smiles: str, name: str) -> Molecule | None:
        if not smiles:
            return None
        from aromatwin.design.structures import inchikey_of

        if not (inchikey := inchikey_of(smiles)):
            return None
        found = self.library.look_up(inchikey)
        return replace(found, smiles=smiles) if found else Molecule(name or smiles, inchikey, smiles)

    def _tabulated(self, text: str, name: str) -> Molecule | None:
        """From the 70,000 substances that come with `chemicals`, which take a second to load."""
        if not find_spec("chemicals") or len(text) < 5:
            return None
        from chemicals.identifiers import get_pubchem_db

        tables, cas = get_pubchem_db(), cas_number(text)
        if cas or INCHIKEY.fullmatch(text):
            found = tables.search_CAS(cas) if cas else tables.search_InChI_key(text)
        else:
            found = tables.search_name(text.strip().lower())
        if not (found and (molecule := self._drawn(found.smiles, name or found.common_name))):
            return None
        return replace(molecule, cas=cas or molecule.cas or found.CASs)

    def _unknown(self, text: str) -> UserError:
        self._misses += 1
        return self.library.unknown(text, suggest=self._misses <= _SUGGESTIONS)


def parse_dilution(text: str, unit: str = "") -> tuple[float, str]:
    """The share that is not solvent, and the solvent if it is named: `0.01`, `1 %`, `1/100`, `10% in PG`, `neat`.

    `unit` applies to a bare number.
    """
    if is_gap(text) or name_key(text) in _NO_SOLVENT:
        return 1.0, ""
    typed = text.strip().strip("'\"")
    if ratio := re.fullmatch(r"1\s*(?:[/:]|in)\s*(\d+(?:[, ]\d{3})*)", typed):
        value, solvent = 1 / max(int(re.sub(r"\D", "", ratio[1])[:30]), 1e-9), ""
    elif found := re.fullmatch(
        rf"(\d+,\d+|{NUMBER})\s*({UNIT})?(?:\s*[wv]/[wv])?(?:\s+(?:in\s+)?(.+))?", typed, re.I
    ):
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", found[1]):
            raise UserError(
                f"The comma in the dilution {typed} may be a decimal mark or not. Write it without."
            )
        value, solvent = (
            float(found[1].replace(",", ".")) * PER_UNIT.get((found[2] or unit).lower(), 1),
            found[3],
        )
    else:
        raise UserError(f"'{typed[:40]}' is not a dilution. Write it as in 0.01, 1%, 1/100 or 10% in PG.")
    if not 0 < value <= 1 + 1e-9:
        raise UserError(
            f"The dilution {typed} is not above 0 and up to 1. For a percentage, write its sign: 10%."
        )
    return min(float(f"{value:.12g}"), 1.0), solvent or ""
