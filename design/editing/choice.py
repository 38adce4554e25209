"""What a flavourist would reach for: which materials suit a wish and a base, and how much of each.

A model alone would add anything that moves its numbers, such as a buttery diketone for vanilla. The experts' words
are a second source, and a finer one: they tell wintergreen from sweet.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from aromatwin.common.arrays import Mask
from aromatwin.design import facts
from aromatwin.design.formulas import Material
from aromatwin.design.library import Molecule
from aromatwin.design.smell.impressions import FormulaModel
from aromatwin.design.smell.words import hints, namesakes, profile_word
from aromatwin.design.spectra import Array, unit_length

MOST_ADDED, _MOST_SOLID = 0.15, 0.1
"""Of one new material, neat. More would be a new base, and more of a solid would hardly dissolve."""
_MOST_UNFAMILIAR, _MOST_UNFAMILIAR_POTENT = 0.03, 0.001
"""Of one that is no everyday material, and of such a one with sulfur, nitrogen or a low threshold."""
_LOW_THRESHOLD_PPM = 3e-4
_FAMILIAR = 4
"""How many of the public lists and panels must hold a material that is no everyday one."""
_KNOWN_FOR, _KNOWN_IF_SMELT = 0.35, 0.125
"""How strongly experts must name a material for a note, beside the one that they name most; and how strongly if the
panel found that note in it. They give carvone many words besides mint, and the panel smelt nothing mintier."""
_SMELT = 0.4
"""How much of a note the panel must have found in a material, beside the one in which it found most."""
_SUITED = 0.2
"""How much of a material's words must be the wished note's, for the base to get more of it."""
_COVERING = 12
_CHANGE_COST = 0.045
_MEANT = {
    # The panel and the experts call any fruit sweet, but nobody who asks for sweeter wants more pineapple.
    "sweet": "vanilla Vanilla caramellic Caramel Gourmand honey",
    "bakery": "bread caramellic Caramel vanilla Vanilla",
    "warm": "Warm spicy cinnamon vanilla Vanilla",
    "burnt": "burnt roasted coffee",
    "cooling": "mint Minty",
}
"""The experts' words for notes that no one word of theirs covers."""
_OWN_WORD = 0.3
"""The weight of such a note's own name, where it is not among those."""


def worth_trying(
    model: FormulaModel, flavourings: Sequence[Molecule], raised: Mapping[int, str], has_base: bool
) -> list[Molecule]:
    """The familiar flavourings that experts name for a raised note, given by its column in `Palette.own_values`.

    The everyday ones join them where those words cannot say, and where a whole formula is to be made.
    """
    everyday = {one.key for one in flavourings if _is_everyday(one)}
    familiar = [
        one
        for one in flavourings
        if (_is_everyday(one) if one.key in everyday else one.familiarity >= _FAMILIAR)
    ]
    if not familiar:
        return []
    notes, palette = _labels_of(model, list(raised.values())), model.palette(familiar)
    smelt = (palette.own_values * palette.is_rated)[:, list(raised)]
    is_known = known_for_a_note(palette.parts.features.words.clip(0) @ notes, smelt)
    is_open = not (has_base and raised and _experts_tell(model, notes))
    return [
        one for one, known in zip(familiar, is_known, strict=True) if known or (is_open and _is_everyday(one))
    ]


def known_for_a_note(named: Array, smelt: Array) -> Mask:
    """From how strongly experts name each note and the panel smelt it: a row for each material, a column a note."""
    needed = np.where(smelt > _SMELT * smelt.max(axis=0), _KNOWN_IF_SMELT, _KNOWN_FOR)
    return np.asarray((named > needed * named.max(axis=0)).any(axis=1))


def foreignness(model: FormulaModel, words: Array, in_base: Mask, raised: Sequence[str]) -> Array:
    """For each row of experts' words, how much of it is neither wished for nor in the base already."""
    words = unit_length(words.clip(0) ** 1.5)
    is_wished = _labels_of(model, raised).any(axis=1)
    beyond = (words - words[in_base].max(axis=0, initial=0)).clip(0)
    # Any strong smell covers another, and that is not what a wish for less of a note means.
    return np.asarray((beyond[:, ~is_wished] ** 2).sum(axis=1) * (1 if raised else _COVERING))


def suits(model: FormulaModel, words: Array, raised: Sequence[str]) -> Mask:
    """For each row of experts' words, whether more of that material is a way to a raised note."""
    notes = _labels_of(model, raised)
    if not _experts_tell(model, notes):
        return np.ones(len(words), bool)
    return np.asarray((unit_length(words.clip(0)) @ notes > _SUITED).any(axis=1))


def largest_dose(material: Material) -> float:
    """The greatest share, solvents aside, at which its bottle is added to a base, whatever the user allows."""
    return (_MOST_SOLID if solid_share(material) else MOST_ADDED) / material.dilution


def solid_share(material: Material) -> float:
    """Of its bottle, as far as the table of everyday materials knows."""
    known = facts.everyday(material.molecule.identity)
    return material.dilution if known and known.is_solid else 0.0


def ceiling(material: Material, threshold_ppm: float) -> float:
    """The greatest share of a formula, solvents aside, that its bottle should reach. It is 1 for most."""
    known, molecule = facts.everyday(material.molecule.identity), material.molecule
    if known or material.composition:
        return (known.most if known else 1) / material.dilution
    is_potent = threshold_ppm < _LOW_THRESHOLD_PPM or not set(molecule.smiles).isdisjoint("SsNn")
    return (_MOST_UNFAMILIAR_POTENT if is_potent else _MOST_UNFAMILIAR) / material.dilution


def change_cost(material: Material, is_at_hand: bool) -> float:
    """A material that few lists and panels hold is harder to buy, and its predictions are less sure."""
    if is_at_hand or material.molecule.key in facts.solvents():
        return _CHANGE_COST
    molecule = material.molecule
    return _CHANGE_COST * (1 if _is_everyday(molecule) else 5 + 12 / max(molecule.familiarity, 1))


def _is_everyday(molecule: Molecule) -> bool:
    known = facts.everyday(molecule.inchikey)
    return bool(known and known.is_offered)


def _experts_tell(model: FormulaModel, notes: Array) -> bool:
    """They have no word for some descriptors, and a lab's own panel may use one in a sense of its own."""
    return bool(notes.any(axis=0).all() and model.scorer.is_public)


def _labels_of(model: FormulaModel, descriptors: Sequence[str]) -> Array:
    """A column over the experts' words for each descriptor."""
    vocabulary = model.nose.catalogue.vocabulary
    columns = np.zeros((len(vocabulary), len(descriptors)))
    for column, name in zip(columns.T, descriptors, strict=True):
        column += hints([profile_word(name, model.words) or name], vocabulary)[:, 0]
        column[np.isin(vocabulary, namesakes(name, vocabulary))] = 1
        if name in _MEANT:
            is_own = np.isin(vocabulary, namesakes(name, vocabulary))
            column[:] = np.maximum(np.isin(vocabulary, _MEANT[name].split()), _OWN_WORD * is_own)
    return columns
