"""Which readings are of one blend, and which blends are unlike."""

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.arrays import Array

SAME_BLEND = 0.002
"""Blends whose fractions all agree this closely are repeats."""
MIN_REPEATS = 3
"""Readings beyond the first of each blend, below which repeats say too little about the repeatability."""


def blend_numbers(compositions: Array) -> NDArray[np.intp]:
    """The same number for the repeats of one blend."""
    firsts = np.zeros((0, compositions.shape[1]))
    numbers = []
    for composition in compositions:
        near = np.flatnonzero(np.abs(firsts - composition).max(axis=1) <= SAME_BLEND)
        numbers.append(int(near[0]) if len(near) else len(firsts))
        if not len(near):
            firsts = np.vstack([firsts, composition])
    return np.array(numbers)


def repeats(blends: NDArray[np.intp]) -> int:
    """The readings beyond the first of each blend."""
    return len(blends) - len(set(blends.tolist()))


def has_repeats(blends: NDArray[np.intp]) -> bool:
    return repeats(blends) >= MIN_REPEATS


def blend_means(rows: Array, blends: NDArray[np.intp]) -> Array:
    """From a row for each reading to a row for each blend."""
    _, places, counts = np.unique(blends, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), rows.shape[1]))
    np.add.at(sums, places, rows)
    return np.asarray(sums / counts[:, None])


def far_apart(rows: Array, count: int) -> list[int]:
    """Up to `count` rows: the furthest from the middle, then each the furthest from those before it."""
    chosen: list[int] = []
    distances = np.linalg.norm(rows - rows.mean(axis=0), axis=1)
    while len(chosen) < count and distances.any():
        chosen.append(int(distances.argmax()))
        latest = np.linalg.norm(rows - rows[chosen[-1]], axis=1)
        distances = np.minimum(distances, latest) if len(chosen) > 1 else latest
    return chosen
