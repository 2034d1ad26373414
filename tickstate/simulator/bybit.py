"""Bybit v5 spot and linear."""

import asyncio
import itertools
import json
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from aiohttp import WSMessage, WSMsgType, web

from tickstate.simulator.market import Product, Quote, Trade
from tickstate.simulator.venue import Connection, SimulatedVenue, decimal_text, now_ms

_CHANNELS = ("publicTrade", "tickers", *(f"orderbook.{depth}" for depth in (1, 50, 200, 1000)))
_MOST_TOPIC_CHARACTERS = 21_000
_REPEAT_QUOTE_MS = 3000


class SimulatedBybit(SimulatedVenue):
    name = "bybit"
    connects_per_5_min = 500
    idle_cut_s = 600.0

    def __init__(self, products: Iterable[Product]) -> None:
        super().__init__(products)
        self._ids = {product.instrument: itertools.count(2) for product in self.products}
        self._last_quotes: dict[tuple[str, str], dict[str, Any]] = {}

    def routes(self) -> Sequence[web.RouteDef]:
        return [
            web.get("/v5/market/instruments-info", self._instruments_info),
            web.get("/v5/public/{category:spot|linear}", self._stream),
        ]

    async def publish(self, tick: Quote | Trade) -> None:
        symbol, category, time_ms = tick.product.native, _category(tick.product.is_perp), now_ms()
        frame: dict[str, Any] = {"type": "snapshot", "ts": time_ms}
        if isinstance(tick, Quote):
            update_id = next(self._ids[tick.product.instrument])
            bids = [[decimal_text(tick.bid), decimal_text(tick.bid_size)]]
            asks = [[decimal_text(tick.ask), decimal_text(tick.ask_size)]]
            book = {"s": symbol, "b": bids, "a": asks, "u": update_id, "seq": 7 * update_id}
            frame = {"topic": f"orderbook.1.{symbol}", **frame, "data": book, "cts": time_ms}
            self._last_quotes[category, frame["topic"]] = frame
        else:
            trade = {"T": time_ms, "s": symbol, "S": "Buy" if tick.is_buy else "Sell"}
            trade |= {"v": decimal_text(tick.size), "p": decimal_text(tick.price)}
            trade |= {"i": str(uuid.uuid4()), "BT": False, "RPI": False}
            frame = {"topic": f"publicTrade.{symbol}", **frame, "data": [trade]}
        await self.broadcast(category, frame["topic"], frame)

    async def publish_recorded(self, frame: str, is_perp: bool) -> None:
        topic = json.loads(frame).get("topic", "")
        if topic.startswith("orderbook."):
            topic = f"orderbook.1.{topic.rpartition('.')[2]}"
        await self.broadcast(_category(is_perp), topic, frame)

    async def on_message(self, connection: Connection, message: WSMessage) -> None:
        if message.type is not WSMsgType.TEXT:
            return
        request = json.loads(message.data)
        op, topics = request.get("op"), request.get("args", [])
        reply = {"success": True, "ret_msg": "", "req_id": request.get("req_id", ""), "op": op}
        if op == "ping":
            reply["ret_msg"] = "pong"
        elif op == "unsubscribe":
            connection.streams -= set(topics)
        elif refusal := self._refusal(connection, topics):
            reply |= {"success": False, "ret_msg": refusal}
        elif connection.streams.issuperset(topics):
            return
        else:
            connection.streams.update(topics)
            reply["ret_msg"] = "subscribe" if connection.route == "spot" else ""
        await connection.send(reply)
        for topic in topics if op == "subscribe" and reply["success"] else ():
            if frame := self._last_quotes.get((connection.route, topic)):
                await connection.send(frame)

    async def keep_alive(self, connection: Connection) -> None:
        opened = time.monotonic()
        while time.monotonic() - max([opened, *connection.message_times]) < self.idle_cut_s:
            await asyncio.sleep(0.25)
            for topic in list(connection.streams):
                frame = self._last_quotes.get((connection.route, topic))
                if frame and now_ms() - frame["ts"] >= _REPEAT_QUOTE_MS:
                    frame["ts"] = now_ms()
                    await self.broadcast(connection.route, topic, frame)
        await self.punish(connection, "no pings")

    def _refusal(self, connection: Connection, topics: list[str]) -> str | None:
        """One refused topic drops the whole request."""
        is_spot = connection.route == "spot"
        if is_spot and len(topics) > 10:
            self.offences.append("more than 10 topics in a spot request")
            return "args size >10"
        if sum(map(len, connection.streams | set(topics))) > _MOST_TOPIC_CHARACTERS:
            self.offences.append("too many topics on a socket")
            return "args too long"
        symbols = {
            p.native for p in self.listed(not is_spot) if not is_spot or p.state == "trading"
        }
        for topic in topics:
            channel, _, symbol = topic.rpartition(".")
            if channel not in _CHANNELS or symbol not in symbols:
                wrong = "symbol" if channel in _CHANNELS else "topic"
                linear = f"error:handler not found,topic:{topic}"
                return f"Invalid {wrong} :[{topic}]" if is_spot else linear
            if not is_spot and topic in connection.streams:
                return f"error:already subscribed,topic:{topic}"
        return None

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        return await self.serve_socket(request, request.match_info["category"])

    async def _instruments_info(self, request: web.Request) -> web.Response:
        query = request.query
        category, limit = query.get("category"), int(query.get("limit", 500))
        if category not in ("spot", "linear") or limit > 1000:
            return web.json_response({"retCode": 10001, "retMsg": "params error", "result": {}})
        is_perp = category == "linear"
        state = "pending" if is_perp and query.get("status") == "PreLaunch" else "trading"
        entries = [_describe(product) for product in self.listed(is_perp) if product.state == state]
        result: dict[str, Any] = {"category": category, "list": entries}
        if is_perp:
            start = int(query.get("cursor", "first=0").removeprefix("first="))
            cursor = f"first%3D{start + limit}" if start + limit < len(entries) else ""
            result |= {"list": entries[start : start + limit], "nextPageCursor": cursor}
        return web.json_response({"retCode": 0, "retMsg": "OK", "result": result})


def _category(is_perp: bool) -> str:
    return "linear" if is_perp else "spot"


def _describe(product: Product) -> dict[str, Any]:
    (base, quote), lot = product.coins, decimal_text(product.lot_size)
    entry: dict[str, Any] = {
        "symbol": product.native,
        "baseCoin": base,
        "quoteCoin": quote,
        "status": "Trading" if product.state == "trading" else "PreLaunch",
        "priceFilter": {"tickSize": decimal_text(product.tick_size)},
        "lotSizeFilter": {"basePrecision": lot, "minOrderQty": lot, "minOrderAmt": "5"},
    }
    if product.is_perp:
        entry["lotSizeFilter"] = {"qtyStep": lot, "minOrderQty": lot, "minNotionalValue": "5"}
        entry |= {"contractType": "LinearPerpetual", "settleCoin": quote, "fundingInterval": 480}
    return entry
