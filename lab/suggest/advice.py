"""From a history to the next move."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.common.errors import UserError
from aromatwin.control import Blender, Move, MoveLimits, NoMoveFits
from aromatwin.control.blender import NOMINAL_CYCLE_S
from aromatwin.lab.suggest.pot import drain_between, loss_per_s, pots_ml, require_liquids, require_pot_last
from aromatwin.lab.suggest.signals import NEW_DAY_S, DatedSignal, Signals, signals_of
from aromatwin.lab.tables.history import read_history
from aromatwin.lab.tables.recordings import read_target
from aromatwin.recordings.features import Features
from aromatwin.recordings.history import History
from aromatwin.recordings.layout import Layout
from aromatwin.recordings.names import key
from aromatwin.recordings.phrases import listed, skipped_lines

DRAIN_STEP = 0.1
Goal = Literal["minimise", "maximise"] | Path | None
"""What to do with the objective, or the target's file. None leaves it to the objective's name."""
ByLiquid = dict[str, float]


@dataclass(frozen=True)
class Advice:
    """`dataclasses.asdict` of this is the JSON of `suggest`."""

    drain_ml: float
    add_ml: ByLiquid
    add_g: ByLiquid | None
    """Where the history gives masses."""
    pot_ml: ByLiquid
    """After the move, as the next row states it: without evaporation."""
    pot_g: ByLiquid | None
    pot_before_ml: ByLiquid
    evaporated_ml: ByLiquid | None
    """What is missing from `pot_before_ml`, if evaporation is allowed for."""
    strategy: str
    readings: int
    outcome: Literal["matched", "closest", "searching", "fault"]
    cause: str | None
    """Of a fault."""
    recipe: ByLiquid
    intervals: dict[str, list[float]] | None
    unique: bool
    rivals: list[ByLiquid]
    reread_target: bool
    misfit: float | None
    confusable: list[tuple[str, str]]
    notes: list[str]


@dataclass(frozen=True)
class Known:
    """What the user says beside the tables."""

    pot_ml: float | None = None
    """What the pot holds, if the last row does not say."""
    liquids: tuple[str, ...] = ()
    layout: Layout = field(default_factory=Layout)
    densities: Mapping[str, float] = field(default_factory=dict)
    reference: Path | None = None
    """A history of blends that were read on the target's day."""
    loss_per_hour: Mapping[str, float] = field(default_factory=dict)
    evaporation: Path | None = None
    """A scenario whose liquids and gas give the rates of loss."""


def drain_ratios(max_drain: float) -> tuple[float, ...]:
    """Tenths of the pot as in the paper, and the largest drain itself."""
    tenths = range(math.floor(max_drain / DRAIN_STEP + 1e-9) + 1)
    return tuple(dict.fromkeys([*(round(count * DRAIN_STEP, 9) for count in tenths), max_drain]))


def advise(
    path: Path, limits: MoveLimits, goal: Goal = None, known: Known | None = None, seed: int = 0
) -> Advice:
    """The next move. The history's last row is the pot as it stands."""
    known = known or Known()
    target = read_target(goal, layout=known.layout) if isinstance(goal, Path) else None
    history = _history(path, target, known, known.liquids)
    names = history.liquids
    require_pot_last(history)
    require_liquids("--density", known.densities, names)
    lesson = _from_export(history, target, known, seed) or _from_table(
        history, goal, target, limits, known, seed
    )
    blender, before_ml = lesson.blender, lesson.written_ml
    if not any(lesson.signals.blends):
        raise history.table.error(
            "no row holds a reading. Measure the pot, and write the result in its row. "
            + " ".join(lesson.signals.notes[1:3])
        )
    try:
        move = blender.ask(limits=limits)
    except NoMoveFits as error:
        raise UserError(f"{error} Check --pot-ml, --min-pot-ml, --max-pot-ml and --max-drain.") from None
    best, held_ml, g_per_ml = blender.best(), blender.pot_ml, history.g_per_ml
    after_ml = before_ml * (1 - move.drain_ml / held_ml.sum()) + np.array(move.add_ml)

    def by_liquid(values: Array | tuple[float, ...]) -> ByLiquid:
        return dict(zip(names, np.round(values, 9).tolist(), strict=True))

    return Advice(
        drain_ml=round(move.drain_ml, 9),
        add_ml=by_liquid(move.add_ml),
        add_g=None if g_per_ml is None else by_liquid(g_per_ml * move.add_ml),
        pot_ml=by_liquid(after_ml),
        pot_g=None if g_per_ml is None else by_liquid(g_per_ml * after_ml),
        pot_before_ml=by_liquid(before_ml),
        evaporated_ml=by_liquid(before_ml - held_ml) if lesson.evaporates else None,
        strategy=lesson.strategy,
        readings=sum(map(bool, lesson.signals.blends)),
        outcome=best.outcome,
        cause=best.contradiction.explain(names) if best.contradiction else None,
        recipe=by_liquid(best.composition),
        intervals=None if best.intervals is None else dict(zip(names, best.intervals.tolist(), strict=True)),
        unique=bool(best.unique),
        rivals=[by_liquid(rival) for rival in best.rivals],
        reread_target=bool(best.reread_target),
        misfit=float(best.misfit) if best.misfit is not None and math.isfinite(best.misfit) else None,
        confusable=[(names[one], names[other]) for one, other in best.confusable],
        notes=_notes(history, lesson),
    )


@dataclass(frozen=True, eq=False)
class _Lesson:
    """A blender that has been told the history."""

    blender: Blender
    signals: Signals
    strategy: str
    written_ml: Array
    """The pot as the user reckons it."""
    evaporates: bool = False
    """Whether the blender reckons with less."""
    notes: tuple[str, ...] = ()


def _history(path: Path, target: Features | None, known: Known, liquids: tuple[str, ...] = ()) -> History:
    sensed = (target.columns or target.channels) if target else ()
    return read_history(
        path, liquids=liquids, features=sensed, layout=known.layout, densities=known.densities
    )


def _is_exported(history: History) -> bool:
    beside = (history.table.path.with_name(name) for name in ("events.csv", "scenario.toml"))
    return "reading" in history.table.names and all(path.is_file() for path in beside)


def _from_export(history: History, target: Features | None, known: Known, seed: int) -> _Lesson | None:
    if not target or known.reference or not _is_exported(history):
        return None
    from aromatwin.lab.suggest.exported import replay  # It brings a whole rig's imports with it.

    if (run := replay(history, target, known.layout, seed)) is None:
        return None
    if known.pot_ml:
        run.blender.correct_level(known.pot_ml, run.signals.times_s[-1])
    notes = ["The run's own rates of loss are used."] * bool(known.loss_per_hour or known.evaporation)
    return _Lesson(run.blender, run.signals, run.strategy, run.blender.pot_ml, notes=tuple(notes))


def _from_table(
    history: History, goal: Goal, target: Features | None, limits: MoveLimits, known: Known, seed: int
) -> _Lesson:
    references = np.zeros((0, len(history.liquids)))
    if target and isinstance(goal, Path):
        parts = [(history.table.path, _features(history, goal)), (goal, target)]
        if known.reference:
            reference = _history(known.reference, target, known)
            references = _in_liquids_of(history, reference)
            parts.append((known.reference, _features(reference, goal)))
        signals, strategy = signals_of(parts), "signal"
    else:
        signals, strategy = _scores(_objective(history, goal)), "dopbo"
    written_ml = pots_ml(history, known.pot_ml)
    losses = loss_per_s(history.liquids, known.loss_per_hour, known.evaporation)
    blender = Blender(written_ml[-1], limits, None, strategy, seed, losses)
    _teach_samples(blender, signals, references)
    fresh = _teach_pot(blender, signals, written_ml, None if losses is None else limits)
    notes = []
    if lines := [str(history.table.lines[row]) for row in fresh]:
        notes.append(f"No move leads to line {listed(lines, 20)}, so that blend is taken to be fresh.")
    if target and _is_exported(history):
        notes.append(
            "events.csv is not used, as it does not account for every row, the target and any reference."
        )
    return _Lesson(blender, signals, strategy, written_ml[-1], losses is not None, tuple(notes))


def _in_liquids_of(history: History, reference: History) -> Array:
    """The compositions of the reference blends."""
    require_liquids(f"--reference {reference.table.path}", reference.liquids, history.liquids)
    places = [[*map(key, history.liquids)].index(key(name)) for name in reference.liquids]
    compositions = np.zeros((len(reference.table), len(history.liquids)))
    compositions[:, places] = reference.compositions
    return compositions


def _scores(scores: Array) -> Signals:
    times_s = np.arange(len(scores), dtype=np.float64) * NOMINAL_CYCLE_S
    rows = zip(scores[:, None, None], times_s.tolist(), strict=True)
    blends = [DatedSignal(score, {}, at_s, 0) if np.isfinite(score).all() else None for score, at_s in rows]
    return Signals(blends, [], [], times_s, [])


def _features(history: History, target: Path) -> Features:
    if history.features is None:
        raise history.table.error(
            f"it has nothing to compare with {target}. {history.table.listing} "
            "Add the target's feature columns, or a column named recording."
        )
    return history.features


def _objective(history: History, goal: Goal) -> Array:
    """As a number to minimise."""
    table, name = history.table, history.objective_name
    if name is None:
        if history.features:
            raise table.error(
                "it holds sensor readings, so there must be a target to match. Add --target FILE."
            )
        raise table.error(
            f"no column is named f(z), distance or objective. {table.listing} "
            "Rename the one to optimise, or give sensor features and --target FILE."
        )
    if key(name) == "objective" and goal is None:
        raise table.error(
            f"is a low or a high {name} better? Add --minimise or --maximise. "
            "(The DOPBO script maximises this column, and its paper minimises.)"
        )
    if key(name) != "objective" and goal == "maximise":
        raise table.error(
            f"{name} is a distance, and is minimised. To maximise the column, name it objective."
        )
    return table.numbers(name, gaps=True) * (-1 if goal == "maximise" else 1)


def _teach_samples(blender: Blender, signals: Signals, references: Array) -> None:
    for one in filter(None, signals.targets):
        blender.observe_target(one.signal, one.at_s, day=one.day, conditions=one.conditions)
    for blend, read in zip(references, signals.references, strict=True):
        if read:
            blender.observe(blend, read.signal, read.at_s, day=read.day, conditions=read.conditions)


def _teach_pot(blender: Blender, signals: Signals, written_ml: Array, limits: MoveLimits | None) -> list[int]:
    """With `limits`, each row follows from the last by a move, and evaporates. Returns those that do not."""
    fresh, times_s = [], signals.times_s.tolist()
    for row, (read, at_s) in enumerate(zip(signals.blends, times_s, strict=True)):
        ratio = drain_between(written_ml[row - 1], written_ml[row], limits) if limits and row else None
        if ratio is None or at_s < times_s[row - 1]:
            blender.set_pot(written_ml[row], at_s)
            fresh += [row] * bool(limits and row)
        else:
            moved_s = max(times_s[row - 1], at_s - NOMINAL_CYCLE_S)
            if at_s - times_s[row - 1] > NEW_DAY_S:
                blender.seal(times_s[row - 1])
                blender.unseal(moved_s)
            add_ml = np.maximum(written_ml[row] - (1 - ratio) * written_ml[row - 1], 0)
            blender.apply(Move(ratio * blender.pot_at(moved_s).sum(), tuple(add_ml)), moved_s)
        if read and read.day:
            blender.observe(blender.pot_at(at_s), read.signal, at_s, day=read.day, conditions=read.conditions)
        elif read:
            blender.observe_pot(read.signal, at_s, conditions=read.conditions)
    return fresh


def _notes(history: History, lesson: _Lesson) -> list[str]:
    table, blends, notes = history.table, lesson.signals.blends, [*lesson.signals.notes]
    notes += [f"Columns not used: {', '.join(history.unused)}."] * bool(history.unused)
    notes += [f"{table.path.name}: {skipped_lines(table.skipped)}."] * bool(table.skipped)
    if lines := [str(line) for line, read in zip(table.lines, blends, strict=True) if not read]:
        notes.append(f"No reading on line {listed(lines, 20)}, so nothing is learnt from that blend.")
    return [*notes, *lesson.notes]
