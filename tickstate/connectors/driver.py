"""Owns the socket of a session: dials, paces what it sends, and reconnects for ever."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from dataclasses import dataclass

import picows

from tickstate.connectors.pacing import Gate, backoff_s
from tickstate.connectors.protocol import Session, VenueError
from tickstate.ticks import SECOND_NS

Clock = Callable[[], int]
# Sees each frame with its URL and receipt time, before the session does.
Tap = Callable[[str, int, bytes], None]

MOST_FRAME_BYTES = 16 * 2**20
_CONNECT_TIMEOUT_S = 10.0
_PING_AFTER_NS = 10 * SECOND_NS
_STEADY_NS = 30 * SECOND_NS
_TEXT, _CLOSE = picows.WSMsgType.TEXT, picows.WSMsgType.CLOSE
_DATA = (_TEXT, picows.WSMsgType.BINARY, picows.WSMsgType.CONTINUATION)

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


async def drive(session: Session, endpoint: Endpoint) -> None:
    """Run until cancelled."""
    delays_s, last_reason = backoff_s(), ""
    while True:
        await endpoint.gate.wait()
        dialled_ns = endpoint.clock()
        try:
            await _converse(session, endpoint)
        except (VenueError, OSError, picows.WSError) as error:
            failure = _explain(error, endpoint)
        if endpoint.clock() - dialled_ns > _STEADY_NS:
            delays_s, last_reason = backoff_s(), ""
        if str(failure) != last_reason:
            log.warning("%s: %s; reconnecting", endpoint.label, failure)
        last_reason = str(failure)
        endpoint.reconnects += 1
        session.report_down(endpoint.clock(), last_reason)
        session.sink.flush()
        endpoint.gate.shut(failure.wait_s)
        await asyncio.sleep(next(delays_s))


def retry_after_s(header: str | None) -> float:
    return float(header) if header and header.isdecimal() else 0.0


def _explain(error: Exception, endpoint: Endpoint) -> VenueError:
    if isinstance(error, VenueError):
        return error
    if response := getattr(error, "response", None):
        wait_s = retry_after_s(response.headers.get("Retry-After"))
        return endpoint.refusal(int(response.status), wait_s)
    return VenueError(f"cannot connect: {str(error) or 'timed out'}")


async def _converse(session: Session, endpoint: Endpoint) -> None:
    """One connection. It ends by raising the reason."""
    url = endpoint.url.rstrip("/") + session.path
    listener = _Listener(session, endpoint, url)
    async with asyncio.timeout(_CONNECT_TIMEOUT_S):
        transport, _ = await picows.ws_connect(
            lambda: listener,
            url,
            # Its own pings and pongs would hide the last frame of a read from the listener.
            enable_auto_pong=False,
            max_frame_size=MOST_FRAME_BYTES,
            max_redirects=0,
        )
    pinged_ns = 0
    try:
        while listener.failure is None:
            listener.attention.clear()
            now_ns = endpoint.clock()
            if now_ns >= session.deadline_ns:
                session.expire(now_ns)
                session.sink.flush()
            if now_ns - listener.heard_ns > _PING_AFTER_NS:
                if pinged_ns <= listener.heard_ns:
                    transport.send_ping()
                    pinged_ns = now_ns
                elif now_ns - pinged_ns > _PING_AFTER_NS:
                    raise VenueError("the connection is silent and does not answer pings")
            if session.outgoing:
                transport.send(_TEXT, session.outgoing.popleft())
                await asyncio.sleep(session.send_interval_s)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min((session.deadline_ns - now_ns) / SECOND_NS, 1.0)):
                    await listener.attention.wait()
        raise listener.failure
    finally:
        transport.send_close(picows.WSCloseCode.OK)
        transport.disconnect(graceful=False)


class _Listener(picows.WSListener):
    def __init__(self, session: Session, endpoint: Endpoint, url: str) -> None:
        self.failure: VenueError | None = None
        self.attention = asyncio.Event()
        self._session, self._endpoint, self._url = session, endpoint, url
        self._receive = self._tap_and_receive if endpoint.tap else session.receive
        self.heard_ns = endpoint.clock()
        self._now_ns = 0
        self._deadline_ns = 0
        self._fragments = bytearray()

    def on_ws_connected(self, transport: picows.WSTransport) -> None:
        self._session.open(self._endpoint.clock())

    def on_ws_frame(self, transport: picows.WSTransport, frame: picows.WSFrame) -> None:
        # Frames of one read arrived together, so they share a time and one round of signals.
        now_ns = self._now_ns
        if not now_ns:
            now_ns = self._now_ns = self._endpoint.clock()
        try:
            if frame.msg_type is _TEXT and frame.fin:
                self._receive(frame.get_payload_as_bytes(), now_ns)
            else:
                self._on_rare_frame(transport, frame, now_ns)
        except VenueError as error:
            self._fail(error)
        if frame.last_in_buffer:
            self._end_read()

    def on_ws_disconnected(self, transport: picows.WSTransport) -> None:
        self._fail(VenueError("the connection was lost"))

    def _end_read(self) -> None:
        session, self.heard_ns, self._now_ns = self._session, self._now_ns, 0
        session.sink.flush()
        if session.outgoing or session.deadline_ns != self._deadline_ns:
            self._deadline_ns = session.deadline_ns
            self.attention.set()

    def _on_rare_frame(
        self, transport: picows.WSTransport, frame: picows.WSFrame, now_ns: int
    ) -> None:
        if frame.msg_type is picows.WSMsgType.PING:
            transport.send_pong(frame.get_payload_as_bytes())
        if frame.msg_type is _CLOSE:
            raise VenueError(f"the venue closed the connection ({frame.get_close_code().name})")
        if frame.msg_type in _DATA:
            self._fragments += frame.get_payload_as_memoryview()
            if len(self._fragments) > MOST_FRAME_BYTES:
                self._fragments.clear()
                raise VenueError(f"a message of more than {MOST_FRAME_BYTES} bytes")
            if frame.fin:
                message, self._fragments = bytes(self._fragments), bytearray()
                self._receive(message, now_ns)

    def _tap_and_receive(self, frame: bytes | memoryview, now_ns: int) -> None:
        if self._endpoint.tap:
            self._endpoint.tap(self._url, now_ns, bytes(frame))
        self._session.receive(frame, now_ns)

    def _fail(self, error: VenueError) -> None:
        self.failure = self.failure or error
        self.attention.set()
