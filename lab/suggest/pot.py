"""What the pot held at each row of a history, and the moves that lie between the rows."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from aromatwin.common.arrays import Array
from aromatwin.common.errors import UserError
from aromatwin.control import MoveLimits
from aromatwin.control.evaporation import LossRates
from aromatwin.recordings.cells import parse_number
from aromatwin.recordings.history import History, are_shares
from aromatwin.recordings.names import key
from aromatwin.recordings.times import require_order

ROUNDING_ML = 0.006
"""Amounts are typed to two decimals or more."""
LARGEST_BARE_ML = 200
"""A larger pot without a unit is more likely in µL or mg."""


def require_pot_last(history: History) -> None:
    """Sorting a spreadsheet by its distance would put another blend in the pot's place."""
    table = history.table
    if history.at_s is not None and history.features and not _dated_by_logs(history):
        require_order(table, history.at_s)
    if name := table.find("cycle", "step", "iteration"):
        cycles = [number.value for number in map(parse_number, table.cells(name)) if number]
        if len(set(cycles)) == len(cycles) == len(table) and cycles[-1] < max(cycles):
            raise table.error(
                f"the last row must be the pot as it stands, but is not the latest. Sort the rows by {name}.",
                len(table) - 1,
            )


def pots_ml(history: History, total_ml: float | None) -> Array:
    """Rows x liquids, as written. The fill level changes the signal, so each row's counts if the table has it."""
    if total_ml is not None:
        if np.isclose(history.amounts[-1].sum(), total_ml):
            return history.amounts
        return np.asarray(history.compositions * total_ml)
    # The DOPBO script's table holds mL, though its example happens to sum to 1.
    scripts = all(key(name).startswith("amount") for name in history.liquids) or (
        key(history.objective_name or "") == "objective" and np.isin(history.amounts, (0, 1)).all()
    )
    if history.unit == "%" or (not history.unit and not scripts and are_shares(history.amounts)):
        raise history.table.error(
            "its amounts look like fractions or percentages. Say how much the pot holds now, as in --pot-ml 4, "
            "or if they are volumes, write the unit in the header, as in water (mL)."
        )
    if not history.unit and (total := history.amounts[-1].sum()) > LARGEST_BARE_ML:
        raise history.table.error(
            f"its amounts have no unit, and as mL they make a pot of {total:,g} mL. "
            "Write the unit in each liquid's header, as in water (µL)."
        )
    return history.amounts


def drain_between(before_ml: Array, after_ml: Array, limits: MoveLimits) -> float | None:
    """The share drained by the move that leads from one row to the next; None if the pot was made afresh."""
    for ratio in sorted(limits.drain_ratios):
        steps = (after_ml - (1 - ratio) * before_ml) / limits.step_ml
        if steps.min() > -0.5 and np.abs(steps - steps.round()).max() * limits.step_ml < 2 * ROUNDING_ML:
            return ratio
    # Doses that were weighed, or made by eye, lie off the steps.
    least = 1 - float(np.min((after_ml + ROUNDING_ML)[before_ml > 0] / before_ml[before_ml > 0]))
    added_ml = after_ml.sum() - (1 - max(least, 0)) * before_ml.sum()
    fits = least <= max(limits.drain_ratios) and added_ml <= 1.1 * limits.max_add_ml
    return max(least, 0.0) if fits else None


def loss_per_s(
    liquids: tuple[str, ...], per_hour: Mapping[str, float], rig: Path | None
) -> Array | LossRates | None:
    """From the user's own rates, or from a scenario's liquids and gas."""
    keys = [*map(key, liquids)]
    if rig is None:
        require_liquids("--loss-per-hour", per_hour, liquids)
        shares = {key(name): share for name, share in per_hour.items()}
        return -np.log1p(-np.array([shares.get(name, 0.0) for name in keys])) / 3600 if shares else None
    from aromatwin.lab.rig.evaporation import loss_rates
    from aromatwin.lab.scenario.load import load_scenario

    scenario = load_scenario(str(rig))
    if sorted(theirs := [*map(key, scenario.liquids)]) != sorted(keys):
        raise UserError(
            f"--evaporation: {rig} has the liquids {', '.join(scenario.liquids)}, but the history has "
            f"{', '.join(liquids)}. Name them alike."
        )
    rates, there, back = loss_rates(scenario), [*map(keys.index, theirs)], [*map(theirs.index, keys)]
    return lambda pot_ml: rates(pot_ml[there])[back]


def require_liquids(
    option: str, names: Mapping[str, float] | tuple[str, ...], liquids: tuple[str, ...]
) -> None:
    for name in names:
        if key(name) not in map(key, liquids):
            raise UserError(f"{option}: {name} is none of the history's liquids, {', '.join(liquids)}.")


def _dated_by_logs(history: History) -> bool:
    """Logs may have been taken in any order; it is a table's own times that show how it was sorted."""
    features = history.features
    dates_s = [log.samples.clock.unix_s for log in features.logs] if features else []
    return bool(features and dates_s and features.time_s is not None and features.time_s.tolist() == dates_s)
