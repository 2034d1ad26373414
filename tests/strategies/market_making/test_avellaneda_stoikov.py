"""The simulation of Avellaneda and Stoikov (2008), with known and with learned parameters."""

import math

import numpy as np
import pytest
from scipy.linalg import eigh_tridiagonal

from tickstate.estimators.fill_intensity import FillIntensity
from tickstate.estimators.volatility import Volatility
from tickstate.strategies.market_making import formulas

PRICE, SIGMA, DT, STEPS, A, K, GAMMA = 100.0, 2.0, 0.005, 200, 140.0, 1.5, 0.1


def market(episodes, seed):
    """Price steps, and how far each step's sell and buy orders reach; below 0 is no order."""
    random = np.random.default_rng(seed)
    moves = random.choice([-1.0, 1.0], (STEPS, episodes)) * SIGMA * math.sqrt(DT)
    return moves, np.log(A * DT / random.random((STEPS, 2, episodes))) / K


def spread(sigma, k, step):
    lean = formulas.avellaneda_stoikov_lean(GAMMA, sigma, 1.0 - step * DT)
    return lean, 2 * formulas.liquidity(GAMMA, k) + lean


def profits(moves, reaches, sigma, k, is_symmetric=False):
    mean_spread = np.mean([spread(sigma, k, step)[1] for step in range(STEPS)])
    profit, inventory = np.zeros((2, moves.shape[1]))
    for step in range(STEPS):
        lean, width = (0.0, mean_spread) if is_symmetric else spread(sigma, k, step)
        below, above = width / 2 + lean * inventory, width / 2 - lean * inventory
        bought, sold = reaches[step, 0] > below, reaches[step, 1] > above
        inventory += 1.0 * bought - sold
        profit += bought * below + sold * above + inventory * moves[step]
    return mean_spread, profit


def test_the_papers_table():
    episodes = market(20_000, seed=1)
    mean_spread, skewed = profits(*episodes, SIGMA, K)
    _, symmetric = profits(*episodes, SIGMA, K, is_symmetric=True)
    figures = [mean_spread, skewed.mean(), skewed.std(), symmetric.mean(), symmetric.std()]
    print("spread, profit and deviation, symmetric profit and deviation:", np.round(figures, 2))
    assert mean_spread == pytest.approx(1.49, abs=0.005)
    assert (skewed.mean(), symmetric.mean()) == pytest.approx((65, 68), abs=0.5)
    assert (skewed.std(), symmetric.std()) == pytest.approx((6.5, 13.4), rel=0.03)


@pytest.mark.parametrize("wrong", [3.0, 1 / 3])
def test_learning_from_wrong_priors(wrong):
    moves, reaches = market(600, seed=2)
    paths = PRICE + np.vstack([np.zeros(600), moves.cumsum(axis=0)])
    prices = np.cumprod((paths[1:] / paths[:-1]).T.ravel())
    times = np.arange(len(prices)) * DT
    volatility = Volatility(step_s=DT, prior_sigma=wrong * SIGMA / PRICE)
    volatility.update_many(prices, times)
    by_time = reaches.transpose(2, 0, 1).reshape(-1, 2)
    intensity = FillIntensity(prior_a=2 * A * wrong, prior_k=K * wrong)
    intensity.update_many(by_time[by_time > 0], times[np.nonzero(by_time > 0)[0]])
    sigma, a, k = volatility.sigma * PRICE, intensity.a / 2, intensity.k
    assert (sigma, a, k) == pytest.approx((SIGMA, A, K), rel=0.1)

    unseen = market(5000, seed=3)
    known, learned = profits(*unseen, SIGMA, K)[1], profits(*unseen, sigma, k)[1]
    shares = learned.mean() / known.mean(), learned.std() / known.std()
    print(f"σ {sigma:.3f}, A {a:.1f}, k {k:.3f}; profit and deviation", np.round(shares, 4))
    assert shares[0] >= 0.98
    assert shares[1] == pytest.approx(1.0, abs=0.1)


def test_glft_is_near_the_exact_solution():
    """The exact quotes follow from the ground state of the value function's linear system."""
    sigma, a, k, gamma, limit = 0.3, 0.9, 0.3, 0.01, 60
    inventories = np.arange(-limit, limit + 1)
    coupling = a * (1 + gamma / k) ** -(1 + k / gamma)
    diagonal = k / 2 * gamma * sigma**2 * inventories**2
    ground = abs(eigh_tridiagonal(diagonal, np.full(2 * limit, -coupling))[1][:, 0])
    for held in (-5, 0, 3):
        exact = math.log(ground[limit + held] / ground[limit + held + 1]) / k
        lean = formulas.glft_lean(gamma, sigma, a, k)
        assert lean * (held + 0.5) == pytest.approx(exact, rel=0.01)
