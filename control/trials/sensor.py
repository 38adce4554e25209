"""The sensor reads one vial three times. Its channels, noise and repeatability are set beside the twin's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from aromatwin.common.arrays import Array
from aromatwin.control.features import EDGE_S, peak_features, steady_levels
from aromatwin.control.plan import Timing
from aromatwin.control.trials.script import Script, Trial
from aromatwin.devices.checks import Check, Verdict, within
from aromatwin.devices.interfaces import Sensor
from aromatwin.recordings.damage import faulty_channels
from aromatwin.recordings.edges import white_noise
from aromatwin.recordings.recording import Recording

READINGS = 3
LEAST_RESPONSE = 5.0
"""A live channel's peak is at least this many times its noise."""


@dataclass(kw_only=True)
class SensorTrial(Trial):
    sensor: Sensor
    timing: Timing
    vial: str
    """What the operator puts under the carrier gas."""
    recordings: list[Recording] = field(default_factory=list)

    @property
    def names(self) -> tuple[str, ...]:
        return "live channels", "response" if self.timing.sniff.steady else "rate", "noise", "repeatability"

    @property
    def preparation(self) -> str:
        return f"Put a vial in the pot's place, with no dosing tube in it: {self.vial}."

    def run(self, script: Script) -> None:
        self.sensor.start()
        for number in range(READINGS):
            script.wait(self.timing.long_purge_s if number else self.timing.settle_s)
            script.say(f"{self.key}: reading {number + 1} of {READINGS}")
            self.recordings.append(self.sensor.record(self.timing.sniff, script.watch))
        script.wait(0 if self.timing.sniff.steady else self.timing.long_purge_s)
        # It must not draw room air once the flows are shut.
        self.sensor.stop()

    def stop(self) -> None:
        try:
            self.sensor.purge()
        finally:
            self.sensor.stop()

    def judge(self, twin: Self) -> Iterator[Check]:
        if len(self.recordings) < READINGS:
            return
        key, channels, steady = self.key, self.recordings[0].channels, self.timing.sniff.steady
        if any(recording.channels != channels for recording in self.recordings):
            yield Check(key, "live channels", "fail", "Its channels changed from one reading to the next.")
            return
        heights, noise, live = self._responses()
        dead = ", ".join(name for name, alive in zip(channels, live, strict=True) if not alive)
        remedy = (
            f"Dead, frozen, saturated or missing: {dead}. Check the chip, or leave these out of channels."
            if live.any()
            else "No channel responds. Check the valves, the tubes and the vial."
        )
        count = float(len(channels))
        yield within(key, "live channels", float(live.sum()), None, (count, count), "", remedy)
        if steady:
            yield Check(
                key, "response", "skipped", "One steady level cannot show that the channels follow the vial."
            )
        else:
            yield self._rate(twin)
        if not live.any():
            return
        own, ideal = _percentages(heights, noise, live), _percentages(*twin._responses())
        unit = "% of a level" if steady else "% of a peak"
        # The twin's chip is not this one, so only a sensor far worse than the twin's fails.
        remedy = "Look for vibration, loose contacts and a weak sample."
        yield within(key, "noise", own[0], ideal[0], (0, max(5 * ideal[0], 1)), unit, remedy)
        remedy = "Look for leaks and an unsteady temperature, or raise protocol.settle_s and long_purge_s."
        yield within(key, "repeatability", own[1], ideal[1], (0, max(3 * ideal[1], 5)), unit, remedy)

    def _rate(self, twin: Self) -> Check:
        rate_hz, twin_hz = (1 / each.recordings[0].step_s for each in (self, twin))
        verdict: Verdict = "pass" if rate_hz >= 0.99 / EDGE_S else "warning"
        detail = "" if verdict == "pass" else f"Some features are slopes over {EDGE_S:g} s. Log faster."
        return Check(self.key, "rate", verdict, detail, rate_hz, twin_hz, 1 / EDGE_S, None, "Hz")

    def _responses(self) -> tuple[Array, Array, NDArray[np.bool_]]:
        """Heights or levels by reading and channel; and by channel, the noise and whether it is alive."""
        features = steady_levels if self.timing.sniff.steady else peak_features
        heights = np.array([features(recording)[:, -1] for recording in self.recordings])
        noise = np.mean([white_noise(recording.signal) for recording in self.recordings], axis=0)
        # A level has no baseline to stand above.
        live = np.abs(heights).mean(axis=0) > (0 if self.timing.sniff.steady else LEAST_RESPONSE * noise)
        for recording in self.recordings:
            live[list(faulty_channels(recording))] = False
        return heights, noise, live


def _percentages(heights: Array, noise: Array, live: NDArray[np.bool_]) -> tuple[float, float]:
    """The noise and the standard deviation between readings, as the median over the live channels."""
    if not live.any():
        return 0.0, 0.0
    size = np.abs(heights[:, live]).mean(axis=0)
    return 100 * float(np.median(noise[live] / size)), 100 * float(
        np.median(heights[:, live].std(axis=0, ddof=1) / size)
    )
