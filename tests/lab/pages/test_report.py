import shutil
import tomllib
from dataclasses import replace

import pytest

from aromatwin.common import digits
from aromatwin.control import events as ev
from aromatwin.lab.pages.incidents import incidents
from aromatwin.lab.pages.kit import Figure, Headline, Mixer, Page, Table, render_blocks
from aromatwin.lab.pages.report import run_page, write_report
from aromatwin.lab.runs.corrections import retract_readings
from aromatwin.lab.runs.drive import start_run
from aromatwin.lab.runs.result import summarise
from aromatwin.lab.runs.verdict_text import headline
from aromatwin.lab.scenario.load import load_scenario, parse_scenario
from aromatwin.recordings.roles import PEAK_FEATURES
from aromatwin.recordings.write import write_csv
from support.browser import LONG_NAME, PHONE, cut_off, opened

ODD_NAME = '<i>oil</i> & "co" </script>'


def blending(liquids, /, **changes):
    names = [ODD_NAME, *(f"liquid {number}" for number in range(2, liquids + 1))]
    substances = ["methanol", "2-propanol", "ethanol", "1-octanol", "water"] * 4
    document = {
        "name": ODD_NAME,
        "liquids": dict(zip(names, substances, strict=False)),
        "pot": {"start_ml": dict.fromkeys(names, 4 / liquids)},
        "target": {"blend": {names[0]: 0.7, names[1]: 0.3}},
        "search": {"max_cycles": 3, "stop_early": False},
    }
    return parse_scenario(document | changes, "test")


def figures(run):
    return {block.title: block for block in run_page(run).blocks if isinstance(block, Figure)}


@pytest.fixture(scope="module")
def ternary(tmp_path_factory):
    scenario = load_scenario("ternary", {"search.max_cycles": 4, "search.stop_early": False})
    return start_run(scenario, tmp_path_factory.mktemp("ternary"))


@pytest.mark.parametrize("liquids", [2, 3, 20])
def test_the_report_draws_in_chromium_with_the_answer_first(browser, tmp_path, liquids):
    run = start_run(blending(liquids), tmp_path)
    with opened(browser, write_report(tmp_path).as_uri()) as page:
        assert page.locator("h1").text_content() == ODD_NAME
        assert (
            page.locator("main > *")
            .first.text_content()
            .strip()
            .startswith(headline(run.result["outcome"], run.result["unique"]))
        )
        shown = page.locator(".mixer td b").all_text_contents()
        assert shown == [digits.share(share) for share in run.result["recipe"].values()]
        assert page.locator(".legendtext").first.text_content() == ODD_NAME
        assert page.locator(".plot:has(.main-svg)").count() == page.locator("figure").count() >= 7
        assert page.locator(".ternarylayer .ternary").count() == (liquids == 3)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_figures_show_the_journals_numbers(ternary):
    drawn, result = figures(ternary), summarise(ternary)
    octanol = drawn["Composition by cycle"].traces[0]
    assert (octanol["name"], octanol["x"].tolist()) == ("octanol", [0, 1, 2, 3, 4])
    assert octanol["y"][0] == pytest.approx(0.2, abs=0.01)
    assert drawn["Liquid used and pot volume"].traces[0]["y"][-1] == pytest.approx(
        sum(result.used_ml.values())
    )
    assert drawn["Error against the target's known blend"].traces[0]["y"][-1] == pytest.approx(
        result.recipe_error
    )
    distances = drawn["Distance to the target's signal"].traces[1]["y"]
    assert distances[-1] < distances[0] / 2
    assert drawn["Which channels counted"].traces[0]["z"].sum(axis=0) == pytest.approx(1, abs=0.01)
    assert f"(cycle {distances.argmin()})" in drawn["Signals of the target and the best blend"].caption


def test_the_shown_scenario_is_the_runs_own_and_notes_keep_the_users_names(browser, tmp_path):
    liquids = {
        "a stock": {"mix": {"ethanol": 0.1, "water": 0.9}},
        ODD_NAME: "methanol",
        "Fish Sauce": {"vapours": {"TMA": 0.05}},
        "MTBE lot 7": {"psat_pa": 33_000, "molar_volume_ml": 119},
    }
    start = {"start_ml": {ODD_NAME: 4}}
    scenario = blending(
        3, liquids=liquids, pot=start, target={"blend": {ODD_NAME: 1}}, search={"max_cycles": 0}
    )
    start_run(scenario, tmp_path)
    with opened(browser, write_report(tmp_path).as_uri()) as page:
        page.click("summary:text-is('scenario.toml')")
        text, notes = page.inner_text("details:last-child pre"), page.inner_text(".card:has-text('Guessed')")
    again = parse_scenario(tomllib.loads(text), "report")
    assert (again, list(again.liquids)) == (scenario, list(liquids))
    assert all(name in notes for name in ("Fish Sauce:", "TMA", "MTBE lot 7:"))


def test_a_report_with_no_match_says_what_to_do_next(browser, ternary):
    page = browser.new_page()
    for outcome, advice in (
        ("fault", "aromatwin resume"),
        ("stopped", "aromatwin resume"),
        ("closest", "add a liquid"),
        ("out_of_cycles", "search.readings_from"),
    ):
        run = replace(ternary, events=[*ternary.events[:-1], replace(ternary.ended, outcome=outcome)])
        page.set_content(render_blocks(run_page(run)))
        assert advice in page.locator(".headline").first.inner_text()
    page.close()


@pytest.mark.parametrize(
    ("outcome", "width", "warning"),
    [
        ("closest", 0.01, "It does not match"),
        ("fault", 0.01, "may have made it wrong"),
        ("stopped", 0.01, "not a confirmed match"),
        ("stopped", 1, "Do not mix this yet"),
    ],
)
def test_amounts_that_are_no_match_stand_under_a_warning(browser, ternary, outcome, width, warning):
    estimate = ternary.last(ev.Estimated)
    intervals = tuple((max(share - width, 0), min(share + width, 1)) for share in estimate.recipe)
    ending = replace(estimate, intervals=intervals), replace(ternary.ended, outcome=outcome)
    page = browser.new_page()
    page.set_content(render_blocks(run_page(replace(ternary, events=[*ternary.events[:-1], *ending]))))
    assert warning in page.inner_text(".mixer > :first-child")
    page.close()


def test_the_report_can_be_made_after_any_event(ternary):
    for count in range(len(ternary.events)):
        page = run_page(replace(ternary, events=ternary.events[:count]))
        assert isinstance(page.blocks[0], Headline)
        has_recipe = any(isinstance(event, ev.Estimated) for event in ternary.events[:count])
        assert isinstance(page.blocks[1], Mixer) == has_recipe
        assert "Not finished" in render_blocks(page)


def test_faults_and_retractions_are_listed_and_a_retracted_reading_is_not_drawn(tmp_path):
    faults = [{"kind": "frozen", "reading": 2, "duration_s": 100}]
    run = start_run(blending(3, twin={"faults": faults}), tmp_path)
    last = run.measured[-1]
    run = retract_readings(tmp_path, [last.reading], "The lid was off.")
    [table] = [block for block in run_page(run).blocks if isinstance(block, Table) and "Kind" in block.header]
    told = [f"{kind.text}: {text}" for *_, kind, text in table.rows]
    assert told[0].startswith("Fault: Reading 2 is spoilt.")
    assert told[-1] == f"Change: Retracted: reading {last.reading}. The lid was off."
    assert last.cycle not in figures(run)["Composition by cycle"].traces[0]["x"]

    run = replace(run, events=[*run.events, ev.Restored(last.at_s, (last.reading,))])
    assert f"Counted again: reading {last.reading}." in render_blocks(run_page(run))
    assert last.cycle in figures(run)["Composition by cycle"].traces[0]["x"]


def test_a_recorded_target_is_compared_by_its_features(ternary, tmp_path):
    row = {
        f"ch{channel}_{name}": value
        for channel, values in enumerate(ternary.measured[0].features, 1)
        for name, value in zip(PEAK_FEATURES, values, strict=True)
    }
    target = {"recording": str(write_csv([row], tmp_path / "target.csv"))}
    run = start_run(load_scenario("ternary", {"target": target, "search.max_cycles": 2}), tmp_path / "run")
    heights = figures(run)["Peak heights of the target and the best blend"].traces[0]["y"]
    assert heights == pytest.approx([values[3] for values in ternary.measured[0].features])


def test_the_command_rebuilds_from_the_journal_alone(aromatwin, ternary, tmp_path):
    shutil.copy(ternary.folder / "journal.sqlite", tmp_path)
    journal = (tmp_path / "journal.sqlite").read_bytes()
    assert aromatwin("report", tmp_path, "--json").json["report"] == str(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_bytes() == write_report(ternary.folder).read_bytes()
    assert (tmp_path / "cycles.csv").is_file()
    assert (tmp_path / "journal.sqlite").read_bytes() == journal
    assert aromatwin("report", tmp_path / "nothing").status == 2


def test_long_names_stay_whole_on_the_triangle_and_on_a_phone(browser, tmp_path):
    names = {
        f"{LONG_NAME} {letter}": name
        for letter, name in zip("abc", ("methanol", "ethanol", "water"), strict=True)
    }
    target, pot = {"blend": dict.fromkeys(names, 1 / 3)}, {"start_ml": dict.fromkeys(names, 1.5)}
    start_run(blending(3, liquids=names, target=target, pot=pot, search={"max_cycles": 1}), tmp_path)
    with opened(browser, write_report(tmp_path).as_uri()) as page:
        assert page.locator(".annotation-text").all_text_contents() == list(names)
        assert cut_off(page, ".annotation-text") == []
    with opened(browser, (tmp_path / "report.html").as_uri(), PHONE) as page:
        assert cut_off(page, ".annotation-text, output") == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_on_a_phone_an_incident_has_the_whole_width_and_the_triangles_legend_covers_no_name(
    browser, ternary, tmp_path
):
    trouble = ev.Trouble(60, "The carrier flow is 0 sccm, not 40. Check the gas supply and tubes.")
    run = replace(ternary, events=[*ternary.events[:-1], trouble, ternary.ended])
    with opened(browser, write_report(tmp_path, run).as_uri(), PHONE) as page:
        assert page.locator("td", has_text=trouble.reason).bounding_box()["width"] > 330
        triangle = page.locator("figure", has_text="The pot's path")
        name, legend = (triangle.locator(part).last.bounding_box() for part in (".annotation", ".legend"))
        assert name["y"] + name["height"] <= legend["y"]
        assert cut_off(page, ".legendtext") == []


def test_what_must_be_switched_off_comes_first_and_in_red(browser, ternary, tmp_path):
    order = "Switch off by hand what did not confirm: the stirrer did not answer."
    events = [
        replace(event, failures=("the stirrer did not answer",)) if isinstance(event, ev.ShutDown) else event
        for event in ternary.events[:-1]
    ]
    run = replace(ternary, events=[*events, replace(ternary.ended, outcome="matched", reason=order)])
    with opened(browser, write_report(tmp_path, run).as_uri()) as page:
        assert order in page.inner_text("main > .bad:first-child")
        assert page.inner_text("main").count("Switch off") == 1


def test_repeats_of_an_incident_are_one_row(browser, ternary):
    flows = [
        ev.Trouble(60.0 * n, f"The carrier flow is {n / 10} sccm, not 40. Check the gas.") for n in range(30)
    ]
    bath = ev.Trouble(1800, "The bath is at 31.0 C, not 25.")
    later = replace(ternary.last(ev.Decided), cycle=9)
    run = replace(ternary, events=[*flows[:20], later, *flows[20:], bath])
    page = browser.new_page()
    page.set_content(render_blocks(Page("", [incidents(run)])))
    cells = [page.locator(f"td:{which}-child").all_inner_texts() for which in ("first", "last")]
    page.close()
    assert cells == [["0:00 to 0:29", "0:30"], [f"30 times, the last: {flows[-1].reason}", bath.reason]]


@pytest.mark.parametrize("exposures", [0, 1, 3])
def test_the_signals_of_any_protocol_are_drawn_with_their_exposures(tmp_path, exposures):
    run = start_run(
        load_scenario("ternary", {"protocol.exposures": exposures, "search.max_cycles": 1}), tmp_path
    )
    figure = figures(run)["Signals of the target and the best blend"]
    shaded = [edge for shade in figure.layout["shapes"] for edge in (shade["x0"], shade["x1"])]
    assert shaded == pytest.approx([0, 10, 20, 30, 40, 50][: 2 * exposures], abs=0.1)
    assert figure.y_title.startswith("Signal less baseline") == bool(exposures)
