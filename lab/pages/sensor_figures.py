"""Figures of the sensor: how near each reading came, which channels counted, and the raw signals."""

from collections.abc import Iterator, Sequence

import numpy as np

from aromatwin.control import events as ev
from aromatwin.lab.pages.blend_figures import FROM_ZERO, cycle_axis
from aromatwin.lab.pages.charts import GREY, INK, Trace, bars, colour, line, points
from aromatwin.lab.pages.comparison import Comparison
from aromatwin.lab.pages.kit import Figure
from aromatwin.lab.runs.cycles import Step
from aromatwin.lab.runs.record import Run
from aromatwin.recordings.recording import Recording

OVERLAID_CHANNELS = 4
MOST_POINTS = 1_000


def sensor_figures(run: Run, steps: Sequence[Step], comparison: Comparison) -> Iterator[Figure]:
    best, target = run.recording(comparison.best.reading), run.recording(comparison.targets[-1].reading)
    names = (
        best.channels if best else tuple(f"ch{number + 1}" for number in range(len(comparison.best.features)))
    )
    if np.isfinite(list(comparison.distances.values())).any():
        yield _distance(steps, comparison, names)
    weighed = {
        step.number: step.estimate.channel_weights
        for step in steps
        if step.estimate and step.estimate.channel_weights
    }
    if weighed:
        yield _channels(weighed, steps, names)
        counted = sorted(np.argsort([*weighed.values()][-1])[::-1][:OVERLAID_CHANNELS].tolist())
    else:
        counted = list(range(len(names)))[:OVERLAID_CHANNELS]
    if best and target:
        yield _signals(target, best, counted, _label(comparison.best))
    else:
        yield _heights(comparison, names)


def _distance(steps: Sequence[Step], comparison: Comparison, names: Sequence[str]) -> Figure:
    cycles = [step.number for step in steps]
    distances = [comparison.distances[step.reading.reading] for step in steps]
    traces = [
        line(
            cycles, np.fmin.accumulate(distances), "Nearest so far", GREY, line={"shape": "hv", "color": GREY}
        ),
        points(cycles, distances, "Each reading", colour(0)),
    ]
    if checks := [event for event in comparison.checks if event.cycle]:
        cycles, distances = (
            [event.cycle for event in checks],
            [comparison.distances[event.reading] for event in checks],
        )
        traces.append(points(cycles, distances, "A known blend again", GREY, "diamond"))
    if reread := [
        event.cycle
        for event in comparison.targets
        if isinstance(event, ev.Measured) and event.cycle and event.at_s > steps[0].reading.at_s
    ]:
        traces.append(
            points(reread, [0] * len(reread), "The target read again", INK, "triangle-up", cliponaxis=False)
        )
    chosen = ", ".join(names[channel] for channel in comparison.channels) or "none yet"
    caption = f"The standardised distance of Fukui et al., on the channels that their rule picks: {chosen}."
    layout = {"xaxis": cycle_axis(steps), "yaxis": FROM_ZERO}
    return Figure("Distance to the target's signal", traces, "Cycle", "Distance", layout, caption)


def _channels(weights: dict[int, tuple[float, ...]], steps: Sequence[Step], names: Sequence[str]) -> Figure:
    shares = np.array(list(weights.values())).T.round(4)
    grid = {
        "type": "heatmap",
        "x": list(weights),
        "y": list(range(len(names))),
        "z": shares,
        "zmin": 0,
        "zmax": shares.max() or 1,
        "colorscale": [[0, "#f1f5f8"], [1, colour(0)]],
        "colorbar": {"thickness": 10, "outlinewidth": 0, "tickformat": ".0%"},
        "xgap": int(len(weights) < 100),
        "ygap": 1,
    }
    every = len(names) // 22 + 1
    ticks = {
        "tickvals": list(range(len(names)))[::every],
        "ticktext": names[::every],
        "autorange": "reversed",
    }
    layout = {
        "xaxis": cycle_axis(steps) | {"showgrid": False},
        "yaxis": ticks | {"showgrid": False, "zeroline": False},
    }
    return Figure(
        "Which channels counted", [grid], "Cycle", "", layout, "How much the recipe rests on each channel."
    )


def _signals(target: Recording, best: Recording, channels: list[int], label: str) -> Figure:
    traces = [
        *(_curve(target, channel, colour(shade), is_target=True) for shade, channel in enumerate(channels)),
        *(_curve(best, channel, colour(shade), is_target=False) for shade, channel in enumerate(channels)),
    ]
    window = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    look = {"fillcolor": INK, "opacity": 0.05, "line": {"width": 0}}
    shades = [
        window | look | {"x0": start_s - target.edges_s[0], "x1": end_s - target.edges_s[0]}
        for start_s, end_s in target.exposures_s
    ]
    caption = (
        f"Broad pale lines are the target, and thin ones the nearest reading ({label}), "
        f"on the channels that counted most.{' Exposures are shaded.' * bool(shades)}"
    )
    titles = ("Seconds from the first exposure", "Signal less baseline") if shades else ("Seconds", "Signal")
    units = {target.units[channel] for channel in channels} if target.units else set()
    unit = f", {units.pop()}" if len(units) == 1 and all(units) else ""
    title = "Signals of the target and the best blend"
    return Figure(title, traces, titles[0], titles[1] + unit, {"shapes": shades}, caption, wide=True)


def _curve(recording: Recording, channel: int, shade: str, *, is_target: bool) -> Trace:
    time_s, signal = (
        recording.time_s - (recording.edges_s or recording.time_s)[0],
        recording.signal[:, channel],
    )
    if recording.edges_s:
        before = signal[: max(int(np.searchsorted(time_s, 0)), 1)]
        signal = signal - (np.nanmean(before) if np.isfinite(before).any() else 0.0)
    kept = slice(None, None, len(time_s) // MOST_POINTS + 1)
    look = (
        {"line": {"color": shade, "width": 6}, "opacity": 0.3, "showlegend": False}
        if is_target
        else {"line": {"color": shade, "width": 1.5}}
    )
    return {**line(time_s[kept].round(3), signal[kept], recording.channels[channel], shade), **look}


def _heights(comparison: Comparison, names: Sequence[str]) -> Figure:
    readings = (
        ("Target", comparison.targets[-1], GREY),
        (f"Nearest reading ({_label(comparison.best)})", comparison.best, colour(0)),
    )
    traces = [
        bars(names, np.array(reading.features)[:, -1], name, shade) for name, reading, shade in readings
    ]
    caption = "The journal holds this target's features but not its raw signal."
    feature = "Level" if len(comparison.best.features[0]) == 1 else "Peak height"
    return Figure(
        f"{feature}s of the target and the best blend", traces, "", feature, caption=caption, wide=True
    )


def _label(reading: ev.Measured) -> str:
    return f"cycle {reading.cycle}" if reading.subject == "pot" else "a known blend"
