"""How often five exposures are found in made-up logs of slow, coarse and drifting sensors with no valve column."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from aromatwin.recordings.logs import log_in
from aromatwin.recordings.table import Table

PEAKS = 5


def made_up(rng):
    """The times, the channels, and when each exposure began and ended. Three in ten are timed by hand."""
    step_s, sample_s = rng.choice([0.25, 0.5, 1, 2]), rng.choice([20, 30, 40, 60, 120])
    purge_s, baseline_s = sample_s * rng.choice([1, 1.5, 2, 3]), rng.choice([2, 10, 30, 60])
    time_s, by_hand = np.arange(0, baseline_s + PEAKS * (sample_s + purge_s), step_s), rng.random() < 0.3
    starts_s = (
        baseline_s + np.arange(PEAKS) * (sample_s + purge_s) + by_hand * rng.uniform(0, 0.2 * purge_s, PEAKS)
    )
    ends_s = starts_s + sample_s * (1 + by_hand * rng.uniform(-0.15, 0.15, PEAKS))
    shrinking, growing = rng.uniform(0.6, 0.9) ** np.arange(PEAKS), np.linspace(0.4, 1, PEAKS)
    strengths = rng.choice([shrinking, growing, rng.uniform(0.8, 1, PEAKS)])

    def lagged(values, lag_s):
        kept = np.exp(-step_s / lag_s)
        return lfilter([1 - kept], [1, -kept], values)

    valve = (time_s[:, None] >= starts_s) & (time_s[:, None] < ends_s)
    vapour = lagged(valve @ strengths, sample_s * rng.choice([0.02, 0.1, 0.3]))
    levels, slowness, drift = rng.choice([8, 30, 300]), rng.choice([0.05, 0.3, 1]), rng.choice([0, 0.3, 1])
    channels = []
    for number in range(rng.integers(3, 8)):
        response = lagged(vapour, slowness * sample_s * rng.uniform(0.5, 1.5))
        gain = rng.uniform(0.3, 1) if number < 2 or rng.random() < 0.7 else 0.02
        wander = lagged(lagged(rng.normal(size=len(time_s)), 2 * sample_s), sample_s)
        baseline = rng.uniform(-1, 0.3) * -np.expm1(-2 * time_s / time_s[-1]) + 0.3 * wander / np.ptp(wander)
        noise = rng.normal(0, rng.choice([0.003, 0.01, 0.03]), len(time_s))
        channels.append(
            80 + np.round(levels * (gain * response / np.ptp(response) + drift * baseline + noise))
        )
    return time_s, channels, np.column_stack([starts_s, ends_s])


def outcome(seed):
    time_s, channels, true_s = made_up(np.random.default_rng(seed))
    names = ("time (s)", *(f"ch{number + 1}" for number in range(len(channels))))
    log = log_in(Table(Path("made-up"), names, [time_s, *channels], range(len(time_s))))
    if not (found_s := log.recording.exposures_s):
        said = any("no clear exposure" in problem for problem in log.problems)
        return "none found, and listed as a problem" if said else "none found, and no problem listed"
    if len(found_s) != PEAKS:
        return "another number found"
    near = np.abs(found_s - true_s).max() < 0.3 * np.diff(true_s).mean()
    return "all found, every turn within 0.3 of an exposure" if near else "all found, some turn further off"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=300)
    for label, count in Counter(map(outcome, range(5000, 5000 + parser.parse_args().logs))).most_common():
        print(f"{count:5}  {label}")
