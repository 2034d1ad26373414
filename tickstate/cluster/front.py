"""The one address and the one state folder of a daemon whose signals are made on a cluster."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from typing import Any

from msgspec.structs import replace

from tickstate.cluster.archive import Archive
from tickstate.cluster.connection import ClusterError
from tickstate.cluster.foreman import Foreman
from tickstate.cluster.measures import of_front
from tickstate.cluster.plan import usual_shard_count
from tickstate.cluster.survey import survey
from tickstate.daemon import Daemon
from tickstate.engine.measures import status_measure
from tickstate.layout import Catalogue
from tickstate.outputs.access import require_token
from tickstate.settings import Settings
from tickstate.signals import AnyInput, Measure, Signal, Value
from tickstate.store import Store, StoreError

# A shard that takes longer is served as `warming` meanwhile.
_START_PATIENCE_S = 45.0
_SIGNALS_AT_A_TIME = 200


class Front(Daemon):
    """A daemon whose own engine is empty. `ray` is what `connected` gives."""

    _steward: Foreman

    def __init__(self, settings: Settings, ray: Any, shards: int | None = None) -> None:
        require_token(settings.http.host, settings.http.token)
        super().__init__(Settings())
        self._ray = ray
        nodes = sum(node["Alive"] for node in ray.nodes())
        self._first = survey(settings, shards or usual_shard_count(settings, nodes))
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @property
    def settings(self) -> Settings:
        return (self._steward.survey if hasattr(self, "_steward") else self._first).settings

    def catalogue(self) -> Catalogue:
        return self._steward.survey.catalogue

    def names(self) -> list[str]:
        return self._steward.board.names

    def read(self, name: str) -> Signal:
        return self._steward.board.read(name, self.clock())

    async def send(self, name: str, message: AnyInput) -> None:
        """A value goes to every shard that has its series, one value at a time.

        The home has it last, so an id that the home knows has been applied everywhere.
        """
        if message.ts_ns:
            message = replace(message, ts_ns=self._clock.from_wall(message.ts_ns))
        holders = self._steward.survey.plan.holders(name)
        *copies, home = (self._steward.links[index] for index in holders)
        copies = copies if isinstance(message, Value) else []
        async with self._turns[name] if copies else contextlib.nullcontext():
            for link in (*copies, home):
                if link.trouble:
                    raise ClusterError(f"the input was not applied: {link.trouble}; send it again")
            await asyncio.gather(*(link.send(name, message) for link in copies))
            await home.send(name, message)

    def measures(self) -> Iterator[Measure]:
        links = self._steward.links
        yield from (measure for link in links for measure in link.measures())
        yield from of_front(super().measures())
        for start in range(0, len(names := self.names()), _SIGNALS_AT_A_TIME):
            yield status_measure(map(self.read, names[start : start + _SIGNALS_AT_A_TIME]))
        up = [((str(link.index),), not link.trouble) for link in links]
        yield Measure("tickstate_shard_up", "1 while the shard answers", "gauge", ("shard",), up)
        lost = [((str(link.index),), link.restarts) for link in links]
        yield Measure("tickstate_shard_restarts", "Times it was lost", "counter", ("shard",), lost)

    @contextlib.asynccontextmanager
    async def _keeping_state(self) -> AsyncIterator[None]:
        with Store(self.settings.state_dir) as store:
            self.engine.advance(self.clock())
            self._keeper = archive = Archive(self.engine, store)
            foreman = Foreman(self.engine, archive, self._clock, self._first, self.hub.announce)
            self._steward = foreman
            with contextlib.closing(archive.writer):
                await foreman.hire(self._ray)
                async with asyncio.TaskGroup() as group:
                    jobs = [foreman.keep_repeating(), *(link.run() for link in foreman.links)]
                    tasks = [group.create_task(job) for job in jobs]
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_START_PATIENCE_S):
                            for link in foreman.links:
                                await link.has_started.wait()
                    try:
                        yield
                    finally:
                        await foreman.save_for_good()
                        for task in tasks:
                            task.cancel()
                archive.tell("", "stopped")
                with contextlib.suppress(StoreError):  # the writer has said it
                    await archive.writer.flush()
                    await archive.writer.call(store.keep_good_copy)
