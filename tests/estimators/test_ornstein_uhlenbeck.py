import math

import numpy as np
import pytest
from scipy.optimize import minimize
from statsmodels.tsa.ar_model import AutoReg

from tickstate.compiled import interpreted
from tickstate.estimators.ornstein_uhlenbeck import OrnsteinUhlenbeck

RESULTS = ("speed", "speed_sd", "half_life_s", "level", "level_sd", "sigma")


def path(random, gaps_s, speed=0.2, level=3.0, sigma=0.5):
    kept = np.exp(-speed * gaps_s)
    shocks = sigma * np.sqrt((1 - kept**2) / (2 * speed)) * random.normal(size=len(gaps_s))
    deviations = [0.0]
    for share, shock in zip(kept.tolist(), shocks.tolist(), strict=True):
        deviations.append(share * deviations[-1] + shock)
    return level + np.array(deviations), np.r_[0.0, gaps_s.cumsum()]


def fit(x, t, **settings):
    process = OrnsteinUhlenbeck(**settings)
    for sample in zip(x.tolist(), t.tolist(), strict=True):
        process.update(*sample)
    return process


def test_even_gaps_give_the_autoregression():
    x, t = path(np.random.default_rng(1), np.full(2000, 0.5))
    process, reference = fit(x, t), AutoReg(x, 1).fit()
    intercept, kept = reference.params
    assert process.speed == pytest.approx(-math.log(kept) / 0.5, rel=1e-9)
    assert process.level == pytest.approx(intercept / (1 - kept), rel=1e-9)
    assert process.speed_sd == pytest.approx(reference.bse[1] / kept / 0.5, rel=1e-3)
    assert process.half_life_s == pytest.approx(math.log(2) / process.speed)


@pytest.mark.parametrize("dispersion", [0.5, 2.0])
def test_irregular_gaps_agree_with_the_exact_likelihood(dispersion):
    random = np.random.default_rng(2)
    gaps_s = random.lognormal(-1.0, dispersion, 20_000)
    gaps_s[5000] = 200_000.0
    x, t = path(random, gaps_s)

    def deviance(parameters):
        speed, level, sigma = parameters
        variance = sigma**2 * -np.expm1(-2 * speed * gaps_s) / (2 * speed)
        errors = x[1:] - level - np.exp(-speed * gaps_s) * (x[:-1] - level)
        return np.sum(np.log(variance) + errors**2 / variance)

    speed, level, sigma = minimize(deviance, (0.2, 3.0, 0.5), method="Nelder-Mead").x
    process = fit(x, t)
    assert process.speed == pytest.approx(speed, abs=1.5 * process.speed_sd)
    assert process.level == pytest.approx(level, abs=0.5 * process.level_sd)
    assert process.sigma == pytest.approx(sigma, rel=0.01)


@pytest.mark.parametrize("memory_s", [None, 500.0])
def test_the_intervals_cover_the_truth(memory_s):
    random = np.random.default_rng(3)
    fits = [
        fit(*path(random, random.exponential(1.0, 2000)), memory_s=memory_s) for _ in range(200)
    ]
    assert 0.89 <= np.mean([abs(p.speed - 0.2) < 1.96 * p.speed_sd for p in fits]) <= 0.99
    assert 0.89 <= np.mean([abs(p.level - 3.0) < 1.96 * p.level_sd for p in fits]) <= 0.99


def test_forgetting_follows_a_change_of_speed():
    random = np.random.default_rng(4)
    (first, t), (second, _) = (path(random, np.ones(10_000), speed) for speed in (0.05, 0.5))
    process = fit(np.r_[first, second], np.r_[t, t + t[-1] + 1], memory_s=500.0)
    assert process.speed == pytest.approx(0.5, rel=0.2)


def test_a_large_level_costs_no_digits():
    x, t = path(np.random.default_rng(5), np.ones(2000), level=0.0, sigma=1e-5)
    assert fit(x + 1e5, t).speed == pytest.approx(fit(x, t).speed, rel=1e-4)


def test_without_reversion_there_is_no_level():
    process = fit(1.01 ** np.arange(100), np.arange(100.0))
    assert process.speed == pytest.approx(-math.log(1.01))
    assert process.half_life_s == math.inf
    assert math.isnan(process.level)


@pytest.mark.parametrize(
    "x", [[], [1], [1, 1, 1, 1], [1, -1, 1, -1, 1], [0, 1, 2, 3], [1, 5, 2, 4]]
)
def test_short_and_degenerate_runs_match_plain_python(x):
    x, t = np.array(x, float), np.array([0.0, 1.0, 1.0, 4.0, 4.5])[: len(x)]
    compiled = [getattr(fit(x, t), name) for name in RESULTS]
    with interpreted():
        plain = [getattr(fit(x, t), name) for name in RESULTS]
    assert plain == pytest.approx(compiled, nan_ok=True)
