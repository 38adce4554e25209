"""How near `suggest` comes to a run's recipe from its export, and how long the export takes."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from aromatwin.lab import load_scenario, simulate
from aromatwin.lab.runs.export import export_run

FREE = {"moves": None, "search.known_blends": []}
CASES = {
    "ternary": {},
    "free moves, no known blend": FREE,
    "the same, a steady level": FREE | {"protocol.exposures": 0},
    "a held share": FREE | {"search.held": {"octanol": 0.2}},
    "the paper's method": {"search.strategy": "dopbo", "search.max_cycles": 8},
}


def round_trip(scenario):
    run = simulate(scenario)
    with TemporaryDirectory() as name:
        began_s = time.process_time()
        export_run(run, folder := Path(name))
        took_s = time.process_time() - began_s
        files = [folder / "readings.csv", "--target", folder / "target.csv"]
        printed = subprocess.check_output(
            [sys.executable, "-m", "aromatwin.lab.cli", "suggest", *files, "--json"]
        )
    recipe = json.loads(printed)["recipe"]
    return max(abs(recipe[name] - share) for name, share in run.result["recipe"].items()), took_s / len(
        run.measured
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    seeds = range(100, 100 + parser.parse_args().runs)
    for label, changes in CASES.items():
        gaps, costs_s = np.transpose(
            [round_trip(load_scenario("ternary", changes | {"seed": n})) for n in seeds]
        )
        print(
            f"{label}: largest gap in a fraction, median {np.median(gaps):.1g}, worst {gaps.max():.1g}; "
            f"{(gaps <= 0.005).sum()} of {len(gaps)} within 0.005; {1000 * np.median(costs_s):.0f} ms of CPU a reading"
        )
