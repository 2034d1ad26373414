"""A soak: `python -m tests.chaos.soak --millions 100`.

The daemon runs here, so that its tasks can be counted. Another process floods its
socket, drops it after each two million ticks, and comes and goes as a subscriber and a scraper.
"""

import argparse
import asyncio
import contextlib
import json
import logging
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import aiohttp
import uvloop

from tickstate.daemon import Daemon
from tickstate.settings import parse_settings
from tickstate.simulator.market import Product
from tickstate.simulator.server import Simulator

COINS = ["BTC", "ETH", "SOL", "XRP", "ADA", "DOT", "LTC", "TRX"]
NAMES = [f"binance:{coin}/USDT" for coin in COINS]
MOST_GROWTH = 0.02
_CHUNK_TICKS, _STAMP = 10_000, 1_700_000_000_000


def _chunk():
    rng, prices, frames = random.Random(1), dict.fromkeys(COINS, 1_000_000), []
    for number in range(_CHUNK_TICKS):
        coin = rng.choice(COINS)
        prices[coin] += rng.choice((-1, 0, 0, 0, 1))
        bid, ask = (f"{(prices[coin] + up) / 100:.2f}" for up in (0, 1))
        size, channel = f"{rng.uniform(0.1, 9):.5f}", "trade" if number % 4 == 0 else "bookTicker"
        data = {"u": number, "s": f"{coin}USDT", "b": bid, "B": size, "a": ask, "A": size}
        if channel == "trade":
            data = {"e": channel, "E": _STAMP, "s": f"{coin}USDT", "t": number, "p": bid}
            data |= {"q": size, "T": _STAMP, "m": rng.random() < 0.5}
        message = {"stream": f"{coin.lower()}usdt@{channel}", "data": data}
        text = json.dumps(message, separators=(",", ":")).encode()
        length = bytes([len(text)]) if len(text) < 126 else b"\x7e" + len(text).to_bytes(2)
        frames.append(b"\x81" + length + text)
    return b"".join(frames)


async def _outside(pipe, socket_ticks):
    async def flood(connection):
        await asyncio.sleep(0.1)
        transport = connection.request.transport
        for _ in range(socket_ticks // _CHUNK_TICKS):
            transport.write(chunk.replace(b"%d" % _STAMP, b"%d" % (time.time() * 1000)))
            while transport.get_write_buffer_size():  # noqa: ASYNC110
                await asyncio.sleep(0.002)
        connection.reset()

    chunk = _chunk()
    simulator = Simulator([Product(n, coin, 0.01) for n, coin in zip(NAMES, COINS, strict=True)])
    simulator.binance.keep_alive = flood
    async with simulator.serving():
        pipe.send(simulator.venue_settings())
        async with aiohttp.ClientSession(await asyncio.to_thread(pipe.recv)) as http:
            while True:
                async with http.ws_connect("/v1/stream?name=BTC") as socket:
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(2.0):
                            async for _ in socket:
                                pass
                async with http.get("/metrics") as reply:
                    await reply.read()


def _run_outside(pipe, socket_ticks):
    with contextlib.suppress(aiohttp.ClientError):
        uvloop.run(_outside(pipe, socket_ticks))


def _usage():
    # Pages of files are left out: the system drops and reloads them as it likes.
    resident, of_files = map(int, Path("/proc/self/statm").read_text().split()[1:3])
    return {
        "memory, MB": (resident - of_files) * os.sysconf("SC_PAGE_SIZE") / 2**20,
        "tasks": len(asyncio.all_tasks()),
        "descriptors": len(list(Path("/proc/self/fd").iterdir())),
    }


async def soak(folder, ticks, record, socket_ticks=2_000_000):
    """Gives the reconnects, and each resource's median at the end of each tenth of the run."""
    pipe, theirs = multiprocessing.Pipe()
    spawn = multiprocessing.get_context("spawn")
    outside = spawn.Process(target=_run_outside, args=(theirs, socket_ticks), daemon=True)
    outside.start()
    strategies = {
        coin: {"kind": "market_making", "instrument": name}
        for coin, name in zip(COINS, NAMES, strict=True)
    }
    table = {"venues": await asyncio.to_thread(pipe.recv), "http": {"listen": "127.0.0.1:0"}}
    daemon = Daemon(parse_settings(table | {"strategies": strategies}, folder), record=record)
    feeds, tenths = [m.feed for m in daemon.engine.markets.values()], [{} for _ in range(10)]
    latest = deque(maxlen=99)  # bounded, or the samples themselves would grow the memory
    try:
        async with daemon.running():
            pipe.send(daemon.url)
            before = 0
            while (seen := sum(f.quotes + f.trades + f.repeated for f in feeds)) < ticks:
                assert outside.is_alive()
                # Only while a socket is open, so that like is compared with like.
                if seen > before and daemon.read("BTC").status == "live":
                    latest.append(_usage())
                    tenths[10 * seen // ticks] = {
                        key: statistics.median_high(usage[key] for usage in latest)
                        for key in latest[0]
                    }
                before = seen
                await asyncio.sleep(0.05)
            [reconnects] = (m for m in daemon.measures() if m.name == "tickstate_reconnects")
    finally:
        outside.kill()
    medians = {key: [tenth[key] for tenth in tenths if tenth] for key in latest[0]}
    return int(reconnects.samples[0][1]), medians


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=100)
    parser.add_argument("--record", type=Path, help="a folder; it takes 15 bytes a tick")
    options = parser.parse_args()
    ticks = options.millions * 10**6
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        reconnects, medians = uvloop.run(soak(Path(folder), ticks, options.record))
    print(f"{ticks:,} ticks, {reconnects} reconnects, {time.process_time():.0f} s of CPU")
    growths = {key: max(tenths[1:]) / tenths[1] - 1 for key, tenths in medians.items()}
    for key, tenths in medians.items():
        print(f"{key}: {' '.join(f'{n:.4g}' for n in tenths)}; grew {growths[key]:.1%}")
    return int(max(growths.values()) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
