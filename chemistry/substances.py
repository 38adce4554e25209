"""Pure substances, and the ones that are built in."""

import math
import re
import unicodedata
from dataclasses import dataclass

ZERO_C_IN_K = 273.15
ROOM_K = ZERO_C_IN_K + 25
ATMOSPHERE_PA = 101_325.0


@dataclass(frozen=True)
class Substance:
    name: str
    """Its identity: the sensor answers to a name in the same way in every scenario."""
    psat_pa: float
    """Vapour pressure at 25 C. 0 for a trace that the sensor sees but that carries no liquid away."""
    molar_volume_ml: float = 100.0
    psat_curve: tuple[float, float] = (-18.0, 0.0)
    """b and c of ln(p / p25) = b x + c x^2, where x = 298.15 K / T - 1. The default is 6 % per kelvin."""
    groups: tuple[tuple[int, int], ...] = ()
    """Dortmund UNIFAC subgroups and their counts. Without them, `activity_coefficient` holds."""
    activity_coefficient: float = 1.0
    cas: str = ""
    molar_mass_g: float | None = None
    guesses: tuple[tuple[str, str], ...] = ()
    """For each value that is only an estimate, its field and a phrase that says so."""

    def psat_ratio(self, temperature_c: float) -> float:
        """The vapour pressure as a multiple of that at 25 C."""
        x = ROOM_K / (ZERO_C_IN_K + temperature_c) - 1
        return math.exp(self.psat_curve[0] * x + self.psat_curve[1] * x * x)


# From thermo 0.6.1. Each curve follows its correlation within 0.5 % from 0 to 80 C.
WATER = Substance("water", 3169.9, 18.068, (-17.765, -2.496), ((16, 1),), 1, "7732-18-5", 18.015)
BUILT_IN = (
    Substance("methanol", 16981.5, 40.748, (-15.485, -1.814), ((15, 1),), 1, "67-56-1", 32.042),
    Substance("ethanol", 7885.4, 58.674, (-17.196, -2.529), ((1, 1), (2, 1), (14, 1)), 1, "64-17-5", 46.068),
    Substance(
        "2-propanol", 5779.9, 76.860, (-18.517, -4.293), ((1, 2), (3, 1), (81, 1)), 1, "67-63-0", 60.095
    ),
    Substance(
        "1-octanol", 9.5264, 157.66, (-30.401, -12.197), ((1, 1), (2, 7), (14, 1)), 1, "111-87-5", 130.228
    ),
    WATER,
)
_SYNONYMS = {
    "methanol": ("methyl alcohol", "meoh"),
    "ethanol": ("ethyl alcohol", "etoh"),
    "2-propanol": ("isopropanol", "isopropyl alcohol", "propan-2-ol", "ipa"),
    "1-octanol": ("octanol", "n-octanol", "octan-1-ol"),
    "water": ("pure water", "h2o"),
}
_GREEK = str.maketrans({"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ω": "omega"})
_SIGNS = (
    (r"\(\s*(±|\+\s*/?\s*[-−–])\s*\)|±", "racemic"),
    (r"\(\s*\+\s*\)", "plus"),
    (r"\(\s*[-−–]\s*\)", "minus"),
)


def spelt_out(name: str) -> str:
    """With its Greek letters as words."""
    return name.translate(_GREEK)


def name_key(name: str) -> str:
    """The same for every way of typing a chemical's name: without case, spaces or punctuation.

    Greek letters are spelt out, and (+), (-) and (±) stay apart.
    """
    text = spelt_out(unicodedata.normalize("NFKC", name).casefold())
    for pattern, word in _SIGNS if "(" in text or "±" in text else ():
        text = re.sub(pattern, word, text)
    return re.sub(r"[\W_]", "", text)


_BY_KEY = {
    name_key(name): known for known in BUILT_IN for name in (known.name, known.cas, *_SYNONYMS[known.name])
}


def built_in(name: str) -> Substance | None:
    """By name, synonym or CAS number, however it is typed."""
    return _BY_KEY.get(name_key(name))
