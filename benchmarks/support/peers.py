"""What a user would otherwise put together: cryptofeed, river and filterpy."""

import asyncio
import math

import numpy as np
import uvloop
from filterpy.kalman import KalmanFilter
from river import stats

from benchmarks.support.frames import native

STACK, BARE = "cryptofeed + river + filterpy", "cryptofeed alone"


class Quoter:
    """One Kalman step and a variance for a quote, one mean for a trade: far less than tickstate."""

    def __init__(self):
        self._variance, self._flow = stats.EWVar(0.01), stats.EWMean(0.01)
        self._kalman = KalmanFilter(2, 1)
        self._kalman.H = np.array([[1.0, 0.0]])

    def quote(self, bid, ask):
        kalman, log_mid = self._kalman, math.log(float(bid + ask) / 2)
        self._variance.update(log_mid - kalman.x[0, 0])
        kalman.predict()
        kalman.update(log_mid)
        width = 1e-3 + math.sqrt(self._variance.get()) * (1 + abs(self._flow.get() or 0))
        return kalman.x[0, 0] - width, kalman.x[0, 0] + width

    def trade(self, side):
        self._flow.update(1.0 if side == "buy" else -1.0)


def run_cryptofeed(address, instruments, has_estimators, on_tick, job):
    """Stream from a feeder while `job()` runs. `on_tick` gets each tick's price when it is done."""
    from cryptofeed.connection import RestEndpoint, Routes, WebsocketEndpoint
    from cryptofeed.exchanges import Binance, Bybit
    from cryptofeed.symbols import Symbols

    def follow(exchange, path, names):
        exchange.websocket_endpoints = [WebsocketEndpoint(f"ws{address}{path}")]
        exchange.rest_endpoints = [RestEndpoint(f"http{address}", routes=Routes("/"))]
        exchange.api = f"http{address}"
        suffix = "-PERP" * (exchange is Bybit)
        symbols = {name.split(":")[1].replace("/", "-") + suffix: native(name) for name in names}
        Symbols.set(exchange.id, symbols, {})
        quoters = {symbol: Quoter() for symbol in symbols}

        async def on_ticker(ticker, received):
            if has_estimators:
                quoters[ticker.symbol].quote(ticker.bid, ticker.ask)
            on_tick(ticker.bid)

        async def on_book(book, received):
            bid, ask = book.book.bids.index(0)[0], book.book.asks.index(0)[0]
            if has_estimators:
                quoters[book.symbol].quote(bid, ask)
            on_tick(bid)

        async def on_trade(trade, received):
            if has_estimators:
                quoters[trade.symbol].trade(trade.side)
            on_tick(trade.price)

        quotes = {"l2_book": on_book} if exchange is Bybit else {"ticker": on_ticker}
        callbacks = quotes | {"trades": on_trade}
        feed = exchange(symbols=list(symbols), channels=list(callbacks), callbacks=callbacks)
        feed.start(asyncio.get_running_loop())

    async def main():
        for venue, exchange, path in (
            ("binance", Binance, ""),
            ("bybit", Bybit, "/v5/public/linear"),
        ):
            if names := [name for name in instruments if name.startswith(venue)]:
                follow(exchange, path, names)
        await job()

    uvloop.run(main())
