"""The Ray actor that holds a shard.

It only ever answers the front, and each call names the epoch that the front means. So a copy that
has been replaced, or cut off, has no way to publish or to save.
"""

import asyncio
import gc
import logging
import os
import pickle
import socket
from collections import deque
from typing import Any

from tickstate import __version__
from tickstate.cluster.connection import ClusterError
from tickstate.cluster.messages import News, Opening, Orders, encode_news
from tickstate.cluster.shard import Shard
from tickstate.errors import TickstateError
from tickstate.outputs.turns import sliced
from tickstate.signals import AnyInput, Signal
from tickstate.store import Batch, StoreError
from tickstate.store.desk import Request

_HEARTBEAT_S = 0.25
_MOST_LINES = 1000


class ShardActor:
    """Made without arguments, because Ray keeps those for restarts and settings hold secrets."""

    def __init__(self) -> None:
        self._epoch = 0
        self._lines = _Lines()
        self._running: asyncio.Task[None] | None = None
        logging.basicConfig(format="%(message)s", handlers=[self._lines], force=True)
        logging.getLogger("tickstate").setLevel(logging.INFO)

    async def call(self, epoch: int, method: str, *arguments: Any) -> Any:
        """The result, or an error as a value: Ray would keep the text of a raised one."""
        try:
            if epoch != self._epoch:
                raise ClusterError("it has been restarted")
            return await getattr(self, f"_{method}")(*arguments)
        except TickstateError as error:
            return error
        except Exception as error:
            return ClusterError(f"it raised {error!r}")

    async def claim(self, epoch: int) -> tuple[str, str]:
        """Gives the version and the place. An actor serves one epoch, so nothing is left over."""
        if self._epoch:
            os._exit(1)
        self._epoch = epoch
        return __version__, f"{socket.gethostname()}, process {os.getpid()}"

    async def _open(self, index: int, front_ns: int, orders: Orders, opening: Opening) -> None:
        self._shard = Shard(index, front_ns, orders, opening)

    async def _start(self) -> tuple[int, bytes]:
        await self._shard.start()
        # A full collection would otherwise walk all that start-up made, and stall the ticks.
        gc.freeze()
        self._running = asyncio.create_task(self._shard.run())
        return self._shard.clock(), self._news(self._shard.own_signals(self._shard.names()))

    async def _poll(self, front_ns: int, requests: list[Request]) -> bytes:
        self._shard.front_clock.follow(front_ns)
        self._shard.store.mailbox = requests
        if self._running and self._running.done():
            self._running.result()
        return self._news(await self._shard.changed(_HEARTBEAT_S))

    async def _first_batch(self) -> Batch:
        return await self._shard.store.next_batch()

    async def _next_batch(self, outcome: StoreError | None) -> Batch:
        self._shard.store.settle(outcome)
        return await self._shard.store.next_batch()

    async def _send(self, name: str, message: AnyInput) -> bytes:
        await self._shard.send(name, message)
        engine = self._shard.engine
        touched = engine.resting_on(name) if name in engine.markets else [name]
        return self._news(self._shard.own_signals(touched))

    async def _reload(self, orders: Orders) -> bytes:
        await self._shard.go_over_to(orders)
        made = [channel.name for channel in self._shard.engine.wiring.made]
        return self._news(self._shard.own_signals(made))

    async def _measures(self) -> list[bytes]:
        """Packed a few at a time, so that the ticks do not wait for all of them."""
        return [pickle.dumps(part) async for part in sliced(self._shard.measures())]

    async def _stop(self) -> None:
        await self._shard.save_for_good()

    def _news(self, signals: list[Signal]) -> bytes:
        lines = self._lines.lines
        return encode_news(News(signals, [lines.popleft() for _ in range(len(lines))]))


class _Lines(logging.Handler):
    """Log lines go to the front's log, and not to Ray's."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: deque[tuple[int, str]] = deque(maxlen=_MOST_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append((record.levelno, self.format(record).encode(errors="replace").decode()))
