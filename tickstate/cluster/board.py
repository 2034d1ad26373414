"""The latest signals from all shards, and whether each may still be believed."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tickstate.engine.node import LIFETIME_NS
from tickstate.signals import Signal, Status


class Card(NamedTuple):
    """What is known of a signal without its shard. `blank` are its values when none is known."""

    home: int
    kind: str
    legs: list[str]
    blank: dict[str, Any]


class _Place:
    __slots__ = ("card", "latest", "seq")

    def __init__(self, card: Card) -> None:
        self.card, self.seq = card, 0
        self.latest: Signal | None = None


class Board:
    """`halt_reason(name, legs)` is asked at each reading, so a halt does not wait for a shard."""

    def __init__(
        self,
        announce: Callable[[str], None],
        halt_reason: Callable[[str, list[str]], str | None],
    ) -> None:
        self.names: list[str] = []
        self._announce, self._halt_reason = announce, halt_reason
        self._places: dict[str, _Place] = {}
        self._removed: set[str] = set()
        self._names_at: dict[int, list[str]] = {}
        self._epochs: dict[int, int] = {}
        self._troubles: dict[int, str | None] = {}

    def lay_out(self, cards: Mapping[str, Card], epoch: int) -> None:
        """These are the signals from now on. One that is left out goes out halted a last time."""
        gone = [name for name in self.names if name not in cards]
        self._removed = (self._removed | set(gone)) - cards.keys()
        self.names, self._names_at = list(cards), {}
        for name, card in cards.items():
            self._places.setdefault(name, _Place(card)).card = card
            self._names_at.setdefault(card.home, []).append(name)
            self._epochs.setdefault(card.home, epoch)
        for name in gone:
            self._places[name].latest = None
        self.repeat(gone)

    def begin(self, shard: int, epoch: int, signals: list[Signal]) -> None:
        """A shard has started, and these are all its signals."""
        for name in self._names_at.get(shard, []):
            place = self._places[name]
            place.latest, place.seq = None, place.seq if epoch == self._epochs[shard] else 0
        self._epochs[shard], self._troubles[shard] = epoch, None
        self.take(signals)

    def take(self, signals: Iterable[Signal]) -> None:
        for signal in signals:
            place = self._places[signal.name]
            held = place.latest
            # The answers to a poll and to an input may overtake each other.
            is_old = held is not None and (signal.seq, signal.ts_ns) < (held.seq, held.ts_ns)
            if not is_old and signal.name not in self._removed:
                place.latest = signal
                place.seq += 1
                self._announce(signal.name)

    def set_trouble(self, shard: int, trouble: str | None) -> None:
        """While a shard has a trouble, its signals are stale for that reason."""
        if trouble != self._troubles.get(shard):
            self._troubles[shard] = trouble
            self.repeat(self._names_at.get(shard, []))

    def trouble(self, shard: int) -> str | None:
        return self._troubles.get(shard)

    def repeat_troubled(self) -> None:
        for shard, names in self._names_at.items():
            if self._troubles.get(shard):
                self.repeat(names)

    def repeat(self, names: Iterable[str]) -> None:
        for name in names:
            self._places[name].seq += 1
            self._announce(name)

    def halted(self) -> set[str]:
        """The signals that the user has halted."""
        return {n for n in self.names if self._halt_reason(n, self._places[n].card.legs)}

    def read(self, name: str, now_ns: int) -> Signal:
        place = self._places[name]
        card, held = place.card, place.latest
        header = name, card.kind, self._epochs[card.home], place.seq, now_ns
        trouble, halt = self._troubles.get(card.home), self._halt_reason(name, card.legs)
        is_halted = held is not None and held.status == "halted"
        if held and not trouble and now_ns < held.expires_ns and (is_halted or not halt):
            return Signal(*header, held.expires_ns, held.status, held.reason, held.values)
        status: Status
        if name in self._removed:
            status, reason = "halted", "removed from the settings"
        elif halt or is_halted:
            status, reason = "halted", halt or str(held and held.reason)
        elif held:
            status, reason = "stale", trouble or f"shard {card.home} has not renewed it"
        else:
            status, reason = "warming", trouble or f"shard {card.home} is starting it"
        return Signal(*header, now_ns + LIFETIME_NS, status, reason, card.blank)
