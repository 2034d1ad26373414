"""How long checkpoints pause the tick path, with 2,000 instruments and 1,000 strategies.

A task stands in for the sockets: it gives quotes to the engine, 100 at each turn of the loop, and
notes the longest wait for its turn.
"""

import asyncio
import gc
import logging
import random
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import uvloop

from tickstate.daemon import Daemon
from tickstate.settings import parse_settings

INSTRUMENTS, DURATION_S = 2000, 12.0


def settings_in(folder):
    # Series need no connector, and take quotes like any instrument.
    names = [f"series:{i}" for i in range(INSTRUMENTS)]
    strategies = {
        f"s{i}": {"kind": "market_making", "instrument": names[i], "leader": names[i + 1]}
        if i % 4
        else {"kind": "cross_exchange", "legs": names[i : i + 2]}
        for i in range(0, INSTRUMENTS, 2)
    }
    fees = {name: {"maker_fee_bps": 1, "taker_fee_bps": 5} for name in names}
    table = {"strategies": strategies, "instruments": fees, "http": {"listen": "127.0.0.1:0"}}
    return parse_settings(table, folder)


async def main(folder):
    async with Daemon(settings_in(folder)).running() as daemon:
        gc.freeze()
        sink, rng, waits_s, cpu_s = daemon.engine.sink(), random.Random(1), [], []
        end_s = time.perf_counter() + DURATION_S
        while time.perf_counter() < end_s:
            now_ns = daemon.clock()
            for _ in range(100):
                bid = 100.0 + rng.randrange(5) / 100
                sink.quote(rng.randrange(INSTRUMENTS), now_ns, bid, bid + 0.01, 1.0, 2.0, 0)
            sink.flush()
            left_s, used_s = time.perf_counter(), time.thread_time()
            await asyncio.sleep(0)
            waits_s.append(time.perf_counter() - left_s)
            cpu_s.append(time.thread_time() - used_s)
        measures = {m.name: m.samples for m in daemon.measures()}
        stopping_s = time.perf_counter()
    print(f"stopping took {time.perf_counter() - stopping_s:.2f} s")
    print(f"a round took {measures['tickstate_checkpoint_duration_seconds'][0][1]:.2f} s")
    print(f"longest pause {max(waits_s) * 1e3:.1f} ms by the clock", end=" ")
    print(f"(99.9% under {np.quantile(waits_s, 0.999) * 1e3:.1f} ms),", end=" ")
    print(f"{max(cpu_s) * 1e3:.1f} ms of the loop's own work")
    size_mb = (folder / "state" / "state.sqlite").stat().st_size / 1e6
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{size_mb:.0f} MB on disk, {peak_mb:.0f} MB of memory")


if __name__ == "__main__":
    logging.basicConfig()
    with tempfile.TemporaryDirectory() as scratch:
        uvloop.run(main(Path(scratch)))
