"""Replay through `market` and `market_making`, beside a river + filterpy loop.

    python -m benchmarks.replay [MILLIONS_OF_TICKS]

Each figure comes from a process of its own, charged its CPU time after compiling.
"""

import gzip
import math
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

NAME = "binance:BTC/USDT"
SETTINGS = {"strategies": {"mm": {"kind": "market_making", "instrument": NAME}}}
PART = 100_000


def parts(kind, count):
    """Quotes 4 ms apart, of which one in ten moves the price; or a trade beside every third."""
    rng, level = np.random.default_rng(1), 600_000
    for start in range(0, count, PART):
        ticks = level + np.cumsum(rng.choice([-1, 0, 1], PART, p=[0.05, 0.9, 0.05]))
        level, sizes, buys = ticks[-1], rng.integers(1, 9000, PART) / 1000, rng.random(PART) < 0.5
        times = {"timestamp": 1_700_000_000_000 + 4 * np.arange(start, start + PART)}
        if kind == "quotes":
            prices = {"bid": ticks / 10, "ask": (ticks + 1) / 10}
            yield pl.DataFrame(times | prices | {"bid_size": sizes, "ask_size": sizes[::-1]})
        else:
            trades = {"price": (ticks + buys) / 10, "size": sizes}
            sides = pl.Series(["sell", "buy"]).gather(buys.astype(int))
            yield pl.DataFrame(times | trades | {"side": sides}).gather_every(3)


def write(folder, suffix, count):
    if suffix == "capture":
        frame = '{}000000 {{"stream":"btcusdt@bookTicker","data":{{"b":"{}","a":"{}","B":"{}","A":"{}"}}}}'  # noqa: E501
        with (folder / suffix).open("w") as file:
            for part in parts("quotes", count):
                file.writelines(frame.format(*row) + "\n" for row in part.iter_rows())
        return [folder / suffix]
    for kind in ("quotes", "trades"):
        path = folder / f"{kind}.{suffix}"
        if suffix == "parquet":
            pl.scan_csv(folder / f"{kind}.csv").sink_parquet(path)
            continue
        with gzip.open(path, "wb", 1) if suffix == "csv.gz" else path.open("wb") as file:
            for number, part in enumerate(parts(kind, count * 3 // 4)):
                file.write(part.write_csv(include_header=number == 0).encode())
    return [folder / f"{kind}.{suffix}" for kind in ("quotes", "trades")]


def tickstate_loop(paths):
    from tickstate.connectors.files import open_recording
    from tickstate.engine import Engine
    from tickstate.research.replay import Replay
    from tickstate.settings import parse_settings

    replay = Replay(parse_settings(SETTINGS), [open_recording(path, NAME) for path in paths])
    play, engine_s, count = replay.engine.play, 0.0, 0

    def timed_play(batch, start, stop):
        nonlocal engine_s, count, started
        before = time.process_time()
        if not count:
            play(batch, start, start + 1)
            started, before, start = started + time.process_time() - before, time.process_time(), 1
        play(batch, start, stop)
        engine_s, count = engine_s + time.process_time() - before, count + stop - start

    replay.engine.play = timed_play
    compiling = Engine(SETTINGS)
    compiling.advance(1)
    compiling.signals()
    started = time.process_time()
    market, maker = replay.run()
    cpu_s = time.process_time() - started
    assert market.accepted > 0.99 * count
    assert maker.share("live") > 0.9
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return count / cpu_s, (cpu_s - engine_s) / count * 1e9, engine_s / count * 1e9, peak_kb / 1024


def peer_loop():
    from filterpy.kalman import KalmanFilter
    from river import stats

    both = [next(parts(kind, PART)) for kind in ("quotes", "trades")]
    rows = pl.concat(both, how="diagonal").sort("timestamp").select("bid", "ask", "side")[:40_000]
    variance, flow, kalman = stats.EWVar(0.01), stats.EWMean(0.01), KalmanFilter(2, 1)
    kalman.H, quotes = np.array([[1.0, 0.0]]), {}
    started = time.process_time()
    for bid, ask, side in rows.iter_rows():
        if side:
            flow.update(1.0 if side == "buy" else -1.0)
            continue
        log_mid = math.log((bid + ask) / 2)
        variance.update(log_mid - kalman.x[0, 0])
        kalman.predict()
        kalman.update(log_mid)
        width = 1e-3 + math.sqrt(variance.get()) * (1 + abs(flow.get() or 0))
        quotes[NAME] = kalman.x[0, 0] - width, kalman.x[0, 0] + width
    return len(rows) / (time.process_time() - started)


def alone(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


if __name__ == "__main__":
    count, peer = round(float(sys.argv[1] if sys.argv[1:] else 4) * 1e6), peer_loop()
    print(f"river + filterpy, reading no file: {peer:,.0f} ticks per CPU-second")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("csv", "parquet", "csv.gz", "capture"):
            paths = write(Path(folder), suffix, count // 10 if suffix == "capture" else count)
            rate, read_ns, engine_ns, peak_mb = alone(tickstate_loop, paths)
            print(
                f"{suffix}: {rate:,.0f}, {rate / peer:.0f}x; a tick takes {read_ns:.0f} ns to read "
                f"and merge and {engine_ns:.0f} in the engine; {peak_mb:.0f} MB"
            )
