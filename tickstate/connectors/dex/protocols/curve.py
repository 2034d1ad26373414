"""Curve stableswap. Its logs hold no price, so the pool is asked what swaps would give."""

import math
from collections.abc import Iterable, Sequence

from tickstate.connectors.dex.pool import Book, Pool, Token
from tickstate.connectors.dex.rpc import (
    Asking,
    Head,
    Log,
    PoolError,
    RpcError,
    call,
    read_words,
    words,
)
from tickstate.ticks import Band

COINS, OLD_COINS, GET_DY = "c6610657", "23746eb8", "5e0d443f"
TOKEN_EXCHANGE = "0x8b3e96f2b889fa771c53c981b40daf005f63f637f1869f707052d15a3dd97140"
_MOST_COINS = 8
# Whole tokens: rounding at six decimals is then 0.001 bp.
_PROBE = 10.0
# Pieces of a size that are priced, the last so that a purchase is covered after its fee.
_SHARES = (0.25, 0.5, 1.0, 1.25)


class Curve(Pool):
    protocol = "curve"
    # Amplification ramps with time, and some coins have a rate oracle.
    changes_silently = True

    def find_tokens(self, head: Head) -> Asking[list[int]]:
        for selector in (COINS, OLD_COINS):
            coins: list[int] = []
            try:
                while len(coins) < _MOST_COINS:
                    coins += yield from read_words(call(head, self.address, selector, len(coins)))
            except RpcError as error:
                # The list ends in a revert.
                if not error.is_from_contract:
                    raise
            if len(coins) >= 2:
                return coins
        raise RpcError("no such contract lists two coins")

    def take(self, log: Log) -> dict[int, int] | None:
        if log.topics[:1] != [TOKEN_EXCHANGE]:
            return None
        sold_place, sold, bought_place, bought = words(log.data)
        return {sold_place: sold, bought_place: -bought}

    def read_book(self, head: Head) -> Asking[Book]:
        larger = {size * share for size in self.sizes for share in _SHARES}
        sizes = [_PROBE, *sorted(size for size in larger if size > 2 * _PROBE)]
        proceeds = yield from self._outputs(head, self.base, self.quote, sizes)
        if not proceeds[0]:
            raise PoolError("the pool is empty")
        # What selling gives is about what buying the same size takes.
        costs = [size * proceeds[0] / _PROBE for size in sizes]
        bought = yield from self._outputs(head, self.quote, self.base, costs)
        if not bought[0]:
            raise PoolError("the pool is empty")
        bid, ask = proceeds[0] / _PROBE, costs[0] / bought[0]
        kept = min(math.sqrt(bid / ask), 1.0)
        bids = _steps((size * kept, out) for size, out in zip(sizes, proceeds, strict=True))
        asks = _steps((out, cost * kept) for cost, out in zip(costs, bought, strict=True))
        return Book(math.sqrt(bid * ask), bids, asks, (1.0 - kept, 1.0 - kept))

    def _outputs(
        self, head: Head, sold: Token, bought: Token, amounts: Sequence[float]
    ) -> Asking[list[float]]:
        calls = (
            call(head, self.address, GET_DY, sold.place, bought.place, round(amount * sold.unit))
            for amount in amounts
        )
        return [raw / bought.unit for raw in (yield from read_words(*calls))]


def _steps(totals: Iterable[tuple[float, float]]) -> list[Band]:
    """Flat bands between (base, quote) totals: a chord never promises more than the curve."""
    bands, base_before, quote_before = [], 0.0, 0.0
    for base, quote in totals:
        if base <= base_before or quote <= quote_before:
            break
        price = (quote - quote_before) / (base - base_before)
        bands.append(Band(base - base_before, price, price))
        base_before, quote_before = base, quote
    return bands
