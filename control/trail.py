"""What was done to the pot between readings, so that it can be gone through again with a faulty pump.

Errors as gross as a blocked tube do not add up in a straight line, least of all once the drain draws air.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Array, Indices


@dataclass(frozen=True, eq=False)
class Pumped:
    """A drain, which stops at `floor_ml`, and then doses."""

    drain_ml: float
    floor_ml: float
    add_ml: Array


@dataclass(frozen=True, eq=False)
class Mixed:
    """By hand, to `ml`, keeping a share of the old pot."""

    kept: float
    ml: Array


@dataclass(frozen=True)
class Levelled:
    total_ml: float


Trail = tuple[Pumped | Mixed | Levelled, ...]


def dosed_ml(trail: Trail, pumps: int) -> Array:
    return sum((step.add_ml for step in trail if isinstance(step, Pumped)), np.zeros(pumps))


def replayed_ml(
    trails: Iterable[tuple[Trail, Array]], ratios: Array, onsets: Indices, floors: Array
) -> Array:
    """Stories x readings x liquids: what the pot held.

    Args:
        trails: For each reading of the pot, what led to it and the mL that were booked.
        ratios: Stories x pumps: what each delivers over what it is told to.
        onsets: By story: the first reading to which that applies.
        floors: By story: where the drain truly stops, as a share of where it is taken to.
    """
    # The first row follows the books, and so shows what evaporated.
    ratios, onsets = np.vstack([np.ones(ratios.shape[1]), ratios]), np.append(0, onsets)
    floors, pots_ml, found = np.append(1.0, floors), np.zeros(ratios.shape), []
    for reading, (trail, booked_ml) in enumerate(trails):
        now = np.where((onsets <= reading)[:, None], ratios, 1.0)
        for step in trail:
            totals_ml = pots_ml.sum(axis=1) + 1e-12
            match step:
                case Pumped():
                    left_ml = np.maximum(
                        totals_ml - step.drain_ml, np.minimum(totals_ml, floors * step.floor_ml)
                    )
                    pots_ml = pots_ml * (left_ml / totals_ml)[:, None] + now * step.add_ml
                case Mixed():
                    pots_ml = np.maximum(step.kept * (pots_ml - pots_ml[0]) + step.ml, 0.0)
                case Levelled():
                    pots_ml = pots_ml * (step.total_ml / totals_ml)[:, None]
        pots_ml = pots_ml * ((booked_ml + 1e-12) / (pots_ml[0] + 1e-12))
        found.append(pots_ml[1:])
    return np.stack(found, axis=1)
