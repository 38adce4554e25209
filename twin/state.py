"""What the simulated devices share: the pot and the vials, the gas lines, the bath, and the account of the liquid."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from aromatwin.chemistry.densities import WATER_G_PER_ML
from aromatwin.chemistry.evaporation import PAPER_SCCM
from aromatwin.chemistry.vapour import VapourModel
from aromatwin.common.arrays import Array
from aromatwin.devices.interfaces import POT_POSITION
from aromatwin.twin.clock import SimClock
from aromatwin.twin.faults import Fault, Faults
from aromatwin.twin.truth import Breach, TrueStroke, Vessel
from aromatwin.twin.vial import Surroundings, Vial, VialPhysics

SLACK_ML = 1e-9

Line = Literal["carrier", "purge"]


@dataclass(frozen=True)
class PotSize:
    min_ml: float
    vial_ml: float
    drain_tip_ml: float
    """Below this level the drain draws air."""


@dataclass(frozen=True)
class GasLine:
    """A selector's plumbing. The walls of its common outlet take up vapour, and give it back."""

    carry_over: float
    """The share of the gas that comes from the walls."""
    carry_over_s: float
    """The time constant with which the walls follow the gas, at 40 sccm."""
    leak_sccm: float
    """A vial that is not selected loses as much as this flow would take."""


class RigState:
    def __init__(
        self,
        clock: SimClock,
        faults: Faults,
        model: VapourModel,
        physics: VialPhysics,
        size: PotSize,
        bath_c: float,
        line: GasLine | None,
        g_per_ml: Mapping[str, float],
    ) -> None:
        """`line` is for a rig with a selector, and the true densities `g_per_ml` for one with a balance."""
        self.clock, self.faults, self.vapour_model = clock, faults, model
        self._physics, self._size, self._line, self._g_per_ml = physics, size, line, g_per_ml
        by_liquid = np.array([g_per_ml.get(name, 0.0) for name in model.names])
        parts = np.eye(len(model.parts_ml({})))
        self._parts_g_per_ml = np.array([by_liquid @ model.totals(part) for part in parts])
        self.set_sccm: dict[Line, float] = {"carrier": 0.0, "purge": 0.0}
        self.rpm, self.set_bath_c = 0.0, bath_c
        self.tubes_to_waste = False
        self.beaker_g: float | None = None
        """The waste vessel, while it stands on the balance with water in it for the drain."""
        self.handlings = 0
        self.last_moved = (0.0, 0.0)
        """The grams that the last stroke put on the balance, and when."""
        self.moving: set[str | None] = set()
        self.listeners: list[Callable[[], None]] = []
        """Called when the gas that reaches the sensor may have changed at a stroke."""

        self.strokes: list[TrueStroke] = []
        self.breaches: list[Breach] = []
        self.mixed_by_hand_ml = self.waste_ml = self.drained_ml = self.spilled_ml = self.highest_ml = 0.0
        self.lowest_after_drain_ml: float | None = None
        self._old_pots_evaporated_ml = 0.0

        self.pot = self.presented = self._fresh_vial({})
        self.presented_kind: Vessel = "pot"
        self.position = POT_POSITION
        self.vials: dict[int, tuple[Vessel, Vial]] = {}
        """By position. One at the pot's stands in its place."""
        self._walls = (np.zeros(len(model.vapours)), 0.0, 0.0)
        """Their vapours at some time, that time, and the carrier's flow since."""
        faults.listeners.append(self._on_fault)

    @property
    def bath_c(self) -> float:
        return sum([fault.amount for fault in self.faults.active("stirrer", "bath")], self.set_bath_c)

    @property
    def level_ml(self) -> float:
        return self.pot.volume_ml(self.clock.now_s())

    @property
    def evaporated_ml(self) -> float:
        return self._old_pots_evaporated_ml + self.pot.evaporated_ml(self.clock.now_s())

    @property
    def liquid_g(self) -> float:
        """All that stands on the balance."""
        vessels = [self.pot, *(vial for _, vial in self.vials.values())]
        now_s = self.clock.now_s()
        return sum((self._grams(vessel.parts_ml(now_s)) for vessel in vessels), self.beaker_g or 0.0)

    def gas(self, now_s: float) -> Array:
        """The level of each vapour in the gas that reaches the sensor's inlet."""
        levels = self.presented.headspace(now_s)
        return levels + self._line.carry_over * (self._on_walls(now_s) - levels) if self._line else levels

    def flow_sccm(self, line: Line) -> float:
        flow_sccm = self.set_sccm[line]
        for fault in self.faults.active(line, "lost_flow"):
            flow_sccm *= fault.amount
        return flow_sccm

    def changed(self) -> None:
        """Call after changing a flow, the stirrer, the bath, the position or a vessel."""
        now_s, flow_sccm = self.clock.now_s(), self.flow_sccm("carrier")
        kind, selected = self.vials.get(self.position, ("pot", self.pot))
        if self._line and (selected, flow_sccm) != (self.presented, self._walls[2]):
            self._walls = (self._on_walls(now_s), now_s, flow_sccm)
        self.presented_kind, self.presented = kind, selected
        leak_sccm = self._line.leak_sccm if self._line else 0.0
        for vessel, least_sccm in [(self.pot, 0.0), *((vial, leak_sccm) for _, vial in self.vials.values())]:
            through_sccm = max(flow_sccm if vessel is selected else 0.0, least_sccm)
            vessel.surround(Surroundings(through_sccm, self.bath_c, self.rpm), now_s)
        self.announce()

    def announce(self) -> None:
        for listener in self.listeners:
            listener()

    def route(self, position: int) -> None:
        """Lead the carrier gas through another vessel. A position that nobody loaded has an empty vial."""
        if position != POT_POSITION and position not in self.vials:
            self.vials[position] = "empty", self._fresh_vial({})
        self.position = position
        self.changed()

    def present(self, kind: Vessel, amounts_ml: Mapping[str, float], position: int = POT_POSITION) -> None:
        """Put a fresh vial at a position, where it stays. At the pot's, the pot is sealed."""
        self.vials[position] = kind, self._fresh_vial(amounts_ml)
        self.changed()

    def present_pot(self) -> None:
        self.vials.pop(POT_POSITION, None)
        self.changed()

    def mix_pot(self, amounts_ml: Mapping[str, float]) -> None:
        """Throw out what the pot holds, and fill it by hand."""
        self.waste_ml += self.level_ml
        self._old_pots_evaporated_ml = self.evaporated_ml
        self.mixed_by_hand_ml += sum(amounts_ml.values())
        self.pot = self._fresh_vial(amounts_ml)
        self._spill()
        self.changed()

    def receive(self, liquid: str, volume_ml: float) -> None:
        """Liquid leaves the end of a tube."""
        if self.tubes_to_waste:
            self.waste_ml += volume_ml
            self._into_beaker(volume_ml * self._g_per_ml.get(liquid, 0.0))
        elif volume_ml > 0:
            self.last_moved = volume_ml * self._g_per_ml.get(liquid, 0.0), self.clock.now_s()
            self.pot.add(self.vapour_model.parts_ml({liquid: volume_ml}), self.clock.now_s())
            self._spill()

    def draw(self, volume_ml: float) -> float:
        """The drain pulls this much. Returns how much of it was the pot's liquid."""
        if self.tubes_to_waste:
            self._into_beaker(-volume_ml * WATER_G_PER_ML)
            return 0.0
        level_ml = self.level_ml
        taken_ml = min(volume_ml, level_ml - self._size.drain_tip_ml)
        if taken_ml <= 0:
            return 0.0
        taken_g = self._grams(self.pot.parts_ml(self.clock.now_s())) * taken_ml / level_ml
        self.last_moved = -taken_g, self.clock.now_s()
        self.pot.remove(taken_ml, self.clock.now_s())
        self.drained_ml += taken_ml
        left_ml = level_ml - taken_ml
        if self.lowest_after_drain_ml is None or left_ml < self.lowest_after_drain_ml:
            self.lowest_after_drain_ml = left_ml
        if left_ml < self._size.min_ml - SLACK_ML:
            text = f"The pot was drained to {left_ml:.4f} mL, below its minimum of {self._size.min_ml:g} mL."
            self.breaches.append(Breach("below_minimum", self.clock.now_s(), text))
        return taken_ml

    def _grams(self, parts_ml: Array) -> float:
        return float(self._parts_g_per_ml.dot(parts_ml))

    def _into_beaker(self, grams: float) -> None:
        if self.beaker_g is not None:
            self.beaker_g += grams
            self.last_moved = grams, self.clock.now_s()

    def _on_walls(self, now_s: float) -> Array:
        assert self._line
        before, since_s, flow_sccm = self._walls
        kept = math.exp((since_s - now_s) / self._line.carry_over_s * flow_sccm / PAPER_SCCM)
        return kept * before + (1 - kept) * self.presented.headspace(now_s)

    def _spill(self) -> None:
        level_ml = self.level_ml
        self.highest_ml = max(self.highest_ml, min(level_ml, self._size.vial_ml))
        if (excess_ml := level_ml - self._size.vial_ml) > SLACK_ML:
            self.pot.remove(excess_ml, self.clock.now_s())
            self.spilled_ml += excess_ml
            self.breaches.append(Breach("overflow", self.clock.now_s(), f"{excess_ml:.4f} mL was spilled."))

    def _fresh_vial(self, amounts_ml: Mapping[str, float]) -> Vial:
        sealed = Surroundings(0.0, self.bath_c, self.rpm)
        return Vial(
            self.vapour_model,
            self._physics,
            self.vapour_model.parts_ml(amounts_ml),
            sealed,
            self.clock.now_s(),
        )

    def _on_fault(self, fault: Fault) -> None:
        if fault.kind in ("lost_flow", "bath"):
            self.changed()
