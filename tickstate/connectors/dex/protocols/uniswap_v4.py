"""Uniswap v4: every pool lives in one PoolManager, and is read from that contract's storage."""

import contextlib
from collections.abc import Sequence
from typing import Any

from tickstate.connectors.dex.concentrated import MILLIONTH, ConcentratedPool, Slot, SwapEvent
from tickstate.connectors.dex.rpc import (
    Asking,
    Head,
    Log,
    PoolError,
    Request,
    RpcError,
    call,
    encode,
    get_logs,
    read,
    read_words,
    signed,
    words,
)
from tickstate.connectors.dex.settings import PoolSettings, hex_text
from tickstate.errors import SettingsError, needs_extra

EXTSLOAD, POOL_KEYS = "1e2eaeaf", "86b6be7d"
SWAP = "0x40e9cecb9f5f1f1c5b9c97dec2917b7ee92e57ba5563708daca94dd84ad7112f"
INITIALIZE = "0xdd466e674ea557f56295e2d0218a125ea4b4f0f6f3307b95f85e6110838d6438"
# The manager's mapping of pools, and the fields of one pool after its first.
_POOLS_SLOT, _LIQUIDITY, _TICKS, _BITMAPS = 6, 3, 4, 5
_DYNAMIC_FEE = 0x800000
# Bits of a hook's address that let it change the amounts of a swap.
_HOOK_TAKES_A_SHARE = 0b1100
# The PositionManager keys pools by the first 25 bytes of their id.
_DROPPED_ID_BITS = 56


class UniswapV4(ConcentratedPool):
    protocol = "uniswap_v4"

    def __init__(self, settings: PoolSettings, sizes: Sequence[float]) -> None:
        super().__init__(settings, sizes)
        self._manager, self._id = hex_text(settings.pool_manager), int(self.address, 16)
        self._slot = _keccak(self._id, _POOLS_SLOT)
        self._last_swap_fee = 0

    def log_filter(self) -> dict[str, Any]:
        return {"address": self._manager, "topics": [None, self.address]}

    def find_tokens(self, head: Head) -> Asking[list[int]]:
        if not (yield from read_words(self._load(head, self._slot)))[0]:
            raise PoolError(f"the PoolManager at {self._manager} has no pool with this id")
        token0, token1, fee, self.tick_spacing, hooks = yield from self._find_key(head)
        if hooks & _HOOK_TAKES_A_SHARE:
            raise PoolError("the pool's hook can change what a swap pays, so it cannot be priced")
        self.changes_silently = fee == _DYNAMIC_FEE
        return [token0, token1]

    def _find_key(self, head: Head) -> Asking[list[int]]:
        """The id is a hash of the key, which is kept only in a log and by the PositionManager."""
        short_id = self._id >> _DROPPED_ID_BITS << _DROPPED_ID_BITS
        with contextlib.suppress(RpcError):
            manager = hex_text(self.settings.position_manager)
            [key] = yield from read(call(head, manager, POOL_KEYS, short_id))
            if _keccak(*key) == self._id:
                return key
        created = {"address": self._manager, "topics": [INITIALIZE, self.address]}
        try:
            logs = yield from get_logs(created, fromBlock="0x0", toBlock=hex(head.number))
        except RpcError:
            block = hex((yield from self._find_first_block(head)))
            logs = yield from get_logs(created, fromBlock=block, toBlock=block)
        if not logs:
            raise PoolError("the node has no log of the pool's creation; set position_manager")
        return [int(topic, 16) for topic in logs[0].topics[2:]] + words(logs[0].data)[:3]

    def _find_first_block(self, head: Head) -> Asking[int]:
        """By bisection, for a provider that caps the range of logs but keeps old state."""
        message, absent, present = self._load(head, self._slot).params[0], -1, head.number
        while present - absent > 1:
            middle = (absent + present) // 2
            try:
                [data] = yield [Request("eth_call", [message, hex(middle)])]
            except RpcError as error:
                problem = f"the node has neither old logs nor old state ({error})"
                raise PoolError(f"{problem}; set position_manager") from None
            absent, present = (absent, middle) if any(words(data)) else (middle, present)
        return present

    def take(self, log: Log) -> dict[int, int] | None:
        if log.topics[0] != SWAP:
            self.forget()
            return None
        swap, self._last_swap_fee = SwapEvent.decode(log.data), words(log.data)[5]
        # Unlike v3, the amounts are the trader's gains.
        return {0: -swap.amount0, 1: -swap.amount1}

    def read_slot(self, head: Head) -> Asking[Slot]:
        packed, liquidity = yield from read_words(
            self._load(head, self._slot), self._load(head, self._slot + _LIQUIDITY)
        )
        lp_fee, protocol_fees = packed >> 208 & 0xFFFFFF, (packed >> 184, packed >> 196)
        # A hook may set a fee for each swap without storing it.
        least_fee = self._last_swap_fee if self.changes_silently else 0
        fee0, fee1 = (
            max(lp_fee + fee - lp_fee * fee // 10**6, least_fee) * MILLIONTH
            for fee in (bits & 0xFFF for bits in protocol_fees)
        )
        return Slot(packed % 2**160, signed(packed >> 160, 24), liquidity, (fee0, fee1))

    def read_bitmap(self, head: Head, word: int) -> Asking[int]:
        [bitmap] = yield from read_words(self._load(head, _keccak(word, self._slot + _BITMAPS)))
        return bitmap

    def read_net(self, head: Head, tick: int) -> Asking[int]:
        [packed] = yield from read_words(self._load(head, _keccak(tick, self._slot + _TICKS)))
        return signed(packed >> 128, 128)

    def _load(self, head: Head, slot: int) -> Request:
        return call(head, self._manager, EXTSLOAD, slot)


def _keccak(*numbers: int) -> int:
    try:
        from eth_hash.auto import keccak

        return int.from_bytes(keccak(bytes.fromhex(encode(*numbers))))
    except ImportError:
        raise SettingsError(f"a Uniswap v4 pool {needs_extra('dex')}") from None
