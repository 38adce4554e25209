"""Whether a fitted twin can be trusted, why, and what to measure next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from aromatwin.common.arrays import Array
from aromatwin.recordings.phrases import listed
from aromatwin.twin import draws
from aromatwin.twin.fitting.blends import MIN_REPEATS, blend_means, repeats
from aromatwin.twin.fitting.holdout import HeldOutError
from aromatwin.twin.fitting.response import Headspaces
from aromatwin.twin.fitting.source import Measurement

USEFUL, FAIR, GOOD, AS_GOOD_AS_EXACT = 0.3, 0.6, 0.75, 0.98
"""Shares of the variance between readings that predictions of held-out blends explain.

At `GOOD`, the error is half that of ignoring the blend.
"""
GOOD_RATIO = 1.5
"""Of the held-out error to the repeatability."""
MAX_WEIGHT = 25.0
"""A feature weighs as its variance between readings over that between repeats, up to this."""
SHUFFLES = 2000
NO_LUCK, UNLIKELY_LUCK = 0.002, 0.01
"""Shares of the shuffles of the blends that fit the readings as well as the true order."""
BLENDS_TO_SHUFFLE = 8
"""Fewer have too few orders, so the readings are shuffled one by one."""
IN_ORDER = 0.8
"""The squared rank correlation of the blends with time, above which drift could pass for a response."""

Word = Literal["trust", "caution", "reject"]


@dataclass(frozen=True)
class Verdict:
    word: Word
    reason: str
    next_steps: tuple[str, ...]


@dataclass(frozen=True)
class Evidence:
    explained: float
    """The share of the variance between readings that held-out predictions explain. Below 0 is worse than the mean."""
    explainable: float
    """What a perfect twin would explain, since repeats differ too."""
    chance: float
    """The share of shuffles of the blends that fit as well."""
    picked: bool
    """Whether most channels were left out. The few that remain may then fit by luck."""
    in_order: bool
    """Whether the blends changed steadily with the time of their readings."""
    repeats: int
    blends: int
    vapours: int
    worst: str
    """The blend that is predicted worst."""
    outliers: Sequence[str]
    unseen: Sequence[str]
    """Vapours that were in no blend."""

    @property
    def misfit(self) -> float:
        """The held-out error over the repeatability, with the features weighed as in `explained`."""
        return float(np.sqrt((1 - self.explained) / max(1 - self.explainable, 1e-12)))

    @property
    def too_few_blends(self) -> bool:
        return self.blends < 2 * self.vapours + 2

    @property
    def enough_blends(self) -> int:
        return max(12, 3 * self.vapours)


def gather_evidence(
    score: HeldOutError,
    features: Array,
    gas: Headspaces,
    measurements: Sequence[Measurement],
    blends: NDArray[np.intp],
    outliers: Sequence[str],
    unseen: Sequence[str],
) -> Evidence:
    """`features` is readings x the features of every channel, fitted or not."""
    varies = score.spread > 1e-9
    spread = score.spread[varies]
    noise = np.nan_to_num(score.repeatability[varies] / spread, nan=1.0) ** 2
    weights = 1 / noise.clip(1 / MAX_WEIGHT, 1)
    weights /= weights.sum()
    misses = np.nan_to_num(score.misses[:, varies] / spread) ** 2 @ weights
    # Where nothing varies, nothing is explained.
    explained = float(weights @ (1 - np.nan_to_num(score.error[varies] / spread, nan=1.0) ** 2))
    worst = int(blend_means(misses[:, None], blends).argmax())
    return Evidence(
        explained,
        float(weights @ (1 - noise)),
        _chance(features, gas.levels, blends),
        2 * score.error.size < features.shape[1],
        _in_order(gas),
        repeats(blends),
        int(blends.max()) + 1,
        gas.levels.shape[1],
        measurements[blends.tolist().index(worst)].blend_name,
        outliers,
        unseen,
    )


def _chance(features: Array, levels: Array, blends: NDArray[np.intp]) -> float:
    """A permutation test of a linear regression, which is quick enough to repeat where the twin's fit is not."""
    known = np.ma.masked_invalid(features)
    centred = (known - known.mean(axis=0)).filled(0.0)
    if blends.max() + 1 >= BLENDS_TO_SHUFFLE:
        centred, levels = blend_means(centred, blends), blend_means(levels, blends)
        centred -= centred.mean(axis=0)
    unit = centred / (np.linalg.norm(centred, axis=0) + 1e-300)
    directions, lengths, _ = np.linalg.svd(levels - levels.mean(axis=0), full_matrices=False)
    directions = directions[:, lengths > 0.02 * lengths[0]]

    def fit(shuffled: Array) -> float:
        """The log-likelihood ratio, in which a few features that fit well outweigh many that are noise."""
        return float(-np.log(1.001 - ((shuffled.T @ unit) ** 2).sum(axis=0)).sum())

    rng, true = draws.generator("shuffles"), fit(directions) - 1e-9
    return (1 + sum(fit(rng.permutation(directions)) >= true for _ in range(SHUFFLES))) / (1 + SHUFFLES)


def _in_order(gas: Headspaces) -> bool:
    """False where no times are known, since a table may have been sorted."""
    times, levels = _centred_ranks(gas.hours), np.apply_along_axis(_centred_ranks, 0, gas.levels)
    return bool(((times @ levels) ** 2).sum() > IN_ORDER * (times @ times) * (levels**2).sum())


def _centred_ranks(values: Array) -> Array:
    """Ties share their mean rank. SciPy's `rankdata` would add a fifth of a second of imports."""
    _, places, counts = np.unique(values.round(9), return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts + len(values)) / 2)[places])


def judge(evidence: Evidence) -> Verdict:
    if reason := _why_reject(evidence):
        few = f" {evidence.blends} blends may be too few to fit {evidence.vapours} vapours and check the fit."
        return Verdict("reject", reason + few * evidence.too_few_blends, tuple(_after_rejection(evidence)))
    explains = f"On blends left out of its fit, {_explains(evidence)}"
    if doubt := _why_caution(evidence):
        return Verdict("caution", f"{explains}, {doubt}.", tuple(_to_improve(evidence)))
    if evidence.repeats >= MIN_REPEATS:
        explains += f", where the scatter of repeats allows about {_percent(evidence.explainable)}"
    if evidence.too_few_blends:
        explains += f". With only {evidence.blends} blends, that holds for blends like them alone"
    enough = "Nothing more is needed. Calibrate again after a change to the sensor or the flows."
    return Verdict("trust", f"{explains}.", tuple(_to_add(evidence)) or (enough,))


def _why_reject(evidence: Evidence) -> str | None:
    explained, chance = evidence.explained, evidence.chance
    if explained <= 0.005:
        return "On blends left out of its fit, it does no better than ignoring the blend, over all features together."
    if explained < USEFUL:
        return f"On blends left out of its fit, it does little better than ignoring the blend: {_explains(evidence)}."
    # Drift can be predicted from the time alone, so even a good prediction must owe something to the blends.
    testable = evidence.picked or evidence.blends >= max(BLENDS_TO_SHUFFLE, 2 * evidence.vapours)
    limit = NO_LUCK if explained < GOOD else UNLIKELY_LUCK if testable else 1.0
    if chance > limit:
        return (
            f"Its fit may be luck: with the blends shuffled, {chance:.2%} of tries fit the readings as well. "
            f"As {_explains(evidence)}, that may be at most {limit:.1%}."
        )
    return None


def _why_caution(evidence: Evidence) -> str | None:
    explained, repeated = evidence.explained, evidence.repeats >= MIN_REPEATS
    if evidence.chance > UNLIKELY_LUCK:
        return f"but {evidence.blends} blends are too few to rule out luck"
    if evidence.unseen:
        return f"but its response to {listed(evidence.unseen)} is made up"
    if evidence.in_order:
        return "but the blends were read in order of strength, so a drifting sensor would look the same"
    if explained >= AS_GOOD_AS_EXACT:
        return None
    if not repeated and evidence.too_few_blends:
        return f"but {evidence.blends} blends without repeats are too few to be sure"
    if not repeated:
        return None if explained >= GOOD else "and without repeats it cannot tell whether the rest is noise"
    # A few repeats may agree by luck, so a good twin gets the benefit of the doubt.
    allowance = (
        float(np.sqrt(evidence.repeats / chdtri(evidence.repeats, 0.95))) if explained >= GOOD else 1.0
    )
    if evidence.misfit > GOOD_RATIO * allowance:
        return f"where the scatter of repeats would allow {_percent(evidence.explainable)}"
    return None if explained >= FAIR else "since these blends differ little more than repeats do"


def _after_rejection(evidence: Evidence) -> Iterator[str]:
    yield from _outliers(evidence)
    if evidence.too_few_blends:
        yield _more_blends(evidence)
    yield "Check that each row's blend is that of its recording, and that the carrier gas reached the sensor."
    yield (
        f"Read each pure liquid {MIN_REPEATS + 1} times, in random order. If they differ no more than their repeats, "
        "this sensor cannot tell them apart."
    )


def _to_improve(evidence: Evidence) -> Iterator[str]:
    if evidence.in_order:
        yield "Read a few of the early blends again, in random order."
    yield from _to_add(evidence)
    if evidence.repeats >= MIN_REPEATS and evidence.misfit <= GOOD_RATIO and evidence.explained < FAIR:
        yield "Read blends that lie further apart, such as the pure liquids."
    elif evidence.explained < AS_GOOD_AS_EXACT:
        yield f"Read more blends near the one that is predicted worst: {evidence.worst}."


def _to_add(evidence: Evidence) -> Iterator[str]:
    yield from _outliers(evidence)
    if evidence.unseen:
        yield f"Read blends that hold {listed(evidence.unseen)}."
    if evidence.blends < evidence.enough_blends:
        yield _more_blends(evidence)
    if evidence.repeats < MIN_REPEATS:
        yield f"Read one blend {MIN_REPEATS + 1} times, to measure the repeatability."


def _outliers(evidence: Evidence) -> Iterator[str]:
    if evidence.outliers:
        yield f"Check the blend of {listed(evidence.outliers)}, or read it again: it lies far from the rest."


def _more_blends(evidence: Evidence) -> str:
    return (
        f"Bring the different blends from {evidence.blends} to {evidence.enough_blends}, "
        "spread over the range that you care about."
    )


def _explains(evidence: Evidence) -> str:
    return f"it explains {_percent(evidence.explained)} of the variance between readings"


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.1 or share > 0.95 else f"{share:.0%}"
