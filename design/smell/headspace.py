"""From a liquid to the air over it, for thousands of formulas at once.

This is Raoult's law with a rough activity coefficient. The twin's UNIFAC needs groups that most flavourings
lack in `thermo`, and an intensity follows only about the fourth root of a concentration.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from aromatwin.chemistry.lookup import USUAL_G_PER_ML
from aromatwin.common.arrays import Mask
from aromatwin.design import facts
from aromatwin.design.formulas import Formula
from aromatwin.design.library import Molecule
from aromatwin.design.smell.catalogue import StructureFeatures
from aromatwin.design.spectra import Array, Indices

_INVOLATILE = -4.0
"""log10 of the micrograms per litre over the neat substance. Sugars and most acids of food lie below it."""
_SALT = re.compile(r"\[(Na|K|Li|Ca|Mg|Zn|Fe|Al|Cu)")


@dataclass(frozen=True, eq=False)
class Blends:
    """Formulas as two arrays of one shape, a row for each. A short one is padded with shares of 0."""

    places: Indices
    """In a list of molecules."""
    shares: Array
    """By volume."""

    def matrix(self, values: Array, molecules: int) -> "csr_array[np.float64]":
        """Values of the same shape as `shares`, with a column for each molecule."""
        starts = np.arange(len(values) + 1) * values.shape[1]
        return csr_array((values.ravel(), self.places.ravel(), starts), (len(values), molecules))


def blends_of(formulas: Sequence[Formula]) -> tuple[list[Molecule], Blends]:
    contents = [formula.contents for formula in formulas]
    molecules = {one.identity: one for within in contents for one, _ in within}
    place_of = {identity: place for place, identity in enumerate(molecules)}
    shape = len(formulas), max(map(len, contents))
    places, shares = np.zeros(shape, np.intp), np.zeros(shape)
    for row, within in enumerate(contents):
        places[row, : len(within)] = [place_of[one.identity] for one, _ in within]
        shares[row, : len(within)] = [share for _, share in within]
    return list(molecules.values()), Blends(places, shares)


@dataclass(frozen=True, eq=False)
class Volatility:
    """A value for each molecule of a list."""

    molar_volume_ml: Array
    polarity: Array
    """Of a solvent, with propylene glycol as 1; 0 for anything else."""
    log_activity_coefficient: Array
    """log10, at high dilution in propylene glycol."""
    log_saturation: Array
    smells: Array
    """0 for an odourless solvent, a salt or what does not evaporate, otherwise 1."""
    is_solvent: Mask

    @staticmethod
    def of(molecules: Sequence[Molecule], features: StructureFeatures) -> "Volatility":
        solvents = [facts.solvents().get(molecule.key) for molecule in molecules]
        volumes_ml, polarity, smells = np.array(
            [(one.molar_volume_ml, one.polarity, one.smells) if one else (0, 0, 1) for one in solvents], float
        ).T
        return Volatility(
            np.where(volumes_ml > 0, volumes_ml, features.mass_g / USUAL_G_PER_ML),
            polarity,
            np.maximum(0.4 * features.log_p + 0.2, 0),
            features.log_saturation,
            smells
            * (features.log_saturation > _INVOLATILE)
            * [not _SALT.search(one.smiles) for one in molecules],
            volumes_ml > 0,
        )

    def log_concentrations(self, blends: Blends) -> Array:
        """log10 of each part's micrograms per litre of air, in a closed vial at 25 C."""
        return np.asarray(self.log_activities(blends) + self.log_saturation[blends.places])

    def log_activities(self, blends: Blends) -> Array:
        """log10 of what each part gives off, over what it would give off neat."""
        moles = blends.shares / self.molar_volume_ml[blends.places]
        polarity = (blends.shares * self.polarity[blends.places]).sum(axis=1, keepdims=True)
        log_activity = np.log10(np.maximum(moles / moles.sum(axis=1, keepdims=True), 1e-60))
        log_activity += polarity * self.log_activity_coefficient[blends.places]
        # Beyond an activity of 1 it would separate, and give off no more than the neat liquid.
        return np.asarray(np.minimum(log_activity, 0))
