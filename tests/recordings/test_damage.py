import numpy as np
import pytest

from aromatwin.recordings.damage import faulty_channels
from aromatwin.recordings.recording import Recording, Sniff

TIME_S = np.arange(0, 42, 0.05)


def peaks(tau_s=2.0, noise=1e-3):
    steps = (
        sign * -np.expm1(-(TIME_S - edge_s).clip(0) / tau_s)
        for sign, edge_s in zip((1, -1, 1, -1), Sniff().edges_s, strict=True)
    )
    return sum(steps) + noise * np.random.default_rng(0).normal(size=len(TIME_S))


def faults_of(signal):
    return faulty_channels(Recording(TIME_S, np.column_stack([peaks(), signal]), ("a", "b"), Sniff().edges_s))


@pytest.mark.parametrize(
    "signal",
    [peaks(), -peaks(), peaks(0.1, noise=0), peaks(noise=0), np.round(300 * peaks(1, 3e-4)), 1e7 + peaks()],
    ids=["rising", "falling", "fast and noiseless", "noiseless", "whole numbers", "large offset"],
)
def test_a_live_channel_passes(signal):
    assert faults_of(signal) == ()


@pytest.mark.parametrize(
    "signal",
    [
        np.full(len(TIME_S), 0.4),
        np.where(TIME_S > 23, peaks()[460], peaks()),
        peaks().clip(max=0.8),
        np.round(300 * peaks(1, 3e-4)).clip(max=200),
        np.where(abs(TIME_S - 30) < 0.1, np.nan, peaks()),
        np.where(TIME_S < 1, np.nan, peaks()),
    ],
    ids=["frozen", "frozen part-way", "saturated", "saturated whole numbers", "gap", "early gap"],
)
def test_a_faulty_channel_is_found(signal):
    assert faults_of(signal) == (1,)


@pytest.mark.parametrize("rate_hz", [1, 2, 5, 20])
@pytest.mark.parametrize("counts", [30, 300, 3000])
def test_slow_rounded_sensors_of_any_speed_pass(rate_hz, counts):
    signal = np.column_stack([np.round(counts * peaks(tau_s, 1e-5)) for tau_s in np.geomspace(0.05, 30, 40)])
    every = 20 // rate_hz
    assert faulty_channels(Recording(TIME_S[::every], signal[::every], ("",) * 40, Sniff().edges_s)) == ()


def test_a_rounded_channel_that_freezes_on_its_plateau_is_found():
    signal = np.round(300 * peaks(1, 0))
    assert faults_of(np.where(TIME_S > 11.9, signal[238], signal)) == (1,)


@pytest.mark.parametrize("rate_hz", [4, 20])
@pytest.mark.parametrize("tau_s", [0.3, 3, 60])
def test_three_frozen_seconds_are_found_wherever_they_fall(rate_hz, tau_s):
    time_s, live = TIME_S[:: 20 // rate_hz], peaks(tau_s)[:: 20 // rate_hz]
    starts = np.flatnonzero(time_s < 39)[::3]
    signal = np.column_stack(
        [np.where((time_s > time_s[n]) & (time_s < max(time_s[n], 2) + 3), live[n], live) for n in starts]
    )
    found = faulty_channels(Recording(time_s, signal, ("",) * len(starts), Sniff().edges_s))
    assert len(found) == len(starts)


@pytest.mark.parametrize("held", [slice(41, None), slice(45, None), slice(None, -1), slice(None, -6)])
def test_a_channel_that_is_frozen_for_all_but_a_few_samples_is_found(held):
    signal = peaks()
    signal[held] = signal[held][0]
    assert faults_of(signal) == (1,)
