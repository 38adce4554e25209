"""The one check between any strategy and any pump. It refuses; it never clips."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from aromatwin.common.errors import AromatwinError
from aromatwin.control.events import Purpose, Weighing
from aromatwin.control.moves import SLACK_ML, FreeLimits, Limits, Move, MoveLimits, NoMoveFits

ROUNDING_ML = 0.01
"""Pumps round a volume down, so a drain may leave this much more than was planned."""
DECISION_S = 120.0
"""Evaporation goes on while a strategy thinks, and its move must still be safe afterwards."""


class Refused(AromatwinError):
    """The guard will not let this reach a pump."""


class OverBudget(Refused):
    """A pump has delivered all that it may in this run."""


class Stroke(NamedTuple):
    liquid: str | None
    volume_ml: float


def total_ml(strokes: Iterable[Stroke]) -> dict[str | None, float]:
    totals_ml: dict[str | None, float] = {}
    for liquid, volume_ml in strokes:
        totals_ml[liquid] = totals_ml.get(liquid, 0.0) + volume_ml
    return totals_ml


@dataclass(frozen=True)
class Level:
    """Bounds on what the pot truly holds."""

    low_ml: float = 0.0
    high_ml: float = 0.0
    ceiling_ml: float = 0.0
    """If no drain has removed anything since the level was last checked, or bounded by the readings."""
    floor_ml: float = 0.0
    """If no dose since the last level check has arrived."""

    @property
    def confirmed(self) -> "Level":
        """The bounds if every stroke is taken to have worked, as a level check would show."""
        return Level(self.low_ml, self.high_ml, self.high_ml, self.low_ml)


@dataclass(frozen=True)
class Syringe:
    capacity_ml: float
    rate_ml_per_s: float
    tube_ml: float
    by_hand: bool = False
    """A person with a pipette: nothing to load or prime, and no failure that goes unseen."""
    budget_ml: float = math.inf
    """All that it may ever move, where it fills a vessel that nothing drains."""


@dataclass(frozen=True)
class Guard:
    limits: Limits
    vial_ml: float
    syringes: Mapping[str | None, Syringe]
    """By liquid, then the drain under None."""
    stroke_error_ml: float
    bias: float
    """A stroke is off by at most `stroke_error_ml` plus this share of its volume."""
    level_error_ml: float
    worst_loss_ml_per_s: float
    tip_ml: float = 0.0
    """The level below which the drain draws air. 0 for a pipette, which reaches the bottom."""

    def check_move(self, move: Move, level: Level, believed_ml: float) -> None:
        """Refuse a move that breaks its limits, or that any stroke of any of its rounds would."""
        limits, rounds = self.limits, move.rounds
        if len(rounds) > (most := limits.max_rounds if isinstance(limits, FreeLimits) else 1):
            raise Refused(f"it has {len(rounds)} rounds, and the limit is {most}")
        for each in rounds:
            volumes_ml = (each.drain_ml, *each.add_ml)
            if len(volumes_ml) != len(self.syringes):
                raise Refused(f"it names {len(each.add_ml)} doses for {len(self.syringes) - 1} liquids")
            if not all(volume_ml >= 0 for volume_ml in volumes_ml):
                raise Refused(f"its volumes must be numbers from 0 up, not {volumes_ml}")
        if (add_ml := sum(sum(each.add_ml) for each in rounds)) > self.most_added_ml + SLACK_ML:
            raise Refused(f"it adds {add_ml:g} mL, and the limit is {self.most_added_ml:g} mL")
        drain_ml = max(each.drain_ml for each in rounds)
        if drain_ml > (most_ml := self._most_drained_ml(level)) + SLACK_ML:
            raise Refused(f"it drains {drain_ml:g} mL, and the limit is {most_ml:.3g} mL")
        for liquid, volume_ml in self.strokes(move):
            self.check_pot(Stroke(liquid, volume_ml), "move", level, believed_ml)
            level = self.after_stroke(level, liquid, volume_ml, volume_ml)
            believed_ml += -volume_ml if liquid is None else volume_ml

    def check_pot(self, stroke: Stroke, purpose: Purpose, level: Level, believed_ml: float) -> None:
        """Refuse a stroke that could take the pot out of bounds."""
        if purpose == "prime" or (purpose == "sound" and stroke.liquid is None and self.tip_protects):
            return
        liquid, volume_ml = stroke
        after, min_ml = self.after_stroke(level, liquid, volume_ml, volume_ml), self.limits.min_pot_ml
        if liquid is None:
            lowest_ml = min(after.low_ml, after.floor_ml) - self._lost_while_draining_ml(volume_ml)
            if not self.tip_protects and lowest_ml < min_ml - SLACK_ML:
                raise Refused(f"the drain could leave {max(lowest_ml, 0):.3g} mL, below {min_ml:g} mL")
            # Air in the drain's syringe makes its later strokes inexact.
            if believed_ml - volume_ml < self.tip_ml - self.worst_loss_ml_per_s * DECISION_S - ROUNDING_ML:
                raise Refused(f"the drain would go below {self.tip_ml:g} mL, where its tip draws air")
            return
        if after.ceiling_ml > self.vial_ml + SLACK_ML:
            raise Refused(f"the pot could reach {after.ceiling_ml:.3g} mL and spill at {self.vial_ml:g} mL")
        if purpose == "move" and after.high_ml > self.limits.max_pot_ml + SLACK_ML:
            raise Refused(f"the pot could reach {after.high_ml:.3g} mL, above {self.limits.max_pot_ml:g} mL")

    def check_syringe(self, liquid: str | None, volume_ml: float, travel_ml: float, used_ml: float) -> None:
        """Refuse a stroke longer than the plunger's remaining `travel_ml`, or past the pump's budget."""
        if volume_ml > travel_ml + SLACK_ML:
            raise Refused(
                f"{self.name(liquid)} has {travel_ml:.3g} mL of travel left, not {volume_ml:.3g} mL"
            )
        self.check_budget(liquid, volume_ml, used_ml)

    def check_budget(self, liquid: str | None, volume_ml: float, used_ml: float) -> None:
        if used_ml + volume_ml > (budget_ml := self.syringes[liquid].budget_ml) + SLACK_ML:
            raise OverBudget(f"{self.name(liquid)} would pass its collect_ml of {budget_ml:g} mL")

    def name(self, liquid: str | None) -> str:
        """What a message calls whatever moves this liquid."""
        if self.syringes[liquid].by_hand:
            return "pipetting out of the pot" if liquid is None else f"pipetting {liquid}"
        return "the drain pump" if liquid is None else f"the {liquid} pump"

    def strokes(self, move: Move) -> list[Stroke]:
        """A move's strokes in the order they run. A volume that its syringe cannot hold takes several."""
        pumps = [None, *(liquid for liquid in self.syringes if liquid is not None)]
        strokes = []
        for each in move.rounds:
            for liquid, volume_ml in zip(pumps, (each.drain_ml, *each.add_ml), strict=True):
                if volume_ml:
                    parts = max(math.ceil(volume_ml / self.syringes[liquid].capacity_ml - SLACK_ML), 1)
                    strokes += [Stroke(liquid, volume_ml / parts)] * parts
        return strokes

    def after_stroke(self, level: Level, liquid: str | None, least_ml: float, most_ml: float) -> Level:
        """The bounds after a pump has travelled between `least_ml` and `most_ml`."""
        least_ml, most_ml = max(least_ml - self._error_ml(least_ml), 0.0), most_ml + self._error_ml(most_ml)
        seen_ml = least_ml if self.syringes[liquid].by_hand else 0.0
        if liquid is not None:
            return Level(
                level.low_ml + least_ml,
                level.high_ml + most_ml,
                level.ceiling_ml + most_ml,
                level.floor_ml + seen_ml,
            )
        return Level(
            self.after_drain_ml(level.low_ml, most_ml),
            self.after_drain_ml(level.high_ml, least_ml),
            level.ceiling_ml - seen_ml,
            self.after_drain_ml(level.floor_ml, most_ml),
        )

    def after_weighing(
        self, level: Level, liquid: str | None, counted_ml: float, weighing: Weighing
    ) -> Level:
        """The bounds after a stroke that was weighed. Where count and weight disagree, either may be right."""
        volumes_ml = [counted_ml, weighing.found_ml] if weighing.problem else [counted_ml]
        after = self.after_stroke(level, liquid, min(volumes_ml), max(volumes_ml))
        seen_ml = min(weighing.found_ml - weighing.error_ml, counted_ml)
        seen_ml = max(seen_ml - self._error_ml(counted_ml), 0.0)
        if liquid is None:
            return replace(after, ceiling_ml=max(after.ceiling_ml - seen_ml, after.high_ml))
        return replace(after, floor_ml=min(after.floor_ml + seen_ml, after.low_ml))

    def to_tip_ml(self, level: Level) -> float:
        """A drain of this much reaches the tip from any level within the bounds, unless it is blocked."""
        return (max(level.high_ml - self.tip_ml, 0.0) + self.stroke_error_ml + ROUNDING_ML) / (1 - self.bias)

    def after_sounding(self, level: Level) -> Level:
        """Bounds that a drain has taken down to the tip allow for the tip's being set by eye."""
        high_ml = min(max(level.high_ml, self.tip_ml + self.level_error_ml), level.ceiling_ml)
        return replace(level, high_ml=high_ml)

    def after_drain_ml(self, level_ml: float, drain_ml: float) -> float:
        """The drain takes nothing from below its tip."""
        return max(level_ml - drain_ml, min(level_ml, self.tip_ml))

    def after_evaporation(self, level: Level, duration_s: float) -> Level:
        lost_ml = self.worst_loss_ml_per_s * duration_s
        low_ml, floor_ml = max(level.low_ml - lost_ml, 0.0), max(level.floor_ml - lost_ml, 0.0)
        return Level(low_ml, level.high_ml, level.ceiling_ml, floor_ml)

    def after_look(self, seen_ml: float) -> Level:
        return Level(seen_ml - self.level_error_ml, seen_ml + self.level_error_ml).confirmed

    def after_mixing(self, amounts_ml: Mapping[str, float]) -> Level:
        """A pot mixed by hand is taken to be as exact as one mixed by the pumps."""
        level = Level()
        for liquid, volume_ml in amounts_ml.items():
            level = self.after_stroke(level, liquid, volume_ml, volume_ml)
        return level.confirmed

    @property
    def window_ml(self) -> float:
        return self.limits.max_pot_ml - self.limits.min_pot_ml

    @property
    def most_added_ml(self) -> float:
        """By one move. Each round of a free move can at most fill an empty pot."""
        limits = self.limits
        if isinstance(limits, MoveLimits):
            return limits.max_add_ml
        return min(limits.max_add_ml, limits.max_rounds * limits.max_pot_ml)

    def slack_ml(self, level: Level) -> float:
        """How much further the bounds may part before a level check repays its visit."""
        return 2 * self.level_error_ml + self.window_ml / 3 - (level.high_ml - level.low_ml)

    def safe_to_add_ml(self, level: Level, rounds: int = 1) -> float:
        """How much may still be dosed before someone must check the level."""
        spare_ml = self.vial_ml - level.ceiling_ml - rounds * self._strokes_a_round * self.stroke_error_ml
        return spare_ml / (1 + self.bias)

    def ceiling_for(self, move: Move) -> float:
        """The highest that the ceiling may be, if this move is to leave it below the vial's brim."""
        doses_ml = (volume_ml for liquid, volume_ml in self.strokes(move) if liquid is not None)
        return (
            self.vial_ml - ROUNDING_ML - sum(volume_ml + self._error_ml(volume_ml) for volume_ml in doses_ml)
        )

    def narrowed(self, level: Level, believed_ml: float) -> Limits:
        """Limits within which every move from a pot of `believed_ml` will pass. Raises `NoMoveFits`."""
        limits, min_ml = self.limits, self._least_left_ml(level, believed_ml)
        if isinstance(limits, MoveLimits):
            max_ml = self._most_held_ml(level, believed_ml, limits.max_add_ml, 1)
            add_ml = min(limits.max_add_ml, self.safe_to_add_ml(level))
            if min_ml >= max_ml or add_ml < limits.step_ml:
                raise NoMoveFits("The pot's level is too uncertain for any move.")
            return replace(limits, max_add_ml=add_ml, min_pot_ml=min_ml, max_pot_ml=max_ml)
        # A second drain rests on the first round's doses, which nobody has seen arrive.
        for rounds in range(limits.max_rounds if self.tip_protects else 1, 0, -1):
            round_ml = limits.max_pot_ml - min(min_ml, believed_ml)
            max_ml = self._most_held_ml(level, believed_ml, round_ml, rounds)
            if max_ml - min_ml > self.window_ml / 2:
                break
        add_ml = min(limits.max_add_ml, self.safe_to_add_ml(level, rounds))
        if min_ml + max(limits.least_dose_ml) > max_ml:
            raise NoMoveFits("The pot's level is too uncertain for any move.")
        return replace(limits, max_add_ml=add_ml, min_pot_ml=min_ml, max_pot_ml=max_ml, max_rounds=rounds)

    def _least_left_ml(self, level: Level, believed_ml: float) -> float:
        drain_ml = min(self._most_drained_ml(level), level.high_ml)
        errors_ml = self._error_ml(drain_ml) + self._extra_strokes(None) * self.stroke_error_ml
        errors_ml += self._lost_while_draining_ml(drain_ml) + self.worst_loss_ml_per_s * DECISION_S
        if self.tip_protects:
            # Safety needs no margin here. The recipe does, as the tip is set no more closely than a level is read.
            return self.tip_ml + min(max(believed_ml - level.low_ml + errors_ml, 0.0), self.level_error_ml)
        margin_ml = believed_ml - min(level.low_ml, level.floor_ml) + errors_ml
        return self.limits.min_pot_ml + max(margin_ml, 0.0)

    def _most_held_ml(self, level: Level, believed_ml: float, round_ml: float, rounds: int) -> float:
        drain_ml = max(min(self._most_drained_ml(level), believed_ml - self.limits.min_pot_ml), 0.0)
        moved_ml = drain_ml + (2 * rounds - 1) * round_ml
        errors_ml = self.bias * moved_ml + rounds * (
            self._strokes_a_round * self.stroke_error_ml + ROUNDING_ML
        )
        return self.limits.max_pot_ml - max(level.high_ml - believed_ml, 0.0) - errors_ml

    @property
    def tip_protects(self) -> bool:
        """Whether the drain cannot reach below the minimum, whatever else fails."""
        return self.tip_ml >= self.limits.min_pot_ml and not self.syringes[None].by_hand

    @property
    def _strokes_a_round(self) -> int:
        if isinstance(self.limits, MoveLimits):
            return min(len(self.syringes) - 1, self.limits.max_steps) + 1
        return len(self.syringes) + self._extra_strokes(None) + max(map(self._extra_strokes, self.syringes))

    def _extra_strokes(self, liquid: str | None) -> int:
        free = isinstance(self.limits, FreeLimits)
        return math.floor(self.limits.max_pot_ml / self.syringes[liquid].capacity_ml) if free else 0

    def _error_ml(self, volume_ml: float) -> float:
        return self.stroke_error_ml + self.bias * volume_ml if volume_ml else 0.0

    def _most_drained_ml(self, level: Level) -> float:
        if isinstance(self.limits, MoveLimits):
            return max(self.limits.drain_ratios) * level.high_ml
        return max(self.limits.max_pot_ml, level.high_ml)

    def _lost_while_draining_ml(self, volume_ml: float) -> float:
        return self.worst_loss_ml_per_s * volume_ml / self.syringes[None].rate_ml_per_s
