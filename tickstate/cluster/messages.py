"""What passes between the front and a shard."""

from typing import NamedTuple

import msgspec

from tickstate.engine.memory import Checkpoint
from tickstate.signals import Signal
from tickstate.store.desk import Request


class Orders(NamedTuple):
    """What a shard is to run: a packed `Part`, and what the store has for its signals."""

    parcel: bytes
    checkpoints: dict[str, list[Checkpoint]]


class Opening(NamedTuple):
    """The rest of the state folder, as a starting shard sees it."""

    halts: dict[str, str | None]
    input_keys: list[str]
    requests: list[Request]


class News(msgspec.Struct, array_like=True):
    """Signals that must go out, and log lines with their levels."""

    signals: list[Signal]
    lines: list[tuple[int, str]]


# JSON, so that values arrive as subscribers would get them from one machine. What is not JSON
# arrives as unknown.
encode_news = msgspec.json.Encoder(enc_hook=lambda value: None).encode
decode_news = msgspec.json.Decoder(News).decode
