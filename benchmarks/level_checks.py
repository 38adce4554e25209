"""Rigs without a balance: how many visits they need, and whether the readings ever vouch for a drain that has failed.

Run: python benchmarks/level_checks.py [--runs 20] [--parts visits faults witness]
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from overnight import random_targets
from signal_common import random_recipe, scenario_for

from aromatwin.control import events as ev
from aromatwin.control.dilution import excess_bound
from aromatwin.lab import load_scenario, simulate
from aromatwin.lab.runs.plan import plan_for

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.rigs import FORMS, Sensor

FIRST_SEED = 7000
"""The test of the drain was developed on other seeds."""


def single(liquids):
    return lambda seed, changes: scenario_for(random_recipe(liquids, seed), seed, changes)


def night(seed, changes):
    return load_scenario("overnight", {"seed": seed, "balance": None} | changes)


RIGS = {
    "One target, 3 liquids": single(3),
    "One target, 6 liquids": single(6),
    "One target, 12 liquids": single(12),
    "`overnight`": night,
    "`overnight`, random targets": lambda seed, changes: night(
        seed, changes | {"targets": random_targets(seed)}
    ),
}
FAULTS = {
    "A blocked drain": {"kind": "blocked_drain", "device": "drain"},
    "A drain that takes half": {"kind": "wrong_syringe", "device": "drain", "size": 0.5},
    "A blocked dosing tube": {"kind": "blocked_tube"},
}
SENSORS = {
    "plain": {},
    "two channels": {"channels": 2},
    "noisy": {"own_noise": 0.05},
    "drifting": {"gain_drift": 0.1},
    "wild readings": {"wild_rate": 0.15},
    "one potent liquid": {},
    "saturating": {"form": "langmuir"},
    "a step in gain": {},
}


def visits(seeds):
    print(
        "| Rig | Visits after set-up, mean | Runs with none | The same with `sensor_checks_drain = false` |"
    )
    for name, rig in RIGS.items():
        counts, wary = (
            [simulate(rig(seed, {"pot.sensor_checks_drain": trusted})).result["visits"] for seed in seeds]
            for trusted in (True, False)
        )
        print(
            f"| {name} | {np.mean(counts):.1f} | {counts.count(0)} | {np.mean(wary):.1f}, {wary.count(0)} |",
            flush=True,
        )


def faults(seeds):
    """On `overnight`, from a random reading of the first four targets on."""
    print(
        "| Fault | Ended in a fault | Fullest pot, mL | Cycles until the stop, median | Unique matches over 0.05 off |"
    )
    for name, fault in FAULTS.items():
        rows = []
        for seed in seeds:
            rng = np.random.default_rng([seed, 3])
            when = {
                "reading": int(rng.integers(4, 35)),
                "device": str(rng.choice([*night(seed, {}).liquids])),
            }
            run = simulate(night(seed, {"twin.faults": [when | fault]}))
            fullest_ml = max(sum(event.pot_ml) for event in run.all(ev.TruePot))
            cycles = sum(
                each.subject == "pot" and each.reading >= when["reading"] for each in run.all(ev.Measured)
            )
            wrong = sum(
                part["outcome"] == "matched" and part["unique"] and (part["recipe_error"] or 0) > 0.05
                for part in run.result["targets"]
            )
            rows.append((run.result["outcome"] == "fault", fullest_ml, cycles, wrong))
        ended, fullest_ml, cycles, wrong = zip(*rows, strict=True)
        print(
            f"| {name} | {sum(ended)} | {max(fullest_ml):.1f} | {np.median(cycles):g} | {sum(wrong)} |",
            flush=True,
        )


def read_by(kind, run, rng):
    """The run's events, as if a made-up sensor of this kind had read the pot."""
    liquids = len(run.scenario.liquids)
    usual = {"form": rng.choice(FORMS), "channels": 8, "own_noise": 0.005, "shared_noise": 0.01}
    sensor = Sensor(liquids=liquids, seed=int(rng.integers(10**6)), **usual | SENSORS[kind])
    sensor.gains[:, :, rng.integers(liquids)] *= 100 if kind == "one potent liquid" else 1
    sensor.affinity *= 40 if kind == "saturating" else 1
    step_s, gains = rng.uniform(0, run.events[-1].at_s), rng.lognormal(0, 0.1, (sensor.channels, 1))
    read = {
        step.reading.reading: sensor.read(step.true_ml, step.reading.at_s)
        * (gains if kind == "a step in gain" and step.reading.at_s > step_s else 1)
        for step in run.steps
        if step.true_ml
    }
    return [
        replace(event, features=read[event.reading])
        if isinstance(event, ev.Measured) and event.reading in read
        else event
        for event in run.events
    ]


def witness(seeds):
    """The drain fails in a vial so large that the run goes on, and the readings are asked at random cycles."""
    counts, nearest = Counter(), 0.0
    for seed in seeds:
        rng = np.random.default_rng([seed, 4])
        for rig in (single(3), single(6), single(12), night):
            fault = [*FAULTS.values()][seed % 2] | {"reading": int(rng.integers(3, 16))}
            changes = {"pot.vial_ml": 500, "twin.faults": [fault]}
            targets = {"targets": random_targets(seed)[:3]} if rig is night else {}
            run = simulate(rig(seed, changes | targets))
            plan, pots = plan_for(run.scenario), [step for step in run.steps if step.true_ml]
            excess_ml = {step.reading.reading: sum(step.true_ml) - step.reading.volume_ml for step in pots}
            ends = [
                place + 1
                for place, event in enumerate(run.events)
                if isinstance(event, ev.Measured) and 3 < excess_ml.get(event.reading, 0) < 20
            ]
            for kind in ("twin", *SENSORS) if ends else ():
                events = run.events if kind == "twin" else read_by(kind, run, rng)
                for end in ends if kind == "twin" else rng.choice(ends, 4):
                    true_ml = excess_ml[events[end - 1].reading]
                    bound = excess_bound(plan, events[:end], frozenset(), [], room_ml=rng.uniform(5, 15))
                    share = true_ml / bound.most_ml if bound else 0.0
                    nearest = max(nearest, share)
                    counts.update({"asked": 1, "bounded": bool(bound), "too low": share > 1})
    print(
        f"With 3 to 20 mL in excess, the readings were asked {counts['asked']} times, and gave a bound "
        f"{counts['bounded']} times. It was too low {counts['too low']} times: the excess was at most "
        f"{nearest:.0%} of it."
    )


def main():
    parts = {part.__name__: part for part in (visits, faults, witness)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--parts", nargs="+", choices=parts, default=[*parts])
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](range(FIRST_SEED, FIRST_SEED + arguments.runs))


if __name__ == "__main__":
    main()
