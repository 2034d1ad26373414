"""Bybit v5 spot and linear."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct, field

from tickstate.connectors.protocol import (
    Listing,
    MarketSession,
    Session,
    Venue,
    VenueError,
    readable_listings,
    stated_rule,
)
from tickstate.connectors.streams import KINDS
from tickstate.connectors.venues.bybit.session import BybitSession
from tickstate.ticks import Details, Sink

_MOST_PAGES = 50
_BAD_PARAMETER, _TOO_FREQUENT = 10001, 10006


class _Rules(Struct, rename="camel", frozen=True):
    tick_size: str | float = ""
    qty_step: str | float = ""
    base_precision: str | float = ""
    min_order_qty: str | float = ""
    min_notional_value: str | float = ""
    min_order_amt: str | float = ""


class _PreListing(Struct, rename="camel"):
    cur_auction_phase: str = ""


class _Entry(Struct, rename="camel"):
    symbol: str
    status: str
    base_coin: str
    quote_coin: str
    settle_coin: str = ""
    contract_type: str = ""
    # In minutes.
    funding_interval: str | float = ""
    price_filter: _Rules = _Rules()
    lot_size_filter: _Rules = _Rules()
    pre_listing_info: _PreListing | None = None


class _Page(Struct, rename="camel"):
    entries: list[msgspec.Raw] = field(name="list", default_factory=list)
    next_page_cursor: str | None = None


class _PageReply(Struct, rename="camel"):
    ret_code: int
    ret_msg: str = ""
    result: _Page | None = None

    def page(self) -> _Page:
        if self.ret_code:
            wait_s = 5.0 if self.ret_code == _TOO_FREQUENT else 0.0
            raise VenueError(f"error {self.ret_code}: {self.ret_msg}", wait_s)
        return self.result or _Page()


@dataclass(frozen=True)
class Bybit(Venue):
    # Well within the 21,000 characters of topics that a socket may have.
    instruments_per_socket = 100

    category: str

    def list_instruments(self, native: str = "") -> Generator[str, bytes, list[Listing]]:
        listings: list[Listing] = []
        first_page = f"/v5/market/instruments-info?category={self.category}&limit=1000"
        first_page += f"&symbol={quote(native, safe='')}" if native else ""
        for status in ("", "&status=PreLaunch") if self.market == "perp" else ("",):
            cursor = ""
            for _ in range(_MOST_PAGES):
                reply = msgspec.json.decode((yield first_page + status + cursor), type=_PageReply)
                page = _Page() if native and reply.ret_code == _BAD_PARAMETER else reply.page()
                listings += self._listings(page)
                if not page.next_page_cursor:
                    break
                # The venue's cursors come percent-encoded already.
                cursor = f"&cursor={quote(unquote(page.next_page_cursor), safe='')}"
            if native and listings:
                break
        return listings

    def read_listings(self, body: bytes) -> list[Listing]:
        return self._listings(msgspec.json.decode(body, type=_PageReply).page())

    def _listings(self, page: _Page) -> list[Listing]:
        return readable_listings(page.entries, self._listing)

    def _listing(self, text: msgspec.Raw) -> Listing | None:
        entry = msgspec.json.decode(text, type=_Entry)
        if entry.contract_type == "LinearFutures":
            return None
        lot = entry.lot_size_filter
        settlement = f":{entry.settle_coin or entry.quote_coin}" if self.market == "perp" else ""
        details = Details(
            f"{self.name}:{entry.base_coin}/{entry.quote_coin}{settlement}",
            tick_size=stated_rule(entry.price_filter.tick_size),
            lot_size=stated_rule(lot.qty_step, lot.base_precision),
            min_size=stated_rule(lot.min_order_qty),
            min_notional=stated_rule(lot.min_notional_value, lot.min_order_amt),
        )
        phase = (entry.pre_listing_info or _PreListing()).cur_auction_phase
        if entry.status == "Trading" or (entry.status, phase) == ("PreLaunch", "ContinuousTrading"):
            interval_s = 60.0 * (stated_rule(entry.funding_interval) or 0.0)
            return Listing(details, entry.symbol, funding_interval_s=interval_s)
        is_pending = entry.status in ("PreLaunch", "PendingOpen")
        return Listing(details, entry.symbol, "pending" if is_pending else "halted", entry.status)

    def sessions(self, sink: Sink) -> list[MarketSession]:
        kinds = [kind for kind in KINDS if kind != "funding" or self.market == "perp"]
        return [BybitSession(f"/v5/public/{self.category}", kinds, sink)]

    def recorded_session(self, listings: Sequence[Listing], sink: Sink) -> Session:
        session = BybitSession("", (), sink)
        session.follow(listings, ())
        return session

    def refusal(self, http_status: int, retry_after_s: float) -> VenueError:
        if http_status != 403:
            return super().refusal(http_status, retry_after_s)
        cause = "HTTP 403: a US or mainland China address, or a ban for too many requests"
        return VenueError(cause, retry_after_s or 600.0, outlasts_restart=True)


_SPOT = Bybit(
    "bybit",
    "spot",
    "wss://stream.bybit.com",
    "https://api.bybit.com",
    maker_fee_bps=10.0,
    taker_fee_bps=10.0,
    # The two categories share an address's 500 connects, and its 600 calls in 5 s.
    connects_per_5_min=250,
    rest_weight_per_min=900,
    listing_weight=1,
    lists_by_symbol=True,
    category="spot",
)
MARKETS = [
    _SPOT,
    replace(_SPOT, market="perp", category="linear", maker_fee_bps=2.0, taker_fee_bps=5.5),
]
