import pytest

from aromatwin.lab.pages.kit import write_page
from aromatwin.lab.pages.sweep import sweep_page
from support.browser import PHONE, cut_off, opened
from support.sweeps import judged, run

SWEEP = """choose_by = "used_ml"
[vary]
name = ["<b>a</b>", "b"]
moves.step_ml = [0.1, 0.3]
twin.noise_uv = [3, 30]
"""
CHOSEN = "name = <b>a</b>, moves.step_ml = 0.3, twin.noise_uv = 3"


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    """The first setting is the cheapest and never succeeds. The second uses 20 mL, the third 10, and so on."""
    folder = tmp_path_factory.mktemp("sweep")
    scores = [[run(None, 2)] * 20] + [[run(3, used_ml)] * 20 for used_ml in (20, 10, 30, 40, 50, 60, 70)]
    write_page(sweep_page(*judged(folder, SWEEP, *scores), []), folder / "report.html")
    with opened(browser, (folder / "report.html").as_uri()) as shown:
        yield shown


def test_the_headline_names_a_setting_that_works_as_text(page):
    assert page.inner_text(".headline.good strong") == f"Choose {CHOSEN}"
    assert page.locator(".status.bad").all_inner_texts() == ["fails on success"]


def test_the_chosen_line_is_drawn_over_those_that_it_coincides_with_and_is_first_in_the_legend(page):
    for figure in page.locator("figure:has(.js-line)").all():
        strokes = figure.locator(".scatterlayer .js-line").evaluate_all("all => all.map(l => l.style.stroke)")
        key = figure.locator(".legend .traces").first
        assert len(set(strokes)) == 8
        assert key.text_content().endswith("(chosen)")
        assert key.locator(".js-line").evaluate("line => line.style.stroke") == strokes[-1]


def test_axes_and_legends_have_names_and_units(page):
    figures = page.locator("figure")
    across, up = (figures.locator(f".{axis}title").all_text_contents() for axis in "xy")
    assert len(across) == len(up) == figures.count()
    assert set(across) == {"Moves made", "name", "moves.step_ml (mL)", "twin.noise_uv (µV)"}
    assert {"Success, % of runs", "Recipe error, volume fraction", "Pot volume, mL", "Liquid used, mL"} < set(
        up
    )
    legend = page.locator(".legendtext").first.text_content()
    assert legend == "name = <b>a</b>, step_ml = 0.3 mL, noise_uv = 3 µV (chosen)"


def test_heat_maps_side_by_side_share_a_scale_and_have_each_setting_in_its_cell(page):
    maps = page.locator("figure:has(.heatmap-label) .plot").evaluate_all(
        """plots => plots.map(plot => ({
            top: plot.getBoundingClientRect().top,
            scale: [plot._fullData[0].zmin, plot._fullData[0].zmax, plot.querySelector(".cbtitle").textContent],
            layers: plot.data.map((layer) => layer.text),
        }))"""
    )
    beside = [
        (one, other) for one in maps for other in maps if one is not other and one["top"] == other["top"]
    ]
    assert len(beside) == 4
    assert all(one["scale"] == other["scale"] for one, other in beside)
    # Giving up is cheap, so a setting that fails is grey and has no place on the scale.
    assert maps[0]["scale"] == [10, 70, "Liquid used, mL"]
    assert maps[0]["layers"] == [[["", "40.0"], ["10.0 ★", "60.0"]], [["2.0 ✗", ""], ["", ""]]]


def test_no_label_is_cut_off_on_a_desktop_or_a_phone(browser, page):
    labels = ".legendtext, .xtitle, .ytitle, .cbtitle"
    assert cut_off(page, labels) == []
    with opened(browser, page.url, PHONE) as phone:
        assert cut_off(phone, labels) == []
        assert phone.eval_on_selector_all(
            ".scroll", "all => all.every((t) => t.scrollWidth <= t.clientWidth)"
        )


def test_a_limit_on_the_error_shows_beside_errors_a_hundred_times_as_large(browser, tmp_path):
    question = (
        "require.recipe_error = 0.002\n[vary]\ntwin.noise_uv = [3, 300]\n[prefer]\ntwin.noise_uv = 'high'"
    )
    scores = [run(3, error=0.001)] * 20, [run(3, error=0.3)] * 20
    write_page(sweep_page(*judged(tmp_path, question, *scores), []), tmp_path / "report.html")
    with opened(browser, (tmp_path / "report.html").as_uri()) as page:
        plot = page.locator(".plot").last
        passes, fails = (point.bounding_box() for point in plot.locator(".scatterlayer .point").all())
        limit = plot.locator(".shapelayer path").bounding_box()
    assert fails["y"] < limit["y"] < passes["y"] - 5
