"""`aromatwin plan`."""

from typing import Annotated

import typer

from aromatwin.lab.cli.output import JsonFlag, emit


def plan(
    scenario: Annotated[str, typer.Argument(help="A TOML file, or a shipped scenario such as demo.")],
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
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the scenario.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Ask the twin what a scenario will give, before anything is dosed."""
    from aromatwin.lab.planning import study
    from aromatwin.lab.scenario.load import load_scenario, parse_settings

    changes = parse_settings(settings or []) | ({} if seed is None else {"seed": seed})
    answer = study.plan(load_scenario(scenario, changes), load=load, max_error=max_error, runs=runs)
    emit(answer.result, str(answer), as_json)
