"""A sensor's raw signal, and the valve timing that shapes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

import numpy as np

from aromatwin.common.arrays import Array


@dataclass(frozen=True)
class Sniff:
    """The protocol of one reading. The defaults are the paper's.

    After `baseline_s` on the purge line come `exposures` turns of `sample_s` on the sample and `purge_s` back
    on the purge line. With no exposures the sensor sits in the sample, and its steady level is read for
    `sample_s`.
    """

    sample_s: float = 10.0
    purge_s: float = 10.0
    baseline_s: float = 2.0
    exposures: int = 2

    @property
    def steady(self) -> bool:
        return not self.exposures

    @property
    def edges_s(self) -> tuple[float, ...]:
        """When the valve turns to sample, to purge, to sample and so on, from the start of a recording."""
        starts_s = (self.baseline_s + turn * (self.sample_s + self.purge_s) for turn in range(self.exposures))
        return tuple(edge_s for start_s in starts_s for edge_s in (start_s, start_s + self.sample_s))

    @property
    def duration_s(self) -> float:
        return self.sample_s if self.steady else self.edges_s[-1] + self.purge_s


@dataclass(frozen=True, eq=False)
class Recording:
    """One reading's raw signal."""

    time_s: Array
    """The sensor's own timestamps, rising, from any origin."""
    signal: Array
    """Samples x channels. NaN marks what was not measured."""
    channels: tuple[str, ...]
    edges_s: tuple[float, ...] = ()
    """Valve turns on the same clock: to sample, to purge, and so on. Empty for a steady level."""
    units: tuple[str, ...] = ()
    """One for each channel, blank where it is not known; or empty if none is."""
    conditions: Mapping[str, float] = field(default_factory=dict)
    """What was logged beside the signal, such as humidity or temperature: its mean over the reading."""

    @property
    def labels(self) -> tuple[str, ...]:
        """Each channel's name with its unit, as in `ch1 (mV)`: what to store, and to pair channels by."""
        pairs = zip_longest(self.channels, self.units, fillvalue="")
        return tuple(f"{name} ({unit})" if unit else name for name, unit in pairs)

    @property
    def step_s(self) -> float:
        """The median time from one sample to the next."""
        return float(np.median(np.diff(self.time_s)))

    @property
    def exposures_s(self) -> tuple[tuple[float, float], ...]:
        """When each whole exposure began and ended. One that has no purge after it is left out."""
        return tuple(zip(self.edges_s[::2], self.edges_s[1::2], strict=False))

    @property
    def last_train_s(self) -> tuple[tuple[float, float], ...]:
        """The exposures since the last long rest. A night's log holds many readings."""
        spans_s = self.exposures_s
        rests_s = [start_s - end_s for (_, end_s), (start_s, _) in pairwise(spans_s)]
        long_s = 4 * min(rests_s, default=0.0)
        return spans_s[
            max((after + 1 for after, rest_s in enumerate(rests_s) if rest_s > long_s), default=0) :
        ]
