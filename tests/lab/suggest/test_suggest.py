import re
import subprocess
import sys

import numpy as np
import pytest

from aromatwin.control import MoveLimits
from aromatwin.control.moves import list_moves
from aromatwin.lab.suggest.advice import drain_ratios
from aromatwin.lab.tables.history import read_history
from support.logs import save_log, signal_at

# Features of three liquids on three channels, and a recipe to find.
MIXING = np.array([[5.0, 1.0, 2.0], [1.0, 4.0, 3.0], [2.0, 2.0, 9.0]])
RECIPE = np.array([0.2, 0.5, 0.3])
BLENDS = 4 * np.random.default_rng(0).dirichlet([2, 2, 2], 8)


def assert_legal(advice, before_ml, step_ml=0.3, max_add_ml=1.5, ratios=(0, 0.1, 0.2, 0.3, 0.4)):
    add_ml, share = np.array(list(advice["add_ml"].values())), advice["drain_ml"] / sum(before_ml)
    assert min(abs(share - ratio) for ratio in ratios) < 1e-6
    assert add_ml / step_ml == pytest.approx(np.round(add_ml / step_ml))
    assert add_ml.min() >= 0
    assert 0 < add_ml.sum() <= max_add_ml + 1e-9
    assert list(advice["pot_ml"].values()) == pytest.approx(np.array(before_ml) * (1 - share) + add_ml)


@pytest.fixture
def table(tmp_path):
    def save(text, name="history.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "options", "before_ml"),
    [
        ("data", ["--maximise"], [0, 0, 1]),
        ("ternary", ["--pot-ml", 4], 4 * np.array([0.3459, 0.4256, 0.2285])),
        ("mirin", ["--pot-ml", 4], 4 * np.array([0.113, 0.7539, 0.1331])),
        ("ponzu", ["--pot-ml", 4], 4 * np.array([0.678292243, 0.011124474, 0.310583283])),
    ],
)
def test_each_of_the_authors_files_gives_a_legal_move(aromatwin, shared_data, name, options, before_ml):
    assert_legal(aromatwin("suggest", shared_data / f"dopbo/{name}.csv", *options, "--json").json, before_ml)


def test_each_of_the_authors_27_moves_is_among_our_candidates(shared_data):
    limits, misses = MoveLimits(0.3, 1.5, drain_ratios(0.4)), []
    for name in ("ternary", "mirin"):
        first, *later = read_history(shared_data / f"dopbo/{name}.csv").compositions
        pot_ml = 4 * first
        for composition in later:
            moves = list_moves(pot_ml, limits)
            gaps = np.abs(moves.compositions(pot_ml) - composition).max(axis=1)
            misses.append(gaps.min())
            pot_ml = moves.pots_ml(pot_ml)[gaps.argmin()]
    assert len(misses) == 27
    assert max(misses) < 3e-4


@pytest.mark.parametrize(
    ("column", "options", "liquid"),
    [
        ("objective", ["--maximise"], "a"),
        ("objective", ["--minimise"], "b"),
        ("distance", [], "b"),
        ("f(z)", [], "b"),
    ],
)
def test_the_move_goes_the_way_that_is_better(aromatwin, table, column, options, liquid):
    rows = "".join(f"{a},{a},{4 - a}\n" for a in (0, 0.5, 1, 1.5, 2.5, 3, 3.5, 4, 2))
    advice = aromatwin("suggest", table(f"{column},a,b\n{rows}"), *options, "--json").json
    assert advice["strategy"] == "dopbo"
    assert advice["pot_ml"][liquid] / sum(advice["pot_ml"].values()) > 0.65


def test_the_limits_hold_with_twelve_liquids_in_fine_steps(aromatwin, table):
    rows = np.random.default_rng(0).dirichlet(np.ones(13), 10) * 5
    path = table(
        "\n".join(
            [
                f"distance,{','.join(f'oil {n}' for n in range(12))}",
                *(",".join(map(str, row)) for row in rows),
            ]
        )
    )
    limits = ["--step-ml", 0.01, "--max-add-ml", 0.9, "--max-drain", 0.25, "--pot-ml", 6, "--max-pot-ml", 5]
    advice = aromatwin("suggest", path, *limits, "--json").json
    assert_legal(advice, 6 * rows[-1, 1:] / rows[-1, 1:].sum(), 0.01, 0.9, (0.2, 0.25))
    assert sum(advice["pot_ml"].values()) <= 5 + 1e-6


def assert_steers_to_the_recipe(advice):
    after_ml = np.array(list(advice["pot_ml"].values()))
    assert advice["strategy"] == "signal"
    assert list(advice["recipe"].values()) == pytest.approx(RECIPE, abs=0.03)
    assert np.linalg.norm(after_ml / after_ml.sum() - RECIPE) < np.linalg.norm(BLENDS[-1] / 4 - RECIPE)
    assert_legal(advice, BLENDS[-1])


def test_features_and_a_target_use_signal_whatever_the_columns_are_called(aromatwin, tmp_path):
    history = save_log(
        tmp_path / "history.csv", "water,sake,fish,NO2,VOC,CO", *BLENDS.T, *(BLENDS / 4 @ MIXING).T
    )
    target = save_log(tmp_path / "target.csv", "co,voc,no2", *(RECIPE @ MIXING)[::-1, None])
    assert_steers_to_the_recipe(aromatwin("suggest", history, "--target", target, "--json").json)


def test_recordings_serve_as_readings_and_as_the_target(aromatwin, tmp_path):
    time_s = np.arange(880) / 20
    for number, shares in enumerate([*BLENDS / 4, RECIPE]):
        save_log(tmp_path / f"{number}.csv", "t,a,b,c", time_s, *signal_at(time_s, shares @ MIXING).T)
    history = save_log(
        tmp_path / "history.csv", "water,sake,fish,recording", *BLENDS.T, [f"{n}.csv" for n in range(8)]
    )
    assert_steers_to_the_recipe(aromatwin("suggest", history, "--target", tmp_path / "8.csv", "--json").json)


def test_a_row_without_a_reading_is_still_the_pot_and_is_mentioned(aromatwin, table):
    said = aromatwin("suggest", table("cycle,distance,a,b\n0,5,1,3\n1,4,2,3\n2,,3,3.5\n")).out
    assert "No reading on line 4" in said
    assert "Columns not used: cycle." in said
    assert [line.split()[1] for line in said.splitlines() if line.startswith(("a ", "b "))] == [
        "3.000",
        "3.500",
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("objective,a,b\n5,1,3\n", [], "Add --minimise or --maximise"),
        ("distance,a,b\n5,1,3\n", ["--maximise"], "is minimised"),
        ("distance,a,b\n5,1,3\n", ["--minimise", "--maximise"], "only one of"),
        ("score,a,b\n5,1,3\n", [], "no column is named f(z), distance or objective"),
        ("distance,a,b\n5,0.3,0.7\n", [], "as in --pot-ml 4"),
        ("distance,a,b\n5,30,70\n", [], "as in --pot-ml 4"),
        ("distance,a,b\nn/a,1,3\n", [], "no row holds a reading"),
        ("cycle,distance,a,b\n2,1,1,3\n0,4,2,3\n1,5,1,2\n", [], "Sort the rows by cycle"),
        ("a,b,ch1\n1,3,5\n", [], "Add --target FILE"),
        ("distance,a,b\n5,1,3\n", ["--target", "target.csv"], "nothing to compare with"),
        ("a,b,ch1,ch2,ch3\n1,3,5,6,7\n", ["--target", "target.csv"], "level on 2 channels (ch1, ch2), but"),
        ("distance,a,b\n5,1,3\n", ["--step-ml", "nan"], "--step-ml is nan"),
        ("distance,a,b\n5,1,3\n", ["--step-ml", 2], "--max-add-ml (1.5) must be"),
        ("distance,a,b\n5,1,3\n", ["--max-drain", 40], "share of the pot"),
        ("distance,a,b\n5,1,3\n", ["--max-pot-ml", 2], "No move keeps"),
    ],
)
def test_a_mistake_gets_one_message_with_its_remedy(
    aromatwin, table, monkeypatch, tmp_path, text, options, message
):
    monkeypatch.chdir(tmp_path)
    table("ch1,ch2\n1,2\n", "target.csv")
    finished = aromatwin("suggest", table(text), *options)
    assert (finished.status, finished.out) == (2, "")
    assert message in finished.err


def test_a_small_table_needs_no_pandas(table):
    script = (
        "import sys, pathlib; from aromatwin.lab.suggest.advice import *;"
        "advise(pathlib.Path(sys.argv[1]), MoveLimits(0.3, 1.5)); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, table("distance,a,b\n5,1,3\n")], check=True)


def features_table(path, blends, header="a (mL),b (mL),c (mL)", **more):
    signals = (blends / blends.sum(axis=1, keepdims=True) @ MIXING).T
    return save_log(path, ",".join([header, "ch1,ch2,ch3", *more]), *blends.T, *signals, *more.values())


@pytest.fixture
def target(tmp_path):
    return save_log(tmp_path / "target.csv", "ch1,ch2,ch3", *(RECIPE @ MIXING)[:, None])


def test_grams_are_turned_into_volumes_and_doses_back_into_grams(aromatwin, tmp_path, target):
    g_per_ml = np.array([0.997, 0.785, 1.2])  # Water and ethanol at 25 C, which are built in.
    signals = (BLENDS / 4 @ MIXING).T
    path = save_log(
        tmp_path / "g.csv", "water (g),ethanol (g),fish (g),ch1,ch2,ch3", *(BLENDS * g_per_ml).T, *signals
    )
    assert 'as in --density "fish=1.0"' in aromatwin("suggest", path, "--target", target).err
    advice = aromatwin("suggest", path, "--target", target, "--density", "Fish=1,2", "--json").json
    assert list(advice["recipe"].values()) == pytest.approx(RECIPE, abs=0.01)
    assert list(advice["add_g"].values()) == pytest.approx(
        g_per_ml * list(advice["add_ml"].values()), rel=1e-3
    )


def test_what_evaporated_between_the_rows_is_allowed_for(aromatwin, tmp_path, target):
    adds = [(0.9, 0, 0), (0, 0.9, 0), (0, 0, 0.9), (0, 1.2, 0), (0.3, 0, 0.6), (0, 0.9, 0), (0.9, 0, 0)]
    written, held, left = (
        [np.array([1.0, 1, 2])],
        [np.array([1.0, 1, 2])],
        np.array([1, 1, 0.5]) ** (480 / 3600),
    )
    for add_ml in adds:
        written.append(0.8 * written[-1] + add_ml)
        held.append((0.8 * held[-1] + add_ml) * left)
    signals = (np.array(held) / np.sum(held, axis=1, keepdims=True) @ MIXING).T
    path = save_log(
        tmp_path / "pot.csv", "a (mL),b (mL),c (mL),ch1,ch2,ch3", *np.transpose(written), *signals
    )
    command = "suggest", path, "--target", target, "--json"
    assert aromatwin(*command).json["recipe"]["c"] > RECIPE[2] + 0.015
    advice = aromatwin(*command, "--loss-per-hour", "c=0.5").json
    assert list(advice["recipe"].values()) == pytest.approx(RECIPE, abs=0.005)
    assert list(advice["evaporated_ml"].values()) == pytest.approx(written[-1] - held[-1], abs=0.01)


@pytest.mark.parametrize("dated", [False, True])
def test_a_blend_of_the_targets_day_ties_that_day_to_today(aromatwin, tmp_path, dated):
    rng, gain = np.random.default_rng(1), np.array([1.08, 0.93, 1.05, 0.95, 1.07, 0.96])
    mixing = rng.uniform(1, 9, (3, 6))
    names = "time," * dated + "a (mL),b (mL),c (mL)," + ",".join(f"ch{number}" for number in range(6))

    def table(name, day, blends, gain):
        signals = blends / 4 @ mixing * gain * rng.normal(1, 0.002, (len(blends), 6))
        times = [f"{day}/02/2025 09:{minute}0" for minute in range(len(blends))]
        return save_log(tmp_path / name, names, *[times] * dated, *blends.T, *signals.T)

    history, target = (
        table("h.csv", "13", BLENDS[:6], 1),
        table("t.csv", "11", 4 * np.array([RECIPE] * 2), gain),
    )
    reference = table("r.csv", "11", BLENDS[6:], gain)
    advice = aromatwin("suggest", history, "--target", target, "--reference", reference, "--json").json
    assert list(advice["recipe"].values()) == pytest.approx(RECIPE, abs=0.02)
    assert "The readings are of 2 days" in " ".join(advice["notes"])


@pytest.mark.parametrize(("cell", "where"), [("0", "target"), ("-9999", "target"), ("0", "history")])
def test_a_dead_channel_among_features_is_named_and_left_out(aromatwin, tmp_path, cell, where):
    live = BLENDS @ [1, 2, 1.5]
    history = features_table(tmp_path / "h.csv", BLENDS, ch4=[cell] * 8 if where == "history" else live)
    values = [*RECIPE @ MIXING, cell if where == "target" else 6.6]
    target = save_log(tmp_path / "t.csv", "ch1,ch2,ch3,ch4", *([value] for value in values))
    advice = aromatwin("suggest", history, "--target", target, "--json").json
    assert list(advice["recipe"].values()) == pytest.approx(RECIPE, abs=0.01)
    assert re.search(r"dead .*: channel ch4|No value at line 2 ch4", " ".join(advice["notes"]))


@pytest.mark.parametrize("other", ["pH", "waste (mL)", "Total volume (mL)", "score", "RH", "drained_ml"])
def test_what_is_no_liquid_is_never_dosed(aromatwin, table, other):
    unit = " (mL)" * ("ml" in other.lower())
    path = table(f"water{unit},sake{unit},{other},distance\n2,2,0.5,10.9\n2.9,2,0.4,12.8\n2.9,2.6,1.2,9.8\n")
    assert list(aromatwin("suggest", path, "--json").json["add_ml"]) == ["water", "sake"]


def test_microlitres_without_their_unit_are_asked_about(aromatwin, table):
    refused = aromatwin("suggest", table("water,sake,distance\n800,3200,10.9\n1400,2900,9.8\n"))
    assert (refused.status, "a pot of 4,300 mL" in refused.err) == (2, True)
