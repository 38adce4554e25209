"""What the next move is to achieve, in the frame's coordinates."""

from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.strategies.signal.exploration import novelty

NEW_DIRECTION = 1.0
"""Reading a blend in a direction not yet tried is worth this distance from the recipe."""


@dataclass(frozen=True, eq=False)
class Aim:
    wanted: Array
    price: float = 1.0
    """Of liquid, as a multiple of the usual."""
    most_kept: float = 1.0
    """The largest share of the new pot that may be old liquid."""
    may_stay: bool = False
    """Whether the pot already agrees with the target, so that reading it again is better than spoiling it."""
    exact: bool = False
    """Whether traces are to be dosed in large strokes and diluted, so that their amounts are known."""
    sensitivity: Array | None = None
    """A quadratic form by which to measure distances as the sensor sees them."""
    detours: Array | None = None
    """Other blends to head for, if their readings would teach enough."""
    tried: Array | None = None
    """The blends read so far, if a new direction is worth a detour."""
    variance: float = 0.0
    """Of the recipe: while it is large, being near what is wanted is worth little."""
    most_left: float = np.inf
    """The share of the way that a move may leave for the next. To save liquid, moves would otherwise creep."""

    def reward(self, candidates: Array) -> Array:
        """For reading each of these, as a distance that it is worth."""
        return (
            np.zeros(len(candidates))
            if self.tried is None
            else NEW_DIRECTION * novelty(self.tried, candidates)
        )
