"""`aromatwin init`."""

from pathlib import Path
from typing import Annotated

import typer

from aromatwin.common.errors import require_new
from aromatwin.common.text import quoted
from aromatwin.lab.cli.output import JsonFlag, emit


def init(file: Annotated[Path, typer.Argument(help="A new TOML file.")], as_json: JsonFlag = False) -> None:
    """Write a commented scenario to start from."""
    from importlib.resources import files

    require_new(file)
    template = files("aromatwin.lab.scenario").joinpath("template.toml").read_text(encoding="utf-8")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(template, encoding="utf-8")
    text = f"Wrote {file}. Edit it, then run: aromatwin run {quoted(file)} --out my-run"
    emit({"file": str(file)}, text, as_json)
