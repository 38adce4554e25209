"""The logged runs of Fukui et al. (2024), and the same blends on the twin."""

import numpy as np
from scipy.stats import spearmanr

from aromatwin.control.evidence import Evidence, Reading
from aromatwin.control.features import extract
from aromatwin.control.strategies.distance import objective
from aromatwin.devices.interfaces import Task
from aromatwin.lab.rig.twin import build_twin
from aromatwin.lab.scenario.load import load_scenario
from support.bench import ask, record, switch_on
from support.calibration import read_blends

LOGS = "ternary", "mirin", "ponzu"


def read_log(data, name):
    """The blends, with the liquids in the order of the scenario of that name, and their measured distances."""
    rows = np.loadtxt(data / "dopbo" / f"{name}.csv", delimiter=",", skiprows=1, encoding="utf-8-sig")
    return rows[:, 3:0:-1] if name == "ternary" else rows[:, 1:4], rows[:, 4]


def twin_distances(name, blends, seed, changes=None):
    """The paper's distance of each blend, and that of a second reading of the target."""
    scenario = load_scenario(name, {"seed": seed, **(changes or {})})
    twin, liquids = switch_on(build_twin(scenario), scenario.pot.start_ml), list(scenario.liquids)
    targets = []
    for _ in range(2):
        ask(twin, Task.PRESENT_TARGET, volume_ml=4)
        targets.append(Reading(extract(record(twin)), 0.0, None))
    known = [scenario.in_order(blend) for blend in scenario.search.known_blends]
    shares = np.vstack([known, blends])
    recordings = read_blends(twin, shares, liquids)
    readings = [Reading(extract(each), 0.0, blend) for each, blend in zip(recordings, shares, strict=True)]
    found = objective(Evidence(readings, targets[:1], len(liquids)))
    sizes = np.std([reading.features for reading in readings], axis=0)
    gaps = ((targets[0].features - targets[1].features) / sizes)[list(found.channels)]
    return found.values[len(known) :], float(np.linalg.norm(gaps))


def rank_correlation(one, other):
    return float(spearmanr(one, other).statistic)
