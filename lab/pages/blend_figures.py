"""Figures of the liquids: what the pot held, what the recipe was thought to be, and what it took."""

from collections.abc import Iterator, Sequence

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.lab.pages.charts import GREY, INK, Trace, band, bars, colour, joined, line, points, whiskers
from aromatwin.lab.pages.comparison import target_blend
from aromatwin.lab.pages.kit import Figure
from aromatwin.lab.runs.cycles import Step
from aromatwin.lab.runs.record import Run
from aromatwin.lab.runs.result import Result

Axis = dict[str, object]
MOST_LINES = 6
"""With more liquids than this, lines cross too often to be followed."""
LINE_PX, LETTERS_A_LINE = 16, 16
LEGEND_PX = 70
"""The triangle's takes three rows on a phone."""
TRACE = 0.01
SMALLEST_TRACE = 1e-6
FROM_ZERO = {"rangemode": "tozero"}


def cycle_axis(steps: Sequence[Step]) -> Axis:
    """Whole cycles only."""
    return {"dtick": 1, "zeroline": False} if steps[-1].reading.cycle < 12 else {"zeroline": False}


def share_axis(shares: Array) -> Axis:
    """Logarithmic if one of these shares is a trace, which would otherwise lie on the axis."""
    if not ((shares > SMALLEST_TRACE) & (shares < TRACE)).any():
        return dict(FROM_ZERO)
    lowest = np.floor(np.log10(shares[shares > SMALLEST_TRACE].min() / 3))
    return {"type": "log", "range": [lowest, 0.05], "dtick": 1, "exponentformat": "none"}


def composition_figures(run: Run, result: Result, steps: Sequence[Step]) -> Iterator[Figure]:
    names, target = list(run.scenario.liquids), target_blend(run)
    axis = share_axis(sure_shares(result))
    if len(names) > MOST_LINES:
        yield _stacked(names, steps)
        if result.recipe:
            yield _recipe_by_liquid(names, result, target, axis)
        return
    yield _composition(names, steps, target, axis)
    if len(names) == 3:
        yield _triangle(run, result, steps, target)
    if estimated := [step for step in steps if step.estimate]:
        yield _recipe_by_cycle(names, estimated, target, axis)


def volumes(run: Run, steps: Sequence[Step]) -> Figure:
    cycles, pot = _cycles(steps), run.scenario.pot
    traces = [
        joined(cycles, [step.used_ml for step in steps], "Used so far", colour(4)),
        joined(cycles, [step.reading.volume_ml for step in steps], "In the pot", colour(0)),
    ]
    if any(step.true_ml for step in steps):
        true_ml = [sum(step.true_ml) if step.true_ml else np.nan for step in steps]
        traces.append(points(cycles, true_ml, "Truly in the pot", colour(0), "circle-open"))
    limits = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": pot.min_ml, "y1": pot.max_ml}
    shade = limits | {"fillcolor": colour(0), "opacity": 0.07, "line": {"width": 0}, "layer": "below"}
    layout = {"xaxis": cycle_axis(steps), "yaxis": FROM_ZERO, "shapes": [shade]}
    priming = "" if run.by_pipette else "priming and "
    caption = (
        f"The shade is the range that the pot must keep to. Liquid used includes {priming}the first pot."
    )
    return Figure("Liquid used and pot volume", traces, "Cycle", "mL", layout, caption)


def errors(run: Run, steps: Sequence[Step]) -> Iterator[Figure]:
    """What only a known target, or a twin, can show."""
    if (target := target_blend(run)) is None:
        return
    nothing = np.full(len(target), np.nan)
    recipes = np.array([step.estimate.recipe if step.estimate else nothing for step in steps])
    cycles = _cycles(steps)
    recipe, believed, true = np.linalg.norm(
        np.array([recipes, _believed(steps), _true(steps)]) - target, axis=2
    )
    traces = [
        joined(cycles, recipe, "Recipe", colour(2)),
        joined(cycles, believed, "Pot, as believed", colour(0)),
    ]
    if np.isfinite(true).any():
        traces.append(points(cycles, true, "Pot, truly", colour(0), "circle-open"))
    layout = {"xaxis": cycle_axis(steps), "yaxis": FROM_ZERO}
    caption = "The Euclidean distance in volume fractions. The search never sees the target's blend."
    yield Figure("Error against the target's known blend", traces, "Cycle", "Error", layout, caption)


def sure_shares(result: Result) -> Array:
    """The recipe's shares of the liquids that are surely in it."""
    intervals = result.intervals or {}
    return np.array([x for name, x in (result.recipe or {}).items() if intervals.get(name, [x])[0] > x / 3])


def _composition(names: list[str], steps: Sequence[Step], target: Array | None, axis: Axis) -> Figure:
    cycles, believed, true = _cycles(steps), _believed(steps), _true(steps)
    traces = [joined(cycles, believed[:, n], name, colour(n)) for n, name in enumerate(names)]
    caption = "What the controller believed the pot to hold."
    if np.isfinite(true).any():
        traces += [
            points(cycles, true[:, n], name, colour(n), "circle-open", showlegend=False)
            for n, name in enumerate(names)
        ]
        caption += " Rings are what the twin truly held."
    if target is not None:
        traces += _target_lines(names, cycles, target)
        caption += " Dotted lines are the target."
    layout = {"xaxis": cycle_axis(steps), "yaxis": axis}
    return Figure("Composition by cycle", traces, "Cycle", "Volume fraction", layout, caption)


def _recipe_by_cycle(names: list[str], steps: Sequence[Step], target: Array | None, axis: Axis) -> Figure:
    cycles, estimates = _cycles(steps), [step.estimate for step in steps if step.estimate]
    recipes = np.array([estimate.recipe for estimate in estimates])
    traces = [joined(cycles, recipes[:, n], name, colour(n)) for n, name in enumerate(names)]
    caption = "The best recipe after each reading."
    if all(estimate.intervals for estimate in estimates):
        low, high = np.array([estimate.intervals for estimate in estimates]).T
        traces = [band(cycles, low[n], high[n], name, colour(n)) for n, name in enumerate(names)] + traces
        caption += " Shades are 90 % intervals."
    if target is not None:
        traces += _target_lines(names, cycles, target)
    layout = {"xaxis": cycle_axis(steps), "yaxis": axis}
    return Figure("Recipe by cycle", traces, "Cycle", "Volume fraction", layout, caption)


def _triangle(run: Run, result: Result, steps: Sequence[Step], target: Array | None) -> Figure:
    def marks(name: str, shares: object, symbol: str, size: int, shade: str) -> dict[str, object]:
        corners = dict(zip("abc", np.array(shares).reshape(-1, 3).T, strict=True))
        marker = {"symbol": symbol, "size": size, "color": shade}
        return {
            "type": "scatterternary",
            "name": name,
            "mode": "markers",
            "marker": marker,
            "cliponaxis": False,
        } | corners

    believed = _believed(steps)
    path = {
        "mode": "lines+markers",
        "line": {"width": 1.5, "color": colour(0)},
        "text": [f"Cycle {n}" for n in _cycles(steps)],
    }
    traces = [
        marks("Pot", believed, "circle", 6, colour(0)) | path,
        marks("Start", believed[0], "square", 10, colour(0)),
    ]
    if known := [reading.composition for reading in run.measured if reading.subject == "known"]:
        traces.append(marks("Known blends", known, "diamond", 9, GREY))
    if target is not None:
        traces.append(marks("Target", target, "circle-open", 18, INK))
    if result.rivals:
        rivals = [list(rival.values()) for rival in result.rivals]
        traces.append(marks("Rivals", rivals, "star-open", 12, colour(4)))
    if result.recipe:
        traces.append(marks("Recipe", list(result.recipe.values()), "star", 12, colour(4)))
    # An axis's own title is centred on its corner, where a long name runs off the figure.
    places = (0.5, 1, "center", "bottom", 12), (0, 0, "left", "top", -26), (1, 0, "right", "top", -26)
    labels = [
        dict(zip(("x", "y", "xanchor", "yanchor", "yshift"), place, strict=True))
        | {"text": name, "xref": "paper", "yref": "paper", "showarrow": False}
        for place, name in zip(places, run.scenario.liquids, strict=True)
    ]
    label_px = LINE_PX * (max(map(len, run.scenario.liquids)) // LETTERS_A_LINE + 1)
    layout = {
        "ternary": {f"{corner}axis": {"title": {"text": ""}, "dtick": 0.2} for corner in "abc"},
        "annotations": labels,
        "height": (height_px := 280 + 2 * label_px + LEGEND_PX),
        "margin": {"t": 16 + label_px, "b": 32 + label_px + LEGEND_PX, "l": 40, "r": 40},
        "legend": {"x": 0.5, "xanchor": "center", "yanchor": "top"}
        | {"yref": "container", "y": LEGEND_PX / height_px},
    }
    return Figure("The pot's path", traces, layout=layout, caption="Each corner is one liquid alone.")


def _stacked(names: list[str], steps: Sequence[Step]) -> Figure:
    last = list({step.number: step for step in steps}.values())
    cycles, believed = _cycles(last), _believed(last)
    traces = [bars(cycles, believed[:, n], name, colour(n)) for n, name in enumerate(names)]
    layout = {
        "barmode": "stack",
        "bargap": 0.08,
        "height": 360,
        "xaxis": cycle_axis(steps),
        "legend": {"traceorder": "normal"},
    }
    caption = "What the controller believed the pot to hold. Double-click a name to see that liquid alone."
    return Figure("Composition by cycle", traces, "Cycle", "Volume fraction", layout, caption, wide=True)


def _recipe_by_liquid(names: list[str], result: Result, target: Array | None, axis: Axis) -> Figure:
    assert result.recipe is not None
    recipe, pot_ml = np.array(list(result.recipe.values())), np.array(list(result.pot_ml.values()))
    spread = whiskers(recipe, list(result.intervals.values()), INK) if result.intervals else None
    traces = [bars(names, recipe, "Recipe", colour(5), error_y=spread)]
    if pot_ml.any():
        traces.append(points(names, pot_ml / pot_ml.sum(), "In the pot", colour(0), "diamond"))
    if target is not None:
        traces.append(points(names, target, "Target", colour(4), "x"))
    return Figure("Recipe by liquid", traces, "", "Volume fraction", {"yaxis": axis}, wide=True)


def _target_lines(names: list[str], cycles: list[int], target: Array) -> list[Trace]:
    ends = [cycles[0], max(cycles[-1], cycles[0] + 1)]
    return [
        line(ends, [target[n]] * 2, name, colour(n), "dot", showlegend=False) for n, name in enumerate(names)
    ]


def _cycles(steps: Sequence[Step]) -> list[int]:
    return [step.number for step in steps]


def _believed(steps: Sequence[Step]) -> Array:
    return np.array([step.reading.composition for step in steps])


def _true(steps: Sequence[Step]) -> Array:
    nothing = np.full(_believed(steps[:1]).size, np.nan)
    true_ml = np.array([step.true_ml if step.true_ml and any(step.true_ml) else nothing for step in steps])
    return np.asarray(true_ml / true_ml.sum(axis=1, keepdims=True))
