"""The frames of a capture in order of receipt, whichever way its recorder wrote them."""

import heapq
import itertools
import re
from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path

import msgspec

from tickstate.connectors.files.archives import open_bytes
from tickstate.errors import InputError
from tickstate.ticks import MILLISECOND_NS, SECOND_NS

# Receipt time, connection (or the URL of a REST reply) and body.
Frame = tuple[int, str, bytes]

STAMPED = re.compile(rb"(\d{19}|\d{16}|\d{13}|\d{10})(?:\.(\d+))?:?\s+(?=[{\[])")
LOGGED_URL = re.compile(rb"((?:wss?|https?)://\S+) (<->|<-|->) ")
_BARE = re.compile(rb'\{\s*"(topic|stream|success|result)"')
ARRAY = re.compile(rb"\[\s*" + _BARE.pattern)
BOM = b"\xef\xbb\xbf"
_FOR_SESSIONS = re.compile("/depth|/fundingInfo")
_CARRIAGE_RETURN = ord("\r")
_MOST_LINE_BYTES = 1 << 26
_MOST_RUNS = 200
_LATEST_NS = 2**62


class _Line(msgspec.Struct, gc=False):
    t: str
    conn: str = ""
    ts: float = 0.0
    ts_ns: int = 0
    url: str = ""
    addr: str = ""
    data: str = ""


class _EventTime(msgspec.Struct):
    ms: int = msgspec.field(name="E", default=0)


class _Timed(msgspec.Struct):
    ts: int = 0
    data: _EventTime | list[msgspec.Raw] | None = None


_decode_line = msgspec.json.Decoder(_Line).decode


class Frames:
    """Reads the file once to show each frame to `survey`, and keeps none of them.

    A recorder may write one connection after another. Each such run is in order, so they are
    merged as they are read.
    """

    def __init__(self, path: Path, survey: Callable[[str, bytes], None]) -> None:
        self._path = path
        self.urls: dict[str, str] = {}
        self.replies: dict[tuple[str, bytes], None] = {}
        self.count = 0
        # Where each run starts: its offset, line and connection, and the frames before it.
        self._runs: list[tuple[int, int, str, int]] = []
        last_ns, connections = _LATEST_NS, set()
        for offset, number, (now_ns, connection, body) in self._read(0, 1, ""):
            # A small step back is the recorder's clock, and the order of arrival stands.
            if now_ns < last_ns - (SECOND_NS if connection in connections else 0):
                self._runs.append((offset, number, connection, self.count))
                if len(self._runs) > _MOST_RUNS:
                    raise InputError(f"{path}, line {number}: time keeps going back; sort the file")
            connections.add(connection)
            last_ns, self.count = now_ns, self.count + 1
            survey(connection, body)

    def __iter__(self) -> Iterator[Frame]:
        ends = [before for *_, before in self._runs[1:]] + [self.count]
        runs = [self._run(*run, end) for run, end in zip(self._runs, ends, strict=False)]
        return heapq.merge(*runs, key=itemgetter(0))

    def _run(self, offset: int, number: int, url: str, before: int, end: int) -> Iterator[Frame]:
        last_ns = 0
        for _, _, frame in itertools.islice(self._read(offset, number, url), end - before):
            last_ns = max(last_ns, frame[0])
            yield last_ns, frame[1], frame[2]

    def _read(self, offset: int, number: int, url: str) -> Iterator[tuple[int, int, Frame]]:
        """A frame that names no connection is of the last `url` that was connected to."""
        with open_bytes(self._path) as file:
            if ARRAY.match(file.peek(4096).removeprefix(BOM).lstrip()):
                yield from self._read_array(file.read().removeprefix(BOM), offset)
                return
            for start in range(0, offset, 1 << 20):
                file.read(min(1 << 20, offset - start))
            while line := file.readline(_MOST_LINE_BYTES):
                try:
                    frame = self._read_line(text := line.removeprefix(BOM).strip(), url)
                    if frame and not 0 < frame[0] < _LATEST_NS:
                        raise ValueError("it has no usable time")
                except (ValueError, OverflowError, RecursionError) as error:
                    problem = f"not a line of a capture ({error}); correct or remove it"
                    raise InputError(f"{self._path}, line {number}: {problem}") from None
                if frame:
                    yield offset, number, frame
                elif (logged := LOGGED_URL.match(text)) and logged[2] == b"<->":
                    url = logged[1].decode(errors="replace")
                    self.urls[url] = url
                offset, number = offset + len(line), number + 1

    def _read_line(self, line: bytes, url: str) -> Frame | None:
        if _CARRIAGE_RETURN in line:
            raise ValueError("lines must end in a line feed")
        if line[19:21] == b" {" and (digits := line[:19]).isdigit():  # the usual stamp
            return int(digits), url, line[20:]
        if stamp := STAMPED.match(line):
            digits = stamp[1] + (stamp[2] or b"")
            return int(digits[:19].ljust(19, b"0")), url, line[stamp.end() :]
        if _BARE.match(line):
            return (now_ns, url, line) if (now_ns := _venue_time_ns(line)) else None
        if line and not LOGGED_URL.match(line):
            entry = _decode_line(line)
            now_ns = entry.ts_ns or round(entry.ts * 1e6) * 1000
            if entry.t == "recv":
                return now_ns, entry.conn, entry.data.encode()
            if entry.t == "http" and _FOR_SESSIONS.search(entry.url):
                return now_ns, entry.url, entry.data.encode()
            if entry.t == "connect":
                self.urls[entry.conn] = entry.addr
            elif entry.t == "http":
                self.replies[entry.url, entry.data.encode()] = None
        return None

    def _read_array(self, text: bytes, offset: int) -> Iterator[tuple[int, int, Frame]]:
        try:
            bodies = msgspec.json.decode(text, type=list[msgspec.Raw])
            for index in range(offset, len(bodies)):
                body = msgspec.json.format(bytes(bodies[index]), indent=-1)
                if 0 < (now_ns := _venue_time_ns(body)) < _LATEST_NS:
                    yield index, index + 1, (now_ns, "", body)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self._path}: not a list of frames ({error})") from None


def _venue_time_ns(body: bytes) -> int:
    """It stands in for a receipt time. 0 for a frame with none, such as a reply."""
    timed = msgspec.json.decode(body, type=_Timed)
    time_ms = timed.ts or (timed.data.ms if isinstance(timed.data, _EventTime) else 0)
    if not time_ms and b'@bookTicker"' in body and timed.data:
        raise ValueError("Binance's spot quotes have no time, so each needs its receipt time")
    return time_ms * MILLISECOND_NS
