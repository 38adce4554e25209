"""The arguments and options that several commands share."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aromatwin.common.errors import UserError

if TYPE_CHECKING:
    from aromatwin.lab.scenario.model import Scenario
    from aromatwin.recordings.layout import Layout

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")]
ScenarioName = Annotated[str, typer.Argument(help="A TOML file, or a shipped scenario such as demo.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the scenario.")
]
LayoutOption = Annotated[
    list[str] | None,
    typer.Option(
        "--layout",
        metavar="KEY=VALUE|FILE",
        help="A layout key, such as conditions=1,2, or a file of them as `inspect` prints it. Repeat it.",
    ),
]
EncodingOption = Annotated[
    str | None, typer.Option(help="Of text that is neither Unicode nor Western, such as shift-jis.")
]
DensityOption = Annotated[
    list[str] | None,
    typer.Option("--density", metavar="NAME=G_PER_ML", help="Of a liquid that is weighed. Repeat it."),
]
RateOption = Annotated[float | None, typer.Option(help="Samples per second of recordings without times.")]


def layout_from(
    given: list[str] | None, encoding: str | None = None, rate_hz: float | None = None
) -> "Layout":
    """The layout that these options state."""
    from aromatwin.recordings.layout import stated_layout

    if rate_hz is not None and not 0 < rate_hz <= 10_000:
        raise UserError(f"--rate-hz is {rate_hz:g}. Give a number above 0, and up to 10,000.")
    return stated_layout(given or [], encoding=encoding, rate_hz=rate_hz)


def scenario_from(source: str, settings: list[str] | None, seed: int | None = None) -> "Scenario":
    """The scenario as `--set` and `--seed` change it."""
    from aromatwin.lab.scenario.documents import parse_settings
    from aromatwin.lab.scenario.load import load_scenario

    return load_scenario(source, parse_settings(settings or []) | ({} if seed is None else {"seed": seed}))


def densities_from(given: list[str] | None) -> dict[str, float]:
    return by_liquid("--density", given, 0.3, 20)


def by_liquid(option: str, given: list[str] | None, least: float, most: float) -> dict[str, float]:
    """Read `LIQUID=NUMBER` options."""
    values = {}
    for text in given or ():
        name, _, number = text.rpartition("=")
        try:
            values[name] = float(number.replace(",", "."))
        except ValueError:
            values[name] = math.nan
        if not (name and least <= values[name] <= most):
            raise UserError(f"{option} {text}: write a liquid, =, and a number from {least:g} to {most:g}.")
    return values
