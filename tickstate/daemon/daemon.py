"""The running whole."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator

from tickstate.connectors.driver import Tap
from tickstate.daemon.clock import steady_clock
from tickstate.daemon.connect import make_connectors
from tickstate.engine import Engine
from tickstate.engine.measures import measures
from tickstate.outputs.http import serve_http
from tickstate.outputs.hub import Hub
from tickstate.settings import Settings
from tickstate.signals import AnyInput, Measure, Signal
from tickstate.ticks import SECOND_NS

# A tick can bring a deadline forward, so the timer never sleeps longer than this.
_LONGEST_SLEEP_S = 0.05


class Daemon:
    """`async with Daemon(settings).running() as daemon:` streams and serves inside the block."""

    def __init__(self, settings: Settings, tap: Tap | None = None) -> None:
        self.settings, self.clock = settings, steady_clock()
        self.engine = Engine(settings, epoch=time.time_ns() // 1_000_000)
        self.hub = Hub(self)
        self.engine.on_change(self.hub.announce)
        self.url = ""
        self._connectors = make_connectors(settings, self.engine.sink(), self.clock, tap)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["Daemon"]:
        http = self.settings.http
        self.engine.advance(self.clock())
        async with serve_http(self.hub, http.host, http.port) as port, asyncio.TaskGroup() as group:
            self.url = f"http://{f'[{http.host}]' if ':' in http.host else http.host}:{port}"
            jobs = [self._keep_time(), *(connector.run() for connector in self._connectors)]
            if self.settings.mqtt:
                from tickstate.outputs.mqtt import publish_mqtt

                jobs.append(publish_mqtt(self.hub, self.settings.mqtt.url))
            tasks = [group.create_task(job) for job in jobs]
            try:
                yield self
            finally:
                for task in tasks:
                    task.cancel()

    def names(self) -> list[str]:
        return list(self.engine.channels)

    def read(self, name: str) -> Signal:
        self.engine.advance(self.clock())
        return self.engine.signal(name)

    async def send(self, name: str, message: AnyInput) -> None:
        self.engine.send(name, self.clock(), message)

    def measures(self) -> Iterator[Measure]:
        self.engine.advance(self.clock())
        yield from measures(self.engine)
        endpoints = [connector.endpoint for connector in self._connectors]
        reconnects = [((endpoint.label,), float(endpoint.reconnects)) for endpoint in endpoints]
        yield Measure("tickstate_reconnects", "Connections lost", "counter", ("venue",), reconnects)
        subscribers = [((), float(len(self.hub.subscriptions)))]
        yield Measure("tickstate_subscribers", "Open subscriptions", "gauge", (), subscribers)

    async def _keep_time(self) -> None:
        while True:
            self.engine.advance(self.clock())
            wait_s = (self.engine.next_deadline_ns - self.clock()) / SECOND_NS
            await asyncio.sleep(min(max(wait_s, 0.001), _LONGEST_SLEEP_S))
