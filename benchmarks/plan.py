"""What `plan` foretells, beside runs with other seeds on the same twin; and its choices, beside random ones.

    python benchmarks/plan.py [--twins 30] [--first-seed N]

Each twin has an array, liquids, noise and a target of its own. It needs `thermo`.
"""

import argparse
import time
from collections import Counter

import numpy as np
from signal_common import FIRST_SEED, LIQUIDS

from aromatwin.lab import plan, simulate
from aromatwin.lab.planning.study import liquids_to_load
from aromatwin.lab.planning.variants import rehearsal_of
from aromatwin.lab.scenario.documents import changed
from aromatwin.lab.scenario.load import parse_scenario

LIQUID_COUNTS = (3, 4, 3, 5, 3, 4, 6, 3, 4, 3, 5, 4, 3, 6, 12)
LATER_RUNS = {3: 31, 4: 21, 5: 13, 6: 11, 12: 5}
"""By the number of liquids. With few, the error lies in one direction and so scatters most."""
FACTOR = 1.5
SHELF, LOAD = 10, 3
RANDOM_SETS = 2
LATER = 1_000_000
"""Added to a seed, for runs that the plan has not made."""


def document_for(seed, count):
    """In every other twin, the last liquid is the first with 0.01 to 10 % of something else in it."""
    rng = np.random.default_rng([seed, 0])
    *names, impurity = rng.choice(LIQUIDS, count + 1, replace=False).tolist()
    liquids = {name: name for name in names}
    if seed % 2:
        share = 10 ** rng.uniform(-4, -1)
        liquids[names[-1]] = {"mix": {names[0]: 1 - share, impurity: share}}
    twin = {
        "array_seed": seed,
        "transducer": str(rng.choice(["mss", "mss", "qcm", "metal_oxide"])),
        "channels": int(rng.choice([8, 12, 16])),
        "nonlinearity": int(rng.integers(2)),
        "selectivity": rng.uniform(0.3, 0.8),
        "noise_uv": 3 * 10 ** rng.uniform(0, 1),
        "channel_noise": 0.005 * 4 ** rng.uniform(0, 1),
    }
    protocol = {"exposures": 0 if seed % 5 == 4 and count < 6 else 2}
    return with_target(liquids, names, rng) | {"seed": seed, "twin": twin, "protocol": protocol}


def with_target(liquids, in_target, rng):
    shares = rng.dirichlet(np.full(len(in_target), 2.0)).tolist()
    return {
        "liquids": liquids,
        "pot": {"start_ml": dict.fromkeys(liquids, 4 / len(liquids))},
        "target": {"blend": dict(zip(in_target, shares, strict=True))},
    }


def later_run(document, number, changes=None):
    changes = {"seed": document["seed"] + LATER + 1000 * number} | (changes or {})
    return simulate(parse_scenario(changed(document, changes), "benchmark")).result


def median(results, key):
    return float(np.median([result[key] for result in results]))


def is_resolved(pair, runs):
    """Whether the usual run calls its recipe unique, or knows either share to a tenth of the pot."""
    narrow = [run["unique"] or min(np.ptp(run["intervals"][name]) for name in pair) < 0.1 for run in runs]
    return np.mean(narrow) > 0.5


def forecast_trial(document):
    start_s = time.process_time()
    told = plan(parse_scenario(document, "benchmark")).result
    cpu_s = time.process_time() - start_s
    count = len(document["liquids"])
    runs = [later_run(document, number) for number in range(LATER_RUNS[count])]
    named = Counter(tuple(pair) for run in runs for pair in run["confusable"])
    found = {pair for pair, times in named.items() if 2 * times > len(runs)}
    flagged = set(map(tuple, told["confusable"]))
    trial = {
        "cpu_s": cpu_s,
        "error": told["recipe_error"] / median(runs, "recipe_error"),
        "hours": told["rig_hours"] / median(runs, "rig_hours"),
        "mL": told["used_ml"] / np.median([sum(run["used_ml"].values()) for run in runs]),
        "found": len(found),
        "flagged": len(flagged),
        "both": len(found & flagged),
        "resolved": sum(is_resolved(pair, runs) for pair in flagged - found),
        "pairs": len(told["pairs"]),
    }
    if told["with_channels"]:
        trial |= channel_trial(document, told["channels"], median(runs, "recipe_error"))
    return trial


def channel_trial(document, chosen, whole_error):
    """Each seed is run once with the chosen channels, and once with as many at random."""
    rng = np.random.default_rng([document["seed"], 1])
    names = [f"ch{number + 1}" for number in range(document["twin"]["channels"])]
    errors = [
        [
            later_run(document, number, {"twin.keep_channels": keep})["recipe_error"]
            for keep in (chosen, other)
        ]
        for number in range(5)
        for other in [rng.choice(names, len(chosen), replace=False).tolist()]
    ]
    own, random = np.median(errors, axis=0) / whole_error
    return {"channels": len(chosen), "of": len(names), "chosen_error": own, "random_error": random}


def shelf_trial(document):
    """The target has three of the shelf's liquids or, so that no three can make it, five."""
    rng = np.random.default_rng([document["seed"], 2])
    shelf = rng.choice(LIQUIDS, SHELF, replace=False).tolist()
    exact = document["seed"] % 4 < 2
    in_target = rng.choice(shelf, LOAD if exact else 5, replace=False).tolist()
    document = document | with_target({name: name for name in shelf}, in_target, rng)
    chosen = liquids_to_load(rehearsal_of(parse_scenario(document, "benchmark")), LOAD)

    def run(loaded):
        changes = {
            "liquids": {name: name for name in loaded},
            "substances": {name: name for name in shelf if name not in loaded},
            "pot.start_ml": dict.fromkeys(loaded, 4 / len(loaded)),
        }
        return later_run(document, 0, changes)

    own, *others = map(
        run, [chosen, *(rng.choice(shelf, len(chosen), False).tolist() for _ in range(RANDOM_SETS))]
    )
    return {
        "exact": exact,
        "matched": own["outcome"] == "matched",
        "random_matched": np.mean([other["outcome"] == "matched" for other in others]),
        "misfit": own["misfit"],
        "random_misfit": median(others, "misfit"),
    }


def report(trials):
    def column(key, among=trials):
        return np.array([trial[key] for trial in among if key in trial])

    for key in ("error", "hours", "mL"):
        off = np.exp(np.abs(np.log(column(key))))
        print(
            f"{key}: within {FACTOR} times the median run on {(off <= FACTOR).sum()} of {len(off)} twins; "
            f"off by {np.median(off):.2f} times in the median, {off.max():.2f} at worst"
        )
    found, flagged, both, pairs = (column(key).sum() for key in ("found", "flagged", "both", "pairs"))
    print(
        f"pairs: of {pairs}, runs find {found} confusable; {both} of those flagged, and {flagged - both} others, "
        f"of which runs resolve {column('resolved').sum()}"
    )
    own, random = column("chosen_error"), column("random_error")
    print(
        f"channels: fewer on {len(own)} twins, {np.median(column('channels') / column('of')):.0%} of the array; "
        f"error {np.median(own):.2f} times the whole array's, against {np.median(random):.2f} for random ones; "
        f"better on {(own < random).sum()}"
    )
    for exact, label in ((True, "three"), (False, "five")):
        some = [trial for trial in trials if trial["exact"] == exact]
        own, random = column("misfit", some), column("random_misfit", some)
        print(
            f"liquids, for {len(some)} targets of {label}: matched {column('matched', some).mean():.0%}, against "
            f"{column('random_matched', some).mean():.0%} for random ones; misfit {np.median(own):.1f} against "
            f"{np.median(random):.1f}; better on {(own < random).sum()}"
        )
    print(
        f"CPU time of a plan: median {np.median(column('cpu_s')):.1f} s, most {column('cpu_s').max():.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--twins", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    given, trials = parser.parse_args(), []
    for number in range(given.twins):
        document = document_for(given.first_seed + number, LIQUID_COUNTS[number % len(LIQUID_COUNTS)])
        trials.append(forecast_trial(document) | shelf_trial(document))
        kind = f"{len(document['liquids'])} liquids, {document['twin']['transducer']}"
        print(
            f"{document['seed']}, {kind}:",
            *(f"{key} {value:.3g}" for key, value in trials[-1].items()),
            flush=True,
        )
    report(trials)


if __name__ == "__main__":
    main()
