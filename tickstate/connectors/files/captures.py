"""Raw WebSocket captures, decoded by the same sessions as live frames."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tickstate.connectors.files.recording import (
    BATCH_ROWS,
    BatchSink,
    Recording,
    SlotOf,
    open_bytes,
)
from tickstate.connectors.protocol import Listing, Venue, VenueError
from tickstate.connectors.venues import all_venues
from tickstate.errors import InputError
from tickstate.ticks import Details, Instrument, TickBatch

_STAMPED = re.compile(rb"(\d{19}|\d{16}) (\{.*)")
_SYMBOL = re.compile(rb'"stream": ?"([^"@]+)@|"topic": ?"[^"]*\.([^".]+)"')
_PERP_MARKS = ("fstream", "fapi", "/linear", "=linear", "/public/stream", "/market/stream")


class _Line(msgspec.Struct):
    t: str
    conn: str = ""
    ts: float = 0.0
    ts_ns: int = 0
    url: str = ""
    addr: str = ""
    data: str = ""


class Capture(Recording):
    """Lines of `<receipt time> <frame>`, or JSON lines of connects, frames and REST replies."""

    def __init__(self, path: Path, instrument: str | None) -> None:
        self._frames: list[tuple[int, str, bytes]] = []
        self._urls: dict[str, str] = {}
        self._replies: list[tuple[str, bytes]] = []
        with open_bytes(path) as file:
            for number, line in enumerate(file, 1):
                try:
                    self._read_line(line.strip())
                except ValueError as error:
                    raise InputError(f"{path}, line {number}: {error}") from None
        self._frames.sort(key=lambda frame: frame[0])
        self._streams = self._find_streams(Instrument.parse(instrument) if instrument else None)
        found = [listing.instrument for _, group in self._streams.values() for listing in group]
        self.instruments = list(dict.fromkeys(found))
        if not self.instruments:
            raise InputError(
                f"{path} has no frames of {instrument}"
                if instrument
                else f"{path} does not name its instruments; write venue:SYMBOL={path}"
            )

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(b"{") or bool(_STAMPED.match(head))

    def batches(self, slot_of: SlotOf) -> Iterator[TickBatch]:
        sink, sessions = BatchSink(slot_of), {}
        for connection, (venue, listings) in self._streams.items():
            sessions[connection] = venue.recorded_session(listings, sink)
            for listing in listings:
                sink.notice(self._frames[0][0], listing.details)
        for count, (now_ns, connection, frame) in enumerate(self._frames):
            if connection in sessions:
                with contextlib.suppress(VenueError):
                    sessions[connection].receive(frame, now_ns)
            if len(sink) >= BATCH_ROWS:
                self.progress = count / len(self._frames)
                yield sink.take()
        self.progress = 1.0
        yield sink.take()

    def _read_line(self, line: bytes) -> None:
        if stamped := _STAMPED.match(line):
            self._frames.append((int(stamped[1].ljust(19, b"0")), "", stamped[2]))
        elif line:
            entry = msgspec.json.decode(line, type=_Line)
            if entry.t == "recv":
                now_ns = entry.ts_ns or round(entry.ts * 1e6) * 1000
                self._frames.append((now_ns, entry.conn, entry.data.encode()))
            elif entry.t == "connect":
                self._urls[entry.conn] = entry.addr
            elif entry.t == "http":
                self._replies.append((entry.url, entry.data.encode()))

    def _find_streams(self, wanted: Instrument | None) -> dict[str, tuple[Venue, list[Listing]]]:
        seen: dict[tuple[str, str], set[str]] = {}
        for _, connection, frame in self._frames:
            if match := _SYMBOL.search(frame, 0, 120):
                native = (match[1] or match[2]).decode().upper()
                seen.setdefault((connection, "binance" if match[1] else "bybit"), set()).add(native)
        if wanted and len({name for _, name in seen}) > 1:
            seen = {key: natives for key, natives in seen.items() if key[1] == wanted.venue}
        streams = {}
        for (connection, name), natives in seen.items():
            url = self._urls.get(connection)
            market = _market(url) if url else wanted.market if wanted else "spot"
            venue = next(v for v in all_venues() if (v.name, v.market) == (name, market))
            listings = [listing for listing in self._listings(venue) if listing.native in natives]
            if wanted:
                listings = _rename(wanted, listings, natives) if market == wanted.market else []
            if listings:
                streams[connection] = venue, listings
        return streams

    def _listings(self, venue: Venue) -> Iterator[Listing]:
        for url, body in self._replies:
            if _market(url) == venue.market:
                with contextlib.suppress(ValueError, VenueError):
                    yield from venue.read_listings(body)


def _market(url: str) -> str:
    return "perp" if any(mark in url for mark in _PERP_MARKS) else "spot"


def _rename(wanted: Instrument, listings: list[Listing], natives: set[str]) -> list[Listing]:
    """The wanted instrument alone, under the user's name for it."""
    for listing in listings:
        if Instrument.parse(listing.instrument).symbol == wanted.symbol:
            details = msgspec.structs.replace(listing.details, instrument=wanted.id)
            return [dataclasses.replace(listing, details=details)]
    native = wanted.base + wanted.quote
    return [Listing(Details(wanted.id), native)] if native in natives else []
