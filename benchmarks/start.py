"""From typing the command to a bot's having a live quote, by the clock.

The settings are those of `tickstate run` with no file, on simulated venues. The package is a copy
that cannot be written to.
"""

import asyncio
import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import tomlkit

import tickstate
from benchmarks.support.table import figure
from tickstate.simulator.market import Asset, Product, SimulatedMarket
from tickstate.simulator.server import Simulator

LEGS = ["bybit:BTC/USDT", "binance:BTC/USDT"]
STRATEGIES = {
    "quotes": {"kind": "market_making", "instrument": LEGS[0], "leader": LEGS[1]},
    "spread": {"kind": "cross_exchange", "legs": LEGS},
}
COMMAND = [sys.executable, "-m", "tickstate"]


def install_read_only(folder):
    package = shutil.copytree(Path(tickstate.__file__).parent, folder / "tickstate")
    compileall.compile_dir(package, quiet=1)
    for path in [package, *package.rglob("*")]:
        path.chmod(0o555)


async def first_signal_s(folder):
    """Also gives what the daemon said before it served."""
    started_s, said = time.monotonic(), ""
    environment = os.environ | {"TICKSTATE_CACHE_DIR": str(folder / "cache")}
    daemon = await asyncio.create_subprocess_exec(
        *COMMAND, "run", "tickstate.toml", cwd=folder, env=environment, stderr=subprocess.PIPE
    )
    try:
        while not (url := re.search(r"serving signals at (\S+)/signals", said)):
            text = await daemon.stderr.readline()
            assert text, said
            said += text.decode()
        async with aiohttp.ClientSession() as http:
            async for message in await http.ws_connect(f"{url[1]}/stream?name=quotes"):
                if message.json()["status"] == "live":
                    break
        took_s = time.monotonic() - started_s
    finally:
        daemon.terminate()
        await daemon.communicate()
    return took_s, said


async def starts_s(folder):
    products = [Product(name, "BTC", 0.01) for name in LEGS]
    async with Simulator(products).serving() as venues:
        playing = asyncio.create_task(
            venues.play(SimulatedMarket([Asset("BTC", 6e4)], products, 1))
        )
        table = {"http": {"listen": "127.0.0.1:0"}, "venues": venues.venue_settings()}
        (folder / "tickstate.toml").write_text(tomlkit.dumps(table | {"strategies": STRATEGIES}))
        cold_s, said = await first_signal_s(folder)
        assert "compiling" in said
        warm_s = sorted([(await first_signal_s(folder))[0] for _ in range(3)])[1]
        playing.cancel()
    return cold_s, warm_s


def answer_s(folder, option):
    started_s = time.monotonic()
    subprocess.run([*COMMAND, option], cwd=folder, check=True, capture_output=True)
    return time.monotonic() - started_s


def rows():
    with tempfile.TemporaryDirectory() as name:
        install_read_only(folder := Path(name))
        cold_s, warm_s = asyncio.run(starts_s(folder))
        yield figure("To the first live quote, with a warm cache", warm_s, "s", 1.5)
        yield figure("To the first live quote, the first time", cold_s, "s", 15)
        for option in "--help", "--version":
            took_s = sorted(answer_s(folder, option) for _ in range(5))[2]
            yield figure(f"`tickstate {option}`", took_s, "s", 0.3)
