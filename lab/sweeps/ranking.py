"""Which settings meet a sweep's requirements, and their order."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from aromatwin.common import statistics
from aromatwin.common.statistics import Interval
from aromatwin.lab.sweeps.measures import MEASURES, MeasureName
from aromatwin.lab.sweeps.plan import USUAL_SUCCESS, Sweep
from aromatwin.lab.sweeps.summary import SettingSummary

DIGITS = 12
"""Means that agree to this many decimals differ only in the order of their sums."""
TIE = 0.001
"""A mean within this share of the best's is as good. So small a gap may be steady, but it is no reason to choose."""

Verdict = Literal[
    "best", "tied", "not told apart", "worse", "also at the limit", "passes", "fails", "undecided"
]


@dataclass(frozen=True, eq=False)
class Rank:
    summary: SettingSummary
    unmet: list[MeasureName]
    """The requirements that its means miss."""
    sure: bool
    """Whether the intervals agree: all are within their limits, or one is wholly beyond."""
    behind: Interval
    """How much worse than the first setting, on the measure that ranks them."""
    real: bool
    """Whether that gap is above zero by more than chance."""
    verdict: Verdict


def rank(sweep: Sweep, summaries: Sequence[SettingSummary]) -> list[Rank]:
    """Best first: those that pass, by `prefer` and then by `choose_by`; then the rest, the nearest miss first.

    Ties go to the fewer moves, then to the less liquid, then to the order in the file.
    """
    by = sweep.file.choose_by
    sign = MEASURES[by].sign

    def order(summary: SettingSummary) -> list[float]:
        means = [MEASURES[name].sign * summary.measures[name].value for name in (by, "moves", "used_ml")]
        values = [_shortfall(sweep, summary), *sweep.demands(summary.setting), *means]
        return [math.inf if math.isnan(value) else round(value, DIGITS) for value in values]

    ordered = sorted(summaries, key=order)
    first, ranking = ordered[0], []
    decided = not _unmet(sweep, first) and not obstacle(sweep, ordered)
    tie = TIE * first.measures[by].value + 10**-DIGITS
    limits: list[tuple[float, ...]] = []
    for summary in ordered:
        unmet, behind, real = _unmet(sweep, summary), Interval(math.nan), False
        if summary is not first:
            tables = sign * summary.tables[by], sign * first.tables[by]
            behind, real = statistics.paired_difference(*tables, len(ordered) - 1)
            real &= behind.value > tie
        demands = sweep.demands(summary.setting)
        verdict: Verdict
        if unmet or not decided:
            verdict = "fails" if unmet else "undecided"
        elif summary is first:
            verdict, limits = "best", [demands]
        elif demands == limits[0]:
            verdict = "worse" if real else "tied" if abs(behind.value) <= tie else "not told apart"
        elif any(all(map(operator.le, limit, demands)) for limit in limits):
            verdict = "passes"
        else:
            verdict, limits = "also at the limit", [*limits, demands]
        ranking.append(Rank(summary, unmet, _is_sure(sweep, summary, unmet), behind, real, verdict))
    return ranking


def obstacle(sweep: Sweep, ordered: Sequence[SettingSummary]) -> str:
    """Why the order means nothing, if it does not."""
    first = ordered[0]
    if all(summary.errors.total() == sweep.trials for summary in ordered):
        return first.errors.most_common(1)[0][0]
    counted = {sweep.file.choose_by, *sweep.requirements}
    by_success = counted & {"success", "moves"}
    any_success = any(summary.measures["success"].value for summary in ordered)
    if all(math.isnan(summary.measures["recipe_error"].value) for summary in ordered):
        # Success is then a run's own `matched`, which not every strategy ever claims.
        judging = {summary.setting.scenario.search.strategy for summary in ordered if summary.judged}
        all_judge = all(setting.scenario.search.strategy in judging for setting in sweep.settings)
        if "recipe_error" in counted or (by_success and not (all_judge and any_success)):
            return "The target has no true recipe in these liquids. Add random targets, as in targets = 20."
    elif by_success and not any_success:
        return "No run succeeded. Raise search.max_cycles or tolerance."
    return ""


def fails_often(sweep: Sweep, summary: SettingSummary) -> bool:
    """Whether failed runs rule a setting out. Their figures are borrowed, so they could pass any other limit."""
    return sweep.file.require.success is None and summary.errors.total() > round(
        (1 - USUAL_SUCCESS) * sweep.trials, DIGITS
    )


def _limits(sweep: Sweep, summary: SettingSummary) -> dict[MeasureName, float]:
    return (
        {"success": USUAL_SUCCESS, **sweep.requirements}
        if fails_often(sweep, summary)
        else sweep.requirements
    )


def _excess(name: MeasureName, value: float, limit: float) -> float:
    """Above 0 where the limit is missed, and NaN where there is no value."""
    return round(MEASURES[name].sign * (value - limit), DIGITS)


def _unmet(sweep: Sweep, summary: SettingSummary) -> list[MeasureName]:
    limits = _limits(sweep, summary).items()
    return [name for name, limit in limits if not _excess(name, summary.measures[name].value, limit) <= 0]


def _shortfall(sweep: Sweep, summary: SettingSummary) -> float:
    """The sum of what it misses each limit by, as a share of that limit."""
    limits = _limits(sweep, summary)
    return sum(
        _excess(name, summary.measures[name].value, limits[name]) / (limits[name] or 1)
        for name in _unmet(sweep, summary)
    )


def is_settled(name: MeasureName, interval: Interval, limit: float) -> bool:
    """Whether the whole interval lies on one side of the limit."""
    ends = [_excess(name, end, limit) for end in (interval.low, interval.high)]
    return all(end <= 0 for end in ends) or all(end > 0 for end in ends)


def _is_sure(sweep: Sweep, summary: SettingSummary, unmet: Sequence[MeasureName]) -> bool:
    limits = _limits(sweep, summary)
    settled = [is_settled(name, summary.measures[name], limits[name]) for name in unmet or limits]
    return any(settled) if unmet else all(settled)
