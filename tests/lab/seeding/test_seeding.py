import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from aromatwin.lab.scenario.load import load_scenario
from aromatwin.lab.seeding.seeding import read_rig
from support.odorants import mixed, msp

pytest.importorskip("thermo")
pytestmark = pytest.mark.usefixtures("home")

RIG = """
[liquids]
green = { mix = { hexanal = 0.25, "1-hexanol" = 0.75 } }
banana = { mix = { "isoamyl acetate" = 0.1, ethanol = 0.9 } }
butyrate = "ethyl butyrate"
"""


@pytest.fixture
def seed(aromatwin):
    def call(target, *options, rig=RIG):
        Path("rig.toml").write_text(rig or "", encoding="utf-8")
        return aromatwin(
            "design",
            "seed",
            target,
            "--out",
            "new.toml",
            *["--rig", "rig.toml"] * bool(rig),
            *options,
            "--json",
        )

    return call


def pure(blend):
    """The shares of the substances in a blend of the seeded scenario's entries."""
    scenario, found = load_scenario("new.toml"), Counter()
    for key, share in blend.items():
        mix = getattr((scenario.liquids | scenario.substances).get(key), "mix", None)
        found.update(pure({name: share * part for name, part in mix.items()}) if mix else {key: share})
    return found


def measured(shares, noise=0.02):
    random = np.random.default_rng(0)
    found = {mz: height * random.normal(1, noise) for mz, height in mixed(shares).items()}
    Path("measured.msp").write_text(msp("measured", found), encoding="utf-8")
    return "measured.msp"


def test_a_recipe_over_a_base_a_stock_and_a_pure_liquid(seed):
    """0.2 mL of isoamyl acetate comes with 1.8 mL of ethanol, which the recipe does not show."""
    found = seed("hexanal=0.2, 1-hexanol=0.6, isoamyl acetate=0.2, ethyl butyrate=1.2").json
    assert found["start_ml"] == pytest.approx({"green": 0.8, "banana": 2.0, "butyrate": 1.2})
    assert found["target"] == pytest.approx({"green": 0.2, "banana": 0.5, "butyrate": 0.3})
    assert found["coverage"] == pytest.approx(1)


def test_a_noisy_spectrum_that_shows_its_solvent(seed):
    shares = {
        "hexanal": 0.05,
        "1-hexanol": 0.15,
        "isoamyl acetate": 0.05,
        "ethanol": 0.45,
        "ethyl butyrate": 0.3,
    }
    found = seed(measured(shares)).json
    assert found["start_ml"] == pytest.approx({"green": 0.8, "banana": 2.0, "butyrate": 1.2}, abs=0.04)


def test_response_factors_set_the_volumes(seed):
    Path("factors.csv").write_text("name,factor\nmethanol,1\n1-octanol,3\n2-propanol,1\n", encoding="utf-8")
    rig = '[liquids]\na = "MeOH"\nb = "octanol"\n[pot]\nstart_ml = { a = 6 }\n[search]\nmax_cycles = 7\n'
    found = seed("methanol=1, 1-octanol=1", "--factors", "factors.csv", rig=rig).json
    assert found["start_ml"] == pytest.approx({"a": 4.5, "b": 1.5})
    assert load_scenario("new.toml").search.max_cycles == 7


def test_a_solid_without_a_pump_is_dissolved_simulated_and_run(seed, aromatwin):
    found = seed("ethyl butyrate=6, hexanal=1, 1-hexanol=2.8, vanillin=0.2").json
    assert found["target"]["vanillin_solution"] / found["target"]["butyrate"] == pytest.approx(
        2 / 6, rel=1e-3
    )
    assert 0.9 < found["coverage"] < 0.995
    assert any(note.startswith("2% of the recipe has no pump") for note in found["notes"])
    # Vanillin's density is 1.06 g/mL.
    assert float(found["solutions"][0].split()[2]) == pytest.approx(1.06, abs=0.2)
    assert "vanillin in propylene glycol" in Path(found["mixing_sheet"]).read_text(encoding="utf-8")
    assert aromatwin("run", "new.toml", "--set", "search.max_cycles=2", "--json").json["recipe"].keys() == {
        "green",
        "banana",
        "butyrate",
    }


def test_a_target_is_diluted_like_the_first_pot(seed):
    found = seed(measured({"isoamyl acetate": 0.9, "citral": 0.1})).json
    target = pure(found["target"])
    assert target["citral"] / target["isoamyl_acetate"] == pytest.approx(1 / 9, rel=0.05)
    assert target["ethanol"] == pytest.approx(0.9 * found["start_ml"]["banana"] / 4, rel=3e-3)


def test_the_main_part_of_a_base_is_no_solvent(seed):
    assert seed("hexanal=1, ethyl butyrate=1").json["target"] == {"hexanal": 0.5, "butyrate": 0.5}


def test_the_new_target_replaces_a_rig_s_queue(seed):
    queue = '[[targets]]\nname = "first"\nblend = { green = 1 }\n'
    assert seed("ethyl butyrate", rig=RIG + queue).json["target"] == {"butyrate": 1}
    assert load_scenario("new.toml").targets is None


def test_a_real_rig_keeps_its_devices(seed):
    by_hand = "".join(
        f'{key} = {{ driver = "manual" }}\n' for key in ("drain", "carrier", "purge", "stirrer")
    )
    devices = (
        f'[devices]\n{by_hand}sensor = {{ driver = "csv", path = "logs/*.csv" }}\n[devices.pumps]\n'
        'green = { driver = "manual" }\nbanana = { driver = "manual" }\n'
        'butyrate = { driver = "new-era", port = "COM3", bore_mm = 14.43 }\n'
    )
    found = seed("ethyl butyrate=9, citral=1", rig=RIG + devices).json
    assert load_scenario("new.toml").devices == read_rig("rig.toml").devices
    assert "citral" in Path(found["mixing_sheet"]).read_text(encoding="utf-8")


def test_from_a_wish_to_a_finished_run(seed, aromatwin):
    search = "design", "search", "--from", "apple", "--want", "fruit=1.2x", "--max-ingredients", 5
    aromatwin(*search, "--out", "fruity.json")
    recipe = json.loads(Path("fruity.json").read_bytes())["recipe"]
    assert sorted(seed("fruity.json", rig=None).json["target"].values()) == pytest.approx(
        sorted(row["fraction"] for row in recipe), abs=1e-4
    )
    assert aromatwin("run", "new.toml", "--json").json["recipe_error"] < 0.05


def test_a_substance_that_thermo_lacks_is_estimated_and_labelled(seed, monkeypatch):
    monkeypatch.setattr("aromatwin.design.properties.look_up", lambda text: None)
    assert any("rough estimates" in note for note in seed("butyl acetate", rig=None).json["notes"])
    entry = load_scenario("new.toml").liquids["butyl_acetate"]
    # Measured: 1.5 kPa and 132 mL/mol.
    assert 1500 / 3 < entry.psat_pa < 1500 * 3
    assert entry.molar_volume_ml == pytest.approx(132, rel=0.1)


@pytest.mark.parametrize(
    ("rig", "message"),
    [
        ('[liquids]\nwater = "water"\nsake = { vapours = { ethanol = 0.2 } }', "None of the rig's liquids"),
        ("[liquids]\na = { mix = { b = 1 } }\nb = { mix = { a = 1 } }", "contain each other"),
        ("[pot]\nmin_ml = 2", "liquids is missing"),
    ],
)
def test_rigs_that_cannot_be_seeded(seed, rig, message):
    done = seed("apple", rig=rig)
    assert (done.status, Path("new.toml").exists()) == (2, False)
    assert message in done.err


def test_a_scenario_is_never_overwritten(seed):
    Path("new.toml").write_text("mine", encoding="utf-8")
    assert "never overwritten" in seed("apple").err


TRACES = {
    "ethyl butyrate": 60,
    "cis-3-hexenol": 35,
    "vanillin": 4,
    "linalool": 0.99,
    "furfuryl mercaptan": 0.001,
}


def typed(shares):
    return ", ".join(f"{name}={share}" for name, share in shares.items())


def test_traces_become_stocks_that_can_be_pipetted_and_are_held(seed):
    found = seed(typed(TRACES), rig=None).json
    shares = pure(found["target"])
    neat = sum(shares.values()) - shares.pop("propylene_glycol")
    assert [100 * share / neat for share in shares.values()] == pytest.approx(list(TRACES.values()), rel=2e-3)
    assert min(found["start_ml"].values()) >= 0.05
    scenario = load_scenario("new.toml")
    assert set(scenario.search.held) == {"vanillin_solution", "linalool_stock", "furfuryl_mercaptan_stock"}
    assert scenario.moves is None


def test_a_formula_s_own_solvent_makes_room_for_that_of_the_stocks(seed):
    shares = pure(seed("triacetin=89.99, hexanal=8, vanillin=2, beta-ionone=0.01", rig=None).json["target"])
    assert shares == pytest.approx(
        {"triacetin": 0.8999, "hexanal": 0.08, "vanillin": 0.02, "beta-ionone": 1e-4}, rel=1e-3
    )


def test_a_stated_dilution_is_what_is_mixed(seed):
    Path("base.csv").write_text(
        "name,parts,dilution\nhexanal,1,\nfurfuryl mercaptan,1,0.01%\n", encoding="utf-8"
    )
    found = seed("base.csv", rig=None).json
    assert pure(found["target"])["furfuryl_mercaptan"] == pytest.approx(5e-5)
    assert found["solutions"][0].count("0.1 mL") == 2


def test_a_pump_whose_dose_would_be_too_small_is_given_a_stock(seed):
    rig = '[liquids]\na = "ethyl butyrate"\nb = "hexanal"\nthiol = "furfuryl mercaptan"\n'
    found = seed("ethyl butyrate=70, hexanal=30, furfuryl mercaptan=0.01", rig=rig).json
    pot = pure(found["start_ml"])
    assert (found["start_ml"]["thiol"] >= 0.05, list(found["held"])) == (True, ["thiol"])
    assert pot["thiol_neat"] / pot["a"] == pytest.approx(0.01 / 70, rel=0.02)


def test_giving_one_pump_a_stock_keeps_what_the_rig_says_of_its_mixes(seed):
    base = '{ mix = { hexanal = 0.5, "1-hexanol" = 0.5 }, name = "Green base", density_g_per_ml = 0.81 }'
    rig = f'[liquids]\na = "ethyl butyrate"\nb = {base}\nthiol = "furfuryl mercaptan"\n'
    seed("ethyl butyrate=70, hexanal=15, 1-hexanol=15, furfuryl mercaptan=0.01", rig=rig)
    scenario = load_scenario("new.toml")
    assert "thiol_neat" in scenario.substances
    assert (scenario.liquids["b"].name, scenario.liquids["b"].density_g_per_ml) == ("Green base", 0.81)


def test_isomers_stay_what_was_named_and_liquids_stay_neat(seed):
    found = seed(
        "hexanal=4, 2244-16-8=2, nerol=1, cis-3-hexenol=1", rig='[liquids]\na = "6485-40-1"\nb = "hexanal"\n'
    ).json
    assert list(found["labels"].values())[1:] == [
        "d-carvone (CAS 2244-16-8)",
        "nerol (CAS 106-25-2)",
        "cis-3-hexenol (CAS 928-96-1)",
    ]
    assert any(note.startswith("50% of the recipe has no pump") for note in found["notes"])


def test_a_saved_recipe_keeps_the_factors_that_it_was_made_with(seed):
    rows = [("hexanal", 0.5, 0.8), ("ethyl butyrate", 0.5, 0.2)]
    recipe = [dict(zip(("name", "fraction", "volume_fraction"), row, strict=True)) for row in rows]
    Path("old.json").write_text(json.dumps({"format": 1, "recipe": recipe}), encoding="utf-8")
    assert seed("old.json", rig=None).json["start_ml"] == pytest.approx(
        {"hexanal": 3.2, "ethyl_butyrate": 0.8}
    )


def test_every_amount_on_the_sheet_follows_the_typed_volume(seed):
    sheet = Path(seed(typed(TRACES), rig=None).json["mixing_sheet"]).read_text(encoding="utf-8")
    body = sheet[sheet.index("<body") :]
    assert "furfuryl mercaptan (CAS 98-02-2)" in body
    assert len(re.findall(r'data-fraction="[^"]+">[\d.]+</\w+> (?:mL|g)', body)) == 14
    assert not re.findall(r"\d (?:mL|g)\b", body.partition("<script")[0])
