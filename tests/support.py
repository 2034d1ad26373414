"""What tests of every part share."""

import asyncio
import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tickstate.daemon import Daemon
from tickstate.settings import parse_settings
from tickstate.simulator.market import Quote
from tickstate.simulator.server import Simulator

ROOT = Path(__file__).parent.parent
T0 = 1_700_000_000 * 10**9
SECOND = 10**9


def unavailable(reason):
    """Skip in a user's clone; CI has everything, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def data_file(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        unavailable(f"the recorded data set {name} is not beside this checkout")
    return path


def program(name):
    """A system program, or one that `.ci/setup` has put in `.tools`."""
    folders = [*map(str, ROOT.glob(".tools/compose/bin")), os.environ["PATH"], "/usr/sbin"]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if not path:
        unavailable(f"{name} is not installed")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def server(command, port):
    """Run a program until the block ends, entering once it accepts connections."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 60
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None, f"{command[0]} exited"
            assert time.monotonic() < deadline, f"{command[0]} did not start"
            time.sleep(0.02)
        yield process
    finally:
        process.kill()
        process.wait()


def mosquitto(folder, port):
    config = folder / "mosquitto.conf"
    config.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    return server([program("mosquitto"), "-c", config], port)


def tickstate(*arguments, **options):
    command = [sys.executable, "-m", "tickstate", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)


async def until(condition, timeout_s=30.0):
    """Wait for a true value, and give it."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.01)
    return value


@contextlib.asynccontextmanager
async def daemon_on(simulator, folder, tap=None, **table):
    """A daemon whose every venue is the simulator."""
    table |= {"venues": simulator.venue_settings(), "http": {"listen": "127.0.0.1:0"}}
    async with Daemon(parse_settings(table, folder), tap).running() as daemon:
        yield daemon


@contextlib.asynccontextmanager
async def playing(market):
    """A simulator that plays `market`; no client may offend it."""
    async with Simulator(market.products).serving() as simulator:
        task = asyncio.create_task(simulator.play(market))
        try:
            yield simulator
        finally:
            task.cancel()
        assert [o for venue in simulator.venues.values() for o in venue.offences] == []


def feed_engine(engine, market, duration_s):
    """Play a simulated market straight into an engine, yielding the time after each step."""
    for _ in range(round(duration_s / market.step_s)):
        ticks = market.step()
        now_ns = T0 + round(market.elapsed_s * SECOND)
        for tick in ticks:
            name = tick.product.instrument
            if name not in engine.markets:
                continue
            if isinstance(tick, Quote):
                engine.quote(name, now_ns, tick.bid, tick.ask, tick.bid_size, tick.ask_size)
            else:
                engine.trade(name, now_ns, tick.price, tick.size, "buy" if tick.is_buy else "sell")
        yield now_ns


class RecordingSink:
    """Keeps what a connector says; an instrument's slot is its name."""

    def __init__(self):
        self.quotes, self.trades, self.notices = [], [], []

    def slot(self, instrument):
        return instrument

    def quote(self, slot, now_ns, *numbers):
        self.quotes.append((slot, *numbers))

    def trade(self, slot, now_ns, *numbers):
        self.trades.append((slot, *numbers))

    def notice(self, now_ns, notice):
        self.notices.append(notice)

    def flush(self):
        pass
