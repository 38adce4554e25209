"""Asking the operator for the pot's level, and ending the run on one that does not fit."""

import math
from collections.abc import Iterator
from typing import NoReturn

from aromatwin.control import events as ev
from aromatwin.control import requests
from aromatwin.control.context import RigFailure, RunContext
from aromatwin.control.diagnosis import Suspect, causes_of, suspects
from aromatwin.control.inventory import WrongLevel
from aromatwin.control.plan import Plan
from aromatwin.control.state import RunState

MOST_SUSPECTS = 3


def look(context: RunContext) -> None:
    """Ask for the level, and once more if it does not fit: a slip of the finger must not cost a run."""
    inventory = context.state.inventory
    if not inventory.level_queried:
        context.ask(requests.check_level(context.plan))
    if inventory.level_queried:
        context.ask(requests.check_level(context.plan, again=True))


def refuse_disputed_level(context: RunContext) -> None:
    """The pot is not what the journal says, so neither were the blends read since the fault may have begun."""
    state = context.state
    if (dispute := state.inventory.level_disputed) is None:
        return
    doubted = set(state.progress.unverified)
    if isinstance(dispute, ev.Weighing):
        reason = dispute.problem
        # A wrong bore may have passed several soundings. A wrong sounding says nothing of when it began.
        doubted |= _read_since(state, dispute.wrong_since_s or math.inf)
    else:
        pumps = suspects(state.plan, state.events)
        reason = _explain(state.plan, dispute, pumps)
        doubted |= _spoilt_by(state, pumps)
    _set_aside_and_stop(context, doubted, reason)


def look_after_contradiction(context: RunContext, estimate: ev.Estimated) -> None:
    """The readings alone can mistake a wrong syringe for a mismixed known blend, but only a pump changes the level.

    A level that would pass by itself is telling here, if it is further from the journal's than the eye can err.
    """
    state, guard = context.state, context.plan.guard
    believed_ml = float(state.pot_ml(context.now_s).sum())
    look(context)
    refuse_disputed_level(context)
    seen_ml = (state.inventory.level.low_ml + state.inventory.level.high_ml) / 2
    if abs(seen_ml - believed_ml) <= guard.level_error_ml + guard.bias * believed_ml:
        return
    if pumps := suspects(state.plan, state.events):
        opening = (
            f"The pot holds {seen_ml:.3g} mL where {believed_ml:.3g} mL were expected, and reads wrongly too."
        )
        reason = " ".join([opening, *_name(state.plan, pumps), f"If the pumps are sound: {estimate.cause}"])
        context.log(ev.Recheck(context.now_s, reason, set_up_again=True))
        _set_aside_and_stop(context, {*estimate.suspects, *_spoilt_by(state, pumps)}, reason)


def _spoilt_by(state: RunState, pumps: list[Suspect]) -> set[int]:
    return _read_since(state, min((pump.since_s for pump in pumps), default=math.inf))


def _read_since(state: RunState, since_s: float) -> set[int]:
    readings = (event for event in state.events if isinstance(event, ev.Measured))
    return {each.reading for each in readings if each.subject == "pot" and each.at_s > since_s}


def _set_aside_and_stop(context: RunContext, readings: set[int], reason: str) -> NoReturn:
    if readings := readings - context.state.retracted:
        context.log(ev.Retracted(context.now_s, tuple(sorted(readings)), reason))
        reason += " The readings that this may have spoilt are set aside."
    raise RigFailure(reason)


def _name(plan: Plan, pumps: list[Suspect]) -> Iterator[str]:
    for pump in pumps[:MOST_SUSPECTS]:
        opening = "The likeliest pump is" if pump is pumps[0] else "It could also be"
        moved = f"about {pump.gain:.2g} times what it counts" if pump.gain else "nothing"
        causes = causes_of(pump.liquid, short=pump.gain < 1)
        yield f"{opening} {plan.guard.name(pump.liquid)}, moving {moved}: look for {causes}."


def _explain(plan: Plan, level: WrongLevel, pumps: list[Suspect]) -> str:
    too_full = level.seen_ml > level.bound_ml
    bound = f"at {'most' if too_full else 'least'} {level.bound_ml:.3g}"
    sentences = [f"The pot holds {level.seen_ml:.3g} mL, but should hold {bound} mL."]
    if level.resumed:
        sentences.append("The journal may be an older copy, or the pot was handled while the run stood.")
    sentences += _name(plan, pumps)
    if any(syringe.by_hand for syringe in plan.guard.syringes.values()):
        sentences.append("If a volume was typed wrongly, correct it with `aromatwin amend`.")
    elif not pumps:
        causes = "a blocked drain, a tube that drips" if too_full else "a leak, a blocked or loose tube"
        sentences.append(f"No one pump explains it. Look for {causes}, and syringes of another bore.")
    elif not too_full:
        sentences.append("A leak would look much the same.")
    return " ".join(sentences)
