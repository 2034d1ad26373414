"""One WebSocket connection: frames in, and a note of why it ended."""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import Callable
from typing import Any

import picows

from tickstate.connectors.network import proxy_for
from tickstate.connectors.protocol import Frame, Session, VenueError
from tickstate.waiting import wait_at_most

Clock = Callable[[], int]
Receive = Callable[[Frame, int], None]

MOST_FRAME_BYTES = 16 * 2**20
_CONNECT_TIMEOUT_S = 5.0
_MOST_READ_BYTES = 256 * 1024
_TEXT, _CLOSE = picows.WSMsgType.TEXT, picows.WSMsgType.CLOSE
_DATA = (_TEXT, picows.WSMsgType.BINARY, picows.WSMsgType.CONTINUATION)

log = logging.getLogger(__name__)


class Link(picows.WSListener):
    transport: picows.WSTransport

    def __init__(
        self,
        session: Session,
        clock: Clock,
        receive: Receive,
        on_open: Callable[[int], None] | None = None,
    ) -> None:
        self.receive = receive
        self.failure: VenueError | None = None
        # Set when the driver has something to do.
        self.attention = asyncio.Event()
        self.heard_ns = 0
        self.has_ponged = False
        self._session, self._clock, self._on_open = session, clock, on_open
        self._now_ns = 0
        self._deadline_ns = 0
        self._frames: list[bytes] = []
        self._fragments = bytearray()

    async def dial(self, url: str, tls: ssl.SSLContext | None) -> None:
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            await picows.ws_connect(
                lambda: self,
                url,
                ssl_context=tls,
                proxy=proxy_for(url),
                # Its own pings and pongs would hide the last frame of a read from the listener.
                enable_auto_pong=False,
                max_frame_size=MOST_FRAME_BYTES,
                max_redirects=0,
            )

    def send(self, frame: bytes) -> None:
        self.transport.send(_TEXT, frame)

    def close(self) -> None:
        self.receive = lambda frame, now_ns: None
        if hasattr(self, "transport"):
            self.transport.send_close(picows.WSCloseCode.OK)
            self.transport.disconnect(graceful=False)

    async def wait_closed(self) -> None:
        """picows keeps a protocol error for this call, and logs a traceback if it never comes."""
        with contextlib.suppress(Exception):
            await wait_at_most(self.transport.wait_disconnected(), 0.1)

    def fail(self, error: Exception) -> None:
        if not isinstance(error, VenueError):
            log.error("a frame could not be handled", exc_info=error)
            error = VenueError(f"a frame could not be handled: {error!r:.200}")
        self.failure = self.failure or error
        self.attention.set()

    def on_ws_connected(self, transport: picows.WSTransport) -> None:
        self.transport = transport
        if not transport.is_secure:
            socket = transport.underlying_transport
            socket.set_protocol(_ShortReads(socket.get_protocol()))
        if self._on_open:
            self._on_open(self._clock())

    def on_ws_frame(self, transport: picows.WSTransport, frame: picows.WSFrame) -> None:
        if frame.msg_type is _TEXT and frame.fin:
            self._frames.append(frame.get_payload_as_bytes())
        else:
            self._deliver()
            try:
                self._on_rare_frame(transport, frame)
            except Exception as error:
                self.fail(error)
        if frame.last_in_buffer:
            self._end_read()

    def on_ws_disconnected(self, transport: picows.WSTransport) -> None:
        if self._frames:  # those before a frame that broke the protocol
            self._end_read()
        ending = transport.close_handshake
        if ending and ending.sent and ending.sent.code == picows.WSCloseCode.MESSAGE_TOO_BIG:
            self.fail(self._oversized())
        self.fail(VenueError("the connection was lost"))

    def _deliver(self) -> None:
        # Frames of one read arrived together, so they share a time and one round of signals.
        now_ns = self._now_ns = self._now_ns or self._clock()
        frames, self._frames = iter(self._frames), []
        while True:
            try:
                if self.receive == self._session.receive:
                    self._session.receive_all(frames, now_ns)
                for frame in frames:
                    self.receive(frame, now_ns)
                return
            except Exception as error:
                self.fail(error)

    def _end_read(self) -> None:
        self._deliver()
        session, self.heard_ns, self._now_ns = self._session, self._now_ns, 0
        session.sink.flush()
        if session.outgoing or session.is_ending or session.deadline_ns != self._deadline_ns:
            self._deadline_ns = session.deadline_ns
            self.attention.set()

    def _on_rare_frame(self, transport: picows.WSTransport, frame: picows.WSFrame) -> None:
        if frame.msg_type is picows.WSMsgType.PING:
            transport.send_pong(frame.get_payload_as_bytes())
        self.has_ponged |= frame.msg_type is picows.WSMsgType.PONG
        if frame.msg_type is _CLOSE:
            raise VenueError(f"the venue closed the connection (code {frame.get_close_code():d})")
        if frame.msg_type in _DATA and not self.failure:
            self._fragments += frame.get_payload_as_memoryview()
            if len(self._fragments) > MOST_FRAME_BYTES:
                self._fragments.clear()
                raise self._oversized()
            if frame.fin:
                self._frames.append(bytes(self._fragments))
                self._fragments = bytearray()

    def _oversized(self) -> VenueError:
        self._session.unreadable += 1
        return VenueError(f"a message of more than {MOST_FRAME_BYTES} bytes")


class _ShortReads(asyncio.BufferedProtocol):
    """Bounds a read as TLS does. picows doubles a buffer that fills, and all else would wait."""

    def __init__(self, protocol: Any) -> None:
        self._protocol = protocol
        for name in "buffer_updated", "eof_received", "connection_lost":
            setattr(self, name, getattr(protocol, name))

    def get_buffer(self, sizehint: int) -> Any:
        return self._protocol.get_buffer(sizehint)[:_MOST_READ_BYTES]
