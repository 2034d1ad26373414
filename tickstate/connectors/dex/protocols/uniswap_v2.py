"""Uniswap v2: one constant-product curve."""

import math

from tickstate.connectors.dex.bands import Scale
from tickstate.connectors.dex.pool import Book, Pool, find_two_tokens
from tickstate.connectors.dex.rpc import Asking, Head, Log, PoolError, call, read, words

GET_RESERVES = "0902f1ac"
SWAP = "0xd78ad95fa46c994b6551d0da85fc275fe613ce37657fb8d5e3d130840159d822"
_FEE = 0.003
# The curve has no end; the bands stop where the price has moved a hundredfold.
_ROOT_REACH = 10.0


class UniswapV2(Pool):
    protocol = "uniswap_v2"

    def find_tokens(self, head: Head) -> Asking[list[int]]:
        yield from read(call(head, self.address, GET_RESERVES))
        return (yield from find_two_tokens(head, self.address))

    def take(self, log: Log) -> dict[int, int] | None:
        if log.topics[:1] != [SWAP]:
            return None
        in0, in1, out0, out1 = words(log.data)
        return {0: in0 - out0, 1: in1 - out1}

    def read_book(self, head: Head) -> Asking[Book]:
        [[reserve0, reserve1, _]] = yield from read(call(head, self.address, GET_RESERVES))
        if not reserve0 or not reserve1:
            raise PoolError("the pool is empty")
        scale = Scale(self.base.unit, self.quote.unit, self.base.place == 0)
        root, liquidity = math.sqrt(reserve1 / reserve0), math.sqrt(reserve0 * reserve1)
        falling = scale.band(liquidity, root, root / _ROOT_REACH)
        rising = scale.band(liquidity, root, root * _ROOT_REACH)
        return Book(scale.price(root), *scale.sides([falling], [rising]), (_FEE, _FEE))
