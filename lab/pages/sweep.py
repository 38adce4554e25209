"""A sweep's page: the choice, the ranking, and every measure."""

from aromatwin.common.statistics import Interval
from aromatwin.lab.pages.kit import Block, Facts, Heading, Headline, Page, Status, Table, Text, Tone
from aromatwin.lab.pages.sweep_figures import curves, landscape
from aromatwin.lab.sweeps.measures import MEASURES, MeasureName
from aromatwin.lab.sweeps.plan import Sweep
from aromatwin.lab.sweeps.ranking import Rank, Verdict
from aromatwin.lab.sweeps.recommendation import Recommendation, verdict_text
from aromatwin.lab.sweeps.summary import SettingSummary

MAX_LISTED_ERRORS = 20
TONES: dict[Verdict, Tone] = {
    "best": "good",
    "tied": "good",
    "also at the limit": "good",
    "not told apart": "warning",
    "fails": "bad",
}


def sweep_page(sweep: Sweep, ranking: list[Rank], recommendation: Recommendation, notes: list[str]) -> Page:
    summaries = [ranked.summary for ranked in ranking]
    failed = sum(summary.errors.total() for summary in summaries)
    clear = recommendation.real and recommendation.sure
    tone: Tone = "good" if clear else "warning" if recommendation.best else "bad"
    blocks: list[Block] = [
        Headline(recommendation.advice, recommendation.grounds, tone),
        Facts({
            "Settings": len(summaries),
            "Targets": sweep.file.targets or "the scenario's",
            "Seeds per target": sweep.seeds,
            "Runs": sweep.runs,
            "Failed runs": failed,
        }),
        _ranking(sweep, ranking),
        Heading("Move by move"),
        *curves(sweep, ranking),
        *landscape(sweep, ranking),
        Heading("Every measure"),
        _measures(sweep, summaries, "What was reached", "success", "moves", "recipe_error"),
        _measures(sweep, summaries, "What it cost", "rig_hours", "used_ml", "pot_ml", "fresh_pots"),
        *([_failures(summaries)] if failed else []),
        Heading("How to read this"),
        Text(
            f"A run succeeds once the pot truly lies within {sweep.file.tolerance:g} of the target's fractions; "
            "if the target is no blend of the liquids, once it ends as matched. Moves are counted until then, "
            f"and a run that never succeeds or fails counts as {sweep.moves_of_a_miss}. Hours, "
            "liquid and the mean pot volume cover the whole run, and the recipe error is that of its final recipe. "
            "Where no move fits, as without a drain, the operator replaces the pot with a fresh one of the same blend."
        ),
        Text("Everything here is simulated. Every setting met the same targets, sensors and noise."),
        *map(Text, notes),
    ]  # fmt: skip
    return Page(f"Sweep {sweep.name}", blocks, f"On the twin of {sweep.settings[0].scenario.name}")


def _ranking(sweep: Sweep, ranking: list[Rank]) -> Table:
    by, names = sweep.file.choose_by, sweep.deciding
    header = [*sweep.varied, "Verdict", *(MEASURES[name].title for name in names)]
    rows = [
        [
            *ranked.summary.setting.cells,
            Status(verdict_text(ranked), TONES.get(ranked.verdict, "plain")),
            *(_cell(name, ranked.summary.measures[name]) for name in names),
            *[_cell(by, ranked.behind)] * (not sweep.prefer),
        ]
        for ranked in ranking
    ]
    caption = "Means with 95 % intervals."
    if not sweep.prefer:
        header.append("Behind the first")
        caption += (
            f" The last column is the gap in “{MEASURES[by].title}”, taken run for run. "
            "Its interval is widened for the number of settings compared."
        )
    return Table(header, rows, "Ranking", caption)


def _measures(sweep: Sweep, summaries: list[SettingSummary], title: str, *names: MeasureName) -> Table:
    rows = [
        [*summary.setting.cells, *(_cell(name, summary.measures[name]) for name in names)]
        for summary in summaries
    ]
    header = [*sweep.varied, *(MEASURES[name].title for name in names)]
    return Table(header, rows, title, "Means with 95 % intervals.")


def _cell(name: MeasureName, interval: Interval) -> str:
    """On a narrow screen it may break before its interval, and nowhere else."""
    value, bracket, ends = MEASURES[name].with_interval(interval).partition(" (")
    return value + bracket + ends.replace(" ", "\N{NO-BREAK SPACE}")


def _failures(summaries: list[SettingSummary]) -> Table:
    rows = [
        [summary.setting.label, runs, error]
        for summary in summaries
        for error, runs in summary.errors.most_common(3)
    ]
    caption = "A failed run counts as a miss, and never improves a mean. runs.csv lists every one."
    return Table(["Setting", "Runs", "Why"], rows[:MAX_LISTED_ERRORS], "Failed runs", caption)
