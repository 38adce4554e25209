"""Other recipes that the readings have not ruled out.

A posterior prefers the recipe that has been read, since it predicts the target most sharply. So it misses a
direction in which the response is flat or folds back, but was only ever read from afar. Here a blend stays in
the running for as long as its prediction, however vague, allows the target's reading.
"""

from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.lattice import onto_simplex
from aromatwin.control.strategies.signal.recipe import Posterior
from aromatwin.control.strategies.signal.response import Response

APART = 0.05
"""A rival differs from the recipe by more than this in some share."""
STEPS = np.array([0.06, 0.12, 0.22, 0.35, 0.55, 0.9])
RULED_OUT = 7.0
"""A blend is ruled out once its squared surprise exceeds the recipe's by this much."""
WORTH_READING = 9.0
"""The model may be too sure of itself, so a blend is read unless it is ruled out by this much."""
INSIDE = 2.7
"""The same for the ends of a 90 % interval."""
CORRECTIONS = 2
HOPELESS = 40.0
"""A further correction is not tried where every blend is still ruled out by this much."""
MOST_RIVALS = 4


@dataclass(frozen=True, eq=False)
class Rivals:
    blends: Array
    """Rivals x liquids."""
    unread: Array
    """Blends, rivals or nearly so, near which nothing was read."""

    def farthest_unread(self, recipe: Array) -> Array | None:
        unread = self.unread
        return unread[np.abs(unread - recipe).max(axis=1).argmax()] if len(unread) else None


def spread_out(rivals: Array, recipe: Array) -> list[Array]:
    """A few that show their range: each the farthest from the recipe and from those before it."""
    chosen: list[Array] = []
    apart = np.abs(rivals - recipe).max(axis=1)
    while len(chosen) < MOST_RIVALS and apart.max(initial=0.0) > APART:
        chosen.append(rivals[apart.argmax()])
        apart = np.minimum(apart, np.abs(rivals - chosen[-1]).max(axis=1) / 2)
    return chosen


def find_rivals(response: Response, posterior: Posterior, recipe: Array) -> Rivals:
    """Push each share up and down in steps, let the others make up for it, and see what still fits."""
    liquids, covariance = len(recipe), posterior.covariance
    pushed = np.repeat(np.arange(liquids), 2 * len(STEPS))
    shares = np.clip(recipe[pushed] + np.tile(np.append(STEPS, -STEPS), liquids), 0, 1)
    distinct = (np.abs(shares - recipe[pushed]) > APART) & (np.diff(shares, prepend=-1.0) != 0)
    pushed, shares = pushed[distinct], shares[distinct]
    along = covariance[pushed] / np.maximum(covariance[pushed, pushed], 1e-18)[:, None]
    blends = _with_share(recipe + along * (shares - recipe[pushed])[:, None], pushed, shares)
    blends, surprise, variance = _corrected(response, np.vstack([blends, recipe]), np.append(pushed, 0))
    blends, excess = blends[:-1], surprise[:-1] - surprise[-1]
    # Within the posterior's own reach, a blend is no more a rival than its interval makes it.
    reach = np.sqrt(RULED_OUT * covariance.diagonal())
    beyond = (np.abs(blends - recipe) > reach + APART).any(axis=1)
    standing = excess < np.where(beyond, RULED_OUT, INSIDE)
    vague = (
        np.log(variance[:, :-1] / variance[:, -1:]).mean(axis=0) > np.log(2) if len(variance) else standing
    )
    untried = np.abs(blends[:, None] - response.blends).max(axis=2).min(axis=1) > APART / 2
    return Rivals(
        blends[standing], blends[vague & untried & (standing | (beyond & (excess < WORTH_READING)))]
    )


def _corrected(response: Response, blends: Array, pushed: np.ndarray) -> tuple[Array, Array, Array]:
    """Gauss-Newton steps towards the target's reading, each blend keeping the share that was pushed."""
    rows, liquids = np.arange(len(blends)), blends.shape[1]
    best = blends, np.full(len(blends), np.inf), np.ones((len(response.scores) - 1, len(blends)))
    for turn in range(CORRECTIONS + 1):
        predicted = response.predict(blends)
        gaps, variance = predicted.gap[:-1], predicted.variance[:-1]
        better = (surprise := (gaps**2 / variance).sum(axis=0)) < best[1]
        best = (
            np.where(better[:, None], blends, best[0]),
            np.minimum(surprise, best[1]),
            np.where(better, variance, best[2]),
        )
        hopeless = turn and best[1][:-1].min(initial=np.inf) > best[1][-1] + HOPELESS
        if turn == CORRECTIONS or liquids == 2 or hopeless:
            break
        slopes = (response.slopes(blends)[:-1] / np.sqrt(variance)[:, :, None]).transpose(1, 0, 2)
        pull = (slopes * (gaps / np.sqrt(variance)).T[:, :, None]).sum(axis=1)
        stiffness = slopes.mT @ slopes
        hard = 1e4 * stiffness.trace(axis1=1, axis2=2)[:, None] + 1e6
        fixed = (np.arange(liquids) == pushed[:, None]) | (
            (blends == 0) & (pull > pull.mean(axis=1, keepdims=True))
        )
        stiffness = stiffness + hard[:, :, None] + (hard * (fixed + 1e-11) + 10)[:, :, None] * np.eye(liquids)
        moved = blends - np.linalg.solve(stiffness, pull[:, :, None])[:, :, 0]
        blends = np.vstack([_with_share(moved, pushed, blends[rows, pushed])[:-1], blends[-1]])
    return best


def _with_share(blends: Array, pushed: np.ndarray, shares: Array) -> Array:
    """The nearest blends that have exactly these shares of the pushed liquids."""
    own = np.arange(blends.shape[1]) == pushed[:, None]
    others = onto_simplex(np.where(own, -1e3, blends), (1 - shares)[:, None])
    return np.where(own, shares[:, None], others)
