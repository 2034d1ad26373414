"""Any venue, played from a capture over loopback."""

import asyncio
import contextlib

from aiohttp import web
from yarl import URL

from tests.connectors.venue_support import json_lines


class RecordedVenue:
    """Answers REST from a capture, and sends its frames when told to."""

    def __init__(self, capture):
        entries = json_lines(capture)
        self._replies = {URL(e["url"]).path_qs: e["data"] for e in entries if e["t"] == "http"}
        self.frames = [e["data"] for e in entries if e["t"] == "recv"]
        self.socket, self.subscriptions, self.peers = None, [], set()
        self.refusal = None

    async def play(self, frames):
        for frame in frames:
            await self.socket.send_str(frame)
            await asyncio.sleep(0.001)

    async def handle(self, request):
        self.peers.add(request.transport.get_extra_info("peername"))
        if self.refusal:
            return web.Response(status=self.refusal, headers={"Retry-After": "777"})
        if "Upgrade" not in request.headers:
            body = self._replies.get(request.path_qs)
            return web.Response(text=body or "", status=200 if body else 404)
        self.socket, self.subscriptions = (socket := web.WebSocketResponse()), []
        await socket.prepare(request)
        async for message in socket:
            if message.data == "ping":
                await socket.send_str("pong")
            else:
                self.subscriptions.append(message.data)
        return socket


@contextlib.asynccontextmanager
async def recorded(capture, tls=None):
    """Gives the venue, and the `venues` table that points at it."""
    venue, app = RecordedVenue(capture), web.Application()
    app.router.add_get("/{path:.*}", venue.handle)
    await (runner := web.AppRunner(app, shutdown_timeout=0.05)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    address = f"{'s' if tls else ''}://127.0.0.1:{runner.addresses[0][1]}"
    urls = {"ws_url": f"ws{address}", "rest_url": f"http{address}"}
    try:
        yield venue, {capture.partition("_")[0]: urls}
    finally:
        await runner.cleanup()
