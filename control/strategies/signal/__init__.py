"""Model the whole signal as a function of composition, infer the target's recipe, and steer there.

This is composite Bayesian optimisation (Astudillo and Frazier): the distance to the target is a known
function of the features, so the features are modelled and the distance is not.
"""

from functools import lru_cache

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.evidence import Estimate, Evidence
from aromatwin.control.lattice import onto_simplex
from aromatwin.control.moves import FreeLimits, Move, MoveLimits
from aromatwin.control.strategies.signal.aim import Aim
from aromatwin.control.strategies.signal.exploration import least_tried
from aromatwin.control.strategies.signal.fit import Fit, fit_evidence
from aromatwin.control.strategies.signal.frame import Frame
from aromatwin.control.strategies.signal.routing import route
from aromatwin.control.strategies.signal.steering import steer
from aromatwin.control.strategies.signal.summary import summarise
from aromatwin.control.strategies.signal.table import free_liquids
from aromatwin.control.strategies.signal.traces import magnified
from aromatwin.control.strategies.signal.verdict import RENEWED, Judgement, judge, muddled, vague_trace
from aromatwin.control.strategies.threads import on_one_thread

MOST_LEFT = 0.35
"""Of the way to the recipe, after a move towards it."""
EXPLORING_PRICE = 8.0
APPROACHING_PRICE = 2.5
CHECKING_PRICE = 2.0
CONFIRMING_PRICE = 0.7
"""Of liquid: the less exact a move need be, the more it pays to save."""


@on_one_thread
def choose(evidence: Evidence, pot_ml: Array, limits: MoveLimits, rng: np.random.Generator) -> Move:
    frame, aim = _aim(evidence)
    return steer(frame, pot_ml, aim, limits)


@on_one_thread
def choose_freely(evidence: Evidence, pot_ml: Array, limits: FreeLimits, rng: np.random.Generator) -> Move:
    frame, aim = _aim(evidence)
    return route(frame, pot_ml, aim, limits)


@on_one_thread
def estimate(evidence: Evidence) -> Estimate:
    if (found := _judged(evidence)) is None:
        frame, aim = _aim(evidence)
        return Estimate(frame.true(aim.wanted), intervals=np.tile([0.0, 1.0], (evidence.liquids, 1)))
    return summarise(*found)


@lru_cache(maxsize=1)
def _judged(evidence: Evidence) -> tuple[Fit, Judgement] | None:
    """Cached, as the estimate and the move both need it."""
    if not evidence.targets:
        raise ValueError("The signal strategy needs a reading of the target.")
    return None if (fit := fit_evidence(evidence)) is None else (fit, judge(fit))


def _aim(evidence: Evidence) -> tuple[Frame, Aim]:
    if (found := _judged(evidence)) is None:
        liquids = len(free_liquids(evidence))
        return Frame(evidence, np.ones(liquids)), Aim(np.full(liquids, 1 / liquids))
    fit, judgement = found
    goal, posterior = judgement.goal, fit.posterior
    # The pot is booked as the pumps were told, so a pump that gives too much is asked for less.
    goal = magnified(goal, np.exp(-fit.response.biases.clip(-0.7, 0.7)))
    if judgement.aim == "check":
        return fit.frame, Aim(goal, price=CHECKING_PRICE)
    if judgement.aim == "confirm":
        sensitivity = fit.agreement.sensitivity if fit.agreement.arrived.sum() > 3 else None
        most_kept = np.exp(-RENEWED * (3 if muddled(fit) else 1)) if fit.table.pumped.any() else 1.0
        return fit.frame, Aim(
            goal, CONFIRMING_PRICE, most_kept, bool(fit.agreement.agrees[-1]), vague_trace(fit), sensitivity
        )
    if judgement.aim == "approach":
        variance = float(posterior.covariance.trace())
        return fit.frame, Aim(goal, APPROACHING_PRICE, variance=variance, most_left=MOST_LEFT)
    tried = fit.response.blends
    aside = np.multiply.outer([-0.3, -0.15, 0.15, 0.3], least_tried(tried))
    richer = np.multiply.outer([0.2, 0.5], np.eye(len(goal)) - goal).reshape(-1, len(goal))
    detours = onto_simplex(goal + np.vstack([aside, richer]))
    return fit.frame, Aim(
        goal, EXPLORING_PRICE, detours=detours, tried=tried, variance=float(posterior.covariance.trace())
    )
