"""Inputs on their way to the daemon: in order, stamped, and retried until stored."""

import asyncio
import math
import uuid
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from tickstate.client.board import Board, elapsed_ns
from tickstate.client.link import RETRY_S, Link
from tickstate.errors import InputError
from tickstate.signals import AnyInput, Input
from tickstate.waiting import wait_at_most

_LAST_INPUTS_S = 2.0


def checked(message: AnyInput) -> AnyInput:
    """The input with an id, and with floats for the Decimals and numpy numbers that bots hold."""
    if not isinstance(message, Input):
        raise InputError("an input is an object of tickstate.client, such as Inventory(position=1)")
    fields: dict[str, Any] = asdict(message) | {"id": message.id or uuid.uuid4().hex}
    fields |= _floats({k: v for k, v in fields.items() if k not in ("id", "ts_ns")})
    if isinstance(fields.get("context"), dict):
        fields["context"] = _floats(fields["context"])
    try:
        return msgspec.convert(fields, type(message))
    except msgspec.ValidationError as error:
        raise InputError(f"not a valid input: {error}") from None


def _floats(fields: dict[str, Any]) -> dict[str, Any]:
    numbers = {
        name: float(value)
        for name, value in fields.items()
        if hasattr(value, "__float__") and not isinstance(value, str)
    }
    for name, number in numbers.items():
        if not math.isfinite(number):
            raise InputError(f"not a valid input: {name} is {fields[name]}")
    return fields | numbers


class Outbox:
    """Used only on the client's thread."""

    def __init__(self, link: Link, board: Board) -> None:
        self._link, self._board = link, board
        self._turn = asyncio.Lock()
        # By name: when the last input was done with, and the clock offset that stamped it.
        self._last: dict[str, tuple[int, int | None]] = {}

    async def deliver(self, name: str, message: AnyInput, made_ns: int, timeout_s: float) -> None:
        problem = None
        try:
            async with asyncio.timeout(timeout_s), self._turn:
                while True:
                    try:
                        return await self._try(name, message, made_ns)
                    except OSError as error:
                        problem = str(error)
                    await asyncio.sleep(RETRY_S)
        except TimeoutError:
            why = problem or self._board.problem or "no answer"
            raise TimeoutError(f"not acknowledged in {timeout_s:g} s: {why}") from None

    async def drain(self) -> None:
        # The lock is fair, so this waits for the inputs already submitted.
        await wait_at_most(self._turn.acquire(), _LAST_INPUTS_S)

    async def _try(self, name: str, message: AnyInput, made_ns: int) -> None:
        # Stamped on the daemon's clock, so that a retry does not make it look new. Inputs that
        # waited together share an offset, or its lack: a fill that seemed older than the position
        # before it would be dropped.
        done_ns, offset_ns = self._last.get(name, (0, None))
        if made_ns > done_ns:
            offset_ns = self._board.offset_ns(name)
        if message.ts_ns is None and offset_ns is not None:
            message = replace(message, ts_ns=made_ns - offset_ns)
        await self._link.deliver(name, message)
        self._last[name] = elapsed_ns(), offset_ns
