"""Chooses the way to the daemon from its address."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tickstate.client.link import Link
from tickstate.errors import InputError

if TYPE_CHECKING:
    import ssl


def link_to(
    url: str, names: Sequence[str], token: str | None, tls: "ssl.SSLContext | None"
) -> Link:
    url = url.strip() if "://" in url else f"http://{url.strip()}"
    try:
        parts = urlsplit(url)
        is_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address:
        raise InputError("the address must be like http://127.0.0.1:9464 or mqtt://127.0.0.1:1883")
    if parts.scheme in ("mqtt", "mqtts"):
        from tickstate.client.mqtt import MqttLink

        return MqttLink(url, names, tls)
    if parts.scheme not in ("http", "https", "ws", "wss"):
        raise InputError(f"the client speaks http, ws and mqtt, not {parts.scheme}")
    from tickstate.client.websocket import WebSocketLink

    token = (token or os.environ.get("TICKSTATE_TOKEN", "")).strip()
    return WebSocketLink(url, names, token, tls)
