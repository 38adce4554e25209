from pathlib import Path

import numpy as np
import pytest

from aromatwin.common.errors import UserError
from aromatwin.design import facts
from aromatwin.design.formula_tables import formulas_in, typed_formula
from aromatwin.design.formulas import restrictions
from aromatwin.design.materials import Materials, parse_dilution
from aromatwin.design.rating_tables import read_ratings
from aromatwin.design.samples import parse_kept
from aromatwin.design.structures import inchikey_of
from aromatwin.design.tables import read_shelf
from aromatwin.recordings.read import read_table


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def materials(library, warnings):
    return Materials(library, warnings.append)


@pytest.fixture
def file(tmp_path):
    def write(text):
        Path(tmp_path, "mine.csv").write_text(text, encoding="utf-8")
        return tmp_path / "mine.csv"

    return write


def contents(formula):
    return {molecule.name: share for molecule, share in formula.contents}


def test_every_shipped_structure_has_the_inchikey_beside_it():
    from aromatwin.design.structures import inchikey_of

    known = [*facts.flavourings(), *facts.solvents().values()]
    assert [inchikey_of(one.smiles) for one in known] == [one.inchikey for one in known]


@pytest.mark.parametrize(
    ("texts", "inchikey", "cas"),
    [
        (
            ["(+)-carvone", "2244-16-8", "C=C(C)[C@H]1CC=C(C)C(=O)C1"],
            "ULDHMXUKGWMISQ-VIFPVBQESA-N",
            "2244-16-8",
        ),
        (["(−)-Carvone", "L-carvone", "006485-40-1"], "ULDHMXUKGWMISQ-SECBINFHSA-N", "6485-40-1"),
        (["l-menthol", "InChIKey=NOOLISFMXDJSKH-KXUCPTDWSA-N"], "NOOLISFMXDJSKH-KXUCPTDWSA-N", "2216-51-5"),
        (["Aldehyde C-14", "γ-undecalactone"], "PHXATPHONSXBIL-UHFFFAOYSA-N", "104-67-6"),
        (["2-Hexenal, trans-"], "MBDOYVRWFFCFHM-SNAWJCMRSA-N", "6728-26-3"),
    ],
)
def test_a_material_is_the_isomer_that_was_named(materials, texts, inchikey, cas):
    found = [materials.find(text).molecule for text in texts]
    assert {(one.inchikey, one.cas) for one in found} == {(inchikey, cas)}


@pytest.mark.parametrize(
    "text", ["0.01", "1%", "1 %", "1,0 %", "1/100", "1:100", "1e-02", "10000 ppm", "1% w/w"]
)
def test_dilutions_as_people_write_them(text):
    assert parse_dilution(text) == (0.01, "")


@pytest.mark.parametrize("text", ["10", "0", "-1", "some", "1,000 ppm", "200%"])
def test_a_doubtful_dilution_is_refused(text):
    with pytest.raises(UserError, match="dilution"):
        parse_dilution(text)


@pytest.mark.parametrize(
    "text",
    [
        "name,share,dilution,solvent\nhexanal,3,1,nt\nvanillin,1,0.1,triacetin\n",
        "Material;Parts;Dilution (%);Solvent\nHexanal;7,5;100;\nvanillin;2,5;10;Triacetin\nTotal;10;;\n",
        "CAS,RT,volume (mL),dilution\n66-25-1,4.1,3,neat\n121-33-5,9,1,10% in triacetin\n",
        "SMILES,share\nCCCCCC=O,75%\nCOc1cc(C=O)ccc1O,25000 ppm\nCC(=O)OCC(COC(C)=O)OC(C)=O,22.5%\n",
        "name,share\nhexanal,2\nvanillin (10% in triacetin),1\nhexanal,1\n",
    ],
)
def test_one_formula_in_many_tables(materials, file, text):
    (formula,) = formulas_in(read_table(file(text)), materials).values()
    assert contents(formula) == pytest.approx({"hexanal": 0.75, "vanillin": 0.025, "triacetin": 0.225})


def test_several_formulas_of_which_one_is_an_oil_in_the_next(materials, file):
    text = "formula,name,share\nmy oil,citral,1\n,geraniol,3\nsoda,My Oil,2\nsoda,citral,2\n"
    found = formulas_in(read_table(file(text)), materials)
    assert list(found) == ["my oil", "soda"]
    assert contents(found["soda"]) == pytest.approx({"citral": 0.625, "geraniol": 0.375})


def test_a_peak_table_goes_by_its_areas(materials, file, warnings):
    text = (
        "Peak,RT,Name,Formula,CAS#,Area,Area %,Match\n1,4.2,Ester,C6H12O2,000105-54-4,600,60,95\n"
        "2,5.0,Hexanal,C6H12O,,200,20,90\n3,6.6,,,,100,10,\n4,7.7,bleed,C6H18O3Si3,000541-05-9,100,10,99\n"
    )
    (formula,) = formulas_in(read_table(file(text)), materials).values()
    assert contents(formula) == pytest.approx({"ethyl butyrate": 0.75, "hexanal": 0.25})
    assert ["column bleed" in warnings[0], "(line 4)" in warnings[1]] == [True, True]


@pytest.mark.parametrize("column", ["RT", "Ret. Time (min)", "RI", "Match", "price per kg", "FEMA"])
def test_other_numbers_never_become_shares(materials, file, column):
    with pytest.raises(UserError, match="no column is named share"):
        formulas_in(read_table(file(f"Name,{column}\nhexanal,4.2\nvanillin,21.3\n")), materials)


def test_typed_shares_with_units(materials):
    assert contents(typed_formula("citral=50%, vanillin=0.5", materials)) == {"citral": 0.5, "vanillin": 0.5}
    assert contents(typed_formula("citral=20ppm", materials))["citral"] == pytest.approx(2e-5)
    with pytest.raises(UserError, match="ambiguous"):
        typed_formula("citral=50%, vanillin=2", materials)


@pytest.mark.parametrize("between", [", ", "; ", ";", " + ", ","])
def test_a_typed_decimal_comma_is_not_taken_into_the_next_name(materials, between):
    with pytest.raises(UserError, match="with decimal points"):
        typed_formula(f"citral=2,1{between}hexanol=1", materials)
    assert contents(typed_formula(f"citral=3{between}1-hexanol=1", materials))["citral"] == 0.75


def test_a_dilution_names_the_solvent_that_the_name_leaves_out(materials):
    assert materials.find("vanillin 10%", "10% in ethanol").label == "vanillin 10% in ethanol"


@pytest.mark.parametrize(
    ("column", "per_kg"),
    [
        ("price", 2),
        ("Price (EUR/kg)", 2),
        ("cost per litre", 2),
        ("price per g", 2000),
        ("Price (€/100g)", 20),
        ("price per 5 mL", 400),
        ("Cost $/lb", 4.409245),
        ("price in GBP, 2026 catalog", 2),
    ],
)
def test_a_price_is_for_the_amount_that_its_column_names(materials, file, column, per_kg):
    (bottle,) = read_shelf(file(f'name,"{column}"\ncitral,2\n'), materials)
    assert bottle.price_per_kg == pytest.approx(per_kg)


def test_a_cap_in_ppm_may_have_a_decimal_comma(materials):
    assert list(parse_kept(["citral<=0,5ppm"], materials)[1].values()) == pytest.approx([5e-7])
    with pytest.raises(UserError):
        parse_kept(["citral<=1,500ppm"], materials)


def test_floors_and_caps(materials):
    floors, caps = parse_kept(["citral<=5%", "citral>=0,5%", "vanillin=100ppm", "hexanal"], materials)
    assert list(floors.values()) == pytest.approx([0.005, 1e-4, 0])
    assert list(caps.values()) == pytest.approx([0.05, 1e-4])


def test_a_shelf_with_stocks_prices_and_maxima(materials, file):
    text = "name,CAS,dilution,price per kg,max %\nDamascenone,23696-85-7,1% in ethanol,2000,0.01\n"
    text += "Orange oil,8008-57-9,100%,,\n"
    stock, oil = read_shelf(file(text), materials)
    assert (stock.material.label, stock.price_per_kg, stock.most) == (
        "damascenone 1% in ethanol",
        2000,
        1e-4,
    )
    assert (oil.material.solutes[0][0].name, oil.price_per_kg, oil.most) == ("d-limonene", None, 1)


def test_what_is_restricted_is_named_with_its_source(materials, library):
    notes = restrictions(typed_formula("pyridine=1, thiol 3=1, citral=1", materials), library)
    assert ["83 FR 50490" in notes[0], notes[1].endswith("flavourings: thiol 3.")] == [True, True]
    assert library.find("pyridine").listed
    assert {"pyridine", "thiol 3"}.isdisjoint(one.name for one in library.flavourings)


def test_ratings_of_blends_at_stated_strengths_with_gaps(materials, file):
    text = (
        "name,panelist,concentration ppm,green,sweet\nvanillin,1,10,2,n/a\nvanillin,2,10,4,60\nvanillin,1,100,,80\n"
        '"hexanal=3, citral=1",1,1000,9,0\n'
    )
    ratings = read_ratings(file(text), materials)
    assert ratings.descriptors == ["green", "sweet"]
    np.testing.assert_array_equal(ratings.scores, [[3, 60], [np.nan, 80], [9, 0]])
    assert [
        contents(one).get("vanillin") or contents(one)["citral"] for one in ratings.formulas
    ] == pytest.approx([1e-5, 1e-4, 2.5e-4])


@pytest.mark.parametrize(
    ("header", "citral", "rest"),
    [
        ("parts", "20", "q.s. 1000"),
        ("parts", "2", "to 100"),
        ("share %", "2", "QS"),
        ("share", "20000 ppm", "balance"),
    ],
)
def test_a_solvent_that_makes_up_the_total(materials, file, header, citral, rest):
    table = read_table(file(f"name,{header}\ncitral,{citral}\ntriacetin,{rest}\n"))
    assert contents(formulas_in(table, materials)["mine"]) == pytest.approx(
        {"citral": 0.02, "triacetin": 0.98}
    )


@pytest.mark.parametrize(("rest", "problem"), [("q.s.", "which total"), ("q.s. 10", "more than this total")])
def test_a_total_that_is_unsaid_or_exceeded_is_refused(materials, file, rest, problem):
    with pytest.raises(UserError, match=f"line 3.*{problem}"):
        formulas_in(read_table(file(f"name,parts\ncitral,20\ntriacetin,{rest}\n")), materials)


@pytest.mark.parametrize(
    ("smiles", "source"),
    [
        ("C/C=C/C(=O)C1C(C)=CCCC1(C)C", "2020/1681"),  # alpha-damascone, FL 07.134
        ("COCc1ccco1", "2015/1102"),  # furfuryl methyl ether, FL 13.052
        ("CCCCCC1C=CC(=O)O1", "2022/1466"),  # non-2-eno-1,4-lactone, FL 10.054
    ],
)
def test_what_the_eu_has_removed_is_restricted_by_its_structure(smiles, source):
    assert source in facts.restriction(inchikey_of(smiles)[:14])


def test_no_everyday_material_is_restricted():
    assert [one.names[0] for one in facts.flavourings() if facts.restriction(one.key)] == []


def test_a_formula_s_name_in_another_case_is_the_same_and_a_total_is_no_material(materials, file):
    rows = "Trial 1.1,citral,1\ntrial 1.1,hexanal,1\nTotal,,2\ntrial 11,citral,1\n,Total:,1\n"
    found = formulas_in(read_table(file(f"formula,name,share\n{rows}")), materials)
    assert {name: contents(one) for name, one in found.items()} == {
        "Trial 1.1": {"citral": 0.5, "hexanal": 0.5},
        "trial 11": {"citral": 1},
    }
