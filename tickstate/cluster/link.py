"""The front's end of one shard. Ray places and restarts the actor; this fills it and listens."""

import asyncio
import contextlib
import logging
import pickle
import time
from collections.abc import Callable, Iterator
from typing import Any

from tickstate import __version__
from tickstate.cluster.actor import ShardActor
from tickstate.cluster.archive import Archive
from tickstate.cluster.board import Board
from tickstate.cluster.connection import ClusterError, first_line
from tickstate.cluster.messages import Opening, Orders, decode_news
from tickstate.cluster.survey import Survey
from tickstate.daemon.clock import SteadyClock
from tickstate.errors import TickstateError
from tickstate.signals import AnyInput, Measure, Signal

# It reserves no CPU, so that a lost shard finds room, but some memory: Ray places an actor that
# reserves nothing at random.
_ACTOR = {"num_cpus": 0, "memory": 10**8, "scheduling_strategy": "SPREAD", "max_restarts": -1}
# A shard answers four times a second. After 20 of these silences in a row it is restarted.
_SILENCE_S, _MOST_SILENCES = 1.5, 20
# A call costs far more than a signal does, so a busy shard's signals go in batches.
_POLL_EVERY_S = 0.005
_INPUT_PATIENCE_S = 10.0
_RETRY_S, _LONGEST_RETRY_S = 0.2, 10.0
_LEAST_MEASURES_REST_S, _MEASURES_REST_RATIO = 1.0, 20.0

log = logging.getLogger(__name__)


class Link:
    def __init__(
        self,
        ray: Any,
        index: int,
        survey: Callable[[], Survey],
        archive: Archive,
        board: Board,
        clock: SteadyClock,
    ) -> None:
        self.index, self.restarts = index, 0
        self._measures: list[bytes] = []
        self.has_started = asyncio.Event()
        self._ray, self._survey, self._archive = ray, survey, archive
        self._board, self._clock = board, clock
        self._epoch, self._parcel = archive.epoch, b""
        self._reloading = asyncio.Lock()
        self._actor = ray.remote(**_ACTOR)(ShardActor).remote()
        board.set_trouble(index, f"shard {index} is starting")

    @property
    def trouble(self) -> str | None:
        return self._board.trouble(self.index)

    def measures(self) -> Iterator[Measure]:
        """As last fetched. They are unpacked only for a scrape."""
        return map(pickle.loads, [] if self.trouble else self._measures)

    async def run(self) -> None:
        """Until cancelled. Only what stops its first start is raised."""
        wait_s = _RETRY_S
        while True:
            began_s = time.monotonic()
            try:
                await self._serve_one_epoch()
            except* TickstateError as raised:
                problem = raised.exceptions[0]
            if not self.has_started.is_set():
                raise ClusterError(f"shard {self.index} cannot start: {problem}")
            self.restarts, self._measures = self.restarts + 1, []
            self._board.set_trouble(self.index, f"shard {self.index} is lost; Ray is restarting it")
            self._archive.tell("", f"shard {self.index} is lost: {problem}", logging.ERROR)
            has_lasted = time.monotonic() - began_s > _LONGEST_RETRY_S
            wait_s = _RETRY_S if has_lasted else min(2 * wait_s, _LONGEST_RETRY_S)
            self._epoch = self._archive.next_epoch()
            await asyncio.sleep(wait_s)

    async def send(self, name: str, message: AnyInput) -> None:
        try:
            async with asyncio.timeout(_INPUT_PATIENCE_S):
                self._board.take(self._read(await self._call("send", name, message)))
        except (ClusterError, TimeoutError) as error:
            advice = "send it again with the same id" if message.id else "it has no id to repeat"
            raise ClusterError(
                f"the input may or may not have been applied, as shard {self.index} did not "
                f"confirm it ({first_line(error)}); {advice}"
            ) from None

    async def catch_up(self) -> None:
        """Bring the shard over to the present settings. One that cannot follow is restarted."""
        async with self._reloading:
            if self.trouble or self._survey().parcels[self.index] == self._parcel:
                return
            epoch = self._epoch
            try:
                self._board.take(self._read(await self._call("reload", await self._orders())))
            except TickstateError as error:
                log.error("shard %d cannot take the new settings: %s", self.index, error)
                if epoch == self._epoch:
                    self._ray.kill(self._actor, no_restart=False)

    async def save_for_good(self) -> None:
        with contextlib.suppress(TickstateError):
            if not self.trouble:
                await self._call("stop")

    async def _serve_one_epoch(self) -> None:
        archive, store = self._archive, self._archive.writer.store
        place = await self._claim()
        # The store has one thread, so these reads come after all that the last epoch wrote.
        await archive.writer.flush()
        keys, orders = await archive.writer.call(store.input_keys), await self._orders()
        halts: Any = archive.facts["halts"]
        opening = Opening(halts, keys, archive.mailboxes[self.index])
        await self._call("open", self.index, self._clock.now_ns(), orders, opening)
        del keys, orders, opening
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_saving())
            shard_ns, news = await self._call("start")
            # It is ahead only if the saved state was.
            self._clock.skip_to(shard_ns)
            self._board.begin(self.index, self._epoch, self._read(news))
            archive.tell("", f"shard {self.index} runs epoch {self._epoch} on {place}")
            group.create_task(self._keep_listening())
            group.create_task(self._keep_measuring())

    async def _claim(self) -> str:
        while True:
            try:
                version, place = await self._actor.claim.remote(self._epoch)
            except self._ray.exceptions.ActorUnavailableError:  # Ray is restarting it
                await asyncio.sleep(_RETRY_S)
                continue
            except self._ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise ClusterError(f"{cause}; is tickstate installed on every node?") from None
            if version != __version__:
                raise ClusterError(f"{place} has tickstate {version}, and this is {__version__}")
            return str(place)

    async def _orders(self) -> Orders:
        survey, writer = self._survey(), self._archive.writer
        self._parcel, names = survey.parcels[self.index], survey.names_in(self.index)
        parcel = self._parcel
        return Orders(parcel, await writer.call(lambda: writer.store.checkpoints(names)))

    async def _keep_listening(self) -> None:
        while True:
            asked_s, silences = time.monotonic(), 0
            mailbox = self._archive.mailboxes[self.index]
            poll = asyncio.ensure_future(self._call("poll", self._clock.now_ns(), mailbox))
            try:
                # Silences are counted and not timed, in case it is the front that was suspended.
                while not (await asyncio.wait([poll], timeout=_SILENCE_S))[0]:
                    self._board.set_trouble(self.index, f"shard {self.index} does not answer")
                    if (silences := silences + 1) == _MOST_SILENCES:
                        self._ray.kill(self._actor, no_restart=False)
                        raise ClusterError(f"no answer for {silences * _SILENCE_S:.0f} s")
            finally:
                poll.cancel()
            self._board.take(self._read(poll.result()))
            self._board.set_trouble(self.index, None)
            await asyncio.sleep(asked_s + _POLL_EVERY_S - time.monotonic())

    async def _keep_saving(self) -> None:
        batch = await self._call("first_batch")
        while True:
            batch = await self._call("next_batch", await self._archive.write_for(self.index, batch))

    async def _keep_measuring(self) -> None:
        while True:
            # A reload may have come while the shard was starting, or silent.
            await self.catch_up()
            asked_s = time.monotonic()
            self._measures = await self._call("measures")
            self.has_started.set()
            took_s = min(time.monotonic() - asked_s, _SILENCE_S)
            await asyncio.sleep(max(_MEASURES_REST_RATIO * took_s, _LEAST_MEASURES_REST_S))

    async def _call(self, method: str, *arguments: object) -> Any:
        """Only an answer that comes within the epoch of its question counts."""
        epoch = self._epoch
        try:
            answer = await self._actor.call.remote(epoch, method, *arguments)
        except self._ray.exceptions.RayError as error:
            raise ClusterError(first_line(error)) from None
        if isinstance(answer, TickstateError):
            raise answer
        if epoch != self._epoch:
            raise ClusterError("it has been restarted")
        return answer

    def _read(self, encoded: bytes) -> list[Signal]:
        news = decode_news(encoded)
        for level, line in news.lines:
            log.log(level, "shard %d: %s", self.index, line)
        return news.signals
