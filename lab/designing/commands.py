"""The work of the design commands. Each imports only what it uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aromatwin.common.errors import UserError, require_extra, require_new
from aromatwin.design import answers, formula_answers, samples, tables
from aromatwin.design.answers import Answer
from aromatwin.design.formula_tables import formulas_in
from aromatwin.design.formulas import Formula
from aromatwin.design.library import Library, Molecule
from aromatwin.design.materials import Materials, Warn
from aromatwin.design.model_files import save_model
from aromatwin.design.models import Model, formula_model
from aromatwin.design.panel import Panel
from aromatwin.design.recipes import EQUAL, Responses
from aromatwin.design.samples import Sample
from aromatwin.design.smell.evidence import Ratings
from aromatwin.design.spectra import Progress
from aromatwin.design.store import Store
from aromatwin.design.targets import PROFILE, Limits, Supply, parse_targets
from aromatwin.lab.designing.home import model_path, open_model, open_store
from aromatwin.recordings.read import read_table


@dataclass(frozen=True, eq=False)
class DesignInputs:
    """The store, and what the user has added to it."""

    store: Store
    materials: Materials
    responses: Responses
    shelf: list[Supply] | None
    excluded: list[Molecule]

    @staticmethod
    def of(
        warn: Warn,
        spectra: Sequence[Path] | None,
        compositions: Sequence[Path] | None = None,
        factors: Path | None = None,
        shelf: Path | None = None,
        exclude: Sequence[str] | None = None,
    ) -> "DesignInputs":
        store = open_store()
        materials = Materials(samples.with_spectra(store.library, spectra or [], warn), warn)
        for path in compositions or ():
            for name, formula in formulas_in(read_table(path), materials).items():
                materials.define(name, formula)
        return DesignInputs(
            store,
            materials,
            tables.read_factors(factors, materials) if factors else EQUAL,
            tables.read_shelf(shelf, materials) if shelf else None,
            [materials.find(name).molecule for name in exclude or ()],
        )

    @property
    def library(self) -> Library:
        return self.materials.library

    def sample(self, source: str, record: str | None) -> Sample:
        return samples.read_sample(source, record, self.materials, self.responses)

    def limits(self, max_ingredients: int | None, min_share: float | None, keep: Sequence[str]) -> Limits:
        floors, caps = samples.parse_kept(keep, self.materials)
        return Limits(max_ingredients, min_share, self.shelf, self.excluded, floors, caps)

    def ratings(self, path: Path | None) -> Panel | Ratings:
        from aromatwin.design.rating_tables import read_ratings

        return read_ratings(path, self.materials) if path else self.store.panel

    def single_molecules(self, path: Path | None) -> tuple[Library, Panel]:
        """Ratings as the models of spectra need them."""
        from aromatwin.design.training import as_panel, with_rated

        if isinstance(ratings := self.ratings(path), Panel):
            return self.library, ratings
        if (panel := as_panel(ratings)) is None:
            raise UserError(
                f"This needs ratings of 12 or more single molecules, at no stated concentration. For {path}, "
                "`aromatwin design train --ratings` cross-validates the default model as it learns."
            )
        return with_rated(self.library, ratings), panel.without_gaps()


def require_model_file(out: Path | None, has_own_data: bool) -> None:
    """The store's own two models follow from the store, so they may be made again. No other is overwritten."""
    if out:
        require_new(out)
    elif has_own_data:
        raise UserError(
            "Say where to save a model of your own data, with --out FILE. Then use it with --model FILE."
        )


def train(
    kind: str, path: Path | None, inputs: DesignInputs, out: Path | None, seed: int, report: Progress
) -> Answer:
    ratings: Panel | Ratings
    if kind == "paper":
        from aromatwin.design.paper.model import train_paper

        library, ratings = inputs.single_molecules(path)
        model: Model = train_paper(library, ratings, seed, report)
        left_out = None
    else:
        from aromatwin.design.training import train_model

        ratings = inputs.ratings(path)
        trained = train_model(inputs.library, inputs.store.evidence, ratings, seed, report)
        model, left_out = trained.model, trained.left_out
    save_model(model, saved := out or model_path(kind))
    return answers.trained(model, ratings.scores, left_out, saved)


def predict(source: str, model: str, inputs: DesignInputs) -> Answer:
    found = samples.read_samples(source, inputs.materials, inputs.responses)
    return formula_answers.predicted(open_model(model), found, inputs.library)


def search(
    wants: Sequence[str],
    base: Sample | None,
    limits: Limits,
    method: str,
    name: str | None,
    inputs: DesignInputs,
) -> Answer:
    """A formula is edited by potency. What is known only by its spectrum is searched by spectra."""
    model, library = open_model(name or method), inputs.library
    formulas, responses = formula_model(model), base.responses if base else inputs.responses
    targets = parse_targets(wants, model.scale.descriptors, formulas.words if formulas else ())
    own = [*limits.keep, *(one.material.molecule for one in limits.supplies or ())]
    by_spectra = any(not one.smiles and library.has_spectrum(one) for one in own)
    by_spectra |= bool(base and not (base.formula and base.formula.has_structures))
    needs_formula = limits.are_for_formulas or any(one.descriptor.startswith(PROFILE) for one in targets)
    if formulas and method != "paper" and (needs_formula or not by_spectra):
        from aromatwin.design.editing.search import edit

        formula, notes = _as_formula(base, library) if base else (None, [])
        found = edit(formulas, library, targets, formula, limits)
        return formula_answers.edited(found, model, library, responses, base.name if base else None, notes)

    start = None if base is None else base.formula.recipe(responses) if base.formula else base.measured
    if method == "paper":
        require_extra("design", "torch")
        from aromatwin.design.paper.model import PaperModel
        from aromatwin.design.paper.search import paper_search

        if not isinstance(model, PaperModel):
            raise UserError("The paper's method searches the features of its own network. Use --model paper.")
        if limits.are_for_formulas:
            raise UserError("The paper's method knows no stocks or maxima. Give it a shelf of names alone.")
        return answers.designed(
            paper_search(model, library, targets, start, limits), model, library, responses, base
        )
    from aromatwin.design.search import search as by_spectrum

    return answers.designed(
        by_spectrum(model, library, targets, start, limits), model, library, responses, base
    )


def _as_formula(sample: Sample, library: Library) -> tuple[Formula, list[str]]:
    if sample.formula and sample.formula.has_structures:
        return sample.formula, []
    from aromatwin.design.first_pot import decomposed_formula

    return decomposed_formula(sample, library, [one for one in library.odorants if one.smiles])


def decompose(sample: Sample, max_ingredients: int, inputs: DesignInputs) -> Answer:
    from aromatwin.design.decomposition import decompose as split

    library, excluded = inputs.library, {molecule.key for molecule in inputs.excluded}
    shelved = [molecule for supply in inputs.shelf or () for molecule, _ in supply.material.solutes]
    if bare := [molecule.name for molecule in shelved if not library.has_spectrum(molecule)]:
        inputs.materials.warn(
            f"There is no usable spectrum of these, so they are left out: {'; '.join(bare)}."
        )
    among = [
        one for one in shelved or library.odorants if one.key not in excluded and library.has_spectrum(one)
    ]
    return answers.decomposed(
        split(sample.spectrum(library), library, among, max_ingredients), sample.name, sample.responses
    )


def find(name: str, inputs: DesignInputs) -> Answer:
    formulas = formula_model(open_model()) if model_path("default").is_file() else None
    return answers.described(inputs.materials.find(name), inputs.library, formulas)
