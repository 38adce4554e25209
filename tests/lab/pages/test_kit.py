import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from aromatwin.lab.pages.charts import band, bars, colour, line
from aromatwin.lab.pages.kit import (
    Code,
    Facts,
    Figure,
    Heading,
    Headline,
    Mixer,
    Page,
    Status,
    Table,
    Text,
    render_blocks,
    write_page,
)
from support.browser import DESKTOP, LONG_NAME, PHONE, cut_off, opened

NAME = '</script><b>oil</b> &amp; <a href="x">{{ 7 }}</a>'


def test_names_stay_text_everywhere_and_a_typed_volume_is_shared_out(browser, tmp_path):
    x = np.arange(3)
    blocks = [
        Headline(NAME, NAME, "good"),
        Mixer({NAME: 0.25, "water": 0.75}, [(0.2, 0.3), (0.7, 0.8)]),
        Facts({NAME: NAME}),
        Heading(NAME),
        Text(NAME),
        Table([NAME, "Verdict"], [[NAME, Status(NAME, "bad")]], NAME, NAME),
        Figure(
            NAME, [band(x, x - 1, x + 1, NAME, colour(0)), line(x, [1, np.nan, 2], NAME, colour(0))], NAME
        ),
        Figure("Bars", [bars([NAME, "2"], [1, 2], NAME, colour(1))], layout={"showlegend": True}),
        Code(NAME, NAME),
    ]
    write_page(Page(NAME, blocks, NAME), tmp_path / "page.html")

    with opened(browser, (tmp_path / "page.html").as_uri()) as page:
        for place in ("h1", "h2", "h3", "main > p", "dt", "dd", ".status", "pre", ".legendtext", ".xtitle"):
            assert page.locator(place).first.text_content() == NAME
        assert page.locator(".plot").last.locator(".xtick").all_text_contents() == [NAME, "2"]
        assert page.locator("main a[href], main svg a").count() == 0
        page.fill(".mixer input", "50")
        assert page.locator("output").all_text_contents() == ["12.500", "37.500"]


def test_cells_show_numbers_briefly_and_gaps_as_dashes():
    row = [0.123456, np.float32(2.5), np.int64(12000), 1234.56, None, np.nan, np.True_]
    html = render_blocks(Page("", [Table(list("abcdefg"), [row])]))
    cells = [cell.rpartition(">")[2] for cell in html.split("</td>")[:-1]]
    assert cells == ["0.1235", "2.5", "12,000", "1,235", "–", "–", "yes"]


def test_a_page_is_written_without_pandas_or_plotlys_figure_classes(tmp_path):
    script = (
        "import sys, pathlib; from aromatwin.lab.pages.kit import *;"
        "write_page(Page('t', [Figure('f', [])]), pathlib.Path('page.html'));"
        "assert not {'pandas', 'plotly.basedatatypes'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]


@pytest.fixture(scope="module")
def sheet(browser, tmp_path_factory):
    path = tmp_path_factory.mktemp("sheet") / "page.html"
    fractions = {LONG_NAME: 0.0005, "water": 0.9995}
    curve = line(range(31), range(31), LONG_NAME, colour(0))
    figure = Figure("By cycle", [curve], layout={"showlegend": True}, wide=True)
    write_page(Page("", [Mixer(fractions, [(0.00045, 0.00056), (0.99, 1.0)]), figure]), path)
    with opened(browser, path.as_uri()) as page:
        yield page


@pytest.fixture
def page(sheet):
    yield sheet
    sheet.emulate_media(media="screen")


def amounts(page):
    return page.locator("[data-fraction]").all_text_contents()


def test_a_trace_keeps_its_digits_without_scripts():
    html = render_blocks(
        Page("", [Mixer({"thiol": 0.0005, "water": 0.9995}, [(0.00045, 0.00056), (0.99, 1)])])
    )
    assert all(text in html for text in (">0.00050<", ">0.00045 to 0.00056<", ">0.00500<"))


@pytest.mark.parametrize("typed", ["0.5", "0,5", ",5", "0,500", " 0.5 mL", "０．５"])
def test_a_volume_may_be_typed_as_people_write_it(page, typed):
    page.fill(".mixer input", "")
    page.type(".mixer input", typed)
    assert amounts(page) == ["0.000250", "0.500", "0.500"]


@pytest.mark.parametrize(
    ("typed", "says"),
    [("1,000", "Write 1000 or 1.000."), *((text, "Type a") for text in ("", "-5", "5 L", "1.2.3"))],
)
def test_a_volume_that_is_unclear_gives_no_amounts(page, typed, says):
    page.fill(".mixer input", typed)
    assert amounts(page) == ["–"] * 3
    assert page.inner_text(".mixer [role=alert]").startswith(says)


def test_after_back_the_amounts_are_those_of_the_box(page):
    page.fill(".mixer input", "250")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body[data-drawn]")
    assert float(amounts(page)[-1]) == float(page.input_value(".mixer input"))


def test_a_figure_saves_as_svg(page):
    page.hover(".plot")
    with page.expect_download() as saved:
        page.click(".modebar-btn")
    assert saved.value.suggested_filename.endswith("cycle.svg")
    assert "30" in ElementTree.parse(saved.value.path()).getroot().itertext()


def test_a_wide_figure_is_printed_whole(page):
    """Paper is narrower than the screen, and a browser prints before a figure can be drawn again."""
    page.emulate_media(media="print")
    last, card = page.evaluate("""() => {
        document.body.style.width = "600px";
        const right = (part) => document.querySelector(part).getBoundingClientRect().right;
        const edges = [".xtick:last-child", "figure"].map(right);
        document.body.style.width = "";
        return edges;
    }""")
    assert 0.9 * card < last <= card


def test_on_a_phone_the_amounts_and_long_names_are_in_view(browser, sheet):
    with opened(browser, sheet.url, PHONE) as page:
        assert cut_off(page, "output, .mixer input, .legendtext") == []
        assert page.locator(".legendtext").text_content() == LONG_NAME


def test_many_long_names_are_all_shown_and_leave_room_for_the_data(browser, tmp_path):
    names = [f"{LONG_NAME} {number}" for number in range(12)]
    lines = [line([0, 1], [0, number], name, colour(number)) for number, name in enumerate(names)]
    figures = [
        Figure("In the legend", lines),
        Figure("On the axis", [bars(names[:6], range(6), "", colour(0))]),
    ]
    write_page(Page("", figures), tmp_path / "page.html")
    for screen in (DESKTOP, PHONE):
        with opened(browser, (tmp_path / "page.html").as_uri(), screen) as page:
            assert cut_off(page, ".legendtext, .xtick text") == []
            assert all(area.bounding_box()["height"] > 180 for area in page.locator(".nsewdrag").all())


def test_a_table_too_wide_for_paper_is_printed_as_blocks_and_comes_back(browser, tmp_path):
    table = Table([f"liquid_{number}" for number in range(12)], [[0.1234] * 12])
    write_page(Page("", [table]), tmp_path / "page.html")
    with opened(browser, (tmp_path / "page.html").as_uri()) as page:
        for event, stacked in (("load", 0), ("beforeprint", 1), ("afterprint", 0)):
            page.evaluate("name => dispatchEvent(new Event(name))", event)
            assert page.locator("table.stacked").count() == stacked
