import tomllib
from pathlib import Path

import numpy as np
import pytest

from aromatwin.common.errors import UserError
from aromatwin.control.features import extract
from aromatwin.lab.calibration.calibrate import calibrate
from aromatwin.lab.calibration.sources import read_source
from aromatwin.lab.rig.estimates import estimates
from aromatwin.lab.scenario.load import as_document, load_scenario, parse_scenario
from aromatwin.twin.calibration import write_calibration
from support.bench import make_twin, record, switch_on
from support.browser import chromium, opened
from support.calibration import read_blends, write_history

BLENDS = np.random.default_rng(0).dirichlet([1, 1, 1], 6)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    recordings = read_blends(make_twin({"seed": 5}, channels=2, noise_uv=8), BLENDS)
    return write_history(
        tmp_path_factory.mktemp("history"), BLENDS, recordings, ["1-Octanol", "IPA", "methanol"]
    )


@pytest.fixture(scope="module")
def sensor(history):
    write_calibration(
        calibrate(read_source(history, None, None)).calibration, path := history.with_name("sensor.toml")
    )
    return path


def test_a_run_calibrates_a_twin_that_another_run_can_use(aromatwin, tmp_path):
    aromatwin("init", mine := tmp_path / "mine.toml")
    mine.write_text(text := mine.read_text("utf-8") + "channels = 3\nnonlinearity = 0.5\n", encoding="utf-8")
    blends = ", ".join(f"{{ octanol = {a}, ipa = {b}, methanol = {c} }}" for a, b, c in BLENDS)
    small = "--set", f"search.known_blends=[{blends}]", "--set", "search.max_cycles=0"
    assert aromatwin("run", mine, "--out", tmp_path / "run", "--seed", 3, *small).status == 0
    weighings = tmp_path / "weighings.csv"
    weighings.write_text("liquid,duration (min),mass (mg)\npot,8,29", encoding="utf-8")
    out = tmp_path / "new" / "rig.toml"
    result = aromatwin("calibrate", tmp_path / "run", "--out", out, "--weighings", weighings, "--json").json
    assert (result["readings"], result["channels"]) == (9, ["ch1", "ch2", "ch3"])
    assert result["curve_error"] < 0.1
    assert result["twin"]["saturation"] == pytest.approx(0.4, abs=0.02)
    mine.write_text(text + result["snippet"], encoding="utf-8")
    assert load_scenario(mine).pot.saturation == pytest.approx(0.4, abs=0.02)
    (twice := tmp_path / "twice.toml").write_text(
        f"{text}{result['snippet']}\n{result['snippet']}", encoding="utf-8"
    )
    assert "given twice. Keep one heading" in aromatwin("plan", twice).err
    assert aromatwin("run", mine, "--out", tmp_path / "again", "--json").json["recipe_error"] < 0.1
    assert list(
        read_source(
            tmp_path / "run", load_scenario("ternary", {"liquids.ipa": "water"}), None
        ).model.vapours_of("ipa")
    ) == ["water"]
    assert "never overwritten" in aromatwin("calibrate", tmp_path / "run", "--out", out).err


def test_the_page_and_the_printed_lines_serve_a_lab_with_its_own_names(aromatwin, tmp_path):
    names = ["<b>pear</b>", "clove oil", "water"]
    history = write_history(tmp_path, BLENDS, read_blends(make_twin(channels=2), BLENDS), names)
    printed = aromatwin("calibrate", history, "--out", tmp_path / "rig.toml").out
    document = tomllib.loads(printed[printed.index("[set]") :])["set"]
    document |= {"pot": {"start_ml": {names[0]: 4}}, "target": {"blend": {names[1]: 1}}}
    assert parse_scenario(document, "printed").twin.channels == 2
    with chromium() as browser, opened(browser, (tmp_path / "rig.html").as_uri()) as page:
        text = page.inner_text("body")
        assert page.locator(".js-plotly-plot").count() == 3
    assert all(part in text for part in ("<b>pear</b>", "Repeatability", "could not determine"))


def test_a_scenario_names_the_columns_liquids(history):
    source = read_source(history, load_scenario("ternary"), None)
    assert list(source.measurements[0].composition) == ["octanol", "ipa", "methanol"]
    with pytest.raises(UserError, match="column 1-Octanol: name it after"):
        read_source(history, load_scenario("mirin"), None)


def test_masses_become_volumes_by_the_scenarios_densities_or_the_options(aromatwin, tmp_path):
    path = tmp_path / "weighed.csv"
    path.write_text("water (g),fish_sauce (g),ch1\n0.997,3.6,5\n1.994,2.4,6\n", encoding="utf-8")
    scenario = load_scenario("mirin", {"liquids.fish_sauce.density_g_per_ml": 1.2})
    for source in (read_source(path, scenario), read_source(path, None, None, {"Fish sauce": 1.2})):
        assert source.measurements[0].amounts_ml == pytest.approx({"water": 1, "fish_sauce": 3}, abs=0.002)
    command = "calibrate", path, "--out", tmp_path / "rig.toml"
    assert '--density "fish_sauce=1.0"' in aromatwin(*command).err
    assert "blends" in aromatwin(*command, "--density", "fish_sauce=1.2").err


def test_a_key_of_the_scenario_wins_over_the_calibration_and_survives_saving(sensor):
    scenario = load_scenario("ternary", {"twin.calibration": str(sensor), "twin.shared_noise": 0.2})
    assert (scenario.twin.shared_noise, scenario.twin.channels) == (0.2, 2)
    assert scenario.twin.noise_uv == pytest.approx(8, rel=0.2)
    assert parse_scenario(as_document(scenario), "saved") == scenario


def test_a_file_of_release_0_1_0_gives_the_signal_that_it_gave_then():
    twin = make_twin(calibration=str(Path(__file__).parents[2] / "released/0.1.0/calibration.toml"))
    signal = record(switch_on(twin)).signal
    assert signal[[12, 50, 171], 0] == pytest.approx([0.6962086189, 2.526615277, -2.66839752], rel=1e-9)


def test_the_file_is_found_beside_the_scenario(sensor):
    document = as_document(load_scenario("ternary")) | {"twin": {"calibration": "sensor.toml"}}
    assert parse_scenario(document, "beside", sensor.parent).twin.calibration == str(sensor)


def test_a_vapour_of_the_target_alone_is_made_up_and_labelled(sensor):
    changes = {"substances.stray": "ethanol", "twin.calibration": str(sensor)}
    assert "ethanol: the calibration never met it" in estimates(load_scenario("ternary", changes))[0]
    assert extract(read_blends(make_twin(changes), [[1]], ["stray"])[0])[:, 3].all()
    changes["substances.MyOil"] = {"psat_pa": 900, "molar_volume_ml": 120}
    assert estimates(load_scenario("ternary", changes))[-1].startswith("MyOil: the calibration never met it")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"liquids.ipa": "water"}, "liquids.ipa gives off water.*Calibrate again"),
        ({"twin.channels": 12}, "has 2 channels"),
        ({"twin.nonlinearity": 1}, "made-up sensor"),
        ({"twin.calibration": "nowhere.toml"}, "there is no file"),
    ],
)
def test_a_calibration_that_does_not_suit_the_scenario_is_refused(sensor, changes, message):
    with pytest.raises(UserError, match=message):
        make_twin(changes, calibration=str(sensor))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 2", "format = 3", "Upgrade"),
        ("[twin]", "[pot]", "not a calibration"),
        ("relax_s = ", "relax_s = -", "relax_s"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(sensor, tmp_path, old, new, message):
    (path := tmp_path / "other.toml").write_text(
        sensor.read_text("utf-8").replace(old, new), encoding="utf-8"
    )
    with pytest.raises(UserError, match=message):
        make_twin(calibration=str(path))


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("missing.csv", "a.toml", "There is no"),
        (".", "a.toml", "holds no journal"),
        ("scores.csv", "a.toml", "no sensor data"),
        ("scores.csv", "a.html", "sensor.toml"),
    ],
)
def test_a_mistake_ends_with_one_message_and_writes_nothing(aromatwin, tmp_path, source, out, message):
    (tmp_path / "scores.csv").write_text("distance,water,sake\n1,0.5,0.5\n2,0.1,0.9", encoding="utf-8")
    finished = aromatwin("calibrate", tmp_path / source, "--out", tmp_path / out)
    assert (finished.status, message in finished.err) == (2, True), finished.err
    assert [path.name for path in tmp_path.iterdir()] == ["scores.csv"]
