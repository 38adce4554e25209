import subprocess
import sys

import numpy as np
import pytest

from aromatwin.common import errors
from aromatwin.common.errors import UserError
from aromatwin.devices.interfaces import Task
from aromatwin.lab.rig.estimates import estimates
from aromatwin.lab.rig.evaporation import loss_rates, worst_loss_ml_per_s
from aromatwin.lab.rig.liquids import vapour_model
from aromatwin.lab.rig.twin import build_twin
from aromatwin.lab.scenario.load import as_document, load_scenario, parse_scenario
from support.bench import ask, make_twin, record, switch_on


def with_liquid(entry, **substances):
    return load_scenario("ternary", {"liquids.octanol": entry, "substances": substances})


def pressures_pa(scenario):
    return vapour_model(scenario).pressures_pa({"octanol": 1}, 25)


@pytest.mark.parametrize(
    "entry", ["Ethanol", " ethyl  alcohol", "64-17-5", {"cas": "64-17-5"}, {"name": "EtOH"}]
)
def test_a_built_in_liquid_goes_by_any_of_its_names(entry):
    assert pressures_pa(with_liquid(entry))["ethanol"] == pytest.approx(7885, abs=1)


def test_the_shipped_scenarios_never_load_thermo():
    script = (
        "import sys; from aromatwin.lab.rig.twin import build_twin;"
        "from aromatwin.lab.rig.estimates import estimates;"
        "from aromatwin.lab.scenario.load import load_scenario;"
        "[build_twin(load_scenario(name)) for name in ('ternary', 'mirin', 'ponzu')];"
        "assert 'thermo' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_own_values_need_no_look_up_and_survive_saving():
    scenario = with_liquid({"mix": {"rose": 1}}, rose={"psat_pa": 21, "molar_volume_ml": 180})
    assert pressures_pa(scenario)["rose"] == pytest.approx(21)
    assert estimates(scenario) == [
        "rose: it is taken to mix ideally; set activity_coefficient to use your own value."
    ]
    assert parse_scenario(as_document(scenario), "saved") == scenario


def test_a_note_keeps_the_users_spelling():
    scenario = with_liquid(
        {"vapours": {"MyVapour": 0.5}}, **{"DMS stock": {"psat_pa": 21, "molar_volume_ml": 180}}
    )
    first, second = estimates(scenario)
    assert "(MyVapour 0.5)" in first
    assert second.startswith("DMS stock: ")


def test_a_stock_gives_the_vapour_of_the_same_blend_mixed_in_the_pot():
    stock = with_liquid({"mix": {"base": 50, "methanol": 50}}, base={"mix": {"1-octanol": 0.2, "ipa": 0.8}})
    mixed = vapour_model(load_scenario("ternary")).pressures_pa(
        {"octanol": 0.1, "ipa": 0.4, "methanol": 0.5}, 25
    )
    assert pressures_pa(stock) == pytest.approx(mixed)


def test_a_stock_loses_its_solvent_first():
    twin = switch_on(build_twin(with_liquid({"mix": {"1-octanol": 0.1, "ethanol": 0.9}})), {"octanol": 4})
    twin.clock.sleep(86_400)
    assert twin.pot_ml["octanol"] == pytest.approx(0.4, abs=0.02)


def test_the_seasonings_are_labelled_as_estimates_and_the_target_is_the_sample():
    assert estimates(load_scenario("ternary")) == []
    sentences = estimates(load_scenario("ponzu"))
    assert [sentence.split(":")[0] for sentence in sentences] == ["sake", "fish_sauce", "ponzu"]
    assert all("estimate" in sentence for sentence in sentences)
    assert len(estimates(load_scenario("ponzu", {"liquids.sake.measured": True}))) == 2
    twin = switch_on(make_twin(scenario="ponzu"), {"water": 4})
    ask(twin, Task.PRESENT_TARGET, volume_ml=4)
    record(twin)
    assert twin.truth().readings[0].composition["ponzu"] == 1


def test_thermos_guesses_are_labelled_until_the_user_gives_a_value():
    pytest.importorskip("thermo")
    assert "vapour pressure (170 Pa) is only thermo's guess" in estimates(with_liquid("linalool"))[0]
    assert "extrapolated" in estimates(with_liquid("hexyl acetate"))[0]
    assert estimates(with_liquid("hexanal")) == []
    assert any("UNIFAC lacks" in sentence for sentence in estimates(with_liquid("vanillin", water="water")))
    mended = with_liquid({"mix": {"linalool": 1}}, own={"cas": "78-70-6", "psat_pa": 21})
    assert pressures_pa(mended)["linalool"] == pytest.approx(21)
    assert not any("vapour pressure" in sentence for sentence in estimates(mended))


def test_a_liquid_from_thermo_boils_where_it_should():
    pytest.importorskip("thermo")
    model = vapour_model(with_liquid("ethyl acetate"))
    assert model.pressures_pa({"octanol": 1}, 77.1)["ethyl acetate"] == pytest.approx(101_325, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"liquids.ipa": {"mix": {"methanol": 0.5}}}, "sum to 0.5"),
        ({"liquids.ipa": {"mix": {"water": 1}, "psat_pa": 3}}, "give one of"),
        ({"liquids.ipa": {"vapors": {"water": 1}}}, "write vapours"),
        ({"liquids.ipa": {"vapours": {"water": 3040}}}, "liquids.ipa.vapours.water"),
        ({"liquids.ipa": 5}, "liquids.ipa = 5"),
        ({"liquids.ipa": {"mix": {"a": 1}}, "substances.a.mix.ipa": 1}, "contain each other"),
        (
            {"substances": {key: {"name": "water", "psat_pa": pa} for key, pa in (("a", 1), ("b", 2))}},
            "other values",
        ),
        ({"substances": {f"m{n}": {"mix": {f"m{n + 1}": 1}} for n in range(2000)}}, "16 mixes deep"),
        ({"twin.rate_hz": 1000, "protocol.sample_s": 3600}, "Lower twin.rate_hz"),
        ({"target": {"sample": "mirin"}}, r"\[substances\]"),
    ],
)
def test_a_mistaken_entry_is_named(changes, message):
    with pytest.raises(UserError, match=message):
        make_twin(changes)


def test_an_unknown_liquid_says_what_to_do(monkeypatch):
    pytest.importorskip("thermo")
    with pytest.raises(UserError, match="liquids.octanol: 'sake' is not a substance.*vapours"):
        vapour_model(with_liquid("sake"))
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(UserError, match="not built in.*pip install"):
        vapour_model(with_liquid("limonene"))


def test_the_believed_loss_comes_from_the_pot_table_and_never_from_the_twin():
    pot_ml = np.array([0.8, 0.8, 2.4])
    rates = loss_rates(load_scenario("ternary", {"pot.saturation": 0.5, "twin.saturation": 0.1}))
    assert rates(pot_ml) * pot_ml * 480_000 == pytest.approx([0.01, 5.0, 42.3], abs=0.1)
    assert np.isfinite([rates(np.zeros(3)), rates(np.array([1.0, 0, 0]))]).all()
    given = loss_rates(load_scenario("ternary", {"pot.loss_per_s": {"ipa": 1e-5}}))
    assert given(pot_ml).tolist() == [0, 1e-5, 0]


@pytest.mark.parametrize("liquids", [("1-octanol", "ipa", "methanol"), ("water", "ethanol", "ipa")])
def test_no_blend_evaporates_faster_than_the_worst_loss(liquids):
    named = {"liquids": dict(zip(("octanol", "ipa", "methanol"), liquids, strict=True))}
    scenario = load_scenario("ternary", named | {"pot.saturation": 1, "protocol.bath_c": 27})
    blends_ml = np.random.default_rng(0).dirichlet([0.3] * 3, 300)
    fastest = max(loss_rates(scenario)(pot_ml) @ pot_ml for pot_ml in blends_ml)
    assert fastest <= worst_loss_ml_per_s(load_scenario("ternary", named)) <= 1.15 * fastest


@pytest.mark.parametrize("name", ["PG", "MCT", "vinegar", "orange oil", "aldehyde C-14"])
def test_a_name_that_thermo_would_mistake_is_refused(name):
    with pytest.raises(UserError, match="thermo would take for"):
        vapour_model(with_liquid(name))


def test_another_name_and_a_second_phase_are_said():
    assert "'limonene' is taken to be dipentene (CAS 138-86-3)." in estimates(with_liquid("limonene"))
    watery = load_scenario(
        "ternary", {"liquids.ipa": "water", "target.blend": {"octanol": 0.01, "ipa": 0.99}}
    )
    assert estimates(watery)[0].startswith("1-octanol: by UNIFAC it does not all dissolve")
