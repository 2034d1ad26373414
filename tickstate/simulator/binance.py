"""Binance spot and USD-M, on one port."""

import asyncio
import itertools
import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from aiohttp import WSMessage, WSMsgType, web

from tickstate.simulator.book import decimal_text, levels_as_text
from tickstate.simulator.market import Product, Quote, Trade
from tickstate.simulator.venue import (
    Connection,
    SimulatedVenue,
    next_funding_ms,
    now_ms,
)

_MOST_STREAMS = 1024
_MOST_REQUEST_BYTES = 4096


class SimulatedBinance(SimulatedVenue):
    name = "binance"
    connects_per_5_min = 300
    lifetime_s = 24 * 3600.0
    # Seconds between pings, and pings that may go unanswered, on spot and on USD-M.
    spot_ping = (20.0, 3)
    perp_ping = (180.0, 3)

    def __init__(self, products: Iterable[Product]) -> None:
        super().__init__(products)
        self._trade_ids = {product.instrument: itertools.count(1) for product in self.products}
        self._weights: Counter[tuple[bool, int]] = Counter()

    def routes(self) -> Sequence[web.RouteDef]:
        return [
            web.get("/api/v3/exchangeInfo", self._exchange_info),
            web.get("/fapi/v1/exchangeInfo", self._exchange_info),
            web.get("/api/v3/depth", self._depth),
            web.get("/fapi/v1/depth", self._depth),
            web.get("/fapi/v1/fundingInfo", self._funding_info),
            web.get("/stream", self._stream),
            web.get("/{route:public|market}/stream", self._stream),
        ]

    def stream_of(self, product: Product, kind: str) -> tuple[str, str]:
        trades = "aggTrade" if product.is_perp else "trade"
        channels = {"quotes": "bookTicker", "depth": "depth@100ms", "funding": "markPrice"}
        channel = channels.get(kind, trades)
        return _route(product.is_perp, channel), f"{product.native.lower()}@{channel}"

    def quote_frame(self, quote: Quote) -> dict[str, Any]:
        product, time_ms = quote.product, now_ms()
        numbers = {"b": quote.bid, "B": quote.bid_size, "a": quote.ask, "A": quote.ask_size}
        data: dict[str, Any] = {"u": _update_id(product.is_perp, self.book(product).changes)}
        data |= {"s": product.native} | {key: decimal_text(v) for key, v in numbers.items()}
        if product.is_perp:
            data |= {"e": "bookTicker", "T": time_ms, "E": time_ms, "st": 1}
        return {"stream": self.stream_of(product, "quotes")[1], "data": data}

    def depth_frame(self, product: Product) -> dict[str, Any]:
        book = self.book(product)
        bids, asks = map(levels_as_text, book.last_change())
        last_id = _update_id(product.is_perp, book.changes)
        data = {"e": "depthUpdate", "E": now_ms(), "s": product.native, "b": bids, "a": asks}
        data |= {"U": last_id - 2, "u": last_id}
        if product.is_perp:
            data |= {"T": now_ms(), "pu": _update_id(True, book.changes - 1)}
        return {"stream": self.stream_of(product, "depth")[1], "data": data}

    def funding_frame(self, product: Product) -> dict[str, Any]:
        data = {"e": "markPriceUpdate", "E": now_ms(), "s": product.native}
        data |= {"r": decimal_text(product.funding_rate), "T": next_funding_ms(product)}
        return {"stream": self.stream_of(product, "funding")[1], "data": data}

    async def announce_shutdown(self, connection: Connection) -> None:
        event = {"e": "serverShutdown", "E": now_ms()}
        await connection.send({"stream": "!serverShutdown", "data": event})

    async def publish_trade(self, tick: Trade) -> None:
        product, time_ms = tick.product, now_ms()
        data: dict[str, Any] = {"s": product.native}
        trade_id = next(self._trade_ids[product.instrument])
        data |= {"E": time_ms, "T": time_ms, "m": not tick.is_buy}
        data |= {"p": decimal_text(tick.price), "q": decimal_text(tick.size)}
        aggregate = {"e": "aggTrade", "a": trade_id, "f": trade_id, "l": trade_id}
        await self._emit(product, "aggTrade", data | aggregate)
        await self._emit(product, "trade", data | {"e": "trade", "t": trade_id})

    async def publish_recorded(self, frame: str, is_perp: bool) -> None:
        symbol, _, channel = json.loads(frame).get("stream", "").partition("@")
        if channel in ("trade", "aggTrade"):
            channel = "aggTrade" if is_perp else "trade"
        elif channel.startswith("depth"):
            channel = "depth@100ms"
        await self.broadcast(_route(is_perp, channel), f"{symbol}@{channel}", frame)

    async def on_message(self, connection: Connection, message: WSMessage) -> None:
        times, per_s = connection.message_times, 5 if connection.route == "spot" else 10
        if len(times) > per_s and times[-1] - times[-1 - per_s] < 1.0:
            await self.punish(connection, f"more than {per_s} messages in a second")
        elif message.type is WSMsgType.PONG and message.data == connection.unanswered_ping:
            connection.unanswered_ping = None
        elif message.type is WSMsgType.TEXT and len(message.data.encode()) > _MOST_REQUEST_BYTES:
            self.offences.append("a request over 4 KB was dropped")
        elif message.type is WSMsgType.TEXT:
            await connection.reply(self._answer(connection, message.data))

    async def keep_alive(self, connection: Connection) -> None:
        every_s, allowed = self.spot_ping if connection.route == "spot" else self.perp_ping
        missed = 0
        while missed < allowed:
            connection.unanswered_ping = os.urandom(4)
            if connection.is_half_open:
                return
            await connection.socket.ping(connection.unanswered_ping)
            await asyncio.sleep(every_s)
            missed = missed + 1 if connection.unanswered_ping else 0
        await self.punish(connection, "pings were not echoed")

    def _answer(self, connection: Connection, text: str) -> dict[str, Any]:
        try:
            request = json.loads(text)
            method, streams, request_id = request["method"], set(request["params"]), request["id"]
        except (ValueError, KeyError, TypeError):
            self.offences.append("a malformed request")
            return {"code": 3, "msg": "Invalid JSON"}
        if method == "UNSUBSCRIBE":
            connection.streams -= streams
        elif len(connection.streams | streams) > _MOST_STREAMS:
            self.offences.append("too many streams")
            return {"error": {"code": 4, "msg": "Too many subscriptions"}, "id": request_id}
        elif refused := {s for s in streams if s.partition("@")[0].upper() in self.refused}:
            return {"error": {"code": 2, "msg": f"Invalid request: {refused}"}, "id": request_id}
        else:
            # Unknown names and wrong routes are acknowledged too, and bring nothing.
            connection.streams |= streams
        return {"result": None, "id": request_id}

    async def _emit(self, product: Product, channel: str, data: dict[str, Any]) -> None:
        stream = f"{product.native.lower()}@{channel}"
        route = _route(product.is_perp, channel)
        await self.broadcast(route, stream, {"stream": stream, "data": data})

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        streams = filter(None, request.query.get("streams", "").split("/"))
        return await self.serve_socket(request, request.match_info.get("route", "spot"), streams)

    def _admit(self, request: web.Request, weight: int) -> None:
        self.admit(request)
        is_perp, minute = request.path.startswith("/fapi"), now_ms() // 60_000
        self._weights[is_perp, minute] += weight
        if self._weights[is_perp, minute] > (2400 if is_perp else 6000):
            self.offences.append("too much REST weight")
            raise web.HTTPTooManyRequests(headers={"Retry-After": "60"})

    async def _exchange_info(self, request: web.Request) -> web.Response:
        is_perp = request.path.startswith("/fapi")
        self._admit(request, 1 if is_perp else 20)
        asked = {
            *json.loads(request.query.get("symbols", "[]")),
            *request.query.getall("symbol", ()),
        }
        # USD-M has no such filter.
        if asked and not is_perp:
            products = [self._product(False, native) for native in asked]
        else:
            products = self.listed(is_perp)
        return web.json_response({"symbols": [_describe(product) for product in products]})

    async def _depth(self, request: web.Request) -> web.Response:
        is_perp, limit = request.path.startswith("/fapi"), int(request.query.get("limit", 100))
        weights = {50: 2, 100: 5, 500: 10, 1000: 20} if is_perp else {100: 5, 1000: 50, 5000: 250}
        self._admit(request, next(weight for most, weight in weights.items() if limit <= most))
        book = self.book(self._product(is_perp, request.query.get("symbol", "")))
        book = book.frozen or book
        bids, asks = (levels_as_text(side)[:limit] for side in book.levels())
        update_id = _update_id(is_perp, book.changes)
        return web.json_response({"lastUpdateId": update_id, "bids": bids, "asks": asks})

    async def _funding_info(self, request: web.Request) -> web.Response:
        self._admit(request, 0)
        adjusted = (product for product in self.listed(True) if product.funding_interval_h != 8)
        return web.json_response(
            [{"symbol": p.native, "fundingIntervalHours": p.funding_interval_h} for p in adjusted]
        )

    def _product(self, is_perp: bool, native: str) -> Product:
        for product in self.listed(is_perp):
            if product.native == native:
                return product
        raise web.HTTPBadRequest(text='{"code":-1121,"msg":"Invalid symbol."}')


def _update_id(is_perp: bool, changes: int) -> int:
    """Each change spans a few ids. On USD-M other symbols take ids in between."""
    return changes * (10 if is_perp else 3)


def _route(is_perp: bool, channel: str) -> str:
    if not is_perp:
        return "spot"
    return "market" if channel.startswith(("aggTrade", "markPrice", "kline")) else "public"


def _describe(product: Product) -> dict[str, Any]:
    (base, quote), lot = product.coins, decimal_text(product.lot_size)
    statuses = {"trading": "TRADING", "pending": "BREAK", "halted": "HALT"}
    notional = {"filterType": "NOTIONAL", "minNotional": "5"}
    contract = {}
    if product.is_perp:
        statuses |= {"pending": "PENDING_TRADING", "halted": "SETTLING"}
        notional = {"filterType": "MIN_NOTIONAL", "notional": "5"}
        contract = {"contractType": "PERPETUAL", "marginAsset": quote, "pricePrecision": 1}
    filters = [
        {"filterType": "PRICE_FILTER", "tickSize": decimal_text(product.tick_size)},
        {"filterType": "LOT_SIZE", "stepSize": lot, "minQty": lot},
        notional,
    ]
    names = {"symbol": product.native, "baseAsset": base, "quoteAsset": quote}
    return names | contract | {"status": statuses[product.state], "filters": filters}
