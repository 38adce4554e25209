"""What each channel tells of the recipe near some blends, by the Fisher information of the linearised response."""

from collections.abc import Sequence

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.lab.planning.response import Response

COMPARED_VARIANCE = 1.5
"""Of the gap between one reading of the target and two of the pot, in units of one reading's variance."""
SEEN_SD = 2.0
"""A change is seen once it is this many standard deviations of a reading."""


class Information:
    """Of the `free` liquids, given by position, near each of the `blends`."""

    def __init__(self, response: Response, blends: Sequence[Array], free: list[int]) -> None:
        count = len(free)
        # Shares sum to 1, so a recipe has one direction fewer than there are liquids.
        directions = np.linalg.svd(np.eye(count) - 1 / count).U[:, :-1]
        by_channel, swaps = [], []
        for blend in blends:
            noise, slopes = response.noise(blend), response.slopes(blend, free)
            effects = np.concatenate([noise.whitened(slopes) @ directions, noise.shared], axis=2)
            by_channel.append(effects.mT @ effects / COMPARED_VARIANCE)
            scores = np.linalg.qr(noise.scores(slopes)).R
            swaps.append(np.linalg.norm(scores[:, :, None] - scores[:, None], axis=0))
        self._by_channel = np.stack(by_channel, axis=1)
        self._unknowns = count - 1
        # Before any reading, a recipe is spread evenly over all blends and each disturbance has its usual size.
        self._prior = np.diag([count * (count + 1)] * (count - 1) + [1] * noise.shared.shape[2])
        self.least_swaps: Array = np.minimum(SEEN_SD / np.maximum(np.median(swaps, axis=0), 1e-9), 1.0)
        """Liquids x liquids: the least share of the pot that shows when one replaces the other, up to 1."""

    def error(self, channels: Sequence[int]) -> float:
        """The recipe error that the noise of these channels leaves, if the response were known exactly."""
        return float(self._errors(self._by_channel[list(channels)].sum(axis=0)))

    def best_sets(self, most: int) -> list[list[int]]:
        """The best single channel, the best two and so on up to `most`, by adding one and then exchanging."""
        sets: list[list[int]] = []
        chosen: list[int] = []
        while len(chosen) < min(most, len(self._by_channel)):
            chosen = self._with_best(chosen)
            for _ in range(len(chosen) - 1):
                chosen = self._with_best(chosen[1:])
            sets.append(sorted(chosen))
        return sets

    def _with_best(self, chosen: list[int]) -> list[int]:
        errors = self._errors(self._by_channel[chosen].sum(axis=0) + self._by_channel)
        errors[chosen] = np.inf
        return [*chosen, int(errors.argmin())]

    def _errors(self, information: Array) -> Array:
        """The geometric mean over the blends, which are the last axis before the matrices."""
        variances = np.linalg.inv(information + self._prior).diagonal(axis1=-2, axis2=-1)
        return np.asarray(np.exp(np.log(variances[..., : self._unknowns].sum(axis=-1)).mean(axis=-1) / 2))
