"""What the controller makes of settings and of a perpetual account; nothing is started."""

import asyncio
import os
import sys
from decimal import Decimal

import loopback_only  # noqa: F401


async def main():
    from hummingbot.connector.derivative.binance_perpetual import binance_perpetual_derivative as bp
    from hummingbot.connector.derivative.position import Position
    from hummingbot.connector.test_support.mock_paper_exchange import MockPaperExchange
    from hummingbot.core.data_type.common import PositionSide
    from hummingbot.data_feed.market_data_provider import MarketDataProvider
    from tickstate_quotes import TickstateQuotes, TickstateQuotesConfig

    def config(connector):
        names = {"id": "test", "signal": "sol", "trading_pair": "SOL-USDT"}
        return TickstateQuotesConfig(connector_name=connector, **names)

    for connector in ("binance", "binance_paper_trade"):
        try:
            config(connector)
        except ValueError as error:
            print(error.errors()[0]["msg"])
    print("paper orders are tracked:", hasattr(MockPaperExchange(), "_order_tracker"))

    account = bp.BinancePerpetualDerivative(trading_pairs=["SOL-USDT", "ETH-USDT"])
    provider = MarketDataProvider({"binance_perpetual": account})
    controller = TickstateQuotes(config("binance_perpetual"), provider, asyncio.Queue())
    holdings = [controller._holding()]
    for pair, side, amount in (("ETH", "LONG", 7), ("SOL", "LONG", 2), ("SOL", "SHORT", -3)):
        held = Position(f"{pair}-USDT", PositionSide[side], 0, 100, Decimal(amount), 1)
        account._perpetual_trading.set_position(held.trading_pair, held)
        holdings.append(controller._holding())
    print("holdings:", *holdings)


sys.path.insert(0, os.getcwd())
asyncio.run(main())
