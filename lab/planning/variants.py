"""The scenarios that a plan simulates: the user's own, made fit for the twin, and with fewer liquids or channels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from aromatwin.lab.scenario.model import QueuedTarget, Scenario, TargetSection

QUEUE_SIZE = 120
"""Of a long queue, only this many targets x liquids are simulated."""


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """A scenario whose every target is a blend that the twin can mix."""

    scenario: Scenario
    unknown: tuple[str, ...]
    """The targets of which the twin knows nothing. Each run has a random blend in their place."""

    @property
    def simulated_targets(self) -> list[str]:
        return list(self.scenario.queue)[: max(QUEUE_SIZE // len(self.scenario.liquids), 2)]

    def blends(self, number: int) -> dict[str, dict[str, float]]:
        """Each target of this run, by its name."""
        scenario = self.scenario
        rng = np.random.default_rng([scenario.seed, number])
        return {
            name: scenario.random_blend(rng) if name in self.unknown else target.blend or {}
            for name, target in scenario.queue.items()
        }

    def run(self, number: int) -> Scenario:
        """Seeds count up from the scenario's own."""
        blends = self.blends(number)
        scenario = _with_targets(self.scenario, {name: blends[name] for name in self.simulated_targets})
        return scenario.model_copy(update={"seed": scenario.seed + number})

    def with_channels(self, channels: list[str]) -> Self:
        scenario = self.scenario
        # A fault names its channel by number, and an earlier run has all the channels.
        faults = [fault for fault in scenario.twin.faults if fault.channel is None]
        twin = scenario.twin.model_copy(update={"keep_channels": channels, "faults": faults})
        search = scenario.search.model_copy(update={"readings_from": None})
        return type(self)(scenario.model_copy(update={"twin": twin, "search": search}), self.unknown)

    def with_liquids(self, loaded: Collection[str]) -> Self:
        """The others lose their pumps, and so become substances."""
        scenario = self.scenario
        pot, search, twin = scenario.pot, scenario.search, scenario.twin
        left_out = {name: entry for name, entry in scenario.liquids.items() if name not in loaded}

        def kept(by_liquid: Mapping[str, object] | None) -> dict[str, object] | None:
            return (
                None if by_liquid is None else {name: by_liquid[name] for name in loaded if name in by_liquid}
            )

        start = {name: pot.start_ml.get(name, 0.0) for name in loaded}
        start = start if any(start.values()) else dict.fromkeys(loaded, 1.0)
        scale = sum(pot.start_ml.values()) / sum(start.values())
        start_ml = {name: volume_ml * scale for name, volume_ml in start.items()}
        known = [blend for blend in search.known_blends if not any(map(blend.get, left_out))]
        faults = [fault for fault in twin.faults if not {fault.device, fault.other} & set(left_out)]
        changes = {
            "liquids": kept(scenario.liquids),
            "substances": left_out | scenario.substances,
            "pot": pot.model_copy(update={"start_ml": start_ml, "loss_per_s": kept(pot.loss_per_s)}),
            "search": search.model_copy(update={"known_blends": known, "readings_from": None}),
            "twin": twin.model_copy(update={"faults": faults}),
            "devices": scenario.devices
            and scenario.devices.model_copy(update={"pumps": kept(scenario.devices.pumps)}),
        }
        return type(self)(scenario.model_copy(update=changes), self.unknown)


def rehearsal_of(scenario: Scenario) -> Rehearsal:
    described = scenario.liquids | scenario.substances
    blends = {
        name: target.blend or ({target.sample: 1.0} if target.sample in described else {})
        for name, target in scenario.queue.items()
    }
    # The reference blend of a recorded target is still read, and takes its time.
    search = scenario.search.model_copy(update={"known_blends": scenario.known_blends})
    if scenario.devices and not scenario.devices.sensor.simulated:
        search = search.model_copy(update={"readings_from": None})
    twin = scenario.twin
    real = [name for name in scenario.liquids if scenario.pump_size(name).driver != "twin"]
    if real and "pump_error_ul" not in twin.model_fields_set:
        stated_ul = 1000 * max(scenario.pump_size(name).error_ml for name in real)
        twin = twin.model_copy(update={"pump_error_ul": stated_ul})
    # A recorded target has no vial on the selector, but its stand-in needs one.
    vials, selector = 1 + len(blends) + len(search.known_blends), scenario.selector
    selector = selector and selector.model_copy(update={"positions": max(selector.positions, vials)})
    changes = {"search": search, "twin": twin, "selector": selector}
    changed = _with_targets(scenario, blends).model_copy(update=changes)
    return Rehearsal(changed, tuple(name for name, blend in blends.items() if not blend))


def _with_targets(scenario: Scenario, blends: Mapping[str, dict[str, float]]) -> Scenario:
    if scenario.target:
        return scenario.model_copy(update={"target": TargetSection.model_construct(blend=blends[""])})
    queue = [QueuedTarget.model_construct(name=name, blend=blend) for name, blend in blends.items()]
    return scenario.model_copy(update={"targets": queue})
