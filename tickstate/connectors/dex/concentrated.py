"""Pools whose liquidity changes at ticks: walks the tick map as far as the sizes need."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from tickstate.connectors.dex.bands import LAST_TICK, Q96, Scale, root_price_at
from tickstate.connectors.dex.pool import Book, Pool
from tickstate.connectors.dex.rpc import Asking, Head, PoolError, signed, words
from tickstate.connectors.dex.settings import PoolSettings
from tickstate.ticks import Band

MILLIONTH = 1e-6
_WORD_BITS = 256
# Each step may cost a request. What lies beyond them counts as no liquidity.
_MOST_STEPS = 48
# Room for the fee, and for a position a little above its limit.
_SIZE_MARGIN = 1.25


class SwapEvent(NamedTuple):
    amount0: int
    amount1: int
    sqrt_price_x96: int
    liquidity: int
    tick: int

    @classmethod
    def decode(cls, data: str) -> "SwapEvent":
        return cls(*map(signed, words(data)[:5]))


class Slot(NamedTuple):
    sqrt_price_x96: int
    tick: int
    liquidity: int
    # Paid on token 0 going in, and on token 1.
    fees: tuple[float, float]


class ConcentratedPool(Pool):
    tick_spacing: int

    def __init__(self, settings: PoolSettings, sizes: Sequence[float]) -> None:
        super().__init__(settings, sizes)
        self._bitmaps: dict[int, int] = {}
        self._nets: dict[int, int] = {}

    @abstractmethod
    def read_slot(self, head: Head) -> Asking[Slot]: ...

    @abstractmethod
    def read_bitmap(self, head: Head, word: int) -> Asking[int]:
        """Which of 256 ticks, `tick_spacing` apart, bound a position."""

    @abstractmethod
    def read_net(self, head: Head, tick: int) -> Asking[int]:
        """The liquidity gained by crossing a tick upwards."""

    def forget(self) -> None:
        self._bitmaps.clear()
        self._nets.clear()

    def read_book(self, head: Head) -> Asking[Book]:
        slot = yield from self.read_slot(head)
        if not slot.sqrt_price_x96:
            raise PoolError("the pool has no price yet")
        scale = Scale(self.base.unit, self.quote.unit, self.base.place == 0)
        falling = yield from self._walk(head, slot, scale, is_rising=False)
        rising = yield from self._walk(head, slot, scale, is_rising=True)
        fees = slot.fees[self.base.place], slot.fees[self.quote.place]
        return Book(scale.price(slot.sqrt_price_x96 / Q96), *scale.sides(falling, rising), fees)

    def _walk(self, head: Head, slot: Slot, scale: Scale, is_rising: bool) -> Asking[list[Band]]:
        bands, wanted = [], _SIZE_MARGIN * max(self.sizes, default=0.0)
        root, tick, liquidity = slot.sqrt_price_x96 / Q96, slot.tick, slot.liquidity
        for _ in range(_MOST_STEPS):
            bound, is_position_end = yield from self._next_bound(head, tick, is_rising)
            bound_root = root_price_at(max(-LAST_TICK, min(bound, LAST_TICK)))
            if liquidity > 0 and (bound_root > root if is_rising else bound_root < root):
                bands.append(scale.band(liquidity, root, bound_root))
                wanted -= bands[-1].size
            if wanted <= 0.0 or abs(bound) >= LAST_TICK:
                break
            if is_position_end:
                if bound not in self._nets:
                    self._nets[bound] = yield from self.read_net(head, bound)
                liquidity += self._nets[bound] if is_rising else -self._nets[bound]
            root, tick = bound_root, bound if is_rising else bound - 1
        return bands

    def _next_bound(self, head: Head, tick: int, is_rising: bool) -> Asking[tuple[int, bool]]:
        """The nearest tick that bounds a position, or failing that the end of a bitmap word."""
        word, bit = divmod(tick // self.tick_spacing + is_rising, _WORD_BITS)
        if word not in self._bitmaps:
            self._bitmaps[word] = yield from self.read_bitmap(head, word)
        if is_rising:
            ahead = self._bitmaps[word] >> bit << bit
            found = (ahead & -ahead).bit_length() - 1 if ahead else _WORD_BITS - 1
        else:
            ahead = self._bitmaps[word] & ((2 << bit) - 1)
            found = ahead.bit_length() - 1 if ahead else 0
        return (word * _WORD_BITS + found) * self.tick_spacing, ahead != 0
