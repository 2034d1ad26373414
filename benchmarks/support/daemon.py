"""The daemon as `tickstate run` serves it, with state and metrics on."""

import asyncio
import tempfile
import time
from pathlib import Path

from benchmarks.support.processes import peak_mb, received
from tickstate.cli.serve import run_loop, serve
from tickstate.daemon import Daemon
from tickstate.settings import parse_settings
from tickstate.waiting import wait_at_most


def settings_for(address, strategies):
    urls = {"ws_url": f"ws{address}", "rest_url": f"http{address}"}
    venues = {"binance": urls, "bybit": urls}
    return {"venues": venues, "http": {"listen": "127.0.0.1:0"}, "strategies": strategies}


def makers(instruments):
    return {f"mm{i}": {"kind": "market_making", "instrument": n} for i, n in enumerate(instruments)}


def run_daemon(table, job, pipe):
    """Send the daemon's URL, then await `job(daemon)` beside it."""

    async def main(folder):
        daemon = Daemon(parse_settings(table, Path(folder)))
        serving = asyncio.create_task(serve(daemon))
        while not daemon.url:
            await wait_at_most(asyncio.shield(serving), 0.01)
        pipe.send(daemon.url)
        await job(daemon)
        await serving

    with tempfile.TemporaryDirectory() as folder:
        run_loop(main(folder))


async def take_burst(daemon, pipe):
    """Be told a count, and answer (CPU ns a tick, when it began, when it ended, peak MB).

    It never answers if a tick is lost.
    """
    feeds = [market.feed for market in daemon.engine.markets.values()]

    def counted(some):
        return sum(feed.quotes + feed.trades + feed.repeated for feed in some)

    count = await received(pipe)
    before = counted(feeds)
    pipe.send("ready")
    while counted(feeds[:8]) == 0:  # noqa: ASYNC110
        await asyncio.sleep(0.001)
    first, started_s, started_ns = counted(feeds), time.process_time(), time.time_ns()
    async with asyncio.timeout(120):
        while counted(feeds) < before + count:  # noqa: ASYNC110
            await asyncio.sleep(0.005 if len(feeds) < 100 else 0.1)
    cost_ns = (time.process_time() - started_s) / (before + count - first) * 1e9
    pipe.send((cost_ns, started_ns, time.time_ns(), peak_mb()))
