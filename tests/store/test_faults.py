"""Faults of clocks and of strategies, through a running daemon."""

import dataclasses
import math
import time

import pytest

from tests.store.running import X, ask, daemon_in, fill, journal, ledger, measured, push
from tests.support import SECOND, daemon_on, playing, until
from tickstate.errors import InputError
from tickstate.signals import Inventory, Reward
from tickstate.simulator.market import Asset, Product, Quote, SimulatedMarket, Trade

BTC = "binance:BTC/USDT"
QUOTES = {"quotes": {"kind": "market_making", "instrument": BTC}}


def market(**options):
    return SimulatedMarket([Asset("BTC", 9e4, **options)], [Product(BTC, "BTC", 0.1)], seed=1)


def poison(estimator):
    saved = estimator.save()
    estimator.restore({key: math.nan for key, value in saved.items() if isinstance(value, float)})


@pytest.mark.parametrize("step_s", [3600, -3600])
async def test_a_step_of_the_wall_clock_changes_no_signals_life(tmp_path, monkeypatch, step_s):
    async with (
        playing(market()) as simulator,
        daemon_on(simulator, tmp_path, strategies=QUOTES) as daemon,
    ):
        await until(
            lambda: daemon.read("quotes").status == "live" and daemon.read(BTC).values["trades"] > 2
        )
        before, wall_ns = daemon.read("quotes"), time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: wall_ns() + step_s * SECOND)
        # A bot on this machine has stepped too; one on another has not.
        await daemon.send("quotes", Inventory(position=0.002, ts_ns=time.time_ns()))
        await daemon.send("quotes", fill(ts_ns=wall_ns() + 10**6))
        trades = daemon.read(BTC).values["trades"]
        await until(lambda: daemon.read(BTC).values["trades"] > trades)
        after = await until(lambda: (s := daemon.read("quotes")).status == "live" and s)
        assert after.values["inventory"] == 1.002
        assert 0 < after.ts_ns - before.ts_ns < 60 * SECOND
        assert after.expires_ns - after.ts_ns <= 5 * SECOND


async def test_a_strategy_that_raises_is_isolated_and_counted_until_resumed(tmp_path):
    both = {"a": ledger(), "b": ledger("series:y")}
    async with daemon_in(tmp_path, both) as daemon:
        await push(daemon, 1, 13, 2)
        await push(daemon, 1, series="series:y")
        assert [daemon.read(name).status for name in ("a", "b", X)] == ["halted", "live", "live"]
        with pytest.raises(InputError, match="raised AttributeError"):
            await daemon.send("b", Reward(arm="x", value=1.0))
        failures = measured(daemon, "tickstate_signal_failures")
        assert (failures["a"], failures["b"], failures[X]) == (1, 1, 0)
        await ask(tmp_path, "resume", "a")
        await push(daemon, 3)
        assert (daemon.read("a").status, daemon.read("a").values["mean"]) == ("live", 2.0)


async def test_a_filter_that_goes_non_finite_is_never_live_and_goes_back(tmp_path):
    async with daemon_in(tmp_path) as daemon:
        await push(daemon, 1, 3)
        await daemon.send("a", fill())
        assert daemon.read("a").status == "live"
        poison(daemon.engine.channels["a"].strategy.moments)
        assert daemon.read("a").reason == "its estimator moments is not finite"
        await until(lambda: daemon.read("a").status != "halted")
        await push(daemon, 5)
        signal = daemon.read("a")
        assert (signal.status, signal.values["mean"], signal.values["fills"]) == ("live", 3.0, 1)
        assert measured(daemon, "tickstate_signal_failures")["a"] == 1
    assert "going back to its last good checkpoint" in journal(tmp_path, "event")


async def test_a_market_that_fails_takes_its_strategies_with_it_and_is_mended(tmp_path):
    async with (
        playing(market()) as simulator,
        daemon_on(simulator, tmp_path, strategies=QUOTES) as daemon,
    ):
        await until(lambda: daemon.read("quotes").status == "live")
        poison(daemon.engine.markets[BTC].volatility)
        await until(lambda: measured(daemon, "tickstate_signal_failures")[BTC])
        await until(lambda: not daemon.engine.failed and daemon.read("quotes").status == "live")
        assert daemon.read("quotes").values["bid"] == pytest.approx(9e4, rel=0.02)
        assert daemon.engine.markets[BTC].feed.tick_size == 0.1
        await until(lambda: measured(daemon, "tickstate_lag_seconds"))
        assert 0 <= measured(daemon, "tickstate_data_age_seconds")[BTC] < 30


async def test_a_wild_print_late_trades_and_silent_trades_from_a_venue(tmp_path, monkeypatch):
    async def publish_faulty(tick):
        if faults["wild"] and isinstance(tick, Quote):
            tick = dataclasses.replace(tick, bid=tick.bid * 1.1, ask=tick.ask * 1.1)
            faults["wild"] = False
        if not (faults["no trades"] and isinstance(tick, Trade)):
            await publish(tick)

    async def goes_stale_and_recovers(words, cure):
        await until(lambda: any(words in (signal.reason or "") for signal in heard))
        cure()
        await until(lambda: daemon.read("quotes").status == "live")

    busy, heard, faults = market(uninformed_per_s=30), [], {"wild": False, "no trades": False}
    async with (
        playing(busy) as simulator,
        daemon_on(simulator, tmp_path, strategies=QUOTES) as daemon,
    ):
        publish, simulator.binance.publish = simulator.binance.publish, publish_faulty
        daemon.engine.on_signal(lambda signal: signal.name == "quotes" and heard.append(signal))
        feed = daemon.engine.markets[BTC].feed
        await until(lambda: feed.trade_pace.ticks > 50)
        faults["wild"] = True
        await until(lambda: measured(daemon, "tickstate_rejected_ticks")[BTC, "outlier"] == 1)
        wall_ns = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: wall_ns() - 4 * SECOND)
        await goes_stale_and_recovers("s late", monkeypatch.undo)
        faults["no trades"] = True
        await goes_stale_and_recovers("no trades for", lambda: faults.update({"no trades": False}))
    bids = [signal.values["bid"] for signal in heard if signal.status == "live"]
    assert bids == pytest.approx([9e4] * len(bids), rel=0.02)
