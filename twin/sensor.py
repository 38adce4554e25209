"""The simulated sensor module: a valve before the chip, read as whole recordings or as a stream."""

import math
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field

import numpy as np
import simpy

from aromatwin.common.arrays import Array
from aromatwin.devices.errors import DeviceError
from aromatwin.recordings.recording import Recording, Sniff
from aromatwin.twin.chip import BLOCK, Chip, Segment
from aromatwin.twin.clock import TICK_S
from aromatwin.twin.faults import Fault, Kind
from aromatwin.twin.room import Room
from aromatwin.twin.state import Line, RigState
from aromatwin.twin.truth import Breach, TrueReading

MEANWHILE_S = 5.0
HOLD_S = 12.0
"""While the valve stays on sample, the headspace is looked at this often."""
MIXED = 0.05
"""The share of a dose that may still be unmixed."""

_STUCK: tuple[Kind, ...] = ("frozen", "saturated", "nan")


@dataclass
class _Underway:
    """What is known so far of the reading in progress."""

    start_s: float
    unmixed: bool
    stirred_s: float
    faults: set[str]
    peaks: int = 0
    amounts_ml: Mapping[str, float] = field(default_factory=dict)
    while_dosing: bool = False
    without_flow: bool = False
    flow_off: bool = False


class TwinSensor:
    """If `sniff` is a steady level there is no valve, and the sensor sits in the sample while it draws.

    With no `purge_line` it draws clean room air between exposures. With a `room`, the array's last vapour is
    the room's water.
    """

    def __init__(
        self,
        state: RigState,
        chip: Chip,
        draw_sccm: float,
        sniff: Sniff,
        purge_line: bool = True,
        room: Room | None = None,
    ) -> None:
        self._state, self._chip, self._draw_sccm, self._sniff = state, chip, draw_sccm, sniff
        self._room = room
        self._lines: tuple[Line, ...] = (
            ("carrier", "purge") if purge_line and not sniff.steady else ("carrier",)
        )
        self.channels, self.rate_hz = chip.array.channels, chip.rate_hz
        self.units = chip.array.units
        self.drawing = self.sampling = False
        self.readings: list[TrueReading] = []
        self._count = 0
        self._turned_s = 0.0
        self._underway: _Underway | None = None
        self._recorded: list[Segment] | None = None
        self._streamed: list[Segment] | None = None
        self._next_sample = 0
        state.listeners.append(self._on_change)
        state.faults.listeners.append(self._on_fault)

    def labels(self) -> tuple[str, ...]:
        """Each channel's name with its unit, known before any reading."""
        return Recording(
            np.zeros(0), np.zeros((0, len(self.channels))), self.channels, units=self.units
        ).labels

    def start(self) -> None:
        self.purge()
        self.drawing = True
        self._rest()

    def purge(self) -> None:
        self._state.faults.require_cable("sensor")
        self.turn(sampling=False)

    def stop(self) -> None:
        self.purge()
        self.drawing = False
        self._rest()

    def record(self, sniff: Sniff, meanwhile: Callable[[], None]) -> Recording:
        self.purge()
        if not self.drawing:
            raise DeviceError("The simulated sensor was asked to record before it was started.")
        clock = self._state.clock
        start_s = clock.now_s()
        reading = self._begin()
        self._recorded = segments = [self._chip.segment]
        try:
            for step, end_s in enumerate(
                (*self._chip.true_edges_s(sniff.edges_s, self._count), sniff.duration_s)
            ):
                self._set_valve(sampling=sniff.steady or step % 2 == 1)
                while (now_s := clock.now_s()) < start_s + end_s - TICK_S:
                    clock.sleep_until(min(now_s + MEANWHILE_S, start_s + end_s))
                    meanwhile()
        finally:
            self._rest()
            self._recorded = self._underway = None
        self._state.faults.require_cable("sensor")
        self._judge(self._finish(reading), reading)

        time_s = start_s + np.arange(math.floor(sniff.duration_s * self.rate_hz + 1e-6) + 1) / self.rate_hz
        noise = self._chip.noise(len(time_s), start_s, "reading", self._count)
        edges_s = tuple(start_s + edge_s for edge_s in sniff.edges_s)
        conditions = self._room.conditions(start_s + sniff.duration_s / 2, self._count) if self._room else {}
        signal = self._chip.sample(segments, time_s, noise)
        return Recording(time_s, signal, self.channels, edges_s, self.units, conditions)

    def turn(self, *, sampling: bool) -> None:
        """Turn the valve by hand. The protocol's exposures, in close succession, count as one reading."""
        if sampling == self.sampling or self._sniff.steady:
            return
        reading = self._underway
        if sampling and (not reading or self._state.clock.now_s() - self._turned_s > 2 * self._sniff.purge_s):
            reading = self._begin()
        self._set_valve(sampling)
        if reading and reading.peaks == self._sniff.exposures and not sampling:
            self._underway = None
            self._finish(reading)

    def take_samples(self) -> tuple[Array, Array]:
        """The times and the samples x channels since the last call. The first call opens the stream."""
        now_s, chip = self._state.clock.now_s(), self._chip
        end = math.floor((now_s - 2 * TICK_S) * self.rate_hz) + 1
        first = end if self._streamed is None else self._next_sample
        time_s = np.arange(first, end) / self.rate_hz
        signal = np.empty((0, len(self.channels)))
        if self._streamed and end > first:
            # Noise comes in numbered blocks, so a sample is the same however the stream is taken.
            blocks = range(first // BLOCK, (end - 1) // BLOCK + 1)
            noise = np.vstack([chip.noise(BLOCK, n * BLOCK / self.rate_hz, "stream", n) for n in blocks])
            signal = chip.sample(self._streamed, time_s, noise[first % BLOCK :][: end - first])
        self._streamed, self._next_sample = [chip.segment], end
        return time_s, signal

    def _begin(self) -> _Underway:
        state, now_s = self._state, self._state.clock.now_s()
        self._count += 1
        state.faults.reading_starts(self._count)
        wild = state.faults.strike("sensor", "wild")
        self._vary_gains(self._count, wild)
        unmixed, stirred_s = state.presented.mixing(now_s)
        self._underway = _Underway(now_s, unmixed > MIXED, stirred_s, {"wild"} if wild else set())
        if self.sampling:
            self._underway.amounts_ml = state.vapour_model.by_liquid(state.presented.parts_ml(now_s))
        self._watch()
        return self._underway

    def _vary_gains(self, number: int, wild: Fault | None) -> None:
        state = self._state
        self._chip.vary_gains(number, state.clock.now_s(), wild, state.faults.active("sensor", "gain_step"))
        self._keep_segment()

    def _rest(self) -> None:
        self._set_valve(sampling=self._sniff.steady and self.drawing)

    def _finish(self, reading: _Underway) -> TrueReading:
        true = TrueReading(
            reading.start_s,
            self._state.clock.now_s(),
            self._state.presented_kind,
            reading.amounts_ml,
            reading.stirred_s if math.isfinite(reading.stirred_s) else None,
            reading.while_dosing,
            reading.unmixed,
            reading.without_flow,
            tuple(sorted(reading.faults)),
            self._state.position,
        )
        self.readings.append(true)
        return true

    def _judge(self, true: TrueReading, reading: _Underway) -> None:
        """Only for recordings: a logger that runs freely breaks no rule by reading at a bad time."""
        breaches, at_s = self._state.breaches, true.start_s
        if true.while_dosing:
            breaches.append(Breach("while_dosing", at_s, "A reading was taken while a pump moved."))
        if true.unmixed:
            breaches.append(Breach("unmixed", at_s, "A reading was taken before the pot was mixed."))
        if reading.flow_off:
            breaches.append(Breach("without_flow", at_s, "A reading was taken with a flow set too low."))

    def _set_valve(self, sampling: bool) -> None:
        if sampling == self.sampling:
            return
        state = self._state
        self.sampling, self._turned_s = sampling, state.clock.now_s()
        if sampling and self._underway:
            self._underway.peaks += 1
            self._underway.amounts_ml = state.vapour_model.by_liquid(state.presented.parts_ml(self._turned_s))
        if sampling:
            state.clock.env.process(self._follow_headspace(self._turned_s))
        self._renew_gas()

    def _follow_headspace(self, turned_s: float) -> Generator[simpy.Event, None, None]:
        while True:
            yield self._state.clock.env.timeout(HOLD_S)
            if not self.sampling or self._turned_s != turned_s:
                return
            if self._sniff.steady and self._streamed is not None:
                # Nothing tells a stream with no valve when it is read, so its gains vary all the time.
                self._vary_gains(-round(self._state.clock.now_s()), None)
            self._renew_gas()

    def _renew_gas(self) -> None:
        """Too little carrier thins the sample with room air; too little purge leaves some of it behind."""
        state, chip, now_s = self._state, self._chip, self._state.clock.now_s()
        line: Line = "carrier" if self.sampling else "purge"
        supplied = min(state.flow_sccm(line) / self._draw_sccm, 1.0) if line in self._lines else 1.0
        if self.sampling:
            levels = state.gas(now_s) * supplied
            if room := self._room:
                levels = np.append(levels, room.humidity.leak * room.humidity_pct(now_s) / 100)
            chip.expose(levels, now_s)
        else:
            chip.purge(supplied, now_s)
        self._keep_segment()

    def _keep_segment(self) -> None:
        for segments in (self._recorded, self._streamed):
            if segments is not None:
                segments.append(self._chip.segment)

    def _watch(self) -> None:
        if reading := self._underway:
            state = self._state
            reading.while_dosing |= bool(state.moving)
            reading.without_flow |= min(map(state.flow_sccm, self._lines)) < self._draw_sccm
            reading.flow_off |= min(state.set_sccm[line] for line in self._lines) < self._draw_sccm
            faults = state.faults.active("sensor", *_STUCK) + state.faults.active("stirrer", "bath")
            faults += [fault for line in self._lines for fault in state.faults.active(line, "lost_flow")]
            reading.faults.update(fault.kind for fault in faults)

    def _on_change(self) -> None:
        self._watch()
        if self.sampling or self._chip.segment.steady_states.any():
            self._renew_gas()

    def _on_fault(self, fault: Fault) -> None:
        if fault.kind in _STUCK:
            self._chip.break_channels(self._state.faults.active("sensor", *_STUCK), self._state.clock.now_s())
            self._keep_segment()
            self._watch()
