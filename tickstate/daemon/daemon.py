"""The running whole."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import msgspec

from tickstate.connectors.driver import Tap
from tickstate.daemon.clock import SteadyClock
from tickstate.daemon.connect import Connectors, Needs
from tickstate.daemon.input_ages import InputAges
from tickstate.daemon.keeper import Keeper
from tickstate.daemon.recorder import Recorder
from tickstate.daemon.steward import Steward
from tickstate.engine import Engine
from tickstate.engine.describe import catalogue
from tickstate.engine.measures import measures
from tickstate.layout import Catalogue
from tickstate.outputs.http import serve_http
from tickstate.outputs.hub import Hub
from tickstate.settings import Settings
from tickstate.signals import AnyInput, Measure, Signal
from tickstate.store import Store, StoreError
from tickstate.ticks import SECOND_NS

# A tick can bring a deadline forward, so the timer never sleeps longer than this.
_LONGEST_SLEEP_S = 0.05
# Time for the sockets' buffers to empty after a pause. A longer backlog shows as lag.
_BACKLOG_NS = SECOND_NS
_FAREWELL_S = 0.4
_FIXED_AT_START = ("state_dir", "http", "mqtt")

log = logging.getLogger(__name__)


class Daemon:
    """`async with Daemon(settings).running() as daemon:` streams and serves inside the block."""

    def __init__(
        self, settings: Settings, tap: Tap | None = None, record: Path | None = None
    ) -> None:
        self._clock = SteadyClock()
        self.clock = self._clock.now_ns
        self._recorder = Recorder(settings, record) if record else None
        self.engine = self._recorder.engine if self._recorder else Engine(settings)
        self.hub = Hub(self)
        self.engine.on_change(self.hub.announce)
        self.url = ""
        self._pauses = 0
        self._input_ages = InputAges()
        self._reloads = {"done": 0, "refused": 0}
        self._connectors = Connectors(settings, self.engine.sink(), self.clock, tap)

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["Daemon"]:
        http = self.settings.http
        async with (
            self._keeping_state(),
            serve_http(self.hub, http.host, http.port, http.token) as port,
            asyncio.TaskGroup() as group,
        ):
            self.url = f"http://{f'[{http.host}]' if ':' in http.host else http.host}:{port}"
            self._clock.watch_for_pauses(self._on_pause)
            keeper = self._keeper
            jobs = [self._keep_time(), self._connectors.run(), self._steward.run()]
            jobs += [keeper.keep_saving(), keeper.keep_copying()]
            jobs += [self._recorder.run()] if self._recorder else []
            if mqtt := self.settings.mqtt:
                from tickstate.outputs.mqtt import publish_mqtt

                files = mqtt.ca_file, mqtt.cert_file, mqtt.key_file
                jobs.append(publish_mqtt(self.hub, mqtt.url, *files))
            tasks = [group.create_task(job) for job in jobs]
            try:
                yield self
            finally:
                try:
                    self._steward.stop()
                    await self.hub.drain(_FAREWELL_S)
                finally:
                    for task in tasks:
                        task.cancel()

    async def reload(self, settings: Settings) -> None:
        """Go over to new settings. If this raises, nothing has changed."""
        fixed = {key: getattr(self.settings, key) for key in _FIXED_AT_START}
        wanted = msgspec.structs.replace(settings, **fixed)
        before = set(self.names())
        needs = await asyncio.to_thread(Needs, wanted)
        made, removed = await self._steward.rewire(wanted, lambda: self._connectors.meet(needs))
        self._reloads["done"] += 1
        added = [name for name in made if name not in before]
        changes = {"added": added, "changed": [n for n in made if n in before], "removed": removed}
        told = [f"{verb} {some(names)}" for verb, names in changes.items() if names]
        self._keeper.tell("", f"reloaded the settings: {'; '.join(told) or 'no signal changed'}")
        if waiting := [key for key in fixed if getattr(settings, key) != fixed[key]]:
            self._keeper.tell("", f"a change of {some(waiting)} needs a restart", logging.WARNING)

    def refuse_reload(self, problem: str) -> None:
        self._reloads["refused"] += 1
        self._keeper.tell("", f"the settings stay as they were: {problem}", logging.ERROR)

    def names(self) -> list[str]:
        return list(self.engine.channels)

    def read(self, name: str) -> Signal:
        self.engine.advance(self.clock())
        return self.engine.signal(name)

    async def send(self, name: str, message: AnyInput) -> None:
        if message.ts_ns:
            message = msgspec.structs.replace(message, ts_ns=self._clock.from_wall(message.ts_ns))
        await self._keeper.take_input(name, self.clock(), message)
        self._input_ages.note(name, self.clock(), message)

    def catalogue(self) -> Catalogue:
        return catalogue(self.engine)

    def measures(self) -> Iterator[Measure]:
        self.engine.advance(self.clock())
        yield from measures(self.engine)
        yield from self._connectors.measures()
        yield from self._keeper.measures()
        yield self._input_ages.measure(self.engine.channels, self.engine.now_ns)
        yield from self._recorder.measures() if self._recorder else ()
        pauses = [((), self._pauses)]
        yield Measure("tickstate_pauses", "Times suspended or starved", "counter", (), pauses)
        reloads = [((outcome,), count) for outcome, count in self._reloads.items()]
        yield Measure("tickstate_reloads", "Reloads asked for", "counter", ("outcome",), reloads)

    @contextlib.asynccontextmanager
    async def _keeping_state(self) -> AsyncIterator[None]:
        with Store(self.settings.state_dir) as store:
            self._keeper = Keeper(self.engine, store)
            with contextlib.closing(self._keeper.writer):
                self.engine.wiring.warm_up()
                self._steward = Steward(self.engine, self._keeper, self._clock)
                await self._steward.start()
                try:
                    yield
                finally:
                    self._keeper.tell("", "stopped")
                    with contextlib.suppress(StoreError):  # the writer has said it
                        await self._keeper.save_all(is_last=True)
                        await self._keeper.writer.call(store.keep_good_copy)

    def _on_pause(self, now_ns: int, pause_ns: int) -> None:
        self._pauses += 1
        self.engine.expect_backlog(now_ns + _BACKLOG_NS)
        text = f"paused for {pause_ns / SECOND_NS:.1f} s; the data that waited is not live"
        self._keeper.tell("", text, logging.WARNING)

    async def _keep_time(self) -> None:
        while True:
            self.engine.advance(self.clock())
            wait_s = (self.engine.next_deadline_ns - self.clock()) / SECOND_NS
            await asyncio.sleep(min(max(wait_s, 0.001), _LONGEST_SLEEP_S))


def some(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
