"""What the settings say about an instrument."""

from typing import Annotated

from msgspec import Meta, Struct

from tickstate.strategies.base import Positive, about

FeeBps = Annotated[float, Meta(ge=-100, le=1000)]


class Fees(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    maker_fee_bps: Annotated[FeeBps | None, about("Fee of a resting order; a rebate is < 0")] = None
    taker_fee_bps: Annotated[FeeBps | None, about("Fee of an order that crosses")] = None


class Terms(Fees, frozen=True, kw_only=True):
    stale_after_s: Annotated[Positive | None, about("Silence allowed; learned if not set")] = None
    late_after_s: Annotated[Positive | None, about("Lag allowed; 1.5, or 30 for a pool")] = None
    multiplier: Annotated[Positive | None, about("Coins in one unit: 1000 for 1000PEPE")] = None
    tick_size: Annotated[Positive | None, about("Price step, in place of the venue's")] = None
    lot_size: Annotated[Positive | None, about("Size step, in place of the venue's")] = None
    min_size: Annotated[Positive | None, about("Least size, in place of the venue's")] = None
    min_notional: Annotated[Positive | None, about("Least value, in place of the venue's")] = None
