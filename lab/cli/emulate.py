"""`aromatwin emulate`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from aromatwin.common.text import columns, quoted
from aromatwin.lab.cli.options import ScenarioName, scenario_from
from aromatwin.lab.cli.output import JsonFlag, emit, note


def emulate(
    scenario: ScenarioName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for scenario.toml and truth.json.")],
    speed: Annotated[float, typer.Option(help="How many times faster than a real rig.")] = 1.0,
    seed: Annotated[int | None, typer.Option(help="Fixes the twin, and the run's random choices.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in emulator.pumps=harvard."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Serve the twin as real devices on serial ports, until Ctrl-C."""
    from concurrent.futures import wait

    from aromatwin.common.signals import stop_on_signals
    from aromatwin.lab.emulation.session import TRUTH, emulating

    loaded = scenario_from(scenario, settings, seed)
    with stop_on_signals(), emulating(loaded, out, speed) as emulation, suppress(KeyboardInterrupt):
        for name, table in emulation.devices.items():
            address = f", address {table['address']}" if "address" in table else ""
            place = table.get("port") or table.get("path")
            note(f"{name}: {table['driver']}{f' at {place}' if place else ''}{address}")
        note(
            f"\nIn another terminal: aromatwin run {quoted(emulation.scenario_file)}"
            "\nCtrl-C here stops the devices."
        )
        # In short waits, which a signal can end on Windows too.
        while not wait([emulation.truth], timeout=0.2).done:
            pass

    truth = emulation.truth.result()
    rows = [(name, f"{ml:.3f}", f"{truth['pot_ml'][name]:.3f}") for name, ml in truth["delivered_ml"].items()]
    lines = [
        columns([("liquid", "delivered mL", "in the pot mL"), *rows]),
        f"{len(truth['strokes'])} strokes, {len(truth['readings'])} readings, {truth['spilled_ml']:g} mL spilled.",
        *(breach["text"] for breach in truth["breaches"]),
        f"Still running: {', '.join(truth['running']) or 'nothing'}. The whole account is in {out / TRUTH}.",
    ]
    emit(truth, "\n".join(lines), as_json)
