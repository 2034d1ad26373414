import numpy as np
import pytest
from scipy import stats

from tickstate.estimators import BetaBernoulli, GammaPoisson, NormalGamma


def on_a_grid(grid, log_density):
    weights = np.exp(log_density - log_density.max())
    mean = np.average(grid, weights=weights)
    return pytest.approx((mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5), rel=1e-6)


@pytest.mark.parametrize("forgetting", [1.0, 0.9])
def test_posteriors_match_bayes_rule_on_a_grid(forgetting):
    rng, grid = np.random.default_rng(0), np.linspace(1e-9, 1 - 1e-9, 5001)
    wins, coin = rng.random(40) < 0.3, BetaBernoulli(2, 3, forgetting)
    coin.update_many(wins)
    evidence = stats.bernoulli.logpmf(wins, grid[:, None]) @ forgetting ** np.arange(39, -1, -1)
    expected = on_a_grid(grid, stats.beta.logpdf(grid, 2, 3) + evidence)
    assert (coin.mean, coin.standard_error) == expected
    assert (coin.posterior().mean(), coin.posterior().std()) == expected

    exposure, grid = rng.uniform(0.5, 2, 40), 20 * grid
    events, arrivals = rng.poisson(4 * exposure), GammaPoisson(2, 0.5, forgetting)
    arrivals.update_many(events, exposure)
    weights = forgetting ** (exposure.sum() - exposure.cumsum())
    evidence = stats.poisson.logpmf(events, grid[:, None] * exposure) @ weights
    expected = on_a_grid(grid, stats.gamma.logpdf(grid, 2, scale=2) + evidence)
    assert (arrivals.rate, arrivals.standard_error) == expected
    assert (arrivals.posterior().mean(), arrivals.posterior().std()) == expected
    spread = 3 * arrivals.rate + 9 * arrivals.standard_error**2
    assert arrivals.predictive(3.0).stats() == pytest.approx((3 * arrivals.rate, spread))


def test_the_student_t_prediction_is_calibrated_from_the_third_sample():
    rng, levels = np.random.default_rng(1), []
    for x in rng.normal(50, 3, (3000, 4)):
        steps = NormalGamma().update_many(x)
        levels.append(((x[3] - steps.mean[2]) / steps.scale[2], steps.degrees_of_freedom[2]))
    assert stats.kstest(stats.t.cdf(*np.transpose(levels)), "uniform").pvalue > 0.01


def test_a_prior_from_history_is_worth_what_it_is_told():
    history, later = np.random.default_rng(2).normal(5, 2, (2, 30))
    informed = NormalGamma.from_history(history, worth=30)
    informed.update_many(later)
    both = np.concatenate([history, later])
    interval = stats.ttest_1samp(both, 0).confidence_interval()
    assert informed.posterior().interval(0.95) == pytest.approx(interval)
    coin = BetaBernoulli.from_history([1, 0, 0] * 100, worth=9)
    assert (coin.mean, coin.prior_successes) == pytest.approx((1 / 3, 3), rel=0.01)
    arrivals = GammaPoisson.from_history([6] * 100, worth=10, exposure=2.0)
    assert (arrivals.rate, arrivals.prior_events) == pytest.approx((3, 30), rel=0.01)
