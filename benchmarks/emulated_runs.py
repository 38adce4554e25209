"""`ternary` through the real drivers against `emulate` in another process, beside the in-process twin.

Run: python benchmarks/emulated_runs.py [--seeds 20] [--speed 1000]
"""

import argparse
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path

from aromatwin.lab.runs.drive import start_run
from aromatwin.lab.runs.result import summarise
from aromatwin.lab.runs.simulate import simulate
from aromatwin.lab.scenario.load import load_scenario

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.emulation import audit, emulator, read_truth

RIGS = {
    "New Era, serial-lines": {},
    "Harvard, serial-lines": {"emulator.pumps": "harvard", "emulator.tcp": True},
    "New Era, csv with no flag": {"emulator.sensor": "csv", "emulator.rows.flag": False},
    "Harvard, csv": {"emulator.pumps": "harvard", "emulator.sensor": "csv"},
}


def emulated(settings, speed):
    """The result, and how many times faster than a real rig it came."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with emulator(folder / "emulator", speed, settings) as scenario:
            began_s = time.monotonic()
            run = start_run(load_scenario(scenario), folder / "run")
            pace = run.ended.at_s / (time.monotonic() - began_s)
        assert not (problems := audit(run, read_truth(folder / "emulator"))), problems
    return summarise(run), pace


def show(name, results, twins, pace=""):
    errors = [result.recipe_error for result in results]
    apart = max(math.dist(a.recipe.values(), b.recipe.values()) for a, b in zip(results, twins, strict=True))
    print(
        f"{name:26} matched {sum(result.outcome == 'matched' for result in results)} of {len(results)}, "
        f"error median {statistics.median(errors):.4f} and worst {max(errors):.4f}, "
        f"at most {apart:.3f} from the twin's recipe{pace}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--speed", type=float, default=1000)
    arguments = parser.parse_args()
    seeds = range(arguments.seeds)
    twins = [summarise(simulate(load_scenario("ternary", {"seed": seed}))) for seed in seeds]
    show("in-process twin", twins, twins)
    exact = [load_scenario("ternary", {"seed": seed, "twin.valve_jitter_s": 0}) for seed in seeds]
    show("the same, valves on time", [summarise(simulate(scenario)) for scenario in exact], twins)
    for name, settings in RIGS.items():
        results, paces = zip(
            *(emulated(settings | {"seed": seed}, arguments.speed) for seed in seeds), strict=True
        )
        show(name, results, twins, f", {statistics.median(paces):.0f} times real time")


if __name__ == "__main__":
    main()
