from dataclasses import replace

import numpy as np
import pytest

from aromatwin.design.library import Library
from aromatwin.design.panel import Panel
from aromatwin.design.recipes import blend
from aromatwin.design.spectra import MZ
from support.odorants import FAMILY, RATED, SCORES, SMILES

pytest.importorskip("rdkit")
from aromatwin.design.evaluation import evaluate
from aromatwin.design.regression import fit_ratings, squared_distances
from aromatwin.design.training import train_default

UNRATED = [name for name in SMILES if name not in RATED and name[-1].isdigit()]


def test_unrated_molecules_get_their_family_s_scores(library, model):
    scores = model.predict(library.spectra_of(map(library.find, UNRATED)))
    assert np.abs(scores - [SCORES[FAMILY[name]] for name in UNRATED]).mean() < 2


def test_a_blend_scores_between_its_parts(library, model):
    half = blend(library, {"methyl ester 5": 1, "thiol 5": 1}).spectrum(library)
    assert model.predict(half[None])[0] == pytest.approx(np.add(SCORES["ester"], SCORES["sulfur"]) / 2, abs=4)


def test_height_and_precision_of_a_spectrum_do_not_matter(library, model):
    spectra = library.spectra_of(library.odorants[:5])
    assert model.predict(999 * spectra.astype(np.float32)) == pytest.approx(model.predict(spectra), abs=0.02)


def test_a_strange_spectrum_is_less_certain(library, model):
    assert (
        model.uncertainty(1.0 * (MZ[None] == 250)).mean()
        > 1.2 * model.uncertainty(library.spectra_of(library.odorants)).mean()
    )


def test_rated_samples_need_no_structure(store):
    """Every sulfur compound loses its structure, so that only spectra can say what smells of garlic."""
    molecules = [replace(one, smiles="") if "S" in one.smiles else one for one in store.library.molecules]
    library = Library(molecules, store.library.spectra, store.library.owners)
    spectra = library.spectra_of(library.find(name) for name in UNRATED if FAMILY[name] == "sulfur")
    assert train_default(library, store.panel).predict(spectra)[:, 3].mean() > 25


def test_the_regression_s_leave_one_out_is_not_its_fit():
    random = np.random.default_rng(0)
    noise, points = random.normal(size=(2, 100, 3))
    gram = np.exp(-4 * squared_distances(points, points))
    fit = fit_ratings(gram, noise)
    assert np.corrcoef((gram @ fit.weights).ravel(), noise.ravel())[0, 1] > 0.4
    assert np.corrcoef(fit.left_out.ravel(), noise.ravel())[0, 1] < 0.15


def test_cross_validation_agrees_with_the_definitions(store):
    found = evaluate(store.library, store.panel, ["default", "extra-trees", "mean"], folds=3)
    ours = found.scores["default"]
    assert ours.r["fruit"] == pytest.approx(np.corrcoef(found.rated[:, 1], ours.predicted[:, 1])[0, 1])
    assert ours.mean_r == pytest.approx(np.mean(list(ours.r.values())))
    assert min(ours.mean_r, found.scores["extra-trees"].mean_r) > 0.9
    assert found.scores["mean"].mean_r < 0 < 0.6 < found.scores["mean"].pooled_r


@pytest.mark.parametrize("name", ["default", "default-known"])
def test_a_molecule_s_rating_does_not_reach_its_own_prediction(store, name):
    scores = store.panel.scores.copy()
    scores[0] += 50
    changed = Panel("changed", store.panel.descriptors, store.panel.keys, scores)
    before, after = (
        evaluate(store.library, one, [name], folds=2).scores[name].predicted for one in (store.panel, changed)
    )
    assert np.array_equal(before[0], after[0])
    assert not np.array_equal(before, after)
