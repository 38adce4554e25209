"""The emulator's end of a serial line: a pseudo-terminal, or a loopback socket. Nothing here blocks."""

import os
import socket
import sys
from contextlib import suppress
from typing import Protocol

CHUNK_BYTES = 65_536


class EmulatedLink(Protocol):
    name: str
    """What pyserial opens."""

    def waitables(self) -> list[int]:
        """To wait on for input. The last one takes the output."""

    def read(self) -> bytes | None:
        """What has come; None, once, when the client has gone."""

    def write(self, data: bytes) -> int:
        """Returns how many bytes were taken."""

    def hang_up(self) -> None: ...

    def close(self) -> None: ...


class SocketLink:
    """One client at a time, like a serial device server."""

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self._client: socket.socket | None = None
        self._caller: socket.socket | None = None
        self.name = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"

    def waitables(self) -> list[int]:
        return [each.fileno() for each in (self._listener, self._client) if each]

    def read(self) -> bytes | None:
        # Accept first: whoever reconnects has closed the old socket before, so the read below sees its end.
        self._caller = self._caller or self._accept()
        if self._client is None:
            self._client, self._caller = self._caller, None
        if self._client is None:
            return b""
        try:
            if data := self._client.recv(CHUNK_BYTES):
                return data
        except BlockingIOError:
            if self._caller:
                self._caller.close()
                self._caller = None
            return b""
        except OSError:
            pass
        self.hang_up()
        return None

    def write(self, data: bytes) -> int:
        try:
            return self._client.send(data) if self._client else len(data)
        except BlockingIOError:
            return 0
        except OSError:
            return len(data)

    def hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client, self._caller = self._caller, None

    def close(self) -> None:
        for each in (self._client, self._caller, self._listener):
            if each:
                each.close()

    def _accept(self) -> socket.socket | None:
        try:
            caller, _ = self._listener.accept()
        except (BlockingIOError, ConnectionError):
            return None
        caller.setblocking(False)
        caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # As on a real line, little can wait unread.
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, CHUNK_BYTES)
        return caller


if sys.platform != "win32":
    import termios
    import tty

    class TerminalLink:
        """Holding the client's end open too keeps the terminal alive while clients come and go."""

        def __init__(self) -> None:
            self._own, self._clients = os.openpty()
            tty.setraw(self._clients)
            os.set_blocking(self._own, False)
            self.name = os.ttyname(self._clients)
            self._odd_speeds = [termios.B50, termios.B75]

        def waitables(self) -> list[int]:
            return [self._own]

        def read(self) -> bytes | None:
            self._forget_speed()
            try:
                return os.read(self._own, CHUNK_BYTES)
            except BlockingIOError:
                return b""

        def write(self, data: bytes) -> int:
            try:
                return os.write(self._own, data)
            except BlockingIOError:
                return 0

        def hang_up(self) -> None:
            """A terminal cannot be made to vanish and return, so its client only meets silence."""

        def close(self) -> None:
            os.close(self._own)
            os.close(self._clients)

        def _forget_speed(self) -> None:
            """A pseudo-terminal has no parity, and refuses settings that change nothing else.

            So only the first client could ask for 7E1, unless there is always a speed left to change.
            """
            settings = termios.tcgetattr(self._clients)
            if settings[tty.OSPEED] not in self._odd_speeds:
                # In turns, since a client that is setting its speed just now looks for a change.
                self._odd_speeds.reverse()
                settings[tty.ISPEED] = settings[tty.OSPEED] = self._odd_speeds[0]
                termios.tcsetattr(self._clients, termios.TCSANOW, settings)


def open_link(tcp: bool) -> EmulatedLink:
    if sys.platform != "win32" and not tcp:
        # Some containers have no pseudo-terminals either.
        with suppress(OSError):
            return TerminalLink()
    return SocketLink()
