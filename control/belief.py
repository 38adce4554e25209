"""What the pot is believed to hold, and where that liquid came from."""

import math
from dataclasses import dataclass, replace

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.evaporation import LossRates, left_after
from aromatwin.control.moves import Move
from aromatwin.control.trail import Levelled, Mixed, Pumped, Trail

LEAST_KEPT = 1e-9


@dataclass(frozen=True, eq=False)
class PotBelief:
    ml: Array
    lost_ml: Array
    """How much more of each liquid the same moves would have left with no evaporation."""
    pumped_ml: Array
    """The part of `ml` that came through the pumps."""
    strokes: Array
    """By liquid: the variance that errors of single strokes have left in the pot, in units of one stroke's."""
    by_bias_ml: Array
    """Liquids x pumps: how much more the pot would hold, per unit of each pump's bias."""
    trail: Trail
    """Since the pot was last read."""
    turnover: float = 0.0
    """Minus the logarithm of the share of the first pot that the drains have left."""
    at_s: float | None = None
    """None until the pot is first used: nothing evaporates until then."""
    sealed: bool = False

    @staticmethod
    def mixed(ml: Array) -> "PotBelief":
        none, each = np.zeros_like(ml), np.zeros((len(ml), len(ml)))
        return PotBelief(ml, none, none, none, each, (Mixed(0.0, ml),))

    def after(self, move: Move, floor_ml: float) -> "PotBelief":
        """After one round. The drain's tube is taken to end at `floor_ml`."""
        pot = self._drained(1 - move.drain_ml / (self.ml.sum() or 1.0), by_pump=True)
        add_ml = np.array(move.add_ml)
        if not move.drain_ml and self.trail and isinstance(last := self.trail[-1], Pumped):
            trail = (*self.trail[:-1], Pumped(last.drain_ml, last.floor_ml, last.add_ml + add_ml))
        else:
            trail = (*self.trail, Pumped(move.drain_ml, min(floor_ml, pot.ml.sum()), add_ml))
        return replace(
            pot,
            ml=pot.ml + add_ml,
            pumped_ml=pot.pumped_ml + add_ml,
            strokes=pot.strokes + (add_ml > 0),
            by_bias_ml=pot.by_bias_ml + np.diag(add_ml),
            trail=trail,
        )

    def aged(self, until_s: float, rates: LossRates | None) -> "PotBelief":
        if self.at_s is None:
            return replace(self, at_s=until_s)
        if until_s <= self.at_s:
            return self
        if self.sealed or rates is None:
            return replace(self, at_s=until_s)
        return self._evaporated_to(left_after(self.ml, rates, until_s - self.at_s), until_s)

    def found_with(self, held_ml: Array, at_s: float) -> "PotBelief":
        """Less of everything at a later time is evaporation; any other change is a drain and a dose by hand."""
        if self.at_s is not None and at_s > self.at_s and (held_ml <= self.ml).all():
            return self._evaporated_to(held_ml, at_s)
        kept = (held_ml[self.ml > 0] / self.ml[self.ml > 0]).min(initial=1.0)
        return replace(self._drained(kept), ml=held_ml, trail=(*self.trail, Mixed(kept, held_ml)), at_s=at_s)

    def with_total(self, total_ml: float) -> "PotBelief":
        if not (held_ml := self.ml.sum()):
            return self
        ratio = total_ml / held_ml
        # The level has shown what the biases did to the volume, but not to the composition.
        by_bias_ml = self.by_bias_ml - np.outer(self.ml / held_ml, self.by_bias_ml.sum(axis=0))
        scaled = self.ml * ratio, self.lost_ml * ratio, self.pumped_ml * ratio
        trail = (*self.trail, Levelled(total_ml))
        return PotBelief(*scaled, self.strokes, by_bias_ml, trail, self.turnover, self.at_s, self.sealed)

    def _drained(self, kept: float, *, by_pump: bool = False) -> "PotBelief":
        if (kept := max(kept, 0.0)) == 1:
            return self
        left = self.ml * kept, self.lost_ml * kept, self.pumped_ml * kept, self.strokes * kept**2
        # A pump drains a fixed volume, so a volume too much stays, and becomes the pot's own blend.
        stays_ml = np.outer(
            self.ml * (by_pump * (1 - kept) / (self.ml.sum() or 1.0)), self.by_bias_ml.sum(axis=0)
        )
        turnover = self.turnover - math.log(max(kept, LEAST_KEPT))
        return PotBelief(
            *left, self.by_bias_ml * kept + stays_ml, self.trail, turnover, self.at_s, self.sealed
        )

    def _evaporated_to(self, left_ml: Array, at_s: float) -> "PotBelief":
        kept = left_ml / np.maximum(self.ml, 1e-300)
        left = left_ml, self.lost_ml + self.ml - left_ml, self.pumped_ml * kept, self.strokes, self.by_bias_ml
        return PotBelief(*left, self.trail, self.turnover, at_s, self.sealed)
