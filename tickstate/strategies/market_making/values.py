"""What the signal carries."""

from typing import Annotated

from msgspec import Struct

from tickstate.strategies.base import about

Levels = list[tuple[float, float]]
_PRICES, _WIDTH = "Quotes", "Half spread and its parts (bps)"


class MarketMakingValues(Struct):
    fair: Annotated[float, about("The mid expected after `horizon_s`", chart=_PRICES)]
    bid: Annotated[float, about("Price to bid; null at the limit", live_only=True, chart=_PRICES)]
    ask: Annotated[float, about("Price to ask; null at the limit", live_only=True, chart=_PRICES)]
    bid_size: Annotated[float, about("Size to bid", live_only=True)]
    ask_size: Annotated[float, about("Size to offer", live_only=True)]
    half_spread_bps: Annotated[
        float, about("The sum of the five parts, before skew and rounding", chart=_WIDTH)
    ]
    volatility_bps: Annotated[float, about("Part for the risk of holding a fill", chart=_WIDTH)]
    liquidity_bps: Annotated[float, about("Part that takers' reach allows", chart=_WIDTH)]
    adverse_selection_bps: Annotated[float, about("Part lost to informed takers", chart=_WIDTH)]
    uncertainty_bps: Annotated[float, about("Part for the error of `fair`", chart=_WIDTH)]
    fee_bps: Annotated[float, about("Part for the maker fee", chart=_WIDTH)]
    skew_bps: Annotated[
        float, about("Shift for inventory, informed flow and the basis's trend", chart="Skew (bps)")
    ]
    inventory: Annotated[
        float, about("Position summed over the venues; null until sent", chart="Inventory")
    ]
    order_size: Annotated[float, about("Size of a whole quote")]
    max_inventory: Annotated[float, about("The position limit in force")]
    fair_low: Annotated[float, about("Lower end of the fair price's 95% interval")]
    fair_high: Annotated[float, about("Upper end of the fair price's 95% interval")]
    basis_bps: Annotated[
        float, about("Standing log premium over the leaders", chart="Basis to the leader (bps)")
    ]
    sigma_bps: Annotated[float, about("Volatility per root second that the quotes use")]
    fill_rate_per_s: Annotated[float, about("A: market orders a second on each side")]
    fill_decay_per_bps: Annotated[float, about("k: how fast fills thin out with distance")]
    markout_bps: Annotated[float, about("Gain of the bot's fills after `horizon_s`, before fees")]
    missing: Annotated[str | None, about("Inputs not seen, for which a prior stands in")]
    bids: Annotated[Levels | None, about("Each level's price and size, best first", live_only=True)]
    asks: Annotated[Levels | None, about("Each level's price and size, best first", live_only=True)]
