import numpy as np
import pytest
from scipy.special import expit

from aromatwin.design.evaluation import evaluate
from aromatwin.design.model_files import load_model, save_model
from aromatwin.design.models import Scale
from aromatwin.design.recipes import APPLE, blend
from aromatwin.design.spectra import MZ
from aromatwin.design.targets import DescriptorTarget
from support.odorants import quicken_paper

torch = pytest.importorskip("torch")
from aromatwin.design.paper.model import PaperModel, paper_input, train_paper  # noqa: E402
from aromatwin.design.paper.search import paper_search, recover  # noqa: E402


@pytest.fixture(scope="module")
def paper(store):
    with pytest.MonkeyPatch.context() as patch:
        quicken_paper(patch)
        yield train_paper(store.library, store.panel)


def test_the_nine_layers_have_the_sizes_of_table_1(paper):
    layers = [layer for layer in [*paper.encoder, *paper.head] if isinstance(layer, torch.nn.Linear)]
    assert [layers[0].in_features, *(layer.out_features for layer in layers)] == [
        212,
        85,
        70,
        30,
        70,
        45,
        15,
        20,
        5,
    ]


def test_it_learns_and_is_stored_without_loss(paper, store, tmp_path):
    rows, spectra = store.panel.with_spectra(store.library)
    assert np.corrcoef(paper.predict(spectra)[:, 3], store.panel.scores[rows, 3])[0, 1] > 0.9
    save_model(paper, tmp_path / "paper.npz")
    assert np.array_equal(load_model(tmp_path / "paper.npz").predict(spectra), paper.predict(spectra))


def test_a_spectrum_is_recovered_from_its_features(paper, library, monkeypatch):
    monkeypatch.setattr("aromatwin.design.paper.search.RECOVERY_STEPS", 100_000)
    start, goal = paper_input(library.spectra_of(map(library.find, ["citral", "thiol 4"])))
    before = float(((paper.encoder(start) - paper.encoder(goal)) ** 2).sum())
    spectrum, error = recover(paper, paper.encoder(goal), start.numpy())
    after = float(((paper.encoder(torch.as_tensor(spectrum).float()) - paper.encoder(goal)) ** 2).sum())
    assert error == pytest.approx(after, rel=0.01)
    assert after < 0.2 * before


def test_the_descent_reaches_a_wish_and_the_recipe_is_scored_afresh(paper, library, monkeypatch):
    monkeypatch.setattr("aromatwin.design.paper.search.DESCENT_STEPS", 2_000)
    design = paper_search(
        paper, library, [DescriptorTarget("garlic", 25, False)], blend(library, APPLE), hold=0
    )
    assert design.feature_scores[3] == pytest.approx(25, abs=0.5)
    assert design.scores == pytest.approx(paper.predict(design.recipe.spectrum(library)[None])[0])
    assert design.scores[3] > design.goal.start[3]


def test_it_predicts_molecules_that_it_has_not_seen(store, monkeypatch):
    quicken_paper(monkeypatch)
    scores = evaluate(store.library, store.panel, ["paper", "ridge", "mean"], folds=2).scores
    assert max(scores["paper"].rmse, scores["ridge"].rmse) < 0.75 * scores["mean"].rmse


def test_weights_under_the_names_of_release_0_1_0_give_the_plain_forward_pass(store, library):
    random, sizes = np.random.default_rng(0), [212, 85, 70, 30, 70, 45, 15, 20, 5]
    names = ["0.0", "0.2", "1.0", "1.2", "1.4", "1.6", "1.8", "1.10"]
    spectra = library.spectra[:9].astype(float)
    arrays, values = {"error": np.ones(5)}, spectra[:, MZ >= 51] / spectra[:, MZ >= 51].max(axis=1)[:, None]
    for name, inputs, outputs in zip(names, sizes, sizes[1:], strict=False):
        weight, bias = random.normal(size=(outputs, inputs)), random.normal(size=outputs)
        arrays |= {f"{name}.weight": weight, f"{name}.bias": bias}
        values = expit(values @ weight.T + bias)
    model = PaperModel.from_arrays(Scale.of(store.panel), arrays)
    assert model.predict(spectra) == pytest.approx(values * store.panel.scores.max(), abs=1e-3)
