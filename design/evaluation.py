"""Cross-validation split by molecule, beside three baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aromatwin.common.errors import UserError
from aromatwin.design.library import Library
from aromatwin.design.models import Model
from aromatwin.design.panel import Panel
from aromatwin.design.paper.ridge import paper_ridge
from aromatwin.design.spectra import Array, Indices, Progress, quietly
from aromatwin.design.training import train_default

MODELS = {
    "default": "the tested molecules are also withheld from the library",
    "default-known": "the tested molecules are in the library, unrated, as a recipe's ingredients are",
    "paper": "the paper's network, on m/z 51-262",
    "ridge": "ridge regression on the same input as the paper's network",
    "extra-trees": "on square-root intensities",
    "mean": "each descriptor's mean over the training folds",
}

Guess = tuple[Array, Array | None]
"""Scores, and their standard deviations if the model gives any."""


@dataclass(frozen=True, eq=False)
class Score:
    """A correlation is None where the ratings or the predictions do not vary."""

    r: dict[str, float | None]
    """For each descriptor, over the molecules of all folds."""
    mean_r: float | None
    pooled_r: float | None
    """Over all descriptors at once, which mostly rewards knowing their means."""
    best_fold_pooled_r: float | None
    rmse: float
    coverage_90: float | None
    """The share of ratings within 1.645 standard deviations of their prediction."""
    predicted: Array


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The ratings, molecules x descriptors, and each model's score by its name."""

    rated: Array
    scores: dict[str, Score]


def evaluate(
    library: Library,
    panel: Panel,
    models: Sequence[str] = tuple(MODELS),
    folds: int = 12,
    seed: int = 0,
    progress: Progress = quietly,
) -> Evaluation:
    """Each fold's model is trained afresh, from a panel that lacks the fold's molecules.

    Args:
        library: Gives the spectra. Only rated molecules that have one are tested.
        panel: The ratings.
        models: Names from `MODELS`. All get the same folds.
        folds: How many parts the molecules are split into.
        seed: Fixes the split and the training.
        progress: Told the trainings that are done, and their total.

    Raises:
        UserError: A name is unknown, or too few molecules have a spectrum.
    """
    if unknown := [name for name in models if name not in MODELS]:
        raise UserError(f"There is no model named '{unknown[0]}'. Choose among {', '.join(MODELS)}.")
    rows, spectra = panel.with_spectra(library)
    if len(rows) < max(folds, 12):
        raise UserError(
            f"Only {len(rows)} molecules of {panel.name} have a spectrum, too few for {folds} folds. "
            "Add spectra with --spectra."
        )
    fold_of = np.random.default_rng(seed).permutation(len(rows)) % folds
    order = np.argsort(np.argsort(fold_of, kind="stable"))
    scores = {}
    for number, name in enumerate(models):
        guess, guesses = _guesser(name, library, seed), []
        for fold in range(folds):
            tested = rows[fold_of == fold]
            training = panel.rows(np.setdiff1d(np.arange(len(panel.keys)), tested))
            guesses.append(guess(training, [panel.keys[row] for row in tested], spectra[fold_of == fold]))
            progress(number * folds + fold + 1, len(models) * folds)
        predicted = np.vstack([mean for mean, _ in guesses])[order]
        deviations = [deviation for _, deviation in guesses if deviation is not None]
        deviation = np.vstack(deviations)[order] if deviations else None
        scores[name] = _score(panel.descriptors, panel.scores[rows], predicted, deviation, fold_of)
    return Evaluation(panel.scores[rows], scores)


def _guesser(name: str, library: Library, seed: int) -> Callable[[Panel, list[str], Array], Guess]:
    def asked(model: Model, spectra: Array) -> Guess:
        return model.predict(spectra), model.uncertainty(spectra)

    match name:
        case "default":
            return lambda panel, tested, spectra: asked(
                train_default(library.without(tested), panel, seed), spectra
            )
        case "default-known":
            return lambda panel, _, spectra: asked(train_default(library, panel, seed), spectra)
        case "paper":
            from aromatwin.design.paper.model import pretrain_encoder, train_paper

            # The spectral autoencoder sees no rating, so one serves every fold, as in the paper.
            autoencoder = pretrain_encoder(library, seed)
            return lambda panel, _, spectra: asked(
                train_paper(library, panel, seed, encoder=autoencoder), spectra
            )
        case "ridge":
            return lambda panel, _, spectra: (paper_ridge(library, panel)(spectra), None)
        case "extra-trees":
            return lambda panel, _, spectra: (extra_trees(library, panel, seed)(spectra), None)
    return lambda panel, _, spectra: (np.tile(panel.scores.mean(axis=0), (len(spectra), 1)), None)


def extra_trees(library: Library, panel: Panel, seed: int = 0) -> Callable[[Array], Array]:
    """The baseline, as a function from spectra with a base peak of 1 to scores."""
    from sklearn.ensemble import ExtraTreesRegressor

    rows, spectra = panel.with_spectra(library)
    mean, spread = panel.scores.mean(axis=0), np.maximum(panel.scores.std(axis=0), 1e-9)
    trees = ExtraTreesRegressor(300, min_samples_leaf=2, max_features=0.3, random_state=seed)
    standard = (panel.scores[rows] - mean) / spread
    trees.fit(np.sqrt(spectra), standard if len(mean) > 1 else standard.ravel())
    return lambda asked: np.asarray(trees.predict(np.sqrt(asked)).reshape(len(asked), -1) * spread + mean)


def _score(
    descriptors: Sequence[str], rated: Array, predicted: Array, deviation: Array | None, fold_of: Indices
) -> Score:
    each = {name: _r(rated[:, column], predicted[:, column]) for column, name in enumerate(descriptors)}
    defined = [r for r in each.values() if r is not None]
    by_fold = [_r(rated[fold_of == fold], predicted[fold_of == fold]) for fold in np.unique(fold_of)]
    errors = np.abs(rated - predicted)
    return Score(
        r=each,
        mean_r=float(np.mean(defined)) if defined else None,
        pooled_r=_r(rated, predicted),
        best_fold_pooled_r=max((r for r in by_fold if r is not None), default=None),
        rmse=float(np.sqrt((errors**2).mean())),
        coverage_90=None if deviation is None else float((errors <= 1.645 * deviation).mean()),
        predicted=predicted,
    )


def _r(rated: Array, predicted: Array) -> float | None:
    if not (np.ptp(rated) and np.ptp(predicted)):
        return None
    return float(np.corrcoef(rated.ravel(), predicted.ravel())[0, 1])
