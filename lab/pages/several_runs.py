"""The page that compares runs."""

from collections.abc import Iterator, Mapping

import numpy as np

from aromatwin.common import digits
from aromatwin.lab.pages.blend_figures import FROM_ZERO, share_axis, sure_shares
from aromatwin.lab.pages.charts import colour, joined, points, whiskers
from aromatwin.lab.pages.kit import Block, Figure, Heading, Headline, Page, Status, Table, Text, Tone
from aromatwin.lab.pages.report import tone_of
from aromatwin.lab.runs.result import Result, summarise
from aromatwin.lab.runs.several import Agreement, Runs, agreement, differing_settings, liquids_of, recipe_rows

_TONES: dict[bool | None, Tone] = {True: "good", False: "warning", None: "plain"}


def comparison_page(runs: Runs) -> Page:
    results, found = {label: summarise(run) for label, run in runs.items()}, agreement(runs)
    settings = differing_settings(runs)
    blocks: list[Block] = [
        _headline(found, results),
        _table(runs, results),
        *_recipes(results, liquids_of(runs)),
        *_progress(runs),
        _costs(runs, results),
        Heading("Settings that differ"),
        Table(["Key", *runs], settings) if settings else Text("None."),
    ]
    return Page(f"{len(runs)} runs compared", blocks)


def _headline(found: Agreement, results: Mapping[str, Result]) -> Headline:
    """Wide intervals agree with anything, and two runs can agree on a blend that misses the target."""
    weak = [label for label, result in results.items() if tone_of(result) != "good"]
    if found.agree and weak:
        detail = f"{found.detail}\nThat does not confirm a recipe. These runs found no single match: {'; '.join(weak)}."
        return Headline(found.headline, detail, "warning")
    return Headline(found.headline, found.detail, _TONES[found.agree])


def _table(runs: Runs, results: Mapping[str, Result]) -> Table:
    """Whichever are more, the runs or the liquids, go down the page."""
    header, *rows = recipe_rows(runs)
    cells = [[label, Status(outcome, tone_of(results[label])), *shares] for label, outcome, *shares in rows]
    caption = "Volume fractions, with their 90 % intervals."
    if len(liquids_of(runs)) <= len(runs):
        return Table(header, cells, "Recipes", caption)
    return Table(["Run", *runs], list(zip(header, *cells, strict=True))[1:], "Recipes", caption)


def _recipes(results: Mapping[str, Result], liquids: list[str]) -> Iterator[Figure]:
    traces = []
    for place, (label, result) in enumerate(results.items()):
        if result.recipe:
            shares = list(result.recipe.values())
            spread = (
                whiskers(shares, list(result.intervals.values()), colour(place)) if result.intervals else None
            )
            traces.append(points(list(result.recipe), shares, label, colour(place), error_y=spread))
    if traces:
        layout = {
            "scattermode": "group",
            "scattergap": 0.6,
            "xaxis": {"categoryarray": liquids},
            "yaxis": share_axis(np.concatenate([sure_shares(result) for result in results.values()])),
        }
        yield Figure("Recipe by liquid", traces, "", "Volume fraction", layout, wide=True)


def _progress(runs: Runs) -> Iterator[Figure]:
    widths, used = [], []
    for place, (label, run) in enumerate(runs.items()):
        if steps := run.cycles:
            hours = np.array([step.reading.at_s / 3600 for step in steps])
            used.append(joined(hours, [step.used_ml for step in steps], label, colour(place)))
            widest = [
                np.diff(step.estimate.intervals).max()
                if step.estimate and step.estimate.intervals
                else np.nan
                for step in steps
            ]
            widths.append(joined(hours, widest, label, colour(place)))
    if narrowing := [trace for trace in widths if np.isfinite(trace["y"]).any()]:
        layout = {"yaxis": {"type": "log"}, "showlegend": True}
        yield Figure("Widest interval", narrowing, "Rig hours", "Volume fraction", layout)
    if used:
        yield Figure("Liquid used", used, "Rig hours", "mL", {"yaxis": FROM_ZERO}, wide=not narrowing)


def _costs(runs: Runs, results: Mapping[str, Result]) -> Table:
    rows = [
        [
            label,
            "simulated" if "sensor" in runs[label].simulated else "real",
            result.cycles,
            result.readings,
            f"{result.rig_hours:.2f}",
            digits.ml(sum(result.used_ml.values())),
            result.visits,
            None if result.misfit is None else f"{result.misfit:.1f}",
            None if result.recipe_error is None else digits.share(result.recipe_error),
        ]
        for label, result in results.items()
    ]
    header = [
        "Run",
        "Sensor",
        "Cycles",
        "Readings",
        "Rig hours",
        "Used, mL",
        "Visits",
        "Misfit",
        "Recipe error",
    ]
    return Table(header, rows, "What each took", "A misfit of about 1 is a match.")
