"""Building the twin that a scenario describes."""

from collections.abc import Iterator
from pathlib import Path

from aromatwin.chemistry.substances import WATER
from aromatwin.chemistry.vapour import VapourModel
from aromatwin.common.errors import UserError
from aromatwin.devices.roles import EXTRAS
from aromatwin.lab.rig.liquids import densities, vapour_model
from aromatwin.lab.scenario.load import read_calibration
from aromatwin.lab.scenario.model import Scenario, TargetSection
from aromatwin.twin import draws
from aromatwin.twin.array import SensorArray, SensorNoise, draw_array
from aromatwin.twin.balance import TwinBalance
from aromatwin.twin.calibration import Calibration
from aromatwin.twin.chip import Chip
from aromatwin.twin.clock import SimClock
from aromatwin.twin.faults import DRAIN, OTHER_DEVICES, SWAPS, USUAL_DEVICES, Fault, Faults
from aromatwin.twin.operator import Habits, TwinOperator
from aromatwin.twin.pump import PumpBuild, TwinPump
from aromatwin.twin.rig import Twin
from aromatwin.twin.room import Room
from aromatwin.twin.selector import TwinSelector
from aromatwin.twin.sensor import TwinSensor
from aromatwin.twin.services import TwinFlow, TwinStirrer
from aromatwin.twin.state import GasLine, PotSize, RigState
from aromatwin.twin.vial import VialPhysics

MAX_SAMPLES = 20_000_000


def build_twin(scenario: Scenario) -> Twin:
    """At time 0: the pot empty, the syringes full, the tubes dry and in the pot, and everything off."""
    true, pot, protocol, seed = scenario.twin, scenario.pot, scenario.protocol, scenario.seed
    model, clock = vapour_model(scenario), SimClock()
    array = _array(scenario, model)
    if true.keep_channels:
        array = array.only(true.keep_channels)
    if (samples := protocol.sniff.duration_s * true.rate_hz * len(array.channels)) > MAX_SAMPLES:
        raise UserError(
            f"One recording would hold {samples:,.0f} numbers, and the twin allows {MAX_SAMPLES:,}. "
            "Lower twin.rate_hz, twin.channels, protocol.sample_s or protocol.purge_s."
        )
    if protocol.sniff.duration_s * true.rate_hz < 2:
        raise UserError(
            "One recording would hold fewer than two samples. Raise twin.rate_hz or protocol.sample_s."
        )
    state = RigState(
        clock,
        Faults(clock.env, _faults(scenario, len(array.channels))),
        model,
        VialPhysics(true.saturation, true.fill_effect, true.mixing_s, true.headspace_lag_s),
        PotSize(pot.min_ml, pot.vial_ml, pot.tip_ml if true.drain_tip_ml is None else true.drain_tip_ml),
        protocol.bath_c,
        GasLine(true.carry_over, true.carry_over_s, true.vial_leak_sccm) if scenario.selector else None,
        _true_densities(scenario) if scenario.balance else {},
    )
    pumps = {
        liquid: TwinPump(state, liquid, _pump(scenario, liquid), seed) for liquid in [*scenario.liquids, None]
    }
    noise = SensorNoise(
        true.noise_uv / 1000,
        true.shared_noise,
        true.channel_noise,
        true.drift_per_h,
        true.baseline_drift_mv_per_h,
        true.valve_jitter_s,
    )
    chip = Chip(array, noise, true.rate_hz, seed, another_day=true.array_seed is not None)
    room = Room(true.humidity, seed) if true.humidity else None
    habits = Habits(true.operator_delay_s, pot.level_error_ml, true.operator_attentive)
    twin = Twin(
        state,
        pumps,
        TwinFlow(state, "carrier"),
        TwinFlow(state, "purge"),
        TwinStirrer(state),
        TwinSensor(state, chip, protocol.draw_sccm, protocol.sniff, bool(protocol.purge_sccm), room),
        TwinOperator(state, pumps, _targets(scenario), habits, seed),
        TwinSelector(state, scenario.selector.positions) if scenario.selector else None,
        TwinBalance(state, true, seed) if scenario.balance else None,
    )
    clock.sleep(0)  # Faults that are due at time 0 begin.
    return twin


def _pump(scenario: Scenario, liquid: str | None) -> PumpBuild:
    size, true = scenario.pump_size(liquid), scenario.twin
    return PumpBuild(
        size.syringe_ml, size.rate_ml_per_min, size.tube_ml, true.pump_error_ul / 1000, true.pump_bias
    )


def _true_densities(scenario: Scenario) -> dict[str, float]:
    """Each lies anywhere within the error of what a controller is told."""
    return {
        name: known.g_per_ml * (1 + known.error * draws.uniform(scenario.seed, "density", name))
        for name, known in densities(scenario).items()
    }


def _array(scenario: Scenario, model: VapourModel) -> SensorArray:
    true = scenario.twin
    vapours = [*model.vapours, WATER] if true.humidity else model.vapours
    if true.calibration:
        return calibration_of(scenario, model).array(
            [vapour.name for vapour in vapours], scenario.seed, true.selectivity
        )
    seed = scenario.seed if true.array_seed is None else true.array_seed
    return draw_array(
        seed, true.channels, vapours, true.selectivity, true.nonlinearity, true.line_lag_s, true.transducer
    )


def calibration_of(scenario: Scenario, model: VapourModel) -> Calibration:
    """The scenario's calibration, which must have been made with its liquids."""
    path = Path(scenario.twin.calibration or "")
    calibration = read_calibration(path)
    if scenario.twin.channels != len(calibration.channels):
        raise UserError(f"twin.channels: {path} has {len(calibration.channels)} channels. Remove the key.")
    for liquid in scenario.liquids:
        if missing := set(model.vapours_of(liquid)) - {*calibration.vapours, *calibration.unseen}:
            raise UserError(
                f"liquids.{liquid} gives off {', '.join(sorted(missing))}, but {path} was fitted to "
                f"{', '.join(calibration.vapours)}. Calibrate again, with --scenario and this scenario's file."
            )
    return calibration


def _targets(scenario: Scenario) -> dict[str, dict[str, float]]:
    named = zip(scenario.queue, scenario.keyed_targets.items(), strict=True)
    return {"": {}} | {name: _target(scenario, key, target) for name, (key, target) in named}


def _target(scenario: Scenario, key: str, target: TargetSection) -> dict[str, float]:
    if target.sample is None:
        return target.blend or {}
    if target.sample in scenario.substances | scenario.liquids:
        return {target.sample: 1.0}
    if scenario.devices is None or scenario.devices.sensor.driver == "twin":
        raise UserError(
            f"{key}.sample = {target.sample!r}: a simulated sensor must know what that is. "
            "Describe it under the same name in [substances]."
        )
    return {}


def _faults(scenario: Scenario, channels: int) -> Iterator[Fault]:
    pumps = [*scenario.liquids, DRAIN]
    suited = dict.fromkeys(("stall", "refused", "lost_ack", "reboot", "wrong_syringe"), pumps) | {
        **dict.fromkeys((*SWAPS, "blocked_tube", "bubble"), pumps[:-1]),
        "blocked_drain": [DRAIN],
        "cable": [*pumps, *OTHER_DEVICES],
        "lost_flow": ["carrier", "purge"],
        "bath": ["stirrer"],
        **{kind: [device] for kind, device in USUAL_DEVICES.items() if device in EXTRAS},
    }
    for number, entry in enumerate(scenario.twin.faults, 1):
        devices = suited.get(entry.kind, ["sensor"])
        if (victim := entry.device or devices[0]) in EXTRAS and victim in set(scenario.absent) - set(pumps):
            raise UserError(f"twin.faults[{number}]: the rig has no {victim}. Add a [{victim}] table.")
        for key, device in (("device", entry.device), ("other", entry.other)):
            if device not in (None, *devices):
                raise UserError(
                    f"twin.faults[{number}].{key} = {device!r}: for {entry.kind}, use {', '.join(devices)}."
                )
        if entry.channel and entry.channel > channels:
            raise UserError(f"twin.faults[{number}].channel = {entry.channel}: use 1 to {channels}.")
        yield Fault(**entry.model_dump())
