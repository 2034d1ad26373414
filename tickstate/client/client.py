"""Follows the daemon's WebSocket stream."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import Self

import msgspec
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from tickstate.signals import Signal

_RETRY_S = 0.5


class Client:
    """`async with Client() as client:`, then `client.get(name)` or `async for signal in client`."""

    def __init__(self, url: str = "http://127.0.0.1:9464") -> None:
        self._stream_url = url.replace("http", "ws", 1).rstrip("/") + "/v1/stream"
        self._held: dict[str, tuple[Signal, int]] = {}
        self._unseen: dict[str, Signal] = {}
        self._has_unseen = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._follow())
        return self

    async def __aexit__(self, *error: object) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    def get(self, name: str) -> Signal | None:
        """The signal if it is live and has not expired; otherwise None."""
        signal, expires_ns = self._held.get(name, (None, 0))
        is_usable = signal and signal.status == "live" and time.monotonic_ns() < expires_ns
        return signal if is_usable else None

    async def __aiter__(self) -> AsyncIterator[Signal]:
        """Each signal that arrives, of any status; the latest of each name if the bot is slow."""
        while True:
            await self._has_unseen.wait()
            while self._unseen:
                yield self._unseen.pop(next(iter(self._unseen)))
            self._has_unseen.clear()

    async def _follow(self) -> None:
        while True:
            with contextlib.suppress(OSError, WebSocketException):
                async with connect(self._stream_url) as socket:
                    async for message in socket:
                        signal = msgspec.json.decode(message, type=Signal)
                        expires_ns = time.monotonic_ns() + signal.expires_ns - signal.ts_ns
                        self._held[signal.name] = signal, expires_ns
                        self._unseen[signal.name] = signal
                        self._has_unseen.set()
            self._held.clear()
            await asyncio.sleep(_RETRY_S)
