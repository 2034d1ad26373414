"""One instrument's latest accepted ticks. Bad values stop here."""

import math
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.errors import SettingsError
from tickstate.strategies.base import BPS
from tickstate.strategies.lag import Lag
from tickstate.strategies.pace import LEAST_SILENCE_S, Pace
from tickstate.strategies.spikes import SpikeGuard
from tickstate.strategies.terms import Terms
from tickstate.ticks import (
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
_SMALLEST, LARGEST = 1e-30, 1e30

_MOST_LAG_S, _MOST_POOL_LAG_S = 1.5, 30.0
_LEAST_SERIES_SILENCE_S = 5.0
_LEAST_LIFE_NS = int(LEAST_SILENCE_S * SECOND_NS)
# After a longer gap, as between bars, any price may be true. So it may on a thin tape.
_JUDGED_GAP_NS = 45 * SECOND_NS
# Trades come in bursts, so their silence is judged later and more leniently than that of quotes.
_TRADE_MARGIN, _KNOWN_TRADE_TICKS = 5.0, 50
# By then the stream has been asked for again, and this is a market without trades.
_NO_MORE_TRADES_NS = 300 * SECOND_NS
# A late trade casts doubt for this long, unless one comes on time. The next may be minutes away.
_LATE_TRADE_NS = 3 * SECOND_NS
# A change of the book is quoted within this time of its trade, before or after.
_QUOTE_DUE_NS = round(LEAST_SILENCE_S * SECOND_NS)


@state
class Feed(State):
    """Prices and sizes are in the venue's units; NaN is a price not seen, 0 a size or rule."""

    multiplier: Final[float]
    is_guarded: Final[bool]
    pace: Pace
    trade_pace: Transient[Pace]
    lag: Transient[Lag]
    # Where quotes have a time too. Trades may come on another socket, and be late alone.
    trade_lag: Transient[Lag]
    spikes: Transient[SpikeGuard]
    # The data can be trusted before this time, which is 0 while anything is in doubt.
    fresh_until_ns: Transient[int]
    is_halted: Transient[bool]
    # Ticks received before this time have waited in a buffer.
    backlog_until_ns: Transient[int]
    _alive_until_ns: Transient[int]
    _trades_late_until_ns: Transient[int]
    _are_quotes_timed: Transient[bool]
    _are_trades_silent: Transient[bool]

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
    # A series is not sent again after a restart, so its last value is saved.
    _value: float
    _value_ns: int

    tick_size: Transient[float]
    lot_size: Transient[float]
    min_size: Transient[float]
    min_notional: Transient[float]

    quotes: Transient[int]
    trades: Transient[int]
    invalid: Transient[int]
    crossed: Transient[int]
    repeated: Transient[int]
    outliers: Transient[int]

    def __init__(self, instrument: Instrument, terms: Terms) -> None:
        self.instrument, self.terms = instrument, terms
        self.multiplier = terms.multiplier or 1.0
        # A pool's price is a fact of the chain, and a series is whatever its user says.
        self.is_guarded = instrument.venue not in ("pool", "series")
        least_s = _LEAST_SERIES_SILENCE_S if instrument.venue == "series" else LEAST_SILENCE_S
        self.pace, self.spikes = Pace(terms.stale_after_s, least_s), SpikeGuard()
        least_s = max(least_s, terms.stale_after_s or 0.0)
        self.trade_pace = Pace(None, least_s, _TRADE_MARGIN, is_steady=False)
        most_lag_s = terms.late_after_s or (_MOST_LAG_S if self.is_guarded else _MOST_POOL_LAG_S)
        self.lag, self.trade_lag = Lag(most_lag_s), Lag(most_lag_s)
        self._fault: str | None = None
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
                self.is_one_sided, self.fresh_until_ns, self._alive_until_ns = True, 0, 0
            return DROPPED
        if bid > ask:
            self.crossed += 1
            self._expect_quote(now_ns)
            return DROPPED
        mid, can_judge = 0.5 * (bid + ask), now_ns - self.quote_ns < _JUDGED_GAP_NS
        if not self.spikes.admits(mid, 0.0, can_judge and self.is_guarded):
            self.outliers += 1
            self.fresh_until_ns = self._alive_until_ns = 0
            return DROPPED
        self.quote_ns, self.is_one_sided, self._are_quotes_timed = now_ns, False, venue_ms != 0
        self.lag.measure(now_ns, venue_ms)
        self._alive_until_ns = self._valid_until_ns(now_ns)
        trades = self.trade_pace
        if now_ns - trades.last_ns > trades.allowed_ns and trades.ticks >= _KNOWN_TRADE_TICKS:
            # Only the time in which quotes have flowed counts against the trades.
            has_flowed = now_ns - self.pace.resumed_ns > trades.allowed_ns
            is_awaited = self.is_guarded and now_ns - trades.last_ns < _NO_MORE_TRADES_NS
            self._are_trades_silent = is_awaited and (has_flowed or self._are_trades_silent)
        self._settle(now_ns)
        same_prices = bid == self.bid and ask == self.ask
        if same_prices and bid_size == self.bid_size and ask_size == self.ask_size:
            self.repeated += 1
            return DROPPED
        self.bid, self.ask, self.bid_size, self.ask_size = bid, ask, bid_size, ask_size
        self.price = self.mid = mid
        self.quotes += 1
        return QUOTE

    @compiled
    def take_trade(self, now_ns: int, price: float, size: float, side: int, venue_ms: int) -> int:
        if not (_is_price(price) and _is_size(size) and -1 <= side <= 1):
            self.invalid += 1
            return DROPPED
        has_quotes = self.quotes > 0
        can_judge = now_ns - self.pace.last_ns < _JUDGED_GAP_NS and (
            has_quotes or now_ns >= self.pace.thin_until_ns
        )
        spread, suspect = self.ask - self.bid if has_quotes else 0.0, self.spikes.suspect
        if not self.spikes.admits(price, spread, can_judge and self.is_guarded):
            self.outliers, self.fresh_until_ns = self.outliers + 1, 0
            return DROPPED
        self.trade_price, self.trade_size, self.trade_side = price, size, side
        self.trade_ns, self.trade_venue_ms = now_ns, venue_ms
        self.trades += 1
        if not self._are_quotes_timed:
            self.lag.measure(now_ns, venue_ms)
        elif self.is_guarded and venue_ms:
            self.trade_lag.measure(now_ns, venue_ms)
            is_late = now_ns < self.trade_lag.late_until_ns
            self._trades_late_until_ns = now_ns + _LATE_TRADE_NS if is_late else 0
        # Trades cannot vouch for quotes, which come on a stream of their own.
        if has_quotes:
            self._are_trades_silent = False
            if suspect and abs(price - suspect) < abs(price - self.mid):
                self._alive_until_ns = 0  # The market has jumped, and the quote is from before.
            elif now_ns - self.quote_ns > _QUOTE_DUE_NS and abs(price - self.mid) > 1.5 * spread:
                self._expect_quote(now_ns)
            self.trade_pace.allowed_silence_ns(now_ns)
        else:
            self.price = price
            self._alive_until_ns = self._valid_until_ns(now_ns)
        self._settle(now_ns)
        return TRADE

    @compiled
    def take_value(self, now_ns: int, value: float) -> int:
        if not abs(value) <= LARGEST:
            self.invalid += 1
            return DROPPED
        self.price = self._value = value
        self._value_ns = now_ns
        self.fresh_until_ns = now_ns + self.pace.allowed_silence_ns(now_ns)
        return VALUE

    @compiled
    def _valid_until_ns(self, now_ns: int) -> int:
        """Note a tick. One that came late has used up some of its life on the way."""
        allowed_ns = self.pace.allowed_silence_ns(now_ns)
        spent_ns = min(self.lag.lag_ns, allowed_ns - _LEAST_LIFE_NS) if self.is_guarded else 0
        return now_ns + allowed_ns - max(min(spent_ns, self.lag.most_ns), 0)

    @compiled
    def _expect_quote(self, now_ns: int) -> None:
        """The book has changed since the last good quote, so silence no longer vouches for that."""
        if self.is_guarded:
            self._alive_until_ns = min(self._alive_until_ns, now_ns + _QUOTE_DUE_NS)
            self.fresh_until_ns = min(self.fresh_until_ns, self._alive_until_ns)

    @compiled
    def _settle(self, now_ns: int) -> None:
        late_until_ns = max(self.lag.late_until_ns, self._trades_late_until_ns)
        if now_ns < late_until_ns or now_ns < self.backlog_until_ns:
            self._alive_until_ns = 0
        self.fresh_until_ns = 0 if self._are_trades_silent else self._alive_until_ns

    def recall_value(self) -> bool:
        """After a restart, take up a series' last value for what is left of `stale_after_s`."""
        if not (self._value_ns and self.pace.fixed_s):
            return False
        self.price, self.pace.last_ns = self._value, self._value_ns
        self.fresh_until_ns = self._value_ns + int(self.pace.fixed_s * SECOND_NS)
        return True

    def set_fault(self, reason: str | None) -> None:
        """Halt all that rests on this instrument because its market has failed, or let it go."""
        self._fault = reason
        self.is_halted = bool(reason or (self._status and self._status.state == "halted"))

    def take_notice(self, now_ns: int, notice: Notice) -> None:
        if isinstance(notice, Details):
            for rule in ("tick_size", "lot_size", "min_size", "min_notional"):
                setattr(self, rule, getattr(self.terms, rule) or getattr(notice, rule) or 0.0)
        elif isinstance(notice, Rejected):
            counts = self._dropped_by_connector
            counts[notice.cause] = counts.get(notice.cause, 0) + 1
        elif isinstance(notice, FeedStatus) and (notice.state != "down" or not self.is_halted):
            self._status, self._status_ns = notice, now_ns
            self.set_fault(self._fault)
            if notice.state != "open":
                self.fresh_until_ns = self._alive_until_ns = 0
                self.pace.interrupt()
                self.trade_pace.interrupt()

    def rejected(self) -> dict[str, int]:
        """Ticks that reached no estimator, by cause."""
        own = {"invalid": self.invalid, "crossed": self.crossed, "repeated": self.repeated}
        return own | {"outlier": self.outliers} | self._dropped_by_connector

    def problem(self, now_ns: int) -> str | None:
        """Why the feed cannot be trusted now."""
        if now_ns < self.fresh_until_ns and not self.is_halted:
            return None
        last_ns = self.pace.last_ns
        if self._fault:
            why = self._fault
        elif (
            self._status and self._status.reason and (self.is_halted or self._status_ns >= last_ns)
        ):
            why = self._status.reason
        elif self.is_one_sided:
            why = "the book is empty on one side"
        elif self.spikes.suspect:
            why = f"the price {self.spikes.suspect:.6g} is far from the last; waiting for another"
        elif last_ns and now_ns < last_ns + self.pace.allowed_ns:
            why = self._doubt(now_ns)
        elif last_ns:
            why = f"no data for {(now_ns - last_ns) / SECOND_NS:.1f} s"
        else:
            why = "waiting for the first tick"
        return f"{self.instrument.id}: {why}"

    def _doubt(self, now_ns: int) -> str:
        """What is wrong with a feed whose ticks keep coming."""
        if now_ns < self.lag.late_until_ns:
            return f"the data arrives {self.lag.lag_ns / SECOND_NS:.1f} s late"
        if now_ns < self._trades_late_until_ns:
            return f"the trades arrive {self.trade_lag.lag_ns / SECOND_NS:.1f} s late"
        if self.pace.last_ns < self.backlog_until_ns:
            return "the process was paused, and the data that waited is old"
        if self._are_trades_silent:
            return f"no trades for {(now_ns - self.trade_ns) / SECOND_NS:.1f} s while quotes flow"
        return "waiting for a fresh quote"

    def fee(self, role: str) -> float:
        """The `maker` or `taker` fee as a fraction, for a strategy that cannot do without it."""
        fee_bps: float | None = getattr(self.terms, f"{role}_fee_bps")
        if fee_bps is None:
            table = f'[instruments."{self.instrument.id}"]'
            raise SettingsError(f"the {role} fee is not known; set {role}_fee_bps under {table}")
        return fee_bps * BPS


@compiled
def _is_price(value: float) -> bool:
    return _SMALLEST <= value <= LARGEST


@compiled
def _is_size(value: float) -> bool:
    return 0.0 <= value <= LARGEST
