"""The market and the settings of `tickstate demo`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

from tickstate.simulator import depeg
from tickstate.simulator.market import Asset, Product, SimulatedMarket
from tickstate.simulator.node import SimulatedNode
from tickstate.simulator.pool import POOL_ADDRESS, SimulatedPool
from tickstate.simulator.server import Simulator

BTC_LEGS = ["bybit:BTC/USDT:USDT", "binance:BTC/USDT"]
STRATEGIES = {
    "pepe": {
        "kind": "market_making",
        "instrument": "bybit:PEPE/USDT",
        "leader": "binance:1000PEPE/USDT:USDT",
    },
    "btc": {"kind": "cross_exchange", "legs": BTC_LEGS, "tail_probability": 0.1, "size": 0.001},
}
POOL_STRATEGY = {"kind": "stablecoin", "instrument": "pool:usdc-usdt", **depeg.QUICK_CLOCKS}


def demo_market(seed: int = 1) -> SimulatedMarket:
    assets = [Asset("BTC", 90_000.0, sigma_bps=1.0), Asset("PEPE", 1.2e-5, sigma_bps=4.0)]
    products = [
        Product("binance:BTC/USDT", "BTC", tick_size=0.01, lot_size=1e-3),
        # Far wider and quicker than a real basis, so that it triggers within a minute.
        Product(
            BTC_LEGS[0], "BTC", 0.1, basis_bps=-4, basis_sd_bps=8, basis_half_life_s=0.5, lag_s=0.1
        ),
        Product("binance:1000PEPE/USDT:USDT", "PEPE", 1e-7, lot_size=100, multiplier=1000),
        Product("bybit:PEPE/USDT", "PEPE", 1e-9, 1e5, 6, basis_bps=8, basis_sd_bps=2, lag_s=0.4),
    ]
    return SimulatedMarket(assets, products, seed)


@contextlib.asynccontextmanager
async def demo_venues() -> AsyncIterator[dict[str, Any]]:
    """Run the venues for the length of the block; gives settings for a daemon that uses them."""
    market = demo_market()
    async with (
        Simulator(market.products).serving() as simulator,
        SimulatedNode(SimulatedPool()).serving() as node,
    ):
        playing = [asyncio.create_task(job) for job in (simulator.play(market), depeg.play(node))]
        pool = {"protocol": "uniswap_v3", "rpc_url": node.url, "address": POOL_ADDRESS}
        try:
            yield {
                "venues": simulator.venue_settings(),
                "instruments": {
                    "binance:1000PEPE/USDT:USDT": {"multiplier": 1000},
                    **{leg: {"taker_fee_bps": 1} for leg in BTC_LEGS},
                },
                "pools": {"usdc-usdt": pool},
                "strategies": STRATEGIES | {"usdc": POOL_STRATEGY},
            }
        finally:
            for task in playing:
                task.cancel()
