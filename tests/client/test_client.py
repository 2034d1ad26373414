import asyncio
import contextlib
import ssl
import subprocess
import sys
from decimal import Decimal

import aiomqtt
import msgspec
import numpy as np
import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support import SECOND, T0, free_port, until
from tickstate.client import Client, Fill, Inventory, Order, Signal, Value
from tickstate.client.board import Board, elapsed_ns
from tickstate.client.link import Link
from tickstate.client.outbox import Outbox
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
        assert client.problem == "no signal has come through the broker yet"


async def test_a_mistyped_name_is_explained(tmp_path):
    settings = parse_settings({"watch": [NAME], "http": {"listen": "127.0.0.1:0"}}, tmp_path)
    async with Daemon(settings).running() as daemon, Client(daemon.url, ["series:flor"]) as client:
        await until(lambda: f"did you mean {NAME}?" in client.problem)


def test_it_loads_no_mathematics():
    code = "import sys, tickstate.client; print({'numba', 'numpy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_it_takes_the_numbers_that_bots_hold_and_logs_what_is_refused(route, caplog):
    url, running = route
    async with running(), Client(f" {url.upper()}/ ", token=TOKEN + "\n") as client:
        for number in (Decimal("1.5"), np.float64(1.25), np.float32(1.75), np.int64(2)):
            await client.asend(NAME, Value(value=number))
            await until(lambda n=number: (s := client.get(NAME)) and s.values["price"] == n)
        assert client.reason(NAME) is None
        assert client.reason("other") == "no signal named other has come"
        client.submit(NAME, Inventory(position=1))
        await until(lambda: f"Inventory for {NAME} failed: a market strategy" in caplog.text)


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (Inventory(position=float("nan")), "position is nan"),
        (Inventory(position=None), "position"),
        (Fill(side="long", price=1, size=1), "side"),
        (Fill(side="sell", price=1, size=-1), "size"),
        (Value(value=1, ts_ns=1.7e9 + 0.5), "ts_ns"),
    ],
)
def test_a_bad_input_is_refused_where_it_is_made(message, complaint):
    with Client(f"127.0.0.1:{free_port()}") as client, pytest.raises(InputError, match=complaint):
        client.submit(NAME, message)


def test_an_input_that_times_out_says_why():
    with Client(f"127.0.0.1:{free_port()}") as client:
        with pytest.raises(TimeoutError, match=r"not acknowledged in 0\.3 s: \S"):
            client.send(NAME, Value(value=1), timeout_s=0.3)
        assert client.reason(NAME) == client.problem


@pytest.mark.parametrize(
    "url", ["", "http://", "mqtt://127.0.0.1:port", "ftp://127.0.0.1", "http://me:pw@127.0.0.1"]
)
def test_a_bad_address_is_refused_at_once(url):
    with pytest.raises(InputError):
        Client(url)


def test_a_client_that_is_not_running_says_so():
    client = Client(f"127.0.0.1:{free_port()}")
    assert client.reason(NAME) == "the client has not been started"
    with pytest.raises(RuntimeError, match="not running"):
        next(iter(client))
    client.start().close()
    with pytest.raises(RuntimeError, match="closed"):
        client.start()


async def test_a_fill_never_seems_older_than_the_position_sent_before_it():
    """The position goes before any signal has shown the daemon's clock, and the fill after."""
    board, times_ns = Board(lambda name: None), []

    class Stamping(Link):
        follow = None

        async def deliver(self, name, message):
            times_ns.append(message.ts_ns or elapsed_ns())
            board.put(live(elapsed_ns()))

    outbox, made_ns = Outbox(Stamping(), board), elapsed_ns() - SECOND
    await outbox.deliver(NAME, Inventory(position=0), made_ns, 30)
    await outbox.deliver(NAME, Fill(side="buy", price=1, size=1), made_ns + 1000, 30)
    assert times_ns[0] < times_ns[1]


async def test_it_trusts_the_authority_that_it_is_given():
    authority = trustme.CA()
    serving, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(trusting)

    async def answer(request):
        if request.method == "POST":
            return web.Response()
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_bytes(msgspec.json.encode(live(T0)))
        await socket.receive()
        return socket

    proxy = RawTestServer(answer)
    await proxy.start_server(ssl=serving)
    url = f"https://127.0.0.1:{proxy.port}"
    async with proxy, Client(url, tls=trusting) as client, Client(url) as stranger:
        await client.asend(NAME, Value(value=1))
        await until(lambda: client.latest(NAME))
        await until(lambda: "CERTIFICATE_VERIFY_FAILED" in stranger.problem)


async def test_it_asks_which_algorithm_gets_an_order(tmp_path):
    algos = {
        "kind": "algo_selection",
        "arms": ["twap", "vwap"],
        "minimize": True,
        "context": ["size"],
    }
    table = {"strategies": {"algos": algos}, "http": {"listen": "127.0.0.1:0"}}
    order = Order(id="A1", context={"size": np.int64(40_000)})
    async with (
        Daemon(parse_settings(table, tmp_path)).running() as daemon,
        Client(daemon.url) as client,
    ):
        arm = await asyncio.to_thread(client.choose, "algos", order, 30.0)
        assert daemon.read("algos").values["choices"] == {"A1": arm}
