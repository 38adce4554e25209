"""Where a run stands. The same events always give the same state, so resuming is reading them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.control import events as ev
from aromatwin.control.blender import Blender
from aromatwin.control.evidence import Contradiction
from aromatwin.control.inventory import Inventory
from aromatwin.control.moves import Move
from aromatwin.control.plan import Plan
from aromatwin.control.progress import Progress
from aromatwin.control.weights import Weights
from aromatwin.devices.interfaces import Request, Task
from aromatwin.recordings.recording import Recording

STALE_LOSS = 0.1
"""A pot that lost more than this share in stops and waits since the last reading is too uncertain to go on with."""

Signal = TypeVar("Signal", Array, Recording)


class RunState:
    """`recording_of` finds a reading's raw signal by its number. Without one, its features are learnt from."""

    def __init__(
        self,
        plan: Plan,
        events: Iterable[ev.Event],
        recording_of: Callable[[int], Recording | None] = lambda reading: None,
    ) -> None:
        self.plan = plan
        self.events = list(events)
        self._recording_of = recording_of
        self._recount()

    def apply(self, event: ev.Event, recording: Recording | None = None) -> None:
        self.events.append(event)
        if isinstance(event, ev.Retracted | ev.Restored | ev.Dropped | ev.Amended):
            self._recount()
        else:
            self._count(event, recording)

    def pot_ml(self, at_s: float) -> Array:
        """What the pot is believed to hold, by liquid."""
        return self.blender.pot_at(at_s)

    def estimate(self, at_s: float) -> ev.Estimated:
        best = self.blender.best()
        weights, fault = best.channel_weights, best.contradiction
        cause = fault.explain(self.plan.liquids) if fault else "The readings contradict each other."
        return ev.Estimated(
            at_s,
            recipe=tuple(best.composition.tolist()),
            outcome=best.outcome,
            intervals=None if best.intervals is None else as_table(best.intervals),
            misfit=None if best.misfit is None else float(best.misfit),
            confusable=tuple((int(one), int(other)) for one, other in best.confusable),
            channel_weights=None if weights is None else tuple(weights.tolist()),
            unique=bool(best.unique),
            rivals=as_table(np.array(best.rivals)),
            reread_target=bool(best.reread_target),
            cause=cause if best.outcome == "fault" else "",
            suspects=self._suspects(fault) if fault else (),
        )

    def revision(self, target: int, at_s: float) -> ev.Revised:
        """Judge a concluded target again, by those of the readings up to its end that still count."""
        end = max(
            place
            for place, event in enumerate(self.events)
            if isinstance(event, ev.Concluded) and event.target == target
        )
        later = [event for event in self.events[end:] if isinstance(event, ev.Retracted | ev.Restored)]
        then = RunState(self.plan, [*self.events[:end], *later], self._recording_of)
        return ev.Revised(at_s, target, then.estimate(at_s) if then.can_estimate else None)

    @property
    def can_estimate(self) -> bool:
        return bool(self.blender.evidence.blends and self.blender.evidence.targets)

    def _suspects(self, fault: Contradiction) -> tuple[int, ...]:
        def wrong(reading: ev.Imported | ev.Measured) -> bool:
            subject = reading.subject if isinstance(reading, ev.Measured) else "earlier"
            if fault.kind == "known_blend":
                return bool(
                    subject != "pot" and reading.composition and np.allclose(reading.composition, fault.blend)
                )
            # Exchanged pumps and exchanged labels on the known blends read alike.
            return subject == "pot" or (subject == "known" and fault.kind == "swapped_pumps")

        readings = (event for event in self.events if isinstance(event, ev.Imported | ev.Measured))
        return tuple(each.reading for each in readings if each.reading not in self.retracted and wrong(each))

    def _recount(self) -> None:
        plan = self.plan
        self.events = events = ev.as_amended(self.events)
        self.retracted = ev.retracted_in(events)
        self.dropped = ev.dropped_in(events)
        self.inventory = Inventory(plan)
        self.progress = Progress(plan, self.retracted)
        self.weights = Weights(plan)
        self._targets_read: list[tuple[int, Callable[[], None]]] = []
        """For each reading of a target: its place in the queue, and a call that shows it to the blender."""
        self._tip_found_ml: float | None = None
        self.blender = Blender(
            plan.start_ml,
            plan.guard.limits,
            strategy=plan.strategy,
            seed=plan.seed,
            loss_per_s=plan.loss_per_s,
            pump_bias=plan.pump_bias,
            stroke_error_ml=plan.stroke_error_ml,
            held=plan.held,
            weighed=bool(plan.balance),
        )
        self._at_s = self._lost_standing = 0.0
        self._empty_pot(0.0)
        for event in events:
            self._count(event)

    def _count(self, event: ev.Event, recording: Recording | None = None) -> None:
        inventory = self.inventory
        if isinstance(event, ev.Opened):
            # Gas that has stopped by the time of a resume most likely stopped with the run, in a power cut.
            self._set_gas(event.carrier_flowing and not inventory.pot_sealed, self._at_s)
        if isinstance(event, ev.Opened | ev.Answered):
            self._stand(event.at_s)
        elif isinstance(event, ev.Measured):
            self._lost_standing = 0.0
        self._at_s, armed = event.at_s, inventory.armed
        inventory.apply(event)
        self.progress.apply(event)
        self.weights.apply(event)
        match event:
            case ev.Turned():
                self.blender.next_target()
                for target, observe in self._targets_read:
                    if target == event.target:
                        observe()
            case ev.Answered(request=Request(task=Task.TUBES_TO_POT)):
                self._tip_found_ml = None
            case ev.Delivered(weighing=ev.Weighing(wrong_since_s=float(since_s))):
                # The pot is to be mixed afresh as it was last believed to be.
                self.progress.verify_until(since_s)
            case ev.Unweighed():
                self.blender.missed_weighing()
            case ev.DrainShown():
                self.progress.verify_until(event.since_s)
            case ev.Delivered(weighing=ev.Weighing(at_tip=True, found_ml=found_ml)):
                self._sound(found_ml, event.at_s)
            case ev.Delivered() if armed and event.purpose != "prime" and event.volume_ml:
                self._move(event, armed)
                if event.air_ml and event.liquid_ml:
                    self.blender.correct_level(self.plan.guard.tip_ml, event.at_s)
            case ev.Answered(request=Request(task=Task.MIX_POT)):
                self._empty_pot(event.at_s)
                amounts_ml = [event.request.amounts_ml.get(liquid, 0.0) for liquid in self.plan.liquids]
                self.blender.set_pot(amounts_ml, event.at_s)
                self._lost_standing = 0.0
                self.progress.unverified.clear()
            case ev.Answered(request=Request(task=Task.CHECK_LEVEL)) if self._level_confirmed:
                # The pumps measure more finely than the eye, so the belief moves only as far as it must.
                total_ml, level = float(self.pot_ml(event.at_s).sum()), inventory.level
                if not level.low_ml <= total_ml <= level.high_ml:
                    self.blender.correct_level(min(max(total_ml, level.low_ml), level.high_ml), event.at_s)
                self.progress.unverified.clear()
            case ev.Imported() | ev.Measured() if event.reading not in self.retracted:
                self._learn(event, recording or self._recording_of(event.reading))
        self._set_gas(inventory.evaporating, event.at_s)

    @property
    def _level_confirmed(self) -> bool:
        return not (self.inventory.level_queried or self.inventory.level_disputed)

    def _empty_pot(self, at_s: float) -> None:
        self.blender.seal(at_s)
        self.blender.set_pot(np.zeros(len(self.plan.liquids)), at_s)
        self._under_gas = False

    def _set_gas(self, on: bool, at_s: float) -> None:
        # A pot that is to be replaced stays as it was last known, since the fresh one is mixed to match it.
        if (on := on and self.inventory.pot_known) != self._under_gas:
            (self.blender.unseal if on else self.blender.seal)(at_s)
            self._under_gas = on

    def _move(self, stroke: ev.Delivered, armed: ev.Armed) -> None:
        syringe, at_s = self.plan.guard.syringes[stroke.liquid], stroke.at_s
        if not syringe.by_hand:
            # A pump finishes its stroke whether or not the run is there to see it.
            at_s = min(at_s, armed.at_s + stroke.volume_ml / syringe.rate_ml_per_s)
        add_ml = tuple(stroke.liquid_ml * (liquid == stroke.liquid) for liquid in self.plan.liquids)
        drain_ml = 0.0
        if stroke.liquid is None:
            # A person can report more than the pot held. It is journalled by now, so it must be bookable.
            total_ml = float(self.pot_ml(at_s).sum())
            drain_ml = total_ml - self.plan.guard.after_drain_ml(total_ml, stroke.liquid_ml)
        self.blender.apply(Move(drain_ml, add_ml), at_s)

    def _sound(self, found_ml: float, at_s: float) -> None:
        """The tip is set only by eye, but it stays put. So the first sounding places it, and later ones the level."""
        if self._tip_found_ml is None:
            level, left_ml = self.inventory.level, float(self.pot_ml(at_s).sum()) - found_ml
            self._tip_found_ml = min(max(left_ml, level.low_ml), level.high_ml)
        else:
            self.blender.correct_level(self._tip_found_ml + found_ml, at_s)
        self.blender.apply(Move(found_ml, (0.0,) * len(self.plan.liquids)), at_s)
        self.progress.unverified.clear()

    def _stand(self, until_s: float) -> None:
        """Allow for a wait of any length since the last event."""
        if self._under_gas and (before_ml := float(self.pot_ml(self._at_s).sum())):
            self._lost_standing += 1 - float(self.pot_ml(until_s).sum()) / before_ml
            if self._lost_standing > STALE_LOSS:
                self.inventory.pot_known = False
                self._set_gas(False, self._at_s)

    def _learn(self, reading: ev.Imported | ev.Measured, recording: Recording | None) -> None:
        signal: Array | Recording
        if recording is None:
            signal = without_channels(np.array(reading.features), self.dropped)
        else:
            signal = without_channels(recording, self.dropped) if self.dropped else recording
        # The time under the gas is worked out again, since a journal of format 1 did not keep it.
        at_s, day, conditions, under_gas_s = (
            reading.at_s,
            0,
            None,
            self.inventory.sample_under_gas_s(reading.at_s),
        )
        if isinstance(reading, ev.Imported):
            at_s, day, conditions = reading.read_at_s, reading.day, dict(reading.conditions) or None
            under_gas_s = reading.under_gas_s
        elif reading.subject == "pot":
            self.blender.observe_pot(signal, at_s)
            return
        blender, blend = self.blender, reading.composition
        if blend is None:
            current = self.progress.queue.current
            target = reading.target if isinstance(reading, ev.Imported) else current
            observe = partial(
                blender.observe_target, signal, at_s, day=day, conditions=conditions, under_gas_s=under_gas_s
            )
            self._targets_read.append((target, observe))
            if target == current:
                observe()
        else:
            blender.observe(blend, signal, at_s, day=day, conditions=conditions, under_gas_s=under_gas_s)


def without_channels(reading: Signal, channels: list[int]) -> Signal:
    """A copy of a recording or of its features, with NaN in these channels."""
    if isinstance(reading, Recording):
        return replace(reading, signal=without_channels(reading.signal.T, channels).T)
    values = np.array(reading, dtype=float)
    values[channels] = np.nan
    return values


def as_table(values: Array) -> ev.Table:
    return tuple(map(tuple, values.tolist()))
