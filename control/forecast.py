"""About how long a run can go on before it needs a person."""

import math
import time
from statistics import fmean

from aromatwin.control import events as ev
from aromatwin.control.guard import total_ml
from aromatwin.control.state import RunState

RECENT_MOVES = 8
LATER_TARGET_CYCLES = 5
"""The first target takes these and one for each liquid. Both are from runs on the twin."""
TARGET_READINGS = 3
"""Two, and the time to turn to it."""
RENEWED = 0.7
"""The share of the pot that a cycle of a queue drains, with some to spare."""
UNEVEN = 1.5
"""The most used liquid of a queue is taken to need this many times an even share."""
HARD_TARGETS = 2.0
"""Targets that the sensor sees poorly take about this many times the usual cycles."""
FULL = 0.8
"""A syringe with this share of its travel left is not worth refilling."""
LEVEL = "to check the pot's level"
PERHAPS_LEVEL = f"{LEVEL}, unless the readings show that the drain works"


def briefing(state: RunState, unix_s: float | None) -> str:
    """What the operator must know before leaving. `unix_s` is now, on a clock that is the room's."""
    cycles, errand = next_visit(state)
    sentences = [] if state.progress.cycle else ["Set-up is done."]
    if not state.plan.is_queue:
        when = f"in about {cycles} cycles" if cycles > 1 else "within a cycle or two"
        return " ".join([*sentences, f"You are next needed {when}, {errand}."])

    def after(count: float) -> str:
        span_s = count * cycle_s(state)
        until = time.strftime(" (until %a %H:%M)", time.localtime(unix_s + span_s)) if unix_s else ""
        return f"about {span_s / 3600:.1f} h{until}"

    needed, (lasting, first_out) = cycles_left(state), min(_refills(state), default=(math.inf, ""))
    sentences.append(f"The queue should take {after(needed)}.")
    if lasting < needed:
        sentences.append(
            f"The syringes and the waste will probably NOT last: after {after(lasting)}, you are needed {first_out}."
        )
    elif lasting < HARD_TARGETS * needed:
        sentences.append(
            f"The syringes and the waste should last, unless the targets prove hard: after {after(lasting)}, "
            f"you would be needed {first_out}."
        )
    elif lasting < math.inf:
        sentences.append(f"The syringes and the waste should last: they are good for {after(lasting)}.")
    if cycles < needed and errand != first_out:
        sentences.append(f"You are next needed after {after(cycles)}, {errand}.")
    return " ".join(sentences)


def running_low(state: RunState) -> list[str | None]:
    """The syringes that may run out before the operator is needed for anything else, and that a refill would help."""
    # The large moves of a queue usually do show that the drain works.
    sure = [
        cycles for cycles, errand in _errands(state) if not (state.plan.is_queue and errand == PERHAPS_LEVEL)
    ]
    cycles = min([cycles_left(state), *sure])
    travel_ml, syringes = state.inventory.travel_ml, state.plan.guard.syringes
    return [
        liquid
        for liquid, lasting in _cycles_lasting(state).items()
        if lasting < HARD_TARGETS * cycles and travel_ml[liquid] < FULL * syringes[liquid].capacity_ml
    ]


def cycle_s(state: RunState) -> float:
    """With its share of the readings of a queue's targets."""
    timing = state.plan.timing
    reading_s = timing.sniff.duration_s + max(timing.long_purge_s, timing.settle_s)
    shared_s = max(reading_s, timing.cycle_s or 0.0) * TARGET_READINGS / LATER_TARGET_CYCLES
    return timing.usual_cycle_s + shared_s * state.plan.is_queue


def cycles_left(state: RunState) -> float:
    """For a queue, a guess; for one target, the most."""
    plan, queue = state.plan, state.progress.queue
    if not plan.is_queue:
        return plan.max_cycles - state.progress.cycle
    return sum(_cycles_for(state, target) for target in queue.still_open(len(plan.targets)))


def _cycles_for(state: RunState, target: int) -> float:
    plan, queue = state.plan, state.progress.queue
    usual = fmean([LATER_TARGET_CYCLES, *(queue.cycles[place] for place in queue.concluded if place)])
    usual += 0 if target else len(plan.liquids)
    if plan.strategy != "signal" or not plan.stop_early:
        usual = plan.max_cycles
    return max(min(usual, plan.max_cycles) - queue.cycles[target], 1)


def next_visit(state: RunState) -> tuple[int, str]:
    """Cycles until the operator is needed, and for what, if moves stay like the recent ones."""
    cycles, errand = min(_errands(state) + _refills(state), default=(0.0, "to finish the set-up"))
    return max(math.floor(cycles), 0), errand


def _errands(state: RunState) -> list[tuple[float, str]]:
    """Apart from refills: the cycles until each, and what it is."""
    plan, inventory, queue = state.plan, state.inventory, state.progress.queue
    if any(syringe.by_hand for syringe in plan.guard.syringes.values()):
        return [(0.0, "to dose by hand")]
    if plan.sensor_by_hand:
        return [(0.0, "to record")]
    guard, rate_ml, visits = plan.guard, _rates_ml(state), []
    added_ml = sum(rate_ml[liquid] for liquid in plan.liquids)
    later = (plan.targets[place] for place in queue.still_open(len(plan.targets)) if place != queue.current)
    if not plan.selector and any(target.sample for target in later):
        visits.append((_cycles_for(state, queue.current), "to bring the next target"))
    errors_ml = guard.bias * (added_ml + rate_ml[None]) + 3 * guard.stroke_error_ml
    widening_ml = errors_ml + guard.worst_loss_ml_per_s * plan.timing.usual_cycle_s
    # The low bound parts as fast as the high one, unless drains take it down to the tip.
    widening_ml += 0.0 if guard.tip_protects else errors_ml
    level = inventory.level
    if not plan.can_sound:
        trusted = guard.tip_protects or plan.balance
        visits.append((guard.slack_ml(level) / max(widening_ml, 1e-9) if trusted else 0.0, LEVEL))
    if not (plan.can_sound and plan.balance):
        visits.append(
            (guard.safe_to_add_ml(level) / added_ml, PERHAPS_LEVEL if plan.sensor_checks_drain else LEVEL)
        )
    return visits


def _rates_ml(state: RunState) -> dict[str | None, float]:
    """What each pump moves in a cycle."""
    plan, guard = state.plan, state.plan.guard
    moves: list[ev.Decided] = []
    sounded_ml = 0.0
    for event in reversed(state.events):
        if isinstance(event, ev.Decided):
            moves.append(event)
            # A queue's moves come in a pattern that repeats with each target, so all of them count.
            if len(moves) == RECENT_MOVES and not plan.is_queue:
                break
        elif isinstance(event, ev.Delivered) and event.purpose == "sound":
            sounded_ml += event.volume_ml
    moved_ml = total_ml(stroke for event in moves for stroke in guard.strokes(event.move))
    # One imagined large move stands in until there are real ones.
    large_ml = min(guard.most_added_ml, guard.window_ml / 2)
    if plan.is_queue:
        large_ml = min(large_ml, RENEWED * plan.volume_ml)
    dose_ml = large_ml / len(plan.liquids) * (UNEVEN if plan.is_queue else 1)
    rate_ml: dict[str | None, float] = {
        liquid: (dose_ml + moved_ml.get(liquid, 0.0)) / (len(moves) + 1) for liquid in plan.liquids
    }
    return rate_ml | {None: (large_ml + moved_ml.get(None, 0.0) + sounded_ml) / (len(moves) + 1)}


def _cycles_lasting(state: RunState) -> dict[str | None, float]:
    rate_ml = _rates_ml(state)
    return {liquid: travel_ml / rate_ml[liquid] for liquid, travel_ml in state.inventory.travel_ml.items()}


def _refills(state: RunState) -> list[tuple[float, str]]:
    return [
        (cycles, "to empty the drain" if liquid is None else f"to refill {liquid}")
        for liquid, cycles in _cycles_lasting(state).items()
    ]
