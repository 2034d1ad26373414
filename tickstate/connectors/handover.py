"""Moves a session to a new socket while the old one lives, with no frame lost or repeated."""

import asyncio
import contextlib
import ssl
from collections.abc import Callable

from tickstate.connectors.link import Clock, Link, Receive
from tickstate.connectors.protocol import Frame, Session
from tickstate.ticks import SECOND_NS

_ANSWERED_WITHIN_S = 5.0
_LEAST_OVERLAP_S, _MOST_OVERLAP_S = 0.5, 3.0
# How far the new socket's server may run behind the old one's.
_MOST_LAG_NS = 10 * SECOND_NS


class Handover:
    """The old socket's frames are used, and the new one's held, until the two overlap."""

    def __init__(self, session: Session, clock: Clock, deliver: Receive) -> None:
        self._session, self._clock, self._deliver = session, clock, deliver
        self._new = Link(session, clock, self._hold)
        self._held: list[Frame] = []
        self._answers = 0
        # By stream: the last position delivered, and the first that the new socket brought.
        self._delivered: dict[str, int] = {}
        self._first_held: dict[str, int] = {}
        self._switched_ns = 0
        # The old socket died before the new one was known to carry its streams.
        self.has_gap = False

    async def run(self, old: Link, url: str, tls: ssl.SSLContext | None) -> Link:
        """Give the new link. If it raises, the old one is as it was."""
        # What the old link does now may be to drop what an earlier handover delivered.
        before = old.receive

        def note_and_pass_on(frame: Frame, now_ns: int) -> None:
            if position := self._session.position(frame):
                self._delivered[position[0]] = position[1]
            before(frame, now_ns)

        old.receive = note_and_pass_on
        try:
            await self._overlap(old, url, tls)
            old.close()
            self._switched_ns = self._clock()
            for frame in self._held:
                self._deliver_if_new(frame, self._switched_ns)
        except BaseException:
            old.receive = before
            self._new.close()
            raise
        self._held.clear()
        self._session.sink.flush()
        self._new.receive = self._deliver_if_new
        return self._new

    async def _overlap(self, old: Link, url: str, tls: ssl.SSLContext | None) -> None:
        await self._new.dial(url, tls)
        greeting = self._session.greeting()
        for place, frame in enumerate(greeting):
            await asyncio.sleep(self._session.send_interval_s if place else 0.0)
            self._new.send(frame)
        try:
            await self._until(
                lambda: bool(old.failure) or self._answers >= len(greeting), _ANSWERED_WITHIN_S
            )
        except TimeoutError:
            if not self._first_held:
                raise
        if old.failure:
            self.has_gap = True
            self._session.report_down(self._clock(), str(old.failure))
            return
        await asyncio.sleep(_LEAST_OVERLAP_S)
        with contextlib.suppress(TimeoutError):
            await self._until(lambda: bool(old.failure) or self._has_caught_up(), _MOST_OVERLAP_S)

    async def _until(self, condition: Callable[[], bool], timeout_s: float) -> None:
        async with asyncio.timeout(timeout_s):
            while not (self._new.failure or condition()):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        if self._new.failure:
            raise self._new.failure

    def _has_caught_up(self) -> bool:
        return all(self._delivered.get(name, -1) >= at for name, at in self._first_held.items())

    def _hold(self, frame: Frame, now_ns: int) -> None:
        self._held.append(frame)
        if position := self._session.position(frame):
            self._first_held.setdefault(*position)
        else:
            self._answers += 1

    def _deliver_if_new(self, frame: Frame, now_ns: int) -> None:
        position = self._session.position(frame)
        if not position or position[1] > self._delivered.get(position[0], -1):
            self._deliver(frame, now_ns)
        if now_ns - self._switched_ns > _MOST_LAG_NS and self._new.receive == self._deliver_if_new:
            self._new.receive = self._deliver
