"""Steps Freqtrade's bot through a dry run, with ccxt's calls to the venue answered here.

Each line read is JSON with orders for the strategy; the line written back lists the trades.
"""

import json
import logging
import sys
import time
from pathlib import Path

import loopback_only  # noqa: F401

PAIRS = ["SOL/USDT", "ETH/USDT"]


def market(pair):
    base, quote = pair.split("/")
    limits = {name: {"min": None, "max": None} for name in ("amount", "cost", "price", "leverage")}
    details = {"id": base + quote, "symbol": pair, "base": base, "quote": quote, "limits": limits}
    details |= {"type": "spot", "spot": True, "active": True, "maker": 0.001, "taker": 0.001}
    return details | {"precision": {"amount": 0.001, "price": 0.001}}


async def load_markets(self, *arguments, **options):
    return self.set_markets([market(pair) for pair in PAIRS])


async def fetch_ohlcv(self, *arguments, **options):
    minute = int(time.time() // 60)
    return [[m * 60_000, 100.0, 100.0, 100.0, 100.0, 1.0] for m in range(minute - 50, minute + 1)]


def fetch_l2_order_book(self, *arguments, **options):
    return {"bids": [[99.9, 1000.0]], "asks": [[100.1, 1000.0]]}


def main(url):
    import ccxt
    import ccxt.pro
    from freqtrade.configuration import Configuration
    from freqtrade.enums import RunMode
    from freqtrade.freqtradebot import FreqtradeBot
    from freqtrade.persistence import Trade

    ccxt.pro.binance.load_markets, ccxt.pro.binance.fetch_ohlcv = load_markets, fetch_ohlcv
    ccxt.binance.fetch_l2_order_book = fetch_l2_order_book
    ccxt.binance.fetch_time = lambda self: round(time.time() * 1000)
    # Any other call goes to the daemon, which does not know it.
    urls = {"urls": {"api": dict.fromkeys(ccxt.pro.binance().urls["api"], url)}}
    exchange = {"name": "binance", "pair_whitelist": PAIRS, "enable_ws": False, "ccxt_config": urls}
    pricing = {"price_side": "other", "use_order_book": True, "order_book_top": 1}
    config = {
        "exchange": exchange,
        "pairlists": [{"method": "StaticPairList"}],
        "entry_pricing": pricing,
        "exit_pricing": pricing,
        "stake_currency": "USDT",
        "stake_amount": 100,
        "max_open_trades": 2,
        "dry_run": True,
        "initial_state": "running",
        "tickstate_url": url,
    }
    Path("config.json").write_text(json.dumps(config))
    Path("user_data").mkdir()
    arguments = {"config": ["config.json"], "strategy": "Eager"}
    arguments["strategy_path"] = str(Path(__file__).parent / "strategies")
    bot = FreqtradeBot(Configuration(arguments, RunMode.DRY_RUN).get_config())
    for line in sys.stdin:
        bot.strategy.told = json.loads(line)
        bot.process()
        trades = {t.pair: [o.status for o in t.orders] for t in Trade.get_open_trades()}
        live = bot.strategy.tickstate.get("binance:SOL/USDT") is not None
        print(json.dumps({"trades": trades, "is_live": live}), flush=True)
    bot.cleanup()
    assert bot.strategy.tickstate.problem == "the client is closed"


logging.basicConfig(level=logging.INFO)
main(sys.argv[1])
