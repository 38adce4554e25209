"""How the parts of a mixture combine into its profile.

Each part has a weight that grows with its strength, and competes with the other parts and with clean air. A
mixture is the weighted sum of its parts' places in a space where like molecules lie near each other. A Gaussian
process over that sum gives the profile: its linear term adds up the parts, and its curved term learns masking.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Mask
from aromatwin.design.library import Molecule
from aromatwin.design.regression import squared_distances
from aromatwin.design.smell.catalogue import StructureFeatures
from aromatwin.design.smell.headspace import Blends
from aromatwin.design.spectra import Array

OVERALL = ("intensity", "pleasantness")
"""Rated beside the profile's words, on a scale of their own."""
NORM = 1.6
"""With 1, parts would average; with more, each keeps more of its note in a crowd. The panel's fit is near this."""
STRENGTH_RANGE = -2.0, 2.0
"""A note changes with its strength only over the range that the panel smelt."""
POWER = 0.7
"""Words are learnt as this power of their ratings, which evens out the noise of high and low ones."""
_SUMMING = 3.0
_HEDGE = 2.5
"""The gap in log weight over which doubt about a molecule's potency still matters to which part leads."""


def likeness(
    molecules: Sequence[Molecule],
    features: StructureFeatures,
    inchikeys: Sequence[str],
    others: StructureFeatures,
) -> Array:
    """From 0 to 1, for the same molecule. Stereoisomers are nearly, but not wholly, alike."""
    same = np.array([one.identity for one in molecules])[:, None] == np.array(inchikeys)
    alike = 0.45 * features.like_in_structure(others) ** 2 + 0.52 * features.like_in_words(others)
    return np.where(same, 1, alike)


def weights_of(log_weights: Array) -> Array:
    """Each part's say in its mixture, a row for each. Clean air has a log weight of 0."""
    raw = np.exp(log_weights.clip(-200, 50))
    return np.asarray(raw / (1 + (raw**NORM).sum(axis=1, keepdims=True)) ** (1 / NORM))


def total_strength(strengths: Array) -> Array:
    """Of each row of parts. A mixture is only a little stronger than its strongest part."""
    return np.asarray(np.logaddexp.reduce(_SUMMING * strengths, axis=1) / _SUMMING)


@dataclass(frozen=True, eq=False)
class Notes:
    """A row for each molecule of a list."""

    positions: Array
    """In the space of the rated molecules. Its length falls short of 1 by as much as the molecule is unlike them."""
    hints: Array
    dominance: Array
    """How much more it stood out in the panel's mixtures than its potency says, as a log weight."""
    is_rated: Mask


@dataclass(frozen=True, eq=False)
class Mixtures:
    """`mixture_training.train_mixtures` makes one."""

    descriptors: Array
    molecules: Array
    """The name, InChIKey and SMILES of each rated molecule."""
    basis: Array
    """From a likeness to each of them, to a position."""
    hint_matrix: Array
    dominance: Array
    constants: Array
    """The log weight for each unit of strength, the decay of the curved term, and the gain of the profile."""
    references: Array
    """The position of each rated mixture."""
    linear: Array
    by_strength: Array
    curved: Array
    constant: Array
    mean: Array
    spread: Array
    """Of each word, over the rated samples."""

    @property
    def is_word(self) -> Mask:
        return ~np.isin(self.descriptors, OVERALL)

    @property
    def words(self) -> list[str]:
        return list(self.descriptors[self.is_word].tolist())

    @property
    def rated(self) -> list[Molecule]:
        return [Molecule(*row) for row in self.molecules.tolist()]

    def notes(
        self, molecules: Sequence[Molecule], features: StructureFeatures, rated: StructureFeatures
    ) -> Notes:
        known = self.rated
        positions = likeness(molecules, features, [one.identity for one in known], rated) @ self.basis
        pairs = list(zip(known, self.dominance.tolist(), strict=True))
        learnt = {one.key: value for one, value in pairs} | {one.identity: value for one, value in pairs}
        dominance = np.array([learnt.get(one.identity, learnt.get(one.key, 0)) for one in molecules])
        is_rated = np.array([one.key in learnt for one in molecules])
        return Notes(positions, features.words @ self.hint_matrix, dominance, is_rated)

    def log_weights(self, notes: Notes, blends: Blends, strengths: Array) -> Array:
        """Where the panel never smelt a molecule, a weaker part may really be the stronger, and so gets more say."""
        logs = self.constants[0] * strengths + notes.dominance[blends.places]
        gaps, unrated = logs.max(axis=1, keepdims=True) - logs, ~notes.is_rated[blends.places]
        doubt = (unrated + np.average(unrated, 1, np.exp(-gaps), keepdims=True)) / 2
        return np.asarray(logs + doubt * np.tanh(gaps / _HEDGE))

    def predict(self, notes: Notes, blends: Blends, strengths: Array) -> Array:
        """A row of ratings for each blend. For `intensity`, how far its strength lies above `total_strength`."""
        weights, count = weights_of(self.log_weights(notes, blends, strengths)), len(notes.positions)
        summing = blends.matrix(weights, count)
        positions = summing @ notes.positions
        unlike = (weights**2 * (1 - (notes.positions**2).sum(axis=1)).clip(0)[blends.places]).sum(axis=1)
        squares = squared_distances(positions, self.references) + unlike[:, None]
        by_strength = blends.matrix(weights * strengths.clip(*STRENGTH_RANGE), count) @ notes.positions
        ratings = (
            self.constant + summing @ notes.hints + positions @ self.linear + by_strength @ self.by_strength
        )
        ratings += np.exp(-self.constants[1] * squares) @ self.curved
        return np.where(self.is_word, self.constants[2] * ratings.clip(0) ** (1 / POWER), ratings)
