"""Does for the front what a steward does for one daemon, by handing the work to the shards."""

import asyncio
import logging
from collections.abc import Callable, Collection
from typing import Any

from tickstate.cluster.archive import Archive
from tickstate.cluster.board import Board
from tickstate.cluster.link import Link
from tickstate.cluster.survey import Survey, survey
from tickstate.daemon.clock import SteadyClock
from tickstate.daemon.steward import Steward
from tickstate.engine import Engine
from tickstate.settings import Settings
from tickstate.store.desk import ALL, Request
from tickstate.waiting import wait_at_most

_REPEAT_S = 2.0
_RELOAD_PATIENCE_S = 30.0
_LAST_SAVE_S = 1.2


class Foreman(Steward):
    def __init__(
        self,
        engine: Engine,
        archive: Archive,
        clock: SteadyClock,
        first: Survey,
        announce: Callable[[str], None],
    ) -> None:
        super().__init__(engine, archive, clock)
        self.survey, self._archive = first, archive
        self.board = Board(announce, self._reason_to_halt)
        self.links: list[Link] = []

    async def hire(self, ray: Any) -> None:
        """Take up the stored halts and commands, and ask Ray for the actors."""
        archive, count = self._archive, len(self.survey.parcels)
        for note in self._store.notes:
            archive.tell("", note, logging.ERROR)
        self.board.lay_out(self.survey.cards, archive.next_epoch())
        archive.set_fact("halts", dict(self._halts.reasons))
        shards = f"{len(self.survey.cards)} signals in {count} shard{'s' * (count > 1)}"
        archive.tell("", f"started epoch {archive.epoch}: {shards}, kept in {self._store.folder}")
        await self._writer.flush()
        self.links = [
            Link(ray, index, lambda: self.survey, archive, self.board, self._clock)
            for index in range(count)
        ]
        for request in self._store.requests():
            await self._carry_out(request)

    async def keep_repeating(self) -> None:
        """Until cancelled: repeat the signals that lost shards cannot."""
        while True:
            await asyncio.sleep(_REPEAT_S)
            self.board.repeat_troubled()

    async def rewire(
        self,
        settings: Settings | None = None,
        on_ready: Callable[[], None] = lambda: None,
        forgotten: Collection[str] = (),
        rolled_back: Collection[str] = (),
        renewed: Collection[str] = (),
    ) -> tuple[list[str], list[str]]:
        """Only new settings come here: shards connect to venues and mend signals themselves."""
        async with self._rewiring:
            old = self.survey
            new = await asyncio.to_thread(survey, settings or old.settings, len(self.links), old)
            self.survey = new
            self.board.lay_out(new.cards, self._archive.epoch)
            reloads = [asyncio.create_task(link.catch_up()) for link in self.links]
            await asyncio.wait(reloads, timeout=_RELOAD_PATIENCE_S)
        made = [
            name
            for name in new.cards
            if name not in old.cards
            or new.settings.strategies.get(name) != old.settings.strategies.get(name)
        ]
        return made, [name for name in old.cards if name not in new.cards]

    def stop(self) -> None:
        self._is_stopping = True
        self.board.repeat(self.board.names)

    async def save_for_good(self) -> None:
        saving = asyncio.gather(*(link.save_for_good() for link in self.links))
        await wait_at_most(saving, _LAST_SAVE_S)

    def _reason_to_halt(self, name: str, legs: list[str]) -> str | None:
        return "the daemon is stopping" if self._is_stopping else self._halts.reason(name, legs)

    async def _carry_out(self, request: Request) -> None:
        name, archive = request.name, self._archive
        self._note(request)
        holders = self.survey.plan.holders(name)
        if request.verb == "reset":
            if not holders:
                archive.forget(name)
            archive.post(request, holders, holders)
            return
        before = self.board.halted()
        self._halts.obey(request)
        if request.verb == "halt":
            awaited = []
        else:
            awaited = [k.index for k in self.links if not k.trouble] if name == ALL else holders
        archive.set_fact("halts", dict(self._halts.reasons))
        self.board.repeat(before ^ self.board.halted())
        archive.post(request, range(len(self.links)), awaited)
