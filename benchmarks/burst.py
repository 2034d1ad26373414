"""The whole daemon in a burst of frames, with 8 instruments, a subscriber and a scrape a second.

A feeder writes as fast as the socket takes. Each stack is charged its process's CPU time from the
first tick to the last.
"""

import asyncio
import itertools
import time

from benchmarks.support import frames
from benchmarks.support.feeder import feeding
from benchmarks.support.processes import started
from benchmarks.support.table import figure, versus

BINANCE = [f"binance:{coin}/USDT" for coin in frames.COINS]
BYBIT = [f"bybit:{coin}/USDT:USDT" for coin in frames.COINS]
TAPE, REPEATS = 150_000, 20
CAUSE = "most of the time goes to decoding the JSON and passing it on, in Python"


def daemon_stack(address, instruments, has_leaders, pipe):
    from benchmarks.support.daemon import makers, run_daemon, settings_for, take_burst

    strategies = makers(instruments)
    if has_leaders:
        for strategy, leader in zip(strategies.values(), reversed(instruments), strict=True):
            strategy["leader"] = leader
    run_daemon(settings_for(address, strategies), lambda daemon: take_burst(daemon, pipe), pipe)


def peer_stack(address, instruments, has_estimators, count, pipe):
    from benchmarks.support.peers import run_cryptofeed

    seen, started_s = 0, 0.0

    def on_tick(price):
        nonlocal seen, started_s
        seen, started_s = seen + 1, started_s or time.process_time()
        if seen == count:
            pipe.send((time.process_time() - started_s) / count * 1e9)

    run_cryptofeed(address, instruments, has_estimators, on_tick, asyncio.Event().wait)


def own_burst(feeder, instruments, has_leaders=False, repeats=REPEATS):
    """CPU ns a message, the most that the subscriber was behind in ms, and the peak MB."""
    from benchmarks.support.subscribers import keep_scraping, listen

    with started(daemon_stack, feeder.address, instruments, has_leaders) as daemon:
        url = daemon.recv()
        with started(listen, url) as subscriber:
            subscriber.recv()
            keep_scraping(url)
            feeder.wait_for_subscriptions()
            daemon.send(repeats * feeder.count)
            daemon.recv()
            feeder.burst(repeats)
            cost_ns, began_ns, ended_ns, peak_mb = daemon.recv()
            subscriber.send("stop")
            heard = subscriber.recv()
    assert {s["name"] for _, s in heard if s["status"] == "live"} >= {"mm0", "mm7", *instruments}
    # It is furthest behind just before a signal of the same name arrives.
    heard = [(at_ns, s["ts_ns"]) for at_ns, s in heard if s["name"] == instruments[0]]
    pairs = itertools.pairwise(pair for pair in heard if began_ns < pair[1] < ended_ns)
    return cost_ns, max(new[0] - old[1] for old, new in pairs) / 1e6, peak_mb


def peer_burst(feeder, instruments, has_estimators):
    count = feeder.count // 3 if has_estimators else feeder.count
    with started(peer_stack, feeder.address, instruments, has_estimators, count) as peer:
        feeder.wait_for_subscriptions()
        feeder.burst()
        return peer.recv()


def rows():
    from benchmarks.support.peers import BARE, STACK

    cases = [
        ("Binance frames", frames.synthetic, BINANCE, False),
        ("Bybit frames", frames.synthetic, BYBIT, False),
        ("Both, each led by the other", frames.synthetic, BINANCE[:4] + BYBIT[3::-1], True),
        *[("Captured Binance frames", frames.captured, BINANCE, False)] * frames.CAPTURE.exists(),
    ]
    behind_ms, peaks_mb = [], []
    for label, tape, instruments, has_leaders in cases:
        with feeding(tape, instruments, TAPE) as feeder:
            own_ns, lag_ms, peak_mb = own_burst(feeder, instruments, has_leaders)
            behind_ms.append(lag_ms), peaks_mb.append(peak_mb)
            for peer, has_estimators, least in (STACK, True, 20), (BARE, False, 2):
                theirs_ns = peer_burst(feeder, instruments, has_estimators)
                yield versus(f"{label}, a message", own_ns, "ns", peer, theirs_ns, least, CAUSE)
    yield figure("The subscriber at its furthest behind", max(behind_ms), "ms", 50)
    with feeding(frames.synthetic, BINANCE, TAPE, has_tls=False) as feeder:
        _, lag_ms, peak_mb = own_burst(feeder, BINANCE)
    yield figure("The same without TLS", lag_ms, "ms", 50)
    yield figure("Peak memory", max(*peaks_mb, peak_mb), "MB", 250)
