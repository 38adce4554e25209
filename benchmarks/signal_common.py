"""What the benchmarks of `signal` share: liquids, scenarios, and the score of a run against its true recipe."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from aromatwin.lab.scenario.documents import changed
from aromatwin.lab.scenario.load import parse_scenario

FIRST_SEED = 140_000
"""Development used none of these seeds."""
LIQUIDS = [
    "1-octanol", "2-propanol", "methanol", "ethanol", "1-butanol", "butyl acetate", "2-pentanone",
    "1-hexanol", "ethyl butyrate", "anisole", "2-heptanone", "1-propanol", "cyclohexanone", "ethyl acetate",
    "2-butanone", "1-pentanol", "hexanal", "toluene", "isoamyl acetate", "2-butanol", "benzaldehyde",
]  # fmt: skip
BADLY = 0.05
TRACE = 0.02


def random_recipe(liquids, seed):
    return np.random.default_rng([seed, liquids]).dirichlet(np.ones(liquids))


def names_of(count):
    return [f"liquid{number}" for number in range(count)]


def scenario_for(recipe, seed, changes=None, *, liquids=LIQUIDS, known=False, foreign=0.0, after=None):
    """Every default, with 4 mL in the first pot, three fifths of it the last liquid, and the twin's bent isotherm.

    `known` adds a blend rich in each other liquid. `foreign` is the target's share of a liquid with no pump.
    `after` is the recipe of a target that the same run matches first.
    """
    names = names_of(count := len(recipe))
    target = dict(zip(names, (np.asarray(recipe) * (1 - foreign)).tolist(), strict=True))
    corners = [{name: 0.8 if name == rich else 0.2 / (count - 1) for name in names} for rich in names[:-1]]
    document = {
        "seed": seed,
        "liquids": dict(zip(names, liquids, strict=False)),
        "substances": {"foreign": liquids[count]} if foreign else {},
        "pot": {"start_ml": {name: 2.4 if name == names[-1] else 1.6 / (count - 1) for name in names}},
        "target": {"blend": target | ({"foreign": foreign} if foreign else {})},
        "search": {"known_blends": corners if known else []},
        "twin": {"nonlinearity": 1},
    }
    if after is not None:
        first = {"name": "first", "blend": dict(zip(names, after.tolist(), strict=True))}
        document["targets"] = [first, {"name": "second"} | document.pop("target")]
    return parse_scenario(changed(document, changes or {}), "benchmark")


@dataclass(frozen=True)
class Score:
    outcome: str
    reason: str
    truth: np.ndarray
    recipe: np.ndarray
    intervals: np.ndarray
    unique: bool
    cycles: int
    hours: float
    used_ml: float

    @property
    def error(self):
        return float(np.linalg.norm(self.recipe - self.truth))

    @property
    def held(self):
        low, high = self.intervals.T
        return (low - 1e-9 <= self.truth) & (self.truth <= high + 1e-9)

    def badly_wrong(self, traces=()):
        """A true share is over 0.05 outside its interval or, for one of `traces`, more than twofold."""
        (low, high), truth, traces = self.intervals.T, self.truth, list(traces)
        twofold = (truth < low / 2) | (truth > 2 * high)
        return bool((np.maximum(low - truth, truth - high) > BADLY).any() or twofold[traces].any())


def score_of(run, truth):
    """Of the last target, if the run has several."""
    result, count = run.result | (run.result.get("targets") or [{}])[-1], len(truth)
    recipe = list((result["recipe"] or dict.fromkeys(range(count), 1 / count)).values())
    intervals = list(result["intervals"].values()) if result["intervals"] else [(0, 1)] * count
    return Score(
        result["outcome"],
        result["reason"],
        np.asarray(truth),
        np.array(recipe),
        np.array(intervals),
        result["unique"],
        result["cycles"],
        result["rig_hours"],
        sum(result["used_ml"].values()),
    )


def outcomes(scores):
    return ", ".join(
        f"{count} {outcome}" for outcome, count in Counter(s.outcome for s in scores).most_common()
    )


def median_of(scores, name):
    return float(np.median([getattr(score, name) for score in scores]))
