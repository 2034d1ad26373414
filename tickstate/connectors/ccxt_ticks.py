"""ccxt's markets, books, trades and funding rates as ticks. Sizes are in the base coin."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from typing import Any

from tickstate.connectors.book import DEPTH_LEVELS, EMPTY, Level
from tickstate.connectors.driver import Endpoint
from tickstate.connectors.pacing import backoff_s
from tickstate.connectors.protocol import Listing, stated_rule
from tickstate.connectors.silence import Silence
from tickstate.ticks import (
    BUY,
    MILLISECOND_NS,
    SELL,
    UNKNOWN_SIDE,
    UNKNOWN_SIZE,
    UNKNOWN_TIME,
    Depth,
    Details,
    FeedStatus,
    Funding,
    Notice,
    Rejected,
    Sink,
)

# ccxt's `precisionMode` in which a precision is a step. In the others it counts digits.
_TICK_SIZE = 4
_SIDES = {"buy": BUY, "sell": SELL}
_FETCH_FUNDING_EVERY_S = 60.0
# Only trades that were known to be frequent are worth interrupting a whole venue for.
_KNOWN_TRADE_MESSAGES, _BUSY_TRADES_WITHIN_S = 50, 15.0

log = logging.getLogger(__name__)


def listing_of(exchange: Any, market: dict[str, Any]) -> Listing:
    steps = market["precision"] if exchange.precisionMode == _TICK_SIZE else {}
    limits = market["limits"]
    # An inverse contract is a fixed amount of the quote currency, so its step in coins moves.
    coins = 0.0 if market["inverse"] else market["contractSize"] or 1.0
    details = Details(
        f"{exchange.id}:{market['symbol']}",
        tick_size=stated_rule(steps.get("price")),
        lot_size=stated_rule((steps.get("amount") or 0.0) * coins),
        min_size=stated_rule(((limits.get("amount") or {}).get("min") or 0.0) * coins),
        min_notional=stated_rule((limits.get("cost") or {}).get("min")),
    )
    if market["active"] is False:
        return Listing(details, market["symbol"], "halted", "that it is not active")
    return Listing(details, market["symbol"])


class Watcher:
    """The loops that watch one instrument. It outlives a connection, and keeps the pace learned."""

    def __init__(self, listing: Listing, sink: Sink, endpoint: Endpoint) -> None:
        self._instrument, self._symbol = listing.instrument, listing.native
        self._sink, self._endpoint, self._clock = sink, endpoint, endpoint.clock
        self._slot = sink.slot(self._instrument)
        self.wants_depth = self.is_refused = False
        # The remedy is a reconnect, so a quiet book is soon given much longer.
        self.books, self.silence = 0, Silence(least_s=3.0, growth=3.0)
        self._trade_messages, self._trade_silence = 0, Silence(least_s=3.0, growth=3.0)
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, exchange: Any, failure: asyncio.Future[Exception]) -> None:
        """Watch until `stop`, if not already. A failed connection is put in `failure`."""
        if self._tasks:
            return
        self._exchange, self._failure, market = exchange, failure, exchange.market(self._symbol)
        self._contract_size, self._is_inverse = market["contractSize"] or 1.0, market["inverse"]
        self._first_book_ms, self._has_had_trades = 0, False
        steps = [self._take_book] + [self._take_trades] * bool(exchange.has.get("watchTrades"))
        if market["swap"] and exchange.has.get("watchFundingRate"):
            steps.append(self._watch_funding)
        elif market["swap"] and exchange.has.get("fetchFundingRate"):
            steps.append(self._fetch_funding)
        self._tasks = [asyncio.create_task(self._repeat(step)) for step in steps]

    def stop(self) -> None:
        while self._tasks:
            self._tasks.pop().cancel()

    def have_busy_trades_stopped(self) -> bool:
        """Ask at each look."""
        silence, messages = self._trade_silence, self._trade_messages
        is_alarm = silence.look(messages) and not self.silence.alarms
        was_busy = messages >= _KNOWN_TRADE_MESSAGES and silence.silent_s <= _BUSY_TRADES_WITHIN_S
        return is_alarm and was_busy and silence.alarms == 1

    def report_down(self, reason: str) -> None:
        if self.wants_depth:
            self._tell(Depth(self._instrument, [], []))
        self._tell(FeedStatus(self._instrument, "down", reason))

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        from ccxt import NetworkError

        delays_s, last_reason = backoff_s(1.0, 60.0), ""
        while not self._failure.done():
            try:
                await step()
            except Exception as error:
                if isinstance(error, NetworkError) and step != self._fetch_funding:
                    if not self._failure.done():
                        self._failure.set_result(error)
                    return
                # One refused symbol, or one channel that needs a key, leaves the rest running.
                reason = f"{type(error).__name__}: {error!s:.200}"
                if reason != last_reason:
                    log.warning("%s: %s", self._instrument, reason)
                last_reason = reason
                if step == self._take_book:
                    self.is_refused = True
                    self.report_down(reason)
                await asyncio.sleep(next(delays_s))

    async def _take_book(self) -> None:
        # The book is changed in place, so it is read before anything else is awaited.
        book = await self._exchange.watch_order_book(self._symbol)
        self.books, self.is_refused = self.books + 1, False
        count = DEPTH_LEVELS if self.wants_depth else 1
        bids, asks = (
            [(_number(level[0]), self._coins(level[1], level[0])) for level in book[side][:count]]
            for side in ("bids", "asks")
        )
        (bid, bid_size), (ask, ask_size) = bids[0] if bids else EMPTY, asks[0] if asks else EMPTY
        now_ns, venue_ms = self._clock(), _milliseconds(book["timestamp"])
        self._first_book_ms = self._first_book_ms or venue_ms
        self._sink.quote(self._slot, now_ns, bid, ask, bid_size, ask_size, venue_ms)
        if self.wants_depth:
            is_sound = not bid > ask > 0.0 and all(map(_is_level, bids + asks))
            depth = Depth(self._instrument, *((bids, asks) if is_sound else ([], [])))
            self._sink.notice(now_ns, depth)
        self._sink.flush()

    async def _take_trades(self) -> None:
        trades = await self._exchange.watch_trades(self._symbol)
        now_ns = self._clock()
        # Many venues begin with past trades, which would look like a burst, and may be known.
        since_ms = 0 if self._has_had_trades else self._first_book_ms or math.inf
        self._has_had_trades, self._trade_messages = True, self._trade_messages + 1
        for trade in trades:
            price, venue_ms = _number(trade["price"]), _milliseconds(trade["timestamp"])
            if venue_ms < since_ms:
                self._sink.notice(now_ns, Rejected(self._instrument, "duplicate"))
                continue
            size = self._coins(trade["amount"], price) if trade["amount"] else UNKNOWN_SIZE
            side = _SIDES.get(trade["side"], UNKNOWN_SIDE)
            self._sink.trade(self._slot, now_ns, price, size, side, venue_ms)
        self._sink.flush()

    async def _watch_funding(self) -> None:
        self._take_funding(await self._exchange.watch_funding_rate(self._symbol))

    async def _fetch_funding(self) -> None:
        await self._endpoint.gate.ban.wait()
        self._take_funding(await self._exchange.fetch_funding_rate(self._symbol))
        await asyncio.sleep(_FETCH_FUNDING_EVERY_S)

    def _take_funding(self, funding: dict[str, Any]) -> None:
        """Without its time and its interval a rate is not passed on, and stays "not known"."""
        rate = _number(funding.get("fundingRate"))
        next_ms = _milliseconds(funding.get("fundingTimestamp"))
        later_ms = _milliseconds(funding.get("nextFundingTimestamp"))
        if interval := funding.get("interval"):
            interval_s = float(self._exchange.parse_timeframe(interval))
        else:
            interval_s = (later_ms - next_ms) / 1000.0 if next_ms else 0.0
        if abs(rate) < 1.0 and (next_ms := next_ms or later_ms) and interval_s > 0.0:
            self._tell(Funding(self._instrument, rate, next_ms * MILLISECOND_NS, interval_s))

    def _coins(self, amount: Any, price: Any) -> float:
        size: float = _number(amount) * self._contract_size
        return size / (_number(price) or math.nan) if self._is_inverse else size

    def _tell(self, notice: Notice) -> None:
        self._sink.notice(self._clock(), notice)
        self._sink.flush()


def _number(value: Any) -> float:
    return math.nan if value is None else float(value)


def _milliseconds(value: Any) -> int:
    return int(value) if value and 0 < value <= 2**43 else UNKNOWN_TIME


def _is_level(level: Level) -> bool:
    return 0.0 < level[0] < math.inf and 0.0 < level[1] < math.inf
