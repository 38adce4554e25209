"""`aromatwin calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from aromatwin.common.errors import UserError
from aromatwin.lab.cli.options import (
    DensityOption,
    EncodingOption,
    LayoutOption,
    RateOption,
    densities_from,
    layout_from,
)
from aromatwin.lab.cli.output import JsonFlag, emit, progress


def calibrate(
    source: Annotated[
        Path,
        typer.Argument(metavar="RUN_OR_HISTORY", help="A run's folder, or a table of blends and recordings."),
    ],
    out: Annotated[Path, typer.Option(help="The calibration to write. Its page goes beside it, as .html.")],
    weighings: Annotated[
        Path | None, typer.Option(help="A table of weighed doses and weighed evaporation.")
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(help="A scenario that describes the liquids, and a history's protocol.")
    ] = None,
    densities: DensityOption = None,
    layout: LayoutOption = None,
    encoding: EncodingOption = None,
    rate_hz: RateOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit the twin to your own sensor, pumps and evaporation, and say whether to trust it."""
    page = out.with_suffix(".html") if out.name else out
    if page == out or out.is_dir():
        raise UserError(
            f"--out {out}: name the calibration's file, such as sensor.toml. The page goes beside it."
        )
    for path in (out, page):
        if path.exists() and (path == out or not _shows_a_rejection(page)):
            raise UserError(
                f"{path} already exists, and a result is never overwritten. Choose another --out."
            )
    stated = layout_from(layout, encoding, rate_hz)

    from aromatwin.lab.calibration import calibrate as fitting
    from aromatwin.lab.calibration.sources import read_source
    from aromatwin.lab.calibration.text import as_fields, as_text
    from aromatwin.lab.pages.calibration import calibration_page
    from aromatwin.lab.pages.kit import write_page
    from aromatwin.lab.scenario.load import load_scenario
    from aromatwin.twin.calibration import write_calibration

    readings = read_source(
        source, load_scenario(scenario) if scenario else None, stated, densities_from(densities)
    )
    with progress("Fitting") as report:
        done = fitting.calibrate(readings, weighings, encoding, report)
    out.parent.mkdir(parents=True, exist_ok=True)
    if not done.rejected:
        write_calibration(done.calibration, out)
    write_page(calibration_page(done, out), page)
    emit(as_fields(done, out, page), as_text(done, out, page), as_json)
    if done.rejected:
        raise typer.Exit(1)


def _shows_a_rejection(page: Path) -> bool:
    """Such a page gives way to that of the next try, which would otherwise need another name."""
    from aromatwin.lab.pages.calibration import REJECTED_TITLE

    if not page.is_file():
        return False
    with page.open("rb") as file:
        return f"<title>{REJECTED_TITLE}".encode() in file.read(2000)
