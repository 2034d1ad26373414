import asyncio
import contextlib
import re
import sys
import time

import pytest

from tests.bots.running import process
from tests.support import ROOT, T0, feed_engine, free_port, playing, program, until
from tickstate.daemon import Daemon
from tickstate.settings import parse_settings
from tickstate.simulator.market import Asset, Product, SimulatedMarket

EXAMPLES = ROOT / "examples"
A, B, PEPE = "bybit:BTC/USDT:USDT", "binance:BTC/USDT", "bybit:PEPE/USDT"


@contextlib.asynccontextmanager
async def warm_daemon(folder, market, **table):
    """A daemon that has already watched two minutes of the market."""
    async with playing(market) as simulator:
        table |= {"venues": simulator.venue_settings(), "http": {"listen": "127.0.0.1:0"}}
        daemon = Daemon(parse_settings(table, folder))
        steps = market.steps
        market.steps = round((time.time() - T0 / 1e9 - 120) / market.step_s)
        for _ in feed_engine(daemon.engine, market, 120):
            pass
        market.steps = steps
        async with daemon.running():
            yield daemon


def pepe_daemon(folder):
    product = Product(PEPE, "PEPE", 1e-9, 1e5)
    market = SimulatedMarket([Asset("PEPE", 1.2e-5, 0.3)], [product], seed=1)
    strategies = {"pepe": {"kind": "market_making", "instrument": PEPE}}
    return market, warm_daemon(folder, market, strategies=strategies)


async def test_the_quoting_bot_reports_its_fill_and_cancels_when_the_signal_fails(tmp_path):
    market, running = pepe_daemon(tmp_path)
    command = [sys.executable, EXAMPLES / "paper_quotes.py"]
    async with running as daemon, process(tmp_path, *command, daemon.url) as output:
        await until(lambda: "quoting buy" in output(), 60)
        market.jump("PEPE", 1.005)
        sold = await until(lambda: re.search(r"sell \S+ at \S+; position (\S+),", output()))
        assert float(sold[1]) < 0
        await until(
            lambda: daemon.read("pepe").values["inventory"] == pytest.approx(float(sold[1]))
        )
        market.products[0].state = "halted"
        await until(lambda: "cancelled: " in output())


async def test_the_two_leg_bot_makes_a_round_trip(tmp_path):
    wide = Product(A, "BTC", 0.1, basis_bps=-4, basis_sd_bps=8, basis_half_life_s=0.5, lag_s=0.1)
    market = SimulatedMarket([Asset("BTC", 90_000.0)], [wide, Product(B, "BTC", 0.01)], seed=1)
    btc = {"kind": "cross_exchange", "legs": [A, B], "tail_probability": 0.1, "size": 0.001}
    fees = {leg: {"taker_fee_bps": 1} for leg in (A, B)}
    command = [sys.executable, EXAMPLES / "paper_two_legs.py"]
    trip = r"(buy|sell)_a_\w+ at (\S+) bps.*\nclosed at (\S+) bps: (\S+),"
    async with (
        warm_daemon(tmp_path, market, strategies={"btc": btc}, instruments=fees) as daemon,
        process(tmp_path, *command, daemon.url) as output,
    ):
        side, *numbers = (await until(lambda: re.search(trip, output()), 200)).groups()
    entry_bps, exit_bps, profit_bps = map(float, numbers)
    gain_bps = exit_bps - entry_bps if side == "buy" else entry_bps - exit_bps
    assert profit_bps == pytest.approx(gain_bps - 4, abs=0.16)


async def test_the_javascript_subscriber_shows_quotes_only_while_they_are_live(tmp_path):
    market, running = pepe_daemon(tmp_path)
    command = [program("node"), "--experimental-websocket", EXAMPLES / "subscriber.mjs"]
    async with contextlib.AsyncExitStack() as node:

        def last_line():
            return output().rstrip().rpartition("\n")[2]

        async with running as daemon:
            url = daemon.url.replace("http", "ws").rstrip("/")
            output = await node.enter_async_context(process(tmp_path, *command, url))
            found = await until(lambda: re.match(r"bid (\S+) ask (\S+)", last_line()), 60)
            assert 1.19e-5 < float(found[1]) < float(found[2]) < 1.21e-5
            market.products[0].state = "halted"
            await until(lambda: last_line() == "no quotes")
            market.products[0].state = "trading"
            await until(lambda: last_line().startswith("bid"), 60)
        await until(lambda: last_line() == "no quotes")


async def test_the_guides_bot_prints_what_the_guide_says(tmp_path, capsys):
    guide = (ROOT / "docs/guides/bots.md").read_text().partition("## Try it")[2]
    code, printed = (re.search(f"```{n}\n(.*?)```", guide, re.S)[1] for n in ("python", "text"))
    async with pepe_daemon(tmp_path)[1] as daemon:
        await asyncio.to_thread(exec, code.replace("http://127.0.0.1:9464", daemon.url), {})
    assert capsys.readouterr().out == printed


@pytest.mark.slow
async def test_the_quoting_bot_is_filled_in_the_demo(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    (tmp_path / "demo").mkdir()
    demo = [sys.executable, "-m", "tickstate", "demo", "--listen", address]
    async with (
        process(tmp_path / "demo", *demo),
        process(tmp_path, sys.executable, EXAMPLES / "paper_quotes.py", address) as output,
    ):
        await until(lambda: "; position" in output(), 280)
