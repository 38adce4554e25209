"""`aromatwin design`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer

from aromatwin.common.errors import UserError, require_extra, require_new
from aromatwin.common.text import quoted
from aromatwin.lab.cli.output import JsonFlag, emit, note, progress

app = typer.Typer(
    help="From a wanted odor impression to a recipe and a run.", no_args_is_help=True, rich_markup_mode=None
)

_SAMPLE = 'A file of spectra or formulas, a molecule, a blend such as "citral=2, vanillin=1", or apple.'
Kind = Literal["default", "paper"]
SampleArgument = Annotated[str, typer.Argument(metavar="FILE", help=_SAMPLE)]
Spectra = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Your own spectra, which then stand for their molecules."),
]
Compositions = Annotated[
    list[Path] | None,
    typer.Option(
        "--materials", metavar="FILE", help="A table of formulas: your oils and bases, to use by name."
    ),
]
Ratings = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own panel's ratings, in place of DREAM's.")
]
Factors = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Response factors, to turn fractions into volumes.")
]
ShelfFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Add only these materials, with their stocks, prices and maxima."),
]
Exclude = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A molecule to leave out.")]
RecordName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which of a file's spectra or formulas, by name or number.")
]
ModelName = Annotated[
    str | None, typer.Option(metavar="NAME", help="default, paper, or a file from `train --out`.")
]
RecipeFile = Annotated[
    Path | None, typer.Option(metavar="FILE.json", help="Also save the recipe, for `seed`.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes every random choice.")]


@app.command()
def train(
    model: Annotated[Kind, typer.Option(help="Ours, or the paper's network.")] = "default",
    ratings: Ratings = None,
    spectra: Spectra = None,
    materials: Compositions = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to save a model of your own data.")
    ] = None,
    seed: Seed = 0,
    as_json: JsonFlag = False,
) -> None:
    """Learn to predict ratings from a formula or a spectrum."""
    require_extra("design", "torch" if model == "paper" else "rdkit")
    from aromatwin.lab.designing import commands

    commands.require_model_file(out, bool(ratings or spectra))
    inputs = commands.DesignInputs.of(warn, spectra, materials)
    with progress(f"Training the {model} model") as report:
        answer = commands.train(model, ratings, inputs, out, seed, report)
    emit(answer.values, answer.text, as_json)


@app.command()
def evaluate(
    models: Annotated[
        str,
        typer.Option(
            "--models", "--model", metavar="A,B", help="They are shown beside extra trees and the mean."
        ),
    ] = "default,default-known,paper,ridge",
    ratings: Ratings = None,
    spectra: Spectra = None,
    folds: Annotated[int, typer.Option(min=2)] = 12,
    seed: Seed = 0,
    as_json: JsonFlag = False,
) -> None:
    """Cross-validate the models of spectra, split by molecule."""
    require_extra("design", "rdkit", *["torch"] * ("paper" in models))
    from aromatwin.design import answers, evaluation
    from aromatwin.lab.designing import commands

    names = list(dict.fromkeys([*models.replace(",", " ").split(), "extra-trees", "mean"]))
    library, panel = commands.DesignInputs.of(warn, spectra).single_molecules(ratings)
    with progress("Cross-validating") as report:
        answer = answers.evaluated(evaluation.evaluate(library, panel, names, folds, seed, report), folds)
    emit(answer.values, answer.text, as_json)


@app.command()
def find(
    name: Annotated[str, typer.Argument(help="An everyday name, a CAS number, an InChIKey or a SMILES.")],
    spectra: Spectra = None,
    as_json: JsonFlag = False,
) -> None:
    """Look a molecule up."""
    from aromatwin.lab.designing import commands

    answer = commands.find(name, commands.DesignInputs.of(warn, spectra))
    emit(answer.values, answer.text, as_json)


@app.command()
def predict(
    sample: SampleArgument,
    model: ModelName = None,
    spectra: Spectra = None,
    materials: Compositions = None,
    factors: Factors = None,
    as_json: JsonFlag = False,
) -> None:
    """Predict the impression of spectra, a molecule or formulas."""
    from aromatwin.lab.designing import commands

    answer = commands.predict(
        sample, model or "default", commands.DesignInputs.of(warn, spectra, materials, factors)
    )
    emit(answer.values, answer.text, as_json)


@app.command()
def search(
    want: Annotated[
        list[str],
        typer.Option(metavar="WISH", help="A factor, score or step: fruit=2x, sweet=40, vanilla+=0.5."),
    ],
    base: Annotated[
        str | None, typer.Option("--from", metavar="FILE", help=f"Where to start. {_SAMPLE}")
    ] = None,
    max_ingredients: Annotated[
        int | None, typer.Option(min=1, help="[default: no limit for a base; else 10]")
    ] = None,
    min_share: Annotated[
        float | None, typer.Option(help="The smallest share. [default: 1 ppm to add; 0.01 for a spectrum]")
    ] = None,
    shelf: ShelfFile = None,
    exclude: Exclude = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=SHARE]", help="An ingredient to keep: at =2%, >=2% or <=50ppm."),
    ] = None,
    method: Annotated[Kind, typer.Option(help="The paper's has no limit on ingredients.")] = "default",
    model: ModelName = None,
    spectra: Spectra = None,
    materials: Compositions = None,
    factors: Factors = None,
    record: RecordName = None,
    out: RecipeFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Edit a formula towards a wish, or make a new one."""
    from aromatwin.lab.designing import commands

    if method == "paper" and (keep or max_ingredients or min_share):
        raise UserError(
            "The paper's method knows no --keep, --max-ingredients or --min-share. Leave them out."
        )
    _require_recipe_file(out)
    inputs = commands.DesignInputs.of(warn, spectra, materials, factors, shelf, exclude)
    limits = inputs.limits(max_ingredients, min_share, keep or [])
    answer = commands.search(
        want, inputs.sample(base, record) if base else None, limits, method, model, inputs
    )
    _save_recipe(answer.values, out)
    emit(answer.values, answer.text, as_json)


@app.command()
def decompose(
    sample: SampleArgument,
    max_ingredients: Annotated[int, typer.Option(min=1)] = 12,
    shelf: ShelfFile = None,
    exclude: Exclude = None,
    spectra: Spectra = None,
    materials: Compositions = None,
    factors: Factors = None,
    record: RecordName = None,
    out: RecipeFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Split a spectrum into a few ingredients."""
    from aromatwin.lab.designing import commands

    _require_recipe_file(out)
    inputs = commands.DesignInputs.of(warn, spectra, materials, factors, shelf, exclude)
    answer = commands.decompose(inputs.sample(sample, record), max_ingredients, inputs)
    _save_recipe(answer.values, out)
    emit(answer.values, answer.text, as_json)


@app.command()
def seed(
    target: SampleArgument,
    out: Annotated[
        Path, typer.Option(metavar="FILE.toml", help="The new scenario. Its mixing sheet goes beside it.")
    ],
    rig: Annotated[
        str | None,
        typer.Option(metavar="SCENARIO", help="Your rig. [default: a twin with a pump for each ingredient]"),
    ] = None,
    spectra: Spectra = None,
    materials: Compositions = None,
    factors: Factors = None,
    record: RecordName = None,
    as_json: JsonFlag = False,
) -> None:
    """Turn a recipe or a measured spectrum into a scenario to run."""
    from aromatwin.lab.designing import commands
    from aromatwin.lab.pages import mixing
    from aromatwin.lab.seeding import seeding

    out = out if out.suffix else out / "scenario.toml"
    for path in (out, mixing.sheet_path(out)):
        require_new(path)
    inputs = commands.DesignInputs.of(warn, spectra, materials, factors)
    seeded = seeding.seed_scenario(
        inputs.sample(target, record),
        seeding.read_rig(rig) if rig else None,
        inputs.library,
    )
    answer = mixing.write_seeded(seeded, out)
    emit(answer.values, answer.text, as_json)


@app.command()
def paper(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the report.")],
    folds: Annotated[int, typer.Option(min=2)] = 12,
    seed: Seed = 0,
    as_json: JsonFlag = False,
) -> None:
    """Redo the experiments of Hasebe et al. (2022), with plots."""
    require_extra("design", "torch", "rdkit")
    require_new(out)
    from aromatwin.design.answers import evaluated
    from aromatwin.design.paper.experiments import redo_experiments
    from aromatwin.lab.designing.home import open_store
    from aromatwin.lab.pages.paper_experiments import write_experiments

    store = open_store()
    with progress("Redoing the paper's experiments") as report:
        redone = redo_experiments(store.library, store.panel, folds, seed, report)
    summary = evaluated(redone.evaluation, folds)
    values, lines = write_experiments(redone, out, summary.values["models"])
    emit(values, f"{summary.text}\n\n{lines}", as_json)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def _require_recipe_file(path: Path | None) -> None:
    if path:
        require_new(path)
        if path.suffix.lower() != ".json":
            raise UserError(f"--out {path}: a recipe is saved as JSON, so end its name with .json.")


def _save_recipe(values: Mapping[str, object], path: Path | None) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values, indent=2), encoding="utf-8")
        scenario = quoted(path.with_suffix(".toml"))
        note(f"Saved {path}. To blend it: aromatwin design seed {quoted(path)} --out {scenario}")
