"""Checks what bots send, by HTTP or MQTT, before it reaches the engine."""

import time
from typing import get_args

import msgspec

from tickstate.errors import InputError
from tickstate.signals import AnyInput

MOST_INPUT_BYTES = 16 * 1024
MOST_INPUTS_PER_S = 2000

_decode = msgspec.json.Decoder(AnyInput).decode
_TYPES = ", ".join(cls.__struct_config__.tag for cls in get_args(AnyInput))


class _Named(msgspec.Struct):
    id: str


def decode_input(payload: bytes) -> AnyInput:
    if len(payload) > MOST_INPUT_BYTES:
        raise InputError(f"an input may have at most {MOST_INPUT_BYTES} bytes")
    try:
        message: AnyInput = _decode(payload)
    except (ValueError, RecursionError) as error:
        problem = str(error)[:300]
        hint = f"; choose from {_TYPES}" if problem.endswith(("`type`", "`$.type`")) else ""
        raise InputError(f"not a valid input: {problem}{hint}") from None
    return message


def id_of(payload: bytes) -> str | None:
    """Of an input that is not valid, so that its sender can tell which was refused."""
    try:
        return msgspec.json.decode(payload, type=_Named).id[:MOST_INPUT_BYTES]
    except (ValueError, RecursionError):
        return None


class InputRate:
    """A token bucket that holds one second's worth."""

    def __init__(self) -> None:
        self._left, self._counted_s = float(MOST_INPUTS_PER_S), time.monotonic()

    def admits(self) -> bool:
        now_s = time.monotonic()
        earned = (now_s - self._counted_s) * MOST_INPUTS_PER_S
        self._left, self._counted_s = min(self._left + earned, MOST_INPUTS_PER_S), now_s
        if self._left < 1.0:
            return False
        self._left -= 1.0
        return True
