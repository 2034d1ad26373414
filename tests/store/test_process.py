"""`tickstate run` under kill -9, SIGTERM, SIGHUP and SIGSTOP."""

import asyncio
import contextlib
import itertools
import json
import random
import signal
import time

import aiohttp

from tests.store.running import Process, X, ledger
from tests.support import SECOND, playing, tickstate, until
from tickstate.simulator.market import Asset, Product, SimulatedMarket

BTC, ETH = "binance:BTC/USDT", "binance:ETH/USDT"


def market():
    products = [Product(BTC, "BTC", 0.1), Product(ETH, "BTC", 0.1)]
    return SimulatedMarket([Asset("BTC", 9e4)], products, seed=1)


def is_live(signal):
    return signal.get("status") == "live"


async def command(*arguments):
    return await asyncio.to_thread(tickstate, *arguments)


async def test_kills_at_any_moment_lose_no_acknowledged_input_and_no_halt(tmp_path):
    async def send_fill(number):
        message = {"type": "fill", "side": "buy", "price": 1, "size": 1}
        assert (await process.post("a", id=str(number), **message))[0] == 200

    process, rng = Process(tmp_path, strategies={"a": ledger()}), random.Random(1)
    acknowledged, epochs = 0, []
    for life in range(4):
        async with process.running():
            if life == 0:
                assert (await command("halt", "a", "-c", process.config)).stdout == "halted a\n"
            now = await process.read("a")
            epochs.append(now["epoch"])
            assert now["status"] == "halted"
            assert now["values"]["fills"] in (acknowledged, acknowledged + 1)
            for number in range(max(acknowledged - 3, 0), acknowledged + 1):
                await send_fill(number)
            acknowledged += 1
            assert (await process.read("a"))["values"]["fills"] == acknowledged
            asyncio.get_running_loop().call_later(rng.uniform(0.02, 0.2), process.child.kill)
            with contextlib.suppress(aiohttp.ClientError):
                while True:
                    await send_fill(acknowledged)
                    acknowledged += 1
    assert epochs == sorted(set(epochs))
    assert "damaged" not in process.log.read_text()
    shown = await command("journal", "a", "--kind", "input", "--json", "-c", tmp_path / "state")
    assert json.loads(shown.stdout.splitlines()[-1])["name"] == "a"


async def test_a_kill_loses_under_5_s_and_old_frames_after_a_suspension_are_not_live(tmp_path):
    async with playing(market()) as simulator:
        table = {"venues": simulator.venue_settings(), "strategies": {"a": ledger(BTC)}}
        async with Process(tmp_path, **table).running() as process, process.listening() as heard:
            learned = await process.until("a", lambda s: s["values"]["ticks"] > 20)
            process.child.send_signal(signal.SIGSTOP)
            await asyncio.sleep(2.5)
            resumed_ns = time.time_ns()
            process.child.send_signal(signal.SIGCONT)
            first = await until(
                lambda: next((s for s in heard if is_live(s) and s["ts_ns"] > resumed_ns), None)
            )
            assert first["ts_ns"] - resumed_ns > 0.9 * SECOND
            assert "paused for" in process.log.read_text()
            await process.until("a", lambda s: s["ts_ns"] > learned["ts_ns"] + 5 * SECOND)
    async with process.running():
        restored = await process.read("a")
    assert restored["values"]["ticks"] >= learned["values"]["ticks"]
    assert not is_live(restored)


async def test_sighup_reloads_and_sigterm_tells_subscribers(tmp_path):
    def last(name):
        return next((s for s in reversed(heard) if s["name"] == name), {})

    async with playing(market()) as simulator:
        venues, kept = simulator.venue_settings(), {"kept": ledger(BTC)}
        strategies = kept | {"a": ledger(), "gone": ledger()}
        process = Process(tmp_path, venues=venues, strategies=strategies)
        async with process.running(), process.listening() as heard:
            await process.post(X, type="value", value=4)
            await process.until("kept", is_live)
            connections = list(simulator.binance.connections)

            for bad in ({"strategies": {"a": {"kind": "nonsense"}}}, {"watch": ["nowhere:A/B"]}):
                process.write(venues=venues, **bad)
                refusals = process.log.read_text().count("stay as they were")
                process.child.send_signal(signal.SIGHUP)
                await until(lambda n=refusals: process.log.read_text().count("as they were") > n)
            assert (await process.read("gone"))["values"]["ticks"] == 1

            strategies = kept | {"a": ledger(limit=7), "new": ledger(ETH)}
            process.write(venues=venues, strategies=strategies)
            process.child.send_signal(signal.SIGHUP)
            await until(lambda: is_live(last("new")))
            assert (last("a")["values"]["limit"], last("a")["values"]["mean"]) == (7, 4)
            assert last("gone")["reason"] == "removed from the settings"
            assert "error" in await process.read("gone")
            assert set(connections) <= set(simulator.binance.connections)
            for name in ("a", "kept"):
                seqs = [s["seq"] for s in heard if s["name"] == name]
                assert all(a <= b for a, b in itertools.pairwise(seqs))

            process.child.terminate()
            assert await process.child.wait() == 0
            await until(
                lambda: {last(n)["reason"] for n in strategies} == {"the daemon is stopping"}
            )
    async with process.running():
        assert (await process.read("kept"))["values"]["ticks"] >= last("kept")["values"]["ticks"]
        assert (await process.read("kept"))["status"] != "halted"


def test_a_command_without_a_state_folder_says_what_to_do(tmp_path):
    done = tickstate("halt", "--all", cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "--config" in done.stderr


async def test_an_empty_file_is_refused_by_check_run_and_reload(tmp_path):
    async with Process(tmp_path, strategies={"a": ledger()}).running() as process:
        process.config.write_text("")
        process.child.send_signal(signal.SIGHUP)
        await until(lambda: "stay as they were: there is nothing" in process.log.read_text())
        assert (await process.read("a"))["status"] == "warming"
    for verb in ("check", "run"):
        assert "nothing to follow" in (await command(verb, process.config)).stderr
