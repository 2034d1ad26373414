"""An engine with one stablecoin strategy, fed a block at a time."""

import json
import math

from tests.support import SECOND, T0
from tickstate.connectors.dex.bands import Scale
from tickstate.engine import Engine
from tickstate.signals import Fill
from tickstate.ticks import PoolState

POOL = "pool:p"


def price_at(bps):
    return math.exp(bps * 1e-4)


class Desk:
    """The pool has 1 bp of fee and so much liquidity that impact is 0.02 bp a way."""

    def __init__(self, instrument=POOL, fees=(), **strategy):
        self.instrument, self.now_ns, self.number, self.signals = instrument, T0, 0, []
        self.table = {
            "instruments": {name: {"taker_fee_bps": fee} for name, fee in dict(fees).items()},
            "strategies": {"s": {"kind": "stablecoin", "instrument": instrument, **strategy}},
        }
        self._start()

    def _start(self):
        self.engine = Engine(self.table, repeats=False)
        self.engine.on_signal(lambda signal: signal.name == "s" and self.signals.append(signal))
        self.strategy = self.engine.channels["s"].strategy

    def restart(self, downtime_s=60):
        saved = json.loads(json.dumps(self.strategy.save(), allow_nan=False))
        self._start()
        self.now_ns += downtime_s * SECOND
        self.strategy.restore(saved)
        self.strategy.on_restart(downtime_s, self.now_ns)
        self.engine.advance(self.now_ns)

    def resume(self):
        self.strategy.on_resume(self.now_ns)
        self.engine.hold("s", self.now_ns, None)

    def block(self, bps, others=(), liquidity=5e10, gas=2e-4, fee=1e-4, after_s=12):
        """`others` gives more instruments' distances from par."""
        self.now_ns, self.number = self.now_ns + round(after_s * SECOND), self.number + 1
        for name, other_bps in [*dict(others).items(), (self.instrument, bps)]:
            price = price_at(other_bps)
            if name.startswith("pool:"):
                root, scale = math.sqrt(price), Scale(1, 1)
                bids, asks = ([scale.band(liquidity, root, root * end)] for end in (0.999, 1.001))
                terms = self.number, (fee, fee), ("USDC", "USDT"), gas
                self.engine.notice(self.now_ns, PoolState(name, price, bids, asks, *terms))
            self.engine.quote(name, self.now_ns, price, price)
        return self.values

    def hold(self, bps, for_s, others=(), **pool):
        for _ in range(round(for_s / pool.get("after_s", 12))):
            self.block(bps, others, **pool)
        return self.values

    def fill(self, side, size=100_000, **more):
        self.engine.send("s", self.now_ns, Fill(side=side, price=1.0, size=size, **more))
        return self.values

    @property
    def signal(self):
        return self.engine.signal("s")

    @property
    def values(self):
        return self.signal.values

    @property
    def actions(self):
        return {signal.values["action"] for signal in self.signals} - {"none"}


def calm(bps=0.0, others=(), **settings):
    desk = Desk(**settings)
    desk.hold(bps, 3600, others)
    return desk
