import math

import numpy as np
import pykalman
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter as StatsmodelsFilter

from tests.support import data_file
from tickstate.estimators import (
    ExtendedKalmanFilter,
    KalmanFilter,
    KalmanRegression,
    ParticleFilter,
    UnscentedKalmanFilter,
    fit_noise,
)

F = np.array([[0.9, 0.2, 0.0], [-0.1, 0.8, 0.1], [0.0, 0.0, 0.95]])
H = np.array([[1.0, 0.0, 0.5], [0.3, -1.0, 0.0]])
Q = np.array([[0.2, 0.05, 0.0], [0.05, 0.1, 0.0], [0.0, 0.0, 0.3]])
R = np.array([[1.0, 0.4], [0.4, 0.5]])
MEAN, PRIOR = np.array([1.0, -1.0, 0.0]), np.eye(3) + 0.5
Z = np.random.default_rng(0).normal(size=(400, 2))


def statsmodels_steps(z, transition, observation, process_noise, noise, mean, prior):
    m, n = np.shape(observation)[:2]
    model = StatsmodelsFilter(m, n, tolerance=0)
    model.bind(np.ascontiguousarray(z))
    model["transition"], model["design"], model["selection"] = transition, observation, np.eye(n)
    model["state_cov"], model["obs_cov"] = process_noise, noise
    model.initialize_known(mean, prior)
    found = model.filter()
    return found.filtered_state.T, found.filtered_state_cov.T, found.llf_obs.cumsum()


def assert_steps(steps, expected, tolerance=1e-9):
    for name, column in zip(("mean", "covariance", "log_likelihood"), expected, strict=True):
        assert_allclose(steps[name], column, rtol=tolerance, atol=tolerance, err_msg=name)


def test_kalman_agrees_with_pykalman():
    theirs = pykalman.KalmanFilter(F, H, Q, R, None, None, MEAN, PRIOR)
    steps = KalmanFilter(F, H, Q, R, MEAN, PRIOR).update_many(Z)
    assert_allclose(steps.mean, theirs.filter(Z)[0], atol=1e-9)
    assert_allclose(steps.covariance, theirs.filter(Z)[1], atol=1e-9)
    assert steps.log_likelihood[-1] == pytest.approx(theirs.loglikelihood(Z), rel=1e-9)


def test_kalman_agrees_with_statsmodels_through_gaps():
    z = Z.copy()
    z[0], z[200, 0], z[201:205], z[390, 1] = [math.nan] * 4
    steps = KalmanFilter(F, H, Q, R, MEAN, PRIOR, nan_is_missing=True).update_many(z)
    assert_steps(steps, statsmodels_steps(z, F, H, Q, R, MEAN, PRIOR))


def test_kalman_agrees_with_statsmodels_on_irregular_steps():
    def transition(dt):
        return (1, dt), (0, 1)

    def process_noise(dt):
        return (dt**3 / 3, dt**2 / 2), (dt**2 / 2, dt)

    dt = np.random.default_rng(1).choice([0.0, 0.1, 1.0, 1.0, 7.0], 400)
    dt[100:300] = 0.5
    rest = 0.3 * np.eye(1), np.zeros(2), np.eye(2)
    steps = KalmanFilter(transition, [1, 0], process_noise, *rest).update_many(Z[:, 0], dt)
    moves, noises = (
        np.dstack([f(d) for d in np.roll(dt, -1)]) for f in (transition, process_noise)
    )
    assert_steps(steps, statsmodels_steps(Z[:, :1], moves, np.eye(1, 2), noises, *rest))


def test_kalman_regression_agrees_with_statsmodels():
    x, rest = np.random.default_rng(2).normal(size=(400, 3)), (Q, np.eye(1), MEAN, PRIOR)
    steps = KalmanRegression(3, *rest).update_many(x, Z[:, 0])
    assert_steps(steps, statsmodels_steps(Z[:, :1], np.eye(3), x.T[None], *rest))


@pytest.mark.parametrize("scale", [1e-5, 1.0, 1e5])
def test_the_nile_fit_gives_the_published_variances(scale):
    volume = np.loadtxt(data_file("reference/nile.csv"), delimiter=",", skiprows=1)[:, 1]
    fit = fit_noise(volume * scale)
    assert fit.observation_noise / scale**2 == pytest.approx(15099, rel=0.001)
    assert fit.process_noise / scale**2 == pytest.approx(1469.1, rel=0.001)


def test_the_fit_recovers_a_trend_model_with_gaps():
    rng = np.random.default_rng(3)
    slope = rng.normal(0, 0.01, 5000).cumsum()
    z = 1e4 + (slope + rng.normal(0, 0.5, 5000)).cumsum() + rng.normal(size=5000)
    z[rng.random(5000) < 0.05] = math.nan
    fit = fit_noise(z, [[1, 1], [0, 1]], [1, 0])
    assert [*fit.process_noise, *fit.observation_noise] == pytest.approx([0.25, 1e-4, 1], rel=0.3)


def test_a_vague_prior_and_a_precise_sensor_stay_positive_definite():
    t = np.arange(2000.0)
    z = 3.0 + 0.5 * t + np.random.default_rng(4).normal(0, 1e-6, 2000)
    steps = KalmanFilter([[1, 1], [0, 1]], [1, 0], 0.0, 1e-12, prior_covariance=1e8).update_many(z)
    assert np.linalg.eigvalsh(steps.covariance[1:]).min() > 0
    rows = np.column_stack([t**0, t - t[-1]])
    assert_allclose(steps.covariance[-1], 1e-12 * np.linalg.inv(rows.T @ rows), rtol=1e-9)
    assert_allclose(steps.mean[-1], np.linalg.lstsq(rows, z)[0], rtol=1e-12)


@pytest.mark.parametrize("rounds", [2, pytest.param(100, marks=pytest.mark.slow)])
def test_a_long_run_ends_where_a_short_one_does(rounds):
    rng = np.random.default_rng(5)
    z, dt = 1e5 + rng.normal(0, 1e-5, 10**6), rng.uniform(0.5, 2, 10**6)
    long, short = (KalmanFilter(np.eye(2), [[1, 0]], [1e-14, 0], 1e-10) for _ in range(2))
    for _ in range(rounds):
        long.update_many(z, dt, only=())
    short.update_many(z[-10_000:], dt[-10_000:], only=())
    assert_allclose(long.mean, short.mean, rtol=1e-15)
    assert_allclose(long.covariance, short.covariance, rtol=1e-12)


def test_outliers_are_resisted_and_a_true_jump_is_followed():
    z = np.random.default_rng(6).normal(size=1000) + 100.0
    z[[200, 300, 301, 400, 401, 402]] += [1e6, 50, 50, 50, -50, 50]
    z[600:] += 40
    level = KalmanFilter(1, 1, 1e-6, 1.0, outlier_sd=5)
    means = level.update_many(z).mean[:, 0]
    assert np.abs(means[100:602] - 100).max() < 0.4
    assert np.abs(means[602:] - 140).max() < 3
    assert level.outliers == 8


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: KalmanFilter(F, H, -Q, R), "process_noise must be symmetric, with no negative"),
        (lambda: KalmanFilter(F, H, Q, [[1, 2], [2, 1]]), "observation_noise must be symmetric"),
        (lambda: KalmanFilter(F, H, Q, [[1, 0], [0.5, 1]]), "observation_noise must be symmetric"),
        (lambda: KalmanFilter(F, [1, 0], Q, R), r"transition must have shape \(2, 2\)"),
        (lambda: KalmanFilter(F, H, Q, R).update_many(Z, [2] * 400), "as a function of dt"),
        (lambda: KalmanFilter(1, 1, 1, 1).update(math.nan), "nan_is_missing=True"),
        (lambda: KalmanFilter(1, 1, 1, 1).update(1.0, dt=-1), "dt must be finite and not negative"),
        (lambda: fit_noise([5.0] * 20), "never moves"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def drift(x, dt):
    return x[0] + 0.2 * dt * x[1], 0.9 * x[1]


def sense(x):
    return x[0], x[0] - x[1]


def linear_steps(z):
    model = [[1, 0.2], [0, 0.9]], [[1, 0], [1, -1]], [0.04, 0.09], [1, 1], [1, 0], 1
    return KalmanFilter(*model, nan_is_missing=True).update_many(z)


@pytest.mark.parametrize("cls", [ExtendedKalmanFilter, UnscentedKalmanFilter])
def test_nonlinear_filters_are_kalman_on_a_linear_model(cls):
    z = Z.copy()
    z[50, 0] = math.nan
    steps = cls(drift, sense, [0.04, 0.09], [1, 1], [1, 0], 1, nan_is_missing=True).update_many(z)
    assert_steps(steps, linear_steps(z).values())


def test_the_particle_filter_is_kalman_on_a_linear_model():
    def transition(x, dt, noise):
        first, second = drift(x, dt)
        return first + 0.2 * noise[0], second + 0.3 * noise[1]

    def log_density(x, z):
        return -0.5 * ((z[0] - x[0]) ** 2 + (z[1] - x[0] + x[1]) ** 2) - math.log(2 * math.pi)

    cloud = ParticleFilter(transition, log_density, [1, 0], 1, 20_000, observations=2, seed=1)
    steps, exact = cloud.update_many(Z[:100]), linear_steps(Z[:100])
    assert_allclose(steps.mean, exact.mean, atol=0.04)
    assert_allclose(steps.covariance, exact.covariance, atol=0.03)
    assert steps.log_likelihood[-1] == pytest.approx(exact.log_likelihood[-1], abs=0.5)


def grow(x, dt):
    return 0.5 * x + 25 * x / (1 + x * x) + 2.0


def square(x):
    return x * x / 20


def test_the_particle_filter_beats_both_when_the_sign_is_hidden():
    rng, truth = np.random.default_rng(7), [0.0]
    for noise in rng.normal(0, 5, 2000):
        truth.append(grow(truth[-1], 1) + noise)
    z = square(np.array(truth)) + rng.normal(size=len(truth))
    filters = [
        ParticleFilter(
            lambda x, dt, noise: grow(x, dt) + 5 * noise,
            lambda x, z: -0.5 * (z - square(x)) ** 2,
            0.0,
            4.0,
            seed=1,
        ),
        ExtendedKalmanFilter(grow, square, 25, 1, 0.0, 4.0),
        UnscentedKalmanFilter(grow, square, 25, 1, 0.0, 4.0),
    ]
    errors = [np.sqrt(np.mean((f.update_many(z).mean[:, 0] - truth) ** 2)) for f in filters]
    assert errors[0] < 0.95 * min(errors[1:])


def test_one_step_of_each_linearisation_is_the_textbooks():
    extended = ExtendedKalmanFilter(grow, square, 25, 1, 10.0, 4.0)
    extended.update(7.0)
    assert (*extended.mean, *extended.covariance[0]) == pytest.approx((10 + 0.8 * 2, 0.8), 1e-9)
    # For a square, three sigma points give the exact mean 5.2, variance 4.08 and covariance 4.
    unscented = UnscentedKalmanFilter(grow, square, 25, 1, 10.0, 4.0)
    unscented.update(7.0)
    expected = 10 + 4 / 5.08 * 1.8, 4 - 16 / 5.08
    assert (*unscented.mean, *unscented.covariance[0]) == pytest.approx(expected, 1e-12)


def test_a_model_that_fails_leaves_the_state_intact():
    def transition(x, dt, noise=0.0):
        return x + noise + math.sqrt(1 - dt)

    for broken in (
        UnscentedKalmanFilter(transition, square, 1, 1, 0.0, 1),
        ParticleFilter(transition, lambda x, z: -0.5 * (z - square(x)) ** 2, 0.0, 1),
    ):
        broken.update(1.0)
        before = broken.save()
        with pytest.raises(ValueError, match="not finite"):
            broken.update(1.0, dt=2.0)
        assert broken.save() == before
