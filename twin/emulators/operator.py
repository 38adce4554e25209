"""The operator's port, which also keeps a run's clock. Its messages are in `devices.codecs.operator`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from aromatwin.devices.codecs import operator as wire
from aromatwin.devices.interfaces import Request, Task
from aromatwin.twin.emulators.links import SocketLink
from aromatwin.twin.emulators.plunger import Plunger
from aromatwin.twin.rig import Twin

MAX_REQUEST_BYTES = 1_000_000


@dataclass(frozen=True)
class Wait:
    until_s: float
    reply_to: object
    request: Request | None = None


class OperatorServer:
    def __init__(
        self,
        twin: Twin,
        plungers: Mapping[str | None, Plunger],
        delay_s: float,
        speed: float,
        served: Sequence[str],
    ) -> None:
        self.link = SocketLink()
        self._twin, self._plungers, self._delay_s = twin, plungers, delay_s
        self._greeting = {"emulator": "aromatwin", "speed": speed, "ports": [*served, self.link.name]}
        self.attended = False
        """Whether a run is keeping its time here."""
        self.wait: Wait | None = None
        self._unfinished = b""
        self.mixed_ml = dict.fromkeys(twin.pot_ml, 0.0)
        """By liquid, in all the pots that were mixed by hand."""
        self._pipetted_ml: dict[str | None, float] = {}

    def listen(self) -> list[wire.Message]:
        if (data := self.link.read()) is None:
            # Someone who was asked carries on unheard, but does not throw out a pot for a run that has gone.
            request = self.wait and self.wait.request
            self.attended, self._unfinished = False, b""
            self.wait = self.wait if request and request.task != Task.MIX_POT else None
            return []
        *lines, rest = (self._unfinished + data).split(b"\n")
        self._unfinished = rest[-MAX_REQUEST_BYTES:]
        return [message for line in lines if (message := wire.decode(line))]

    def take_up(self, message: wire.Message) -> None:
        """A new request means that the one before was given up."""
        self.attended, self.wait, now_s = True, None, self._twin.clock.now_s()
        match message:
            case {"op": "hello"}:
                self._reply(message["id"], self._greeting)
            case {"op": "tell", "text": str(text)}:
                self._twin.operator.tell(text)
                self._reply(message["id"], {})
            case {"op": "sleep", "duration_s": int(wait_s) | float(wait_s)} if 0 <= wait_s < math.inf:
                self._pipetted_ml.clear()
                self.wait = Wait(now_s + wait_s, message["id"])
            case {"op": "ask"} if request := self._request_in(message):
                if request.task != Task.READ_STROKE:
                    self._pipetted_ml.clear()
                self.wait = Wait(now_s + self._delay_s, message["id"], request)
            case _:
                self._reply(message["id"], {"error": "that is not a request that it knows"})

    def end_wait(self) -> None:
        if wait := self.wait:
            self.wait = None
            self._reply(wait.reply_to, {"answer_ml": self._do(wait.request)} if wait.request else {})

    def _request_in(self, message: wire.Message) -> Request | None:
        try:
            request = wire.request_from_fields(message)
            volumes_ml = [request.volume_ml, *request.amounts_ml.values(), *(request.answer_ml or ())]
            known = {request.liquid, *request.amounts_ml} <= self._twin.pumps.keys()
            known &= request.answer_ml is None or len(request.answer_ml) == 2
            known &= request.target in self._twin.operator.targets
            if request.task == Task.LOAD_VIAL:
                selector = self._twin.selector
                known &= selector is not None and request.position in range(2, selector.positions + 1)
            return request if known and all(0 <= volume_ml < math.inf for volume_ml in volumes_ml) else None
        except (AttributeError, KeyError, TypeError, ValueError):
            return None

    def _do(self, request: Request) -> float:
        if request.task == Task.READ_STROKE:
            # The stroke in question may never have begun, and then the one before must not stand in for it.
            # A person goes by the label on a syringe, whichever address drives it.
            pump = request.liquid and self._twin.faults.swapped(request.liquid, "swapped_addresses")
            plunger = self._plungers.get(pump)
            return plunger.since_cleared_ml if plunger else self._pipetted_ml.get(request.liquid, 0.0)
        answer_ml = self._twin.operator.carry_out(request)
        if request.task == Task.DOSE:
            self._pipetted_ml[request.liquid] = answer_ml
        if request.task == Task.MIX_POT:
            for liquid, volume_ml in request.amounts_ml.items():
                self.mixed_ml[liquid] += volume_ml
        return answer_ml

    def _reply(self, reply_to: object, fields: Mapping[str, object]) -> None:
        self.link.write(wire.encode({"id": reply_to, "now_s": self._twin.clock.now_s(), **fields}))
