"""The one state folder, as the front keeps it for all shards."""

import itertools
import time
from collections import defaultdict
from collections.abc import Collection, Iterable

from tickstate.daemon.keeper import Keeper
from tickstate.engine import Engine
from tickstate.store import Batch, Store, StoreError
from tickstate.store.database import DamagedError
from tickstate.store.desk import Request
from tickstate.ticks import MILLISECOND_NS


class Archive(Keeper):
    """A command stays in the store until the shards that it waits for have saved its effect."""

    def __init__(self, engine: Engine, store: Store) -> None:
        super().__init__(engine, store)
        self.epoch: int = store.fact("epoch", 0)
        # Requests here have numbers of their own, because the store's start again if it is lost.
        self.mailboxes: defaultdict[int, list[Request]] = defaultdict(list)
        self._numbers = itertools.count(1)
        self._open: list[tuple[int, int, Collection[int]]] = []
        self._done: dict[int, int] = {}
        self._recoveries = 0
        self._recoveries_known: dict[int, int] = {}

    def next_epoch(self) -> int:
        """The wall clock keeps it rising even if the store is lost."""
        self.epoch = max(self.epoch + 1, time.time_ns() // MILLISECOND_NS)
        self.set_fact("epoch", self.epoch)
        return self.epoch

    def post(self, request: Request, to: Iterable[int], awaited: Collection[int]) -> None:
        number = next(self._numbers)
        for shard in to:
            self.mailboxes[shard].append(request._replace(id=number))
        self._open.append((request.id, number, awaited))
        self.writer.done_request = request.id
        self.writer.batch.done_request = self._settled(self._done)

    async def write_for(self, shard: int, batch: Batch) -> StoreError | None:
        """What fails stays with the shard, which sends it again."""
        writer, number = self.writer, batch.done_request
        if self._recoveries_known.get(shard, 0) != self._recoveries:
            self._recoveries_known[shard] = self._recoveries
            return DamagedError("the store has been replaced by its last good copy")
        if number:
            # The halts go with it, so that no command leaves the store before its effect is there.
            batch.done_request = self._settled(self._done | {shard: number})
            batch.facts = dict(self.facts)
        try:
            await writer.call(lambda: writer.store.write(batch))
        except StoreError as error:
            writer.report("saving", error)
            return await self._mend(shard, error)
        writer.report("saving", None)
        if number:
            self._done[shard] = number
            self.mailboxes[shard] = [r for r in self.mailboxes[shard] if r.id > number]
            writer.batch.done_request = settled = self._settled(self._done)
            self._open = [entry for entry in self._open if entry[0] > settled]
            # This writes it, too, if another shard has finished the same command meanwhile.
            self._copy_is_due.set()
        return None

    async def _mend(self, shard: int, error: StoreError) -> StoreError:
        try:
            await self.writer.flush()
        except StoreError as worse:
            return worse
        if isinstance(error, DamagedError):
            self._recoveries_known[shard] = self._recoveries
        return error

    def _settled(self, done: dict[int, int]) -> int:
        """The store's id of the last request before the first that is still waited for."""
        settled = 0
        for stored_id, number, awaited in self._open:
            if any(done.get(shard, 0) < number for shard in awaited):
                break
            settled = stored_id
        return settled

    def _start_over(self, notes: Iterable[str]) -> None:
        super()._start_over(notes)
        self._recoveries += 1
        self._open = []
