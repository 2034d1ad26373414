"""Runs Hummingbot's clock, strategy, executors and Binance connector against 127.0.0.1:PORT.

Its application is left out, and with it the collector of usage metrics.
"""

import asyncio
import logging
import os
import sys
import types

import loopback_only  # noqa: F401

sys.path.insert(0, os.getcwd())
application = types.ModuleType("hummingbot.client.hummingbot_application")


class NoApplication:
    _mqtt = None

    @classmethod
    def main_application(cls):
        return cls()

    def __getattr__(self, name):
        return lambda *arguments, **options: None


application.HummingbotApplication = NoApplication
sys.modules[application.__name__] = application


async def main(port):
    from hummingbot.client import settings
    from hummingbot.client.config.client_config_map import ClientConfigMap
    from hummingbot.client.config.config_helpers import ClientConfigAdapter
    from hummingbot.connector.exchange.binance import binance_constants
    from hummingbot.connector.exchange.binance.binance_exchange import BinanceExchange
    from hummingbot.connector.markets_recorder import MarketsRecorder
    from hummingbot.core.clock import Clock, ClockMode
    from hummingbot.model.sql_connection_manager import SQLConnectionManager, SQLConnectionType
    from hummingbot.strategy.strategy_v2_base import StrategyV2Base, StrategyV2ConfigBase

    class WithControllers(StrategyV2Base):
        """Stands in for `v2_with_controllers.py`, which is not in the package."""

        def create_actions_proposal(self):
            return []

        stop_actions_proposal = create_actions_proposal

    binance_constants.REST_URL = f"http://127.0.0.1:{port}/api/"
    binance_constants.WSS_URL = f"ws://127.0.0.1:{port}/ws"
    binance_constants.WSS_API_URL = f"ws://127.0.0.1:{port}/ws-api"
    settings.CONTROLLERS_CONF_DIR_PATH = os.getcwd()
    options = ClientConfigAdapter(
        ClientConfigMap(anonymized_metrics_mode="anonymized_metrics_disabled")
    )

    config = StrategyV2ConfigBase(controllers_config=["quotes.yml"])
    WithControllers.init_markets(config)
    pairs = list(WithControllers.markets["binance"])
    connector = BinanceExchange("key", "secret", trading_pairs=pairs)
    database = SQLConnectionManager(options, SQLConnectionType.TRADE_FILLS, "trades.sqlite")
    MarketsRecorder(database, [connector], "test", "test", options.market_data_collection)
    strategy = WithControllers({"binance": connector}, config)
    with Clock(ClockMode.REALTIME) as clock:
        clock.add_iterator(connector)
        clock.add_iterator(strategy)
        await clock.run()


logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
asyncio.run(main(sys.argv[1]))
