"""Takes changes to the disk on a thread of its own, so that no tick waits for it."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tickstate.signals import Measure
from tickstate.store import Batch, Store, StoreError
from tickstate.store.database import DamagedError

_T = TypeVar("_T")

log = logging.getLogger(__name__)


class Writer:
    """Add to `batch`, then `flush`. What could not be written stays, and goes with the next."""

    def __init__(self, store: Store, on_recovery: Callable[[list[str]], None]) -> None:
        self.store, self.batch = store, Batch()
        # The last request that has been carried out, even if the disk does not know yet.
        self.done_request = 0
        self._on_recovery = on_recovery
        self._thread = ThreadPoolExecutor(1, "tickstate-store")
        self._turn = asyncio.Lock()
        self._failures = 0
        self._is_damaged = False
        self._problems: dict[str, str] = {}

    def close(self) -> None:
        self._thread.shutdown()

    async def call(self, job: Callable[[], _T]) -> _T:
        """Use the store on its thread."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, job)

    async def flush(self) -> None:
        """Returns once all that was in `batch` is on the disk. Callers that wait share a write."""
        if error := await asyncio.shield(self._flush()):
            raise error

    async def _flush(self) -> StoreError | None:
        async with self._turn:
            error = await self._write()
            return await self._write() if isinstance(error, DamagedError) else error

    async def _write(self) -> StoreError | None:
        batch = Batch()
        try:
            if self._is_damaged:
                notes = await self.call(self.store.recover)
                self._is_damaged, self.done_request, self.batch.done_request = False, 0, 0
                self._on_recovery(notes)
            batch, self.batch = self.batch, batch
            if batch:
                await self.call(lambda: self.store.write(batch))
                self.report("saving", None)
        except StoreError as error:
            batch.absorb(self.batch)
            self.batch = batch
            self.report("saving", error)
            return error
        return None

    def report(self, job: str, error: StoreError | None) -> None:
        """Count a job's failure and say it once, or say that it is over."""
        if error is None:
            if self._problems.pop(job, None):
                log.warning("%s works again", job)
            return
        self._failures += 1
        self._is_damaged |= isinstance(error, DamagedError)
        if self._problems.get(job) != str(error):
            log.error("%s failed: %s; signals go on, and it will be tried again", job, error)
        self._problems[job] = str(error)

    def measures(self) -> Iterator[Measure]:
        description = "Times that the state folder could not be used"
        failures = [((), self._failures)]
        yield Measure("tickstate_checkpoint_failures", description, "counter", (), failures)
