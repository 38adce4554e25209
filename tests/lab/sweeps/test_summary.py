import pytest

from aromatwin.lab.pages.sweep import sweep_page
from aromatwin.lab.sweeps.score import RunScore
from support.sweeps import judged, run

TWO = "[vary]\nmoves.step_ml = [0.1, 0.3]"
BY_LIQUID = 'choose_by = "used_ml"\n'
THREE = "[vary]\nmoves.step_ml = [0.1, 0.3, 0.5]"
SENSORS = """[vary]
twin.channels = [2, 4]
twin.noise_uv = [3, 30]
[require]
recipe_error = 0.01
[prefer]
"""


def verdicts(ranking):
    return {ranked.summary.number: ranked.verdict for ranked in ranking}


def test_means_and_curves_are_those_worked_out_by_hand(tmp_path):
    scores = [run(2, 10, [4, 6]), run(None, 20, [2, 4, 8]), RunScore("fault", "stall", used_ml=1.0)]
    found = judged(tmp_path, "", scores)[1][0].summary
    assert found.measures["success"].value == pytest.approx(1 / 3)
    assert found.measures["moves"].value == pytest.approx((2 + 31 + 31) / 3)
    assert found.measures["used_ml"].value == pytest.approx((10 + 20 + 20) / 3)
    assert found.by_cycle["pot_ml"].tolist() == [3, 5, 7]
    assert found.by_cycle["success"] == pytest.approx([0, 0] + [1 / 3] * 29)
    assert found.errors == {"stall": 1}


def test_a_steady_small_gain_is_real(tmp_path):
    *_, found = judged(tmp_path, TWO, [run(n + 1 + n % 2) for n in range(12)], [run(n) for n in range(12)])
    assert (found.advice, found.real) == ("Choose moves.step_ml = 0.3", True)
    assert "behind by 1.5 " in found.grounds


def test_an_unsteady_gain_may_be_chance(tmp_path):
    *_, found = judged(tmp_path, TWO, [run(n) for n in range(12)], [run(12 - n) for n in range(12)])
    assert not found.real
    assert "may be chance" in found.grounds


def test_more_success_is_better(tmp_path):
    *_, found = judged(tmp_path, f'choose_by = "success"\n{TWO}', [run(None)] * 9, [run(9)] * 9)
    assert (found.best.number, found.real) == (1, True)


def test_giving_up_sooner_wins_nothing(tmp_path):
    *_, found = judged(tmp_path, "[vary]\nsearch.max_cycles = [2, 30]", [run(None)] * 9, [run(25)] * 9)
    assert found.best.number == 1


@pytest.mark.parametrize("score", [run(None), RunScore("failed", "no memory")])
def test_nothing_is_advised_when_nothing_worked(tmp_path, score):
    sweep, ranking, found = judged(tmp_path, TWO, [score] * 3, [score] * 3)
    assert found.best is None
    assert sweep_page(sweep, ranking, found, []).blocks[0].tone == "bad"


def test_without_a_true_recipe_signal_does_not_win_by_being_alone_in_claiming_a_match(tmp_path):
    scores = [RunScore("matched", moves=5)] * 9, [RunScore("out_of_cycles")] * 9
    assert judged(tmp_path, TWO, *scores)[2].real
    *_, found = judged(tmp_path, '[vary]\nsearch.strategy = ["signal", "dopbo"]', *scores)
    assert found.best is None
    assert "random targets" in found.grounds


def test_the_cheapest_setting_that_works_is_chosen_and_not_one_that_never_succeeds(tmp_path):
    scores = [run(None, 2)] * 20, [run(5, 30)] * 20, [run(9, 20)] * 20
    _, ranking, found = judged(tmp_path, BY_LIQUID + THREE, *scores)
    assert verdicts(ranking) == {2: "best", 1: "worse", 0: "fails"}
    assert (found.advice, found.real, found.sure) == ("Choose moves.step_ml = 0.5", True, True)
    assert judged(tmp_path, f"{BY_LIQUID}require.success = 0\n{THREE}", *scores)[2].best.number == 0


def test_every_requirement_counts_and_a_mean_on_its_limit_passes(tmp_path):
    scores = [run(2, 30)] * 9, [run(5, 20, error=0.1)] * 9, [run(9, 20.1, error=0.01)] * 9
    text = f"{THREE}\n[require]\nused_ml = 20.1\nrecipe_error = 0.02"
    _, ranking, _ = judged(tmp_path, text, *scores)
    assert {ranked.summary.number: ranked.unmet for ranked in ranking} == {
        2: [], 0: ["used_ml"], 1: ["recipe_error"]
    }  # fmt: skip


def test_when_none_passes_the_nearest_is_named_but_not_chosen(tmp_path):
    scores = [run(3, 5)] * 2 + [run(None, 5)] * 8, [run(3)] * 7 + [run(None)] * 3
    *_, found = judged(tmp_path, BY_LIQUID + TWO, *scores)
    assert (found.advice, found.best) == ("No setting passes", None)
    assert "nearest is moves.step_ml = 0.3, with success 70 %" in found.grounds


@pytest.mark.parametrize("by", ["used_ml", "recipe_error"])
def test_failing_on_the_hard_targets_wins_nothing(tmp_path, by):
    easy, hard = [run(3, 11, error=0.011)] * 18, [run(3, 10, error=0.01)] * 18 + [run(9, 50, error=0.05)] * 2
    cut_short = RunScore("fault", "stall", used_ml=1.0, recipe_error=0.001)
    assert judged(tmp_path, f'choose_by = "{by}"\n{TWO}', easy + [cut_short] * 2, hard)[2].best.number == 1


def test_a_setting_that_mostly_faults_does_not_pass_on_the_figures_of_others(tmp_path):
    stalls = [run(3, 5, error=0.001)] * 2 + [RunScore("fault", "stall")] * 18
    question = f"require.recipe_error = 0.01\n{TWO}\n[prefer]\nmoves.step_ml = 'low'"
    _, ranking, found = judged(tmp_path, question, stalls, [run(3, 10, error=0.002)] * 20)
    assert verdicts(ranking) == {1: "best", 0: "fails"}
    assert "no fault or error in at least 80 % of runs" in found.grounds


def test_the_best_of_a_poor_lot_is_not_recommended(tmp_path):
    *_, found = judged(tmp_path, TWO, [run(None)] * 20, [run(3)] * 10 + [run(None)] * 10)
    assert found.advice == "The best is moves.step_ml = 0.3, but only 50 % of its runs succeed"
    assert not found.sure


def test_a_steady_gap_of_a_few_microlitres_is_a_tie(tmp_path):
    _, ranking, found = judged(tmp_path, BY_LIQUID + TWO, [run(3, 10.002)] * 20, [run(3, 10)] * 20)
    assert (verdicts(ranking), found.real) == ({1: "best", 0: "tied"}, False)


@pytest.mark.parametrize(
    "question", [TWO, f"require.recipe_error = 0.05\n{TWO}\n[prefer]\nmoves.step_ml = 'high'"]
)
def test_three_targets_are_too_few_to_tell(tmp_path, question):
    *_, found = judged(tmp_path, question, [run(9)] * 3, [run(2)] * 3)
    assert found.advice.startswith("Too few targets to tell")
    assert not found.real


def test_the_targets_that_would_show_a_pass_are_those_of_wilsons_interval(tmp_path):
    def outcome(targets):
        scores = [run(3, 20)] * targets, [run(3, 10)] * targets
        return judged(tmp_path, f"{BY_LIQUID}require.success = 0.9\n{TWO}", *scores)[2]

    # With no miss, the interval starts at n / (n + 1.96^2), which reaches 0.9 at 35.
    assert "About 40 targets" in outcome(10).grounds
    assert (outcome(34).sure, outcome(35).sure) == (False, True)


def test_a_cheaper_setting_that_only_just_fails_leaves_no_clear_winner(tmp_path):
    scores = [run(3, 5)] * 15 + [run(None, 5)] * 5, [run(3, 10)] * 20
    *_, found = judged(tmp_path, BY_LIQUID + TWO, *scores)
    assert (found.best.number, found.real) == (1, False)
    assert "might pass and do better: moves.step_ml = 0.1" in found.grounds


def test_a_tie_is_named(tmp_path):
    _, ranking, found = judged(tmp_path, THREE, [run(3)] * 9, [run(7)] * 9, [run(3)] * 9)
    assert verdicts(ranking) == {0: "best", 2: "tied", 1: "worse"}
    assert "It ties with moves.step_ml = 0.5." in found.grounds


@pytest.mark.parametrize(
    ("lines", "best", "also"),
    [
        ('twin.channels = "low"\ntwin.noise_uv = "high"', 0, 3),
        ('twin.noise_uv = "high"\ntwin.channels = "low"', 3, 0),
    ],
)
def test_the_worst_specification_that_passes_follows_the_order_of_the_wishes(tmp_path, lines, best, also):
    scores = ([run(3, error=error)] * 9 for error in (0.005, 0.03, 0.002, 0.008))
    _, ranking, found = judged(tmp_path, SENSORS + lines, *scores)
    assert verdicts(ranking) == {best: "best", also: "also at the limit", 2: "passes", 1: "fails"}
    assert (found.real, found.sure) == (True, True)
    assert "easiest" not in found.grounds


def test_a_specification_that_passes_where_a_better_one_fails_is_doubted(tmp_path):
    scores = ([run(3, error=error)] * 9 for error in (0.03, 0.005, 0.002, 0.008))
    *_, found = judged(tmp_path, f'{SENSORS}twin.channels = "low"\ntwin.noise_uv = "high"', *scores)
    assert (found.best.number, found.sure) == (1, False)
    assert "better specification fails: twin.channels = 2, twin.noise_uv = 3." in found.grounds
    assert "easiest specification that was tried" in found.grounds
