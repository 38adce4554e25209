"""The ask-and-tell loop, free of I/O: its choice depends only on its history and the seed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from aromatwin.common.arrays import Array
from aromatwin.control import checks
from aromatwin.control.belief import PotBelief
from aromatwin.control.evaporation import LossRates
from aromatwin.control.evidence import Estimate, Evidence, Reading, Strategy
from aromatwin.control.features import extract
from aromatwin.control.moves import FreeLimits, Limits, Move, MoveLimits
from aromatwin.control.strategies import strategy_named
from aromatwin.recordings import Recording

NOMINAL_CYCLE_S = 480.0
"""Readings that come without a time are taken to be this far apart."""
DRAIN_SLACK = 1.05
"""A pot may be drained dry, and the belief may be a little off. More than this is a mistake of units."""

Signal = ArrayLike | Recording
Conditions = Mapping[str, float] | None


@dataclass(frozen=True, eq=False)
class _State:
    """All that changes. A call builds a new state and stores it last, so one that fails changes nothing."""

    evidence: Evidence
    pot: PotBelief
    now_s: float = 0.0
    on_callers_clock: bool = False

    def at(self, at_s: float, lead_s: float = 0.0) -> "_State":
        """The state at a time of the caller's. The first such time ends, `lead_s` early, all that had none."""
        if self.on_callers_clock:
            return _State(self.evidence, self.pot, max(self.now_s, at_s), True)
        shift_s = at_s - lead_s - self.now_s
        blends, targets = (
            tuple(
                reading if reading.day else replace(reading, at_s=reading.at_s + shift_s) for reading in kind
            )
            for kind in (self.evidence.blends, self.evidence.targets)
        )
        pot = self.pot if self.pot.at_s is None else replace(self.pot, at_s=self.pot.at_s + shift_s)
        return _State(replace(self.evidence, blends=blends, targets=targets), pot, at_s, True)

    def adding(self, reading: Reading) -> "_State":
        known = self.evidence
        if reading.composition is None:
            return replace(self, evidence=replace(known, targets=(*known.targets, reading)))
        return replace(self, evidence=replace(known, blends=(*known.blends, reading)))

    def holding(self, pot: PotBelief) -> "_State":
        return _State(self.evidence, pot, self.now_s, self.on_callers_clock)


class Blender:
    """Chooses moves that bring one pot's readings to the target's.

    A reading is a `Recording`, or features as channels x features in any units, with NaN for what was not
    measured. Times are seconds on any one clock. Bad input raises ValueError and leaves the Blender as it was.

    Args:
        pot_ml: What the pot holds, a volume for each of two or more liquids.
        limits: The moves that are allowed: `MoveLimits` for a lattice, or `FreeLimits`.
        target: A reading of the target. Without one, each reading is a number to minimise.
        strategy: An installed strategy's name, or an object with `choose` and `estimate`.
        seed: Fixes every random choice.
        loss_per_s: The fraction of each liquid that evaporates per second, or a function from the pot's mL to
            those fractions.
        pump_bias: The most by which a pump is thought to be off, as a share of its doses.
        stroke_error_ml: The standard deviation of one dose.
        held: Liquids, by position, that `signal` keeps at a given share instead of inferring it.
        weighed: Whether a balance checks each dose, so that `signal` need not suspect bubbles or blocked tubes.
    """

    def __init__(
        self,
        pot_ml: ArrayLike,
        limits: Limits,
        target: Signal | None = None,
        strategy: str | Strategy = "signal",
        seed: int = 0,
        loss_per_s: ArrayLike | LossRates | None = None,
        *,
        pump_bias: float = 0.01,
        stroke_error_ml: float = 0.003,
        held: Mapping[int, float] | None = None,
        weighed: bool = False,
    ) -> None:
        start_ml = checks.amounts("pot_ml", pot_ml)
        if (liquids := len(start_ml)) < 2:
            raise ValueError("pot_ml needs a volume for each of two or more liquids.")
        if (seed := checks.whole("seed", seed)) < 0:
            raise ValueError(f"seed must be 0 or more, not {seed}.")
        if not isinstance(limits, MoveLimits | FreeLimits):
            raise ValueError(f"limits must be a MoveLimits or a FreeLimits, not {limits!r}.")
        if isinstance(limits, FreeLimits):
            checks.amounts("limits.step_ml", limits.step_ml, liquids)
        self.limits = limits
        self._liquids = liquids
        self._strategy = strategy_named(strategy) if isinstance(strategy, str) else strategy
        self._needs_target = strategy == "signal"
        self._seed = seed
        self._rates = checks.loss_rates(loss_per_s, liquids)
        evidence = Evidence(
            (),
            (),
            liquids,
            float(start_ml.sum()) or None,
            self._rates,
            checks.amount("pump_bias", pump_bias),
            checks.amount("stroke_error_ml", stroke_error_ml),
            checks.held_shares(held or {}, liquids),
            isinstance(limits, MoveLimits),
            bool(weighed),
        )
        self._state = _State(evidence, PotBelief.mixed(start_ml))
        if target is not None:
            self.observe_target(target)

    @property
    def pot_ml(self) -> Array:
        """What the pot is believed to hold, by liquid, when it was last moved, read or set."""
        return self._state.pot.ml.copy()

    @property
    def evidence(self) -> Evidence:
        """Everything measured so far, as a strategy gets it."""
        return self._state.evidence

    def observe_target(
        self,
        features: Signal,
        at_s: float | None = None,
        *,
        day: int = 0,
        conditions: Conditions = None,
        under_gas_s: float = 0.0,
    ) -> None:
        """Add a reading of the target. The first may come here instead of to the constructor.

        Args:
            features: The reading.
            at_s: When it was taken.
            day: 0 for this run. Readings of another occasion share another number.
            conditions: Humidity and the like, by name, in place of a recording's own.
            under_gas_s: How long the sample had been evaporating since it was fresh.
        """
        self._observe_sample(
            self._reading("The target's features", features, conditions), at_s, day, under_gas_s
        )

    def observe(
        self,
        composition: ArrayLike,
        features: Signal,
        at_s: float | None = None,
        *,
        day: int = 0,
        conditions: Conditions = None,
        under_gas_s: float = 0.0,
    ) -> None:
        """Add a reading of a known blend, given as fractions, percentages or mL. See `observe_target`."""
        amounts = checks.amounts("composition", composition, self._liquids)
        if not amounts.any():
            raise ValueError("composition is all zeros; a blend needs some liquid.")
        reading = replace(
            self._reading("features", features, conditions), composition=amounts / amounts.sum()
        )
        self._observe_sample(reading, at_s, day, under_gas_s)

    def next_target(self) -> None:
        """Forget the target's readings and keep every blend. The next `observe_target` is of the new one."""
        evidence = replace(self.evidence, targets=(), first_blend=len(self.evidence.blends))
        self._state = replace(self._state, evidence=evidence)

    def missed_weighing(self) -> None:
        """A dose went unweighed, so from now on one may have failed unseen."""
        self._state = replace(self._state, evidence=replace(self.evidence, weighed=False))

    def ask(self, at_s: float | None = None, *, limits: Limits | None = None) -> Move:
        """The next move, within `limits` if they are narrower just now. Changes nothing.

        Raises:
            NoMoveFits: The limits leave no move.
        """
        rng = np.random.default_rng([self._seed, len(self.evidence.blends)])
        pot_ml = self.pot_ml if at_s is None else self.pot_at(at_s)
        strategy, limits = self._strategy_now(), limits or self.limits
        if isinstance(limits, MoveLimits):
            return strategy.choose(self.evidence, pot_ml, limits, rng)
        if (choose_freely := getattr(strategy, "choose_freely", None)) is None:
            raise ValueError(
                "This strategy chooses from a lattice of moves, so its limits must be a MoveLimits."
            )
        move: Move = choose_freely(self.evidence, pot_ml, limits, rng)
        return move

    def tell(
        self, move: Move, features: Signal, at_s: float | None = None, *, conditions: Conditions = None
    ) -> None:
        """Report a move, and the reading that followed it at `at_s`.

        The move is booked one nominal cycle before that reading, or at the reading before if that is later.
        """
        state, at_s = self._at_reading(at_s)
        last_s = state.pot.at_s
        if last_s is not None and at_s < last_s:
            raise ValueError(f"at_s is {last_s - at_s:g} s earlier than the pot's last reading.")
        moved_s = at_s - NOMINAL_CYCLE_S if last_s is None else max(last_s, at_s - NOMINAL_CYCLE_S)
        self._state = self._with_pot_read(self._with_move(state, move, moved_s), features, at_s, conditions)

    def best(self) -> Estimate:
        """The best recipe so far. Before any blend is read, that is the pot, and nothing is known."""
        if self.evidence.blends:
            return self._strategy_now().estimate(self.evidence)
        amounts = self.pot_ml if self.pot_ml.any() else np.ones(self._liquids)
        return Estimate(amounts / amounts.sum(), intervals=np.tile([0.0, 1.0], (self._liquids, 1)))

    def apply(self, move: Move, at_s: float) -> None:
        """The first half of `tell`: book liquid that the pumps moved at `at_s`."""
        at_s = checks.number("at_s", at_s)
        self._state = self._with_move(self._state.at(at_s), move, at_s)

    def observe_pot(
        self, features: Signal, at_s: float | None = None, *, conditions: Conditions = None
    ) -> None:
        """The second half of `tell`: add a reading of the pot as it is believed to be."""
        state, at_s = self._at_reading(at_s)
        self._state = self._with_pot_read(state, features, at_s, conditions)

    def set_pot(self, pot_ml: ArrayLike, at_s: float) -> None:
        """State what the pot holds at `at_s`: it was replaced by hand, or stood sealed until then."""
        held_ml, at_s = checks.amounts("pot_ml", pot_ml, self._liquids), checks.number("at_s", at_s)
        state = self._state.at(at_s)
        evidence = state.evidence
        if evidence.usual_ml is None and held_ml.any():
            evidence = replace(evidence, usual_ml=float(held_ml.sum()))
        self._state = replace(state, evidence=evidence, pot=state.pot.found_with(held_ml, at_s))

    def seal(self, at_s: float) -> None:
        """Nothing evaporates from `at_s` until `unseal`: the gas is off, or flows through another vial."""
        state = self._aged(at_s)
        self._state = state.holding(replace(state.pot, sealed=True))

    def unseal(self, at_s: float) -> None:
        """The gas flows through the pot again from `at_s`."""
        state = self._aged(at_s)
        self._state = state.holding(replace(state.pot, sealed=False))

    def correct_level(self, total_ml: float, at_s: float) -> None:
        """The pot was found to hold `total_ml`. Its composition is taken to be as believed."""
        state = self._aged(at_s)
        self._state = state.holding(state.pot.with_total(checks.amount("total_ml", total_ml)))

    def pot_at(self, at_s: float) -> Array:
        """What the pot is believed to hold at `at_s`, after evaporation, in mL by liquid."""
        return self._aged(at_s).pot.ml.copy()

    def _aged(self, at_s: float) -> _State:
        state = self._state.at(at_s := checks.number("at_s", at_s))
        return state.holding(state.pot.aged(at_s, self._rates))

    def _strategy_now(self) -> Strategy:
        known = self.evidence
        if known.targets:
            return self._strategy
        if known.blends and known.blends[0].features.size > 1:
            raise ValueError(
                "There is no target. Give its features, or make each reading one number to minimise."
            )
        return strategy_named("dopbo") if self._needs_target else self._strategy

    def _observe_sample(self, reading: Reading, at_s: float | None, day: int, under_gas_s: float) -> None:
        state, known = self._state, self.evidence
        under_gas_s = checks.amount("under_gas_s", under_gas_s)
        if day := checks.whole("day", day):
            if at_s is None:
                that_day_s = [other.at_s for other in (*known.blends, *known.targets) if other.day == day]
                at_s = max(that_day_s, default=0.0) + NOMINAL_CYCLE_S
            read_s = checks.number("at_s", at_s)
        else:
            state, read_s = self._at_reading(at_s)
            if at_s is None and state.pot.at_s is not None:
                # The pot is parked while the sensor reads something else.
                state = state.holding(replace(state.pot, at_s=state.pot.at_s + NOMINAL_CYCLE_S))
        self._state = state.adding(replace(reading, at_s=read_s, day=day, under_gas_s=under_gas_s))

    def _at_reading(self, at_s: float | None) -> tuple[_State, float]:
        if at_s is None:
            now_s = self._state.now_s + NOMINAL_CYCLE_S
            return replace(self._state, now_s=now_s), now_s
        at_s = checks.number("at_s", at_s)
        return self._state.at(at_s, NOMINAL_CYCLE_S), at_s

    def _with_move(self, state: _State, move: Move, at_s: float) -> _State:
        if not isinstance(move, Move):
            raise ValueError(f"move must be a Move(drain_ml, add_ml), not {move!r}.")
        pot, held_ml = state.pot.aged(at_s, self._rates), state.pot.ml.sum()
        largest_dose_ml = self.limits.max_add_ml if isinstance(self.limits, MoveLimits) else 1.0
        for each in move.rounds:
            checks.amounts("add_ml", each.add_ml, self._liquids)
            if checks.amount("drain_ml", each.drain_ml) > DRAIN_SLACK * max(held_ml, largest_dose_ml):
                raise ValueError(f"drain_ml is {each.drain_ml:g}, but the pot holds {held_ml:.3g} mL.")
            pot = pot.after(each, self.limits.min_pot_ml)
            held_ml = pot.ml.sum()
        return state.holding(pot)

    def _with_pot_read(self, state: _State, features: Signal, at_s: float, conditions: Conditions) -> _State:
        reading, pot = self._reading("features", features, conditions), state.pot.aged(at_s, self._rates)
        if not (total_ml := float(pot.ml.sum())):
            raise ValueError("The pot is empty, so a reading of it has no composition.")
        composition = pot.ml / total_ml
        reading = replace(
            reading,
            at_s=at_s,
            composition=composition,
            in_pot=True,
            volume_ml=total_ml,
            evaporated=composition - (pot.ml + pot.lost_ml) / (total_ml + pot.lost_ml.sum()),
            pumped=pot.pumped_ml / total_ml,
            strokes=pot.strokes,
            by_bias_ml=pot.by_bias_ml,
            trail=pot.trail,
            turnover=pot.turnover,
        )
        return state.holding(replace(pot, trail=())).adding(reading)

    def _reading(self, name: str, given: Signal, conditions: Conditions) -> Reading:
        """With no time or composition yet."""
        earlier = (*self.evidence.targets[:1], *self.evidence.blends[:1])
        recording = None
        if isinstance(given, Recording):
            first = next((reading.recording for reading in earlier if reading.recording), None)
            recording = checks.recording(name, given, first)
            given = extract(recording)
        table = checks.features(name, given)
        if earlier and table.shape != earlier[0].features.shape:
            raise ValueError(
                f"{name} have shape {table.shape} (channels x features), "
                f"but earlier readings have {earlier[0].features.shape}."
            )
        logged = recording.conditions if recording and conditions is None else conditions or {}
        return Reading(table, 0.0, recording=recording, conditions=checks.conditions(logged))
