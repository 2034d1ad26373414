"""Tests on a real Ray cluster, whose workers' clocks are wrong. `test_on_ray.py` runs them."""

import asyncio
import contextlib
import itertools
import json
import os
import shutil
import sqlite3
import time
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGKILL, SIGSTOP

import aiomqtt
import numpy as np
import polars as pl
import pytest
import tomlkit

from tests.cluster.namespace import TwoNodes
from tests.cluster.running import Clustered, parent_of
from tests.research.tuning import prices as trend
from tests.store.running import LEDGER, X
from tests.support import SECOND, free_port, playing, tickstate, until
from tickstate.cli.cluster import cluster_map
from tickstate.errors import InputError
from tickstate.simulator.market import Asset, Product, SimulatedMarket
from tickstate.ticks import Instrument

LEADER, A, B = "binance:BTC/USDT", "bybit:BTC/USDT", "bybit:BTC/USDC"
KEY, PASSWORD = "k3y-of-the-n0de", "passw0rd-of-the-br0ker"


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("wrong_clocks")))
        with TwoNodes() as nodes:
            yield nodes


@pytest.fixture
async def venues():
    products = [Product(name, "BTC", 0.1) for name in (LEADER, A, B)]
    async with playing(SimulatedMarket([Asset("BTC", 9e4)], products, seed=1)) as simulator:
        yield simulator.venue_settings()


def ledgers(folder, **instruments):
    """The strategy's file is the front's alone: the test may remove it."""
    shutil.copy(LEDGER.rpartition(":")[0], folder)
    return {n: {"kind": "ledger.py:Ledger", "instrument": i} for n, i in instruments.items()}


def has(status):
    return lambda signal: signal.get("status") == status


def assert_in_order(heard):
    """No signal goes back to an earlier epoch, count or time, as two copies would make it."""
    for name in {signal["name"] for signal in heard}:
        own = [signal for signal in heard if signal["name"] == name]
        for before, after in itertools.pairwise(own):
            assert (before["epoch"], before["seq"]) <= (after["epoch"], after["seq"])
            assert before["ts_ns"] <= after["ts_ns"]
        for _, epoch in itertools.groupby(own, lambda signal: signal["epoch"]):
            counts = [s["values"].get("quotes") or s["values"].get("ticks") for s in epoch]
            assert list(filter(None, counts)) == sorted(filter(None, counts))


async def test_one_address_serves_all_shards(cluster, venues, broker_port, tmp_path):
    pool = {"protocol": "uniswap_v3", "address": "0x" + "1" * 40}
    table = {
        "venues": venues,
        "watch": ["pool:p"],
        "pools": {"p": pool | {"rpc_url": f"ws://127.0.0.1:{free_port()}/{KEY}"}},
        "mqtt": {"url": f"mqtt://127.0.0.1:{broker_port}", "username": "u", "password": PASSWORD},
    }
    makers = {
        name: {"kind": "market_making", "instrument": instrument, "leader": LEADER}
        for name, instrument in (("a", A), ("b", B))
    }
    front = Clustered(tmp_path, strategies=makers, **table)
    async with front.on(cluster.address), front.listening() as heard:
        assert len({parent_of(pid) for pid in front.pids().values()}) == 2
        names = [signal["name"] for signal in json.loads(await front.text("/v1/signals"))]
        assert names == ["pool:p", A, LEADER, B, "a", "b"]
        catalogue = json.loads(await front.text("/v1/catalogue"))
        assert [entry["legs"] for entry in catalogue["signals"][-2:]] == [[A, LEADER], [B, LEADER]]
        for name in (A, B, LEADER):
            live = await front.until(name, lambda s: (s["values"]["quotes"] or 0) > 40)
            assert abs(live["ts_ns"] - time.time_ns()) < 30 * SECOND
            assert 0 < live["expires_ns"] - live["ts_ns"] <= 5 * SECOND

        async with aiomqtt.Client("127.0.0.1", broker_port) as bot:
            await bot.subscribe("tickstate/signals/b")
            await bot.publish("tickstate/inputs/b", '{"type": "inventory", "position": 0.25}')
            async for message in bot.messages:
                if json.loads(message.payload)["values"]["inventory"] == 0.25:
                    break
        assert (await front.post("a", type="value", value=1))[0] == 400

        lines = (await front.text("/metrics")).splitlines()
        series = [line.rpartition(" ")[0] for line in lines if not line.startswith("#")]
        assert len(series) == len(set(series))
        for name in (A, B, LEADER):
            assert f'tickstate_market_quotes_total{{instrument="{name}"}}' in series
        assert {f'tickstate_shard_up{{shard="{n}"}} 1.0' for n in (0, 1)} <= set(lines)

        await front.command("halt", LEADER, "--reason", "news")
        for name in (LEADER, "a", "b"):
            halted = await front.read(name)
            assert (halted["status"], halted["reason"][-4:]) == ("halted", "news")
        await front.command("resume", LEADER)
        before = await front.until(LEADER, has("live"))

        more = {"b": makers["b"], **ledgers(tmp_path, c=A)}
        front.write(strategies=more, **table)
        front.child.send_signal(SIGHUP)
        await front.until("c", has("live"))
        await until(lambda: any(s["reason"] == "removed from the settings" for s in heard))
        await until(lambda: "added c; removed a" in front.log.read_text())
        assert (await front.read(LEADER))["epoch"] == before["epoch"]
        front.write(strategies={"d": {"kind": "market_making", "instrument": "pool:q"}}, **table)
        front.child.send_signal(SIGHUP)
        await until(lambda: "the settings stay as they were" in front.log.read_text())
        await front.until("c", has("live"))

        front.child.terminate()
        assert await front.child.wait() == 0
    assert_in_order(heard)
    last = {signal["name"]: signal["status"] for signal in heard}
    assert set(last.values()) == {"halted"}
    assert "pool:p" in front.log.read_text()
    assert "Traceback" not in front.log.read_text()
    logs = [path for path in Path.home().glob("ray/session_2*/logs/**/*") if path.is_file()]
    assert len(logs) > 10
    for path in [*logs, front.log]:
        assert KEY.encode() not in path.read_bytes()
        assert PASSWORD.encode() not in path.read_bytes()


async def test_the_state_folder_opens_with_any_number_of_shards(cluster, tmp_path):
    front = Clustered(tmp_path, strategies=ledgers(tmp_path, a=X, b=X, c=X))
    epochs = []
    ways = [(cluster.address, "--shards", "3"), (None,), (cluster.address,)]
    for life, way in enumerate(ways):
        async with front.on(*way):
            assert (await front.read("c"))["status"] == ("halted" if life else "warming")
            for number in range(life + 1):
                await front.push(X, 1.0 + number, id=str(number))
                assert (await front.fill("b", str(number)))[1]["values"]["fills"] >= life
            for name in "abc":
                values = (await front.read(name))["values"]
                assert (values["ticks"], values["mean"]) == (life + 1, 1 + life / 2)
            last = await front.read("b")
            assert last["values"]["fills"] == life + 1
            epochs.append(last["epoch"])
            if life == 0:
                assert len(front.pids()) == 3
                await front.command("halt", "c")
            if life == 2:
                await front.command("reset", "b")
                await front.until("b", lambda signal: signal["values"]["fills"] == 0)
                assert (await front.read("a"))["values"]["ticks"] == 3
                assert len((await front.command("journal", X, "--kind", "value")).splitlines()) == 3
                await lose_the_store(front)
    assert epochs == sorted(set(epochs))


async def lose_the_store(front):
    """Every shard writes again what it knows, and not only the one that met the loss."""

    def stored_keys():
        with contextlib.closing(sqlite3.connect(folder / "state.sqlite")) as database:
            return {key for [key] in database.execute("SELECT key FROM inputs")}

    folder = front.config.with_name("state")
    for name in "ab":
        assert (await front.fill(name, "early"))[0] == 200
    for path in folder.glob("*.sqlite*"):
        path.unlink()
    for name in "ab":
        assert (await front.fill(name, "late"))[0] == 200
    assert {f"{name} fill  {id}" for name in "ab" for id in ("early", "late")} <= stored_keys()


def test_map_gives_results_in_order_and_errors_as_they_were(cluster):
    with cluster_map(cluster.address) as map_jobs:
        assert list(map_jobs(abs, range(0, -30, -1))) == list(range(30))
        with pytest.raises(InputError, match="nonsense") as raised:
            list(map_jobs(Instrument.parse, [X, "nonsense"]))
    assert "Traceback" not in str(raised.value)


def assert_same_on_the_cluster(cluster, *arguments):
    here, there = tickstate(*arguments), tickstate(*arguments, "--ray", cluster.address)
    assert (here.returncode, there.returncode) == (0, 0), here.stderr + there.stderr
    assert there.stdout == here.stdout
    return here.stdout


def test_tune_gives_the_same_result(cluster, tmp_path):
    config, prices = tmp_path / "bot.toml", tmp_path / "a.csv"
    config.write_text(tomlkit.dumps(trend.settings()))
    trend.daily(prices, trend.swinging())
    ranges = "--vary", "fast_bars=2:20", "--vary", "slow_bars=21:120", "--budget", 40
    shown = assert_same_on_the_cluster(cluster, "tune", config, f"{trend.NAME}={prices}", *ranges)
    assert "tried 40 points" in shown


def test_pairs_gives_the_same_result(cluster, tmp_path):
    rng, days = np.random.default_rng(1), np.datetime64("2010-01-01") + np.arange(900)
    closes = 50 * np.exp(rng.normal(0, 0.01, (20, 900)).cumsum(axis=1))
    closes[:3] = closes[3:6] * rng.lognormal(0, 0.01, (3, 900))
    prices = tmp_path / "prices.csv"
    pl.DataFrame({"date": days} | {f"T{n}": row for n, row in enumerate(closes)}).write_csv(prices)
    shown = assert_same_on_the_cluster(cluster, "pairs", prices, "--test-from", "2012")
    assert "T3" in shown


# The last test, since it leaves one node.
async def test_a_killed_actor_and_a_lost_node_come_back(cluster, venues, tmp_path):
    async def fill_until_refused(name):
        number = 0
        while (status := (await front.fill(name, str(number)))[0]) == 200:
            number += 1
        assert status == 503
        return number

    front = Clustered(tmp_path, venues=venues, strategies=ledgers(tmp_path, a=A, b=B))
    async with front.on(cluster.address), front.listening() as heard:
        (tmp_path / "ledger.py").unlink()
        pids = front.pids()
        [far] = [shard for shard, pid in pids.items() if parent_of(pid) == cluster.second_pid]
        near = 1 - far
        first = [await front.until(name, lambda s: s["values"]["ticks"] > 20) for name in "ab"]

        name = "ab"[near]
        asyncio.get_running_loop().call_later(0.3, os.kill, pids[near], SIGKILL)
        acknowledged = await fill_until_refused(name)
        await front.until(name, lambda s: s["epoch"] > first[near]["epoch"] and has("live")(s))
        for number in range(max(acknowledged - 3, 0), acknowledged + 1):
            _, answer = await front.fill(name, str(number))
        assert answer["values"]["fills"] == acknowledged + 1
        assert any(s["name"] == name and "is lost" in (s["reason"] or "") for s in heard)
        assert (await front.read("ab"[far]))["epoch"] == first[far]["epoch"]

        # The node is cut off, not dead: its copy of the shard will wake up again.
        name, market = "ab"[far], (A, B)[far]
        ticks = (await front.read(name))["values"]["ticks"]
        await front.fill(name, "before")
        for pid in (cluster.second_pid, pids[far]):
            os.kill(pid, SIGSTOP)
        stale = await front.until(name, lambda s: "does not answer" in (s["reason"] or ""))
        assert stale["status"] == "stale"
        assert (stale["values"]["action"], stale["values"]["mean"]) == ("none", None)
        assert f'tickstate_shard_up{{shard="{far}"}} 0.0' in await front.text("/metrics")
        assert (await front.fill(name, "refused"))[0] == 503
        await front.command("halt", market)
        assert (await front.read(name))["status"] == "halted"
        back = await front.until(name, lambda s: s["epoch"] > first[far]["epoch"])
        assert parent_of(front.pids()[far]) != cluster.second_pid
        assert (back["status"], back["values"]["fills"]) == ("halted", 1)
        assert back["values"]["ticks"] >= ticks
        assert 1 < back["values"]["downtime_s"] < 120

        assert (await front.fill(name, "after"))[1]["values"]["fills"] == 2
        with contextlib.suppress(ProcessLookupError):
            os.kill(pids[far], SIGCONT)
        await front.command("resume", market)
        live = await front.until(name, has("live"))
        await front.until(name, lambda s: s["ts_ns"] > live["ts_ns"] + 3 * SECOND)
        os.kill(cluster.second_pid, SIGKILL)
    assert_in_order(heard)
    ledgers(tmp_path)
    async with front.on(None):
        assert (await front.read(name))["values"]["fills"] == 2
