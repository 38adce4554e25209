"""What the operator is asked, in words."""

from collections.abc import Iterable

from aromatwin.common.digits import fixed
from aromatwin.control.plan import Plan
from aromatwin.devices.interfaces import Request, Task

TUBES_TO_WASTE = Request(
    Task.TUBES_TO_WASTE,
    "Put the ends of the dosing tubes into a waste vessel. Then watch the syringes: each is primed in turn.",
)
READY_TO_RECORD = Request(
    Task.ADJUST, "Are you ready to record? The gas then starts, and needs time to settle."
)


def load_syringe(plan: Plan, liquid: str | None) -> Request:
    capacity_ml = plan.guard.syringes[liquid].capacity_ml
    text = f"How many mL does the syringe of {plan.guard.name(liquid)} hold now?"
    return Request(
        Task.LOAD_SYRINGE,
        text,
        liquid,
        answer_ml=(0, capacity_ml),
        usual_ml=0 if liquid is None else capacity_ml,
    )


def name_syringe(plan: Plan, liquid: str) -> Request:
    """The last choice is always "none"."""
    pumped = [name for name, syringe in plan.guard.syringes.items() if not syringe.by_hand]
    choices = (*(name or "drain" for name in pumped), "none")
    return Request(
        Task.NAME_SYRINGE,
        f"Which syringe moved last? It should be the one that holds {liquid}. If you saw none move, type none.",
        liquid,
        answer_ml=(0, len(choices) - 1),
        usual_ml=pumped.index(liquid),
        choices=choices,
    )


def syringe_named(plan: Plan, request: Request, answer: float) -> str | None:
    """The liquid of the syringe in an answer to `name_syringe`. If none was seen, it is the expected one."""
    pumped = [name for name, syringe in plan.guard.syringes.items() if not syringe.by_hand]
    return [*pumped, request.liquid][round(answer)]


def wrong_syringe(request: Request, answer: float) -> str:
    """Why the run ends, given the answer to `name_syringe`."""
    liquid, other = request.liquid, request.choices[round(answer)]
    if answer == len(request.choices) - 1:
        return f"No syringe was seen to move when the {liquid} pump ran. Check its address and its clamp."
    other = "the drain" if other == "drain" else other
    return (
        f"The syringe of {other} moved when the {liquid} pump ran. "
        f"Exchange the syringes of {liquid} and {other}, or their pumps' addresses or ports."
    )


def tubes_to_pot(plan: Plan) -> Request:
    dosing = any(not plan.guard.syringes[liquid].by_hand for liquid in plan.liquids)
    steps = ["Put the dosing tubes into the pot."] if dosing else []
    if not plan.guard.syringes[None].by_hand:
        tip_ml = plan.guard.tip_ml
        steps.append(
            f"Fix the drain tube in the pot with its tip at the level of {tip_ml:g} mL, and no lower."
        )
    return Request(Task.TUBES_TO_POT, " ".join(steps), volume_ml=plan.guard.tip_ml)


def present_pot(plan: Plan) -> Request:
    tubes = "" if plan.by_pipette else ", with its tubes"
    return Request(Task.PRESENT_POT, f"Put the pot back under the carrier gas{tubes}.")


def refill(plan: Plan, liquid: str | None, stroke_ml: float) -> Request:
    capacity_ml = plan.guard.syringes[liquid].capacity_ml
    if liquid is None:
        text = "Empty the drain syringe. How many mL does it hold now?"
        return Request(Task.REFILL, text, None, answer_ml=(0, max(capacity_ml - stroke_ml, 0)), usual_ml=0)
    text = f"Refill the syringe of {plan.guard.name(liquid)}, leaving no air in its tube. How many mL does it hold now?"
    return Request(
        Task.REFILL, text, liquid, answer_ml=(min(stroke_ml, capacity_ml), capacity_ml), usual_ml=capacity_ml
    )


def top_up(plan: Plan, liquid: str | None) -> Request:
    """The operator may decline, so Enter alone must not claim a full syringe."""
    action = "Empty it" if liquid is None else "Refill it, leaving no air in its tube,"
    text = (
        f"The syringe of {plan.guard.name(liquid)} may not last until you are back. {action} if you can. "
        "How many mL does it hold now?"
    )
    return Request(Task.REFILL, text, liquid, answer_ml=(0, plan.guard.syringes[liquid].capacity_ml))


def present_target(plan: Plan, place: int) -> Request:
    """With a selector, this and `present_blend` are asked once, at set-up."""
    target = plan.targets[place]
    fresh = f"a fresh {plan.volume_ml:.3g} mL of the target {target.name}".rstrip()
    if plan.selector:
        position = plan.target_position(place)
        text = f"Put {fresh} at position {position} of the selector: {target.sample}."
        return Request(Task.LOAD_VIAL, text, volume_ml=plan.volume_ml, position=position, target=target.name)
    text = f"Seal the pot, and put {fresh} under the carrier gas: {target.sample}."
    return Request(Task.PRESENT_TARGET, text, volume_ml=plan.volume_ml, target=target.name)


def present_blend(plan: Plan, place: int) -> Request:
    amounts_ml = _amounts(plan, plan.known_blends[place])
    if plan.selector:
        position = plan.blend_position(place)
        text = f"Put a fresh vial at position {position} of the selector: {mixture(amounts_ml)}."
        return Request(
            Task.LOAD_VIAL, text, volume_ml=plan.volume_ml, amounts_ml=amounts_ml, position=position
        )
    text = f"Put a fresh vial under the carrier gas, with the pot sealed: {mixture(amounts_ml)}."
    return Request(Task.PRESENT_BLEND, text, volume_ml=plan.volume_ml, amounts_ml=amounts_ml)


def mix_pot(plan: Plan, composition: Iterable[float]) -> Request:
    amounts_ml = _amounts(plan, composition)
    text = f"Empty and dry the pot, then mix in it by hand: {mixture(amounts_ml)}."
    return Request(Task.MIX_POT, text, volume_ml=plan.volume_ml, amounts_ml=amounts_ml)


def check_level(plan: Plan, *, again: bool = False) -> Request:
    # The expected figure is withheld: someone who is told what to expect tends to see it.
    text = f"How many mL are in the pot? Read it to within {plan.guard.level_error_ml:g} mL."
    text = f"That is not what has gone in and out, so please look again. {text}" if again else text
    return Request(Task.CHECK_LEVEL, text, answer_ml=(0, plan.guard.vial_ml))


def read_stroke(plan: Plan, liquid: str | None, volume_ml: float, travel_ml: float) -> Request:
    """`travel_ml` is what the plunger had left before the stroke."""
    name, volume, syringe = plan.guard.name(liquid), f"{fixed(volume_ml, 3)} mL", plan.guard.syringes[liquid]
    if syringe.by_hand:
        text = f"The run was cut off while you were {name}. How many mL of the {volume} did you move?"
    else:
        held_ml = syringe.capacity_ml - travel_ml if liquid is None else travel_ml
        text = (
            f"A stroke of {volume} by {name} was cut off, and there is no count of it. "
            f"Before it, the syringe held {held_ml:.2f} mL. How many mL of it were moved?"
        )
    return Request(Task.READ_STROKE, text, liquid, volume_ml, answer_ml=(0, 1.2 * volume_ml + 0.1))


def mixture(amounts_ml: dict[str, float]) -> str:
    return ", ".join(f"{fixed(volume_ml, 3, 3)} mL {name}" for name, volume_ml in amounts_ml.items())


def _amounts(plan: Plan, composition: Iterable[float]) -> dict[str, float]:
    shares = zip(plan.liquids, composition, strict=True)
    return {
        liquid: volume_ml
        for liquid, share in shares
        if (volume_ml := float(fixed(share * plan.volume_ml, 3, 3)))
    }
