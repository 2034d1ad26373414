"""`tickstate.Engine` inside a program: a call of `quote` for each tick, by kind of strategy.

Ticks are 10 ms apart, and two in five move the price. The peer is the same for every kind.
"""

import itertools
import random

from benchmarks.support.peers import Quoter
from benchmarks.support.processes import best_cpu_s
from benchmarks.support.table import figure, versus
from tickstate import Engine

A, B, TICKS = "bybit:USDC/USDT", "binance:USDC/USDT", 10_000
STRATEGIES = {
    "market_making": {"instrument": A, "leader": B},
    "cross_exchange": {"legs": [A, B]},
    "pairs": {"legs": [A, B]},
    "trend": {"instrument": A},
    "estimator": {"instrument": A, "estimator": "Moments"},
    "stablecoin": {"instrument": A, "references": [B], "size": 1000},
}
PLAIN = "this strategy is plain Python, since stable prices seldom move"


def quotes():
    rng, level = random.Random(1), 0
    for instrument in itertools.islice(itertools.cycle((A, B)), TICKS):
        level = min(max(level + rng.choice((-1, 0, 0, 0, 1)), -20), 20)
        yield instrument, 1 + level / 1e5, 1 + (level + 1) / 1e5, rng.uniform(1e4, 1e5)


def rows():
    ticks, quoter = list(quotes()), Quoter()
    times_ns = itertools.count(1_700_000_000 * 10**9, 10**7)

    def own(engine):
        def run():
            for (instrument, bid, ask, size), now_ns in zip(ticks, times_ns, strict=False):
                engine.quote(instrument, now_ns, bid, ask, size, 5e4)

        return run

    def peer():
        for _, bid, ask, _ in ticks:
            quoter.quote(bid, ask)

    engines = {
        k: Engine({"watch": [A, B], "strategies": {"s": {"kind": k} | v}})
        for k, v in STRATEGIES.items()
    }
    runs = {kind: own(engine) for kind, engine in engines.items()} | {"peer": peer}
    cost_ns = {name: s / TICKS * 1e9 for name, s in best_cpu_s(runs).items()}
    for kind in engines:
        other = "river + filterpy", cost_ns["peer"], 2, PLAIN * (kind == "stablecoin")
        yield versus(f"A quote through `{kind}`", cost_ns[kind], "ns", *other)

    engine = engines["market_making"]
    engine.advance(next(times_ns)), runs["market_making"]()
    assert engine.signal("s").status == "live"
    reads = {
        kind: lambda n=name: [engine.signal(n) for _ in ticks]
        for kind, name in [("market", A), ("market_making", "s")]
    }
    for kind, cpu_s in best_cpu_s(reads).items():
        yield figure(f"Making a `{kind}` signal", cpu_s / TICKS * 1e9, "ns")
