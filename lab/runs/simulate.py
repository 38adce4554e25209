"""A run on the twin alone, kept in memory."""

from collections.abc import Callable
from dataclasses import replace

from aromatwin.control import controller
from aromatwin.control import events as ev
from aromatwin.control.context import Listener, RunContext
from aromatwin.control.journal import Scratch
from aromatwin.control.plan import Plan
from aromatwin.devices.roles import ROLES, DevicesSection
from aromatwin.lab.rig.assemble import open_rig
from aromatwin.lab.rig.estimates import estimates
from aromatwin.lab.runs.earlier import earlier_readings, require_twins_channels
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.record import Run
from aromatwin.lab.scenario.model import Scenario


def simulate(scenario: Scenario, plan: Plan | None = None) -> Run:
    """Run a scenario on the twin, in memory. It never opens a device, whatever `[devices]` says.

    Args:
        scenario: As `load_scenario` gives it.
        plan: A changed `plan_for(scenario)`, to try a strategy of your own. One without `choose_freely` gets
            the scenario's lattice of moves.

    Returns:
        The run, with every raw signal. A fault is its outcome, not an exception.

    Raises:
        UserError: The scenario cannot be simulated, or a file that it names cannot be read.
    """
    scenario = on_twin(scenario)
    plan = plan or plan_for(scenario)
    if plan.strategy != "signal" and not hasattr(plan.strategy, "choose_freely") and scenario.moves_freely:
        plan = replace(plan, guard=replace(plan.guard, limits=scenario.lattice))
    with open_rig(scenario) as opened:
        twin = opened.twin
        assert twin is not None
        require_twins_channels(scenario, earlier := earlier_readings(scenario), opened)
        journal = Scratch(earlier.entries)
        context = RunContext(
            plan, opened.rig, journal, truth_keeper(lambda: twin.pot_ml), simulated_time=True
        )
        if controller.run(context).outcome == "stopped":
            raise KeyboardInterrupt
    return Run(
        scenario,
        context.state.events,
        opened.simulated,
        notes=(*earlier.notes, *estimates(scenario)),
        recordings=journal.recordings,
    )


def on_twin(scenario: Scenario) -> Scenario:
    """The same rig with every device simulated.

    Each pump keeps its own sizes, and a device that the rig lacks is missing from its twin too. A stirrer stands
    in for a person who swirls the pot.
    """
    if (devices := scenario.devices) is None:
        return scenario
    twin = {"driver": "twin"}

    def pump(liquid: str | None) -> dict[str, object]:
        size = scenario.pump_size(liquid)
        sizes = {key: getattr(size, key) for key in ("syringe_ml", "rate_ml_per_min", "tube_ml")}
        return twin | sizes | {"error_ul": 1000 * size.error_ml}

    present = [key for key in ROLES if key not in devices.absent or (key == "stirrer" and devices.swirled)]
    tables = {"pumps": {liquid: pump(liquid) for liquid in devices.pumps}, "drain": pump(None)}
    simulated = DevicesSection.model_validate(tables | dict.fromkeys([*present, "operator"], twin))
    return scenario.model_copy(update={"devices": simulated})


def truth_keeper(pot_ml: Callable[[], dict[str, float]]) -> Listener:
    """Journal what the twin's pot truly holds, after each reading of it and at the end."""

    def keep(event: ev.Event, context: RunContext) -> None:
        if isinstance(event, ev.ShutDown) or (isinstance(event, ev.Measured) and event.subject == "pot"):
            true_ml = pot_ml()
            context.log(ev.TruePot(event.at_s, tuple(true_ml[liquid] for liquid in context.plan.liquids)))

    return keep
