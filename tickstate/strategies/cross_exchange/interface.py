"""The settings and the values of a `cross_exchange` strategy."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tickstate.strategies.base import Positive, StrategySettings, about

Action = Literal["none", "buy_a_sell_b", "sell_a_buy_b"]
# By side: 0, 1 and -1.
ACTIONS: tuple[Action, ...] = ("none", "sell_a_buy_b", "buy_a_sell_b")

_Delay = Annotated[float, Meta(ge=0, le=3600)]
_SPREAD, _EDGE = "Spread and band (bps)", "Edge (bps)"


class CrossExchangeSettings(StrategySettings, frozen=True):
    legs: Annotated[tuple[str, str], about("a and b; the spread is ln(a / b)")]
    tail_probability: Annotated[
        float,
        Meta(ge=1e-9, lt=0.5),
        about("Share of the time that the spread should lie outside the band, both sides together"),
    ] = 0.001
    size: Annotated[
        Positive | None, about("Coins traded on each leg; without it slippage is not known")
    ] = None
    hedge_latency_s: Annotated[_Delay, about("From a signal until both orders have filled")] = 0.1
    confirm_s: Annotated[
        _Delay, about("After one leg moves, the other must be quoted this much later to trigger")
    ] = 0.05
    basis_memory_s: Annotated[
        Annotated[float, Meta(ge=1, le=1e9)] | None,
        about("How long the basis remembers; if not set, 600 s or 120 samples if that is longer"),
    ] = None
    conversion: Annotated[
        str | None, about("The instrument that prices one leg's quote currency in the other's")
    ] = None

    def instruments(self) -> list[str]:
        return [*self.legs, self.conversion] if self.conversion else list(self.legs)

    def depth_instruments(self) -> list[str]:
        return list(self.legs) if self.size else []


class CrossExchangeValues(Struct):
    spread_bps: Annotated[float, about("ln(a / b) of the mids", chart=_SPREAD)]
    lower_bps: Annotated[float, about("Foot of the band it was judged against", chart=_SPREAD)]
    upper_bps: Annotated[float, about("Top of the band it was judged against", chart=_SPREAD)]
    basis_bps: Annotated[float, about("The standing spread", chart=_SPREAD)]
    buy_a_spread_bps: Annotated[float, about("The spread at a's ask and b's bid")]
    sell_a_spread_bps: Annotated[float, about("The spread at a's bid and b's ask")]
    half_life_s: Annotated[float, about("Time in which half of a deviation comes back")]
    hold_s: Annotated[float, about("Expected time from entry to exit")]
    edge_bps: Annotated[float, about("Expected convergence less every cost", chart=_EDGE)]
    peak_edge_bps: Annotated[float, about("Highest confirmed edge of the last 60 to 120 s")]
    convergence_bps: Annotated[float, about("Expected move of the spread to the exit", chart=_EDGE)]
    fees_bps: Annotated[float, about("The four taker fees of a round trip")]
    crossing_bps: Annotated[float, about("From mid to best price, on both legs, in and out")]
    slippage_bps: Annotated[float, about("Beyond the best prices at `size`, in and out")]
    latency_bps: Annotated[float, about("Expected loss while the orders are on their way")]
    funding_bps: Annotated[float, about("Expected funding over the hold; income is < 0")]
    allowance_bps: Annotated[float, about("Charged in place of the costs that are not known")]
    unknown_costs: Annotated[str | None, about("Names of the costs that are not known")]
    triggers: Annotated[int, about("Actions started", counter=True)]
    reduce: Annotated[Action | None, about("While halted, the trade that closes the position")]
    lower_entry_bps: Annotated[float | None, about("Buy a below this", live_only=True)] = None
    upper_entry_bps: Annotated[float | None, about("Sell a above this", live_only=True)] = None
    exit_bps: Annotated[float | None, about("Close at this spread", live_only=True)] = None
    holding: Annotated[
        Action | None, about("The trade to keep open; none once it is time to exit", live_only=True)
    ] = None
    action: Annotated[Action, about("The trade worth opening now", live_only=True)] = "none"
