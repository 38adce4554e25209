"""A run from set-up to shutdown. Each step is chosen from the journal alone, so a resume is the same loop."""

import time
from contextlib import suppress

from aromatwin.control import events as ev
from aromatwin.control import requests
from aromatwin.control.context import RigFailure, RunContext
from aromatwin.control.guard import OverBudget, Refused
from aromatwin.control.journal import JournalError
from aromatwin.control.level_checks import look, look_after_contradiction, refuse_disputed_level
from aromatwin.control.pot import decide, replace_pot
from aromatwin.control.readings import refuse_unpaired_sensor, take_reading, turn_to
from aromatwin.control.shutdown import Shutdown, shut_down, unconfirmed
from aromatwin.control.state import RunState
from aromatwin.control.strokes import confirm_syringe, miscounted, recover_stroke, run_first
from aromatwin.control.visits import see_off_once
from aromatwin.devices.errors import DeviceError
from aromatwin.devices.interfaces import POT_POSITION, Request

TARGET_READINGS = 2
"""Two give the sensor's repeatability."""


def run(context: RunContext, *, resumed: bool = False) -> ev.Ended:
    """Start or resume, and go on to the end. KeyboardInterrupt stops the run; any end shuts the rig down."""
    outcome: ev.Outcome = "fault"
    reason, bug = "", None
    try:
        _open(context, resumed)
        while (reached := _step(context)) is None:
            pass
        outcome = reached
    except KeyboardInterrupt:
        outcome = "stopped"
    except OverBudget as refusal:
        outcome, reason = "out_of_cycles", f"The run ends here, because {refusal}."
    except Refused as refusal:
        reason = f"The guard refused a move, because {refusal}."
    except (RigFailure, DeviceError, JournalError) as error:
        reason = str(error)
    except Exception as error:
        reason, bug = f"An error in the program: {error!r}.", error
    finally:
        shutdown = shut_down(context, cut_off=outcome in ev.UNFINISHED)
    ended = _end(context, outcome, reason, shutdown)
    if bug:
        raise bug
    return ended


def _open(context: RunContext, resumed: bool) -> None:
    rig, conditions = context.rig, context.plan.conditions
    flow_sccm, booked_on = rig.carrier.flow_sccm(), context.state.inventory.carrier_on
    flowing = booked_on if flow_sccm is None else flow_sccm > conditions.carrier_sccm / 2
    flowing |= context.plan.carrier_absent
    ended_in_order = isinstance(next(reversed(context.state.events), None), ev.Ended)
    rig.sensor.purge()
    context.log(ev.Opened(context.now_s, time.time(), flowing))
    if booked_on and not flowing:
        context.stop_carrier()
    # Configuring can zero a counter, so the counters are read first.
    resumed &= not context.simulated_time
    miscount = miscounted(context) if resumed else None
    if resumed and not ended_in_order:
        context.log(ev.Recheck(context.now_s, "The run was cut off."))
    recover_stroke(context)
    if miscount:
        context.log(ev.Recheck(context.now_s, miscount, set_up_again=True))
        rig.operator.tell(miscount)
    for liquid in context.plan.guard.syringes:
        rig.pump(liquid).stop()
        rig.pump(liquid).configure()
    if rig.balance:
        rig.balance.configure()
    if rig.selector:
        rig.selector.configure()
        if (position := rig.selector.position()) != context.state.inventory.position:
            context.log(ev.Selected(context.now_s, position))
    rig.carrier.configure()
    rig.purge.configure()
    rig.carrier.set_sccm(conditions.carrier_sccm if context.state.inventory.carrier_on else 0.0)
    rig.purge.set_sccm(conditions.purge_sccm)
    rig.stirrer.start(conditions.stir_rpm, conditions.bath_c)
    rig.sensor.start()
    context.log(ev.Ready(context.now_s))
    refuse_unpaired_sensor(context)


def _step(context: RunContext) -> ev.Outcome | None:
    """Take the next step: of the set-up, else of reading a sample, else of blending. Returns any final outcome."""
    state = context.state
    refuse_disputed_level(context)
    queue = state.progress.queue
    for target in sorted(queue.stale):
        context.log(state.revision(target, context.now_s))
    if queue.between_targets:
        if not (waiting := queue.still_open(len(state.plan.targets))):
            return queue.outcome
        context.log(ev.Turned(context.now_s, waiting[0]))
    if state.progress.pot_read and not _samples_owed(state):
        if state.progress.estimate is None:
            context.log(state.estimate(context.now_s))
        if (estimate := state.progress.estimate) and estimate.outcome == "fault":
            _act_on_contradiction(context, estimate)
        elif outcome := _outcome(state):
            if not (state.plan.is_queue and estimate):
                return outcome
            pot_ml = tuple(state.pot_ml(context.now_s).tolist())
            context.log(ev.Concluded(context.now_s, queue.current, outcome, pot_ml, estimate.recipe))
            return None
    if not _set_up(context) and not _read_sample(context):
        _blend(context)
    return None


def _act_on_contradiction(context: RunContext, estimate: ev.Estimated) -> None:
    """End the run on it. Whoever resumes has mended the cause, so what it made wrong is then done again."""
    if not context.state.progress.fault_reported:
        raise RigFailure(estimate.cause)
    readings = [event for event in context.state.events if isinstance(event, ev.Measured)]
    if any(event.subject == "pot" and event.reading in estimate.suspects for event in readings):
        context.log(ev.Recheck(context.now_s, estimate.cause, set_up_again=True))
    context.log(ev.Retracted(context.now_s, estimate.suspects, estimate.cause))


def _outcome(state: RunState) -> ev.Outcome | None:
    estimate, queue = state.progress.estimate, state.progress.queue
    spent = queue.cycles[queue.current] >= state.plan.max_cycles
    if estimate and estimate.outcome != "searching" and (spent or state.plan.stop_early):
        return estimate.outcome
    return "out_of_cycles" if spent else None


def _set_up(context: RunContext) -> bool:
    """Take one step towards loaded syringes, primed tubes and a pot of known contents. False if all is ready."""
    plan, inventory = context.plan, context.state.inventory
    confirm_syringe(context)
    if inventory.must_look and inventory.pot_known:
        look(context)
    elif unloaded := [liquid for liquid in plan.guard.syringes if liquid not in inventory.travel_ml]:
        context.ask(requests.load_syringe(plan, unloaded[0]))
    elif inventory.priming.due and inventory.tubes != "waste":
        context.ask(requests.TUBES_TO_WASTE)
    elif inventory.priming.due:
        run_first(context, inventory.priming.due, "prime")
    elif inventory.tubes != "pot" or inventory.tip_ml != plan.guard.tip_ml:
        context.ask(requests.tubes_to_pot(plan))
    elif vials := _vials_missing(context.state):
        context.ask(vials[0])
    elif not inventory.pot_known:
        replace_pot(context)
    elif inventory.due["fill"]:
        run_first(context, inventory.due["fill"], "fill")
    else:
        return False
    return True


def _vials_missing(state: RunState) -> list[Request]:
    plan = state.plan
    if not plan.selector:
        return []
    targets = [
        place for place in state.progress.queue.still_open(len(plan.targets)) if plan.targets[place].sample
    ]
    vials = [
        *(requests.present_target(plan, place) for place in targets),
        *(requests.present_blend(plan, place) for place in range(len(plan.known_blends))),
    ]
    return [vial for vial in vials if vial.position not in state.inventory.vials_under_gas_s]


def _samples_owed(state: RunState) -> list[int | None]:
    """The target as None, then the known blends by their place in the plan."""
    plan, progress = state.plan, state.progress
    current = progress.queue.current
    unread = plan.targets[current].sample and progress.target_readings[current] < TARGET_READINGS
    target: list[int | None] = [None] if unread else []
    return target + [number for number in range(len(plan.known_blends)) if number not in progress.known_read]


def _read_sample(context: RunContext) -> bool:
    """Work towards the next reading of the target or of a known blend. False if none is owed."""
    plan, owed = context.plan, _samples_owed(context.state)
    inventory, current = context.state.inventory, context.state.progress.queue.current
    if not owed and not (plan.targets[current].sample and context.state.progress.wants_target):
        return False
    blend = owed[0] if owed else None
    request = requests.present_target(plan, current) if blend is None else requests.present_blend(plan, blend)
    if plan.selector:
        see_off_once(context)
    if plan.selector and inventory.position != request.position:
        turn_to(context, request.position)
    elif not plan.selector and inventory.presented != request:
        context.ask(request)
    else:
        take_reading(context, "target" if blend is None else "known", blend)
    return True


def _blend(context: RunContext) -> None:
    state = context.state
    if state.inventory.presented is not None:
        context.ask(requests.present_pot(context.plan))
    elif state.inventory.position != POT_POSITION:
        turn_to(context, POT_POSITION)
    elif state.inventory.due["move"]:
        run_first(context, state.inventory.due["move"], "move")
    elif not state.pot_ml(context.now_s).sum():
        replace_pot(context)
    elif not state.progress.pot_read:
        see_off_once(context)
        take_reading(context, "pot")
    else:
        decide(context)


def _needs_last_look(state: RunState, outcome: ev.Outcome, reason: str) -> bool:
    """The operator comes at the end anyway, so this level check costs no visit."""
    inventory, estimate = state.inventory, state.progress.estimate
    if outcome not in ev.UNFINISHED:
        # A drain that failed in silence would make the recipe wrong.
        return inventory.drain_unweighed and inventory.level.ceiling_ml > inventory.level.high_ml
    # Where the readings contradict the doses or a known blend, the level shows whether a pump is the cause.
    contradicted = outcome == "fault" and estimate is not None and reason == estimate.cause
    return contradicted and not (state.plan.balance or state.plan.by_pipette or inventory.just_looked)


def _end(context: RunContext, outcome: ev.Outcome, reason: str, shutdown: Shutdown) -> ev.Ended:
    if _needs_last_look(context.state, outcome, reason):
        try:
            if shutdown.interrupted:
                raise KeyboardInterrupt
            if outcome == "fault" and (estimate := context.state.progress.estimate):
                look_after_contradiction(context, estimate)
            else:
                look(context)
                refuse_disputed_level(context)
        except (RigFailure, JournalError) as error:
            outcome, reason = "fault", str(error)
        except (DeviceError, KeyboardInterrupt):
            reason += " The pot's level was not checked at the end, so a blocked tube would have gone unseen."
    if shutdown.failures:
        reason += f" {unconfirmed(shutdown.failures)}"
    ended = ev.Ended(
        context.now_s, outcome, reason.strip(), tuple(context.state.pot_ml(context.now_s).tolist())
    )
    # A run that cannot write its end is resumed like one that was killed.
    with suppress(JournalError):
        context.log(ended)
    advice = f"the blend, and rinse the pot{'' if context.plan.by_pipette else ' and the tubes'}."
    resumable = outcome in ev.UNFINISHED
    advice = (
        f"To resume, leave the pot where it is. Otherwise bottle {advice}"
        if resumable
        else f"Bottle {advice}"
    )
    with suppress(DeviceError, OSError):
        context.rig.operator.tell(advice)
    return ended
