"""A history that `export` wrote, with what its run knew besides: every dose, the gas, the pumps and the settings."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aromatwin.control.blender import Blender
from aromatwin.control.plan import Plan
from aromatwin.control.state import RunState
from aromatwin.lab.runs.event_table import FILE, NEXT_TARGET, OF_READING, Entry, read_entries
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.scenario.documents import read_toml
from aromatwin.lab.scenario.load import parse_scenario
from aromatwin.lab.suggest.signals import Signals, signals_of
from aromatwin.lab.tables.history import read_history
from aromatwin.recordings.features import Features
from aromatwin.recordings.history import History
from aromatwin.recordings.layout import Layout
from aromatwin.recordings.logs import Log
from aromatwin.recordings.phrases import counted
from aromatwin.recordings.samples import step_s

ROUNDING_ML = 0.001


@dataclass(frozen=True, eq=False)
class Replay:
    blender: Blender
    """As the run's own stood."""
    signals: Signals
    strategy: str


def replay(history: History, target: Features, layout: Layout, seed: int) -> Replay | None:
    """None unless the events beside the history account for each of its rows, and for the target's.

    Rows may have been deleted, and the signals are checked like any others.
    """
    folder = history.table.path.parent
    path = folder / "scenario.toml"
    scenario = parse_scenario(read_toml(path), str(path), folder, stored=True)
    if not history.features or history.liquids != tuple(scenario.liquids):
        return None
    entries = read_entries(folder / FILE, history.liquids)
    parts = [history.features, target]
    if (folder / "earlier.csv").is_file():
        sensed = target.columns or target.channels
        earlier = read_history(
            folder / "earlier.csv", liquids=history.liquids, features=sensed, layout=layout
        )
        parts += filter(None, [earlier.features])
    read = [_entries_for(part, entries, folder) for part in parts]
    if not all(read) or not _agree(history, read[0], read[1]):
        return None
    named = [
        (part.table.path, _with_turns(part, own)) for part, own in zip(parts, read, strict=True) if part.table
    ]
    rows = [entry for own in read for entry in own]
    signals = signals_of(named, (np.array([row.at_s for row in rows]), np.array([row.day for row in rows])))
    plan = replace(plan_for(scenario), seed=seed)
    blender, unused = _taught(plan, _until(entries, read[0][-1]), rows, signals)
    notes = [f"Read the run's doses from {FILE}, and its settings from {path.name}."]
    notes += [f"Left out, as in the run: {counted(unused, 'reading')} for later targets."] * bool(unused)
    return Replay(blender, replace(signals, notes=signals.notes + notes), scenario.search.strategy)


def _entries_for(part: Features, entries: list[Entry], folder: Path) -> list[Entry]:
    """One for each row; or none, if the table is not of this export or has rows that the run did not read."""
    table = part.table
    if not (table and table.find("reading") and table.path.parent.samefile(folder)):
        return []
    by_number = {str(entry.reading): entry for entry in entries if entry.reading}
    numbers = table.texts(table.require("reading"))
    known = by_number.keys() >= {*numbers} and len({*numbers}) == len(numbers)
    return [by_number[number] for number in numbers] if known else []


def _agree(history: History, blends: list[Entry], targets: list[Entry]) -> bool:
    rows = zip(history.amounts, blends, strict=True)
    as_run = all(entry.ml and np.allclose(ml, entry.ml, rtol=0, atol=ROUNDING_ML) for ml, entry in rows)
    return as_run and {entry.target for entry in targets} == {targets[0].target or 0}


def _with_turns(part: Features, entries: list[Entry]) -> Features:
    """A valve column places a turn only to the nearest row, and the run knew it better."""

    def exact(log: Log, entry: Entry) -> Log:
        found = log.recording
        turns_s = tuple(found.time_s[0] + turn_s for turn_s in entry.turns_s)
        near = len(turns_s) == len(found.edges_s) and np.allclose(
            turns_s, found.edges_s, 0, 2 * step_s(found.time_s)
        )
        return replace(log, recording=replace(found, edges_s=turns_s)) if near or not turns_s else log

    return replace(part, logs=tuple(map(exact, part.logs, entries)))


def _until(entries: list[Entry], last: Entry) -> list[Entry]:
    """The last row is the pot, so if later rows were deleted, the moves that led to them go too."""
    end = entries.index(last) + 1
    return entries[:end] if any(entry.event == OF_READING["pot"] for entry in entries[end:]) else entries


def _taught(plan: Plan, entries: list[Entry], rows: list[Entry], signals: Signals) -> tuple[Blender, int]:
    """With the number of readings that came after the run had left this target."""
    blender = RunState(plan, ()).blender
    read = dict(zip(rows, (*signals.blends, *signals.targets, *signals.references), strict=True))
    targets = [row for row in rows if row.target]
    turns = [(0, 1), *((place, one.target) for place, one in enumerate(entries) if one.event == NEXT_TARGET)]
    begun = max((place for place, target in turns if target == targets[0].target), default=len(entries))
    left = next((place for place, _ in turns if place > begun), len(entries))
    for entry in entries[:left]:
        entry.happen(blender)
        if entry.event == NEXT_TARGET:
            blender.next_target()
        elif entry.ml and (one := read.get(entry)):
            if entry.event == OF_READING["pot"]:
                blender.observe_pot(one.signal, entry.at_s, conditions=one.conditions)
            else:
                blender.observe(
                    entry.ml,
                    one.signal,
                    entry.at_s,
                    day=entry.day,
                    conditions=one.conditions,
                    under_gas_s=entry.under_gas_s,
                )
    for entry in entries[left:]:
        entry.happen(blender)
    for entry in targets:
        if one := read[entry]:
            blender.observe_target(
                one.signal,
                entry.at_s,
                day=entry.day,
                conditions=one.conditions,
                under_gas_s=entry.under_gas_s,
            )
    return blender, sum(bool(entry.ml and read.get(entry)) for entry in entries[left:])
