"""Dials an MQTT broker, for the daemon and the client alike."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import aiomqtt

from tickstate.errors import SettingsError

_T = TypeVar("_T")
_KEEPALIVE_S = 5
# A broker that dies while it is being dialled is noticed only by this.
_ANSWER_WITHIN_S = 3.0


class _Client(aiomqtt.Client):
    async def _wait_for(self, fut: Awaitable[_T], timeout: float | None) -> _T:  # noqa: ASYNC109
        """aiomqtt's own can lose a cancellation on Python 3.11."""
        try:
            async with asyncio.timeout(timeout or self.timeout):
                return await fut
        except TimeoutError:
            raise aiomqtt.MqttError("the broker does not answer") from None

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        """aiomqtt watches the descriptor a turn later, even if the socket has closed by then."""

        def write() -> None:
            try:
                client.loop_write()
            except Exception as error:
                if not self._disconnected.done():
                    self._disconnected.set_exception(error)

        def watch() -> None:
            if sock.fileno() >= 0:
                self._loop.add_writer(sock.fileno(), write)

        self._loop.call_soon_threadsafe(watch)


def broker_client(url: str, tls: ssl.SSLContext | None = None, **options: Any) -> aiomqtt.Client:
    """`mqtt://[user:password@]host[:port]`; `mqtts://` verifies by `tls` or the system."""
    parts = urlsplit(url)
    is_secure = parts.scheme == "mqtts"
    return _Client(
        parts.hostname or "",
        parts.port or (8883 if is_secure else 1883),
        username=unquote(parts.username) if parts.username else None,
        password=unquote(parts.password) if parts.password else None,
        tls_context=(tls or ssl.create_default_context()) if is_secure else None,
        keepalive=_KEEPALIVE_S,
        timeout=_ANSWER_WITHIN_S,
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        **options,
    )


def broker_tls(ca_file: str | None, cert_file: str | None, key_file: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            context.load_cert_chain(cert_file, key_file)
    except OSError as error:
        raise SettingsError(f"mqtt: the certificate files cannot be used: {error}") from None
    return context
