import asyncio
import contextlib
import shutil
import subprocess

import pytest
import yaml
from aiohttp.test_utils import RawTestServer

from tests.bots.exchange import Exchange
from tests.bots.running import INSIDE, environment, process, python_of
from tests.support import ROOT, free_port, playing, until
from tickstate.daemon import Daemon
from tickstate.settings import parse_settings
from tickstate.simulator.market import Asset, Product, SimulatedMarket

SOL = "binance:SOL/USDT"
NAMES = {"BUY": "bid", "SELL": "ask"}
CONTROLLER = ROOT / "integrations" / "hummingbot" / "tickstate_quotes.py"


def install_controller(folder, url):
    (folder / "controllers" / "generic").mkdir(parents=True)
    shutil.copy(CONTROLLER, folder / "controllers" / "generic")
    config = yaml.safe_load(CONTROLLER.with_suffix(".yml").read_text())
    config |= {"trading_pair": "SOL-USDT", "signal": "sol", "neutral_position": 50}
    (folder / "quotes.yml").write_text(yaml.safe_dump(config | {"tickstate_url": url}))


async def test_it_quotes_reports_fills_and_pulls_its_orders(tmp_path):
    python, address = python_of("hummingbot"), f"127.0.0.1:{free_port()}"
    install_controller(tmp_path, f"http://{address}")
    market = SimulatedMarket([Asset("SOL", 100.0, 0.3)], [Product(SOL, "SOL", 0.001)], seed=1)
    exchange = Exchange(mid=100, base_balance=51)
    strategy = {"kind": "market_making", "instrument": SOL, "order_size": 1, "max_inventory": 4}

    async with contextlib.AsyncExitStack() as stack, contextlib.AsyncExitStack() as daemons:
        simulator = await stack.enter_async_context(playing(market))
        table = {"venues": simulator.venue_settings(), "http": {"listen": address}}
        settings = parse_settings(table | {"strategies": {"sol": strategy}}, tmp_path)
        daemon = await daemons.enter_async_context(Daemon(settings).running())
        venue = await stack.enter_async_context(RawTestServer(exchange.answer))
        bot = process(tmp_path, python, INSIDE / "run_hummingbot.py", venue.port)
        output = await stack.enter_async_context(bot)

        def value(name):
            return daemon.read("sol").values[name]

        def quotes(*sides):
            """Whether the orders at the venue are the signal's, within the tolerance."""
            output()
            # The venue's book stays where it was, and an ask must not cross it.
            prices = {"BUY": value("bid"), "SELL": value("ask") and max(value("ask"), 100.001)}
            wanted = [(side, prices[side], value(f"{NAMES[side]}_size")) for side in sides]
            allowed = 0.3 * (value("half_spread_bps") or 0) * 1e-4
            return exchange.resting() == [
                (side, price and pytest.approx(price, rel=allowed), size)
                for side, price, size in wanted
            ]

        await until(lambda: quotes("BUY", "SELL"), 240)
        assert value("inventory") == 1

        first_bid = exchange.resting()[0][1]
        market.jump("SOL", 0.996)
        await until(
            lambda: quotes("BUY", "SELL") and exchange.resting()[0][1] < first_bid - 0.02, 90
        )

        # A fill arrives as a fill, and the statements that follow do not count it again.
        received, send = [], daemon.send

        async def record(name, message):
            await send(name, message)
            received.append(message)

        daemon.send = record
        await exchange.fill("BUY", "0.25")
        await until(lambda: [type(m).__name__ for m in received[-2:]] == ["Fill", "Inventory"])
        assert (received[-2].side, received[-2].size, value("inventory")) == ("buy", 0.25, 1.25)

        # At the position limit only the ask is left.
        await until(lambda: any(side == "BUY" for side, *_ in exchange.resting()))
        exchange.base_balance += 2
        await exchange.fill("BUY", "0.75")
        await until(lambda: value("inventory") == 4 and quotes("SELL"))

        # The venue halts, so the signal fails.
        market.products[0].state = "halted"
        await until(lambda: "not quoting: stale" in output() and not exchange.open, 90)
        placed = len(exchange.placed)
        await asyncio.sleep(1.5)
        assert len(exchange.placed) == placed
        market.products[0].state = "trading"
        await until(lambda: quotes("SELL"), 90)

        await daemons.aclose()
        await until(lambda: "not quoting: no connection" in output() and not exchange.open)

        # A restarted daemon is told the position again.
        daemon = await daemons.enter_async_context(Daemon(settings).running())
        await until(lambda: quotes("SELL"), 90)

        # This is no longer the market that the connector sees.
        market.jump("SOL", 1.05)
        await until(lambda: "over max_gap_bps" in output() and not exchange.open, 90)
        assert {order["type"] for order in exchange.placed} == {"LIMIT_MAKER"}


def test_it_reads_a_perpetual_position_and_refuses_settings_that_cannot_work(tmp_path):
    shutil.copy(CONTROLLER, tmp_path)
    command = [python_of("hummingbot"), INSIDE / "check_hummingbot.py"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment(tmp_path), text=True)
    assert "set neutral_position" in printed
    assert "cannot follow paper orders" in printed
    assert "paper orders are tracked: False" in printed
    assert "holdings: 0 0 2 -3" in printed
