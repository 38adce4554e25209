"""A sweep as plain rows: one for each run, and one for each setting."""

import math
from collections.abc import Iterable, Iterator

from aromatwin.common.statistics import Interval
from aromatwin.lab.sweeps.plan import Setting, Sweep, shown
from aromatwin.lab.sweeps.ranking import Rank
from aromatwin.lab.sweeps.score import RunScore

Row = dict[str, object]


def run_rows(sweep: Sweep, setting: int, scores: Iterable[RunScore]) -> Iterator[Row]:
    values = _values(sweep.settings[setting])
    for trial, score in enumerate(scores):
        scenario = sweep.scenario(setting, trial)
        yield {
            "setting": setting + 1,
            **values,
            "target": trial // sweep.seeds + 1,
            "seed": scenario.seed,
            **{f"target {name}": share for name, share in (scenario.target_blend or {}).items()},
            "outcome": score.outcome,
            "success": int(score.moves is not None),
            "moves": score.moves,
            "cycles": score.cycles,
            "rig_hours": score.rig_hours,
            "used_ml": score.used_ml,
            "pot_ml": score.pot_ml,
            "recipe_error": score.recipe_error,
            "fresh_pots": score.fresh_pots,
            "error": score.error,
        }


def summary_rows(sweep: Sweep, ranking: list[Rank]) -> list[Row]:
    """Best first."""
    rows = []
    for ranked in ranking:
        summary = ranked.summary
        row = {"setting": summary.number + 1, **_values(summary.setting)}
        row |= {"runs": sweep.trials, "failed": summary.errors.total()}
        for name, interval in summary.measures.items():
            row |= _columns(name, interval)
        row |= _columns("behind", ranked.behind)
        rows.append(row | {"verdict": ranked.verdict, "unmet": " ".join(ranked.unmet)})
    return rows


def _values(setting: Setting) -> Row:
    return {
        key: value if type(value) in (int, float) else shown(value) for key, value in setting.values.items()
    }


def _columns(name: str, interval: Interval) -> Row:
    parts = {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}
    return {column: None if math.isnan(value) else value for column, value in parts.items()}
