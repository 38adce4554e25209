"""`aromatwin inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from aromatwin.common.errors import UserError
from aromatwin.lab.cli.options import EncodingOption, LayoutOption, RateOption, layout_from
from aromatwin.lab.cli.output import JsonFlag, emit, note


def inspect(
    file: Annotated[Path, typer.Argument(help="A sensor's log, a table of features, or a history.")],
    layout: LayoutOption = None,
    encoding: EncodingOption = None,
    rate_hz: RateOption = None,
    out: Annotated[
        Path | None, typer.Option(help="The page to write. [default: NAME.inspect.html, here]")
    ] = None,
    page: Annotated[bool, typer.Option(help="Draw a log on a page.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Show how a file is read: channels, conditions, exposures, what is left out, and any problem."""
    from aromatwin.lab.tables.inspection import describe, inspect_file

    found = inspect_file(file, layout_from(layout, encoding, rate_hz))
    written = None
    if found.log and page:
        from aromatwin.lab.pages.inspection import inspection_page
        from aromatwin.lab.pages.kit import write_page

        written = out or Path(f"{file.name.removesuffix('.gz').rsplit('.', 1)[0]}.inspect.html")
        if written.suffix.lower() not in (".html", ".htm"):
            raise UserError(f"--out {written} is no page. Give a name that ends in .html.")
        try:
            write_page(inspection_page(found, found.log), written)
        except OSError as error:
            if out:
                raise
            note(f"No page was written ({error.strerror}). Give --out.")
            written = None
    text = describe(found) + f"\n\nPage: {written}" * bool(written)
    emit(found.facts | {"page": written and str(written)}, text, as_json)
