"""What a daemon keeps from one run to the next, and what it does not."""

import asyncio
import math
import time

import pytest

from tests.store.running import X, ask, daemon_in, fill, journal, ledger, push, settings_in
from tests.support import SECOND, T0, daemon_on, feed_engine, playing, until
from tickstate import Engine
from tickstate.errors import InputError
from tickstate.signals import Fill, Inventory, Value
from tickstate.simulator.market import Asset, Product, SimulatedMarket
from tickstate.store import Store, StoreError, save_state
from tickstate.store import store as store_module
from tickstate.store.desk import ALL


async def learn(folder, strategies=None, **table):
    async with daemon_in(folder, strategies, **table) as daemon:
        await push(daemon, 1, 2, 3, 6)
        await daemon.send("a", fill("first"))
        return daemon.read("a")


async def test_a_restart_keeps_everything_and_is_not_live_before_fresh_ticks(tmp_path):
    before = await learn(tmp_path)
    async with daemon_in(tmp_path) as daemon:
        after = daemon.read("a")
        assert (before.status, after.status) == ("live", "warming")
        assert after.epoch > before.epoch
        assert 0 < after.values["downtime_s"] < 60
        assert after.values | {"downtime_s": 0.0} == before.values
        await daemon.send("a", fill("first"))
        await push(daemon, 8)
        after = daemon.read("a")
        assert (after.status, after.values["mean"], after.values["fills"]) == ("live", 4.0, 1)
        assert after.values["recent"] == [3, 6, 8]


async def test_the_epoch_rises_although_the_wall_clock_went_back(tmp_path, monkeypatch):
    before, wall_ns = await learn(tmp_path), time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: wall_ns() - 3600 * SECOND)
    async with daemon_in(tmp_path) as daemon:
        await push(daemon, 8)
        after = daemon.read("a")
    assert after.epoch > before.epoch
    assert before.ts_ns < after.ts_ns < before.ts_ns + 60 * SECOND
    monkeypatch.setattr(time, "time_ns", lambda: wall_ns() - 3000 * 3600 * SECOND)
    with pytest.raises(StoreError, match="from the future"):
        await learn(tmp_path)


async def test_a_changed_setting_keeps_what_still_means_the_same(tmp_path, caplog):
    before = await learn(tmp_path)
    async with daemon_in(tmp_path, {"a": ledger(half_life_s=5, width=2, limit=50)}) as daemon:
        values = daemon.read("a").values
    assert (values["mean"], values["level"]) == (3.0, before.values["level"])
    assert (values["limit"], values["position"]) == (50, 1)
    assert not values["fitted"]
    assert "a: reset fit (" in caplog.text


@pytest.mark.parametrize(
    "change",
    [{"strategies": {"a": ledger("series:y")}}, {"instruments": {X: {"multiplier": 1000}}}],
)
async def test_another_market_inherits_nothing_and_going_back_loses_nothing(
    tmp_path, caplog, change
):
    await learn(tmp_path)
    async with daemon_in(tmp_path, **change) as daemon:
        assert daemon.read("a").values["ticks"] == 0
    assert "a: reset everything (it was ledger of series:x, and is ledger of" in caplog.text
    async with daemon_in(tmp_path) as daemon:
        assert daemon.read("a").values["ticks"] == 4


async def test_a_removed_strategy_keeps_its_state(tmp_path):
    await learn(tmp_path)
    async with daemon_in(tmp_path, {"b": ledger()}) as daemon:
        await push(daemon, 100)
    async with daemon_in(tmp_path) as daemon:
        assert daemon.read("a").values["mean"] == 3.0


async def test_halts_last_until_resumed_whether_or_not_a_daemon_runs(tmp_path):
    def statuses():
        return [daemon.read(name).status for name in "ab"]

    both = {"a": ledger(), "b": ledger()}
    await learn(tmp_path)
    assert not await ask(tmp_path, "halt", "a", "news")
    async with daemon_in(tmp_path, both) as daemon:
        await push(daemon, 1)
        assert statuses() == ["halted", "live"]
        signal = daemon.read("a")
        assert (signal.values["action"], signal.values["ticks"]) == ("none", 5)
        assert signal.reason == "halted by `tickstate halt a`: news"
        assert await ask(tmp_path, "halt", ALL)
        assert statuses() == ["halted", "halted"]
        await ask(tmp_path, "resume", "a")
    async with daemon_in(tmp_path, both | {"later": ledger()}, watch=["series:idle"]) as daemon:
        await push(daemon, 1)
        assert (statuses(), daemon.read("later").status) == (["live", "halted"], "halted")
        await ask(tmp_path, "resume", ALL)
        assert daemon.read("series:idle").status == "warming"
        await ask(tmp_path, "halt", "SERIES:x")
        assert statuses() == ["halted", "halted"]
        await ask(tmp_path, "resume", X)
        await push(daemon, 1)
        assert statuses() == ["live", "live"]
        with pytest.raises(InputError, match="did you mean later"):
            await ask(tmp_path, "halt", "latr")


async def test_a_strategys_own_halt_is_kept_and_lifted_only_by_name(tmp_path):
    await learn(tmp_path, {"a": ledger(limit=5)})
    await ask(tmp_path, "resume", ALL)
    async with daemon_in(tmp_path) as daemon:
        assert (daemon.read("a").status, daemon.read("a").reason) == ("halted", "over the limit")
    await ask(tmp_path, "resume", "a")
    async with daemon_in(tmp_path) as daemon:
        await push(daemon, 1)
        assert daemon.read("a").status == "live"


async def test_reset_discards_one_strategy_whether_or_not_a_daemon_runs(tmp_path):
    def ticks():
        return [daemon.read(name).values["ticks"] for name in "ab"]

    both = {"a": ledger(), "b": ledger()}
    await learn(tmp_path, both)
    await ask(tmp_path, "reset", "a")
    async with daemon_in(tmp_path, both) as daemon:
        await push(daemon, 1)
        assert ticks() == [1, 5]
        await ask(tmp_path, "reset", "b")
        assert ticks() == [1, 0]
    async with daemon_in(tmp_path, both) as daemon:
        assert ticks() == [1, 0]


async def test_inputs_sent_together_count_once_each(tmp_path):
    async with daemon_in(tmp_path) as daemon:
        await asyncio.gather(*(daemon.send("a", fill(str(i % 50))) for i in range(200)))
        with pytest.raises(InputError, match="finite"):
            await daemon.send(X, Value(id="v", value=math.inf))
        await daemon.send(X, Value(id="v", value=1.0))
        await daemon.send(X, Value(id="v", value=1.0))
        assert (daemon.read("a").values["fills"], daemon.read("a").values["ticks"]) == (50, 1)


async def test_the_journal_tells_the_story_and_is_bounded_by_kind(tmp_path, monkeypatch):
    async with daemon_in(tmp_path) as daemon:
        await push(daemon, 5, 1, 9)
        await daemon.send("a", fill("f"))
        await ask(tmp_path, "halt", "a")
    assert journal(tmp_path, "status") == ["live", "live", "halted: halted by `tickstate halt a`"]
    assert [text[:16] for text in journal(tmp_path, "action")] == [
        '{"action":"buy",',
        '{"action":"none"',
    ]
    assert '"id":"f"' in journal(tmp_path, "input")[-1]
    monkeypatch.setattr(store_module, "MOST_JOURNAL_ENTRIES", 2)
    with Store(tmp_path / "state") as store:
        store.trim()
    assert (len(journal(tmp_path)), journal(tmp_path)[-1]) == (9, "stopped")


async def test_a_replay_becomes_the_priors_of_a_live_run(tmp_path):
    name = "binance:BTC/USDT"

    def market():
        return SimulatedMarket([Asset("BTC", 9e4)], [Product(name, "BTC", 0.1)], seed=1)

    strategies = {"a": ledger(name), "quotes": {"kind": "market_making", "instrument": name}}
    engine = Engine(settings_in(tmp_path, strategies, watch=["series:unseen"]))
    for day in range(-9, 0):
        engine.quote(name, T0 + day * 86400 * SECOND, 9e4, 9e4 + 1 - day)
    list(feed_engine(engine, market(), 5))
    assert save_state(engine, tmp_path / "state") == [name, "a", "quotes"]
    async with (
        playing(market()) as simulator,
        daemon_on(simulator, tmp_path, strategies=strategies) as daemon,
    ):
        values = daemon.read("a").values
        assert values["mean"] == engine.signal("a").values["mean"]
        assert values["downtime_s"] == pytest.approx(time.time() - T0 / SECOND, abs=100)
        await until(lambda: daemon.read("quotes").status == "live")
        assert daemon.engine.markets[name].feed.pace.allowed_ns < 60 * SECOND
        with pytest.raises(StoreError, match="another tickstate is running"):
            await asyncio.to_thread(save_state, engine, tmp_path / "state")


@pytest.mark.parametrize("references", [[], ["kraken:USDC/USD"], ["bybit:USDC/USDT"]])
def test_a_depeg_and_its_position_outlast_a_change_of_references(references):
    def engine_with(references):
        usdc = {"kind": "stablecoin", "instrument": own, "references": references}
        return Engine({"strategies": {"usdc": usdc}})

    own, before = "binance:USDC/USDT", "coinbase:USDC/USD"
    old, new = engine_with([before]), engine_with(references)
    old.send("usdc", T0, Inventory(500.0))
    for name in (own, before):
        old.quote(name, T0, 0.9499, 0.9501)
    assert new.restore(old.checkpoint("usdc"), T0 + SECOND) == []

    def after_par_at(second):
        for name in (own, *references):
            new.quote(name, T0 + second * SECOND, 0.99995, 1.00005, second, second)
        return new.signal("usdc")

    signal = after_par_at(2)
    assert (signal.status, signal.values["position"]) == ("halted", 500.0)
    # It does not wait for the reference that has gone.
    assert [after_par_at(second) for second in range(3, 1200)][-1].status == "live"


def test_a_fill_counts_once_however_its_instrument_is_named():
    own, leader = "bybit:BTC/USDT", "binance:BTC/USDT"
    maker = {"kind": "market_making", "instrument": own, "leader": leader}
    engine = Engine({"strategies": {"mm": maker}})
    names = [None, own, own.upper(), leader, leader.lower()]
    fills = [Fill("buy", 100.0, 1.0, id="7", instrument=name) for name in names]
    assert [engine.send("mm", T0, fill) for fill in fills] == [True, False, False, True, False]
