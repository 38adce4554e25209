"""Whole runs on made-up sensors whose true recipe is known."""

import numpy as np
import pytest

from aromatwin.control import Blender, MoveLimits
from aromatwin.control.evidence import Evidence
from aromatwin.control.strategies.signal.aim import Aim
from aromatwin.control.strategies.signal.frame import Frame
from aromatwin.control.strategies.signal.steering import steer
from support.faulty_pot import FaultyRun
from support.moves import nearest_move
from support.rigs import FORMS, PAPER_LIMITS, Bench, Sensor, corner_blends, first_pot_ml
from support.smellnet import binary_series, held_out

pytestmark = pytest.mark.filterwarnings("error")
TARGET = np.array([0.2, 0.6, 0.2])


def apart(one, other):
    return np.linalg.norm(np.asarray(one) / np.sum(one) - other)


def holds(estimate, recipe):
    return (estimate.intervals[:, 0] <= recipe) & (recipe <= estimate.intervals[:, 1])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("known", [True, False])
def test_it_matches_and_the_pot_is_really_at_the_recipe(form, known):
    bench = Bench(Sensor(form, 3, seed=1, shared_noise=0.01), TARGET, known=known)
    best = bench.run(20)
    assert (best.outcome, best.unique, best.rivals) == ("matched", True, ())
    assert apart(best.composition, TARGET) < 0.02
    assert apart(bench.pot_ml, TARGET) < 0.035


@pytest.mark.parametrize(
    "trouble",
    [
        {"dead_channels": 5},
        {"shared_noise": 0.05},
        {"gain_drift": 0.03},
        {"offset_drift": 0.02},
        {"wild_rate": 0.1},
        {"channels": 2},
        {"channels": 4, "features": 1},
        {"channels": 64, "features": 30},
        {"own_noise": 0, "gain_drift": 0},
    ],
    ids=str,
)
def test_troubled_sensors_still_give_the_recipe(trouble):
    errors = [
        apart(Bench(Sensor("langmuir", 3, seed, **trouble), TARGET).run(30).composition, TARGET)
        for seed in range(7)
    ]
    assert np.median(errors) < 0.025


def test_one_channel_gives_intervals_that_hold_and_blames_no_pump():
    for seed in range(3):
        best = Bench(Sensor("langmuir", 3, seed, channels=1), TARGET).run(30)
        assert best.outcome in ("matched", "searching")
        assert holds(best, TARGET).all()


def test_one_number_is_enough_for_two_liquids():
    sensor = Sensor("linear", 2, 0, channels=1, features=1, own_noise=0.003, gain_drift=0)
    sensor.gains[:] = [1, 3]
    best = Bench(sensor, [0.7, 0.3], known=False).run(12)
    assert best.outcome == "matched"
    assert best.composition == pytest.approx([0.7, 0.3], abs=0.02)


def test_one_number_for_three_liquids_is_matched_but_not_called_a_precise_recipe():
    sensor = Sensor("linear", 3, 0, channels=1, features=1, own_noise=0.005, gain_drift=0)
    sensor.gains[:] = [1, 2, 4]
    best = Bench(sensor, TARGET).run(30)
    assert best.outcome == "matched"
    assert best.composition @ [1, 2, 4] == pytest.approx(2.2, rel=0.03)
    assert np.ptp(best.intervals[1]) > 0.4


@pytest.mark.parametrize("target", [[1, 0, 0], [0.5, 0.5, 0]], ids=["corner", "edge"])
def test_a_target_on_the_boundary(target):
    best = Bench(Sensor("langmuir", 3, 2), target).run(25)
    assert best.outcome == "matched"
    assert apart(best.composition, target) < 0.025
    assert best.intervals[2, 0] < 0.002


def test_a_target_beyond_the_liquids_range_is_closest_at_the_edge():
    best = Bench(Sensor("linear", 3, 2), [0.7, 0.6, -0.3]).run(30)
    assert (best.outcome, best.composition[2] < 0.02) == ("closest", True)


@pytest.mark.parametrize("form", FORMS)
def test_a_fifth_of_a_liquid_that_the_rig_lacks_is_never_a_match(form):
    for seed in range(3):
        best = Bench(Sensor(form, 4, seed, shared_noise=0.01), [0.2, 0.4, 0.2, 0.2], liquids=3).run(30)
        assert best.outcome == "closest"
        assert best.misfit > 3


def test_liquids_that_read_alike_are_named_and_only_their_sum_is_claimed():
    best = Bench(Sensor("langmuir", 3, 0, alike=True), TARGET).run(20)
    assert (best.outcome, best.confusable, best.unique) == ("matched", ((0, 1),), False)
    assert best.composition[2] == pytest.approx(0.2, abs=0.02)
    assert np.ptp(best.intervals[0]) > 0.4
    assert Bench(Sensor("langmuir", 3, 0), TARGET).run(12).confusable == ()


def test_intervals_hold_the_truth_about_nine_times_in_ten():
    held = []
    for seed in range(40):
        target = np.random.default_rng(seed).dirichlet(np.ones(4))
        held.append(holds(FaultyRun(Sensor(FORMS[seed % 4], 4, seed), target).run(), target))
    assert 0.85 <= np.mean(held) <= 0.98


def test_six_liquids_with_no_known_blend():
    target = np.array([0.3, 0.05, 0.25, 0.1, 0.2, 0.1])
    bench = Bench(Sensor("langmuir", 6, 0), target, known=False)
    assert apart(bench.run(14).composition, target) < 0.03


def test_twenty_liquids_in_fine_steps():
    target = np.random.default_rng(0).dirichlet(np.ones(20))
    bench = Bench(Sensor("linear", 20, 0), target, limits=MoveLimits(0.01, 1.5, min_pot_ml=2, max_pot_ml=8))
    assert apart(bench.run(9).composition, target) < 0.04


def test_dead_channels_get_no_weight():
    weights = Bench(Sensor("linear", 3, 0, dead_channels=4), TARGET).run(8, False).channel_weights
    assert weights.sum() == pytest.approx(1)
    assert weights[:4].sum() < 0.01


def surveyed(sensor, targets, spoil=lambda number, features: features):
    blender = Blender(first_pot_ml(3), PAPER_LIMITS)
    for features in targets:
        blender.observe_target(features)
    for number, blend in enumerate(np.random.default_rng(0).dirichlet(np.ones(3), 10)):
        blender.observe(blend, spoil(number, sensor.read(blend)))
    return blender


@pytest.mark.parametrize("factor", [0.0, 1.5, 9.9e37, -1.0, np.linspace(0.5, 2, 12)[:, None]], ids=range(5))
@pytest.mark.parametrize("which", ["blend", "target"])
def test_one_wild_reading_is_discounted(which, factor):
    sensor = Sensor("langmuir", 3, 0)
    targets = [sensor.read(TARGET) * (factor if which == "target" else 1), sensor.read(TARGET)]
    blender = surveyed(sensor, targets, lambda n, read: read * (factor if (which, n) == ("blend", 4) else 1))
    assert apart(blender.best().composition, TARGET) < 0.02


@pytest.mark.parametrize("gap", [np.nan, np.inf])
@pytest.mark.parametrize("where", ["target", "one cycle", "one channel", "all over", "most of one cycle"])
def test_gaps_cost_little(where, gap):
    sensor = Sensor("langmuir", 3, 0)
    target = sensor.read(TARGET)
    target[3] = gap if where == "target" else target[3]

    def spoil(number, features):
        channels = {
            "one cycle": [2] * (number == 5),
            "one channel": [2],
            "all over": [number, 11 - number % 2],
            "most of one cycle": list(range(11)) * (number == 5),
        }
        features[channels.get(where, [])] = gap
        return features

    assert apart(surveyed(sensor, [target], spoil).best().composition, TARGET) < 0.03


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e7)])
def test_units_and_a_large_baseline_do_not_matter(scale, offset):
    sensor = Sensor("linear", 3, 0, features=1)
    blender = surveyed(sensor, [sensor.read(TARGET) * scale + offset], lambda _, read: read * scale + offset)
    assert apart(blender.best().composition, TARGET) < 0.025


def test_a_flat_channel_changes_nothing():
    def best(flat):
        sensor = Sensor("linear", 3, 0)
        rows = np.full((flat, 4), 7.0)
        targets = [np.vstack([sensor.read(TARGET), rows])]
        return surveyed(sensor, targets, lambda _, read: np.vstack([read, rows])).best().composition

    assert best(1) == pytest.approx(best(0), abs=0.002)


@pytest.mark.parametrize("noise", [0.0, 0.01])
@pytest.mark.parametrize("readings", [0, 1, 60])
def test_readings_of_one_blend_alone_claim_nothing_and_it_explores(readings, noise):
    sensor = Sensor("linear", 3, 0, own_noise=noise, gain_drift=0)
    blender = Blender(first_pot_ml(3), PAPER_LIMITS, sensor.read(TARGET))
    for _ in range(readings):
        blender.observe_pot(sensor.read(first_pot_ml(3)))
    assert blender.best().outcome == "searching"
    assert holds(blender.best(), TARGET).all()
    assert sum(blender.ask().add_ml[:2]) >= 0.3


@pytest.mark.parametrize("value", [0.0, 5.0])
def test_a_sensor_that_never_changes_matches_nothing(value):
    blender = Blender(first_pot_ml(3), PAPER_LIMITS, np.full((4, 2), value))
    for _ in range(8):
        blender.tell(blender.ask(), np.full((4, 2), value))
    assert blender.best().outcome == "searching"
    assert np.ptp(blender.best().intervals, axis=1).min() > 0.5


@pytest.mark.parametrize(("offset", "shape"), [(0.0, (12, 4)), (100.0, (12, 1))])
def test_a_sensor_that_gives_only_noise_matches_nothing(offset, shape):
    rng = np.random.default_rng(0)
    blender = Blender(first_pot_ml(3), PAPER_LIMITS, rng.normal(offset, 1, shape))
    for _ in range(20):
        blender.tell(blender.ask(), rng.normal(offset, 1, shape))
        assert blender.best().outcome == "searching"


def test_a_history_of_thousands_of_readings_is_thinned_and_still_gives_the_recipe():
    sensor = Sensor("linear", 3, 0, gain_drift=0)
    blender = Blender(first_pot_ml(3), PAPER_LIMITS, sensor.read(TARGET))
    for blend in np.random.default_rng(0).dirichlet(np.ones(3), 3000):
        blender.observe(blend, sensor.read(blend))
    assert apart(blender.best().composition, TARGET) < 0.015


@pytest.mark.parametrize("seed", range(60))
def test_any_readings_give_a_legal_move_and_a_whole_recipe(seed):
    rng = np.random.default_rng(seed)
    liquids, shape = rng.choice([2, 3, 5]), (rng.choice([1, 2, 7]), rng.choice([1, 3]))
    gains, noise = rng.normal(size=(*shape, liquids)) * 10.0 ** rng.integers(-6, 6), rng.choice([0, 0.01, 1])
    blends = [*np.eye(liquids), *rng.dirichlet(np.ones(liquids), 3)]

    def read(blend):
        features = gains @ blend * (1 + noise * rng.normal(size=shape)) * rng.choice([1] * 8 + [0, 1e6])
        features.flat[1:] += rng.choice([0] * 9 + [np.nan], features.size - 1)
        return features

    pot_ml = rng.dirichlet(np.ones(liquids)) * rng.choice([1, 2, 4, 8])
    blender = Blender(pot_ml, PAPER_LIMITS, read(blends[-1]), loss_per_s=rng.uniform(0, 1e-4, liquids))
    for _ in range(rng.integers(3)):
        blender.observe_target(read(blends[-1]), day=rng.integers(2))
    for number in rng.integers(len(blends), size=rng.integers(6)):
        blender.observe(blends[number], read(blends[number]), rng.choice([0, 1e3, 1e6]), day=rng.integers(2))
    for _ in range(4):
        move = blender.ask()
        after_ml = move.applied_to(blender.pot_ml)
        assert 2 - 1e-9 <= after_ml.sum() <= 8 + 1e-9
        assert sum(move.add_ml) <= 1.5 + 1e-9
        blender.tell(move, read(after_ml / after_ml.sum()))
        best = blender.best()
        assert best.composition.sum() == pytest.approx(1)
        assert holds(best, best.composition).all()
        assert 0 <= best.intervals.min() <= best.intervals.max() <= 1


def other_day(reference):
    sensor = Sensor("langmuir", 3, 0, gain_drift=0)
    then = 1.2 * np.random.default_rng(0).lognormal(0, 0.1, (12, 1))
    blender, pot_ml = Blender(first_pot_ml(3), PAPER_LIMITS), first_pot_ml(3)
    for at_s in (-90_000, -89_500):
        blender.observe_target(sensor.read(TARGET) * then, at_s, day=1)
    if reference:
        blender.observe(corner_blends(3)[0], sensor.read(corner_blends(3)[0]) * then, -89_000, day=1)
    for blend in [*corner_blends(3), pot_ml]:
        blender.observe(blend, sensor.read(blend))
    for _ in range(20):
        move = blender.ask()
        pot_ml = move.applied_to(pot_ml)
        blender.tell(move, sensor.read(pot_ml))
        if blender.best().outcome != "searching":
            break
    return blender.best()


def test_a_reference_blend_ties_another_days_target_to_today():
    best = other_day(reference=True)
    assert best.outcome == "matched"
    assert apart(best.composition, TARGET) < 0.02


def test_without_a_reference_a_changed_sensor_gives_no_match():
    best = other_day(reference=False)
    assert best.outcome != "matched"
    assert holds(best, TARGET).all()


def steered(pot_ml, wanted, limits, usual_ml=4.0):
    return steer(
        Frame(Evidence((), (), len(pot_ml), usual_ml), np.ones(len(pot_ml))), pot_ml, Aim(wanted), limits
    )


def test_planning_ahead_ends_nearer_than_the_nearest_move_each_time():
    def after_five(choose):
        errors = []
        for target in np.random.default_rng(0).dirichlet(np.ones(6), 30):
            pot_ml = first_pot_ml(6)
            for _ in range(5):
                pot_ml = choose(pot_ml, target, PAPER_LIMITS).applied_to(pot_ml)
            errors.append(apart(pot_ml, target))
        return np.median(errors)

    assert after_five(steered) < after_five(nearest_move)


def test_among_equally_good_moves_it_holds_the_volume_and_saves_liquid():
    move = steered(np.array([3.0, 0.0]), np.array([1.0, 0.0]), PAPER_LIMITS, usual_ml=3.0)
    assert (move.drain_ml, *move.add_ml) == pytest.approx((0.3, 0.3, 0))


def test_on_real_metal_oxide_readings_it_beats_the_nearest_reading(shared_data):
    series = binary_series(shared_data / "enose" / "smellnet-mixtures").values()
    signal, nearest = (
        np.mean([abs(best.composition[0] - true) for one in series for true, best in held_out(*one, name, 2)])
        for name in ("signal", "dopbo")
    )
    assert signal < nearest
