"""What exchanges' sessions have in common: subscriptions, refusals, silent streams and resyncs."""

import itertools
import logging
import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import ClassVar, Generic, Literal, TypeVar

from tickstate.connectors.book import OrderBook
from tickstate.connectors.protocol import Frame, Listing, MarketSession, VenueError
from tickstate.connectors.silence import LOOK_EVERY_NS, LOOK_EVERY_S, Silence
from tickstate.connectors.tagged import frame_decoder
from tickstate.ticks import MILLISECOND_NS, SECOND_NS, FeedStatus, Funding, Rejected, Sink

Kind = Literal["quotes", "trades", "depth", "funding"]
KINDS: tuple[Kind, ...] = ("quotes", "trades", "depth", "funding")

_LEAST_SILENCE_S = {"quotes": 2.0, "trades": 3.0, "depth": 2.0, "funding": 8.0}
# While one of these is busy, the other should not be silent for long.
_COMPANIONS: dict[Kind, Kind] = {"quotes": "trades", "trades": "quotes"}
_RETRY_NS = 3 * SECOND_NS
_MOST_OPEN_REQUESTS = 1000
_STREAM_NAME = re.compile(rb'"(?:stream|topic)": ?"([^"]+)"')

log = logging.getLogger(__name__)


class Stream:
    """One kind of data of one instrument."""

    def __init__(self, symbol: "Symbol", kind: Kind, name: str) -> None:
        self.symbol, self.kind, self.name, self.slot = symbol, kind, name, symbol.slot
        self.messages = 0
        self.silence = Silence(_LEAST_SILENCE_S[kind])
        self.is_refused = False
        self.retry_ns = 0

    def is_silent(self) -> bool:
        """Ask at each look."""
        companion = _COMPANIONS.get(self.kind)
        is_busy = companion is not None and self.symbol.streams[companion].silence.is_busy
        return self.silence.look(self.messages, is_busy) and not self.is_refused


class Symbol:
    """What a session knows of one instrument."""

    book: OrderBook
    # The types of the frames that come often enough for the one-pass decoder.
    frames: list[type]

    def __init__(self, listing: Listing, sink: Sink, names: dict[Kind, str]) -> None:
        self.instrument, self.native = listing.instrument, listing.native
        self.slot, self._sink = sink.slot(self.instrument), sink
        self.streams = {kind: Stream(self, kind, names[kind]) for kind in KINDS}
        self.funding_interval_s = listing.funding_interval_s

    def tell_funding(self, now_ns: int, rate: float, next_ms: int) -> None:
        # Unless the venue has said, take the longest usual interval that has a payment then.
        usual_s = (s for s in (28_800, 14_400, 7200, 3600) if next_ms % (1000 * s) == 0)
        interval_s = self.funding_interval_s or float(next(usual_s, 28_800))
        funding = Funding(self.instrument, rate, next_ms * MILLISECOND_NS, interval_s)
        self._sink.notice(now_ns, funding)


_S = TypeVar("_S", bound=Symbol)


class StreamSession(MarketSession, Generic[_S]):
    ping_after_s, pong_within_s = 1.5, 2.0
    streams_per_request: ClassVar[int]

    def __init__(self, path: str, kinds: Collection[Kind], sink: Sink) -> None:
        super().__init__(path, [], sink)
        self._kinds = kinds
        # By the venue's name, in upper case.
        self._symbols: dict[str, _S] = {}
        self._wanted: list[Stream] = []
        self._decode = frame_decoder([])
        self._request_ids = itertools.count(1)
        self._requests: dict[int, list[Stream]] = {}
        self._messages = self._looks_without_data = 0

    @abstractmethod
    def _new_symbol(self, listing: Listing) -> _S: ...

    @abstractmethod
    def _request_frame(self, op: str, names: list[str], request_id: int) -> bytes:
        """`op` is "subscribe" or "unsubscribe"."""

    @abstractmethod
    def _stream_named(self, name: str) -> Stream | None: ...

    @abstractmethod
    def _ask_snapshot(self, symbol: Symbol) -> None: ...

    @abstractmethod
    def receive_all(self, frames: Iterable[Frame], now_ns: int) -> None:
        """A loop of the venue's own, since a call for each frame is a tenth of its cost."""

    def receive(self, frame: Frame, now_ns: int) -> None:
        self.receive_all((frame,), now_ns)

    def follow(self, listings: Sequence[Listing], with_depth: Collection[str]) -> None:
        before, known = self._wanted, self._symbols
        self._symbols = {
            entry.native.upper(): known.get(entry.native.upper()) or self._new_symbol(entry)
            for entry in listings
        }
        self.instruments = [symbol.instrument for symbol in self._symbols.values()]
        self._wanted = [
            symbol.streams[kind]
            for symbol in self._symbols.values()
            for kind in self._kinds
            if kind != "depth" or symbol.instrument in with_depth
        ]
        if self._symbols != known:
            self._make_decoder()
        kept = set(before) & set(self._wanted)
        self.outgoing += self._ask("unsubscribe", [s for s in before if s not in kept])
        self.outgoing += self._ask("subscribe", [s for s in self._wanted if s not in kept])

    def open(self, now_ns: int) -> None:
        self._requests.clear()
        self.outgoing.clear()
        self.outgoing += self.greeting()
        self.deadline_ns = now_ns + LOOK_EVERY_NS
        for symbol in self._symbols.values():
            symbol.book.forget(now_ns)

    def greeting(self) -> list[bytes]:
        return self._ask("subscribe", self._wanted)

    def report_down(self, now_ns: int, reason: str) -> None:
        super().report_down(now_ns, reason)
        for symbol in self._symbols.values():
            symbol.book.forget(now_ns)

    def expire(self, now_ns: int) -> None:
        self.deadline_ns = now_ns + LOOK_EVERY_NS
        if self.outgoing:
            return
        messages = sum(stream.messages for stream in self._wanted)
        self._looks_without_data = 0 if messages != self._messages else self._looks_without_data + 1
        self._messages = messages
        silent = [s for s in self._wanted if s.is_silent()]
        for stream in silent:
            self._note_silence(stream, now_ns)
        self._resubscribe(silent)
        for stream in self._wanted:
            is_out_of_step = stream.kind == "depth" and stream.symbol.book.wants_snapshot
            if (stream.is_refused or is_out_of_step) and now_ns >= stream.retry_ns:
                stream.retry_ns = now_ns + _RETRY_NS
                if stream.is_refused:
                    self.outgoing += self._ask("subscribe", [stream])
                else:
                    self._ask_snapshot(stream.symbol)

    def _note_silence(self, stream: Stream, now_ns: int) -> None:
        log.info("%s: no %s; subscribing again", stream.symbol.instrument, stream.kind)
        if stream.kind == "depth":
            stream.symbol.book.forget(now_ns)
        if stream.kind == "quotes" and self.on_silence:
            self.on_silence(stream.symbol.instrument)
        # Trades and books can rest on a sound socket, so they do not condemn it.
        is_incurable = stream.kind in ("quotes", "funding") and stream.silence.alarms > 1
        if is_incurable and self._looks_without_data * LOOK_EVERY_S >= stream.silence.silent_s / 2:
            raise VenueError("the socket brings no data, even after subscribing again")

    def _resubscribe(self, streams: list[Stream]) -> None:
        self.outgoing += self._ask("unsubscribe", streams) + self._ask("subscribe", streams)

    def _ask(self, op: str, streams: list[Stream]) -> list[bytes]:
        frames = []
        for start in range(0, len(streams), self.streams_per_request):
            some, request_id = streams[start:][: self.streams_per_request], next(self._request_ids)
            if op == "subscribe":
                self._requests[request_id] = some
                self._requests.pop(request_id - _MOST_OPEN_REQUESTS, None)
            frames.append(self._request_frame(op, [stream.name for stream in some], request_id))
        return frames

    def _take_answer(self, request_id: int, refusal: str | None, now_ns: int) -> None:
        streams = [s for s in self._requests.pop(request_id, []) if s in self._wanted]
        if refusal is None:
            for stream in streams:
                if stream.is_refused:
                    stream.is_refused, stream.retry_ns = False, 0
        elif half := len(streams) // 2:
            # One refused stream drops the others of its request.
            for some in (streams[:half], streams[half:]):
                self.outgoing += self._ask("subscribe", some)
        elif streams:
            self._note_refusal(streams[0], refusal, now_ns)

    def _note_refusal(self, stream: Stream, refusal: str, now_ns: int) -> None:
        instrument = stream.symbol.instrument
        reason = f"the venue refused {stream.name}: {refusal[:200]}"
        if not stream.is_refused:
            log.warning("%s: %s", instrument, reason)
        stream.is_refused, stream.retry_ns = True, now_ns + _RETRY_NS
        if stream.kind == "quotes":
            self.sink.notice(now_ns, FeedStatus(instrument, "down", reason))

    def _reject(self, frame: Frame, now_ns: int) -> None:
        """Count a frame that cannot be read, against its instrument if it names one."""
        named = _STREAM_NAME.search(frame[:200])
        stream = self._stream_named(named[1].decode(errors="replace")) if named else None
        if stream is None:
            self.unreadable += 1
            return
        self.sink.notice(now_ns, Rejected(stream.symbol.instrument, "malformed"))
        if stream.kind == "depth":
            self._lose_step(stream.symbol, now_ns)

    def _lose_step(self, symbol: Symbol, now_ns: int) -> None:
        symbol.book.forget(now_ns)

    def _make_decoder(self) -> None:
        symbols = self._symbols.values()
        self._decode = frame_decoder([frame for symbol in symbols for frame in symbol.frames])
