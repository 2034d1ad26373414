"""Makes `format-N/` for a new format: `python -m tests.recording.fixture`. Old ones stay."""

import asyncio
from pathlib import Path

from tests.support import SECOND, T0
from tickstate.daemon.recorder import Recorder
from tickstate.run_format import FORMAT
from tickstate.settings import parse_settings
from tickstate.signals import Inventory, Value
from tickstate.ticks import Band, Depth, Details, FeedStatus, Funding, PoolState, Rejected

BTC, X = "any:BTC/USDT", "series:x"
NOTICES = [
    Details(BTC, tick_size=0.5),
    Depth(BTC, [(99.0, 1.0)], [(101.0, 2.0)]),
    Funding(BTC, 1e-4, T0 + 3600 * SECOND, 28_800.0),
    Rejected(BTC, "malformed"),
    PoolState(BTC, 100.0, [Band(1.0, 100.0, 99.0)], [], block=7),
    FeedStatus(BTC, "down", "the connection was lost"),
]


def settings(folder, **more):
    fees = {BTC: {"maker_fee_bps": 1, "taker_fee_bps": 2}}
    strategies = {"mm": {"kind": "market_making", "instrument": BTC}}
    return parse_settings({"instruments": fees, "strategies": strategies} | more, folder)


async def record(folder):
    recorder = Recorder(settings(folder), folder)
    engine, sink = recorder.engine, recorder.engine.sink()
    engine.adopt(engine.wiring, T0, lambda name: None)
    writing = asyncio.create_task(recorder.run())
    await asyncio.sleep(0)
    for notice in NOTICES:
        sink.notice(T0 + 1, notice)
    for step in range(20):
        sink.quote(0, T0 + (step + 1) * SECOND, 99.0 + step / 2, 101.0 + step / 2, 1.0, 2.0, 0)
    sink.trade(0, T0 + 20 * SECOND, 110.5, 3.0, 1, 1_700_000_020_000)
    engine.send("mm", T0 + 21 * SECOND, Inventory(id="1", position=0.25))
    engine.checkpoint("mm")
    engine.adopt(engine.prepare(settings(folder, watch=[X])), T0 + 22 * SECOND, lambda name: None)
    engine.send(X, T0 + 23 * SECOND, Value(value=4.5))
    engine.expect_backlog(T0 + 24 * SECOND)
    engine.resume("mm", T0 + 25 * SECOND)
    engine.hold("mm", T0 + 26 * SECOND, "rate decision")
    writing.cancel()
    await asyncio.wait([writing])


if __name__ == "__main__":
    asyncio.run(record(Path(__file__).with_name(f"format-{FORMAT}")))
