"""Checks what bots send, by HTTP or MQTT, before it reaches the engine."""

import time

import msgspec

from tickstate.errors import InputError
from tickstate.signals import AnyInput

MOST_INPUT_BYTES = 16 * 1024
MOST_INPUTS_PER_S = 2000

_decode = msgspec.json.Decoder(AnyInput).decode


def decode_input(payload: bytes) -> AnyInput:
    if len(payload) > MOST_INPUT_BYTES:
        raise InputError(f"an input may have at most {MOST_INPUT_BYTES} bytes")
    try:
        message: AnyInput = _decode(payload)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not a valid input: {str(error)[:300]}") from None
    return message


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
