"""Blocks that every page is built from, and writing them as one HTML file that opens offline.

    page = Page("Sweep of ternary", [
        Headline("signal needs 4 moves", "The median of 100 targets.", tone="good"),
        Facts({"Targets": "100", "Rig hours": "1.2"}),
        Heading("Success by step"),
        Figure("Targets found", [line(steps, share, "signal", colour(0))], "Step", "Share"),
        Table(["Strategy", "Median steps"], [["signal", 4]]),
    ])
    write_page(page, folder / "report.html")

Every string is shown as text, in figures too. Wrap your own markup in `markupsafe.Markup`.
"""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path
from typing import Literal

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from aromatwin.common import digits
from aromatwin.common.files import write_text
from aromatwin.lab.pages.charts import COLOURS, Trace

Tone = Literal["good", "warning", "bad", "plain"]
LONG_WORD = 16
"""A cell with a longer word than this may break inside it."""
WIDEST_CELL_EM = 18


@dataclass(frozen=True)
class Headline:
    """The answer, at the top of a page; further down, a notice."""

    text: str
    detail: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Facts:
    """A row of tiles: a label over a short value."""

    values: Mapping[str, object]


@dataclass(frozen=True)
class Status:
    """A table cell shown as a coloured label, such as pass or fail."""

    text: str
    tone: Tone


@dataclass(frozen=True)
class Table:
    """Numbers are shown to four digits, None and NaN as a dash. Format a number yourself for more."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""
    caption: str = ""
    wide: bool = True
    """Blocks that are not wide stand two abreast."""


@dataclass(frozen=True, eq=False)
class Figure:
    """A chart that the reader can zoom and save. Those that are not `wide` stand two abreast."""

    title: str
    traces: Sequence[Trace]
    """plotly.js traces as plain dicts, NumPy arrays allowed; `charts` makes the usual ones."""
    x_title: str = ""
    y_title: str = ""
    layout: Mapping[str, object] = field(default_factory=dict)
    """plotly.js layout settings, laid over the shared look."""
    caption: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Code:
    """Text to copy, such as a command or a scenario."""

    title: str
    text: str
    folded: bool = False


@dataclass(frozen=True)
class Mixer:
    """A recipe, with the mL of each liquid for a volume that the reader types."""

    fractions: Mapping[str, float]
    intervals: Sequence[tuple[float, float]] | None = None
    volume_ml: float = 10.0
    caption: str = ""
    held: Sequence[str] = ()
    """The liquids whose shares were given, and so have no interval."""
    warning: str = ""
    """Stands out above the amounts."""


Block = Headline | Heading | Text | Facts | Table | Figure | Code | Mixer


@dataclass(frozen=True)
class Page:
    """A title over blocks, which are shown in their order."""

    title: str
    blocks: Sequence[Block]
    subtitle: str = ""


def write_page(page: Page, path: Path) -> None:
    """Write the page as one HTML file, whole or not at all, so that an earlier one survives a failure.

    Raises:
        OSError: The file cannot be written.
    """
    write_text(path, render_page(page))


def render_page(page: Page, *, live: bool = False) -> str:
    """A `live` page keeps asking its server for `render_blocks`."""
    draws = live or any(isinstance(block, Figure) for block in page.blocks)
    plotly_js = (files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8") if draws else ""
    template = _templates().get_template("page.html")
    return template.render(page=page, live=live, plotly_js=Markup(plotly_js), version=version("aromatwin"))


def render_blocks(page: Page) -> str:
    """The page's header and its blocks."""
    return "".join(
        _templates().get_template(name).render(page=page) for name in ("header.html", "blocks.html")
    )


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cell": _cell, "kind": lambda value: type(value).__name__, "plot": _plot}
    templates.filters |= {"numeric_columns": _numeric_columns, "room": _room}
    templates.globals |= {"colours": COLOURS, "digits": digits}
    return templates


def _cell(value: object) -> object:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real) and math.isfinite(number := float(value)):
        return f"{number:,.0f}" if 1000 <= abs(number) < 1e12 else f"{number:.4g}"
    return "–" if value is None or value != value else value


def _numeric_columns(table: Table) -> set[int]:
    """The columns to align on the right: most of their cells begin with a number."""

    def is_number(value: object) -> bool:
        text = str(_cell(value))
        return text == "–" or (len(text) < 32 and text.lstrip("+-−±<> ")[:1].isdigit())

    columns = enumerate(zip(*table.rows, strict=True))
    return {place for place, cells in columns if place and 2 * sum(map(is_number, cells)) > len(cells)}


def _room(value: object) -> Markup:
    """A long cell's style: it may wrap, but not into a ribbon of single words."""
    text = "" if isinstance(value, Status) else str(_cell(value))
    if len(text) <= LONG_WORD:
        return Markup()
    breaks = "; overflow-wrap: anywhere" * any(len(word) > LONG_WORD for word in text.split())
    width_em = min(len(text) // 4, WIDEST_CELL_EM)
    return Markup(f' style="min-width: {width_em}em; white-space: normal{breaks}"')


def _plot(figure: Figure) -> object:
    titles = {"xaxis": {"title": {"text": figure.x_title}}, "yaxis": {"title": {"text": figure.y_title}}}
    return _inert({"data": figure.traces, "layouts": [titles, figure.layout]})


def _inert(value: object) -> object:
    """Plain JSON values, with text escaped because plotly.js reads tags and links in every label."""
    match value:
        case Markup():
            return str(value)
        case str():
            return html.escape(value, quote=False)
        case float():
            return float(value) if math.isfinite(value) else None
        case np.ndarray() | np.generic():
            return _inert(value.tolist())
        case Mapping():
            return {key: _inert(item) for key, item in value.items() if item is not None}
        case Sequence():
            return [_inert(item) for item in value]
    return value
