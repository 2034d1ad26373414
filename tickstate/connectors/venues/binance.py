"""Binance spot and USD-M."""

import itertools
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec
from msgspec import Struct, field

from tickstate.connectors.protocol import Listing, Session, Venue, VenueError
from tickstate.connectors.tagged import stream_decoder
from tickstate.ticks import BUY, SELL, UNKNOWN_TIME, Details, Rejected, Sink

# 1024 are allowed today; 200 were once, and a smaller socket loses less when it drops.
_STREAMS_PER_SOCKET = 200
# Keeps a request under 4 KB, above which it is dropped without a word.
_STREAMS_PER_REQUEST = 50


class _BookTicker(Struct, gc=False):
    bid: float = field(name="b")
    ask: float = field(name="a")
    bid_size: float = field(name="B")
    ask_size: float = field(name="A")
    event_ms: int = field(name="E", default=UNKNOWN_TIME)


class _Trade(Struct, gc=False):
    price: float = field(name="p")
    size: float = field(name="q")
    seller_is_aggressor: bool = field(name="m")
    trade_ms: int = field(name="T")
    execution: str = field(name="X", default="MARKET")


class _QuoteFrame(Struct, gc=False):
    owner: ClassVar[int]
    data: _BookTicker


class _TradeFrame(Struct, gc=False):
    owner: ClassVar[int]
    data: _Trade


class BinanceSession(Session):
    # Spot allows 5 messages a second, and pongs count.
    send_interval_s = 0.3

    def __init__(
        self, path: str, listings: Sequence[Listing], channels: Sequence[str], sink: Sink
    ) -> None:
        super().__init__(path, [listing.instrument for listing in listings], sink)
        symbols = {listing.native.lower(): listing.instrument for listing in listings}
        self._subscriptions = [f"{symbol}@{channel}" for symbol in symbols for channel in channels]
        frames = {"bookTicker": _QuoteFrame, "trade": _TradeFrame, "aggTrade": _TradeFrame}
        self._owners = {f"{s}@{channel}": symbols[s] for s in symbols for channel in frames}
        streams = {
            stream: (frames[stream.partition("@")[2]], sink.slot(instrument))
            for stream, instrument in self._owners.items()
        }
        self._decode = stream_decoder("stream", streams).decode
        self._instruments = {sink.slot(name): name for name in self.instruments}

    def open(self, now_ns: int) -> None:
        self.outgoing.clear()
        for start in range(0, len(self._subscriptions), _STREAMS_PER_REQUEST):
            streams = self._subscriptions[start : start + _STREAMS_PER_REQUEST]
            request = {"method": "SUBSCRIBE", "params": streams, "id": start + 1}
            self.outgoing.append(msgspec.json.encode(request))

    def receive(self, frame: bytes | memoryview, now_ns: int) -> None:
        try:
            message = self._decode(frame)
        except (ValueError, RecursionError):
            self._receive_other(frame, now_ns)
            return
        tick = message.data
        if type(tick) is _BookTicker:
            self.sink.quote(
                message.owner,
                now_ns,
                tick.bid,
                tick.ask,
                tick.bid_size,
                tick.ask_size,
                tick.event_ms,
            )
        elif tick.execution == "MARKET":
            side = SELL if tick.seller_is_aggressor else BUY
            self.sink.trade(message.owner, now_ns, tick.price, tick.size, side, tick.trade_ms)
        else:
            instrument = self._instruments[message.owner]
            self.sink.notice(now_ns, Rejected(instrument, "not_a_market_trade"))

    def _receive_other(self, frame: bytes | memoryview, now_ns: int) -> None:
        try:
            message = msgspec.json.decode(frame, type=_OtherFrame)
        except (ValueError, RecursionError):
            self.sink.notice(now_ns, Rejected(self.instruments[0], "malformed"))
            return
        if message.stream in self._owners:
            self.sink.notice(now_ns, Rejected(self._owners[message.stream], "malformed"))
        elif message.stream == "!serverShutdown" or message.e == "serverShutdown":
            raise VenueError("the server is shutting down")
        elif message.error or message.code is not None:
            raise VenueError(f"the venue refused a request: {message.error or message.msg}")


class _OtherFrame(Struct):
    stream: str = ""
    e: str = ""
    code: int | None = None
    msg: str = ""
    error: Any = None


class _Symbol(Struct, rename="camel"):
    symbol: str
    status: str
    base_asset: str
    quote_asset: str
    filters: list[dict[str, Any]] = []
    margin_asset: str = ""
    contract_type: str = ""


class _ExchangeInfo(Struct):
    symbols: list[_Symbol]


@dataclass(frozen=True)
class Binance(Venue):
    listing_path: str
    # Each socket's path, with its channels.
    routes: tuple[tuple[str, tuple[str, ...]], ...]

    def list_instruments(self) -> Generator[str, bytes, list[Listing]]:
        # The whole list, since one unknown name in `symbols=` fails the call.
        return self.read_listings((yield self.listing_path))

    def read_listings(self, body: bytes) -> list[Listing]:
        symbols = msgspec.json.decode(body, type=_ExchangeInfo).symbols
        # Dated contracts have their expiry in the name; a pending one may have no type yet.
        return [self._listing(symbol) for symbol in symbols if "_" not in symbol.symbol]

    def _listing(self, symbol: _Symbol) -> Listing:
        filters = {entry.get("filterType"): entry for entry in symbol.filters}

        def rule(filter_type: str, key: str) -> float | None:
            return float(filters.get(filter_type, {}).get(key, 0)) or None

        settlement = (
            f":{symbol.margin_asset or symbol.quote_asset}" if self.market == "perp" else ""
        )
        details = Details(
            f"{self.name}:{symbol.base_asset}/{symbol.quote_asset}{settlement}",
            tick_size=rule("PRICE_FILTER", "tickSize"),
            lot_size=rule("LOT_SIZE", "stepSize"),
            min_size=rule("LOT_SIZE", "minQty"),
            min_notional=rule("NOTIONAL", "minNotional")
            or rule("MIN_NOTIONAL", "minNotional")
            or rule("MIN_NOTIONAL", "notional"),
        )
        if symbol.status == "TRADING":
            return Listing(details, symbol.symbol)
        is_pending = symbol.status in ("PENDING_TRADING", "PRE_TRADING")
        return Listing(details, symbol.symbol, "pending" if is_pending else "halted", symbol.status)

    def sessions(self, listings: Sequence[Listing], sink: Sink) -> list[Session]:
        sessions: list[Session] = []
        for path, channels in self.routes:
            remaining = iter(listings)
            while shard := list(itertools.islice(remaining, _STREAMS_PER_SOCKET // len(channels))):
                sessions.append(BinanceSession(path, shard, channels, sink))
        return sessions

    def recorded_session(self, listings: Sequence[Listing], sink: Sink) -> Session:
        return BinanceSession("", listings, (), sink)


MARKETS = [
    Binance(
        "binance",
        "spot",
        "wss://stream.binance.com:9443",
        "https://api.binance.com",
        maker_fee_bps=10.0,
        taker_fee_bps=10.0,
        connects_per_5_min=300,
        listing_path="/api/v3/exchangeInfo?showPermissionSets=false",
        routes=(("/stream", ("bookTicker", "trade")),),
    ),
    Binance(
        "binance",
        "perp",
        "wss://fstream.binance.com",
        "https://fapi.binance.com",
        maker_fee_bps=2.0,
        taker_fee_bps=5.0,
        connects_per_5_min=300,
        listing_path="/fapi/v1/exchangeInfo",
        # The wrong route acknowledges and sends nothing. aggTrade has no insurance fills.
        routes=(("/public/stream", ("bookTicker",)), ("/market/stream", ("aggTrade",))),
    ),
]
