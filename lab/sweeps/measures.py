"""What a sweep measures of each setting, and how each measure is written."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from aromatwin.common import digits
from aromatwin.common.statistics import Interval

MeasureName = Literal["success", "moves", "rig_hours", "used_ml", "pot_ml", "recipe_error", "fresh_pots"]


@dataclass(frozen=True)
class Measure:
    title: str
    """With its unit."""
    unit: str
    """Of a gap between two settings."""
    best_at: str
    decimals: int
    is_cost: bool = False
    """Whether a setting could do well on it by not doing the job at all."""
    is_share: bool = False
    """Only of a share is more better."""

    @property
    def sign(self) -> int:
        """Times a value, it makes less better."""
        return -1 if self.is_share else 1

    def number(self, value: float) -> str:
        if math.isnan(value):
            return "–"
        return f"{100 * value:z.0f} %" if self.is_share else digits.fixed(value, self.decimals, 1)

    def with_interval(self, interval: Interval) -> str:
        value, low, high = map(self.number, (interval.value, interval.low, interval.high))
        return value if math.isnan(interval.low) else f"{value} ({low.removesuffix(' %')} to {high})"


MEASURES: Mapping[MeasureName, Measure] = {
    "success": Measure("Success, % of runs", "of runs", "the highest success rate", 0, is_share=True),
    "moves": Measure("Moves to success", "moves", "the fewest moves", 1),
    "rig_hours": Measure("Rig time, h", "hours", "the fewest rig hours", 2, is_cost=True),
    "used_ml": Measure("Liquid used, mL", "mL", "the fewest mL of liquid used", 1, is_cost=True),
    "pot_ml": Measure("Pot volume, mL", "mL", "the smallest pot, in mL", 2, is_cost=True),
    "recipe_error": Measure(
        "Recipe error, volume fraction", "in volume fraction", "the smallest recipe error", 4
    ),
    "fresh_pots": Measure("Pots replaced", "pots", "the fewest pots replaced by hand", 1, is_cost=True),
}
