"""The HTTP server: where it listens, whom it lets in, and how many."""

import asyncio
import contextlib
import errno
from collections.abc import AsyncIterator
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

from tickstate.errors import SettingsError
from tickstate.outputs import access
from tickstate.outputs.api import Api, json_response
from tickstate.outputs.hub import Hub
from tickstate.outputs.inputs import MOST_INPUT_BYTES
from tickstate.outputs.page import page_routes

MOST_CONNECTIONS = 512
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@contextlib.asynccontextmanager
async def serve_http(
    hub: Hub, host: str, port: int, token: str | None = None
) -> AsyncIterator[int]:
    """Serve for the length of the block; gives the port, which may have been asked for as 0."""
    access.require_token(host, token)
    runner = web.AppRunner(_application(hub, token), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    handlers = cast(web.Server, runner.server)

    def accept() -> asyncio.Protocol:
        # The feeds need file descriptors too.
        return handlers() if len(handlers.connections) < MOST_CONNECTIONS else _TurnAway()

    try:
        listener = await asyncio.get_running_loop().create_server(accept, host, port)
    except OSError as error:
        is_taken = error.errno == errno.EADDRINUSE
        cause = "the port is taken, perhaps by another tickstate" if is_taken else error.strerror
        fix = "choose another http.listen, or for the demo --listen"
        raise SettingsError(f"cannot listen on {host}:{port}: {cause}; {fix}") from None
    try:
        yield listener.sockets[0].getsockname()[1]
    finally:
        listener.close()
        await runner.cleanup()


def _application(hub: Hub, token: str | None) -> web.Application:
    # These say nothing about markets or positions.
    public = [web.get("/healthz", _health), *page_routes()]
    public_handlers = {route.handler for route in public}

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        is_public = request.match_info.handler in public_handlers
        if refusal := access.refusal(request, token, is_public):
            return json_response({"error": refusal[1]}, refusal[0])
        return await handler(request)

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    app = web.Application(middlewares=[guard], client_max_size=MOST_INPUT_BYTES)
    api = Api(hub)
    app.add_routes([*public, *api.routes()])
    app.on_shutdown.append(api.close_streams)
    app.on_response_prepare.append(add_headers)
    return app


async def _health(request: web.Request) -> web.Response:
    return json_response({"status": "ok"})


class _TurnAway(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        reply = b"HTTP/1.1 503 Too Many Connections\r\nContent-Length: 0\r\n\r\n"
        cast(asyncio.Transport, transport).write(reply)
        transport.close()
