"""Free moves on made-up sensors, with a pot, pumps and a room that misbehave."""

import numpy as np
import pytest

from aromatwin.control import Blender
from aromatwin.recordings import Recording
from support.faulty_pot import FaultyRun, Troubles, free_limits
from support.nir import nir_trials, signal_estimate
from support.rigs import FORMS, Sensor, first_pot_ml

pytestmark = pytest.mark.filterwarnings("error")
TARGET = np.array([0.3, 0.5, 0.2])
LEVELS = {"channels": 6, "features": 1, "own_noise": 0.005}


def outside(best, truth):
    """How far the worst true share lies outside its interval."""
    return np.maximum(best.intervals[:, 0] - truth, truth - best.intervals[:, 1]).max()


@pytest.mark.parametrize("form", FORMS)
def test_a_sound_rig_matches_in_a_few_moves(form):
    run = FaultyRun(Sensor(form, 3, 1), TARGET)
    best = run.run(10)
    assert (best.outcome, best.unique, run.rereads) == ("matched", True, 0)
    assert best.composition == pytest.approx(TARGET, abs=0.015)
    assert run.seen[-1] == pytest.approx(TARGET, abs=0.02)


@pytest.mark.parametrize("liquids", [3, 6])
def test_a_first_pot_that_is_the_target_is_not_matched_until_every_liquid_was_varied(liquids):
    run = FaultyRun(Sensor("linear", liquids, 0), first_pot_ml(liquids) / 4)
    assert run.run().outcome == "matched"
    assert np.linalg.svd(run.seen - np.mean(run.seen, axis=0))[1][liquids - 2] > 0.04


def test_liquids_that_read_alike_give_rivals_that_truly_read_the_same():
    differences = []
    for seed in range(5):
        sensor = Sensor("langmuir", 3, seed, alike=True)
        best = FaultyRun(sensor, TARGET).run()
        assert (best.outcome, best.unique, best.confusable) == ("matched", False, ((0, 1),))
        assert outside(best, TARGET) <= 0
        farthest = best.rivals[0]
        assert abs(farthest[0] - best.composition[0]) > 0.25
        differences.append(np.abs(sensor.clean(farthest) / sensor.clean(TARGET) - 1).max())
    assert np.median(differences) < 0.03


def test_a_response_that_levels_off_leaves_the_share_open():
    sensor = Sensor("linear", 3, 0)
    straight = sensor.clean

    def clean(amounts):
        first, *others = np.asarray(amounts) / np.sum(amounts)
        return straight(
            [min(first, 0.3), *(np.add(others, 1e-9) / sum(others, 2e-9) * (1 - min(first, 0.3)))]
        )

    sensor.clean = clean
    best = FaultyRun(sensor, [0.7, 0.2, 0.1]).run()
    assert (best.outcome, best.unique) == ("matched", False)
    assert outside(best, np.array([0.7, 0.2, 0.1])) <= 0


@pytest.mark.parametrize("pair", [(0, 1), (0, 2), (1, 2)])
def test_exchanged_pumps_are_named_by_the_known_blends(pair):
    best = FaultyRun(Sensor("langmuir", 3, 0), TARGET, Troubles(swapped=pair), known=True).run()
    assert (best.outcome, best.contradiction.kind, best.contradiction.liquids) == (
        "fault",
        "swapped_pumps",
        pair,
    )
    assert "exchanged" in best.contradiction.explain(["a", "b", "c"])


def test_a_syringe_of_another_bore_is_named_with_its_ratio():
    best = FaultyRun(Sensor("langmuir", 3, 0), TARGET, Troubles({1: 1.6}), known=True).run()
    assert (best.outcome, best.contradiction.kind, best.contradiction.liquids) == (
        "fault",
        "wrong_volume",
        (1,),
    )
    assert best.contradiction.ratio == pytest.approx(1.6, abs=0.25)


@pytest.mark.parametrize("ratio", [0.625, 1.6])
@pytest.mark.parametrize("pump", range(3))
def test_a_wrong_syringe_is_named_or_its_recipe_is_spanned(pump, ratio):
    run = FaultyRun(Sensor("linear", 3, pump), TARGET, Troubles({pump: ratio}), known=True)
    best = run.run(15)
    if best.outcome == "fault":
        assert best.contradiction.liquids == (pump,)
        assert (best.contradiction.ratio > 1) == (ratio > 1)
    else:
        assert (best.outcome, best.unique) == ("matched", False)
        assert outside(best, TARGET) < 0.01


def test_a_level_that_was_read_before_it_had_settled_does_not_move_the_recipe():
    sensor, rng, time_s = Sensor("linear", 3, 0, **LEVELS), np.random.default_rng(0), np.linspace(0, 10, 60)
    size = np.abs(sensor.clean(TARGET))[:, 0]
    # As much as 0.1 more of the first liquid would give, which is the worst direction to be unsettled in.
    lag = (sensor.clean([0.4, 0.4, 0.2]) - sensor.clean(TARGET))[:, 0]

    def recorded(blend, unsettled):
        signal = sensor.read(blend)[:, 0] + unsettled * np.outer(np.exp((8.3 - time_s) / 50), lag)
        return Recording(time_s, signal + 1e-5 * size * rng.normal(size=signal.shape), tuple("abcdef"), ())

    blender = Blender(first_pot_ml(3), free_limits(3), recorded(TARGET, 1.0))
    for number, blend in enumerate(rng.dirichlet(np.ones(3), 12)):
        blender.observe(blend, recorded(blend, number % 3 == 0))
    assert blender.best().composition == pytest.approx(TARGET, abs=0.03)


def test_a_known_blend_that_was_mixed_wrongly_is_named():
    run = FaultyRun(Sensor("langmuir", 3, 0), TARGET, known=True)
    run.blender.observe([0.1, 0.3, 0.6], run.sensor.read([0.5, 0.1, 0.4]), run.at_s)
    best = run.run()
    assert (best.outcome, best.contradiction.kind) == ("fault", "known_blend")
    assert best.contradiction.blend == pytest.approx([0.1, 0.3, 0.6])


def test_a_blocked_tube_is_blamed_and_the_liquids_are_not():
    best = FaultyRun(Sensor("langmuir", 3, 0), TARGET, Troubles({1: 0.0}, from_cycle=1)).run()
    assert (best.outcome, best.contradiction.kind, best.contradiction.liquids) == (
        "fault",
        "no_delivery",
        (1,),
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_tube_that_blocks_midway_is_named_although_the_pot_may_match(form):
    best = FaultyRun(Sensor(form, 3, 0, shared_noise=0.01), TARGET, Troubles({0: 0.0}, from_cycle=3)).run()
    assert (best.outcome, best.contradiction.liquids) == ("fault", (0,))


@pytest.mark.parametrize("cycle", [1, 2, 3, 4])
def test_a_bubble_does_not_spoil_the_recipe(cycle):
    best = FaultyRun(Sensor("langmuir", 3, 0), TARGET, Troubles(bubble_ml=0.3, from_cycle=cycle)).run()
    assert best.outcome == "matched"
    assert outside(best, TARGET) < 0.01


@pytest.mark.parametrize("options", [{}, LEVELS], ids=["features", "levels"])
@pytest.mark.parametrize(
    "troubles", [Troubles(gain_step=0.05), Troubles(humidity_per_h=0.1)], ids=["gain", "damp"]
)
def test_a_changed_sensor_is_not_blamed_on_the_liquids(troubles, options):
    best = FaultyRun(Sensor("langmuir", 3, 0, **options), TARGET, troubles).run()
    assert best.outcome == "matched"
    assert outside(best, TARGET) < 0.01


@pytest.mark.parametrize("reread", [True, False])
def test_a_foreign_liquid_is_closest_once_the_target_was_asked_for_again(reread):
    run = FaultyRun(Sensor("langmuir", 4, 0), [0.25, 0.4, 0.15, 0.2], pot_ml=first_pot_ml(3), reread=reread)
    assert (run.run().outcome, run.rereads > 0) == ("closest", reread)


def test_an_earlier_run_saves_moves_and_one_on_another_array_is_left_out():
    earlier, other = (FaultyRun(Sensor("langmuir", 6, seed), np.full(6, 1 / 6)) for seed in (0, 1))
    earlier.run(), other.run()
    target = np.array([0.3, 0.05, 0.25, 0.1, 0.2, 0.1])
    cold, warm, misled = (
        FaultyRun(Sensor("langmuir", 6, 0), target, earlier=one) for one in (None, earlier, other)
    )
    for run in (cold, warm, misled):
        best = run.run()
        assert (best.outcome, outside(best, target) < 0.02) == ("matched", True)
    assert warm.cycles < cold.cycles


def test_readings_of_another_array_are_no_ground_for_blaming_the_liquids():
    target, before = (np.random.default_rng([seed, 3]).dirichlet([1, 1, 1]) for seed in (199, 200))
    earlier = FaultyRun(Sensor("cross", 3, 1_000_199, shared_noise=0.01), before)
    earlier.run()
    run = FaultyRun(Sensor("cross", 3, 199, shared_noise=0.01), target, earlier=earlier)
    assert run.run().outcome == "matched"


def test_the_next_target_starts_from_all_that_was_learnt():
    run = FaultyRun(Sensor("langmuir", 6, 0), np.full(6, 1 / 6))
    run.run()
    first, run.target = run.cycles, np.array([0.3, 0.05, 0.25, 0.1, 0.2, 0.1])
    run.blender.next_target()
    run.blender.observe_target(run.sensor.read(run.target, run.at_s), run.at_s)
    best = run.run()
    assert (best.outcome, run.cycles - first < first) == ("matched", True)
    assert best.composition == pytest.approx(run.target, abs=0.02)


@pytest.mark.parametrize("share", [0.001, 0.003, 0.01])
def test_a_potent_trace_is_found_and_never_overshot_by_much(share):
    sensor = Sensor("linear", 4, 0)
    sensor.gains[:, :, 0] *= 300
    run = FaultyRun(sensor, [share, *(TARGET * (1 - share))], pot_ml=[0, *first_pot_ml(3)])
    best = run.run()
    assert best.outcome == "matched"
    assert best.composition[0] == pytest.approx(share, rel=0.15)
    assert max(pot[0] for pot in run.seen) < 10 * share


def test_a_held_liquid_keeps_its_share_in_the_pot_and_in_the_recipe():
    run = FaultyRun(
        Sensor("linear", 4, 0), [*(0.95 * TARGET), 0.05], pot_ml=[0.8, 0.8, 2.2, 0.2], held={3: 0.05}
    )
    best = run.run()
    assert (best.outcome, best.intervals[3].tolist()) == ("matched", [0.05, 0.05])
    assert run.seen[-1][3] == pytest.approx(0.05, rel=0.2)


def test_a_logged_condition_is_allowed_for_beyond_the_range_that_was_read():
    rng, sensor = np.random.default_rng(0), Sensor("linear", 3, 0, 8, 1, own_noise=0.003, gain_drift=0)
    per_percent = 0.01 * sensor.clean(TARGET) * rng.lognormal(0, 0.7, (8, 1))
    blender = Blender(first_pot_ml(3), free_limits(3))
    blender.observe_target(sensor.read(TARGET) + 62 * per_percent, conditions={"humidity": 62})
    for blend, percent in zip(rng.dirichlet(np.ones(3), 12), rng.uniform(35, 47, 12), strict=True):
        blender.observe(blend, sensor.read(blend) + percent * per_percent, conditions={"humidity": percent})
    best = blender.best()
    assert best.composition == pytest.approx(TARGET, abs=0.03)
    assert outside(best, TARGET) <= 0


def test_samples_mixed_by_hand_hold_the_recipe_while_the_gains_drift():
    held = []
    for seed in range(24):
        rng, sensor = np.random.default_rng(seed), Sensor("cross", 3, seed, 8, 1, 0.003, gain_drift=0.02)
        blender = Blender(first_pot_ml(3), free_limits(3))
        for number, blend in enumerate(rng.dirichlet(np.ones(3), 20)):
            blender.observe(blend, sensor.read(blend, 600 * number), 600 * number)
        blender.observe_target(sensor.read(TARGET, 12_600), 12_600)
        low, high = blender.best().intervals.T
        held.append((low <= TARGET) & (high >= TARGET))
    assert np.mean(held) >= 0.85


def test_a_liquid_that_is_absent_has_an_interval_from_zero():
    best = FaultyRun(Sensor("langmuir", 3, 0), [0.6, 0.4, 0.0]).run()
    assert (best.outcome, best.intervals[2, 0]) == ("matched", 0)
    assert best.composition[2] < 0.003


@pytest.mark.parametrize(("mixed", "pls_error"), [(False, 0.0103), (True, 0.0295)])
def test_on_real_spectra_it_beats_partial_least_squares(shared_data, mixed, pls_error):
    trials = [trial for seed in (0, 1) for trial in nir_trials(shared_data, 18, mixed, seed)]
    found = [signal_estimate(trial) for trial in trials]
    truth, (low, high) = (
        np.array([trial.recipe for trial in trials]),
        np.transpose([b.intervals for b in found], (2, 0, 1)),
    )
    assert np.median(np.linalg.norm([best.composition for best in found] - truth, axis=1)) < pls_error
    assert np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9)) >= 0.85
