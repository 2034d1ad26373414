"""The files of `run --record`: all that reached the engine, in the order in which it did.

A file is MAGIC, a format number and a newline, then blocks: a `Heading`, `Rows`, and an `End`
unless it was cut. A block is a 4-byte length and that much zlib-compressed MessagePack.
"""

import functools
import operator
import zlib
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tickstate.signals import AnyInput
from tickstate.ticks import TIME_NS, Notice

MAGIC, FORMAT, SUFFIX = b"tickstate run ", 1, ".ticks"
LENGTH_BYTES, MOST_BLOCK_BYTES = 4, 2**30
# In place of an event's index: signals went out here, although time did not move on.
FLUSHED = -1


class Event(Struct, frozen=True, tag=True):
    """Something that the daemon did to its engine."""


class Saved(Struct, frozen=True, array_like=True):
    """A signal's checkpoint."""

    subject: str
    saved_ns: int
    state: bytes


class Wired(Event, frozen=True):
    """The signals in `made` were made anew from `states`. Each file starts with one.

    That first one also has the latest of every other signal's state, and of each instrument's
    notices as MessagePack, so that the file can be played without those before it.
    """

    made: list[str]
    states: dict[str, Saved]
    holds: dict[str, str]
    notices: list[bytes] = []


class Sent(Event, frozen=True):
    name: str
    message: AnyInput


class Held(Event, frozen=True):
    name: str
    reason: str | None


class Resumed(Event, frozen=True):
    name: str


class Paused(Event, frozen=True):
    backlog_until_ns: int


class Flushed(Event, frozen=True):
    """Signals went out. It is also the last event of a file, and so gives the file's end."""


class Heading(Struct, frozen=True, tag=True):
    """`part` counts the files of one `epoch`, and `instruments` are by slot."""

    epoch: int
    part: int
    instruments: list[str]
    settings: dict[str, Any]


class Rows(Struct, frozen=True, tag=True):
    """A TickBatch, whose notices include events. See `pack_rows`."""

    cells: bytes
    events: msgspec.Raw


class End(Struct, frozen=True, tag=True):
    """Nothing was lost between this file and the next part."""


Block = Heading | Rows | End
_ANY_EVENT = functools.reduce(operator.or_, [*Notice.__subclasses__(), *Event.__subclasses__()])

encode = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item()).encode
decode_notice: Callable[[bytes], Any] = msgspec.msgpack.Decoder(_ANY_EVENT).decode
_decode_events = msgspec.msgpack.Decoder(list[_ANY_EVENT]).decode  # type: ignore[valid-type]
_decode_block = msgspec.msgpack.Decoder(Block).decode


def pack_block(block: Block) -> bytes:
    packed = zlib.compress(encode(block), level=1)
    return len(packed).to_bytes(LENGTH_BYTES) + packed


def unpack_block(packed: bytes) -> Block:
    """Raises ValueError if it is damaged."""
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(packed, MOST_BLOCK_BYTES)
    except zlib.error as error:
        raise ValueError(error) from None
    if not unpacker.eof:
        raise ValueError("a block is incomplete")
    block: Block = _decode_block(data)
    return block


def pack_rows(keys: NDArray[np.int64], numbers: NDArray[np.float64], events: list[Any]) -> Rows:
    """Little-endian, column by column, and times as steps: like values then lie together."""
    columns = np.concatenate([keys.T, numbers.T.view(np.int64)]).astype("<i8", copy=False)
    columns[TIME_NS, 1:] = np.diff(columns[TIME_NS])
    return Rows(columns.tobytes(), msgspec.Raw(encode(events)))


def unpack_rows(rows: Rows) -> tuple[NDArray[np.int64], NDArray[np.float64], list[Any]]:
    columns = np.frombuffer(rows.cells, "<i8").reshape(8, -1)
    keys, numbers = columns[:4].T.copy(), columns[4:].view("<f8").T.copy()
    keys[:, TIME_NS] = columns[TIME_NS].cumsum()
    return keys, numbers, _decode_events(rows.events)
