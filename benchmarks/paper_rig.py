"""The twin against the three logged runs of Fukui et al. (2024), and our seasoning recipes beside theirs.

Ranks: each of 40 made-up arrays reads the target, the paper's two known blends and every logged blend. The
paper's distance is then worked out, and its order is compared with that of the logged distances (Spearman).
Controls, for ponzu: the same with another target, to tell a fault of the twin from a wrong guess at ponzu.
Recipes: the shipped scenarios, on 10 arrays. `dopbo` gets as many cycles as the authors took.
Needs AROMATWIN_TEST_DATA, with dopbo/ from https://github.com/tsudalab/DOPBO.
Run: python benchmarks/paper_rig.py
"""

import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from aromatwin.lab.runs.result import summarise
from aromatwin.lab.runs.simulate import simulate
from aromatwin.lab.scenario.load import load_scenario
from support.paper_logs import LOGS, rank_correlation, read_log, twin_distances

ARRAYS, RUNS = 40, 10


def spread(values, digits=2):
    low, median, high = np.percentile(values, [10, 50, 90])
    return f"{median:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def ranks(name, blends, measured):
    twins = [twin_distances(name, blends, seed) for seed in range(ARRAYS)]
    distances, repeats = (np.array(each) for each in zip(*twins, strict=True))
    best = int(measured.argmin())
    print(f"{name}: {len(blends)} blends. Medians, with 10th to 90th percentiles")
    print("  twin against log:       ", spread([rank_correlation(row, measured) for row in distances]))
    print("  one array against next: ", spread(list(map(rank_correlation, distances, distances[1:]))))
    print("  twin's rank of their best:", spread((distances <= distances[:, [best]]).sum(axis=1), 0))
    print(f"  their distance: {measured[0]:.2f} at first, {measured[best]:.2f} at best")
    print(f"  twin's there:   {spread(distances[:, 0])}, {spread(distances[:, best])}")
    print("  twin's between two readings of the target:", spread(repeats))
    scenario = load_scenario(name)
    if blend := scenario.target_blend:
        gaps = np.linalg.norm(blends - scenario.in_order(blend), axis=1)
        print(f"  distance in fractions, with no twin, against log: {rank_correlation(gaps, measured):.2f}")
    for liquid, shares in zip(scenario.liquids, blends.T, strict=True):
        twin = spread([rank_correlation(row, shares) for row in distances])
        print(
            f"  distance against the share of {liquid}: log {rank_correlation(measured, shares):.2f}, twin {twin}"
        )
    print(f"  their recipe, cycle {best}: {blends[best].round(2)}")


def ponzu_controls(blends, measured):
    best = blends[measured.argmin()]
    controls = {
        "their best blend": {
            "target": {"blend": dict(zip(load_scenario("ponzu").liquids, best, strict=True))}
        },
        "ponzu without terpenes": {"substances.ponzu.vapours.terpenes": 1e-6},
        "ponzu with water at 0.78": {"substances.ponzu.vapours.water": 0.78},
    }
    for label, changes in controls.items():
        rows = [twin_distances("ponzu", blends, seed, changes)[0] for seed in range(ARRAYS)]
        print(f"  with {label} as the target:", spread([rank_correlation(row, measured) for row in rows]))


def recipes(name, cycles):
    for changes in ({"search.strategy": "signal"}, {"search.strategy": "dopbo", "search.max_cycles": cycles}):
        results = [summarise(simulate(load_scenario(name, changes | {"seed": seed}))) for seed in range(RUNS)]
        shares = np.array([list(result.recipe.values()) for result in results])
        misfits = [result.misfit for result in results if result.misfit is not None]
        print(f"  {changes['search.strategy']}: {', '.join(map(spread, shares.T))}")
        print(
            f"    {dict(Counter(result.outcome for result in results))}",
            spread(misfits, 1) if misfits else "",
        )


if __name__ == "__main__":
    for name in LOGS:
        blends, measured = read_log(Path(os.environ["AROMATWIN_TEST_DATA"]), name)
        ranks(name, blends, measured)
        if name == "ponzu":
            ponzu_controls(blends, measured)
        if name != "ternary":
            recipes(name, len(blends) - 1)
