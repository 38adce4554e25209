"""`aromatwin suggest`."""

import math
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from aromatwin.common.errors import UserError
from aromatwin.lab.cli.options import (
    DensityOption,
    EncodingOption,
    LayoutOption,
    RateOption,
    by_liquid,
    densities_from,
    layout_from,
)
from aromatwin.lab.cli.output import JsonFlag, emit


def suggest(
    history: Annotated[
        Path, typer.Argument(help="A table of the blends measured so far; the last row is the pot.")
    ],
    step_ml: Annotated[float, typer.Option(help="Every dose is a multiple of this.")] = 0.3,
    max_add_ml: Annotated[float, typer.Option(help="The most that one move may add in all.")] = 1.5,
    max_drain: Annotated[
        float, typer.Option(help="The largest share of the pot that one move may drain.")
    ] = 0.4,
    pot_ml: Annotated[
        float | None, typer.Option(help="What the pot holds now; needed with fractions.")
    ] = None,
    min_pot_ml: Annotated[float, typer.Option(help="The least that a drain must leave.")] = 0.0,
    max_pot_ml: Annotated[float | None, typer.Option(help="The most that the pot may hold.")] = None,
    minimise: Annotated[
        bool, typer.Option("--minimise", "--minimize", help="A low objective is better.")
    ] = False,
    maximise: Annotated[
        bool, typer.Option("--maximise", "--maximize", help="A high objective is better.")
    ] = False,
    target: Annotated[
        Path | None, typer.Option(help="The target's recording, or its row of features.")
    ] = None,
    liquids: Annotated[
        list[str] | None,
        typer.Option("--liquid", help="A column that is a liquid, if its name is ambiguous. Repeat it."),
    ] = None,
    reference: Annotated[
        Path | None, typer.Option(help="A table like the history, of blends read on the target's day.")
    ] = None,
    densities: DensityOption = None,
    losses: Annotated[
        list[str] | None,
        typer.Option(
            "--loss-per-hour", metavar="NAME=SHARE", help="How much of a liquid evaporates. Repeat it."
        ),
    ] = None,
    evaporation: Annotated[
        Path | None, typer.Option(metavar="SCENARIO", help="Take the rates of loss from its liquids and gas.")
    ] = None,
    layout: LayoutOption = None,
    encoding: EncodingOption = None,
    rate_hz: RateOption = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the random draws.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Choose the next drain and doses from a table of measured blends."""
    from aromatwin.control import MoveLimits
    from aromatwin.lab.suggest.advice import Goal, Known, advise, drain_ratios
    from aromatwin.lab.suggest.text import describe

    if minimise + maximise + (target is not None) > 1:
        raise UserError("Give only one of --minimise, --maximise and --target.")
    if losses and evaporation:
        raise UserError("Give only one of --loss-per-hour and --evaporation.")
    if reference and not target:
        raise UserError("--reference belongs to a target. Add --target FILE.")
    sizes = {
        "step-ml": step_ml,
        "max-add-ml": max_add_ml,
        "pot-ml": pot_ml,
        "max-pot-ml": max_pot_ml,
    }
    for option, size in sizes.items():
        if size is not None and not 0 < size < math.inf:
            raise UserError(f"--{option} is {size:g}. Give a number above 0.")
    if not 0 <= max_drain < 1:
        raise UserError(
            f"--max-drain is {max_drain:g}. Give a share of the pot from 0 to below 1, such as 0.4."
        )
    try:
        limits = MoveLimits(step_ml, max_add_ml, drain_ratios(max_drain), min_pot_ml, max_pot_ml or math.inf)
    except ValueError as error:
        raise UserError(
            re.sub(r"\w+_ml", lambda name: f"--{name[0].replace('_', '-')}", str(error))
        ) from None
    goal: Goal = "minimise" if minimise else "maximise" if maximise else target
    known = Known(
        pot_ml,
        tuple(liquids or ()),
        layout_from(layout, encoding, rate_hz),
        densities_from(densities),
        reference,
        by_liquid("--loss-per-hour", losses, 0, 0.99),
        evaporation,
    )
    advice = advise(history, limits, goal, known, seed)
    emit(asdict(advice), describe(advice), as_json)
