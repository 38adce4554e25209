"""Readings that a run starts with: a recorded target, its reference blend, and earlier runs' blends."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aromatwin.common.errors import UserError
from aromatwin.common.text import quoted
from aromatwin.control import events as ev
from aromatwin.control.state import as_table, without_channels
from aromatwin.lab.rig.assemble import OpenRig
from aromatwin.lab.runs.record import JOURNAL, Run, open_journal, open_run
from aromatwin.lab.scenario.liquids import LiquidEntry
from aromatwin.lab.scenario.model import Scenario, TargetSection
from aromatwin.recordings.channels import ChannelMismatch, pair_channels
from aromatwin.recordings.phrases import listed
from aromatwin.recordings.recording import Recording
from aromatwin.recordings.roles import PEAK_FEATURES


@dataclass(frozen=True)
class _Found:
    origin: str
    occasion: tuple[Path | str | None, int]
    """Readings that share it were taken on one day."""
    event: ev.Imported
    recording: Recording | None
    second_hand: bool = False
    """The run that holds it had imported it too."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Earlier:
    entries: list[tuple[ev.Imported, Recording | None]]
    """Numbered from 1, each with the first one's channels."""
    notes: tuple[str, ...]
    """How each file was read, and what in it is damaged."""


def earlier_readings(scenario: Scenario) -> Earlier:
    """Raises `UserError` if any cannot be compared."""
    found = [
        replace(each, event=replace(each.event, target=place)) if each.event.composition is None else each
        for place, (key, target) in enumerate(scenario.keyed_targets.items())
        for each in _of_target(scenario, key, target)
    ]
    for folder in _paths(scenario.search.readings_from):
        found += _of_run(scenario, folder, "search.readings_from", with_target=False)
    found = [_paired(scenario, each, found[0]) for each in found]
    # One run may have started from another that is listed too, and no reading may count twice.
    own = {_fingerprint(each): each for each in sorted(found, key=lambda each: not each.second_hand)}
    found = [each for each in found if own[_fingerprint(each)] is each]
    days = {occasion: day for day, occasion in enumerate(dict.fromkeys(each.occasion for each in found), 1)}
    entries = [
        (replace(each.event, reading=number, day=days[each.occasion]), each.recording)
        for number, each in enumerate(found, 1)
    ]
    return Earlier(entries, tuple(dict.fromkeys(note for each in found for note in each.notes)))


def require_twins_channels(scenario: Scenario, earlier: Earlier, opened: OpenRig) -> None:
    """A simulated sensor's channels are known beforehand, so a mismatch is refused before the run begins."""
    if earlier.entries and opened.twin and "sensor" in opened.simulated:
        first = earlier.entries[0][0]
        try:
            pair_channels(opened.twin.sensor.channels, first.channels)
        except ChannelMismatch:
            recorded = (f"{key}.recording" for key, each in scenario.keyed_targets.items() if each.recording)
            key = next(recorded, "search.readings_from")
            raise UserError(
                f"{scenario.name}: {key} has {len(first.channels)} channels ({listed(first.channels)}), but the "
                f"twin has {listed(opened.twin.sensor.channels)}. Set twin.channels to match, or for a real "
                "sensor's recording, twin.calibration."
            ) from None


def _paths(names: str | list[str] | None) -> list[Path]:
    return [Path(name) for name in ([names] if isinstance(names, str) else names or ())]


def _fingerprint(found: _Found) -> tuple[object, ...]:
    return found.event.composition, found.event.target, np.array(found.event.features).tobytes()


def _paired(scenario: Scenario, found: _Found, first: _Found) -> _Found:
    event, sniff = found.event, scenario.protocol.sniff
    if (given := len(event.features[0])) != (1 if sniff.steady else len(PEAK_FEATURES)):
        today = "a steady level" if sniff.steady else "the four features of a sample-and-purge peak"
        raise UserError(
            f"{found.origin} gives {given} value(s) a channel, but protocol.exposures = {sniff.exposures} gives "
            f"{today}. Record it with the same protocol, or change protocol.exposures (0 is a steady level)."
        )
    try:
        pairing = pair_channels(event.channels, first.event.channels)
    except ChannelMismatch as mismatch:
        raise UserError(f"{found.origin} does not fit {first.origin}: {mismatch}") from None
    features = as_table(pairing.of_features(np.array(event.features)))
    event = replace(event, features=features, channels=pairing.wanted)
    return replace(found, event=event, recording=found.recording and pairing.of_recording(found.recording))


def _of_target(scenario: Scenario, key: str, target: TargetSection) -> Iterator[_Found]:
    in_files: list[_Found] = []
    for path in _paths(target.recording):
        if path.is_dir() or path.name == JOURNAL:
            found = list(_of_run(scenario, path, f"{key}.recording", with_target=True))
            if all(each.event.composition for each in found):
                raise UserError(f"{key}.recording: the run in {path} has no reading of its target.")
            yield from sorted(found, key=lambda each: each.event.composition is not None)
        else:
            in_files += _of_file(scenario, target, path, None)
    if reference := target.reference:
        for path in _paths(reference.recording):
            in_files += _of_file(scenario, target, path, tuple(scenario.in_order(reference.blend)))
    # The files are of one day, within which only their spacing matters. It is unknown if any has no date.
    times_s = np.array([each.event.read_at_s for each in in_files])
    times_s = np.nan_to_num(times_s - times_s.max(initial=-np.inf))
    for each, at_s in zip(in_files, times_s.tolist(), strict=True):
        yield replace(each, occasion=(key, 0), event=replace(each.event, read_at_s=at_s))


def _of_file(
    scenario: Scenario, target: TargetSection, path: Path, blend: tuple[float, ...] | None
) -> Iterator[_Found]:
    from aromatwin.lab.tables.recordings import read_target

    layout = target.layout or getattr(scenario.devices and scenario.devices.sensor, "layout", None)
    read = read_target(path, scenario.protocol.sniff, layout=layout)
    if np.isnan(read.values).all():
        raise UserError(
            f"{path} holds no values of the sensor. Check it with: aromatwin inspect {quoted(path)}"
        )
    for row, features in enumerate(read.values):
        if np.isnan(features).all():
            continue
        at_s = math.nan if read.time_s is None else float(read.time_s[row])
        conditions = tuple(read.conditions[row].items()) if read.conditions else ()
        event = ev.Imported(0.0, 0, as_table(features), blend, 0, at_s, read.channels, conditions=conditions)
        recording = read.recordings[row] if read.recordings else None
        yield _Found(str(path), (None, 0), event, recording, notes=read.notes)


def _of_run(scenario: Scenario, folder: Path, key: str, *, with_target: bool) -> Iterator[_Found]:
    old = open_run(folder)
    assert old.folder is not None
    origin = f"{key}: the run in {folder}"
    if with_target and old.scenario.targets:
        raise UserError(f"{origin} has a queue of targets. Export it, and name one target's file.")
    same = {
        name
        for name in old.scenario.liquids
        if name in scenario.liquids and _made_of(scenario, name) == _made_of(old.scenario, name)
    }
    # A target is of use whatever it was matched with. Blends of other liquids are not.
    if not with_target and (others := [name for name in old.scenario.liquids if name not in same]):
        raise UserError(
            f"{origin} used liquids.{others[0]}, which is missing or different here. "
            "Copy its entry, and those that its mix names."
        )
    _require_same_sensor(scenario, old, origin)
    dropped, ago_s = ev.dropped_in(old.events), _ago_s(old)
    unsound = old.retracted.union(last.suspects if (last := old.last(ev.Estimated)) else ())
    with open_journal(old.folder) as journal:
        for event in ev.as_amended(old.events):
            if not isinstance(event, ev.Imported | ev.Measured) or event.reading in unsound:
                continue
            shares = dict(zip(old.scenario.liquids, event.composition or (), strict=False))
            if not (all(name in same for name in shares if shares[name]) if shares else with_target):
                continue
            earlier = _as_imported(event)
            earlier = replace(
                earlier,
                features=as_table(without_channels(np.array(event.features), dropped)),
                composition=tuple(scenario.in_order(shares)) if shares else None,
                read_at_s=earlier.read_at_s - ago_s,
            )
            recording = journal.recording(event.reading)
            recording = recording and without_channels(recording, dropped)
            yield _Found(origin, (old.folder, earlier.day), earlier, recording, bool(earlier.day))


def _made_of(scenario: Scenario, liquid: str) -> dict[str, LiquidEntry]:
    """Its entry, and every entry that its mix names: a stock may be weaker under the same name."""
    entries, found, names = scenario.liquids | scenario.substances, {}, [liquid]
    for name in names:
        if name in entries and name not in found:
            found[name] = entries[name]
            names += getattr(entries[name], "mix", None) or ()
    return found


def _as_imported(event: ev.Imported | ev.Measured) -> ev.Imported:
    if isinstance(event, ev.Imported):
        return replace(event, target=0)
    return ev.Imported(
        0.0, 0, event.features, event.composition, 0, event.at_s, event.channels, event.under_gas_s
    )


def _ago_s(old: Run) -> float:
    """Since the run began. In simulated time, the new run follows it at once."""
    length_s, opened = old.events[-1].at_s if old.events else 0.0, old.all(ev.Opened)
    return max(length_s, time.time() - opened[0].unix_s) if opened and old.speed == 1 else length_s


def _require_same_sensor(scenario: Scenario, old: Run, origin: str) -> None:
    if old.scenario.protocol.sniff != scenario.protocol.sniff:
        raise UserError(
            f"{origin} used another protocol.exposures, sample_s or purge_s, so its readings do not compare."
        )
    real_now = scenario.devices is not None and not scenario.devices.sensor.simulated
    if ("sensor" in old.simulated) == real_now:
        raise UserError(f"{origin} and this one must both have a real sensor, or both a simulated one.")
