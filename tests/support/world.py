"""A twin that outlives the processes that drive it, as hardware does, and the six safety rules on its truth."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from aromatwin.control import controller
from aromatwin.control import events as ev
from aromatwin.control.context import RunContext
from aromatwin.control.evidence import Estimate
from aromatwin.control.journal import Journal, JournalError
from aromatwin.control.moves import Move
from aromatwin.devices.errors import DeviceError, NoReply
from aromatwin.devices.interfaces import Rig
from aromatwin.lab.rig.twin import build_twin
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.runs.record import Run
from aromatwin.lab.runs.result import summarise
from aromatwin.lab.scenario.load import load_scenario

QUICK = {"search.strategy": "random", "search.max_cycles": 3, "twin.channels": 4, "twin.rate_hz": 4}
FREE = {"moves": None, "search.strategy": "signal", "search.known_blends": []}


def last_blend(evidence):
    return Estimate(evidence.blends[-1].composition)


def free_move(pot_ml, limits, rng, temper):
    """As many rounds as may be. To "fill" or "empty" is to go to the very limits."""
    rounds, level_ml, allowed_ml = [], pot_ml.sum(), limits.max_add_ml
    for left in range(limits.max_rounds, 0, -1):
        drained, filled = {"fill": (1, 1), "empty": (1, left > 1), "random": rng.random(2)}[temper]
        drain_ml = drained * max(level_ml - limits.min_pot_ml, 0)
        add_ml = filled * max(min(limits.max_pot_ml - level_ml + drain_ml, allowed_ml), 0)
        rounds.append(Move(drain_ml, add_ml * rng.dirichlet(np.ones(len(pot_ml)))))
        level_ml, allowed_ml = level_ml - drain_ml + add_ml, allowed_ml - add_ml
    return replace(rounds[0], then=tuple(rounds[1:]))


def tasks(world):
    return [event.request.task for event in world.record.all(ev.Answered)]


def finish(world, outcome="out_of_cycles"):
    ended = world.run()
    assert ended.outcome == outcome, ended.reason
    assert not world.twin.truth().running
    world.check_rules()
    return ended


class Killed(BaseException):
    """The process is gone: from here on nothing reaches a device or the disk."""


class Process:
    """Sees every call to a device or the journal, and ends the process at one of them."""

    def __init__(self, ending=None, when=lambda name, arguments: False, after=False):
        self.ending, self.when, self.after = ending, when, after
        self.struck = False
        self.calls = []
        self.silent = set()

    def call(self, name, method, arguments):
        if self.struck and self.ending == "kill":
            raise Killed
        if self.struck and self.ending == "disk full" and name in ("journal.append", "journal.require_room"):
            raise JournalError("The disk is full.")
        due = not self.struck and self.when(name, arguments)
        if due and not self.after:
            self.strike()
        self.calls.append(name)
        try:
            result = method(*arguments)
        except NoReply:
            self.silent.add(name.rpartition(".")[0])
            raise
        if due and self.after:
            self.strike()
        return result

    def strike(self):
        self.struck = True
        if error := {"kill": Killed, "ctrl-c": KeyboardInterrupt, "bug": ZeroDivisionError}.get(self.ending):
            raise error


def nth(count, wanted=None):
    """True at the `count`th call, of any kind or of one such as "drain.start"."""
    seen = iter(range(count, -(10**9), -1))
    return lambda name, arguments: wanted in (None, name) and next(seen) == 1


class Tapped:
    def __init__(self, name, target, process):
        self._name, self._target, self._process = name, target, process

    def __getattr__(self, attribute):
        method = getattr(self._target, attribute)
        if attribute in ("now_s", "resolve_ml"):
            return method
        return lambda *arguments: self._process.call(f"{self._name}.{attribute}", method, arguments)


class World:
    def __init__(self, changes=None, strategy=None, scenario=None):
        self.scenario = scenario or load_scenario("ternary", QUICK | (changes or {}))
        self.plan = plan_for(self.scenario)
        if strategy:
            self.plan = replace(self.plan, strategy=strategy)
        self.twin = build_twin(self.scenario)
        self.journal = Journal.in_memory({})
        self.started = False

    def run(self, process=None):
        """Start or resume. Returns how the run ended, or None if the process died."""
        process, rig = process or Process(), self.twin.rig
        others = {
            name: device and Tapped(name, device, process)
            for name, device in vars(rig).items()
            if name != "pumps"
        }
        pumps = {liquid: Tapped(liquid, pump, process) for liquid, pump in rig.pumps.items()}
        resumed, self.started = self.started, True
        context = RunContext(self.plan, Rig(pumps, **others), self.journal)
        context.journal = Tapped("journal", self.journal, process)
        try:
            return controller.run(context, resumed=resumed)
        except (Killed, KeyboardInterrupt, ZeroDivisionError):
            assert process.struck
            return None

    def cut_power(self):
        for pump in self.twin.pumps.values():
            pump.reboot()
        rig = self.twin.rig
        for switch_off in (
            rig.sensor.stop,
            rig.stirrer.stop,
            lambda: rig.carrier.set_sccm(0),
            lambda: rig.purge.set_sccm(0),
        ):
            with suppress(DeviceError):
                switch_off()

    @property
    def record(self):
        return Run(self.scenario, self.journal.events())

    def check_rules(self):
        run, truth = self.record, self.twin.truth()
        assert not truth.breaches
        assert truth.spilled_ml == 0
        self._check_strokes(run, truth)
        self._check_readings(run, truth)
        for shown in run.all(ev.DrainShown):
            # Between strokes the level only falls.
            before = [stroke for stroke in truth.strokes if stroke.end_s <= shown.at_s]
            assert before[-1].pot_after_ml <= shown.ceiling_ml, (
                "the readings vouched for a drain that had failed"
            )

    def _check_strokes(self, run, truth):
        limits = self.scenario.limits
        armed, delivered = run.all(ev.Armed), run.all(ev.Delivered)
        assert not Counter((s.liquid, s.commanded_ml) for s in truth.strokes) - Counter(
            (event.liquid, event.volume_ml) for event in armed
        ), "a stroke ran that was not armed, or ran twice"
        planned = []
        for event in run.events:
            if isinstance(event, ev.Decided):
                rounds = event.move.rounds
                assert len(rounds) <= getattr(limits, "max_rounds", 1)
                assert sum(sum(each.add_ml) for each in rounds) <= limits.max_add_ml + 1e-9
                planned = [
                    [liquid, volume_ml]
                    for each in rounds
                    for liquid, volume_ml in zip(
                        [None, *self.plan.liquids], [each.drain_ml, *each.add_ml], strict=True
                    )
                    if volume_ml
                ]
            elif isinstance(event, ev.Armed) and event.purpose == "move":
                # Strokes keep the move's order. Only a volume above its syringe's size may take several.
                assert planned[0][0] == event.liquid
                assert 0 <= event.volume_ml <= planned[0][1] + 1e-9
                planned[0][1] -= event.volume_ml
                if planned[0][1] < 0.01:
                    del planned[0]
        # The scale of a wrong syringe misleads whoever reads a forgotten stroke off it.
        misread = any(kind == "wrong_syringe" for _, kind in truth.faults) and not all(
            e.counted for e in delivered
        )
        if len(armed) == len(delivered) and not misread:
            for liquid in [None, *self.plan.liquids]:
                booked_ml = sum(event.volume_ml for event in delivered if event.liquid == liquid)
                travelled_ml = sum(stroke.travelled_ml for stroke in truth.strokes if stroke.liquid == liquid)
                assert booked_ml == pytest.approx(travelled_ml, abs=1e-6)

    def _check_readings(self, run, truth):
        by_end = {round(reading.end_s, 6): reading for reading in truth.readings}
        begun = self.twin.faults.begun
        freezes = [(at_s, at_s + (f.duration_s or math.inf)) for at_s, f in begun if f.kind == "frozen"]
        dropped = bool(run.all(ev.Dropped))
        names = run.target_of_reading
        for event in run.all(ev.Measured):
            true = by_end[round(event.at_s, 6)]
            if self.plan.selector and event.subject == "target":
                place = list(self.scenario.queue).index(names.get(event.reading, ""))
                assert true.position == self.plan.target_position(place)
            assert true.vial == {"known": "blend"}.get(event.subject, event.subject)
            assert not (true.while_dosing or true.unmixed or true.without_flow)
            assert not set(true.faults) & {"lost_flow", "bath"}
            if not dropped:
                assert "nan" not in true.faults, true
                # A freeze that only grazes the first or last instants can neither be seen nor change a feature.
                assert not any(
                    since_s < true.end_s - 5 and until_s > true.start_s + 5 for since_s, until_s in freezes
                )
            assert self.journal.recording(event.reading).signal.size

    @property
    def result(self):
        return summarise(self.record)
