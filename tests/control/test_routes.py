import numpy as np
import pytest
from scipy.optimize import minimize

from aromatwin.control import Blender, FreeLimits, Move, routes
from aromatwin.control.trail import replayed_ml


def limits_for(liquids, least_ml=0.02, step_ml=0.001, **options):
    return FreeLimits((least_ml,) * liquids, (step_ml,) * liquids, 2.2, 7.5, **options)


def move_to(pot_ml, wanted, kept, limits):
    rounds = routes.rounds_keeping(pot_ml.sum(), kept, 4.0, limits)
    fresh = routes.doses_toward(
        pot_ml / pot_ml.sum(), np.array(routes.kept_by(rounds)), wanted, np.ones(len(wanted))
    )
    return routes.as_move(pot_ml, rounds, fresh, limits)


@pytest.mark.parametrize("seed", range(5))
def test_the_fresh_liquid_is_the_constrained_optimum(seed):
    rng = np.random.default_rng(seed)
    old, wanted = rng.dirichlet(np.ones(5), 2)
    weights = rng.lognormal(0, 1, 5)
    best = minimize(
        lambda fresh: (((0.6 * old + fresh - wanted) * weights) ** 2).sum(),
        np.full(5, 0.08),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda fresh: fresh.sum() - 0.4},
        tol=1e-14,
    )
    assert routes.doses_toward(old, np.array(0.6), wanted, weights) == pytest.approx(best.x, abs=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_every_round_keeps_the_limits_and_every_dose_can_be_delivered(seed):
    rng = np.random.default_rng(seed)
    liquids, (least_ml, step_ml) = rng.integers(2, 13), rng.choice([(0.02, 0.001), (0.1, 0.05)])
    limits = limits_for(
        liquids, least_ml, step_ml, max_add_ml=rng.choice([3, 15]), max_rounds=int(rng.integers(1, 4))
    )
    pot_ml = rng.dirichlet(np.ones(liquids)) * rng.uniform(2.2, 7.5)
    move = move_to(pot_ml, rng.dirichlet(np.ones(liquids)), rng.uniform(0.03, 0.9), limits)
    doses_ml = np.array([each.add_ml for each in move.rounds])
    assert len(doses_ml) <= limits.max_rounds
    assert doses_ml.sum() <= limits.max_add_ml + 1e-6
    assert doses_ml[doses_ml > 0].min() >= least_ml - 1e-9
    assert doses_ml / step_ml == pytest.approx((doses_ml / step_ml).round(), abs=1e-5)
    for each in move.rounds:
        assert pot_ml.sum() - each.drain_ml >= 2.2 - 1e-9
        pot_ml = each.applied_to(pot_ml)
        assert pot_ml.sum() <= 7.5 + 1e-6


def test_a_share_below_the_least_dose_is_reached_by_dilution():
    pot_ml = np.array([0.0, 4.0])
    after_ml = move_to(pot_ml, np.array([0.001, 0.999]), 0.1, limits_for(2)).applied_to(pot_ml)
    assert after_ml[0] / after_ml.sum() == pytest.approx(0.001, rel=0.1)


def test_the_belief_follows_a_biased_pump_through_its_rounds():
    move = Move(1.8, [2.0, 0.5], (Move(2.5, [0.3, 1.5]), Move(1.0, [1.0, 0.0])))
    blender = Blender([1, 3], limits_for(2), [1.0])
    blender.tell(move, [1.0])
    biased = Move(1.8, [2.002, 0.5], (Move(2.5, [0.3003, 1.5]), Move(1.0, [1.001, 0.0])))
    surplus_ml = biased.applied_to(np.array([1.0, 3.0])) - blender.pot_ml
    assert blender.evidence.blends[0].by_bias_ml[:, 0] == pytest.approx(surplus_ml / 0.001, rel=0.01)


def test_a_replay_follows_a_wrong_syringe_down_to_the_drains_tip():
    blender = Blender([1, 3], limits_for(2), [1.0])
    blender.tell(Move(1.0, [2.0, 0.0], (Move(2.5, [0.0, 1.0]),)), [1.0])
    # The first pump gives 0.8 mL for 2, so the second drain finds only 3.8 mL, and stops at 2.2.
    trails = [(blender.evidence.blends[0].trail, blender.pot_ml)]
    held_ml = replayed_ml(trails, np.array([[0.4, 1.0]]), np.array([0]), np.ones(1))
    assert held_ml[0, 0] == pytest.approx(np.array([1.55, 2.25]) * 2.2 / 3.8 + [0, 1])


def test_a_tube_that_blocks_midway_spares_the_readings_before():
    blender, trails = Blender([1, 3], limits_for(2), [1.0]), []
    for _ in range(2):
        blender.tell(Move(0.0, [1.0, 0.5]), [1.0])
        trails.append((blender.evidence.blends[-1].trail, blender.pot_ml))
    held_ml = replayed_ml(trails, np.array([[0.0, 1.0]]), np.array([1]), np.ones(1))
    assert held_ml[0] == pytest.approx(np.array([[2, 3.5], [2, 4]]))


def test_a_sealed_pot_keeps_what_it_holds():
    blender = Blender([2, 2], limits_for(2), [1.0], loss_per_s=[0, np.log(2) / 100])
    blender.set_pot([2, 2], 0)
    blender.seal(100)
    blender.unseal(900)
    assert blender.pot_at(1000) == pytest.approx([2, 0.5])
