import shutil
from types import SimpleNamespace

import pytest

from aromatwin.common.errors import UserError
from aromatwin.lab.scenario.load import SHIPPED
from aromatwin.lab.sweeps.plan import load_sweep
from aromatwin.twin.settings import TwinSection
from support.sweeps import HEAD, sweep_file


@pytest.mark.parametrize(("name", "settings"), [("drain-and-step", 16), ("sensor-quality", 18)])
def test_shipped_sweeps_load(name, settings):
    assert len(load_sweep(name).settings) == settings


def test_every_setting_meets_the_same_targets_and_seeds(tmp_path):
    sweep = load_sweep(sweep_file(tmp_path, f"{HEAD}targets = 3\nseeds = 2\n[vary]\ntwin.channels = [4, 8]"))
    first, second = ([sweep.scenario(setting, trial) for trial in range(6)] for setting in (0, 1))
    assert [(run.seed, run.target) for run in first] == [(run.seed, run.target) for run in second]
    assert len({run.seed for run in first}) == 6
    assert len({run.target.blend["ipa"] for run in first}) == 3
    assert (first[5].twin.channels, second[5].twin.channels) == (4, 8)


@pytest.mark.parametrize(
    "table",
    [
        "[vary]\nmoves.step_ml = [0.1, 0.5]",
        '[vary]\n"moves.step_ml" = [0.1, 0.5]',
        "[vary.moves]\nstep_ml = [0.1, 0.5]",
    ],
)
def test_a_key_may_be_written_in_any_of_tomls_ways(tmp_path, table):
    sweep = load_sweep(sweep_file(tmp_path, HEAD + table))
    assert [setting.scenario.moves.step_ml for setting in sweep.settings] == [0.1, 0.5]
    assert sweep.scenario(1, 19).target.blend["ipa"] == 0.6


@pytest.mark.parametrize(
    ("lines", "start_ml"),
    [
        ("[set]\npot.start_ml = { ipa = 3 }", {"ipa": 3}),
        ('[set]\n"pot.start_ml" = { ipa = 3 }', {"ipa": 3}),
        ("[vary]\npot.start_ml = [{ ipa = 3 }]", {"ipa": 3}),
        ('[set]\n"pot.start_ml.ipa" = 3', {"octanol": 0.8, "ipa": 3, "methanol": 2.4}),
        ("[vary]\npot.start_ml.ipa = [3]", {"octanol": 0.8, "ipa": 3, "methanol": 2.4}),
    ],
)
def test_amounts_by_liquid_are_replaced_whole_unless_one_is_named(tmp_path, lines, start_ml):
    assert load_sweep(sweep_file(tmp_path, HEAD + lines)).scenario(0, 0).pot.start_ml == start_ml


def test_the_scenario_is_found_beside_the_sweep(tmp_path):
    shutil.copy(SHIPPED / "ternary.toml", tmp_path / "mine.toml")
    assert load_sweep(sweep_file(tmp_path, 'scenario = "mine.toml"')).scenario(0, 0).name == "mine"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (HEAD + "target = 3", "write targets"),
        (HEAD + "format = 2", "format"),
        (HEAD + "seeds = 0", "seeds"),
        ('scenario = "tenary"', "ternary"),
        ("[liquids]\na = 1", "is a scenario"),
        (HEAD + "[vary]\nmoves.stepml = [0.1]", "write step_ml"),
        (HEAD + "[vary]\nmoves.step_ml = 0.1", "must be a list"),
        (HEAD + "[vary]\nmoves.step_ml = []", "must be a list"),
        (HEAD + "[vary]\nmoves.step_ml = [0.1, 0.10]", "0.1 twice"),
        (HEAD + "[vary]\nmoves.step_ml = [0.1, nan]", "finite"),
        (HEAD + "[vary]\nmoves.step_ml = [0.1, 2]", "moves.step_ml = 2: .* is above moves.max_add_ml"),
        (HEAD + "[vary]\nmoves.drain_ratios = [0, 0.1]", "moves.drain_ratios = 0"),
        (HEAD + '[vary]\nmoves.step_ml = [0.1]\n"moves.step_ml" = [0.2]', "given twice"),
        (HEAD + "[set]\nmoves.step_ml = 0.1\n[vary]\nmoves.step_ml = [0.2]", "keep one"),
        (HEAD + "[vary]\nmoves.step_ml = [0.1, 0.2]\nmoves = [{}]", "not valid TOML"),
        (HEAD + '[vary]\n"moves.step_ml" = [0.1, 0.2]\nmoves = [{}]', "would undo"),
        (HEAD + "[vary]\nseed = [1, 2]", "unpair"),
        (HEAD + '[set]\ndevices.drain.port = "COM3"', "twin alone"),
        (HEAD + "targets = 2\n[vary]\ntarget.blend = [{ ipa = 1 }]", "random targets"),
        (HEAD + "[require]\nsuccess = 90", "require.success = 90: .* 1"),
        (HEAD + "[require]\nerror = 0.01", "write recipe_error"),
        (HEAD + '[prefer]\ntwin.channels = "low"', r"not in \[vary\]"),
        (HEAD + '[vary]\ntwin.channels = [2, 4]\n[prefer]\ntwin.channels = "few"', '"low" or "high"'),
        (HEAD + '[vary]\nname = ["a", "b"]\n[prefer]\nname = "low"', "needs numbers"),
        (HEAD + "targets = 1_000_000_000", "the limit is 200,000"),
        (HEAD + "[vary]\n" + "".join(f"k{n} = [1, 2]\n" for n in range(40)), "the limit is 2,000"),
    ],
)
def test_a_mistake_is_refused_with_the_file_and_the_cause(tmp_path, text, says):
    with pytest.raises(UserError, match=f"trial.toml.*{says}"):
        load_sweep(sweep_file(tmp_path, text))


def test_each_calibration_is_found_beside_the_file_that_names_it_and_brings_its_own_values(
    tmp_path, monkeypatch
):
    noise_uv = {tmp_path / "rig/fit.toml": 5, tmp_path / "fit.toml": 9}
    monkeypatch.setattr(
        "aromatwin.lab.scenario.load.read_calibration",
        lambda path: SimpleNamespace(twin=TwinSection(noise_uv=noise_uv[path])),
    )
    (tmp_path / "rig").mkdir()
    text = (SHIPPED / "ternary.toml").read_text(encoding="utf-8")
    sweep_file(tmp_path / "rig", text.replace("[twin]", '[twin]\ncalibration = "fit.toml"'), "mine.toml")
    for lines, expected in (("", 5), ('[vary]\ntwin.calibration = ["fit.toml"]', 9)):
        sweep = load_sweep(sweep_file(tmp_path, f'scenario = "rig/mine.toml"\n{lines}'))
        assert sweep.scenario(0, 0).twin.noise_uv == expected


def test_random_targets_keep_the_shares_that_are_held(tmp_path):
    sweep = load_sweep(sweep_file(tmp_path, f"{HEAD}targets = 3\n[set]\nsearch.held = {{ ipa = 0.01 }}"))
    blends = [sweep.scenario(0, trial).target.blend for trial in range(3)]
    assert [(blend["ipa"], sum(blend.values())) for blend in blends] == [(0.01, pytest.approx(1))] * 3
