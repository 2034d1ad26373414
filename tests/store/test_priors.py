"""`replay --save-state`, through to the live run that starts from it."""

import asyncio
import math

import tomlkit

from tests.store.running import Process, X, ledger
from tests.support import tickstate
from tickstate.cli.replaying import run_replay
from tickstate.store import Store


async def test_a_live_run_starts_from_a_replay(tmp_path):
    def replay(*options):
        files = f"{X}={tmp_path / 'x.csv'}"
        state = "--save-state", tmp_path / "state"
        return asyncio.to_thread(tickstate, "replay", process.config, files, *state, *options)

    (tmp_path / "x.csv").write_text("timestamp,value\n1700000000,1\n1700000001,2\n1700000002,6\n")
    process = Process(tmp_path, strategies={"a": ledger()})
    done = await replay()
    assert "Saved 2 of 2 signals" in done.stdout, done.stderr
    async with process.running():
        signal = await process.read("a")
        assert (signal["status"], signal["values"]["mean"]) == ("warming", 3.0)
        await process.post(X, type="value", value=7)
        signal = await process.read("a")
        assert (signal["status"], signal["values"]["mean"]) == ("live", 4.0)
        refused = await replay("--out", tmp_path / "out.jsonl")
    assert (refused.returncode, refused.stderr[:10]) == (1, "tickstate:")
    assert not (tmp_path / "out.jsonl").exists()


def test_paper_positions_are_not_saved(tmp_path):
    name, config, quotes = "any:A/B", tmp_path / "bot.toml", tmp_path / "q.csv"
    fees = {name: {"maker_fee_bps": 0, "taker_fee_bps": 0}}
    strategies = {"mm": {"kind": "market_making", "instrument": name}}
    config.write_text(tomlkit.dumps({"instruments": fees, "strategies": strategies}))
    mids = (100 + math.sin(t / 9) for t in range(300))
    rows = (f"{1_700_000_000 + t},{mid},{mid + 0.01},5,5\n" for t, mid in enumerate(mids))
    quotes.write_text("timestamp,bid,ask,bid_size,ask_size\n" + "".join(rows))
    states = []
    for report in (None, tmp_path / "r.html"):
        run_replay(config, [f"{name}={quotes}"], None, None, report, tmp_path / "state")
        with Store(tmp_path / "state") as store:
            states.append(store.checkpoints(["mm"])["mm"])
    assert states[0] == states[1]


def test_a_pool_without_a_fee_stops_the_replay(tmp_path):
    config, prices = tmp_path / "bot.toml", tmp_path / "p.csv"
    config.write_text('[strategies.usdc]\nkind = "stablecoin"\ninstrument = "pool:p"\n')
    prices.write_text("timestamp,price\n1700000000,1.0\n1700000012,1.0001\n")
    done = tickstate("replay", config, f"pool:p={prices}", "--save-state", tmp_path / "state")
    assert done.returncode == 2
    assert "strategies.usdc: the fee is not known; set taker_fee_bps" in done.stderr
