"""What `run --record` adds to a tick, in CPU time: on the tick path, and on its own thread."""

import random
import time

from benchmarks.support.table import figure
from tickstate.engine import Engine
from tickstate.engine.recording import RecordingEngine
from tickstate.run_format import pack_block, pack_rows
from tickstate.settings import parse_settings

NAME, TICKS, START_NS = "binance:BTC/USDT", 500_000, 1_700_000_000 * 10**9
SETTINGS = parse_settings({"strategies": {"a": {"kind": "market_making", "instrument": NAME}}})


class Kept(list):
    write = list.append

    def begin(self, heading):
        pass


def make_quotes():
    rng, now_ns, bid = random.Random(1), START_NS, 9_000_000
    for _ in range(TICKS):
        now_ns += rng.randrange(1, 2_000_000)
        bid += rng.choice((-1, 1)) if rng.random() < 0.1 else 0
        sizes = round(rng.uniform(0.1, 9), 3), round(rng.uniform(0.1, 9), 3)
        yield 0, now_ns, bid / 100, (bid + 1) / 100, *sizes, now_ns // 10**6


def ns_a_tick(job, arguments):
    started_ns = time.process_time_ns()
    for each in arguments:
        job(*each)
    return (time.process_time_ns() - started_ns) / TICKS


def through(engine, quotes):
    engine.adopt(engine.wiring, START_NS, lambda name: None)
    return ns_a_tick(engine.sink().quote, quotes)


def rows():
    quotes, blocks = list(make_quotes()), []
    off = min(through(Engine(SETTINGS), quotes) for _ in range(5))
    on = min(through(RecordingEngine(SETTINGS, kept := Kept()), quotes) for _ in range(5))
    batches = [(batch.keys, batch.numbers, batch.notices) for batch in kept]
    packing = ns_a_tick(lambda *batch: blocks.append(pack_block(pack_rows(*batch))), batches)
    yield figure("A quote in the engine", off, "ns")
    yield figure("The same while recording", on, "ns")
    yield figure("Packing it, on another thread", packing, "ns")
    yield figure(
        "Its size on disk, with random order sizes", sum(map(len, blocks)) / TICKS, "bytes"
    )
