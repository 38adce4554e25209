import re

import pytest

from aromatwin.control import events as ev
from aromatwin.control.requests import mixture
from aromatwin.devices.interfaces import Task
from aromatwin.lab.runs.drive import resume_run, start_run
from aromatwin.lab.runs.record import read_run
from aromatwin.lab.runs.simulate import on_twin, simulate
from aromatwin.lab.scenario.load import load_scenario

MANUAL, TWIN = {"driver": "manual"}, {"driver": "twin"}
DEVICES = {"pumps": dict.fromkeys(["octanol", "ipa", "methanol"], MANUAL), "drain": MANUAL} | dict.fromkeys(
    ["carrier", "purge", "stirrer", "sensor"], TWIN
)
SCENARIO = {"devices": DEVICES, "search.strategy": "random", "search.max_cycles": 2, "twin.rate_hz": 5}


@pytest.fixture
def person(monkeypatch):
    """Everything said to them. They type `slips[liquid]` for its first dose, and otherwise press Enter."""

    class Person:
        def __init__(self):
            self.heard, self.slips = [], {}

        def ask(self, request):
            self.heard.append(request.text)
            usual_ml = request.volume_ml if request.usual_ml is None else request.usual_ml
            return self.slips.pop(request.liquid, usual_ml) if request.task == Task.DOSE else usual_ml

    person = Person()
    monkeypatch.setattr("aromatwin.devices.drivers.console.ConsoleOperator.ask", person.ask)
    monkeypatch.setattr("aromatwin.devices.drivers.console.ConsoleOperator.tell", person.heard.append)
    return person


def test_amending_a_slip_gives_the_blends_of_the_same_moves_without_it(aromatwin, person, tmp_path):
    person.slips["ipa"] = 0.6
    slipped = start_run(load_scenario("ternary", SCENARIO), tmp_path)
    result = aromatwin("amend", tmp_path, 0, "ipa", "800uL", "--json").json
    before, after = ([e for e in run.measured if e.subject == "pot"] for run in (slipped, read_run(tmp_path)))
    assert before[0].composition == pytest.approx([0.8 / 3.8, 0.6 / 3.8, 2.4 / 3.8], abs=0.003)
    assert after[0].composition == pytest.approx([0.2, 0.2, 0.6], abs=0.003)
    assert [
        late.volume_ml - early.volume_ml for early, late in zip(before, after, strict=True)
    ] == pytest.approx([0.2] * 3, abs=0.002)
    assert result["used_ml"]["ipa"] == pytest.approx(slipped.result["used_ml"]["ipa"] + 0.2)
    assert sum(result["pot_ml"].values()) == pytest.approx(sum(slipped.ended.pot_ml) + 0.2, abs=0.002)
    assert tuple(result["recipe"].values()) in [
        pytest.approx(e.composition) for e in read_run(tmp_path).measured if e.composition
    ]
    undone = aromatwin("amend", tmp_path, 0, "ipa", 0.6, "--json").json
    assert undone["recipe"] == pytest.approx(slipped.result["recipe"])
    assert resume_run(tmp_path).finished


def test_amending_an_early_slip_revises_every_recipe_of_a_queue(aromatwin, person, tmp_path):
    person.slips["ipa"] = 0.6
    targets = [{"name": name, "blend": {"ipa": 0.5, "methanol": 0.5}} for name in ("one", "two")]
    queue = {"target": None, "targets": targets, "search.max_cycles": 1, "search.known_blends": []}
    slipped = start_run(load_scenario("ternary", SCENARIO | queue), tmp_path).result["targets"]
    amended = aromatwin("amend", tmp_path, 0, "ipa", 0.8, "--json").json["targets"]
    for before, after in zip(slipped, amended, strict=True):
        assert after["outcome"] == before["outcome"] == "out_of_cycles"
        assert after["recipe"]["ipa"] > before["recipe"]["ipa"] + 0.005


def test_what_nobody_typed_cannot_be_amended(aromatwin, person, tmp_path):
    start_run(load_scenario("ternary", SCENARIO), tmp_path / "hand")
    start_run(load_scenario("ternary", {"search.max_cycles": 0}), tmp_path / "pumps")
    for arguments, message in [
        (("hand", 0, "water", 1), "only of octanol, ipa, methanol"),
        (("hand", 9, "ipa", 1), "No volume was typed in cycle 9"),
        (("hand", 0, "ipa", 800), "Give it in mL"),
        (("hand", 0, "ipa", "1,200uL"), "not a clear volume"),
        (("pumps", 0, "ipa", 1), "own count cannot be amended"),
    ]:
        refused = aromatwin("amend", tmp_path / arguments[0], *arguments[1:])
        assert (refused.status, message in refused.err) == (2, True), refused.err
    assert not read_run(tmp_path / "hand").all(ev.Amended)


def test_a_run_by_pipette_never_talks_of_pumps(person, tmp_path):
    def stop_while_dosing(event, context):
        if isinstance(event, ev.Armed):
            context.rig.pump(event.liquid)._moved_ml = None
            raise KeyboardInterrupt

    start_run(load_scenario("ternary", SCENARIO), tmp_path, stop_while_dosing)
    run = resume_run(tmp_path)
    said = " ".join([*person.heard, *(event.request.text for event in run.all(ev.Asked))])
    assert "cut off while you were pipetting octanol" in said
    assert not re.search("pump|stroke|syringe|tube", said)


def test_a_trace_is_asked_for_with_its_digits():
    assert mixture({"thiol": 0.00040126, "water": 3.9996}) == "0.000401 mL thiol, 4.000 mL water"


def test_the_twin_of_a_pipette_rig_mixes_the_pot_and_keeps_the_pipettes_error():
    devices = {key: entry for key, entry in DEVICES.items() if key != "stirrer"}
    scenario = load_scenario("ternary", SCENARIO | {"devices": devices})
    simulated = on_twin(scenario)
    assert simulated.devices.stirrer.simulated
    assert simulated.pump_size("ipa").error_ml == scenario.pump_size("ipa").error_ml == 0.007
    assert simulate(scenario).result["outcome"] == "out_of_cycles"
