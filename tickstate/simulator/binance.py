"""Binance spot and USD-M, on one port."""

import asyncio
import itertools
import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from aiohttp import WSMessage, WSMsgType, web

from tickstate.simulator.market import Product, Quote, Trade
from tickstate.simulator.venue import Connection, SimulatedVenue, decimal_text, now_ms

_MOST_STREAMS = 1024
_MOST_REQUEST_BYTES = 4096


class SimulatedBinance(SimulatedVenue):
    name = "binance"
    connects_per_5_min = 300
    # Seconds between pings, and pings that may go unanswered, on spot and on USD-M.
    spot_ping = (20.0, 3)
    perp_ping = (180.0, 3)

    def __init__(self, products: Iterable[Product]) -> None:
        super().__init__(products)
        self._ids = {product.instrument: itertools.count(1) for product in self.products}
        self._trade_ids = {product.instrument: itertools.count(1) for product in self.products}
        self._weights: Counter[tuple[bool, int]] = Counter()

    def routes(self) -> Sequence[web.RouteDef]:
        return [
            web.get("/api/v3/exchangeInfo", self._exchange_info),
            web.get("/fapi/v1/exchangeInfo", self._exchange_info),
            web.get("/stream", self._stream),
            web.get("/{route:public|market}/stream", self._stream),
        ]

    async def publish(self, tick: Quote | Trade) -> None:
        product, time_ms = tick.product, now_ms()
        data: dict[str, Any] = {"s": product.native}
        if isinstance(tick, Quote):
            numbers = {"b": tick.bid, "B": tick.bid_size, "a": tick.ask, "A": tick.ask_size}
            data |= {"u": next(self._ids[product.instrument])}
            data |= {key: decimal_text(value) for key, value in numbers.items()}
            if product.is_perp:
                data |= {"e": "bookTicker", "T": time_ms, "E": time_ms, "st": 1}
            await self._emit(product, "bookTicker", data)
            return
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
            await connection.send(self._answer(connection, message.data))

    async def keep_alive(self, connection: Connection) -> None:
        every_s, allowed = self.spot_ping if connection.route == "spot" else self.perp_ping
        missed = 0
        while missed < allowed:
            connection.unanswered_ping = os.urandom(4)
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

    def spend_weight(self, is_perp: bool, weight: int) -> None:
        minute = now_ms() // 60_000
        self._weights[is_perp, minute] += weight
        if self._weights[is_perp, minute] > (2400 if is_perp else 6000):
            self.offences.append("too much REST weight")
            raise web.HTTPTooManyRequests(headers={"Retry-After": "60"})

    async def _exchange_info(self, request: web.Request) -> web.Response:
        is_perp = request.path.startswith("/fapi")
        self.spend_weight(is_perp, 1 if is_perp else 20)
        symbols = [_describe(product) for product in self.listed(is_perp)]
        asked = set(json.loads(request.query.get("symbols", "[]")))
        if asked - {symbol["symbol"] for symbol in symbols}:
            return web.json_response({"code": -1121, "msg": "Invalid symbol."}, status=400)
        return web.json_response(
            {"symbols": [s for s in symbols if not asked or s["symbol"] in asked]}
        )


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
