"""A pump fills its tube, and then makes one stroke that is counted, timed and weighed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from aromatwin.control.priming import PRIME_TUBES
from aromatwin.control.strokes import COUNTER_ML
from aromatwin.control.trials.script import Script, Trial
from aromatwin.devices.checks import Check, within
from aromatwin.devices.errors import DeviceError
from aromatwin.devices.interfaces import Clock, Pump, PumpStatus

POLL_S = 0.1
WATER_G_PER_ML = 0.997
TELLING = 0.15
"""A weighing that is no closer than this share of the stroke could miss a bore that is a tenth off."""


class Weigher:
    """Nobody weighs. A subclass asks a person or a balance."""

    @property
    def error_g(self) -> float:
        """The most by which a weight may be off."""
        return 0.005

    def tare(self, key: str) -> None:
        pass

    def grams(self, key: str) -> float | None:
        return None


@dataclass(frozen=True)
class TimedStroke:
    commanded_ml: float
    status: PumpStatus
    duration_s: tuple[float, float]
    """At least and at most, since a pump is only looked at now and then."""


@dataclass(kw_only=True)
class PumpTrial(Trial):
    pump: Pump
    syringe_ml: float
    tube_ml: float
    rate_ml_per_min: float
    stroke_ml: float
    bias: float
    error_ml: float
    """With `bias`, the most that the guard allows a stroke to be off."""
    weighing: Weigher
    g_per_ml: float = WATER_G_PER_ML
    density_error: float = 0.0
    """As a fraction."""
    holds: str = ""
    """The liquid that the syringe must hold, if it is not the operator's choice."""
    explain_weight: Callable[[float], str] = lambda share: ""
    stroke: TimedStroke | None = None
    weight_g: float | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return "counted volume", "stroke time", "weighed volume"

    @property
    def preparation(self) -> str:
        total_ml = sum(self._volumes_ml)
        if self.key == "drain":
            return f"drain: put its tube in water, with room for {total_ml:.3g} mL in its syringe."
        amount = f"{total_ml:.3g} mL or more" + f" of {self.holds}" * bool(self.holds)
        return f"{self.key}: put its tube over a waste vessel, with {amount} in its syringe."

    @property
    def _volumes_ml(self) -> tuple[float, float]:
        prime_ml = min(PRIME_TUBES * self.tube_ml, self.syringe_ml / 2)
        return prime_ml, min(self.stroke_ml, self.syringe_ml - prime_ml)

    def run(self, script: Script) -> None:
        prime_ml, volume_ml = map(self.pump.resolve_ml, self._volumes_ml)
        if not volume_ml:
            raise DeviceError(
                f"It cannot make a stroke as small as {self.stroke_ml:g} mL. Raise --stroke-ml."
            )
        script.say(f"{self.key}: {prime_ml:g} mL to fill the tube, then {volume_ml:g} mL")
        if prime_ml and self._stroke(prime_ml, script.clock).status.stalled:
            raise DeviceError("It stalled while filling its tube. Look for a kink or a jammed plunger.")
        self.weighing.tare(self.key)
        self.stroke = self._stroke(volume_ml, script.clock)
        self.weight_g = self.weighing.grams(self.key)

    def stop(self) -> None:
        self.pump.stop()

    def judge(self, twin: Self) -> Iterator[Check]:
        if self.stroke and twin.stroke:
            yield from self._counted(self.stroke, twin.stroke)
            yield self._weighed(self.stroke.commanded_ml)

    def _stroke(self, volume_ml: float, clock: Clock) -> TimedStroke:
        pump, due_s = self.pump, 60 * volume_ml / self.rate_ml_per_min
        try:
            pump.zero()
            before_s = clock.now_s()
            pump.start(volume_ml)
            moving_s = after_s = clock.now_s()
            while True:
                asked_s, status = clock.now_s(), pump.status()
                overran = (status.travelled_ml or 0) > 1.1 * volume_ml or asked_s - after_s > 2 * due_s + 10
                if overran or not status.moving:
                    return TimedStroke(volume_ml, status, (moving_s - after_s, clock.now_s() - before_s))
                moving_s = asked_s
                nearly = abs(asked_s - after_s - due_s) < 0.15 * due_s
                clock.sleep(max(POLL_S, due_s / (100 if nearly else 10)))
        finally:
            pump.stop()

    def _counted(self, rig: TimedStroke, twin: TimedStroke) -> Iterator[Check]:
        key, counted_ml = self.key, rig.status.travelled_ml
        if counted_ml is None:
            yield Check(key, "counted volume", "fail", "It lost its count. Check its power supply.")
            return
        limits = (rig.commanded_ml - COUNTER_ML, rig.commanded_ml + COUNTER_ML)
        stalled = "It stalled. Look for a kink or a jammed plunger."
        remedy = stalled if rig.status.stalled else "Check its units and program."
        yield within(key, "counted volume", counted_ml, twin.status.travelled_ml, limits, "mL", remedy)
        if rig.status.stalled:
            return
        due_s = fmean(twin.duration_s) * rig.commanded_ml / twin.commanded_ml
        # The time that the rig's replies took is uncertainty of the measurement, not an error of the pump.
        slack_s = 0.05 * due_s + 0.3 + (rig.duration_s[1] - rig.duration_s[0]) / 2
        limits, remedy = (max(due_s - slack_s, 0), due_s + slack_s), "It does not pump at rate_ml_per_min."
        yield within(key, "stroke time", fmean(rig.duration_s), due_s, limits, "s", remedy)

    def _weighed(self, wanted_ml: float) -> Check:
        if self.weight_g is None:
            detail = "Not weighed, so a blocked tube, a leak or a wrong bore would go unseen."
            return Check(self.key, "weighed volume", "skipped", detail)
        found_ml = self.weight_g / self.g_per_ml
        share = found_ml / wanted_ml
        # No syringe of a plausible bore gives so little.
        cause = "Look for a blocked tube or an empty syringe." if share < 0.05 else self.explain_weight(share)
        sentences = (
            f"{self.weight_g:g} g at {self.g_per_ml:g} g/mL is {share:.0%} of the stroke.",
            cause,
            "Check the syringe, look for air and leaks, and give --density "
            + (f"if that is not right for {self.holds}." if self.holds else "unless it is water."),
        )
        slack_ml = (
            (self.bias + self.density_error) * wanted_ml
            + self.error_ml
            + self.weighing.error_g / self.g_per_ml
        )
        limits = (wanted_ml - slack_ml, wanted_ml + slack_ml)
        if slack_ml > TELLING * wanted_ml and limits[0] <= found_ml <= limits[1]:
            detail = f"Weighed only to {slack_ml / wanted_ml:.0%}. Give --density, or a larger --stroke-ml."
            return Check(self.key, "weighed volume", "skipped", detail, found_ml, wanted_ml, *limits, "mL")
        return within(
            self.key, "weighed volume", found_ml, wanted_ml, limits, "mL", " ".join(filter(None, sentences))
        )
