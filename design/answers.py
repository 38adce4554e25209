"""Results of the design commands, as plain values for JSON and as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aromatwin.common.digits import fixed
from aromatwin.common.text import columns
from aromatwin.design import facts
from aromatwin.design.formulas import Formula, Material, restrictions
from aromatwin.design.library import Library
from aromatwin.design.models import Model, Scale, formula_model
from aromatwin.design.recipes import Recipe, Responses
from aromatwin.design.regression import MIN_SAMPLES
from aromatwin.design.samples import RECIPE_FORMAT, Sample
from aromatwin.design.smell.impressions import FormulaModel
from aromatwin.design.spectra import Array
from aromatwin.design.targets import PROFILE, Design, Goal

if TYPE_CHECKING:
    from aromatwin.design.decomposition import Decomposition
    from aromatwin.design.evaluation import Evaluation

CAVEAT = "This is a prediction: no panel has smelt it. It is no safety assessment."
_LEAST_R = 0.2


@dataclass(frozen=True)
class Answer:
    values: dict[str, Any]
    text: str


def answer_of(values: dict[str, Any], blocks: Sequence[str], notes: Sequence[str]) -> Answer:
    return Answer(values | {"notes": list(notes)}, "\n\n".join(filter(None, [*blocks, "\n".join(notes)])))


def named(descriptors: Sequence[str], values: Array) -> dict[str, float]:
    return dict(zip(descriptors, values.astype(float).round(4).tolist(), strict=True))


def percent(share: float) -> str:
    """With at least two significant digits, however small."""
    return f"{100 * share:.4f}%" if 0.999 < share < 1 else f"{fixed(100 * share, 1)}%"


def _recipe_rows(recipe: Recipe, responses: Responses) -> list[dict[str, Any]]:
    return [
        {"name": molecule.name, "inchikey": molecule.inchikey or None, "cas": molecule.cas or None}
        | {"fraction": fraction, "volume_fraction": volume}
        for (molecule, fraction), volume in zip(
            recipe.items(), responses.volumes(recipe).tolist(), strict=True
        )
    ]


def _recipe_cells(rows: list[dict[str, Any]]) -> list[list[str]]:
    cells = [
        [row["name"], row["cas"] or "", percent(row["fraction"]), fixed(10 * row["volume_fraction"], 3)]
        for row in rows
    ]
    return [["Ingredient", "CAS", "Fraction", "mL in 10"], *cells]


def on_scores(model: Model) -> str:
    return f"Scores are on the scale of {model.scale.panel}; +- is one standard deviation, from single molecules."


def wished(goal: Goal, predicted: Array, scale: Scale) -> tuple[list[dict[str, Any]], list[str]]:
    """A row for each wish, and a sentence for each that is missed."""
    missed = goal.missed(predicted)
    rows = [
        {"descriptor": scale.descriptors[place].removeprefix(PROFILE), "start": float(goal.start[place])}
        | {
            "wanted": float(goal.wanted[place]),
            "predicted": float(predicted[place]),
            "reached": place not in missed,
        }
        | {"of": "profile" if scale.descriptors[place].startswith(PROFILE) else "scores"}
        for place in np.flatnonzero(goal.wished).tolist()
    ]
    notes = []
    for place in missed:
        wanted, found, low, high = (
            scale.shown(row[place], place) for row in (goal.wanted, predicted, scale.lowest, scale.highest)
        )
        is_rated = scale.lowest[place] <= goal.wanted[place] <= scale.highest[place]
        beyond = "" if is_rated else f", and the panel's ratings run from {low} to {high}"
        notes.append(
            f"Out of reach: {scale.descriptors[place]} {wanted}. The best recipe found gives {found}{beyond}."
        )
    return rows, notes


def designed(
    design: Design, model: Model, library: Library, responses: Responses, base: Sample | None
) -> Answer:
    """The result of a search by spectra."""
    goal, scale, rows = design.goal, model.scale, _recipe_rows(design.recipe, responses)
    wishes, notes = wished(goal, design.scores, scale)
    values = {
        "format": RECIPE_FORMAT,
        "model": model.kind,
        "base": base.name if base else None,
        "recipe": rows,
        "scores": named(scale.descriptors, design.scores),
        "uncertainty": named(scale.descriptors, design.uncertainty),
        "start_scores": named(scale.descriptors, goal.start),
        "wishes": wishes,
        "reached": not notes,
    }
    impression = [["Descriptor", "Base" if base else "Panel mean", "Wanted", "Recipe", "+-"]]
    for place in np.argsort(~goal.wished, kind="stable"):
        start, wanted, score, spread = (
            scale.shown(row[place]) for row in (goal.start, goal.wanted, design.scores, design.uncertainty)
        )
        impression.append(
            [scale.descriptors[place], start, wanted if goal.wished[place] else "", score, spread]
        )

    if base and base.formula:
        own = {molecule.key for molecule, _ in base.formula.solutes}
        if (
            left := sum(fraction for molecule, fraction in design.recipe.items() if molecule.key in own)
        ) < 0.5:
            notes.append(
                f"Only {left:.0%} of this is the base's ingredients. For more, wish for less or use --keep."
            )
    notes.append("This search went by spectra, and takes no account of potency.")
    notes += restrictions(Formula.of(design.recipe), library)
    notes += [responses.basis(design.recipe.molecules), on_scores(model), CAVEAT]
    heading = f"From {base.name}" if base else ""
    return answer_of(values, [heading, columns(_recipe_cells(rows)), columns(impression)], notes)


def trained(model: Model, rated: Array, left_out: Array | None, path: Path) -> Answer:
    """`left_out` has each rated sample as predicted from the others."""
    scale, has_formulas = model.scale, formula_model(model) is not None
    values = {
        "model": model.kind,
        "file": str(path),
        "molecules": len(rated),
        "descriptors": list(scale.descriptors),
    }
    values |= {"means": named(scale.descriptors, np.nanmean(rated, axis=0)), "profile": has_formulas}
    lines = [f"Trained on {scale.panel}: {len(rated)} samples, rated for {', '.join(scale.descriptors)}."]
    if len(rated) < MIN_SAMPLES:
        lines.append("That is too few to say much of any other sample.")
    elif left_out is not None:
        each = {}
        for name, found, guessed in zip(scale.descriptors, rated.T, left_out.T, strict=True):
            known = ~np.isnan(found)
            if np.ptp(found[known]) and np.ptp(guessed[known]):
                each[name] = round(float(np.corrcoef(found[known], guessed[known])[0, 1]), 3)
        values["left_out_r"] = each
        lines.append(
            f"r of each sample as predicted from the others: {', '.join(f'{n} {r:.2f}' for n, r in each.items())}."
        )
        if unlearnt := [name for name, r in each.items() if r < _LEAST_R]:
            lines.append(f"The model cannot predict these, so do not design for them: {', '.join(unlearnt)}.")
    if model.kind == "default" and not has_formulas:
        lines.append("It has no profile and knows no potency. For those, run `aromatwin data fetch` again.")
    return Answer(values, "\n".join([*lines, f"Saved as {path}."]))


def decomposed(found: "Decomposition", name: str, responses: Responses) -> Answer:
    from aromatwin.design.decomposition import POOR_RESIDUAL

    rows, notes = _recipe_rows(found.recipe, responses), []
    for row, molecule, presence, others in zip(
        rows, found.recipe.molecules, found.presence, found.look_alikes, strict=True
    ):
        doubles = [*molecule.isomers, *(other.name for other in others)]
        row |= {"presence": round(float(presence), 3), "look_alikes": doubles}
        if doubles:
            more = f" and {len(doubles) - 4} more" if len(doubles) > 4 else ""
            notes.append(f"A spectrum may not tell {molecule.name} from: {'; '.join(doubles[:4])}{more}.")
    cells = _recipe_cells(rows)
    if not found.close:
        cells = [
            [*line, extra]
            for line, extra in zip(cells, ["Present", *(f"{p:.0%}" for p in found.presence)], strict=True)
        ]
        notes.append(
            f"{found.unlisted:.0%} of the blend is not listed. Raise --max-ingredients to see it."
            if found.unlisted > 0.01
            else "The library's records do not fit within noise, so this is a best guess. They may be another "
            "instrument's, or an ingredient may be missing from them."
        )
    if not 0.8 < found.tilt < 1.25:
        notes.append(
            f"Beside the library's, this instrument reads m/z 150 {found.tilt:.2g} times as high as m/z 50. "
            "The shares allow for that."
        )
    if poor := found.residual > POOR_RESIDUAL:
        notes.append("No blend of these molecules explains the spectrum well. Add spectra with --spectra.")
    if found.unexplained_mz:
        notes.append(f"Peaks left unexplained: m/z {', '.join(map(str, found.unexplained_mz))}.")
    notes.append(responses.basis(found.recipe.molecules))
    values = {"format": RECIPE_FORMAT, "name": name, "recipe": rows, "residual": found.residual}
    values |= {
        "fit": "poor" if poor else "close" if found.close else "approximate",
        "unexplained_mz": found.unexplained_mz,
        "tilt": found.tilt,
    }
    return answer_of(
        values, [name, columns(cells), f"Residual: {found.residual:.1%} of the spectrum."], notes
    )


def evaluated(evaluation: "Evaluation", folds: int) -> Answer:
    from aromatwin.design.evaluation import MODELS

    scores = evaluation.scores
    models = {
        name: {key: value for key, value in vars(score).items() if key != "predicted"}
        for name, score in scores.items()
    }
    totals = {
        "Mean r": "mean_r",
        "Pooled r": "pooled_r",
        "Pooled r, best fold": "best_fold_pooled_r",
        "RMS error": "rmse",
        "Within the 90 % interval": "coverage_90",
    }
    rows = [(name, [score.r[name] for score in scores.values()]) for name in next(iter(scores.values())).r]
    rows += [(title, [model[key] for model in models.values()]) for title, key in totals.items()]
    cells = [
        [title, *("-" if value is None else f"{value:.3f}" for value in values)] for title, values in rows
    ]
    count = len(evaluation.rated)
    return answer_of(
        {"molecules": count, "folds": folds, "models": models},
        [f"{folds}-fold cross-validation over {count} molecules", columns([["r", *scores], *cells])],
        [f"{name}: {MODELS[name]}." for name in scores],
    )


def described(material: Material, library: Library, formulas: FormulaModel | None) -> Answer:
    molecule = material.molecule
    values: dict[str, Any] = {
        "name": molecule.name,
        "inchikey": molecule.inchikey or None,
        "cas": molecule.cas or None,
        "smiles": molecule.smiles or None,
        "spectra": len(library.records_of([molecule])[1]) if library.has_spectrum(molecule) else 0,
        "odorant": molecule.odorant,
        "listed_flavouring": bool(molecule.listed) if library.has_food_list and molecule.smiles else None,
        "restricted": facts.restriction(molecule.key) or None,
        "in_recipes": any(one.key == molecule.key for one in library.flavourings),
        "stereoisomers": molecule.isomers,
        "composition": [f"{one.name} {percent(share)}" for one, share in material.composition],
    }
    if formulas and molecule.smiles and molecule.key not in facts.solvents():
        nose = formulas.nose
        parts = nose.parts([molecule])
        values["estimated_threshold_ppb"] = float(
            f"{1000 * nose.potency.threshold_ppm(parts.features, nose.catalogue)[0]:.2g}"
        )
        values["profile"] = [formulas.words[place] for place in np.argsort(-nose.alone(parts)[0])[:5]]
    lines = [
        f"{key.replace('_', ' ')}: {_shown(value)}"
        for key, value in values.items()
        if value not in (None, [])
    ]
    return Answer(values, "\n".join(lines))


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "; ".join(value) if isinstance(value, list) else str(value)
