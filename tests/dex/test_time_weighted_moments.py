import numpy as np
import pytest

from tickstate.estimators.time_weighted_moments import TimeWeightedMoments


def test_it_equals_the_weighted_moments_of_the_samples_and_the_prior():
    chance = np.random.default_rng(1)
    x, durations_s = chance.normal(-3, 2, 500), chance.exponential(12, 500)
    moments = TimeWeightedMoments(half_life_s=900, prior_mean=1.0, prior_sd=5.0, prior_s=600)
    moments.update_many(x, durations_s)
    # The prior is two points, a standard deviation either side, that held before the samples.
    edges_s = np.cumsum([-600, 600, *durations_s])
    prior, *weights = np.diff(2 ** ((edges_s - edges_s[-1]) / 900))
    points, weights = np.array([-4.0, 6.0, *x]), [prior / 2, prior / 2, *weights]
    mean = np.average(points, weights=weights)
    assert moments.mean == pytest.approx(mean, rel=1e-10)
    assert moments.variance == pytest.approx(np.average((points - mean) ** 2, weights=weights))


def test_a_value_weighs_the_same_however_often_it_is_repeated():
    once, often = TimeWeightedMoments(60, 0, 5, 10), TimeWeightedMoments(60, 0, 5, 10)
    once.update(2.0, 100.0)
    often.update_many(np.full(1000, 2.0), np.full(1000, 0.1))
    assert (often.mean, often.variance) == pytest.approx((once.mean, once.variance))
