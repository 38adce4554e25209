"""Second opinions on an edit, from models too simple to share the quirks of the one that is searched.

Each takes a formula's notes as the mean of its parts' own, and learns nothing from rated mixtures. They differ in what
they take a part's say to be, since potency is what is least surely known.
"""

from dataclasses import dataclass

import numpy as np

from aromatwin.design.smell.headspace import Blends, Volatility
from aromatwin.design.smell.impressions import Palette, strengths_of
from aromatwin.design.spectra import Array, Indices

_BELIEVED = 0.4
"""Of a note that is only predicted, beyond the panel's mean. One that the panel rated is believed in full."""


@dataclass(frozen=True, eq=False)
class Opinions:
    volatility: Volatility
    potency: Array
    threshold_potency: Array
    """Of each molecule, as detection thresholds alone would have it."""
    steepness: float
    notes: Array
    """A row for each molecule, and a column for each descriptor in question."""

    @staticmethod
    def of(palette: Palette, descriptors: Indices) -> "Opinions":
        """`descriptors` are columns of `Palette.own_values`."""
        nose, parts = palette.model.nose, palette.parts
        mean = np.r_[palette.model.scorer.line[0], nose.mixtures.mean[nose.mixtures.is_word]]
        notes = mean + (palette.own_values - mean) * np.where(palette.is_rated, 1, _BELIEVED)
        by_threshold = nose.potency.of(parts.features, nose.catalogue, "thresholds")
        steepness = float(nose.mixtures.constants[0])
        return Opinions(parts.volatility, parts.potency, by_threshold, steepness, notes[:, descriptors])

    def on(self, blends: Blends) -> Array:
        """By blend, opinion and descriptor. The opinions go by odour activity, by amount, and by both."""
        by_potency, by_threshold = (
            self.steepness * strengths_of(self.volatility, potency, blends)
            for potency in (self.potency, self.threshold_potency)
        )
        by_amount = np.log(np.maximum(blends.shares * ~self.volatility.is_solvent[blends.places], 1e-300))
        logs = np.stack([by_threshold, by_amount, (by_potency + by_amount) / 2], axis=1)
        says = np.exp(logs - logs.max(axis=2, keepdims=True))
        return np.asarray(says / says.sum(axis=2, keepdims=True) @ self.notes[blends.places])
