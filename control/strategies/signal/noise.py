"""What the sensor adds to the signal: noise, drift, steps and wild readings, all learnt from the readings."""

from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Array, Mask
from aromatwin.control.strategies.signal import kernels
from aromatwin.control.strategies.signal.parts import Parts, split
from aromatwin.control.strategies.signal.table import Table
from aromatwin.control.strategies.signal.variances import chances_of, evidence_gain, mackay_factor, median

MOST_ROUNDS = 12
SETTLED = 0.3
"""The fit ends once no variance changes by more than this share in a round."""
GUESSES = np.array(
    [
        [0.010, 0.002, 0.015, 0.008, 0.002, 0.20, 0.10, 0.05, 0.03],
        [0.007, 0.001, 0.005, 0.004, 0.001, 0.05, 0.002, 0.05, 0.02],
        [0.005, 0.0005, 0.001, 0.0005, 0.0002, 0.02, 0.001, 0.001, 0.01],
    ]
)
"""Where the fit starts, as shares of the signal. The rows are strength, pattern and shape. The columns are
per reading; per batch; an hour's steady drift, bending drift and random walk; between days; per e-fold
of the pot's volume; of the least settled level; and per standard deviation of a logged condition."""
SIGNAL_GUESSES = np.array([1.0, 0.5, 0.5, 1e-3, 1e-3, 1e-5])
"""Per unit variance of slope: the four kernels over blends, an earlier run's difference, and the target's ageing."""
GUESS_SD = 2.5
"""Of the logarithm of a variance: a guess may well be out by a factor of ten."""
FEATURE_SD = 0.7
KIND_SD = 1.5
"""Likewise for one feature beside the others, and for all features of one kind."""
TRENDS = 4
LEAST_TREND = 3.0
"""The first orders of a curve hold what is left of the last reading, and get at least this much noise."""
TAIL = 8.0
QUIETEST = 1e-3
"""Noise is never taken to be less than this share of its first guess."""
ROUNDING = 1e-13
"""Keeps a covariance invertible however far apart its sizes are."""
WILD = 30.0
STEP = 6.0
"""A reading, or a step between two, gets a variance of its own if it is this many times as surprising as usual."""
LEAST_GAIN = 8.0
"""And if that gains this much log likelihood."""
USUAL_STEP = 0.04
STEP_ODDS = 0.2
"""Of each channel's gain; and of one in the whole run."""
STRONGEST = 5.0
"""In units of one reading's whole noise."""
CONTRADICTION = 0.12
"""Two readings of the target contradict each other if most features differ by more than this share."""


@dataclass(frozen=True, eq=False)
class Noise:
    parts: Parts
    dimensions: Array
    """How many independent columns each part has."""
    covariances: Array
    """3 x rows x rows: of the noise and drift in one column of each part."""
    by_conditions: Array
    """Likewise of what the logged conditions do."""
    jitter: Array
    """Each part's variance between fresh samples of one blend, drift aside."""
    inflation: Array
    """By row: how many times its usual noise variance that reading is given."""
    wild: Mask


def fit_noise(table: Table) -> Noise:
    """Restricted maximum likelihood, pooled over each part's columns, with the target's recipe left free."""
    used, rows = table.used, len(table.values)
    live, (size, contrast) = used.any(axis=1), _sizes(table)
    timing = None if table.timing is None else table.timing * used
    shape_columns = used.sum() - live.sum()
    if timing is not None and shape_columns < 3 * len(timing):
        timing = None
    dimensions = np.array(
        [1, live.sum() - 1, shape_columns - (0 if timing is None else len(timing))], dtype=float
    )
    # Not the mean of the target's readings, as one of them may be wild.
    oddness = (np.abs(table.values - median(table.values[table.is_target].T).T) / size).sum(axis=(1, 2))
    level = table.values[::-1][np.where(table.is_target, oddness, np.inf)[::-1].argmin()]
    gaps = table.values - level
    weighting = _Weighting(np.ones(len(size)), np.ones(size.shape[1]), np.ones(size.shape))
    parts = split(gaps, level, size, weighting.levels, timing)
    loudness = _loudness(table.values / size, level / size)
    disturbances = disturbance_kernels(table) * np.outer(loudness, loudness)
    basis = np.concatenate([disturbances, _signal_kernels(table)]).reshape(-1, rows * rows)
    guess, least = _guesses(table, parts, dimensions, contrast)
    patterns, free = _patterns(table), _contrasts(table)
    allowed = np.ones((3, patterns.shape[1]), dtype=bool)
    allowed[1:, :rows] = ~_like_some_blend(table, parts)
    to_slopes = _to_slopes(table, dimensions[1])
    sizes, events, steps = guess, np.zeros((3, patterns.shape[1])), np.zeros(3)
    faint, step_var = 0 * events, guess[1, 0] * (USUAL_STEP / GUESSES[1, 0]) ** 2
    for _ in range(MOST_ROUNDS if free.size else 0):
        covariance = (sizes @ basis).reshape(3, rows, rows) + (
            (events + faint)[:, None] * patterns
        ) @ patterns.T
        covariance += ROUNDING * covariance.max(axis=(1, 2), keepdims=True) * np.eye(rows)
        precision = free @ np.linalg.inv(free.T @ covariance @ free) @ free.T
        columns = (*parts.columns[:2], _capped(parts.columns[2], sizes[2, 0] * dimensions[2]))
        weights = [inverse @ part for inverse, part in zip(precision, columns, strict=True)]
        outer = np.array([weight @ weight.T for weight in weights])
        of_sensor = outer.copy()
        if to_slopes is not None:
            along = np.linalg.qr((to_slopes @ columns[1][: table.blends]).T).Q
            unlike = weights[1] - weights[1] @ along @ along.T
            of_sensor[1] = unlike @ unlike.T * dimensions[1] / (dimensions[1] - len(to_slopes))
        if not dimensions[2] and table.pumped.any():
            faint[1, rows:] = _faint_steps(
                faint[1, rows:], patterns[:, rows:], outer[1], precision[1], dimensions[1], step_var
            )
        before, allowed[:, rows:] = events, steps[:, None] <= 1
        events = _events(events, patterns, of_sensor, precision, dimensions, table.is_target, allowed)
        # A sensor that steps again and again is only scattering, as it does between samples mixed by hand.
        steps += ((events > 0) & (before == 0))[:, rows:].any(axis=1) * (0.3 if table.pumped.any() else 1.0)
        events[steps > 1, rows:] = 0
        if (events > 10 * before).any():
            continue  # Learn nothing from a round in which a wild reading still counted in full.
        quadratic, trace = (sizes * (matrix.reshape(3, -1) @ basis.T) for matrix in (outer, precision))
        by_level, by_feature = (sizes[k, 0] * (loudness**2 @ (weights[k] * weights[k])) for k in (1, 2))
        weighting = _reweighted(
            weighting, table, parts, by_level, by_feature.reshape(size.shape), trace[:, 0]
        )
        parts = split(gaps, level, size * np.sqrt(weighting.features), weighting.levels, timing)
        change = mackay_factor(sizes, quadratic, trace * dimensions[:, None], guess, GUESS_SD)
        old_sizes, sizes = sizes, np.maximum(sizes * change, least)
        if np.abs(np.log(sizes / old_sizes)[:, : len(disturbances)]).max() < SETTLED:
            break
    covariances = kernels.mixed(sizes[:, : len(disturbances) - 1], disturbances[:-1])
    covariances += ((events + faint)[:, None] * patterns) @ patterns.T
    spikes = (events[:, :rows] / sizes[:, :1]).max(axis=0)
    return Noise(
        parts,
        dimensions,
        covariances,
        sizes[:, len(disturbances) - 1, None, None] * disturbances[-1],
        sizes[:, :2].sum(axis=1),
        loudness**2 + spikes,
        spikes > WILD / 3,
    )


def contradicts_itself(table: Table) -> bool:
    """Whether the target has just two readings, of which one must be wild. A third would outvote it."""
    if table.is_target.sum() != 2 or table.days[-1] != table.days[-2]:
        return False
    one, other = table.values[-2:]
    if table.noise_sd is None:
        return bool(median((np.abs(one - other) / _sizes(table)[0])[table.used]) > CONTRADICTION)
    apart, size = (
        np.linalg.norm(curve[table.used.any(axis=1)], axis=1) for curve in (one - other, one + other)
    )
    return bool(median(2 * apart / np.maximum(size, 1e-300)) > CONTRADICTION)


def disturbance_kernels(table: Table) -> Array:
    """A covariance over the rows for each column of `GUESSES`."""
    hours, same_day = table.hours, table.days[:, None] == table.days
    earlier, later = np.minimum.outer(hours, hours), np.maximum.outer(hours, hours)
    conditions = table.conditions @ table.conditions.T
    return np.array(
        [
            np.eye(len(hours)),
            table.same_batch,
            np.outer(hours, hours) * same_day,
            earlier**2 * (later / 2 - earlier / 6) * same_day,
            earlier * same_day,
            same_day * (table.days != 0),
            np.outer(table.log_fill, table.log_fill),
            np.outer(table.unsettled, table.unsettled),
            conditions + 0.005 * conditions**2,
        ]
    )


def earlier_runs(table: Table) -> Array:
    """Rows x rows: 1 for two blends of one other day on which the target was not read."""
    apart = (table.days != 0) & (table.days[:, None] != table.days[table.is_target]).all(axis=1)
    return np.asarray((table.days[:, None] == table.days) * apart * 1.0)


def ageing(table: Table) -> Array:
    """Rows x rows: the target's samples evaporate, so its readings differ as those of two blends do."""
    age = table.is_target * (table.under_gas_s - table.under_gas_s[table.is_target].mean()) / 100
    return np.outer(age, age)


@dataclass(frozen=True, eq=False)
class _Weighting:
    """Noise variances beside each other. What they have in common is learnt apart."""

    levels: Array
    kinds: Array
    own: Array
    """Channels x features; one value for all features of a curve's channel."""

    @property
    def features(self) -> Array:
        return np.asarray(self.kinds * self.own)


def _reweighted(
    old: _Weighting, table: Table, parts: Parts, by_level: Array, by_feature: Array, freedom: Array
) -> _Weighting:
    live, shares = table.used.any(axis=1), freedom[2] * (1 - parts.along**2) * table.used
    levels = _balanced(old.levels, by_level, freedom[1] * (1 - parts.across**2) * live, FEATURE_SD)
    kinds = _balanced(old.kinds, by_feature.sum(axis=0), shares.sum(axis=0), KIND_SD)
    if table.noise_sd is not None:
        # Readings of the pot all follow the last after the same pause, so they do not show what another leaves.
        kinds[:TRENDS] = np.maximum(kinds[:TRENDS], LEAST_TREND)
    by_feature = by_feature * (old.kinds / kinds)
    if table.noise_sd is None:
        return _Weighting(levels, kinds, _balanced(old.own, by_feature, shares, FEATURE_SD))
    by_channel = _balanced(old.own[:, 0], by_feature.sum(axis=1), shares.sum(axis=1), KIND_SD)
    return _Weighting(levels, kinds, by_channel[:, None])


def _balanced(variances: Array, quadratic: Array, freedom: Array, prior_sd: float) -> Array:
    if (counts := freedom > 1e-9).sum() < 2:
        return variances
    # The median of a chi-squared lies below its mean (Wilson and Hilferty).
    common = median(quadratic[counts] / freedom[counts]) / (1 - 2 / (9 * max(freedom.max(), 1.0))) ** 3
    # A heavy-tailed prior: most columns are alike, and a dead one is nothing like them.
    spread = np.sqrt(prior_sd**2 + np.log(variances) ** 2 / TAIL)
    change = mackay_factor(variances, quadratic / np.maximum(common, 1e-12), freedom, 1.0, spread)
    return np.maximum(variances * change, QUIETEST)


def _signal_kernels(table: Table) -> Array:
    is_blend = ~table.is_target
    signals = kernels.over_blends(table.compositions, table.compositions) * np.outer(is_blend, is_blend)
    return np.concatenate([signals, [earlier_runs(table) * (signals[0] + signals[2]), ageing(table)]])


def _guesses(table: Table, parts: Parts, dimensions: Array, contrast: float) -> tuple[Array, Array]:
    """Parts x kernels: the prior variances, and the least that keep the covariance invertible."""
    blends = table.blends
    noise = (GUESSES * contrast) ** 2 * np.array(
        [[parts.per_gain**2], [parts.per_gain**2 / dimensions[:2].sum()], [1.0]]
    )
    spread = median(np.array([(columns[:blends] ** 2).sum(axis=1) for columns in parts.columns]))
    slope_var = spread / np.maximum(dimensions, 1) / kernels.breadth(table.compositions[:blends])
    guess = np.hstack([noise, np.outer(slope_var + 10 * noise[:, 0], SIGNAL_GUESSES)])
    least = guess * QUIETEST**2
    least[:, 0] = np.maximum(least[:, 0], 1e-10 * slope_var)
    return np.maximum(guess, least), least


def _patterns(table: Table) -> Array:
    """Rows x patterns: each reading alone, then for each of today's readings but the first, it and all later."""
    today = table.days == 0
    steps = (table.hours[:, None] >= np.unique(table.hours[today])[1:]) & today[:, None]
    return np.hstack([np.eye(len(today)), steps])


def _along(patterns: Array, variances: Array, outer: Array, precision: Array) -> tuple[Array, Array]:
    """By pattern: the readings' squared score along it, and its expectation, had it no variance of its own."""
    quadratic, expected = (((matrix @ patterns) * patterns).sum(axis=-2) for matrix in (outer, precision))
    left = np.maximum(1 - variances * expected, 1e-9)
    return quadratic / left**2, np.maximum(expected / left, 0.0)


def _events(
    events: Array,
    patterns: Array,
    outer: Array,
    precision: Array,
    dimensions: Array,
    is_target: Mask,
    allowed: Mask,
) -> Array:
    """Parts x patterns: the variances of wild readings and steps. Each part gains at most one cause a round."""
    rows = len(patterns)
    quadratic, expected = _along(patterns, events, outer, precision)
    expected = np.where(expected > 1e-9 * expected.max(axis=1, keepdims=True), expected, np.inf)
    ratio = quadratic / np.maximum(dimensions, 1)[:, None] / expected
    surprise = ratio / np.maximum(median(ratio[:, :rows]), 1.0)[:, None]
    gain = evidence_gain(surprise, dimensions[:, None])
    likely = (gain > LEAST_GAIN) & (surprise > np.where(np.arange(ratio.shape[1]) < rows, WILD, STEP))
    fresh = np.where(likely & allowed & (events == 0), gain, 0.0)
    # Where the readings leave the time of a step open, each candidate gets it. A step beats a wild reading
    # of the target that fits no better: the target is read again when a step is feared.
    chosen = (fresh > 0) & (fresh >= 0.9 * fresh.max(axis=1, keepdims=True))
    chosen[:, :rows] &= ~(is_target & chosen[:, rows:].any(axis=1, keepdims=True))
    chosen[:, rows:] &= ~chosen[:, :rows].any(axis=1, keepdims=True)
    wanted = np.maximum(ratio - 1, 0) / expected
    return np.where(
        chosen, wanted, np.where(events > 0, np.sqrt(events * np.maximum(wanted, events / 4)), 0.0)
    )


def _faint_steps(
    old: Array, steps: Array, outer: Array, precision: Array, columns: float, step_var: float
) -> Array:
    """By step: its chance times its variance. A few steady levels seldom prove one, yet it would move the recipe."""
    quadratic, expected = _along(steps, old, outer, precision)
    shrunk = step_var / (1 + step_var * expected)
    log_odds = (quadratic * shrunk - columns * np.log1p(step_var * expected)) / 2
    chances = chances_of(log_odds + np.log(STEP_ODDS / max(len(old), 1)))
    return np.asarray((old + chances * (shrunk + shrunk**2 * quadratic / max(columns, 1.0))) / 2)


def _like_some_blend(table: Table, parts: Parts) -> Mask:
    """Rows that bear on the pumps and read as some blend would. If they surprise, that is evidence, and not wild."""
    if not table.pumped.any():
        return np.zeros(len(table.values), dtype=bool)
    columns = np.hstack(parts.columns[1:])
    products = columns @ columns.T
    # What is left of each row once the others have explained what they can.
    usual = median(products.diagonal())
    ridge = 1e-5 * usual + 1e-12 * (products.trace() + 1)
    left = 1 / np.linalg.inv(products + ridge * np.eye(len(products))).diagonal()
    return np.asarray(~table.is_target & (left < np.maximum(10 * median(left), 0.02 * usual)))


def _to_slopes(table: Table, columns: float) -> Array | None:
    """From the blends' rows to the directions in which a change of blend moves them.

    What lies along those may be a pump's error, so a step in gain must show in the others, if there are enough.
    """
    if not table.pumped.any() or columns < 2 * table.liquids or table.blends < table.liquids + 1:
        return None
    blends = table.compositions[: table.blends]
    return np.asarray(
        np.linalg.svd(blends - blends.mean(axis=0), full_matrices=False).U.T[: table.liquids - 1]
    )


def _capped(columns: Array, noise_power: float) -> Array:
    """Scale down the directions that hold most signal, where the model's slightest error would pass for noise."""
    if not noise_power or np.vdot(columns, columns) < (most := STRONGEST**2 * noise_power):
        return columns
    power, vectors = np.linalg.eigh(columns @ columns.T)
    return np.asarray(vectors / np.sqrt(np.maximum(power / most, 1.0)) @ vectors.T @ columns)


def _loudness(values: Array, level: Array) -> Array:
    """By row: a reading far larger than the target's has noise to match."""
    whole = float(np.linalg.norm(level))
    return (
        np.maximum(np.linalg.norm(values, axis=(1, 2)) / (1.5 * whole), 1.0)
        if whole
        else np.ones(len(values))
    )


def _sizes(table: Table) -> tuple[Array, float]:
    """How large each feature is, and how much of that size is signal rather than a fixed offset."""
    used, values = table.used, np.abs(table.values)
    if table.noise_sd is not None:
        return np.where(used & (table.noise_sd > 0), table.noise_sd / GUESSES[2, 0], 1.0), 1.0
    size = np.minimum(median(values.T).T, 2 * values[table.is_target].max(axis=0) + 0.01 * values.max(axis=0))
    size = np.where(size > 0, size, values.mean(axis=0))
    moved = np.ptp(table.values, axis=0)[used] / size[used]
    contrast = min(max(float(median(moved)) / 0.1, 1e-9), 1.0) if moved.any() else 1.0
    # A channel far weaker than the rest is more likely to be dead than to be precise.
    return np.where(used, size + median(size.T), 1.0), contrast


def _contrasts(table: Table) -> Array:
    """Orthonormal combinations of rows from which the blends' mean and the target's mean both cancel."""
    means = np.column_stack([table.is_target, ~table.is_target]).astype(float)
    return np.asarray(np.linalg.qr(means, mode="complete").Q[:, 2:])
