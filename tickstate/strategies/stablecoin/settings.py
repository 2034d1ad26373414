"""The `stablecoin` table, and the signal's values."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tickstate.strategies.base import NonNegative, Positive, StrategySettings, about
from tickstate.ticks import Instrument

Action = Literal["none", "buy", "sell"]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]


class StablecoinSettings(StrategySettings, frozen=True):
    instrument: Annotated[str, about("The pool or exchange pair to trade")]
    references: Annotated[
        list[str],
        about(
            "Other markets that the guard watches. One priced in USD names the coin that broke; "
            "the first of the same pair is the second leg of each trade"
        ),
    ] = []  # noqa: RUF012
    size: Annotated[Positive, about("One trade, in the base coin")] = 100_000.0
    max_position: Annotated[
        Positive | None, about("Entries stop here, long or short; one `size` if not set")
    ] = None
    peg: Annotated[Positive, about("The price at par")] = 1.0
    deviations: Annotated[
        NonNegative, about("The threshold lies this many standard deviations beyond the costs")
    ] = 1.0
    half_life_s: Annotated[Seconds, about("Memory of the gap's level and spread")] = 3 * 86_400.0
    confirm_s: Annotated[Seconds, about("A gap must last this long before it is taken")] = 10.0
    settle_s: Annotated[
        Seconds, about("A gap that has grown twice within this time is still widening")
    ] = 180.0
    slippage_bps: Annotated[
        NonNegative, about("What a minimum output gives up, and at most half of an entry's edge")
    ] = 1.0
    depeg_bps: Annotated[
        Positive, about("Distance from par that halts; in a pool, at least 1.5 times its fee")
    ] = 15.0
    resume_after_s: Annotated[
        Seconds, about("Time back within `depeg_bps` of par that lifts a halt")
    ] = 6 * 3600.0
    gas_cost: Annotated[
        NonNegative, about("Gas for one swap in the quote coin, where no node gives a gas price")
    ] = 1.0
    gas_coin: Annotated[
        str | None, about("A market that prices the chain's own coin, such as binance:ETH/USDT")
    ] = None
    gas_coin_price: Annotated[
        NonNegative, about("That price while `gas_coin` is not set or stale; high on purpose")
    ] = 5000.0

    @property
    def position_limit(self) -> float:
        return self.max_position or self.size

    def instruments(self) -> list[str]:
        return [self.instrument, *self.references, *([self.gas_coin] if self.gas_coin else [])]

    def optional_instruments(self) -> list[str]:
        return [name for name in self.instruments()[1:] if name != self.hedge()]

    def subject_instruments(self) -> list[str]:
        """A depeg and a position outlast a change of references."""
        return [self.instrument]

    def hedge(self) -> str | None:
        """The reference that is the second leg. A pool's pair is checked once it is known."""
        own = Instrument.parse(self.instrument)
        for name in self.references:
            other = Instrument.parse(name)
            if own.venue != "pool" and other.venue != "pool":
                is_same_pair = (own.base, own.quote) == (other.base, other.quote)
            else:
                is_same_pair = "USD" not in (own.quote, other.quote) and other.venue != "series"
            if is_same_pair:
                return name
        return None


_GAP, _PRICES = "Gap and threshold (bps)", "Prices at size"


class StablecoinValues(Struct, kw_only=True):
    price: Annotated[float, about("The mid, before the fee", chart=_PRICES)]
    buy_price: Annotated[float, about("Cost of buying, after fee and impact", chart=_PRICES)]
    sell_price: Annotated[float, about("Yield of selling, after fee and impact", chart=_PRICES)]
    priced_size: Annotated[float, about("The size that these are for; less in a thin market")]
    gap_bps: Annotated[float, about("The price against par, or against the second leg")]
    level_bps: Annotated[float, about("Where the gap usually sits")]
    sd_bps: Annotated[float, about("The gap's standard deviation around that level")]
    deviation_bps: Annotated[float, about("The gap less its level", chart=_GAP)]
    threshold_bps: Annotated[float, about("Deviation, either way, that is taken", chart=_GAP)]
    cost_bps: Annotated[float, about("Fees, impact and gas of every leg, in and out")]
    gas_bps: Annotated[float, about("The part of the cost that is gas")]
    edge_bps: Annotated[
        float, about("What a return to the level pays after costs", live_only=True, chart=_GAP)
    ]
    peak_edge_bps: Annotated[float, about("The largest edge of the last 5 to 10 minutes")]
    exit_price: Annotated[
        float, about("The mid at which to close: the level when the position opened")
    ]
    position: Annotated[float, about("As the bot has reported it, in the base coin; else null")]
    max_position: Annotated[float, about("The position limit in force")]
    block: Annotated[int | None, about("The block at whose end this was computed")]
    triggers: Annotated[int, about("Entries signalled", counter=True)]
    depeg: Annotated[int, about("1 while the depeg guard halts the signal")]
    broken_coin: Annotated[str | None, about("The coin that left the dollar, if that is known")]
    hedge: Annotated[str | None, about("Where the opposite trade of the same size goes")]
    blocked_by: Annotated[
        str | None, about("What keeps a gap beyond the threshold from being taken", live_only=True)
    ] = None
    action: Annotated[Action, about("What to do with the base coin now", live_only=True)] = "none"
    intent: Annotated[
        Literal["enter", "exit"] | None, about("Whether that opens or closes", live_only=True)
    ] = None
    size: Annotated[float | None, about("How much of the base coin", live_only=True)] = None
    amount_in: Annotated[float | None, about("What the swap pays in", live_only=True)] = None
    min_output: Annotated[float | None, about("The least to accept for it", live_only=True)] = None
    reduce: Annotated[Action, about("During a depeg, what shrinks the position")] = "none"
    reduce_size: Annotated[float | None, about("How much the market can take now")] = None
    reduce_amount_in: Annotated[float | None, about("What that swap pays in")] = None
    reduce_min_output: Annotated[float | None, about("The least to accept for it")] = None
    exposed: Annotated[int, about("1 if in a depeg the position is in the coin that fell")] = 0
