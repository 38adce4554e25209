"""The `aromatwin` command."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from aromatwin.common.errors import AromatwinError
from aromatwin.lab.cli import (
    calibrate,
    data,
    design,
    emulate,
    export,
    init,
    inspect,
    plan,
    report,
    reproduce,
    run,
    suggest,
    sweep,
    validate,
    watch,
)
from aromatwin.lab.cli.output import note

app = typer.Typer(
    help="Blend liquids in one pot until a sensor array reads the same as for a target odor.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    init.init,
    plan.plan,
    run.run,
    run.resume,
    run.retract,
    run.amend,
    report.report,
    export.export,
    watch.watch,
    inspect.inspect,
    suggest.suggest,
    sweep.sweep,
    reproduce.reproduce,
    emulate.emulate,
    validate.validate,
    calibrate.calibrate,
):
    # The list of commands would otherwise cut each summary off at the end of its line.
    app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)
app.add_typer(data.app, name="data")
app.add_typer(design.app, name="design")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("aromatwin"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Imports make many objects that all live on, and by default the collector goes over them again and again.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A redirected stream on Windows is not UTF-8, and a liquid's name must not crash the result.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except AromatwinError as error:
        note(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        note(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(2)
