"""A search that trusts only the readings around the one most like the target.

A response that bends sharply, as where a second phase appears, can lead the model far from the target and keep it
there. It is then no ground for blaming the liquids that the model's recipe does not match.
"""

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.common.contrasts import plane_of
from aromatwin.control.lattice import onto_simplex
from aromatwin.control.strategies.signal.fit import Fit

NEARER = 0.75
ELSEWHERE = 0.3
"""A blend refutes the recipe if it reads within this share of the recipe's distance from the target, and lies this
far from it."""
EDGE = 0.01
"""Distances are in the roots of the shares plus this, as a response is steepest where a liquid first appears."""
REACH = 0.2
LEAST_STEP = 0.03
"""In those roots."""


def beside_nearest(fit: Fit) -> Array | None:
    """A step from the blend that reads most like the target, if that refutes the recipe and the step is new."""
    components, blends, recipe = fit.response.components, fit.response.blends, fit.agreement.anchored
    columns = np.hstack([components.scores[:-1].T, components.rest])
    gaps = columns[: len(blends)] - columns[-1]
    today = (fit.table.days == 0)[: len(blends)]
    unlike, apart = np.linalg.norm(gaps, axis=1), np.linalg.norm(blends - recipe, axis=1)
    best = int(np.where(today, unlike, np.inf).argmin())
    if apart[best] < ELSEWHERE or unlike[best] > NEARER * unlike[apart.argmin()]:
        return None
    roots, plane = np.sqrt(blends + EDGE), plane_of(len(recipe))
    offsets = roots - roots[best]
    weights = today / (np.linalg.norm(offsets, axis=1) + REACH / 2) ** 2
    slopes = np.linalg.lstsq(offsets * weights[:, None], (gaps - gaps[best]) * weights[:, None])[0]
    along = np.linalg.qr(plane / roots[best][:, None]).Q
    seen = along.T @ slopes
    stiffness = seen @ seen.T
    for damping in np.geomspace(1e-4, 10, 16) * stiffness.trace():
        step = -along @ np.linalg.solve(stiffness + damping * np.eye(len(seen)), seen @ gaps[best])
        if np.linalg.norm(step) <= REACH:
            break
    goal = onto_simplex((roots[best] + step).clip(0) ** 2 - EDGE)
    return goal if np.linalg.norm(roots - np.sqrt(goal + EDGE), axis=1).min() > LEAST_STEP else None
