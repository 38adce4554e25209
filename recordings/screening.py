"""Dead channels that show only when readings are set side by side."""

from collections.abc import Sequence

import numpy as np

from aromatwin.common.arrays import Array, Mask
from aromatwin.recordings.damage import no_values
from aromatwin.recordings.features import usual_sizes
from aromatwin.recordings.phrases import listed


def screened(
    blends: Array, others: Array, channels: Sequence[str], swings: Array | None = None
) -> tuple[Array, list[str]]:
    """Both in one array, with NaN where a channel is dead, and a sentence on each kind of damage.

    `swings` is readings x channels: how far each moves, where there are recordings to show it.
    """
    values, notes = np.concatenate([blends, others]), []

    def named(dead: Mask) -> str:
        return listed([channels[channel] for channel in np.flatnonzero(dead).tolist()])

    known = np.isfinite(blends).sum(axis=0) > 2
    still = ((np.fmax.reduce(blends) == np.fmin.reduce(blends)) | ~known).all(axis=1) & known.any(axis=1)
    if still.any() and not still.all():
        values[:, still] = np.nan
        notes.append(f"Left out, as dead (it reads the same for every blend): channel {named(still)}.")
    marks = np.apply_along_axis(no_values, 0, values) | _dropouts(values)[:, :, None]
    sizes = np.fmax.reduce(np.abs(values), axis=2) if swings is None else swings
    marks[len(blends) :] |= _silent(sizes[: len(blends)], sizes[len(blends) :])[:, :, None]
    values[marks] = np.nan
    for kind, own in (("target", marks[len(blends) :]), ("history", marks[: len(blends)])):
        if names := named(np.asarray(own.any(axis=(0, 2)))):
            notes.append(
                f"Left out of the {kind}, as dead (silent, or a mark for no value): channel {names}."
            )
    return values, notes


def _silent(blends: Array, others: Array) -> Mask:
    """Where a channel hardly answers beside a reading's other channels, though it does to every blend."""
    usual = usual_sizes(blends[:, :, None])
    if len(blends) < 3 or (known := usual > 0).sum() < 3:
        return np.zeros(others.shape, bool)
    shares = np.concatenate([blends, others]) / np.where(known, usual, np.nan)
    whole = usual_sizes(shares.T[:, :, None])[:, None]
    shares /= np.where(whole > 0, whole, np.nan)
    return np.asarray((shares[len(blends) :] < 0.08) & (np.fmin.reduce(shares[: len(blends)]) > 0.3))


def _dropouts(values: Array) -> Mask:
    """Readings x channels that are exactly 0, while the channel's other readings all lie far from it."""
    zero = (np.nan_to_num(values) == 0).all(axis=2) & np.isfinite(values).any(axis=2)
    sizes = np.where(zero[:, :, None], np.nan, np.abs(values))
    far = (np.fmin.reduce(sizes) > 0.1 * np.fmax.reduce(sizes)).any(axis=1) & ((~zero).sum(axis=0) > 2)
    return np.asarray(zero & far & ~zero.all(axis=1, keepdims=True))
