import numpy as np
import pytest
from numpy.testing import assert_allclose

from tickstate.estimators import KalmanRegression, KalmanSpread

N = 20_000


def pair(seed, ratio_step=0.0, intercept_step=0.0, noise=0.3):
    rng = np.random.default_rng(seed)
    x = 100 * np.exp(rng.normal(0, 0.003, N).cumsum())
    ratio = 1.5 + rng.normal(0, ratio_step, N).cumsum()
    intercept = 10 + rng.normal(0, intercept_step, N).cumsum()
    return x, ratio * x + intercept + rng.normal(0, noise, N), ratio


@pytest.mark.parametrize(
    ("ratio_step", "intercept_step"), [(0, 0), (1e-5, 1e-3), (1e-3, 0), (0, 0.03), (1e-2, 1.0)]
)
@pytest.mark.parametrize("seed", range(3))
def test_it_predicts_nearly_as_well_as_a_filter_told_the_noise(seed, ratio_step, intercept_step):
    x, y, ratio = pair(seed, ratio_step, intercept_step)
    steps = KalmanSpread().update_many(x, y)
    told = KalmanRegression(2, [ratio_step**2, intercept_step**2], 0.09)
    best = told.update_many(np.column_stack([x, x**0]), y).mean
    ours, theirs = (
        np.std((y[1:] - slope[:-1] * x[1:] - level[:-1])[500:])
        for slope, level in ((steps.hedge_ratio, steps.intercept), best.T)
    )
    assert ours < 1.01 * theirs
    assert steps.zscore[500:].std() == pytest.approx(1, abs=0.01)
    misses = [np.abs(slope - ratio)[500:].mean() for slope in (steps.hedge_ratio, best[:, 0])]
    assert misses[0] < 4 * misses[1]


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-7, 1e-7), (1e3, 1e3), (1e3, 1e-7)])
def test_the_scale_of_prices_makes_no_difference(x_scale, y_scale):
    x, y, _ = pair(0, 1e-4)
    plain, scaled = (
        KalmanSpread().update_many(a * x, b * y) for a, b in ((1, 1), (x_scale, y_scale))
    )
    assert_allclose(scaled.zscore, plain.zscore, atol=1e-6)
    assert_allclose(scaled.hedge_ratio * x_scale / y_scale, plain.hedge_ratio, rtol=1e-6)


def test_tiny_moves_of_large_prices_survive_a_flat_run():
    rng, spread = np.random.default_rng(1), KalmanSpread()
    moves = rng.normal(0, 1e-5, 5000)
    x, y = 1e5 + moves, 1e5 + 2 * moves + rng.normal(0, 1e-6, 5000)
    spread.update_many(x, y)
    spread.update_many(np.full(10**5, 1e5), np.full(10**5, 1e5))
    steps = spread.update_many(x, y)
    assert np.abs(steps.hedge_ratio - 2).max() < 0.05
    assert np.abs(steps.zscore).max() < 5
    assert spread.noise_sd == pytest.approx(1e-6, rel=0.1)


def test_outliers_are_flagged_and_ignored_and_a_jump_is_followed():
    x, y, _ = pair(2)
    y[1000:10_000:500] *= 10
    y[12_000:] += 20
    steps = KalmanSpread().update_many(x, y)
    assert steps.zscore[1000:10_000:500].min() > 1000
    assert np.abs(steps.hedge_ratio[1000:12_000] - 1.5).max() < 0.08
    assert np.abs(steps.zscore[12_003:12_200]).max() < 4
    assert steps.hedge_ratio[-1] == pytest.approx(1.5, abs=0.03)


@pytest.mark.parametrize("factor", [0.1, 30])
def test_a_change_in_the_noise_is_learned(factor):
    (x, first, _), (_, second, _) = pair(3), pair(3, noise=0.3 * factor)
    zscore = KalmanSpread().update_many(x, np.where(np.arange(N) < 5000, first, second)).zscore
    assert zscore[8000:10_000].std() == pytest.approx(1, abs=0.1)


def test_noise_that_starts_after_a_frozen_price_is_learned_at_once():
    x, y, _ = pair(4)
    y[:1000] = y[1000]
    assert np.abs(KalmanSpread().update_many(x, y).zscore[1100:]).max() < 6
