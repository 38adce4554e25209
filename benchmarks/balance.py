"""What the balance catches, and how often it is wrong, in the twin of the scenario `overnight`.

The moves are random, so that strokes of every size occur. Each trial has a rig of its own, and one fault that
begins at a random stroke. False alarms are counted on sound rigs.
Run: python benchmarks/balance.py [--trials 200] [--strokes 20000] [--emulated-strokes 3000]
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from aromatwin.control import events as ev
from aromatwin.lab import load_scenario
from aromatwin.lab.emulation.session import emulating
from aromatwin.lab.runs.drive import start_run
from aromatwin.twin.faults import Fault

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.world import Process, World, free_move, last_blend

OFF_ML = 0.1
BORE_ML = 2.0
CHEAP_SENSOR = {"twin.channels": 2, "twin.rate_hz": 2, "targets": None, "target.blend": {"water": 1}}
QUICK_CYCLES = {
    "search.strategy": "random",
    "search.max_cycles": 50,
    "moves": {"step_ml": 0.15, "max_add_ml": 1.8, "drain_ratios": [0.2, 0.4]},
    "selector": None,
}


class Wandering:
    estimate = staticmethod(last_blend)

    def choose_freely(self, evidence, pot_ml, limits, rng):
        return free_move(pot_ml, replace(limits, max_rounds=1), rng, "random")


def world_for(seed, cycles, changes=None):
    changes = CHEAP_SENSOR | {"seed": seed, "search.max_cycles": cycles} | (changes or {})
    return World(scenario=load_scenario("overnight", changes), strategy=Wandering())


def after_a_fault(seed, kind, size, drain):
    """The pump's strokes into or out of the pot from the fault on, as journalled and as they truly were."""
    rng, world = np.random.default_rng([seed, 5]), world_for(seed, 14)
    liquid = None if drain else str(rng.choice(world.plan.liquids))
    primed = int(not drain)
    first = int(rng.integers(0, 4))
    world.twin.faults.add(Fault(kind, device=liquid or "drain", stroke=primed + first + 1, size=size))

    def alarm(name, arguments):
        return name == "journal.append" and getattr(getattr(arguments[0], "weighing", None), "problem", "")

    world.run(Process("kill", alarm, after=True))
    booked = [event for event in world.record.all(ev.Delivered) if event.liquid == liquid and event.volume_ml]
    true = [stroke for stroke in world.twin.truth().strokes if stroke.liquid == liquid]
    named = world.plan.guard.name(liquid)
    return [
        (event, stroke, bool(event.weighing and named in event.weighing.problem))
        for event, stroke in list(zip(booked, true, strict=True))[primed + first :]
    ]


def single_strokes(trials):
    """The first stroke of each trial that is truly off by `OFF_ML` or more."""
    cases = {
        "a bubble of just 0.105 mL": ("bubble", 0.105, False),
        "a bubble of 0.3 mL": ("bubble", 0.3, False),
        "a blocked tube or an empty syringe": ("blocked_tube", 0.0, False),
        "a half-blocked tube": ("blocked_tube", 0.5, False),
        "a syringe of twice the cross-section": ("wrong_syringe", 2.0, False),
        "a blocked drain": ("blocked_drain", None, True),
        "a drain that takes 10 % too little": ("wrong_syringe", 0.9, True),
    }
    for name, case in cases.items():
        caught = []
        for seed in range(trials):
            for event, stroke, alarmed in after_a_fault(seed, *case):
                if event.purpose != "sound" and abs(stroke.delivered_ml - stroke.travelled_ml) >= OFF_ML:
                    caught.append(alarmed)
                    break
        print(f"{sum(caught):4} of {len(caught):4} caught at once: {name}", flush=True)


def wrong_bores(trials):
    for drain in (False, True):
        for name, ratio in {"bore": 1.1**2, "cross-section": 1.1}.items():
            passed_ml = []
            for seed in range(trials):
                strokes = after_a_fault(seed, "wrong_syringe", ratio if seed % 2 else 1 / ratio, drain)
                moved_ml = sum(
                    event.volume_ml
                    for event, _, alarmed in strokes
                    if not alarmed and event.purpose != "sound"
                )
                if moved_ml > BORE_ML or any(alarmed for *_, alarmed in strokes):
                    passed_ml.append(moved_ml)
            print(
                f"{sum(ml <= BORE_ML for ml in passed_ml):4} of {len(passed_ml):4} caught within {BORE_ML:g} mL: "
                f"{'the drain' if drain else 'a dosing pump'} with its {name} 10 % off "
                f"(at most {max(passed_ml):.2f} mL passed)",
                flush=True,
            )


def false_alarms(strokes):
    for name, changes in {"a bath at 25 C": {}, "a bath at 40 C": {"protocol.bath_c": 40}}.items():
        weighed, seed = [], 10_000
        while len(weighed) < strokes / 2:
            (world := world_for(seed := seed + 1, 40, changes)).run()
            weighed += [event.weighing for event in world.record.all(ev.Delivered) if event.weighing]
        alarms = [each.problem for each in weighed if each.problem]
        print(
            f"{len(alarms):4} false alarms in {len(weighed)} strokes, with {name}",
            *alarms[:3],
            sep="\n       ",
        )


def emulated_false_alarms(strokes):
    """Through the real drivers, with each dialect of balance in turn."""
    weighed, seed = [], 20_000
    while len(weighed) < strokes:
        settings = QUICK_CYCLES | {
            "seed": (seed := seed + 1),
            "emulator.balance": ("mt-sics", "sbi")[seed % 2],
        }
        with TemporaryDirectory() as name:
            scenario = load_scenario("overnight", CHEAP_SENSOR | settings)
            with emulating(scenario, Path(name) / "emulator", 100_000) as emulation:
                run = start_run(load_scenario(emulation.scenario_file), Path(name) / "run")
        weighed += [event.weighing for event in run.all(ev.Delivered) if event.weighing]
    alarms = [each.problem for each in weighed if each.problem]
    print(
        f"{len(alarms):4} false alarms in {len(weighed)} strokes, through the emulators",
        *alarms[:3],
        sep="\n       ",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--strokes", type=int, default=20_000)
    parser.add_argument("--emulated-strokes", type=int, default=3000)
    arguments = parser.parse_args()
    single_strokes(arguments.trials)
    wrong_bores(arguments.trials)
    false_alarms(arguments.strokes)
    emulated_false_alarms(arguments.emulated_strokes)


if __name__ == "__main__":
    main()
