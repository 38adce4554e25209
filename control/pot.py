"""What to do with the pot next: a move if one is safe, or else a look at its level or a fresh pot."""

import math

from aromatwin.control import events as ev
from aromatwin.control import requests
from aromatwin.control.context import RigFailure, RunContext
from aromatwin.control.diagnosis import Suspect, causes_of, suspects
from aromatwin.control.guard import Level, Refused, Stroke, total_ml
from aromatwin.control.inventory import WrongLevel
from aromatwin.control.moves import Move, NoMoveFits
from aromatwin.control.plan import Plan
from aromatwin.control.strokes import run_first
from aromatwin.control.visits import see_off

MOST_SUSPECTS = 3
LEAST_ABOVE_TIP_ML = 0.3
PAST_TIP_ML = 0.6
"""A sounding draws about this much air, which takes up room in the drain's syringe."""


def decide(context: RunContext) -> None:
    """Journal the next move, unless the level must be checked first. Both happen while the sensor purges."""
    guard, inventory = context.plan.guard, context.state.inventory
    queue = context.state.progress.queue
    # A new target needs most of the pot drained anyway.
    if context.plan.is_queue and not queue.cycles[queue.current] and _sound(context):
        return
    if guard.slack_ml(inventory.level) < 0 and not inventory.just_looked:
        _find_level(context)
        return
    # The gas stays on from one reading of the pot to the next, so that every reading finds it in the same state.
    context.unpark()
    try:
        # The move is chosen as if the level had just been checked, so that a check is asked only when it is needed.
        move = _choose(context, inventory.level_at(context.now_s).confirmed)
    except NoMoveFits:
        _make_room(context)
        return
    level, believed_ml = inventory.level_at(context.now_s), float(context.state.pot_ml(context.now_s).sum())
    try:
        guard.check_move(move, level, believed_ml)
    except Refused:
        guard.check_move(move, level.confirmed, believed_ml)
        _find_level(context)
        return
    for liquid, volume_ml in total_ml(guard.strokes(move)).items():
        guard.check_budget(liquid, volume_ml, inventory.moved_ml[liquid])
    then = tuple((each.drain_ml, each.add_ml) for each in move.rounds[1:])
    context.log(ev.Decided(context.now_s, context.state.progress.cycle + 1, move.drain_ml, move.add_ml, then))


def _choose(context: RunContext, level: Level) -> Move:
    state, at_s = context.state, context.now_s
    move = state.blender.ask(at_s, limits=context.plan.guard.narrowed(level, float(state.pot_ml(at_s).sum())))
    return move if isinstance(move, Move) else Move(move.drain_ml, move.add_ml)


def _find_level(context: RunContext) -> None:
    if not _sound(context):
        look(context)
        if not context.state.inventory.level_disputed:
            see_off(context)


def _sound(context: RunContext) -> bool:
    """Drain to the tip and weigh what came, which gives the level with no person. False if that cannot be tried."""
    plan, state = context.plan, context.state
    if not plan.can_sound or state.inventory.sounded:
        return False
    above_ml = float(state.pot_ml(context.now_s).sum()) - plan.guard.tip_ml
    volume_ml = above_ml + PAST_TIP_ML
    if above_ml < LEAST_ABOVE_TIP_ML or volume_ml > plan.guard.syringes[None].capacity_ml:
        return False
    run_first(context, [Stroke(None, volume_ml)], "sound")
    return True


def look(context: RunContext) -> None:
    """Ask for the level, and once more if it does not fit: a slip of the finger must not cost a run."""
    inventory = context.state.inventory
    if not inventory.level_queried:
        context.ask(requests.check_level(context.plan))
    if inventory.level_queried:
        context.ask(requests.check_level(context.plan, again=True))


def _make_room(context: RunContext) -> None:
    """No move fits: narrow the bounds by a look, or failing that start from a fresh pot."""
    inventory = context.state.inventory
    if not inventory.just_looked:
        _find_level(context)
    elif not inventory.fresh_pot:
        replace_pot(context)
    else:
        raise RigFailure(
            "No move fits even a fresh pot. Start again with more room between pot.min_ml and pot.max_ml."
        )


def replace_pot(context: RunContext) -> None:
    """Mix what the pot should hold, at the first pot's volume."""
    state = context.state
    pot_ml = state.pot_ml(context.now_s)
    amounts_ml = (
        pot_ml.tolist() if pot_ml.sum() and not state.inventory.due["fill"] else context.plan.start_ml
    )
    context.ask(requests.mix_pot(context.plan, [amount_ml / sum(amounts_ml) for amount_ml in amounts_ml]))


def refuse_disputed_level(context: RunContext) -> None:
    """The pot is not what the journal says, so neither were the blends read since the fault may have begun."""
    state = context.state
    if (dispute := state.inventory.level_disputed) is None:
        return
    doubted = set(state.progress.unverified)
    if isinstance(dispute, ev.Weighing):
        reason = dispute.problem
    else:
        pumps = suspects(state.plan, state.events)
        reason = _explain(state.plan, dispute, pumps)
        since_s = min((pump.since_s for pump in pumps), default=math.inf)
        readings = (event for event in state.events if isinstance(event, ev.Measured))
        doubted |= {each.reading for each in readings if each.subject == "pot" and each.at_s > since_s}
    if doubted := doubted - state.retracted:
        context.log(ev.Retracted(context.now_s, tuple(sorted(doubted)), reason))
        reason += " The readings of the pot that this may have spoilt are set aside."
    raise RigFailure(reason)


def _explain(plan: Plan, level: WrongLevel, pumps: list[Suspect]) -> str:
    too_full = level.seen_ml > level.bound_ml
    bound = f"at {'most' if too_full else 'least'} {level.bound_ml:.3g}"
    sentences = [f"The pot holds {level.seen_ml:.3g} mL, but should hold {bound} mL."]
    if level.resumed:
        sentences.append("The journal may be an older copy, or the pot was handled while the run stood.")
    for pump in pumps[:MOST_SUSPECTS]:
        opening = "The likeliest pump is" if pump is pumps[0] else "It could also be"
        moved = f"about {pump.gain:.2g} times what it counts" if pump.gain else "nothing"
        causes = causes_of(pump.liquid, short=pump.gain < 1)
        sentences.append(f"{opening} {plan.guard.name(pump.liquid)}, moving {moved}: look for {causes}.")
    if any(syringe.by_hand for syringe in plan.guard.syringes.values()):
        sentences.append("If a volume was typed wrongly, correct it with `aromatwin amend`.")
    elif not pumps:
        causes = "a blocked drain, a tube that drips" if too_full else "a leak, a blocked or loose tube"
        sentences.append(f"No one pump explains it. Look for {causes}, and syringes of another bore.")
    elif not too_full:
        sentences.append("A leak would look much the same.")
    return " ".join(sentences)
