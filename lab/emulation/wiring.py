"""Which emulated device stands in for each part of a scenario's rig, and which of them share a port."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aromatwin.common.errors import UserError
from aromatwin.devices.drivers.port import canonical
from aromatwin.devices.entries import PumpEntry, Wired
from aromatwin.devices.roles import ROLES
from aromatwin.lab.rig.assemble import device_keys
from aromatwin.lab.scenario.model import PumpSize, Scenario
from aromatwin.twin.emulators import sensor
from aromatwin.twin.emulators.new_era import FASTEST_CM_PER_MIN
from aromatwin.twin.emulators.plunger import bore_area_cm2
from aromatwin.twin.faults import DRAIN

BORES_MM = {1: 4.699, 3: 8.585, 5: 11.99, 10: 14.43, 20: 19.05, 30: 21.59, 60: 26.59}
"""BD plastic syringes, by mL."""
LONG_SYRINGE_MM = 120
LOG = "sensor.csv"
EMULATED = {
    "pump": ("new-era", "harvard"),
    "flow": ("alicat",),
    "stirrer": ("ika",),
    "selector": ("vici",),
    "balance": ("mt-sics", "sbi"),
}
"""The makes of each kind that have an emulator. The first stands in for any other."""


@dataclass(frozen=True)
class Part:
    name: str
    """As faults name it: a liquid, or its key under `[devices]`."""
    entry: dict[str, Any]
    """Its table under `[devices]`, but for the port."""
    line: tuple[str, str] | None
    """The same for the parts that share a port. None for a pipette or a log."""
    true_bore_mm: float | None = None


def parts_of(scenario: Scenario, folder: Path) -> list[Part]:
    if problem := next(_problems(scenario), None):
        raise UserError(f"{scenario.name}: {problem}.")
    parts = [_pump(scenario, liquid, place) for place, liquid in enumerate([*scenario.liquids, None])]
    for key in device_keys(scenario):
        if key in ROLES and (kind := ROLES[key].kind) in EMULATED:
            usual = scenario.emulator.balance if kind == "balance" else EMULATED[kind][0]
            entry, line = _named(scenario, key, kind, usual)
            parts.append(Part(key, ({"address": "A"} if kind == "flow" else {}) | entry, line))
    return [*parts, _sensor(scenario, folder)]


def _problems(scenario: Scenario) -> Iterator[str]:
    emulator, pumps = scenario.emulator, [*scenario.liquids, DRAIN]
    others = [key for key in device_keys(scenario) if key in ROLES]
    for name in (DRAIN, *others):
        if name in scenario.liquids:
            yield f"liquids.{name} has the name of a device; call it something else"
    for name in emulator.true_bore_mm.keys() - pumps:
        yield f"emulator.true_bore_mm.{name} is not a pump; use {', '.join(pumps)}"
    wired = [name for name in pumps if not _by_hand(scenario, name)] + others
    for number, fault in enumerate(emulator.faults, 1):
        place = f"emulator.faults[{number}]"
        if fault.device not in wired:
            yield f"{place}.device = {fault.device!r}: use {', '.join(wired)}"
        if fault.device == "sensor" and _logs(scenario) and (fault.command or not fault.is_outage):
            yield f"{place}: a log takes no commands; use a cable or a reboot, with at_s"


def _entry(scenario: Scenario, name: str) -> Any:
    if (devices := scenario.devices) is None:
        return None
    return devices.pumps[name] if name in scenario.liquids else getattr(devices, name)


def _by_hand(scenario: Scenario, name: str) -> bool:
    return bool((entry := _entry(scenario, name)) and entry.by_hand)


def _logs(scenario: Scenario) -> bool:
    driver = scenario.devices and scenario.devices.sensor.driver
    return (driver if driver in ("csv", "serial-lines") else scenario.emulator.sensor) == "csv"


def _named(scenario: Scenario, name: str, kind: str, usual: str) -> tuple[dict[str, Any], tuple[str, str]]:
    """What the scenario says of a device, with the usual driver unless its own make has an emulator."""
    entry = _entry(scenario, name)
    said = entry.model_dump(mode="json", exclude_unset=True, exclude_none=True) if entry else {}
    if isinstance(entry, Wired) and entry.driver in EMULATED[kind]:
        return said, (entry.driver, canonical(entry.port))
    shared = {
        key: said[key] for key in (*PumpEntry.model_fields, "bore_mm") if key in said and kind == "pump"
    }
    return shared | {"driver": usual}, ("own", name)


def _pump(scenario: Scenario, liquid: str | None, place: int) -> Part:
    name = DRAIN if liquid is None else liquid
    entry, line = _named(scenario, name, "pump", scenario.emulator.pumps)
    if _by_hand(scenario, name):
        entry.pop("bore_mm", None)
        return Part(name, entry | {"driver": "manual"}, None)
    true_bore_mm = scenario.emulator.true_bore_mm.get(name, entry.get("bore_mm"))
    size, address = scenario.pump_size(liquid), 0
    if line == ("own", name) and entry["driver"] == "new-era":
        line, address = ("own", ""), place
    usual = {"address": address, "syringe_ml": size.syringe_ml, "bore_mm": _usual_bore_mm(size)}
    return Part(name, usual | entry, line, true_bore_mm)


def _usual_bore_mm(size: PumpSize) -> float:
    """Of the smallest syringe that holds the volume and gives the rate."""
    for syringe_ml, bore_mm in BORES_MM.items():
        if (
            syringe_ml >= size.syringe_ml
            and bore_area_cm2(bore_mm) * FASTEST_CM_PER_MIN >= size.rate_ml_per_min
        ):
            return bore_mm
    # A larger one is taken to be about as long.
    bore_mm = max(*BORES_MM.values(), math.sqrt(4000 * size.syringe_ml / (math.pi * LONG_SYRINGE_MM)))
    return round(min(bore_mm, 50), 2)


def _sensor(scenario: Scenario, folder: Path) -> Part:
    """The rows have the emulator's own layout, whatever the scenario says of its real sensor's."""
    rows, valved = scenario.emulator.rows, not scenario.protocol.sniff.steady
    entry: dict[str, Any] = {"flag_column": 2} if rows.flag and valved else {}
    if _logs(scenario):
        log = {"driver": "csv", "path": str((folder / LOG).resolve()), "late_s": rows.late_s + rows.flush_s}
        return Part("sensor", log | entry, None)
    entry |= {"driver": "serial-lines", "start_command": sensor.START, "stop_command": sensor.STOP}
    if valved and not rows.own_valves:
        entry |= {"sample_command": sensor.SAMPLE, "purge_command": sensor.PURGE}
    return Part("sensor", entry, ("own", "sensor"))
