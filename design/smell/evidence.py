"""What people have smelt, beyond the panel behind `scores`: mixtures, strengths and experts' words."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aromatwin.design.formulas import Formula
from aromatwin.design.spectra import Array, Indices


@dataclass(frozen=True, eq=False)
class Ratings:
    """A panel's mean ratings of formulas, a row for each. NaN is a gap."""

    name: str
    descriptors: Sequence[str]
    formulas: Sequence[Formula]
    scores: Array

    def rows(self, rows: Indices) -> "Ratings":
        return replace(self, formulas=[self.formulas[row] for row in rows.tolist()], scores=self.scores[rows])

    def column(self, descriptor: str) -> Array:
        return self.scores[:, list(self.descriptors).index(descriptor)]

    def without(self, keys: Collection[str]) -> "Ratings":
        """With no formula that holds one of these molecules."""
        free = [all(one.key not in keys for one, _ in formula.solutes) for formula in self.formulas]
        return self.rows(np.flatnonzero(free))


@dataclass(frozen=True, eq=False)
class MoleculeValues:
    """Values of single molecules, a row for each InChIKey."""

    inchikeys: Sequence[str]
    columns: Sequence[str]
    values: Array

    def column(self, name: str) -> Array:
        return self.values[:, list(self.columns).index(name)]

    def without(self, keys: Collection[str]) -> "MoleculeValues":
        rows = [row for row, inchikey in enumerate(self.inchikeys) if inchikey[:14] not in keys]
        return MoleculeValues([self.inchikeys[row] for row in rows], self.columns, self.values[rows])


@dataclass(frozen=True, eq=False)
class PanelData:
    mixtures: Ratings
    """DREAM 2025: the profile's words from 0 to 5, and for most `intensity` and `pleasantness` from 0 to 10."""
    dilutions: Ratings
    """DREAM 2015: `intensity` from 0 to 100, at two dilutions of each molecule."""
    curves: MoleculeValues
    """`highest` (labelled magnitude, 0 to 100), `midpoint` and `width` (log10 of micrograms per litre of air)."""
    thresholds: MoleculeValues
    """`log_ppm` in air, and how far the value comes from each laboratory other than Nagata's."""
    labels: Sequence[MoleculeValues]
    """For each list, how far its experts applied each word, from 0 to 1."""
    boiling_points: MoleculeValues
    """`kelvin`, as tabulated. A molecule may have several, and some were taken under vacuum."""

    def without(self, keys: Collection[str]) -> "PanelData":
        """With no rating, curve or threshold of the molecules with these `Molecule.key`s. Labels stay."""
        return replace(
            self,
            mixtures=self.mixtures.without(keys),
            dilutions=self.dilutions.without(keys),
            curves=self.curves.without(keys),
            thresholds=self.thresholds.without(keys),
        )
