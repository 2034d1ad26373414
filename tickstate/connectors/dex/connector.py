"""Keeps one pool's session connected to its node."""

import logging
from collections.abc import Sequence

from tickstate.connectors import driver
from tickstate.connectors.dex.protocols import find_protocol
from tickstate.connectors.dex.secret import Secret
from tickstate.connectors.dex.session import PoolSession
from tickstate.connectors.dex.settings import PoolSettings
from tickstate.connectors.pacing import Gate
from tickstate.connectors.protocol import VenueError
from tickstate.ticks import Sink

_CONNECTS_PER_MINUTE = 30
_REFUSALS = {
    401: ("the provider refused the key in rpc_url", 60.0),
    403: ("the provider refused the key in rpc_url, or this address", 60.0),
    429: ("too many requests for the provider's plan", 10.0),
}


class PoolConnector:
    """It has no tap, since a tap is given the URL."""

    def __init__(
        self,
        instrument: str,
        settings: PoolSettings,
        sizes: Sequence[float],
        sink: Sink,
        clock: driver.Clock,
    ) -> None:
        url, gate = settings.rpc_url.strip(), Gate(_CONNECTS_PER_MINUTE, 60.0)
        self.endpoint = driver.Endpoint(instrument, url, clock, gate, _refusal)
        self._secret = Secret(url)
        pool = find_protocol(settings.protocol)(settings, sizes)
        self._session = PoolSession(instrument, pool, sink)

    async def run(self) -> None:
        driver.log.addFilter(self._hide_url)
        try:
            await driver.drive(self._session, self.endpoint)
        finally:
            driver.log.removeFilter(self._hide_url)

    def _hide_url(self, record: logging.LogRecord) -> bool:
        """A failure to connect can quote the host, which at some providers is a key."""
        if (message := record.getMessage()).startswith(label := self.endpoint.label):
            record.msg, record.args = label + self._secret.hide(message.removeprefix(label)), ()
        return True


def _refusal(http_status: int, retry_after_s: float) -> VenueError:
    cause, wait_s = _REFUSALS.get(http_status, ("rpc_url does not lead to a WebSocket", 0.0))
    return VenueError(f"HTTP {http_status}: {cause}", retry_after_s or wait_s)
