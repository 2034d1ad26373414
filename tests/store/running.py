"""Daemons that keep state: in this process, or in one that can be killed."""

import asyncio
import contextlib
import json
import sys
from pathlib import Path

import aiohttp
import tomlkit

from tests.support import free_port
from tickstate.daemon import Daemon
from tickstate.settings import parse_settings
from tickstate.signals import Fill, Value
from tickstate.store.desk import Desk

X = "series:x"
LEDGER = f"{Path(__file__).with_name('ledger.py')}:Ledger"


def ledger(instrument=X, **settings):
    return {"kind": LEDGER, "instrument": instrument, **settings}


def settings_in(folder, strategies=None, **table):
    strategies = {"a": ledger()} if strategies is None else strategies
    table |= {"strategies": strategies, "http": {"listen": "127.0.0.1:0"}}
    return parse_settings(table, folder)


def daemon_in(folder, strategies=None, **table):
    return Daemon(settings_in(folder, strategies, **table)).running()


async def push(daemon, *numbers, series=X):
    for number in numbers:
        await daemon.send(series, Value(value=float(number)))


def fill(id=None, **more):
    return Fill(id=id, side="buy", price=1.0, size=1.0, **more)


async def ask(folder, verb, name, reason=""):
    return await asyncio.to_thread(Desk(folder / "state").ask, verb, name, reason)


def journal(folder, kind=None):
    return [entry.text for entry in Desk(folder / "state").journal(None, kind, 1000)]


def measured(daemon, name):
    [measure] = [measure for measure in daemon.measures() if measure.name == name]
    return {labels[0] if len(labels) == 1 else labels: n for labels, n in measure.samples}


class Process:
    """`tickstate run` on a settings file."""

    options = ()

    def __init__(self, folder, **table):
        self.config, self.log, self._port = folder / "bot.toml", folder / "log", free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self.write(**table)

    def write(self, **table):
        listen = {"http": {"listen": f"127.0.0.1:{self._port}"}}
        self.config.write_text(tomlkit.dumps(table | listen))

    @contextlib.asynccontextmanager
    async def running(self, *options):
        with self.log.open("a") as log:
            command = sys.executable, "-m", "tickstate", "run", self.config, *self.options, *options
            self.child = await asyncio.create_subprocess_exec(*command, stderr=log)
        try:
            async with aiohttp.ClientSession(self.url) as self.http:
                await self._wait_until_serving()
                yield self
        finally:
            with contextlib.suppress(ProcessLookupError):
                self.child.kill()
            await self.child.wait()

    async def read(self, name):
        async with self.http.get(f"/v1/signals/{name}") as reply:
            return await reply.json()

    async def post(self, name, **message):
        async with self.http.post(f"/v1/inputs/{name}", json=message) as reply:
            return reply.status, await reply.json()

    async def until(self, name, condition):
        async with asyncio.timeout(60):
            while not condition(signal := await self.read(name)):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return signal

    @contextlib.asynccontextmanager
    async def listening(self):
        """Gives a list that fills with the stream's signals."""

        async def listen():
            async for message in socket:
                heard.append(json.loads(message.data))

        heard = []
        async with self.http.ws_connect("/v1/stream") as socket:
            task = asyncio.create_task(listen())
            try:
                yield heard
            finally:
                task.cancel()

    async def _wait_until_serving(self):
        while True:
            assert self.child.returncode is None, self.log.read_text()
            with contextlib.suppress(aiohttp.ClientError):
                return await self.http.get("/healthz")
            await asyncio.sleep(0.05)
