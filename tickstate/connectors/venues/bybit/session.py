"""The conversation on a Bybit socket."""

from collections.abc import Collection, Iterable
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta, Raw, Struct, field
from msgspec.json import decode

from tickstate.connectors.book import Level, OrderBook
from tickstate.connectors.protocol import Frame, Listing
from tickstate.connectors.silence import Silence
from tickstate.connectors.streams import Kind, Stream, StreamSession, Symbol
from tickstate.connectors.tagged import UNREADABLE, Milliseconds, tagged_frame
from tickstate.ticks import BUY, SECOND_NS, SELL, UNKNOWN_TIME, FeedStatus, Rejected, Sink

_PING_EVERY_NS = 20 * SECOND_NS
_REPEAT_FUNDING_NS = 3 * SECOND_NS
_SIDES = {"Buy": BUY, "Sell": SELL}
_KINDS: dict[str, Kind] = {
    "orderbook.1": "quotes",
    "publicTrade": "trades",
    "tickers": "funding",
    **{f"orderbook.{depth}": "depth" for depth in (50, 200, 500, 1000)},
}
# The update id with which the venue's service restarts.
_RESTART = 1


class _Top(Struct, gc=False):
    bids: tuple[tuple[float, float]] = field(name="b")
    asks: tuple[tuple[float, float]] = field(name="a")


class _TopFrame(Struct, gc=False):
    """The usual frame of depth 1: a snapshot with both sides."""

    owner: ClassVar[Stream]
    type: Literal["snapshot"]
    ts: Milliseconds
    data: _Top


class _Trade(Struct, gc=False):
    price: float = field(name="p")
    size: float = field(name="v")
    taker_side: str = field(name="S")
    trade_ms: Milliseconds = field(name="T")
    is_block: bool = field(name="BT", default=False)


class _TradeFrame(Struct, gc=False):
    owner: ClassVar[Stream]
    data: list[_Trade]


class _Book(Struct, gc=False):
    bids: list[Level] = field(name="b")
    asks: list[Level] = field(name="a")
    update_id: int = field(name="u")


class _Ticker(Struct, rename="camel"):
    """A delta omits what has not changed, and an empty string is a value that does not exist."""

    funding_rate: str | None = None
    next_funding_time: str | None = None
    funding_interval_hour: str | None = None


_Rate = Annotated[float, Meta(gt=-1, lt=1)]
_Hours = Annotated[float, Meta(ge=0, le=1000)]


class _Envelope(Struct):
    topic: str = ""
    type: str = ""
    ts: Milliseconds = UNKNOWN_TIME
    data: Raw = Raw(b"null")
    op: str = ""
    success: bool = True
    req_id: str | None = None
    ret_msg: str | None = None


class _Symbol(Symbol):
    def __init__(self, listing: Listing, sink: Sink) -> None:
        name = listing.native
        names: dict[Kind, str] = {"quotes": f"orderbook.1.{name}", "trades": f"publicTrade.{name}"}
        names |= {"depth": f"orderbook.50.{name}", "funding": f"tickers.{name}"}
        super().__init__(listing, sink, names)
        quotes, trades = self.streams["quotes"], self.streams["trades"]
        # An unchanged quote is repeated after 3 s, so no market is quiet for longer.
        quotes.silence = Silence(least_s=2.0, most_s=4.0)
        self.frames = [
            tagged_frame(_TopFrame, "topic", quotes.name, quotes),
            tagged_frame(_TradeFrame, "topic", trades.name, trades),
        ]
        self.book = OrderBook(self.instrument, sink)
        # The topic that fills the book, since a capture may hold several depths.
        self.book_topic = ""
        # The last quote of depth 1. Until there is one, the deeper book gives the quotes.
        self.top: _Top | None = None
        self.funding_rate: float | None = None
        self.next_funding_ms = self.repeat_funding_ns = 0


class BybitSession(StreamSession[_Symbol]):
    send_interval_s = 0.02
    # Spot's limit.
    streams_per_request = 10

    def __init__(self, path: str, kinds: Collection[Kind], sink: Sink) -> None:
        super().__init__(path, kinds, sink)
        self._ping_ns = 0

    def open(self, now_ns: int) -> None:
        super().open(now_ns)
        self._ping_ns = now_ns + _PING_EVERY_NS

    def expire(self, now_ns: int) -> None:
        super().expire(now_ns)
        if now_ns >= self._ping_ns:
            # Only to keep the socket open: the driver's own pings find a dead one sooner.
            self.outgoing.append(b'{"op":"ping"}')
            self._ping_ns = now_ns + _PING_EVERY_NS

    def receive_all(self, frames: Iterable[Frame], now_ns: int) -> None:
        read, take_quote, take_trade = self._decode, self.sink.quote, self.sink.trade
        for frame in frames:
            try:
                message = read(frame)
            except UNREADABLE:
                self._receive_rare(frame, now_ns)
                continue
            stream, data = message.owner, message.data
            stream.messages += 1
            if type(data) is _Top:
                stream.symbol.top = data
                ((bid, bid_size),), ((ask, ask_size),) = data.bids, data.asks
                take_quote(stream.slot, now_ns, bid, ask, bid_size, ask_size, message.ts)
                continue
            for trade in data:
                side = _SIDES.get(trade.taker_side)
                if side and not trade.is_block:
                    take_trade(stream.slot, now_ns, trade.price, trade.size, side, trade.trade_ms)
                else:
                    name = stream.symbol.instrument
                    rejected = Rejected(name, "not_a_market_trade" if side else "malformed")
                    self.sink.notice(now_ns, rejected)

    def _receive_rare(self, frame: Frame, now_ns: int) -> None:
        try:
            self._dispatch(decode(frame, type=_Envelope, strict=False), frame, now_ns)
        except UNREADABLE:
            self._reject(frame, now_ns)

    def _dispatch(self, message: _Envelope, frame: Frame, now_ns: int) -> None:
        channel, _, native = message.topic.rpartition(".")
        symbol, kind = self._symbols.get(native.upper()), _KINDS.get(channel)
        if symbol and kind:
            symbol.streams[kind].messages += 1
            if kind == "funding":
                self._take_ticker(symbol, decode(message.data, type=_Ticker), now_ns)
            elif kind == "trades":
                self._reject(frame, now_ns)
            else:
                take = self._take_top if kind == "quotes" else self._take_book
                take(symbol, message, decode(message.data, type=_Book, strict=False), now_ns)
        elif message.op == "subscribe" and message.req_id:
            request_id, refusal = int(message.req_id), message.ret_msg or "no reason given"
            # A repeated topic drops the others of its request, but alone it is no refusal.
            is_alone = len(self._requests.get(request_id, [])) == 1
            is_accepted = message.success or (is_alone and "already subscribed" in refusal)
            self._take_answer(request_id, None if is_accepted else refusal, now_ns)

    def _take_top(self, symbol: _Symbol, message: _Envelope, change: _Book, now_ns: int) -> None:
        """An empty side, or a delta as the venue sent them until 2025."""
        book = OrderBook(symbol.instrument, self.sink)
        if message.type != "snapshot":
            if symbol.top is None:
                return
            book.apply(symbol.top.bids, symbol.top.asks)
        book.apply(change.bids, change.asks)
        symbol.top = _Top((book.bids.best,), (book.asks.best,))
        self._quote_from(book, symbol, message.ts, now_ns)

    def _take_book(self, symbol: _Symbol, message: _Envelope, change: _Book, now_ns: int) -> None:
        book, is_other_topic = symbol.book, message.topic != symbol.book_topic
        if message.type == "snapshot" or change.update_id == _RESTART:
            if is_other_topic and book.update_id is not None:
                return
            book.clear()
            symbol.book_topic, book.wants_snapshot = message.topic, False
        elif book.update_id is None:
            book.wants_snapshot = True
            return
        elif is_other_topic:
            return
        elif change.update_id != book.update_id + 1:
            self._lose_step(symbol, now_ns)
            return
        book.update_id = change.update_id
        book.apply(change.bids, change.asks)
        if book.is_crossed:
            self._lose_step(symbol, now_ns)
            return
        if symbol.top is None:
            symbol.streams["quotes"].messages += 1
            self._quote_from(book, symbol, message.ts, now_ns)
        book.publish(now_ns)

    def _quote_from(self, book: OrderBook, symbol: _Symbol, venue_ms: int, now_ns: int) -> None:
        (bid, bid_size), (ask, ask_size) = book.bids.best, book.asks.best
        self.sink.quote(symbol.slot, now_ns, bid, ask, bid_size, ask_size, venue_ms)

    def _take_ticker(self, symbol: _Symbol, ticker: _Ticker, now_ns: int) -> None:
        if (rate := ticker.funding_rate) is not None:
            symbol.funding_rate = msgspec.convert(rate, _Rate, strict=False) if rate else None
        if next_ms := ticker.next_funding_time:
            symbol.next_funding_ms = msgspec.convert(next_ms, Milliseconds, strict=False)
        if hours := ticker.funding_interval_hour:
            symbol.funding_interval_s = 3600.0 * msgspec.convert(hours, _Hours, strict=False)
        is_due = rate or next_ms or hours or now_ns >= symbol.repeat_funding_ns
        if is_due and symbol.funding_rate is not None and symbol.next_funding_ms:
            symbol.repeat_funding_ns = now_ns + _REPEAT_FUNDING_NS
            symbol.tell_funding(now_ns, symbol.funding_rate, symbol.next_funding_ms)

    def _lose_step(self, symbol: Symbol, now_ns: int) -> None:
        super()._lose_step(symbol, now_ns)
        symbol.book.wants_snapshot = True
        if self._symbols[symbol.native.upper()].top is None:
            self.sink.notice(now_ns, FeedStatus(symbol.instrument, "down", "a gap in the book"))

    def _new_symbol(self, listing: Listing) -> _Symbol:
        return _Symbol(listing, self.sink)

    def _request_frame(self, op: str, names: list[str], request_id: int) -> bytes:
        return msgspec.json.encode({"op": op, "req_id": str(request_id), "args": names})

    def _stream_named(self, name: str) -> Stream | None:
        channel, _, native = name.rpartition(".")
        symbol = self._symbols.get(native.upper())
        return symbol.streams[_KINDS[channel]] if symbol and channel in _KINDS else None

    def _ask_snapshot(self, symbol: Symbol) -> None:
        self._resubscribe([symbol.streams["depth"]])
