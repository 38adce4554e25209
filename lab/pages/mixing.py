"""A seeded scenario's file, its mixing sheet, and what the user is told."""

from collections.abc import Callable
from pathlib import Path

import tomli_w
from markupsafe import Markup, escape

from aromatwin.common.digits import fixed
from aromatwin.common.files import write_text
from aromatwin.common.text import columns, quoted
from aromatwin.design.answers import CAVEAT, Answer
from aromatwin.design.stocks import Bottle
from aromatwin.lab.pages import kit
from aromatwin.lab.seeding.seeding import Seeded

BATCH_ML = 10.0


def sheet_path(scenario_path: Path) -> Path:
    return scenario_path.with_name(f"{scenario_path.stem}-mixing.html")


def write_seeded(seeded: Seeded, path: Path) -> Answer:
    scenario, blend = seeded.scenario, seeded.scenario.target_blend or {}
    pot_ml = sum(scenario.pot.start_ml.values())
    coverage = f"The rig's liquids cover {seeded.pot.coverage:.0%} of the target's spectrum."
    notes = [coverage] * (seeded.pot.residual > 0) + seeded.notes
    stocks = {key: bottle for key, bottle in seeded.bottles.items() if bottle.source}
    solutions = [
        f"{key}: {_how(bottle, lambda per_ml: f'{BATCH_ML * per_ml:.3g}', str)}"
        for key, bottle in stocks.items()
    ]

    path.parent.mkdir(parents=True, exist_ok=True)
    kit.write_page(_sheet(seeded, stocks, max(BATCH_ML, pot_ml), notes, path), sheet_path(path))
    document = {"format": scenario.format} | scenario.model_dump(
        mode="json", exclude_unset=True, exclude_none=True
    )
    comments = "".join(f"# {' '.join(filter(str.isprintable, line.split()))}\n" for line in notes)
    write_text(path, f"{comments}\n{tomli_w.dumps(document)}")

    values = {
        "scenario": str(path),
        "mixing_sheet": str(sheet_path(path)),
        "coverage": seeded.pot.coverage,
        "residual": seeded.pot.residual,
        "start_ml": scenario.pot.start_ml,
        "target": blend,
        "held": scenario.search.held or {},
        "labels": {key: bottle.label for key, bottle in seeded.bottles.items()},
        "solutions": solutions,
        "notes": [*seeded.notes, CAVEAT],
    }
    amounts = {
        key: (blend.get(key, 0) * pot_ml, scenario.pot.start_ml.get(key, 0))
        for key in (*blend, *scenario.liquids)
    }
    rows = [[key, *(fixed(ml, 3) if ml else "-" for ml in pair)] for key, pair in amounts.items()]
    lines = [columns([["Liquid", "Target, mL", "First pot, mL"], *rows]), "", *solutions, *notes, CAVEAT]
    lines += ["", f"Mixing sheet: {sheet_path(path)}", f"To blend it: aromatwin run {quoted(path)}"]
    return Answer(values, "\n".join(lines))


def _sheet(
    seeded: Seeded, stocks: dict[str, Bottle], batch_ml: float, notes: list[str], path: Path
) -> kit.Page:
    def following(per_ml: float) -> str:
        """A number that the page keeps in step with the typed volume."""
        return f'<span data-fraction="{per_ml}">{fixed(per_ml * batch_ml, 3, 3)}</span>'

    steps = [
        f"<b>{escape(bottle.label)}</b>: {_how(bottle, following, escape)}" for bottle in stocks.values()
    ]
    caption = Markup("<br>".join(["Make these stocks first. Their solubility has not been checked.", *steps]))
    labels = [bottle.label for bottle in seeded.bottles.values()]
    shares = {
        seeded.bottles[key].label + f" [{key}]" * (labels.count(seeded.bottles[key].label) > 1): share
        for key, share in (seeded.scenario.target_blend or {}).items()
    }
    blocks: list[kit.Block] = [
        kit.Headline("Type the volume that you need, and mix these", CAVEAT, tone="warning"),
        kit.Mixer(shares, volume_ml=batch_ml, caption=caption if steps else ""),
        *map(kit.Text, notes),
    ]
    return kit.Page(f"Mixing sheet: {seeded.target_name}", blocks, f"The target of {path.name}")


def _how(bottle: Bottle, amount: Callable[[float], str], text: Callable[[str], str]) -> str:
    """`amount` writes what each mL of the stock takes, and `text` a name."""
    solvent, sentences = str(text(bottle.solvent.name)), list[str]()
    for per_ml, unit in bottle.steps:
        verb = "then dilute" if sentences else "dissolve" if unit == "g" else "dilute"
        what = "that" if sentences else str(text(bottle.name))
        sentences.append(
            f"{verb} {amount(per_ml)} {unit} of {what} in {solvent}, and make up to {amount(1)} mL"
        )
    return "; ".join(sentences) + "."
