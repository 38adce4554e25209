"""Settings that are each valid but cannot hold together."""

from collections.abc import Collection, Iterable, Iterator

from aromatwin.control.moves import SLACK_ML
from aromatwin.control.priming import PRIME_TUBES
from aromatwin.devices.roles import EXTRAS
from aromatwin.lab.scenario.model import MovesSection, Scenario


def conflicts(scenario: Scenario) -> Iterator[str]:
    if unknown := [*_targets(scenario), *_names(scenario)]:
        yield from unknown
        return
    yield from _volumes(scenario)
    yield from _protocol(scenario)
    yield from _held(scenario)


def _targets(scenario: Scenario) -> Iterator[str]:
    if (scenario.target is None) == (scenario.targets is None):
        yield (
            "give either [target] or a queue of [[targets]], not both"
            if scenario.target
            else "target is missing; give [target], or a queue of [[targets]]"
        )
    names = [target.name.casefold() for target in scenario.targets or ()]
    for place, name in enumerate(names):
        if name in names[:place]:
            yield f"targets[{place + 1}].name is that of targets[{names.index(name) + 1}]; give each its own"
    vials = sum(not target.recording for target in scenario.queue.values()) + len(scenario.known_blends)
    if scenario.selector and vials >= scenario.selector.positions:
        yield (
            f"selector.positions ({scenario.selector.positions}) is too few for the pot and {vials} vials of "
            "targets and known blends; shorten the queue"
        )


def _names(scenario: Scenario) -> Iterator[str]:
    liquids = scenario.liquids
    yield from _among("pot.start_ml", scenario.pot.start_ml, liquids)
    yield from _among("pot.loss_per_s", scenario.pot.loss_per_s or (), liquids)
    yield from _among("search.held", scenario.search.held or (), liquids)
    for key, target in scenario.keyed_targets.items():
        yield from _among(f"{key}.blend", target.blend or (), liquids | scenario.substances)
        yield from _among(
            f"{key}.reference.blend", target.reference.blend if target.reference else (), liquids
        )
    for number, blend in enumerate(scenario.search.known_blends, 1):
        yield from _among(f"search.known_blends[{number}]", blend, liquids)
    for name in scenario.substances:
        if name in liquids:
            yield f"substances.{name} is also in [liquids]; keep one of them"
    if scenario.devices:
        yield from _among("devices.pumps", scenario.devices.pumps, liquids)
        for name in liquids:
            if name not in scenario.devices.pumps:
                yield f'devices.pumps.{name} is missing; name its driver, or write driver = "twin"'
        for key in EXTRAS:
            if getattr(scenario, key) and key in scenario.absent:
                yield f"devices.{key} is missing; name its driver, or delete [{key}]"


def _among(key: str, names: Iterable[str], known: Collection[str]) -> Iterator[str]:
    for name in names:
        if name not in known:
            yield f"{key}.{name} is not a liquid of this scenario; use {', '.join(known)}"


def _volumes(scenario: Scenario) -> Iterator[str]:
    pot, moves = scenario.pot, None if scenario.moves_freely else scenario.moves or MovesSection()
    start_ml = sum(pot.start_ml.values())
    least_ml = max(scenario.pump_size(liquid).least_dose_ml for liquid in scenario.liquids)
    dose, dose_ml = ("moves.step_ml", moves.step_ml) if moves else ("the pumps' least dose", least_ml)
    if pot.min_ml + dose_ml > pot.max_ml + SLACK_ML:
        yield f"pot.max_ml must exceed pot.min_ml ({pot.min_ml:g}) by at least {dose} ({dose_ml:g})"
    if pot.drain_tip_ml is not None and pot.drain_tip_ml >= pot.max_ml:
        yield f"pot.drain_tip_ml ({pot.drain_tip_ml:g}) must be below pot.max_ml, or nothing can be drained"
    if pot.max_ml > pot.vial_ml:
        yield f"pot.max_ml ({pot.max_ml:g}) is above pot.vial_ml ({pot.vial_ml:g}), where the pot would spill"
    if not start_ml or not pot.min_ml - SLACK_ML <= start_ml <= pot.max_ml + SLACK_ML:
        yield (
            f"pot.start_ml sums to {start_ml:g} mL; it must be above 0 and lie between "
            f"pot.min_ml ({pot.min_ml:g}) and pot.max_ml ({pot.max_ml:g})"
        )
    if moves and moves.step_ml > moves.max_add_ml:
        yield f"moves.step_ml ({moves.step_ml:g}) is above moves.max_add_ml ({moves.max_add_ml:g})"
    for liquid in [*scenario.liquids, None]:
        size = scenario.pump_size(liquid)
        # A free move that a syringe cannot hold is given in several strokes.
        if liquid is None:
            key = "the drain's syringe_ml"
            stroke_ml = pot.max_ml * max(moves.drain_ratios) if moves else size.least_dose_ml
        else:
            first_ml = pot.start_ml.get(liquid, 0.0) if pot.mixed_by == "pump" else 0.0
            key, stroke_ml = (
                f"syringe_ml of {liquid}",
                max(moves.max_add_ml if moves else size.least_dose_ml, first_ml, PRIME_TUBES * size.tube_ml),
            )
        if stroke_ml > size.syringe_ml + SLACK_ML:
            yield f"{key} ({size.syringe_ml:g}) is below its largest stroke, {stroke_ml:g} mL"


def _protocol(scenario: Scenario) -> Iterator[str]:
    protocol, absent = scenario.protocol, scenario.absent
    for line, supply_sccm in (("carrier", protocol.carrier_sccm), ("purge", protocol.purge_sccm)):
        if 0 < supply_sccm <= protocol.draw_sccm and line not in absent:
            yield f"protocol.{line}_sccm must exceed protocol.draw_sccm ({protocol.draw_sccm:g}), or room air gets in"


def _held(scenario: Scenario) -> Iterator[str]:
    if not (held := scenario.search.held):
        return
    if scenario.search.strategy != "signal":
        yield f"search.held needs the strategy signal; {scenario.search.strategy} would ignore it"
    if sum(held.values()) >= 1 or len(held) > len(scenario.liquids) - 2:
        yield "search.held must leave two liquids free, and its volume fractions must sum to less than 1"
