"""What is only guessed or estimated about a scenario's liquids."""

import math

from aromatwin.common.errors import UserError
from aromatwin.lab.rig.liquids import stock_of
from aromatwin.lab.rig.twin import calibration_of
from aromatwin.lab.scenario.model import Scenario


def estimates(scenario: Scenario) -> list[str]:
    """A sentence for each value that is only guessed or estimated. Show them with any result."""
    try:
        stock = stock_of(scenario.liquids, scenario.substances)
    except UserError:
        # A real rig with its own loss rates runs on liquids of which nothing is known, and so nothing guessed.
        return []
    # A substance that the user describes is known by its key in lower case.
    typed = {key.lower(): key for key in scenario.liquids | scenario.substances}
    guessed = []
    if scenario.twin.calibration:
        known = calibration_of(scenario, stock.shelf).vapours
        guessed = [vapour.name for vapour in stock.shelf.vapours if vapour.name not in known]
    unseen = [
        f"{typed.get(name, name)}: the calibration never met it, so the sensor's response is made up."
        for name in guessed
    ]
    targets = (target.blend for target in scenario.queue.values())
    blends = filter(None, [scenario.pot.start_ml, *targets, *scenario.search.known_blends])
    splits = (stock.shelf.phases_ml(blend, scenario.protocol.bath_c) for blend in blends)
    separate = [
        f"{typed.get(name, name)}: by UNIFAC it does not all dissolve. The blend splits in two, "
        "and its vapour hardly tells how much there is of each phase."
        for name in dict.fromkeys(_least_soluble(*phases) for phases in splits if len(phases) > 1)
    ]
    return [*separate, *stock.estimates, *unseen]


def _least_soluble(one_ml: dict[str, float], other_ml: dict[str, float]) -> str:
    """The substance whose concentration differs most between two phases."""
    sizes = sum(one_ml.values()) / sum(other_ml.values())
    return max(
        one_ml.keys() & other_ml, key=lambda name: abs(math.log(one_ml[name] / other_ml[name] / sizes))
    )
