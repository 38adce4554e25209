"""One emulation, from opening its ports to writing down what really happened."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import tomli_w

from aromatwin.common.errors import UserError, require_new
from aromatwin.common.files import write_text
from aromatwin.devices.entries import Entry
from aromatwin.lab.emulation.wiring import Part, parts_of
from aromatwin.lab.rig.assemble import twin_rig
from aromatwin.lab.rig.twin import build_twin
from aromatwin.lab.scenario.model import Scenario
from aromatwin.twin.emulators.alicat import AlicatController
from aromatwin.twin.emulators.balances import SbiBalance, SicsBalance
from aromatwin.twin.emulators.device import Device
from aromatwin.twin.emulators.harvard import EmulatedHarvard
from aromatwin.twin.emulators.ika import IkaPlate
from aromatwin.twin.emulators.links import open_link
from aromatwin.twin.emulators.new_era import EmulatedNewEra
from aromatwin.twin.emulators.operator import OperatorServer
from aromatwin.twin.emulators.plunger import Plunger
from aromatwin.twin.emulators.port import EmulatedPort
from aromatwin.twin.emulators.sensor import LineModule, Logger
from aromatwin.twin.emulators.server import serve
from aromatwin.twin.emulators.vici import ViciActuator
from aromatwin.twin.emulators.wire_faults import WireFaults
from aromatwin.twin.faults import DRAIN
from aromatwin.twin.rig import Twin

SCENARIO, TRUTH = "scenario.toml", "truth.json"
TRUTH_FORMAT = 1
MAX_SPEED = 1_000_000

Document = dict[str, Any]


@dataclass(frozen=True)
class Emulation:
    scenario_file: Path
    devices: Mapping[str, Document]
    """The tables that it holds under `[devices]`, by the names that faults use, and the operator's."""
    truth: "Future[Document]"
    """What truth.json holds, once the emulation has stopped."""


@contextmanager
def emulating(scenario: Scenario, folder: Path, speed: float = 1.0) -> Iterator[Emulation]:
    """Serve the scenario's twin on a thread. The folder gets scenario.toml first and truth.json at the end."""
    if not 1 <= speed <= MAX_SPEED:
        raise UserError(f"--speed {speed:g}: give a number from 1 to {MAX_SPEED:,}.")
    require_new(folder)
    parts, twin = parts_of(scenario, folder), _twin(scenario)
    folder.mkdir(parents=True, exist_ok=True)
    plungers = {
        liquid: Plunger(twin, liquid, part.true_bore_mm)
        for liquid, part in zip(twin.pumps, parts, strict=False)
        if part.line
    }
    stop = threading.Event()
    with ExitStack() as stack:
        reboots: dict[str, Callable[[], None]] = {}
        faults = WireFaults(twin, scenario.emulator.faults, reboots, scenario.seed)
        tables, ports = {part.name: part.entry for part in parts}, []
        for sharing in _lines(parts):
            link = stack.enter_context(closing(open_link(scenario.emulator.tcp)))
            devices = {
                part.name: _device(scenario, twin, part, plungers, len(sharing) == 1) for part in sharing
            }
            ports.append(EmulatedPort(link, devices, faults, twin.clock))
            for name, device in devices.items():
                reboots[name] = device.reboot
                tables[name] = {"driver": None, "port": None} | tables[name] | {"port": link.name}
        served = [port.link.name for port in ports]
        if log := tables["sensor"].get("path"):
            reboots["sensor"] = Logger(
                twin, scenario.protocol.sniff, scenario.emulator.rows, Path(log)
            ).reboot
            served.append(log)
        server = OperatorServer(twin, plungers, scenario.twin.operator_delay_s, speed, served)
        stack.callback(server.link.close)
        operator = {"driver": "emulator", "port": server.link.name}
        # A logger is another program, and a device that the rig lacks cannot be switched off.
        unstoppable = [*scenario.absent, *["sensor"] * bool(log)]

        def serve_and_record() -> Document:
            serve(twin.clock, ports, server, speed, stop.is_set)
            truth = _truth(twin, plungers, faults, server, unstoppable)
            write_text(folder / TRUTH, json.dumps(truth, indent=1, allow_nan=False))
            return truth

        pool = stack.enter_context(ThreadPoolExecutor(1, "emulator"))
        stack.callback(stop.set)
        truth = pool.submit(serve_and_record)
        write_text(folder / SCENARIO, _pointing_at(scenario, tables, operator))
        yield Emulation(folder / SCENARIO, tables | {"operator": operator}, truth)
    truth.result()


def _twin(scenario: Scenario) -> Twin:
    if devices := scenario.devices:
        # Whatever its driver, this sensor is simulated, and must know what the target is made of.
        devices = devices.model_copy(update={"sensor": Entry(driver="twin")})
    twin = build_twin(scenario.model_copy(update={"devices": devices}))
    twin_rig(scenario, twin)  # opens any gas that has no controller
    twin.faults.cables_checked = False
    return twin


def _lines(parts: list[Part]) -> list[list[Part]]:
    lines = defaultdict(list)
    for part in parts:
        if part.line:
            lines[part.line].append(part)
    return list(lines.values())


def _device(
    scenario: Scenario, twin: Twin, part: Part, plungers: Mapping[str | None, Plunger], alone: bool
) -> Device:
    settings, liquid = scenario.emulator, None if part.name == DRAIN else part.name
    match part.entry["driver"]:
        case "new-era":
            return EmulatedNewEra(plungers[liquid], part.entry["address"], settings.new_era)
        case "harvard":
            return EmulatedHarvard(plungers[liquid], part.entry["address"], settings.harvard, alone=alone)
        case "alicat":
            return AlicatController(
                getattr(twin, part.name), twin.clock, part.entry["address"], settings.alicat
            )
        case "ika":
            return IkaPlate(twin.stirrer, scenario.protocol.bath_c, settings.ika)
        case "vici" if twin.selector:
            return ViciActuator(twin.selector, settings.vici)
        case "mt-sics" if twin.balance:
            return SicsBalance(twin.balance, settings.weights)
        case "sbi" if twin.balance:
            return SbiBalance(twin.balance, settings.weights)
    return LineModule(twin, scenario.protocol.sniff, settings.rows)


def _pointing_at(scenario: Scenario, tables: Mapping[str, Document], operator: Document) -> str:
    """The faults stay behind: they belong to this emulation, not to a twin that a run may build."""
    left_out: Any = {"emulator": True, "twin": {"faults"}}
    document = scenario.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude=left_out)
    others = {name: table for name, table in tables.items() if name not in scenario.liquids}
    pumps = {liquid: tables[liquid] for liquid in scenario.liquids}
    document["devices"] = {"pumps": pumps} | others | {"operator": operator}
    heading = "# Written by `aromatwin emulate`. Its ports last only as long as that process.\n\n"
    return heading + tomli_w.dumps({"format": scenario.format} | document)


def _truth(
    twin: Twin,
    plungers: Mapping[str | None, Plunger],
    faults: WireFaults,
    server: OperatorServer,
    unstoppable: list[str],
) -> Document:
    running = [name for name in twin.truth().running if name not in unstoppable]
    # The twin books a stroke when it ends, so one that is under way is ended here.
    for plunger in plungers.values():
        plunger.halt()
    truth = twin.truth()
    return {
        "format": TRUTH_FORMAT,
        **asdict(truth),
        # All that was taken from the bottles, like a run's `used_ml`.
        "delivered_ml": {liquid: ml + server.mixed_ml[liquid] for liquid, ml in truth.delivered_ml.items()},
        "running": running,
        "wrong_way_ml": {twin.pumps[liquid].name: each.wrong_way_ml for liquid, each in plungers.items()},
        "wire_faults": faults.struck,
        "messages": twin.operator.messages,
    }
