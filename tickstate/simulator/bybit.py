"""Bybit v5 spot and linear."""

import asyncio
import json
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from aiohttp import WSMessage, WSMsgType, web

from tickstate.simulator.book import Sides, decimal_text, levels_as_text
from tickstate.simulator.market import Product, Quote, Trade
from tickstate.simulator.venue import (
    Connection,
    SimulatedVenue,
    next_funding_ms,
    now_ms,
)

_CHANNELS = ("publicTrade", "tickers", *(f"orderbook.{depth}" for depth in (1, 50, 200, 1000)))
_MOST_TOPIC_CHARACTERS = 21_000
_REPEAT_QUOTE_MS = 3000


class SimulatedBybit(SimulatedVenue):
    name = "bybit"
    connects_per_5_min = 500
    idle_cut_s = 600.0

    def __init__(self, products: Iterable[Product]) -> None:
        super().__init__(products)
        self._by_symbol: dict[tuple[str, str], Product] = {}

    def routes(self) -> Sequence[web.RouteDef]:
        return [
            web.get("/v5/market/instruments-info", self._instruments_info),
            web.get("/v5/public/{category:spot|linear}", self._stream),
        ]

    def stream_of(self, product: Product, kind: str) -> tuple[str, str]:
        channels = {"quotes": "orderbook.1", "depth": "orderbook.50", "funding": "tickers"}
        return _category(product.is_perp), f"{channels.get(kind, 'publicTrade')}.{product.native}"

    def quote_frame(self, quote: Quote) -> dict[str, Any]:
        top = {quote.bid: quote.bid_size}, {quote.ask: quote.ask_size}
        changes = self.book(quote.product).changes
        return self._book_frame(quote.product, "quotes", "snapshot", top, changes)

    def depth_frame(self, product: Product) -> dict[str, Any]:
        book = self.book(product)
        return self._book_frame(product, "depth", "delta", book.last_change(), book.changes)

    def funding_frame(self, product: Product) -> dict[str, Any]:
        data = {"symbol": product.native, "fundingRate": decimal_text(product.funding_rate)}
        data["nextFundingTime"] = str(next_funding_ms(product))
        topic = self.stream_of(product, "funding")[1]
        return {"topic": topic, "type": "delta", "data": data, "ts": now_ms()}

    async def publish_trade(self, tick: Trade) -> None:
        category, topic = self.stream_of(tick.product, "trades")
        trade = {"T": now_ms(), "s": tick.product.native, "S": "Buy" if tick.is_buy else "Sell"}
        trade |= {"v": decimal_text(tick.size), "p": decimal_text(tick.price)}
        trade |= {"i": str(uuid.uuid4()), "BT": False, "RPI": False}
        frame = {"topic": topic, "type": "snapshot", "ts": now_ms(), "data": [trade]}
        await self.broadcast(category, topic, frame)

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
            self._by_symbol = {(_category(p.is_perp), p.native): p for p in self.products}
            reply["ret_msg"] = "subscribe" if connection.route == "spot" else ""
        subscribed = topics if op == "subscribe" and reply["success"] else ()
        snapshots = [self._snapshot(connection.route, topic) for topic in subscribed]
        await connection.reply(reply)
        for frame in filter(None, snapshots):
            await self.send_in_turn(connection, frame)

    async def keep_alive(self, connection: Connection) -> None:
        opened = time.monotonic()
        while time.monotonic() - max([opened, *connection.message_times]) < self.idle_cut_s:
            await asyncio.sleep(0.25)
            for topic in list(connection.streams):
                product = self._product_of(connection.route, topic, "quotes")
                book = self.book(product) if product and product.state == "trading" else None
                if book and book.quote and now_ms() - book.sent_ms >= _REPEAT_QUOTE_MS:
                    book.sent_ms = now_ms()
                    await self.broadcast(connection.route, topic, self.quote_frame(book.quote))
        await self.punish(connection, "no pings")

    def _snapshot(self, category: str, topic: str) -> dict[str, Any] | None:
        """What a new subscriber is sent first."""
        if product := self._product_of(category, topic, "funding"):
            return self.funding_frame(product) | {"type": "snapshot"}
        if product := self._product_of(category, topic, "quotes"):
            quote = self.book(product).quote
            return self.quote_frame(quote) if quote else None
        if product := self._product_of(category, topic, "depth"):
            book = self.book(product).frozen or self.book(product)
            return self._book_frame(product, "depth", "snapshot", book.levels(), book.changes)
        return None

    def _product_of(self, category: str, topic: str, kind: str) -> Product | None:
        product = self._by_symbol.get((category, topic.rpartition(".")[2]))
        return product if product and self.stream_of(product, kind)[1] == topic else None

    def _book_frame(
        self, product: Product, kind: str, form: str, sides: Sides, changes: int
    ) -> dict[str, Any]:
        bids, asks = map(levels_as_text, sides)
        # An update id of 1 would mean a restart.
        data = {"s": product.native, "b": bids, "a": asks, "u": changes + 2, "seq": 7 * changes}
        topic, time_ms = self.stream_of(product, kind)[1], now_ms()
        return {"topic": topic, "type": form, "ts": time_ms, "data": data, "cts": time_ms}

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
        } - self.refused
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
        self.admit(request)
        query = request.query
        category, limit = query.get("category"), int(query.get("limit", 500))
        if category not in ("spot", "linear") or limit > 1000:
            return web.json_response({"retCode": 10001, "retMsg": "params error", "result": {}})
        is_perp = category == "linear"
        state = "pending" if is_perp and query.get("status") == "PreLaunch" else "trading"
        products = [p for p in self.listed(is_perp) if query.get("symbol", p.native) == p.native]
        if "symbol" in query and is_perp and not products:
            return web.json_response({"retCode": 10001, "retMsg": "symbol invalid", "result": {}})
        entries = [_describe(product) for product in products if product.state == state]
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
        entry |= {"contractType": "LinearPerpetual", "settleCoin": quote}
        entry["fundingInterval"] = 60 * product.funding_interval_h
    return entry
