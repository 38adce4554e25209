"""A run's answer."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from aromatwin.control import events as ev
from aromatwin.devices.interfaces import Task
from aromatwin.lab.runs.timeline import Timeline

ByLiquid = dict[str, float]
WIDE_INTERVAL = 0.2


@dataclass(frozen=True)
class Result:
    """Of a queue, this holds the totals, and `targets` the recipes."""

    outcome: ev.Outcome | None
    """None while the run goes on, or if it was killed."""
    reason: str
    cycles: int
    readings: int
    recipe: ByLiquid | None
    intervals: dict[str, tuple[float, ...]] | None
    unique: bool
    """Whether the readings rule out every recipe that is not near this one."""
    rivals: list[ByLiquid]
    """Other recipes that fit the readings. The intervals span them."""
    held: list[str]
    """The liquids whose shares were given, and not measured."""
    misfit: float | None
    confusable: list[tuple[str, str]]
    pot_ml: ByLiquid
    """As believed."""
    used_ml: ByLiquid
    """Through the pumps, priming included, and in pots mixed by hand."""
    drained_ml: float
    rig_hours: float
    visits: int
    """The times that a person was needed after set-up, bottling aside."""
    recipe_error: float | None
    true_pot_ml: ByLiquid | None
    simulated: tuple[str, ...]
    unmonitored: tuple[str, ...]
    notes: tuple[str, ...]
    targets: dict[str, "Result"] = field(default_factory=dict)

    def as_json(self, **more: object) -> dict[str, Any]:
        """What `run` and `resume` print. `more` is added for each target too."""
        keys = {key: value for key, value in asdict(self).items() if key != "targets"} | more
        targets = [{"name": name, **part.as_json(**more)} for name, part in self.targets.items()]
        return keys | {"targets": targets} if targets else keys


def summarise(run: Timeline) -> Result:
    names, ended, estimate = (
        list(run.scenario.liquids),
        run.ended,
        None if run.targets else _standing_estimate(run),
    )
    recipe = dict(zip(names, estimate.recipe, strict=True)) if estimate else None
    moved_ml, true_pot = _moved_ml(run), run.last(ev.TruePot)
    return Result(
        outcome=ended.outcome if ended else None,
        reason=ended.reason if ended else "",
        cycles=len(run.all(ev.Decided)),
        readings=len(run.measured),
        recipe=recipe,
        intervals=dict(zip(names, estimate.intervals, strict=True))
        if estimate and estimate.intervals
        else None,
        unique=estimate is not None and _is_unique(estimate),
        rivals=[dict(zip(names, rival, strict=True)) for rival in estimate.rivals] if estimate else [],
        held=[name for name in names if name in (run.scenario.search.held or {})],
        misfit=estimate.misfit if estimate and math.isfinite(estimate.misfit or 0) else None,
        confusable=[(names[one], names[other]) for one, other in estimate.confusable] if estimate else [],
        pot_ml=dict(zip(names, ended.pot_ml if ended else _last_read_pot_ml(run), strict=True)),
        used_ml={name: moved_ml[name] for name in names},
        drained_ml=moved_ml[None],
        rig_hours=_rig_s(run) / 3600,
        visits=_visits(run),
        recipe_error=_recipe_error(run, recipe),
        true_pot_ml=dict(zip(names, true_pot.pot_ml, strict=True)) if true_pot else None,
        simulated=run.simulated,
        unmonitored=run.unmonitored,
        notes=run.notes,
        targets={name: summarise(part) for name, part in run.targets.items()},
    )


def _rig_s(run: Timeline) -> float:
    if run.own_s is not None:
        return run.own_s
    return run.events[-1].at_s if run.events else 0.0


def _standing_estimate(run: Timeline) -> ev.Estimated | None:
    """A correction voids the estimates before it."""
    last = next(
        (
            event
            for event in reversed(run.events)
            if isinstance(event, ev.Estimated | ev.Retracted | ev.Restored | ev.Amended)
        ),
        None,
    )
    return last if isinstance(last, ev.Estimated) else None


def _is_unique(estimate: ev.Estimated) -> bool:
    if estimate.unique is not None:
        return estimate.unique
    # Release 0.1.0 did not journal it, and told as much by its intervals and its confusable pairs.
    widths = [high - low for low, high in estimate.intervals or [(0.0, 1.0)]]
    return estimate.outcome != "searching" and not estimate.confusable and max(widths) <= WIDE_INTERVAL


def _visits(run: Timeline) -> int:
    """Whatever a person does between two readings of the pot is one visit. Set-up ends with the first."""
    visits, set_up, present, just_resumed = 0, False, True, False
    for event in run.events:
        just_resumed &= not isinstance(event, ev.Measured)
        if isinstance(event, ev.Turned) or (isinstance(event, ev.Measured) and event.subject == "pot"):
            set_up, present = True, just_resumed
        elif isinstance(event, ev.ShutDown):
            present = True
        elif isinstance(event, ev.Opened):
            visits, present, just_resumed = visits + set_up, True, True
        elif not present and (
            isinstance(event, ev.Asked) or (isinstance(event, ev.Armed) and run.by_hand(event.liquid))
        ):
            visits, present = visits + 1, True
    return visits


def _moved_ml(run: Timeline) -> dict[str | None, float]:
    moved_ml: dict[str | None, float] = dict.fromkeys([*run.scenario.liquids, None], 0.0)
    for event in run.events:
        if isinstance(event, ev.Delivered):
            moved_ml[event.liquid] += event.liquid_ml
        elif isinstance(event, ev.Answered) and event.request.task == Task.MIX_POT:
            for liquid, volume_ml in event.request.amounts_ml.items():
                moved_ml[liquid] += volume_ml
    return {liquid: round(volume_ml, 9) for liquid, volume_ml in moved_ml.items()}


def _last_read_pot_ml(run: Timeline) -> list[float]:
    for reading in reversed(run.all(ev.Measured)):
        if reading.subject == "pot" and reading.composition:
            return [share * reading.volume_ml for share in reading.composition]
    return [0.0] * len(run.scenario.liquids)


def _recipe_error(run: Timeline, recipe: ByLiquid | None) -> float | None:
    """Only where the target is a blend of the rig's own liquids."""
    blend = run.scenario.target_blend
    if recipe is None or blend is None or any(share and name not in recipe for name, share in blend.items()):
        return None
    return math.dist(list(recipe.values()), run.scenario.in_order(blend))
