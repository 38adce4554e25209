"""The rig together with its journal, and the basic actions on both: log, wait, park and ask."""

from collections.abc import Callable

from aromatwin.common.errors import AromatwinError
from aromatwin.control import events as ev
from aromatwin.control.journal import Journal, Scratch
from aromatwin.control.plan import Plan
from aromatwin.control.state import RunState
from aromatwin.devices.interfaces import Request, Rig
from aromatwin.recordings.recording import Recording

Listener = Callable[[ev.Event, "RunContext"], None]


class RigFailure(AromatwinError):
    """The run cannot go on. The message says what happened and what to do."""


class RunContext:
    """`simulated_time` stands still between processes, so nothing can happen to the rig while the run stands."""

    def __init__(
        self,
        plan: Plan,
        rig: Rig,
        journal: Journal | Scratch,
        listener: Listener | None = None,
        *,
        simulated_time: bool = False,
    ) -> None:
        self.plan = plan
        self.rig = rig
        self.journal = journal
        self.simulated_time = simulated_time
        self.state = RunState(plan, journal.events(), journal.recording)
        self._listener = listener
        self._in_step = True
        self.briefed = False
        """Whether this process has told the operator when they are next needed."""

    @property
    def now_s(self) -> float:
        return self.rig.clock.now_s()

    def log(self, event: ev.Event, recording: Recording | None = None) -> None:
        """Nothing counts until it is on disk."""
        in_step, self._in_step = self._in_step, False
        self.journal.append(event, recording)
        self.state.apply(event, recording)
        self._in_step = in_step
        if self._listener:
            self._listener(event, self)

    def catch_up(self) -> None:
        """An interrupt can fall between a write and its counting, and the disk is what counts."""
        if not self._in_step:
            self.state = RunState(self.plan, self.journal.events(), self.journal.recording)
            self._in_step = True

    def wait_until(self, at_s: float) -> None:
        if (left_s := at_s - self.now_s) > 0:
            self.rig.clock.sleep(left_s)

    def park(self) -> None:
        """Stop the carrier gas, so that the blend does not evaporate. The sensor rests on purge anyway."""
        if not self.plan.carrier_by_hand:
            self.stop_carrier()

    def stop_carrier(self) -> None:
        if self.state.inventory.carrier_on and not self.plan.carrier_absent:
            self.rig.carrier.set_sccm(0.0)
            self.log(ev.Carrier(self.now_s, on=False))

    def unpark(self) -> None:
        if not self.state.inventory.carrier_on:
            try:
                self.rig.carrier.set_sccm(self.plan.conditions.carrier_sccm)
            finally:
                # A command that failed may still have been carried out.
                self.log(ev.Carrier(self.now_s, on=True))

    def ask(self, request: Request) -> float:
        """Park, since the operator may be hours away, and wait for them."""
        self.park()
        self.log(ev.Asked(self.now_s, request))
        answer_ml = float(self.rig.operator.ask(request))
        if request.answer_ml and not request.answer_ml[0] - 1e-9 <= answer_ml <= request.answer_ml[1] + 1e-9:
            low_ml, high_ml = request.answer_ml
            raise RigFailure(
                f"The answer {answer_ml:g} mL is not from {low_ml:g} to {high_ml:g} mL: {request.text}"
            )
        self.log(ev.Answered(self.now_s, request, answer_ml))
        return answer_ml
