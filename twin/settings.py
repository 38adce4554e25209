"""The `[twin]` table: what is true of the simulated rig. The controller never reads it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from aromatwin.common.section import FileName, NonNegative, Positive, Section
from aromatwin.twin.array import Transducer
from aromatwin.twin.faults import SWAPS, USUAL_SIZES, Kind

MAX_CHANNELS = 256
MADE_UP_KEYS = "transducer", "selectivity", "nonlinearity", "line_lag_s"
"""They shape a made-up array, and so cannot go with a calibration."""

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class FaultEntry(Section):
    """See `aromatwin.twin.faults.Fault`."""

    kind: Kind
    device: str | None = None
    stroke: Count | None = None
    reading: Count | None = None
    at_s: NonNegative | None = None
    duration_s: Positive | None = None
    channel: Count | None = None
    size: Annotated[float, Field(ge=-20, le=50)] | None = None
    other: str | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        starts = sum(start is not None for start in (self.stroke, self.reading, self.at_s))
        if starts > 1 or not (starts or self.kind in (*SWAPS, "wrong_syringe")):
            raise ValueError("say when it begins, with exactly one of stroke, reading and at_s")
        if self.channel is not None and self.kind not in ("frozen", "saturated", "nan", "wild", "gain_step"):
            raise ValueError(f"a fault of kind {self.kind} has no channel")
        if self.size is not None and self.kind not in USUAL_SIZES:
            raise ValueError(f"a fault of kind {self.kind} has no size")
        if self.kind in ("stall", "reboot", "lost_flow", "blocked_tube") and not 0 <= (self.size or 0) <= 1:
            raise ValueError(f"the size of a {self.kind} is a share, from 0 to 1")
        if self.kind in ("bubble", "wrong_syringe") and self.size is not None and self.size <= 0:
            raise ValueError(f"the size of a {self.kind} must be above 0")
        if self.kind == "gain_step" and abs(self.size or 0) > 2:
            raise ValueError("the size of a gain_step is a fraction: write 0.05 for 5 %")
        if self.kind in (*SWAPS, "blocked_tube", "wrong_syringe") and self.device is None:
            raise ValueError(f"a fault of kind {self.kind} needs a device: the liquid whose pump it hits")
        if self.kind in SWAPS and self.other in (None, self.device):
            raise ValueError(f"a fault of kind {self.kind} needs other: the second liquid")
        if self.kind not in SWAPS and self.other is not None:
            raise ValueError(f"a fault of kind {self.kind} has no other")
        return self


class HumiditySection(Section):
    """The room's relative humidity, in per cent and in points of it."""

    start_pct: Annotated[float, Field(ge=0, le=100)] = 40
    rise_pct_per_h: Annotated[float, Field(ge=-100, le=100)] = 0
    wander_pct: Annotated[float, Field(ge=0, le=50)] = 0
    """The standard deviation of a smooth wander about the rise."""
    leak: Share = 0.2
    """The share of the room's water that the sample takes with it to the sensor."""
    logged: bool = False


class TwinSection(Section):
    pump_error_ul: NonNegative = 3
    pump_bias: Annotated[float, Field(ge=0, le=0.5)] = 0.005
    drain_tip_ml: NonNegative | None = None
    """None is where the scenario says that it is."""
    operator_delay_s: Annotated[float, Field(ge=0, le=604_800)] = 60
    operator_attentive: bool = True

    saturation: Share = 0.4
    fill_effect: Annotated[float, Field(ge=-0.5, le=1)] = 0.02
    mixing_s: Positive = 10
    headspace_lag_s: Positive = 20

    transducer: Transducer = "mss"
    channels: Annotated[int, Field(ge=1, le=MAX_CHANNELS)] = 12
    keep_channels: Annotated[list[str], Field(min_length=1, max_length=MAX_CHANNELS)] | None = None
    """The sensor reports only these of its channels. None is all."""
    rate_hz: Annotated[float, Field(ge=0.1, le=1000)] = 20
    array_seed: Annotated[int, Field(ge=0)] | None = None
    selectivity: Annotated[float, Field(ge=0, le=3)] = 0.6
    nonlinearity: Annotated[float, Field(ge=0, le=10)] = 0
    line_lag_s: Annotated[float, Field(ge=0, le=600)] = 0.3
    valve_jitter_s: Annotated[float, Field(ge=0, le=0.1)] = 0.015
    noise_uv: NonNegative = 3
    shared_noise: Share = 0.015
    channel_noise: Share = 0.005
    drift_per_h: Share = 0.015
    baseline_drift_mv_per_h: NonNegative = 0.03

    carry_over: Share = 0.02
    carry_over_s: Positive = 60
    vial_leak_sccm: Annotated[float, Field(ge=0, le=10)] = 0.05

    balance_noise_mg: NonNegative = 4
    tube_pull_mg: NonNegative = 5
    bath_loss_mg_per_min: NonNegative = 20

    humidity: HumiditySection | None = None
    calibration: FileName | None = None
    faults: Annotated[list[FaultEntry], Field(max_length=1000)] = []

    @model_validator(mode="after")
    def _each_channel_once(self) -> Self:
        if self.keep_channels and len(set(self.keep_channels)) < len(self.keep_channels):
            raise ValueError("keep_channels names a channel twice")
        return self

    @model_validator(mode="after")
    def _one_array(self) -> Self:
        for key in MADE_UP_KEYS:
            if self.calibration and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(
                    f"{key} shapes a made-up sensor, and calibration names a fitted one; remove either"
                )
        return self
