"""Choosing and updating with 8 arms, against river.

`python -m benchmarks.bandit` prints instead each policy's mean reward, for docs/methods/algos.md.
"""

import time
from collections.abc import Callable

import numpy as np

from benchmarks.support.table import versus
from tickstate.compiled import Matrix, State, compiled, state
from tickstate.estimators.bandit import Bandit
from tickstate.estimators.bandit_policy import POLICIES

ARMS, ORDERS = 8, 5000


@state
class Trader(State):
    bandit: Bandit

    def __init__(self, bandit: Bandit) -> None:
        self.bandit = bandit

    @compiled
    def run(self, rewards: Matrix) -> float:
        """The mean reward over orders, given what each arm would have paid for each."""
        bandit, total = self.bandit, 0.0
        for order in range(len(rewards)):
            arm = bandit.choose()
            bandit.update(arm, rewards[order, arm])
            total += rewards[order, arm]
        return total / len(rewards)


def mean_reward(
    noise: float, runs: int = 10_000, earlier: int = 0, prior_mean: float = 300, **options: object
) -> float:
    """Five arms with means 100 to 500 and 100 orders, after `earlier` orders by Thompson."""
    rng, total = np.random.default_rng(0), 0.0
    # Emptying is quicker than making anew, and lets the random state run on.
    bandit = Bandit(5, prior_mean, 500, noise, seed=1, **{"horizon": 100} | options)
    teacher = Bandit(5, prior_mean, 500, noise, policy="thompson", seed=2)
    trader, earlier_trader = Trader(bandit), Trader(teacher)
    for _ in range(runs):
        rewards = rng.permutation([100, 200, 300, 400, 500]) + rng.normal(0, noise, (200, 5))
        teacher._totals[:] = 0.0
        if earlier:
            earlier_trader.run(rewards[100 : 100 + earlier])
        bandit._totals[:], bandit._policy.choices = teacher._totals, 0
        total += trader.run(rewards[:100])
    return total / runs


def step_ns(
    make: Callable[[], tuple[Callable[..., int], Callable[..., None]]], *ask: object
) -> float:
    rewards = np.random.default_rng(0).normal(np.arange(ARMS) / 8, 1, (ORDERS, ARMS)).tolist()
    best = float("inf")
    for _ in range(7):
        choose, update = make()
        start = time.process_time()
        for row in rewards:
            arm = choose(*ask)
            update(arm, row[arm])
        best = min(best, time.process_time() - start)
    return best / ORDERS * 1e9


def rows():
    from river import bandit, proba, stats

    peers = {
        "greedy": lambda: bandit.EpsilonGreedy(0.0, seed=1),
        "epsilon_greedy": lambda: bandit.EpsilonGreedy(0.1, seed=1),
        "softmax": lambda: bandit.Exp3(0.1, reward_scaler=None, seed=1),
        "ucb": lambda: bandit.UCB(1.0, stats.Mean(), seed=1),
        "thompson": lambda: bandit.ThompsonSampling(proba.Gaussian(), burn_in=2, seed=1),
        "index": lambda: bandit.UCB(1.0, stats.Mean(), seed=1),
    }
    for policy, peer in peers.items():
        ours = step_ns(lambda p=policy: ((b := Bandit(ARMS, 0, 1, 1, None, p)).choose, b.update))
        theirs = step_ns(lambda p=peer: ((b := p()).pull, b.update), list(range(ARMS)))
        label = f"river's {type(peer()).__name__}"
        yield versus(f"Choose and update: `{policy}`", ours, "ns", label, theirs, 2)


def main() -> None:
    variants = {policy: {"policy": policy} for policy in POLICIES} | {
        "index, no horizon": {"horizon": None},
        "greedy from 0": {"policy": "greedy", "prior_mean": 0},
        "random": {"policy": "epsilon_greedy", "epsilon": 1.0},
    }
    print(f"{'mean reward':18}{'noise 500':>11}{'noise 100':>11}{'500, warm':>11}")
    for name, options in variants.items():
        cases = (500, 0), (100, 0), (500, 100)
        rewards = (mean_reward(noise, earlier=earlier, **options) for noise, earlier in cases)
        print(f"{name:18}" + "".join(f"{reward:11.1f}" for reward in rewards))


if __name__ == "__main__":
    main()
