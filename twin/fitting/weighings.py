"""Pump error and evaporation, from what a balance showed."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar

from aromatwin.common.arrays import Array
from aromatwin.recordings.names import G_PER_UNIT, ML_PER_UNIT, SECONDS_PER_UNIT, key, split_unit
from aromatwin.recordings.read import read_table
from aromatwin.recordings.table import Table
from aromatwin.twin.fitting.source import Source
from aromatwin.twin.settings import TwinSection
from aromatwin.twin.vial import PAPER_ML, Vial, VialPhysics

MAX_ROWS = 2_000
MAX_BIAS = 0.2
MAX_DURATION_S = 7 * 86_400
POT = "pot"
_COLUMNS = {
    "mass": (("mass", "weight", "weighed"), G_PER_UNIT),
    "dose": (("dose", "volume", "commanded"), ML_PER_UNIT),
    "duration": (("duration", "time"), SECONDS_PER_UNIT),
}


@dataclass(frozen=True)
class Weighed:
    """None for whatever the weighings do not give."""

    pump_error_ul: float | None = None
    biases: tuple[tuple[str, float], ...] = ()
    saturation: float | None = None

    @property
    def pump_bias(self) -> float | None:
        return max((abs(bias) for _, bias in self.biases), default=None)


@dataclass(frozen=True, eq=False)
class _EvaporationTrial:
    row: int
    parts_ml: Array
    densities: Array
    duration_s: float
    lost_g: float


def vial_physics(saturation: float) -> VialPhysics:
    """What is not fitted keeps the twin's default."""
    usual = TwinSection()
    return VialPhysics(saturation, usual.fill_effect, usual.mixing_s, usual.headspace_lag_s)


def fit_weighings(path: Path, source: Source, encoding: str | None = None) -> Weighed:
    """A row is a dose and the mass that it gave, or a time under the carrier gas and the mass that was lost."""
    table, model = read_table(path, encoding=encoding), source.model
    if not 0 < len(table) <= MAX_ROWS:
        raise table.error(f"it has {len(table):,} weighings. Give 1 to {MAX_ROWS:,}.")
    liquid_column = table.require("liquid", "pump")
    mass_g, dose_ml, duration_s = (_quantity(table, name) for name in _COLUMNS)
    density_column = next((name for name in table.names if key(name).startswith("density")), None)
    own_density = table.numbers(density_column, gaps=True) if density_column else np.full(len(table), np.nan)
    contents = {key(name): (name, {name: PAPER_ML}) for name in source.liquids}
    if source.start_ml:
        contents.setdefault(POT, (POT, dict(source.start_ml)))

    doses: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
    trials = []
    for row, text in enumerate(table.texts(liquid_column)):
        if key(text) not in contents:
            known = ", ".join(name for name, _ in contents.values())
            raise table.error(f"{text!r} is not a liquid here. Write one of {known}.", row, liquid_column)
        if not mass_g[row] >= 0 or (dose_ml[row] > 0) == (0 < duration_s[row] <= MAX_DURATION_S):
            raise table.error(
                "write a mass, and either a dose or a duration of up to a week, all above 0.", row
            )
        name, amounts_ml = contents[key(text)]
        parts_ml = model.parts_ml(amounts_ml)
        densities = model.densities_g_per_ml if np.isnan(own_density[row]) else own_density[row]
        densities = np.where(parts_ml > 0, densities, 1.0)
        if not ((densities > 0.3) & (densities < 4)).all():
            raise table.error(f"give the density of {name} in g/mL, in a column named density.", row)
        if dose_ml[row] > 0:
            doses[name].append((row, dose_ml[row], mass_g[row] * parts_ml.sum() / (densities @ parts_ml)))
        else:
            trials.append(_EvaporationTrial(row, parts_ml, densities, duration_s[row], mass_g[row]))
    return Weighed(*_pumps(doses, table), _saturation(trials, source, table) if trials else None)


def _quantity(table: Table, quantity: str) -> Array:
    """In g, mL or s. NaN where the cell, or the whole column, is missing."""
    names, units = _COLUMNS[quantity]
    for column in table.names:
        word, _, suffix = key(column).partition(" ")
        if word in names:
            if (unit := split_unit(column)[1] or suffix) not in units:
                raise table.error(f"add its unit, as in {word} ({next(iter(units))}).", column=column)
            return table.numbers(column, gaps=True) * units[unit]
    if quantity == "mass":
        raise table.error(f"no column is named mass (g). {table.listing} Rename one, or add it.")
    return np.full(len(table), np.nan)


def _pumps(
    doses: dict[str, list[tuple[int, float, float]]], table: Table
) -> tuple[float | None, tuple[tuple[str, float], ...]]:
    """A line through zero for each pump, and the scatter about all the lines."""
    biases, squares_ml2, freedom = [], 0.0, 0
    for name, weighings in doses.items():
        rows, asked_ml, given_ml = np.array(weighings).T
        slope = float(asked_ml @ given_ml / (asked_ml @ asked_ml))
        if abs(slope - 1) > MAX_BIAS:
            problem = (
                f"{name} weighs {slope:.3g} times its dose. Check the units, the tare and the syringe's bore."
            )
            raise table.error(problem, int(rows[np.abs(given_ml / asked_ml - 1).argmax()]))
        biases.append((name, slope - 1))
        squares_ml2 += float(((given_ml - slope * asked_ml) ** 2).sum())
        freedom += len(weighings) - 1
    return 1000 * (squares_ml2 / freedom) ** 0.5 if freedom >= 2 else None, tuple(biases)


def _saturation(trials: list[_EvaporationTrial], source: Source, table: Table) -> float:
    def lost_g(trial: _EvaporationTrial, saturation: float) -> float:
        vial = Vial(source.model, vial_physics(saturation), trial.parts_ml, source.around, 0.0)
        return float(trial.densities @ (trial.parts_ml - vial.parts_ml(trial.duration_s)))

    for trial in trials:
        if trial.lost_g > 1.5 * (most_g := lost_g(trial, 1.0)) + 0.002:
            problem = (
                f"saturated gas would take only {most_g:.3g} g. Write the mass lost, and check for a leak."
            )
            raise table.error(problem, trial.row)

    def misfit(saturation: float) -> float:
        return sum((lost_g(trial, saturation) - trial.lost_g) ** 2 for trial in trials)

    return float(minimize_scalar(misfit, bounds=(0.001, 1), method="bounded").x)
