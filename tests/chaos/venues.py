"""Busy simulated venues that tell a witness what they really send."""

import asyncio
import time

from tickstate.simulator.market import Asset, Product, Quote, SimulatedMarket
from tickstate.simulator.server import Simulator

FOUR = "binance:BTC/USDT", "binance:BTC/USDT:USDT", "bybit:BTC/USDT", "bybit:BTC/USDT:USDT"
# Reloads add and remove it.
VISITOR = "bybit:XBT/USDT"
_PRICE, _TICK, _STEP_S = 9e4, 0.1, 0.025


class WitnessedVenues(Simulator):
    """The price drifts up five ticks a second, so that a mid tells when it was quoted."""

    def __init__(self, witness, seed):
        products = [Product(name, "BTC", _TICK, quotes_per_s=200) for name in (*FOUR, VISITOR)]
        products[3].basis_sd_bps, products[3].basis_half_life_s = 0.006, 0.5
        super().__init__(products)
        asset = Asset("BTC", _PRICE, sigma_bps=0.003, uninformed_per_s=10.0)
        self._market, self._witness = SimulatedMarket([asset], products, seed, _STEP_S), witness
        self._trading = None
        for venue in self.venues.values():
            self._watch(venue)

    async def keep_playing(self):
        while True:
            self._market.jump("BTC", 1.0 + 5 * _STEP_S * _TICK / _PRICE)
            for tick in self._market.step():
                product, is_quote = tick.product, isinstance(tick, Quote)
                if is_quote:
                    self._witness.quoted(product.instrument, (tick.bid + tick.ask) / 2)
                self._trading = None if is_quote else product
                await self.venues[product.venue].publish(tick)
                self._trading = None
            await asyncio.sleep(_STEP_S - time.monotonic() % _STEP_S)

    def _watch(self, venue):
        """Frames that a fault makes up, or that are lost or still held back, do not count."""

        async def broadcast(route, stream, message):
            if self._trading and (route, stream) == venue.stream_of(self._trading, "trades"):
                message = _Frame(message)
                message.origin = self._trading.instrument, "trades", time.time()
            await pass_on(route, stream, message)

        async def send_in_turn(connection, message):
            waiting = [*(held for _, held in connection.delayed), message]
            is_open = not (connection.is_mute or connection.is_half_open)
            sent_s = time.time()
            await send(connection, message)
            for sent in waiting[: len(waiting) - len(connection.delayed)]:
                if is_open and isinstance(sent, _Frame):
                    self._witness.delivered(*sent.origin, sent_s)

        def quote_frame(quote):
            frame = _Frame(make_frame(quote))
            frame.origin = quote.product.instrument, "quotes", time.time()
            return frame if quote is venue.book(quote.product).quote else dict(frame)

        def book_frame(product, kind, *rest):
            frame = make_book_frame(product, kind, *rest)
            if kind == "depth":
                frame = _Frame(frame)
                frame.origin = product.instrument, kind, time.time()
            return frame

        if venue is self.bybit:
            make_book_frame, venue._book_frame = venue._book_frame, book_frame
        pass_on, send, make_frame = venue.broadcast, venue.send_in_turn, venue.quote_frame
        venue.broadcast, venue.send_in_turn = broadcast, send_in_turn
        venue.quote_frame = quote_frame


class _Frame(dict):
    pass
