"""Liquidity on a constant-product curve, as bands of the base token."""

from typing import NamedTuple

from tickstate.ticks import Band

Q96 = 2**96
TICK_RATIO, LAST_TICK = 1.0001, 887_272


def root_price_at(tick: float) -> float:
    return float(TICK_RATIO ** (tick / 2))


class Scale(NamedTuple):
    """From a pool's own units, in which a price is raw token 1 for a raw token 0."""

    base_unit: int
    quote_unit: int
    is_base_first: bool = True

    def price(self, root: float) -> float:
        raw = root * root if self.is_base_first else 1.0 / (root * root)
        return raw * self.base_unit / self.quote_unit

    def band(self, liquidity: float, first_root: float, last_root: float) -> Band:
        """
        >>> Scale(1, 1).band(liquidity=100.0, first_root=1.0, last_root=0.5)
        Band(size=100.0, first=1.0, last=0.25)
        """
        raw = liquidity * abs(last_root - first_root)
        if self.is_base_first:
            raw /= first_root * last_root
        return Band(raw / self.base_unit, self.price(first_root), self.price(last_root))

    def sides(self, falling: list[Band], rising: list[Band]) -> tuple[list[Band], list[Band]]:
        """Bids and asks, from the bands met as the pool's own price falls and as it rises."""
        return (falling, rising) if self.is_base_first else (rising, falling)
