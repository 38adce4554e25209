"""Rig hours, recipe error and liquid from nothing to a verdict, on the twin, through the real controller.

    python benchmarks/signal_hours.py [SECTION ...] [--targets 100] [--liquids 3 6 12 20]

Each target has a sensor array of its own, and there is no known blend. More than three liquids need `thermo`.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import nnls
from signal_common import FIRST_SEED, median_of, outcomes, random_recipe, scenario_for, score_of

from aromatwin.control import Estimate
from aromatwin.control.strategies.signal.aim import Aim
from aromatwin.control.strategies.signal.frame import Frame
from aromatwin.control.strategies.signal.routing import route
from aromatwin.lab import simulate
from aromatwin.lab.runs.drive import start_run
from aromatwin.lab.runs.plan import plan_for

WITHIN = 0.03


def towards(recipe, evidence, pot_ml, limits):
    return route(Frame(evidence, np.ones(len(pot_ml))), pot_ml, Aim(recipe, price=0.7), limits)


@dataclass(frozen=True)
class Oracle:
    """Knows the recipe, and moves as `signal` does."""

    recipe: np.ndarray

    def estimate(self, evidence):
        return Estimate(self.recipe)

    def choose_freely(self, evidence, pot_ml, limits, rng):
        return towards(self.recipe, evidence, pot_ml, limits)


class LinearFeedback:
    """Adds each liquid in turn, then fits a plane to the four features, weighted by nearness to the target."""

    def estimate(self, evidence):
        blends = np.array([reading.composition for reading in evidence.blends])
        if len(blends) < evidence.liquids:
            return Estimate(blends[-1])
        features = np.array([reading.features.ravel() for reading in evidence.blends])
        gaps = features - np.mean([reading.features.ravel() for reading in evidence.targets], axis=0)
        gaps /= features.std(axis=0)
        apart = np.linalg.norm(gaps, axis=1, keepdims=True)
        weights = 1 / (apart + 0.3 * np.median(apart))
        pure = np.linalg.lstsq(blends * weights, gaps * weights)[0]
        recipe = nnls(np.vstack([pure.T, np.full(evidence.liquids, 1e4)]), np.append(0 * gaps[0], 1e4))[0]
        return Estimate(recipe / recipe.sum())

    def choose_freely(self, evidence, pot_ml, limits, rng):
        if (read := len(evidence.blends)) < evidence.liquids:
            richer = 0.7 * pot_ml / pot_ml.sum() + 0.3 * np.eye(evidence.liquids)[read - 1]
            return towards(richer, evidence, pot_ml, limits)
        return towards(self.estimate(evidence).composition, evidence, pot_ml, limits)


def run_once(liquids, seed, method, cycles):
    """Its score, and the hours and mL until the true pot was first near the recipe."""
    recipe = random_recipe(liquids, seed)
    changes = {"search.max_cycles": cycles, "search.strategy": "dopbo" if method == "dopbo" else "signal"}
    plan = plan_for(scenario := scenario_for(recipe, seed, changes))
    own = {"oracle": Oracle(recipe), "linear": LinearFeedback()}.get(method)
    run = simulate(scenario, replace(plan, strategy=own) if own else plan)
    near = [
        step
        for step in run.cycles
        if np.linalg.norm(np.array(step.true_ml) / sum(step.true_ml) - recipe) <= WITHIN
    ]
    return score_of(run, recipe), (near[0].reading.at_s / 3600, near[0].used_ml) if near else (np.inf, np.inf)


def cold(liquids, seeds, methods=("signal",)):
    for method in methods:
        cycles = 4 if method == "oracle" else max(30, 3 * liquids * (liquids > 12))
        scores, arrivals = zip(*(run_once(liquids, seed, method, cycles) for seed in seeds), strict=True)
        print(f"  {method}: {outcomes(scores)};", summary(scores), end="; ")
        reached = np.isfinite(arrivals).all(axis=1).mean()
        print(
            "within {} after {:.2f} h and {:.1f} mL ({:.0%} get there)".format(
                WITHIN, *np.median(arrivals, axis=0), reached
            ),
            flush=True,
        )


def baselines(liquids, seeds):
    cold(liquids, seeds, ("oracle", "linear", "dopbo"))


def second(liquids, seeds):
    """Another target on another day, with the first run's readings."""
    scores = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            same, recipe = {"twin.array_seed": seed}, random_recipe(liquids, seed)
            start_run(scenario_for(random_recipe(liquids, seed + 10**6), seed + 10**6, same), Path(folder))
            scores.append(
                score_of(
                    simulate(scenario_for(recipe, seed, same | {"search.readings_from": folder})), recipe
                )
            )
    print(f"  a second target: {outcomes(scores)};", summary(scores), flush=True)


def queued(liquids, seeds):
    """Another target in the same run, with no selector: from the first verdict to the second."""
    scores = []
    for seed in seeds:
        recipe, first = random_recipe(liquids, seed), random_recipe(liquids, seed + 10**6)
        scores.append(score_of(simulate(scenario_for(recipe, seed, after=first)), recipe))
    print(f"  the second target of a queue: {outcomes(scores)};", summary(scores), flush=True)


def foreign(liquids, seeds):
    runs = (
        (simulate(scenario_for(recipe := random_recipe(liquids, seed), seed, foreign=0.2)), recipe)
        for seed in seeds
    )
    print(f"  a fifth of a foreign liquid: {outcomes([score_of(*run) for run in runs])}", flush=True)


def summary(scores):
    medians = (median_of(scores, name) for name in ("cycles", "hours", "used_ml", "error"))
    held, bad = np.mean([score.held for score in scores]), sum(score.badly_wrong() for score in scores)
    width = np.median([np.ptp(score.intervals, axis=1) for score in scores])
    text = "{:g} moves, {:.2f} h, {:.1f} mL, error {:.4f}".format(*medians)
    return text + (f", intervals {width:.3f} wide hold {held:.0%}, {bad} badly wrong" if width < 1 else "")


def main():
    sections = {section.__name__: section for section in (cold, baselines, second, queued, foreign)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--targets", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--liquids", type=int, nargs="+", default=[3, 6, 12, 20], choices=range(2, 21))
    given = parser.parse_args()
    if unheard_of := set(given.sections) - set(sections):
        parser.error(f"no section {unheard_of.pop()}; choose from {', '.join(sections)}")
    for liquids in given.liquids:
        print(f"{liquids} liquids, {given.targets} targets")
        for name in given.sections or sections:
            sections[name](liquids, range(given.first_seed, given.first_seed + given.targets))


if __name__ == "__main__":
    main()
