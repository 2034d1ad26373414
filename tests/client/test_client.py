import asyncio
import contextlib
import subprocess
import sys

import aiomqtt
import msgspec
import pytest

from tests.support import SECOND, T0, free_port, until
from tickstate.client import Client, Inventory, Signal, Value
from tickstate.client.board import Board
from tickstate.daemon import Daemon
from tickstate.errors import InputError
from tickstate.settings import parse_settings

NAME, TOKEN = "series:floor", "sixteen-characters"


def live(ts_ns, epoch=1):
    return Signal(NAME, "market", epoch, 1, ts_ns, ts_ns + 2 * SECOND, "live", None, {"bid": 1.0})


@pytest.mark.parametrize("skew_s", [-3600, 0, 3600])
def test_a_signal_lasts_its_lifetime_whatever_the_clocks_say(skew_s):
    now_ns = T0 + skew_s * SECOND
    board = Board(lambda name: None, lambda: now_ns)
    board.put(live(T0))
    now_ns += 2 * SECOND - 1
    assert board.latest(NAME).status == "live"
    now_ns += 1
    assert (board.latest(NAME).status, board.latest(NAME).values) == ("stale", {"bid": None})


def test_a_signal_that_waited_in_a_buffer_is_not_fresh_but_a_restarted_daemons_is():
    now_ns = 5 * SECOND
    board = Board(lambda name: None, lambda: now_ns)
    board.put(live(T0))
    now_ns += 60 * SECOND
    board.put(live(T0 + SECOND))
    assert board.latest(NAME).status == "stale"
    board.put(live(T0 + SECOND, epoch=2))
    assert board.latest(NAME).status == "live"


@pytest.fixture(params=["http", "mqtt"])
def route(request, tmp_path):
    """The client's URL, and a function that runs a daemon there."""
    port = free_port()
    table = {"watch": [NAME], "http": {"listen": f"127.0.0.1:{port}", "token": TOKEN}}
    table["instruments"] = {NAME: {"stale_after_s": 600}}
    url = f"http://127.0.0.1:{port}"
    if request.param == "mqtt":
        url = f"mqtt://127.0.0.1:{request.getfixturevalue('broker_port')}"
        table["mqtt"] = {"url": url}
    return url, lambda: Daemon(parse_settings(table, tmp_path)).running()


async def test_it_connects_when_it_can_sends_inputs_and_tells_of_a_dead_daemon(route):
    url, running = route
    async with Client(url, [NAME], token=TOKEN) as client:
        early = client.submit(NAME, Value(value=7))
        for price in (7, 8):
            async with running():
                await (
                    asyncio.wrap_future(early) if price == 7 else client.asend(NAME, Value(value=8))
                )
                assert (await until(lambda: client.get(NAME))).values["price"] == price
                with pytest.raises(InputError, match="takes no inventory"):
                    await client.asend(NAME, Inventory(position=1))
            async with contextlib.aclosing(aiter(client)) as signals:
                async for signal in signals:
                    if signal.status == "stale":
                        break
            assert client.get(NAME) is None


async def test_plain_code_iterates_until_the_client_is_closed(route):
    url, running = route

    def bot():
        with Client(url, token=TOKEN) as client:
            client.send(NAME, Value(value=7))
            for signal in client:
                if signal.status == "live":
                    price = signal.values["price"]
                    client.close()
        return price

    async with running():
        assert await asyncio.to_thread(bot) == 7


async def test_a_retained_signal_is_never_live(broker_port):
    async with aiomqtt.Client("127.0.0.1", broker_port) as daemon:
        payload = msgspec.json.encode(live(T0))
        await daemon.publish(f"tickstate/signals/{NAME}", payload, qos=1, retain=True)
    async with Client(f"mqtt://127.0.0.1:{broker_port}") as client:
        assert "may be old" in (await until(lambda: client.latest(NAME))).reason
        assert client.get(NAME) is None


async def test_a_mistyped_name_is_explained(tmp_path):
    settings = parse_settings({"watch": [NAME], "http": {"listen": "127.0.0.1:0"}}, tmp_path)
    async with Daemon(settings).running() as daemon, Client(daemon.url, ["series:flor"]) as client:
        await until(lambda: f"did you mean {NAME}?" in client.problem)


def test_it_loads_no_mathematics():
    code = "import sys, tickstate.client; print({'numba', 'numpy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
