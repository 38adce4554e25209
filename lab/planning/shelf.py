"""Which few liquids of a shelf come nearest to the targets' signals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import comb

import numpy as np
from scipy.optimize import nnls

from aromatwin.common.arrays import Array
from aromatwin.lab.planning.response import Response

ROUNDS = 3
NEWTON_STEPS = 5
MOST_COMBINATIONS = 3000
"""Sets x targets. Beyond it, liquids are added and exchanged one at a time."""
SAME_SD = 3.0
"""Signals this many standard deviations apart are as good as the same."""
PUMP_COST = 0.02
"""A liquid is worth its pump only if it brings the targets about 1 % nearer."""

Load = tuple[int, ...]
"""Liquids by position, in rising order."""


@dataclass(frozen=True, eq=False)
class Approach:
    blend: Array
    distance_sd: float
    """Between its signal and the target's."""


class Target:
    """A blend of liquids and substances, and the blends of liquids alone that read most like it."""

    def __init__(self, response: Response, blend: Array) -> None:
        self._response, self.blend = response, blend
        self._signal, self._noise = response.signal(blend), response.noise(blend)

    def corners(self, near: Array, liquids: Sequence[int]) -> Array:
        """Numbers x liquids: each pure liquid's gap from the target, were the response as straight as at `near`."""
        response = self._response
        gaps = response.signal(near) - self._signal + response.slopes(near, list(liquids))
        return np.asarray(np.linalg.qr(self._noise.scores(gaps)).R)

    def nearest(self, liquids: Sequence[int]) -> Approach:
        """By Gauss-Newton steps on the twin's own, bent response."""
        on_pumps = np.isin(np.arange(len(self.blend)), liquids)
        # What the liquids lack is made up evenly.
        best = self._approach(on_pumps * (self.blend + self.blend[~on_pumps].sum() / len(liquids)))
        for _ in range(NEWTON_STEPS):
            if best.distance_sd < SAME_SD / 10:
                break
            aim = np.zeros(len(self.blend))
            aim[list(liquids)] = _mixture(self.corners(best.blend, liquids))[0]
            tried = (self._approach(best.blend + share * (aim - best.blend)) for share in (1, 0.4, 0.1))
            if not (
                better := next((each for each in tried if each.distance_sd < 0.995 * best.distance_sd), None)
            ):
                break
            best = better
        return best

    def _approach(self, blend: Array) -> Approach:
        gap = self._response.signal(blend) - self._signal
        return Approach(blend, float(np.linalg.norm(self._noise.scores(gap[None]))))


def choose_liquids(targets: Sequence[Target], shelf: int, most: int, required: Load = ()) -> Load:
    """Up to `most` of the first `shelf` liquids, the `required` among them.

    Sets are compared on a linearised response. The best is then tried on the true one, which is linearised anew
    at the blends that it gave.
    """
    costs: dict[Load, float] = {}
    near = [target.blend for target in targets]
    for _ in range(ROUNDS):
        corners = [target.corners(blend, range(shelf)) for target, blend in zip(targets, near, strict=True)]
        if (load := _best_load(corners, most, required)) in costs:
            break
        approaches = [target.nearest(load) for target in targets]
        costs[load] = _cost([each.distance_sd for each in approaches], load)
        near = [each.blend for each in approaches]
    return min(costs, key=costs.__getitem__)


def _best_load(corners: Sequence[Array], most: int, required: Load) -> Load:
    @cache
    def cost(load: Load) -> float:
        return _cost([_mixture(each[:, load])[1] for each in corners], load)

    optional = [liquid for liquid in range(corners[0].shape[1]) if liquid not in required]
    room = min(most - len(required), len(optional))
    if comb(len(optional), room) * len(corners) <= MOST_COMBINATIONS:
        load = min((_joined(required, *more) for more in combinations(optional, room)), key=cost)
    else:
        # Start from what the targets would take most of, if every liquid had a pump.
        wanted = np.sum([_mixture(each)[0] for each in corners], axis=0)
        load = _joined(required, *sorted(optional, key=lambda liquid: -wanted[liquid])[:room])
    while cost(better := min(_neighbours(load, optional, len(required) + 2), key=cost)) < cost(load):
        load = better
    return load


def _neighbours(load: Load, optional: Sequence[int], fewest: int) -> Iterator[Load]:
    """The load itself, and each with one liquid left out or exchanged."""
    yield load
    for out in set(load) & set(optional):
        rest = tuple(liquid for liquid in load if liquid != out)
        if len(rest) >= fewest:
            yield rest
        yield from (_joined(rest, liquid) for liquid in optional if liquid not in load)


def _joined(load: Load, *more: int) -> Load:
    return tuple(sorted((*load, *more)))


def _cost(distances_sd: Sequence[float], load: Load) -> float:
    """In logarithms, so that making one more target counts for more than coming a little nearer to several."""
    return float(np.log1p((np.array(distances_sd) / SAME_SD) ** 2).mean() + PUMP_COST * len(load))


def _mixture(corners: Array) -> tuple[Array, float]:
    """The shares that bring a blend of these columns nearest to zero, and its distance."""
    scale = np.abs(corners).max() or 1.0
    rows = np.vstack([corners / scale, np.ones(corners.shape[1])])
    # The last row pulls the sum towards 1. However hard it pulls, the solution has the right proportions.
    shares = nnls(rows, np.eye(len(rows))[-1], maxiter=50 * len(rows))[0]
    shares /= shares.sum()
    return shares, float(np.linalg.norm(corners @ shares))
