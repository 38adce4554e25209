"""`aromatwin validate`."""

from pathlib import Path
from typing import Annotated

import typer

from aromatwin.common.errors import UserError, require_new
from aromatwin.lab.cli.options import SetOption, scenario_from
from aromatwin.lab.cli.output import JsonFlag, emit, note


def validate(
    scenario: Annotated[str, typer.Argument(help="The TOML file that describes the rig.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the report.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="The rig is ready: pump without asking.")] = False,
    weights: Annotated[
        list[str] | None,
        typer.Option("--weight", metavar="NAME=GRAMS", help="What a pump's measured stroke weighs."),
    ] = None,
    densities: Annotated[
        list[str] | None,
        typer.Option(
            "--density",
            metavar="NAME=G_PER_ML",
            help="Of what a pump holds. Otherwise it is water, or with [balance] the pump's own liquid.",
        ),
    ] = None,
    water: Annotated[bool, typer.Option("--water", help="With [balance]: the syringes hold water.")] = False,
    stroke_ml: Annotated[float, typer.Option(help="The volume of each pump's measured stroke.")] = 1.0,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Check a rig against its scenario and its twin. Exits with 1 if it fails or is broken off."""
    import json

    from aromatwin.chemistry.densities import WATER_G_PER_ML
    from aromatwin.common.files import write_text
    from aromatwin.common.signals import stop_on_signals
    from aromatwin.devices.roles import pump_key
    from aromatwin.lab.pages.kit import write_page
    from aromatwin.lab.pages.validation import validation_page
    from aromatwin.lab.validation import outcome, procedure
    from aromatwin.lab.validation.operator import by_pump

    loaded = scenario_from(scenario, settings)
    if not 0.01 <= stroke_ml <= 9:
        raise UserError(f"--stroke-ml {stroke_ml:g}: give a volume from 0.01 to 9 mL.")
    options = procedure.Options(
        yes,
        stroke_ml,
        by_pump(loaded, "--weight", weights or []),
        dict.fromkeys(map(pump_key, loaded.liquids if water else ()), WATER_G_PER_ML)
        | by_pump(loaded, "--density", densities or []),
    )
    require_new(out)
    out.mkdir(parents=True, exist_ok=True)
    with stop_on_signals():
        validation = procedure.validate(loaded, options, note)
    document, page = outcome.as_json(validation), out / "report.html"
    write_text(out / "validation.json", json.dumps(document, indent=1))
    write_page(validation_page(validation), page)
    emit(document | {"folder": str(out)}, f"{outcome.as_text(validation)}\nReport: {page}", as_json)
    raise typer.Exit(1 if validation.outcome in ("fail", "incomplete") else 0)
