"""The settings and the values of a `pairs` strategy."""

from pathlib import Path
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct, structs

from tickstate.strategies.base import NonNegative, Positive, StrategySettings, about

Action = Literal["none", "buy_a_sell_b", "sell_a_buy_b"]
# By side: 0, 1 and -1.
ACTIONS: tuple[Action, ...] = ("none", "buy_a_sell_b", "sell_a_buy_b")

_Bars = Annotated[float, Meta(ge=1, le=1e9)]
_SPREAD = "Spread and entries (bps)"


class PairsSettings(StrategySettings, frozen=True):
    legs: Annotated[tuple[str, str], about("a and b; the spread is ln a - hedge_ratio · ln b")]
    bar_s: Annotated[
        float,
        Meta(ge=0.001, le=1e8),
        about("Prices are sampled once in this time; slower data, such as daily bars, as it comes"),
    ] = 60.0
    fit: Annotated[
        Literal["online", "once"], about("Track hedge ratio and level, or keep the warm-up's")
    ] = "online"
    warm_up_bars: Annotated[int, Meta(ge=20, le=10**9), about("Bars before the first trade")] = 250
    entry_zscore: Annotated[Positive, about("Open a trade this far from the level")] = 1.0
    exit_zscore: Annotated[NonNegative, about("Close it once it is back within this")] = 0.0
    level_half_life_bars: Annotated[_Bars, about("How long the online level remembers")] = 5.0
    hedge_half_life_bars: Annotated[
        Annotated[float, Meta(ge=10, le=1e9)],
        about("How long the online hedge ratio, the deviation and the long-run line remember"),
    ] = 250.0
    halt_on_break: Annotated[bool, about("Halt until `resume` if the relationship breaks")] = True
    break_zscore: Annotated[
        Positive, about("Three bars this many deviations from the long-run line are a break")
    ] = 6.0
    allocation: Annotated[
        float, Meta(ge=0, le=1), about("Share of capital in each trade, without an allocator")
    ] = 0.5
    allocator: Annotated[
        str | None,
        about('The file that `tickstate pairs` trained, or "new" to learn from nothing'),
    ] = None

    def __post_init__(self) -> None:
        if not self.exit_zscore < self.entry_zscore < self.break_zscore:
            raise ValueError("entry_zscore must be above exit_zscore and below break_zscore")

    def instruments(self) -> list[str]:
        return list(self.legs)

    def within(self, folder: Path) -> Self:
        if not self.allocator or self.allocator.lower() == "new":
            return self
        return structs.replace(self, allocator=str(folder / Path(self.allocator).expanduser()))

    def subject(self) -> list[str]:
        return [f"fitted {self.fit}", f"on bars of {self.bar_s:g} s"]


class PairsValues(Struct):
    zscore: Annotated[float, about("The spread less its level, in deviations", chart="Z-score")]
    spread: Annotated[float, about("ln a - hedge_ratio · ln b, at the last bar")]
    level: Annotated[float, about("Where the spread is expected to return to")]
    deviation_bps: Annotated[float, about("The spread less its level", chart=_SPREAD)]
    lower_bps: Annotated[float, about("Buy a at a deviation below this", chart=_SPREAD)]
    upper_bps: Annotated[float, about("Sell a at a deviation above this", chart=_SPREAD)]
    hedge_ratio: Annotated[float, about("Value of b against each unit of a's", chart="Hedge ratio")]
    half_life_bars: Annotated[float, about("Of the return to the long-run line; null if unproven")]
    break_score: Annotated[
        float, about("Evidence that it no longer returns; 1 halts", chart="Break")
    ]
    bars: Annotated[int, about("Bars sampled", counter=True)]
    triggers: Annotated[int, about("Trades opened", counter=True)]
    reduce: Annotated[Action | None, about("After a break, the trade that closes the position")]
    allocation: Annotated[
        float | None, about("Share of capital in the trade", live_only=True, chart="Allocation")
    ] = None
    units_a: Annotated[
        float | None, about("Units of a to hold per unit of capital; short is < 0", live_only=True)
    ] = None
    units_b: Annotated[float | None, about("Likewise of b", live_only=True)] = None
    holding: Annotated[
        Action | None, about("The trade to keep open; none once it is time to exit", live_only=True)
    ] = None
    action: Annotated[Action, about("The trade worth opening now", live_only=True)] = "none"
