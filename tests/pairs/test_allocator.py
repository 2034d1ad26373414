import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tickstate.estimators.allocator import Allocator
from tickstate.estimators.dense_network import DenseNetwork
from tickstate.research.pairs import Backtest, run_trial, simulate_pair
from tickstate.research.pairs.environment import PairsEnv


def test_the_gradient_is_the_numerical_one():
    rng = np.random.default_rng(0)
    network, x = DenseNetwork(3, 4, 0.1, rng), rng.normal(size=3)
    weights = rng.normal(size=len(network.gradient))

    def output(at):
        network.optimiser.restore({"_coef": at.tolist()})
        return network.forward(x, False)

    slopes = [(output(weights + h) - output(weights - h)) / 2e-6 for h in 1e-6 * np.eye(21)]
    output(weights)
    network.backward(x, 1.0)
    np.testing.assert_allclose(network.gradient, slopes, atol=1e-7)


def test_it_starts_at_a_half_anneals_and_follows_a_change():
    allocator, rng = Allocator(2, seed=1), np.random.default_rng(1)
    assert (allocator.choose([1, 0]), allocator.exploration) == (0.5, 1.0)
    features = rng.normal(size=(4000, 2))
    allocator.update_many(features, 0.005 * features[:, 0] + rng.normal(0, 0.01, 4000))
    assert allocator.choose([1, 0]) > 0.9 > 0.1 > allocator.choose([-1, 0])
    allocator.update_many(features, -0.005 * features[:, 0] + rng.normal(0, 0.01, 4000))
    assert allocator.choose([1, 0]) < 0.1 < 0.9 < allocator.choose([-1, 0])
    assert allocator.exploration < 0.3


@pytest.mark.parametrize(("loss", "is_good"), [(-0.14, False), (-0.05, True)])
def test_prioritising_rare_losses_does_not_bias_it(loss, is_good):
    allocator = Allocator(1, seed=0)
    allocator.update_many(np.ones((4000, 1)), ([0.01] * 9 + [loss]) * 400)
    assert (allocator.choose([1.0]) > 0.5) == is_good


@pytest.mark.parametrize("halts", [False, True])
def test_it_beats_every_constant_on_unseen_pairs_that_break(halts):
    trial = run_trial(halt_on_break=halts)
    assert trial.allocator.low > 0
    assert trial.over_all_in.low > 0


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_the_checker():
    check_env(gymnasium.make("tickstate/Pairs-v0").unwrapped)


def test_an_episode_is_the_signals_trades():
    columns = simulate_pair(3)[:3]
    env, trades = PairsEnv([columns]), Backtest(*columns, fee=5e-4).trades()
    observation, _ = env.reset(seed=0)
    for number, (features, full_return) in enumerate(zip(*trades, strict=True), 1):
        np.testing.assert_allclose(observation, features, rtol=1e-6)
        observation, reward, is_over, _, _ = env.step(np.array([0.25], np.float32))
        assert (reward, is_over) == (0.25 * full_return, number == len(trades.returns))
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.array([0.25]))


def test_only_the_environment_needs_gymnasium():
    code = (
        "import sys; sys.modules['gymnasium'] = None; import tickstate.cli.pairing; print('fine');"
        "import tickstate.research.pairs.environment"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, "'.[gym]'" in done.stderr) == ("fine\n", True)
