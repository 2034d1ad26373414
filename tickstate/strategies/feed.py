"""One instrument's latest accepted ticks. Bad values stop here."""

import math
from typing import Annotated, Final

from msgspec import Meta, Struct

from tickstate.compiled import State, Transient, compiled, state
from tickstate.errors import SettingsError
from tickstate.strategies.base import BPS, Positive, about
from tickstate.strategies.pace import Pace
from tickstate.ticks import (
    NEVER_NS,
    QUOTE,
    SECOND_NS,
    TRADE,
    VALUE,
    Details,
    FeedStatus,
    Instrument,
    Notice,
    Rejected,
)

# What `take_*` returns for a tick that reaches no estimator.
DROPPED = -1
# Squares of accepted numbers cannot overflow.
_SMALLEST, _LARGEST = 1e-30, 1e30

FeeBps = Annotated[float, Meta(ge=-100, le=1000)]


class Terms(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What the settings say about an instrument."""

    maker_fee_bps: Annotated[FeeBps | None, about("Fee of a resting order; a rebate is < 0")] = None
    taker_fee_bps: Annotated[FeeBps | None, about("Fee of an order that crosses")] = None
    stale_after_s: Annotated[Positive | None, about("Silence allowed; learned if not set")] = None
    multiplier: Annotated[Positive | None, about("Coins in one unit: 1000 for 1000PEPE")] = None
    tick_size: Annotated[Positive | None, about("Price step, in place of the venue's")] = None
    lot_size: Annotated[Positive | None, about("Size step, in place of the venue's")] = None
    min_size: Annotated[Positive | None, about("Least size, in place of the venue's")] = None
    min_notional: Annotated[Positive | None, about("Least value, in place of the venue's")] = None


@state
class Feed(State):
    """Prices and sizes are in the venue's units; NaN is a price not seen, 0 a size or rule."""

    multiplier: Final[float]
    pace: Pace
    fresh_until_ns: Transient[int]
    is_halted: Transient[bool]

    bid: Transient[float] = math.nan
    ask: Transient[float] = math.nan
    mid: Transient[float] = math.nan
    bid_size: Transient[float]
    ask_size: Transient[float]
    # When a quote last came, changed or not.
    quote_ns: Transient[int]
    is_one_sided: Transient[bool]

    trade_price: Transient[float] = math.nan
    trade_size: Transient[float]
    trade_side: Transient[int]
    trade_ns: Transient[int]
    trade_venue_ms: Transient[int]

    # The mid; without quotes the last trade; for a series its value.
    price: Transient[float] = math.nan

    tick_size: Transient[float]
    lot_size: Transient[float]
    min_size: Transient[float]
    min_notional: Transient[float]

    quotes: Transient[int]
    trades: Transient[int]
    invalid: Transient[int]
    crossed: Transient[int]
    repeated: Transient[int]

    def __init__(self, instrument: Instrument, terms: Terms) -> None:
        self.instrument, self.terms = instrument, terms
        self.multiplier = terms.multiplier or 1.0
        self.pace = Pace(terms.stale_after_s)
        self._status: FeedStatus | None = None
        self._status_ns = 0
        self._dropped_by_connector: dict[str, int] = {}
        self.take_notice(0, Details(instrument.id))

    @compiled
    def take_quote(
        self, now_ns: int, bid: float, ask: float, bid_size: float, ask_size: float, venue_ms: int
    ) -> int:
        if not (_is_price(bid) and _is_price(ask) and _is_size(bid_size) and _is_size(ask_size)):
            self.invalid += 1
            if (bid == 0.0 and bid_size == 0.0) or (ask == 0.0 and ask_size == 0.0):
                self.is_one_sided, self.fresh_until_ns = True, 0
            return DROPPED
        if bid > ask:
            self.crossed += 1
            return DROPPED
        self.quote_ns, self.is_one_sided = now_ns, False
        self._prove_alive(now_ns)
        same_prices = bid == self.bid and ask == self.ask
        if same_prices and bid_size == self.bid_size and ask_size == self.ask_size:
            self.repeated += 1
            return DROPPED
        self.bid, self.ask, self.bid_size, self.ask_size = bid, ask, bid_size, ask_size
        self.price = self.mid = 0.5 * (bid + ask)
        self.quotes += 1
        return QUOTE

    @compiled
    def take_trade(self, now_ns: int, price: float, size: float, side: int, venue_ms: int) -> int:
        if not (_is_price(price) and _is_size(size) and -1 <= side <= 1):
            self.invalid += 1
            return DROPPED
        self.trade_price, self.trade_size, self.trade_side = price, size, side
        self.trade_ns, self.trade_venue_ms = now_ns, venue_ms
        self.trades += 1
        # Trades cannot vouch for quotes, which come on a stream of their own.
        if self.quotes == 0:
            self.price = price
            self._prove_alive(now_ns)
        return TRADE

    @compiled
    def take_value(self, now_ns: int, value: float) -> int:
        if not abs(value) <= _LARGEST:
            self.invalid += 1
            return DROPPED
        self.price = value
        self._prove_alive(now_ns)
        return VALUE

    @compiled
    def _prove_alive(self, now_ns: int) -> None:
        allowed_ns = min(self.pace.allowed_silence_ns(now_ns), NEVER_NS - now_ns)
        self.fresh_until_ns = max(self.fresh_until_ns, now_ns + allowed_ns)

    def take_notice(self, now_ns: int, notice: Notice) -> None:
        if isinstance(notice, Details):
            for rule in ("tick_size", "lot_size", "min_size", "min_notional"):
                setattr(self, rule, getattr(self.terms, rule) or getattr(notice, rule) or 0.0)
        elif isinstance(notice, Rejected):
            counts = self._dropped_by_connector
            counts[notice.cause] = counts.get(notice.cause, 0) + 1
        elif isinstance(notice, FeedStatus) and (notice.state != "down" or not self.is_halted):
            self._status, self._status_ns = notice, now_ns
            self.is_halted = notice.state == "halted"
            if notice.state != "open":
                self.fresh_until_ns = 0
                self.pace.interrupt()

    def rejected(self) -> dict[str, int]:
        """Ticks that reached no estimator, by cause."""
        own = {"invalid": self.invalid, "crossed": self.crossed, "repeated": self.repeated}
        return own | self._dropped_by_connector

    def problem(self, now_ns: int) -> str | None:
        """Why the feed cannot be trusted now."""
        if now_ns < self.fresh_until_ns and not self.is_halted:
            return None
        last_ns = self.pace.last_ns
        if self._status and self._status.reason and (self.is_halted or self._status_ns >= last_ns):
            why = self._status.reason
        elif self.is_one_sided:
            why = "the book is empty on one side"
        elif last_ns:
            why = f"no data for {(now_ns - last_ns) / SECOND_NS:.1f} s"
        else:
            why = "waiting for the first tick"
        return f"{self.instrument.id}: {why}"

    def fee(self, role: str) -> float:
        """The `maker` or `taker` fee as a fraction, for a strategy that cannot do without it."""
        fee_bps: float | None = getattr(self.terms, f"{role}_fee_bps")
        if fee_bps is None:
            table = f'[instruments."{self.instrument.id}"]'
            raise SettingsError(f"the {role} fee is not known; set {role}_fee_bps under {table}")
        return fee_bps * BPS


@compiled
def _is_price(value: float) -> bool:
    return _SMALLEST <= value <= _LARGEST


@compiled
def _is_size(value: float) -> bool:
    return 0.0 <= value <= _LARGEST
