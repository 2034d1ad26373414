"""2,000 instruments and 1,000 strategies, beside 8 and 4 in the same surroundings.

Each coin trades on both venues and has a `market_making` with a leader or a `cross_exchange`.
Checkpoints are on, /metrics is scraped each second, and 20 subscribers take every signal.
"""

import asyncio
import math
import statistics
import time
from pathlib import Path

from benchmarks.support import frames
from benchmarks.support.feeder import feeding
from benchmarks.support.processes import received, started
from benchmarks.support.table import figure, growth

SUBSCRIBERS, TAPE, REPEATS = 20, 200_000, 20
STEADY_PER_S, STEADY_S = 20_000, 8
CAUSE = (
    "the state no longer fits the processor's cache, few ticks share a signal, "
    "and saving and scraping 3,000 signals take a share of the core"
)
SHARED = "the feeder, the subscribers and the scraper compete with the daemon for the cores"
BACKLOG = "it includes the ticks that piled up while the daemon was kept off the core"


def legs_of(coins):
    return [(f"bybit:C{i}/USDT:USDT", f"binance:C{i}/USDT") for i in range(coins)]


def strategies_of(coins):
    return {
        f"s{i}": {"kind": "market_making", "instrument": legs[0], "leader": legs[1]}
        if i % 2
        else {"kind": "cross_exchange", "legs": legs}
        for i, legs in enumerate(legs_of(coins))
    }


async def longest_pause_ms(until):
    """The longest that a 1 ms timer was kept waiting: by the clock, and by the loop's own work."""

    def ring(left_s, used_s):
        nonlocal timer
        now_s, work_s = time.perf_counter(), time.thread_time()
        longest_s[:] = map(max, longest_s, (now_s - left_s - 0.001, work_s - used_s))
        timer = asyncio.get_running_loop().call_later(0.001, ring, now_s, work_s)

    timer, longest_s = None, [0.0, 0.0]
    ring(time.perf_counter(), time.thread_time())
    await until
    await asyncio.sleep(0.01)
    timer.cancel()
    return [1e3 * seconds for seconds in longest_s]


def daemon_stack(address, coins, pipe):
    from benchmarks.support.daemon import run_daemon, settings_for, take_burst
    from tickstate.settings import parse_settings

    async def job(daemon):
        await received(pipe)
        pipe.send(await longest_pause_ms(received(pipe)))
        await asyncio.sleep(1.0)
        table["strategies"]["s1"]["min_edge_bps"] = 3.0
        folder = Path(daemon.settings.state_dir).parent
        settings = await asyncio.to_thread(parse_settings, table, folder)
        pipe.send(await longest_pause_ms(daemon.reload(settings)))
        await take_burst(daemon, pipe)

    table = settings_for(address, strategies_of(coins))
    run_daemon(table, job, pipe)


def subscribers(url, pipe):
    import picows

    async def main():
        address = url.replace("http", "ws") + "/v1/stream"
        held = [await picows.ws_connect(picows.WSListener, address) for _ in range(SUBSCRIBERS)]
        pipe.send(len(held))
        await asyncio.Event().wait()

    asyncio.run(main())


def measure(coins):
    from benchmarks.support.subscribers import keep_scraping

    instruments = [name for legs in legs_of(coins) for name in legs]
    with (
        feeding(frames.synthetic, instruments, TAPE) as feeder,
        started(daemon_stack, feeder.address, coins) as daemon,
    ):
        url = daemon.recv()
        feeder.wait_for_subscriptions()
        feeder.pace(STEADY_PER_S, STEADY_PER_S, together=20)
        daemon.send("watch")
        with started(subscribers, url) as bots:
            bots.recv()
            scrapes_s = keep_scraping(url)
            feeder.pace(STEADY_PER_S * STEADY_S, STEADY_PER_S, together=20)
            daemon.send("enough")
            pauses_ms, steady = daemon.recv(), len(scrapes_s)
            feeder.pace(STEADY_PER_S * 3, STEADY_PER_S, together=20)
            reload_ms = daemon.recv()
            time.sleep(0.5)
            daemon.send(REPEATS * feeder.count)
            daemon.recv()
            feeder.burst(REPEATS)
            before = len(scrapes_s)
            cost_ns, _, _, memory_mb = daemon.recv()
            parts = scrapes_s[:steady], scrapes_s[before + 1 :]
            scrape_ms = [1e3 * statistics.median(part or [math.inf]) for part in parts]
            return cost_ns, pauses_ms, scrape_ms, reload_ms, memory_mb


def rows():
    small_ns = measure(4)[0]
    cost_ns, (by_clock_ms, by_work_ms), scrape_ms, reload_ms, memory_mb = measure(1000)
    yield growth("A message in a burst", cost_ns, "ns", "8 instruments", small_ns, 1.5, CAUSE)
    steady = f"{STEADY_PER_S:,} messages a second"
    yield figure(f"Longest pause at {steady}, by the clock", by_clock_ms, "ms", 10, SHARED)
    yield figure("The same in the loop's own CPU time", by_work_ms, "ms", 10, BACKLOG)
    label = "Longest pause in a reload, in the loop's own CPU time"
    yield figure(label, reload_ms[1], "ms", 10, "every signal is reviewed in one go")
    yield figure(f"A scrape at {steady}", scrape_ms[0], "ms")
    yield figure("A scrape in the burst", scrape_ms[1], "ms")
    yield figure("Peak memory", memory_mb, "MB", 400)
