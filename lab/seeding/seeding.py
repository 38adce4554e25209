"""A scenario whose target is a formula or a spectrum, and whose first pot is already close to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from aromatwin.common.errors import UserError
from aromatwin.design import facts
from aromatwin.design.first_pot import (
    MEASURING_NOISE,
    FirstPot,
    Part,
    decomposed_formula,
    exact_pot,
    first_pot,
    molecule_named,
    unpumped,
    unseen_liquids,
)
from aromatwin.design.formulas import Formula, restrictions
from aromatwin.design.library import Library
from aromatwin.design.samples import Sample
from aromatwin.design.stocks import Bottle, Stocks
from aromatwin.lab.rig.liquids import vapour_model
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.scenario.documents import Document
from aromatwin.lab.scenario.liquids import LiquidEntry, LiquidTable
from aromatwin.lab.scenario.load import SHIPPED, find_file, parse_scenario, read_scenario_document
from aromatwin.lab.scenario.model import MAX_LIQUIDS, Scenario

POT_ML = 4.0
LEAST_ML = 0.08
"""The smallest amount in the first pot: a pump or a pipette gives it within about 4 %."""


@dataclass(frozen=True, eq=False)
class Seeded:
    target_name: str
    scenario: Scenario
    pot: FirstPot
    bottles: Mapping[str, Bottle]
    """For each liquid of the target."""
    notes: list[str]


def read_rig(source: str) -> Scenario:
    """A scenario that may lack its target and first pot, since seeding replaces them."""
    path = find_file(source, SHIPPED)
    document = read_scenario_document(path)
    liquids, pot = document.get("liquids"), document.get("pot", {})
    if isinstance(liquids, dict) and liquids and isinstance(pot, dict):
        document = _with_blanks(document, pot)
    return parse_scenario(document, source, path.parent)


def _with_blanks(document: Document, pot: dict[str, Any]) -> Document:
    names, limits = list(document["liquids"]), [pot.get("min_ml", 2), pot.get("max_ml", 8)]
    volume_ml = sorted([POT_ML, *limits])[1] if all(isinstance(ml, int | float) for ml in limits) else POT_ML
    start = {"start_ml": dict.fromkeys(names, volume_ml / len(names))}
    without_queue = {key: section for key, section in document.items() if key != "targets"}
    return without_queue | {"pot": start | pot, "target": {"blend": {names[0]: 1}}}


def seed_scenario(target: Sample, rig: Scenario | None, library: Library) -> Seeded:
    """Without a rig, it is a twin with a pump for each ingredient."""
    notes: list[str] = []
    formula = target.formula
    if rig is None:
        formula, notes = (formula, []) if formula else decomposed_formula(target, library, library.odorants)
        stocks = Stocks()
        blend = stocks.pipettable(stocks.blend_of(formula), LEAST_ML / POT_ML)
        rig, pot = (
            _twin_rig(stocks, blend),
            FirstPot(blend, coverage=1.0, residual=0.0, solvents=[], unseen=[]),
        )
        notes.append("With no --rig, every ingredient has a pump, and the first pot is the recipe itself.")
    else:
        known = rig.liquids | rig.substances
        parts = {key: parts_of(key, known, library) for key in known}
        liquids, stocks = {key: parts[key] for key in rig.liquids}, Stocks.of(parts)
        least = LEAST_ML / sum(rig.pot.start_ml.values())
        if formula and (exact := exact_pot(formula, liquids)):
            rig, blend = _with_stocks(rig, stocks, stocks.pipettable(exact.shares, least), notes)
            pot = replace(exact, shares=blend)
        else:
            pot = first_pot(target, liquids, library, least / 10)
            blend = pot.shares
            if formula or pot.residual > MEASURING_NOISE:
                on_rig = [part.molecule for within in liquids.values() for part in within if part.molecule]
                among = [*filter(library.has_spectrum, on_rig), *library.odorants]
                formula, notes = (formula, []) if formula else decomposed_formula(target, library, among)
                blend = stocks.pipettable(stocks.blend_of(formula, pot.solvents), least)
                notes += unpumped(formula, on_rig)

    scenario = _with_held(_with_target(rig, stocks, blend, pot, target.name), library, notes)
    # Whatever would stop the run should stop us here.
    plan_for(scenario)
    notes += _remarks(pot, stocks, scenario, target) + _dilution(scenario, formula, library)
    notes += restrictions(formula, library) if formula else []
    if target.formula is None or target.responses.factors:
        notes.append(target.responses.basis([molecule for molecule, _ in formula.solutes] if formula else []))
    return Seeded(target.name, scenario, pot, {key: stocks.bottles[key] for key in blend}, notes)


def parts_of(
    key: str, entries: Mapping[str, LiquidEntry], library: Library, within: Sequence[str] = ()
) -> list[Part]:
    entry = entries[key]
    table = LiquidTable(name=entry) if isinstance(entry, str) else entry
    # The user's own spectrum of a whole liquid, such as an essential oil, goes by the liquid's name.
    if table.vapours is not None or not table.mix:
        return [Part(key, molecule_named(library, table.cas, table.name, key), 1.0)]
    parts = []
    for name, amount in table.mix.items():
        share = amount / sum(table.mix.values())
        if name in within:
            raise UserError(f"The rig's {name} and {key} contain each other. List their substances instead.")
        if name in entries and name != key:
            inner = parts_of(name, entries, library, [*within, key])
        else:
            inner = [Part(name, molecule_named(library, name), 1.0)]
        parts += [Part(part.text, part.molecule, share * part.share) for part in inner]
    return parts


def _changed(scenario: Scenario, origin: str, **changes: object) -> Scenario:
    sections = {key: getattr(scenario, key) for key in scenario.model_fields_set - {"name"}}
    return parse_scenario(sections | changes, origin)


def _with_stocks(
    rig: Scenario, stocks: Stocks, blend: dict[str, float], notes: list[str]
) -> tuple[Scenario, dict[str, float]]:
    """A pump whose dose would be too small gets the diluted stock, and its liquid becomes a substance."""
    sources = {key: stocks.bottles[key].source for key in blend if key not in rig.liquids}
    if not sources:
        return rig, blend
    entries: dict[str, Any] = rig.liquids | rig.substances | stocks.added
    neat = {source: f"{source}_neat" for source in sources.values()}

    def renamed(entry: Any) -> Any:
        table = entry.model_dump(exclude_unset=True) if isinstance(entry, LiquidTable) else entry
        if isinstance(table, str) or not table.get("mix"):
            return entry
        return table | {"mix": {neat.get(name, name): share for name, share in table["mix"].items()}}

    entries = {key: renamed(entry) for key, entry in entries.items()}
    for key, source in sources.items():
        own = entries[source]
        is_named_by_key = isinstance(own, LiquidTable) and not (
            own.name or own.cas or own.vapours or own.psat_pa
        )
        entries[neat[source]] = own.model_copy(update={"name": source}) if is_named_by_key else own
        entries[source], stocks.bottles[source] = entries.pop(key), stocks.bottles[key]
        notes.append(
            f"Load the pump {source} with {stocks.bottles[key].label}: neat, its dose would be too small."
        )
    stocks.added.clear()
    liquids = {key: entries.pop(key) for key in rig.liquids}
    rig = _changed(rig, "The rig with its stocks", liquids=liquids, substances=entries)
    return rig, {sources.get(key, key): share for key, share in blend.items()}


def _with_target(
    rig: Scenario, stocks: Stocks, blend: dict[str, float], pot: FirstPot, name: str
) -> Scenario:
    start_ml = _rounded(pot.shares, sum(rig.pot.start_ml.values()), 3)
    sections = {
        "pot": rig.pot.model_copy(update={"start_ml": start_ml}),
        "target": {"blend": _rounded(blend, 1, 5)},
    }
    # A stock that gave way to a weaker one is of no more use.
    added = {
        key: entry
        for key, entry in stocks.added.items()
        if key not in rig.liquids and (key in blend or not stocks.bottles[key].source)
    }
    substances = rig.substances | added
    return _changed(
        rig, f"The scenario for {name}", **sections, **({"substances": substances} if substances else {})
    )


def _with_held(scenario: Scenario, library: Library, notes: list[str]) -> Scenario:
    entries, start_ml = scenario.liquids | scenario.substances, scenario.pot.start_ml
    shares = {key: ml / sum(start_ml.values()) for key, ml in start_ml.items()}
    parts = {key: parts_of(key, entries, library) for key in shares}
    unseen = unseen_liquids(shares, parts, vapour_model(scenario))
    if scenario.search.strategy != "signal":
        notes += [
            f"Only the strategy signal can hold what the sensor cannot see: {', '.join(unseen)}."
        ] * bool(unseen)
        return scenario
    if unseen:
        notes.append(
            f"The sensor cannot see these, so the run holds them at their shares: {', '.join(unseen)}."
        )
    elif not scenario.search.held:
        return scenario
    held = {key: round(shares[key], 6) for key in unseen} or None
    return _changed(scenario, "The seeded scenario", search=scenario.search.model_copy(update={"held": held}))


def _twin_rig(stocks: Stocks, blend: dict[str, float]) -> Scenario:
    if len(blend) > MAX_LIQUIDS:
        raise UserError(f"A rig has at most {MAX_LIQUIDS} pumps. Name one with --rig, or shorten the recipe.")
    liquids = {key: stocks.added[key] for key in blend}
    if len(blend) == 1:
        # A rig needs two liquids.
        liquids["solvent"] = (
            "water" if stocks.bottles[next(iter(blend))].name == stocks.solvent.name else stocks.solvent.name
        )
    return parse_scenario(_with_blanks({"liquids": liquids}, {}), "The twin's rig")


def _rounded(shares: dict[str, float], total: float, digits: int) -> dict[str, float]:
    """The largest takes up the rounding, so that the sum stays."""
    amounts = {key: round(share * total, digits) for key, share in shares.items()}
    largest = max(amounts, key=amounts.__getitem__)
    amounts[largest] = round(amounts[largest] + total - sum(amounts.values()), 9)
    return {key: amount for key, amount in amounts.items() if amount}


def _dilution(scenario: Scenario, formula: Formula | None, library: Library) -> list[str]:
    if formula is None:
        return []
    entries, solvents = scenario.liquids | scenario.substances, facts.solvents()
    designed = sum(share for molecule, share in formula.contents if molecule.key not in solvents)
    mixed = sum(
        share * part.share
        for key, share in (scenario.target_blend or {}).items()
        for part in parts_of(key, entries, library)
        if part.identity not in solvents
    )
    text = (
        f"The stocks bring solvent, so the target is the formula at {mixed / (designed or 1):.0%} strength."
    )
    return [text] if mixed < 0.99 * designed else []


def _remarks(pot: FirstPot, stocks: Stocks, scenario: Scenario, target: Sample) -> list[str]:
    lists = {
        "There is no spectrum of these, so the first pot takes no account of them": pot.unseen,
        "The target is diluted as the first pot is, since the sensor sees solvents too": [
            part.text for part in pot.solvents
        ],
        "Vapour pressure and volume are rough estimates from the structure for": stocks.estimated,
        "No melting point is known, so check that these are liquids": stocks.unknown_phase,
    }
    remarks = [f"{text}: {'; '.join(names)}." for text, names in lists.items() if names]
    if target.formula is None and scenario.devices:
        remarks.append('If you have the measured sample itself, write sample = "its name" under [target].')
    return remarks
