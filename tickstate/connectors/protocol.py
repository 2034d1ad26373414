"""What a venue must define. Nothing here touches a socket or a clock."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from msgspec import Raw

from tickstate.ticks import NEVER_NS, Details, FeedStatus, Sink

Frame = bytes | memoryview


class VenueError(Exception):
    """The venue refused, or the connection must be made anew. The driver waits and retries."""

    def __init__(self, reason: str, wait_s: float = 0.0, outlasts_restart: bool = False) -> None:
        super().__init__(reason)
        self.wait_s, self.outlasts_restart = wait_s, outlasts_restart


def http_refusal(http_status: int, retry_after_s: float) -> VenueError:
    """What an HTTP status usually means, on REST or on the WebSocket handshake."""
    causes = {
        403: ("a firewall refused the request", 60.0),
        418: ("this address is banned for too many requests", 120.0),
        429: ("too many requests", 60.0),
        451: ("the venue does not serve this region; retrying will not help", 900.0),
    }
    cause, wait_s = causes.get(http_status, ("the request failed", 0.0))
    # A region or a firewall may be just what the restart has changed.
    is_for_rate = http_status in (418, 429)
    return VenueError(f"HTTP {http_status}: {cause}", retry_after_s or wait_s, is_for_rate)


@dataclass(frozen=True)
class Listing:
    """An entry of a venue's instrument list. A time or an interval of 0 is not stated."""

    details: Details
    native: str
    state: Literal["trading", "pending", "halted"] = "trading"
    venue_status: str = ""
    opens_ms: int = 0
    funding_interval_s: float = 0.0

    @property
    def instrument(self) -> str:
        return self.details.instrument


def stated_rule(*values: str | float | None) -> float | None:
    """The first of these that can be a step or a minimum."""
    return next((float(v) for v in values if v and 0.0 < float(v) < math.inf), None)


def readable_listings(
    entries: Sequence[Raw], read: Callable[[Raw], Listing | None]
) -> list[Listing]:
    """One odd entry must not stop a whole market, so it raises only if all are unreadable."""
    listings, errors = [], []
    for entry in entries:
        try:
            listings.append(read(entry))
        except ValueError as error:
            errors.append(error)
    if errors and not listings:
        raise errors[0]
    return [listing for listing in listings if listing]


class Session(ABC):
    """The conversation on one socket, from its opening to its end.

    Frames go in, ticks go to the sink, and replies wait in `outgoing` for the driver.
    """

    # The least time between two frames to the venue.
    send_interval_s = 0.0
    # A socket that is silent this long is pinged, and then has this long to answer.
    ping_after_s, pong_within_s = 10.0, 10.0
    # A socket this old is replaced, with an overlap; that needs `greeting` and `position`.
    lifetime_s = math.inf

    def __init__(self, path: str, instruments: Sequence[str], sink: Sink) -> None:
        self.path, self.instruments, self.sink = path, instruments, sink
        self.outgoing: deque[bytes] = deque()
        # REST paths to get, with their weights. Each reply comes back through `frame_of_reply`.
        self.fetches: dict[str, int] = {}
        self.deadline_ns = NEVER_NS
        # The venue has said that it will close this socket.
        self.is_ending = False
        # Frames that could not be read and name no instrument, since the driver last looked.
        self.unreadable = 0

    @abstractmethod
    def open(self, now_ns: int) -> None:
        """The socket is new: forget the last one, and subscribe."""

    @abstractmethod
    def receive(self, frame: Frame, now_ns: int) -> None:
        """Take a frame. Raise VenueError to have the socket replaced."""

    def receive_all(self, frames: Iterable[Frame], now_ns: int) -> None:
        """Take the frames of one read."""
        for frame in frames:
            self.receive(frame, now_ns)

    def expire(self, now_ns: int) -> None:
        """`deadline_ns` has come."""
        self.deadline_ns = NEVER_NS

    def report_down(self, now_ns: int, reason: str) -> None:
        for instrument in self.instruments:
            self.sink.notice(now_ns, FeedStatus(instrument, "down", reason))

    def frame_of_reply(self, url: str, body: bytes) -> bytes | None:
        """A REST reply as a frame for `receive`, or None if it is of no use to this session.

        As a frame it is tapped, recorded and replayed like any other.
        """
        return None

    def greeting(self) -> list[bytes]:
        """What makes a second socket carry the same streams. The venue answers each once."""
        return []

    def position(self, frame: Frame) -> tuple[str, int] | None:
        """A frame's stream, and a number that rises along it and is the same on every socket."""
        return None


class MarketSession(Session):
    """A session with an exchange, whose instruments can change while it runs."""

    # Told of an instrument whose quotes have stopped, since the venue may have halted it.
    on_silence: Callable[[str], None] | None = None

    @abstractmethod
    def follow(self, listings: Sequence[Listing], with_depth: Collection[str]) -> None:
        """Stream these from now on, with the books of the instruments in `with_depth`."""


@dataclass(frozen=True)
class Venue(ABC):
    """One market of an exchange. The fees are its base tier."""

    instruments_per_socket: ClassVar[int]

    name: str
    market: Literal["spot", "perp"]
    ws_url: str
    rest_url: str
    maker_fee_bps: float
    taker_fee_bps: float
    connects_per_5_min: int
    rest_weight_per_min: int
    listing_weight: int
    # Whether one entry of the instrument list can be had without the rest.
    lists_by_symbol: bool

    @abstractmethod
    def list_instruments(self, native: str = "") -> Generator[str, bytes, list[Listing]]:
        """Yield each REST path to fetch, and be sent its body: for one symbol, or for all."""

    @abstractmethod
    def read_listings(self, body: bytes) -> list[Listing]:
        """The entries of one REST reply."""

    @abstractmethod
    def sessions(self, sink: Sink) -> list[MarketSession]:
        """A session for each socket that an instrument needs. They follow nothing yet."""

    @abstractmethod
    def recorded_session(self, listings: Sequence[Listing], sink: Sink) -> Session:
        """One session that takes every recorded frame of these instruments."""

    def refusal(self, http_status: int, retry_after_s: float) -> VenueError:
        """What an HTTP status means here."""
        return http_refusal(http_status, retry_after_s)
