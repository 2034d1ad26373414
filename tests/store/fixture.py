"""Makes the stored state that later releases must open: `python -m tests.store.fixture`.

Run it only for a format that has not been released; the fixture of a released one never changes.
"""

import asyncio
import json
import shutil
import tempfile
from pathlib import Path

from tests.store.running import ask, daemon_in, fill, ledger, push, settings_in
from tests.support import feed_engine
from tickstate import Engine
from tickstate.signals import Reward
from tickstate.simulator.market import Asset, Product, SimulatedMarket
from tickstate.store import save_state
from tickstate.store.database import DATABASE, FORMAT, LAST_GOOD

FIXTURES = Path(__file__).with_name("fixtures")
A, B, POOL = "binance:BTC/USDT", "bybit:BTC/USDT", "dex:USDC/USDT"
BUILT_IN = {
    "strategies": {
        "quotes": {"kind": "market_making", "instrument": B, "leader": A},
        "spread": {"kind": "cross_exchange", "legs": [B, A]},
        "peg": {"kind": "stablecoin", "instrument": POOL, "size": 1000},
        "pair": {"kind": "pairs", "legs": [B, A], "bar_s": 0.2},
        "drift": {"kind": "trend", "instrument": A, "bar_s": 0.2},
        "algos": {"kind": "algo_selection", "arms": ["twap", "vwap"], "minimize": True},
        "mean": {"kind": "estimator", "estimator": "Moments", "instrument": A, "field": "mid"},
    },
    "instruments": {POOL: {"taker_fee_bps": 1}},
}


async def make(folder):
    async with daemon_in(folder, {"a": ledger()}) as daemon:
        await push(daemon, 1, 2, 3, 6)
        await daemon.send("a", fill("first"))
        await ask(folder, "halt", "a", "fixture")
        epoch = daemon.engine.epoch
    engine = Engine(settings_in(folder, **BUILT_IN))
    products = [Product(A, "BTC", 0.01), Product(B, "BTC", 0.1, basis_sd_bps=2)]
    products.append(Product(POOL, "USDC", 1e-5))
    assets = [Asset("BTC", 9e4), Asset("USDC", 1.0, sigma_bps=0.05)]
    list(feed_engine(engine, SimulatedMarket(assets, products, seed=1), 120))
    for cost, arm in enumerate(["twap", "vwap"] * 3):
        engine.send("algos", engine.now_ns, Reward(float(cost), arm))
    save_state(engine, folder / "state")
    target = FIXTURES / f"format-{FORMAT}"
    target.mkdir(parents=True, exist_ok=True)
    shutil.copy(folder / "state" / LAST_GOOD, target / DATABASE)
    about = {"epoch": epoch, "settings": BUILT_IN}
    (target / "about.json").write_text(json.dumps(about, indent=2) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(make(Path(scratch)))
