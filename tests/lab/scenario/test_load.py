import re

import pytest

from aromatwin.common.errors import UserError
from aromatwin.lab.scenario.documents import parse_settings
from aromatwin.lab.scenario.load import SHIPPED, as_document, load_scenario, parse_scenario

TERNARY = (SHIPPED / "ternary.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"moves.step_ul": 300}, "moves.step_ul is not a known key; write step_ml"),
        ({"serach.strategy": "dopbo"}, "serach is not a known key; write search"),
        ({"pot.max_ml": "8 mL"}, "pot.max_ml = '8 mL'"),
        ({"pot.max_ml": True}, "pot.max_ml = True"),
        ({"pot.max_ml": float("nan")}, "pot.max_ml = nan"),
        ({"pot.max_ml": 25}, "pot.max_ml (25) is above pot.vial_ml"),
        ({"pot.min_ml": 9}, "pot.max_ml must exceed pot.min_ml"),
        ({"pot.start_ml.ipa": 6}, "pot.start_ml sums to 9.2"),
        ({"pot.start_ml.IPA": 0.1}, "pot.start_ml.IPA is not a liquid"),
        ({"moves.step_ml": 2}, "moves.step_ml (2) is above moves.max_add_ml"),
        ({"moves.drain_ratios": [0, 10]}, "moves.drain_ratios[2] = 10"),
        ({"target.blend.ipa": 0.9}, "target.blend: the shares sum to 1.3"),
        ({"target.sample": "mirin"}, "exactly one of"),
        ({"search.strategy": "best"}, "search.strategy = 'best'"),
        ({"search.known_blends": [{"water": 1}]}, "search.known_blends[1].water is not a liquid"),
        ({"protocol.carrier_sccm": 30}, "protocol.carrier_sccm must exceed"),
        ({"pumps.syringe_ml": 1}, "below its largest stroke"),
        ({"search.held": {"water": 0.1}}, "search.held.water is not a liquid"),
        ({"search.held": {"ipa": 0.1, "octanol": 0.1}}, "two liquids free"),
        ({"search.held": {"ipa": 0.1}, "search.strategy": "dopbo"}, "search.held needs the strategy signal"),
        ({"pot.drain_tip_ml": 8}, "pot.drain_tip_ml (8) must be below"),
        ({"pot.max_ml": 10**400}, "far too long"),
        ({"format": 2}, "format = 2"),
    ],
)
def test_a_mistake_is_refused_with_its_key(changes, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load_scenario("ternary", changes)


@pytest.mark.parametrize("name", [path.stem for path in SHIPPED.glob("*.toml")])
def test_a_shipped_scenario_survives_being_stored(name):
    scenario = load_scenario(name)
    assert parse_scenario(as_document(scenario), name) == scenario


def test_percentages_are_fractions():
    blend = load_scenario("ternary", {"target.blend": {"ipa": 75, "methanol": 25}}).target.blend
    assert blend == {"ipa": 0.75, "methanol": 0.25}


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    (path := tmp_path / "ternary.toml").write_text(
        "# µL\n" + TERNARY.replace(" = ", "\xa0=\xa0"), encoding="utf-8-sig", newline="\r\n"
    )
    assert load_scenario(path) == load_scenario("ternary")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TERNARY.encode("utf-16"), "Save it again as UTF-8"),
        (TERNARY.replace("0.3\n", "0,3\n").encode(), "line 15.*decimal point"),
        (b"a = " + b"[" * 100_000, "too deeply"),
        (b"a = " + b"{a = " * 200 + b"1" + b"}" * 200, "too deeply"),
        (b"[" + b"a." * 400_000 + b"a]", "too deeply"),
        (b"a = {" + b"a." * 400_000 + b"a = 1}", "too deeply"),
        (b"seed = " + b"9" * 5000, "far too long"),
        (b"seed = 0x" + b"f" * 5000, "far too long"),
        (b"", "is empty"),
        (b"#" * 2_000_000, "larger than"),
    ],
    ids=["utf-16", "decimal comma", "lists", "tables", "header", "key", "digits", "hex", "empty", "size"],
)
def test_an_unreadable_file_says_why(tmp_path, content, message):
    (path := tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_scenario(path)


@pytest.mark.parametrize(
    "setting",
    ["seed=" + "9" * 5000, "seed=" + "[" * 5000, "seed=" + "[" * 300 + "]" * 300, "a." * 5000 + "a=1"],
    ids=["digits", "open", "closed", "key"],
)
def test_an_absurd_setting_is_refused_in_a_line(setting):
    with pytest.raises(UserError, match=r"^.{1,200}(far too long|too deeply)"):
        load_scenario("ternary", parse_settings([setting]))


def test_settings_are_toml_or_text():
    settings = ["search.strategy=dopbo", "moves.drain_ratios=[0, 0.5]", "seed = 3"]
    assert parse_settings(settings) == {"search.strategy": "dopbo", "moves.drain_ratios": [0, 0.5], "seed": 3}


def test_a_set_table_wins_over_the_file_key_by_key_and_loses_to_changes(tmp_path):
    settings = 'pot.start_ml.ipa = 1.0\n"search.max_cycles" = 7\nseed = 5\nliquids.ipa.name = "ethanol"\n'
    (path := tmp_path / "rig.toml").write_text(f"{TERNARY}\n[set]\n{settings}", encoding="utf-8")
    scenario = load_scenario(path, {"seed": 6})
    assert scenario.pot.start_ml == {"octanol": 0.8, "ipa": 1.0, "methanol": 2.4}
    assert (scenario.search.max_cycles, scenario.seed, scenario.liquids["ipa"].name) == (7, 6, "ethanol")
    assert list(scenario.liquids) == ["octanol", "ipa", "methanol"]
