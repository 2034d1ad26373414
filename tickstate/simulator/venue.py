"""What the simulated exchanges have in common: sockets, subscriptions and a list of offences."""

import asyncio
import contextlib
import json
import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from aiohttp import WSMessage, web

from tickstate.simulator.book import SimulatedBook
from tickstate.simulator.market import Product, Quote, Trade

_FUNDING_EVERY_MS = 1000
# A request may have been on its way when the refusal was.
_IN_FLIGHT_S = 1.0


class Connection:
    """One client's socket. `route` tells which market or streams its path leads to."""

    def __init__(self, request: web.Request, socket: web.WebSocketResponse, route: str) -> None:
        self.request, self.socket, self.route = request, socket, route
        self.streams: set[str] = set()
        self.message_times: deque[float] = deque(maxlen=20)
        self.unanswered_ping: bytes | None = None
        # Faults. A mute socket still answers requests and pings; a half-open one does not.
        self.is_mute = self.is_half_open = False
        self.delayed: deque[tuple[float, Any]] = deque()

    async def send(self, message: Any) -> None:
        """Send text as it is, and anything else as JSON."""
        if not self.is_mute:
            await self.reply(message)

    async def reply(self, message: Any) -> None:
        text = message if isinstance(message, str) else json.dumps(message, separators=(",", ":"))
        if not self.is_half_open:
            with contextlib.suppress(ConnectionError):
                await self.socket.send_str(text)

    def reset(self) -> None:
        if self.request.transport:
            self.request.transport.abort()


@dataclass
class Refusal:
    """A fault: every request and handshake gets this status until a time."""

    status: int
    until: float
    first_told: float = math.inf


class SimulatedVenue(ABC):
    name: str
    connects_per_5_min: int
    # A socket is cut at this age, without notice.
    lifetime_s: float | None = None

    def __init__(self, products: Iterable[Product]) -> None:
        self.products = [product for product in products if product.venue == self.name]
        self.connections: list[Connection] = []
        # Each thing a client did that the real venue punishes.
        self.offences: list[str] = []
        # The latest REST requests and handshakes.
        self.requests: deque[str] = deque(maxlen=1000)
        # Faults: see faults.py.
        self.refusal: Refusal | None = None
        self.refused: set[str] = set()
        self.withheld: set[tuple[str, str]] = set()
        self.delay_s = 0.0
        self._books: dict[str, SimulatedBook] = {}
        self._connect_times: deque[float] = deque(maxlen=self.connects_per_5_min)

    @abstractmethod
    def routes(self) -> Sequence[web.RouteDef]: ...

    @abstractmethod
    def stream_of(self, product: Product, kind: str) -> tuple[str, str]:
        """The route and the name of its "quotes", "trades", "depth" or "funding"."""

    @abstractmethod
    def quote_frame(self, quote: Quote) -> dict[str, Any]: ...

    @abstractmethod
    def depth_frame(self, product: Product) -> dict[str, Any]:
        """The last change of its book."""

    @abstractmethod
    def funding_frame(self, product: Product) -> dict[str, Any]: ...

    @abstractmethod
    async def publish_trade(self, tick: Trade) -> None: ...

    @abstractmethod
    async def publish_recorded(self, frame: str, is_perp: bool) -> None:
        """Send a recorded frame unchanged to those who asked for such data of its symbol."""

    @abstractmethod
    async def on_message(self, connection: Connection, message: WSMessage) -> None: ...

    @abstractmethod
    async def keep_alive(self, connection: Connection) -> None:
        """The venue's side of the heartbeat, for as long as the socket lasts."""

    async def announce_shutdown(self, connection: Connection) -> None:  # noqa: B027
        """Warn that the socket will close, if this venue does."""

    def listed(self, is_perp: bool) -> list[Product]:
        return [p for p in self.products if p.is_perp == is_perp and p.state != "absent"]

    def book(self, product: Product) -> SimulatedBook:
        if product.instrument not in self._books:
            self._books[product.instrument] = SimulatedBook()
        return self._books[product.instrument]

    def subscribers(self, route: str, stream: str) -> list[Connection]:
        return [c for c in self.connections if c.route == route and stream in c.streams]

    async def publish(self, tick: Quote | Trade) -> None:
        if isinstance(tick, Trade):
            await self.publish_trade(tick)
            return
        product, book = tick.product, self.book(tick.product)
        book.move(tick)
        book.sent_ms = now_ms()
        if self.subscribers(*(depth := self.stream_of(product, "depth"))):
            await self.broadcast(*depth, self.depth_frame(product))
        await self.broadcast(*self.stream_of(product, "quotes"), self.quote_frame(tick))
        if product.is_perp and book.sent_ms - book.funding_sent_ms >= _FUNDING_EVERY_MS:
            book.funding_sent_ms = book.sent_ms
            await self.broadcast(*self.stream_of(product, "funding"), self.funding_frame(product))

    async def broadcast(self, route: str, stream: str, message: Any) -> None:
        if (route, stream) not in self.withheld:
            for connection in self.subscribers(route, stream):
                await self.send_in_turn(connection, message)

    async def send_in_turn(self, connection: Connection, message: Any) -> None:
        """Send it `delay_s` late, and after all that came before it."""
        delayed = connection.delayed
        delayed.append((time.monotonic(), message))
        while delayed and time.monotonic() - delayed[0][0] >= self.delay_s:
            await connection.send(delayed.popleft()[1])

    async def punish(self, connection: Connection, offence: str) -> None:
        self.offences.append(offence)
        await connection.socket.close(code=1008)

    def admit(self, request: web.Request) -> None:
        """Note a REST request or a handshake, and raise the refusal if there is one."""
        self.requests.append(request.path_qs)
        refusal, now = self.refusal, time.monotonic()
        if refusal and now < refusal.until:
            if now - refusal.first_told > _IN_FLIGHT_S:
                self.offences.append(f"a request in spite of HTTP {refusal.status}")
            refusal.first_told = min(refusal.first_told, now)
            error = web.HTTPForbidden(headers={"Retry-After": str(math.ceil(refusal.until - now))})
            error.set_status(refusal.status)
            raise error

    async def serve_socket(
        self, request: web.Request, route: str, streams: Iterable[str] = ()
    ) -> web.StreamResponse:
        self.admit(request)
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
        loop = asyncio.get_running_loop()
        cut = loop.call_later(self.lifetime_s, connection.reset) if self.lifetime_s else None
        try:
            with contextlib.suppress(ConnectionError):
                await self._listen(connection)
        finally:
            heartbeat.cancel()
            if cut:
                cut.cancel()
            self.connections.remove(connection)
        return socket

    async def _listen(self, connection: Connection) -> None:
        async for message in connection.socket:
            if connection.is_half_open:
                continue
            connection.message_times.append(time.monotonic())
            if message.type is web.WSMsgType.PING:
                await connection.socket.pong(message.data)
            await self.on_message(connection, message)


def next_funding_ms(product: Product) -> int:
    interval_ms = product.funding_interval_h * 3_600_000
    return (now_ms() // interval_ms + 1) * interval_ms


def now_ms() -> int:
    return time.time_ns() // 1_000_000
