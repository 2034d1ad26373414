import asyncio
import json

import pytest
import tomlkit

from tests.support import ROOT, free_port, playing, tickstate
from tickstate.simulator.market import Asset, Product, SimulatedMarket

JOBS = [path.stem for path in sorted(ROOT.glob("tickstate/cli/templates/*.toml"))]


@pytest.mark.parametrize("job", JOBS)
def test_init_writes_settings_that_check_accepts(tmp_path, monkeypatch, job):
    monkeypatch.setenv("ETH_WS_URL", "ws://127.0.0.1:1")
    assert tickstate("init", job, cwd=tmp_path).returncode == 0
    checked = tickstate("check", cwd=tmp_path)
    assert (checked.returncode, "is valid" in checked.stdout) == (0, True), checked.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["tickstate.toml"]


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "tickstate.toml").write_text("mine")
    assert tickstate("init", "New Listing", cwd=tmp_path).returncode == 2
    assert (tmp_path / "tickstate.toml").read_text() == "mine"


async def test_check_tries_symbols_and_the_broker(tmp_path):
    market = SimulatedMarket([Asset("BTC", 9e4)], [Product("bybit:BTC/USDT", "BTC", 0.1)], seed=1)
    async with playing(market) as simulator:
        table = {
            "watch": ["bybit:BTC/USDT", "bybit:BTX/USDT"],
            "venues": simulator.venue_settings(),
        }
        table["mqtt"] = {"url": f"mqtt://127.0.0.1:{free_port()}"}
        (tmp_path / "a.toml").write_text(tomlkit.dumps(table))
        arguments = "check", tmp_path / "a.toml", "--connect", "--timeout", 6
        done = await asyncio.to_thread(tickstate, *arguments)
    good, mistyped, broker = done.stdout.splitlines()[-3:]
    assert done.returncode == 1
    assert good.startswith("ok     bybit:BTC/USDT at ")
    assert (mistyped[:6], "did you mean BTC/USDT?" in mistyped) == ("FAILED", True)
    assert broker.startswith("FAILED MQTT broker 127.0.0.1")


def test_logs_are_json_on_request():
    done = tickstate("demo", "--duration", 0, "--listen", "127.0.0.1:0", "--log-json")
    entries = [json.loads(line) for line in done.stderr.splitlines()]
    assert any(entry["message"].startswith("serving") for entry in entries)
