"""The page and the figures of `design paper`."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from aromatwin.common.files import write_text
from aromatwin.design.evaluation import Evaluation
from aromatwin.design.paper.experiments import Experiments, FeatureMap
from aromatwin.design.paper.ridge import IN_RANGE
from aromatwin.design.recipes import Recipe
from aromatwin.design.spectra import MZ
from aromatwin.lab.pages.charts import GREY, bars, colour, line, points
from aromatwin.lab.pages.kit import Block, Figure, Heading, Headline, Page, Table, Text, write_page

_CAVEAT = "These are predictions: no panel has smelt them, and no one has checked them for safety."


def write_experiments(
    redone: Experiments, folder: Path, models: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """Write report.html and results.json, with the scores of the `models`. Returns the values and a summary."""
    apples = {name: redone.apple_values(name) for name in redone.designs}
    values = {"report": str(folder / "report.html"), "models": models, "apple": apples}
    folder.mkdir(parents=True, exist_ok=True)
    write_page(_page(redone), folder / "report.html")
    write_text(folder / "results.json", json.dumps({"format": 1} | values, indent=2))
    lines = [
        "Our apple with {name} tripled, from {start:.1f} to {wanted:.1f}: the features reach {at_features:.1f}, "
        "and the recipe of {ingredients} ingredients {of_recipe:.1f}.".format(name=name, **found)
        for name, found in apples.items()
    ]
    return values, "\n".join([*lines, f"Report: {values['report']}"])


def _page(redone: Experiments) -> Page:
    curves = [
        line(np.arange(101), curve, name, colour(place))
        for place, (name, curve) in enumerate(
            zip(redone.descriptors, redone.citral_to_vanillin.T, strict=True)
        )
    ]
    blocks: list[Block] = [
        Headline("Public spectra stand in for the paper's NIST spectra", _CAVEAT),
        *_cross_validation(redone.evaluation, redone.folds),
        Heading("Searching the features"),
        _feature_map(redone.feature_map),
        Figure("From citral to vanillin", curves, "Vanillin, %", "Predicted score"),
        Heading("An apple flavour"),
        Text("The paper does not print its apple recipe. This one is ours."),
        _recipe_table("Our nine-part apple", redone.apple, redone.apple),
        *(block for name in redone.designs for block in _apple_experiment(name, redone)),
    ]
    return Page("From an impression to a spectrum", blocks, "After Hasebe et al., PLOS ONE (2022)")


def _cross_validation(evaluation: Evaluation, folds: int) -> list[Block]:
    scores, rated = evaluation.scores, evaluation.rated.ravel()
    rows = [[name, score.mean_r, score.pooled_r, score.best_fold_pooled_r] for name, score in scores.items()]
    each = [
        bars(list(score.r), np.array(list(score.r.values()), float), name, colour(place))
        for place, (name, score) in enumerate(scores.items())
        if name != "mean"
    ]
    cloud = points(rated, scores["paper"].predicted.ravel(), "paper", colour(0), opacity=0.25)
    return [
        Heading(f"{folds}-fold cross-validation over {len(evaluation.rated)} molecules"),
        Table(
            ["Model", "Mean r", "Pooled r", "Pooled r, best fold"],
            rows,
            caption="The paper reports 0.93 for its best fold. Pooled, even each descriptor's mean scores high.",
        ),
        Figure("r for each descriptor", each, "", "r"),
        Figure(
            "The paper's model, all descriptors",
            [cloud, line([0, rated.max()], [0, rated.max()], "exact", GREY, "dot")],
            "Rated",
            "Predicted",
        ),
    ]


def _feature_map(found: FeatureMap) -> Figure:
    style: dict[str, Any] = {
        "mode": "lines+markers",
        "marker": {"symbol": ["circle", "triangle-up"], "size": 10},
    }
    return Figure(
        "Principal components of the features",
        [
            line(path[:, 0], path[:, 1], name, colour(number), "dot", **style)
            for number, (name, path) in enumerate(found.paths.items())
        ],
        f"First ({found.variance_shares[0]:.0%})",
        f"Second ({found.variance_shares[1]:.0%})",
        caption="Circles: from the spectrum. Triangles: searched from the molecule's ratings.",
    )


def _apple_experiment(name: str, redone: Experiments) -> list[Block]:
    design, apple = redone.designs[name], redone.apple
    wanted, labels = design.goal.wanted, redone.descriptors
    stages = {
        "apple": design.goal.start,
        "features found": design.feature_scores,
        "final recipe": design.scores,
    }
    pairs = [
        points(wanted, scores, stage, colour(place), text=labels)
        for place, (stage, scores) in enumerate(stages.items())
    ]
    spectra = [
        bars(MZ[IN_RANGE], design.recovered, "recovered", colour(1)),
        bars(MZ[IN_RANGE], -redone.apple_spectrum, "apple, mirrored", colour(0)),
    ]
    return [
        Heading(f"Apple with {name} tripled"),
        Figure(
            "Scores",
            [*pairs, line([0, wanted.max()], [0, wanted.max()], "exact", GREY, "dot")],
            "Wanted",
            "Predicted",
        ),
        Figure(
            "Descent",
            [line(np.arange(300), design.errors[:300], "error", colour(0))],
            "Step",
            "Weighted squared error",
        ),
        Figure("Spectrum", spectra, "m/z", "Intensity", {"barmode": "overlay"}),
        _recipe_table(
            f"NNLS: {len(design.recipe.molecules)} ingredients, the largest shown", design.recipe, apple
        ),
    ]


def _recipe_table(title: str, recipe: Recipe, apple: Recipe) -> Table:
    keys = {molecule.key for molecule in apple.molecules}
    rows = [
        [molecule.name, f"{fraction:.1%}", molecule.key in keys] for molecule, fraction in recipe.items()[:12]
    ]
    return Table(["Ingredient", "Fraction", "In the apple"], rows, title, wide=False)
