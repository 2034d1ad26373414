"""Signals from the daemon's WebSocket stream, and inputs by HTTP."""

import asyncio
import http.client
import ssl
from collections.abc import Sequence
from urllib.parse import quote, urlencode, urlsplit

import msgspec
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, WebSocketException

from tickstate.client.board import Board
from tickstate.client.link import Link
from tickstate.errors import InputError
from tickstate.signals import AnyInput, Signal

_TIMEOUT_S = 3.0
_decode = msgspec.json.Decoder(Signal).decode


class WebSocketLink(Link):
    def __init__(
        self, url: str, names: Sequence[str], token: str | None, tls: ssl.SSLContext | None
    ) -> None:
        parts = urlsplit(url)
        if parts.username is not None:
            raise InputError("give the daemon's token as `token`, not in its address")
        is_secure = parts.scheme in ("https", "wss")
        self._host = parts.netloc
        self._tls = (tls or ssl.create_default_context()) if is_secure else None
        self._root = parts.path.removesuffix("/v1/stream").rstrip("/")
        self._query = urlencode([("name", name) for name in names])
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    async def follow(self, board: Board) -> None:
        scheme = "wss" if self._tls else "ws"
        url = f"{scheme}://{self._host}{self._root}/v1/stream?{self._query}"
        try:
            async with connect(
                url,
                additional_headers=self._headers,
                proxy=None,
                ssl=self._tls,
                ping_interval=_TIMEOUT_S,
                ping_timeout=_TIMEOUT_S,
                close_timeout=0.2,
            ) as socket:
                async for message in socket:
                    board.put(_decode(message))
        except InvalidStatus as error:
            raise ConnectionError(_complaint(bytes(error.response.body))) from None
        except (WebSocketException, ValueError) as error:
            raise ConnectionError(str(error)) from None

    async def deliver(self, name: str, message: AnyInput) -> None:
        status, body = await asyncio.to_thread(self._post, name, msgspec.json.encode(message))
        if status == 429 or status >= 500:
            raise ConnectionError(_complaint(body))
        if status != 200:
            raise InputError(_complaint(body))

    def _post(self, name: str, payload: bytes) -> tuple[int, bytes]:
        connection = (
            http.client.HTTPSConnection(self._host, timeout=_TIMEOUT_S, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._host, timeout=_TIMEOUT_S)
        )
        try:
            path = f"{self._root}/v1/inputs/{quote(name, safe='')}"
            connection.request("POST", path, payload, self._headers)
            response = connection.getresponse()
            return response.status, response.read()
        except http.client.HTTPException as error:
            raise ConnectionError(repr(error)) from None
        finally:
            connection.close()


def _complaint(body: bytes) -> str:
    try:
        return str(msgspec.json.decode(body)["error"])
    except (ValueError, LookupError, TypeError):
        return f"an unexpected reply: {body[:100]!r}"
