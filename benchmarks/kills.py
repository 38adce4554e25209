"""Kill `run` and `resume` at random instants against `emulate`, and audit each journal by truth.json.

Half the kills aim at a stroke, a tenth at start-up, and the rest anywhere. After half of them, only
journal.sqlite is kept. The rigs run side by side.
Exits with 1 if anything is wrong.
Run: python benchmarks/kills.py [--kills 200] [--rigs 6] [--seed 0]
"""

import argparse
import itertools
import json
import random
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomli_w

from aromatwin.control import events as ev
from aromatwin.lab.runs.record import read_run
from aromatwin.lab.scenario.documents import changed

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.emulation import (
    DEADLINE_S,
    audit,
    command,
    emulator,
    journalled,
    options,
    read_truth,
    until,
)

SLOW = {"pumps.rate_ml_per_min": 0.2}
"""Strokes then outlast the process that began them, so that a resume finds them running or cut off."""
QUEUE = {
    "targets": [
        {"name": "first", "blend": {"octanol": 0.2, "ipa": 0.6, "methanol": 0.2}},
        {"name": "second", "blend": {"octanol": 0.3, "ipa": 0.2, "methanol": 0.5}},
    ],
    "selector.positions": 6,
    "balance.error_mg": 10,
    "pot.start_ml": {"octanol": 0.8, "ipa": 0.8, "methanol": 2.4},
    "liquids": {"octanol": "1-octanol", "ipa": "2-propanol", "methanol": "methanol"},
}
"""A whole scenario, with free moves. The other rigs change `ternary`."""
UPSETS = [
    {"kind": "stuck", "reading": 2, "duration_s": 300},
    {"kind": "wrong_position", "reading": 4},
    {"kind": "unstable", "reading": 5, "duration_s": 300},
]
RIGS = (
    (1000, {}),
    (300, QUEUE | {"twin.faults": UPSETS}),
    (300, {"emulator.pumps": "harvard", "emulator.sensor": "csv", "emulator.tcp": True}),
    (100, SLOW | {"emulator.tcp": True}),
    (100, SLOW | {"emulator.pumps": "harvard"}),
    (300, QUEUE | {"emulator.pumps": "harvard", "emulator.balance": "sbi", "emulator.tcp": True}),
)
PUMPS = ("pumps.octanol", "pumps.ipa", "pumps.methanol", "drain")
WATCHDOG_S = 3


def await_instant(process, folder, speed, rate_ml_per_min, rng):
    """Returns when it is time to kill, or when the process has ended."""
    before, aim = len(journalled(folder)), rng.random()

    def since(kind):
        return [json.loads(body) for name, body in journalled(folder)[before:] if name == kind]

    if aim < 0.1:
        time.sleep(rng.uniform(0, 1.5))
    elif aim < 0.6:
        number = rng.randint(1, 2)
        if until(lambda: len(since("Armed")) >= number, process):
            stroke_s = since("Armed")[-1]["volume_ml"] / rate_ml_per_min * 60 / speed
            # Now and then at once, to land between the journal's entry and the start command.
            time.sleep(stroke_s * max(rng.uniform(-0.2, 1), 0))
    elif until(lambda: since("Opened"), process):
        time.sleep(rng.uniform(0, 1000 / speed if speed > 100 else 5))


def blend(folder, rig, seed, most_kills, tally):
    """One run to its end. Returns what is wrong with it."""
    (speed, settings), rng = rig, random.Random(seed)
    out, log, problems, kept = folder / "run", folder / "run.log", [], []
    harvard = settings.get("emulator.pumps") == "harvard"
    watchdogs = {} if harvard or speed > 100 else {f"devices.{pump}.watchdog_s": WATCHDOG_S for pump in PUMPS}
    source, settings = "ternary", settings | {"seed": seed}
    if "targets" in settings:
        (source := folder / "queue.toml").write_text(tomli_w.dumps(changed({}, settings)), encoding="utf-8")
    with emulator(folder / "emulator", speed, settings if source == "ternary" else {}, source) as scenario:
        for kills in itertools.count():
            start = ("run", scenario, "--out", out, *options(watchdogs))
            with command(
                *(("resume", out) if (out / "journal.sqlite").exists() else start), log=log
            ) as process:
                if kills < most_kills:
                    await_instant(process, out, speed, settings.get("pumps.rate_ml_per_min", 5), rng)
                else:
                    process.wait(5 * DEADLINE_S)
                if process.poll() is not None:
                    break
            if rng.random() < 0.5:
                tally["kills that kept only journal.sqlite"] += 1
                for beside in out.glob("journal.sqlite-*"):
                    beside.unlink()
            events = journalled(out)
            if events[: len(kept)] != kept:
                problems.append("The journal lost events that it had held.")
            stage = "in start-up" if len(events) == len(kept) else "elsewhere"
            if len(events) > len(kept) and events[-1][0] in ("Armed", "Sniffing"):
                stage = "in a stroke" if events[-1][0] == "Armed" else "in a reading"
            tally.update(["kills", f"kills {stage}"])
            kept = events
            if watchdogs and stage == "in a stroke" and rng.random() < 0.5:
                time.sleep(WATCHDOG_S)

    run, truth = read_run(out), read_truth(folder / "emulator")
    if process.returncode or not run.finished or truth["running"]:
        problems.append(
            f"It ended with status {process.returncode} as {run.ended}; {truth['running']} ran on."
        )
    announced = re.findall(r"reading (\d+): ", log.read_text(encoding="utf-8"))
    if len(set(announced)) < len(announced) or not set(map(int, announced)) <= {
        e.reading for e in run.all(ev.Measured)
    }:
        problems.append(f"The readings announced, {announced}, are not all in the journal.")
    tally.update(["runs", f"runs ending {run.ended and run.ended.outcome}"])
    tally["strokes"] += len(truth["strokes"])
    tally["strokes cut off by a watchdog"] += sum(
        stroke["ending"] == "stopped" for stroke in truth["strokes"]
    )
    tally["strokes read by the operator"] += sum(not event.counted for event in run.all(ev.Delivered))
    tally["targets of queues"] += len(run.all(ev.Concluded))
    tally["strokes weighed"] += sum(bool(event.weighing) for event in run.all(ev.Delivered))
    tally["readings"] += len(run.measured)
    return problems + audit(run, truth)


def punish(rig, kills, seeds):
    """Run after run on one rig, until it has had its share of the kills."""
    tally = Counter()
    while tally["kills"] < kills:
        folder, seed = Path(tempfile.mkdtemp(prefix="aromatwin-kills-")), next(seeds)
        problems = blend(folder, rig, seed, kills - tally["kills"], tally)
        tally["problems"] += len(problems)
        print(
            f"seed {seed}: {tally['kills']} of {kills} kills on this rig", *problems, sep="\n  ", flush=True
        )
        if problems:
            print(f"  Kept in {folder}")
        else:
            shutil.rmtree(folder)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--rigs", type=int, default=len(RIGS), choices=range(1, len(RIGS) + 1))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    count, tally = arguments.rigs, Counter()
    shares = [len(range(place, arguments.kills, count)) for place in range(count)]
    seeds = [itertools.count(arguments.seed + place, count) for place in range(count)]
    with ThreadPoolExecutor(count) as pool:
        for own in pool.map(punish, RIGS, shares, seeds):
            tally.update(own)
    for name, total in sorted(tally.items()):
        print(f"{total:6}  {name}")
    sys.exit(bool(tally["problems"]))


if __name__ == "__main__":
    main()
