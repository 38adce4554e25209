import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from aromatwin.control import events as ev
from aromatwin.control.forecast import next_visit
from aromatwin.control.journal import Journal
from aromatwin.control.state import RunState
from aromatwin.devices.interfaces import Task
from support.world import Process, World, finish, last_blend, nth, tasks


def always(drain_ml, *add_ml):
    return SimpleNamespace(
        choose=lambda *_: SimpleNamespace(drain_ml=drain_ml, add_ml=add_ml),
        estimate=last_blend,
    )


def hold_steady(evidence, pot_ml, limits, rng):
    return SimpleNamespace(drain_ml=np.clip(pot_ml.sum() - limits.min_pot_ml, 0, 1), add_ml=(0.3, 0.7, 0))


STEADY = SimpleNamespace(choose=hold_steady, estimate=last_blend)


def with_fault(changes=None, **fault):
    return World({"twin.faults": [fault]} | (changes or {}), STEADY)


def test_a_run_follows_the_bench_routine():
    finish(world := World())
    assert tasks(world) == [
        *[Task.LOAD_SYRINGE] * 4,
        *(Task.TUBES_TO_WASTE, *[Task.NAME_SYRINGE] * 3, Task.TUBES_TO_POT),
        *(Task.PRESENT_TARGET, Task.PRESENT_BLEND, Task.PRESENT_BLEND, Task.PRESENT_POT),
        Task.CHECK_LEVEL,
    ]
    readings = world.twin.truth().readings
    assert [reading.vial for reading in readings] == ["target"] * 2 + ["blend"] * 2 + ["pot"] * 4
    assert [sum(reading.amounts_ml.values()) for reading in readings[:5]] == pytest.approx([4] * 5, abs=0.06)
    assert "next needed in about" in world.twin.operator.messages[0]
    assert "Bottle the blend" in world.twin.operator.messages[-1]


def test_the_belief_follows_the_pot_through_evaporation():
    finish(world := World({"search.max_cycles": 8, "twin.pump_error_ul": 0, "twin.pump_bias": 0}, STEADY))
    assert world.twin.truth().evaporated_ml > 0.1
    assert world.result.pot_ml == pytest.approx(world.twin.pot_ml, abs=0.005)


def test_nothing_evaporates_while_the_operator_is_away():
    prompt, slow = (
        World({"twin.operator_delay_s": s, "pumps.syringe_ml": 2.8}, STEADY) for s in (400, 40_000)
    )
    finish(prompt), finish(slow)
    assert Task.REFILL in tasks(slow)
    assert slow.twin.truth().evaporated_ml == pytest.approx(prompt.twin.truth().evaporated_ml, rel=0.01)


def test_a_full_drain_parks_the_rig_and_the_run_goes_on():
    finish(world := World({"pumps.drain_syringe_ml": 3.5, "search.max_cycles": 8}, STEADY))
    assert tasks(world).count(Task.REFILL) == 2


def test_the_first_visit_comes_about_when_it_was_announced():
    world = World({"search.max_cycles": 20, "pot.sensor_checks_drain": False}, STEADY)
    finish(world)
    events = world.record.events
    third = events.index(world.record.all(ev.Decided)[2])
    cycles, errand = next_visit(RunState(world.plan, events[: third + 1]))
    visit = next(event for event in events[third:] if isinstance(event, ev.Asked))
    assert (errand, visit.request.task) == ("to check the pot's level", Task.CHECK_LEVEL)
    assert cycles == pytest.approx(
        sum(isinstance(e, ev.Decided) for e in events[third : events.index(visit)]), abs=3
    )


def test_a_pot_that_fills_up_is_replaced():
    finish(world := World({"search.strategy": "opbo", "search.max_cycles": 12}))
    assert Task.MIX_POT in tasks(world)
    assert world.twin.truth().highest_ml <= 8


def test_what_is_booked_is_what_the_pump_could_be_sent():
    finish(world := World({"search.max_cycles": 1}, always(0, 0.123456, 0.00001, 0)))
    assert [stroke.volume_ml for stroke in world.record.all(ev.Delivered)[-2:]] == pytest.approx([0.1234, 0])
    assert world.twin.truth().strokes[-1].liquid == "octanol"


def test_an_empty_move_measures_again():
    finish(world := World({"search.max_cycles": 2}, always(0, 0, 0, 0)))
    assert len(world.twin.truth().readings) == 7
    assert {stroke.purpose for stroke in world.record.all(ev.Armed)} == {"prime", "fill"}


@pytest.mark.parametrize("move", [(math.nan, 0.3, 0, 0), (0, -0.3, 0.6, 0), (0, 1e9, 0, 0), (3.9, 0.3, 0, 0)])
def test_a_hostile_move_reaches_no_pump(move):
    world = World(strategy=always(*move))
    assert "guard refused" in finish(world, "fault").reason
    assert not world.record.all(ev.Decided)


def test_a_stall_books_what_was_delivered_and_a_resume_does_not_repeat_it():
    world = with_fault(kind="stall", device="ipa", stroke=3)
    assert "stall" in finish(world, "fault").reason
    assert world.record.last(ev.Delivered).volume_ml == pytest.approx(0.4 * 0.7)
    finish(world)
    assert world.result.used_ml["ipa"] == pytest.approx(0.375 + 0.8 + 0.28 + 2 * 0.7)


def test_a_refused_dose_is_booked_as_nothing():
    world = with_fault(kind="refused", device="ipa", stroke=3)
    finish(world, "fault")
    assert world.record.last(ev.Delivered).volume_ml == 0


def test_a_lost_acknowledgement_costs_nothing():
    finish(world := with_fault(kind="lost_ack", device="ipa", stroke=3))
    assert world.result.used_ml["ipa"] == pytest.approx(0.375 + 0.8 + 3 * 0.7)


def test_the_operator_reads_the_syringe_of_a_pump_that_forgot():
    finish(world := with_fault(kind="reboot", device="ipa", stroke=3))
    assert Task.READ_STROKE in tasks(world)


@pytest.mark.parametrize("cycles", [2, 30], ids=["at the last look", "before the vial is full"])
def test_a_blocked_drain_is_found_and_its_readings_are_set_aside(cycles):
    world = with_fault({"search.max_cycles": cycles}, kind="blocked_drain", stroke=1, duration_s=8000)
    assert "look for a blocked drain" in finish(world, "fault").reason
    assert [reading.subject for reading in world.record.measured] == ["target"] * 2 + ["known"] * 2
    assert world.result.recipe is None
    world.twin.clock.sleep(8000)
    finish(world)
    assert Task.MIX_POT in tasks(world)
    assert world.result.pot_ml == pytest.approx(world.twin.pot_ml, abs=0.15)


@pytest.mark.parametrize("kind", ["frozen", "saturated", "nan", "lost_flow", "bath"])
def test_a_spoilt_reading_is_taken_again(kind):
    finish(world := with_fault(kind=kind, reading=6, duration_s=100))
    assert [event.reading for event in world.record.all(ev.Spoilt)] == [6]
    assert [event.reading for event in world.record.measured] == [1, 2, 3, 4, 5, 7, 8, 9]
    assert world.journal.recording(6) is not None


def test_a_channel_that_stays_dead_is_left_out_of_every_reading():
    finish(world := with_fault(kind="frozen", reading=6, channel=2))
    readings = RunState(world.plan, world.record.events, world.journal.recording).blender.evidence.blends
    assert all(np.isnan(reading.recording.signal[:, 1]).all() for reading in readings)
    assert [np.isnan(reading.features).all(axis=1).tolist() for reading in readings] == [[0, 1, 0, 0]] * 6


@pytest.mark.parametrize(
    ("kind", "cause"), [("lost_flow", "carrier flow"), ("bath", "bath"), ("nan", "spoilt")]
)
def test_a_lasting_fault_stops_the_run_with_its_cause(kind, cause):
    assert cause in finish(with_fault(kind=kind, reading=6), "fault").reason


def test_ctrl_c_stops_an_injection_and_books_it():
    world = World(strategy=always(0, 1.5, 0, 0))
    assert world.run(Process("ctrl-c", nth(8, "octanol.status"))).outcome == "stopped"
    stroke = world.twin.truth().strokes[-1]
    assert (stroke.commanded_ml, stroke.ending) == (1.5, "stopped")
    assert 0 < world.record.last(ev.Delivered).volume_ml == stroke.travelled_ml < 1.5


def test_the_shutdown_keeps_its_order_when_a_device_does_not_answer():
    world = with_fault(kind="cable", device="ipa", reading=6)
    ended = world.run(process := Process())
    assert "Switch off by hand what did not confirm: the ipa pump" in ended.reason
    assert not world.twin.truth().running
    order = [
        "drain.stop",
        "sensor.purge",
        "sensor.stop",
        "carrier.set_sccm",
        "purge.set_sccm",
        "stirrer.stop",
    ]
    assert sorted(order, key=process.calls[::-1].index, reverse=True) == order


def test_a_stop_in_mid_purge_does_not_shorten_it():
    world = World()
    world.run(
        Process("ctrl-c", lambda name, given: name == "journal.append" and isinstance(given[0], ev.Estimated))
    )
    assert world.record.last(ev.ShutDown).at_s - world.twin.truth().readings[-1].end_s == pytest.approx(120)


def test_a_full_disk_stops_the_run_before_the_next_dose():
    world = World(strategy=STEADY)
    process = Process(
        "disk full", lambda name, given: name == "journal.append" and isinstance(given[0], ev.Decided)
    )
    assert "disk is full" in world.run(process).reason
    assert len(world.twin.truth().strokes) == 6
    assert not world.twin.truth().running


@pytest.mark.parametrize("ending", ["kill", "ctrl-c"])
def test_an_end_at_any_call_of_a_cycle_is_resumed_without_a_double_dose(ending):
    changes = {"search.max_cycles": 1, "search.known_blends": []}
    World(changes, STEADY).run(whole := Process())
    first = whole.calls.index("drain.zero") - 3
    for call in range(first, first + 50):
        world = World(changes, STEADY)
        world.run(Process(ending, nth(call), after=call % 2))
        finish(world)
        assert world.twin.truth().travelled_ml["ipa"] <= 0.375 + 0.8 + 0.7 + 1e-9


@pytest.mark.parametrize(("stood_s", "power_cut", "replaced"), [(900, 0, 0), (30_000, 0, 1), (30_000, 1, 0)])
def test_a_resume_allows_for_the_time_the_pot_stood(stood_s, power_cut, replaced):
    world = World({"twin.pump_error_ul": 0, "twin.pump_bias": 0}, STEADY)
    world.run(Process("kill", nth(2, "drain.zero")))
    if power_cut:
        world.cut_power()
    world.twin.clock.sleep(stood_s)
    finish(world)
    assert tasks(world).count(Task.MIX_POT) == replaced
    assert world.result.pot_ml == pytest.approx(world.twin.pot_ml, abs=0.005)


def test_a_dose_that_outlived_its_run_evaporates_from_when_it_was_given():
    world = World(
        {"twin.pump_error_ul": 0, "twin.pump_bias": 0, "search.max_cycles": 1}, always(0, 0, 1.5, 0)
    )
    world.run(Process("kill", nth(3, "ipa.start"), after=True))
    world.twin.clock.sleep(2500)
    finish(world)
    assert world.result.pot_ml == pytest.approx(world.twin.pot_ml, abs=0.005)


def test_a_target_in_another_unit_stops_the_run_at_the_first_reading():
    finish(earlier := World({"search.max_cycles": 0}))
    volts = tuple(tuple(value / 1000 for value in row) for row in earlier.record.measured[0].features)
    world = World()
    world.journal.append(ev.Imported(0, 1, volts, None, 1, 0, ("ch1", "ch2", "ch3", "ch4")))
    assert "about 0.001 times" in finish(world, "fault").reason
    assert not world.record.measured


def test_a_move_is_cut_short_when_the_pot_may_have_shrunk_meanwhile():
    world = World({"pot.min_ml": 2.9}, always(1, 0.3, 0.7, 0))
    world.run(Process("kill", nth(1, "drain.zero")))
    world.twin.clock.sleep(3000)
    world.run(Process("kill", lambda name, _: name == "sensor.record"))
    assert "below 2.9" in world.record.last(ev.Abandoned).reason
    assert not world.twin.truth().drained_ml


def test_mashing_ctrl_c_cannot_stop_the_shutdown():
    class Impatient(Process):
        def call(self, name, method, arguments):
            if self.struck and self.calls[-1] != f"before {name}":
                self.calls.append(f"before {name}")
                raise KeyboardInterrupt
            return super().call(name, method, arguments)

    world = World(strategy=always(0, 1.5, 0, 0))
    world.run(Impatient("ctrl-c", nth(8, "octanol.status")))
    assert not world.twin.truth().running
    assert world.twin.truth().strokes[-1].ending == "stopped"


def slowly(world, device, method, when, delay_s):
    """Make a call wait for a person, as a device that is set by hand does."""
    act = getattr(device, method)

    def wait_and_act(*arguments):
        if when(*arguments):
            world.twin.clock.sleep(delay_s)
        return act(*arguments)

    setattr(device, method, wait_and_act)


def test_settling_counts_from_when_a_slow_hand_opens_the_valve():
    world = World({"twin.pump_error_ul": 0, "twin.pump_bias": 0, "twin.operator_delay_s": 900}, STEADY)
    world.plan = replace(world.plan, carrier_by_hand=True)
    slowly(world, world.twin.carrier, "set_sccm", bool, 10_000)
    finish(world)
    (opened,) = (event for event in world.record.all(ev.Carrier) if event.on)
    assert world.twin.truth().readings[0].start_s == pytest.approx(opened.at_s + 120)
    assert world.result.pot_ml == pytest.approx(world.twin.pot_ml, abs=0.005)


def test_mixing_counts_from_when_a_slow_hand_restarts_the_stirrer():
    world = World(strategy=STEADY)
    world.run(Process("kill", nth(3, "ipa.start"), after=True))
    world.twin.clock.sleep(4)
    world.cut_power()
    slowly(world, world.twin.stirrer, "start", lambda *_: True, 900)
    finish(world)


def test_gas_that_stopped_in_a_power_cut_must_settle_again():
    world = with_fault(kind="nan", reading=6, duration_s=100)
    world.run(
        Process(
            "kill",
            lambda name, given: name == "journal.append" and isinstance(given[0], ev.Spoilt),
            after=True,
        )
    )
    world.cut_power()
    world.twin.clock.sleep(3600)
    finish(world)
    assert world.twin.truth().readings[6].start_s >= world.record.last(ev.Ready).at_s + 120


def test_gas_that_was_started_but_never_journalled_is_booked():
    world = World({"twin.pump_error_ul": 0, "twin.pump_bias": 0}, STEADY)
    pot_is_back = lambda name, given: name == "carrier.set_sccm" and Task.PRESENT_POT in tasks(world)  # noqa: E731
    world.run(Process("kill", pot_is_back, after=True))
    world.twin.clock.sleep(1500)
    finish(world)
    assert world.result.pot_ml == pytest.approx(world.twin.pot_ml, abs=0.005)


def test_a_manual_sensor_waits_for_its_person_without_gas():
    world = World({"twin.operator_delay_s": 50_000}, STEADY)
    world.plan = replace(world.plan, sensor_by_hand=True)
    finish(world)
    assert tasks(world).count(Task.ADJUST) == 8
    assert world.twin.truth().evaporated_ml < 0.2


def test_one_mistyped_level_costs_nothing():
    world = World(strategy=STEADY)
    ask, slips = world.twin.operator.ask, [0.1]
    world.twin.operator.ask = lambda asked: (
        ask(asked) * (slips.pop() if slips and asked.task == Task.CHECK_LEVEL else 1)
    )
    finish(world)
    assert tasks(world)[-2:] == [Task.CHECK_LEVEL] * 2
    assert len(world.record.measured) == 8


def test_a_stall_that_a_resume_finds_stops_the_run():
    world = with_fault(kind="stall", device="drain", stroke=1)
    world.run(Process("kill", nth(1, "drain.start"), after=True))
    assert "stall" in finish(world, "fault").reason


def test_a_stroke_that_never_began_is_read_as_nothing():
    world = World(strategy=STEADY)
    world.run(Process("kill", nth(3, "ipa.start")))
    world.cut_power()
    finish(world)
    assert [stroke.volume_ml for stroke in world.record.all(ev.Delivered) if not stroke.counted] == [0]


def test_a_signal_during_the_last_purge_is_not_lost():
    world = World(strategy=STEADY)
    last_purge = lambda name, _: name == "clock.sleep" and len(world.record.all(ev.Estimated)) == 4  # noqa: E731
    assert "not checked" in world.run(Process("ctrl-c", last_purge)).reason
    assert Task.CHECK_LEVEL not in tasks(world)


def test_stops_under_the_gas_add_up_and_never_dead_end():
    world = World({"pot.mixed_by": "hand", "search.known_blends": []}, STEADY)
    world.run(Process("kill", lambda *_: len(world.record.all(ev.Estimated)) == 1))
    for _ in range(4):
        world.twin.clock.sleep(3000)
        world.run(Process("kill", nth(1, "sensor.start")))
    finish(world)
    assert tasks(world).count(Task.MIX_POT) == 2


def keep_only(world, events):
    """As if an older copy of the journal had been put back."""
    world.journal = Journal.in_memory(
        {}, [(e, world.journal.recording(getattr(e, "reading", 0))) for e in events]
    )


def test_a_resume_from_an_empty_journal_does_not_fill_a_full_pot():
    world = World(strategy=always(0, 0.3, 0.7, 0))
    world.run(Process("kill", lambda *_: len(world.record.all(ev.Estimated)) == 4))
    strokes = len(world.twin.truth().strokes)
    keep_only(world, [])
    assert "older copy" in world.run().reason
    assert len(world.twin.truth().strokes) == strokes
    assert world.run().outcome == "out_of_cycles"
    assert world.twin.truth().highest_ml < 8


def test_a_counter_that_the_journal_cannot_explain_has_the_rig_set_up_again():
    doses = iter([0.3, 0.1, 0.2, 0.2, 0.2])
    choose = lambda *_: SimpleNamespace(drain_ml=0, add_ml=(0, next(doses), 0))  # noqa: E731
    world = World(strategy=SimpleNamespace(choose=choose, estimate=last_blend))
    world.run(Process("kill", lambda *_: len(world.record.all(ev.Estimated)) == 3))
    events = world.record.events
    keep_only(world, events[: events.index(world.record.all(ev.Decided)[1])])
    assert world.run().outcome == "out_of_cycles"
    assert "the ipa pump shows 0.100 mL" in world.record.last(ev.Recheck).reason
    assert tasks(world).count(Task.LOAD_SYRINGE) == 8
    assert world.result.pot_ml == pytest.approx(world.twin.pot_ml, abs=0.02)


def test_a_sensor_that_names_other_channels_is_refused_before_anything_moves():
    world = World()
    world.journal.append(ev.Imported(0, 1, ((1.0,) * 4,) * 2, None, 1, 0, ("CO", "NO2")))
    world.twin.sensor.labels = lambda: ("NH3", "CO")
    assert "cannot be paired with CO, NO2" in finish(world, "fault").reason
    assert not world.twin.truth().strokes


def test_a_stop_command_that_fails_once_is_sent_again():
    world = World(strategy=STEADY)
    assert world.run(Process("bug", nth(1, "sensor.stop"))).reason == ""
    assert not world.twin.truth().running
