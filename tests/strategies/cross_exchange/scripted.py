"""Two venues whose spread does what a test says."""

import math
import random

from tests.support import SECOND, T0
from tickstate import Engine

A, B = "one:BTC/USDT", "two:BTC/USDT"
BASIS_BPS, HALF_WIDTH_BPS, FEE_BPS = 7.0, 0.5, 2.0


class Pair:
    """b stands at 100; a is the basis and a reverting deviation of about 1 bp above it."""

    def __init__(self, legs=(A, B), seed=1, half_life_s=5.0, step_s=1.0, terms=None, **settings):
        self.a, self.b = legs
        self.table = {
            "instruments": {leg: {"taker_fee_bps": FEE_BPS} for leg in legs},
            "strategies": {"x": {"kind": "cross_exchange", "legs": list(legs), **settings}},
        }
        self.table["instruments"][self.a] |= terms or {}
        self.engine = Engine(self.table, repeats=False)
        self.now_ns, self.step_s, self.random = T0, step_s, random.Random(seed)
        self.kept = 0.5 ** (step_s / half_life_s)
        self.shock_bps = math.sqrt(1 - self.kept**2)
        self.basis_bps, self.deviation_bps, self.a_unit = BASIS_BPS, 0.0, 1.0
        self.lag_ms = {}
        self.before_step = self.after_quote = lambda *_: None

    @property
    def strategy(self):
        return self.engine.channels["x"].strategy

    @property
    def signal(self):
        return self.engine.signal("x")

    def __getitem__(self, name):
        return self.signal.values[name]

    def quote(self, leg, bps, after_s=0.0, half_width_bps=HALF_WIDTH_BPS, size=None):
        self.now_ns += round(after_s * SECOND)
        mid = 100.0 * math.exp(bps * 1e-4) * (self.a_unit if leg == self.a else 1.0)
        half, size = mid * half_width_bps * 1e-4, size or 10.0 + self.random.random()
        sink, venue_ms = self.engine.sink(), self.now_ns // 10**6 - self.lag_ms.get(leg, 0)
        sink.quote(sink.slot(leg), self.now_ns, mid - half, mid + half, size, size, venue_ms)
        sink.flush()
        self.after_quote(leg)

    def both(self, deviation_bps):
        self.now_ns += round(self.step_s * SECOND)
        self.before_step()
        self.deviation_bps = deviation_bps
        self.quote(self.a, self.basis_bps + deviation_bps)
        self.quote(self.b, 0.0)
        return self

    def run(self, seconds):
        for _ in range(round(seconds / self.step_s)):
            self.both(self.kept * self.deviation_bps + self.random.gauss(0.0, self.shock_bps))
        return self

    def restart(self, downtime_s):
        saved = self.engine.checkpoint("x")
        self.engine, self.now_ns = Engine(self.table), self.now_ns + downtime_s * SECOND
        assert self.engine.restore(saved, self.now_ns) == []
        return self
