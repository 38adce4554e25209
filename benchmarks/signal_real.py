"""`signal` on real readings of known blends, beside cross-validated partial least squares.

    python benchmarks/signal_real.py DATA_FOLDER [--draws 30]

Near-infrared spectra of 19 blends of ethanol, water and 2-propanol at five temperatures (Wülfert, Kok and Smilde,
Anal. Chem. 70, 1761, 1998), and SmellNet's metal-oxide readings (Feng et al., arXiv:2506.00239). Each recipe is
the target in turn, and is withheld. It needs scikit-learn.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from signal_common import FIRST_SEED
from sklearn.cross_decomposition import PLSRegression

from aromatwin.control.lattice import onto_simplex

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.nir import nir_trials, signal_estimate
from support.smellnet import binary_series, held_out


def pls(trial):
    """With the number of components that leave-one-out prefers."""
    spectra, blends = trial.spectra, trial.blends
    most = min(len(blends) - 2, 8)

    def predictions(rows, spectrum):
        model = PLSRegression(most, scale=False).fit(spectra[rows], blends[rows])
        by_component = model.transform(spectrum[None])[0][:, None] * model.y_loadings_.T
        return blends[rows].mean(axis=0) + np.cumsum(by_component, axis=0)

    rows = np.arange(len(blends))
    errors = sum(((predictions(rows != row, spectra[row]) - blends[row]) ** 2).sum(axis=1) for row in rows)
    return onto_simplex(predictions(rows >= 0, trial.target)[errors.argmin()])


def spectra(folder, draws, first_seed, baseline=True):
    print("| Readings | Temperatures | Error | PLS | Held | Width |")
    kinds = [("One", False, False), ("Mixed", True, False), ("Mixed, logged", True, True)]
    for readings in (6, 18, 90):
        for label, mixed, told in kinds[readings == 90 :]:
            trials = [
                t for seed in range(draws) for t in nir_trials(folder, readings, mixed, first_seed + seed)
            ]
            truth, found = np.array([t.recipe for t in trials]), [signal_estimate(t, told) for t in trials]
            low, high = np.array([best.intervals for best in found]).transpose(2, 0, 1)
            answers = [best.composition for best in found], [pls(t) if baseline else t.recipe for t in trials]
            errors = (np.median(np.linalg.norm(each - truth, axis=1)) for each in answers)
            held = np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9))
            print(
                "| {} | {} | {:.4f} | {:.4f} | {:.0%} | {:.3f} |".format(
                    readings, label, *errors, held, np.median(high - low)
                ),
                flush=True,
            )


def smellnet(folder):
    series = binary_series(folder / "enose" / "smellnet-mixtures").values()
    for strategy in ("dopbo", "signal"):
        found = [pair for one in series for pair in held_out(*one, strategy)]
        errors = [abs(best.composition[0] - true) for true, best in found]
        print(f"SmellNet, {strategy}: mean error {np.mean(errors):.3f}, median {np.median(errors):.3f}")
    held = [best.intervals[0, 0] <= true <= best.intervals[0, 1] for true, best in found]
    width = np.median([np.ptp(best.intervals[0]) for _, best in found])
    print(
        f"SmellNet: {len(found)} targets; signal's intervals hold {np.mean(held):.0%}, and are {width:.2f} wide"
    )
    print(f"SmellNet, always one half: mean error {np.mean([abs(true - 0.5) for true, _ in found]):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--draws", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    given = parser.parse_args()
    spectra(given.data, given.draws, given.first_seed)
    smellnet(given.data)


if __name__ == "__main__":
    main()
