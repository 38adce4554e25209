"""Leaving the rig safe, whatever has failed."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from aromatwin.control import events as ev
from aromatwin.control.context import RunContext
from aromatwin.control.strokes import book_if_counted

BY_HAND = "Switch off by hand what did not confirm:"


@dataclass(frozen=True)
class _Step:
    action: Callable[[], None]
    device: str | None = None
    """Named for a step that must be confirmed. Others are given up at the first error or Ctrl-C."""
    last_try: bool = False


@dataclass(frozen=True)
class Shutdown:
    failures: list[str]
    """The devices that did not confirm, and why."""
    interrupted: bool


def unconfirmed(failures: Sequence[str]) -> str:
    return f"{BY_HAND} {'; '.join(failures)}."


def shut_down(context: RunContext, *, cut_off: bool) -> Shutdown:
    """Stop the pumps, purge, stop the sensor, then the flows and the heater."""
    rig, armed = context.rig, context.state.inventory.armed
    failures: list[str] = []
    pumps = sorted(context.plan.guard.syringes, key=lambda liquid: not armed or liquid != armed.liquid)
    steps = deque(
        [
            *(_Step(rig.pump(liquid).stop, context.plan.guard.name(liquid)) for liquid in pumps),
            _Step(rig.sensor.purge, "the sensor's valve"),
            *([_Step(partial(_settle_stroke, context))] if cut_off else []),
            _Step(context.park),
            # In simulated time a resume goes on at this very instant, and so does the purge.
            *([] if cut_off and context.simulated_time else [_Step(partial(_finish_purge, context))]),
            _Step(rig.sensor.stop, "the sensor"),
            _Step(partial(rig.carrier.set_sccm, 0.0), "the carrier flow"),
            _Step(context.stop_carrier),
            _Step(partial(rig.purge.set_sccm, 0.0), "the purge flow"),
            _Step(rig.stirrer.stop, "the stirrer and heater"),
            _Step(lambda: context.log(ev.ShutDown(context.now_s, tuple(failures)))),
        ]
    )
    interrupted = False
    while steps:
        try:
            while steps:
                steps[0].action()
                steps.popleft()
        except KeyboardInterrupt:
            interrupted = True
            if steps and not steps[0].device:
                steps.popleft()
        except BaseException as error:
            step = steps.popleft()
            if step.device and not step.last_try:
                # Tried again once all the others are safe.
                steps.insert(len(steps) - 1, replace(step, last_try=True))
            elif step.device:
                failures.append(f"{step.device} ({error})")
    return Shutdown(failures, interrupted)


def _settle_stroke(context: RunContext) -> None:
    context.catch_up()
    book_if_counted(context)


def _finish_purge(context: RunContext) -> None:
    """Vapour left on the films would spoil the next run, so a stop never shortens the purge."""
    progress = context.state.progress
    full_s = context.now_s + context.plan.timing.long_purge_s
    context.wait_until(full_s if progress.sniffing else progress.purged_at_s)
