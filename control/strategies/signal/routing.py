"""The free move that best serves an aim, for the least liquid and time."""

from dataclasses import replace

import numpy as np

from aromatwin.common.arrays import Array, Mask
from aromatwin.control import routes
from aromatwin.control.moves import FreeLimits, Move
from aromatwin.control.strategies.signal.aim import Aim
from aromatwin.control.strategies.signal.frame import Frame

KEPT = np.array([0.97, 0.92, 0.85, 0.76, 0.665, 0.57, 0.46, 0.36, 0.27, 0.2, 0.14, 0.09, 0.055, 0.03])
"""The shares of the old pot that a move may keep."""
CLOSE_ENOUGH = 0.003
POTFUL_COST = 0.03
"""Dosing a whole potful costs as much as this distance from the goal."""
LEAN = 0.75
"""Until it is at the recipe, the pot may be this share of its usual volume, which saves liquid."""
FIRST_SHARE = 0.006
"""A liquid that no reading has had 2 % of may be a trace, so it is first tried by itself at this much more."""
UNTRIED = 0.02
MOST_OF_A_TRACE = 0.75
"""In the frame's coordinates."""
TRACE_PRICE = 0.25
"""A trace can be reached only by dilution, so for its sake liquid counts for less."""
EXACT_STROKES = 30.0
"""A trace is dosed in strokes of this many times a stroke's error, where dilution can bring that down."""


def route(frame: Frame, pot_ml: Array, aim: Aim, limits: FreeLimits) -> Move:
    """A move costs its liquid, and the distance to the true recipe that is expected now and after its reading."""
    total_ml = float(pot_ml.sum())
    old, usual_ml = pot_ml / (total_ml or 1.0), frame.evidence.usual_ml or limits.max_pot_ml / 2
    plans = _plans(total_ml, usual_ml * (1.0 if aim.most_kept < 1 else LEAN), aim.most_kept, limits)
    kept, dosed = (np.array([of(plan) for plan in plans]) for of in (routes.kept_by, routes.dosed_by))
    if aim.tried is not None and (untried := _untried(frame)).any() and total_ml >= limits.min_pot_ml:
        add_ml = np.maximum(FIRST_SHARE * total_ml, limits.least_dose_ml) * untried
        end_ml = min(total_ml + add_ml.sum(), limits.max_pot_ml)
        return routes.as_move(pot_ml, [(end_ml - add_ml.sum(), end_ml)], add_ml / end_ml, limits)
    goals = aim.wanted[None] if aim.detours is None else np.vstack([aim.wanted, aim.detours])
    goals = frame.true(np.where(frame.scales > 1, np.minimum(goals, MOST_OF_A_TRACE), goals + 1e-6))
    weights = frame.weights(aim.wanted)
    fresh = routes.doses_toward(old, kept[:, None], goals, weights)
    way = np.linalg.norm(frame.working(old) - aim.wanted) + CLOSE_ENOUGH

    def cost(compositions: Array, dosed_ml: Array) -> Array:
        working = frame.working(compositions)
        off_held = (compositions - frame.held) * weights * (frame.held > 0)
        squared = ((working - aim.wanted) ** 2).sum(axis=1) + (off_held**2).sum(axis=1)
        liquid = aim.price * POTFUL_COST * dosed_ml / usual_ml
        creeping = np.maximum(np.sqrt(squared) - aim.most_left * way, 0.0)
        distance = np.sqrt(squared + aim.variance + CLOSE_ENOUGH**2) + creeping
        return np.asarray(distance + liquid - aim.reward(working))

    ideal = cost((fresh + kept[:, None, None] * old).reshape(-1, len(old)), np.repeat(dosed, len(goals)))
    # Where the pumps' least doses matter, only the moves themselves show what they come to.
    delicate = (weights * np.array(limits.least_dose_ml)).max() > 0.02 * usual_ml
    tried = [divmod(int(place), len(goals)) for place in ideal.argsort()[: 3 * len(plans) if delicate else 1]]
    exact_ml = EXACT_STROKES * frame.evidence.stroke_error_ml * frame.is_trace * aim.exact
    limits = replace(limits, least_dose_ml=tuple(np.maximum(limits.least_dose_ml, exact_ml)))
    moves = [routes.as_move(pot_ml, plans[plan], fresh[plan, goal], limits) for plan, goal in tried]
    if len(moves) == 1:
        return moves[0]
    pots_ml = np.array([move.applied_to(pot_ml) for move in moves])
    added_ml = np.array([np.sum([each.add_ml for each in move.rounds], axis=0) for move in moves])
    in_vain = ~added_ml.any(axis=1) | (added_ml < exact_ml).any(axis=1)
    price = TRACE_PRICE if frame.is_trace.any() and aim.tried is None else 1.0
    return moves[
        int(
            (
                cost(pots_ml / pots_ml.sum(axis=1, keepdims=True), price * added_ml.sum(axis=1)) + in_vain
            ).argmin()
        )
    ]


def _plans(
    total_ml: float, usual_ml: float, most_kept: float, limits: FreeLimits
) -> list[list[tuple[float, float]]]:
    plans = [routes.rounds_keeping(total_ml, kept, usual_ml, limits) for kept in KEPT[most_kept >= KEPT]]
    return [plan for plan in plans if routes.dosed_by(plan) <= limits.max_add_ml] or plans[:1]


def _untried(frame: Frame) -> Mask:
    read = np.array([reading.composition for reading in frame.evidence.blends])
    small = (read.max(axis=0) < UNTRIED) & (np.ptp(read, axis=0) < FIRST_SHARE / 2) & (frame.held == 0)
    return np.asarray(small & ~frame.is_trace)
