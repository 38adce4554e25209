"""Column names as people type them: in any case, with any spacing, and with a unit."""

import re
import unicodedata
from functools import lru_cache

ML_PER_UNIT = {"ml": 1.0, "ul": 1e-3, "l": 1e3, "cc": 1.0, "cm3": 1.0}
SECONDS_PER_UNIT = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "sec": 1.0, "secs": 1.0, "min": 60.0, "h": 3600.0}
G_PER_UNIT = {"g": 1.0, "mg": 1e-3, "kg": 1e3}
CONDITION_UNITS = {
    **dict.fromkeys(["°c", "oc", "*c", "c", "degc", "k", "°f", "*f", "degf"], "temperature"),
    **dict.fromkeys(["%rh", "rh%", "%r.h."], "humidity"),
    **dict.fromkeys(["pa", "hpa", "kpa", "mbar"], "pressure"),
    **dict.fromkeys(["sccm", "ml/min", "l/min"], "flow"),
}
SIGNAL_UNITS = {
    prefix + name: (kind, size)
    for kind, names, sizes in [
        ("V", ("v", "volt", "volts"), {"": 1.0, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "n": 1e-9}),
        ("Ω", ("ω", "ohm", "ohms"), {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e6, "mega": 1e6}),
        ("Hz", ("hz",), {"": 1.0, "k": 1e3, "m": 1e6}),
        ("A", ("a",), {"m": 1e-3, "u": 1e-6, "n": 1e-9}),
        ("F", ("f",), {"n": 1e-9, "p": 1e-12}),
        ("V/s", ("v/s",), {"": 1.0, "m": 1e-3, "u": 1e-6}),
        ("ppm", ("",), {"ppm": 1.0, "ppb": 1e-3}),
        ("counts", ("count", "counts", "ticks", "lsb"), {"": 1.0}),
    ]
    for name in names
    for prefix, size in sizes.items()
}
"""What each unit of a sensor's signal measures, and its size."""
UNITS = {*ML_PER_UNIT, *SECONDS_PER_UNIT, *G_PER_UNIT, *SIGNAL_UNITS, *CONDITION_UNITS} | {
    "%", "vol%", "v/v", "%v/v", "wt%", "w/w", "%w/w", "a.u.",
}  # fmt: skip

_SPELT_OUT = {
    **{
        f"{prefix}{word}{plural}": short + letter
        for prefix, short in {"": "", "milli": "m", "micro": "u", "kilo": "k"}.items()
        for word, letter in {"liter": "l", "litre": "l", "gram": "g", "gramme": "g", "gramm": "g"}.items()
        for plural in ("", "s")
    },
    **{"mcl": "ul", "microl": "ul", "ul.": "ul", "ml.": "ml", "mls": "ml", "gr": "g"},
}

# A single letter is a unit only in brackets, since `liquid_g` may well follow `liquid_f`.
_BRACKETED = re.compile(r"(.+?)\s*[(\[（]([^()\[\]（）]+)[)\]）]")
_SUFFIXED = re.compile(
    r"(.+?)(?:\s+in\s+|[\s_/,]+|[.-]+(?=[muµμ]l))([muµμ]l\.?|ms|min|sec|mg|%|[a-z]*(?:lit[er]{2}|gram[me]*)s?)",
    re.IGNORECASE,
)


def unit_key(text: str) -> str:
    unit = "".join(unicodedata.normalize("NFKC", text).casefold().replace("μ", "u").split())
    return _SPELT_OUT.get(unit, unit)


def split_unit(name: str) -> tuple[str, str]:
    """`Water (mL)` is `("Water", "ml")`. The unit is empty where there is none that we know."""
    match = _BRACKETED.fullmatch(name) or _SUFFIXED.fullmatch(name)
    if match and unit_key(match[2]) in UNITS:
        return match[1], unit_key(match[2])
    return name, ""


@lru_cache(maxsize=10_000)
def key(name: str) -> str:
    """What spellings of one name share: `Fish-Sauce (mL)` and `fish_sauce` are both `fish sauce`."""
    label = unicodedata.normalize("NFKC", split_unit(name)[0]).casefold()
    # A sign stays where it is not a hyphen, since (+)- and (-)-carvone are two liquids.
    return " ".join(re.findall(r"[^\W_]+|[+#]|(?<=\()-", label)) or label
