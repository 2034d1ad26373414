"""A session wired straight to the scripted node, so that a test chooses the order of events."""

import json
import time
from dataclasses import dataclass

from scipy.optimize import brentq

from tests.dex.watching import POOL, Watcher
from tickstate.connectors.dex.protocols import find_protocol
from tickstate.connectors.dex.session import PoolSession
from tickstate.simulator.node import SimulatedNode
from tickstate.simulator.pool import POOL_ADDRESS, SimulatedPool

TABLE = {"protocol": "uniswap_v3", "address": POOL_ADDRESS, "rpc_url": "ws://127.0.0.1:1"}


class Wire(Watcher):
    def __init__(self, pool=None, most_log_blocks=5, table=None, **strategy):
        super().__init__(TABLE | {"max_head_age_s": 1e9} | (table or {}), **strategy)
        self.node = SimulatedNode(pool or SimulatedPool(), most_log_blocks)
        settings = self.settings.pools["p"]
        self.session = PoolSession(POOL, find_protocol(settings.protocol)(settings, [1e5]), self)
        self.now_ns, self.requests = time.time_ns(), []
        self.connect()

    def connect(self):
        self.session.open(self.now_ns)
        self.answer()

    def answer(self, most=10**6):
        while self.session.outgoing and (most := most - 1) >= 0:
            self.requests.append(json.loads(self.session.outgoing.popleft()))
            self.receive(self.node.reply(self.requests[-1]))

    def receive(self, message):
        self.session.receive(json.dumps(message).encode(), self.now_ns)
        self.flush()

    def push(self, result):
        self.receive({"method": "eth_subscription", "params": {"result": result}})

    def remove(self, block):
        for log in block.logs:
            self.push(log | {"removed": True})

    def block(self, *prices, transactions=(), age_s=0):
        self.now_ns += 12 * 10**9
        block = self.node.mine(prices, transactions)
        block.header["timestamp"] = hex(self.now_ns // 10**9 - age_s)
        for result in [*block.logs, block.header]:
            self.push(result)
        self.answer()
        return block


@dataclass(frozen=True)
class CurvePool(SimulatedPool):
    """Solves the stableswap invariant of the Curve paper, in whole tokens."""

    tokens: tuple = (("DAI", 18), ("USDC", 6), ("USDT", 6))
    balances: tuple = (30e6, 42e6, 25e6)
    amplification: float = 200.0

    def _excess(self, balances, d):
        spread = d
        for balance in balances:
            spread *= d / (3 * balance)
        return 3 * self.amplification * (sum(balances) - d) + d - spread

    def output(self, i, j, amount):
        d = brentq(lambda d: self._excess(self.balances, d), 1.0, sum(self.balances), xtol=1e-9)

        def excess(out):
            change = {i: amount, j: -out}
            return self._excess([b + change.get(k, 0) for k, b in enumerate(self.balances)], d)

        return brentq(excess, 0.0, 2 * amount, xtol=1e-10) * (1 - self.fee_millionths / 1e6)

    def view(self, selector, arguments):
        if selector == "c6610657" and arguments[0] < 3:
            return [arguments[0] + 1]
        if selector == "5e0d443f":
            i, j, raw = arguments
            return [int(self.output(i, j, raw / 10 ** self.tokens[i][1]) * 10 ** self.tokens[j][1])]
        return None
