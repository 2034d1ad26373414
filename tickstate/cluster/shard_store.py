"""A shard has no disk: it reads what the front has sent, and the front fetches what it writes."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tickstate.cluster.messages import Opening
from tickstate.engine.memory import Checkpoint
from tickstate.store import Batch, Store, StoreError
from tickstate.store.desk import Request


class ShardStore(Store):
    def __init__(self, index: int, opening: Opening) -> None:
        self.folder, self.notes = Path("the front's state folder"), []
        self.stored: dict[str, list[Checkpoint]] = {}
        self.mailbox = opening.requests
        self.borrowed: set[str] = set()
        self._opening = opening
        # A borrowed series notes its own values' ids, since its home may not have got them.
        self._mark = f"#{index} "
        self._loop = asyncio.get_running_loop()
        self._offered: asyncio.Queue[Batch] = asyncio.Queue()
        self._outcomes: asyncio.Queue[StoreError | None] = asyncio.Queue()

    def fact(self, key: str, default: Any) -> Any:
        return self._opening.halts if key == "halts" else default

    def checkpoints(self, names: Iterable[str]) -> dict[str, list[Checkpoint]]:
        return {name: self.stored[name] for name in names if name in self.stored}

    def input_keys(self) -> list[str]:
        return [key.removeprefix(self._mark) for key in self._opening.input_keys]

    def requests(self) -> list[Request]:
        return self.mailbox

    def recover(self) -> list[str]:
        """The front has done it; the shard's writer now sends all that it knows again."""
        return []

    def write(self, batch: Batch) -> None:
        """Called on the writer's thread. It returns once the front has the batch on its disk."""
        if error := asyncio.run_coroutine_threadsafe(self._offer(batch), self._loop).result():
            raise error

    async def next_batch(self) -> Batch:
        return await self._offered.get()

    def settle(self, outcome: StoreError | None) -> None:
        self._outcomes.put_nowait(outcome)

    async def _offer(self, batch: Batch) -> StoreError | None:
        own, borrowed = Batch(), self.borrowed
        own.forgotten = batch.forgotten - borrowed
        own.checkpoints = {k: row for k, row in batch.checkpoints.items() if k[0] not in borrowed}
        own.journal.extend(entry for entry in batch.journal if entry.name not in borrowed)
        own.input_keys.extend(
            self._mark + key if key.partition(" ")[0] in borrowed else key
            for key in batch.input_keys
        )
        own.done_request = batch.done_request
        self._offered.put_nowait(own)
        return await self._outcomes.get()
