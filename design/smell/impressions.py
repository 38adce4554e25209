"""The model of formulas: from the liquid to its headspace, each part's strength, and what a panel would say."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aromatwin.common.arrays import Mask
from aromatwin.design import archive
from aromatwin.design.formulas import Formula
from aromatwin.design.library import Molecule
from aromatwin.design.regression import squared_distances
from aromatwin.design.smell.catalogue import Catalogue, StructureFeatures
from aromatwin.design.smell.headspace import Blends, Volatility, blends_of
from aromatwin.design.smell.mixtures import OVERALL, Mixtures, Notes, likeness, total_strength
from aromatwin.design.smell.potency import ODOURLESS, SLOPE, Potency, intensity_of
from aromatwin.design.spectra import Array

TOP_RATING = 5.0
_FULL_INTENSITY = 35.0
"""Below this, which the panels seldom rated, every note fades in proportion."""
_MODERATE = 1.0


def strengths_of(volatility: Volatility, potency: Array, blends: Blends) -> Array:
    strengths = potency[blends.places] + SLOPE * volatility.log_concentrations(blends)
    return np.where(volatility.smells[blends.places] > 0, strengths, ODOURLESS)


@dataclass(frozen=True, eq=False)
class Parts:
    """What the model makes of each molecule of a list, worked out once for all their blends."""

    molecules: Sequence[Molecule]
    features: StructureFeatures
    volatility: Volatility
    potency: Array
    notes: Notes


@dataclass(frozen=True, eq=False)
class Smelt:
    """A row for each blend."""

    weights: Array
    """Each part's share of the smell. They sum to 1."""
    levels: Array
    """Its strength, and on the same scale the logarithm of the share that is not solvent."""
    ratings: Array
    """On every descriptor of the panel of mixtures."""


@dataclass(frozen=True, eq=False)
class Nose:
    """All that is learnt from the public evidence, whichever panel gives the scores."""

    catalogue: Catalogue
    potency: Potency
    mixtures: Mixtures

    def parts(self, molecules: Sequence[Molecule]) -> Parts:
        features, rated = self.catalogue.of(molecules), self.catalogue.of(self.mixtures.rated)
        volatility, potency = Volatility.of(molecules, features), self.potency.of(features, self.catalogue)
        return Parts(
            molecules, features, volatility, potency, self.mixtures.notes(molecules, features, rated)
        )

    def smell(self, parts: Parts, blends: Blends) -> Smelt:
        strengths = strengths_of(parts.volatility, parts.potency, blends)
        logs = self.mixtures.log_weights(parts.notes, blends, strengths)
        raw = np.exp(logs - logs.max(axis=1, keepdims=True)) * (blends.shares > 0)
        weights = raw / (raw.sum(axis=1, keepdims=True) + 1e-300)
        ratings = self.mixtures.predict(parts.notes, blends, strengths)
        # Parts compete by their place on the line. What a panel reports of them levels off.
        felt = strengths + self.potency.bend(parts.volatility.log_activities(blends))
        total = total_strength(felt) + ratings[:, self.mixtures.descriptors.tolist().index("intensity")]
        neat = (blends.shares * ~parts.volatility.is_solvent[blends.places]).sum(axis=1)
        levels = np.column_stack([total, SLOPE * np.log10(neat.clip(1e-12))])
        return Smelt(weights, levels, ratings)

    def alone(self, parts: Parts) -> Array:
        """Each molecule's profile on its own, at a moderate strength."""
        places = np.arange(len(parts.molecules))[:, None]
        strengths = _MODERATE - parts.notes.dominance[:, None] / self.mixtures.constants[0]
        ratings = self.mixtures.predict(parts.notes, Blends(places, np.ones(places.shape)), strengths)
        return ratings[:, self.mixtures.is_word].clip(0, TOP_RATING)

    def descriptions(self, parts: Parts) -> Array:
        """Each molecule's profile on its own, and then its experts' words."""
        return np.hstack([self.alone(parts), parts.features.words])

    def kernel(self, parts: Parts, others: Parts) -> Array:
        """How alike molecules are for any panel: in structure, in experts' words, and in their profile."""
        identities = [one.identity for one in others.molecules]
        squares = squared_distances(self.alone(parts), self.alone(others))
        alike = likeness(parts.molecules, parts.features, identities, others.features)
        return np.asarray(0.6 * alike + 0.4 * np.exp(-squares / (2 * (self.mixtures.spread**2).sum())))


@dataclass(frozen=True, eq=False)
class Scorer:
    """One panel's scores: the mean of the parts' own, by their shares of the smell."""

    descriptors: Array
    molecules: Array
    """The name, InChIKey and SMILES of each rated molecule."""
    weights: Array
    """For each of them: towards a molecule's scores, and towards how those change with each level."""
    guesses: Array
    """From a molecule's `Nose.descriptions` to a first guess at its scores."""
    line: Array
    """The mean scores, and the lowest and highest ratings."""
    slopes: Array
    """How the scores change with each level."""
    spread: Array
    levels: Array
    """The mean, least and greatest levels of the rated samples. All are 0 if the panel stated no amounts."""
    error_line: Array
    is_public: Array
    """Whether it is DREAM, whose intensity and pleasantness the evidence on formulas also speaks for."""


@dataclass(frozen=True, eq=False)
class Impressions:
    """A row for each formula."""

    scores: Array
    profile: Array
    weights: Array
    """Each part's share of the smell, in the order of `Formula.contents`."""


@dataclass(frozen=True, eq=False)
class FormulaModel:
    """Predicts from structures and amounts, and needs no spectrum. `training.train_model` makes one."""

    nose: Nose
    scorer: Scorer

    @property
    def words(self) -> list[str]:
        """Those of the profile."""
        return self.nose.mixtures.words

    def predict(self, formulas: Sequence[Formula]) -> Impressions:
        """Scores on the panel's own scale, and the profile from 0 to 5, of each formula in a closed vial at 25 C."""
        molecules, blends = blends_of(formulas)
        return self.palette(molecules).predict(blends)

    def uncertainty(self, scores: Array) -> Array:
        """The standard deviation of the panel's mean rating, for molecules that it has not rated."""
        intercept, slope, floor = self.scorer.error_line
        return np.asarray(np.maximum(intercept + slope * scores, floor))

    def palette(self, molecules: Sequence[Molecule]) -> "Palette":
        parts = self.nose.parts(molecules)
        own_scores = self.nose.kernel(parts, self._rated) @ self.scorer.weights
        own_scores[0] += self.nose.descriptions(parts) @ self.scorer.guesses
        return Palette(self, parts, own_scores)

    @cached_property
    def _rated(self) -> Parts:
        return self.nose.parts([Molecule(*row) for row in self.scorer.molecules.tolist()])

    def arrays(self) -> archive.Arrays:
        nose = self.nose
        pieces = {"potency": vars(nose.potency), "mixtures": vars(nose.mixtures), "scorer": vars(self.scorer)}
        pieces["catalogue"] = nose.catalogue.arrays()
        return {
            key: one for name, piece in pieces.items() for key, one in archive.prefixed(name, piece).items()
        }

    @staticmethod
    def from_arrays(arrays: archive.Arrays) -> "FormulaModel":
        nose = Nose(
            Catalogue.from_arrays(archive.part("catalogue", arrays)),
            Potency(**archive.part("potency", arrays)),
            Mixtures(**archive.part("mixtures", arrays)),
        )
        return FormulaModel(nose, Scorer(**archive.part("scorer", arrays)))


@dataclass(frozen=True, eq=False)
class Palette:
    """The model, ready for many blends of one list of molecules."""

    model: FormulaModel
    parts: Parts
    own_scores: Array

    @cached_property
    def own_values(self) -> Array:
        """Each molecule's scores and profile on its own, at the panels' usual strength."""
        mean, lowest, highest = self.model.scorer.line
        return np.hstack(
            [(mean + self.own_scores[0]).clip(lowest, highest), self.model.nose.alone(self.parts)]
        )

    @cached_property
    def is_rated(self) -> Mask:
        """For each of `own_values`, whether that panel smelt the molecule."""
        scorer, parts = self.model.scorer, self.parts
        scored = {Molecule(*row).key for row in scorer.molecules.tolist()}
        by_panel = np.column_stack([[one.key in scored for one in parts.molecules], parts.notes.is_rated])
        return np.repeat(by_panel, [len(scorer.descriptors), len(self.model.words)], axis=1)

    def predict(self, blends: Blends) -> Impressions:
        mixtures, scorer = self.model.nose.mixtures, self.model.scorer
        smelt = self.model.nose.smell(self.parts, blends)
        (mean, lowest, highest), (usual, least, greatest) = scorer.line, scorer.levels
        summing = blends.matrix(smelt.weights, len(self.parts.molecules))
        own, *changes = (summing @ scores for scores in self.own_scores)
        levels = smelt.levels.clip(least, greatest) - usual
        scores = mean + own + np.einsum("bl,lbd->bd", levels, scorer.slopes[:, None] + changes)
        scores, intensity = scores.clip(lowest, highest), intensity_of(smelt.levels[:, 0])
        fading = np.minimum(intensity / _FULL_INTENSITY, 1)[:, None]
        if scorer.is_public:
            ours, theirs = scorer.descriptors.tolist(), mixtures.descriptors.tolist()
            scores *= np.where(np.isin(ours, OVERALL), 1, fading)
            scores[:, ours.index("intensity")] = intensity
            if "pleasantness" in ours:
                # Both panels rated it, the second from 0 to 10.
                place, other = ours.index("pleasantness"), theirs.index("pleasantness")
                second = mean[place] + 10 * (smelt.ratings[:, other] - mixtures.mean[other])
                scores[:, place] = ((scores[:, place] + second) / 2).clip(0, 100)
        return Impressions(
            scores, smelt.ratings[:, mixtures.is_word].clip(0, TOP_RATING) * fading, smelt.weights
        )
