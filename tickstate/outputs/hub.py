"""Hands signals to subscribers, keeping only the latest of each name for one that is behind."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Collection, Iterator

from tickstate.outputs.inputs import InputRate
from tickstate.signals import Signal, Source

# After sending, a subscriber rests this many times as long, which bounds its share of the core.
_REST_RATIO = 30.0
_LONGEST_REST_S = 0.015
_SHORTEST_REST_S = 0.002


class Subscription:
    def __init__(self, source: Source, names: Collection[str] | None, is_broker: bool) -> None:
        self._source, self._names, self.is_broker = source, names, is_broker
        self._is_sending = False
        self._due = dict.fromkeys(name for name in source.names() if not names or name in names)
        self._has_due = asyncio.Event()
        self._has_due.set()

    @property
    def is_behind(self) -> bool:
        return self._is_sending or bool(self._due)

    def offer(self, name: str) -> None:
        if not self._names or name in self._names:
            self._due[name] = None
            self._has_due.set()

    async def __aiter__(self) -> AsyncIterator[Signal]:
        """Every signal now, then each as it changes.

        A signal is read when its turn comes, so that time spent waiting never lengthens its life.
        """
        while True:
            await self._has_due.wait()
            self._has_due.clear()
            due, self._due, started_s = self._due, {}, time.perf_counter()
            self._is_sending = True
            for name in due:
                try:
                    signal = self._source.read(name)
                except KeyError:  # a reload has removed it meanwhile
                    continue
                yield signal
            self._is_sending = False
            rest_s = _REST_RATIO * (time.perf_counter() - started_s)
            if rest_s > _SHORTEST_REST_S:
                await asyncio.sleep(min(rest_s, _LONGEST_REST_S))


class Hub:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.subscriptions: list[Subscription] = []
        self.input_rate = InputRate()

    def announce(self, name: str) -> None:
        """The signal of this name must go out."""
        for subscription in self.subscriptions:
            subscription.offer(name)

    async def drain(self, timeout_s: float) -> None:
        """Wait until subscribers have been sent what is due, but not for one that does not read."""
        deadline_s = time.monotonic() + timeout_s
        while any(s.is_behind for s in self.subscriptions) and time.monotonic() < deadline_s:  # noqa: ASYNC110
            await asyncio.sleep(_SHORTEST_REST_S)

    @contextlib.contextmanager
    def subscribe(
        self, names: Collection[str] | None = None, is_broker: bool = False
    ) -> Iterator[Subscription]:
        subscription = Subscription(self.source, names, is_broker)
        self.subscriptions.append(subscription)
        try:
            yield subscription
        finally:
            self.subscriptions.remove(subscription)
