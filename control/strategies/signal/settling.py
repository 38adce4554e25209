"""How far from settled a steady level was, told by the trend within its own recording."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.recordings import Recording

PLAIN = 4.0
"""Trends count if they differ between recordings by this many times their white noise."""
LEAST_SAMPLES = 12
ALIKE_LENGTHS = 0.1
"""Trends compare only between recordings whose lengths differ by less than this share."""


def unsettled(recordings: Sequence[Recording]) -> Array:
    """By recording: how much it has of the trends' main pattern, up to 1. Zero where the trends are only noise.

    After a pause in the gas, a slow sensor is still on its way when it is read, in the same direction each time.
    """
    if np.ptp(np.log([len(recording.signal) for recording in recordings])) > ALIKE_LENGTHS:
        return np.zeros(len(recordings))
    trends, errors = np.array([_trend(recording) for recording in recordings]).swapaxes(0, 1)
    trends = np.nan_to_num(trends / np.median(errors, axis=0), posinf=0.0, neginf=0.0)
    patterns, sizes, _ = np.linalg.svd(trends, full_matrices=False)
    return np.asarray(
        patterns[:, 0] / np.abs(patterns[:, 0]).max() * (sizes[0] > PLAIN * np.sqrt(sum(trends.shape)))
    )


@lru_cache(maxsize=512)
def _trend(recording: Recording) -> Array:
    """By channel: the change over the last two thirds, and its white noise."""
    if (third := len(recording.signal) // 3) < LEAST_SAMPLES / 3:
        return np.full((2, recording.signal.shape[1]), np.nan)
    middle, last = recording.signal[-2 * third : -third], recording.signal[-third:]
    white = np.diff(recording.signal[-2 * third :], 2, axis=0).std(axis=0) / np.sqrt(6)
    return np.array([last.mean(axis=0) - middle.mean(axis=0), white * np.sqrt(2 / third) + 1e-300])
