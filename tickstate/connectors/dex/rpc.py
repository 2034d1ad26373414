"""Ethereum's JSON-RPC as generators: one yields the requests it needs and is sent the results."""

import re
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

_T = TypeVar("_T")
WORD_BYTES = 32


class Request(NamedTuple):
    method: str
    params: list[Any]


# Requests that are yielded together travel together. If one fails, RpcError is thrown in.
Asking = Generator[Sequence[Request], list[Any], _T]


class RpcError(Exception):
    """The node refused a request, or a contract gave no answer."""

    @property
    def is_from_contract(self) -> bool:
        """Whether asking again would fail again. Nodes share no code for this, only words."""
        return bool(re.search("revert|opcode|jump|execution|evm|contract", str(self).lower()))


class PoolError(Exception):
    """What is on the chain is not the pool that the settings describe."""


class Head(Struct, frozen=True):
    number: int
    hash: str
    parent_hash: str
    time_s: int
    base_fee_wei: int
    # In requests; otherwise by its number.
    is_named_by_hash: bool = True

    @classmethod
    def parse(cls, block: dict[str, Any] | None) -> "Head":
        if block is None:
            raise RpcError("the node does not have a block that it announced")
        number, time_s = int(block["number"], 16), int(block["timestamp"], 16)
        base_fee_wei = int(block.get("baseFeePerGas") or "0", 16)
        return cls(number, block["hash"], block["parentHash"], time_s, base_fee_wei)


class Log(Struct, frozen=True, rename="camel"):
    block_number: str
    block_hash: str
    transaction_hash: str
    log_index: str
    topics: list[str]
    data: str
    removed: bool = False

    @property
    def position(self) -> tuple[int, int]:
        return int(self.block_number, 16), int(self.log_index, 16)


def words(data: str) -> list[int]:
    """
    >>> words("0x" + "0" * 63 + "a")
    [10]
    """
    raw = bytes.fromhex(data[2:])
    return [int.from_bytes(raw[i : i + WORD_BYTES]) for i in range(0, len(raw), WORD_BYTES)]


def signed(word: int, bits: int = 256) -> int:
    """The low `bits` of a word as two's complement.

    >>> signed(0x1FF, 8)
    -1
    """
    half = 1 << (bits - 1)
    return (word + half) % (2 * half) - half


def encode(*numbers: int) -> str:
    return "".join(f"{number % 2**256:064x}" for number in numbers)


def address_of(word: int) -> str:
    return f"0x{word:040x}"


def call(head: Head, address: str, selector: str, *arguments: int) -> Request:
    """Naming the block by its hash means that no answer can come from another fork."""
    message = {"to": address, "data": f"0x{selector}{encode(*arguments)}"}
    block = {"blockHash": head.hash} if head.is_named_by_hash else hex(head.number)
    return Request("eth_call", [message, block])


def read(*calls: Request) -> Asking[list[list[int]]]:
    """The words that each call returns."""
    answers = [words(result) for result in (yield calls)] if calls else []
    if not all(answers):
        raise RpcError("there is no such contract on this chain, or it gave no answer")
    return answers


def read_words(*calls: Request) -> Asking[list[int]]:
    """The first word that each call returns."""
    return [answer[0] for answer in (yield from read(*calls))]


def block_request(number: int | None) -> Request:
    return Request("eth_getBlockByNumber", ["latest" if number is None else hex(number), False])


def get_logs(log_filter: dict[str, Any], **blocks: str) -> Asking[list[Log]]:
    [result] = yield [Request("eth_getLogs", [log_filter | blocks])]
    return msgspec.convert(result, list[Log])
