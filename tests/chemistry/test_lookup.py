import pytest

from aromatwin.chemistry.lookup import is_solid, look_up, psat_from_boiling_point
from aromatwin.chemistry.substances import name_key


def test_a_name_is_the_same_however_it_is_typed_but_isomers_stay_apart():
    assert name_key("β-Ionone") == name_key("beta ionone") == name_key("ＢＥＴＡ-ionone")
    assert name_key("(±)-linalool") == name_key("(+/-)-Linalool") == name_key("(+-) linalool")
    assert len({name_key(f"{sign}carvone") for sign in ("", "(+)-", "(−)-", "(±)-")}) == 4


def test_liquid_odorants_are_told_from_solid_ones():
    pytest.importorskip("thermo")
    liquids = "99-49-0", "2244-16-8", "6485-40-1", "127-41-3", "79-77-6", "anethole", "linalool", "116-53-0"
    solids = "vanillin", "menthol", "3658-77-3", "maltol", "camphor"
    assert [is_solid(look_up(name)) for name in (*liquids, *solids)] == [False] * 8 + [True] * 5


def test_a_stereoisomer_mixes_like_the_unspecified_substance():
    pytest.importorskip("thermo")
    assert look_up("5989-27-5").groups == look_up("138-86-3").groups != ()


def test_everyday_names_that_thermo_lacks_are_found():
    pytest.importorskip("thermo")
    found = [look_up(name) for name in ("Geraniol", "citral", "α-ionone", "γ-decalactone")]
    assert [each.cas for each in found] == ["106-24-1", "5392-40-5", "127-41-3", "706-14-9"]
    assert (found[0].name, look_up("nerol").name) == ("geraniol", "nerol")


def test_toluenes_vapour_pressure_follows_from_its_boiling_point():
    assert psat_from_boiling_point(383.8) == pytest.approx(3790, rel=0.25)
