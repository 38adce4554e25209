"""From a scenario to the controller's plan."""

import math

from aromatwin.common.errors import UserError
from aromatwin.control.guard import Guard, Syringe
from aromatwin.control.moves import MoveLimits, NoMoveFits, openings
from aromatwin.control.plan import BalancePlan, Plan, Target
from aromatwin.control.requests import mixture
from aromatwin.lab.rig.evaporation import loss_rates, worst_loss_ml_per_s
from aromatwin.lab.rig.liquids import densities
from aromatwin.lab.scenario.model import Scenario, TargetSection

ERROR_SIGMAS = 4


def plan_for(scenario: Scenario) -> Plan:
    """What the controller is to do. Raises `UserError` if no move could ever be safe."""
    search, protocol, devices = scenario.search, scenario.protocol, scenario.devices
    liquids = tuple(scenario.liquids)
    return Plan(
        liquids=liquids,
        start_ml=tuple(scenario.in_order(scenario.pot.start_ml)),
        mixed_by_hand=scenario.pot.mixed_by == "hand",
        targets=tuple(Target(name, _sample(scenario, target)) for name, target in scenario.queue.items()),
        known_blends=tuple(tuple(scenario.in_order(blend)) for blend in scenario.known_blends),
        strategy=search.strategy,
        seed=scenario.seed,
        max_cycles=search.max_cycles,
        stop_early=search.stop_early,
        loss_per_s=loss_rates(scenario),
        guard=_guard(scenario),
        timing=protocol.timing,
        conditions=protocol.conditions,
        carrier_by_hand=bool(devices and devices.carrier and devices.carrier.by_hand),
        carrier_absent=bool(devices and not devices.carrier),
        sensor_by_hand=bool(devices and devices.sensor.by_hand),
        pump_bias=scenario.pumps.bias,
        stroke_error_ml=max(scenario.pump_size(liquid).error_ml for liquid in liquids),
        held={liquids.index(liquid): share for liquid, share in (search.held or {}).items()},
        selector=scenario.selector is not None,
        balance=_balance(scenario),
        sensor_checks_drain=scenario.pot.sensor_checks_drain,
    )


def _balance(scenario: Scenario) -> BalancePlan | None:
    if scenario.balance is None:
        return None
    known = densities(scenario)
    return BalancePlan(
        scenario.balance.error_mg / 1000,
        tuple(known[liquid].g_per_ml for liquid in scenario.liquids),
        tuple(known[liquid].error for liquid in scenario.liquids),
    )


def _sample(scenario: Scenario, target: TargetSection) -> str | None:
    if (blend := target.blend) is None:
        return target.sample
    volume_ml = sum(scenario.pot.start_ml.values())
    return mixture({name: share * volume_ml for name, share in blend.items() if share})


def _guard(scenario: Scenario) -> Guard:
    pumps = [*scenario.liquids, None]
    error_ml, bias = max(scenario.pump_size(liquid).error_ml for liquid in pumps), scenario.pumps.bias
    # Whoever makes the twin's pumps worse expects the guard to allow for it.
    if any(scenario.pump_size(liquid).driver == "twin" for liquid in pumps):
        error_ml, bias = max(error_ml, scenario.twin.pump_error_ul / 1000), max(bias, scenario.twin.pump_bias)
    guard = Guard(
        limits=scenario.limits,
        vial_ml=scenario.pot.vial_ml,
        syringes={liquid: _syringe(scenario, liquid) for liquid in pumps},
        stroke_error_ml=ERROR_SIGMAS * error_ml,
        bias=bias,
        level_error_ml=scenario.pot.level_error_ml,
        worst_loss_ml_per_s=worst_loss_ml_per_s(scenario),
        tip_ml=_tip_ml(scenario),
    )
    _require_first_move(guard, scenario)
    return guard


def _tip_ml(scenario: Scenario) -> float:
    drain, devices = scenario.pump_size(None), scenario.devices
    if drain.by_hand:
        return 0.0
    simulated = drain.driver == "twin" or (devices is not None and devices.operator.driver == "emulator")
    twins_ml = scenario.twin.drain_tip_ml
    return min(scenario.pot.tip_ml, twins_ml) if simulated and twins_ml is not None else scenario.pot.tip_ml


def _require_first_move(guard: Guard, scenario: Scenario) -> None:
    start_ml = sum(scenario.pot.start_ml.values())
    level = guard.after_evaporation(
        guard.after_mixing(scenario.pot.start_ml), scenario.protocol.usual_cycle_s
    )
    try:
        if isinstance(limits := guard.narrowed(level, start_ml), MoveLimits):
            openings(start_ml, limits)
    except NoMoveFits:
        raise UserError(
            f"{scenario.name}: with pump error and evaporation allowed for, no move keeps the first pot "
            f"({start_ml:g} mL) between pot.min_ml and pot.max_ml, and below pot.vial_ml. "
            f"Widen them{'' if scenario.moves_freely else ', or change moves.step_ml or moves.drain_ratios'}."
        ) from None


def _syringe(scenario: Scenario, liquid: str | None) -> Syringe:
    size = scenario.pump_size(liquid)
    return Syringe(
        size.syringe_ml, size.rate_ml_per_min / 60, size.tube_ml, size.by_hand, size.collect_ml or math.inf
    )
