"""What to do with the pot next: a move if one is safe, or else a look at its level or a fresh pot."""

from dataclasses import replace

from aromatwin.control import events as ev
from aromatwin.control import requests
from aromatwin.control.context import RigFailure, RunContext
from aromatwin.control.dilution import excess_bound
from aromatwin.control.guard import Level, Refused, Stroke, total_ml
from aromatwin.control.level_checks import look
from aromatwin.control.moves import Move, NoMoveFits
from aromatwin.control.strokes import run_first
from aromatwin.control.visits import see_off

LEAST_ABOVE_TIP_ML = 0.3
PAST_TIP_ML = 0.6
"""A sounding draws about this much air, which takes up room in the drain's syringe."""


def decide(context: RunContext) -> None:
    """Journal the next move, unless the level must be checked first. Both happen while the sensor purges."""
    guard, inventory = context.plan.guard, context.state.inventory
    if _begins_target(context) and _sound(context):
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
        if context.plan.balance and _sound(context):
            return
        if not _drain_shown(context, move, level, believed_ml):
            _ask_level(context)
            return
    for liquid, volume_ml in total_ml(guard.strokes(move)).items():
        guard.check_budget(liquid, volume_ml, inventory.moved_ml[liquid])
    then = tuple((each.drain_ml, each.add_ml) for each in move.rounds[1:])
    context.log(ev.Decided(context.now_s, context.state.progress.cycle + 1, move.drain_ml, move.add_ml, then))


def _begins_target(context: RunContext) -> bool:
    """A new target drains most of the pot anyway. The first pot is drained only to locate the tip by weight."""
    plan, progress = context.plan, context.state.progress
    new = plan.is_queue and not progress.queue.cycles[progress.queue.current]
    return new and bool(progress.cycle or plan.balance)


def _choose(context: RunContext, level: Level) -> Move:
    state, at_s = context.state, context.now_s
    move = state.blender.ask(at_s, limits=context.plan.guard.narrowed(level, float(state.pot_ml(at_s).sum())))
    return move if isinstance(move, Move) else Move(move.drain_ml, move.add_ml)


def _find_level(context: RunContext) -> None:
    if not _sound(context):
        _ask_level(context)


def _ask_level(context: RunContext) -> None:
    look(context)
    if not context.state.inventory.level_disputed:
        see_off(context)


def _drain_shown(context: RunContext, move: Move, level: Level, believed_ml: float) -> bool:
    """Lower the ceiling far enough for this move, if nothing else forbids it and the readings allow that."""
    plan, state, needed_ml = context.plan, context.state, context.plan.guard.ceiling_for(move)
    try:
        plan.guard.check_move(move, replace(level, ceiling_ml=needed_ml), believed_ml)
    except Refused:
        return False
    room_ml = needed_ml - level.high_ml
    excess = plan.sensor_checks_drain and excess_bound(
        plan, state.events, state.retracted, state.dropped, room_ml
    )
    if excess:
        context.log(ev.DrainShown(context.now_s, level.high_ml + excess.most_ml, excess.since_s))
    return bool(excess)


def _sound(context: RunContext) -> bool:
    """Drain to the tip, which gives the level with no person. False if that cannot be tried."""
    plan, state = context.plan, context.state
    if not plan.can_sound or state.inventory.sounded:
        return False
    above_ml = float(state.pot_ml(context.now_s).sum()) - plan.guard.tip_ml
    volume_ml = above_ml + PAST_TIP_ML if plan.balance else plan.guard.to_tip_ml(state.inventory.level)
    if above_ml < LEAST_ABOVE_TIP_ML or volume_ml > plan.guard.syringes[None].capacity_ml:
        return False
    run_first(context, [Stroke(None, volume_ml)], "sound")
    return True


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
