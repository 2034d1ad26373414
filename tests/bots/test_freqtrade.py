import asyncio
import json
from asyncio.subprocess import PIPE

import pytest

from tests.bots.running import INSIDE, environment, python_of
from tests.support import daemon_on, playing
from tickstate.client.freqtrade import TickstateGuard
from tickstate.simulator.market import Asset, Product, SimulatedMarket

SOL = "binance:SOL/USDT"


class Freqtrade:
    def __init__(self, child):
        self.child = child

    async def step(self, *told):
        """One turn of the bot's loop; gives the statuses of each open trade's orders."""
        self.child.stdin.write(json.dumps(told).encode() + b"\n")
        reply = json.loads(await self.child.stdout.readline())
        self.is_live = reply["is_live"]
        return reply["trades"]

    async def wait_until_live(self, is_live):
        await self.step()
        while self.is_live != is_live:
            await asyncio.sleep(0.2)
            await self.step()


async def test_it_enters_only_on_a_live_signal_and_can_always_leave(tmp_path, capfd):
    command = [python_of("freqtrade"), INSIDE / "run_freqtrade.py"]
    market = SimulatedMarket([Asset("SOL", 100.0)], [Product(SOL, "SOL", 0.001)], seed=1)
    async with playing(market) as simulator, daemon_on(simulator, tmp_path, watch=[SOL]) as daemon:
        options = {"cwd": tmp_path, "env": environment(tmp_path), "stdin": PIPE, "stdout": PIPE}
        child = await asyncio.create_subprocess_exec(*command, daemon.url, **options)
        try:
            await trade(Freqtrade(child), market)
        finally:
            child.stdin.close()
            assert await child.wait() == 0
    log = capfd.readouterr().err
    assert "on ETH/USDT: no signal named binance:ETH/USDT has come" in log
    assert "on SOL/USDT: KeyError('typo')" in log
    assert "on SOL/USDT: stale: " in log


async def trade(bot, market):
    async def set_live(is_live):
        market.products[0].state = "trading" if is_live else "halted"
        await bot.wait_until_live(is_live)

    await set_live(True)
    assert await bot.step() == {}, "the strategy's own refusal counts"
    assert await bot.step("enter", "crash") == {}
    assert await bot.step("enter", "rest") == {"SOL/USDT": ["open"]}
    assert await bot.step() == {"SOL/USDT": ["open"]}

    await set_live(False)
    assert await bot.step("enter") == {}, "the resting entry is cancelled, and none is made"

    await set_live(True)
    assert await bot.step("enter") == {"SOL/USDT": ["closed"]}
    assert await bot.step("add") == {"SOL/USDT": ["closed"] * 2}

    await set_live(False)
    assert await bot.step("add") == {"SOL/USDT": ["closed"] * 2}
    assert await bot.step("reduce") == {"SOL/USDT": ["closed"] * 3}
    assert await bot.step("exit") == {}


class IStrategy:
    def ft_bot_start(self):
        self.has_started = True


def test_it_refuses_to_stand_where_it_would_do_nothing():
    with pytest.raises(TypeError, match="put TickstateGuard first"):

        class Backwards(IStrategy, TickstateGuard):
            pass


def test_a_backtest_is_left_alone(caplog):
    class Mine(TickstateGuard, IStrategy):
        pass

    strategy = Mine()
    strategy.config = {"runmode": "backtest"}
    strategy.ft_bot_start()
    assert (strategy.has_started, strategy.tickstate) == (True, None)
    assert "refuses no entry" in caplog.text
