"""Faults on the wire and behind it: what is safe is retried, and otherwise the run stops and says why."""

import pytest

from aromatwin.control import events as ev
from support.emulation import audit, short_run

START = {"new-era": "RUN", "harvard": "irun"}
COUNT = {"new-era": "DIS", "harvard": "ivolume"}
both_families = pytest.mark.parametrize("pumps", START)


def fault(kind, device, command="", **more):
    return {"kind": kind, "device": device, "command": command} | more


def finish(folder, settings):
    run, truth, stops = short_run(folder, settings, resumes=3)
    assert run.finished, stops
    assert (audit(run, truth), truth["running"]) == ([], [])
    assert len(truth["wire_faults"]) >= len(settings.get("emulator.faults", []))
    return run, truth, stops


@both_families
def test_lost_late_and_garbled_replies_and_a_reboot_are_ridden_out(tmp_path, pumps):
    faults = [
        fault("lost_reply", "octanol", START[pumps]),
        fault("garbled_reply", "octanol", COUNT[pumps], nth=4),
        fault("late_reply", "ipa", START[pumps], duration_s=0.6),
        fault("reboot", "methanol", START[pumps], nth=2, after_s=6),
        fault("lost_request", "carrier", "S40"),
        fault("garbled_reply", "stirrer", "IN_SP"),
    ]
    run, truth, stops = finish(tmp_path, {"emulator.pumps": pumps, "emulator.faults": faults})
    (read_by_eye,) = [event for event in run.all(ev.Delivered) if not event.counted]
    (cut_short,) = [stroke for stroke in truth["strokes"] if stroke["ending"] != "done"]
    assert stops == []
    assert (read_by_eye.liquid, cut_short["liquid"]) == ("methanol", "methanol")
    assert read_by_eye.volume_ml == pytest.approx(5 * 6 / 60)


@both_families
def test_a_stall_and_a_lost_start_stop_the_run_and_nothing_is_dosed_twice(tmp_path, pumps):
    settings = {
        "emulator.pumps": pumps,
        "twin.faults": [{"kind": "stall", "device": "octanol", "stroke": 2, "size": 0.4}],
        "emulator.faults": [fault("lost_request", "ipa", START[pumps], nth=2)],
    }
    run, _, (stall, lost_start) = finish(tmp_path, settings)
    assert "stall stopped the octanol pump after 0.320 of 0.800 mL" in stall
    assert "0.000 of 0.800 mL came from the ipa pump" in lost_start
    filled_ml = [event.volume_ml for event in run.all(ev.Delivered) if event.purpose == "fill"]
    assert filled_ml == pytest.approx([0.32, 0.48, 0, 0.8, 2.4])


def test_a_pulled_cable_stops_the_run_and_every_device_that_can_hear(tmp_path):
    settings = {"emulator.tcp": True, "emulator.faults": [fault("cable", "ipa", "RUN", after_s=1)]}
    run, truth, _ = short_run(tmp_path, settings, timeout_s=0.2)
    assert run.ended.outcome == "fault"
    assert "The ipa pump on socket" in run.ended.reason
    assert "Switch off by hand what did not confirm: the ipa pump" in run.ended.reason
    assert truth["running"] == []
    assert [stroke["liquid"] for stroke in truth["strokes"]] == ["octanol", "ipa"]
    assert run.last(ev.Armed).liquid == "ipa"
    assert run.last(ev.Delivered).liquid == "octanol"


def test_spoilt_readings_are_taken_again(tmp_path):
    settings = {
        "twin.faults": [
            {"kind": "nan", "reading": 1, "channel": 3, "duration_s": 20},
            {"kind": "lost_flow", "reading": 3, "duration_s": 20},
        ],
        "emulator.faults": [fault("lost_request", "sensor", "SAMPLE", nth=9)],
    }
    run, _, stops = finish(tmp_path, settings)
    channel, flow, valve = [event.reason for event in run.all(ev.Spoilt)]
    assert stops == []
    assert "missing values" in channel
    assert "carrier flow is 0" in flow
    assert "that the valves switch" in valve
    assert [reading.subject for reading in run.measured] == ["target", "target", "pot", "pot"]


@pytest.mark.parametrize(
    "quirks",
    [
        {
            "new_era": {"stored_program": True, "idle_stop_refused": True, "alarm_blocks_saf": True},
            "alicat": {"firmware": "5v12", "totaliser": True, "setpoint_replies": 2},
            "ika": {"start_zeroes_setpoint": True, "echo": "command", "line_end": " \r \n"},
            "rows": {"own_valves": True},
        },
        {
            "pumps": "harvard",
            "harvard": {"model": "elite", "rerun_finishes_target": False, "nvram_none": False},
            "alicat": {"ramp_s": 0.1},
            "ika": {"drives_overhead_stirrer": True},
            "rows": {"flag": False},
        },
    ],
    ids=["new-era", "elite"],
)
def test_the_drivers_cope_with_the_other_side_of_each_dispute(tmp_path, quirks):
    assert finish(tmp_path, {"emulator": quirks})[2] == []


def test_the_operator_pipettes_for_a_manual_pump(tmp_path):
    keys = ["pumps.octanol", "pumps.ipa", "drain", "carrier", "purge", "stirrer", "sensor"]
    devices = {f"devices.{key}.driver": "twin" for key in keys} | {"devices.pumps.methanol.driver": "manual"}
    _, truth, _ = finish(tmp_path, devices)
    first = next(stroke for stroke in truth["strokes"] if stroke["liquid"] == "methanol")
    assert (first["ending"], first["delivered_ml"]) == ("poured", 2.4)


def test_a_stroke_with_no_count_is_read_off_the_syringe_that_moved(tmp_path):
    settings = {
        "twin.faults": [{"kind": "swapped_addresses", "device": "octanol", "other": "ipa", "at_s": 0}],
        "emulator.faults": [fault("reboot", "octanol", "RUN", after_s=2)],
    }
    run, truth, _ = short_run(tmp_path, settings)
    assert "The syringe of ipa moved when the octanol pump ran" in run.ended.reason
    assert run.last(ev.Delivered).volume_ml == pytest.approx(truth["strokes"][0]["travelled_ml"], abs=0.001)
