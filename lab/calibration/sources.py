"""What there is to fit: the readings of a run or of a history, each with the blend that was read."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from aromatwin.chemistry.densities import MIX_ERROR
from aromatwin.chemistry.liquids import ResolvedLiquids
from aromatwin.chemistry.substances import built_in
from aromatwin.common.arrays import Array
from aromatwin.common.errors import UserError
from aromatwin.control import events as ev
from aromatwin.lab.rig.liquids import densities, stock_of
from aromatwin.lab.runs.record import JOURNAL, open_journal, read_run
from aromatwin.lab.scenario.liquids import LiquidEntry, LiquidTable
from aromatwin.lab.scenario.model import PotSection, ProtocolSection, Scenario
from aromatwin.lab.tables.history import read_history
from aromatwin.recordings.channels import split_label
from aromatwin.recordings.features import Features
from aromatwin.recordings.layout import Layout
from aromatwin.recordings.names import key
from aromatwin.recordings.recording import Recording
from aromatwin.recordings.roles import PEAK_FEATURES
from aromatwin.twin.fitting.source import Measurement, Source
from aromatwin.twin.vial import PAPER_ML, Surroundings


def source_of(
    path: Path,
    measurements: list[Measurement],
    stock: ResolvedLiquids,
    liquids: Iterable[str],
    pot: PotSection,
    protocol: ProtocolSection,
) -> Source:
    around = Surroundings(protocol.carrier_sccm, protocol.bath_c, protocol.stir_rpm)
    return Source(path, measurements, stock.shelf, tuple(liquids), pot.start_ml, around, pot.saturation)


def read_source(
    path: Path,
    scenario: Scenario | None,
    layout: Layout | None = None,
    g_per_ml: Mapping[str, float] | None = None,
) -> Source:
    """Read a run's folder, or a history whose recordings have this layout.

    Args:
        path: The folder or the table.
        scenario: Says what the liquids are and, for a history, the protocol.
        layout: As the options `--layout`, `--encoding` and `--rate-hz` give it.
        g_per_ml: Densities by liquid, for a history of masses. They overrule the scenario's.

    Raises:
        UserError: It cannot be read, holds no sensor data, or has liquids that the scenario lacks.
    """
    if not path.exists():
        raise UserError(
            f"There is no {path}. Give a run's folder, or a table that names a recording in each row."
        )
    if path.is_dir() or path.name == JOURNAL:
        if layout and layout.model_copy(update={"encoding": None}).model_dump() != Layout().model_dump():
            raise UserError(f"{path} is a run, which knows its sensor. Leave --rate-hz and --layout out.")
        return _run(path if path.is_dir() else path.parent, scenario)
    return _history(path, scenario, layout, g_per_ml or {})


def _run(folder: Path, described: Scenario | None) -> Source:
    run = read_run(folder)
    scenario, measurements, unknown = run.scenario, [], 0
    liquids, stock = _liquids_of_run(scenario, described, folder)
    dropped = ev.dropped_in(run.events)
    with open_journal(folder) as journal:
        names = run.target_of_reading
        for reading in run.measured:
            blend = scenario.queue[names.get(reading.reading, "")].blend
            if reading.composition is not None:
                blend = dict(zip(scenario.liquids, reading.composition, strict=True))
            if blend is None or (recording := journal.recording(reading.reading)) is None:
                unknown += 1
                continue
            signal = recording.signal.astype(float)
            signal[:, dropped] = np.nan
            amounts_ml = {name: share * reading.volume_ml for name, share in blend.items()}
            label = f"reading {reading.reading}"
            measurements.append(
                Measurement(label, amounts_ml, reading.at_s, replace(recording, signal=signal))
            )
    notes = ["The pot's blends are the controller's belief, so an error in that shows here as the sensor's."]
    if unknown:
        notes.append(f"The target's recipe is not known, so its {unknown} readings were left out.")
    if "sensor" in run.simulated:
        notes.append("This run's sensor was itself simulated.")
    source = source_of(folder, measurements, stock, liquids, scenario.pot, scenario.protocol)
    return replace(source, notes=(*notes, *stock.estimates), simulated_keys=_simulated_keys(scenario))


def _simulated_keys(scenario: Scenario | None) -> tuple[str, ...]:
    return tuple(scenario.twin.model_dump(exclude_defaults=True)) if scenario else ()


def _liquids_of_run(
    own: Scenario, described: Scenario | None, folder: Path
) -> tuple[dict[str, LiquidEntry], ResolvedLiquids]:
    """A real rig can run on liquids that are only names, so another scenario may have to describe them."""
    scenario = described or own
    in_targets = (name for target in own.queue.values() for name in target.blend or ())
    if missing := {*own.liquids, *in_targets} - {*scenario.liquids, *scenario.substances}:
        raise UserError(
            f"--scenario has no {', '.join(sorted(missing))}, which {folder} used. Add or rename it."
        )
    try:
        return scenario.liquids, stock_of(scenario.liquids, scenario.substances)
    except UserError as unknown:
        raise UserError(
            f"{folder}: {unknown} Do so in a copy of the scenario, and give that as --scenario."
        ) from None


def _history(
    path: Path, scenario: Scenario | None, layout: Layout | None, g_per_ml: Mapping[str, float]
) -> Source:
    protocol = scenario.protocol if scenario else ProtocolSection()
    described = densities(scenario) if scenario else {}
    known = {name: each.g_per_ml for name, each in described.items() if each.error <= MIX_ERROR}
    history = read_history(path, protocol.sniff, layout=layout, densities={**known, **g_per_ml})
    if history.features is None:
        raise UserError(
            f"{path} holds no sensor data. Add a column named recording, with a log file in each row."
        )
    notes = [*history.features.notes]
    notes += [f"These columns were not used: {', '.join(history.unused)}."] if history.unused else []
    if scenario:
        names = [_liquid_named(column, scenario, path) for column in history.liquids]
        liquids, pot, strange = scenario.liquids, scenario.pot, []
    else:
        names = list(history.liquids)
        liquids = {name: name if built_in(name) else LiquidTable(vapours={name: 1.0}) for name in names}
        pot = PotSection(start_ml={})
        if strange := [name for name in names if not built_in(name)]:
            notes.append(
                f"Nothing is known of {', '.join(strange)}, so each is taken as one vapour, in proportion to its "
                "share. Give --scenario to use what a scenario says of them."
            )
    usual_ml = sum(pot.start_ml.values()) or PAPER_ML
    # Volumes that no vial could hold are those of a batch, and say nothing of the fill level.
    in_vial = history.unit == "mL" and history.amounts.sum(axis=1).max() <= pot.vial_ml
    amounts_ml = history.amounts if in_vial else history.compositions * usual_ml
    recordings = history.features.recordings or _as_levels(history.features, path)
    times_s = [None] * len(recordings) if history.at_s is None else history.at_s.tolist()
    measurements = [
        Measurement(f"line {line}", dict(zip(names, row.tolist(), strict=True)), at_s, recording)
        for line, row, at_s, recording in zip(
            history.table.lines, amounts_ml, times_s, recordings, strict=True
        )
    ]
    troubles = history.features.troubles
    if troubles and all(troubles):
        raise UserError(f"{path}: no recording can be used. The first: {troubles[0]}")
    measurements = [each for each, trouble in zip_longest(measurements, troubles) if not trouble]
    measurements.sort(key=lambda measurement: measurement.at_s or 0.0)
    stock = stock_of(liquids, scenario.substances if scenario else {})
    notes += stock.estimates if scenario else ()
    source = source_of(path, measurements, stock, liquids, pot, protocol)
    heights = not history.features.recordings and PEAK_FEATURES[-1] in history.features.names
    return replace(
        source,
        notes=tuple(notes),
        heights=heights,
        undescribed=tuple(strange),
        simulated_keys=_simulated_keys(scenario),
    )


def _liquid_named(column: str, scenario: Scenario, path: Path) -> str:
    entries = scenario.liquids | scenario.substances
    by_key = [name for name in entries if key(name) == key(column)]
    by_substance = [
        name
        for name, entry in entries.items()
        if isinstance(entry, str) and (built_in(entry) or key(entry)) == (built_in(column) or key(column))
    ]
    if len(found := by_key or by_substance) != 1:
        raise UserError(f"{path}, column {column}: name it after one of the scenario's {', '.join(entries)}.")
    return found[0]


def _as_levels(features: Features, path: Path) -> list[Recording]:
    """A table of features has no curves, but a peak's height serves as a level."""
    if len(features.names) > 1 and PEAK_FEATURES[-1] not in features.names:
        raise UserError(
            f"{path} gives {features}, and the twin cannot tell what those are. "
            "Name a recording in each row, or keep one level or height for each channel."
        )
    column = features.names.index(PEAK_FEATURES[-1]) if len(features.names) > 1 else 0
    levels: Array = features.values[:, None, :, column]
    names, units = zip(*map(split_label, features.channels), strict=True)
    return [Recording(np.zeros(1), level, names, units=units) for level in levels]
