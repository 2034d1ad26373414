import asyncio
import io
import json
import os
import pty
import sys
from asyncio.subprocess import PIPE
from types import SimpleNamespace

import pytest
from rich.console import Console

from tests.monitoring.sources import Scripted
from tests.support import free_port, tickstate, until
from tickstate.cli.serve import _show
from tickstate.cli.table import signal_table
from tickstate.signals import Signal
from tickstate.strategies import all_strategies


def signal(name, kind, reason=None, **values):
    values = dict.fromkeys(all_strategies()[kind].Values.__struct_fields__, 1.5) | values
    return Signal(name, kind, 1, 1, 1, 2, "stale" if reason else "live", reason, values)


def screen(signals, width=80, height=24):
    console = Console(width=width, height=height, force_terminal=True, color_system=None)
    with console.capture() as capture:
        console.print(signal_table(signals))
    lines = capture.get().splitlines()
    assert len(lines) < height
    assert max(map(len, lines)) <= width
    return "\n".join(lines)


STRATEGIES = [
    signal("pepe", "market_making", bid=1.2003e-05, ask=123456.789),
    signal("btc", "cross_exchange", action="buy_a_sell_b"),
    signal("usdc", "stablecoin", reason="no data\x1b[2J\nfor [red]9 s"),
]


@pytest.mark.parametrize("instruments", [0, 5, 1000])
def test_quotes_band_and_action_are_on_a_small_screen(instruments):
    feeds = [signal(f"x:C{i}/USDT", "market") for i in range(instruments)]
    text = screen([*feeds, signal("z:LAST/USDT", "market", "no data for 9.0 s"), *STRATEGIES])
    wanted = ["bid=0.000012003", "ask=123456.789", "action=buy_a_sell_b", "upper_bps=1.50"]
    assert [part for part in [*wanted, "[red]9 s", "no data for 9.0 s"] if part not in text] == []
    assert text.startswith("usdc" if instruments == 1000 else "btc")
    assert "\x1b" not in text
    assert ("more signals" in text) == (instruments == 1000)


@pytest.mark.parametrize(("width", "height"), [(20, 3), (40, 10), (250, 70)])
def test_it_fits_any_terminal(width, height):
    many = [signal(f"s{i}", "market_making") for i in range(40)]
    assert screen([*many, *STRATEGIES], width, height).startswith("usdc")


async def test_a_running_daemon_shows_a_stale_feed_among_many_live_strategies():
    signals = [signal("x:A/B", "market", "no data for 9.0 s")]
    signals += [signal(f"s{i}", "market_making") for i in range(100)]
    by_name = {each.name: each for each in signals}
    daemon = SimpleNamespace(names=lambda: list(by_name), read=by_name.get)
    console = Console(file=io.StringIO(), width=80, height=24, force_terminal=True, _environ={})
    showing = asyncio.create_task(_show(daemon, console))
    await until(lambda: "no data for 9.0 s" in console.file.getvalue())
    showing.cancel()


def watch(*arguments, **options):
    command = [sys.executable, "-m", "tickstate", "watch", *arguments]
    return asyncio.create_subprocess_exec(*command, stderr=PIPE, **options)


async def test_in_a_pipe_it_writes_json_lines_and_says_when_the_daemon_is_lost(tmp_path):
    async with Scripted(tmp_path).serving() as url:
        process = await watch("mine", "--url", url, "--duration", "60", stdout=PIPE)
        first = json.loads(await process.stdout.readline())
        assert (first["name"], first["values"]["level"]) == ("mine", 5.0)
    async for line in process.stdout:
        if "no connection" in ((last := json.loads(line))["reason"] or ""):
            break
    assert (last["status"], last["values"]["level"]) == ("stale", None)
    process.send_signal(2)
    assert ((await process.communicate())[1], process.returncode) == (b"", 0)


async def test_in_a_terminal_it_draws_the_table_and_a_closed_pipe_ends_it(tmp_path):
    async with Scripted(tmp_path).serving() as url:
        for ends, arguments in ((pty.openpty(), ["--duration", "0.5"]), (os.pipe(), [])):
            process = await watch("--url", url, *arguments, stdout=ends[1])
            if not arguments:
                os.close(ends[0])
            assert ((await process.communicate())[1], process.returncode) == (b"", 0)
            if arguments:
                assert b"twap:0.25" in os.read(ends[0], 2**16)
                os.close(ends[0])
            os.close(ends[1])


def test_without_a_daemon_it_says_so():
    done = tickstate("watch", "--url", f"127.0.0.1:{free_port()}")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "no connection" in done.stderr
