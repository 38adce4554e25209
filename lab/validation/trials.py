"""The trial of each of a scenario's devices. A new kind of device adds its own here, if it has one."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import astuple

from aromatwin.control.requests import mixture
from aromatwin.control.trials.extras import BalanceTrial, SelectorTrial
from aromatwin.control.trials.pump import WATER_G_PER_ML, PumpTrial, Weigher
from aromatwin.control.trials.script import Trial
from aromatwin.control.trials.sensor import SensorTrial
from aromatwin.control.trials.services import FlowTrial, StirrerTrial
from aromatwin.devices.entries import PumpEntry
from aromatwin.devices.interfaces import Rig
from aromatwin.devices.roles import pump_key
from aromatwin.lab.rig import liquids
from aromatwin.lab.rig.assemble import device_keys
from aromatwin.lab.runs.plan import ERROR_SIGMAS
from aromatwin.lab.scenario.model import Scenario


def trials_of(
    scenario: Scenario,
    rig: Rig,
    stroke_ml: float,
    weighing: Weigher,
    densities: Mapping[str, float],
    on_balance: Collection[str] = (),
) -> dict[str, Trial]:
    """By key, in the order in which they run. They are stopped in the opposite order.

    The rig's own balance weighs the pumps in `on_balance`, which then hold their own liquids, not water.
    """
    protocol, pumps = scenario.protocol, list(_pumps(scenario, rig, stroke_ml, weighing, densities))
    extras: list[Trial] = []
    if rig.balance and scenario.balance:
        balance = BalanceTrial(
            "balance", balance=rig.balance, clock=rig.clock, sd_g=scenario.balance.error_mg / 1000
        )
        extras.append(balance)
        for pump in pumps:
            pump.weighing = balance if pump.key in on_balance else weighing
        known = liquids.densities(scenario)
        for liquid, pump in zip(scenario.liquids, pumps, strict=False):
            if pump.key in on_balance and pump.key not in densities:
                pump.holds, pump.g_per_ml, pump.density_error = liquid, *astuple(known[liquid])
        # The drain goes first, while the beaker holds nothing but water.
        pumps.insert(0, pumps.pop())
    if rig.selector and scenario.selector:
        extras.append(SelectorTrial("selector", selector=rig.selector, positions=scenario.selector.positions))
    trials = [
        *pumps,
        StirrerTrial(
            "stirrer",
            stirrer=rig.stirrer,
            rpm=protocol.stir_rpm,
            bath_c=protocol.bath_c,
            tolerance_c=protocol.bath_tolerance_c,
        ),
        *extras,
        FlowTrial("purge", flow=rig.purge, wanted_sccm=protocol.purge_sccm, draw_sccm=protocol.draw_sccm),
        FlowTrial(
            "carrier", flow=rig.carrier, wanted_sccm=protocol.carrier_sccm, draw_sccm=protocol.draw_sccm
        ),
        SensorTrial("sensor", sensor=rig.sensor, timing=protocol.timing, vial=mixture(scenario.pot.start_ml)),
    ]
    return {trial.key: trial for trial in trials if trial.key in device_keys(scenario)}


def _pumps(
    scenario: Scenario, rig: Rig, stroke_ml: float, weighing: Weigher, densities: Mapping[str, float]
) -> Iterator[PumpTrial]:
    for liquid in [*scenario.liquids, None]:
        key, size = pump_key(liquid), scenario.pump_size(liquid)
        entry = scenario.devices.pump(liquid) if scenario.devices else PumpEntry(driver="twin")
        yield PumpTrial(
            key,
            pump=rig.pump(liquid),
            syringe_ml=size.syringe_ml,
            tube_ml=size.tube_ml,
            rate_ml_per_min=size.rate_ml_per_min,
            stroke_ml=stroke_ml,
            bias=scenario.pumps.bias,
            error_ml=ERROR_SIGMAS * size.error_ml,
            weighing=weighing,
            g_per_ml=densities.get(key, WATER_G_PER_ML),
            explain_weight=entry.explain_weight,
        )
