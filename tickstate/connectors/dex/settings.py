"""A `[pools.NAME]` table."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class PoolSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    protocol: Literal["uniswap_v2", "uniswap_v3", "uniswap_v4", "pancakeswap_v3", "curve"]
    rpc_url: Annotated[str, Meta(description="The node's WebSocket URL; it is never shown")]
    address: Annotated[str, Meta(description="The pool's address, or its id on Uniswap v4")]
