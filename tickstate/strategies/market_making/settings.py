"""What a user sets."""

from typing import Annotated, Literal

from msgspec import Meta

from tickstate.strategies.base import StrategySettings, about

_Size = Annotated[float, Meta(ge=1e-18, le=1e18)]


class MarketMakingSettings(StrategySettings, frozen=True):
    instrument: Annotated[str, about("Where the quotes go")]
    leader: Annotated[
        str | Annotated[list[str], Meta(max_length=32)] | None,
        about("A market that moves first, or a list of them of which one must be fresh"),
    ] = None
    order_size: Annotated[
        _Size | None,
        about("Size of a quote; by default a tenth of `max_inventory`, or 100 dollars' worth"),
    ] = None
    max_inventory: Annotated[
        _Size | None, about("Largest position, long or short; by default ten orders")
    ] = None
    levels: Annotated[int, Meta(ge=1, le=100), about("Quotes on each side")] = 1
    model: Annotated[
        Literal["glft", "avellaneda_stoikov"], about("Which formula prices the inventory risk")
    ] = "glft"
    risk_aversion: Annotated[
        float, Meta(ge=1e-6, le=100), about("The formulas' γ, per basis point of one order")
    ] = 0.1
    horizon_s: Annotated[
        float, Meta(ge=0.1, le=86_400), about("How far ahead the fair price and markouts look")
    ] = 5.0
    min_edge_bps: Annotated[
        float,
        Meta(ge=-1000, le=1000),
        about("Least gain of a quote over fair, after its fee; below 0 it may pay to unwind"),
    ] = 0.0
    max_basis_bps: Annotated[
        float,
        Meta(gt=0, le=1e6),
        about("Halt when the instrument or a leader is this much dearer than the other"),
    ] = 5000.0
    inventory_stale_after_s: Annotated[
        float, Meta(gt=0, le=1e8), about("How long a position that the bot sent is believed")
    ] = 60.0

    def leaders(self) -> list[str]:
        return [self.leader] if isinstance(self.leader, str) else self.leader or []

    def instruments(self) -> list[str]:
        return [self.instrument, *self.leaders()]

    def optional_instruments(self) -> list[str]:
        return self.leaders() if len(self.leaders()) > 1 else []
