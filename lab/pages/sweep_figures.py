"""A sweep's figures: curves by move, the effect of each key, and heat maps of each pair of keys."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from itertools import combinations

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.lab.pages.blend_figures import Axis
from aromatwin.lab.pages.charts import GREY, INK, Trace, colour, line, points, whiskers
from aromatwin.lab.pages.kit import Block, Figure, Heading
from aromatwin.lab.sweeps.measures import MEASURES, MeasureName
from aromatwin.lab.sweeps.plan import Setting, Sweep, shown
from aromatwin.lab.sweeps.ranking import Rank

MAX_CURVES = 8
MAX_HEAT_MAPS = 6
"""Of one measure. It covers four keys."""
LOG_SPAN = 30
"""Errors that differ by more than this factor would hide the small ones, and their limit, on the axis."""
UNITS = {
    "ml_per_min": "mL/min", "mg_per_min": "mg/min", "mv_per_h": "mV/h", "pct_per_h": "%/h", "per_h": "share per hour",
    "ml": "mL", "ul": "µL", "uv": "µV", "mg": "mg", "s": "s", "hz": "Hz", "c": "°C", "sccm": "sccm", "rpm": "rpm",
    "pct": "%", "pa": "Pa", "noise": "share of the signal", "ratios": "shares of the pot",
}  # fmt: skip
"""By the end of a scenario's key. The first that fits counts."""


def curves(sweep: Sweep, ranking: Sequence[Rank]) -> Iterator[Figure]:
    places = np.unique(np.linspace(0, len(ranking) - 1, MAX_CURVES).round().astype(int))
    some = f"These are {len(places)} of the {len(ranking)} settings, evenly from the best to the worst. "
    means = "The mean of the runs that did not fail. One that has ended keeps its last value."
    figures: dict[MeasureName, tuple[str, dict[str, object], str]] = {
        "success": ("Runs that have succeeded", {"range": [0, 1.02]}, ""),
        "recipe_error": ("The recipe so far", {"type": "log", "dtick": "D2"}, means),
        "pot_ml": ("The pot", {"rangemode": "tozero"}, means),
    }
    for name, (title, axis, caption) in figures.items():
        # The last trace is drawn on top.
        traces = [
            _curve(ranking[place], name, number)
            for number, place in reversed(list(enumerate(places)))
            if len(ranking[place].summary.by_cycle[name])
        ]
        layout = {"yaxis": axis | _ticks(name)}
        caption = some * (len(places) < len(ranking)) + caption
        wide = name == "success" or len(sweep.varied) > 1
        if traces:
            yield Figure(title, traces, "Moves made", MEASURES[name].title, layout, caption, wide)


def landscape(sweep: Sweep, ranking: Sequence[Rank]) -> Iterator[Block]:
    """One key at a time and each pair of keys, with the other keys as in the first setting.

    Each heading has figures of one measure, on one scale.
    """
    if not (keys := [key for key, values in sweep.varied.items() if len(values) > 1]):
        return
    main = sweep.deciding[0]
    yield Heading("What each key does")
    slices = [_slice(ranking, key) for key in keys]
    ends = [end for each in slices for ranked in each for end in astuple(ranked.summary.measures[main])]
    top = float(np.fmax.reduce([*ends, sweep.requirements.get(main, 0.0)])) or 1.0
    axis: Axis = {"range": [0, 1.05 * top]} | _ticks(main)
    means = [ranked.summary.measures[main].value for each in slices for ranked in each]
    least = float(np.fmin.reduce([*means, sweep.requirements.get(main, top)]))
    if main == "recipe_error" and 0 < least < top / LOG_SPAN:
        axis = {
            "type": "log",
            "range": np.log10([least / 2, 1.2 * top]),
            "dtick": 1,
            "exponentformat": "none",
        }
    for key, each in zip(keys, slices, strict=True):
        yield _effect(sweep, each, key, main, axis)

    planes = {pair: _slice(ranking, *pair) for pair in list(combinations(keys, 2))[:MAX_HEAT_MAPS]}
    usual: MeasureName = "moves" if main == "success" else "success"
    for name in dict.fromkeys([*sweep.deciding, usual]) if planes else ():
        values = [_shaded(ranked, name) for plane in planes.values() for ranked in plane]
        if np.isnan(values).all():
            continue
        scale = (0.0, 1.0) if MEASURES[name].is_share else (np.nanmin(values), np.nanmax(values))
        yield Heading(f"Two keys at a time: {MEASURES[name].title}")
        for pair, plane in planes.items():
            yield _heat_map(sweep, plane, pair, name, scale, wide=len(planes) == 1)


def _curve(ranked: Rank, name: MeasureName, number: int) -> Trace:
    curve, chosen = ranked.summary.by_cycle[name], ranked.verdict == "best"
    label = _legend_name(ranked.summary.setting)
    label += " (chosen)" if chosen else " (fails)" * bool(ranked.unmet)
    trace = line(np.arange(len(curve)), curve, label, colour(number), "dot" if ranked.unmet else "solid")
    return {**trace, "line": trace["line"] | {"width": 4 if chosen else 1.5}, "legendrank": number}


def _effect(sweep: Sweep, ranks: Sequence[Rank], key: str, name: MeasureName, axis: Axis) -> Figure:
    labels = [shown(value) for value in sweep.varied[key]]
    figures = np.array([astuple(ranked.summary.measures[name]) for ranked in ranks])
    fails = np.array([bool(ranked.unmet) for ranked in ranks])
    traces = [
        points(
            np.array(labels)[among],
            figures[among, 0],
            label,
            shade,
            symbol,
            error_y=whiskers(figures[among, 0], figures[among, 1:], shade),
        )
        for among, label, shade, symbol in (
            (~fails, "passes", colour(0), "circle"),
            (fails, "fails", GREY, "x"),
        )
        if among.any()
    ]
    layout: dict[str, object] = {
        "xaxis": {"type": "category", "categoryorder": "array", "categoryarray": labels},
        "yaxis": axis,
        "showlegend": bool(sweep.requirements or fails.any()),
    }
    caption = _held(sweep, ranks, key)
    if (limit := sweep.requirements.get(name)) is not None:
        across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": limit, "y1": limit}
        layout["shapes"] = [across | {"line": {"color": INK, "dash": "dash", "width": 1}}]
        caption += " The dashed line is the limit."
    return Figure(f"By {key}", traces, _with_unit(key), MEASURES[name].title, layout, caption)


def _heat_map(
    sweep: Sweep,
    ranks: Sequence[Rank],
    keys: tuple[str, str],
    name: MeasureName,
    scale: tuple[float, float],
    wide: bool,
) -> Figure:
    measure = MEASURES[name]
    columns, rows = ([shown(value) for value in sweep.varied[key]] for key in keys)
    values = np.array([_shaded(ranked, name) for ranked in ranks])
    marks = [" ★" if ranked.verdict == "best" else " ✗" * bool(ranked.unmet) for ranked in ranks]
    numbers = [measure.number(ranked.summary.measures[name].value) for ranked in ranks]
    texts = np.char.add(numbers, marks)

    def layer(shades: Array, **look: object) -> Trace:
        shape = len(columns), len(rows)
        return {
            "type": "heatmap",
            "x": columns,
            "y": rows,
            "z": shades.reshape(shape).T,
            "text": np.where(np.isnan(shades), "", texts).reshape(shape).T,
            "texttemplate": "%{text}",
            "hoverinfo": "x+y+text",
            "hoverongaps": False,
            "textfont": {"color": INK},
            "xgap": 2,
            "ygap": 2,
        } | look

    traces = [
        layer(
            values,
            zmin=scale[0],
            zmax=scale[1],
            colorscale=[[0, "#e3f0f9"], [1, "#6fb3dd"]],
            reversescale=not measure.is_share,
            colorbar={"title": {"text": measure.title, "side": "right"}, "thickness": 12} | _ticks(name),
        )
    ]
    if np.isnan(values).any():
        grey = [[0, "#eeeeee"], [1, "#eeeeee"]]
        traces.append(layer(np.where(np.isnan(values), 0, np.nan), colorscale=grey, showscale=False))
    layout = {axis: {"type": "category", "showgrid": False} for axis in ("xaxis", "yaxis")}
    legend = " ★ is the chosen setting." * (" ★" in marks) + " ✗ fails a requirement." * (" ✗" in marks)
    caption = f"Darker blue is better.{legend} {_held(sweep, ranks, *keys)}"
    across, down = map(_with_unit, keys)
    return Figure(" and ".join(keys), traces, across, down, layout, caption, wide)


def _shaded(ranked: Rank, name: MeasureName) -> float:
    """NaN for the cost of a setting that fails: giving up is cheap, and would look best."""
    return np.nan if ranked.unmet and MEASURES[name].is_cost else ranked.summary.measures[name].value


def _slice(ranking: Sequence[Rank], *free: str) -> list[Rank]:
    """The settings that differ from the first in the `free` keys alone, in the file's order."""
    held = [(key, value) for key, value in ranking[0].summary.setting.values.items() if key not in free]
    alike = [
        each for each in ranking if all(each.summary.setting.values[key] == value for key, value in held)
    ]
    return sorted(alike, key=lambda each: each.summary.number)


def _held(sweep: Sweep, ranks: Sequence[Rank], *free: str) -> str:
    values = ranks[0].summary.setting.values
    held = [f"{key} = {shown(values[key])}" for key in sweep.varied if key not in free]
    return f"With {', '.join(held)}." if held else ""


def _ticks(name: MeasureName) -> dict[str, object]:
    return {"tickformat": ".0%"} if MEASURES[name].is_share else {}


def _legend_name(setting: Setting) -> str:
    """As in `step_ml = 0.3 mL`. A key keeps its table only where it needs it."""
    short = [key.partition(".")[2] or key for key in setting.values]
    names = short if len(set(short)) == len(short) else list(setting.values)
    units = [unit if " " not in (unit := _unit(key)) else "" for key in setting.values]
    parts = zip(names, setting.cells, units, strict=True)
    return ", ".join(f"{name} = {value} {unit}".strip() for name, value, unit in parts) or setting.label


def _with_unit(key: str) -> str:
    return f"{key} ({unit})" if (unit := _unit(key)) else key


def _unit(key: str) -> str:
    """An entry of a table such as `pot.start_ml` has that table's unit."""
    parts = key.split(".")[1:]
    return next((unit for part in parts for end, unit in UNITS.items() if part.endswith(f"_{end}")), "")
