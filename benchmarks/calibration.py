"""How well, and how fast, `aromatwin calibrate` fits a sensor. Each test blend is kept from it entirely.

Hidden twins: 12 blends are recorded and calibrated on. A twin built from the calibration then predicts 20
other blends, read in among those 12 or ("later") over the 2.7 hours after them, while the sensor drifts on.
The repeatability comes from 300 readings of one blend, with no drift.
Ethanol in water (needs AROMATWIN_TEST_DATA): each concentration is predicted from the other five.
The correction's form was chosen on the odd-numbered repeats, so the even ones are also judged alone.
SmellNet and quartz crystals (likewise): steady levels of pairs of odorants, and of diluted alcohols,
by the calibration's own held-out blends.
The baseline in all is a linear regression of the features on the fractions.
Run: python benchmarks/calibration.py [NUMBER_OF_TWINS]
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from aromatwin.lab.calibration.calibrate import calibrate
from aromatwin.lab.calibration.sources import read_source
from aromatwin.twin.fitting.holdout import FOLDS
from support.calibration import ETHANOL_PERCENT, hidden_twin_trial, real_trials, regression, rms, write_levels
from support.smellnet import binary_series


def line(label, *cells):
    print(f"{label:26}" + "".join(f"{cell:>15}" for cell in cells))


def hidden_twins(count):
    line("Hidden twin", "error", "repeatability", "ratio (rms)", "regression", "ratio, later", "CPU s")
    for seed in range(2000, 2000 + count):
        with tempfile.TemporaryDirectory() as folder:
            trial = hidden_twin_trial(Path(folder), seed)
        with tempfile.TemporaryDirectory() as folder:
            later = hidden_twin_trial(Path(folder), seed, later=True)
        percent = [f"{np.median(each / trial.size):.2%}" for each in (trial.error, trial.repeatability)]
        ratios = [
            f"{rms((each / trial.repeatability).ravel()):.2f}"
            for each in (trial.error, trial.baseline, later.error)
        ]
        line(f"seed {seed}", *percent, *ratios, f"{trial.cpu_s:.1f}")


def ethanol_in_water(data):
    by_level = {}
    for level, percent in ETHANOL_PERCENT.items():
        with tempfile.TemporaryDirectory() as folder:
            verdict, trials = real_trials(Path(folder), data, level)
        by_level[f"{percent:g} % ethanol ({verdict})"] = trials
    for title, set_aside in (("Even repeats", True), ("All repeats", False)):
        line(
            title,
            "error",
            "repeatability",
            "median ratio",
            "regression",
            "rms ratio",
            "regression",
            "curve error",
            "regression",
            "curve repeat.",
            "features won",
        )
        for label, trials in by_level.items():
            report(label, [trials(set_aside=set_aside)])
        for label, corrected in (("all six", True), ("all six, films alone", False)):
            report(label, [trials(set_aside=set_aside, corrected=corrected) for trials in by_level.values()])


def report(label, trials):
    def pooled(trials, field):
        return rms([getattr(trial, field) / trial.size for trial in trials])

    features, curves = zip(*trials, strict=True)
    error, repeatability, baseline = (
        pooled(features, field) for field in ("error", "repeatability", "baseline")
    )
    line(
        label,
        *(f"{np.median(each):.1%}" for each in (error, repeatability)),
        *(f"{np.median(each / repeatability):.3f}" for each in (error, baseline)),
        *(f"{rms((each / repeatability).ravel()):.2f}" for each in (error, baseline)),
        *(f"{np.median(pooled(curves, field)):.1%}" for field in ("error", "baseline", "repeatability")),
        f"{(error < baseline).sum()} of {error.size}",
    )


def steady_trial(shares, levels, liquids):
    """The verdict, and the errors of the twin, of its films alone and of the regression.

    Each is an rms over a channel's standard deviation, as the median of the channels.
    """
    blends = np.column_stack([shares, 1 - shares])
    with tempfile.TemporaryDirectory() as folder:
        source = read_source(write_levels(Path(folder) / "levels.csv", blends, levels, liquids), None)
    done = calibrate(source)
    with patch("aromatwin.twin.fitting.holdout.learn_correction", return_value=None):
        films = calibrate(source)
    guesses = [np.array([each.signal[0] for each in fit.held_out]) for fit in (done, films)]
    guesses.append(np.empty_like(levels))
    for held in done.blends % FOLDS == np.arange(FOLDS)[:, None]:
        if held.any():
            guesses[-1][held] = regression(blends[~held], levels[~held], blends[held])
    return done.verdict.word, [np.median(rms(guess - levels) / levels.std(axis=0)) for guess in guesses]


def smellnet(data):
    line("SmellNet", "verdict", "twin", "films alone", "regression")
    for pair, (shares, levels) in binary_series(data / "enose/smellnet-mixtures").items():
        verdict, errors = steady_trial(shares, levels[:, :, 0], pair)
        line(" and ".join(pair), verdict, *(f"{error:.2f}" for error in errors))


def quartz_crystals(data):
    """Each of five files has 25 series of five dilutions, on two channels. Together they make one array."""
    files = sorted((data / "enose/qcm-alcohols").glob("*.csv"))
    shifts_hz = [np.loadtxt(file, delimiter=";", skiprows=1)[:, :10].reshape(25, 5, 2) for file in files]
    shares = np.array([0.201, 0.3, 0.4, 0.499, 0.6])
    errors = np.array([steady_trial(shares, each, ("alcohol", "air"))[1] for each in np.dstack(shifts_hz)])
    line("Quartz crystals", "series won", "twin", "films alone", "regression")
    won = f"{(errors[:, 0] < errors[:, 2]).sum()} of {len(errors)}"
    line("median", won, *(f"{error:.3f}" for error in np.median(errors, axis=0)))


if __name__ == "__main__":
    hidden_twins(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
    if shared := os.environ.get("AROMATWIN_TEST_DATA"):
        ethanol_in_water(Path(shared).resolve())
        smellnet(Path(shared).resolve())
        quartz_crystals(Path(shared).resolve())
