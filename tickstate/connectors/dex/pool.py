"""What every protocol's pool is to the session. Nothing here touches a socket or a clock."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from tickstate.connectors.dex.rpc import (
    WORD_BYTES,
    Asking,
    Head,
    Log,
    PoolError,
    RpcError,
    address_of,
    call,
    read_words,
    words,
)
from tickstate.connectors.dex.settings import PoolSettings, hex_text
from tickstate.ticks import BUY, SELL, Band

TOKEN0, TOKEN1, DECIMALS, SYMBOL = "0dfe1681", "d21220a7", "313ce567", "95d89b41"
# How Uniswap v4 and Curve name the chain's own coin.
_NATIVE = (0, int("e" * 40, 16))
_MOST_DECIMALS = 36


class Token(NamedTuple):
    # Its place among the pool's tokens.
    place: int
    symbol: str
    unit: int


class Book(NamedTuple):
    """In whole tokens, with the base priced in the quote."""

    price: float
    bids: list[Band]
    asks: list[Band]
    fees: tuple[float, float]


class Swap(NamedTuple):
    price: float
    size: float
    side: int


class Pool(ABC):
    protocol: ClassVar[str] = ""
    base: Token
    quote: Token
    # Whether the price or the fee can change with no log.
    changes_silently = False

    def __init__(self, settings: PoolSettings, sizes: Sequence[float]) -> None:
        """`sizes` are the amounts of the base token that must be priced."""
        self.settings, self.sizes = settings, sorted(sizes)
        self.address = hex_text(settings.address)

    def log_filter(self) -> dict[str, Any]:
        return {"address": self.address}

    @abstractmethod
    def find_tokens(self, head: Head) -> Asking[list[int]]:
        """The addresses of the pool's tokens. Anything else that never changes is kept."""

    @abstractmethod
    def take(self, log: Log) -> dict[int, int] | None:
        """Note a log. For a swap, give what the pool gained of each token, by its place."""

    @abstractmethod
    def read_book(self, head: Head) -> Asking[Book]:
        """The pool at the end of a block, after that block's logs have been taken."""

    def forget(self) -> None:  # noqa: B027
        """Logs may have been missed or undone: trust nothing that was read before."""

    def discover(self, head: Head) -> Asking[None]:
        try:
            addresses = yield from self.find_tokens(head)
        except RpcError as error:
            if not error.is_from_contract:
                raise
            raise PoolError(f"cannot read {self.address} as {self.protocol}: {error}") from None
        tokens = []
        for place, address in enumerate(addresses):
            tokens.append((yield from _read_token(head, place, address)))
        self.base, self.quote = _choose_pair(tokens, self.settings.pair)

    def swap_of(self, log: Log) -> Swap | None:
        gained = self.take(log) or {}
        base, quote = (gained.get(t.place, 0) / t.unit for t in (self.base, self.quote))
        if base * quote >= 0:
            return None
        return Swap(-quote / base, abs(base), SELL if base > 0 else BUY)


def find_two_tokens(head: Head, address: str) -> Asking[list[int]]:
    return read_words(call(head, address, TOKEN0), call(head, address, TOKEN1))


def _read_token(head: Head, place: int, address: int) -> Asking[Token]:
    if address in _NATIVE:
        return Token(place, "ETH", 10**18)
    contract = address_of(address)
    [decimals] = yield from read_words(call(head, contract, DECIMALS))
    if decimals > _MOST_DECIMALS:
        raise PoolError(f"token {contract} claims {decimals} decimals")
    try:
        [data] = yield [call(head, contract, SYMBOL)]
    except RpcError as error:
        if not error.is_from_contract:
            raise
        data = "0x"
    return Token(place, _symbol(data) or contract, 10**decimals)


def _symbol(data: str) -> str:
    """A string, or in old tokens 32 bytes. Anyone can name a token, so little of it is kept."""
    raw = bytes.fromhex(data[2:])
    if len(raw) > 2 * WORD_BYTES:
        raw = raw[2 * WORD_BYTES :][: words(data)[1]]
    return re.sub(r"[^\w.+-]", "", raw.decode(errors="ignore").replace("₮", "T"))[:20].upper()


def _choose_pair(tokens: list[Token], pair: str | None) -> list[Token]:
    if pair is None and len(tokens) == 2:
        return tokens
    wanted = [symbol.strip().upper() for symbol in (pair or "").split("/")]
    chosen = [token for symbol in wanted for token in tokens if token.symbol.upper() == symbol]
    if len({token.symbol for token in chosen}) != 2 or len(chosen) != 2:
        symbols = ", ".join(token.symbol for token in tokens)
        raise PoolError(f'the pool holds {symbols}; choose two of them with pair = "BASE/QUOTE"')
    return chosen
