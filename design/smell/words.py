"""How the vocabularies relate: a panel's descriptors, the profile's words, and the experts' labels."""

import re
from collections.abc import Sequence

import numpy as np

from aromatwin.design.spectra import Array

_RELATED = {
    "green": "green grassy leafy Green", "cucumber": "cucumber melon", "herbal": "herbal Herbal",
    "mint": "mint Minty", "woody": "woody Woody", "pine": "pine Pine Terpenic",
    "floral": "floral rose jasmine Floral", "powdery": "Powdery violet musk orris", "fruity": "fruity Fruity",
    "citrus": "citrus lemon orange Citrus", "tropical": "tropical pineapple banana",
    "berry": "berry strawberry grape cherry", "peach": "peach apricot",
    "sweet": "sweet Sweet fruity vanilla caramellic", "vanilla": "vanilla Vanilla",
    "brownspice": "spicy cinnamon Spicy", "smoky": "smoky Smoky", "roasted": "roasted coffee",
    "grainy": "bread malty popcorn", "meaty": "meaty beefy savory", "nutty": "nutty hazelnut almond",
    "fatty": "fatty oily", "coconut": "coconut coumarinic", "waxy": "waxy aldehydic", "dairy": "dairy milky creamy",
    "fermented": "fermented winey", "sulfurous": "sulfurous cabbage", "garlic.onion": "garlic onion alliaceous",
    "ammonia": "fishy", "fecal": "animal", "rotten.decay": "sulfurous cabbage cheesy", "rubber": "gasoline",
    "medicinal": "medicinal camphoreous", "cooling": "mint camphoreous Cooling", "sharp": "pungent sharp",
    "alcoholic": "alcoholic ethereal solvent",
}  # fmt: skip
"""The experts' words that hint at one of the panel's, where that is not just its own. Capitals mark IFRA's."""
_ALSO_CALLED = {
    "spices": "brownspice", "spicy": "brownspice", "spice": "brownspice", "cold": "cooling", "cool": "cooling",
    "decayed": "rotten.decay", "putrid": "rotten.decay", "grass": "green", "grassy": "green", "leafy": "green",
    "flower": "floral", "flowery": "floral", "bakery": "caramellic", "caramel": "caramellic", "sweaty": "cheesy",
    "rancid": "cheesy", "creamy": "dairy", "milky": "dairy", "urinous": "ammonia", "lemon": "citrus",
    "herbaceous": "herbal", "sulfur": "sulfurous", "sulphur": "sulfurous", "sulphurous": "sulfurous",
    "pungent": "sharp", "toasted": "roasted", "acidic": "sour", "solvent": "alcoholic",
}  # fmt: skip
"""What other panels call a word of the profile."""


def hints(descriptors: Sequence[str], vocabulary: Sequence[str]) -> Array:
    """The matrix from a molecule's labels to a first guess at its profile, a column for each descriptor."""
    related = [_RELATED.get(name, name).split() for name in descriptors]
    return np.array([[(word in words) / len(words) ** 0.5 for words in related] for word in vocabulary])


def profile_word(descriptor: str, words: Sequence[str]) -> str | None:
    """The word of the profile that means the same, as `fruity` does for `fruit`."""
    found = namesakes(descriptor, words) or [_ALSO_CALLED.get(part, "") for part in _parts(descriptor)]
    return next((word for word in found if word in words), None)


def namesakes(descriptor: str, words: Sequence[str]) -> list[str]:
    """Those that share a stem with it, in any case: `Minty` and `mint`, or `garlic.onion` and `onion`."""
    stems = set(map(_stem, _parts(descriptor)))
    return [word for word in words if not stems.isdisjoint(map(_stem, _parts(word)))]


def _parts(name: str) -> list[str]:
    """A phrase stays whole, since one word may change its meaning, as in `not sweet` or `black pepper`."""
    return re.split(r"\s*[/.,]\s*", re.sub(r"[ _-]?(like|notes?|aroma|odou?r)$", "", name.lower()))


def _stem(word: str) -> str:
    return re.sub(r"(.)\1$", r"\1", re.sub(r"(?<=...)(iness|ness|ey|y|es|e|s)$", "", word))
