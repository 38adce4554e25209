import numpy as np
import pytest

from aromatwin.lab import load_scenario
from aromatwin.lab.planning.information import Information
from aromatwin.lab.planning.response import Response
from aromatwin.lab.planning.shelf import Target, choose_liquids
from aromatwin.lab.scenario.load import parse_scenario
from aromatwin.twin.calibration import Calibration, write_calibration

FIVE = {name: name for name in ("methanol", "ethanol", "ipa", "octanol", "water")}


def two_vapours(tmp_path, gains, **twin):
    """Two liquids of one vapour each, on straight and quick films that are read as steady levels."""
    film = {"baseline": 0.0, "power": 0.0, "noise_scale": 1.0, "trend": 0.0, "relax_s": 0.1, "ratio": 1.0}
    film |= {"bend": 0.0, "lag_s": 0.0, "uptake_s": {"a": 0.2, "b": 0.2}}
    channels = [film | {"name": f"s{n}", "gain": {"a": a, "b": b}} for n, (a, b) in enumerate(gains)]
    keys = {"channels": len(gains), "noise_uv": 0, "drift_per_h": 0, **twin}
    about = {"format": 1, "source": "", "undetermined": [], "unseen": [], "trend_s": 0}
    calibration = Calibration.model_validate(about | {"twin": keys, "channels": channels})
    write_calibration(calibration, tmp_path / "rig.toml")
    document = {
        "liquids": {"one": {"vapours": {"a": 1}}, "other": {"vapours": {"b": 1}}},
        "pot": {"start_ml": {"one": 2, "other": 2}},
        "target": {"blend": {"one": 0.5, "other": 0.5}},
        "protocol": {"exposures": 0},
        "twin": {"calibration": "rig.toml"},
    }
    return Information(Response(parse_scenario(document, "two", tmp_path)), [np.array([0.5, 0.5])], [0, 1])


@pytest.mark.parametrize("shared_noise", [0, 0.2])
def test_two_specific_channels_give_the_closed_form_whatever_gain_they_share(tmp_path, shared_noise):
    # ln(x / (1 - x)) has the noise of two channels, and a slope of 4 at x = 0.5.
    information = two_vapours(tmp_path, [(10, 0), (0, 3)], channel_noise=0.02, shared_noise=shared_noise)
    sd = 0.02 * np.sqrt(2) / 4
    assert information.least_swaps[0, 1] == pytest.approx(2 * sd, rel=0.02)
    assert information.error([0, 1]) == pytest.approx(sd * np.sqrt(2) * np.sqrt(1.5), rel=0.02)


def test_the_best_two_channels_are_those_that_differ_and_not_the_strongest(tmp_path):
    gains = [(50, 50), (1, 0.1), (40, 41), (0.1, 1), (30, 20)]
    assert two_vapours(tmp_path, gains, shared_noise=0.1).best_sets(2)[1] == [1, 3]


def test_channels_that_answer_alike_to_both_show_no_swap(tmp_path):
    assert two_vapours(tmp_path, [(5, 5), (2, 2)]).least_swaps[0, 1] == 1


@pytest.mark.parametrize("transducer", ["mss", "metal_oxide", "qcm"])
def test_a_signal_depends_on_no_reading_before_it(transducer):
    response = Response(
        load_scenario("demo", {"twin.transducer": transducer, "twin.humidity.rise_pct_per_h": 5})
    )
    first = response.signal(blend := np.array([0.2, 0.3, 0.5]))
    response.signal(np.array([1.0, 0, 0]))
    assert response.signal(blend) == pytest.approx(first, rel=1e-9)


def chosen(blends, most, required=()):
    response = Response(load_scenario("demo", {"liquids": FIVE, "twin.nonlinearity": 1}))
    targets = [Target(response, response.blend(blend)) for blend in blends]
    return [response.names[liquid] for liquid in choose_liquids(targets, 5, most, required)]


@pytest.mark.parametrize("combinations", [0, 3000])
def test_a_shelf_gives_the_liquids_of_the_targets_and_no_more(monkeypatch, combinations):
    monkeypatch.setattr("aromatwin.lab.planning.shelf.MOST_COMBINATIONS", combinations)
    blends = [{"ethanol": 0.7, "water": 0.3}, {"ethanol": 0.9, "ipa": 0.1}]
    assert chosen(blends, 3) == chosen(blends, 4) == ["ethanol", "ipa", "water"]


def test_with_too_few_pumps_more_targets_are_made_exactly():
    blends = [
        {"methanol": 0.5, "octanol": 0.5},
        {"ethanol": 0.7, "water": 0.3},
        {"ethanol": 0.2, "water": 0.8},
    ]
    assert chosen(blends, 2) == ["ethanol", "water"]


def test_a_held_liquid_is_always_loaded():
    assert chosen([{"ethanol": 0.7, "water": 0.3}], 3, required=(0,)) == ["methanol", "ethanol", "water"]


def test_a_premix_is_made_from_its_ingredients():
    changes = {"substances.base.mix": {"ipa": 0.75, "methanol": 0.25}}
    response = Response(load_scenario("demo", changes))
    nearest = Target(response, response.blend({"base": 1})).nearest(range(3))
    assert nearest.blend == pytest.approx([0, 0.75, 0.25, 0], abs=0.002)


def test_the_headspace_has_settled_under_the_carrier():
    def height(saturation):
        response = Response(load_scenario("demo", {"twin.saturation": saturation}))
        return np.ptp(response.signal(np.array([0.2, 0.3, 0.5])), axis=1)

    assert height(0.1) == pytest.approx(height(0.4) / 4, rel=0.03)
