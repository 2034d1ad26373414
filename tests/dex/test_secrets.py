"""A node's URL holds a key, which must reach nothing that a user might share."""

import contextlib
import logging
import sys

import msgspec
import picows
import pytest
from aiohttp import web

from tests.dex.scripted import TABLE
from tests.dex.watching import Watcher, watching
from tests.support import free_port
from tickstate.daemon.connect_pools import pool_connectors
from tickstate.engine.measures import measures
from tickstate.errors import SettingsError
from tickstate.settings import parse_settings
from tickstate.simulator.node import RefusalError, SimulatedNode
from tickstate.simulator.pool import SimulatedPool

KEY = "s3cr3tK3yAbc123"
PATH = f"/v2/{KEY}?token={KEY}x"


def assert_hidden(watcher, caplog):
    state = watcher.engine.channels["s"].strategy.save()
    shown = [watcher.notices, watcher.signals, list(measures(watcher.engine)), state]
    logged = [r.getMessage() for r in caplog.records if not r.name.startswith("aiohttp")]
    text = msgspec.json.encode([shown, logged, repr(watcher.settings)]).decode()
    assert KEY.lower() not in text.lower()


@contextlib.asynccontextmanager
async def refusing(status):
    async def refuse(request):
        return web.Response(status=status, text=str(request.url), headers={"Location": PATH})

    runner = web.ServerRunner(web.Server(refuse, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"ws://127.0.0.1:{runner.addresses[0][1]}"
    await runner.cleanup()


@pytest.fixture(autouse=True)
def _log_everything(caplog):
    caplog.set_level(logging.DEBUG)


async def test_a_working_node_and_its_reconnection(caplog):
    async with (
        SimulatedNode(SimulatedPool(), most_log_blocks=5).serving() as node,
        watching(TABLE | {"rpc_url": node.url + PATH}) as watcher,
    ):
        await watcher.at_block(1000)
        await node.hang_up()
        for step in range(1, 21):
            last = node.mine([1 + step * 1e-6])
        await watcher.at_block(last.number)
    assert len(watcher.trades) == 20
    assert_hidden(watcher, caplog)


async def test_an_error_that_quotes_the_key(caplog):
    class Refusing(SimulatedNode):
        def answer(self, *request):
            raise RefusalError(f"project {KEY.upper()} is over its quota")

    async with (
        Refusing(SimulatedPool()).serving() as node,
        watching(TABLE | {"rpc_url": node.url + PATH}) as watcher,
    ):
        await watcher.reason("project *** is over its quota")
    assert_hidden(watcher, caplog)


@pytest.mark.parametrize("status", [200, 302, 401, 429])
async def test_a_refused_handshake(caplog, status):
    async with refusing(status) as url, watching(TABLE | {"rpc_url": url + PATH}) as watcher:
        await watcher.reason("HTTP" if status > 400 else "pool:p: ")
    assert_hidden(watcher, caplog)


async def test_a_closed_port_and_a_password(caplog):
    url = f"ws://user:{KEY}@127.0.0.1:{free_port()}{PATH}"
    async with watching(TABLE | {"rpc_url": url}) as watcher:
        await watcher.reason("cannot connect")
    assert_hidden(watcher, caplog)


async def test_an_exception_that_quotes_the_url(caplog, monkeypatch):
    async def fail(factory, url, **options):
        raise OSError(f"no route to {url}")

    monkeypatch.setattr(picows, "ws_connect", fail)
    async with watching(TABLE | {"rpc_url": f"ws://127.0.0.1:1{PATH}"}) as watcher:
        await watcher.reason("no route to")
    assert "no route to" in caplog.text
    assert_hidden(watcher, caplog)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("rpc_url", f"https://127.0.0.1{PATH}"),
        ("rpc_url", f"ws://127.0.0.1:{KEY}/"),
        ("rpc_url", f"ws://[{KEY}/"),
        ("address", f"ws://127.0.0.1{PATH}"),
        ("pair", f"ws://127.0.0.1{PATH}"),
    ],
)
def test_a_mistake_in_the_table_is_named_without_its_value(key, value):
    with pytest.raises(SettingsError, match=rf"pools\.p: {key} must be") as caught:
        parse_settings({"pools": {"p": TABLE | {key: value}}})
    assert KEY not in str(caught.value)


def test_a_pool_with_no_table_is_refused():
    with pytest.raises(SettingsError, match=r"add a \[pools.p\] table"):
        pool_connectors(parse_settings({"watch": ["pool:p"]}), None, None)


def test_only_v4_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "eth_hash.auto", None)
    watcher = Watcher(TABLE)
    assert len(pool_connectors(watcher.settings, watcher, None)) == 1
    watcher = Watcher(TABLE | {"protocol": "uniswap_v4", "address": "0x" + "1" * 64})
    with pytest.raises(SettingsError, match=r"install '\.\[dex\]"):
        pool_connectors(watcher.settings, watcher, None)
