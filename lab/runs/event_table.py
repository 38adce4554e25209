"""An export's `events.csv`: what happened to the pot and what was read, in order.

It holds all that the controller knew beside the signals, so that `suggest` can come to the run's own recipe.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from aromatwin.control import events as ev
from aromatwin.control.blender import Blender
from aromatwin.control.moves import Move
from aromatwin.control.state import RunState
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.record import Run
from aromatwin.recordings.read import read_table

FILE = "events.csv"
OF_POT = ("dose", "drain", "mixed", "level", "gas on", "gas off")
OF_READING = {"pot": "read pot", "known": "read blend", "target": "read target"}
NEXT_TARGET = "next target"
_COLUMNS = ("time (s)", "event", "reading", "target", "day", "under gas (s)", "turns (s)")


@dataclass(frozen=True)
class Entry:
    at_s: float
    event: str
    ml: tuple[float, ...] = ()
    """By liquid: what was moved, or what the pot or the vial held."""
    reading: int | None = None
    target: int | None = None
    """Its place in the queue, from 1."""
    day: int = 0
    """0 is the run's own."""
    under_gas_s: float = 0.0
    turns_s: tuple[float, ...] = ()
    """Of the valve, from the first row of the reading's signal."""

    def row(self, liquids: Sequence[str]) -> dict[str, object]:
        of_reading = self.day, self.under_gas_s, " ".join(f"{turn_s:.9f}" for turn_s in self.turns_s)
        cells = (
            self.at_s,
            self.event,
            self.reading,
            self.target,
            *(of_reading if self.reading else [None] * 3),
        )
        amounts = zip(liquids, self.ml or [None] * len(liquids), strict=True)
        return dict(zip(_COLUMNS, cells, strict=True)) | {f"{name} (mL)": ml for name, ml in amounts}

    def happen(self, blender: Blender) -> None:
        """Tell a blender of it, if it is one of `OF_POT`."""
        match self.event:
            case "dose":
                blender.apply(Move(0.0, self.ml), self.at_s)
            case "drain":
                blender.apply(Move(sum(self.ml), (0.0,) * len(self.ml)), self.at_s)
            case "mixed":
                blender.set_pot(self.ml, self.at_s)
            case "level":
                blender.correct_level(sum(self.ml), self.at_s)
            case "gas on":
                blender.unseal(self.at_s)
            case "gas off":
                blender.seal(self.at_s)


def entries_of(run: Run) -> list[Entry]:
    """By adding the run's events up again, and noting what that tells the blender."""
    state, retracted = RunState(plan_for(run.scenario), ()), run.retracted
    state.blender = noting = _Noting(state.blender)
    for event in run.events:
        # These would start the count afresh. The events come amended, and the rest has no bearing on the pot.
        if not isinstance(event, ev.Retracted | ev.Restored | ev.Dropped | ev.Amended):
            state.apply(event)
        if isinstance(event, ev.Turned):
            noting.entries.append(Entry(event.at_s, NEXT_TARGET, target=event.target + 1))
        elif isinstance(event, ev.Measured | ev.Imported) and event.reading not in retracted:
            noting.entries.append(_reading(run, state, event))
    return noting.entries


def read_entries(path: Path, liquids: Sequence[str]) -> list[Entry]:
    """Raises `UserError` if a column is missing or a cell is not what was written there."""
    table = read_table(path)
    time, event, reading, target, day, under_gas, turns = map(table.require, _COLUMNS)
    numbers = np.column_stack([table.numbers(name, gaps=True) for name in (reading, target, day, under_gas)])
    ml = np.column_stack([table.numbers(place, gaps=True) for place in range(-len(liquids), 0)])
    entries = []
    for row, (at_s, kind, turns_s) in enumerate(
        zip(table.numbers(time), *map(table.texts, (event, turns)), strict=True)
    ):
        number, place, occasion, under_gas_s = np.nan_to_num(numbers[row]).tolist()
        try:
            if kind not in (*OF_POT, *OF_READING.values(), NEXT_TARGET):
                raise ValueError
            times_s = tuple(map(float, turns_s.split()))
        except ValueError:
            raise table.error("this is not as it was exported. Export the run again.", row) from None
        amounts = () if math.isnan(ml[row].sum()) else tuple(ml[row].tolist())
        entries.append(
            Entry(
                at_s,
                kind,
                amounts,
                int(number) or None,
                int(place) or None,
                int(occasion),
                under_gas_s,
                times_s,
            )
        )
    return entries


def _reading(run: Run, state: RunState, event: ev.Measured | ev.Imported) -> Entry:
    if isinstance(event, ev.Imported):
        subject = "known" if event.composition else "target"
        at_s, day, under_gas_s, target = event.read_at_s, event.day, event.under_gas_s, event.target
        volume_ml = sum(state.plan.start_ml)
    else:
        subject, at_s, day, volume_ml = event.subject, event.at_s, 0, event.volume_ml
        under_gas_s = 0.0 if subject == "pot" else state.inventory.sample_under_gas_s(at_s)
        target = state.progress.queue.current
    recording = run.recording(event.reading)
    return Entry(
        at_s,
        OF_READING[subject],
        tuple(share * volume_ml for share in event.composition or ()),
        event.reading,
        target + 1 if subject == "target" else None,
        day,
        under_gas_s,
        tuple(float(edge_s - recording.time_s[0]) for edge_s in recording.edges_s) if recording else (),
    )


class _Noting(Blender):
    """A copy of a blender, which notes what it is told of the pot."""

    def __init__(self, blender: Blender) -> None:
        vars(self).update(vars(blender))
        self.entries: list[Entry] = []

    def apply(self, move: Move, at_s: float) -> None:
        for each in move.rounds:
            if each.drain_ml:
                held_ml = self.pot_at(at_s)
                self._note(at_s, "drain", held_ml * each.drain_ml / (held_ml.sum() or 1.0))
            if any(each.add_ml):
                self._note(at_s, "dose", each.add_ml)
            super().apply(each, at_s)

    def set_pot(self, pot_ml: ArrayLike, at_s: float) -> None:
        super().set_pot(pot_ml, at_s)
        self._note(at_s, "mixed", pot_ml)

    def correct_level(self, total_ml: float, at_s: float) -> None:
        super().correct_level(total_ml, at_s)
        self._note(at_s, "level", self.pot_ml)

    def seal(self, at_s: float) -> None:
        super().seal(at_s)
        self._note(at_s, "gas off")

    def unseal(self, at_s: float) -> None:
        super().unseal(at_s)
        self._note(at_s, "gas on")

    def _note(self, at_s: float, event: str, ml: ArrayLike = ()) -> None:
        self.entries.append(Entry(at_s, event, tuple(np.asarray(ml, float).tolist())))
