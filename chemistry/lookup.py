"""Substances beyond the built-in table, from `thermo`, with every guess of its labelled."""

import math
import statistics
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from aromatwin.chemistry.substances import (
    ATMOSPHERE_PA,
    ROOM_K,
    ZERO_C_IN_K,
    Substance,
    built_in,
    name_key,
    spelt_out,
)
from aromatwin.common.arrays import Array

USUAL_G_PER_ML = 0.95
VOLATILE_PA = 100
"""Hardly any solid odorant has this vapour pressure."""

# thermo falls back on these corresponding-states and group methods, without a warning, where it has no data.
_PSAT_GUESSES = {"AMBROSE_WALTON", "BOILING_CRITICAL", "EDALAT", "EOS", "LEE_KESLER_PSAT", "SANJARI"}
_VOLUME_GUESSES = {
    "BHIRUD_NORMAL", "CAMPBELL_THODOS", "EOS", "HTCOSTALD", "MMSNM0", "RACKETT", "TOWNSEND_HALES",
    "YAMADA_GUNN", "YEN_WOODS_SAT",
}  # fmt: skip
# Everyday odorants that thermo has only by number, or under an isomer's name: it calls geraniol nerol.
_UNNAMED = {
    "geraniol": "106-24-1", "citral": "5392-40-5", "farnesol": "4602-84-0",
    "alpha-ionone": "127-41-3", "trans-2-hexenal": "6728-26-3", "nootkatone": "4674-50-4",
    "valencene": "4630-07-3", "humulene": "6753-98-6", "linalool oxide": "60047-17-8",
    "ethyl cinnamate": "103-36-6", "terpinyl acetate": "80-26-2", "geranyl butyrate": "106-29-6",
}  # fmt: skip


@cache
def look_up(name: str) -> Substance | None:
    """By name or CAS number; None if thermo does not know it. A value that it lacks is NaN."""
    from thermo import Chemical

    everyday = next((each for each in _UNNAMED if name_key(each) == name_key(name)), None)
    try:
        chemical = Chemical(_UNNAMED[everyday] if everyday else spelt_out(name), T=ROOM_K)
    except ValueError:
        return None
    if known := built_in(chemical.CAS):
        return known
    pressure, volume = chemical.VaporPressure, chemical.VolumeLiquid
    psat_pa = pressure(ROOM_K) or math.nan
    molar_volume_ml = (volume.T_dependent_property(ROOM_K) or math.nan) * 1e6
    groups = tuple(sorted(_groups(chemical).items()))

    guesses = []
    if caveat := _caveat(pressure, _PSAT_GUESSES):
        guesses.append(("psat_pa", f"its vapour pressure ({psat_pa:.3g} Pa) is {caveat}"))
    if caveat := _caveat(volume, _VOLUME_GUESSES):
        guesses.append(("molar_volume_ml", f"its molar volume ({molar_volume_ml:.0f} mL/mol) is {caveat}"))
    if not groups:
        guesses.append(("activity_coefficient", "it has no UNIFAC groups, so it is taken to mix ideally"))
    return Substance(
        everyday or chemical.name.lower(),
        psat_pa,
        molar_volume_ml,
        _curve(pressure),
        groups,
        cas=chemical.CAS,
        molar_mass_g=chemical.MW,
        guesses=tuple(guesses),
    )


def is_solid(substance: Substance) -> bool | None:
    """At room temperature, from the melting points that `chemicals` lists. None where that is unknown.

    What melts within 2 K of it counts as a liquid, since it is handled as one.
    """
    if built_in(substance.cas):
        return False
    if not substance.cas:
        return None
    from chemicals.phase_change import Tm, Tm_methods

    by_method = {method: float(Tm(substance.cas, method=method)) for method in Tm_methods(substance.cas)}
    # Joback's estimate can be tens of degrees out, and a table can give a derivative's higher melting point.
    estimate_k = by_method.pop("JOBACK", math.inf)
    if by_method.keys() == {"COMMON_CHEMISTRY"} and by_method["COMMON_CHEMISTRY"] > estimate_k + 80:
        return False
    if not by_method:
        # Solids that evaporate this readily have nearly all had their melting points listed.
        return False if substance.psat_pa > 1 or estimate_k < ROOM_K - 40 else None
    if len(by_method) == 1 and substance.psat_pa > VOLATILE_PA:
        return False
    return statistics.median_low(by_method.values()) > ROOM_K + 2


def estimate(name: str, smiles: str, molar_mass_g: float) -> Substance:
    """From its structure alone: Joback's boiling point, and the density of a usual odorant. Needs RDKit."""
    from thermo import Joback

    # Where Joback's groups do not cover the structure, a line through the boiling points of common odorants.
    groups = Joback(smiles)
    boiling_k = (groups.success and Joback.Tb(groups.counts)) or 260 + 1.4 * molar_mass_g
    psat_pa = float(f"{psat_from_boiling_point(boiling_k):.2g}")
    guess = "psat_pa", f"its vapour pressure ({psat_pa:g} Pa) is estimated from its structure"
    return Substance(
        name, psat_pa, round(molar_mass_g / USUAL_G_PER_ML), molar_mass_g=molar_mass_g, guesses=(guess,)
    )


def psat_from_boiling_point(boiling_k: Array | float) -> Array:
    """A liquid's vapour pressure at 25 C in Pa, by the formula of Mackay et al. (1982)."""
    ratio = boiling_k / ROOM_K
    log_atmospheres = -(4.4 + np.log(boiling_k)) * (1.803 * (ratio - 1) - 0.803 * np.log(ratio))
    return np.asarray(ATMOSPHERE_PA * np.exp(log_atmospheres))


def _groups(chemical: Any) -> dict[int, int]:
    """UNIFAC cannot tell stereoisomers apart, but thermo often lists the groups only for the unspecified one."""
    from thermo import Chemical

    if not (groups := chemical.UNIFAC_Dortmund_groups) and chemical.InChI_Key:
        with suppress(ValueError):
            groups = Chemical(f"InChIKey={chemical.InChI_Key[:14]}-UHFFFAOYSA-N").UNIFAC_Dortmund_groups
    return dict(groups or {})


def _caveat(correlation: Any, guesses: set[str]) -> str | None:
    if correlation.method is None:
        return "unknown"
    if correlation.method in guesses:
        return "only thermo's guess"
    low_k, high_k = correlation.T_limits[correlation.method]
    if not low_k <= ROOM_K <= high_k:
        return f"extrapolated from data for {low_k - ZERO_C_IN_K:.0f} to {high_k - ZERO_C_IN_K:.0f} C"
    return None


def _curve(pressure: Any) -> tuple[float, float]:
    """The parabola through the pressures at 5, 25 and 65 C."""
    cold_k, hot_k = ROOM_K - 20, ROOM_K + 40
    cold_pa, room_pa, hot_pa = pressure(cold_k), pressure(ROOM_K), pressure(hot_k)
    if not (cold_pa and room_pa and hot_pa):
        return Substance.psat_curve
    cold_x, hot_x = ROOM_K / cold_k - 1, ROOM_K / hot_k - 1
    cold_slope, hot_slope = math.log(cold_pa / room_pa) / cold_x, math.log(hot_pa / room_pa) / hot_x
    bend = (cold_slope - hot_slope) / (cold_x - hot_x)
    return cold_slope - bend * cold_x, bend
