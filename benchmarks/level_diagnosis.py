"""Whether a level check that contradicts the journal names the pump that is really at fault.

Each run has its own sensor, target and faulty pump, three liquids, a new user's defaults and no balance.
Run: python benchmarks/level_diagnosis.py [--runs 40]
"""

import argparse
import re

import numpy as np
from signal_common import names_of, random_recipe, scenario_for

from aromatwin.lab import simulate

FIRST_SEED = 5000
CONDITIONS = {
    "A blocked dosing tube": ("blocked_tube", False),
    "A blocked drain": ("blocked_drain", False),
    "A wrong syringe, with known blends": ("wrong_syringe", True),
    "A wrong syringe, with none": ("wrong_syringe", False),
}


def trial(kind, known, seed):
    """The faulty pump, the run's outcome, and the pumps that a level check named, in order."""
    rng = np.random.default_rng([seed, 9])
    pump = "drain" if kind == "blocked_drain" else str(rng.choice(names_of(3)))
    if kind == "wrong_syringe":
        details = {"size": 1.6 ** float(rng.choice([-1, 1]))}
    else:
        details = {"reading": int(rng.integers(3, 7))}
    changes = {"twin.faults": [{"kind": kind, "device": pump} | details]}
    result = simulate(scenario_for(random_recipe(3, seed), seed, changes, known=known)).result
    by_level = result["reason"].startswith("The pot holds")
    return (
        pump,
        result["outcome"],
        re.findall(r"the (\w+) pump, moving", result["reason"]) if by_level else None,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().runs)
    print(
        "| Fault | Runs that ended in a fault | Found by the level | Pump named first | Pump named at all |"
    )
    for name, (kind, known) in CONDITIONS.items():
        trials = [trial(kind, known, seed) for seed in seeds]
        found = [(pump, named) for pump, _, named in trials if named is not None]
        cells = [name, sum(outcome == "fault" for _, outcome, _ in trials), len(found)]
        cells += [
            sum(named[:1] == [pump] for pump, named in found),
            sum(pump in named for pump, named in found),
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
