"""A scenario's tables, and the checks between them."""

import math
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from aromatwin.common.section import FileName, NonNegative, Positive, Section
from aromatwin.control.moves import FreeLimits, Limits, MoveLimits
from aromatwin.control.plan import Conditions, Timing
from aromatwin.control.strategies import StrategyName
from aromatwin.devices.roles import EXTRAS, DevicesSection
from aromatwin.lab.scenario.liquids import LiquidEntry, whole_of
from aromatwin.recordings.layout import Layout
from aromatwin.recordings.recording import Sniff
from aromatwin.twin.emulators.settings import EmulatorSection
from aromatwin.twin.settings import TwinSection

MAX_LIQUIDS = 64
MAX_CYCLES = 10_000
MAX_TARGETS = 100
LEAST_DOSE_ERRORS = 6.5
"""A dose below this many standard deviations of a stroke is too inexact to be worth giving."""
PUMP_STEP_ML = 0.001
PIPETTE_STEP_ML = 0.01
PIPETTE_ERROR_UL = 7.0
"""An estimate for a 1 mL air-displacement pipette with volatile liquids."""


def _fractions(blend: dict[str, float]) -> dict[str, float]:
    total = whole_of(blend, "the shares")
    # A blend that is already whole stays as it is, so that saving and loading never changes a scenario.
    return blend if math.isclose(total, 1) else {name: share / total for name, share in blend.items()}


Blend = Annotated[dict[str, NonNegative], AfterValidator(_fractions)]


class PotSection(Section):
    start_ml: dict[str, NonNegative]
    min_ml: NonNegative = 2.0
    max_ml: Positive = 8.0
    vial_ml: Positive = 20.0
    drain_tip_ml: NonNegative | None = None
    mixed_by: Literal["pump", "hand"] = "pump"
    level_error_ml: NonNegative = 0.2
    sensor_checks_drain: bool = True
    loss_per_s: dict[str, Annotated[float, Field(ge=0, le=0.01)]] | None = None
    saturation: Annotated[float, Field(ge=0, le=1)] = 0.4

    @property
    def tip_ml(self) -> float:
        """The level below which the drain draws air."""
        return self.min_ml if self.drain_tip_ml is None else self.drain_tip_ml


class MovesSection(Section):
    step_ml: Annotated[float, Field(ge=0.001)] = 0.3
    max_add_ml: Positive = 1.5
    drain_ratios: Annotated[list[Annotated[float, Field(ge=0, lt=1)]], Field(min_length=1, max_length=100)] = [
        0, 0.1, 0.2, 0.3, 0.4
    ]  # fmt: skip


class Reference(Section):
    blend: Blend
    recording: FileName | list[FileName]


class TargetSection(Section):
    blend: Blend | None = None
    sample: str | None = None
    recording: FileName | list[FileName] | None = None
    reference: Reference | None = None
    layout: Layout | None = None
    """Of the files of `recording` and `reference`. None is the sensor's own."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.blend, self.sample, self.recording)) != 1:
            raise ValueError("give exactly one of blend, sample and recording")
        if self.layout and not self.recording:
            raise ValueError("a layout says how a recording is read, so it needs a recording")
        if self.reference and not self.recording:
            raise ValueError("a reference ties a recorded target to today, so it needs a recording")
        return self


class QueuedTarget(TargetSection):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class SearchSection(Section):
    strategy: StrategyName = "signal"
    max_cycles: Annotated[int, Field(ge=0, le=MAX_CYCLES)] = 30
    known_blends: list[Blend] = []
    stop_early: bool = True
    readings_from: FileName | list[FileName] | None = None
    held: dict[str, Annotated[float, Field(ge=0, lt=1)]] | None = None


class ProtocolSection(Section):
    exposures: Annotated[int, Field(ge=0, le=100)] = 2
    sample_s: Annotated[float, Field(ge=1, le=3600)] = 10
    purge_s: Annotated[float, Field(ge=1, le=3600)] = 10
    long_purge_s: Annotated[float, Field(ge=0, le=86_400)] = 120
    mix_s: Annotated[float, Field(gt=0, le=86_400)] = 60
    settle_s: Annotated[float, Field(gt=0, le=86_400)] = 120
    cycle_s: Annotated[float, Field(gt=0, le=86_400)] | None = None
    carrier_sccm: Positive = 40
    purge_sccm: NonNegative = 40
    draw_sccm: Positive = 30
    stir_rpm: Annotated[float, Field(gt=0, le=1500)] = 300
    bath_c: Annotated[float, Field(ge=0, le=80)] = 25
    bath_tolerance_c: Positive = 2

    @property
    def sniff(self) -> Sniff:
        return Sniff(self.sample_s, self.purge_s, exposures=self.exposures)

    @property
    def usual_cycle_s(self) -> float:
        """About how long it is from one reading of the pot to the next."""
        return self.timing.usual_cycle_s

    @property
    def timing(self) -> Timing:
        return Timing(sniff=self.sniff, **self._values_for(Timing))

    @property
    def conditions(self) -> Conditions:
        return Conditions(**self._values_for(Conditions))

    def _values_for(self, kind: type[Timing | Conditions]) -> dict[str, Any]:
        return self.model_dump(include={field.name for field in fields(kind)})


class PumpsSection(Section):
    syringe_ml: Positive = 30
    drain_syringe_ml: Positive = 60
    rate_ml_per_min: Positive = 5
    tube_ml: NonNegative = 0.25
    error_ul: NonNegative = 3
    bias: Annotated[float, Field(ge=0, le=0.2)] = 0.01


class SelectorSection(Section):
    positions: Annotated[int, Field(ge=2, le=40)] = 12
    """The pot's included."""


class BalanceSection(Section):
    error_mg: Annotated[float, Field(ge=1, le=1000)] = 10
    """The standard deviation of a stroke's weight."""


@dataclass(frozen=True)
class PumpSize:
    driver: str
    syringe_ml: float
    rate_ml_per_min: float
    tube_ml: float
    collect_ml: float | None
    by_hand: bool
    error_ml: float
    """The standard deviation of one stroke."""

    @property
    def step_ml(self) -> float:
        """Of a free dose. Steps much finer than the error would gain nothing."""
        finest_ml = PIPETTE_STEP_ML if self.by_hand else PUMP_STEP_ML
        return round(max(round(self.error_ml / 3 / finest_ml), 1) * finest_ml, 6)

    @property
    def least_dose_ml(self) -> float:
        return round(max(math.ceil(LEAST_DOSE_ERRORS * self.error_ml / self.step_ml), 2) * self.step_ml, 6)


class Scenario(Section):
    format: Literal[1] = 1
    name: str = ""
    seed: Annotated[int, Field(ge=0)] = 0
    liquids: Annotated[dict[str, LiquidEntry], Field(min_length=2, max_length=MAX_LIQUIDS)]
    substances: dict[str, LiquidEntry] = {}
    """Like liquids, but with no pump: they can only be in the target."""
    pot: PotSection
    moves: MovesSection | None = None
    """None leaves `signal` free, and gives other strategies the table's defaults."""
    target: TargetSection | None = None
    targets: Annotated[list[QueuedTarget], Field(min_length=1, max_length=MAX_TARGETS)] | None = None
    """A queue, in place of `target`."""
    search: SearchSection = SearchSection()
    protocol: ProtocolSection = ProtocolSection()
    pumps: PumpsSection = PumpsSection()
    selector: SelectorSection | None = None
    balance: BalanceSection | None = None
    """Each of these two is None just if the rig lacks the device."""
    twin: TwinSection = TwinSection()
    emulator: EmulatorSection = EmulatorSection()
    devices: DevicesSection | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_table_for_each_extra(cls, keys: Any) -> Any:
        if not isinstance(keys, dict) or not isinstance(
            devices := keys.get("devices"), dict | DevicesSection
        ):
            return keys
        return keys | {key: {} for key in EXTRAS if dict(devices).get(key) and keys.get(key) is None}

    @property
    def absent(self) -> tuple[str, ...]:
        """The keys under `[devices]` of what the rig lacks, be it real or simulated."""
        return self.devices.absent if self.devices else tuple(key for key in EXTRAS if not getattr(self, key))

    @property
    def queue(self) -> dict[str, TargetSection]:
        """Every target by its name, in order. That of `[target]` is empty."""
        return {"": self.target} if self.target else {target.name: target for target in self.targets or ()}

    @property
    def keyed_targets(self) -> dict[str, TargetSection]:
        """The same, by the key that a message names."""
        if self.target:
            return {"target": self.target}
        return {f"targets[{number}]": target for number, target in enumerate(self.targets or (), 1)}

    @property
    def target_blend(self) -> dict[str, float] | None:
        """Of `[target]`, if it is given as one."""
        return self.target.blend if self.target else None

    @property
    def known_blends(self) -> list[dict[str, float]]:
        """All that are read from vials: the references of recorded targets, then `search.known_blends`."""
        references = [target.reference.blend for target in self.queue.values() if target.reference]
        distinct = [blend for place, blend in enumerate(references) if blend not in references[:place]]
        return distinct + self.search.known_blends

    @property
    def lattice(self) -> MoveLimits:
        """The moves of the `[moves]` table, or of its defaults."""
        moves, pot = self.moves or MovesSection(), self.pot
        return MoveLimits(moves.step_ml, moves.max_add_ml, tuple(moves.drain_ratios), pot.min_ml, pot.max_ml)

    @property
    def moves_freely(self) -> bool:
        return self.moves is None and self.search.strategy == "signal"

    @property
    def limits(self) -> Limits:
        """The moves that this scenario's strategy may make."""
        if not self.moves_freely:
            return self.lattice
        pumps = [self.pump_size(liquid) for liquid in self.liquids]
        return FreeLimits(
            least_dose_ml=tuple(pump.least_dose_ml for pump in pumps),
            step_ml=tuple(pump.step_ml for pump in pumps),
            min_pot_ml=self.pot.min_ml,
            max_pot_ml=self.pot.max_ml,
            drain_step_ml=self.pump_size(None).step_ml,
        )

    def in_order(self, by_liquid: dict[str, float]) -> list[float]:
        return [by_liquid.get(name, 0.0) for name in self.liquids]

    def random_blend(self, rng: np.random.Generator) -> dict[str, float]:
        """Any blend of the liquids is as likely as another, but for the shares that are held."""
        held = self.search.held or {}
        free = [name for name in self.liquids if name not in held]
        shares = (1 - sum(held.values())) * rng.dirichlet(np.ones(len(free)))
        return held | dict(zip(free, shares.tolist(), strict=True))

    def pump_size(self, liquid: str | None) -> PumpSize:
        """The pump of a liquid, or the drain: its own entry in `[devices]` over the `[pumps]` table."""
        usual = self.pumps
        syringe_ml = usual.drain_syringe_ml if liquid is None else usual.syringe_ml
        if self.devices is None:
            return PumpSize(
                "twin", syringe_ml, usual.rate_ml_per_min, usual.tube_ml, None, False, usual.error_ul / 1000
            )
        own = self.devices.drain if liquid is None else self.devices.pumps[liquid]
        usual_ul = max(usual.error_ul, PIPETTE_ERROR_UL) if own.by_hand else usual.error_ul
        return PumpSize(
            own.driver,
            own.syringe_ml or syringe_ml,
            own.rate_ml_per_min or usual.rate_ml_per_min,
            usual.tube_ml if own.tube_ml is None else own.tube_ml,
            own.collect_ml,
            own.by_hand,
            (usual_ul if own.error_ul is None else own.error_ul) / 1000,
        )
