"""What a flavourist would reach for: which materials suit a wish and a base, and how much of each.

A model alone would add anything that moves its numbers, such as a buttery diketone for vanilla. The experts' words
are a second source, and a finer one: they tell wintergreen from sweet.
"""

from collections.abc import Sequence

import numpy as np

from aromatwin.common.arrays import Mask
from aromatwin.design import facts
from aromatwin.design.formulas import Material
from aromatwin.design.library import Molecule
from aromatwin.design.smell.impressions import FormulaModel
from aromatwin.design.smell.words import hints, namesakes, profile_word
from aromatwin.design.spectra import Array, unit_length

MOST_ADDED = 0.1
"""Of one new material, neat. More would be a new base."""
_MOST_UNFAMILIAR, _MOST_UNFAMILIAR_POTENT = 0.03, 0.001
"""Of one that is no everyday material, and of such a one with sulfur or nitrogen, whose potency may be far off."""
_FAMILIAR = 4
"""How many of the public lists and panels must hold a material that is no everyday one."""
_KNOWN_FOR = 0.35
"""How strongly experts must name a material for a note, beside the one that they name most."""
_SUITED = 0.2
"""How much of a material's words must be the wished note's, for the base to get more of it."""
_COVERING = 12
_CHANGE_COST = 0.03
_SWEET = ("vanilla", "Vanilla", "caramellic", "Caramel", "Gourmand", "sweet", "Sweet", "honey")


def worth_trying(
    model: FormulaModel, flavourings: Sequence[Molecule], raised: Sequence[str], has_base: bool
) -> list[Molecule]:
    """The familiar flavourings that experts name for a raised note.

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
    notes = _labels_of(model, raised)
    known_for = model.nose.catalogue.of(familiar).words.clip(0) @ notes
    is_known = (known_for > _KNOWN_FOR * known_for.max(axis=0)).any(axis=1)
    is_open = not (has_base and raised and _experts_tell(model, notes))
    return [
        one for one, known in zip(familiar, is_known, strict=True) if known or (is_open and _is_everyday(one))
    ]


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


def ceiling(material: Material) -> float:
    """The greatest share of a formula, solvents aside, that its bottle should reach. It is 1 for most."""
    known, molecule = facts.everyday(material.molecule.identity), material.molecule
    if known or material.composition:
        return (known.most if known else 1) / material.dilution
    is_potent = not set(molecule.smiles).isdisjoint("SsNn")
    return (_MOST_UNFAMILIAR_POTENT if is_potent else _MOST_UNFAMILIAR) / material.dilution


def change_cost(material: Material, is_at_hand: bool) -> float:
    """A material that few lists and panels hold is harder to buy, and its predictions are less sure."""
    if material.molecule.key in facts.solvents():
        return 0
    if is_at_hand:
        return _CHANGE_COST
    molecule = material.molecule
    return _CHANGE_COST * (1 if _is_everyday(molecule) else 5 + 12 / max(molecule.familiarity, 1))


def _is_everyday(molecule: Molecule) -> bool:
    return bool(facts.everyday(molecule.inchikey))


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
        # The panel calls any fruit sweet, but nobody who asks for sweeter wants more pineapple.
        if name == "sweet":
            column[:] = np.isin(vocabulary, _SWEET)
    return columns
