import math
import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import data_file
from tickstate.estimators import (
    ChangeDetector,
    Covariance,
    DecayedCovariance,
    DecayedMoments,
    DecayedQuantile,
    Moments,
    NormalGamma,
)


def digits(value, certified):
    return -np.log10(np.maximum(np.abs(value / certified - 1), 1e-15)).max()


@pytest.mark.parametrize("name", ["NumAcc1", "NumAcc2", "NumAcc3", "NumAcc4", "Michelso", "Lew"])
def test_nist_univariate_sets(name):
    header, body = re.split(r"Data: Y\s+-+", data_file(f"reference/nist/{name}.dat").read_text())
    mean, sd = (float(re.search(rf"Sample {key}.*:\s+(\S+)", header)[1]) for key in ("M", "S"))
    x, moments = np.array(body.split(), float), Moments()
    moments.update_many(x)
    assert digits(moments.mean, mean) >= 14
    assert digits(math.sqrt(moments.variance), sd) >= digits(x.std(ddof=1), sd) - 1


def test_decayed_results_are_the_weighted_ones():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 2000)) + np.linspace(0, 9, 2000)
    t = rng.choice([0.0, 0.5, 0.5, 3.0, 20.0], 2000).cumsum()
    weights = 2.0 ** ((t - t[-1]) / 30)
    moments, pair = DecayedMoments(30), DecayedCovariance(30)
    moments.update_many(x, t)
    pair.update_many(x, y, t)
    (xx, xy), (_, yy) = np.cov(x, y, aweights=weights, ddof=0)
    error = math.sqrt(np.cov(x, aweights=weights) * np.sum(weights**2)) / weights.sum()
    assert (moments.mean, moments.variance, moments.standard_error) == pytest.approx(
        (np.average(x, weights=weights), xx, error), rel=1e-12
    )
    assert (pair.covariance, pair.beta, pair.correlation) == pytest.approx(
        (xy, xy / xx, xy / math.sqrt(xx * yy)), rel=1e-12
    )
    assert Covariance().update_many(x, y).covariance[-1] == pytest.approx(np.cov(x, y)[0, 1], 1e-12)


def test_a_prior_counts_as_earlier_samples():
    moments = Moments(prior_mean=2.0, prior_variance=1.0, prior_count=3)
    moments.update(6.0)
    assert (moments.count, moments.mean) == (1, 3.0)
    assert moments.variance == pytest.approx(np.var([1, 2, 3, 6], ddof=1))
    decayed = DecayedMoments(1.0, prior_mean=2.0, prior_count=3)
    decayed.update(6.0, t=1e9)
    assert decayed.mean == 3.0
    with pytest.raises(ValueError, match="needs prior_count"):
        Moments(prior_mean=2.0)


def test_a_step_back_is_no_time_and_a_long_gap_forgets_all():
    steps = DecayedMoments(1.0).update_many([1, 3, 7], t=[5, 2, 1e9])
    assert steps.mean.tolist() == [1, 2, 7]
    assert steps.variance.tolist() == [0, 1, 0]


def test_tiny_moves_of_a_large_price_and_then_a_flat_run():
    moves = 1e5 + np.random.default_rng(1).normal(0, 1e-5, 10_000)
    x = np.concatenate([moves, np.full(100_000, 1e5)])
    small, t = x - 1e5, np.arange(len(x))
    assert Moments().update_many(x).variance[-1] == pytest.approx(small.var(ddof=1), 1e-11, 0)
    decayed = DecayedMoments(50).update_many(x, t)
    exact = np.cov(small[:10_000], aweights=2.0 ** (t[:10_000] / 50), ddof=0)
    assert decayed.variance[9_999] == pytest.approx(exact, 1e-11, 0)
    assert decayed.variance.min() >= 0
    assert decayed.mean[-1] == 1e5
    assert np.nanmin(NormalGamma(forgetting=0.99).update_many(x).scale) >= 0
    assert math.isnan(DecayedCovariance(50).update_many(x, -x, t).correlation[-1])


def test_a_hundred_million_updates_do_not_drift():
    x = 1e5 + np.random.default_rng(2).normal(0, 1e-5, 10**6)
    moments, decayed, fresh = Moments(), DecayedMoments(1000), DecayedMoments(1000)
    t = np.arange(10**6, dtype=float)
    for _ in range(100):
        t += 10**6
        moments.update_many(x, only=())
        decayed.update_many(x, t, only=())
    fresh.update_many(x, t, only=())
    assert moments.mean == float(Fraction(math.fsum(x - 1e5)) / 10**6 + 10**5)
    assert moments.variance == pytest.approx((x - 1e5).var() * 1e8 / (1e8 - 1), 1e-10, 0)
    assert (decayed.mean, decayed.variance) == pytest.approx((fresh.mean, fresh.variance), 1e-12, 0)


def rank_errors(x, t, probability, half_life_s):
    """How far the weight below the estimate is from the probability, at 200 times."""
    found = DecayedQuantile(probability, half_life_s).update_many(x, t).quantile
    for i in np.linspace(0, len(x) - 1, 200).astype(int):
        weights, seen = 2.0 ** ((t[: i + 1] - t[i]) / half_life_s), x[: i + 1]
        below, up_to = (
            weights @ side / weights.sum() for side in (seen < found[i], seen <= found[i])
        )
        yield max(below - probability, probability - up_to, 0.0)


@pytest.mark.parametrize("probability", [0.01, 0.1, 0.5, 0.95])
@pytest.mark.parametrize("half_life_s", [20, 1000])
@pytest.mark.parametrize("shape", ["steady", "trend", "jumps", "wild", "ticks"])
def test_the_quantile_is_close_to_the_weighted_one(shape, half_life_s, probability):
    rng, n = np.random.default_rng(3), 20_000
    noise, t = rng.normal(size=n), rng.exponential(size=n).cumsum()
    x = {
        "steady": noise,
        "trend": 1e-5 * (noise + t / 500),
        "jumps": 1e5 + noise + 30 * np.sign(np.sin(t / 1500)),
        "wild": np.exp(4 * noise) * np.where(rng.random(n) < 0.02, 1e9, 1),
        "ticks": np.round(noise + np.sin(t / 2000)),
    }[shape]
    errors = list(rank_errors(x, t, probability, half_life_s))
    assert np.mean(errors) < (0.012 if shape in ("trend", "jumps") else 0.004)
    assert max(errors) < 0.06


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=63), st.sampled_from([0.101, 0.503]))
def test_the_quantile_of_a_few_samples_is_exact(x, probability):
    found = DecayedQuantile(probability, 1.0).update_many(x, np.zeros(len(x))).quantile[-1]
    assert found == np.quantile(x, probability, method="inverted_cdf")


def test_the_quantile_forgets_everything_in_a_long_gap():
    x, t = np.r_[np.arange(500.0), -7, 3, 5], np.r_[np.zeros(500), [1e9] * 3]
    assert DecayedQuantile(0.5, 1.0).update_many(x, t).quantile[-1] == 3


@pytest.mark.parametrize("scale", [1e-5, 1e5])
def test_changes_are_found_soon_and_seldom_without_cause(scale):
    rng = np.random.default_rng(4)
    calm = rng.normal(size=1_000_000)
    calm[500::1000] = 1e6
    assert ChangeDetector().update_many(scale * calm).changes[-1] < 100
    levels = np.repeat(np.arange(200) % 2, 500)
    change = ChangeDetector().update_many(scale * (rng.normal(size=len(levels)) + levels)).change
    signed = change.reshape(200, 500)[1:] * np.where(np.arange(1, 200) % 2, 1, -1)[:, None]
    delays = [np.argmax(row == 1) if (row == 1).any() else 500 for row in signed]
    assert np.median(delays) < 25
    assert np.mean(np.less(delays, 100)) > 0.95
