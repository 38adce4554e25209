"""`aromatwin export`."""

from pathlib import Path
from typing import Annotated

import typer

from aromatwin.common.text import quoted
from aromatwin.lab.cli.options import Folder
from aromatwin.lab.cli.output import JsonFlag, emit


def export(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder for the files.")],
    as_json: JsonFlag = False,
) -> None:
    """Write a run's readings, raw signals, doses and estimates as CSV, with a methods paragraph."""
    from aromatwin.lab.runs.export import export_run
    from aromatwin.lab.runs.record import open_run

    names = export_run(open_run(folder), out)
    lines = [f"Wrote to {out}: {', '.join(names)}."]
    if {"readings.csv", "target.csv"} <= set(names):
        readings, target = (quoted(out / name) for name in ("readings.csv", "target.csv"))
        lines.append(f"To read it back: aromatwin suggest {readings} --target {target}")
    emit({"folder": str(out), "files": names}, "\n".join(lines), as_json)
