"""What is known or can be inferred of any molecule from its structure: what it is like, its words, its vapour.

The catalogue holds this for every listed molecule, so RDKit is needed only for a new one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from aromatwin.chemistry.lookup import psat_from_boiling_point
from aromatwin.chemistry.substances import ATMOSPHERE_PA
from aromatwin.design import archive
from aromatwin.design.library import Molecule
from aromatwin.design.regression import squared_distances
from aromatwin.design.smell.evidence import MoleculeValues, PanelData
from aromatwin.design.spectra import Array, Indices, unit_length

LITRES_PER_MOLE = 24.45
"""Of air at 25 C."""
_BITS, _FINGERPRINTS = 2048, 3
_USUAL_DISTANCE = 50.0
"""The mean squared distance between the standardised descriptors of two odorants."""
_LABEL_NOISE = 0.7
_LIST_WEIGHTS = (1.0, 0.7)
_BOILING_ROUNDS = ((1.0, 50), (0.3, 35), (0.1, 35), (0.05, 35))
"""The noise of each fit, and how many kelvin below it a tabulated value may lie."""
_USUAL_BOILING_K, _USUAL_MASS_G = 470.0, 150.0


@dataclass(frozen=True, eq=False)
class StructureFeatures:
    """A row for each molecule. One with no structure is like no other, and otherwise average."""

    fingerprints: Sequence[Any]
    """Sparse matrices."""
    descriptors: Array
    """Standardised."""
    mass_g: Array
    log_p: Array
    hydroxyls: Array
    words: Array
    """How far each of the experts' words applies, from their labels of this molecule and of those like it."""
    boiling_k: Array

    def __getitem__(self, rows: Indices) -> "StructureFeatures":
        dense = {name: getattr(self, name)[rows] for name in _DENSE}
        return StructureFeatures([block[rows] for block in self.fingerprints], **dense)

    @property
    def log_saturation(self) -> Array:
        """log10 of the micrograms per litre of air over the neat liquid at 25 C."""
        boiling_k = self.boiling_k.astype(float).clip(200, 750)
        # Hydrogen bonds raise the heat of vaporisation beyond what the boiling point suggests.
        exponent = 1 + 0.17 * np.minimum(self.hydroxyls, 1.5)
        log_atmospheres = exponent * np.log10(psat_from_boiling_point(boiling_k) / ATMOSPHERE_PA)
        return np.asarray(log_atmospheres + np.log10(1e6 * self.mass_g / LITRES_PER_MOLE))

    def like_in_structure(self, others: "StructureFeatures") -> Array:
        """From 0 to 1: the mean of three Tanimoto similarities and an exponential kernel on the descriptors."""
        if len(others.mass_g) > len(self.mass_g):
            return others.like_in_structure(self).T
        squares = squared_distances(self.descriptors.clip(-4, 4), others.descriptors.clip(-4, 4))
        total = np.exp(-np.sqrt(squares / np.float32(_USUAL_DISTANCE)))
        for block, other in zip(self.fingerprints, others.fingerprints, strict=True):
            shared = block @ other.T.toarray(order="C")
            union = block.power(2).sum(axis=1)[:, None] + other.power(2).sum(axis=1) - shared
            total += shared / np.maximum(union, 1e-9)
        return np.asarray(total / (_FINGERPRINTS + 1))

    def like_in_words(self, others: "StructureFeatures") -> Array:
        """From 0 to 1: the cosine of their words."""
        own, other = (unit_length(one.words.clip(0) ** 0.75) for one in (self, others))
        return np.asarray(own @ other.T)


_DENSE = ("descriptors", "mass_g", "log_p", "hydroxyls", "words", "boiling_k")


@dataclass(frozen=True, eq=False)
class Catalogue:
    inchikeys: Sequence[str]
    vocabulary: Sequence[str]
    features: StructureFeatures
    standard: Array
    """The mean and the spread of each descriptor."""
    word_weights: Array
    """A row for each molecule, and last the words' means."""
    boiling_weights: Array

    def places(self, inchikeys: Sequence[str]) -> Indices:
        return np.array([self._places[inchikey] for inchikey in inchikeys], np.intp)

    def of(self, molecules: Sequence[Molecule]) -> StructureFeatures:
        """A molecule that the catalogue lacks takes the row of a stereoisomer, or else is worked out."""
        places = [self._places.get(one.inchikey, self._places.get(one.key, -1)) for one in molecules]
        if min(places) >= 0:
            return self.features[np.array(places)]
        rows = np.array(places)
        new = self._inferred([one.smiles for one, place in zip(molecules, places, strict=True) if place < 0])
        rows[rows < 0] = len(self.inchikeys) + np.arange(len(new.mass_g))
        blocks = zip(self.features.fingerprints, new.fingerprints, strict=True)
        dense = {name: np.concatenate([getattr(self.features, name), getattr(new, name)]) for name in _DENSE}
        return StructureFeatures([vstack(pair, format="csr") for pair in blocks], **dense)[rows]

    def arrays(self) -> archive.Arrays:
        arrays = {name: np.asarray(value) for name, value in vars(self).items() if name in _OWN}
        for number, block in enumerate(self.features.fingerprints):
            arrays |= {
                f"values{number}": block.data,
                f"bits{number}": block.indices,
                f"rows{number}": block.indptr,
            }
        return arrays | {name: getattr(self.features, name) for name in _DENSE}

    @staticmethod
    def from_arrays(arrays: archive.Arrays) -> "Catalogue":
        inchikeys, vocabulary = arrays["inchikeys"].tolist(), arrays["vocabulary"].tolist()
        blocks = [
            csr_array((arrays[f"values{n}"], arrays[f"bits{n}"], arrays[f"rows{n}"]), (len(inchikeys), _BITS))
            for n in range(_FINGERPRINTS)
        ]
        features = StructureFeatures(blocks, **{name: arrays[name] for name in _DENSE})
        return Catalogue(inchikeys, vocabulary, features, *(arrays[name] for name in _OWN[2:]))

    def _inferred(self, smiles: Sequence[str]) -> StructureFeatures:
        new = _structures(smiles, self.standard)[0] if any(smiles) else _blank(len(smiles), self.standard)
        like = new.like_in_structure(self.features)
        words = like**2 @ self.word_weights[:-1] + self.word_weights[-1]
        boiling_k = _boiling_kernel(new, self.features, like) @ self.boiling_weights + _USUAL_BOILING_K
        known = np.array(list(map(bool, smiles)))
        return replace(
            new, words=words * known[:, None], boiling_k=np.where(known, boiling_k, _USUAL_BOILING_K)
        )

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key[:length]: place for place, key in enumerate(self.inchikeys) for length in (14, 27)}


_OWN = ("inchikeys", "vocabulary", "standard", "word_weights", "boiling_weights")


def build_catalogue(structures: Mapping[str, str], evidence: PanelData) -> Catalogue:
    """`structures` has the SMILES of each InChIKey, and covers every molecule of the evidence."""
    features, standard = _structures(list(structures.values()), None)
    places = {inchikey: place for place, inchikey in enumerate(structures)}
    like = features.like_in_structure(features)
    boiling_weights, boiling_k = _boiling_points(features, like, evidence.boiling_points, places)
    like **= 2
    lists = zip(evidence.labels, _LIST_WEIGHTS, strict=True)
    word_weights = np.hstack([weight * _word_weights(like, labels, places) for labels, weight in lists])
    features = replace(features, words=like @ word_weights[:-1] + word_weights[-1], boiling_k=boiling_k)
    vocabulary = [word for labels in evidence.labels for word in labels.columns]
    return Catalogue(list(structures), vocabulary, features, standard, word_weights, boiling_weights)


def _blank(count: int, standard: Array) -> StructureFeatures:
    blocks, zeros = [csr_array((count, _BITS), dtype=np.float32)] * _FINGERPRINTS, np.zeros(count)
    descriptors = np.zeros((count, standard.shape[1]), np.float32)
    return StructureFeatures(blocks, descriptors, zeros + _USUAL_MASS_G, zeros + 2, zeros, zeros, zeros)


def _structures(smiles: Sequence[str], standard: Array | None) -> tuple[StructureFeatures, Array]:
    """With neither words nor boiling points yet. Without a `standard`, these molecules set it."""
    from aromatwin.design.structures import summarise

    counts, values = zip(*(summarise(text or "CCCCCCCCCCC") for text in smiles), strict=True)
    known, raw = np.array(list(map(bool, smiles)), np.float32)[:, None], np.array(values)
    columns = np.column_stack([raw, np.log(raw[:, 0])])
    if standard is None:
        standard = np.array([columns.mean(axis=0), np.maximum(columns.std(axis=0), 0.1)])
    blocks = [csr_array(np.array(block) * known) for block in zip(*counts, strict=True)]
    descriptors = ((columns - standard[0]) / standard[1] * known).astype(np.float32)
    unset = np.zeros(len(raw))
    return StructureFeatures(
        blocks, descriptors, raw[:, 0], raw[:, 1], raw[:, -3:] @ [0.5, 1, 1], unset, unset
    ), standard


def _word_weights(kernel: Array, labels: MoleculeValues, places: Mapping[str, int]) -> Array:
    from scipy.linalg import solve

    rows = [places[inchikey] for inchikey in labels.inchikeys]
    gram = kernel[np.ix_(rows, rows)] + _LABEL_NOISE * np.eye(len(rows), dtype=np.float32)
    weights = np.zeros((len(kernel) + 1, len(labels.columns)), np.float32)
    weights[-1] = labels.values.mean(axis=0)
    weights[rows] = solve(gram, labels.values - weights[-1], assume_a="pos")
    return weights


def _boiling_kernel(rows: StructureFeatures, others: StructureFeatures, like: Array) -> Array:
    """Group contributions, which extrapolate, and a correction from similar molecules."""
    return np.asarray(rows.descriptors @ others.descriptors.T / 30 + 1 + 0.5 * like)


def _boiling_points(
    features: StructureFeatures, like: Array, table: MoleculeValues, places: Mapping[str, int]
) -> tuple[Array, Array]:
    """The weights of a regression, and each boiling point: the tabulated one where that is credible.

    A tenth of the tabulated values were taken under vacuum. They lie far below the fit, and are left out.
    """
    rows, owners = np.unique([places[inchikey] for inchikey in table.inchikeys], return_inverse=True)
    tabulated = table.column("kelvin") - _USUAL_BOILING_K
    kernel = _boiling_kernel(features, features[rows], like[:, rows]).astype(float)
    guesses, credible = np.full(len(rows), 1000.0), np.ones(len(rows), bool)
    for noise, below_k in _BOILING_ROUNDS:
        nearest = np.lexsort((np.abs(tabulated - guesses[owners]), owners))
        chosen = tabulated[nearest[np.unique(owners[nearest], return_index=True)[1]]]
        used = np.flatnonzero(credible)
        inverse = np.linalg.inv(kernel[np.ix_(rows[used], used)] + noise * np.eye(len(used)))
        fitted = kernel[:, used] @ (solved := inverse @ chosen[used])
        guesses = fitted[rows]
        guesses[used] = chosen[used] - solved / inverse.diagonal()
        credible = (chosen > guesses - below_k) & (chosen < guesses + 2 * below_k)
    weights = np.zeros(len(kernel))
    weights[rows[used]], fitted[rows[credible]] = solved, chosen[credible]
    return weights, fitted + _USUAL_BOILING_K
