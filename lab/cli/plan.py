"""`aromatwin plan`."""

from typing import Annotated

import typer

from aromatwin.lab.cli.options import ScenarioName, SetOption, scenario_from
from aromatwin.lab.cli.output import JsonFlag, emit


def plan(
    scenario: ScenarioName,
    load: Annotated[
        int | None, typer.Option(metavar="N", help="Choose at most N of the liquids for the targets.")
    ] = None,
    max_error: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The recipe error that will do, as in 0.02.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(metavar="N", help="Runs to simulate. [default: as fit in a few seconds]")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Of the first simulated run.")] = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Ask the twin what a scenario will give, before anything is dosed."""
    from aromatwin.lab.planning import study

    answer = study.plan(scenario_from(scenario, settings, seed), load=load, max_error=max_error, runs=runs)
    emit(answer.result, str(answer), as_json)
