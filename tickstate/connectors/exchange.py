"""Follows a venue's instrument list, and streams each wanted instrument once it trades."""

import asyncio
import contextlib
import difflib
import logging
from collections.abc import Sequence

import aiohttp
from yarl import URL

from tickstate.connectors.driver import Clock, Endpoint, Tap, drive, retry_after_s
from tickstate.connectors.pacing import Gate, backoff_s
from tickstate.connectors.protocol import Listing, Venue, VenueError
from tickstate.ticks import FeedStatus, Notice, Sink

_REST_TIMEOUT_S = 20.0
_LIST_EVERY_S = 60.0
_LIST_WHILE_WAITING_EVERY_S = 3.0

log = logging.getLogger(__name__)


class ExchangeConnector:
    def __init__(
        self,
        venue: Venue,
        instruments: Sequence[str],
        sink: Sink,
        clock: Clock,
        tap: Tap | None = None,
    ) -> None:
        self._venue, self._instruments, self._sink, self._clock = venue, instruments, sink, clock
        gate = Gate(venue.connects_per_5_min, 300.0)
        label = f"{venue.name} {venue.market}"
        self.endpoint = Endpoint(label, venue.ws_url, clock, gate, venue.refusal, tap)
        self._streaming: set[str] = set()
        self._told: dict[tuple[str, type], Notice] = {}
        self._changed = asyncio.Event()

    def follow(self, instruments: Sequence[str]) -> None:
        """Stream these from now on."""
        if instruments != self._instruments:
            self._instruments = instruments
            self._told = {key: told for key, told in self._told.items() if key[0] in instruments}
            self._changed.set()

    async def run(self) -> None:
        """Run until cancelled."""
        timeout = aiohttp.ClientTimeout(total=_REST_TIMEOUT_S)
        async with aiohttp.ClientSession(timeout=timeout) as http, asyncio.TaskGroup() as sockets:
            while True:
                listings = await self._list_patiently(http)
                for session in self._venue.sessions(self._take(listings), self._sink):
                    sockets.create_task(drive(session, self.endpoint))
                self._sink.flush()
                self._changed.clear()
                is_waiting = not self._streaming.issuperset(self._instruments)
                with contextlib.suppress(TimeoutError):
                    wait_s = _LIST_WHILE_WAITING_EVERY_S if is_waiting else _LIST_EVERY_S
                    await asyncio.wait_for(self._changed.wait(), wait_s)

    def _take(self, listings: list[Listing]) -> list[Listing]:
        """Pass on what has changed, and give the listings that need a stream now."""
        by_name, starting = {listing.instrument.upper(): listing for listing in listings}, []
        for instrument in self._instruments:
            listing = by_name.get(instrument.upper())
            if listing:
                self._tell(listing.details)
            if listing and listing.state == "trading":
                self._tell(FeedStatus(instrument, "open"))
                starting += [listing] if instrument not in self._streaming else []
            elif listing and listing.state == "halted":
                self._tell(
                    FeedStatus(instrument, "halted", f"the venue says {listing.venue_status}")
                )
            elif listing:
                self._tell(FeedStatus(instrument, "down", "listed, but not trading yet"))
            elif instrument in self._streaming:
                self._tell(FeedStatus(instrument, "halted", "the venue no longer lists it"))
            else:
                self._tell(FeedStatus(instrument, "down", _not_listed(instrument, listings)))
        self._streaming.update(listing.instrument for listing in starting)
        return starting

    def _tell(self, notice: Notice) -> None:
        if self._told.get((notice.instrument, type(notice))) == notice:
            return
        self._told[notice.instrument, type(notice)] = notice
        if isinstance(notice, FeedStatus) and notice.reason:
            log.warning("%s: %s", notice.instrument, notice.reason)
        self._sink.notice(self._clock(), notice)

    async def _list_patiently(self, http: aiohttp.ClientSession) -> list[Listing]:
        delays_s = backoff_s(first_s=1.0)
        while True:
            try:
                return await self._list(http)
            except VenueError as error:
                failure = error
            except (aiohttp.ClientError, OSError) as error:
                failure = VenueError(str(error) or "timed out")
            except ValueError as error:
                failure = VenueError(f"the reply is not an instrument list: {error}")
            reason = f"cannot reach {self.endpoint.label}, still trying: {failure}"
            for instrument in self._instruments:
                if instrument not in self._streaming:
                    self._tell(FeedStatus(instrument, "down", reason))
            self._sink.flush()
            await asyncio.sleep(max(next(delays_s), failure.wait_s))

    async def _list(self, http: aiohttp.ClientSession) -> list[Listing]:
        pages = self._venue.list_instruments()
        path = next(pages)
        while True:
            url = URL(self._venue.rest_url.rstrip("/") + path, encoded=True)
            async with http.get(url, allow_redirects=False) as response:
                if response.status != 200:
                    wait_s = retry_after_s(response.headers.get("Retry-After"))
                    raise self._venue.refusal(response.status, wait_s)
                body = await response.read()
            try:
                path = pages.send(body)
            except StopIteration as done:
                return list(done.value)


def _not_listed(instrument: str, listings: Sequence[Listing]) -> str:
    symbols = [listing.instrument.partition(":")[2] for listing in listings]
    nearest = difflib.get_close_matches(instrument.partition(":")[2], symbols, n=3, cutoff=0.5)
    hint = f"; did you mean {' or '.join(nearest)}?" if nearest else ""
    return f"not listed, so waiting for it{hint}"
