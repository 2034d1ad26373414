"""An engine with one market-making strategy, and a clock."""

from tests.support import SECOND, T0
from tickstate import Engine

OWN, LEADER, SECOND_LEADER = "bybit:ABC/USDT", "binance:ABC/USDT", "okx:1000ABC/USDT:USDT"
PARTS = ["volatility", "liquidity", "adverse_selection", "uncertainty", "fee"]


class Bench:
    def __init__(self, terms=None, **settings):
        self.table = {
            "strategies": {"mm": {"kind": "market_making", "instrument": OWN, **settings}},
            "instruments": {
                OWN: {"maker_fee_bps": 2, "stale_after_s": 30, **(terms or {})},
                LEADER: {"stale_after_s": 30},
                SECOND_LEADER: {"stale_after_s": 30, "multiplier": 1000},
            },
        }
        self.engine, self.now_ns, self.steps = Engine(self.table), T0, 0

    @property
    def signal(self):
        return self.engine.signal("mm")

    @property
    def values(self):
        return self.signal.values

    def quote(self, name, mid, half=1e-4):
        self.steps += 1
        size = 1000 + self.steps % 2
        self.engine.quote(name, self.now_ns, mid * (1 - half), mid * (1 + half), size, size)

    def wait(self, seconds):
        self.now_ns += round(seconds * SECOND)
        self.engine.advance(self.now_ns)

    def run(self, seconds, mids=None):
        """Steady quotes on every leg, or on those given."""
        usual = {name: 1e5 if name == SECOND_LEADER else 100.0 for name in self.engine.markets}
        for _ in range(seconds):
            self.wait(1)
            for name, mid in (mids or usual).items():
                self.quote(name, mid)
        return self

    def send(self, message):
        self.engine.send("mm", self.now_ns, message)

    def restarted(self):
        """Another bench with this one's saved state, ten seconds later."""
        after = Bench()
        after.table, after.now_ns = self.table, self.now_ns + 10 * SECOND
        after.engine = Engine(self.table)
        strategy = after.engine.channels["mm"].strategy
        strategy.restore(self.engine.channels["mm"].strategy.save())
        strategy.on_restart(10.0, after.now_ns)
        return after
