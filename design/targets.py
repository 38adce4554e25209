"""What a recipe should be predicted to score, and what it may be made of."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

import numpy as np

from aromatwin.chemistry.substances import name_key
from aromatwin.common.errors import UserError
from aromatwin.design.formulas import Material
from aromatwin.design.library import Library, Molecule
from aromatwin.design.models import Scale
from aromatwin.design.recipes import Recipe
from aromatwin.design.smell.words import profile_word
from aromatwin.design.spectra import Array

PROFILE = "profile."
MAX_INGREDIENTS, MIN_SHARE = 10, 0.01
"""Of a recipe for a spectrum, unless the user says otherwise."""


@dataclass(frozen=True)
class DescriptorTarget:
    """A wish: a score for one descriptor, a factor on it, or a step up or down."""

    descriptor: str
    value: float
    is_factor: bool
    """Whether `value` multiplies the starting score."""
    is_step: bool = False
    """Whether it is added to the starting score."""


def parse_targets(
    texts: Sequence[str], descriptors: Sequence[str], words: Sequence[str] = ()
) -> list[DescriptorTarget]:
    """From `fruit=3x`, `sweet=40` or `vanilla+=0.5`.

    Args:
        texts: a descriptor with a score, a factor or a step, each.
        descriptors: those of the model's scores.
        words: those of its profile. They come back as `profile.vanilla`, which is also how to ask for one that
            the scores have too.

    Raises:
        UserError: if one is unreadable, unknown or given twice.
    """
    targets: dict[str, DescriptorTarget] = {}
    for text in texts:
        found = re.fullmatch(r"(.+?)([-+]?)=\s*(-?\d*[.,]?\d+)\s*([xX×]?)\s*", text)
        value = float(found[3].replace(",", ".")) if found else math.nan
        if not found or not math.isfinite(value) or (found[4] and (value < 0 or found[2])):
            raise UserError(
                f"--want {text}: write a score, as in sweet=40, a factor, as in fruit=3x, or a step, as in green+=0.4."
            )
        descriptor = _descriptor(found[1].strip(), descriptors, words)
        if descriptor in targets:
            raise UserError(f"--want names {descriptor} twice. Keep one wish for it.")
        value *= -1 if found[2] == "-" else 1
        targets[descriptor] = DescriptorTarget(descriptor, value, bool(found[4]), bool(found[2]))
    return list(targets.values())


def _descriptor(name: str, descriptors: Sequence[str], words: Sequence[str]) -> str:
    known = {one: one for one in descriptors} | {PROFILE + word: word for word in words}
    asked = name_key(name)
    for spellings in (lambda full, word: (full, word), lambda _, word: re.split("[/.]", word)):
        if found := [full for full, word in known.items() if asked in map(name_key, spellings(full, word))]:
            return found[0]
    near = [profile_word(name, words), *get_close_matches(name.lower(), list(known.values()), n=1)]
    hint = next((f"Did you mean {one}? " for one in near if one), "")
    profile = f"; and in its profile, {', '.join(words)}" if words else ""
    raise UserError(
        f"The model has no descriptor '{name}'. {hint}It knows {', '.join(descriptors)}{profile}."
    )


@dataclass(frozen=True, eq=False)
class Goal:
    start: Array
    """The scores of the base, or the panel's means where there is none."""
    wanted: Array
    wished: np.ndarray[tuple[int], np.dtype[np.bool_]]
    tolerance: Array

    @staticmethod
    def of(wishes: Sequence[DescriptorTarget], start: Array, scale: Scale) -> "Goal":
        wanted, wished = start.copy(), np.zeros(len(start), bool)
        for wish in wishes:
            place = scale.descriptors.index(wish.descriptor)
            wanted[place] = wish.value * (start[place] if wish.is_factor else 1) + wish.is_step * start[place]
            wished[place] = True
        return Goal(start, wanted, wished, np.maximum(0.1 * np.abs(wanted - start), 0.02 * scale.spread))

    def missed(self, scores: Array) -> list[int]:
        """The wishes that these scores miss by over a tenth of the change asked for."""
        return list(np.flatnonzero(self.wished & (np.abs(scores - self.wanted) > self.tolerance)).tolist())


@dataclass(frozen=True)
class Supply:
    """A bottle on the user's shelf."""

    material: Material
    price_per_kg: float | None = None
    most: float = 1.0
    """Its greatest share of a formula, as it is bottled."""


@dataclass(frozen=True)
class Limits:
    """What a recipe may be made of. Shares are fractions of the whole.

    Raises:
        UserError: if the limits contradict each other.
    """

    max_ingredients: int | None = None
    min_share: float | None = None
    shelf: Sequence[Molecule | Supply] | None = None
    """In place of the listed flavourings."""
    exclude: Sequence[Molecule] = ()
    keep: Mapping[Molecule, float] = field(default_factory=dict)
    """The least share of each. With 0, it only has to stay."""
    caps: Mapping[Molecule, float] = field(default_factory=dict)
    """The greatest share of some of those."""

    @property
    def supplies(self) -> list[Supply] | None:
        if self.shelf is None:
            return None
        return [one if isinstance(one, Supply) else Supply(Material(one)) for one in self.shelf]

    @property
    def are_for_formulas(self) -> bool:
        """Whether they hold what a search over spectra cannot honour."""
        return bool(self.caps) or any(
            one.most < 1 or one.material != Material(one.material.molecule) for one in self.supplies or ()
        )

    def __post_init__(self) -> None:
        most, least = self.max_ingredients, self.min_share
        if (most is not None and most < 1) or (least is not None and not 0 < least <= 1):
            raise UserError("A recipe needs at least 1 ingredient, and a smallest share above 0 and up to 1.")
        if crossed := [one.name for one, cap in self.caps.items() if cap < self.keep.get(one, 0)]:
            raise UserError(f"The least share of {crossed[0]} is above its greatest. Change one of them.")
        excluded = {molecule.key for molecule in self.exclude}
        if both := [molecule.name for molecule in self.keep if molecule.key in excluded]:
            raise UserError(f"{both[0]} is both kept and excluded, itself or as a stereoisomer. Choose one.")
        if most and len(self.keep) > most:
            raise UserError(
                f"{len(self.keep)} ingredients are kept, so raise --max-ingredients to at least that."
            )
        if (total := sum(share or least or 0 for share in self.keep.values())) > 1 + 1e-9:
            raise UserError(
                f"The kept ingredients need {total:.0%} of the recipe. Lower their shares or --min-share."
            )

    def palette(self, library: Library, base: Recipe | None) -> list[Molecule]:
        """What a recipe may hold: the kept molecules first, and each under the name that the user gave."""
        offered = [*(base.molecules if base else ()), *library.ingredients]
        if (supplies := self.supplies) is not None:
            offered = [
                one.material.molecule for one in supplies if library.has_spectrum(one.material.molecule)
            ]
        by_key: dict[str, Molecule] = {}
        for molecule in (*self.keep, *offered):
            by_key.setdefault(molecule.key, molecule)
        for molecule in self.exclude:
            by_key.pop(molecule.key, None)
        if not by_key:
            raise UserError("No ingredient is left to choose from. Exclude fewer, or add to the shelf.")
        return list(by_key.values())


@dataclass(frozen=True, eq=False)
class Design:
    """A recipe, and what the model predicts for the blend exactly as it is listed."""

    recipe: Recipe
    spectrum: Array
    scores: Array
    uncertainty: Array
    goal: Goal
