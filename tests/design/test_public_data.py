from dataclasses import replace

import numpy as np
import pytest

from aromatwin.design import facts
from aromatwin.design.decomposition import decompose
from aromatwin.design.formula_tables import typed_formula
from aromatwin.design.materials import Materials
from aromatwin.design.public_data import upstream
from aromatwin.design.recipes import APPLE, blend
from aromatwin.design.smell.headspace import blends_of
from aromatwin.design.spectra import MZ


@pytest.fixture(scope="module")
def public(shared_data):
    pytest.importorskip("rdkit")
    from aromatwin.design.public_data.building import build_store

    return build_store(shared_data).store


def test_the_pinned_checksums(shared_data):
    assert [upstream.checksum(source, shared_data) for source in upstream.SOURCES] == [
        one.sha256 for one in upstream.SOURCES
    ]


@pytest.mark.parametrize(
    ("name", "base_peaks"), [("isoamyl acetate", [43]), ("121-33-5", [151, 152]), ("citral", [41, 69])]
)
def test_everyday_names_lead_to_textbook_spectra(public, name, base_peaks):
    assert MZ[public.library.spectra_of([public.library.find(name)]).argmax()] in base_peaks


def test_the_apple_is_decomposed(public):
    spectrum = blend(public.library, APPLE).spectrum(public.library) * np.random.default_rng(0).normal(
        1, 0.02, MZ.size
    )
    assert {one.key for one in decompose(spectrum, public.library).recipe.molecules} >= {
        public.library.find(name).key for name in APPLE
    }


def test_the_default_model_beats_extra_trees_on_a_withheld_quarter(public):
    from aromatwin.design.evaluation import extra_trees
    from aromatwin.design.training import train_default

    rows, spectra = public.panel.with_spectra(public.library)
    tested = rows[::4]
    library = public.library.without(public.panel.keys[row] for row in tested)
    panel = public.panel.rows(np.setdiff1d(np.arange(len(public.panel.keys)), tested))
    model = train_default(library, panel)
    predicted, rated = model.predict(spectra[::4]), public.panel.scores[tested]
    ours, trees = (
        np.corrcoef(guess.T, rated.T).diagonal(21).mean()
        for guess in (predicted, extra_trees(library, panel)(spectra[::4]))
    )
    assert ours > trees + 0.02
    assert 0.85 < (np.abs(predicted - rated) < 1.645 * model.uncertainty(spectra[::4])).mean() < 0.97


@pytest.fixture(scope="module")
def nose_and_withheld(public):
    """Trained without every fifth mixture."""
    from aromatwin.design.smell.catalogue import build_catalogue
    from aromatwin.design.smell.training import train_nose

    evidence, ratings = public.evidence, public.evidence.mixtures
    tested = np.flatnonzero([len(formula.materials) > 1 for formula in ratings.formulas])[::5]
    rest = replace(evidence, mixtures=ratings.rows(np.setdiff1d(np.arange(len(ratings.formulas)), tested)))
    return train_nose(build_catalogue(public.library.structures, evidence), rest), ratings.rows(tested)


def test_the_profile_of_withheld_mixtures(nose_and_withheld):
    nose, tested = nose_and_withheld
    molecules, blends = blends_of(tested.formulas)
    found = nose.smell(nose.parts(molecules), blends).ratings
    assert np.corrcoef(found[:, 2:], tested.scores[:, 2:]).diagonal(len(found)).mean() > 0.77


def test_a_hundredth_of_a_coffee_thiol_is_smelt_in_a_banana_ester(nose_and_withheld, public):
    nose, materials = nose_and_withheld[0], Materials(public.library, print)
    formulas = [
        typed_formula(f"isoamyl acetate=99, {name}=1", materials) for name in ("furfuryl mercaptan", "octane")
    ]
    molecules, blends = blends_of(formulas)
    thiol, alkane = nose.smell(nose.parts(molecules), blends).weights[:, 1]
    assert alkane < 0.1 < 0.15 < thiol


def test_everyday_flavourings_are_listed_and_restricted_ones_are_not_offered(public):
    library = public.library
    assert [one.names[0] for one in facts.flavourings() if not library.find(one.cas).listed] == []
    offered = {molecule.key for molecule in library.flavourings}
    numbers = "5146-66-7", "93-15-2", "110-86-1", "123-35-3", "140-67-0", "91-64-5", "2111-75-3", "71-43-2"
    assert offered.isdisjoint(library.find(cas).key for cas in numbers)


def test_a_list_s_misplaced_name_is_not_followed(public):
    """One list has dimethyl malonate under the name of the diethyl ester."""
    find = Materials(public.library, print).find
    assert [find(name).molecule.cas for name in ("diethyl malonate", "b-ionone", "isomenthone")] == [
        "105-53-3",
        "14901-07-6",
        "491-07-6",
    ]
