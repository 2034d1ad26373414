import itertools
import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import poisson

from tests.support import data_file
from tickstate.estimators import BayesianPIN


def simulate(rng, alpha, mu, epsilon, delta=0.5, buckets=250):
    news = rng.choice([0, 1, -1], buckets, p=[1 - alpha, alpha * (1 - delta), alpha * delta])
    return np.column_stack([rng.poisson(epsilon + mu * (news == side)) for side in (1, -1)])


def fit(counts, **settings):
    model = BayesianPIN(bucket_s=60, **settings)
    for buys, sells in counts.tolist():
        model.update_counts(buys, sells)
    return model


def as_trades(rng, counts, start_s=0.0):
    buckets = np.repeat(np.arange(len(counts)).repeat(2), counts.ravel())
    times = start_s + 60 * (buckets + rng.random(len(buckets)))
    is_buy = np.repeat(np.resize([True, False], counts.size), counts.ravel())
    return is_buy[times.argsort()], np.sort(times)


def test_mean_error_over_simulated_markets():
    rng, errors, covered = np.random.default_rng(1), [], []
    grid = itertools.product([0.1, 0.3, 0.5, 0.7], [10, 100, 1000, 10_000], [0.4, 1, 2], range(10))
    for alpha, epsilon, ratio, _ in grid:
        model = fit(simulate(rng, alpha, ratio * epsilon, epsilon))
        errors.append(abs(model.pin - alpha * ratio / (alpha * ratio + 2)))
        covered.append(errors[-1] < 2 * model.pin_sd)
    print(f"mean error {np.mean(errors):.4f}; two standard errors cover {np.mean(covered):.0%}")
    assert np.mean(errors) <= 0.012
    assert 0.85 < np.mean(covered) < 0.99


@pytest.mark.parametrize("name", ["BSheavy", "dailytrades"])
def test_published_fits_in_any_order(name):
    counts = pl.read_csv(data_file(f"reference/pin/{name}.csv")).to_numpy()
    published = pl.read_csv(data_file("reference/pin/published_estimates.csv")).filter(data=name)
    rng = np.random.default_rng(2)
    orders = [counts, *(rng.permutation(counts) for _ in range(200))]
    errors = [abs(fit(order).pin - published["pin"].item()) for order in orders]
    print(f"{name}: worst error {max(errors):.4f}")
    assert max(errors) < 0.02


@pytest.mark.parametrize(("epsilon", "mu"), [(100, 80), (1e6, 1e4), (1e6, 2e6), (1e12, 1e12)])
def test_it_learns_each_parameter_at_any_scale(epsilon, mu):
    model = fit(simulate(np.random.default_rng(3), 0.4, mu, epsilon, delta=0.2, buckets=2000))
    assert (model.alpha, model.delta) == pytest.approx((0.4, 0.2), abs=0.04)
    assert (model.mu, model.epsilon) == pytest.approx((mu, epsilon), rel=0.03)


@pytest.mark.parametrize("epsilon", [0, 10, 10_000])
def test_no_informed_flow_reads_as_none(epsilon):
    assert fit(simulate(np.random.default_rng(4), 0.0, 0, epsilon)).pin < 0.03


def test_forgetting_follows_a_change():
    rng = np.random.default_rng(5)
    counts = np.vstack([simulate(rng, 0.6, 200, 100, buckets=1000), simulate(rng, 0.1, 50, 100)])
    assert fit(counts).pin > 0.25
    assert fit(counts, forgetting=0.97).pin < 0.06


def test_trades_teach_what_their_counts_do_empty_buckets_included():
    rng = np.random.default_rng(6)
    counts = np.vstack([[2, 2], simulate(rng, 0.3, 6, 1)])
    assert (counts.sum(axis=1) == 0).any()
    model = BayesianPIN(bucket_s=60)
    model.update_many(*as_trades(rng, counts))
    model.advance(60.0 * len(counts))
    assert model.pin == pytest.approx(fit(counts).pin, rel=1e-12)


def test_a_cut_first_bucket_and_an_outage_are_not_learned():
    rng = np.random.default_rng(7)
    counts = simulate(rng, 0.3, 100, 100, buckets=40)
    is_buy, times = as_trades(rng, counts)
    times[times >= 1200] += 6e7
    model = BayesianPIN(bucket_s=60)
    model.update_many(is_buy[times > 50], times[times > 50])
    model.advance(6e7 + 2400)
    assert model.pin == pytest.approx(fit(counts[1:]).pin, rel=1e-12)


def test_the_posterior_is_bayes_rule_after_each_trade_and_through_silence():
    model = fit(simulate(np.random.default_rng(8), 0.3, 30, 20, delta=0.3))
    prior = [1 - model.alpha, model.alpha * (1 - model.delta), model.alpha * model.delta]
    rates = model.epsilon + model.mu * np.array([[0, 0], [1, 0], [0, 1]])
    model.advance(0.0)
    counts = np.zeros(2)
    for t, side in [(1.0, 0), (2.0, 0), (2.5, 1), (3.0, 0), (20.0, None), (59.0, None)]:
        if side is None:
            model.advance(t)
        else:
            model.update(side == 0, t)
            counts[side] += 1
        joint = prior * poisson.pmf(counts, rates * t / 60).prod(axis=1)
        posterior = [model.no_news, model.good_news, model.bad_news]
        assert posterior == pytest.approx(joint / joint.sum(), rel=1e-9)


def test_a_million_trades_in_the_open_bucket_do_not_overflow():
    model = fit(simulate(np.random.default_rng(9), 0.3, 5e5, 5e5))
    results = model.update_many(np.ones(10**6, bool), np.linspace(0, 59, 10**6), only="good_news")
    assert np.isfinite(results.good_news).all()
    assert results.good_news[-1] == 1.0
    assert math.isfinite(model.pin)
