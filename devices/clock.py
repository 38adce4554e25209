"""The clock of a rig with real ports."""

import time


class RealClock:
    """Counts from `start_s`."""

    def __init__(self, start_s: float = 0.0) -> None:
        self._start_s = start_s
        self._origin_s = time.monotonic()

    def now_s(self) -> float:
        return self._start_s + time.monotonic() - self._origin_s

    def sleep(self, duration_s: float) -> None:
        until_s = time.monotonic() + duration_s
        # In short naps, because on Windows only Ctrl-C wakes a sleeper, and other signals would have to wait.
        while (left_s := until_s - time.monotonic()) > 0:
            time.sleep(min(left_s, 0.5))
