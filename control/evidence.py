"""What a strategy is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.evaporation import LossRates
from aromatwin.control.moves import Move, MoveLimits
from aromatwin.control.trail import Trail
from aromatwin.recordings import Recording

Verdict = Literal["matched", "closest", "searching", "fault"]


@dataclass(frozen=True, eq=False)
class Reading:
    features: Array
    """Channels x features; 1 x 1 for a number to minimise. NaN marks what was not measured."""
    at_s: float
    composition: Array | None = None
    """None for the target."""
    day: int = 0
    """0 is this run. Readings from another occasion share another number, as the sensor has changed since."""
    in_pot: bool = False
    volume_ml: float | None = None
    """How full the pot was. None for a sample, which is presented at `Evidence.usual_ml`."""
    evaporated: Array | None = None
    """The part of `composition` that is a correction for evaporation, and so as uncertain as the loss rates."""
    pumped: Array | None = None
    """The part of `composition` that came through the pumps."""
    strokes: Array | None = None
    """By liquid: the variance that errors of single strokes have left in the pot, in units of one stroke's."""
    by_bias_ml: Array | None = None
    """Liquids x pumps: how much more the pot would hold, per unit of each pump's bias."""
    trail: Trail = ()
    """What was done to the pot since it was last read."""
    turnover: float = 0.0
    """Of the liquid in the pot at an earlier reading, exp(its turnover - this one) has not been drained."""
    under_gas_s: float = 0.0
    """How long a sample had been evaporating. Its `composition` is that of the fresh sample."""
    recording: Recording | None = None
    """The whole signal, if the features came from one."""
    conditions: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def steered(self) -> bool:
        """Whether the pumps made it from an earlier pot."""
        return bool(self.turnover and self.pumped is not None and self.pumped.any())


@dataclass(frozen=True, eq=False)
class Evidence:
    """Everything measured so far, oldest first. One object stands until the next reading."""

    blends: Sequence[Reading]
    targets: Sequence[Reading]
    """Empty when the readings are numbers to minimise."""
    liquids: int
    usual_ml: float | None = None
    """The volume of the first pot."""
    loss_per_s: LossRates | None = None
    pump_bias: float = 0.01
    """The most by which a pump is thought to be off, as a share of its doses."""
    stroke_error_ml: float = 0.003
    held: Mapping[int, float] = field(default_factory=dict)
    """Liquids, by position, whose share is given."""
    on_lattice: bool = True
    """Whether moves are coarse and short, so that going far takes many."""
    weighed: bool = False
    """Whether a balance checks each stroke, so that none can have failed unseen."""
    first_blend: int = 0
    """The blends before this one were read for earlier targets."""


@dataclass(frozen=True)
class Contradiction:
    """How the readings contradict the doses or a known blend."""

    kind: Literal["swapped_pumps", "no_delivery", "wrong_volume", "known_blend"]
    liquids: tuple[int, ...] = ()
    """The pumps at fault, by position."""
    ratio: float = 1.0
    """For `wrong_volume`: what the pump delivers over what it is told to."""
    blend: tuple[float, ...] = ()
    """For `known_blend`: its stated composition."""

    def explain(self, names: Sequence[str]) -> str:
        """The likely cause and its remedy, given the liquids' names."""
        pumps = " and ".join(names[liquid] for liquid in self.liquids)
        match self.kind:
            case "swapped_pumps":
                return (
                    f"The pot reads as if the pumps of {pumps} were exchanged. "
                    "Check their tubes, syringes and addresses, and the labels of the known blends."
                )
            case "no_delivery":
                return (
                    f"The readings do not change when the {pumps} pump doses. "
                    "Look for a tube that is blocked, loose or full of air, and for an empty syringe. "
                    "If the pump is sound, see whether the liquid mixes with the others."
                )
            case "wrong_volume":
                return (
                    f"The pot reads as if the {pumps} pump delivered {self.ratio:.2g} times what it is told to. "
                    "Check its syringe against the bore that it was given, what the syringe holds, "
                    "and the known blends."
                )
        blend = ", ".join(
            f"{name} {share:.3g}" for name, share in zip(names, self.blend, strict=True) if share
        )
        return (
            f"The known blend of {blend} contradicts the other readings. Mix it again, or retract its reading. "
            "If it was mixed as stated, check the pumps with `aromatwin validate`."
        )


@dataclass(frozen=True, eq=False)
class Estimate:
    composition: Array
    """The recipe, in volume fractions."""
    outcome: Verdict = "searching"
    intervals: Array | None = None
    """Liquids x 2: a 90 % interval for each fraction, from strategies that have one."""
    misfit: float | None = None
    """How far the recipe's signal lies from the target's, in units of the sensor's repeatability."""
    confusable: tuple[tuple[int, int], ...] = ()
    """Pairs of liquids that the sensor cannot tell apart."""
    channel_weights: Array | None = None
    """How much each channel counted; the weights sum to 1."""
    unique: bool = False
    """Whether the readings have ruled out every recipe that is not near this one."""
    rivals: tuple[Array, ...] = ()
    """Other recipes that read the same, as far as the readings show. The intervals span them."""
    reread_target: bool = False
    """True while another reading of the target would help most. It may be ignored."""
    contradiction: Contradiction | None = None
    """Why the outcome is `fault`."""


class Strategy(Protocol):
    """A strategy keeps nothing between decisions. A module with these two functions is one.

    One that also has `choose_freely`, which is `choose` for `FreeLimits`, is not bound to a lattice.
    """

    def choose(self, evidence: Evidence, pot_ml: Array, limits: MoveLimits, rng: np.random.Generator) -> Move:
        """The next move. Raises `NoMoveFits` if there is none."""

    def estimate(self, evidence: Evidence) -> Estimate:
        """The best recipe so far. There is at least one reading of a blend."""
