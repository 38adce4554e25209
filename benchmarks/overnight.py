"""The shipped scenario `overnight` over many seeds: how many targets match, how soon, and with how many visits.

Each seed draws another sensor array, other pump errors and other true densities.
Run: python benchmarks/overnight.py [--seeds 20] [--random-targets] [--set KEY=VALUE]
"""

import argparse
import time
from collections import Counter

import numpy as np
from signal_common import FIRST_SEED

from aromatwin.control import events as ev
from aromatwin.lab import load_scenario, simulate
from aromatwin.lab.rig.liquids import vapour_model
from aromatwin.lab.scenario.documents import parse_settings

TOLERANCE = 0.02


def random_targets(seed):
    """Anywhere among the blends of the six liquids, in place of the shipped eight."""
    shipped = load_scenario("overnight")
    shares = np.random.default_rng([seed, 1]).dirichlet(np.ones(len(shipped.liquids)), len(shipped.targets))
    return [
        {"name": target.name, "blend": dict(zip(shipped.liquids, row, strict=True))}
        for target, row in zip(shipped.targets, shares.tolist(), strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--random-targets", action="store_true")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    results, weighed, began_s = [], [], time.process_time()
    for seed in range(FIRST_SEED, FIRST_SEED + arguments.seeds):
        changes = {"seed": seed} | ({"targets": random_targets(seed)} if arguments.random_targets else {})
        run = simulate(load_scenario("overnight", changes | parse_settings(arguments.set)))
        results.append(result := run.result)
        model = vapour_model(run.scenario)
        for target, given in zip(result["targets"], run.scenario.targets, strict=True):
            target["splits"] = len(model.phases_ml(given.blend, run.scenario.protocol.bath_c)) > 1
            true = {liquid: part / sum(given.blend.values()) for liquid, part in given.blend.items()}
            target["holds"] = [
                low <= true.get(liquid, 0.0) <= high for liquid, (low, high) in target["intervals"].items()
            ]
        weighed += [event.weighing for event in run.all(ev.Delivered) if event.weighing]
        pumped_ml = Counter()
        for event in run.all(ev.Delivered):
            pumped_ml[event.liquid] += event.volume_ml
        print(
            f"seed {seed}: {result['outcome']}, {result['rig_hours']:.1f} h, {result['visits']} visits, "
            f"cycles {[target['cycles'] for target in result['targets']]}, drain {pumped_ml.pop(None):.0f} mL, "
            f"most used liquid {max(pumped_ml.values()):.0f} mL. {result['reason']}",
            flush=True,
        )
    targets = [target for result in results for target in result["targets"]]
    later_h = [
        target["rig_hours"] for result in results for target in result["targets"][1:] if target["outcome"]
    ]
    good = sum(target["outcome"] == "matched" and target["recipe_error"] <= TOLERANCE for target in targets)
    print(f"Matched within {TOLERANCE}: {good} of {len(targets)} ({100 * good / len(targets):.1f} %)")
    off = [each for each in targets if each["outcome"] == "matched" and each["recipe_error"] > TOLERANCE]
    print(
        f"Matched but further off: {len(off)}, of which {sum(each['splits'] for each in off)} split into two phases "
        f"and {sum(not each['unique'] for each in off)} were said not to be unique"
    )
    print(f"Intervals that hold: {np.mean([each['holds'] for each in targets]):.0%}")
    print(f"Outcomes: {dict(Counter(target['outcome'] for target in targets))}")
    print(
        f"Nights with a visit after set-up: {sum(bool(result['visits']) for result in results)} of {len(results)}"
    )
    print(
        f"Hours for the first target, median: {np.median([each['targets'][0]['rig_hours'] for each in results]):.2f}"
    )
    print(
        f"Hours for each later one: median {np.median(later_h):.2f}, 90 % within {np.quantile(later_h, 0.9):.2f}"
    )
    print(
        f"False alarms of the balance: {sum(bool(each.problem) for each in weighed)} in {len(weighed)} strokes"
    )
    print(f"CPU time: {(time.process_time() - began_s) / len(results):.1f} s a night")


if __name__ == "__main__":
    main()
