"""Binance spot and USD-M."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from tickstate.connectors.protocol import (
    Listing,
    MarketSession,
    Session,
    Venue,
    VenueError,
    readable_listings,
    stated_rule,
)
from tickstate.connectors.streams import Kind
from tickstate.connectors.venues.binance.session import BinanceSession
from tickstate.ticks import Details, Sink

_NO_SUCH_SYMBOL = -1121


class _Filter(Struct, rename="camel"):
    filter_type: str = ""
    tick_size: str | float = ""
    step_size: str | float = ""
    min_qty: str | float = ""
    min_notional: str | float = ""
    notional: str | float = ""


class _Symbol(Struct, rename="camel"):
    symbol: str
    status: str
    base_asset: str
    quote_asset: str
    filters: list[_Filter] = []
    margin_asset: str = ""
    onboard_date: int = 0


class _ExchangeInfo(Struct):
    # Decoded one by one, since one long call would keep the interpreter from other threads.
    symbols: list[msgspec.Raw] | None = None
    code: int = 0
    msg: Any = ""


@dataclass(frozen=True)
class Binance(Venue):
    # With up to 3 streams each, under 200 a socket. 1024 are allowed today, but 200 were once.
    instruments_per_socket = 66

    listing_path: str
    # Each socket's path, with what it carries.
    routes: tuple[tuple[str, tuple[Kind, ...]], ...]

    def list_instruments(self, native: str = "") -> Generator[str, bytes, list[Listing]]:
        # One at a time, since one unknown name in `symbols=` fails the call.
        only = f"&symbol={quote(native, safe='')}" if native else ""
        return self.read_listings((yield self.listing_path + only))

    def read_listings(self, body: bytes) -> list[Listing]:
        reply = msgspec.json.decode(body, type=_ExchangeInfo)
        if reply.code == _NO_SUCH_SYMBOL:
            return []
        if reply.code:
            raise VenueError(f"error {reply.code}: {reply.msg}")
        if reply.symbols is None:
            raise ValueError("it has no symbols")
        return readable_listings(reply.symbols, self._listing)

    def _listing(self, text: msgspec.Raw) -> Listing | None:
        symbol = msgspec.json.decode(text, type=_Symbol)
        # Dated contracts have their expiry in the name; a pending one may have no type yet.
        if "_" in symbol.symbol:
            return None
        filters, none = {entry.filter_type: entry for entry in symbol.filters}, _Filter()
        lot = filters.get("LOT_SIZE", none)
        value = filters.get("NOTIONAL") or filters.get("MIN_NOTIONAL", none)
        settlement = (
            f":{symbol.margin_asset or symbol.quote_asset}" if self.market == "perp" else ""
        )
        details = Details(
            f"{self.name}:{symbol.base_asset}/{symbol.quote_asset}{settlement}",
            tick_size=stated_rule(filters.get("PRICE_FILTER", none).tick_size),
            lot_size=stated_rule(lot.step_size),
            min_size=stated_rule(lot.min_qty),
            min_notional=stated_rule(value.min_notional, value.notional),
        )
        if symbol.status == "TRADING":
            return Listing(details, symbol.symbol)
        if symbol.status in ("PENDING_TRADING", "PRE_TRADING"):
            return Listing(details, symbol.symbol, "pending", symbol.status, symbol.onboard_date)
        return Listing(details, symbol.symbol, "halted", symbol.status)

    def sessions(self, sink: Sink) -> list[MarketSession]:
        is_perp = self.market == "perp"
        return [BinanceSession(path, kinds, sink, is_perp) for path, kinds in self.routes]

    def recorded_session(self, listings: Sequence[Listing], sink: Sink) -> Session:
        session = BinanceSession("", (), sink, self.market == "perp")
        session.follow(listings, ())
        return session


MARKETS = [
    Binance(
        "binance",
        "spot",
        "wss://stream.binance.com:9443",
        "https://api.binance.com",
        maker_fee_bps=10.0,
        taker_fee_bps=10.0,
        connects_per_5_min=300,
        rest_weight_per_min=6000,
        listing_weight=20,
        lists_by_symbol=True,
        listing_path="/api/v3/exchangeInfo?showPermissionSets=false",
        routes=(("/stream", ("quotes", "trades", "depth")),),
    ),
    Binance(
        "binance",
        "perp",
        "wss://fstream.binance.com",
        "https://fapi.binance.com",
        maker_fee_bps=2.0,
        taker_fee_bps=5.0,
        connects_per_5_min=300,
        rest_weight_per_min=2400,
        listing_weight=1,
        lists_by_symbol=False,
        listing_path="/fapi/v1/exchangeInfo",
        # The wrong route acknowledges and sends nothing.
        routes=(("/public/stream", ("quotes", "depth")), ("/market/stream", ("trades", "funding"))),
    ),
]
