"""Bybit v5 spot and linear."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct, field

from tickstate.connectors.book import Level, OrderBook
from tickstate.connectors.protocol import Listing, Session, Venue, VenueError
from tickstate.connectors.tagged import stream_decoder
from tickstate.ticks import BUY, SECOND_NS, SELL, Details, FeedStatus, Rejected, Sink

# Well within the 21,000 characters of topics that a socket may have.
_SYMBOLS_PER_SOCKET = 100
_SPOT_TOPICS_PER_REQUEST = 10
_PING_EVERY_NS = 20 * SECOND_NS
_RETRY_REFUSED_NS = 5 * SECOND_NS
_DEPTHS = (1, 50, 200, 1000)
_SIDES = {"Buy": BUY, "Sell": SELL}
_MOST_PAGES = 50


class _Symbol:
    """What a session knows of one instrument."""

    def __init__(self, listing: Listing, slot: int) -> None:
        self.instrument, self.native, self.slot = listing.instrument, listing.native, slot
        self.book = OrderBook()
        # The shallowest book that has sent a snapshot gives the quotes; 0 is none yet.
        self.depth = 0
        self.update_id = 0


class _Book(Struct, gc=False):
    bids: list[Level] = field(name="b")
    asks: list[Level] = field(name="a")
    update_id: int = field(name="u")


class _BookFrame(Struct, gc=False):
    owner: ClassVar[tuple[_Symbol, int]]
    type: str
    ts: int
    data: _Book


class _Trade(Struct, gc=False):
    price: float = field(name="p")
    size: float = field(name="v")
    taker_side: str = field(name="S")
    trade_ms: int = field(name="T")
    is_block: bool = field(name="BT", default=False)


class _TradeFrame(Struct, gc=False):
    owner: ClassVar[_Symbol]
    data: list[_Trade]


class _Reply(Struct):
    topic: str = ""
    op: str = ""
    success: bool = True
    req_id: str = ""
    ret_msg: str = ""


class BybitSession(Session):
    send_interval_s = 0.02

    def __init__(self, path: str, listings: Sequence[Listing], sink: Sink) -> None:
        super().__init__(path, [listing.instrument for listing in listings], sink)
        self._symbols = {s.native: _Symbol(s, sink.slot(s.instrument)) for s in listings}
        streams: dict[str, tuple[type[Struct], object]] = {}
        for native, symbol in self._symbols.items():
            streams[f"publicTrade.{native}"] = _TradeFrame, symbol
            streams |= {f"orderbook.{n}.{native}": (_BookFrame, (symbol, n)) for n in _DEPTHS}
        self._topics = streams.keys()
        self._decode = stream_decoder("topic", streams).decode
        self._requests: dict[str, list[str]] = {}
        self._request_count = 0
        self._refused: list[str] = []
        self._ping_ns = 0
        self._awaits_pong = False

    def open(self, now_ns: int) -> None:
        self.outgoing.clear()
        self._requests, self._refused, self._awaits_pong = {}, [], False
        self.deadline_ns = self._ping_ns = now_ns + _PING_EVERY_NS
        for symbol in self._symbols.values():
            symbol.depth = 0
        topics = [f"{kind}.{s}" for s in self._symbols for kind in ("orderbook.1", "publicTrade")]
        for start in range(0, len(topics), _SPOT_TOPICS_PER_REQUEST):
            self._request("subscribe", topics[start : start + _SPOT_TOPICS_PER_REQUEST])

    def expire(self, now_ns: int) -> None:
        while self._refused:
            self._request("subscribe", [self._refused.pop()])
        if now_ns >= self._ping_ns:
            if self._awaits_pong:
                raise VenueError("the venue does not answer pings")
            self.outgoing.append(b'{"op":"ping"}')
            self._ping_ns, self._awaits_pong = now_ns + _PING_EVERY_NS, True
        self.deadline_ns = self._ping_ns

    def receive(self, frame: bytes | memoryview, now_ns: int) -> None:
        try:
            message = self._decode(frame)
        except (ValueError, RecursionError):
            self._receive_reply(frame, now_ns)
            return
        if type(message.data) is _Book:
            self._receive_book(message, now_ns)
            return
        symbol = message.owner
        for trade in message.data:
            side = _SIDES.get(trade.taker_side)
            if side and not trade.is_block:
                self.sink.trade(symbol.slot, now_ns, trade.price, trade.size, side, trade.trade_ms)
            elif side:
                self.sink.notice(now_ns, Rejected(symbol.instrument, "not_a_market_trade"))
            else:
                self.sink.notice(now_ns, Rejected(symbol.instrument, "malformed"))

    def _receive_book(self, message: _BookFrame, now_ns: int) -> None:
        (symbol, depth), change = message.owner, message.data
        if message.type == "snapshot":
            if 0 < symbol.depth < depth:
                return
            symbol.depth = depth
            symbol.book.clear()
        elif depth != symbol.depth:
            return
        elif depth > 1 and change.update_id != symbol.update_id + 1:
            symbol.depth = 0
            self.sink.notice(now_ns, FeedStatus(symbol.instrument, "down", "a gap in the book"))
            self._request("unsubscribe", [f"orderbook.{depth}.{symbol.native}"])
            self._request("subscribe", [f"orderbook.{depth}.{symbol.native}"])
            return
        symbol.update_id = change.update_id
        symbol.book.apply(change.bids, change.asks)
        (bid, bid_size), (ask, ask_size) = symbol.book.top()
        self.sink.quote(symbol.slot, now_ns, bid, ask, bid_size, ask_size, message.ts)

    def _receive_reply(self, frame: bytes | memoryview, now_ns: int) -> None:
        try:
            reply = msgspec.json.decode(frame, type=_Reply)
        except (ValueError, RecursionError):
            self.sink.notice(now_ns, Rejected(self.instruments[0], "malformed"))
            return
        topics = self._requests.pop(reply.req_id, [])
        if reply.topic in self._topics:
            self.sink.notice(now_ns, Rejected(self._instrument_of(reply.topic), "malformed"))
        elif reply.op in ("ping", "pong"):
            self._awaits_pong = False
        elif reply.success or reply.op != "subscribe":
            return
        elif len(topics) > 1:
            # One refused topic drops the others of its request.
            for topic in topics:
                self._request("subscribe", [topic])
        elif topics and "already subscribed" not in reply.ret_msg:
            reason = f"the venue refused {topics[0]}: {reply.ret_msg}"
            self.sink.notice(now_ns, FeedStatus(self._instrument_of(topics[0]), "down", reason))
            self._refused += topics
            self.deadline_ns = min(self.deadline_ns, now_ns + _RETRY_REFUSED_NS)

    def _instrument_of(self, topic: str) -> str:
        return self._symbols[topic.rpartition(".")[2]].instrument

    def _request(self, op: str, topics: list[str]) -> None:
        self._request_count += 1
        request_id = str(self._request_count)
        self._requests[request_id] = topics
        self.outgoing.append(msgspec.json.encode({"op": op, "req_id": request_id, "args": topics}))


class _Entry(Struct, rename="camel"):
    symbol: str
    status: str
    base_coin: str
    quote_coin: str
    settle_coin: str = ""
    contract_type: str = ""
    price_filter: dict[str, str] = {}
    lot_size_filter: dict[str, str] = {}
    pre_listing_info: dict[str, object] | None = None


class _Page(Struct, rename="camel"):
    entries: list[_Entry] = field(name="list", default_factory=list)
    next_page_cursor: str = ""


class _PageReply(Struct, rename="camel"):
    ret_code: int
    ret_msg: str = ""
    result: _Page = field(default_factory=_Page)


@dataclass(frozen=True)
class Bybit(Venue):
    category: str

    def list_instruments(self) -> Generator[str, bytes, list[Listing]]:
        listings: list[Listing] = []
        first_page = f"/v5/market/instruments-info?category={self.category}&limit=1000"
        for status in ("", "&status=PreLaunch") if self.market == "perp" else ("",):
            cursor = ""
            for _ in range(_MOST_PAGES):
                page = self._page((yield first_page + status + cursor))
                listings += self._listings(page)
                if not page.next_page_cursor:
                    break
                # The venue's cursors come percent-encoded already.
                cursor = f"&cursor={quote(unquote(page.next_page_cursor), safe='')}"
        return listings

    def read_listings(self, body: bytes) -> list[Listing]:
        return self._listings(self._page(body))

    def _page(self, body: bytes) -> _Page:
        reply = msgspec.json.decode(body, type=_PageReply)
        if reply.ret_code:
            wait_s = 5.0 if reply.ret_code == 10006 else 0.0
            raise VenueError(f"error {reply.ret_code}: {reply.ret_msg}", wait_s)
        return reply.result

    def _listings(self, page: _Page) -> list[Listing]:
        return [self._listing(e) for e in page.entries if e.contract_type != "LinearFutures"]

    def _listing(self, entry: _Entry) -> Listing:
        rules = entry.price_filter | entry.lot_size_filter

        def rule(*keys: str) -> float | None:
            return next((float(rules[key]) for key in keys if rules.get(key)), None)

        settlement = f":{entry.settle_coin or entry.quote_coin}" if self.market == "perp" else ""
        details = Details(
            f"{self.name}:{entry.base_coin}/{entry.quote_coin}{settlement}",
            tick_size=rule("tickSize"),
            lot_size=rule("qtyStep", "basePrecision"),
            min_size=rule("minOrderQty"),
            min_notional=rule("minNotionalValue", "minOrderAmt"),
        )
        phase = (entry.pre_listing_info or {}).get("curAuctionPhase")
        if entry.status == "Trading" or phase == "ContinuousTrading":
            return Listing(details, entry.symbol)
        is_pending = entry.status in ("PreLaunch", "PendingOpen")
        return Listing(details, entry.symbol, "pending" if is_pending else "halted", entry.status)

    def sessions(self, listings: Sequence[Listing], sink: Sink) -> list[Session]:
        return [
            self.recorded_session(listings[start : start + _SYMBOLS_PER_SOCKET], sink)
            for start in range(0, len(listings), _SYMBOLS_PER_SOCKET)
        ]

    def recorded_session(self, listings: Sequence[Listing], sink: Sink) -> Session:
        return BybitSession(f"/v5/public/{self.category}", listings, sink)

    def refusal(self, http_status: int, retry_after_s: float) -> VenueError:
        if http_status != 403:
            return super().refusal(http_status, retry_after_s)
        cause = "HTTP 403: a US or mainland China address, or a ban for too many requests"
        return VenueError(cause, max(retry_after_s, 600.0))


_URLS = "wss://stream.bybit.com", "https://api.bybit.com"
# The two categories share an address's 500 connects.
MARKETS = [
    Bybit("bybit", "spot", *_URLS, 10.0, 10.0, connects_per_5_min=250, category="spot"),
    Bybit("bybit", "perp", *_URLS, 2.0, 5.5, connects_per_5_min=250, category="linear"),
]
