"""What a venue must define. Nothing here touches a socket or a clock."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Literal

from tickstate.ticks import NEVER_NS, Details, FeedStatus, Sink


class VenueError(Exception):
    """The venue refused, or the connection must be made anew. The driver waits and retries."""

    def __init__(self, reason: str, wait_s: float = 0.0) -> None:
        super().__init__(reason)
        self.wait_s = wait_s


@dataclass(frozen=True)
class Listing:
    """An entry of a venue's instrument list."""

    details: Details
    native: str
    state: Literal["trading", "pending", "halted"] = "trading"
    venue_status: str = ""

    @property
    def instrument(self) -> str:
        return self.details.instrument


class Session(ABC):
    """The conversation on one socket, from its opening to its end.

    Frames go in, ticks go to the sink, and replies wait in `outgoing` for the driver.
    """

    # The least time between two frames to the venue.
    send_interval_s = 0.0

    def __init__(self, path: str, instruments: Sequence[str], sink: Sink) -> None:
        self.path, self.instruments, self.sink = path, instruments, sink
        self.outgoing: deque[bytes] = deque()
        self.deadline_ns = NEVER_NS

    @abstractmethod
    def open(self, now_ns: int) -> None:
        """The socket is new: forget the last one, and subscribe."""

    @abstractmethod
    def receive(self, frame: bytes | memoryview, now_ns: int) -> None:
        """Take a frame. Raise VenueError to have the socket replaced."""

    def expire(self, now_ns: int) -> None:
        """`deadline_ns` has come."""
        self.deadline_ns = NEVER_NS

    def report_down(self, now_ns: int, reason: str) -> None:
        for instrument in self.instruments:
            self.sink.notice(now_ns, FeedStatus(instrument, "down", reason))


@dataclass(frozen=True)
class Venue(ABC):
    """One market of an exchange. The fees are its base tier."""

    name: str
    market: Literal["spot", "perp"]
    ws_url: str
    rest_url: str
    maker_fee_bps: float
    taker_fee_bps: float
    connects_per_5_min: int

    @abstractmethod
    def list_instruments(self) -> Generator[str, bytes, list[Listing]]:
        """Yield each REST path to fetch, and be sent its body."""

    @abstractmethod
    def read_listings(self, body: bytes) -> list[Listing]:
        """The entries of one REST reply."""

    @abstractmethod
    def sessions(self, listings: Sequence[Listing], sink: Sink) -> list[Session]:
        """As many sessions as the venue's limits ask for."""

    @abstractmethod
    def recorded_session(self, listings: Sequence[Listing], sink: Sink) -> Session:
        """One session that takes every recorded frame of these instruments."""

    def refusal(self, http_status: int, retry_after_s: float) -> VenueError:
        """What an HTTP status means here, on REST or on the WebSocket handshake."""
        causes = {
            403: ("a firewall refused the request", 60.0),
            418: ("this address is banned for too many requests", 120.0),
            429: ("too many requests", 60.0),
            451: ("the venue does not serve this region; retrying will not help", 900.0),
        }
        cause, wait_s = causes.get(http_status, ("the request failed", 0.0))
        return VenueError(f"HTTP {http_status}: {cause}", retry_after_s or wait_s)
