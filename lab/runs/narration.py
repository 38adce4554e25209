"""A line for each event of a run that matters to whoever watches it."""

from collections.abc import Iterable

from aromatwin.common import digits
from aromatwin.control import events as ev
from aromatwin.control.plan import Plan
from aromatwin.lab.runs.verdict_text import shares_text

MAX_NARRATED_LIQUIDS = 6
SUBJECTS: dict[ev.Subject, str] = {"target": "the target", "known": "a known blend", "pot": "the pot"}


def narrate(event: ev.Event, plan: Plan) -> str | None:
    match event:
        case ev.Decided():
            rounds = "; then ".join(_round(plan, each.drain_ml, each.add_ml) for each in event.move.rounds)
            text = f"cycle {event.cycle}{'' if plan.is_queue else f' of {plan.max_cycles}'}: {rounds}"
        case ev.Briefed():
            text = event.text
        case ev.Turned():
            text = f"target {event.target + 1} of {len(plan.targets)}: {plan.targets[event.target].name}"
        case ev.Concluded():
            recipe = shares_text(dict(zip(plan.liquids, event.recipe, strict=True)))
            text = f"{plan.targets[event.target].name}, {event.outcome.replace('_', ' ')}: {recipe}"
        case ev.Delivered(weighing=ev.Weighing(problem=problem, wrong_since_s=None)) if problem:
            text = f"  going on with the weighed volume. {problem}"
        case ev.Armed(purpose="sound"):
            text = "  draining to the tube's tip, which leaves a known level"
        case ev.DrainShown():
            text = "  no level check is needed: the readings show that the drain works"
        case ev.Unweighed():
            text = f"  a stroke is not weighed. {event.reason}"
        case ev.Measured():
            volume = f", {event.volume_ml:.2f} mL" * (event.subject == "pot")
            again = " again" * (event.subject != "pot" and event.cycle > 0 and not plan.is_queue)
            text = (
                f"  reading {event.reading}: {SUBJECTS[event.subject]}{again}{volume}{_largest(plan, event)}"
            )
        case ev.Spoilt():
            text = f"  reading {event.reading} is spoilt. {event.reason}"
        case ev.Trouble():
            text = f"  waiting. {event.reason}"
        case ev.Recheck():
            text = f"  checking before anything moves. {event.reason}"
        case ev.Abandoned():
            text = f"  the rest of the move is left out, because {event.reason}"
        case ev.Dropped():
            text = "  going on without those channels"
        case _:
            return None
    return f"{clock(event.at_s):>6}  {text}"


def clock(at_s: float) -> str:
    return f"{int(at_s // 3600)}:{int(at_s % 3600 // 60):02d}"


def _round(plan: Plan, drain_ml: float, add_ml: Iterable[float]) -> str:
    doses = [f"{digits.ml(ml)} mL {name}" for name, ml in zip(plan.liquids, add_ml, strict=True) if ml]
    steps = [f"drain {digits.ml(drain_ml)} mL"] * bool(drain_ml) + [f"add {', '.join(doses)}"] * bool(doses)
    return ", ".join(steps) or "measure again"


def _largest(plan: Plan, reading: ev.Measured) -> str:
    if reading.composition is None:
        return ""
    shares = dict(zip(plan.liquids, reading.composition, strict=True))
    largest = sorted(shares, key=shares.__getitem__)[-MAX_NARRATED_LIQUIDS:]
    listed = shares_text({name: share for name, share in shares.items() if name in largest})
    return f" ({listed}{', ...' * (len(largest) < len(shares))})"
