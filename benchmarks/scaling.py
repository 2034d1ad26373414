"""What an instrument costs a shard and the front, on a two-node Ray cluster. It needs root.

Each instrument has a quote and 0.4 trades a second from the simulator, every second one has a
market maker, and one subscriber takes every signal. The cost is the difference between a small run
and a large one. One more instrument is quoted by hand, to time a frame's way to the subscriber.
"""

import asyncio
import json
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.cluster.namespace import TwoNodes, is_isolated, run_isolated
from tests.cluster.running import Clustered
from tests.store.running import ledger
from tickstate.simulator.market import Asset, Product, Quote, SimulatedMarket
from tickstate.simulator.server import Simulator

SMALL, LARGE, DURATION_S = 20, 2020, 20.0
PROBE = Product("bybit:PROBE/USDT", "PROBE", 0.01)


def usage(pids):
    """CPU seconds and megabytes."""
    rows = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    cpu_s = sum(int(row[11]) + int(row[12]) for row in rows) / os.sysconf("SC_CLK_TCK")
    return cpu_s, sum(int(row[21]) for row in rows) * os.sysconf("SC_PAGE_SIZE") / 1e6


async def listen(front, simulator):
    """Gives the number of signals, and the delays of the probe's."""

    async def probe():
        while True:
            await asyncio.sleep(random.uniform(0.05, 0.15))
            bid = 1000 + len(sent_s) / 100
            sent_s[round(bid + 0.01, 2)] = time.perf_counter()
            await simulator.bybit.publish(Quote(PROBE, bid, bid + 0.02, 1.0, 1.0))

    sent_s, delays_s, count = {}, {}, 0
    probing, end_s = asyncio.create_task(probe()), time.monotonic() + DURATION_S
    async with front.http.ws_connect("/v1/stream") as socket:
        while time.monotonic() < end_s:
            text, count = await socket.receive_str(), count + 1
            if text.startswith('{"name":"probe"'):
                for price in (round(p, 2) for p in json.loads(text)["values"]["recent"] or ()):
                    if price in sent_s:
                        delays_s.setdefault(price, time.perf_counter() - sent_s[price])
    probing.cancel()
    return count, list(delays_s.values())


async def measure(address, instruments, folder):
    coins = [f"C{number}" for number in range(instruments)]
    products = [Product(f"bybit:{c}/USDT", c, 0.01, quotes_per_s=1.0) for c in coins]
    assets = [Asset(c, 100.0, news_probability=0.0, uninformed_per_s=0.2) for c in coins]
    names = [product.instrument for product in products]
    strategies = {
        f"s{i}": {"kind": "market_making", "instrument": names[i], "leader": names[i + 1]}
        for i in range(0, instruments, 2)
    }
    async with Simulator([*products, PROBE]).serving() as simulator:
        strategies["probe"] = ledger(PROBE.instrument)
        front = Clustered(folder, strategies=strategies, venues=simulator.venue_settings())
        async with front.on(address):
            market = SimulatedMarket(assets, products, seed=1, step_s=0.25)
            playing = asyncio.create_task(simulator.play(market))
            while '"mid":null' in await front.text("/v1/signals") and market.elapsed_s < 40:
                await simulator.bybit.publish(Quote(PROBE, 999.0, 999.02, 1.0, 1.0))
                await asyncio.sleep(2)
            groups = {"front": [front.child.pid], "shards": list(front.pids().values())}
            before = {key: usage(pids)[0] for key, pids in groups.items()}
            count, delays_s = await listen(front, simulator)
            found = {"signals a second": count / DURATION_S}
            for key, pids in groups.items():
                cpu_s, found[f"{key}, MB"] = usage(pids)
                found[f"{key}, CPU ms a second"] = 1e3 * (cpu_s - before[key]) / DURATION_S
            playing.cancel()
            cpu_s, _ = usage(groups["front"])
            found["scrape, MB"] = len(await front.text("/metrics")) / 1e6
            found["scrape, CPU ms"] = 1e3 * (usage(groups["front"])[0] - cpu_s)
    found["store, MB"] = (folder / "state" / "state.sqlite").stat().st_size / 1e6
    return found | {"median delay, ms": 1e3 * statistics.median(delays_s)}


def main():
    runs = []
    with TwoNodes() as cluster:
        for address, size in [(a, n) for a in (None, cluster.address) for n in (SMALL, LARGE)]:
            with tempfile.TemporaryDirectory() as folder:
                runs.append(asyncio.run(measure(address, size, Path(folder))))
    print(f"{'':26}{'one process':>30}{'two shards':>30}")
    print(f"{'instruments':26}" + f"{SMALL:10}{LARGE:10}{'per 1,000':>10}" * 2)
    for key in runs[0]:
        cells = []
        for small, large in (runs[:2], runs[2:]):
            cells += small[key], large[key], 1e3 * (large[key] - small[key]) / (LARGE - SMALL)
        print(f"{key:26}" + "".join(f"{cell:10.1f}" for cell in cells))


if __name__ == "__main__":
    if is_isolated():
        main()
    else:
        sys.exit(run_isolated([sys.executable, "-m", "benchmarks.scaling"]).returncode)
