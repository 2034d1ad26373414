"""Who may use the HTTP routes."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from aiohttp import web

from tickstate.errors import SettingsError

# A browser cannot add a header to a WebSocket, so the page offers the token as a subprotocol.
TOKEN_PROTOCOL = "token."


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_token(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise SettingsError(
            f"other machines can reach {host}, so it needs a token: set TICKSTATE_TOKEN in the "
            "environment, or listen on 127.0.0.1"
        )


def refusal(request: web.Request, token: str | None, is_public: bool) -> tuple[int, str] | None:
    """The status and reason with which to refuse a request, if it must be."""
    host = request.headers.get("Host", "")
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2].lower() != host.lower():
        return 403, "pages of other origins may not use this daemon"
    if token is None:
        # A page can point its own name at 127.0.0.1, but cannot hide that name.
        return None if _names_loopback(host) else (403, "use 127.0.0.1 or localhost as the host")
    if is_public or _has_token(request, token):
        return None
    return 401, "send the token as `Authorization: Bearer TOKEN`"


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _has_token(request: web.Request, token: str) -> bool:
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    offers = [(bearer.strip(), token)] if scheme.lower() == "bearer" else []
    for protocol in request.headers.get("Sec-WebSocket-Protocol", "").split(","):
        offers.append((protocol.strip(), TOKEN_PROTOCOL + token.encode().hex()))
    return any(given.isascii() and hmac.compare_digest(given, wanted) for given, wanted in offers)
