from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import check_grad

from aromatwin.design.formula_tables import typed_formula
from aromatwin.design.materials import Materials
from aromatwin.design.smell import mixture_training
from aromatwin.design.smell.evidence import Ratings
from aromatwin.design.smell.headspace import Blends, blends_of
from aromatwin.design.smell.impressions import FormulaModel
from aromatwin.design.smell.training import train_scorer
from aromatwin.design.smell.words import profile_word
from support.odorants import FAMILY, RATED, SMILES, log_threshold_ppm, profile


@pytest.fixture
def typed(library):
    return lambda text: typed_formula(text, Materials(library, print))


@pytest.fixture
def smell(model, typed):
    return lambda *texts: model.formulas.predict(list(map(typed, texts)))


def test_the_headspace_follows_raoult_and_never_passes_saturation(model, typed):
    texts = "ethyl butyrate=1", "ethyl butyrate=132, DEP=198", "d-limonene=1", "d-limonene=1, water=20"
    molecules, blends = blends_of(list(map(typed, texts)))
    found = 10 ** model.formulas.nose.parts(molecules).volatility.log_concentrations(blends)
    # 2 kPa of 116 g/mol at 25 C is 94 mg/L, and half as much at a mole fraction of a half.
    assert found[0, 0] == pytest.approx(94_000, rel=0.4)
    assert found[1, 1] / found[0, 0] == pytest.approx(0.5, abs=0.03)
    assert found[3, 1] == pytest.approx(found[2, 0])


def test_thresholds_of_unmeasured_molecules_follow_their_family(model, library):
    names = [name for name in SMILES if name not in RATED and name[-1].isdigit()]
    nose = model.formulas.nose
    found = nose.potency.threshold_ppm(
        nose.catalogue.of([library.find(name) for name in names]), nose.catalogue
    )
    assert np.abs(np.log10(found) - list(map(log_threshold_ppm, names))).mean() < 0.4


def test_a_potent_trace_is_smelt_more_than_a_weak_one(smell):
    found = smell(*(f"isoamyl acetate=999, {name}=1" for name in ("thiol 4", "1-octanol")))
    assert found.weights[0, 1] > 1.5 * found.weights[1, 1]
    assert found.profile[0, 3] > found.profile[1, 3] + 0.5


def test_dilution_weakens_to_nothing(smell):
    found = smell(*(f"hexanal={share}, triacetin=1" for share in (1, 1e-2, 1e-4, 1e-12)), "triacetin=1")
    assert (np.diff(found.scores[:, 0]) < 0).all()
    assert found.profile[-2:].max() < 0.15 < 1.5 < found.profile[0].max()


def test_a_prediction_depends_only_on_what_is_in_the_vial(smell):
    alone = smell("hexanal 10% in DEP=1, citral=1")
    among = smell(
        "geraniol=1, vanillin=2, thiol 3=1, ethanol=9", "citral=10, DEP=9, hexanal=0.5, hexanal=0.5"
    )
    assert among.profile[1] == pytest.approx(alone.profile[0], abs=1e-4)
    assert among.scores[1] == pytest.approx(alone.scores[0], abs=1e-3)


def test_mixtures_of_molecules_that_no_panel_smelt(smell):
    pairs = [
        ("methyl ester 5", "aldehyde 7"),
        ("hexyl acetate", "sulfide 3"),
        ("secondary alcohol 4", "aldehyde 9"),
    ]
    found = smell(*(f"{one} 1% in DEP=1, {other} 1% in DEP=1" for one, other in pairs)).profile
    truth = [profile([(one, 0.01), (other, 0.01)]) for one, other in pairs]
    assert np.corrcoef(found.ravel(), np.ravel(truth))[0, 1] > 0.8


def test_a_structure_that_no_list_holds(model, library):
    formulas = [typed_formula(f"{text}=1", Materials(library, print)) for text in ("CCC(C)CCCS", "thiol 7")]
    assert formulas[0].materials[0].molecule.inchikey not in model.formulas.nose.catalogue.inchikeys
    new, known = model.formulas.predict(formulas).profile
    assert (new.argmax(), np.corrcoef(new, known)[0, 1] > 0.9) == (3, True)


def test_a_panel_s_change_with_concentration_is_learnt(model, typed):
    samples = [(name, power) for name in RATED[:60:3] for power in (-5, -3, -1) if name != "propylene glycol"]
    formulas = [typed(f"{name}={10.0**power}, DEP=1") for name, power in samples]
    scores = np.array([[6 + power, FAMILY[name] == "ester"] for name, power in samples], float)
    scores[::4, 1] = np.nan
    scorer, left_out = train_scorer(model.formulas.nose, Ratings("mine", ["a", "b"], formulas, scores), False)
    found = FormulaModel(model.formulas.nose, scorer).predict(
        [typed(f"hexyl acetate={s}, DEP=1") for s in (1e-4, 1e-2)]
    )
    assert found.scores[1, 0] - found.scores[0, 0] == pytest.approx(2, abs=0.6)
    assert left_out[::4, 1] == pytest.approx(
        [float(FAMILY[name] == "ester") for name, _ in samples[::4]], abs=0.35
    )


def test_the_gradient_of_the_marginal_likelihood():
    random = np.random.default_rng(0)
    places, points = (
        np.array([random.choice(5, 2, replace=False) for _ in range(12)]),
        random.normal(size=(5, 9)),
    )
    strengths = random.normal(size=places.shape)
    strengths[:4, 1] = -99
    problem = mixture_training.TrainingSet(
        Blends(places, np.ones(places.shape)),
        strengths,
        np.corrcoef(points),
        *(random.normal(size=n) for n in (5, (5, 3), (12, 3))),
    )
    start = random.normal(0.5, 0.2, 14)
    assert (
        check_grad(lambda point: problem.cost(point)[0], lambda point: problem.cost(point)[1], start) < 1e-5
    )


def test_a_spectrum_gets_a_profile_too(model, library):
    ester, thiol = model.profile(library.spectra_of(map(library.find, ["methyl ester 5", "sulfide 3"])))
    assert [model.formulas.words[one.argmax()] for one in (ester, thiol)] == ["fruity", "garlic.onion"]
    assert replace(model, formulas=None).profile(library.spectra[:1]) is None


def test_a_small_panel_s_words_are_understood_by_their_names(model, typed):
    """Its samples hold no sulfur compound, so only the name can say that one smells of onion."""
    formulas = [
        typed(f"{name}=1") for name in ("hexanal", "ethyl butyrate", "1-hexanol", "citral", "geraniol")
    ]
    scores = np.repeat([[1.0], [2], [1], [3], [2]], 2, axis=1)
    scorer = train_scorer(model.formulas.nose, Ratings("mine", ["onion", "xyz"], formulas, scores), False)[0]
    named, nameless = FormulaModel(model.formulas.nose, scorer).predict([typed("sulfide 3=1")]).scores[0]
    assert named > nameless + 0.3


@pytest.mark.parametrize(
    ("descriptor", "word"),
    [
        ("Fruit", "fruity"),
        ("nut-like", "nutty"),
        ("smokey", "smoky"),
        ("creamy", "dairy"),
        ("not sweet", None),
    ],
)
def test_other_panels_words(descriptor, word):
    assert profile_word(descriptor, ["fruity", "nutty", "smoky", "dairy", "sweet"]) == word
