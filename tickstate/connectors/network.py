"""What REST and sockets share: proxies, and REST requests that respect the venue's limits."""

import contextlib
import email.utils
import ipaddress
import ssl
import time
import urllib.request
from collections.abc import Callable

import aiohttp
from yarl import URL

from tickstate.connectors.pacing import Gate
from tickstate.connectors.protocol import VenueError

MOST_REPLY_BYTES = 64 * 2**20
_TIMEOUT = aiohttp.ClientTimeout(total=30.0, sock_connect=5.0, sock_read=5.0)
# Binance's longest ban.
_LONGEST_WAIT_S = 3 * 86_400.0
# In NO_PROXY, as browsers spell it, this sends loopback through the proxy too.
_PROXY_LOOPBACK = "<-loopback>"


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for a URL."""
    target, proxies = URL(url), urllib.request.getproxies()
    if _is_loopback(target.host or "") and _PROXY_LOOPBACK not in proxies.get("no", ""):
        return None
    schemes = target.scheme, target.scheme.replace("ws", "http"), "all"
    proxy = next((proxies[scheme] for scheme in schemes if scheme in proxies), None)
    if not proxy or urllib.request.proxy_bypass(f"{target.host}:{target.port}"):
        return None
    with contextlib.suppress(ValueError):
        parsed = URL(proxy if "://" in proxy else f"http://{proxy}")
        if parsed.scheme in ("http", "https") and parsed.host:
            return str(parsed)
    # The address is left out because it may hold a password.
    raise VenueError("the proxy in the environment must be like http://host:port")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def retry_after_s(header: str | None) -> float:
    """A Retry-After header, which holds seconds or a date; 0 if there is none."""
    try:
        wait_s = float(header or 0)
    except ValueError:
        date = email.utils.parsedate_tz(header)
        wait_s = email.utils.mktime_tz(date) - time.time() if date else 0.0
    return min(wait_s, _LONGEST_WAIT_S) if wait_s > 0.0 else 0.0


class Rest:
    """A venue's public REST API."""

    def __init__(
        self,
        http: aiohttp.ClientSession,
        url: str,
        gate: Gate,
        refusal: Callable[[int, float], VenueError],
        tls: ssl.SSLContext | None,
    ) -> None:
        self._http, self._url, self._tls = http, url.rstrip("/"), tls
        self._gate, self._refusal = gate, refusal

    async def get(self, path: str, weight: int) -> bytes:
        """The reply's body, or a VenueError. A refusal shuts the gate."""
        await self._gate.wait(weight)
        try:
            return await self._get(self._url + path)
        except aiohttp.ClientHttpProxyError as error:
            raise VenueError(f"the proxy refused: HTTP {error.status}") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise VenueError(str(error) or "timed out") from None

    async def _get(self, url: str) -> bytes:
        async with self._http.get(
            URL(url, encoded=True),
            allow_redirects=False,
            proxy=proxy_for(url),
            ssl=self._tls or True,
            timeout=_TIMEOUT,
        ) as response:
            # A 400 says in its body what was wrong, such as a symbol that is not listed.
            if response.status not in (200, 400):
                wait_s = retry_after_s(response.headers.get("Retry-After"))
                refusal = self._refusal(response.status, wait_s)
                self._gate.ban.impose(refusal)
                raise refusal
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MOST_REPLY_BYTES:
                    raise VenueError(f"a reply of more than {MOST_REPLY_BYTES} bytes")
            return bytes(body)
