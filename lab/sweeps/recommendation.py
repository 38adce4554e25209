"""A sweep's ranking in words, for the terminal and the page alike."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aromatwin.common.statistics import FEWEST_DIFFERENCES
from aromatwin.lab.sweeps.measures import MEASURES, MeasureName
from aromatwin.lab.sweeps.plan import USUAL_SUCCESS, Sweep
from aromatwin.lab.sweeps.ranking import Rank, fails_often, is_settled, obstacle
from aromatwin.lab.sweeps.summary import SettingSummary
from aromatwin.recordings.phrases import counted

MOST_NAMED = 3
MOST_UNITS = 10_000
"""A difference that would take more targets than this to show is too small to matter."""


@dataclass(frozen=True)
class Recommendation:
    advice: str
    grounds: str
    best: SettingSummary | None
    """None where the runs give no ground for a choice."""
    real: bool = False
    """Whether the best is ahead of every other setting by more than chance."""
    sure: bool = False
    """Whether it meets the requirements by more than chance. With none on success or error, it must usually succeed."""


def recommend(sweep: Sweep, ranking: list[Rank]) -> Recommendation:
    first, *others = ranking
    best, reason = first.summary, obstacle(sweep, [ranked.summary for ranked in ranking])
    if sum(ranked.summary.errors.total() for ranked in ranking) == sweep.runs:
        return Recommendation("Every run failed", reason, None)
    if not others and not first.unmet:
        grounds = " ".join([_success(best), *_doubts_of_passing(sweep, first)])
        return Recommendation(
            "There is one setting, so there is nothing to choose", grounds, best, sure=first.sure
        )
    if reason:
        return Recommendation("No setting can be chosen", reason, None)
    if first.unmet:
        chance = f" That may be chance, so more {sweep.unit}s might let it pass." * (not first.sure)
        grounds = (
            f"The sweep requires {_requirements_text(sweep, ranking)}. The nearest is {best.setting.label}, with "
            f"{_figures(best, first.unmet)}.{chance} Try other values, or ease the limits under [require]."
        )
        return Recommendation("No setting passes", grounds, None)

    rivals = [ranked for ranked in others if _may_be_better(sweep, ranked, first)]
    doubts = list(_doubts_of_passing(sweep, first))
    if failing := list(_better_but_failing(sweep, ranking)):
        doubts.append(f"Take care, since a better specification fails: {_named(failing)}.")
    success = best.measures["success"].value
    # With no word from the user on what works, the best of a poor lot must not look like an answer.
    if poor := not sweep.file.require.say_what_works and success < USUAL_SUCCESS:
        doubts.append("To succeed more often, raise search.max_cycles or try other values.")
    paragraphs = _merits(sweep, ranking), doubts, _comparisons(sweep, ranking, rivals)
    grounds = "\n".join(filter(None, map(" ".join, paragraphs)))
    if too_few := sweep.units < FEWEST_DIFFERENCES:
        advice = f"Too few {sweep.unit}s to tell. So far the best is {best.setting.label}"
    elif poor:
        share = MEASURES["success"].number(success)
        advice = f"The best is {best.setting.label}, but only {share} of its runs succeed"
    elif any(ranked.verdict == "tied" for ranked in rivals):
        advice = f"Choose {best.setting.label}, or a setting that ties with it"
    elif rivals:
        advice = f"Choose {best.setting.label}, though it is no clear winner"
    else:
        advice = f"Choose {best.setting.label}" + ", though it may pass only by chance" * bool(doubts)
    return Recommendation(advice, grounds, best, not (rivals or too_few), not doubts)


def _requirements_text(sweep: Sweep, ranking: Sequence[Rank]) -> str:
    limits = [
        f"success in at least {100 * limit:g} % of runs"
        if name == "success"
        else f"a mean {name} of at most {limit:g}"
        for name, limit in sweep.requirements.items()
    ]
    if "success" not in sweep.requirements and any(fails_often(sweep, ranked.summary) for ranked in ranking):
        limits.append(f"no fault or error in at least {100 * USUAL_SUCCESS:g} % of runs")
    return " and ".join(limits)


def verdict_text(ranked: Rank) -> str:
    return f"fails on {', '.join(ranked.unmet)}" if ranked.unmet else ranked.verdict


def _may_be_better(sweep: Sweep, ranked: Rank, first: Rank) -> bool:
    """Whether more runs could put it first."""
    if ranked.unmet and ranked.sure:
        return False
    own, best = (sweep.demands(each.summary.setting) for each in (ranked, first))
    return own < best or (own == best and not ranked.real)


def _merits(sweep: Sweep, ranking: Sequence[Rank]) -> Iterator[str]:
    by, best = sweep.file.choose_by, ranking[0].summary
    passing = sum(not ranked.unmet for ranked in ranking)
    if required := _requirements_text(sweep, ranking):
        yield f"The sweep requires {required}, which {passing} of {len(ranking)} settings meet."
    among = "Of those, it" if required else "It"
    if sweep.prefer:
        wishes = ", then ".join(f"the {way}est {key}" for key, way in sweep.prefer.items())
        yield f"{among} has {wishes}. It gives {_figures(best, sweep.deciding)}."
        if sweep.demands(best.setting) == min(map(sweep.demands, sweep.settings)):
            yield "That is the easiest specification that was tried, so add easier values to find the limit."
    else:
        yield f"{among} has {MEASURES[by].best_at}: {MEASURES[by].with_interval(best.measures[by])}."
        yield from [_success(best)] * (by != "success")
    if also := [ranked for ranked in ranking if ranked.verdict == "also at the limit"]:
        yield f"Also at the limit, where no key can be eased further: {_named(also)}."


def _better_but_failing(sweep: Sweep, ranking: Sequence[Rank]) -> Iterator[Rank]:
    """Where a better specification fails, the first setting may have been lucky."""
    best = ranking[0].summary.setting
    for ranked in ranking:
        setting = ranked.summary.setting
        alike = all(setting.values[key] == best.values[key] for key in sweep.varied.keys() - sweep.prefer)
        if ranked.unmet and alike and all(map(operator.ge, sweep.demands(setting), sweep.demands(best))):
            yield ranked


def _doubts_of_passing(sweep: Sweep, first: Rank) -> Iterator[str]:
    for name, limit in sweep.requirements.items():
        if is_settled(name, interval := first.summary.measures[name], limit):
            continue
        if name == "success":
            # Wilson's interval just reaches the limit where a test against the limit just passes.
            half = 1.96 * math.sqrt(limit * (1 - limit) / sweep.units)
        else:
            half = interval.high - interval.value
        too_few = f"There are too few {sweep.unit}s to be sure that it meets the limit on {name}."
        yield too_few + _enough(sweep, half, interval.value - limit)


def _comparisons(sweep: Sweep, ranking: Sequence[Rank], rivals: Sequence[Rank]) -> Iterator[str]:
    measure = MEASURES[sweep.file.choose_by]
    if tied := [ranked for ranked in rivals if ranked.verdict == "tied"]:
        yield f"It ties with {_named(tied)}."
    if close := [ranked for ranked in rivals if ranked.verdict == "not told apart"]:
        gap = close[0].behind
        enough = _enough(sweep, gap.high - gap.value, gap.value)
        yield f"Its lead may be chance over {_named(close)}.{enough}"
    if near := [ranked for ranked in rivals if ranked.unmet]:
        yield f"With more {sweep.unit}s, one that now fails might pass and do better: {_named(near)}."
    if not rivals and ranking[1].verdict == "worse":
        gap_text = measure.with_interval(ranking[1].behind)
        yield f"The difference is real: the runner-up is behind by {gap_text} {measure.unit}, run for run."


def _enough(sweep: Sweep, half_width: float, margin: float) -> str:
    """An interval narrows with the root of the number of units, until it fits inside the margin."""
    if sweep.units < FEWEST_DIFFERENCES:
        return ""
    needed = sweep.units * (half_width / margin) ** 2 if abs(margin) > 1e-9 else math.inf
    if not sweep.units < needed <= MOST_UNITS:
        return ""
    return f" About {counted(10 * math.ceil(needed / 10), sweep.unit)} would show it."


def _success(summary: SettingSummary) -> str:
    return f"{MEASURES['success'].with_interval(summary.measures['success'])} of its runs succeed."


def _figures(summary: SettingSummary, names: Sequence[MeasureName]) -> str:
    return " and ".join(f"{name} {MEASURES[name].with_interval(summary.measures[name])}" for name in names)


def _named(ranks: Sequence[Rank]) -> str:
    labels = "; ".join(ranked.summary.setting.label for ranked in ranks[:MOST_NAMED])
    return labels + f"; and {len(ranks) - MOST_NAMED} more" * (len(ranks) > MOST_NAMED)
