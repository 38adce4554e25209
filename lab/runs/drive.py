"""Starting and resuming a run that lives in a folder."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from aromatwin.common.errors import UserError, require_new
from aromatwin.common.files import DRAFT_SUFFIX
from aromatwin.common.signals import stop_on_signals
from aromatwin.common.text import quoted
from aromatwin.control import controller
from aromatwin.control import events as ev
from aromatwin.control.context import Listener, RunContext
from aromatwin.control.journal import Journal, JournalError
from aromatwin.control.plan import Plan
from aromatwin.lab.rig.assemble import OpenRig, open_rig
from aromatwin.lab.rig.estimates import estimates
from aromatwin.lab.runs.alerts import alerting
from aromatwin.lab.runs.earlier import earlier_readings, require_twins_channels
from aromatwin.lab.runs.lock import locked
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.record import JOURNAL, LOCK, Run, header_of, open_journal, read_run
from aromatwin.lab.runs.replay import replay
from aromatwin.lab.runs.simulate import truth_keeper
from aromatwin.lab.scenario.documents import changed
from aromatwin.lab.scenario.load import as_document, parse_scenario
from aromatwin.lab.scenario.model import Scenario

_LEFT_BY_A_KILL = {LOCK, JOURNAL + DRAFT_SUFFIX, f"{JOURNAL}{DRAFT_SUFFIX}-journal"}


def start_run(scenario: Scenario, folder: Path, listener: Listener | None = None) -> Run:
    _require_unused(folder)
    plan, earlier = plan_for(scenario), earlier_readings(scenario)
    with open_rig(scenario) as opened, alerting(scenario, simulated=opened.speed != 1) as alert:
        require_twins_channels(scenario, earlier, opened)
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            _require_unused(folder)
            notes = (*earlier.notes, *estimates(scenario))
            for note in notes:
                opened.rig.operator.tell(note)
            run = Run(scenario, (), opened.simulated, opened.unmonitored, notes, opened.speed, opened.epoch_s)
            try:
                Journal.in_memory(header_of(run), earlier.entries).save(folder / JOURNAL)
            except JournalError as error:
                raise UserError(str(error)) from error
            with open_journal(folder, write=True) as journal:
                _drive(plan, opened, journal, [listener, alert], resumed=False)
    return read_run(folder)


def resume_run(
    folder: Path, moved: Mapping[str, object] | None = None, listener: Listener | None = None
) -> Run:
    """Go on with a run, unless it is finished. `moved` gives devices' new ports, by dotted key."""
    if (run := read_run(folder)).finished:
        return run
    with locked(folder):
        if (run := read_run(folder)).finished:
            return run
        scenario = _with_ports(run.scenario, moved or {})
        plan = plan_for(scenario)
        with (
            open_rig(scenario, _clock_now_s(run), run.epoch_s) as opened,
            alerting(scenario, simulated=opened.speed != 1) as alert,
            open_journal(folder, write=True) as journal,
        ):
            replay(run.events, plan, opened)
            _drive(plan, opened, journal, [listener, alert], resumed=True)
    return read_run(folder)


def _drive(
    plan: Plan, opened: OpenRig, journal: Journal, listeners: list[Listener | None], *, resumed: bool
) -> None:
    context = RunContext(
        plan, opened.rig, journal, _listeners(opened, listeners), simulated_time=opened.speed is None
    )
    with _awake(opened), stop_on_signals():
        controller.run(context, resumed=resumed)


def _awake(opened: OpenRig) -> AbstractContextManager[object]:
    if opened.speed != 1:
        return nullcontext()
    from wakepy import keep

    warning = "This computer could not be kept awake. Turn off its sleep mode."
    return keep.running(on_fail=lambda _: opened.rig.operator.tell(warning))


def _listeners(opened: OpenRig, listeners: list[Listener | None]) -> Listener:
    twin = opened.twin
    keep_truth = truth_keeper(lambda: twin.pot_ml) if twin and "sensor" in opened.simulated else None

    def tell_all(event: ev.Event, context: RunContext) -> None:
        opened.mirror(event)
        for one in filter(None, (*listeners, keep_truth)):
            one(event, context)

    return tell_all


def _clock_now_s(run: Run) -> float:
    """A real clock has gone on while the run stood; the twin's has not, and an emulator tells its own time."""
    last_s, opened = run.events[-1].at_s if run.events else 0.0, run.last(ev.Opened)
    if run.speed is None or run.epoch_s is not None or opened is None:
        return last_s
    return max(last_s, opened.at_s + time.time() - opened.unix_s)


def _with_ports(scenario: Scenario, moved: Mapping[str, object]) -> Scenario:
    for key in moved:
        if not (key.startswith("devices.") and key.endswith((".port", ".path"))):
            raise UserError(
                f"{key} cannot change once a run has begun; only a device's port or path can. "
                "To go on differently, start a new run with search.readings_from."
            )
    return parse_scenario(changed(as_document(scenario), moved), "--set") if moved else scenario


def _require_unused(folder: Path) -> None:
    if (folder / JOURNAL).exists():
        raise UserError(
            f"{folder} already holds a run. Choose another folder, or use: aromatwin resume {quoted(folder)}"
        )
    if not (folder.is_dir() and {path.name for path in folder.iterdir()} <= _LEFT_BY_A_KILL):
        require_new(folder)
