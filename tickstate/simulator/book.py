"""The book behind a simulated quote."""

from decimal import Decimal

from tickstate.simulator.market import Quote

# Sizes by price, for bids and for asks.
Sides = tuple[dict[float, float], dict[float, float]]
LEVELS = 50


class SimulatedBook:
    """Its levels follow from the quote, so it costs nothing while nobody asks for them."""

    def __init__(self, quote: Quote | None = None, changes: int = 1000) -> None:
        self.quote, self.changes = quote, changes
        self.sent_ms = self.funding_sent_ms = 0
        # A fault: snapshots show this old copy.
        self.frozen: SimulatedBook | None = None
        self._before: Quote | None = None

    def move(self, quote: Quote) -> None:
        self._before, self.quote, self.changes = self.quote, quote, self.changes + 1

    def levels(self) -> Sides:
        return _levels(self.quote)

    def last_change(self) -> Sides:
        """What the last move changed, with 0 for a level that went."""
        bids, asks = (
            {p: now.get(p, 0.0) for p in before | now if before.get(p) != now.get(p)}
            for before, now in zip(_levels(self._before), self.levels(), strict=True)
        )
        return bids, asks


def _levels(quote: Quote | None) -> Sides:
    if quote is None:
        return {}, {}
    tick, lot = quote.product.tick_size, quote.product.lot_size

    def side(best: float, best_size: float, step: int) -> dict[float, float]:
        first = round(best / tick)
        behind = (n for n in range(first + step, first + step * LEVELS, step) if n > 0)
        return {first * tick: best_size} | {n * tick: lot * (200 + 50 * (n % 7)) for n in behind}

    return side(quote.bid, quote.bid_size, -1), side(quote.ask, quote.ask_size, 1)


def decimal_text(value: float) -> str:
    """A number as venues write it: a plain decimal in a string."""
    return format(Decimal(f"{value:.12g}"), "f")


def levels_as_text(side: dict[float, float]) -> list[list[str]]:
    return [[decimal_text(price), decimal_text(size)] for price, size in side.items()]
