"""Owns the socket of a session: dials, paces what it sends, and reconnects for ever."""

import asyncio
import functools
import logging
import math
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from tickstate.connectors.handover import Handover
from tickstate.connectors.link import MOST_FRAME_BYTES, Clock, Link
from tickstate.connectors.network import retry_after_s
from tickstate.connectors.pacing import Gate, backoff_s
from tickstate.connectors.protocol import Frame, Session, VenueError
from tickstate.ticks import SECOND_NS
from tickstate.waiting import wait_at_most

__all__ = ["LONGEST_BACKOFF_S", "MOST_FRAME_BYTES", "Clock", "Endpoint", "Tap", "drive"]

# Sees each frame with its URL and receipt time, before the session does.
Tap = Callable[[str, int, bytes], None]

# Short, so that a venue that is back is found within seconds. The gate keeps to its limits.
LONGEST_BACKOFF_S = 3.0
_STEADY_NS = 10 * SECOND_NS
_LONGEST_SLEEP_S = 0.5

log = logging.getLogger(__name__)


@dataclass
class Endpoint:
    """What the sockets to one venue share."""

    label: str
    url: str
    clock: Clock
    gate: Gate
    refusal: Callable[[int, float], VenueError]
    tap: Tap | None = None
    reconnects: int = 0
    unreadable_frames: int = 0
    # A missing pong means nothing from a server that talks, but has never sent one.
    answers_pings: bool = False
    # Gets a REST path of the given weight, for sessions that have `fetches`.
    fetch: Callable[[str, int], Awaitable[bytes]] | None = None

    def tls_for(self, url: str) -> ssl.SSLContext | None:
        """Verifies the certificate and the host's name against the system's authorities."""
        return self._tls if url.startswith(("wss:", "https:")) else None

    @functools.cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()


async def drive(session: Session, endpoint: Endpoint) -> None:
    """Run until cancelled."""
    delays_s, last_reason = backoff_s(longest_s=LONGEST_BACKOFF_S), ""
    while True:
        if endpoint.gate.ban.left_s:
            _report_down(session, endpoint, endpoint.gate.ban.reason or last_reason)
        await endpoint.gate.wait()
        dialled_ns = endpoint.clock()
        try:
            await _Conversation(session, endpoint).run()
        except Exception as error:
            reason = _note_failure(error, endpoint)
        if endpoint.clock() - dialled_ns > _STEADY_NS:
            delays_s, last_reason = backoff_s(longest_s=LONGEST_BACKOFF_S), ""
        if reason != last_reason:
            log.warning("%s: %s; reconnecting", endpoint.label, reason)
        last_reason = reason
        endpoint.reconnects += 1
        _report_down(session, endpoint, reason)
        await asyncio.sleep(next(delays_s))


def _report_down(session: Session, endpoint: Endpoint, reason: str) -> None:
    session.report_down(endpoint.clock(), reason)
    session.sink.flush()


def _note_failure(error: Exception, endpoint: Endpoint) -> str:
    """Settle it with the gate, and give the reason."""
    if response := getattr(error, "response", None):
        wait_s = retry_after_s(response.headers.get("Retry-After"))
        error = endpoint.refusal(int(response.status), wait_s)
    if isinstance(error, VenueError):
        endpoint.gate.ban.impose(error)
        return str(error)
    if isinstance(error, OSError) and not isinstance(error, ssl.SSLError | ConnectionResetError):
        endpoint.gate.refund()
    return f"cannot connect: {str(error) or 'timed out'}"


class _Conversation:
    """A session from one `open` until the failure that ends it."""

    def __init__(self, session: Session, endpoint: Endpoint) -> None:
        self._session, self._endpoint = session, endpoint
        self._url = endpoint.url.rstrip("/") + session.path
        self._deliver = self._tap_and_receive if endpoint.tap else session.receive
        self._link = Link(session, endpoint.clock, self._deliver, session.open)
        self._fetching: asyncio.Task[None] | None = None
        self._renew_at_ns = math.inf
        self._checked_ns = endpoint.clock()
        self._silent_s, self._has_pinged = 0.0, False
        self._has_tried_ping = endpoint.answers_pings

    async def run(self) -> None:
        """It ends by raising the reason."""
        session, endpoint = self._session, self._endpoint
        session.is_ending = False
        session.fetches.clear()
        try:
            await self._link.dial(self._url, endpoint.tls_for(self._url))
            self._renew_at_ns = endpoint.clock() + session.lifetime_s * SECOND_NS
            while self._link.failure is None:
                await self._tend(self._link)
            self._link.close()
            await self._link.wait_closed()
            raise self._link.failure
        finally:
            self._link.close()
            self._collect_counts()
            if self._fetching:
                self._fetching.cancel()

    async def _tend(self, link: Link) -> None:
        """Do what is due, or wait for something to be."""
        session, now_ns = self._session, self._endpoint.clock()
        link.attention.clear()
        self._collect_counts()
        if now_ns >= session.deadline_ns:
            session.expire(now_ns)
            session.sink.flush()
        if session.fetches and (self._fetching is None or self._fetching.done()):
            self._fetching = asyncio.create_task(self._fetch())
        if session.is_ending:
            session.is_ending, self._renew_at_ns = False, now_ns
        if self._needs_ping(now_ns):
            link.transport.send_ping()
            await asyncio.sleep(session.send_interval_s)
        elif now_ns >= self._renew_at_ns and not self._endpoint.gate.ban.left_s:
            await self._renew()
        elif session.outgoing:
            link.send(session.outgoing.popleft())
            if not self._has_tried_ping:
                self._has_tried_ping = True
                link.transport.send_ping()
                await asyncio.sleep(session.send_interval_s)
            await asyncio.sleep(session.send_interval_s)
        else:
            wait_s = min((session.deadline_ns - now_ns) / SECOND_NS, _LONGEST_SLEEP_S)
            await wait_at_most(link.attention.wait(), max(wait_s, 0.001))

    def _needs_ping(self, now_ns: int) -> bool:
        """Raises if the last ping has had its time."""
        since_ns = max(self._checked_ns, self._link.heard_ns)
        self._endpoint.answers_pings |= self._link.has_ponged
        if self._link.heard_ns and not self._endpoint.answers_pings:
            return False
        if self._link.heard_ns >= self._checked_ns:
            self._silent_s, self._has_pinged = 0.0, False
        # A stall of this process is not the socket's silence.
        self._silent_s += min((now_ns - since_ns) / SECOND_NS, _LONGEST_SLEEP_S)
        self._checked_ns = now_ns
        if self._has_pinged and self._silent_s >= self._session.pong_within_s:
            raise VenueError("the connection is silent and does not answer pings")
        if self._has_pinged or self._silent_s < self._session.ping_after_s:
            return False
        self._silent_s, self._has_pinged = 0.0, True
        return True

    async def _renew(self) -> None:
        session, endpoint = self._session, self._endpoint
        await endpoint.gate.wait()
        handover = Handover(session, endpoint.clock, self._deliver)
        try:
            self._link = await handover.run(self._link, self._url, endpoint.tls_for(self._url))
        except Exception as error:
            reason = _note_failure(error, endpoint)
            log.warning("%s: no second socket yet: %s", endpoint.label, reason)
            self._renew_at_ns = endpoint.clock() + LONGEST_BACKOFF_S * SECOND_NS
        else:
            session.is_ending = False
            endpoint.reconnects += handover.has_gap
            self._renew_at_ns = endpoint.clock() + session.lifetime_s * SECOND_NS

    async def _fetch(self) -> None:
        """One attempt at each. The session asks again for what it still lacks."""
        session, endpoint = self._session, self._endpoint
        while session.fetches and endpoint.fetch:
            path, weight = next(iter(session.fetches.items()))
            try:
                body = await endpoint.fetch(path, weight)
            except VenueError as error:
                log.warning("%s: cannot get %s: %s", endpoint.label, path, error)
                continue
            finally:
                session.fetches.pop(path, None)
            try:
                if frame := session.frame_of_reply(path, body):
                    self._deliver(frame, endpoint.clock())
                    session.sink.flush()
            except Exception as error:
                self._link.fail(error)

    def _collect_counts(self) -> None:
        self._endpoint.unreadable_frames += self._session.unreadable
        self._session.unreadable = 0

    def _tap_and_receive(self, frame: Frame, now_ns: int) -> None:
        if self._endpoint.tap:
            self._endpoint.tap(self._url, now_ns, bytes(frame))
        self._session.receive(frame, now_ns)
