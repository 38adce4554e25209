"""What a scenario will give, by its twin."""

import math
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from aromatwin.common.errors import UserError
from aromatwin.control.strategies.threads import on_one_thread
from aromatwin.lab.planning.answer import Answer, Pair
from aromatwin.lab.planning.channels import fewest_channels
from aromatwin.lab.planning.forecast import Simulator, forecast_of
from aromatwin.lab.planning.information import Information
from aromatwin.lab.planning.response import Response
from aromatwin.lab.planning.shelf import Target, choose_liquids
from aromatwin.lab.planning.variants import Rehearsal, rehearsal_of
from aromatwin.lab.rig.estimates import estimates
from aromatwin.lab.scenario.load import read_calibration
from aromatwin.lab.scenario.model import Scenario
from aromatwin.recordings.phrases import listed

CPU_S = 14.0
"""No run is begun that would end later than this, so that even a slow machine answers within 20 s."""
MOST_BLENDS = 8
"""At which the response is linearised."""
MOST_SLOPES = 640
"""Targets x liquids, in choosing from a shelf."""
SWAP = 0.1
"""Two liquids are confusable if swapping this share of the pot would go unseen, as in a run's own result."""


@on_one_thread
def plan(
    scenario: Scenario, *, load: int | None = None, max_error: float | None = None, runs: int | None = None
) -> Answer:
    """Ask the twin what a scenario will give. It never opens a device, whatever `[devices]` says.

    Args:
        scenario: As `load_scenario` gives it.
        load: Take `[liquids]` as a shelf, and choose at most this many of them for the targets.
        max_error: The recipe error that will do, in volume fractions, for choosing channels. By default it is
            1.5 times that of the whole array.
        runs: How many runs to simulate, with no limit on the time. By default 1 to 50, as fit in a few seconds.

    Returns:
        The answer. Its `result` is what `aromatwin plan --json` prints, and `print` gives the text.

    Raises:
        UserError: An argument is out of range, the twin cannot simulate the liquids, or `load` is given and
            the twin knows none of the targets.
    """
    _check(scenario, load, max_error, runs)
    simulator = Simulator(CPU_S if runs is None else math.inf)
    rehearsal = rehearsal_of(scenario)
    if load is not None:
        rehearsal = rehearsal.with_liquids(liquids_to_load(rehearsal, load))
    loaded, twin = rehearsal.scenario, scenario.twin

    response, liquids = Response(loaded), list(loaded.liquids)
    blends = [blend for number in range(MOST_BLENDS) for blend in rehearsal.blends(number).values()]
    distinct = [blend for place, blend in enumerate(blends) if blend not in blends[:place]][:MOST_BLENDS]
    nearest = [
        Target(response, response.blend(blend)).nearest(range(len(liquids))).blend for blend in distinct
    ]
    free = [name for name in liquids if name not in (loaded.search.held or {})]
    information = Information(response, nearest, [liquids.index(name) for name in free])

    results = simulator.results(rehearsal, runs)
    whole = forecast_of(results, len(loaded.queue))
    pairs = [
        Pair((free[one], free[other]), float(information.least_swaps[one, other]))
        for one, other in combinations(range(len(free)), 2)
    ]
    pairs.sort(key=lambda pair: -pair.least_swap)
    channels = None
    if twin.calibration or twin.array_seed is not None:
        channels = fewest_channels(rehearsal, response.channels, information, whole, max_error, simulator)
    return Answer(
        liquids=liquids,
        left_out=[name for name in scenario.liquids if name not in liquids],
        calibrated=twin.calibration is not None,
        forecast=whole,
        targets={
            name: forecast_of([result.targets[name] for result in results]) for name in results[0].targets
        },
        pairs=pairs,
        confusable=[
            pair.liquids for pair in pairs if pair.liquids in whole.confusable or pair.least_swap > SWAP
        ],
        max_error=max_error,
        channels=channels,
        notes=list(_notes(scenario, rehearsal, simulator)),
    )


def liquids_to_load(rehearsal: Rehearsal, most: int) -> list[str]:
    """At most this many of the scenario's liquids, in its order."""
    scenario = rehearsal.scenario
    shelf = list(scenario.liquids)
    if not (blends := [target.blend for target in scenario.queue.values() if target.blend]):
        raise UserError(
            "To choose liquids, the twin must know what a target is. "
            "Give it as a blend, or describe the sample under the same name in [substances]."
        )
    if len(blends) * len(shelf) > MOST_SLOPES:
        raise UserError(
            f"{len(blends)} targets and {len(shelf)} liquids are too many to choose for at once: "
            f"the limit is {MOST_SLOPES:,} for their product. Plan for a part of the queue."
        )
    response = Response(scenario)
    targets = [Target(response, response.blend(blend)) for blend in blends]
    held = tuple(shelf.index(name) for name in scenario.search.held or ())
    return [shelf[liquid] for liquid in choose_liquids(targets, len(shelf), most, held)]


def _check(scenario: Scenario, load: int | None, max_error: float | None, runs: int | None) -> None:
    if load is not None and load < (fewest := 2 + len(scenario.search.held or ())):
        held = ", and those of search.held" * (fewest > 2)
        raise UserError(
            f"load is {load}, and must be at least {fewest}: a run needs two liquids to vary{held}."
        )
    if max_error is not None and not 0 < max_error < 1:
        raise UserError(f"max_error is {max_error:g}. Give a volume fraction between 0 and 1, such as 0.02.")
    if runs is not None and runs < 1:
        raise UserError(f"runs is {runs}, and must be at least 1.")


def _notes(scenario: Scenario, rehearsal: Rehearsal, simulator: Simulator) -> Iterator[str]:
    twin, simulated = scenario.twin, rehearsal.simulated_targets
    if twin.calibration:
        calibration = read_calibration(Path(twin.calibration))
        if calibration.verdict == "caution":
            yield "The calibration's verdict was caution, so all of this is only a rough guide. Its page says why."
        yield from (f"Not determined by the calibration: {line}" for line in calibration.undetermined)
    if scenario.search.strategy != "signal":
        yield "The paper's strategies never give a verdict, however many moves they have. The strategy signal does."
    if rehearsal.unknown:
        which = "the target" if scenario.target else listed(rehearsal.unknown)
        yield (
            f"The twin does not know {which}, so random blends of the liquids stand in. This cannot show whether "
            "the liquids can make it: for that, describe it in [substances] and name it as the sample."
        )
    if scenario.search.readings_from and not rehearsal.scenario.search.readings_from:
        yield "The twin cannot use search.readings_from here, and starts from nothing. The run may be quicker."
    if len(simulated) < len(scenario.queue):
        yield f"The first {len(simulated)} targets were simulated. The totals are for all {len(scenario.queue)}."
    if simulator.cut_short:
        yield "Time ran out, so fewer runs or sets of channels were tried than usual. Give --runs to lift the limit."
    yield from estimates(rehearsal.run(0))
