"""Calibrating on some blends, and judging the twin that results on others."""

import time
from dataclasses import dataclass, replace

import numpy as np

from aromatwin.control.features import extract
from aromatwin.devices.interfaces import Task
from aromatwin.lab.calibration.calibrate import calibrate
from aromatwin.lab.calibration.sources import read_source
from aromatwin.lab.rig.twin import build_twin
from aromatwin.lab.scenario.load import parse_scenario
from aromatwin.lab.tables.recordings import read_recording
from aromatwin.recordings.layout import Layout
from aromatwin.recordings.recording import Sniff
from aromatwin.twin.calibration import write_calibration
from support.bench import QUIET, ask, make_twin, record, switch_on

LIQUIDS = "octanol", "ipa", "methanol"
ETHANOL_PERCENT = {1: 1, 2: 2.5, 3: 5, 4: 10, 5: 15, 6: 20}
NO_NOISE = {key: 0 for key in QUIET if key != "drift_per_h"}


@dataclass(frozen=True)
class Trial:
    """By channel and feature, as rms values."""

    error: np.ndarray
    repeatability: np.ndarray
    baseline: np.ndarray
    size: np.ndarray
    cpu_s: float = 0.0


def rms(rows):
    return np.sqrt(np.mean(np.square(rows), axis=0))


def read_blends(twin, blends, liquids=LIQUIDS, sniff=None, wait_s=120):
    """A fresh vial for each, by default every 8 minutes."""
    switch_on(twin, {liquids[0]: 4})
    recordings = []
    for blend in blends:
        ask(twin, Task.PRESENT_BLEND, amounts_ml=dict(zip(liquids, 4 * np.array(blend), strict=True)))
        recordings.append(record(twin, wait_s, sniff))
        twin.clock.sleep(258)
    return recordings


def write_history(folder, blends, recordings, liquids=LIQUIDS, *, timed=True):
    rows = [",".join([*liquids, "recording", *["time (s)"] * timed])]
    for number, (blend, recording) in enumerate(zip(blends, recordings, strict=True)):
        valve = np.searchsorted(recording.edges_s, recording.time_s + 1e-6) % 2
        header = ",".join(["time (s)", *["valve"] * bool(recording.edges_s), *recording.labels])
        table = np.column_stack([recording.time_s, *[valve] * bool(recording.edges_s), recording.signal])
        np.savetxt(folder / f"{number}.csv", table, "%.11g", ",", header=header, comments="")
        rows.append(",".join([*map(str, blend), f"{number}.csv", *[str(recording.time_s[0])] * timed]))
    (folder / "history.csv").write_text("\n".join(rows), encoding="utf-8")
    return folder / "history.csv"


def calibrated(history):
    """The calibration's file, and the CPU time that it took."""
    start_s, path = time.process_time(), history.with_name("sensor.toml")
    write_calibration(calibrate(read_source(history, None)).calibration, path)
    return str(path), time.process_time() - start_s


def regression(known, features, wanted):
    weights = np.linalg.lstsq(known, features.reshape(len(known), -1))[0]
    return (wanted @ weights).reshape(-1, *features.shape[1:])


def hidden_twin_trial(folder, seed, *, later=False):
    """The test blends are read in among the 12 known ones, or `later`, after them all."""
    rng = np.random.default_rng(seed)
    blends = rng.dirichlet([1, 1, 1], 32)
    known = np.isin(np.arange(32), np.linspace(0, 11 if later else 31, 12).round())
    hidden = {"nonlinearity": 1, "saturation": rng.uniform(0.2, 0.6), "line_lag_s": rng.uniform(0.1, 1)}
    recordings = np.array(read_blends(make_twin({"seed": seed}, **hidden), blends))
    path, cpu_s = calibrated(write_history(folder, blends[known], recordings[known]))

    def features(recordings):
        return np.array([extract(recording) for recording in recordings])

    measured = features(recordings)
    predicted = features(read_blends(make_twin(calibration=path, **NO_NOISE), blends))
    # Drift is off here, so that it cannot flatter the ratio.
    steady = make_twin({"seed": seed + 1000}, array_seed=seed, drift_per_h=0, **hidden)
    repeats = features(read_blends(steady, [[1 / 3] * 3] * 301)[1:])
    size = rms(measured[~known])
    return Trial(
        rms((measured - predicted)[~known]),
        repeats.std(axis=0, ddof=1) * size / rms(repeats),
        rms(measured[~known] - regression(blends[known], measured[known], blends[~known])),
        size,
        cpu_s,
    )


def ethanol_history(path, data, levels):
    rows = [
        f"{ETHANOL_PERCENT[level]},{100 - ETHANOL_PERCENT[level]},{log}"
        for level in levels
        for log in sorted((data / "enose/ethanol-water").glob(f"Ea-C{level}_*"))
    ]
    path.write_text("\n".join(["ethanol (%),water (%),recording", *rows]), encoding="utf-8")
    return path


def real_trials(folder, data, held_level):
    """On the six gas sensors, with one strength withheld from the calibration.

    Returns the verdict, and a function that gives two trials: of the features, and of whole curves of the
    logarithm of resistance. It takes whether to judge on the even-numbered repeats alone, which had no part in
    choosing the correction's form, and whether the twin keeps its correction.
    """
    others = [level for level in ETHANOL_PERCENT if level != held_level]
    source = read_source(ethanol_history(folder / "history.csv", data, others), None, Layout(rate_hz=18.5))
    done = calibrate(source)
    known = np.array([list(each.composition.values()) for each in source.measurements])
    logs = sorted((data / "enose/ethanol-water").glob(f"Ea-C{held_level}_*"))
    recordings = [read_recording(log, rate_hz=18.5) for log in logs]
    share = ETHANOL_PERCENT[held_level] / 100
    start_s, end_s = np.median([recording.edges_s for recording in recordings], axis=0)

    def simulated(name, **changes):
        write_calibration(done.calibration.model_copy(update=changes), folder / name)
        document = {
            "liquids": {"ethanol": "ethanol", "water": "water"},
            "pot": {"start_ml": {"water": 4}},
            "target": {"blend": {"water": 1}},
            "twin": {"calibration": str(folder / name), **QUIET},
        }
        twin = build_twin(parse_scenario(document, "ethanol"))
        switch_on(twin, {"ethanol": 4 * share, "water": 4 - 4 * share})
        whole = record(twin, 120, Sniff(end_s - start_s, 180 - end_s, start_s, exposures=1))
        return replace(whole, time_s=whole.time_s[:3330], signal=whole.signal[:3330])

    twins = {True: simulated("corrected.toml"), False: simulated("films.toml", correction=None)}

    def curve(recording):
        return np.log(recording.signal[:, 2:] / recording.signal[:150, 2:].mean(axis=0))

    def trials(*, set_aside=False, corrected=True):
        held = recordings[1::2] if set_aside else recordings

        def trial(describe, axes):
            measured = np.array([describe(recording) for recording in held])
            training = np.array([describe(each.recording) for each in source.measurements])
            parts = (
                measured - describe(twins[corrected]),
                (measured - measured.mean(axis=0)) / (1 - 1 / len(held)) ** 0.5,
                measured - regression(known, training, [[share, 1 - share]]),
                measured,
            )
            return Trial(*(np.sqrt(np.mean(each**2, axis=axes)) for each in parts))

        return trial(lambda recording: extract(recording)[2:], 0), trial(curve, (0, 1))

    return done.verdict.word, trials


def write_levels(path, blends, levels, liquids=("pear", "clove", "mint")):
    header = ",".join([*liquids, *(f"ch{number + 1}" for number in range(levels.shape[1]))])
    np.savetxt(path, np.hstack([blends, levels]), "%.9g", ",", header=header, comments="")
    return path
