"""Raw WebSocket captures, decoded by the same sessions as live frames."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tickstate.connectors.files.frames import ARRAY, BOM, LOGGED_URL, STAMPED, Frames
from tickstate.connectors.files.recording import BATCH_ROWS, BatchSink, Recording, SlotOf
from tickstate.connectors.files.symbols import instrument_of
from tickstate.connectors.protocol import Listing, Session, Venue, VenueError
from tickstate.connectors.venues import all_venues
from tickstate.errors import InputError
from tickstate.ticks import Details, Instrument, TickBatch

_SYMBOL = re.compile(rb'"stream": ?"([^"@]+)@|"topic": ?"[^"]*\.([^".]+)"')
_PERP_MARKS = ("fstream", "fapi", "/linear", "=linear", "/public/stream", "/market/stream")
# Fields that only Binance's futures streams have.
_PERP_FIELDS = re.compile(rb'"e": ?"(bookTicker|markPriceUpdate)"|"pu":|"X":')
_SPOT_FIELDS = re.compile(rb'@bookTicker", ?"data": ?\{"u":(?!.*"E":)|"M": ?true')
# After the first frames, only a sample is searched for those.
_SURVEYED_FRAMES, _SURVEY_STRIDE = 1000, 61


class Capture(Recording):
    """Binance or Bybit frames, with their receipt times and any instrument lists."""

    def __init__(self, path: Path, instrument: str | None) -> None:
        self._path = path
        self._natives: dict[tuple[str, str], set[str]] = {}
        self._has_perp_fields, self._has_spot_fields, self._surveyed = False, False, 0
        self._frames = Frames(path, self._survey)
        if not self._natives:
            raise InputError(
                f"{path} has no frames of Bybit or of Binance's combined streams; "
                "give other ticks as a table, or record them with `tickstate run --record`"
            )
        if self._has_perp_fields and self._has_spot_fields and not self._frames.urls:
            raise InputError(f"{path} mixes Binance's spot and futures; give a file of each")
        self._streams = self._find_streams(Instrument.parse(instrument) if instrument else None)
        found = [listing.instrument for _, group in self._streams.values() for listing in group]
        self.instruments = list(dict.fromkeys(found))
        if not self.instruments:
            natives = ", ".join(sorted(set().union(*self._natives.values()))[:8])
            raise InputError(
                f"{path} has no Binance or Bybit frames of {instrument}; it has {natives!r}"
                if instrument
                else f"{path} does not name its instruments; write venue:SYMBOL={path}"
            )

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        head = head.removeprefix(BOM).lstrip()
        return head.startswith(b"{") or any(f.match(head) for f in (STAMPED, LOGGED_URL, ARRAY))

    def batches(self, slot_of: SlotOf) -> Iterator[TickBatch]:
        sink, self.progress = BatchSink(slot_of), 0.0
        sessions = {
            connection: venue.recorded_session(listings, sink)
            for connection, (venue, listings) in self._streams.items()
        }
        for count, (now_ns, connection, frame) in enumerate(self._frames):
            if count == 0:
                for _, listings in self._streams.values():
                    for listing in listings:
                        sink.notice(now_ns, listing.details)
            try:
                if connection in sessions:
                    sessions[connection].receive(frame, now_ns)
                elif connection.startswith("http"):
                    self._pass_reply(sessions, connection, frame, now_ns)
            except VenueError:
                pass
            if count % (BATCH_ROWS // 8) == 0:
                self.progress = count / self._frames.count
                yield sink.take()
        self.progress = 1.0
        yield sink.take()

    def _pass_reply(self, sessions: dict[str, Session], url: str, body: bytes, now_ns: int) -> None:
        for connection, session in sessions.items():
            is_its_market = self._streams[connection][0].market == _market(url)
            if is_its_market and (frame := session.frame_of_reply(url, body)):
                session.receive(frame, now_ns)

    def _survey(self, connection: str, frame: bytes) -> None:
        if match := _SYMBOL.search(frame, 0, 120):
            natives = self._natives.setdefault(
                (connection, "binance" if match[1] else "bybit"), set()
            )
            natives.add((match[1] or match[2]).decode(errors="replace").upper())
            self._surveyed += 1
            if self._surveyed < _SURVEYED_FRAMES or self._surveyed % _SURVEY_STRIDE == 0:
                self._has_perp_fields |= bool(_PERP_FIELDS.search(frame))
                self._has_spot_fields |= bool(_SPOT_FIELDS.search(frame))

    def _market_without_url(self, venue: str) -> str | None:
        if venue == "binance":
            return "perp" if self._has_perp_fields else "spot"
        named = re.search("linear|spot", self._path.name.lower())
        return ("spot" if named[0] == "spot" else "perp") if named else None

    def _find_streams(self, wanted: Instrument | None) -> dict[str, tuple[Venue, list[Listing]]]:
        seen = self._natives
        if wanted and len({name for _, name in seen}) > 1:
            seen = {key: natives for key, natives in seen.items() if key[1] == wanted.venue}
        streams = {}
        for (connection, name), natives in seen.items():
            url = self._frames.urls.get(connection)
            market = (
                _market(url) if url else wanted.market if wanted else self._market_without_url(name)
            )
            if market is None:
                continue
            venue = next(v for v in all_venues() if (v.name, v.market) == (name, market))
            listings = [listing for listing in self._listings(venue) if listing.native in natives]
            if wanted:
                listings = _rename(wanted, listings, natives) if market == wanted.market else []
            else:
                listed = {listing.native for listing in listings}
                listings += [
                    Listing(Details(instrument_of(name, native, market == "perp")), native)
                    for native in sorted(natives - listed)
                    if native.isascii() and native.isalnum()
                ]
            if listings:
                streams[connection] = venue, listings
        return streams

    def _listings(self, venue: Venue) -> Iterator[Listing]:
        for url, body in self._frames.replies:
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
