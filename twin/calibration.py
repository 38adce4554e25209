"""The calibration file, which `aromatwin calibrate` writes and `twin.calibration` names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Final, Literal, Self

import numpy as np
import tomli_w
from pydantic import Field, ValidationInfo, field_validator, model_validator

from aromatwin.common.arrays import Array
from aromatwin.common.section import NonNegative, Positive, Section
from aromatwin.twin import draws
from aromatwin.twin.array import SensorArray
from aromatwin.twin.correction import Basis, Correction
from aromatwin.twin.films import Films
from aromatwin.twin.settings import MAX_CHANNELS, TwinSection

FORMAT: Final = 2
FITTED_KEYS = (
    "channels", "rate_hz", "noise_uv", "shared_noise", "channel_noise", "drift_per_h", "baseline_drift_mv_per_h",
    "saturation", "pump_error_ul", "pump_bias",
)  # fmt: skip
"""The keys of `[twin]` that a calibration can give."""


class Channel(Section):
    """See `aromatwin.twin.films.Films` and `aromatwin.twin.array.SensorArray`."""

    name: str
    unit: str = ""
    baseline: float
    power: NonNegative
    """0 unless the channel is a metal oxide's resistance."""
    noise_scale: NonNegative
    trend: float
    relax_s: Positive
    ratio: Positive
    bend: float
    lag_s: NonNegative
    gain: dict[str, float]
    uptake_s: dict[str, Positive]


class StoredCorrection(Section):
    """See `aromatwin.twin.correction`."""

    highest: dict[str, Positive]
    """By vapour, the highest level that was measured."""
    centres: list[list[float]]
    width: Positive
    times_s: Annotated[list[Positive], Field(min_length=1)]
    exposure_s: Positive
    weights: dict[str, list[list[float]]]
    """By the name of each channel that has a correction: amplitudes x terms."""

    @classmethod
    def of(cls, correction: Correction, channels: Sequence[str], vapours: Sequence[str]) -> Self:
        basis, rows = correction.basis, zip(channels, correction.weights, strict=True)
        return cls(
            highest=dict(zip(vapours, (1 / np.diag(basis.scale)).tolist(), strict=True)),
            centres=basis.centres.tolist(),
            width=basis.width,
            times_s=correction.times_s.tolist(),
            exposure_s=correction.exposure_s,
            weights={name: [list(map(rounded, row)) for row in own] for name, own in rows if own.any()},
        )

    def for_array(self, channels: Sequence[str], vapours: Sequence[str]) -> Correction:
        scale = np.array([[(name == own) / level for own, level in self.highest.items()] for name in vapours])
        basis = Basis(scale, np.reshape(self.centres, (-1, len(self.highest))), self.width)
        weights = np.array([self.weights.get(name, np.zeros(self._shape)) for name in channels])
        return Correction(basis, np.array(self.times_s), self.exposure_s, weights)

    @property
    def _shape(self) -> tuple[int, int]:
        return 2 * len(self.times_s) - 1, len(self.highest) + len(self.centres)

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        if not self.highest or any(len(centre) != len(self.highest) for centre in self.centres):
            raise ValueError("each centre needs a number for every vapour of highest")
        rows, columns = self._shape
        for name, own in self.weights.items():
            if list(map(len, own)) != [columns] * rows:
                raise ValueError(f"the weights of {name} must be {rows} lists of {columns} numbers")
        return self


class Calibration(Section):
    format: Literal[1, 2]
    source: str
    verdict: Literal["trust", "caution", "reject"] | None = None
    """None in a file of format 1."""
    undetermined: list[str]
    unseen: list[str]
    """Vapours of the rig's liquids that were in no blend."""
    trend_s: NonNegative
    twin: TwinSection
    """Only the keys that were fitted."""
    channels: Annotated[list[Channel], Field(min_length=1, max_length=MAX_CHANNELS)]
    correction: StoredCorrection | None = None

    @property
    def vapours(self) -> list[str]:
        return list(self.channels[0].gain)

    def array(self, vapours: Sequence[str], seed: int, selectivity: float) -> SensorArray:
        """The fitted sensor. A vapour that was never measured gets a random response, like those of the others."""
        channels = []
        for channel in self.channels:
            gain, uptake_s = dict(channel.gain), dict(channel.uptake_s)
            for name in (name for name in vapours if name not in channel.gain):
                affinity = selectivity * draws.bounded_normal(seed, channel.name, name)
                gain[name] = float(np.median(list(channel.gain.values())) * np.exp(affinity))
                uptake_s[name] = float(np.median(list(channel.uptake_s.values())))
            channels.append(channel.model_copy(update={"gain": gain, "uptake_s": uptake_s}))
        array = array_of(channels, vapours, self.trend_s)
        return (
            replace(array, correction=self.correction.for_array(array.channels, vapours))
            if self.correction
            else array
        )

    @field_validator("twin")
    @classmethod
    def _as_first_written(cls, twin: TwinSection, info: ValidationInfo) -> TwinSection:
        """The twin of a file of format 1 had a valve without jitter."""
        if info.data.get("format") != 1 or "valve_jitter_s" in twin.model_fields_set:
            return twin
        return twin.model_copy(update={"valve_jitter_s": 0.0})

    @model_validator(mode="after")
    def _same_vapours(self) -> Self:
        for channel in self.channels:
            if not channel.gain or not channel.gain.keys() == channel.uptake_s.keys() == set(self.vapours):
                raise ValueError(f"channel {channel.name} needs a gain and an uptake_s for every vapour")
        return self


def array_of(channels: Sequence[Channel], vapours: Sequence[str], trend_s: float) -> SensorArray:
    def column(field: str) -> Array:
        return np.array([getattr(channel, field) for channel in channels])

    films = Films(
        np.array([[channel.gain[name] for name in vapours] for channel in channels]),
        np.array([[channel.uptake_s[name] for name in vapours] for channel in channels]),
        *map(column, ("relax_s", "ratio", "bend", "lag_s")),
    )
    names = tuple(channel.name for channel in channels)
    units = tuple(channel.unit for channel in channels)
    powers = tuple((number, channel.power) for number, channel in enumerate(channels) if channel.power)
    return SensorArray(
        names,
        films,
        column("baseline"),
        column("noise_scale"),
        powers,
        column("trend"),
        trend_s,
        units if any(units) else (),
    )


def rounded(value: float, digits: int = 7) -> float:
    return float(f"{value:.{digits}g}")


def write_calibration(calibration: Calibration, path: Path) -> None:
    heading = "# Written by `aromatwin calibrate`. A scenario uses it as `calibration` in its [twin] table.\n"
    with path.open("x", encoding="utf-8") as file:
        file.write(heading + tomli_w.dumps(calibration.model_dump(exclude_unset=True, exclude_none=True)))
