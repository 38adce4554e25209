"""Advice as a person reads it."""

from aromatwin.common import digits
from aromatwin.common.text import columns
from aromatwin.lab.runs.verdict_text import caveats, headline, rival_lines
from aromatwin.lab.suggest.advice import Advice, ByLiquid
from aromatwin.recordings.phrases import counted


def describe(advice: Advice) -> str:
    rows = {
        "liquid": list(advice.add_ml),
        "pot now, mL": _amounts(advice.pot_before_ml),
        "less evaporated": _amounts(advice.evaporated_ml),
        "add, mL": _amounts(advice.add_ml),
        "add, g": _amounts(advice.add_g),
        "pot after, mL": _amounts(advice.pot_ml),
        "pot after, g": _amounts(advice.pot_g),
        "best recipe": [digits.share(share) for share in advice.recipe.values()],
        "90 % interval": [digits.interval(*ends) for ends in (advice.intervals or {}).values()],
    }
    rows = {name: cells for name, cells in rows.items() if cells}
    table = columns([list(rows), *zip(*rows.values(), strict=True)])
    return "\n".join([_instruction(advice), "", table, "", *_remarks(advice)])


def _amounts(amounts: ByLiquid | None) -> list[str]:
    return [digits.fixed(amount, 3) for amount in (amounts or {}).values()]


def _instruction(advice: Advice) -> str:
    if advice.outcome == "fault":
        return f"The readings contradict the table. {advice.cause or ''} Mend that before you go on."
    doses = [
        f"{digits.fixed(advice.add_g[name], 3)} g {name}" if advice.add_g else f"{volume_ml:g} mL {name}"
        for name, volume_ml in advice.add_ml.items()
        if volume_ml
    ]
    drain = f"drain {advice.drain_ml:.3f} mL, then " * bool(advice.drain_ml)
    move = f"{drain}add {', '.join(doses)}. Measure the pot, and add its row."
    if advice.outcome == "searching":
        return f"Next: {move}" if doses else "Next: measure the pot again as it is, and add its row."
    return f"{headline(advice.outcome, advice.unique)}." + f"\nTo go on: {move}" * bool(doses)


def _remarks(advice: Advice) -> list[str]:
    return [
        f"Chosen by {advice.strategy} from {counted(advice.readings, 'reading')}.",
        *["Another reading of the target would help most: add it to the target's table."]
        * advice.reread_target,
        *rival_lines(advice.rivals),
        *caveats(advice.outcome, advice.misfit, advice.confusable),
        *advice.notes,
    ]
