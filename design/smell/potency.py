"""How strong a molecule smells at a concentration in air.

A strength is the logit of an intensity on DREAM's scale of 0 to 100. It rises in a line with the logarithm of
the concentration, from a level of the molecule's own: its potency. Curves, thresholds and two panels' ratings
all measure that level, and one Gaussian process joins them. Each source has its own offset and quirks, and its
own departure from the line: ratings level off as the air nears saturation.
"""

from dataclasses import dataclass

import numpy as np

from aromatwin.common.arrays import Mask
from aromatwin.design.regression import squared_distances
from aromatwin.design.smell.catalogue import LITRES_PER_MOLE, Catalogue, StructureFeatures
from aromatwin.design.smell.evidence import MoleculeValues, PanelData, Ratings
from aromatwin.design.smell.headspace import Volatility, blends_of
from aromatwin.design.spectra import Array, Indices

SLOPE = 0.6
"""Strength per decade. The sources agree on its mean, and not at all on how it differs between molecules."""
ODOURLESS = -99.0
"""The strength of what has no smell."""
SOURCES = ("curves", "thresholds", "dilutions", "mixtures")
_CURVE_DECADES = (0, 2, 4, 6)
"""Where each curve is read, in decades below the air over the neat liquid."""
_NOISE = np.array([0.21, 0.02, 0.49, 0.045])
_BY_MOLECULE = np.array([0.01, 0.045, 0.39, 0.004])
"""For each source, the variance of what it alone sees in one molecule."""
_DOSE_VARIANCES = np.array([0.015, 0.2, 0.1])
_OFFSETS = 4.0
_AT_THRESHOLD = -3.0


def is_smelt(strengths: Array) -> Mask:
    """False for solvents, and for the shares of 0 that pad a short formula."""
    return strengths > ODOURLESS / 5


def strength_of(intensity: Array) -> Array:
    share = np.clip(intensity, 4, 92) / 100
    return np.asarray(np.log(share / (1 - share)))


def intensity_of(strength: Array) -> Array:
    return np.asarray(50 + 50 * np.tanh(strength / 2))


@dataclass(frozen=True, eq=False)
class Observations:
    """A row for each measurement: a molecule had this strength at this concentration."""

    places: Indices
    """In the catalogue."""
    log_concentration: Array
    strength: Array
    source: Indices
    """In `SOURCES`."""
    laboratories: Array
    """How far a threshold comes from each laboratory other than Nagata's."""

    def __getitem__(self, rows: Mask) -> "Observations":
        return Observations(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Potency:
    references: Indices
    """The measured molecules, as places in the catalogue."""
    weights: Array
    """A column for each source."""
    offsets: Array
    """Of each source, and then of each laboratory."""
    dose_weights: Array
    """For each source, the weights of `_dose_terms`."""

    def of(self, features: StructureFeatures, catalogue: Catalogue, source: str | None = None) -> Array:
        """Each molecule's strength at a microgram per litre: as one source would find it, or else as all agree."""
        shared, quirks, same = _kernels(features, catalogue.features[self.references])
        number = SOURCES.index(source or "dilutions")
        potency = shared @ self.weights.sum(axis=1) + self.offsets[number]
        if source:
            potency += (quirks + _BY_MOLECULE[number] * same) @ self.weights[:, number]
        return np.asarray(potency)

    def bend(self, log_activity: Array, source: str = "dilutions") -> Array:
        """How far a source's strengths lie above the line, at so many decades from the air over the neat liquid."""
        number = SOURCES.index(source)
        return np.asarray(_dose_terms(log_activity, np.array(number)) @ self.dose_weights[number])

    def threshold_ppm(self, features: StructureFeatures, catalogue: Catalogue) -> Array:
        """In air, as Nagata's method would find it."""
        log_concentration = (_AT_THRESHOLD - self.of(features, catalogue, "thresholds")) / SLOPE
        return np.asarray(10**log_concentration * LITRES_PER_MOLE / features.mass_g)


def train_potency(catalogue: Catalogue, seen: Observations) -> Potency:
    references, rows = np.unique(seen.places, return_inverse=True)
    features, sources = catalogue.features[references], np.eye(len(SOURCES))[seen.source]
    shared, quirks, same = (kernel[np.ix_(rows, rows)] for kernel in _kernels(features, features))
    offsets = np.hstack([sources, seen.laboratories])
    doses = _dose_terms(seen.log_concentration - features.log_saturation[rows], seen.source)
    own = quirks + _BY_MOLECULE[seen.source] * same + _DOSE_VARIANCES * doses @ doses.T
    gram = shared + own * (seen.source[:, None] == seen.source) + _OFFSETS * offsets @ offsets.T
    solved = np.linalg.solve(
        gram + np.diag(_NOISE[seen.source]), seen.strength - SLOPE * seen.log_concentration
    )
    weights, by_source = np.zeros((len(references), len(SOURCES))), sources * solved[:, None]
    np.add.at(weights, rows, by_source)
    return Potency(
        references, weights, _OFFSETS * offsets.T @ solved, _DOSE_VARIANCES * (by_source.T @ doses)
    )


def _dose_terms(log_activity: Array, source: Indices) -> Array:
    """A change of slope, a knee near saturation, and for the curves one where they reach the foot of the scale."""
    top, foot = np.logaddexp(0, 2 * np.array([log_activity + 2, -4.5 - log_activity])) / 2
    terms = np.stack([log_activity + 3, top, foot * (source == SOURCES.index("curves"))], axis=-1)
    return np.asarray(terms * (source != SOURCES.index("thresholds"))[..., None])


def observations(catalogue: Catalogue, evidence: PanelData) -> Observations:
    thresholds = evidence.thresholds
    detected = catalogue.places(thresholds.inchikeys)
    log_threshold = thresholds.column("log_ppm") + np.log10(
        catalogue.features.mass_g[detected] / LITRES_PER_MOLE
    )
    found = [
        _along_curves(catalogue, evidence.curves),
        (detected, log_threshold, np.full(len(detected), _AT_THRESHOLD)),
        _rated(catalogue, evidence.dilutions, 1),
        _rated(catalogue, evidence.mixtures, 10),
    ]
    places, log_concentration, strength = (np.concatenate(column) for column in zip(*found, strict=True))
    source = np.repeat(np.arange(len(SOURCES)), [len(one[0]) for one in found])
    laboratories = np.zeros((len(source), len(thresholds.columns) - 1))
    laboratories[source == SOURCES.index("thresholds")] = thresholds.values[:, :-1]
    return Observations(places, log_concentration, strength, source, laboratories)


def _along_curves(catalogue: Catalogue, curves: MoleculeValues) -> tuple[Indices, Array, Array]:
    """The place, log concentration and strength of a few points on each curve."""
    points = len(_CURVE_DECADES)
    places = np.repeat(catalogue.places(curves.inchikeys), points)
    highest, midpoint, width = (np.repeat(curves.column(name), points) for name in curves.columns)
    log_concentration = catalogue.features.log_saturation[places] - np.resize(_CURVE_DECADES, len(places))
    magnitude = highest * intensity_of((log_concentration - midpoint) / width.clip(0.05)) / 100
    # The square root turns a labelled magnitude into about DREAM's rating of the same sample.
    return places, log_concentration, strength_of(10 * np.sqrt(magnitude))


def _rated(catalogue: Catalogue, ratings: Ratings, to_hundred: float) -> tuple[Indices, Array, Array]:
    """From the single molecules of a panel."""
    intensity = to_hundred * ratings.column("intensity")
    singles = {
        row: formula.solutes[0][0]
        for row, formula in enumerate(ratings.formulas)
        if len(formula.solutes) == 1 and formula.solutes[0][0].smiles and intensity[row] >= 0
    }
    rows = list(singles)
    molecules, blends = blends_of([ratings.formulas[row] for row in rows])
    log_concentration = Volatility.of(molecules, catalogue.of(molecules)).log_concentrations(blends)[:, 0]
    return (
        catalogue.places([singles[row].key for row in rows]),
        log_concentration,
        strength_of(intensity[rows]),
    )


def _kernels(rows: StructureFeatures, others: StructureFeatures) -> tuple[Array, Array, Array]:
    """What all sources share, what one alone sees in a family, and whether two are the same but for stereochemistry.

    The variances are near the best marginal likelihood.
    """

    def physical(one: StructureFeatures) -> Array:
        return np.column_stack([(one.log_saturation - 3) / 1.5, one.log_p / 1.5 - 1.5, one.mass_g / 45 - 3.3])

    like, own, other = rows.like_in_structure(others), physical(rows), physical(others)
    words, near = np.exp(3 * rows.like_in_words(others) - 3), np.exp(-squared_distances(own, other) / 4)
    same = (like > 0.99).astype(np.float32)
    shared = 0.13 * like + 0.055 * words + 0.11 * near + 0.02 * same + 0.43 * np.outer(own[:, 0], other[:, 0])
    shared += 0.0017 * rows.descriptors.clip(-4, 4) @ others.descriptors.clip(-4, 4).T
    shared += 0.03 * rows.words @ others.words.T
    return shared, 0.065 * like + 0.02 * words + 0.2 * near + 0.02 * own @ other.T, same
