"""What the tests of the exchange connectors share."""

import asyncio
import contextlib
import gzip
import json
import time

from tests.support import RecordingSink, data_file
from tickstate.daemon.connect import Connectors
from tickstate.settings import parse_settings
from tickstate.simulator.market import Asset, Product, SimulatedMarket
from tickstate.ticks import FeedStatus

FOUR = ["binance:BTC/USDT", "binance:BTC/USDT:USDT", "bybit:BTC/USDT", "bybit:BTC/USDT:USDT"]


def busy_market(names, **options):
    products = [Product(name, "BTC", 0.1, **{"quotes_per_s": 60} | options) for name in names]
    return SimulatedMarket([Asset("BTC", 9e4, uninformed_per_s=15)], products, seed=1)


def wanting_books(names):
    """Strategies that name each of an even number of instruments in `depth_instruments`."""
    pairs = zip(names[::2], names[1::2], strict=True)
    return {
        f"s{i}": {"kind": "cross_exchange", "legs": [*p], "size": 1} for i, p in enumerate(pairs)
    }


def notices(sink, kind, instrument=None):
    return [n for n in sink.notices if type(n) is kind and instrument in (None, n.instrument)]


def reasons(sink, name=None):
    return " | ".join(status.reason or "" for status in notices(sink, FeedStatus, name))


def json_lines(name):
    """A capture's entries in order of time."""
    with gzip.open(data_file(f"ws/{name}.jsonl.gz")) as file:
        return sorted((e for e in map(json.loads, file) if "ts" in e), key=lambda e: e["ts"])


@contextlib.asynccontextmanager
async def connected(tap=None, **table):
    """Connectors without an engine. Gives them, and the sink that keeps what they say."""
    sink = RecordingSink()
    connectors = Connectors(parse_settings(table), sink, time.time_ns, tap)
    async with asyncio.TaskGroup() as group:
        task = group.create_task(connectors.run())
        try:
            yield connectors, sink
        finally:
            task.cancel()


def measured(source, name):
    [measure] = (m for m in source.measures() if m.name == f"tickstate_{name}")
    return sum(value for _, value in measure.samples)
