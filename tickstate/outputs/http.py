"""The HTTP routes and the WebSocket stream."""

import asyncio
import contextlib
import difflib
from collections.abc import AsyncIterator

import msgspec
from aiohttp import WSMsgType, web

from tickstate.errors import SettingsError
from tickstate.outputs import metrics
from tickstate.outputs.hub import Hub
from tickstate.signals import AnyInput

MOST_INPUT_BYTES = 16 * 1024
_encode = msgspec.json.Encoder().encode


@contextlib.asynccontextmanager
async def serve_http(hub: Hub, host: str, port: int) -> AsyncIterator[int]:
    """Serve for the length of the block; gives the port, which may have been asked for as 0."""
    routes = _Routes(hub)
    app = web.Application(client_max_size=MOST_INPUT_BYTES)
    app.router.add_get("/v1/signals", routes.all_signals)
    app.router.add_get("/v1/signals/{name:.+}", routes.one_signal)
    app.router.add_get("/v1/stream", routes.stream)
    app.router.add_post("/v1/inputs/{name:.+}", routes.take_input)
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_get("/healthz", routes.health)
    app.router.add_get("/readyz", routes.readiness)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            problem = f"cannot listen on {host}:{port}: {error.strerror}"
            raise SettingsError(f"{problem}; choose another http.listen") from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


class _Routes:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._source = hub, hub.source

    async def all_signals(self, request: web.Request) -> web.Response:
        return _json([self._source.read(name) for name in self._source.names()])

    async def one_signal(self, request: web.Request) -> web.Response:
        return _json(self._source.read(self._known(request.match_info["name"])))

    async def take_input(self, request: web.Request) -> web.Response:
        name = self._known(request.match_info["name"])
        try:
            await self._source.send(name, msgspec.json.decode(await request.read(), type=AnyInput))
        except ValueError as error:
            return _json({"error": str(error)}, status=400)
        return _json(self._source.read(name))

    async def stream(self, request: web.Request) -> web.WebSocketResponse:
        names = {self._known(name) for name in request.query.getall("name", [])}
        socket = web.WebSocketResponse(heartbeat=20.0, compress=False, max_msg_size=1024)
        await socket.prepare(request)
        sending = asyncio.create_task(self._send_signals(socket, names))
        try:
            async for _ in socket:
                pass
        finally:
            sending.cancel()
        return socket

    async def _send_signals(self, socket: web.WebSocketResponse, names: set[str]) -> None:
        with self._hub.subscribe(names) as subscription, contextlib.suppress(ConnectionError):
            async for signal in subscription:
                await socket.send_frame(_encode(signal), WSMsgType.TEXT)

    async def metrics(self, request: web.Request) -> web.Response:
        body = metrics.render(self._source.measures())
        return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def health(self, request: web.Request) -> web.Response:
        return _json({"status": "ok"})

    async def readiness(self, request: web.Request) -> web.Response:
        """Ready once any signal is live; the body says what the others wait for."""
        signals = [self._source.read(name) for name in self._source.names()]
        waiting = {signal.name: signal.reason for signal in signals if signal.status != "live"}
        is_ready = len(waiting) < len(signals)
        return _json({"ready": is_ready, "not_live": waiting}, status=200 if is_ready else 503)

    def _known(self, name: str) -> str:
        if name in (names := self._source.names()):
            return name
        nearest = difflib.get_close_matches(name[:200], names, n=1)
        error = "no signal has that name" + (f"; did you mean {nearest[0]}?" if nearest else "")
        raise web.HTTPNotFound(
            text=_encode({"error": error}).decode(), content_type="application/json"
        )


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=_encode(value), status=status, content_type="application/json")
