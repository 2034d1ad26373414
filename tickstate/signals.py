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

_Id = Annotated[str, Meta(min_length=1, max_length=128)]
_TimeNs = Annotated[int, Meta(gt=0, le=2**63 - 1)]
_Positive = Annotated[float, Meta(gt=0)]
_Leg = Annotated[str | None, Meta(description="Which leg; by default the first")]
_Symbol = Annotated[
    Annotated[str, Meta(max_length=128)] | None, Meta(description="What the order trades")
]
_Context = Annotated[
    dict[str, float] | None, Meta(description="Numbers about the order, such as its size")
]


class Signal(Struct, frozen=True, gc=False):
    """A strategy's present view. Act on it only while it is `live` and has not expired.

    Count `expires_ns - ts_ns` from receipt, so that the two clocks need not agree.
    """

    name: Annotated[str, Meta(description="The strategy's name, or the instrument's id")]
    kind: Annotated[str, Meta(description="Which values it has; `market` for an instrument")]
    epoch: Annotated[int, Meta(description="Rises at each restart")]
    seq: Annotated[int, Meta(description="Rises with each signal of this name in an epoch")]
    ts_ns: Annotated[int, Meta(description="When it was made, in nanoseconds since 1970")]
    expires_ns: Annotated[int, Meta(description="When it must no longer be acted on")]
    status: Annotated[Status, Meta(description="Act only on `live`")]
    reason: Annotated[str | None, Meta(description="Why it is not live")]
    values: Annotated[dict[str, Any], Meta(description="The estimates and advice of its kind")]


class Input(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    """What a bot tells a strategy. A repeated `id` counts once."""

    id: Annotated[
        _Id | None, Meta(description="Makes it safe to send again: a repeat counts once")
    ] = None
    ts_ns: Annotated[
        _TimeNs | None, Meta(description="When it happened, in nanoseconds since 1970")
    ] = None


class Inventory(Input, frozen=True, tag="inventory"):
    """The whole position at `ts_ns`, in the base asset; negative when short."""

    position: Annotated[float, Meta(description="All that is held, not a change")]
    instrument: _Leg = None


class Fill(Input, frozen=True, tag="fill"):
    """One execution of the bot's order."""

    side: Annotated[Literal["buy", "sell"], Meta(description="The bot's side")]
    price: Annotated[float, Meta(gt=0, description="In the quote asset")]
    size: Annotated[float, Meta(gt=0, description="In the base asset")]
    instrument: _Leg = None


class Order(Input, frozen=True, tag="order"):
    """Asks which arm gets an order. The signal's `choices` has the answer under this `id`."""

    symbol: _Symbol = None
    context: _Context = None


class Reward(Input, frozen=True, tag="reward"):
    """What an order earned or cost. `noise` is its standard deviation, in any one unit.

    `order` is the id of an `Order`, whose arm, symbol, context and time then need no repeating.
    """

    value: Annotated[float, Meta(description="The order's result")]
    arm: Annotated[str | None, Meta(description="The arm that had the order")] = None
    order: Annotated[str | None, Meta(description="The id of the `order` input")] = None
    symbol: _Symbol = None
    context: _Context = None
    noise: Annotated[
        _Positive | None, Meta(description="How noisy this result is beside others")
    ] = None


class Summary(Input, frozen=True, tag="summary"):
    """What other desks have learned about the arms, by desk, as they exported it."""

    desks: Annotated[dict[str, dict[str, Any]], Meta(description="Each desk's export, by its name")]


class Value(Input, frozen=True, tag="value"):
    """The next number of a `series:NAME`."""

    value: Annotated[float, Meta(description="The number")]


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
