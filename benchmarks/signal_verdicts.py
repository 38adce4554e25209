"""Whether `signal`'s verdicts and intervals hold on an awkward bench, on the twin and on made-up sensors.

    python benchmarks/signal_verdicts.py [CONDITION ...] [--runs 100] [--rigs twin made-up]

Every run has its own random target and sensor, and a new user's defaults. It needs the `thermo` extra.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from signal_common import (
    FIRST_SEED,
    LIQUIDS,
    Score,
    median_of,
    names_of,
    random_recipe,
    scenario_for,
    score_of,
)

from aromatwin.lab import load_scenario, simulate
from aromatwin.lab.runs.drive import start_run

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.faulty_pot import FaultyRun, Troubles
from support.rigs import FORMS, Sensor, first_pot_ml

STEADY = {"protocol.exposures": 0, "twin.channels": 6}
LEVELS = {"channels": 6, "features": 1, "own_noise": 0.005}
BLAME = {"swapped": ("exchanged", "address"), "blocked": ("blocked",), "syringe": ("syringe",)}
"""What the reason of a right `fault` must say beside the pump's name, by a word in the condition's name.
In others no fault is right."""


class Draw:
    """What chance decides in one run."""

    def __init__(self, seed):
        rng = np.random.default_rng([seed, 5])
        self.seed, self.recipe = seed, random_recipe(3, seed)
        self.pump, self.other = rng.permutation(3)[:2].tolist()
        self.cycle, self.sign = int(rng.integers(1, 5)), rng.choice([-1, 1])
        self.trace = 10 ** rng.uniform(-3, -2)
        self.form = FORMS[seed % len(FORMS)]

    def twin(self, changes=None, recipe=None, *, fault=None, **options):
        recipe, names = self.recipe if recipe is None else recipe, names_of(3)
        if fault:
            fault = {
                key: names[value] if key in ("device", "other") else value for key, value in fault.items()
            }
            changes = (changes or {}) | {"twin.faults": [fault]}
        return score_of(simulate(scenario_for(recipe, self.seed, changes, **options)), recipe)

    def sensor(self, liquids=3, seed=0, **options):
        return Sensor(self.form, liquids, self.seed + seed, **({"shared_noise": 0.01} | options))

    def made_up(self, troubles=None, recipe=None, sensor=None, **options):
        recipe = self.recipe if recipe is None else np.asarray(recipe)
        run = FaultyRun(sensor or self.sensor(len(recipe)), recipe, troubles, **options)
        best, truth = run.run(), recipe[: run.liquids] / recipe[: run.liquids].sum()
        reason = best.contradiction.explain(names_of(run.liquids)) if best.contradiction else ""
        outcome = "out_of_cycles" if best.outcome == "searching" else best.outcome
        costs = run.cycles, run.at_s / 3600, run.used_ml
        return Score(outcome, reason, truth, best.composition, best.intervals, best.unique, *costs)


def after_another_run(draw, earlier):
    with tempfile.TemporaryDirectory() as folder:
        same = {"twin.array_seed": draw.seed}
        start_run(
            scenario_for(random_recipe(3, draw.seed + 1), draw.seed + 10**6, same | earlier), Path(folder)
        )
        return draw.twin(same | {"search.readings_from": folder})


def after_another_sensor(draw):
    earlier = FaultyRun(draw.sensor(seed=10**6), random_recipe(3, draw.seed + 1))
    earlier.run()
    return draw.made_up(earlier=earlier)


def ternary(draw):
    return score_of(simulate(load_scenario("ternary", {"seed": draw.seed})), [0.2, 0.6, 0.2])


def trace_recipe(draw):
    return np.append(draw.trace, (1 - draw.trace) * draw.recipe)


def trace_on_twin(draw):
    """Its activity coefficient is 300, where the others have about 1. It would split off near 2 %."""
    potent = {"psat_pa": 50.0, "molar_volume_ml": 300.0, "activity_coefficient": 300.0}
    start_ml = dict(zip(names_of(4)[1:], first_pot_ml(3).tolist(), strict=True))
    return draw.twin({"pot.start_ml": start_ml}, trace_recipe(draw), liquids=[potent, *LIQUIDS[1:4]])


def trace_made_up(draw):
    sensor = draw.sensor(4)
    sensor.gains[:, :, 0] *= 300 if draw.form in ("linear", "cross") else 1
    sensor.moles_per_ml[0] *= 300
    return draw.made_up(recipe=trace_recipe(draw), sensor=sensor, pot_ml=[0, *first_pot_ml(3)])


def saturating(draw):
    """The first liquid's effect levels off at a third of the pot, and then slowly turns back."""
    sensor = draw.sensor()
    straight = sensor.clean

    def clean(amounts):
        first, *others = np.asarray(amounts) / np.sum(amounts)
        felt = min(first, 0.33) - 0.1 * max(first - 0.33, 0)
        return straight([felt, *((np.array(others) + 1e-9) / (sum(others) + 2e-9) * (1 - felt))])

    sensor.clean = clean
    return draw.made_up(sensor=sensor)


def at_corner(draw):
    recipe = np.eye(3)[draw.pump]
    return recipe if draw.sign > 0 else draw.recipe * (1 - recipe) / (draw.recipe @ (1 - recipe))


ALIKE = ["2-propanol", {"mix": {"2-propanol": 0.98, "ethanol": 0.02}}, "methanol"]
WET = ["water", "1-octanol", "2-propanol", "methanol"]
CONDITIONS = {
    "plain": (lambda d: d.twin(), lambda d: d.made_up()),
    "six": (lambda d: d.twin(recipe=random_recipe(6, d.seed)), lambda d: d.made_up(recipe=random_recipe(6, d.seed))),
    "metal-oxide": (lambda d: d.twin({"twin.transducer": "metal_oxide", "protocol.exposures": 1}), None),
    "ternary": (ternary, None),
    "water-octanol": (lambda d: d.twin(recipe=random_recipe(4, d.seed), liquids=WET), saturating),
    "alike": (lambda d: d.twin(liquids=ALIKE), lambda d: d.made_up(sensor=d.sensor(alike=True))),
    "swapped-tubes": (
        lambda d: d.twin(fault={"kind": "swapped_tubes", "device": d.pump, "other": d.other}, known=True),
        lambda d: d.made_up(Troubles(swapped=(d.pump, d.other)), known=True),
    ),
    "swapped-addresses": (
        lambda d: d.twin(fault={"kind": "swapped_addresses", "device": d.pump, "other": d.other}), None,
    ),
    "gain-step": (
        lambda d: d.twin(fault={"kind": "gain_step", "reading": d.cycle + 2, "size": 0.05}),
        lambda d: d.made_up(Troubles(gain_step=0.05, from_cycle=d.cycle - 1)),
    ),
    "gain-step-steady": (
        lambda d: d.twin(STEADY, fault={"kind": "gain_step", "reading": d.cycle + 2, "size": 0.05}),
        lambda d: d.made_up(Troubles(gain_step=0.05, from_cycle=d.cycle - 1), sensor=d.sensor(**LEVELS)),
    ),
    "humidity": (
        lambda d: d.twin(STEADY | {"twin.humidity": {"rise_pct_per_h": 20.0}}),
        lambda d: d.made_up(Troubles(humidity_per_h=0.1), sensor=d.sensor(**LEVELS)),
    ),
    "bubble": (
        lambda d: d.twin(fault={"kind": "bubble", "reading": d.cycle + 2}),
        lambda d: d.made_up(Troubles(bubble_ml=0.3, from_cycle=d.cycle)),
    ),
    "pump-off": (
        lambda d: d.twin(fault={"kind": "wrong_syringe", "device": d.pump, "size": 1 + 0.05 * d.sign}, known=True),
        lambda d: d.made_up(Troubles({d.pump: 1 + 0.05 * d.sign}), known=True),
    ),
    "corner": (lambda d: d.twin(recipe=at_corner(d)), lambda d: d.made_up(recipe=at_corner(d))),
    "another-array": (lambda d: after_another_run(d, {"twin.array_seed": d.seed + 10**6}), after_another_sensor),
    "another-bath": (lambda d: after_another_run(d, {"protocol.bath_c": 35.0}), None),
    "blocked-tube": (
        lambda d: d.twin(fault={"kind": "blocked_tube", "device": d.pump, "reading": d.cycle + 2}),
        lambda d: d.made_up(Troubles({d.pump: 0.0}, d.cycle)),
    ),
    "wrong-syringe": (
        lambda d: d.twin(fault={"kind": "wrong_syringe", "device": d.pump, "size": 1.6 ** float(d.sign)}, known=True),
        lambda d: d.made_up(Troubles({d.pump: 1.6 ** float(d.sign)}), known=True),
    ),
    "trace": (trace_on_twin, trace_made_up),
}  # fmt: skip
APART = {
    "foreign": (
        lambda d: d.twin(foreign=0.2),
        lambda d: d.made_up(recipe=np.append(0.8 * d.recipe, 0.2), pot_ml=first_pot_ml(3)),
    ),
    "swapped-tubes-unwitnessed": (
        lambda d: d.twin(fault={"kind": "swapped_tubes", "device": d.pump, "other": d.other}), None,
    ),
    "wrong-syringe-unwitnessed": (
        lambda d: d.twin(fault={"kind": "wrong_syringe", "device": d.pump, "size": 1.6 ** float(d.sign)}), None,
    ),
    "pump-off-unwitnessed": (
        lambda d: d.twin(fault={"kind": "wrong_syringe", "device": d.pump, "size": 1 + 0.05 * d.sign}), None,
    ),
}  # fmt: skip
"""Left out of the totals: no recipe is right, or nothing in the run could show the fault."""


def right_fault(name, draw, score):
    words = [word for key, said in BLAME.items() if key in name for word in said]
    named = any(word in score.reason for word in words) and names_of(3)[draw.pump] in score.reason
    return score.outcome == "fault" and named


def describe(name, rig, draws, scores):
    """Prints a row, and returns how many were badly wrong and how many wrongly `closest`."""
    judged = [score for draw, score in zip(draws, scores, strict=True) if not right_fault(name, draw, score)]
    bad = sum(score.badly_wrong([0] * (name == "trace")) for score in judged)
    count = {kind: sum(score.outcome == kind for score in judged) for kind in ("matched", "closest", "fault")}
    unique = [score for score in judged if score.unique]
    cells = [name, rig, count["matched"], len(scores) - len(judged), count["closest"], count["fault"], bad]
    cells += [f"{np.mean([score.held for score in some]):.0%}" if some else "" for some in (judged, unique)]
    width = np.median([np.ptp(score.intervals, axis=1) for score in judged]) if judged else np.nan
    cells += [len(unique), f"{width:.3f}" if judged else "", f"{median_of(scores, 'hours'):.1f}"]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    if name == "trace":
        found = np.mean([abs(score.recipe[0] / score.truth[0] - 1) <= 0.1 for score in scores])
        print(f"  the trace is found within a tenth in {found:.0%}")
    return bad, count["closest"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("conditions", nargs="*", metavar="CONDITION", help=", ".join(CONDITIONS | APART))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--rigs", nargs="+", default=["twin", "made-up"], choices=["twin", "made-up"])
    given = parser.parse_args()
    print(
        "| Condition | Rig | Matched | Right fault | Closest | Other fault "
        "| Badly wrong | Held | If unique | Unique | Width | Hours |"
    )
    totals = np.zeros(3, dtype=int)
    for name in given.conditions or CONDITIONS | APART:
        for rig, once in zip(("twin", "made-up"), (CONDITIONS | APART)[name], strict=True):
            if once and rig in given.rigs:
                draws = [Draw(given.first_seed + run) for run in range(given.runs)]
                counts = describe(name, rig, draws, [once(draw) for draw in draws])
                totals += np.array([given.runs, *counts]) * (name in CONDITIONS)
    print("Of {} runs, {} are badly wrong and {} wrongly closest.".format(*totals))


if __name__ == "__main__":
    main()
