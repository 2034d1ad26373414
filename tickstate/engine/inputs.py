"""What the engine asks of an input: numbers that it can square, and an id not seen before."""

from collections import OrderedDict

import msgspec

from tickstate.engine.channel import Channel
from tickstate.errors import InputError
from tickstate.signals import AnyInput
from tickstate.strategies.feed import LARGEST
from tickstate.ticks import Instrument

MOST_INPUT_KEYS = 100_000


def input_key(channel: Channel, message: AnyInput) -> str | None:
    """What makes two inputs the same one. Venues number their fills each by itself."""
    if message.id is None:
        return None
    tag, given = type(message).__struct_config__.tag, getattr(message, "instrument", None)
    instrument = Instrument.parse(given).id if given else ""
    # The first leg is meant if none is named.
    if channel.legs and instrument == channel.legs[0].feed.instrument.id:
        instrument = ""
    return f"{channel.name} {tag} {instrument} {message.id}"


def remember_key(keys: OrderedDict[str, None], key: str | None) -> None:
    if key:
        keys[key] = None
        if len(keys) > MOST_INPUT_KEYS:
            keys.popitem(last=False)


def check_numbers(message: AnyInput) -> None:
    numbers = (v for v in msgspec.structs.astuple(message) if isinstance(v, int | float))
    if not all(abs(number) <= LARGEST for number in numbers):
        raise InputError(f"the numbers of an input must be finite, and within ±{LARGEST:g}")
