"""The experiments of Hasebe et al. (2022), redone on the public data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aromatwin.design.evaluation import Evaluation, evaluate
from aromatwin.design.library import Library
from aromatwin.design.panel import Panel
from aromatwin.design.paper.model import PaperModel, paper_input, train_paper
from aromatwin.design.paper.search import PaperDesign, descend, paper_search
from aromatwin.design.recipes import APPLE, Recipe, blend
from aromatwin.design.spectra import Array, Progress, quietly
from aromatwin.design.targets import DescriptorTarget

OTHERS_WEIGHT = {"fruit": 0.05, "sweet": 0.0}
"""The weight of the other descriptors in each of the paper's two apple experiments."""
COMPARED = ("paper", "ridge", "default", "extra-trees", "mean")


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Ten molecules on the first two principal components of the features."""

    paths: dict[str, Array]
    """By name, 2 x 2: the point of the molecule's spectrum, and the one searched from its ratings."""
    variance_shares: Array


@dataclass(frozen=True, eq=False)
class Experiments:
    """What the paper's figures show. Scores are on the panel's scale."""

    descriptors: list[str]
    folds: int
    evaluation: Evaluation
    feature_map: FeatureMap
    citral_to_vanillin: Array
    """101 x descriptors: the scores from 0 to 100 % of vanillin."""
    apple: Recipe
    apple_spectrum: Array
    """Over m/z 51-262."""
    designs: dict[str, PaperDesign]
    """By the descriptor that is tripled."""

    def apple_values(self, name: str) -> dict[str, Any]:
        """The outcome of tripling the descriptor `name`, as plain values."""
        design, place = self.designs[name], self.descriptors.index(name)
        keys = {molecule.key for molecule in design.recipe.molecules}
        return {
            "start": float(design.goal.start[place]),
            "wanted": float(design.goal.wanted[place]),
            "at_features": float(design.feature_scores[place]),
            "of_recipe": float(design.scores[place]),
            "recovery_error": design.recovery_error,
            "ingredients": len(design.recipe.molecules),
            "from_apple": len(keys & {molecule.key for molecule in self.apple.molecules}),
            "recipe": {molecule.name: fraction for molecule, fraction in design.recipe.items()},
        }


def redo_experiments(
    library: Library, panel: Panel, folds: int = 12, seed: int = 0, progress: Progress = quietly
) -> Experiments:
    """Train and cross-validate the paper's network, and search with it.

    Args:
        library: It must hold citral, vanillin and the parts of `recipes.APPLE`.
        panel: Ratings that include `fruit` and `sweet`.
        folds: Of the cross-validation, which is split by molecule.
        seed: Fixes every random choice.
        progress: Told the share of the work that is done.

    Raises:
        UserError: A molecule or descriptor is missing, or too few are rated.
    """
    apple, ends = blend(library, APPLE), library.spectra_of(map(library.find, ("citral", "vanillin")))
    model = train_paper(library, panel, seed, lambda done, total: progress(done / (total or 1), 5))
    evaluation = evaluate(
        library, panel, COMPARED, folds, seed, lambda done, total: progress(1 + 4 * done / (total or 1), 5)
    )
    shares = np.linspace(0, 1, 101)
    return Experiments(
        list(panel.descriptors),
        folds,
        evaluation,
        _feature_map(model, library, panel, seed),
        model.predict(np.column_stack([1 - shares, shares]) @ ends),
        apple,
        paper_input(apple.spectrum(library)).numpy(),
        {
            name: paper_search(
                model, library, [DescriptorTarget(name, 3, is_factor=True)], apple, hold=hold, seed=seed
            )
            for name, hold in OTHERS_WEIGHT.items()
        },
    )


def _feature_map(model: PaperModel, library: Library, panel: Panel, seed: int) -> FeatureMap:
    rows, spectra = panel.with_spectra(library)
    features = model.encoder(paper_input(spectra))
    centre = features.numpy().mean(axis=0)
    _, strengths, axes = np.linalg.svd(features.numpy() - centre, full_matrices=False)
    names, paths = {molecule.key: molecule.name for molecule in library.molecules}, {}
    for place in np.random.default_rng(seed).permutation(len(rows))[:10].tolist():
        found, _ = descend(model, features[place], panel.scores[rows[place]], np.ones(len(panel.descriptors)))
        ends = np.array([features[place].numpy(), found.numpy()])
        paths[names[panel.keys[rows[place]]]] = (ends - centre) @ axes[:2].T
    return FeatureMap(paths, (strengths**2 / (strengths**2).sum())[:2])
