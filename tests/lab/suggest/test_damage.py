"""A damaged or respelt log gives the clean one's recipe, or a message that names the cause."""

import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from aromatwin.common.errors import UserError
from aromatwin.control import MoveLimits
from aromatwin.lab.suggest.advice import advise
from support.logs import EDGES_S, save_log

RECIPE = np.array([0.2, 0.5, 0.3])
RNG = np.random.default_rng(0)
BLENDS = np.vstack([np.eye(3) * 0.7 + 0.1, RNG.dirichlet([3, 3, 3], 4)])
GAINS, LAGS_S = RNG.uniform(1, 10, (3, 5)), RNG.uniform(1, 6, 5)
TIME_S = np.arange(440) / 10
NAMES = [f"ch{number} (mV)" for number in range(1, 6)]


def signal_of(shares, edges_s, rng):
    since_s = np.clip(TIME_S[:, None, None] - edges_s, 0, None)
    response = -np.expm1(-since_s / LAGS_S[:, None]) @ (-1.0) ** np.arange(len(edges_s))
    return 50 + response * (shares @ GAINS) * rng.normal(1, 0.003, 5) + rng.normal(0, 0.003, (440, 5))


@pytest.fixture(scope="module", params=[EDGES_S, np.zeros(1)], ids=["peaks", "levels"])
def lab(request, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("logs"), np.random.default_rng(1)
    for number, shares in enumerate(BLENDS):
        save_log(
            folder / f"{number}.csv",
            ",".join(["t", *NAMES]),
            TIME_S,
            *signal_of(shares, request.param, rng).T,
        )
    files = [f"{number}.csv" for number in range(len(BLENDS))]
    save_log(folder / "history.csv", "a (mL),b (mL),c (mL),recording", *4 * BLENDS.T, files)
    clean = signal_of(RECIPE, request.param, rng)

    def suggest(time_s=TIME_S, signal=clean, names=NAMES):
        save_log(folder / "target.csv", ",".join(["t", *names]), time_s, *signal.T)
        return advise(folder / "history.csv", MoveLimits(0.3, 1.5), folder / "target.csv")

    return suggest, clean, suggest()


def damaged(signal, kind, channel, row):
    signal, kept, names = signal.copy(), np.ones(440, bool), NAMES
    match kind:
        case "dead":
            signal[:, channel] = 0
        case "unplugged":
            signal[:, channel] = np.random.default_rng(row).normal(50, 0.02, 440)
        case "frozen":
            signal[row:, channel] = signal[row, channel]
        case "saturated":
            signal[:, channel] = np.minimum(signal[:, channel], np.quantile(signal[:, channel], 0.6))
        case "no value":
            signal[row : row + 1 + channel, channel] = -9999
        case "spike":
            signal[row, channel] *= 3
        case "gap":
            signal[row : row + 30, channel] = np.nan
        case "cut short":
            kept[row:] = False
        case "lost rows":
            kept[row : row + 10 * (1 + channel)] = False
        case "volts":
            signal, names = signal / 1000, [name.replace("mV", "V") for name in NAMES]
        case "volts, unsaid":
            signal, names = signal / 1000, [name.split()[0] for name in NAMES]
    return TIME_S[kept], signal[kept], names


CAUSES = {"cut short": "cut short", "lost rows": "lost", "volts, unsaid": "another unit"}
KINDS = [*CAUSES, "dead", "unplugged", "frozen", "saturated", "no value", "spike", "gap", "volts"]
NEAR_TURNS = [238, 240, 241, 245, 338, 340, 341, 345]


@settings(max_examples=30)
@example("lost rows", 2, 12)
@example("lost rows", 3, 64)
@example("unplugged", 1, 12)
@example("cut short", 0, 201)
@example("cut short", 0, 400)
@given(st.sampled_from(KINDS), st.integers(0, 4), st.integers(12, 430) | st.sampled_from(NEAR_TURNS))
def test_damage_leaves_the_recipe_as_it_was_or_is_refused_by_name(lab, kind, channel, row):
    suggest, clean, whole = lab
    try:
        advice = suggest(*damaged(clean, kind, channel, row))
    except UserError as refusal:
        assert re.search(CAUSES[kind], str(refusal))
        return
    assert list(advice.recipe.values()) == pytest.approx(RECIPE, abs=0.02)
    for name, (low, high) in advice.intervals.items():
        assert low <= whole.recipe[name] <= high
    if kind in ("dead", "unplugged", "no value", "spike"):
        assert any(f"channel ch{channel + 1}" in note for note in advice.notes)


@settings(max_examples=10)
@given(
    st.permutations(range(5)), st.sampled_from(["ch_{}", "CH {} [mV]", "Channel 0{}", "ch{}_mV", "sensor{}"])
)
def test_shuffling_or_respelling_channels_never_changes_a_recipe(lab, order, spelling):
    suggest, clean, whole = lab
    advice = suggest(TIME_S, clean[:, order], [spelling.format(channel + 1) for channel in order])
    assert advice.recipe == pytest.approx(whole.recipe, abs=1e-6)


def test_a_stray_value_at_a_turn_costs_one_channel_of_one_reading_and_not_all_the_curves(lab):
    suggest, clean, _ = lab
    advice = suggest(*damaged(clean, "no value", 0, 341))
    assert "only the four features" not in " ".join(advice.notes)
    assert list(advice.recipe.values()) == pytest.approx(RECIPE, abs=0.01)
