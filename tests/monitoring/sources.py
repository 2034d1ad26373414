"""What the page, the terminal and the metrics are tested on."""

import asyncio
import contextlib
import subprocess
import time

from tests.support import ROOT, program
from tickstate import Engine
from tickstate.engine.describe import catalogue
from tickstate.engine.measures import measures
from tickstate.outputs.http import serve_http
from tickstate.outputs.hub import Hub
from tickstate.outputs.metrics import render_families
from tickstate.settings import parse_settings

PROMETHEUS = ROOT / "deploy" / "prometheus"
BTC = "x:BTC/USDT"
MARKUP = "<img src=x id=injected>"
OWN_STRATEGY = f"""
from typing import Annotated
from msgspec import Struct
from tickstate.strategies import LIVE, Strategy, StrategySettings, about

class Mine(Strategy):
    class Settings(StrategySettings, frozen=True):
        def instruments(self):
            return ["{BTC}"]

    class Values(Struct):
        level: Annotated[float, about("{MARKUP}", chart="Level {MARKUP}")]
        level_sd: float
        shares: Annotated[dict[str, float], about("By arm", chart="Shares")]
        wait_ms: float
        price_b: float
        count: int
        action: Annotated[str, about("What to do", live_only=True)] = "none"

    def __init__(self, settings, markets):
        self.action, self.is_broken, self.status = "none", False, LIVE

    def on_tick(self, leg, event, now_ns):
        if self.is_broken:
            raise ValueError("{MARKUP}")
        return True

    def values(self, now_ns):
        shares = {{"twap": 0.25, "vwap": 0.75, "new": float("nan")}}
        return self.Values(5.0, 0.5, shares, 1500.0, 2.0, 3, self.action)
"""


def promtool(*arguments, text=None):
    command = [program("promtool"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, timeout=120)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


async def render(measures):
    return b"".join(piece for pieces in await render_families(measures) for piece in pieces)


class Scripted:
    """An engine whose clock is far from the machine's, served as the daemon serves its own."""

    def __init__(self, folder, instruments=()):
        (folder / "mine.py").write_text(OWN_STRATEGY)
        table = {"watch": list(instruments), "strategies": {"mine": {"kind": "mine.py:Mine"}}}
        self.engine, self.hub = Engine(parse_settings(table, folder)), Hub(self)
        self.engine.wiring.warm_up()
        self.engine.on_change(self.hub.announce)
        self.read, self.mine = self.engine.signal, self.engine.channels["mine"].strategy
        self.quoted, self.is_frozen = list(self.engine.markets), False

    def names(self):
        return list(self.engine.channels)

    def catalogue(self):
        return catalogue(self.engine)

    def measures(self):
        return measures(self.engine)

    def tick(self):
        now_ns = 10**18 + time.monotonic_ns()
        self.engine.advance(now_ns)
        for name in self.quoted:
            self.engine.quote(name, now_ns, 99.0, 101.0, 1.0 + now_ns % 1000, 1.0)

    @contextlib.asynccontextmanager
    async def serving(self, token=None, port=0, every_s=0.05):
        async def keep_ticking():
            while True:
                if not self.is_frozen:
                    self.tick()
                await asyncio.sleep(every_s)

        ticking = asyncio.create_task(keep_ticking())
        try:
            async with serve_http(self.hub, "127.0.0.1", port, token) as port:
                yield f"http://127.0.0.1:{port}"
        finally:
            ticking.cancel()
