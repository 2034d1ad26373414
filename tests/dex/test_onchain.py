"""The Vyper contract beside the Python estimator, on anvil with a real Uniswap v3 pool."""

import math
import random

import pytest

from tests.dex.anvil import V3Pool, calldata, running_anvil
from tests.support import ROOT
from tickstate.estimators.time_weighted_moments import TimeWeightedMoments

WAD, BAND, COST, DEVIATIONS = 10**18, 15, 2.25, 1.5


class Chain:
    """Blocks are mined by hand. The Python side gets its samples from the ticks that it set."""

    def __init__(self, node, decimals=(6, 6), half_life_s=3600, prior_s=600):
        self.node, self.pool = node, V3Pool(node, decimals)
        self.tick = self.par = math.floor(2 * math.log(self.pool.root, 1.0001))
        self.pool.provide(self.par - 9000, self.par + 9000, 10**15)
        types = "(address,int24,int256,int256,int256,uint256,int256,int256)"
        terms = self.par, BAND, half_life_s, 5, prior_s, int(COST * WAD), int(DEVIATIONS * WAD)
        source = ROOT / "deploy" / "onchain" / "GapThreshold.vy"
        self.contract = node.deploy(source, types, self.pool.table["address"], *terms)
        self.time = self.updated = node.view(self.contract, "updated_at()")
        self.moments, self.area = TimeWeightedMoments(half_life_s, self.par, 5.0, prior_s), 0
        node.rpc("evm_setAutomine", False)

    def block(self, *steps, after_s=12):
        """Each step is a distance from par to swap to, or "update". Gives the updates' gas."""
        self.time, self.area, updates = self.time + after_s, self.area + self.tick * after_s, []
        for step in steps:
            if step == "update":
                updates.append(self.node.submit(self.contract, calldata("update()", ())))
                self._sample()
            elif (tick := self.par + step) != self.tick:
                limit = round(1.0001 ** ((tick + 0.5) / 2) * 2**96)
                swap = self.pool.swap_data(int(tick > self.tick), 10**30, limit)
                self.node.submit(self.pool.hand, swap)
                self.tick = tick
        self.node.rpc("evm_mine", self.time)
        return [int(self.node.receipt(update)["gasUsed"], 16) for update in updates]

    def _sample(self):
        duration_s, self.updated = self.time - self.updated, self.time
        if duration_s and abs(self.area / duration_s - self.par) < BAND:
            self.moments.update(self.area / duration_s, duration_s)
        self.area = 0

    def read(self):
        names = "mean()", "variance()", "threshold()"
        return [self.node.view(self.contract, name) / WAD for name in names]

    def error(self):
        mean, variance = self.moments.mean, self.moments.variance
        expected = mean, variance, COST + DEVIATIONS * math.sqrt(variance)
        return max(abs(a - b) for a, b in zip(self.read(), expected, strict=True))


@pytest.fixture
def node():
    with running_anvil() as node:
        yield node


def test_it_matches_the_estimator_within_its_gas(node):
    chain, chance, gas, errors, gap = Chain(node), random.Random(5), [], [], 0.0
    for number in range(1000):
        gap = 0.9 * gap + chance.gauss(-0.3, 1.5)
        steps = [round(gap), "update"][: 1 + (chance.random() < 0.8)]
        chance.shuffle(steps)
        gas += chain.block(*steps, after_s=chance.choice([1, 12, 12, 12, 24, 600]))
        if number % 10 == 9:
            errors.append(chain.error())
    print(f"the worst error is {max(errors):.1e}, and the most gas {max(gas)}")
    assert max(errors) < 1e-6
    assert max(gas) <= 45_000


def test_a_price_moved_and_moved_back_in_a_block_has_no_weight(node):
    chain = Chain(node, prior_s=0)
    chain.block("update")
    for push in (-8000, 14, -14):
        chain.block(push, "update", 0, "update")
        chain.block("update")
    assert chain.read() == [0.0, 0.0, COST]


def test_a_depeg_is_not_learned(node):
    chain = Chain(node)
    chain.block(-900, "update")
    before = chain.read()
    chain.block(0, "update", after_s=86_400)
    assert chain.read() == before


def test_unequal_decimals_and_long_silences(node):
    chain = Chain(node, decimals=(18, 6), half_life_s=60)
    for gap, after_s in [(-3, 12), (4, 100), (9, 900), (-14, 3400), (2, 10**7), (0, 12)]:
        chain.block(gap, "update", after_s=after_s)
        assert chain.error() < 1e-6
