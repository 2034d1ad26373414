"""What comes in: instruments' names, and what connectors say about them."""

import re
from typing import Literal, Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tickstate.errors import InputError

SECOND_NS = 1_000_000_000
MILLISECOND_NS = 1_000_000
DAY_NS = 86_400 * SECOND_NS
YEAR_NS = 365.25 * DAY_NS
NEVER_NS = 2**63 - 1

BUY, SELL, UNKNOWN_SIDE = 1, -1, 0
UNKNOWN_SIZE = 0.0
UNKNOWN_TIME = 0

# Kinds of rows in a TickBatch, and of events that a strategy is told of.
QUOTE, TRADE, VALUE, NOTICE = 0, 1, 2, 3

_INSTRUMENT = re.compile(r"([A-Za-z][\w-]{0,39}):(\w[\w.\-/:]{0,79})")
_NAMED_BY_USER = ("pool", "series")


class Instrument(Struct, frozen=True):
    """`venue:SYMBOL` in ccxt's spelling: `binance:BTC/USDT`, or `bybit:BTC/USDT:USDT`."""

    venue: str
    symbol: str

    @classmethod
    def parse(cls, text: str) -> "Instrument":
        match = _INSTRUMENT.fullmatch(text.strip())
        if not match:
            raise InputError(
                f"{text!r} is not an instrument; write venue:SYMBOL, such as binance:BTC/USDT "
                "for spot or bybit:BTC/USDT:USDT for the perpetual"
            )
        venue = match[1].lower()
        return cls(venue, match[2] if venue in _NAMED_BY_USER else match[2].upper())

    @property
    def id(self) -> str:
        return f"{self.venue}:{self.symbol}"

    @property
    def market(self) -> Literal["spot", "perp"]:
        return "perp" if ":" in self.symbol else "spot"

    @property
    def base(self) -> str:
        return self.symbol.partition("/")[0]

    @property
    def quote(self) -> str:
        return self.symbol.partition("/")[2].partition(":")[0]


class Notice(Struct, frozen=True, tag=True):
    """Anything about an instrument that is rarer than a quote or a trade."""

    instrument: str


class Details(Notice, frozen=True):
    """The venue's rules for orders. None is a rule that it does not state."""

    tick_size: float | None = None
    lot_size: float | None = None
    min_size: float | None = None
    min_notional: float | None = None


class FeedStatus(Notice, frozen=True):
    """`down` lasts until the next good tick; `halted` until the venue is `open` again."""

    state: Literal["open", "down", "halted"]
    reason: str | None = None


class Depth(Notice, frozen=True):
    """The best levels of the book as (price, size), best first. Empty while it is out of step."""

    bids: list[tuple[float, float]]
    asks: list[tuple[float, float]]


class Funding(Notice, frozen=True):
    """The share of its value that a long position pays at `next_ns` and each `interval_s` after."""

    rate: float
    next_ns: int
    interval_s: float


class Rejected(Notice, frozen=True):
    """A tick that the connector dropped, to be counted."""

    cause: Literal["malformed", "not_a_market_trade", "duplicate"]


class Band(Struct, frozen=True, array_like=True, gc=False):
    """`size` of a pool's base token, whose price goes from `first` to `last` as it is taken.

    In between, 1 / √price is linear in the size taken, as on a constant-product curve.
    """

    size: float
    first: float
    last: float


class PoolState(Notice, frozen=True, gc=False):
    """A pool at the end of a block, sent before that block's quote. Prices are before the fee.

    `bids` and `asks` lead away from `price`, and hold only liquidity that has been seen.
    None is something that the source does not state.
    """

    price: float
    bids: list[Band]
    asks: list[Band]
    block: int | None = None
    # The share of its input that a swap pays to sell the base token, and to buy it.
    fees: tuple[float, float] | None = None
    symbols: tuple[str, str] | None = None
    # What one swap costs now, in the chain's own coin.
    swap_gas_cost: float | None = None


class Sink(Protocol):
    """Where connectors put ticks. Quotes and trades are plain calls, because they are many.

    `now_ns` is the receipt time. Frames that arrive together share it, and signals go out at
    `flush` or when time moves on.
    """

    def slot(self, instrument: str) -> int: ...

    def quote(
        self,
        slot: int,
        now_ns: int,
        bid: float,
        ask: float,
        bid_size: float,
        ask_size: float,
        venue_ms: int,
    ) -> None: ...

    def trade(
        self, slot: int, now_ns: int, price: float, size: float, side: int, venue_ms: int
    ) -> None: ...

    def notice(self, now_ns: int, notice: Notice) -> None: ...

    def flush(self) -> None: ...


# Columns of TickBatch.keys.
TIME_NS, SLOT, KIND, VENUE_MS = 0, 1, 2, 3


class TickBatch(Struct):
    """Recorded ticks in order of receipt, a row each.

    `numbers` holds (bid, ask, bid size, ask size) for a quote, (price, size, side) for a trade,
    a series' value, or a notice's index in `notices`.
    """

    keys: NDArray[np.int64]
    numbers: NDArray[np.float64]
    notices: list[Notice] = []
