"""What the runs of each setting add up to."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from aromatwin.common import statistics
from aromatwin.common.arrays import Array
from aromatwin.common.statistics import Interval
from aromatwin.lab.sweeps.measures import MEASURES, MeasureName
from aromatwin.lab.sweeps.plan import Setting, Sweep
from aromatwin.lab.sweeps.score import RunScore

WHOLE_RUN = tuple(name for name in MEASURES if name not in ("success", "moves"))
"""The measures that a run only has once it has ended, under their names in `RunScore`."""

Scores = Callable[[int], Iterable[RunScore]]
"""Gives a setting's runs in the order of the trials, as often as it is asked."""


@dataclass(frozen=True, eq=False)
class SettingSummary:
    """The runs of one setting."""

    number: int
    setting: Setting
    tables: Mapping[MeasureName, Array]
    """Each measure, with a row per independent unit and a column per repeat."""
    measures: Mapping[MeasureName, Interval]
    by_cycle: Mapping[MeasureName, Array]
    """Means from cycle 0 on. A run that has ended keeps its last value."""
    errors: Counter[str]
    judged: bool
    """Whether any run ended in a verdict of its own, `matched` or `closest`."""


def summarise(sweep: Sweep, scores: Scores) -> list[SettingSummary]:
    numbers = range(len(sweep.settings))
    worst_by_trial = reduce(np.fmax, (_whole_runs(scores(number)) for number in numbers))
    return [_summary(sweep, number, scores, worst_by_trial) for number in numbers]


def _whole_runs(scores: Iterable[RunScore]) -> Array:
    """Trials x `WHOLE_RUN`, with NaN for what a run lacks."""
    return np.array([[getattr(score, name) for name in WHOLE_RUN] for score in scores], dtype=float)


def _summary(sweep: Sweep, number: int, scores: Scores, worst_by_trial: Array) -> SettingSummary:
    # A failed run was cut short, and often on a hard target, so both its own figures and leaving it out would
    # flatter its setting. It counts as that setting's worst run, or as any setting's on that trial if that is worse.
    own = _whole_runs(scores(number))
    if_failed = np.fmax(np.fmax.reduce(own), worst_by_trial)
    miss, rows = sweep.moves_of_a_miss, []
    errors: Counter[str] = Counter()
    pot_ml, recipe_error, judged = _MeanCurve(), _MeanCurve(), False
    for trial, score in enumerate(scores(number)):
        judged |= score.outcome in ("matched", "closest")
        if score.error:
            errors[score.error] += 1
        else:
            pot_ml.add(score.pot_ml_by_cycle)
            recipe_error.add(score.recipe_error_by_cycle)
        moves = miss if score.moves is None else score.moves
        rows.append([score.moves is not None, moves, *(if_failed if score.error else own)[trial]])

    columns = np.array(rows, dtype=float).T.reshape(len(MEASURES), sweep.units, -1)
    tables: dict[MeasureName, Array] = dict(zip(("success", "moves", *WHOLE_RUN), columns, strict=True))
    measures = {name: _interval(name, table) for name, table in tables.items()}
    reached = np.bincount(tables["moves"].ravel().astype(int), minlength=miss + 1)[:miss].cumsum() / len(rows)
    by_cycle: dict[MeasureName, Array] = {
        "success": reached,
        "pot_ml": pot_ml.mean,
        "recipe_error": recipe_error.mean,
    }
    return SettingSummary(number, sweep.settings[number], tables, measures, by_cycle, errors, judged)


def _interval(name: MeasureName, table: Array) -> Interval:
    if name == "success":
        return statistics.share(table)
    found = statistics.mean(table)
    return Interval(found.value, 0.0 if found.low < 0 else found.low, found.high)


class _MeanCurve:
    """A running mean of curves of any lengths, so that no curve has to be kept."""

    def __init__(self) -> None:
        self._changes, self._count = np.zeros(0), 0

    def add(self, curve: list[float]) -> None:
        if (extra := len(curve) - len(self._changes)) > 0:
            self._changes = np.pad(self._changes, (0, extra))
        self._changes[: len(curve)] += np.diff(curve, prepend=0.0)
        self._count += bool(curve)

    @property
    def mean(self) -> Array:
        return np.asarray(self._changes.cumsum() / max(self._count, 1))
