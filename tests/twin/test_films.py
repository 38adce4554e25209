import numpy as np
import pytest
from scipy.integrate import solve_ivp

from aromatwin.chemistry.substances import BUILT_IN
from aromatwin.twin.array import Drift, SensorArray, SensorNoise, draw_array
from aromatwin.twin.chip import Chip
from aromatwin.twin.films import Films

STEP_TIMES_S = [0.5, 10, 20, 20.5, 30, 30.5, 40]
STEP_RESPONSES = {
    (2, 8, 3): [0.649499, 1.739307, -0.520580, 0.156518, 1.583293, 0.902396, -0.565325],
    (8, 2, 3): [0.167662, 0.900006, 0.072602, 0.235148, 0.919559, 0.757487, 0.078195],
    (5, 5, 2): [0.185646, 1.135335, -0.080388, 0.102320, 1.092782, 0.909119, -0.090434],
    (3, 10, 1): [0.153518, 0.964326, 0.034401, 0.182638, 0.965553, 0.817323, 0.034445],
}


def one_channel(gains, uptakes_s, relax_s, ratio, lag_s=0.0, bend=0.0):
    return Films(*(np.array([value], float) for value in (gains, uptakes_s, relax_s, ratio, bend, lag_s)))


def two_peaks(films, levels):
    """The signal every 0.5 s, for valve turns at 0, 10, 20 and 30 s."""
    chip = Chip(SensorArray(("a",), films, np.zeros(1), np.ones(1)), SensorNoise(0, 0, 0, 0, 0), 2, seed=0)
    segments = []
    for turn in range(4):
        chip.expose(np.array(levels) * (turn % 2 == 0), 10.0 * turn)
        segments.append(chip.segment)
    return chip.sample(segments, np.arange(81) / 2, np.zeros((81, 1)))[:, 0]


@pytest.mark.parametrize(("constants", "expected"), STEP_RESPONSES.items())
def test_the_response_matches_the_closed_form_table(constants, expected):
    uptake_s, relax_s, ratio = constants
    signal = two_peaks(one_channel([1], [uptake_s], relax_s, ratio), [1.0])
    assert signal[[int(2 * t) for t in STEP_TIMES_S]] == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(
    ("uptakes_s", "relax_s", "lag_s"), [([0.7, 25], 9, 0.3), ([2, 2], 2, 2), ([0.3, 9], 9, 0.3)]
)
def test_a_mixture_behind_a_lagging_line_matches_the_integrated_equations(uptakes_s, relax_s, lag_s):
    gains, levels, ratio = np.array([3.0, -1.2]), np.array([0.3, 0.5]), 4

    def slopes(_, state, valve):
        line, uptake, stress = state[0], state[1:3], state[3]
        sorption = (gains * levels * line - uptake) / uptakes_s
        return [(valve - line) / lag_s, *sorption, ratio * sorption.sum() + (uptake.sum() - stress) / relax_s]

    state, expected = np.zeros(4), [0.0]
    for valve in (1, 0, 1, 0):
        path = solve_ivp(
            slopes, (0, 10), state, t_eval=np.arange(1, 21) / 2, args=(valve,), rtol=1e-9, atol=1e-11
        ).y
        state, expected = path[:, -1], [*expected, *path[3]]
    assert two_peaks(one_channel(gains, uptakes_s, relax_s, ratio, lag_s), levels) == pytest.approx(
        expected, abs=1e-4
    )


def test_vapours_compete_for_a_saturating_film_as_langmuir_has_it():
    films = one_channel([2, 6], [1, 1], 5, 2, bend=0.5)
    assert films.steady_states(np.array([0.5, 0.5])).sum() == pytest.approx((1 + 3) / (1 + 0.5 * 4))


def test_a_swelling_film_bends_upwards():
    films = one_channel([2], [1], 5, 2, bend=-0.25)
    assert films.steady_states(np.array([1.0])).sum() == pytest.approx(2 * 1.5)


def test_a_vapour_keeps_its_gains_whatever_else_is_in_the_scenario():
    small, large = draw_array(3, 4, BUILT_IN[1:2], 0.6, 1, 0.3), draw_array(3, 12, BUILT_IN, 0.6, 1, 0.3)
    assert small.films.gain[:, 0] == pytest.approx(large.films.gain[:4, 1])
    assert small.films.bend == pytest.approx(large.films.bend[:4])


def test_octanol_is_three_to_ten_times_slower_than_methanol():
    uptake_s = draw_array(0, 200, BUILT_IN, 0.6, 0, 0.3).films.uptake_s
    low, high = np.percentile(uptake_s[:, 3] / uptake_s[:, 0], [15, 85])
    assert 3 < low < high < 10


def test_drift_has_the_stated_rate_and_stays_bounded():
    drifts = [Drift(seed, "gain", 12) for seed in range(150)]
    assert np.sqrt(np.mean([drift.at(360.0) ** 2 for drift in drifts])) == pytest.approx(0.1, rel=0.1)
    assert max(np.abs(drift.at(3.6e7)).max() for drift in drifts) < 60
