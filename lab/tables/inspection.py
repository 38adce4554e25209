"""What `inspect` finds in a file, as plain values and as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aromatwin.lab.tables.history import read_history
from aromatwin.lab.tables.recordings import read_target
from aromatwin.recordings.channels import split_label
from aromatwin.recordings.features import Features, target_features
from aromatwin.recordings.history import MAX_ROWS, are_shares
from aromatwin.recordings.layout import Layout
from aromatwin.recordings.logs import Log, log_in, recording_column
from aromatwin.recordings.names import G_PER_UNIT, ML_PER_UNIT, split_unit
from aromatwin.recordings.phrases import counted, listed, skipped_by_kind
from aromatwin.recordings.read import read_log
from aromatwin.recordings.roles import is_feature, role_of
from aromatwin.recordings.table import Table


@dataclass(frozen=True, eq=False)
class Inspection:
    path: Path
    summary: str
    facts: dict[str, Any]
    """The JSON of `inspect`."""
    log: Log | None = None


def inspect_file(path: Path, layout: Layout) -> Inspection:
    """Read a file as every other command would."""
    table = read_log(path, layout)
    if not layout.channels and _is_history(table):
        # No amount is shown, so any density will do.
        history = read_history(path, layout=layout, densities=dict.fromkeys(table.names, 1.0))
        ignored = dict.fromkeys(history.unused, "no liquid or reading")
        return _of_table(table, history.features, ignored, [*history.liquids])
    features = read_target(path, layout=layout) if recording_column(table) else target_features(table, layout)
    if features is None:
        return _of_log(log_in(table, None, layout))
    used = {*features.columns, recording_column(table)}
    others = [name for name in table.names if name not in used and role_of(name) not in ("condition", "time")]
    return _of_table(table, features, dict.fromkeys(others, "no reading"), [])


def _is_history(table: Table) -> bool:
    """Whether it holds blends. Without units, they show by standing beside readings that are no log's rows."""
    amounts = sum(split_unit(name)[1] in {*ML_PER_UNIT, *G_PER_UNIT} for name in table.names)
    scored = any(role_of(name) == "objective" for name in table.names)
    if amounts > 1 or (scored and len(table.names) > 2 and not table.find("time")):
        return True
    others = [
        place
        for place, name in enumerate(table.names)
        if not (role_of(name) or is_feature(name)) and table.holds_numbers(place)
    ]
    if len(others) < 2 or len(table) > MAX_ROWS:
        return False
    shares = are_shares(np.column_stack([table.quantities(place).values for place in others]))
    return bool(recording_column(table)) or (shares and any(map(is_feature, table.names)))


def describe(found: Inspection) -> str:
    facts, log = found.facts, found.log
    labels = [
        f"{name} ({unit})" if unit else name
        for name, unit in zip(facts["channels"], facts["units"], strict=True)
    ]
    spans = [f"{start_s:.5g} to {end_s:.5g} s" for start_s, end_s in facts["exposures_s"]]
    rows = {
        "Liquids": listed(facts["liquids"], 64) if facts["liquids"] else None,
        "Channels": listed(labels, 64) or "none",
        "Conditions": listed(facts["conditions"]) or "none",
        "Time": time_source(log) if log else None,
        "Exposures": (listed(spans, 6) or "none, so the level of the last third is used") if log else None,
        "Left out": "\n".join(f"{name}: {why}" for name, why in facts["ignored"].items()) or "nothing",
        "Problems": "\n".join(facts["problems"]) or "none",
    }
    lines = [f"{name:<12}" + text.replace("\n", "\n" + " " * 12) for name, text in rows.items() if text]
    paragraphs = [f"{found.path.name} ({facts['format']}): {found.summary}.", "\n".join(lines)]
    if log:
        paragraphs.append(f"{LAYOUT_HINT}\n\n{log.layout.as_toml()}".rstrip())
    return "\n\n".join(paragraphs)


LAYOUT_HINT = (
    "To change this, paste the keys into [devices.sensor] or [target.layout], or into a file for --layout:"
)


def time_source(log: Log) -> str:
    clock, time_s = log.samples.clock, log.recording.time_s
    if log.rate_hz is None:
        return "none, so the rows are counted. Give rate_hz"
    source = "rate_hz" if clock.place is None else log.samples.table.names[clock.place]
    return f"{time_s[-1] - time_s[0]:.5g} s at {log.rate_hz:.4g} Hz, from {source}"


def _of_log(log: Log) -> Inspection:
    recording = log.recording
    start_s = float(recording.time_s[0])
    facts = _facts(log.samples.table, recording.labels, []) | {
        "rows": len(recording.time_s),
        "conditions": log.conditions,
        "ignored": dict(log.ignored) | _lines_left_out(log.samples.skipped),
        "skipped_lines": len(log.samples.skipped),
        "rate_hz": log.rate_hz and round(log.rate_hz, 6),
        "exposures": len(recording.exposures_s),
        "exposures_s": [[round(turn_s - start_s, 3) for turn_s in span] for span in recording.exposures_s],
        "problems": log.problems,
        "layout": log.layout.model_dump(exclude_defaults=True),
    }
    return Inspection(log.path, log.summary, facts, log)


def _of_table(
    table: Table, features: Features | None, ignored: dict[str, str], liquids: list[str]
) -> Inspection:
    facts = _facts(table, features.channels if features else (), liquids)
    facts["ignored"] = ignored | _lines_left_out(table.skipped)
    if features:
        facts["conditions"] = [*dict.fromkeys(name for own in features.conditions for name in own)]
        facts["problems"] = [*features.notes[1:]]
    if features and features.logs:
        facts |= {"rate_hz": features.logs[0].rate_hz, "exposures": len(features.recordings[0].exposures_s)}
    kind = "a history" if liquids else "a table of readings"
    of_logs = f". {features.notes[0].rstrip('.')}" if features and features.logs else ""
    return Inspection(table.path, f"{kind} with {counted(len(table), 'row')}{of_logs}", facts)


def _lines_left_out(skipped: Sequence[tuple[int, str]]) -> dict[str, str]:
    return {f"line {lines}": kind for kind, lines in skipped_by_kind(skipped).items()}


def _facts(table: Table, labels: tuple[str, ...], liquids: list[str]) -> dict[str, Any]:
    return {
        "format": table.kind,
        "rows": len(table),
        "channels": [split_label(label)[0] for label in labels],
        "units": [split_label(label)[1] for label in labels],
        "conditions": [],
        "liquids": liquids,
        "ignored": {},
        "skipped_lines": len(table.skipped),
        "rate_hz": None,
        "exposures": 0,
        "exposures_s": [],
        "problems": [],
        "layout": {},
    }
