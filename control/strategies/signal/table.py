"""The evidence as arrays, less what cannot be used."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.arrays import Array, Indices, Mask
from aromatwin.control.evidence import Evidence, Reading
from aromatwin.control.strategies.signal.curves import curves_of
from aromatwin.control.strategies.signal.settling import unsettled

MOST_SAMPLES = 160
"""The fit takes the cube of the readings in time, so longer histories are thinned."""
MOST_TARGETS = 12
UNMOVED = 0.004
"""Two readings this close, evaporation aside, are of one batch."""
OVERFLOW = 1000.0
READING_WORTH = 2.0
"""A share of the readings is worth this many times the same share of the features."""
SAME_BLEND = 0.02
"""Blends this close serve as one reference on two days."""


@dataclass(frozen=True, eq=False)
class Table:
    """A row per reading: the blends, oldest first, and then the targets. Held liquids are left out."""

    values: Array
    """Rows x channels x features; zero in features that are not used."""
    is_target: Mask
    compositions: Array
    evaporated: Array
    pumped: Array
    stroke_var_ml2: Array
    """Rows x liquids: the variance that errors of single strokes have left in the pot."""
    by_bias_ml: Array
    """Rows x liquids x pumps."""
    readings: NDArray[np.object_]
    """Each row's `Reading`."""
    per_ml: Array
    """Rows x liquids: the share of the blend that one more mL of each liquid would be."""
    turnover: Array
    under_gas_s: Array
    hours: Array
    """Since the first reading of that row's day."""
    days: NDArray[np.int64]
    log_fill: Array
    conditions: Array
    """Rows x conditions, each standardised, and measured from the target's last reading."""
    unsettled: Array
    """How far each steady level was still on its way, from 0 to 1."""
    in_pot: Mask
    current: Mask
    """Marks the readings of the pot that were taken for this target."""
    is_latest: Mask
    """Marks the last reading of a blend, unless that was of no use."""
    noise_sd: Array | None = None
    """Channels x features: a first guess, where the values are curves."""
    timing: Array | None = None
    """Directions x channels x features in which the valve's timing moves a curve."""

    @property
    def liquids(self) -> int:
        return int(self.compositions.shape[1])

    @cached_property
    def blends(self) -> int:
        return int((~self.is_target).sum())

    @cached_property
    def used(self) -> Mask:
        return np.asarray(self.values.any(axis=0))

    @cached_property
    def known_blends(self) -> Indices:
        """Today's rows that were mixed by hand, and so bear witness to the pumps."""
        return np.flatnonzero(~self.is_target & ~self.in_pot & (self.days == 0))

    @cached_property
    def same_batch(self) -> Array:
        """Rows x rows: near 1 for readings of one sample, or of a pot that was not dosed in between."""
        mixed = self.compositions - self.evaporated
        products = mixed @ mixed.T
        squared = np.diag(products)[:, None] + np.diag(products) - 2 * products
        return np.asarray(np.exp(-squared / UNMOVED**2))

    @cached_property
    def retained(self) -> Array:
        """Rows x rows: the share of the pot at the column's reading that is still there at the row's."""
        later = np.tril(np.outer(self.in_pot, self.in_pot))
        return np.asarray(later * np.exp(np.minimum(self.turnover - self.turnover[:, None], 0.0)))

    def rows(self, keep: Mask) -> "Table":
        by_row = (field.name for field in fields(self) if field.default is not None)
        return replace(self, **{name: getattr(self, name)[keep] for name in by_row})


def tabulate(evidence: Evidence) -> Table:
    blends = _thinned_blends(evidence)
    readings = (*blends, *_thinned(evidence.targets, MOST_TARGETS))
    earlier = set(evidence.blends[: evidence.first_blend])
    nothing, usual_ml = np.zeros(evidence.liquids), evidence.usual_ml

    def by_liquid(name: str) -> Array:
        return np.array([nothing if (value := getattr(each, name)) is None else value for each in readings])

    days = np.array([reading.day for reading in readings])
    at_s = np.array([reading.at_s for reading in readings], dtype=float)
    for day in set(days.tolist()):
        at_s[days == day] -= at_s[days == day].min()
    volumes_ml = np.array([reading.volume_ml or usual_ml or 1.0 for reading in readings])
    compositions, evaporated = by_liquid("composition"), by_liquid("evaporated")
    for row, reading in enumerate(blends):
        if reading.under_gas_s:
            change = evaporation(evidence, compositions[row], reading.under_gas_s)
            compositions[row], evaporated[row] = compositions[row] + change, evaporated[row] + change
    free, unbiased = free_liquids(evidence), np.outer(nothing, nothing)
    share = np.maximum(compositions[:, free].sum(axis=1, keepdims=True), 1e-9)
    recordings = [reading.recording for reading in readings if reading.recording]
    curves = curves_of(recordings, recordings[-1]) if len(recordings) == len(readings) else None
    steady = len(recordings) == len(readings) and readings[0].features.shape[1] == 1
    table = Table(
        curves.values if curves else np.array([reading.features for reading in readings], dtype=float),
        np.arange(len(readings)) >= len(blends),
        compositions[:, free] / share,
        evaporated[:, free] / share,
        by_liquid("pumped")[:, free] / share,
        by_liquid("strokes")[:, free] * evidence.stroke_error_ml**2,
        np.array([unbiased if each.by_bias_ml is None else each.by_bias_ml for each in readings])[:, free][
            :, :, free
        ],
        np.array(readings, dtype=object),
        np.ones(len(free)) / (volumes_ml[:, None] * share),
        np.array([reading.turnover for reading in readings]),
        np.array([reading.under_gas_s for reading in readings]),
        at_s / 3600,
        days,
        np.log(volumes_ml / (usual_ml or volumes_ml)),
        _conditions(readings),
        unsettled(recordings) if steady else np.zeros(len(readings)),
        np.array([reading.in_pot for reading in readings]),
        np.array([reading.in_pot and reading not in earlier for reading in readings]),
        np.arange(len(readings)) == len(blends) - 1,
        curves.noise_sd if curves else None,
        curves.timing if curves else None,
    )
    return _tied_to_today(_complete(table))


def free_liquids(evidence: Evidence) -> Indices:
    return np.array([liquid for liquid in range(evidence.liquids) if liquid not in evidence.held])


def evaporation(evidence: Evidence, composition: Array, under_gas_s: float) -> Array:
    """How the composition of a sample changes in that time."""
    if not (evidence.loss_per_s and evidence.usual_ml and under_gas_s):
        return np.zeros_like(composition)
    left = composition * np.exp(
        -np.minimum(evidence.loss_per_s(composition * evidence.usual_ml) * under_gas_s, 9)
    )
    return np.asarray(left / left.sum() - composition)


def _thinned_blends(evidence: Evidence) -> Sequence[Reading]:
    """A pot that the pumps steer soon hovers at the recipe, where further readings add little."""
    steered = [reading for reading in evidence.blends if reading.steered]
    most, earlier = 4 * evidence.liquids + 12, set(evidence.blends[: evidence.first_blend])
    current = _thinned([reading for reading in steered if reading not in earlier], most)
    dropped = (
        set(steered) - set(current) - _far_apart([reading for reading in steered if reading in earlier], most)
    )
    return _thinned([reading for reading in evidence.blends if reading not in dropped], MOST_SAMPLES)


def _far_apart(readings: Sequence[Reading], most: int) -> set[Reading]:
    """The last, and then each time the blend that is farthest from those chosen."""
    blends, apart = (
        np.array([reading.composition for reading in readings]),
        np.arange(1.0, len(readings) + 1) + 1,
    )
    chosen = set()
    for _ in range(min(most, len(readings))):
        chosen.add(readings[row := int(apart.argmax())])
        apart = np.minimum(apart, np.linalg.norm(blends - blends[row], axis=1))
    return chosen


def _thinned(readings: Sequence[Reading], most: int) -> Sequence[Reading]:
    """The first and the last two fifths, and an even spread between."""
    if len(readings) <= most:
        return readings
    end = 2 * most // 5
    between = np.linspace(end, len(readings) - end - 1, most - 2 * end).round().astype(int)
    return [*readings[:end], *(readings[row] for row in between), *readings[-end:]]


def _conditions(readings: Sequence[Reading]) -> Array:
    """Those that vary. A reading without one counts as usual."""
    names = sorted({name for reading in readings for name in reading.conditions})
    if not names:
        return np.zeros((len(readings), 0))
    logged = np.array([[reading.conditions.get(name, np.nan) for name in names] for reading in readings])
    offsets = np.nan_to_num(logged - np.nanmean(logged, axis=0))
    varies = offsets.std(axis=0) > 1e-9 * np.nanmax(np.abs(logged), axis=0)
    return np.asarray((offsets - offsets[-1])[:, varies] / offsets[:, varies].std(axis=0))


def _complete(table: Table) -> Table:
    """A block with no gap and no stuck feature. A gap costs its feature or its reading, whichever has more."""
    missing = ~np.isfinite(table.values).reshape(len(table.values), -1)
    rows, features = np.ones(len(missing), dtype=bool), np.ones(missing.shape[1], dtype=bool)
    while (gaps := missing & rows[:, None] & features).any():
        of_its_kind = np.where(
            table.is_target, (rows & table.is_target).sum(), (rows & ~table.is_target).sum()
        )
        by_row, by_feature = (
            gaps.sum(axis=1) / features.sum() * (of_its_kind > 1),
            gaps.sum(axis=0) / rows.sum(),
        )
        if by_row.max() > READING_WORTH * by_feature.max():
            rows[by_row.argmax()] = False
        else:
            features &= np.any(missing != missing[:, [by_feature.argmax()]], axis=0)
    table = table.rows(rows)
    values = np.where(np.isfinite(table.values).all(axis=0), table.values, 0.0)
    # A logger's mark for overflow stays wild when cut down to this, and no longer swamps the arithmetic.
    usual = np.sort(np.abs(values), axis=0)[-3:][0]
    values = np.where(usual > 0, np.clip(values, -OVERFLOW * usual, OVERFLOW * usual), values)
    varies = (values != values[0]).any(axis=0)
    return replace(table, values=values * varies)


def _tied_to_today(table: Table) -> Table:
    """Undo each channel's change of gain since another day, where some blend was read on both."""
    values = table.values.copy()
    for day in set(table.days.tolist()) - {0}:
        then, now = references(table, day)
        if len(then):
            before, after = (np.linalg.norm(values[rows].mean(axis=0), axis=1) for rows in (then, now))
            gain = np.divide(after, before, out=np.ones_like(after), where=before > 0)
            # A channel that the reference hardly moves says nothing about its own gain.
            values[table.days == day] *= np.clip(gain, np.median(gain) / 2, np.median(gain) * 2)[:, None]
    return replace(table, values=values)


def references(table: Table, day: int) -> tuple[Indices, Indices]:
    """Pairs of rows that hold one blend, on `day` and today."""
    then, now = (np.flatnonzero((table.days == which) & ~table.is_target) for which in (day, 0))
    apart = np.linalg.norm(table.compositions[then, None] - table.compositions[now], axis=2)
    first, second = np.nonzero(apart < SAME_BLEND)
    return then[first], now[second]
