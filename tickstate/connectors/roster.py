"""The wanted instruments of one venue, and what its instrument list says of each."""

import dataclasses
import difflib
import logging
from collections.abc import Collection, Sequence

import msgspec

from tickstate.connectors.link import Clock
from tickstate.connectors.protocol import Listing
from tickstate.ticks import Depth, Details, FeedStatus, Sink

log = logging.getLogger(__name__)


class Roster:
    """Tells the sink each instrument's rules and status whenever they change."""

    def __init__(self, sink: Sink, clock: Clock) -> None:
        self._sink, self._clock = sink, clock
        self.instruments: Sequence[str] = ()
        self.with_depth: Collection[str] = ()
        # The latest entry of each instrument that has ever been listed.
        self.listings: dict[str, Listing] = {}
        # Those that trade now.
        self.trading: dict[str, Listing] = {}
        self._told: dict[tuple[str, type], Details | FeedStatus] = {}
        self._hints: dict[str, str] = {}

    def follow(self, instruments: Sequence[str], with_depth: Collection[str]) -> None:
        self.instruments, self.with_depth = instruments, with_depth
        for gone in {name for name, _ in self._told}.difference(instruments):
            for known in (self.listings, self.trading, self._hints):
                known.pop(gone, None)
            for kind in (Details, FeedStatus):
                self._told.pop((gone, kind), None)

    def is_known(self, instrument: str) -> bool:
        """Whether any list has been searched for it yet."""
        return instrument in self.listings or instrument in self._hints

    def take(self, listings: Sequence[Listing], asked: Collection[str]) -> list[str]:
        """Read a list that has each of `asked` if the venue does; give those that changed."""
        by_name = {listing.instrument.upper(): listing for listing in listings}
        changed = [
            instrument
            for instrument in self.instruments
            if instrument in asked
            and not self._trades_on(instrument, found := by_name.get(instrument.upper()))
            and self._tell(self._status(instrument, found, listings))
        ]
        self._sink.flush()
        return changed

    def report_unreachable(self, venue: str, problem: str) -> None:
        """The list cannot be had. What already streams goes on."""
        reason = f"cannot reach {venue}, still trying: {problem}"
        for instrument in self.instruments:
            if instrument not in self.trading:
                self._tell(FeedStatus(instrument, "down", reason))
        self._sink.flush()

    def _trades_on(self, name: str, found: Listing | None) -> bool:
        """The usual case, which with thousands of instruments must be quick."""
        return found is not None and found == self.trading.get(name)

    def _status(self, name: str, found: Listing | None, listings: Sequence[Listing]) -> FeedStatus:
        was_trading = self.trading.pop(name, None)
        if found:
            details = msgspec.structs.replace(found.details, instrument=name)
            self.listings[name] = found = dataclasses.replace(found, details=details)
            self._tell(details)
        if found and found.state == "trading":
            self.trading[name] = found
            return FeedStatus(name, "open")
        if was_trading and name in self.with_depth:
            self._sink.notice(self._clock(), Depth(name, [], []))
        if found and found.state == "halted":
            return FeedStatus(name, "halted", f"the venue says {found.venue_status[:40]}")
        if found:
            return FeedStatus(name, "down", "listed, but not trading yet")
        if name in self.listings:
            return FeedStatus(name, "halted", "the venue no longer lists it")
        if name not in self._hints:
            self._hints[name] = _hint(name, listings)
        return FeedStatus(name, "down", f"not listed, so waiting for it{self._hints[name]}")

    def _tell(self, notice: Details | FeedStatus) -> bool:
        if self._told.get((notice.instrument, type(notice))) == notice:
            return False
        self._told[notice.instrument, type(notice)] = notice
        if isinstance(notice, FeedStatus) and notice.reason:
            log.warning("%s: %s", notice.instrument, notice.reason)
        self._sink.notice(self._clock(), notice)
        return True


def _hint(instrument: str, listings: Sequence[Listing]) -> str:
    symbols = [listing.instrument.partition(":")[2] for listing in listings]
    nearest = difflib.get_close_matches(instrument.partition(":")[2], symbols, n=3, cutoff=0.5)
    return f"; did you mean {' or '.join(nearest)}?" if nearest else ""
