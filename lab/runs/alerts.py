"""Telling someone who is away that the rig waits for them, has a fault, or has finished."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from aromatwin.common.errors import UserError
from aromatwin.control import events as ev
from aromatwin.control.context import Listener, RunContext
from aromatwin.lab.runs import alert_sender as sender
from aromatwin.lab.runs.narration import clock
from aromatwin.lab.runs.result import summarise
from aromatwin.lab.runs.text import brief
from aromatwin.lab.runs.timeline import Timeline
from aromatwin.lab.scenario.model import Scenario

LINGER_S = 3.0
"""How long the command waits for its last alert, once the rig is off. The sender goes on without it."""
_NOT_SENT = f"An alert could not be sent. Check the network, and the address in {sender.VARIABLE}."
_KINDS: dict[ev.Outcome, str] = {"matched": "success", "fault": "failure"}


@contextmanager
def alerting(scenario: Scenario, *, simulated: bool) -> Iterator[Listener]:
    """A listener that sends alerts, if the environment has an address.

    Raises:
        UserError: Apprise is missing, or does not know the address.
    """
    if not os.environ.get(sender.VARIABLE, "").strip():
        yield lambda event, context: None
        return
    alerts = _Alerts(scenario, f"aromatwin {scenario.name}{' (simulated)' * simulated}")
    try:
        yield alerts.hear
    finally:
        alerts.close()


class _Alerts:
    def __init__(self, scenario: Scenario, name: str) -> None:
        self._scenario, self._name = scenario, name
        self._present = True
        self._troubled = self._unweighed = self._failed = self._told = False
        # In a process group of its own, so that Ctrl-C stops the run and not the news of it.
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", sender.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert process.stdout
        first = process.stdout.readline().strip()
        self._watcher = Thread(target=self._watch, daemon=True)
        self._watcher.start()
        if first != sender.READY:
            self.close()
            raise UserError(
                f"{sender.VARIABLE} is set, and alerts need aromatwin's `alerts` extra. "
                'In the aromatwin folder, run: pip install ".[alerts]"'
                if first == sender.NO_APPRISE
                else f"{sender.VARIABLE} holds something that Apprise does not take for an address. It is not "
                "shown here, since it may be a secret. Write it as in ntfys://HOST/TOPIC, or unset it."
            )

    def hear(self, event: ev.Event, context: RunContext) -> None:
        self._tell_of_failure()
        match event:
            case ev.Opened():
                body = (
                    "Its process ended without shutting the rig down. Whatever was switched on may still be."
                )
                self._write({"if_cut_off": self._alert("failure", "the run has died", body)})
            case ev.Sniffing():
                self._present = False
            case ev.Asked():
                self._call(event, event.request.text)
            case ev.Armed() if context.plan.guard.syringes[event.liquid].by_hand:
                self._call(event, f"The next step is {context.plan.guard.name(event.liquid)}.")
            case ev.Trouble() | ev.Spoilt() if not self._troubled:
                self._troubled = True
                self._warn(event, f"{event.reason} The rig tries again by itself.")
            case ev.Measured():
                self._troubled = False
            case ev.Unweighed() if not self._unweighed:
                self._unweighed = True
                self._warn(event, f"{event.reason} The run goes on without it for now.")
            case ev.Delivered(weighing=ev.Weighing(problem=problem, wrong_since_s=None)) if problem:
                self._warn(event, f"{problem} The run has allowed for it, and goes on.")
            case ev.Ended():
                body = brief(summarise(Timeline(self._scenario, context.state.events)))
                alert = self._alert(
                    _KINDS.get(event.outcome, "warning"), event.outcome.replace("_", " "), body
                )
                self._write({"alert": alert, "if_cut_off": None})

    def close(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        self._watcher.join(LINGER_S)
        self._tell_of_failure()

    def _call(self, event: ev.Event, text: str) -> None:
        """Once for a visit."""
        if not self._present:
            self._present = True
            body = f"At {clock(event.at_s)} rig time: {text}"
            self._write({"alert": self._alert("warning", "the rig is waiting for you", body)})

    def _warn(self, event: ev.Event, text: str) -> None:
        body = f"At {clock(event.at_s)} rig time: {text}"
        self._write({"alert": self._alert("warning", "something is wrong", body)})

    def _alert(self, kind: str, what: str, body: str) -> dict[str, str]:
        return {"kind": kind, "title": f"{self._name}: {what}", "body": body}

    def _write(self, message: dict[str, object]) -> None:
        assert self._process.stdin
        try:
            print(json.dumps(message), file=self._process.stdin, flush=True)
        except OSError:
            self._failed = True

    def _watch(self) -> None:
        assert self._process.stdout
        with self._process.stdout as words:
            for word in words:
                self._failed |= word.strip() == sender.FAILED
        self._process.wait()

    def _tell_of_failure(self) -> None:
        if self._failed and not self._told:
            self._told = True
            with suppress(OSError):
                print(_NOT_SENT, file=sys.stderr, flush=True)
