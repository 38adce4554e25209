"""Moving liquid: zero the counter, read it back, journal `Armed`, start once, journal `Delivered`."""

from contextlib import suppress
from dataclasses import replace

from aromatwin.control import events as ev
from aromatwin.control import requests
from aromatwin.control.context import RigFailure, RunContext
from aromatwin.control.guard import Refused, Stroke, total_ml
from aromatwin.control.moves import SLACK_ML
from aromatwin.control.visits import see_off
from aromatwin.devices.errors import DeviceError, NoReply
from aromatwin.devices.interfaces import Pump, PumpStatus
from aromatwin.devices.weighing import Weight, settled_weight

POLL_S = 5.0
COUNTER_ML = 0.002
"""How closely a pump's counter can be expected to agree with its command."""
SILENT_POLLS = 5
IDLE_POLLS = 40
ZERO_ATTEMPTS = 3
FRESH_WEIGHT_S = 5.0
"""The weight after one stroke serves as that before the next, if it is no older than this."""


def run_first(context: RunContext, due: list[Stroke], purpose: ev.Purpose) -> None:
    """Run the first stroke that is due, after any refill that this or a later one needs."""
    inventory, guard = context.state.inventory, context.plan.guard
    _refill_for(context, due, purpose)
    liquid, wanted_ml = due[0]
    if liquid is None:
        # A drain takes the blend that the strategy planned on only once the round before it is mixed in.
        context.wait_until(context.state.progress.mixed_at_s)
    pump = context.rig.pump(liquid)
    volume_ml = pump.resolve_ml(max(wanted_ml, 0.0))
    if guard.syringes[liquid].by_hand:
        context.park()
    weighed = context.plan.balance and volume_ml and purpose != "prime" and not guard.syringes[liquid].by_hand
    before = _weight(context) if weighed else None
    if purpose == "sound" and weighed and before is None:
        return
    try:
        at_s = context.now_s
        believed_ml = float(context.state.pot_ml(at_s).sum())
        guard.check_pot(Stroke(liquid, volume_ml), purpose, inventory.level_at(at_s), believed_ml)
    except Refused as refusal:
        if purpose != "move":
            raise
        # The move passed as a whole, so the pot has changed since: a short drain, or a long stop.
        context.log(ev.Abandoned(context.now_s, str(refusal)))
        return
    guard.check_syringe(liquid, volume_ml, inventory.travel_ml[liquid], inventory.moved_ml[liquid])
    context.journal.require_room()
    _zero(pump, guard.name(liquid))
    context.log(armed := ev.Armed(context.now_s, liquid, volume_ml, purpose))
    if volume_ml:
        _run(context, armed, before)
    else:
        # Too little to command, and some pumps take a volume of 0 to mean "for ever".
        context.log(ev.Delivered(context.now_s, liquid, 0.0, purpose, complete=True, counted=True))


def recover_stroke(context: RunContext) -> None:
    """Book a stroke that an earlier process armed. It may still be running, but it is never started again."""
    if armed := context.state.inventory.armed:
        status = context.rig.pump(armed.liquid).status()
        status = _follow(context, armed) if status.moving else status
        _require_sound(context, armed, status, _book(context, armed, status))


def confirm_syringe(context: RunContext) -> None:
    """After a priming stroke, ask which syringe moved, and end the run if it was the wrong one."""
    priming = context.state.inventory.priming
    if priming.unnamed:
        context.ask(requests.name_syringe(context.plan, priming.unnamed))
    if priming.wrong_syringe:
        raise RigFailure(priming.wrong_syringe)


def miscounted(context: RunContext) -> str | None:
    """How a pump's counter shows a stroke that the journal lacks. Read before configuring, which may zero it."""
    last = {event.liquid: event for event in context.state.events if isinstance(event, ev.Delivered)}
    armed, guard = context.state.inventory.armed, context.plan.guard
    for liquid, stroke in last.items():
        if guard.syringes[liquid].by_hand or not stroke.counted or (armed and armed.liquid == liquid):
            continue
        counted_ml = context.rig.pump(liquid).status().travelled_ml
        if counted_ml and abs(counted_ml - stroke.volume_ml) > COUNTER_ML + 0.001 * counted_ml:
            return (
                f"The counter of {guard.name(liquid)} shows {counted_ml:.3f} mL, but its last stroke in the "
                f"journal is {stroke.volume_ml:.3f} mL. The journal may be an older copy, or the pump was used."
            )
    return None


def book_if_counted(context: RunContext) -> None:
    """Book a stroke that the shutdown cut off. Without a count it stays armed, for a resume to settle."""
    if armed := context.state.inventory.armed:
        status = context.rig.pump(armed.liquid).status()
        if not status.moving and status.travelled_ml is not None:
            _book(context, armed, status)


def _refill_for(context: RunContext, due: list[Stroke], purpose: ev.Purpose) -> None:
    travel_ml = context.state.inventory.travel_ml

    def refill_short() -> bool:
        needed_ml = _travel_needed_ml(context, due)
        short = [liquid for liquid in needed_ml if needed_ml[liquid] > travel_ml[liquid] + SLACK_ML]
        for liquid in short:
            context.ask(requests.refill(context.plan, liquid, needed_ml[liquid]))
        return bool(short)

    if refill_short() and purpose in ("move", "sound"):
        see_off(context)
        # A syringe that was to be topped up may have been found emptier than the journal said.
        refill_short()


def _travel_needed_ml(context: RunContext, due: list[Stroke]) -> dict[str | None, float]:
    """For all of a pump's strokes if its syringe holds that much, so that one visit serves; else for the next."""
    needed_ml = total_ml(due)
    for liquid, volume_ml in needed_ml.items():
        if volume_ml > context.plan.guard.syringes[liquid].capacity_ml:
            needed_ml[liquid] = next(stroke.volume_ml for stroke in due if stroke.liquid == liquid)
    return needed_ml


def _zero(pump: Pump, name: str) -> None:
    # Nothing is armed yet, so a pump that restarts just now can simply be zeroed again.
    for _ in range(ZERO_ATTEMPTS):
        pump.zero()
        if not (counter := pump.status()).moving and counter.travelled_ml == 0:
            return
    raise RigFailure(f"The counter of {name} did not return to zero. Switch the pump off and on.")


def _weight(context: RunContext) -> Weight | None:
    """A balance that fails does not stop the run, which goes on as it would without one."""
    assert context.rig.balance
    last = context.state.weights.last
    if last and not context.state.inventory.armed and context.now_s - last.at_s <= FRESH_WEIGHT_S:
        return last
    try:
        if weight := settled_weight(context.rig.balance, context.rig.clock):
            return weight
        reason = "The balance does not settle. Shield it from draughts, and see that the tubes hang slack."
    except DeviceError as error:
        reason = str(error)
    context.log(ev.Unweighed(context.now_s, reason))
    return None


def _run(context: RunContext, armed: ev.Armed, before: Weight | None) -> None:
    # A lost acknowledgement says nothing about the pump. Its counter will.
    with suppress(NoReply):
        context.rig.pump(armed.liquid).start(armed.volume_ml)
    status = _follow(context, armed)
    delivered = _book(context, armed, status, before)
    _require_sound(context, armed, status, delivered)
    if delivered.counted and not delivered.complete:
        name = context.plan.guard.name(armed.liquid)
        raise RigFailure(
            f"Only {delivered.volume_ml:.3f} of {armed.volume_ml:.3f} mL came from {name}. "
            "Check its display, its cable and its syringe."
        )


def _require_sound(context: RunContext, armed: ev.Armed, status: PumpStatus, delivered: ev.Delivered) -> None:
    # Until this is answered, a stall might be blamed on the wrong syringe.
    confirm_syringe(context)
    name = context.plan.guard.name(armed.liquid)
    amounts = f"{delivered.volume_ml:.3f} of {armed.volume_ml:.3f} mL"
    if status.stalled:
        raise RigFailure(
            f"A stall stopped {name} after {amounts}. Look for a kinked tube or a jammed plunger."
        )
    if _overran(context, armed, status):
        raise RigFailure(f"Too much came from {name}: {amounts}. Check its units and its stored program.")


def _follow(context: RunContext, armed: ev.Armed) -> PumpStatus:
    """Poll until the pump rests. Patience is counted in polls, so that a slow reply cannot use it up."""
    pump, syringe = context.rig.pump(armed.liquid), context.plan.guard.syringes[armed.liquid]
    silent = idle = 0
    travelled_ml = 0.0
    while True:
        if not syringe.by_hand:
            left_s = (armed.volume_ml - travelled_ml) / syringe.rate_ml_per_s
            context.rig.clock.sleep(min(max(left_s, 0.0) + 0.1, POLL_S) if not idle + silent else POLL_S)
        try:
            status = pump.status()
        except NoReply:
            if (silent := silent + 1) == SILENT_POLLS:
                raise
            continue
        if not status.moving or status.travelled_ml is None:
            return status
        silent, idle = 0, 0 if status.travelled_ml > travelled_ml else idle + 1
        travelled_ml = status.travelled_ml
        if idle == IDLE_POLLS or _overran(context, armed, status):
            pump.stop()
            return pump.status()


def _overran(context: RunContext, armed: ev.Armed, status: PumpStatus) -> bool:
    by_hand = context.plan.guard.syringes[armed.liquid].by_hand
    return not by_hand and (status.travelled_ml or 0.0) > armed.volume_ml * 1.001 + COUNTER_ML


def _book(
    context: RunContext, armed: ev.Armed, status: PumpStatus, before: Weight | None = None
) -> ev.Delivered:
    syringe = context.plan.guard.syringes[armed.liquid]
    # A stalled or paused pump would finish the old dose at its next start.
    context.rig.pump(armed.liquid).stop()
    if (volume_ml := status.travelled_ml) is None:
        volume_ml = _read_off_syringe(context, armed)
    counted = status.travelled_ml is not None
    complete = volume_ml >= armed.volume_ml * 0.999 - COUNTER_ML or (syringe.by_hand and counted)
    # A stroke that was cut short ends the run anyway, and whoever resumes it checks the level.
    after = _weight(context) if before and counted and complete else None
    delivered = ev.Delivered(context.now_s, armed.liquid, volume_ml, armed.purpose, complete, counted)
    if before and after:
        state = context.state
        pot_ml, level = state.pot_ml(after.at_s), state.inventory.level_at(after.at_s)
        delivered = replace(delivered, weighing=state.weights.judge(delivered, before, after, pot_ml, level))
    elif armed.purpose == "sound":
        above_ml = max(float(context.state.pot_ml(context.now_s).sum()) - context.plan.guard.tip_ml, 0.0)
        delivered = replace(delivered, air_ml=max(volume_ml - above_ml, 0.0))
    context.log(delivered)
    return delivered


def _read_off_syringe(context: RunContext, armed: ev.Armed) -> float:
    """Ask how far a stroke went that has no count. While priming, it is not yet known which syringe to read."""
    plan, liquid = context.plan, armed.liquid
    if armed.purpose == "prime" and liquid:
        request = requests.name_syringe(plan, liquid)
        liquid = requests.syringe_named(plan, request, context.ask(request))
    travel_ml = context.state.inventory.travel_ml[liquid]
    return context.ask(requests.read_stroke(plan, liquid, armed.volume_ml, travel_ml))
