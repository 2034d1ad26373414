"""What the simulated exchanges have in common: sockets, subscriptions and a list of offences."""

import asyncio
import contextlib
import json
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from aiohttp import WSMessage, web

from tickstate.simulator.market import Product, Quote, Trade


class Connection:
    """One client's socket. `route` tells which market or streams its path leads to."""

    def __init__(self, request: web.Request, socket: web.WebSocketResponse, route: str) -> None:
        self.request, self.socket, self.route = request, socket, route
        self.streams: set[str] = set()
        self.message_times: deque[float] = deque(maxlen=20)
        self.unanswered_ping: bytes | None = None

    async def send(self, message: Any) -> None:
        """Send text as it is, and anything else as JSON."""
        text = message if isinstance(message, str) else json.dumps(message, separators=(",", ":"))
        with contextlib.suppress(ConnectionError):
            await self.socket.send_str(text)


class SimulatedVenue(ABC):
    name: str
    connects_per_5_min: int

    def __init__(self, products: Iterable[Product]) -> None:
        self.products = [product for product in products if product.venue == self.name]
        self.connections: list[Connection] = []
        # Each thing a client did that the real venue punishes.
        self.offences: list[str] = []
        self._connect_times: deque[float] = deque(maxlen=self.connects_per_5_min)

    @abstractmethod
    def routes(self) -> Sequence[web.RouteDef]: ...

    @abstractmethod
    async def publish(self, tick: Quote | Trade) -> None: ...

    @abstractmethod
    async def publish_recorded(self, frame: str, is_perp: bool) -> None:
        """Send a recorded frame unchanged to those who asked for such data of its symbol."""

    @abstractmethod
    async def on_message(self, connection: Connection, message: WSMessage) -> None: ...

    @abstractmethod
    async def keep_alive(self, connection: Connection) -> None:
        """The venue's side of the heartbeat, for as long as the socket lasts."""

    def listed(self, is_perp: bool) -> list[Product]:
        return [p for p in self.products if p.is_perp == is_perp and p.state != "absent"]

    async def broadcast(self, route: str, stream: str, message: Any) -> None:
        for connection in list(self.connections):
            if connection.route == route and stream in connection.streams:
                await connection.send(message)

    async def punish(self, connection: Connection, offence: str) -> None:
        self.offences.append(offence)
        await connection.socket.close(code=1008)

    async def serve_socket(
        self, request: web.Request, route: str, streams: Iterable[str] = ()
    ) -> web.StreamResponse:
        times, now = self._connect_times, time.monotonic()
        if len(times) == times.maxlen and now - times[0] < 300.0:
            self.offences.append("too many connects")
            return web.Response(status=429, headers={"Retry-After": "300"})
        times.append(now)
        socket = web.WebSocketResponse(autoping=False, compress=False)
        await socket.prepare(request)
        connection = Connection(request, socket, route)
        connection.streams.update(streams)
        self.connections.append(connection)
        heartbeat = asyncio.create_task(self.keep_alive(connection))
        try:
            async for message in socket:
                connection.message_times.append(time.monotonic())
                if message.type is web.WSMsgType.PING:
                    await socket.pong(message.data)
                await self.on_message(connection, message)
        finally:
            heartbeat.cancel()
            self.connections.remove(connection)
        return socket


def decimal_text(value: float) -> str:
    """A number as venues write it: a plain decimal in a string."""
    return format(Decimal(f"{value:.12g}"), "f")


def now_ms() -> int:
    return time.time_ns() // 1_000_000
