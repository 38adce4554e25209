from dataclasses import replace

import pytest

from aromatwin.control import events as ev
from aromatwin.lab import load_scenario
from aromatwin.lab.pages.several_runs import comparison_page
from aromatwin.lab.runs.drive import start_run
from aromatwin.lab.runs.several import agreement
from support.browser import opened


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    return [
        start_run(load_scenario("ternary", {"seed": seed}), root / day / "run")
        for seed, day in enumerate(["mon", "tue"])
    ]


def ending_at(run, octanol):
    recipe = octanol, 0.8 - octanol, 0.2
    estimate = replace(
        run.last(ev.Estimated), recipe=recipe, intervals=tuple((x - 0.01, x + 0.01) for x in recipe)
    )
    return replace(run, events=[*run.events[:-1], estimate, run.ended])


def test_the_command_sets_runs_side_by_side_and_overwrites_nothing(
    aromatwin, browser, runs, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    folders = [run.folder for run in runs]
    found = aromatwin("report", *folders, "--json").json
    assert found["runs"] == [run.result for run in runs]
    with opened(browser, (tmp_path / found["report"]).as_uri()) as page:
        assert page.locator(".legendtext").all_text_contents()[:2] == ["mon/run", "tue/run"]
        name, _, second = page.locator("tbody tr").nth(2).locator("td").all_inner_texts()
        assert (name, second.split()[0]) == ("ipa", f"{runs[1].result['recipe']['ipa']:.3f}")
        assert page.locator("table").last.locator("td").all_text_contents() == ["seed", "0", "1"]
    assert aromatwin("report", *folders, "--json").json["report"] != found["report"]
    assert aromatwin("report", *folders, "--out", found["report"]).status == 2
    assert "each run once" in aromatwin("report", folders[0], folders[0]).err


@pytest.mark.parametrize(("octanol", "agree"), [(0.215, True), (0.225, False)])
def test_recipes_agree_where_their_intervals_meet(runs, octanol, agree):
    found = agreement({"a": ending_at(runs[0], 0.2), "b": ending_at(runs[1], octanol)})
    assert found.agree is agree
    assert agree or found.headline.endswith("in octanol, ipa")


def test_nothing_is_claimed_of_other_targets_or_of_unfinished_runs(runs):
    other = replace(runs[1], scenario=load_scenario("ternary-second"))
    for second in (other, replace(runs[1], events=runs[1].events[:-1]), replace(runs[1], events=[])):
        assert agreement({"a": runs[0], "b": second}).agree is None


@pytest.mark.parametrize(("outcome", "tone"), [("matched", "good"), ("closest", "warning")])
def test_runs_that_agree_are_green_only_if_they_matched(runs, outcome, tone):
    second = replace(runs[0], events=[*runs[0].events[:-1], replace(runs[0].ended, outcome=outcome)])
    assert comparison_page({"a": runs[0], "b": second}).blocks[0].tone == tone
