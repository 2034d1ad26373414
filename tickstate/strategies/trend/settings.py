"""The `trend` table, and the signal's values."""

from typing import Annotated

from msgspec import Meta, Struct

from tickstate.strategies.base import NonNegative, StrategySettings, about

_Span = Annotated[int, Meta(ge=1, le=1_000_000)]
_AVERAGES, _SLOPE = "Price and its averages", "Slope (bps a bar)"


class TrendSettings(StrategySettings, frozen=True):
    instrument: Annotated[str | None, about("What to follow, unless there is a `basket`")] = None
    basket: Annotated[
        list[str],
        Meta(max_length=2000),
        about("Instruments to follow as one index of equal weights; half of them must be fresh"),
    ] = []  # noqa: RUF012
    bar_s: Annotated[
        float, Meta(ge=0.001, le=1e8), about("Length of a bar; one without ticks is not counted")
    ] = 86_400.0
    fast_bars: Annotated[_Span, about("Span of the fast exponential average")] = 50
    slow_bars: Annotated[_Span, about("Span of the slow one, and the bars needed to go live")] = 200
    min_zscore: Annotated[
        NonNegative, about("Stay flat until the slope is this many standard errors from zero")
    ] = 0.0
    allow_short: Annotated[bool, about("Be short in a falling trend, in place of flat")] = False

    def __post_init__(self) -> None:
        if bool(self.instrument) == bool(self.basket):
            raise ValueError("give either an instrument or a basket")
        if self.fast_bars >= self.slow_bars:
            raise ValueError("fast_bars must be less than slow_bars")

    def instruments(self) -> list[str]:
        return [self.instrument] if self.instrument else self.basket

    def optional_instruments(self) -> list[str]:
        return self.basket if len(self.basket) > 1 else []

    def subject(self) -> list[str]:
        return [f"over {self.fast_bars} and {self.slow_bars} bars of {self.bar_s:g} s"]


class TrendValues(Struct, kw_only=True):
    close: Annotated[
        float, about("The last bar's close; a basket's index starts at 100", chart=_AVERAGES)
    ]
    fast: Annotated[float, about("The fast average, taken of logarithms", chart=_AVERAGES)]
    slow: Annotated[float, about("The slow average", chart=_AVERAGES)]
    slope_bps: Annotated[float, about("The rise per bar that their gap implies", chart=_SLOPE)]
    slope_sd_bps: Annotated[float, about("Standard error of the slope", chart=_SLOPE)]
    zscore: Annotated[float, about("The slope in standard errors")]
    bars: Annotated[int, about("Bars closed", counter=True)]
    position: Annotated[
        int | None,
        about("What to hold: 1 long, 0 flat, -1 short", live_only=True, chart="Position"),
    ] = None
