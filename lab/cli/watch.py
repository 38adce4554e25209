"""`aromatwin watch`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from aromatwin.lab.cli.options import Folder
from aromatwin.lab.cli.output import JsonFlag, emit


def watch(
    folder: Folder,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On this computer only; 0 takes a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, when started from a terminal.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Show a run's report in the browser, updating as the run goes on."""
    from aromatwin.lab.pages.live import Watcher
    from aromatwin.lab.pages.server import PageServer

    with PageServer(Watcher(folder).page, port) as server, suppress(KeyboardInterrupt):
        emit(
            {"url": server.url},
            f"Watching {folder} at {server.url}\nCtrl-C ends this, and not the run.",
            as_json,
        )
        if browser and sys.stdout.isatty():
            typer.launch(server.url)
        server.serve_forever()
