"""The paper's network beside ridge regression, on the same input and the same 12 folds.

python benchmarks/design_paper.py [SEED]
"""

import sys
import time

import numpy as np
from sklearn.linear_model import RidgeCV

from aromatwin.design.evaluation import evaluate
from aromatwin.design.paper.model import paper_input
from aromatwin.lab.designing.home import open_store


def mean_r(rated, predicted):
    return np.corrcoef(rated.T, predicted.T).diagonal(rated.shape[1]).mean()


def ridge_on_roots(inputs, rated, seed):
    """Not the paper's input, but the first thing that a chemometrician would try."""
    fold_of, predicted = np.random.default_rng(seed).permutation(len(rated)) % 12, np.zeros_like(rated)
    for tested in (fold_of == fold for fold in range(12)):
        ridge = RidgeCV(np.geomspace(0.01, 1000, 21)).fit(np.sqrt(inputs[~tested]), rated[~tested])
        predicted[tested] = ridge.predict(np.sqrt(inputs[tested]))
    return predicted


def main(seed=0):
    store, began = open_store(), time.process_time()
    found = evaluate(store.library, store.panel, ["paper", "ridge", "mean"], 12, seed)
    for name, score in found.scores.items():
        print(
            f"{name:6} mean r {score.mean_r:.3f}, RMS error {score.rmse:.2f}, pooled r {score.pooled_r:.3f}"
            f" (best fold {score.best_fold_pooled_r:.3f}), within the 90 % interval: {score.coverage_90}"
        )
    rated, paper, ridge = found.rated, found.scores["paper"], found.scores["ridge"]
    roots = ridge_on_roots(paper_input(store.panel.with_spectra(store.library)[1]).numpy(), rated, seed)
    print(f"Ridge on square roots: mean r {mean_r(rated, roots):.3f}, RMS error {np.std(roots - rated):.2f}")
    gains = [
        mean_r(rated[rows], paper.predicted[rows]) - mean_r(rated[rows], ridge.predicted[rows])
        for rows in np.random.default_rng(0).integers(len(rated), size=(1000, len(rated)))
    ]
    print(
        f"Gain in mean r over ridge, 95 % of resamples of the molecules: {np.quantile(gains, [0.025, 0.975])}"
    )
    print(f"Ahead on {sum(paper.r[name] > ridge.r[name] for name in paper.r)} of {len(paper.r)} descriptors")
    print(f"{time.process_time() - began:.0f} s of CPU")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
