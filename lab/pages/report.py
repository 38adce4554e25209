"""A run's report: the answer, how the run came to it, and how to repeat it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from aromatwin.common import digits
from aromatwin.control import events as ev
from aromatwin.lab.pages.blend_figures import composition_figures, errors, volumes
from aromatwin.lab.pages.comparison import compare
from aromatwin.lab.pages.incidents import incidents
from aromatwin.lab.pages.kit import (
    Block,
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
    Tone,
    write_page,
)
from aromatwin.lab.pages.sensor_figures import sensor_figures
from aromatwin.lab.runs.record import Run, read_run
from aromatwin.lab.runs.result import Result, summarise
from aromatwin.lab.runs.text import (
    cause,
    next_steps,
    remarks,
    still_on,
    target_rows,
    title,
)
from aromatwin.lab.runs.verdict_text import HIGH_MISFIT, caveats
from aromatwin.lab.scenario.write import as_toml

REPORT = "report.html"
UNKNOWN_WIDTH = 0.9
"""An interval that spans this much of what a share could be says nothing of it."""
_TONES: dict[ev.Outcome | None, Tone] = {"fault": "bad", None: "plain"}


def write_report(folder: Path, run: Run | None = None) -> Path:
    """Write `report.html` from the folder's journal. Pass the `run` if it has just been read."""
    write_page(run_page(run or read_run(folder)), folder / REPORT)
    return folder / REPORT


def run_page(run: Run, present: list[Block] | None = None) -> Page:
    """`present` stands in for the outcome while there is none."""
    result, scenario = summarise(run), run.scenario
    detail = [cause(result), *next_steps(result), " ".join(remarks(run, result))]
    outcome = Headline(title(result), "\n".join(filter(None, detail)), tone_of(result))
    blocks = [
        *([Headline("The rig may still be running", still_on(run), "bad")] if still_on(run) else []),
        *(present or [outcome]),
        *(_queue(run, result) if run.targets else [*_answer(result), *_search(run, result)]),
        Heading("Liquids"),
        _liquids(result),
        *([Table(["Guessed or estimated"], [[note] for note in result.notes])] if result.notes else []),
        Heading("Faults, pauses and checks"),
        incidents(run),
        *_repeating(run),
    ]
    subtitle = f"{len(scenario.liquids)} liquids · strategy {scenario.search.strategy} · seed {scenario.seed}"
    return Page(scenario.name or "A run", blocks, subtitle + " · simulated" * ("sensor" in run.simulated))


def tone_of(result: Result) -> Tone:
    if result.targets and result.outcome == "matched":
        return "good" if all(tone_of(part) == "good" for part in result.targets.values()) else "warning"
    sound = result.outcome == "matched" and result.unique and (result.misfit or 0) <= HIGH_MISFIT
    return "good" if sound else _TONES.get(result.outcome, "warning")


def _queue(run: Run, result: Result) -> Iterator[Block]:
    """Every recipe. Charts are slow to draw by the dozen, so each target gets those of its signal alone."""
    header, *rows = target_rows(result)
    tones = [tone_of(part) for part in result.targets.values()]
    cells = [
        [name, Status(label, tone), *rest] for (name, label, *rest), tone in zip(rows, tones, strict=True)
    ]
    header = ["Target", "Outcome", *header[2:-2], "Cycles", "Rig hours"]
    yield Table(header, cells, "Recipes", "Volume fractions. Each target's intervals are further down.")
    yield from _answer(result)
    for name, own in result.targets.items():
        if own.recipe:
            yield Heading(f"Target {name}")
            if own.outcome and tone_of(own) != "good":
                warnings = " ".join(caveats(own.outcome, own.misfit, own.confusable))
                yield Headline(title(own), warnings, tone_of(own))
            yield from _answer(own)
            part = run.targets[name]
            if part.cycles and (comparison := compare(part)):
                yield from _abreast(list(sensor_figures(part, part.cycles, comparison)))


def _answer(result: Result) -> Iterator[Block]:
    if result.recipe:
        intervals = [(low, high) for low, high in result.intervals.values()] if result.intervals else None
        caption = "To mix it, measure each liquid by volume into a clean vial, and cap it."
        if result.outcome == "matched":
            caption = f"The sensor reads it as the target, though a nose may not. {caption}"
        yield Mixer(result.recipe, intervals, caption=caption, held=result.held, warning=_warning(result))
    if result.recipe and result.rivals:
        recipes = [result.recipe, *result.rivals]
        yield Table(
            ["Liquid", "The recipe", *(f"Rival {number}" for number in range(1, len(recipes)))],
            [[name, *(digits.share(recipe[name]) for recipe in recipes)] for name in result.recipe],
            "Other recipes that fit the readings",
            "Volume fractions. The sensor does not tell these blends apart, though a nose may.",
        )
    facts: dict[str, object] = {
        "Cycles": result.cycles,
        "Readings": result.readings,
        "Rig time": f"{result.rig_hours:.1f} h",
        "Liquid used": f"{sum(result.used_ml.values()):.1f} mL",
        "Visits after set-up": result.visits,
    }
    if result.recipe_error is not None:
        facts["Recipe error"] = digits.share(result.recipe_error)
    yield Facts(facts)


def _warning(result: Result) -> str:
    """Whoever mixes from the table must see this, even if they have read nothing else."""
    if result.outcome == "matched":
        return "" if result.unique else "One of several recipes that may match."
    if result.outcome == "closest":
        return "The closest recipe. It does not match the target."
    widths = [high - low for name, (low, high) in (result.intervals or {}).items() if name not in result.held]
    free = sum(share for name, share in (result.recipe or {}).items() if name not in result.held)
    if widths and min(widths) > UNKNOWN_WIDTH * free:
        return "Do not mix this yet: the readings so far leave every share open."
    if result.outcome == "fault":
        return "The last recipe before the fault, which may have made it wrong."
    return "The best recipe so far, not a confirmed match."


def _search(run: Run, result: Result) -> Iterator[Block]:
    if not (steps := run.cycles):
        return
    yield Heading("The search")
    figures = [*composition_figures(run, result, steps), *errors(run, steps), volumes(run, steps)]
    if comparison := compare(run):
        figures += sensor_figures(run, steps, comparison)
    yield from _abreast(figures)


def _abreast(figures: list[Figure]) -> Iterator[Figure]:
    """The odd one out takes the whole width."""
    narrow = [figure for figure in figures if not figure.wide]
    yield from (
        replace(figure, wide=True) if len(narrow) % 2 and figure is narrow[-1] else figure
        for figure in figures
    )


def _liquids(result: Result) -> Table:
    columns = {
        "In the pot, mL": result.pot_ml,
        "Truly in the pot, mL": result.true_pot_ml,
        "Used, mL": result.used_ml,
    }
    known = {label: by_liquid for label, by_liquid in columns.items() if by_liquid}
    rows = [[name, *(digits.ml(by_liquid[name]) for by_liquid in known.values())] for name in result.used_ml]
    rows.append(["All", *(f"{sum(by_liquid.values()):.2f}" for by_liquid in known.values())])
    return Table(["Liquid", *known], rows, caption=f"{result.drained_ml:.2f} mL were drained to waste.")


def _repeating(run: Run) -> Iterator[Block]:
    yield Heading("To repeat it")
    yield Text(f"Made with aromatwin {run.version} and seed {run.scenario.seed}.")
    yield Code("Save the scenario below, and run", "aromatwin run scenario.toml --out again")
    yield Code("scenario.toml", as_toml(run.scenario), folded=True)
