"""One serial line, with the devices that share it."""

from collections.abc import Mapping
from itertools import zip_longest

from aromatwin.devices.interfaces import Clock
from aromatwin.twin.emulators.device import Device
from aromatwin.twin.emulators.links import EmulatedLink
from aromatwin.twin.emulators.settings import WireFault
from aromatwin.twin.emulators.wire_faults import WireFaults

SAFE_GAP_S = 0.5
"""A New Era pump discards a Safe frame that pauses for this long."""
BACKLOG_S = 5.0
"""Simulated seconds of output that may wait for a slow reader. More is lost, as on a real line."""
UNREAD_S = 1.0
"""Real seconds after which a full line is taken to have no reader."""


class EmulatedPort:
    def __init__(
        self, link: EmulatedLink, devices: Mapping[str, Device], faults: WireFaults, clock: Clock
    ) -> None:
        self.link = link
        self._devices, self._faults, self._clock = devices, faults, clock
        self._split = next(iter(devices.values())).split
        self._unfinished = self._outgoing = b""
        self._late: dict[str, list[tuple[float, bytes]]] = {name: [] for name in devices}
        self._heard_at_s = self._backlog_since_s = 0.0
        self._full_since_s: float | None = None
        self._unplugged = False

    @property
    def sending(self) -> bool:
        """Whether output waits for a client that is reading."""
        return bool(self._outgoing)

    def serve(self, real_s: float) -> bool:
        """Returns whether anything came."""
        self._tick(real_s)
        if (data := self.link.read()) is None:
            self._unfinished = self._outgoing = b""
        elif data:
            if self._unfinished.startswith(b"\x02") and real_s - self._heard_at_s > SAFE_GAP_S:
                self._unfinished = b""
            requests, self._unfinished = self._split(self._unfinished + data)
            self._heard_at_s = real_s
            for request in requests:
                self._answer(request, real_s)
                self._tick(real_s)
        self._flush(real_s)
        return bool(data)

    def _tick(self, real_s: float) -> None:
        for name, device in self._devices.items():
            if unasked := device.tick(real_s):
                hits = self._faults.strike(name, None) if name == "sensor" else []
                self._send(self._carry(name, unasked, hits, real_s))
            # A device answers in order, so a late reply holds up those behind it.
            while (late := self._late[name]) and late[0][0] <= real_s:
                self._send(late.pop(0)[1])
        unplugged = all(map(self._faults.unplugged, self._devices))
        if unplugged and not self._unplugged:
            self.link.hang_up()
            self._unfinished = self._outgoing = b""
        self._unplugged = unplugged

    def _answer(self, request: bytes, real_s: float) -> None:
        replies = []
        for name, device in self._devices.items():
            if self._faults.unplugged(name):
                continue
            command = device.command_in(request)
            hits = [] if command is None else self._faults.strike(name, command)
            if not any(fault.kind == "lost_request" for fault in hits):
                reply = device.answer(request, real_s)
                self._clock.sleep(0)  # An outage that this very request sets off comes before its reply.
                replies.append(self._carry(name, reply, hits, real_s))
        # Devices that speak at once garble each other.
        self._send(bytes(byte for column in zip_longest(*replies) for byte in column if byte is not None))

    def _carry(self, name: str, reply: bytes, hits: list[WireFault], real_s: float) -> bytes:
        """What of a reply is to be sent now."""
        reply, late_s = self._faults.spoil(b"" if self._faults.unplugged(name) else reply, hits)
        if reply and (late_s or self._late[name]):
            self._late[name].append((real_s + late_s, reply))
            return b""
        return reply

    def _send(self, data: bytes) -> None:
        now_s = self._clock.now_s()
        if not self._outgoing:
            self._backlog_since_s = now_s
        if now_s - self._backlog_since_s <= BACKLOG_S:
            self._outgoing += data

    def _flush(self, real_s: float) -> None:
        if not self._outgoing:
            return
        if taken := self.link.write(self._outgoing):
            self._outgoing, self._full_since_s = self._outgoing[taken:], None
        elif self._full_since_s is None:
            self._full_since_s = real_s
        elif real_s - self._full_since_s > UNREAD_S:
            self._outgoing = b""
