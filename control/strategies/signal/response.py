"""The array's response to composition: a Gaussian process for each of its components.

Most sensors mix nearly linearly once each liquid is given a response factor, as when volume fractions become
mole fractions. Those factors are shared by all components and learnt with them, as are the errors of the pot.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control.strategies.signal import kernels
from aromatwin.control.strategies.signal.components import Components
from aromatwin.control.strategies.signal.noise import ageing, disturbance_kernels, earlier_runs
from aromatwin.control.strategies.signal.pot_errors import Belief, PotErrors, believe
from aromatwin.control.strategies.signal.table import Table
from aromatwin.control.strategies.signal.traces import magnified
from aromatwin.control.strategies.signal.variances import mackay_factor

ROUNDS = 6
UNRELATED = 1.0
"""The guess that the components' errors are unrelated counts like this many readings, and one for every twenty."""
OVERFIT = 1.5
"""Correlations from few readings promise too much, and are widened by this times the components per reading."""
FACTOR_SD = 0.6
"""Of the logarithm of a liquid's response factor."""
LONGEST_STEP = 0.7
FREE = 1e4
"""A variance that leaves a constant to the readings."""
GUESSES, GUESS_SD, OWN_SD = np.array(
    [
        (100, 1.5, 1.0),  # a bend in each liquid alone
        (50, 1.5, 1.0),  # anything smooth
        (0.3, 2.0, 1.0),  # kinks
        (30, 3.0, 1.0),  # an earlier run's difference
        (0.3, 2.0, 1.5),  # a logged condition's effect on the response
        (1, 3.0, 2.0),  # and on the level
        (0.003, 4.0, 1.5),  # a batch
        (0.003, 4.0, 1.5),  # a reading
        (0.01, 4.0, 2.0),  # an hour's drift
        (0.01, 2.0, 1.0),  # the target's ageing
    ]
).T
"""For each kernel but the straight one: its variance, per unit of what a plane leaves or of a condition's effect;
how far its logarithm may be off; and how far that of one component may lie from the others'."""
SCATTER = slice(7, 9)
"""The batch and the reading, among all kernels."""
OF_CONDITIONS = slice(4, 6)


@dataclass(frozen=True, eq=False)
class Prediction:
    """For each component and each blend asked about, how its reading would differ from the target's."""

    gap: Array
    variance: Array
    weights: Array
    """Components x observations x blends: how much each observation counted."""


@dataclass(frozen=True, eq=False)
class Response:
    """The observations are the blends' readings, then how each earlier reading of the target differs from the last."""

    components: Components
    contrasts: Array
    """The observations, and then the target's last reading, from the table's rows."""
    scores: Array
    """Components x those."""
    blends: Array
    """As read, with the pot's errors put right."""
    factors: Array
    sizes: Array
    """Components x kernels: those over blends come first."""
    precision: Array
    with_target: Array
    """Components x (observations + 1): the covariance of each one's noise with the target's."""
    errors: PotErrors
    hidden: Array
    """The log response factors, then the pot's errors."""
    sensitivity: Array
    """Components x blends x hidden."""
    belief: Belief
    """About `hidden`."""

    @property
    def biases(self) -> Array:
        """The logarithm of what each pump delivers over what it is told to."""
        return self.hidden[len(self.factors) :][self.errors.pumps]

    @cached_property
    def correlation(self) -> Array:
        """Of the components' errors, from how each reading is missed when it is left out."""
        precision, count = self.precision[:-1], len(self.blends)
        misses = (precision @ self.scores[:-1, :-1, None])[:, :count, 0] / np.sqrt(
            precision.diagonal(axis1=1, axis2=2)[:, :count]
        )
        freedom = max(count - len(self.factors), 0)
        misses /= np.linalg.norm(misses, axis=1, keepdims=True) + 1e-300
        prior = UNRELATED + len(misses) / 20
        correlation = (freedom * misses @ misses.T + prior * np.eye(len(misses))) / (freedom + prior)
        return np.asarray(correlation * (1 + OVERFIT * min(freedom, len(misses)) / (freedom + prior)))

    def predict(self, blends: Array) -> Prediction:
        asked, count = magnified(blends, self.factors), len(self.blends)
        sizes = self.sizes[:, : kernels.KINDS]
        cross = np.repeat(self.with_target[:, :-1, None], len(blends), axis=2)
        cross[:, :count] += kernels.mixed(
            sizes, kernels.over_blends(magnified(self.blends, self.factors), asked)
        )
        weights = self.precision @ cross
        prior = sizes @ kernels.own_variance(asked) + self.with_target[:, -1:]
        variance = np.maximum(prior - (weights * cross).sum(axis=1), 1e-3 * self.components.jitter[:, None])
        return Prediction(
            (self.scores[:, None, :-1] @ weights)[:, 0] - self.scores[:, -1:], variance, weights
        )

    def slopes(self, blends: Array) -> Array:
        """Components x blends x liquids: the change as each liquid is added, per share of the blend."""
        asked, known = magnified(blends, self.factors), magnified(self.blends, self.factors)
        weights = (self.precision @ self.scores[:, :-1, None])[:, : len(known), 0]
        slopes = kernels.slopes(asked, known, self.sizes[:, : kernels.KINDS], weights)
        return _by_addition(slopes, asked, self.factors / (blends @ self.factors)[:, None])


def fit_response(table: Table, components: Components, errors: PotErrors) -> Response:
    """Gauss-Newton steps on the response factors and the pot's errors, in turn with steps on the kernels' sizes."""
    count, liquids, rows = table.blends, table.liquids, len(table.values)
    contrasts = np.eye(rows)
    contrasts[count:-1, -1] = -1
    scores = components.scores @ contrasts.T
    straight = 2 * components.slope_var + 1
    fixed = contrasts @ components.covariances @ contrasts.T + 1e-10 * straight[:, None, None] * np.eye(rows)
    whole = contrasts.sum(axis=1)
    fixed += np.outer(whole, whole) * FREE
    kinds = disturbance_kernels(table)
    others = (
        contrasts
        @ np.array([kinds[-1], kinds[1], kinds[0], kinds[2] + kinds[3] + kinds[4] / 4, ageing(table)])
        @ contrasts.T
    )
    basis = np.zeros((len(GUESSES) + 1, rows, rows))
    basis[-len(others) :] = others
    changed = np.array([earlier_runs(table), table.conditions @ table.conditions.T])[:, :count, :count]
    hidden = np.zeros(liquids + len(errors.usual_var))
    common, own = GUESSES, np.ones((len(scores), len(GUESSES)))
    units = np.tile(components.residual_var[:, None], len(GUESSES))
    units[:, OF_CONDITIONS] = components.condition_var[:, None]
    factor_prior = np.full(liquids, FACTOR_SD**-2)
    observed = scores[:, :-1, None]
    # Starting from sound pumps, a fit would put their error down to scatter or a bend, and never find it.
    witnessed = len(table.known_blends) and table.pumped.any(axis=1).sum() > 1
    for turn in range(1, (last := ROUNDS + 2 * bool(witnessed)) + 1):
        blends, shifts = errors.corrected(table.compositions[:count], hidden[liquids:])
        factors = np.exp(hidden[:liquids])
        inputs = magnified(blends, factors)
        basis[: kernels.KINDS, :count, :count] = over = kernels.over_blends(inputs, inputs)
        basis[kernels.KINDS : kernels.KINDS + 2, :count, :count] = changed * (over[0] + over[2])
        sizes = np.column_stack([straight, units * common * own])
        covariance = kernels.mixed(sizes, basis) + fixed
        precision = np.asarray(np.linalg.inv(covariance[:, :-1, :-1]), dtype=float)
        weights = precision @ observed
        slopes = kernels.slopes(inputs, inputs, sizes[:, : kernels.KINDS], weights[:, :count, 0])
        slopes = _by_addition(slopes, inputs, factors / (blends @ factors)[:, None])
        sensitivity = np.concatenate(
            [slopes * blends, (slopes.swapaxes(0, 1) @ shifts).swapaxes(0, 1)], axis=2
        )
        pulled = precision[:, :, :count] @ sensitivity
        flat = sensitivity.reshape(-1, len(hidden))
        information, pull = (
            flat.T @ pulled[:, :count].reshape(flat.shape),
            flat.T @ weights[:, :count].ravel(),
        )
        belief = believe(
            errors.distrustful if witnessed and turn < ROUNDS else errors,
            information,
            pull + information @ hidden,
            factor_prior,
            faults=count > liquids + 1,
        )
        if turn == last:
            break
        step = belief.mean - hidden
        hidden = hidden + step / max(1.0, np.abs(step[: 2 * liquids + 1]).max() / LONGEST_STEP)
        if turn >= ROUNDS:
            continue
        # The kernels need explain only what that step will not, and only where it had no freedom.
        left, flat_basis = weights - pulled @ step[:, None], basis[1:, :-1, :-1].reshape(len(GUESSES), -1)
        quadratic, trace = (
            (matrix.reshape(len(sizes), -1) @ flat_basis.T * sizes[:, 1:])[:-1]
            for matrix in (left * left.mT, precision - pulled @ belief.covariance @ pulled.mT)
        )
        change = mackay_factor(common, quadratic.sum(axis=0), trace.sum(axis=0), GUESSES, GUESS_SD)
        common = common * change
        own[:-1] *= mackay_factor(own[:-1], quadratic / change, trace, 1.0, OWN_SD)
    return Response(
        components, contrasts, scores, blends, factors, sizes, precision, covariance[:, -1], errors, hidden,
        sensitivity, belief,
    )  # fmt: skip


def _by_addition(slopes: Array, inputs: Array, weight: Array) -> Array:
    return np.asarray((slopes - (slopes * inputs).sum(axis=2, keepdims=True)) * weight)
