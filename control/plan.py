"""What a run is to do. It never changes once the run has begun."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from aromatwin.control.evaporation import LossRates
from aromatwin.control.evidence import Strategy
from aromatwin.control.guard import Guard
from aromatwin.control.moves import FreeLimits
from aromatwin.devices.interfaces import POT_POSITION
from aromatwin.recordings.recording import Sniff

USUAL_MOVE_S = 60.0


@dataclass(frozen=True)
class Timing:
    sniff: Sniff
    long_purge_s: float
    mix_s: float
    settle_s: float
    """Of steady carrier flow over a mixed liquid, before it is measured."""
    cycle_s: float | None = None
    """The least time from one reading to the next. None reads as soon as the waits above allow."""

    @property
    def usual_cycle_s(self) -> float:
        wait_s = max(self.long_purge_s, USUAL_MOVE_S + self.mix_s + self.settle_s)
        return max(self.cycle_s or 0.0, self.sniff.duration_s + wait_s)


@dataclass(frozen=True)
class Conditions:
    carrier_sccm: float
    purge_sccm: float
    """0 where there is no purge line."""
    draw_sccm: float
    stir_rpm: float
    bath_c: float
    bath_tolerance_c: float


@dataclass(frozen=True)
class Target:
    name: str
    """Empty for a run's only target."""
    sample: str | None
    """How the operator is to prepare it; None if it was recorded on another day."""


@dataclass(frozen=True)
class BalancePlan:
    error_g: float
    """The standard deviation of a stroke's weight."""
    g_per_ml: tuple[float, ...]
    density_errors: tuple[float, ...]
    """The most by which each is off, as a share."""


@dataclass(frozen=True)
class Plan:
    liquids: tuple[str, ...]
    start_ml: tuple[float, ...]
    mixed_by_hand: bool
    targets: tuple[Target, ...]
    known_blends: tuple[tuple[float, ...], ...]
    strategy: str | Strategy
    seed: int
    max_cycles: int
    """For each target."""
    stop_early: bool
    loss_per_s: LossRates | None
    guard: Guard
    timing: Timing
    conditions: Conditions
    carrier_by_hand: bool = False
    """A needle valve stays open, since nobody is there to close it when the rig should park."""
    carrier_absent: bool = False
    """There is no valve at all, so the pot is under the gas from start to end."""
    sensor_by_hand: bool = False
    pump_bias: float = 0.01
    stroke_error_ml: float = 0.003
    """A standard deviation, for the strategy. The guard has its own, wider bounds."""
    held: Mapping[int, float] = field(default_factory=dict)
    """Shares that the search must keep, by the liquid's position."""
    selector: bool = False
    balance: BalancePlan | None = None
    sensor_checks_drain: bool = True
    """Whether readings that show the drain to work may take the place of a level check."""

    @property
    def is_queue(self) -> bool:
        return bool(self.targets[0].name)

    @property
    def can_sound(self) -> bool:
        """Whether to find the level by draining to the tip. Without a balance, a lattice's drains are kept to."""
        wanted = self.balance is not None or isinstance(self.guard.limits, FreeLimits)
        return wanted and self.guard.tip_protects and self.guard.tip_ml > 0

    def target_position(self, target: int) -> int:
        """On the selector: the pot, then the targets that are not recordings, then the known blends."""
        return POT_POSITION + 1 + sum(each.sample is not None for each in self.targets[:target])

    def blend_position(self, blend: int) -> int:
        return self.target_position(len(self.targets)) + blend

    @property
    def by_pipette(self) -> bool:
        return all(syringe.by_hand for syringe in self.guard.syringes.values())

    @property
    def volume_ml(self) -> float:
        """Of the first pot, and so of every sample: the fill level changes the signal."""
        return sum(self.start_ml)
