import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from benchmarks.bandit import Trader, mean_reward
from tickstate.compiled import interpreted
from tickstate.estimators.bandit import Bandit
from tickstate.estimators.bandit_policy import POLICIES
from tickstate.estimators.checks import check_estimator

RANDOM = {"policy": "epsilon_greedy", "epsilon": 1.0}


@pytest.mark.parametrize(
    ("noise", "options", "expected"),
    [
        (500, RANDOM, 300),
        (500, {"policy": "greedy", "prior_mean": 0}, 351),
        (500, {"policy": "greedy"}, 411),
        (500, {"policy": "thompson"}, 392),
        (100, RANDOM, 300),
        (100, {"policy": "greedy", "prior_mean": 0}, 310),
        (100, {"policy": "greedy"}, 449),
        (100, {"policy": "thompson"}, 480),
        (500, {"policy": "thompson", "earlier": 100}, 445),
    ],
)
def test_the_reference_rewards_over_10_000_runs(noise, options, expected):
    assert mean_reward(noise, **options) == pytest.approx(expected, abs=4)


@pytest.mark.parametrize("horizon", [100, None])
@pytest.mark.parametrize(
    ("noise", "earlier", "least"), [(500, 0, 420), (100, 0, 482), (500, 100, 470)]
)
def test_the_default_policy_over_10_000_runs(noise, earlier, least, horizon):
    assert mean_reward(noise, earlier=earlier, horizon=horizon) >= least


def test_the_generic_checks_with_every_option():
    options = {"half_life_s": 50, "risk_aversion": 0.5, "minimize": True}
    check_estimator(Bandit, lambda seed=1: Bandit(3, 0, 1, None, seed=seed, **options))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("minimize", [False, True])
def test_each_policy_finds_the_best_arm_compiled_or_not(policy, minimize):
    rewards = np.random.default_rng(1).normal([0, -2, 2], 1, (200, 3))
    bandit = Bandit(3, 0, 5, None, policy=policy, seed=1, minimize=minimize)
    bandit.update_many([0, 1, 2], rewards[0])
    twin = bandit.copy()
    earned = Trader(bandit).run(rewards)
    assert (-earned if minimize else earned) > 1.5
    with interpreted():
        assert Trader(twin).run(rewards) == pytest.approx(earned)


def test_softmax_and_epsilon_choose_at_their_rates():
    def shares(**options):
        bandit = Bandit(3, [0, 1, 2], 1, 1, seed=1, **options)
        return np.bincount([bandit.choose() for _ in range(20_000)]) / 20_000

    odds = np.exp(np.arange(3) / 2)
    assert_allclose(shares(policy="softmax", temperature=2), odds / odds.sum(), atol=0.015)
    assert_allclose(shares(policy="epsilon_greedy", epsilon=0.3), [0.1, 0.1, 0.8], atol=0.015)
    assert_allclose(
        shares(policy="thompson"), Bandit(3, [0, 1, 2], 1, 1).probability_best(), atol=0.015
    )


def test_beliefs_are_the_weighted_posterior_in_whatever_order_results_come():
    rng = np.random.default_rng(2)
    arm, y, t = rng.integers(0, 2, 60), rng.normal(3, 2, 60), rng.uniform(0, 100, 60)
    scale = rng.uniform(0.5, 2, 60)
    weights = 0.5 ** ((t.max() - t) / 30) / (2 * scale) ** 2
    precision = 1 / 16 + np.bincount(arm, weights)
    mean = (1 / 16 + np.bincount(arm, weights * y)) / precision
    for order in t.argsort(), rng.permutation(60):
        bandit = Bandit(2, 1, 4, 2, half_life_s=30)
        bandit.update_many(arm[order], y[order], t[order], scale[order])
        assert_allclose([bandit.mean, bandit.sd], [mean, precision**-0.5])
    second = norm.cdf(np.diff(mean)[0] / np.sqrt(np.sum(1 / precision)))
    assert_allclose(bandit.probability_best(), [1 - second, second], atol=0.01)
    bandit.advance(1e6)
    assert_allclose([bandit.mean, bandit.sd], [[1, 1], [4, 4]])


def test_orders_sent_before_any_result_are_spread_over_the_arms():
    bandit = Bandit(4, [0, 0, 0, 0.1], 5, 5, seed=1)
    assert {bandit.choose() for _ in range(4)} == {0, 1, 2, 3}


def test_forgetting_follows_a_change_of_the_best_arm():
    def late_share(half_life_s):
        rng, bandit = np.random.default_rng(3), Bandit(2, 0, 2, 1, seed=1, half_life_s=half_life_s)
        arms = []
        for t in range(2400):
            arms.append(bandit.choose())
            bandit.update(arms[-1], rng.normal(arms[-1] == (t >= 2000)), t)
        return np.mean(arms[-300:])

    assert late_share(50) > 0.85 > 0.5 > late_share(None)


def test_noise_is_learned_and_risk_aversion_prefers_the_steady_arm():
    rewards = np.random.default_rng(4).normal([1.0, 1.5], [1, 4], (2000, 2))
    neutral, wary = (Bandit(2, 0, 100, None, risk_aversion=r) for r in (0.0, 0.1))
    for bandit in neutral, wary:
        bandit.update_many(np.tile([0, 1], 2000), rewards.ravel(), only=())
    assert_allclose(neutral.noise_sd, rewards.std(axis=0, ddof=1), rtol=0.03)
    assert (neutral.choose(), wary.choose()) == (1, 0)
    assert wary.probability_best()[0] > 0.99


def test_desks_merging_in_a_circle_end_with_every_order_once():
    rng = np.random.default_rng(5)
    desks, whole = [Bandit(2, 0, 9, None, desk=name) for name in "abc"], Bandit(2, 0, 9, None)
    old = []
    for _ in range(3):
        for desk in desks:
            results = np.tile([0, 1], 7), rng.normal(0, 3, 14)
            desk.update_many(*results)
            whole.update_many(*results)
        for i in range(7):
            old.append(json.loads(json.dumps(desks[i % 3].export())))
            desks[(i + 1) % 3].merge(old[-1])
    for desk in desks:
        restored = Bandit(2, 0, 9, None, desk=desk._desk)
        restored.restore(json.loads(json.dumps(desk.save())))
        for export in old[::-1]:
            restored.merge(export)
        assert restored.count.tolist() == [63, 63]
        assert_allclose([restored.mean, restored.sd], [whole.mean, whole.sd])


def test_no_export_and_no_difference_of_exports_shows_one_order():
    bandit, orders = Bandit(2, 0, 1, 1, desk="a"), []
    for i in range(12):
        bandit.update(0, float(i))
        orders.append(bandit.export()["desks"]["a"]["arms"].get("0", {"orders": 0})["orders"])
    assert orders == [0] * 4 + [5] * 5 + [10] * 3
    bandit.update_many([1] * 6, range(6), noise_scale=[0.001] + [1] * 5)
    assert "1" not in bandit.export()["desks"]["a"]["arms"]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda b: b.update(2, 1.0, 0.0), "arm must be"),
        (lambda b: b.update(-1, 1.0, 0.0), "arm must be"),
        (lambda b: b.update(0, 1.0), "needs the order's time"),
        (lambda b: b.export(), "give this desk a name"),
        (lambda b: b.merge({"desks": {"x": {}}}), "not a desk's export"),
        (lambda b: b.merge(Bandit(2, 0, 1, 1, minimize=True, desk="x").export()), "counts costs"),
        (lambda b: Bandit(2, 0, 1, 1, policy="best"), "policy must be one of index"),
        (lambda b: Bandit(2, 0, 0, 1), "prior_sd must be positive"),
    ],
)
def test_mistakes_are_named(act, message):
    with pytest.raises(ValueError, match=message):
        act(Bandit(2, 0, 1, 1, half_life_s=10))
