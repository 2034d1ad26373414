"""Hands signals to subscribers, keeping only the latest of each name for one that is behind."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import AsyncIterator, Collection, Iterator

import msgspec

from tickstate.outputs.inputs import InputRate
from tickstate.outputs.turns import give_way
from tickstate.signals import Source

# Signals by name, as JSON.
Parcel = dict[str, bytes]

_SLICE_S = 0.0015
# While ticks wait, the hub rests this many times as long as it worked.
_REST_RATIO = 40.0
_LONGEST_REST_S = 0.015
_SUBSCRIBERS_PER_MS = 5
_MOST_IN_A_PARCEL = 200
# Each message to a broker costs more than making its signal.
_MOST_FOR_A_BROKER = 32
_encode = msgspec.json.Encoder().encode

log = logging.getLogger(__name__)


class Subscription:
    def __init__(self, hub: "Hub", names: Collection[str] | None, is_broker: bool) -> None:
        self._hub, self._names, self.is_broker = hub, names, is_broker
        self._is_sending = False
        self._due = dict.fromkeys(n for n in hub.source.names() if not names or n in names)
        self._wanted: asyncio.Future[Parcel] | None = None

    @property
    def is_behind(self) -> bool:
        return self._is_sending or bool(self._due)

    @property
    def is_waiting(self) -> bool:
        """It has sent its last parcel, and something is due."""
        return bool(self._due) and self._wanted is not None and not self._wanted.done()

    def offer(self, name: str) -> None:
        if not self._names or name in self._names:
            self._due[name] = None

    def next_due(self) -> list[str]:
        most = _MOST_FOR_A_BROKER if self.is_broker else _MOST_IN_A_PARCEL
        return list(itertools.islice(self._due, most))

    def take(self, made: Parcel) -> None:
        """Take those that are due. An empty one is of a signal that has gone."""
        due, most = self._due, _MOST_FOR_A_BROKER if self.is_broker else None
        names = list(itertools.islice(filter(due.__contains__, made), most))
        for name in names:
            del due[name]
        if self._wanted:
            self._is_sending = True
            self._wanted.set_result({name: made[name] for name in names if made[name]})

    async def __aiter__(self) -> AsyncIterator[Parcel]:
        """Every signal now, then each as it changes.

        A signal is read when its turn comes, so that time spent waiting never lengthens its life.
        """
        while True:
            self._is_sending, self._wanted = False, asyncio.get_running_loop().create_future()
            if self._due:
                self._hub.has_work.set()
            yield await self._wanted


class Hub:
    """A signal is made and encoded once for all the subscribers that are ready for it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.subscriptions: list[Subscription] = []
        self.input_rate = InputRate()
        self.has_work = asyncio.Event()
        # Due to everyone who wants them, so that announcing them again costs nothing.
        self._offered: set[str] = set()
        self._made: Parcel = {}
        self._unsendable: set[str] = set()

    def announce(self, name: str) -> None:
        """The signal of this name must go out."""
        # Reading one signal lets time pass, which can outdate another that was made before it.
        if self._made:
            self._made.pop(name, None)
        if name not in self._offered:
            self._offered.add(name)
            for subscription in self.subscriptions:
                subscription.offer(name)
            self.has_work.set()

    async def drain(self, timeout_s: float) -> None:
        """Wait until subscribers have been sent what is due, but not for one that does not read."""
        deadline_s = time.monotonic() + timeout_s
        while any(s.is_behind for s in self.subscriptions) and time.monotonic() < deadline_s:  # noqa: ASYNC110
            await asyncio.sleep(0.002)

    @contextlib.contextmanager
    def subscribe(
        self, names: Collection[str] | None = None, is_broker: bool = False
    ) -> Iterator[Subscription]:
        if not self.subscriptions:
            self._handing_out = asyncio.create_task(self._hand_out())
        subscription = Subscription(self, names, is_broker)
        self.subscriptions.append(subscription)
        self._offered.clear()
        try:
            yield subscription
        finally:
            self.subscriptions.remove(subscription)
            if not self.subscriptions:
                self._handing_out.cancel()

    async def _hand_out(self) -> None:
        while await self.has_work.wait():
            self.has_work.clear()
            started_s = time.perf_counter()
            waiting = [s for s in self.subscriptions if s.is_waiting]
            # Each has its first in turn, so that a bot with one name is not behind thousands.
            turns = itertools.zip_longest(*(subscription.next_due() for subscription in waiting))
            made = self._made
            for name in itertools.chain.from_iterable(turns):
                if name is not None and name not in made:
                    made[name] = self._payload(name)
                    if time.perf_counter() - started_s > _SLICE_S:
                        break
            self._offered.difference_update(made)
            for subscription in waiting:
                subscription.take(made)
            made.clear()
            await give_way(min(_REST_RATIO * (time.perf_counter() - started_s), _LONGEST_REST_S))
            # Each parcel costs a system call, so a crowd is sent fewer and larger ones.
            if rest_ms := len(waiting) // _SUBSCRIBERS_PER_MS:
                await asyncio.sleep(min(rest_ms / 1000, _LONGEST_REST_S))

    def _payload(self, name: str) -> bytes:
        try:
            return _encode(self.source.read(name))
        except KeyError:  # a reload has removed it meanwhile
            return b""
        except Exception as error:  # a user's strategy may give a value that is not JSON
            if name not in self._unsendable:
                log.error("%s cannot be sent: %r", name, error)
            self._unsendable.add(name)
            return b""
