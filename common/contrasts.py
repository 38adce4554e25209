"""Differences between numbers whose sum is fixed or says nothing."""

from functools import lru_cache

import numpy as np

from aromatwin.common.arrays import Array


@lru_cache
def plane_of(count: int) -> Array:
    """Orthonormal columns that span the vectors of this length that sum to zero, such as changes of composition."""
    return np.asarray(np.linalg.qr(np.ones((count, 1)), mode="complete").Q[:, 1:])
