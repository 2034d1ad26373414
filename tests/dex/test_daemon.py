"""A pool through the whole daemon, its store and its commands."""

import asyncio
import contextlib
import itertools
import math

from tests.dex.trading import Desk
from tests.support import tickstate, until
from tickstate.daemon import Daemon
from tickstate.settings import load_settings
from tickstate.signals import Fill
from tickstate.simulator import depeg
from tickstate.simulator.node import SimulatedNode
from tickstate.simulator.pool import POOL_ADDRESS, SimulatedPool

KEY = "s3cr3tK3yAbc123"
SETTINGS = """
http.listen = "127.0.0.1:0"
[pools.p]
protocol = "uniswap_v3"
rpc_url = "{url}/v2/{key}"
address = "{address}"
[strategies.usdc]
kind = "stablecoin"
instrument = "pool:p"
"""


@contextlib.asynccontextmanager
async def mining(node):
    async def mine():
        while True:
            await node.announce(node.mine())
            await asyncio.sleep(0.05)

    task = asyncio.create_task(mine())
    yield
    task.cancel()


async def test_a_depeg_halt_outlives_the_daemon_until_it_is_resumed(tmp_path):
    config = tmp_path / "bot.toml"
    async with SimulatedNode(SimulatedPool()).serving() as node, mining(node):
        config.write_text(SETTINGS.format(url=node.url, key=KEY, address=POOL_ADDRESS))
        async with Daemon(load_settings(config)).running() as daemon:
            await until(lambda: daemon.read("usdc").status == "live")
            await daemon.send("usdc", Fill(side="buy", price=1.0, size=5000.0))
            await node.announce(node.mine([0.95]))
            await until(lambda: daemon.read("usdc").values["reduce"] == "sell")
        node.mine([1.0])
        async with Daemon(load_settings(config)).running() as daemon:
            assert "depeg: pool:p went -512.9 bp" in daemon.read("usdc").reason
            await until(lambda: daemon.read("usdc").values["reduce_size"] == 5000)
            done = await asyncio.to_thread(tickstate, "resume", "usdc", "--config", config)
            assert done.returncode == 0, done.stderr
            await until(lambda: daemon.read("usdc").status == "live")
    kept = [path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file()]
    assert kept
    assert KEY.encode() not in b"".join(kept)


def test_the_demos_pool_gives_a_buy_then_a_halt_then_resumes():
    desk = Desk(**depeg.QUICK_CLOCKS)
    for price in itertools.islice(depeg.prices(), 90):
        desk.block(1e4 * math.log(price), after_s=depeg.BLOCK_S)
    phases = [(s.status, s.values["action"]) for s in desk.signals if s.status != "warming"]
    assert [phase for phase, _ in itertools.groupby(phases)] == [
        ("live", "none"),
        ("live", "buy"),
        ("live", "none"),
        ("halted", "none"),
        ("live", "none"),
    ]
