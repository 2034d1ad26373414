"""What goes out to bots, and what they send back."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Protocol

from msgspec import Meta, Struct

from tickstate.layout import Catalogue

Status = Literal["warming", "live", "stale", "halted"]
STATUSES: tuple[Status, ...] = ("warming", "live", "stale", "halted")

# A signal's name follows all but the status topic.
SIGNALS_TOPIC = "tickstate/signals/"
INPUTS_TOPIC = "tickstate/inputs/"
ACKS_TOPIC = "tickstate/acks/"
STATUS_TOPIC = "tickstate/status"
ONLINE, OFFLINE = b"online", b"offline"


class Signal(Struct, frozen=True, gc=False):
    """A strategy's present view. Act on it only while it is `live` and has not expired.

    Count `expires_ns - ts_ns` from receipt, so that the two clocks need not agree.
    """

    name: str
    kind: str
    epoch: int
    seq: int
    ts_ns: int
    expires_ns: int
    status: Status
    reason: str | None
    values: dict[str, Any]


class Input(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    """What a bot tells a strategy. A repeated `id` counts once."""

    id: Annotated[str, Meta(min_length=1, max_length=128)] | None = None
    ts_ns: Annotated[int, Meta(gt=0, le=2**63 - 1)] | None = None


class Inventory(Input, frozen=True, tag="inventory"):
    """The whole position at `ts_ns`, in the base asset; negative when short."""

    position: float
    instrument: str | None = None


class Fill(Input, frozen=True, tag="fill"):
    """One execution of the bot's order."""

    side: Literal["buy", "sell"]
    price: Annotated[float, Meta(gt=0)]
    size: Annotated[float, Meta(gt=0)]
    instrument: str | None = None


class Order(Input, frozen=True, tag="order"):
    """Asks which arm gets an order. The signal's `choices` has the answer under this `id`."""

    symbol: Annotated[str, Meta(max_length=128)] | None = None
    context: dict[str, float] | None = None


class Reward(Input, frozen=True, tag="reward"):
    """What an order earned or cost. `noise` is its standard deviation, in any one unit.

    `order` is the id of an `Order`, whose arm, symbol, context and time then need no repeating.
    """

    value: float
    arm: str | None = None
    order: str | None = None
    symbol: Annotated[str, Meta(max_length=128)] | None = None
    context: dict[str, float] | None = None
    noise: Annotated[float, Meta(gt=0)] | None = None


class Summary(Input, frozen=True, tag="summary"):
    """What other desks have learned about the arms, by desk, as they exported it."""

    desks: dict[str, dict[str, Any]]


class Value(Input, frozen=True, tag="value"):
    """The next number of a `series:NAME`."""

    value: float


AnyInput = Inventory | Fill | Order | Reward | Summary | Value


class Ack(Struct, frozen=True):
    """The answer to an input sent by MQTT. Without an `error` it has been applied and stored."""

    id: str | None
    error: str | None = None


class Measure(Struct, frozen=True):
    """One metric, or a part of it: its samples are (label values, number)."""

    name: str
    help: str
    type: Literal["gauge", "counter"]
    labels: tuple[str, ...]
    samples: Sequence[tuple[tuple[str, ...], float]]


class Source(Protocol):
    """What the outputs see of the daemon."""

    def names(self) -> list[str]: ...

    def read(self, name: str) -> Signal:
        """The signal as of now. Raises KeyError for an unknown name."""

    async def send(self, name: str, message: AnyInput) -> None:
        """Apply an input; it is acknowledged once this returns. Raises KeyError or InputError."""

    def catalogue(self) -> Catalogue: ...

    def measures(self) -> Iterable[Measure]: ...
