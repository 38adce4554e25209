"""Training the default model.

A few hundred ratings are too few to learn chemistry from spectra. So a model of structure learns the
ratings and scores every odorant, and a model of spectra learns those scores, on single records and on blends.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from aromatwin.common.errors import UserError
from aromatwin.design.formulas import Material, formula_of
from aromatwin.design.kernel import kernel, views
from aromatwin.design.library import Library, Molecule
from aromatwin.design.models import KernelModel, Scale
from aromatwin.design.panel import Panel
from aromatwin.design.regression import MIN_SAMPLES, error_line, fit_ratings, squared_distances
from aromatwin.design.smell.catalogue import build_catalogue
from aromatwin.design.smell.evidence import PanelData, Ratings
from aromatwin.design.smell.impressions import FormulaModel
from aromatwin.design.smell.training import train_nose, train_scorer
from aromatwin.design.spectra import MZ, Array, Indices, Progress, quietly
from aromatwin.design.structures import describe, outline

MAX_RECORDS = 6_000
"""Solving takes memory as the square of this. The rated molecules' records come first."""
MAX_BLENDS = 3_000
MAX_LATE_SCANS = 700
_RIDGE = 0.03


@dataclass(frozen=True, eq=False)
class Trained:
    model: KernelModel
    left_out: Array | None
    """Each rated formula's scores, as predicted from the others. None if they were not learnt as formulas."""


def train_model(
    library: Library,
    evidence: PanelData | None,
    ratings: Panel | Ratings,
    seed: int = 0,
    progress: Progress = quietly,
) -> Trained:
    """The default model, for formulas and for spectra. `ratings` is the public panel, or a lab's own."""
    is_public = isinstance(ratings, Panel)
    library = library if isinstance(ratings, Panel) else with_rated(library, ratings)
    panel = ratings if isinstance(ratings, Panel) else as_panel(ratings)
    rated = _as_ratings(ratings, library) if isinstance(ratings, Panel) else ratings
    rows = np.flatnonzero([formula.has_structures for formula in rated.formulas])
    if evidence is None or len(rows) < len(rated.formulas) / 2:
        if panel is None:
            raise UserError(
                f"{ratings.name} rates blends, dilutions or under {MIN_SAMPLES} samples. That takes their structures, "
                "and the data on formulas: run `aromatwin data fetch` again."
            )
        return Trained(train_default(library, panel, seed, progress), None)

    progress(0, 20)
    catalogue = build_catalogue(library.structures, evidence)
    progress(7, 20)
    nose = train_nose(catalogue, evidence)
    scorer, left_out = train_scorer(nose, rated.rows(rows), is_public)
    formulas = FormulaModel(nose, scorer)
    taught = panel or _taught(formulas, library, rated)
    model = train_default(library, taught, seed, lambda done, _: progress(10 + done, 20), formulas)
    if panel is None:
        # The spectra learnt from predictions, whose own scatter says nothing of the panel's.
        model = replace(model, error_line=scorer.error_line, novelty_cost=0 * model.novelty_cost)
    return Trained(model, left_out if len(rows) == len(rated.formulas) else None)


def as_panel(ratings: Ratings) -> Panel | None:
    """None unless they are of enough different molecules, each alone and at no stated strength."""
    keys = [formula.contents[0][0].key for formula in ratings.formulas if len(formula.contents) == 1]
    if len(keys) < len(ratings.formulas) or len(set(keys)) < MIN_SAMPLES:
        return None
    distinct, rows = np.unique(keys, return_inverse=True)
    sums, counts = np.zeros((2, len(distinct), len(ratings.descriptors)))
    np.add.at(sums, rows, np.nan_to_num(ratings.scores))
    np.add.at(counts, rows, ~np.isnan(ratings.scores))
    return Panel(
        ratings.name, ratings.descriptors, distinct.tolist(), sums / np.where(counts > 0, counts, np.nan)
    )


def with_rated(library: Library, ratings: Ratings) -> Library:
    """A rated molecule that the library lacks still teaches by its structure."""
    rated = {one.key: one for formula in ratings.formulas for one, _ in formula.contents}
    known = {molecule.key for molecule in library.molecules}
    return replace(
        library, molecules=[*library.molecules, *(rated[key] for key in rated if key not in known)]
    )


def _as_ratings(panel: Panel, library: Library) -> Ratings:
    by_key = {molecule.key: molecule for molecule in library.molecules}
    formulas = [formula_of([(Material(by_key[key]), 1)]) for key in panel.keys]
    return Ratings(panel.name, panel.descriptors, formulas, panel.scores)


def _taught(formulas: FormulaModel, library: Library, ratings: Ratings) -> Panel:
    """What the panel would say of the odorants at its usual strength, for the spectra to learn from."""
    molecules = [molecule for molecule in library.odorants if molecule.smiles]
    scores = formulas.palette(molecules).own_values[:, : len(ratings.descriptors)]
    return Panel(ratings.name, ratings.descriptors, [molecule.key for molecule in molecules], scores)


def train_default(
    library: Library,
    panel: Panel,
    seed: int = 0,
    progress: Progress = quietly,
    formulas: FormulaModel | None = None,
) -> KernelModel:
    """The model of spectra. With `formulas` it learns each molecule's profile too, and holds them."""
    random = np.random.default_rng(seed)
    molecules, panel = _subjects(library, panel)
    spectra, owners = library.records_of(molecules)
    first = np.argsort(owners, kind="stable")[:MAX_RECORDS]
    spectra, owners = spectra[first], owners[first]
    progress(1, 10)
    alike = _structure_kernel(_structure_features(molecules, spectra, owners), len(panel.keys)) + 1
    by_structure = fit_ratings(alike[: len(panel.keys)], panel.scores)
    progress(6, 10)

    scale = Scale.of(panel)
    scores = (alike @ by_structure.weights + by_structure.mean)[owners] - scale.mean
    targets = scores
    if formulas:
        nose = formulas.nose
        profiles = nose.alone(nose.parts(molecules)) - nose.mixtures.mean[nose.mixtures.is_word]
        targets = np.hstack([scores, profiles[owners]])
    examples = [
        (spectra, targets),
        _late_scans(spectra, targets, random),
        _blends(spectra, targets, owners, random),
    ]
    references = views(np.vstack([rows for rows, _ in examples]))
    solved = _solve(references, np.vstack([values for _, values in examples]))
    weights, profile_weights = np.split(solved, [scores.shape[1]], axis=1)
    progress(9, 10)

    errors, variance = error_line(by_structure.left_out, panel.scores)
    novelty_cost = _novelty_variance(spectra, scores, owners, len(panel.keys)) / variance
    progress(10, 10)
    return KernelModel(
        scale, references, weights, errors, novelty_cost, formulas, profile_weights if formulas else None
    )


def _subjects(library: Library, panel: Panel) -> tuple[list[Molecule], Panel]:
    """The rated molecules that have a structure or a spectrum, then the unrated odorants that have both."""
    by_key = {molecule.key: molecule for molecule in library.molecules}
    usable = [
        key in by_key and bool(outline(by_key[key].smiles) or library.has_spectrum(by_key[key]))
        for key in panel.keys
    ]
    panel = panel.rows(np.flatnonzero(usable))
    rated = set(panel.keys)
    unrated = [
        molecule for molecule in library.odorants if molecule.key not in rated and outline(molecule.smiles)
    ]
    molecules = [by_key[key] for key in panel.keys] + unrated
    if (
        len(rated) < 5
        or sum(bool(outline(one.smiles)) and library.has_spectrum(one) for one in molecules) < 10
    ):
        raise UserError(f"Too few molecules of {panel.name} have a structure and a spectrum to train on.")
    return molecules, panel


def _structure_features(molecules: Sequence[Molecule], spectra: Array, owners: Indices) -> list[Array]:
    """A rated sample of unknown structure, such as a blend, gets the features that its spectrum suggests."""
    known = np.array([outline(molecule.smiles) is not None for molecule in molecules])
    described = describe([molecule.smiles for molecule, has in zip(molecules, known, strict=True) if has])
    if known.all():
        return described
    features = np.zeros((len(molecules), sum(block.shape[1] for block in described)), np.float32)
    features[known] = np.hstack(described)
    taught, mean = known[owners], features[known].mean(axis=0)
    references = views(spectra[taught])
    weights = _solve(references, features[owners[taught]] - mean)
    features[~known] = mean
    features[owners[~taught]] += kernel(views(spectra[~taught]), references) @ weights
    return np.split(features, np.cumsum([block.shape[1] for block in described[:-1]]), axis=1)


def _structure_kernel(features: Sequence[Array], count: int) -> Array:
    """Tanimoto similarity of each fingerprint, and an exponential kernel on the descriptors.

    The columns are the first `count` molecules, which are the rated ones.
    """
    *fingerprints, descriptors = features
    total = np.zeros((len(descriptors), count))
    for block in fingerprints:
        shared, own = block @ block[:count].T, (block**2).sum(axis=1)
        total += shared / np.maximum(own[:, None] + own[:count] - shared, 1e-9)
    scaled = ((descriptors - descriptors.mean(axis=0)) / (descriptors.std(axis=0) + 1e-4)).clip(-4, 4)
    squares = squared_distances(scaled.astype(float), scaled[:count].astype(float))
    total += 2 * np.exp(-np.sqrt(squares / max(squares[:count].mean(), 1e-9)))
    return total / (len(fingerprints) + 2)


def _solve(references: Sequence[Array], targets: Array) -> Array:
    gram = kernel(references, references)
    gram[np.diag_indices_from(gram)] += _RIDGE
    return np.asarray(cho_solve(cho_factor(gram.T, overwrite_a=True), targets.astype(np.float32)))


def _late_scans(spectra: Array, scores: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Copies that begin between m/z 33 and 51, as the scans of many labs do."""
    rows = random.permutation(len(spectra))[:MAX_LATE_SCANS]
    cut = spectra[rows] * (random.integers(33, 52, (len(rows), 1)) <= MZ)
    telling = cut.max(axis=1) > 0.1
    return cut[telling], scores[rows][telling]


def _blends(
    spectra: Array, scores: Array, owners: Indices, random: np.random.Generator
) -> tuple[Array, Array]:
    """Blends of two to six molecules, scored as the weighted mean of their parts."""
    singles = np.unique(owners, return_index=True)[1]
    count = min(MAX_BLENDS, 4 * len(singles))
    parts = random.choice(singles, (count, 6))
    shares = random.exponential(size=(count, 6)) * (np.arange(6) < random.integers(2, 7, (count, 1)))
    shares /= shares.sum(axis=1, keepdims=True)
    return np.einsum("bp,bpm->bm", shares, spectra[parts]), np.einsum("bp,bpd->bd", shares, scores[parts])


def _novelty_variance(spectra: Array, scores: Array, owners: Indices, rated: int) -> Array:
    """The squared error per unit of novelty, on every seventh molecule when the others are the references."""
    held = np.unique(owners, return_inverse=True)[1] % 7 == 0
    # A rated molecule's scores hold some of the panel's noise, which is counted elsewhere.
    if (held & (owners >= rated)).sum() >= 20:
        held &= owners >= rated
    references = views(spectra[~held])
    near = kernel(views(spectra[held]), references)
    errors = near @ _solve(references, scores[~held]) - scores[held]
    return np.asarray((errors**2).mean(axis=0) / max((1 - near.max(axis=1)).mean(), 0.05))
