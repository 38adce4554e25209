"""Whole runs on the twin in which the readings mislead, and the wrong thing could get the blame."""

import numpy as np
import pytest

from aromatwin.lab import simulate
from aromatwin.lab.scenario.load import parse_scenario

ALCOHOLS = "1-octanol", "2-propanol", "methanol"
SOLVENTS = (
    *ALCOHOLS, "ethanol", "1-butanol", "butyl acetate", "2-pentanone", "1-hexanol", "ethyl butyrate", "anisole",
    "2-heptanone", "1-propanol", "cyclohexanone", "ethyl acetate", "2-butanone", "1-pentanol", "hexanal", "toluene",
    "isoamyl acetate", "2-butanol",
)  # fmt: skip


def result_of(substances, seed, **fault):
    """A random target, from a first pot that is three fifths the last liquid."""
    count = len(substances)
    names = [f"liquid{number}" for number in range(count)]
    shares = np.random.default_rng([seed, count]).dirichlet(np.ones(count)).tolist()
    document = {
        "seed": seed,
        "liquids": dict(zip(names, substances, strict=True)),
        "pot": {"start_ml": dict.fromkeys(names, 1.6 / (count - 1)) | {names[-1]: 2.4}},
        "target": {"blend": dict(zip(names, shares, strict=True))},
        "search": {"max_cycles": max(30, 3 * count)},
        "twin": {"nonlinearity": 1, "faults": [fault] if fault else []},
    }
    return simulate(parse_scenario(document, "test")).result


@pytest.mark.parametrize(("seed", "reading"), [(378, 3), (120_028, 6), (120_084, 4)])
def test_a_blocked_tube_is_named_although_the_search_has_given_its_liquid_up(seed, reading):
    result = result_of(ALCOHOLS, seed, kind="blocked_tube", device="liquid0", reading=reading)
    assert (result["outcome"], "liquid0" in result["reason"]) == ("fault", True)


@pytest.mark.parametrize("seed", [23, 59])
def test_a_bubble_that_has_passed_is_no_blocked_tube(seed):
    assert result_of(ALCOHOLS, seed, kind="bubble", reading=6)["outcome"] == "matched"


def test_a_model_that_is_lost_among_two_phases_does_not_blame_the_liquids():
    assert result_of(("water", *ALCOHOLS), 385)["outcome"] == "matched"


@pytest.mark.parametrize(("count", "seed"), [(12, 120_075), (20, 123)])
def test_the_models_own_error_among_many_liquids_is_blamed_on_no_pump_and_no_liquid(count, seed):
    assert result_of(SOLVENTS[:count], seed)["outcome"] == "matched"
