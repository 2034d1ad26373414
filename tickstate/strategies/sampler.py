"""Turns the latest ticks of some instruments into the arguments of an estimator's `update`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tickstate.compiled.kinds import Array, Signature
from tickstate.errors import InputError, SettingsError
from tickstate.strategies.base import BPS
from tickstate.strategies.feed import Feed
from tickstate.ticks import BUY, QUOTE, SECOND_NS, TRADE, VALUE, Instrument

Input = float | str | list[float | str]

# Whatever moves the price: a quote, a series value, or a trade where there are no quotes.
_PRICE = -1


def _log_price(feed: Feed) -> float:
    return math.log(feed.price) if feed.price > 0.0 else math.inf


# The event that renews each field, and how it is read. NaN is a value not known yet.
FIELDS: dict[str, tuple[int, Callable[[Feed], float]]] = {
    "price": (_PRICE, lambda feed: feed.price),
    "log_price": (_PRICE, _log_price),
    "return_bps": (_PRICE, lambda feed: _log_price(feed) / BPS),
    "mid": (QUOTE, lambda feed: feed.mid),
    "bid": (QUOTE, lambda feed: feed.bid),
    "ask": (QUOTE, lambda feed: feed.ask),
    "bid_size": (QUOTE, lambda feed: feed.bid_size or math.nan),
    "ask_size": (QUOTE, lambda feed: feed.ask_size or math.nan),
    "spread_bps": (QUOTE, lambda feed: (feed.ask - feed.bid) / feed.mid / BPS),
    "trade_price": (TRADE, lambda feed: feed.trade_price),
    "size": (TRADE, lambda feed: feed.trade_size or math.nan),
    "is_buy": (TRADE, lambda feed: feed.trade_side == BUY if feed.trade_side else math.nan),
}
_CLOCKS = ("t", "dt", "duration_s")


def instruments_in(own: str, inputs: Mapping[str, Input]) -> list[str]:
    """The strategy's own instrument, then the others that its inputs name."""
    items = (item for given in inputs.values() for item in _listed(given))
    named = (item.split()[0] for item in items if isinstance(item, str) and ":" in item)
    return list(dict.fromkeys(map(_spelled, (own, *named))))


def _spelled(name: str) -> str:
    try:
        return Instrument.parse(name).id
    except InputError:
        return name  # loading the settings reports it, with its key


@dataclass
class _Source:
    feed: Feed
    field: str
    earlier: float = math.nan

    def __call__(self) -> float:
        value = FIELDS[self.field][1](self.feed)
        if self.field == "return_bps":
            value, self.earlier = value - self.earlier, value
        return value


class Sampler:
    """A sample is due when the first feed renews a field in use; the others give their latest."""

    def __init__(
        self, update: Signature, field: str, inputs: Mapping[str, Input], feeds: Sequence[Feed]
    ) -> None:
        self._feeds, self._kinds = feeds, update.arguments
        given = _complete(update, field, inputs)
        self._sources = {
            name: [self._source(item) for item in _listed(value)] for name, value in given.items()
        }
        for name, sources in self._sources.items():
            if len(sources) != 1 and not isinstance(self._kinds[name], Array):
                raise SettingsError(f"inputs.{name}: give one value, not a list")
        self._clocks = [name for name in _CLOCKS if name in self._kinds and name not in given]
        self._held: dict[str, Any] | None = None
        read = [s for sources in self._sources.values() for s in sources if isinstance(s, _Source)]
        self._read = read
        self.subject = ", ".join(f"{s.feed.instrument.id} {s.field}" for s in read)
        events = {FIELDS[source.field][0] for source in read if source.feed is feeds[0]}
        self._event = TRADE if TRADE in events else QUOTE if QUOTE in events else _PRICE

    def _source(self, item: float | str) -> Callable[[], float] | _Source:
        if not isinstance(item, str):
            return lambda: item
        feed, words = self._feeds[0], item.split()
        if ":" in item:
            wanted = Instrument.parse(words.pop(0)).id
            feed = next(feed for feed in self._feeds if feed.instrument.id == wanted)
        field = "_".join(words).lower() or "price"
        is_series = feed.instrument.venue == "series"
        fields = [name for name, (event, _) in FIELDS.items() if event == _PRICE or not is_series]
        if field not in fields:
            choice = ", ".join(fields)
            raise SettingsError(f"{feed.instrument.id} has no field {field!r}; it has {choice}")
        return _Source(feed, field)

    def is_due(self, event: int, now_ns: int) -> bool:
        moves_price = event in (QUOTE, VALUE) or (event == TRADE and not self._feeds[0].quotes)
        is_renewed = moves_price if self._event == _PRICE else event == self._event
        return is_renewed and all(now_ns < feed.fresh_until_ns for feed in self._feeds[1:])

    def interrupt(self) -> None:
        """Ticks are being missed, so no return or duration may span the gap."""
        self._held = None
        for source in self._read:
            source.earlier = math.nan

    def take(self, now_ns: int, elapsed_s: float) -> dict[str, Any] | None:
        """The arguments by name, or None if one is not known yet."""
        read = {name: [source() for source in sources] for name, sources in self._sources.items()}
        if any(math.isnan(value) for values in read.values() for value in values):
            return None
        sample: dict[str, Any] | None = {
            name: values if isinstance(self._kinds[name], Array) else values[0]
            for name, values in read.items()
        }
        if "duration_s" in self._clocks:  # it is the last value that has held for that long
            sample, self._held = self._held, sample
            feed = self._feeds[0]
            has_been_silent = now_ns - feed.pace.resumed_ns < elapsed_s * SECOND_NS
            # A series holds until its user says otherwise; a silent market's price is unknown.
            if has_been_silent and feed.instrument.venue != "series":
                elapsed_s = min(elapsed_s, feed.pace.allowed_ns / SECOND_NS)
        times = {name: now_ns / SECOND_NS if name == "t" else elapsed_s for name in self._clocks}
        return None if sample is None else sample | times


def _complete(update: Signature, field: str, inputs: Mapping[str, Input]) -> dict[str, Input]:
    """An argument named after a field gets that field, and the one left over gets `field`."""
    takes = f"update takes {', '.join(update.arguments)}"
    if unknown := inputs.keys() - update.arguments.keys():
        raise SettingsError(f"inputs.{min(unknown)}: unknown key; {takes}")
    unbound = [n for n in update.arguments if n not in (*inputs, *_CLOCKS, *update.defaults)]
    left = [name for name in unbound if name == "price" or name not in FIELDS]
    if len(left) > 1:
        raise SettingsError(f"inputs: {takes}; say where {' or '.join(left)} comes from")
    if not left and field != "price":
        raise SettingsError(f"field: it is not used, since every argument has a source; {takes}")
    given = {name: field if name in left else name for name in unbound} | dict(inputs)
    return {name: given[name] for name in update.arguments if name in given}


def _listed(given: Input) -> list[float | str]:
    return given if isinstance(given, list) else [given]
