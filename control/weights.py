"""Judging a stroke by its weight.

A balance is coarser than a pump, so a weight that agrees with the counter changes nothing that is believed.
It only teaches what a millilitre from that pump weighs, which sharpens the check of the next stroke.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control import events as ev
from aromatwin.control.diagnosis import causes_of
from aromatwin.control.guard import Level
from aromatwin.control.plan import Plan
from aromatwin.devices.interfaces import Task
from aromatwin.devices.weighing import Weight

SIGMAS = 4.0
"""A normal error passes this once in 16,000 strokes, and 0.1 mL is still twice as much."""
SURE = 1.5
"""An alarm alone stops a run only at this many times its threshold, since a false one costs a night."""
RUN_SIGMAS = 3.8
RUN_STROKES = 12
"""A wrong bore is looked for in the sum of up to this many strokes of a pump."""
STRIKES_AMONG = 3
"""One wrong stroke may be a bubble. A second among a pump's last three stops the run."""
GAIN_WANDER = 0.0005
"""A stroke, as the room's temperature changes the liquid's density."""
REST_S = 60.0
"""The drift of the bath and the tubes is taken from rests of this length or more."""
DRIFT_G_PER_S, DRIFT_SHARE, UNKNOWN_DRIFT_G_PER_S = 0.005 / 60, 0.15, 0.05 / 60
"""Standard deviations of that drift: a least one, a share of it, and one for a rig that has hardly rested."""
AQUEOUS_G_PER_ML = 0.95
SHRINKING, SHRINKING_WITH_WATER = 0.001, 0.012
"""Standard deviations of a blend's density. Half water and half alcohol shrink by up to 3.6 %."""
LEAST_SOUNDED_ML = 0.1


def _causes(liquid: str | None, *, short: bool) -> str:
    causes = causes_of(liquid, short=short)
    if short:
        return causes
    return f"{causes}, {'a leak' if liquid is None else 'another liquid in the syringe'}, or a knock to the balance"


@dataclass(frozen=True)
class _Gain:
    """What a pump's strokes weigh, over what the densities say."""

    mean: float
    variance: float

    def after(self, stroke: ev.Weighing) -> "_Gain":
        weight = self.variance * stroke.nominal_g / (self.variance * stroke.nominal_g**2 + stroke.noise_g**2)
        return _Gain(
            self.mean + weight * (stroke.moved_g - self.mean * stroke.nominal_g),
            self.variance * (1 - weight * stroke.nominal_g) + GAIN_WANDER**2,
        )


class Weights:
    """What the journal's weighings have taught."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._gains: dict[str | None, _Gain] = {}
        self._strokes: dict[str | None, list[ev.Weighing]] = defaultdict(list)
        self._drifts_g_per_s: list[float] = []
        self._at_s = 0.0
        self.last: Weight | None = None
        """After the last stroke, if nobody has touched the rig since."""

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Delivered(weighing=ev.Weighing() as stroke):
                if self.last and (rest_s := stroke.before.at_s - self.last.at_s) >= REST_S:
                    self._drifts_g_per_s.append((stroke.before.grams - self.last.grams) / rest_s)
                self.last = stroke.after
                if not stroke.at_tip:
                    self._strokes[event.liquid].append(stroke)
                    if not stroke.problem:
                        self._gains[event.liquid] = self._gain(event.liquid).after(stroke)
            case ev.Opened() if event.at_s > self._at_s:
                self.last = None
            case ev.Delivered() | ev.Asked():
                self.last = None
            case ev.Answered() if event.request.task == Task.LOAD_SYRINGE:
                self._gains.pop(event.request.liquid, None)
                self._strokes.pop(event.request.liquid, None)
        self._at_s = event.at_s

    def judge(
        self, stroke: ev.Delivered, before: Weight, after: Weight, pot_ml: Array, level: Level
    ) -> ev.Weighing:
        """`pot_ml` and `level` are those before the stroke."""
        plan, liquid, volume_ml = self._plan, stroke.liquid, stroke.volume_ml
        assert plan.balance
        drift_g_per_s, drift_error = self._drift()
        duration_s, gain = after.at_s - before.at_s, self._gain(liquid)
        moved_g = (after.grams - before.grams - drift_g_per_s * duration_s) * (-1 if liquid is None else 1)
        g_per_ml, density_error = self._density(liquid, pot_ml)
        nominal_g = volume_ml * g_per_ml
        noise_g = math.hypot(
            plan.balance.error_g,
            plan.stroke_error_ml * g_per_ml,
            drift_error * duration_s,
            density_error * nominal_g,
        )
        g_per_ml *= gain.mean
        found_ml = max(moved_g / g_per_ml, 0.0)
        error_ml = SIGMAS * math.sqrt(noise_g**2 + gain.variance * nominal_g**2) / g_per_ml
        weighing = ev.Weighing(before, after, moved_g, nominal_g, noise_g, found_ml, error_ml)
        if stroke.purpose == "sound" and found_ml < volume_ml - error_ml:
            return self._judge_sounding(weighing, float(pot_ml.sum()), level)
        if abs(moved_g / g_per_ml - volume_ml) <= error_ml:
            return self._judge_run(weighing, liquid)
        again = any(earlier.problem for earlier in self._strokes[liquid][1 - STRIKES_AMONG :])
        short, stop = found_ml < volume_ml, again or found_ml - volume_ml > SURE * error_ml
        problem = (
            f"The balance shows {found_ml:.2f} mL where {plan.guard.name(liquid)} counted {volume_ml:.2f} mL"
            f"{', and it was off just before too' * again}. Look for {_causes(liquid, short=short)}."
        )
        return replace(weighing, problem=problem, wrong_since_s=before.at_s if stop else None)

    def _judge_run(self, last: ev.Weighing, liquid: str | None) -> ev.Weighing:
        """Strokes that each pass may still be off together."""
        moved_g = nominal_g = variance = 0.0
        passed = [stroke for stroke in self._strokes[liquid] if not stroke.problem]
        for stroke in [last, *reversed(passed[1 - RUN_STROKES :])]:
            moved_g, nominal_g = moved_g + stroke.moved_g, nominal_g + stroke.nominal_g
            variance += stroke.noise_g**2
            if abs(moved_g - nominal_g) > self._bound(liquid) * nominal_g + RUN_SIGMAS * math.sqrt(variance):
                problem = (
                    f"By the balance, {self._plan.guard.name(liquid)} has lately moved "
                    f"{100 * moved_g / nominal_g:.0f} % of what it counted. "
                    f"Look for {_causes(liquid, short=moved_g < nominal_g)}, and check the liquids' densities."
                )
                again = any(earlier.problem for earlier in self._strokes[liquid][-RUN_STROKES:])
                return replace(last, problem=problem, wrong_since_s=stroke.before.at_s if again else None)
        return last

    def _judge_sounding(self, weighing: ev.Weighing, held_ml: float, level: Level) -> ev.Weighing:
        guard, found_ml = self._plan.guard, weighing.found_ml
        seen = guard.after_look(guard.tip_ml + found_ml)
        fits = (
            level.low_ml - weighing.error_ml <= seen.high_ml
            and seen.low_ml <= level.high_ml + weighing.error_ml
        )
        if (flowed := found_ml >= LEAST_SOUNDED_ML) and fits:
            return replace(weighing, at_tip=True)
        short = found_ml < held_ml - guard.tip_ml
        problem = (
            f"Down to its tip, {guard.name(None)} took {found_ml:.2f} mL by the balance, and should have taken "
            f"about {held_ml - guard.tip_ml:.2f} mL. Look for "
            + (
                "a blocked drain, a leak, or a tip that is too high."
                if short
                else "a tip that is too low, a tube that drips, or a knock to the balance."
            )
        )
        return replace(weighing, problem=problem, wrong_since_s=0.0 if flowed else weighing.before.at_s)

    def _bound(self, liquid: str | None) -> float:
        """The most by which a sound pump's gain is off. The drain's is measured against the dosing pumps'."""
        plan = self._plan
        assert plan.balance
        other = plan.guard.bias if liquid is None else plan.balance.density_errors[plan.liquids.index(liquid)]
        return plan.guard.bias + other

    def _gain(self, liquid: str | None) -> _Gain:
        return self._gains.get(liquid) or _Gain(1.0, (self._bound(liquid) / 3) ** 2)

    def _density(self, liquid: str | None, pot_ml: Array) -> tuple[float, float]:
        """In g/mL, and the standard deviation, as a share, of the part that differs from stroke to stroke."""
        plan = self._plan
        assert plan.balance
        stated = np.array(plan.balance.g_per_ml)
        if liquid is not None:
            return float(stated[plan.liquids.index(liquid)]), 0.0
        gains = [self._gain(name) for name in plan.liquids]
        shares = (pot_ml + 1e-9) / (pot_ml + 1e-9).sum()
        aqueous = float(shares[stated >= AQUEOUS_G_PER_ML].sum())
        shrinking = SHRINKING + SHRINKING_WITH_WATER * 4 * aqueous * (1 - aqueous)
        unlearnt = float(shares**2 @ [gain.variance for gain in gains])
        return float(shares * stated @ [gain.mean for gain in gains]), math.sqrt(shrinking**2 + unlearnt)

    def _drift(self) -> tuple[float, float]:
        """In g/s, with its standard deviation. A median, since a knock during one rest must not count."""
        recent = self._drifts_g_per_s[-3:]
        drift = median(recent) if recent else 0.0
        if len(recent) < 2:
            return drift, max(UNKNOWN_DRIFT_G_PER_S, abs(drift))
        scatter = median(abs(each - drift) for each in recent)
        return drift, math.hypot(DRIFT_G_PER_S, DRIFT_SHARE * drift, scatter)
