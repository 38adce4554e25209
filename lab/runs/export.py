"""A run as CSV files, for other programs and for `suggest` and `calibrate`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from aromatwin.common.errors import require_new
from aromatwin.common.files import write_text
from aromatwin.control import events as ev
from aromatwin.lab.runs.event_table import entries_of
from aromatwin.lab.runs.methods import methods
from aromatwin.lab.runs.record import Run
from aromatwin.lab.runs.result import summarise
from aromatwin.lab.scenario.write import as_toml
from aromatwin.recordings.recording import Recording
from aromatwin.recordings.roles import PEAK_FEATURES
from aromatwin.recordings.write import write_csv

Row = dict[str, object]
_SUBJECTS = {"known": "known blend", "pot": "pot"}


def export_run(run: Run, folder: Path) -> list[str]:
    """Fill a new or empty folder, and return the names in it. A table with no rows is left out.

    Raises:
        UserError: The folder holds something already.
    """
    require_new(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as name:  # A failure must not leave what looks like a whole export.
        _write(run, draft := Path(name))
        return [path.rename(folder / path.name).name for path in sorted(draft.iterdir())]


def _write(run: Run, folder: Path) -> None:
    signals, dropped = {}, ev.dropped_in(run.events)
    for event in run.events:
        if isinstance(event, ev.Measured | ev.Imported | ev.Spoilt) and (
            found := run.recording(event.reading)
        ):
            (folder / "signals").mkdir(exist_ok=True)
            signals[event.reading] = f"signals/reading-{event.reading:04d}.csv"
            write_csv(_samples(found, dropped), folder / signals[event.reading])
    parts = {
        _file_of_target(number, name): part for number, (name, part) in enumerate(run.targets.items(), 1)
    }
    tables = {
        "readings": _readings(run, signals),
        **{name: _targets(part, signals, dropped) for name, part in (parts or {"target": run}).items()},
        "recipes": _recipes(run),
        "earlier": _earlier(run, signals, dropped),
        "left-out": _left_out(run, signals),
        "doses" if run.by_pipette else "strokes": _transfers(run),
        "estimates": _estimates(run),
        "events": [entry.row([*run.scenario.liquids]) for entry in entries_of(run)] if run.measured else [],
    }
    for name, rows in tables.items():
        if table := list(rows):
            write_csv(table, folder / f"{name}.csv")
    write_text(folder / "scenario.toml", as_toml(run.scenario))
    write_text(folder / "methods.txt", methods(run) + "\n")


def _samples(recording: Recording, dropped: list[int]) -> Iterator[Row]:
    signal = recording.signal.astype(float)
    signal[:, dropped] = np.nan
    columns = {"time (s)": (recording.time_s - recording.time_s[:1]).round(9).tolist()}
    if recording.edges_s:
        turns = np.searchsorted(recording.edges_s, recording.time_s + 1e-9, side="right")
        columns["valve"] = (turns % 2).tolist()
    columns |= dict(zip(recording.labels, signal.T.tolist(), strict=True))
    for values in zip(*columns.values(), strict=True):
        yield dict(zip(columns, values, strict=True)) | dict(recording.conditions)


def _readings(run: Run, signals: dict[int, str]) -> Iterator[Row]:
    """A history, as `suggest` and `calibrate` read it."""
    for event in run.measured:
        if event.composition is not None:
            shares = zip(run.scenario.liquids, event.composition, strict=True)
            yield {
                "reading": event.reading,
                "cycle": event.cycle,
                "time (s)": round(event.at_s, 3),
                **{f"{name} (mL)": share * event.volume_ml for name, share in shares},
                "note": _SUBJECTS[event.subject],
                "recording": signals.get(event.reading),
            }


def _file_of_target(number: int, name: str) -> str:
    return "-".join(["target", str(number), *re.findall(r"\w+", name[:40])])


def _recipes(run: Run) -> Iterator[Row]:
    for name, result in summarise(run).targets.items():
        for liquid, share in (result.recipe or {}).items():
            low, high = result.intervals[liquid] if result.intervals else (None, None)
            shares = {"liquid": liquid, "fraction": share, "low": low, "high": high}
            yield {
                "target": name,
                **shares,
                "outcome": result.outcome,
                "unique": "yes" if result.unique else "no",
            }


def _targets(run: Run, signals: dict[int, str], dropped: list[int]) -> Iterator[Row]:
    read: list[ev.Imported | ev.Measured] = [*run.all(ev.Imported), *run.measured]
    retracted = run.retracted
    targets = [event for event in read if event.composition is None and event.reading not in retracted]
    all_timed = all(isinstance(event, ev.Measured) for event in targets)
    for event, values in zip(targets, _sensed(targets, signals, dropped), strict=True):
        timed = {"time (s)": round(event.at_s, 3)} if all_timed else {}
        yield {"reading": event.reading, **timed, **values}


def _earlier(run: Run, signals: dict[int, str], dropped: list[int]) -> Iterator[Row]:
    retracted = run.retracted
    blends = [event for event in run.all(ev.Imported) if event.composition and event.reading not in retracted]
    for event, values in zip(blends, _sensed(blends, signals, dropped), strict=True):
        shares = zip(run.scenario.liquids, event.composition or (), strict=True)
        yield {"reading": event.reading, **{f"{name} (%)": 100 * share for name, share in shares}, **values}


def _sensed(
    events: Sequence[ev.Measured | ev.Imported], signals: dict[int, str], dropped: list[int]
) -> list[Row]:
    """Each one's file; or if any has no raw signal, each one's features."""
    if all(event.reading in signals for event in events):
        return [{"recording": signals[event.reading]} for event in events]
    return [
        _features(event, dropped) | dict(event.conditions if isinstance(event, ev.Imported) else ())
        for event in events
    ]


def _features(event: ev.Measured | ev.Imported, dropped: list[int]) -> Row:
    count = len(event.features[0])
    names = {1: ("level",), len(PEAK_FEATURES): PEAK_FEATURES}.get(count, [f"f{n + 1}" for n in range(count)])
    channels = event.channels or [f"ch{number + 1}" for number in range(len(event.features))]
    return {
        re.sub(r"( \(.*\))?$", rf"_{name}\1", channel, count=1): None if place in dropped else value
        for place, (channel, values) in enumerate(zip(channels, event.features, strict=True))
        for name, value in zip(names, values, strict=True)
    }


def _left_out(run: Run, signals: dict[int, str]) -> Iterator[Row]:
    reasons = {number: event.reason for event in run.all(ev.Retracted) for number in event.readings}
    whys = {number: ("retracted", reasons[number]) for number in run.retracted}
    whys |= {event.reading: ("spoilt", event.reason) for event in run.all(ev.Spoilt)}
    for number, (kind, reason) in sorted(whys.items()):
        yield {"reading": number, "kind": kind, "reason": reason, "recording": signals.get(number)}


def _transfers(run: Run) -> Iterator[Row]:
    cycle, asked_ml = 0, None
    for event in run.events:
        match event:
            case ev.Decided():
                cycle = event.cycle
            case ev.Armed():
                asked_ml = event.volume_ml
            case ev.Delivered():
                yield {
                    "cycle": cycle,
                    "time (s)": round(event.at_s, 3),
                    "purpose": event.purpose,
                    "action": "drain" if event.liquid is None else "dose",
                    "liquid": event.liquid,
                    "asked (mL)": asked_ml,
                    "delivered (mL)": event.volume_ml,
                } | (
                    {"weighed (mL)": event.weighing and event.weighing.found_ml}
                    if run.scenario.balance
                    else {}
                )


def _estimates(run: Run) -> Iterator[Row]:
    targets = run.target_of_reading
    for step in run.steps:
        if estimate := step.estimate:
            for place, name in enumerate(run.scenario.liquids):
                low, high = estimate.intervals[place] if estimate.intervals else (None, None)
                yield {
                    "reading": step.reading.reading,
                    "cycle": step.number,
                    "time (s)": round(estimate.at_s, 3),
                    "liquid": name,
                    "fraction": estimate.recipe[place],
                    "low": low,
                    "high": high,
                    "outcome": estimate.outcome,
                    "misfit": estimate.misfit,
                } | ({"target": targets[step.reading.reading]} if targets else {})
