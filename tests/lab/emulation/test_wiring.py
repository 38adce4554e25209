import signal
import sys

import pytest

from aromatwin.lab.emulation.session import emulating
from aromatwin.lab.scenario.load import load_scenario
from support.emulation import DEADLINE_S, command, read_truth, until


@pytest.fixture
def written(tmp_path):
    def call(settings=None):
        with emulating(load_scenario("ternary", settings), tmp_path / "out") as emulation:
            return load_scenario(emulation.scenario_file)

    return call


def test_the_scenario_is_the_same_but_for_its_devices_and_faults(written):
    settings = {"seed": 7, "pumps.tube_ml": 0.1, "twin.noise_uv": 5}
    faults = {"twin.faults": [{"kind": "stall", "stroke": 1}], "emulator.tcp": True}
    scenario = written(settings | faults)
    assert scenario.model_copy(update={"devices": None}) == load_scenario("ternary", settings)
    pumps = [*scenario.devices.pumps.values(), scenario.devices.drain]
    assert [(pump.driver, pump.port, pump.address) for pump in pumps] == [
        ("new-era", pumps[0].port, address) for address in range(4)
    ]
    assert pumps[0].port.startswith("socket://127.0.0.1:")


def test_a_labs_own_rig_keeps_its_makes_addresses_and_shared_ports(written):
    chained = {"driver": "harvard", "bore_mm": 14.43, "syringe_ml": 10}
    devices = written(
        {
            "devices.pumps.octanol": chained | {"port": "COM3"},
            "devices.pumps.ipa": chained | {"port": "com3", "address": 4},
            "devices.pumps.methanol": {"driver": "manual"},
            "devices.drain": {"driver": "twin"},
            "devices.carrier": {"driver": "alicat", "port": "COM4"},
            "devices.purge": {"driver": "alicat", "port": "COM4", "address": "B"},
            "devices.stirrer": {"driver": "manual"},
            "devices.sensor": {"driver": "csv", "path": "mss.csv", "time_unit": "ms"},
        }
    ).devices
    octanol, ipa, methanol = devices.pumps.values()
    assert (ipa.driver, ipa.port, ipa.address, ipa.bore_mm) == ("harvard", octanol.port, 4, 14.43)
    assert [each.driver for each in (methanol, devices.drain, devices.stirrer)] == [
        "manual",
        "new-era",
        "ika",
    ]
    assert (devices.purge.port, devices.purge.address) == (devices.carrier.port, "B")
    assert len({octanol.port, devices.drain.port, devices.carrier.port, "COM3", "COM4"}) == 5
    assert devices.sensor.path.endswith("sensor.csv")
    assert devices.sensor.time_unit is None


def test_a_large_syringe_gets_a_bore_that_holds_it(written):
    """A 140 mL syringe has a bore of about 38 mm."""
    assert written({"pumps.drain_syringe_ml": 140}).devices.drain.bore_mm == pytest.approx(38, abs=1)


def test_a_small_syringe_gets_a_bore_that_can_give_the_rate(written):
    assert written({"pumps.syringe_ml": 3}).devices.pumps["ipa"].bore_mm == 11.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--speed", "0"], "from 1 to"),
        (["--speed", "nan"], "from 1 to"),
        (["--set", "emulator.pumps=chemyx"], "emulator.pumps = 'chemyx'"),
        (["--set", "emulator.new_era.stall_pause=true"], "write stall_pauses"),
        (["--set", "emulator.true_bore_mm.gin=10"], "use octanol, ipa, methanol, drain"),
        (["--set", 'emulator.faults=[{kind="cable", device="gin"}]'], "emulator.faults[1].device"),
        (["--set", 'emulator.faults=[{kind="reboot", device="ipa", nth=2}]'], "need a command"),
        (["--set", "target={sample='tea'}"], "[substances]"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing_behind(aromatwin, tmp_path, options, message):
    finished = aromatwin("emulate", "ternary", "--out", tmp_path / "out", *options)
    assert finished.status == 2
    assert message in finished.err
    assert not (tmp_path / "out").exists()


def test_an_earlier_truth_is_never_overwritten(aromatwin, tmp_path, written):
    written()
    assert "already exists" in aromatwin("emulate", "ternary", "--out", tmp_path / "out").err


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_ctrl_c_writes_the_truth(tmp_path):
    out = tmp_path / "out"
    with command("emulate", "ternary", "--out", out, log=tmp_path / "log") as process:
        assert until((out / "scenario.toml").exists, process)
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE_S) == 0
    truth = read_truth(out)
    assert truth["delivered_ml"] == truth["pot_ml"] == {"octanol": 0, "ipa": 0, "methanol": 0}
    assert (truth["format"], truth["spilled_ml"], truth["strokes"], truth["readings"]) == (1, 0, [], [])
