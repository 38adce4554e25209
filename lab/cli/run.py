"""`aromatwin run`, `resume`, `retract` and `amend`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aromatwin.common.text import quoted
from aromatwin.lab.cli.options import Folder, ScenarioName, SetOption, scenario_from
from aromatwin.lab.cli.output import JsonFlag, emit, note

if TYPE_CHECKING:
    from aromatwin.control.context import RunContext
    from aromatwin.control.events import Event
    from aromatwin.lab.runs.record import Run

EXIT_STATUS = {"fault": 1, "stopped": 130}


def run(
    scenario: ScenarioName,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the run. [default: results/NAME-N]")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes every random choice, and the twin.")] = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Blend until the sensor reads the same as for the target."""
    from aromatwin.lab.runs.drive import start_run

    loaded = scenario_from(scenario, settings, seed)
    _present(start_run(loaded, out or _free_folder(Path(scenario).stem), _narrate), as_json)


def resume(
    folder: Folder,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A device's new port, as in devices.drain.port=COM7."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Continue a run after a stop, a fault, a kill or a power cut."""
    from aromatwin.lab.runs.drive import resume_run
    from aromatwin.lab.scenario.documents import parse_settings

    _present(resume_run(folder, parse_settings(settings or []), _narrate), as_json)


def retract(
    folder: Folder,
    readings: Annotated[list[int], typer.Argument(help="Their numbers, as in cycles.csv.")],
    reason: Annotated[str, typer.Option(help="Kept in the journal.")] = "Retracted by the user.",
    undo: Annotated[bool, typer.Option("--undo", help="Bring retracted readings back.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Set bad readings aside, and work out the recipe without them."""
    from aromatwin.lab.runs.corrections import retract_readings

    changed = retract_readings(folder, readings, reason, undo=undo)
    note(f"{'Brought back' if undo else 'Set aside'}: reading {', '.join(map(str, readings))}.")
    _present(changed, as_json)


def amend(
    folder: Folder,
    cycle: Annotated[int, typer.Argument(help="Of the move, as in cycles.csv; 0 for the first pot.")],
    liquid: Annotated[str, typer.Argument(help="Its name, or drain for what was taken out.")],
    volume: Annotated[str, typer.Argument(help="What was really moved, as in 0.3 or 300uL.")],
    nth: Annotated[int | None, typer.Option(help="Which one, if the cycle moved this liquid twice.")] = None,
    reason: Annotated[str, typer.Option(help="Kept in the journal.")] = "Amended by the user.",
    as_json: JsonFlag = False,
) -> None:
    """Correct a volume that was typed wrongly, and work out everything after it again."""
    from aromatwin.common.errors import UserError
    from aromatwin.devices.drivers.console import parse_ml
    from aromatwin.lab.runs.corrections import amend_volume

    if (volume_ml := parse_ml(volume.strip())) is None:
        raise UserError(f"{volume!r} is not a clear volume. Write it in mL, as in 0.3.")
    changed = amend_volume(folder, cycle, liquid, volume_ml, reason, nth=nth)
    note(f"Cycle {cycle}: {liquid} is now {volume_ml:g} mL.")
    _present(changed, as_json)


def _free_folder(name: str) -> Path:
    number = 1
    while (folder := Path("results", f"{name}-{number}")).exists():
        number += 1
    return folder


def _narrate(event: "Event", context: "RunContext") -> None:
    from aromatwin.lab.runs.narration import narrate

    # A console that has gone must not take the run with it.
    with suppress(OSError):
        if line := narrate(event, context.plan):
            note(line)


def _present(run: "Run", as_json: bool) -> None:
    from aromatwin.lab.pages.outputs import refresh_outputs
    from aromatwin.lab.runs.text import describe

    result, lines = run.result, [describe(run)]
    try:
        lines.append(f"Report: {refresh_outputs(run)}")
    except OSError as error:
        lines.append(
            f"No report was written: {error.strerror}. Later, run: aromatwin report {quoted(run.folder)}"
        )
    emit(result, "\n".join(lines), as_json)
    raise typer.Exit(EXIT_STATUS.get(result["outcome"] or "", 0))
