"""Making the most of the operator's presence, so that the next visit comes as late as it can."""

import time

from aromatwin.control import events as ev
from aromatwin.control import forecast, requests
from aromatwin.control.context import RunContext


def see_off(context: RunContext) -> None:
    """Before the operator leaves: have the syringes that will not last refilled, and say when to come back."""
    for liquid in forecast.running_low(context.state):
        context.ask(requests.top_up(context.plan, liquid))
    _brief(context)


def see_off_once(context: RunContext) -> None:
    """See off whoever started this process, after set-up or a resume."""
    if context.briefed:
        return
    # A simulated run goes on from a resume exactly as if it had not been stopped.
    (_brief if context.simulated_time and context.state.progress.cycle else see_off)(context)


def _brief(context: RunContext) -> None:
    context.briefed = True
    text = forecast.briefing(context.state, None if context.simulated_time else time.time())
    if context.plan.is_queue:
        context.log(ev.Briefed(context.now_s, text))
    else:
        context.rig.operator.tell(text)
