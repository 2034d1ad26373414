"""A `[pools.NAME]` table."""

import hashlib
import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

_ETHEREUM_POOL_MANAGER = "0x000000000004444c5dc75cb358380d2e3de08a90"
_ETHEREUM_POSITION_MANAGER = "0xbd216513d74c8cf14cf4747e6aaa6420ff64ee9e"


class PoolSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    protocol: Annotated[
        Literal["uniswap_v2", "uniswap_v3", "uniswap_v4", "pancakeswap_v3", "curve"],
        Meta(description="uniswap_v2, uniswap_v3, uniswap_v4, pancakeswap_v3 or curve"),
    ]
    rpc_url: Annotated[str, Meta(description="The node's WebSocket URL; it is never shown")]
    address: Annotated[str, Meta(description="The pool's address, or its id on Uniswap v4")]
    pair: Annotated[
        str | None,
        Meta(description="BASE/QUOTE by the tokens' symbols; if not set, in the pool's order"),
    ] = None
    swap_gas: Annotated[int, Meta(gt=0, description="Gas that one swap uses")] = 180_000
    max_head_age_s: Annotated[
        float, Meta(gt=0, description="A node whose newest block is older is not believed")
    ] = 120.0
    pool_manager: Annotated[
        str, Meta(description="Uniswap v4's PoolManager; Ethereum's if not set")
    ] = _ETHEREUM_POOL_MANAGER
    position_manager: Annotated[
        str, Meta(description="Uniswap v4's PositionManager, which knows a pool's tokens by its id")
    ] = _ETHEREUM_POSITION_MANAGER

    def __post_init__(self) -> None:
        # No message quotes a value: a URL may have been put under the wrong key.
        if not _is_websocket_url(self.rpc_url.strip()):
            raise ValueError("rpc_url must be a WebSocket URL, which begins with wss:// or ws://")
        digits = {"address": 64 if self.protocol == "uniswap_v4" else 40}
        for key, count in (digits | {"pool_manager": 40, "position_manager": 40}).items():
            if not re.fullmatch(f"0x[0-9a-f]{{{count}}}", hex_text(getattr(self, key))):
                what = "the pool's id on Uniswap v4: " if count == 64 else ""
                raise ValueError(f"{key} must be {what}0x and {count} hexadecimal digits")
        if self.pair is not None and not re.fullmatch(r"[^/]+/[^/]+", self.pair):
            raise ValueError('pair must be like "USDC/USDT"')

    def __repr__(self) -> str:
        """The URL appears as a digest, so that tables which differ still read differently."""
        shown = {key: getattr(self, key) for key in self.__struct_fields__}
        shown["rpc_url"] = hashlib.sha256(self.rpc_url.encode()).hexdigest()[:12]
        return f"PoolSettings({shown})"


def _is_websocket_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = bool((parts.hostname or "").encode("idna")) and parts.port != 0
    except ValueError:
        return False
    return has_address and parts.scheme in ("ws", "wss") and not re.search(r"[\s#]", url)


def hex_text(typed: str) -> str:
    return typed.strip().lower()
