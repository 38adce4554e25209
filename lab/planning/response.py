"""The twin's signal for any blend, without noise, and how it changes with the blend in units of that noise."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.devices.interfaces import Request, Task
from aromatwin.lab.rig.twin import build_twin
from aromatwin.lab.scenario.model import Scenario
from aromatwin.recordings.recording import Recording
from aromatwin.twin.rig import Twin
from aromatwin.twin.settings import FaultEntry

NOISE_KEYS = (
    "noise_uv", "shared_noise", "channel_noise", "drift_per_h", "baseline_drift_mv_per_h", "valve_jitter_s",
)  # fmt: skip
WINDOWS = 24
REST_S = 86_400.0
"""Between two readings, so that the slowest film forgets the first."""
STEP = 0.01
"""Of a finite difference, in a volume fraction or a gain."""
DRIFT_H = 0.5
"""About how long drift goes uncorrected between the readings that are compared."""
ROUGH_ERROR = 0.001
SMOOTH_ERROR = 0.004
"""As shares of a curve's height: what no run resolves, window by window and as a trend left by the last reading."""


@dataclass(frozen=True, eq=False)
class Noise:
    """Of one reading near some blend."""

    whitening: Array
    """Channels x windows x windows: turns a channel's own noise into independent errors of size 1."""
    shared: Array
    """Channels x windows x disturbances, whitened: one standard deviation of each that all channels share."""

    def whitened(self, changes: Array) -> Array:
        """From changes x channels x windows to channels x windows x changes."""
        return np.asarray(self.whitening @ changes.transpose(1, 2, 0))

    def scores(self, changes: Array) -> Array:
        """Numbers x changes. A column's length is its change in standard deviations, over the whole array."""
        own = self.whitened(changes).reshape(-1, len(changes))
        directions, sizes, _ = np.linalg.svd(self.shared.reshape(len(own), -1), full_matrices=False)
        return np.asarray(own - directions * (1 - 1 / np.hypot(1, sizes)) @ (directions.T @ own))


class Response:
    """Reads fresh vials on a twin whose noise is switched off.

    A blend is an array of volume fractions over `names`: the scenario's liquids, then its substances.
    A signal is channels x windows, each the mean of the recording over a few seconds.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self.names = [*scenario.liquids, *scenario.substances]
        self._quiet = self._twin()
        self.channels = list(self._quiet.sensor.channels)
        # With its gain raised, a channel shows the way in which gain noise moves it, whatever its transducer.
        steps = [
            FaultEntry(kind="gain_step", reading=1, channel=number, size=STEP)
            for number in range(1, len(self.channels) + 1)
        ]
        self._raised = self._twin(faults=steps)

        first = self.blend(scenario.pot.start_ml)
        recording = self._record(self._quiet, first)
        self._time_s = recording.time_s - recording.time_s[0]
        self._starts = self._window_starts()
        self._samples = np.diff([*self._starts, len(self._time_s)])
        noisy = self._record(self._twin(noise_uv=scenario.twin.noise_uv), first)
        self._white_sd = np.sqrt(np.mean((noisy.signal - recording.signal) ** 2, axis=0))

    def blend(self, amounts: dict[str, float]) -> Array:
        shares = np.array([amounts.get(name, 0.0) for name in self.names])
        return np.asarray(shares / shares.sum())

    def signal(self, blend: Array) -> Array:
        return self._means(self._record(self._quiet, blend).signal)

    def slopes(self, blend: Array, liquids: list[int]) -> Array:
        """Liquids x channels x windows: the change of signal on the way from `blend` to each pure liquid."""
        richer = blend + STEP * (np.eye(len(blend))[liquids] - blend)
        return np.asarray((np.array([self.signal(each) for each in richer]) - self.signal(blend)) / STEP)

    def noise(self, blend: Array) -> Noise:
        twin, sniff = self._scenario.twin, self._scenario.protocol.sniff
        signal = self._record(self._quiet, blend).signal
        by_gain = self._means(self._record(self._raised, blend).signal - signal) / STEP
        height = np.sqrt(np.mean(by_gain**2, axis=1))[:, None, None]
        drift = twin.drift_per_h * DRIFT_H / np.sqrt(2)

        rough = self._white_sd[:, None] ** 2 / self._samples + (ROUGH_ERROR * height[:, 0]) ** 2
        covariance = (rough[:, :, None] + 1e-30) * np.eye(len(self._starts))
        covariance += (twin.channel_noise**2 + drift**2) * by_gain[:, :, None] * by_gain[:, None]
        shared = [np.hypot(twin.shared_noise, drift) * by_gain]
        if not sniff.steady:
            place = self._means(self._time_s[:, None])[0] / self._time_s[-1]
            trend = SMOOTH_ERROR**2 * np.exp(-(np.subtract.outer(place, place) ** 2))
            covariance += height**2 * (1 + trend)  # The baseline is not known at all.
            rate = np.gradient(signal, self._time_s, axis=0)
            shared += [
                twin.valve_jitter_s
                * self._means(rate * ((start_s <= self._time_s) & (self._time_s < end_s))[:, None])
                for start_s, end_s in pairwise([*sniff.edges_s, np.inf])
            ]
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        return Noise(whitening, whitening @ np.stack(shared, axis=-1))

    def _twin(self, **changes: object) -> Twin:
        scenario, protocol = self._scenario, self._scenario.protocol
        room = scenario.twin.humidity
        steady_room = room and room.model_copy(update={"rise_pct_per_h": 0, "wander_pct": 0})
        keys = {**dict.fromkeys(NOISE_KEYS, 0), "faults": [], "humidity": steady_room, **changes}
        quiet = {"twin": scenario.twin.model_copy(update=keys), "selector": None, "balance": None}
        twin = build_twin(scenario.model_copy(update=quiet))
        twin.purge.set_sccm(protocol.purge_sccm)
        twin.stirrer.start(protocol.stir_rpm, protocol.bath_c)
        return twin

    def _record(self, twin: Twin, blend: Array) -> Recording:
        protocol, volume_ml = self._scenario.protocol, sum(self._scenario.pot.start_ml.values())
        twin.carrier.set_sccm(protocol.carrier_sccm)
        amounts_ml = dict(zip(self.names, (volume_ml * blend).tolist(), strict=True))
        twin.operator.carry_out(Request(Task.PRESENT_BLEND, "", amounts_ml=amounts_ml))
        twin.sensor.start()
        twin.clock.sleep(protocol.settle_s)
        recording = twin.sensor.record(protocol.sniff, meanwhile=lambda: None)
        twin.sensor.stop()
        twin.carrier.set_sccm(0)
        twin.clock.sleep(REST_S)
        return recording

    def _window_starts(self) -> list[int]:
        """By sample. Windows are shortest just after a turn of the valve, where the signal is fastest."""
        sniff = self._scenario.protocol.sniff
        marks = np.linspace(0, 1, max(WINDOWS // max(len(sniff.edges_s), 1), 1), endpoint=False) ** 1.5
        phases = pairwise([*sniff.edges_s, sniff.duration_s])
        starts_s = [0.0, *(start_s + (end_s - start_s) * mark for start_s, end_s in phases for mark in marks)]
        return sorted({*np.searchsorted(self._time_s[:-1], starts_s).tolist()})

    def _means(self, signal: Array) -> Array:
        return np.asarray(np.add.reduceat(signal, self._starts).T / self._samples)
