"""Whole simulated runs of a scenario, and what they lead one to expect."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np

from aromatwin.lab.planning.variants import Rehearsal
from aromatwin.lab.runs.result import Result, summarise
from aromatwin.lab.runs.simulate import simulate

MOST_RUNS = 50
WORK = 3600
"""Runs are added until their `_work` reaches this, about 6 s. Unlike a clock, it gives one answer on any machine."""


@dataclass(frozen=True)
class Spread:
    """The median run, and the range that holds eight runs in ten."""

    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Forecast:
    """Of a queue, hours, liquid and visits are those of a whole run, and the rest is over all its targets."""

    runs: int
    outcomes: dict[str, int]
    """How often each came, the commonest first."""
    unique: float | None
    """The share of the verdicts, `matched` or `closest`, that left no other recipe open."""
    confusable: list[tuple[str, str]]
    """The pairs of liquids that at least half of those verdicts named."""
    recipe_error: Spread | None
    """None where the target is no blend of the liquids, and so has no true recipe."""
    interval_width: Spread | None
    """The mean width of a recipe's 90 % intervals."""
    misfit: Spread | None
    moves: Spread
    rig_hours: Spread
    used_ml: Spread
    used_ml_by_liquid: dict[str, Spread]
    visits: Spread
    fault: str
    """The commonest reason for a fault, if any run had one."""

    @property
    def outcome(self) -> str:
        return next(iter(self.outcomes))

    def share(self, outcome: str) -> float:
        return self.outcomes.get(outcome, 0) / sum(self.outcomes.values())


class Simulator:
    """Makes runs until `seconds` of CPU time have gone."""

    def __init__(self, seconds: float) -> None:
        self._deadline_s = time.thread_time() + seconds
        self._last_run_s = 0.0
        self.cut_short = False

    def has_time(self) -> bool:
        self.cut_short |= time.thread_time() + self._last_run_s > self._deadline_s
        return not self.cut_short

    def results(self, rehearsal: Rehearsal, runs: int | None) -> list[Result]:
        """At least one. With no number of `runs`, the more the quicker they are."""
        results: list[Result] = []
        while not results or (_wants_more(results, runs) and self.has_time()):
            start_s = time.thread_time()
            results.append(summarise(simulate(rehearsal.run(len(results)))))
            self._last_run_s = time.thread_time() - start_s
        return results


def forecast_of(results: Sequence[Result], targets: int = 1) -> Forecast:
    """`targets` is the length of the whole queue, of which the runs may have had only the start."""
    parts = [part for result in results for part in result.targets.values() or [result]]
    verdicts = [part for part in parts if part.outcome in ("matched", "closest")]
    named = Counter(pair for part in verdicts for pair in part.confusable)
    widths = [np.ptp(list(part.intervals.values()), axis=1).mean() for part in parts if part.intervals]
    faults = Counter(result.reason for result in results if result.outcome == "fault")

    def total(amount: Callable[[Result], float]) -> Spread:
        return _spread([_whole(amount, result, targets) for result in results])

    return Forecast(
        runs=len(results),
        # A target has no outcome if a fault ended the run before its turn.
        outcomes=dict(Counter(str(part.outcome or "fault") for part in parts).most_common()),
        unique=sum(map(_is_single, verdicts)) / len(verdicts) if verdicts else None,
        confusable=[pair for pair, count in named.most_common() if 2 * count >= len(verdicts)],
        recipe_error=_spread_if_any(part.recipe_error for part in parts),
        interval_width=_spread_if_any(widths),
        misfit=_spread_if_any(part.misfit for part in parts),
        moves=total(lambda result: result.cycles),
        rig_hours=total(lambda result: result.rig_hours),
        used_ml=total(lambda result: sum(result.used_ml.values())),
        used_ml_by_liquid={name: total(partial(_used_ml, name)) for name in results[0].used_ml},
        visits=total(lambda result: result.visits),
        fault=faults.most_common(1)[0][0] if faults else "",
    )


def _wants_more(results: Sequence[Result], runs: int | None) -> bool:
    if runs is not None:
        return len(results) < runs
    return len(results) < MOST_RUNS and sum(map(_work, results)) < WORK


def _work(result: Result) -> float:
    """In proportion to a run's CPU time: a decision takes longer with more liquids and with more readings."""
    return result.readings * (5 + len(result.used_ml) + result.readings / 8)


def _is_single(part: Result) -> bool:
    """A closest blend is never called `unique`, since it is not the target's recipe."""
    return part.unique or (part.outcome == "closest" and not part.rivals)


def _used_ml(liquid: str, result: Result) -> float:
    return result.used_ml[liquid]


def _whole(amount: Callable[[Result], float], result: Result, targets: int) -> float:
    """Each target that was not simulated costs as much as those after the first, which bears the set-up."""
    later = list(result.targets.values())[1:]
    return (
        amount(result) + (targets - 1 - len(later)) * fmean(map(amount, later)) if later else amount(result)
    )


def _spread(values: Sequence[float]) -> Spread:
    return Spread(*np.quantile(values, [0.5, 0.1, 0.9]).tolist())


def _spread_if_any(values: Iterable[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return _spread(known) if known else None
