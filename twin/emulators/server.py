"""The loop that serves every port and moves the twin's time, on one thread.

A run keeps its time at the operator's port. Time flies while the run waits, and passes in real seconds while it
works, so a busy computer cannot stretch a valve's turn a thousandfold. With no such run, time flies throughout.
"""

import select
import time
from collections.abc import Callable, Sequence

from aromatwin.twin.clock import SimClock
from aromatwin.twin.emulators.operator import OperatorServer
from aromatwin.twin.emulators.port import EmulatedPort

NAP_S = 0.02
MAX_STEP_S = 5.0
"""Simulated seconds between two looks at the ports."""
MAX_PAUSE_S = 1.0
"""Real seconds. A longer pause of this process is not counted, or watchdogs would blame it on the client."""


def serve(
    clock: SimClock,
    ports: Sequence[EmulatedPort],
    operator: OperatorServer,
    speed: float,
    stop: Callable[[], bool],
) -> None:
    links = [operator.link, *(port.link for port in ports)]
    real_s = owed_s = 0.0
    rate = 1.0
    spoken_to = False
    looked_at_s = time.monotonic()
    while not stop():
        passed_s = min(time.monotonic() - looked_at_s, MAX_PAUSE_S)
        looked_at_s, real_s = time.monotonic(), real_s + passed_s
        owed_s = min(owed_s + passed_s * rate, MAX_PAUSE_S * rate)
        step_s = min(owed_s, _longest_step_s(clock, operator))
        clock.sleep(step_s)
        owed_s -= step_s

        # Heard first and taken up last, so that whatever a run sent before it began to wait is done before.
        messages = operator.listen()
        for port in ports:
            spoken_to |= port.serve(real_s)
        for message in messages:
            operator.take_up(message)
        due = operator.wait is not None and _longest_step_s(clock, operator) <= 0
        if due and not any(port.sending for port in ports):
            operator.end_wait()

        # Until the first client comes, scheduled faults must not race past.
        spoken_to |= bool(messages)
        wanted_rate = speed if operator.wait or (spoken_to and not operator.attended) else 1.0
        if wanted_rate != rate or messages:
            rate, owed_s, looked_at_s = wanted_rate, 0.0, time.monotonic()
        nap_s = NAP_S if due and operator.wait else (_longest_step_s(clock, operator) - owed_s) / rate
        select.select(
            [number for link in links for number in link.waitables()],
            [port.link.waitables()[-1] for port in ports if port.sending],
            [],
            min(max(nap_s, 0.0), NAP_S),
        )


def _longest_step_s(clock: SimClock, operator: OperatorServer) -> float:
    left_s = operator.wait.until_s - clock.now_s() if operator.wait else MAX_STEP_S
    return min(left_s, MAX_STEP_S) if left_s > 1e-9 else 0.0
