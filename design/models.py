"""What any odor model offers, and the default one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from aromatwin.design import archive
from aromatwin.design.kernel import kernel, views
from aromatwin.design.panel import Panel
from aromatwin.design.smell.evidence import Ratings
from aromatwin.design.smell.impressions import TOP_RATING, FormulaModel
from aromatwin.design.spectra import Array


@dataclass(frozen=True, eq=False)
class Scale:
    """The panel that a model speaks for: its descriptors, and how it used each."""

    panel: str
    descriptors: Sequence[str]
    mean: Array
    spread: Array
    lowest: Array
    highest: Array

    @staticmethod
    def of(panel: Panel | Ratings) -> "Scale":
        scores = panel.scores
        mean, spread, lowest, highest = (
            of(scores, axis=0) for of in (np.nanmean, np.nanstd, np.nanmin, np.nanmax)
        )
        return Scale(panel.name, panel.descriptors, mean, np.maximum(spread, 1e-9), lowest, highest)

    def shown(self, value: float, place: int | None = None) -> str:
        """To about a hundredth of the panel's scale. The profile's words, which end at 5, keep two decimals."""
        is_word = place is not None and self.descriptors[place].startswith("profile.")
        return f"{value:.{1 if np.ptp([self.lowest, self.highest]) > 20 and not is_word else 2}f}"


class Model(Protocol):
    kind: ClassVar[str]

    @property
    def scale(self) -> Scale: ...

    def predict(self, spectra: Array) -> Array:
        """A row of scores for each row of spectra, whatever its height."""

    def uncertainty(self, spectra: Array) -> Array:
        """The standard deviation of the panel's mean rating about each score."""

    def arrays(self) -> archive.Arrays: ...


@dataclass(frozen=True, eq=False)
class KernelModel:
    """Kernel regression over reference spectra. `training.train_default` makes one."""

    kind: ClassVar[str] = "default"

    scale: Scale
    references: Sequence[Array]
    """As `kernel.views`."""
    weights: Array
    error_line: Array
    """For each descriptor: the intercept and slope of the error against the score, and its floor."""
    novelty_cost: Array
    """For each descriptor: how the error's variance grows with the distance from the references."""
    formulas: FormulaModel | None = None
    """None if it was trained without the evidence on formulas."""
    profile_weights: Array | None = None

    def profile(self, spectra: Array) -> Array | None:
        """A row over `formulas.words` for each spectrum, from 0 to 5."""
        if self.formulas is None or self.profile_weights is None:
            return None
        mixtures = self.formulas.nose.mixtures
        profile = np.vstack([near @ self.profile_weights for near in self._similarities(spectra)])
        return np.asarray(np.clip(profile + mixtures.mean[mixtures.is_word], 0, TOP_RATING))

    def predict(self, spectra: Array) -> Array:
        scores = np.vstack([near @ self.weights for near in self._similarities(spectra)])
        return np.clip(scores + self.scale.mean, self.scale.lowest, self.scale.highest)

    def uncertainty(self, spectra: Array) -> Array:
        novelty = np.concatenate([1 - near.max(axis=1) for near in self._similarities(spectra)])
        intercept, slope, floor = self.error_line
        known = np.maximum(intercept + slope * self.predict(spectra), floor)
        return np.asarray(known * np.sqrt(1 + self.novelty_cost * novelty.clip(0)[:, None]))

    def arrays(self) -> archive.Arrays:
        own = {"weights": self.weights, "error_line": self.error_line, "novelty_cost": self.novelty_cost}
        if self.formulas and self.profile_weights is not None:
            own |= archive.prefixed("formulas", self.formulas.arrays()) | {
                "profile_weights": self.profile_weights
            }
        return own | {f"view{number}": view for number, view in enumerate(self.references)}

    def _similarities(self, spectra: Array) -> Iterator[Array]:
        for start in range(0, len(spectra), 128):
            yield kernel(views(spectra[start : start + 128]), self.references)


def formula_model(model: Model) -> FormulaModel | None:
    return model.formulas if isinstance(model, KernelModel) else None
