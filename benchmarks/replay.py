"""Replay through `market` and `market_making`, beside a river + filterpy loop that reads no file.

Each figure comes from a process of its own, charged its CPU time for reading and playing.
"""

import gzip
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.support.processes import alone, peak_mb
from benchmarks.support.table import growth, versus

NAME = "binance:BTC/USDT"
SETTINGS = {"strategies": {"mm": {"kind": "market_making", "instrument": NAME}}}
PART, COUNT, MANY = 100_000, 4_000_000, 40_000_000
# 3 million ticks a CPU-second.
MOST_NS = 333
_FRAME = (
    '{}000000 {{"stream":"btcusdt@bookTicker","data":{{"b":"{}","a":"{}","B":"{}","A":"{}"}}}}\n'
)


def parts(kind, count, moving):
    """Quotes 4 ms apart, a share of which move the price; or a trade beside every third."""
    rng, level = np.random.default_rng(1), 600_000
    for start in range(0, count, PART):
        ticks = (
            level + rng.choice([-1, 0, 1], PART, p=[moving / 2, 1 - moving, moving / 2]).cumsum()
        )
        level, sizes, buys = ticks[-1], rng.integers(1, 9000, PART) / 1000, rng.random(PART) < 0.5
        times = {"timestamp": 1_700_000_000_000 + 4 * np.arange(start, start + PART)}
        if kind == "quotes":
            prices = {"bid": ticks / 10, "ask": (ticks + 1) / 10}
            yield pl.DataFrame(times | prices | {"bid_size": sizes, "ask_size": sizes[::-1]})
        else:
            trades = {"price": (ticks + buys) / 10, "size": sizes}
            sides = pl.Series(["sell", "buy"]).gather(buys.astype(int))
            yield pl.DataFrame(times | trades | {"side": sides}).gather_every(3)


def write(folder, suffix, count, moving):
    if suffix == "capture":
        with (folder / suffix).open("w") as file:
            for part in parts("quotes", count, moving):
                file.writelines(_FRAME.format(*row) for row in part.iter_rows())
        return [folder / suffix]
    paths = {kind: folder / f"{kind}.{suffix}" for kind in ("quotes", "trades")}
    for kind, path in paths.items():
        tables = parts(kind, count * 3 // 4, moving)
        if suffix == "parquet":
            pl.concat(tables).write_parquet(path)
            continue
        with gzip.open(path, "wb", 1) if suffix == "csv.gz" else path.open("wb") as file:
            for number, part in enumerate(tables):
                file.write(part.write_csv(include_header=number == 0).encode())
    return list(paths.values())


def own_loop(paths):
    """CPU ns a tick, and the peak MB."""
    from tickstate.connectors.files import open_recording
    from tickstate.engine import Engine
    from tickstate.research.replay import Replay
    from tickstate.settings import parse_settings
    from tickstate.ticks import TickBatch

    loaded = Engine(SETTINGS)
    loaded.wiring.warm_up()
    loaded.play(TickBatch(np.zeros((0, 4), np.int64), np.zeros((0, 4)), []))
    started_s = time.process_time()
    replay = Replay(parse_settings(SETTINGS), [open_recording(path, NAME) for path in paths])
    market, maker = replay.run()
    assert maker.share("live") > 0.9
    return (time.process_time() - started_s) / market.accepted * 1e9, peak_mb()


def peer_loop():
    from benchmarks.support.peers import Quoter

    both = [next(parts(kind, PART, 0.1)) for kind in ("quotes", "trades")]
    ticks = pl.concat(both, how="diagonal").sort("timestamp").select("bid", "ask", "side")[:40_000]
    quoter, started_s = Quoter(), time.process_time()
    for bid, ask, side in ticks.iter_rows():
        quoter.trade(side) if side else quoter.quote(bid, ask)
    return (time.process_time() - started_s) / len(ticks) * 1e9


def measure(suffix, count, moving=0.1):
    with tempfile.TemporaryDirectory() as folder:
        return alone(own_loop, write(Path(folder), suffix, count, moving))


def rows():
    peer, peer_ns = "river + filterpy", alone(peer_loop)
    for label, suffix, moving, cause in [
        ("Parquet", "parquet", 0.1, ""),
        ("Parquet, every quote a new price", "parquet", 1.0, "each one is priced and quoted anew"),
        ("CSV", "csv", 0.1, "parsing the text"),
        ("Gzipped CSV", "csv.gz", 0.1, "unpacking and parsing the text"),
    ]:
        own_ns, memory_mb = measure(suffix, COUNT, moving)
        row = versus(f"{label}, a tick", own_ns, "ns", peer, peer_ns, 50, cause)
        row = row._replace(target=f"50x, or under {MOST_NS} ns")
        yield row._replace(result="met") if own_ns < MOST_NS else row
        if (suffix, moving) == ("parquet", 0.1):
            small_mb = memory_mb
    yield versus("Raw capture, a frame", measure("capture", 400_000)[0], "ns", peer, peer_ns)
    label, small = f"Memory for {MANY // 10**6} million ticks", f"{COUNT // 10**6} million"
    yield growth(label, measure("parquet", MANY)[1], "MB", small, small_mb, 1.2)
