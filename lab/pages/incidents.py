"""A run's faults and pauses, as a table."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aromatwin.common import digits
from aromatwin.control import events as ev
from aromatwin.devices.interfaces import Task
from aromatwin.lab.pages.kit import Status, Table, Text
from aromatwin.lab.runs.narration import SUBJECTS, clock
from aromatwin.lab.runs.record import Run

FAULT, PAUSE, CHANGE = Status("Fault", "bad"), Status("Pause", "warning"), Status("Change", "plain")
CHECK = Status("Check", "plain")
LISTED_CYCLES = 3
_INTERRUPTING = {Task.REFILL, Task.CHECK_LEVEL, Task.MIX_POT, Task.READ_STROKE}


class _Incident(NamedTuple):
    at_s: float
    cycle: int
    kind: Status
    text: str


def incidents(run: Run) -> Table | Text:
    """Repeats of an incident are one row, even where the value that was measured differs."""
    groups: dict[str, list[_Incident]] = {}
    for incident in _incidents(run):
        kind = re.sub(r"\d+(\.\d+)?(?= (sccm|rpm|C|mL|min|is spoilt|of [\d.]+ mL)\b)", "", incident.text)
        groups.setdefault(kind, []).append(incident)
    if not groups:
        return Text("None.")
    return Table(["Rig time", "Cycle", "Kind", "What happened"], list(map(_row, groups.values())))


def _row(group: list[_Incident]) -> tuple[str, str, Status, str]:
    first, last = group[0], group[-1]
    times = " to ".join(dict.fromkeys([clock(first.at_s), clock(last.at_s)]))
    cycles = list(dict.fromkeys(str(incident.cycle) for incident in group))
    text = last.text if len(group) == 1 else f"{len(group)} times, the last: {last.text}"
    return (
        times,
        ", ".join(cycles) if len(cycles) <= LISTED_CYCLES else f"{cycles[0]} to {cycles[-1]}",
        last.kind,
        text,
    )


def _incidents(run: Run) -> Iterator[_Incident]:
    cycle, begun, asked_s, armed_ml = 0, False, 0.0, 0.0
    for number, event in enumerate(run.events):
        found = None
        match event:
            case ev.Decided():
                cycle = event.cycle
            case ev.Asked():
                asked_s = event.at_s
            case ev.Armed():
                armed_ml = event.volume_ml
            case ev.Opened() if begun:
                before = run.events[number - 1]
                cut = (
                    ""
                    if isinstance(
                        before, ev.Ended | ev.Retracted | ev.Restored | ev.Amended | ev.Estimated | ev.Revised
                    )
                    else " The run had been cut off."
                )
                found = PAUSE, f"Resumed after {(event.at_s - before.at_s) / 60:.0f} min.{cut}"
            case ev.Opened():
                begun = True
            case ev.Answered() if cycle and event.request.task in _INTERRUPTING:
                found = (
                    PAUSE,
                    f"Waited {(event.at_s - asked_s) / 60:.0f} min for the operator: {event.request.text}",
                )
            case ev.Amended() if isinstance(wrong := run.events[event.event], ev.Delivered):
                volume = f"{digits.fixed(event.volume_ml, 3)} mL"
                found = (
                    CHANGE,
                    f"Corrected: {wrong.liquid or 'the drain'} at {clock(wrong.at_s)} to {volume}. {event.reason}",
                )
            case ev.Delivered(weighing=ev.Weighing(problem=problem, wrong_since_s=None)) if problem:
                found = FAULT, f"{problem} The run went on with the weighed volume."
            case ev.Measured(subject="target") if run.targets:
                pass
            case ev.Delivered(complete=False):
                amounts = f"{digits.fixed(event.volume_ml, 3)} of {digits.fixed(armed_ml, 3)} mL"
                if not run.by_hand(event.liquid):
                    found = FAULT, f"The pump of {event.liquid or 'the drain'} moved {amounts}."
                else:
                    found = (
                        CHANGE,
                        f"By hand, {amounts} {f'{event.liquid} went in' if event.liquid else 'came out'}.",
                    )
            case _:
                found = _plain(event)
        if found:
            yield _Incident(event.at_s, cycle, *found)


def _plain(event: ev.Event) -> tuple[Status, str] | None:
    match event:
        case ev.Trouble():
            return PAUSE, event.reason
        case ev.Measured(subject="target" | "known") if event.cycle:
            return CHECK, f"Read {SUBJECTS[event.subject]} again, to check that the sensor had not changed."
        case ev.Unweighed():
            return FAULT, f"A stroke was not weighed. {event.reason}"
        case ev.Recheck():
            return CHECK, event.reason
        case ev.Spoilt():
            return FAULT, f"Reading {event.reading} is spoilt. {event.reason}"
        case ev.Abandoned():
            return FAULT, f"The rest of the move was left out, because {event.reason}"
        case ev.Dropped():
            return (
                CHANGE,
                f"Left out of every reading: channel {', '.join(str(n + 1) for n in event.channels)}.",
            )
        case ev.Retracted():
            return CHANGE, f"Retracted: reading {', '.join(map(str, event.readings))}. {event.reason}"
        case ev.Restored():
            return CHANGE, f"Counted again: reading {', '.join(map(str, event.readings))}."
        case ev.ShutDown() if event.failures:
            return FAULT, f"Not confirmed as stopped: {'; '.join(event.failures)}"
        case ev.Ended(outcome="fault"):
            return FAULT, event.reason
        case ev.Ended(outcome="stopped"):
            return PAUSE, f"Stopped. {event.reason}"
    return None
