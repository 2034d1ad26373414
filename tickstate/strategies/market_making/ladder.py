"""One side's quotes, fitted to the venue's rules and held until they are worth moving."""

import functools
import math
from typing import Final

import numpy as np

from tickstate.compiled import State, Transient, Vector, compiled, state
from tickstate.strategies.feed import Feed
from tickstate.strategies.market_making.values import Levels

# A quote moves when its target has, by this share of the half spread.
_MATERIAL_SHARE = 0.05
# Takes up the binary error of decimal steps.
_NUDGE = 1e-6
_FINEST_STEP = 1e-8


@state
class Ladder(State):
    """`sign` is 1 for bids and -1 for asks, so that a higher signed price is always keener."""

    _feed: Final[Feed]
    _sign: Final[float]
    _prices: Transient[Vector]
    _sizes: Transient[Vector]
    _count: Transient[int]
    _target: Transient[float] = math.nan

    def __init__(self, feed: Feed, sign: float, levels: int) -> None:
        self._feed, self._sign = feed, sign
        self._prices = self._sizes = np.zeros(levels)

    @compiled
    def follow(
        self,
        fair: float,
        distance: float,
        least_distance: float,
        half_spread: float,
        lean: float,
        size: float,
        room: float,
        must_place: bool,
    ) -> bool:
        """Distances are shares of `fair`. Gives whether the quotes have changed."""
        feed, sign, tick = self._feed, self._sign, self._feed.tick_size
        opposite = (feed.ask if sign > 0.0 else feed.bid) if feed.quotes else feed.price
        step = tick or max(abs(opposite - feed.price), _FINEST_STEP * fair)
        passive, profitable = sign * opposite - step, (sign - least_distance) * fair
        target = min((sign - distance) * fair, passive, profitable)
        is_near = abs(target - self._target) < _MATERIAL_SHARE * half_spread * fair
        held_limit = min(passive + 0.5 * step, profitable + _NUDGE * step)
        is_safe = not self._count or sign * self._prices[0] <= held_limit
        if is_near and is_safe and not must_place:
            return False

        self._target, count, has_changed = target, 0, False
        spacing = max(max(lean, 0.5 * half_spread) * fair, tick * (1.0 + _NUDGE))
        for level in range(len(self._prices)):
            price = sign * round_down(target - level * spacing, tick)
            if not price > 0.0:
                break
            least = least_size(feed, price)
            level_size = round_down(min(max(size, least), room), feed.lot_size)
            if level_size < max(least * (1.0 - 1e-12), _NUDGE * size):
                break
            has_changed |= price != self._prices[level] or level_size != self._sizes[level]
            self._prices[level], self._sizes[level] = price, level_size
            room -= level_size
            count += 1
        has_changed |= count != self._count
        self._count = count
        return has_changed

    def levels(self) -> Levels:
        price, size = self._prices.item, self._sizes.item
        return [(decimal(price(i)), decimal(size(i))) for i in range(self._count)]


@compiled
def round_down(value: float, step: float) -> float:
    return float(np.floor(value / step + _NUDGE)) * step if step else value


@compiled
def least_size(feed: Feed, price: float) -> float:
    """The smallest order that the venue takes."""
    least = max(feed.min_size, feed.lot_size, feed.min_notional / price * (1.0 + 1e-13))
    return -round_down(-least, feed.lot_size)


@functools.lru_cache(256)
def decimal(value: float) -> float:
    """Without the binary dust that multiplying by a step leaves, which venues refuse."""
    return float(f"{value:.14g}")
