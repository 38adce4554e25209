"""How often `aromatwin calibrate` trusts a sound twin, and rejects a fit to nonsense.

Sound: a hidden twin with the isotherm, noise and drift on. The tries differ in transducer, protocol, channels,
liquids and repeats, and every fifth is the folder of a default run, whose blends crowd around its target.
Shuffled: the same readings, with their blends in a random order.
Random: in turn a table of random levels, logs of white noise, logs of random walks, and a sensor's curves
with random heights.
Run: python benchmarks/calibration_verdicts.py [TRIES [FIRST_SEED]]
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from aromatwin.lab.calibration.calibrate import calibrate
from aromatwin.lab.calibration.sources import read_source
from aromatwin.lab.runs.drive import start_run
from aromatwin.lab.scenario.load import load_scenario
from aromatwin.recordings.recording import Sniff
from support.bench import make_twin
from support.calibration import LIQUIDS, read_blends, write_history, write_levels

SENSORS = ("mss", 2), ("metal_oxide", 1), ("qcm", 2), ("mss", 2), ("mss", 1), ("metal_oxide", 0), ("qcm", 0)
"""Transducers, each with its exposures."""


def sound(folder, seed, rng):
    true = {"nonlinearity": 1, "channels": int(rng.choice([3, 4, 6])), "line_lag_s": rng.uniform(0.1, 1)}
    if seed % 5 == 4:
        changes = {"seed": seed} | {f"twin.{key}": value for key, value in true.items()}
        start_run(load_scenario("ternary", changes), folder / "run")
        return "a run", read_source(folder / "run", None)
    transducer, exposures = SENSORS[seed % len(SENSORS)]
    liquids = (*LIQUIDS, "ethanol") if seed % 3 == 2 else LIQUIDS
    blends = rng.dirichlet(np.ones(len(liquids)), 12)
    blends = rng.permutation(np.vstack([blends, blends[[0] * 3]])) if seed % 2 else blends
    changes = {"seed": seed, "protocol.exposures": exposures, "substances.ethanol": "ethanol"}
    twin = make_twin(changes, transducer=transducer, **true)
    recordings = read_blends(twin, blends, liquids, Sniff(exposures=exposures), 120 if exposures else 600)
    label = f"{transducer}, {exposures} exposures, {len(liquids)} liquids"
    return label, read_source(write_history(folder, blends, recordings, liquids), None)


def shuffled(source, rng):
    amounts = rng.permutation([each.amounts_ml for each in source.measurements])
    pairs = zip(source.measurements, amounts, strict=True)
    return replace(source, measurements=[replace(each, amounts_ml=own) for each, own in pairs])


def random_numbers(folder, seed, rng):
    blends = rng.dirichlet([1, 1, 1], 12)
    if seed % 4 == 0:
        return read_source(write_levels(folder / "levels.csv", blends, rng.uniform(1, 10, (12, 8))), None)
    change = [
        lambda signal: rng.standard_normal(signal.shape),
        lambda signal: rng.standard_normal(signal.shape).cumsum(axis=0),
        lambda signal: (signal - signal[0]) * rng.uniform(0.5, 1.5, signal.shape[1]),
    ][seed % 4 - 1]
    alike = read_blends(make_twin({"seed": seed}, channels=4), [blends[0]] * 12)
    recordings = [replace(each, signal=change(each.signal)) for each in alike]
    return read_source(write_history(folder, blends, recordings), None)


def main(tries=20, first_seed=3000):
    counts = {kind: Counter() for kind in ("sound", "shuffled", "random")}
    for seed in range(first_seed, first_seed + tries):
        rng = np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            label, source = sound(Path(one), seed, rng)
            sources = source, shuffled(source, rng), random_numbers(Path(other), seed, rng)
        cells = []
        for count, done in zip(counts.values(), map(calibrate, sources), strict=True):
            count[done.verdict.word] += 1
            cells.append(f"{done.verdict.word:>8} {done.evidence.explained:6.2f} {done.evidence.chance:6.3f}")
        print(f"{seed} {label:38} {len(source.measurements):3} readings", *cells, flush=True)
    for kind, count in counts.items():
        print(f"{kind}: " + ", ".join(f"{number} {word}" for word, number in count.most_common()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
