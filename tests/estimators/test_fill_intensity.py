import math

import numpy as np
import pytest

from tickstate.estimators.fill_intensity import FillIntensity


def orders(a, k, count, seed=1):
    random = np.random.default_rng(seed)
    return random.exponential(1 / k, count), random.exponential(1 / a, count).cumsum()


def test_it_equals_the_weighted_batch_formula():
    distances, times = orders(2.0, 0.5, 400)
    intensity = FillIntensity(half_life_s=30.0, prior_a=4.0, prior_k=2.0, prior_orders=3.0)
    intensity.update_many(distances, times)
    weights = 0.5 ** ((times[-1] - times) / 30.0)
    watched_s = 30.0 / math.log(2) * (1 - weights[0])
    assert intensity.k == pytest.approx((3 + weights.sum()) / (3 / 2.0 + weights @ distances))
    assert intensity.a == pytest.approx((3 + weights[1:].sum()) / (3 / 4.0 + watched_s))


def test_the_rate_matches_the_orders_counted():
    distances, times = orders(5.0, 2.0, 50_000)
    intensity = FillIntensity(half_life_s=1e6)
    intensity.update_many(distances, times)
    for distance in (0.0, 0.5, 1.5):
        counted = (distances >= distance).sum() / times[-1]
        assert intensity.rate(distance) == pytest.approx(counted, rel=0.05)


def test_the_stated_error_is_the_real_one():
    misses = []
    for seed in range(300):
        intensity = FillIntensity(half_life_s=1e6)
        intensity.update_many(*orders(1.0, 1.0, 100, seed))
        misses.append((intensity.k - 1.0) / intensity.relative_error)
    assert np.std(misses) == pytest.approx(1.0, abs=0.15)


def test_silence_lowers_the_rate_but_an_outage_does_not():
    silent = FillIntensity()
    silent.update_many(*orders(1.0, 1.0, 100))
    away, before = silent.copy(), silent.a
    silent.advance(300.0)
    away.skip_to(300.0)
    assert silent.a < before / 2
    assert away.a == before


@pytest.mark.parametrize("sample", [(-1.0, 1.0), (math.nan, 1.0), (math.inf, 1.0), (1.0, math.nan)])
def test_a_bad_sample_changes_nothing(sample):
    intensity = FillIntensity()
    with pytest.raises(ValueError, match="finite"):
        intensity.update(*sample)
    assert math.isnan(intensity.a)
    assert math.isnan(intensity.k)
