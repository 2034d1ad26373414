import numpy as np
import pytest

from tickstate.estimators import Volatility

SIGMA = 1e-4


def relative_sigma(rng, times, sigma=SIGMA, bounce=0.0):
    """Estimate and standard error over the truth, on a random walk seen through bounce."""
    steps = sigma * np.sqrt(np.diff(times, prepend=times[0])) * rng.normal(size=len(times))
    prices = np.exp(steps.cumsum() + bounce * rng.choice([-1, 1], len(times)))
    results = Volatility().update_many(prices, times)
    return results.sigma / sigma, results.sigma_sd / sigma


@pytest.mark.parametrize("step_s", [0.05, 1.0, 10.0, 60.0, 86_400.0])
@pytest.mark.parametrize("bounce_steps", [0, 1, 5])
def test_neither_bounce_nor_the_sampling_step_fools_it(step_s, bounce_steps):
    rng, count = np.random.default_rng(1), round(5000 / min(step_s, 1))
    bounce = bounce_steps * SIGMA * max(step_s, 1) ** 0.5
    tapes = (rng.exponential(step_s, count).cumsum() for _ in range(20))
    finals = [relative_sigma(rng, times, bounce=bounce)[0][-1] for times in tapes]
    assert np.mean(finals) == pytest.approx(1, abs=0.07)
    assert np.std(finals) < 0.15


def test_a_change_of_pace_is_no_change_of_volatility():
    rng, times = np.random.default_rng(2), np.repeat([10.0, 1.0], [2000, 600]).cumsum()
    finals = [relative_sigma(rng, times)[0][-1] for _ in range(30)]
    assert np.mean(finals) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("returns", [30, 300, 3000])
def test_two_standard_errors_cover_the_truth(returns):
    rng, times = np.random.default_rng(3), np.arange(float(returns))
    sigma, sd = np.array([relative_sigma(rng, times) for _ in range(100)])[:, :, -1].T
    assert np.mean(abs(sigma - 1) < 2 * sd) >= 0.9
    assert sd.mean() < 2 * sigma.std()


@pytest.mark.parametrize("sigma", [1e-6, 1e-2])
def test_a_prior_wrong_by_far_is_gone_in_two_minutes(sigma):
    rng = np.random.default_rng(4)
    finals = [relative_sigma(rng, np.arange(120.0), sigma)[0][-1] for _ in range(20)]
    assert np.mean(finals) == pytest.approx(1, abs=0.15)


def test_it_follows_a_storm_up_and_down():
    times = np.arange(30_000.0)
    sigma = SIGMA * np.where((times >= 10_000) & (times < 20_000), 10, 1)
    relative, _ = relative_sigma(np.random.default_rng(5), times, sigma)
    assert relative[10_060] > 0.25
    assert relative[10_900] > 0.7
    assert relative[-1] == pytest.approx(1, abs=0.3)


def test_a_spike_that_reverts_does_not_make_later_moves_look_like_bounce():
    prices = np.exp(np.random.default_rng(6).normal(0, SIGMA, 20_000).cumsum())
    prices[8000] *= 1.05
    sigma = Volatility().update_many(prices, np.arange(20_000.0)).sigma
    assert sigma[8000:].min() > 0.7 * SIGMA


def test_a_flat_price_has_a_small_volatility_but_never_none():
    sigma = Volatility().update_many(np.ones(100_000), np.arange(100_000.0)).sigma
    assert sigma[20] > 0.4 * sigma[0]
    assert 0 < sigma[-1] < 0.05 * sigma[0]


def test_uncertainty_grows_with_downtime():
    volatility = Volatility()
    prices = np.exp(np.random.default_rng(7).normal(0, SIGMA, 5000).cumsum())
    volatility.update_many(prices, np.arange(5000.0))
    sds = [volatility.sigma_sd]
    for downtime_s in (60.0, 600.0, 86_400.0):
        aged = volatility.copy()
        aged.interrupt(downtime_s)
        aged.update(50.0, 5000 + downtime_s)
        assert aged.sigma == volatility.sigma
        sds.append(aged.sigma_sd)
    assert np.all(np.diff(sds) > 0)
