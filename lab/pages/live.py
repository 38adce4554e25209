"""A run's page while it goes on: what the rig is doing, what is wrong, and when it needs a person."""

import time
from collections.abc import Hashable
from pathlib import Path

from filelock import FileLock, Timeout

from aromatwin.common import digits
from aromatwin.common.text import quoted
from aromatwin.control import events as ev
from aromatwin.control.forecast import cycle_s, cycles_left, next_visit
from aromatwin.control.plan import Plan
from aromatwin.control.state import RunState
from aromatwin.lab.pages.kit import Block, Facts, Headline, Page, Table
from aromatwin.lab.pages.report import run_page
from aromatwin.lab.runs.narration import SUBJECTS, clock
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.record import JOURNAL, LOCK, Run, read_run
from aromatwin.lab.runs.result import summarise
from aromatwin.lab.runs.text import remarks

SILENT_CYCLES = 3
"""A process that lives, waits for nobody and journals nothing for this long has probably hung."""
COPY_S = 30
"""A folder with no lock file is a copy, and counts as live only while its journal is this fresh."""
_STROKES = {"prime": "Priming with", "fill": "Filling the pot with", "move": "Adding"}


class Watcher:
    """Only reads the journal. The page is rebuilt when there is news."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._latest: tuple[Hashable, Page] | None = None
        self._had_lock = False
        self.page()

    def page(self) -> Page:
        # The lock is tried first: a run that ends just after would otherwise look killed.
        driven = self._is_driven()
        run = read_run(self._folder)
        silent = _is_silent(run)
        news, latest = (len(run.events), run.last(ev.Opened), run.scenario.name, driven, silent), self._latest
        if latest is None or latest[0] != news:
            blocks = present(run, plan_for(run.scenario), silent) if driven else not_running(run)
            self._latest = latest = news, run_page(run, blocks)
        return latest[1]

    def _is_driven(self) -> bool:
        """Whether a process holds the run's lock, which the system frees however the process dies."""
        try:
            if (self._folder / LOCK).exists():
                self._had_lock = True  # On Windows, trying a free lock removes its file.
                with FileLock(self._folder / LOCK, blocking=False):
                    return False
            return not self._had_lock and time.time() - (self._folder / JOURNAL).stat().st_mtime < COPY_S
        except Timeout:
            return True
        except OSError:  # A read-only share cannot tell. Silence still can.
            return True


def not_running(run: Run) -> list[Block]:
    """Nothing if the run ended in good order."""
    if run.ended:
        return []
    resume = f"To go on: aromatwin resume {quoted(run.folder)}"
    rig_events = [event for event in _of_the_rig(run) if not isinstance(event, ev.Estimated | ev.Revised)]
    while rig_events and isinstance(rig_events[-1], ev.Retracted | ev.Restored | ev.Amended):
        rig_events.pop()
    if not rig_events or isinstance(rig_events[-1], ev.Ended):
        why = "It was corrected after it ended, so it has no verdict. " * bool(rig_events)
        return [Headline("The run is waiting to be resumed", why + resume, "warning")]
    detail = (
        f"Its process ended without shutting the rig down, at {clock(rig_events[-1].at_s)} rig time. "
        f"Look at the rig: whatever was switched on may still be.\n{resume}"
    )
    return [Headline("The run is not running", detail, "bad")]


def present(run: Run, plan: Plan, silent: bool = False) -> list[Block]:
    """Of a run whose process lives. Nothing once it has ended."""
    if run.ended or not (events := _of_the_rig(run)):
        return []
    state, last = RunState(plan, run.events), events[-1]
    if prompt := _prompt(run, last):
        headline = Headline(
            "The rig is waiting for you", f"{prompt}\nAnswer in the run's own window.", "warning"
        )
        needed = "Now"
    elif silent:
        detail = f"Its last step was: {_doing(last)}. Look at its window, and at the rig."
        headline, needed = Headline("The run has gone quiet", detail, "bad"), "Now"
    elif trouble := _standing_trouble(events):
        headline, needed = trouble, "Now, to look at the rig"
    else:
        headline, needed = Headline(_doing(last), " ".join(remarks(run, summarise(run)))), _visit(state)
    written_s, queue = _written_unix_s(run), state.progress.queue
    target = plan.targets[queue.current]
    facts = {
        **({"Target": f"{target.name}, {queue.current + 1} of {len(plan.targets)}"} if target.name else {}),
        "Cycle": f"{queue.cycles[queue.current]} of at most {plan.max_cycles}",
        "Operator needed": needed,
        "Last entry": f"{clock(last.at_s)} rig time"
        if written_s is None
        else time.strftime("%a %H:%M:%S", time.localtime(written_s)),
    }
    return [headline, *_unweighed(events), Facts(facts), *([] if run.by_pipette else [_syringes(run, state)])]


def _of_the_rig(run: Run) -> list[ev.Event]:
    return [event for event in run.events if not isinstance(event, ev.TruePot | ev.Imported)]


def _standing_trouble(events: list[ev.Event]) -> Headline | None:
    """The rig goes on trying between troubles, so one stands until a reading has come out well."""
    found: list[ev.Trouble | ev.Spoilt] = []
    for event in reversed(events):
        if isinstance(event, ev.Measured | ev.Opened | ev.Dropped):
            break
        if isinstance(event, ev.Trouble | ev.Spoilt):
            found.append(event)
    if not found:
        return None
    detail = (
        f"{found[0].reason}\nNo good reading since {clock(found[-1].at_s)} rig time. "
        "The rig tries again by itself, and stops if that keeps failing."
    )
    return Headline("Something is wrong with the rig", detail, "warning")


def _unweighed(events: list[ev.Event]) -> list[Block]:
    """It stands until a stroke has been weighed."""
    for event in reversed(events):
        if isinstance(event, ev.Unweighed):
            return [Headline("Strokes are not being weighed", event.reason, "warning")]
        if isinstance(event, ev.Delivered) and event.weighing:
            break
    return []


def _prompt(run: Run, last: ev.Event) -> str | None:
    if isinstance(last, ev.Armed) and run.by_hand(last.liquid):
        return f"{_doing(last)}, by hand."
    return last.request.text if isinstance(last, ev.Asked) else None


def _doing(last: ev.Event) -> str:
    match last:
        case ev.Armed(purpose="sound"):
            return "Draining to the tube's tip, to find the level"
        case ev.Armed(liquid=None):
            return f"Draining {digits.ml(last.volume_ml)} mL"
        case ev.Armed():
            return f"{_STROKES[last.purpose]} {digits.ml(last.volume_ml)} mL of {last.liquid}"
        case ev.Decided():
            return f"Starting the move of cycle {last.cycle}"
        case ev.Sniffing():
            return f"Measuring {SUBJECTS[last.subject]}"
        case ev.Measured() | ev.Estimated() | ev.Dropped() | ev.Concluded() | ev.Turned() | ev.Revised():
            return "Choosing the next step"
        case ev.Selected():
            return f"Waiting for the gas from position {last.position} to settle"
        case ev.Carrier(on=False):
            return "Parked"
        case ev.Opened() | ev.Ready() | ev.Recheck() | ev.Retracted() | ev.Restored() | ev.Amended():
            return "Starting up"
        case ev.ShutDown():
            return "Shutting down"
    return "Mixing, and waiting for the headspace to settle"


def _visit(state: RunState) -> str:
    if not (
        state.progress.cycle or state.progress.pot_read or (state.plan.selector and state.progress.readings)
    ):
        return "Throughout set-up"
    cycles, errand = next_visit(state)
    if cycles >= cycles_left(state):
        return "At the end, to bottle the blend"
    when = f"In about {cycles * cycle_s(state) / 60:.0f} min" if cycles else "At the next move"
    return f"{when}, {errand}"


def _syringes(run: Run, state: RunState) -> Table:
    rows = []
    for liquid, syringe in state.plan.guard.syringes.items():
        if run.by_hand(liquid):
            continue
        holds, travel_ml = "not yet known", state.inventory.travel_ml.get(liquid)
        if travel_ml is not None:
            holds = f"{syringe.capacity_ml - travel_ml if liquid is None else travel_ml:z.2f}"
        rows.append([liquid or "the drain", holds, f"{syringe.capacity_ml:g}"])
    return Table(["Syringe", "Holds, mL", "Size, mL"], rows)


def _written_unix_s(run: Run) -> float | None:
    """When the last entry was made; None on the twin's clock."""
    if run.speed is None or (opened := run.last(ev.Opened)) is None:
        return None
    return opened.unix_s + (run.events[-1].at_s - opened.at_s) / run.speed


def _is_silent(run: Run) -> bool:
    written_s = _written_unix_s(run)
    if written_s is None or run.ended:
        return False
    return time.time() - written_s > SILENT_CYCLES * run.scenario.protocol.usual_cycle_s
