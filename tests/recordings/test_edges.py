import numpy as np
import pytest

from aromatwin.recordings import Sniff
from aromatwin.recordings.damage import stray_samples
from aromatwin.recordings.edges import edges_from_flag, white_noise
from aromatwin.recordings.exposures import find_exposures, sharpened
from support.peaks import peaks

TURNS_S = [5.03, 15.03, 25.03, 35.03]


def edges_from_signal(time_s, signal, rising=None):
    return find_exposures(time_s, signal, Sniff(), rising)


def array(rate_hz=20, gains=(1, 2, 0.5), noise=0.001, **shape):
    time_s = np.arange(0, 44, 1 / rate_hz)
    response, sampling = peaks(time_s, 5.03, **shape)
    rng = np.random.default_rng(0)
    return (
        time_s,
        7 + np.outer(response, gains) + noise * rng.standard_normal((len(time_s), len(gains))),
        sampling,
    )


@pytest.mark.parametrize(("rate_hz", "within_s"), [(1, 0.6), (2, 0.2), (10, 0.03), (100, 0.02), (1000, 0.02)])
@pytest.mark.parametrize("sign", [1, -1])
def test_turns_are_found_at_any_rate_rising_or_falling(rate_hz, within_s, sign):
    time_s, signal, _ = array(rate_hz)
    for rising in (None, sign > 0):
        assert edges_from_signal(time_s, sign * signal, rising=rising) == pytest.approx(TURNS_S, abs=within_s)


@pytest.mark.parametrize("film_s", [0.1, 0.5, 8, 40])
def test_quick_and_slow_films(film_s):
    time_s, signal, _ = array(film_s=film_s, noise=0.0002)
    assert edges_from_signal(time_s, signal) == pytest.approx(TURNS_S, abs=0.06)


@pytest.mark.parametrize("jump", [-0.03, -0.01, 0.003, 0.01, 0.03])
def test_a_jump_as_the_valve_turns_does_not_move_the_turn(jump):
    time_s, signal, _ = array(noise=0.0003)
    signal += jump * np.outer(time_s > TURNS_S[2], (1, 2, 0.5))
    assert edges_from_signal(time_s, signal) == pytest.approx(TURNS_S, abs=0.035)


def test_dead_noisy_and_contrary_channels_drift_and_a_spike_do_not_move_the_turns():
    time_s, signal, _ = array(gains=(1, 2, -3, 0, 0, 0))
    signal += 0.002 * time_s[:, None]
    signal[:, 3], signal[:, 4] = np.nan, 4.0
    signal[:, 5] += 50 * np.random.default_rng(1).standard_normal(len(time_s))
    signal[200, :3] += 5
    assert edges_from_signal(time_s, signal, rising=True) == pytest.approx(TURNS_S, abs=0.05)


def test_a_peak_already_under_way_is_left_out():
    time_s, signal, sampling = (values[200:] for values in array())
    assert edges_from_signal(time_s, signal, rising=True) == pytest.approx(TURNS_S[2:], abs=0.03)
    assert edges_from_flag(time_s, sampling) == pytest.approx([25.05, 35.05])


def test_flagged_turns_are_placed_between_the_rows():
    time_s, signal, sampling = array(rate_hz=5, noise=0.0002)
    flagged_s = edges_from_flag(time_s, sampling)
    assert flagged_s == pytest.approx([5.2, 15.2, 25.2, 35.2])
    assert sharpened(time_s, signal, flagged_s) == pytest.approx(TURNS_S, abs=0.03)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("rows", [0, 3, 880])
def test_no_cycle_gives_no_turns(noise, rows):
    time_s, signal, _ = array(gains=(0, 0), noise=noise)
    assert edges_from_signal(time_s[:rows], signal[:rows]) == ()


def test_noise_is_measured_through_the_peaks():
    assert white_noise(array(rate_hz=100, noise=0.01)[1]) == pytest.approx([0.01] * 3, rel=0.08)


@pytest.mark.parametrize(("shrink", "wander"), [(0.6, 0), (1, 0.4), (0.8, 0.1)])
@pytest.mark.parametrize("sign", [1, -1])
def test_five_exposures_that_shrink_on_a_wandering_baseline(shrink, wander, sign):
    time_s, starts_s = np.arange(0, 480, 1.0), 20 + 90 * np.arange(5)
    since_s = np.clip(time_s[:, None, None] - starts_s[:, None] - [0, 30], 0, None)
    signal = -np.expm1(-since_s / 6) @ [1, -1] @ shrink ** np.arange(5) + wander * np.sin(time_s / 50)
    noise = np.random.default_rng(0).normal(0, 0.003, (480, 2))
    found_s = find_exposures(time_s, sign * np.outer(signal, [1, 2]) + noise, None)
    assert found_s == pytest.approx((starts_s[:, None] + [0, 30]).ravel(), abs=0.5)


def test_a_random_walk_seldom_passes_for_exposures():
    walks = np.random.default_rng(0).normal(size=(60, 600, 1)).cumsum(axis=1)
    assert sum(bool(find_exposures(np.arange(600.0), walk, None)) for walk in walks) <= 1


def test_a_slow_sensor_of_a_dozen_levels_beside_channels_that_only_flicker():
    time_s, turns_s = np.arange(0, 335, 0.25), (3 + 66 * np.arange(5)[:, None] + [0, 39]).ravel()
    since_s = np.clip(time_s[:, None, None] - turns_s, 0, None)
    response = -np.expm1(-since_s / np.array([[6], [20]])) @ (-1.0) ** np.arange(10)
    flicker = np.random.default_rng(0).normal(0, 0.003, (len(time_s), 1)) + np.array([2.57, 1.69, 0.73])
    signal = np.hstack([0.1 + 0.13 * response, flicker]).round(2)
    assert find_exposures(time_s, signal, None) == pytest.approx(turns_s, abs=3)
    assert not stray_samples(signal).any()
