"""The routes that read signals and take inputs."""

import asyncio
import contextlib
import difflib
import functools
import itertools
from collections.abc import AsyncIterator

import msgspec
from aiohttp import WSCloseCode, web

from tickstate.errors import InputError, TickstateError
from tickstate.outputs import metrics
from tickstate.outputs.hub import Hub
from tickstate.outputs.inputs import MOST_INPUTS_PER_S, decode_input
from tickstate.outputs.turns import sliced
from tickstate.signals import Measure, Signal
from tickstate.waiting import wait_at_most

MOST_SUBSCRIBERS = 256
STREAM_PROTOCOL = "tickstate"
_VIEWER_REST_S = 0.0002
_CLOSING_S = 0.1
_encode = msgspec.json.Encoder().encode


class Api:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._source = hub, hub.source
        self._viewers = 0
        self._sockets: set[web.WebSocketResponse] = set()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/signals", self._all_signals),
            web.get("/v1/signals/{name:.+}", self._one_signal),
            web.get("/v1/catalogue", self._catalogue),
            web.get("/v1/stream", self._stream),
            web.post("/v1/inputs/{name:.+}", self._take_input),
            web.get("/metrics", self._metrics),
            web.get("/readyz", self._readiness),
        ]

    async def close_streams(self, app: web.Application) -> None:
        """Say goodbye, but do not wait for a subscriber that does not read."""
        closing = (socket.close(code=WSCloseCode.GOING_AWAY) for socket in self._sockets)
        await wait_at_most(asyncio.gather(*closing), _CLOSING_S)

    async def _all_signals(self, request: web.Request) -> web.Response:
        return json_response([msgspec.Raw(_encode(signal)) async for signal in self._read_all()])

    async def _one_signal(self, request: web.Request) -> web.Response:
        return json_response(self._source.read(self._known(request.match_info["name"])))

    async def _catalogue(self, request: web.Request) -> web.Response:
        return json_response(self._source.catalogue())

    async def _take_input(self, request: web.Request) -> web.Response:
        if not self._hub.input_rate.admits():
            return json_response({"error": f"more than {MOST_INPUTS_PER_S} inputs a second"}, 429)
        payload = await request.read()
        name = self._known(request.match_info["name"])
        try:
            await self._source.send(name, decode_input(payload))
        except TickstateError as error:
            return json_response(
                {"error": str(error)}, 400 if isinstance(error, InputError) else 503
            )
        return json_response(self._source.read(name))

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        if len(self._hub.subscriptions) >= MOST_SUBSCRIBERS:
            return json_response(
                {"error": f"there are {MOST_SUBSCRIBERS} subscribers already"}, 503
            )
        names = {self._known(name) for name in request.query.getall("name", [])}
        socket = web.WebSocketResponse(
            heartbeat=20.0, compress=False, max_msg_size=1024, protocols=[STREAM_PROTOCOL]
        )
        await socket.prepare(request)
        sending = asyncio.create_task(self._send_signals(request, socket, names))
        self._sockets.add(socket)
        try:
            async for _ in socket:
                pass
        finally:
            self._sockets.remove(socket)
            sending.cancel()
        return socket

    async def _send_signals(
        self, request: web.Request, socket: web.WebSocketResponse, names: set[str]
    ) -> None:
        """A viewer, such as the page, is counted apart from bots and rests for each signal."""
        is_viewer = "viewer" in request.query
        self._viewers += is_viewer
        try:
            with self._hub.subscribe(names) as subscription, contextlib.suppress(ConnectionError):
                async for parcel in subscription:
                    if socket.closed or not request.transport or request.transport.is_closing():
                        return
                    # aiohttp would make a system call for each frame.
                    request.transport.write(b"".join(map(_text_frame, parcel.values())))
                    await request.writer.drain()
                    if is_viewer:
                        await asyncio.sleep(_VIEWER_REST_S * len(parcel))
        finally:
            self._viewers -= is_viewer

    def _subscribers(self) -> Measure:
        brokers = sum(subscription.is_broker for subscription in self._hub.subscriptions)
        bots = len(self._hub.subscriptions) - brokers - self._viewers
        counts = [(("bot",), bots), (("broker",), brokers), (("viewer",), self._viewers)]
        description = "Open streams of bots and of pages, and the connection to an MQTT broker"
        return Measure("tickstate_subscribers", description, "gauge", ("role",), counts)

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        measures = itertools.chain(self._source.measures(), [self._subscribers()])
        families = await metrics.render_families(measures)
        response = web.StreamResponse(headers={"Content-Type": metrics.CONTENT_TYPE})
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            async for pieces in sliced(families if request.method == "GET" else ()):
                await response.write(b"".join(pieces))
        return response

    async def _readiness(self, request: web.Request) -> web.Response:
        """Ready once any signal is live; the body says what the others wait for."""
        signals = [signal async for signal in self._read_all()]
        waiting = {signal.name: signal.reason for signal in signals if signal.status != "live"}
        is_ready = len(waiting) < len(signals)
        return json_response({"ready": is_ready, "not_live": waiting}, 200 if is_ready else 503)

    async def _read_all(self) -> AsyncIterator[Signal]:
        async for name in sliced(self._source.names()):
            with contextlib.suppress(KeyError):  # a reload has removed it meanwhile
                yield self._source.read(name)

    def _known(self, name: str) -> str:
        if name in (names := self._source.names()):
            return name
        nearest = difflib.get_close_matches(name[:200], names, n=1)
        error = "no signal has that name" + (f"; did you mean {nearest[0]}?" if nearest else "")
        body = _encode({"error": error}).decode()
        raise web.HTTPNotFound(text=body, content_type="application/json")


@functools.lru_cache(256)
def _text_frame(payload: bytes) -> bytes:
    """As in RFC 6455, section 5.2. Each subscriber is sent the same one."""
    size = len(payload)
    if size < 126:
        return b"\x81" + size.to_bytes(1) + payload
    length = b"\x7e" + size.to_bytes(2) if size < 2**16 else b"\x7f" + size.to_bytes(8)
    return b"\x81" + length + payload


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=_encode(value), status=status, content_type="application/json")
