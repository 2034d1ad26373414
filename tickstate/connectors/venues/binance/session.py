"""The conversation on a Binance socket."""

from collections.abc import Collection, Iterable
from typing import Annotated, Any, ClassVar
from urllib.parse import parse_qs, quote, urlsplit

import msgspec
from msgspec import Meta, Raw, Struct, field
from msgspec.json import decode

from tickstate.connectors.protocol import Frame, Listing, VenueError
from tickstate.connectors.streams import Kind, Stream, StreamSession, Symbol
from tickstate.connectors.tagged import UNREADABLE, Milliseconds, tagged_frame
from tickstate.connectors.venues.binance.depth import BinanceBook, Change, Snapshot
from tickstate.ticks import BUY, SECOND_NS, SELL, UNKNOWN_TIME, Rejected, Sink

# REST replies are given these stream names, which the venue does not use.
_SNAPSHOT, _FUNDING_INFO = "snapshot", "!fundingInfo"
_FUNDING_INFO_PATH = "/fapi/v1/fundingInfo"
_FUNDING_INFO_RETRY_NS = 60 * SECOND_NS
_KINDS: dict[str, Kind] = {
    "bookTicker": "quotes",
    "trade": "trades",
    "aggTrade": "trades",
    "markPrice": "funding",
    "depth": "depth",
    _SNAPSHOT: "depth",
}
_POSITION_KEYS = {"bookTicker": "u", "depth": "u", "trade": "t", "aggTrade": "a", "markPrice": "E"}


class _BookTicker(Struct, gc=False):
    bid: float = field(name="b")
    ask: float = field(name="a")
    bid_size: float = field(name="B")
    ask_size: float = field(name="A")
    event_ms: Milliseconds = field(name="E", default=UNKNOWN_TIME)


class _Trade(Struct, gc=False):
    price: float = field(name="p")
    size: float = field(name="q")
    seller_is_aggressor: bool = field(name="m")
    trade_ms: Milliseconds = field(name="T")
    execution: str = field(name="X", default="MARKET")


class _QuoteFrame(Struct, gc=False):
    owner: ClassVar[Stream]
    data: _BookTicker


class _TradeFrame(Struct, gc=False):
    owner: ClassVar[Stream]
    data: _Trade


class _MarkPrice(Struct):
    rate: Annotated[float, Meta(gt=-1, lt=1)] = field(name="r")
    next_ms: Milliseconds = field(name="T")


class _FundingRule(Struct, rename="camel"):
    symbol: str
    funding_interval_hours: Annotated[float, Meta(ge=0, le=1000)] = 0.0


class _Envelope(Struct, rename="camel"):
    stream: str = ""
    data: Raw = Raw(b"null")
    e: str = ""
    id: int | None = None
    code: int | None = None
    msg: str = ""
    error: Any = None
    last_update_id: int | None = None


class _Symbol(Symbol):
    book: BinanceBook

    def __init__(self, listing: Listing, sink: Sink, is_perp: bool) -> None:
        name = listing.native.lower()
        # On USD-M only aggTrade is documented, and it has no insurance fills.
        trades = f"{name}@aggTrade" if is_perp else f"{name}@trade"
        names: dict[Kind, str] = {"quotes": f"{name}@bookTicker", "trades": trades}
        names |= {"depth": f"{name}@depth@100ms", "funding": f"{name}@markPrice"}
        super().__init__(listing, sink, names)
        self.book = BinanceBook(self.instrument, sink)
        self.next_funding_ms = 0
        self.take_trades_from(trades)

    def take_trades_from(self, name: str) -> None:
        quotes, self.trade_source = self.streams["quotes"], name
        self.frames = [
            tagged_frame(_QuoteFrame, "stream", quotes.name, quotes),
            tagged_frame(_TradeFrame, "stream", name, self.streams["trades"]),
        ]


class BinanceSession(StreamSession[_Symbol]):
    # Spot allows 5 messages a second, and pongs count.
    send_interval_s = 0.3
    # Keeps a request under 4 KB, above which it is dropped without a word.
    streams_per_request = 50
    # The venue cuts every socket at 24 hours.
    lifetime_s = 23 * 3600.0

    def __init__(self, path: str, kinds: Collection[Kind], sink: Sink, is_perp: bool) -> None:
        super().__init__(path, kinds, sink)
        self._is_perp = is_perp
        # When to ask for the funding intervals; None while they are up to date.
        self._funding_info_ns: int | None = None

    def receive_all(self, frames: Iterable[Frame], now_ns: int) -> None:
        read, take_quote, take_trade = self._decode, self.sink.quote, self.sink.trade
        for frame in frames:
            try:
                message = read(frame)
            except UNREADABLE:
                self._receive_rare(frame, now_ns)
                read = self._decode
                continue
            stream, tick = message.owner, message.data
            stream.messages += 1
            slot = stream.slot
            if type(tick) is _BookTicker:
                take_quote(
                    slot, now_ns, tick.bid, tick.ask, tick.bid_size, tick.ask_size, tick.event_ms
                )
            elif tick.execution == "MARKET":
                side = SELL if tick.seller_is_aggressor else BUY
                take_trade(slot, now_ns, tick.price, tick.size, side, tick.trade_ms)
            else:
                self.sink.notice(now_ns, Rejected(stream.symbol.instrument, "not_a_market_trade"))

    def expire(self, now_ns: int) -> None:
        super().expire(now_ns)
        if self._funding_info_ns is not None and now_ns >= self._funding_info_ns:
            self.fetches[_FUNDING_INFO_PATH] = 1
            self._funding_info_ns = now_ns + _FUNDING_INFO_RETRY_NS

    def frame_of_reply(self, url: str, body: bytes) -> bytes | None:
        parts = urlsplit(url)
        native = parse_qs(parts.query).get("symbol", [""])[0]
        if parts.path.endswith("/depth") and native.upper() in self._symbols:
            name = f"{native.lower()}@{_SNAPSHOT}"
        elif parts.path.endswith(_FUNDING_INFO_PATH):
            name = _FUNDING_INFO
        else:
            return None
        return b'{"stream":%b,"data":%b}' % (msgspec.json.encode(name), body.strip())

    def position(self, frame: Frame) -> tuple[str, int] | None:
        try:
            message = decode(frame)
            key = _POSITION_KEYS[_split(message["stream"])[1]]
            return message["stream"], int(message["data"][key])
        except (*UNREADABLE, AttributeError, LookupError, TypeError):
            return None

    def _receive_rare(self, frame: Frame, now_ns: int) -> None:
        try:
            self._dispatch(decode(frame, type=_Envelope), frame, now_ns)
        except UNREADABLE:
            self._reject(frame, now_ns)

    def _dispatch(self, message: _Envelope, frame: Frame, now_ns: int) -> None:
        native, channel = _split(message.stream)
        if native in self._symbols and channel in _KINDS:
            self._receive_stream(self._symbols[native], channel, message, frame, now_ns)
        elif message.stream == _FUNDING_INFO:
            self._take_funding_rules(decode(message.data, type=list[_FundingRule], strict=False))
        elif message.stream == "!serverShutdown" or message.e == "serverShutdown":
            self.is_ending = True
        elif message.last_update_id is not None and len(self._symbols) == 1:
            # A recorder's copy of a REST snapshot, which does not name its symbol.
            [symbol] = self._symbols.values()
            symbol.book.take_snapshot(decode(frame, type=Snapshot, strict=False), now_ns)
        elif message.error is not None or message.code is not None:
            refusal = str(message.error or message.msg)
            if message.id not in self._requests:
                raise VenueError(f"the venue refused a request: {refusal[:200]}")
            self._take_answer(message.id, refusal, now_ns)
        elif message.id is not None:
            self._take_answer(message.id, None, now_ns)

    def _receive_stream(
        self, symbol: _Symbol, channel: str, message: _Envelope, frame: Frame, now_ns: int
    ) -> None:
        stream, book = symbol.streams[_KINDS[channel]], symbol.book
        if channel == _SNAPSHOT:
            book.take_snapshot(decode(message.data, type=Snapshot, strict=False), now_ns)
        elif channel == "depth":
            stream.messages += 1
            book.take_change(decode(message.data, type=Change, strict=False), now_ns)
        elif stream.kind == "funding":
            stream.messages += 1
            self._take_mark(symbol, decode(message.data, type=_MarkPrice, strict=False), now_ns)
        elif stream.kind == "quotes" or message.stream == symbol.trade_source:
            self._reject(frame, now_ns)
        elif stream.messages:
            # A capture can hold each trade twice, singly and aggregated; the first kind counts.
            self.sink.notice(now_ns, Rejected(symbol.instrument, "duplicate"))
        else:
            decode(frame, type=_TradeFrame, strict=False)
            symbol.take_trades_from(message.stream)
            self._make_decoder()
            self.receive(frame, now_ns)

    def _take_mark(self, symbol: _Symbol, mark: _MarkPrice, now_ns: int) -> None:
        if mark.next_ms != symbol.next_funding_ms:
            # The interval can change with any payment.
            symbol.next_funding_ms = mark.next_ms
            self._funding_info_ns = self._funding_info_ns or now_ns
        if mark.next_ms:
            symbol.tell_funding(now_ns, mark.rate, mark.next_ms)

    def _take_funding_rules(self, rules: list[_FundingRule]) -> None:
        """The list has only the symbols whose rules were ever adjusted."""
        hours = {rule.symbol: rule.funding_interval_hours for rule in rules}
        for symbol in self._symbols.values():
            symbol.funding_interval_s = 3600.0 * hours.get(symbol.native, 0.0)
        self._funding_info_ns = None

    def _new_symbol(self, listing: Listing) -> _Symbol:
        if "funding" in self._kinds:
            self._funding_info_ns = 0
        return _Symbol(listing, self.sink, self._is_perp)

    def _request_frame(self, op: str, names: list[str], request_id: int) -> bytes:
        return msgspec.json.encode({"method": op.upper(), "params": names, "id": request_id})

    def _stream_named(self, name: str) -> Stream | None:
        native, channel = _split(name)
        symbol = self._symbols.get(native)
        return symbol.streams[_KINDS[channel]] if symbol and channel in _KINDS else None

    def _ask_snapshot(self, symbol: Symbol) -> None:
        path, weight = ("/fapi/v1/depth", 20) if self._is_perp else ("/api/v3/depth", 50)
        self.fetches[f"{path}?symbol={quote(symbol.native, safe='')}&limit=1000"] = weight


def _split(stream: str) -> tuple[str, str]:
    """The symbol in upper case, and the channel without its pace."""
    symbol, _, channel = stream.partition("@")
    return symbol.upper(), channel.partition("@")[0]
