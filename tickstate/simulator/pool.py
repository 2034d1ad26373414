"""The contracts behind the scripted node: a Uniswap v3 pool with one position over all prices."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

POOL_ADDRESS = "0x" + "ab" * 20
_SWAP_TOPIC = "0xc42079f94a6350d7e6235f29174924f928cc2ac818eb64fed8004e115fbcca67"


def pack(*numbers: int) -> str:
    return "0x" + b"".join(number.to_bytes(32, signed=True) for number in numbers).hex()


@dataclass(frozen=True)
class SimulatedPool:
    """`price` is in whole tokens. The tokens' addresses are 1, 2 and so on."""

    price: float = 1.0
    liquidity: int = 5 * 10**16
    fee_millionths: int = 100
    tokens: tuple[tuple[str, int], ...] = (("USDC", 6), ("USDT", 6))

    def swapped_to(self, price: float) -> tuple[Self, dict[str, Any]]:
        """The pool after a swap that ends at `price`, and that swap's topics and data."""
        after = dataclasses.replace(self, price=price)
        amount0 = round(self.liquidity * (1 / after._root - 1 / self._root))
        amount1 = round(self.liquidity * (after._root - self._root))
        data = pack(amount0, amount1, round(after._root * 2**96), self.liquidity, after._tick)
        return after, {"topics": [_SWAP_TOPIC, pack(0), pack(0)], "data": data}

    def call(self, address: str, data: str) -> str | None:
        """None is a revert."""
        selector = data[2:10]
        if address == POOL_ADDRESS:
            arguments = [int(data[at : at + 64], 16) for at in range(10, len(data), 64)]
            numbers = self.view(selector, arguments)
            return pack(*numbers) if numbers else None
        if not 1 <= int(address, 16) <= len(self.tokens):
            return "0x"
        symbol, decimals = self.tokens[int(address, 16) - 1]
        name = pack(32, len(symbol.encode())) + symbol.encode().ljust(32, b"\0").hex()
        return {"313ce567": pack(decimals), "95d89b41": name}.get(selector)

    def view(self, selector: str, arguments: list[int]) -> list[int] | None:
        return {
            "0dfe1681": [1],  # token0
            "d21220a7": [2],  # token1
            "d0c93a7c": [1],  # tickSpacing
            "ddca3f43": [self.fee_millionths],
            "1a686502": [self.liquidity],
            "3850c7bd": [round(self._root * 2**96), self._tick, 0, 1, 1, 0, 1],  # slot0
            "5339c296": [0],  # tickBitmap
        }.get(selector)

    @property
    def _root(self) -> float:
        return math.sqrt(self.price * 10 ** (self.tokens[1][1] - self.tokens[0][1]))

    @property
    def _tick(self) -> int:
        return math.floor(2 * math.log(self._root, 1.0001))
