"""The fewest channels that will do: chosen by their information, and then tried in simulated runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from aromatwin.lab.planning.forecast import Forecast, Simulator, forecast_of
from aromatwin.lab.planning.information import Information
from aromatwin.lab.planning.variants import Rehearsal

ALLOWED_GROWTH = 1.5
"""Of the error over that of the whole array, unless the user says what error will do."""
ALLOWED_LOSS = 0.25
"""In the share of runs that end as they do with the whole array."""
MOST_OTHER_ERROR = 3.0
"""Runs that are over this many times worse than the noise allows owe it to the model, and so to the channels."""
MOST_CHANNELS = 32
TRIES = 3


@dataclass(frozen=True)
class Channels:
    keep: list[str]
    """The names of those that will do. All of them, if no fewer were shown to."""
    of: int
    forecast: Forecast | None
    """With only these. None if they are the whole array."""


def fewest_channels(
    rehearsal: Rehearsal,
    names: Sequence[str],
    information: Information,
    whole: Forecast,
    max_error: float | None,
    simulator: Simulator,
) -> Channels:
    """A linearised response knows no model error and no folds, so a set counts only once runs bear it out."""
    if whole.confusable or (whole.unique or 0) < 0.5:
        return Channels(list(names), len(names), None)
    error = whole.recipe_error.median if whole.recipe_error else 0.0
    growth = max_error / error if max_error and error else ALLOWED_GROWTH
    # Runs also have errors that no channel lessens, as those of the pumps. They leave room for more noise.
    least = information.error(range(len(names)))
    usual = min(max(error, least), MOST_OTHER_ERROR * least)
    allowed_variance = least**2 + (growth**2 - 1) * usual**2
    sets = information.best_sets(min(len(names) - 1, MOST_CHANNELS))
    sets = [chosen for chosen in sets if information.error(chosen) ** 2 <= allowed_variance]
    for _ in range(TRIES):
        if not (sets and simulator.has_time()):
            break
        keep = [names[channel] for channel in sets[0]]
        results = simulator.results(rehearsal.with_channels(keep), -(-whole.runs // 4))
        fewer = forecast_of(results, len(rehearsal.scenario.queue))
        if _will_do(fewer, whole, growth):
            return Channels(keep, len(names), fewer)
        sets = sets[max(min(len(keep), len(sets)) // 2, 1) :]  # Half as many again, or halfway to all.
    return Channels(list(names), len(names), None)


def _will_do(fewer: Forecast, whole: Forecast, growth: float) -> bool:
    """A few runs' errors can be small by luck, so their intervals must bear them out."""
    spreads = (fewer.recipe_error, whole.recipe_error), (fewer.interval_width, whole.interval_width)
    return (
        all(now and now.median <= growth * before.median for now, before in spreads if before)
        and fewer.share(whole.outcome) >= whole.share(whole.outcome) - ALLOWED_LOSS
        and (fewer.unique or 0) >= (whole.unique or 0) - ALLOWED_LOSS
        and not fewer.confusable
    )
