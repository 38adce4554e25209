"""`aromatwin data`."""

from pathlib import Path
from typing import Annotated

import typer

from aromatwin.lab.cli.design import warn
from aromatwin.lab.cli.output import JsonFlag, emit, progress

app = typer.Typer(
    help="The public spectra and ratings that `design` works from.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.callback()
def _group() -> None:
    pass


@app.command()
def fetch(
    folder: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", help="A folder with the files, in place of a download."),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Download from a web server that holds such a folder.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Download and check the data, and build the local store."""
    from aromatwin.common.errors import require_extra

    require_extra("design", "rdkit", "chemicals")
    from aromatwin.design.public_data.fetching import fetch_data
    from aromatwin.lab.designing.home import store_path

    answer = fetch_data(store_path(), folder, mirror, warn, progress)
    emit(answer.values, answer.text, as_json)
