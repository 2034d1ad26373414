"""Uniswap v3, and PancakeSwap v3, which differs only in its Swap event."""

from tickstate.connectors.dex.concentrated import MILLIONTH, ConcentratedPool, Slot, SwapEvent
from tickstate.connectors.dex.pool import find_two_tokens
from tickstate.connectors.dex.rpc import Asking, Head, Log, call, read, read_words, signed

FEE, TICK_SPACING, SLOT0, LIQUIDITY = "ddca3f43", "d0c93a7c", "3850c7bd", "1a686502"
TICK_BITMAP, TICKS = "5339c296", "f30dba93"
SWAP = "0xc42079f94a6350d7e6235f29174924f928cc2ac818eb64fed8004e115fbcca67"
PANCAKE_SWAP = "0x19b47279256b2a23a1665c810c8d55a1758940ee09377d4f8d26497a3577dc83"


class UniswapV3(ConcentratedPool):
    protocol = "uniswap_v3"

    def find_tokens(self, head: Head) -> Asking[list[int]]:
        [self.tick_spacing] = yield from read_words(call(head, self.address, TICK_SPACING))
        return (yield from find_two_tokens(head, self.address))

    def take(self, log: Log) -> dict[int, int] | None:
        if log.topics[:1] not in ([SWAP], [PANCAKE_SWAP]):
            self.forget()
            return None
        swap = SwapEvent.decode(log.data)
        return {0: swap.amount0, 1: swap.amount1}

    def read_slot(self, head: Head) -> Asking[Slot]:
        calls = (call(head, self.address, selector) for selector in (SLOT0, LIQUIDITY, FEE))
        [[sqrt_price_x96, tick, *_], [liquidity], [fee]] = yield from read(*calls)
        return Slot(sqrt_price_x96, signed(tick), liquidity, (fee * MILLIONTH, fee * MILLIONTH))

    def read_bitmap(self, head: Head, word: int) -> Asking[int]:
        [bitmap] = yield from read_words(call(head, self.address, TICK_BITMAP, word))
        return bitmap

    def read_net(self, head: Head, tick: int) -> Asking[int]:
        [[_, net, *_]] = yield from read(call(head, self.address, TICKS, tick))
        return signed(net)


class PancakeSwapV3(UniswapV3):
    protocol = "pancakeswap_v3"
