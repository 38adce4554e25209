"""Correcting the journal of a run that is not being driven."""

from pathlib import Path

from aromatwin.common.errors import UserError
from aromatwin.control import events as ev
from aromatwin.control.amend import amendment
from aromatwin.control.state import RunState
from aromatwin.lab.runs.lock import locked
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.record import Run, open_journal, read_run


def retract_readings(folder: Path, readings: list[int], reason: str, *, undo: bool = False) -> Run:
    """Set readings aside, or with `undo` bring them back, and work out the recipe again."""
    read_run(folder)
    with locked(folder):
        run, numbers = read_run(folder), tuple(sorted(set(readings)))
        taken = {event.reading for event in run.events if isinstance(event, ev.Measured | ev.Imported)}
        if unknown := set(numbers) - (run.retracted if undo else taken - run.retracted):
            standing = "is retracted" if undo else "counts"
            raise UserError(f"{folder} has no reading {min(unknown)} that {standing}. cycles.csv lists them.")
        at_s = run.events[-1].at_s
        change = ev.Restored(at_s, numbers) if undo else ev.Retracted(at_s, numbers, reason)
        _correct(run, folder, change)
    return read_run(folder)


def amend_volume(
    folder: Path, cycle: int, liquid: str, volume_ml: float, reason: str, *, nth: int | None = None
) -> Run:
    """Correct a volume that a person typed, and work out the blends after it and the recipe again.

    Args:
        folder: Of a run that is not being driven.
        cycle: Of the move; 0 for the first pot.
        liquid: Its name, or `drain` for what was taken out.
        volume_ml: What was really moved.
        reason: Kept in the journal.
        nth: Which one, from 1, if the cycle moved this liquid more than once.

    Raises:
        UserError: Nobody typed such a volume, or the new one is impossible.
    """
    read_run(folder)
    with locked(folder):
        run = read_run(folder)
        _correct(
            run, folder, amendment(plan_for(run.scenario), run.events, cycle, liquid, volume_ml, reason, nth)
        )
    return read_run(folder)


def _correct(run: Run, folder: Path, change: ev.Event) -> None:
    with open_journal(folder) as journal:
        state = RunState(plan_for(run.scenario), [*run.events, change], journal.recording)
        queue = state.progress.queue
        verdicts: list[ev.Event] = [state.revision(target, change.at_s) for target in sorted(queue.stale)]
    standing = (event for event in run.all(ev.Imported) if event.reading not in state.retracted)
    recorded = {event.target for event in standing if event.composition is None}
    if any(not target.sample and place not in recorded for place, target in enumerate(state.plan.targets)):
        raise UserError("That would leave no reading of the recorded target. Start a new run instead.")
    if state.can_estimate and not queue.between_targets:
        verdicts.append(state.estimate(change.at_s))
    with open_journal(folder, write=True) as journal:
        for event in (change, *verdicts):
            journal.append(event)
