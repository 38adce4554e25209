"""What a port needs of an emulated device.

A device does no I/O. Physics follows the twin's clock; watchdogs follow `real_s`, which is passed in.
"""

from typing import Protocol


class Refusal(Exception):
    """A device does not take a request. The message is the text of its error reply."""


class Device(Protocol):
    def split(self, data: bytes) -> tuple[list[bytes], bytes]:
        """The whole requests in `data`, and the rest. The same for all the devices of one port."""

    def command_in(self, request: bytes) -> str | None:
        """The request's text without its address; None if it is not for this device."""

    def answer(self, request: bytes, real_s: float) -> bytes:
        """Hear a request, whoever it is for, and reply if that is due."""

    def tick(self, real_s: float) -> bytes:
        """Catch up with both clocks. Returns what the device says unasked."""

    def reboot(self) -> None:
        """Lose power for a moment."""
