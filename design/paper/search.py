"""The inverse search of Hasebe et al. (2022): gradient descent on features, a spectrum, then NNLS."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import nnls
from scipy.special import expit
from torch import Tensor

from aromatwin.common.errors import UserError
from aromatwin.design.library import Library
from aromatwin.design.paper.model import PaperModel, paper_input, unit_range
from aromatwin.design.paper.ridge import IN_RANGE
from aromatwin.design.recipes import Recipe, recipe_of
from aromatwin.design.search import HOLD
from aromatwin.design.spectra import Array
from aromatwin.design.targets import DescriptorTarget, Design, Goal, Limits

DESCENT_STEPS = 2_000
RECOVERY_STEPS = 100_000
_RATE = 0.3
_FIRST_STEP = 0.03
_MIN_HEIGHT = 0.2


@dataclass(frozen=True, eq=False)
class PaperDesign(Design):
    """A design, with the steps by which the paper's method came to it."""

    feature_scores: Array
    """At the features that the descent found, which is what the paper plots. No recipe need reach them."""
    errors: Array
    """The weighted squared error at each step of the descent."""
    recovered: Array
    """Over m/z 51-262."""
    recovery_error: float
    """The sum of squares between the features of that spectrum and those found."""


def paper_search(
    model: PaperModel,
    library: Library,
    wishes: Sequence[DescriptorTarget],
    base: Recipe | Array | None = None,
    limits: Limits | None = None,
    hold: float = HOLD,
    seed: int = 0,
) -> PaperDesign:
    """Find features that give the wished scores, a spectrum that has them, and a recipe for that spectrum.

    Args:
        model: From `train_paper`.
        library: Gives the ingredients.
        wishes: The descriptors to change.
        base: A recipe, or a spectrum over `MZ`, to start from. By default, the mean ingredient.
        limits: Only its shelf and exclusions are kept. The recipe has dozens of ingredients.
        hold: The weight of the other descriptors, beside 1 for a wished one.
        seed: Fixes the search for a spectrum.

    Raises:
        UserError: A wish is impossible, or no ingredient has tall peaks from m/z 51 up.
    """
    limits = limits or Limits()
    palette = limits.palette(library, base if isinstance(base, Recipe) else None)
    spectra = library.spectra_of(palette)
    origin = base.spectrum(library) if isinstance(base, Recipe) else base
    start = model.scale.mean if origin is None else model.predict(origin[None])[0]
    goal = Goal.of(wishes, start, model.scale)
    first = paper_input(spectra.mean(axis=0) if origin is None else origin)
    features, errors = descend(model, model.encoder(first), goal.wanted, np.where(goal.wished, 1, hold))
    recovered, recovery_error = recover(model, features, first.numpy(), seed)
    # A molecule whose tall peaks all lie below the range would flood the recipe, unseen.
    visible = spectra[:, IN_RANGE] * (spectra[:, IN_RANGE].max(axis=1, keepdims=True) >= _MIN_HEIGHT)
    weights = nnls(visible.T, recovered, maxiter=50 * len(palette) + 500)[0]
    if not weights.any():
        raise UserError(
            "No ingredient has the peaks from m/z 51 up that the paper's method needs. Add others."
        )
    recipe = recipe_of(zip(palette, weights.tolist(), strict=True))
    final = recipe.spectrum(library)
    scores, uncertainty = model.predict(final[None])[0], model.uncertainty(final[None])[0]
    return PaperDesign(
        recipe, final, scores, uncertainty, goal, model.scores_of(features), errors, recovered, recovery_error
    )


def descend(model: PaperModel, features: Tensor, wanted: Array, weights: Array) -> tuple[Tensor, Array]:
    """The features of least weighted error on the way, and the error at each step.

    The rate decays as in the paper's second experiment, from a higher start and over fewer steps.
    """
    zero, span = unit_range(model.scale)
    target, weighting = (
        torch.as_tensor(values, dtype=torch.float32) for values in ((wanted - zero) / span, weights)
    )
    features = features.detach()
    best, errors = (float("inf"), features), []
    for step in range(DESCENT_STEPS):
        moving = features.clone().requires_grad_()
        error = (weighting * (model.head(moving) - target) ** 2).sum()
        errors.append(error.item())
        if errors[-1] < best[0]:
            best = errors[-1], features
        features = (features - _RATE * 0.999**step * torch.autograd.grad(error, moving)[0]).clamp(0, 1)
    return best[1], np.array(errors)


def recover(model: PaperModel, features: Tensor, first: Array, seed: int = 0) -> tuple[Array, float]:
    """A spectrum with these features, and its error. This stands in for the supplement's Algorithm 1.

    It moves one random peak by a random, shrinking step, and keeps each move that helps. Steps as large as the
    paper's 0.5 fill the spectrum with stray peaks, and give worse recipes.
    """
    inner, inner_bias, outer, outer_bias = (part.numpy().astype(float) for part in model.encoder.parameters())
    wanted, random = features.numpy(), np.random.default_rng(seed)

    def error_of(spectrum: Array) -> float:
        hidden = expit(inner @ spectrum / max(spectrum.max(), 1e-9) + inner_bias)
        miss = expit(outer @ hidden + outer_bias) - wanted
        return float(miss @ miss)

    spectrum = first.astype(float)
    least = error_of(spectrum)
    steps = random.uniform(-_FIRST_STEP, _FIRST_STEP, RECOVERY_STEPS) * 0.9999 ** np.arange(RECOVERY_STEPS)
    for peak, step in zip(
        random.integers(len(spectrum), size=RECOVERY_STEPS).tolist(), steps.tolist(), strict=True
    ):
        before = spectrum[peak]
        spectrum[peak] = min(max(before + step, 0), 1)
        if spectrum[peak] != before and (error := error_of(spectrum)) < least:
            least = error
        else:
            spectrum[peak] = before
    return spectrum / max(spectrum.max(), 1e-9), least
