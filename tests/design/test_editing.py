import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aromatwin.common.errors import UserError
from aromatwin.design.editing.choice import ceiling, known_for_a_note, largest_dose, worth_trying
from aromatwin.design.editing.opinions import Opinions
from aromatwin.design.editing.search import edit
from aromatwin.design.formula_tables import typed_formula
from aromatwin.design.materials import Materials
from aromatwin.design.smell.headspace import blends_of
from aromatwin.design.targets import Limits, Supply, parse_targets
from support.odorants import FAMILY, RATED, UNLISTED

BASE = "isoamyl acetate=70, ethyl butyrate=25, geraniol=4.99, vanillin=0.01"


@pytest.fixture(scope="module")
def find(library):
    return Materials(library, print).find


@pytest.fixture(scope="module")
def edited(model, library):
    def call(wish, limits=None, base=BASE):
        targets = parse_targets(wish.split(), model.scale.descriptors, model.formulas.words)
        return edit(
            model.formulas, library, targets, base and typed_formula(base, Materials(library, print)), limits
        )

    return call


def shares(found):
    return {material.label: share for material, share in found.formula.items()}


@pytest.mark.parametrize("wish", ["green=2.5x", "garlic=12", "onion=0.8 grass=1.3x"])
def test_a_wish_is_met_with_listed_flavourings_and_the_base_stays(edited, model, wish):
    found = edited(wish)
    again = model.formulas.predict([found.formula])
    assert found.predicted == pytest.approx(np.r_[again.scores[0], again.profile[0]], abs=1e-3)
    assert not found.goal.missed(found.predicted)
    new = shares(found)
    assert sum(min(new[material.label], share) for material, share in found.base.items()) >= 0.7
    assert new["vanillin"] > 1e-5
    assert new.keys().isdisjoint([*UNLISTED, "pyridine"])


def test_wishing_for_no_change_gives_the_base_back(edited):
    found = edited("fruit=1x")
    assert found.formula.shares == pytest.approx(found.base.shares)


def test_a_wish_out_of_reach_still_keeps_the_base(edited):
    found = edited("fruit=0.05x")
    assert (found.goal.missed(found.predicted), found.kept >= 0.7) == ([1], True)


def test_weaker_is_the_same_formula_in_solvent(edited):
    found = edited("intensity=0.7x")
    new = shares(found)
    solvent = new.pop("propylene glycol")
    assert np.divide(list(new.values()), 1 - solvent) == pytest.approx(found.base.shares)
    assert found.predicted[0] == pytest.approx(0.7 * found.goal.start[0], rel=0.03)


def test_floors_and_caps_down_to_parts_per_million(edited, find):
    acetate, thiol = find("isoamyl acetate").molecule, find("thiol 3").molecule
    new = shares(
        edited("fruit=1.1x", Limits(keep={acetate: 0, thiol: 1e-5}, caps={acetate: 0.05, thiol: 1e-5}))
    )
    assert (0 < new["isoamyl acetate"] <= 0.05 + 1e-12, new["thiol 3"]) == (True, pytest.approx(1e-5))


def test_a_shelf_s_stocks_maxima_and_prices(edited, find):
    def added(*shelf):
        return {
            name: share
            for name, share in shares(edited("green=2.5x", Limits(shelf=shelf))).items()
            if "aldehyde" in name
        }

    assert added(Supply(find("aldehyde 6 10% in triacetin"), most=0.02)) == {
        "aldehyde 6 10% in triacetin": pytest.approx(0.02, rel=1e-4)
    }
    for cheap, dear in (("aldehyde 7", "aldehyde 8"), ("aldehyde 8", "aldehyde 7")):
        others = [Supply(find(name), 10) for name in ("methanol", "1-hexanol")]
        found = added(Supply(find(cheap), 10), Supply(find(dear), 5000), *others)
        assert found[cheap] > 10 * found.get(dear, 0)


def test_a_formula_from_nothing(edited):
    found = edited("garlic=35", base=None)
    assert not found.goal.missed(found.predicted)
    assert "sulfur" in {FAMILY.get(name) for name in shares(found)}


@settings(max_examples=25)
@given(
    st.none() | st.integers(1, 6),
    st.none() | st.floats(0.001, 0.5),
    st.lists(st.tuples(st.just(0) | st.floats(1e-6, 0.5), st.floats(0.5, 1)), max_size=2),
    st.floats(0.01, 1),
    st.sampled_from([BASE, None]),
    st.sampled_from(["green=2x", "intensity=0.8x"]),
)
def test_limits_always_hold(edited, find, most, least, kept, maximum, base, wish):
    names = ["citral", "geraniol"][: len(kept)]
    floors, caps = (
        {find(name).molecule: pair[side] for name, pair in zip(names, kept, strict=True)} for side in (0, 1)
    )
    shelf = [Supply(find("hexanal"), most=maximum), Supply(find("aldehyde 9")), Supply(find("sulfide 2"))]
    try:
        new = shares(
            edited(wish, Limits(most, least, shelf, [find("ethyl butyrate").molecule], floors, caps), base)
        )
    except UserError:
        assert (most and most <= len(kept)) or sum(floor or least or 0 for floor in floors.values()) > 1
        return
    assert (len(new) <= (most or 99), "ethyl butyrate" in new, new.get("hexanal", 0) <= maximum + 1e-9) == (
        True,
        False,
        True,
    )
    assert all(
        floor - 1e-9 <= new[name] <= cap + 1e-9 for name, (floor, cap) in zip(names, kept, strict=True)
    )
    assert all(
        share >= (least or 0) - 1e-9
        for name, share in new.items()
        if name not in [*names, "propylene glycol"]
    )


def test_a_step_is_added_to_where_the_base_stands(edited):
    found = edited("green+=0.3 fruit-=2")
    assert (found.goal.wanted - found.goal.start)[found.goal.wished] == pytest.approx([-2, 0.3])


def test_the_base_s_solvent_keeps_its_share(edited):
    assert shares(edited("green=3x", base=f"{BASE}, PG=300"))["PG"] == pytest.approx(0.75)


def test_a_neat_formula_is_not_made_stronger_with_other_smells(edited):
    found = edited("intensity=1.2x")
    assert found.formula.shares == pytest.approx(found.base.shares)


def test_only_what_is_known_for_the_note_is_added(edited):
    found = edited("green+=0.5")
    added = [one.molecule for one in found.formula.materials if one not in found.base.materials]
    assert added
    assert all(one.smiles.endswith("C=O") or one.smiles.startswith("O=C") for one in added)


def test_a_note_that_the_panel_smelt_needs_less_support_from_the_experts():
    named = np.array([[1.0], [0.3], [0.3], [0.01]])
    smelt = np.array([[0.0], [3.3], [0.5], [3.0]])
    assert known_for_a_note(named, smelt).tolist() == [True, True, False, False]


def test_of_the_carvones_only_the_minty_one_is_offered(model, find):
    carvones = [find(name).molecule for name in ("d-carvone", "l-carvone", "carvone")]
    assert worth_trying(model.formulas, carvones, {}, has_base=True) == [carvones[1]]


def test_less_of_a_solid_is_added_than_of_a_liquid(find):
    assert (largest_dose(find("vanillin")), largest_dose(find("citral"))) == (0.1, 0.15)


def test_a_solid_of_the_base_gains_no_more_than_a_new_one_would_take(edited, find):
    found = edited("green=5", Limits(shelf=[Supply(find("geraniol"))]), "isoamyl acetate=95, vanillin=5")
    assert shares(found)["vanillin"] == pytest.approx(0.15, rel=0.02)


def test_solids_together_stay_within_a_fifth_of_the_formula(edited, find):
    found = edited("green=5", Limits(shelf=[Supply(find("geraniol"))]), "isoamyl acetate=85, vanillin=15")
    assert shares(found)["vanillin"] == pytest.approx(0.2, abs=0.01)


def test_an_unfamiliar_material_with_a_low_threshold_has_a_low_ceiling(find):
    assert [ceiling(find("aldehyde 14"), ppm) for ppm in (1e-4, 0.01)] == [0.001, 0.03]


def test_a_potent_trace_counts_for_one_second_opinion_and_hardly_for_another(model, library):
    formula = typed_formula("isoamyl acetate=9.9, sulfide 3=0.1, PG=90", Materials(library, print))
    molecules, blends = blends_of([formula])
    garlic = np.array([list(model.scale.descriptors).index("garlic")])
    opinions = Opinions.of(model.formulas.palette(molecules), garlic)
    by_activity, by_amount, _ = opinions.on(blends).ravel()
    notes = {one.name: note for one, (note,) in zip(molecules, opinions.notes, strict=True)}
    assert by_amount == pytest.approx(0.99 * notes["isoamyl acetate"] + 0.01 * notes["sulfide 3"])
    assert by_activity > 2 * by_amount


def test_a_high_impact_material_has_a_ceiling_that_the_user_may_lift(edited, find):
    def hexanal(**limits):
        return shares(edited("green=5", Limits(shelf=[Supply(find("hexanal"), **limits)])))["hexanal"]

    assert (hexanal(), hexanal(most=0.08)) == pytest.approx((0.05, 0.08), rel=0.02)


def test_of_two_like_materials_the_one_that_the_panel_smelt_is_added(edited, find):
    pairs = [(f"aldehyde {n}", f"aldehyde {n + 1}") for n in range(6, 15)]
    rated, unrated = next(pair for pair in pairs if pair[0] in RATED and pair[1] not in RATED)
    new = shares(edited("grass=1.3x", Limits(shelf=[Supply(find(rated)), Supply(find(unrated))])))
    assert (rated in new, unrated in new) == (True, False)
