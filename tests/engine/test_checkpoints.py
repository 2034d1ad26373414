"""Learned state out of one engine and into another."""

import collections
import math

import msgspec
import numpy as np
import pytest

from tests.support import SECOND, T0, feed_engine
from tickstate import Engine
from tickstate.compiled import Transient
from tickstate.engine.learned import capture, carry_over
from tickstate.estimators import BayesianPIN, DecayedMoments, Moments
from tickstate.settings import Settings, StrategyEntry, parse_settings
from tickstate.signals import Value
from tickstate.simulator.market import Asset, Product, SimulatedMarket
from tickstate.strategies import Strategy, StrategySettings
from tickstate.ticks import Details

A, B = "binance:BTC/USDT", "bybit:BTC/USDT"
PAIR = {
    "quotes": {"kind": "market_making", "instrument": B, "leader": A},
    "spread": {"kind": "cross_exchange", "legs": [B, A]},
}


def market():
    products = [Product(A, "BTC", 0.01), Product(B, "BTC", 0.1, basis_sd_bps=2, lag_s=0.2)]
    return SimulatedMarket([Asset("BTC", 9e4)], products, seed=1)


def stored(tree):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(tree))


def test_built_in_signals_come_back_field_for_field():
    first, second = Engine({"strategies": PAIR}), Engine({"strategies": PAIR})
    list(feed_engine(first, market(), 60))
    for name, channel in first.channels.items():
        assert channel.memory.diverged() is None
        assert second.channels[name].memory.load(first.checkpoint(name).state) == []
        assert str(second.channels[name].strategy.save()) == str(channel.strategy.save())


def test_an_estimator_keeps_its_state_across_tuning_but_not_across_a_change_of_meaning():
    moments, flow = DecayedMoments(10.0), BayesianPIN(bucket_s=10.0)
    moments.update(4.0, 0.0)
    flow.update_counts(30, 2)
    slower, finer = DecayedMoments(99.0), BayesianPIN(bucket_s=1.0)
    assert (carry_over(slower, stored(capture(moments))), slower.mean) == ([], 4.0)
    assert carry_over(finer, stored(capture(flow)), "flow") == [
        "flow (bucket_s changed from 10.0 to 1.0)"
    ]
    assert str(finer.save()) == str(BayesianPIN(bucket_s=1.0).save())
    assert carry_over(Moments(), stored(capture(moments)), "m") == ["m (it was a DecayedMoments)"]


def test_an_estimator_that_was_saved_non_finite_starts_afresh():
    moments, fresh = Moments(), Moments()
    moments.update(1.0)
    moments.restore({k: math.inf for k, v in moments.save().items() if isinstance(v, float)})
    assert carry_over(fresh, stored(capture(moments)), "m") == ["m (it was not finite)"]
    assert fresh.count == 0


class Own(Strategy):
    kind = "own"
    cache: Transient[int]

    class Settings(StrategySettings, frozen=True):
        def instruments(self):
            return [A]

    class Values(msgspec.Struct):
        pass

    def __init__(self, settings, markets):
        self.market, self.borrowed, self.cache = markets[0], markets[0].volatility, 0
        self.by_side, self.pair = {"buy": Moments()}, (Moments(), Moments())
        self.counts, self.weights, self.seen = collections.Counter(), np.zeros(2), set()
        self.rng, self.notices = np.random.default_rng(0), []

    def on_notice(self, leg, notice, now_ns):
        self.cache = notice

    def values(self, now_ns):
        return self.Values()


class SavesItself(Own):
    def save(self):
        return {"weights": self.weights}

    def restore(self, saved):
        self.weights = np.array(saved["weights"])


def own_engine(cls):
    engine = Engine(Settings(strategies={"own": StrategyEntry(cls, cls.Settings())}))
    return engine, engine.channels["own"].strategy


def test_a_plain_strategys_attributes_are_kept_and_what_cannot_be_is_named(caplog):
    (first, old), (second, new) = own_engine(Own), own_engine(Own)
    for step in range(30):
        first.quote(A, T0 + step * SECOND, 99.0 + step / 100, 101.0)
    old.by_side["buy"].update(3.0)
    old.pair[1].update(5.0)
    old.counts[1, "x"] += 2
    old.weights[0], old.cache, old.later = np.float64(0.5), 9, [1, (2, None)]
    old.seen.add("a")
    assert second.restore(first.checkpoint("own"), T0) == []
    assert (new.by_side["buy"].mean, new.pair[1].mean, new.counts[1, "x"]) == (3.0, 5.0, 2)
    assert (new.weights.tolist(), new.seen, new.later) == ([0.5, 0], {"a"}, [1, (2, None)])
    assert (new.cache, new.counts["other"], new.market) == (0, 0, second.markets[A])
    assert math.isnan(new.borrowed.sigma), "the market's estimator is not the strategy's to load"
    assert "own: self.rng, which holds a Generator, cannot be saved" in caplog.text


def test_a_strategy_may_save_itself():
    (first, old), (second, new) = own_engine(SavesItself), own_engine(SavesItself)
    old.weights[:] = 1, math.inf
    assert second.restore(first.checkpoint("own"), T0) == []
    assert new.weights.tolist() == [1, math.inf]


def test_a_reload_leaves_the_other_signals_exactly_as_they_would_have_been():
    def play(changes):
        engine, heard = Engine({"strategies": PAIR}), []
        engine.on_signal(lambda s: s.name in PAIR and heard.append((s.name, s.ts_ns, s.values)))
        for step, now_ns in enumerate(feed_engine(engine, market(), 30)):
            if step % 100 == 50 and changes:
                table = {"strategies": PAIR | {f"s{step}": PAIR["spread"]}, "watch": [f"x:{step}"]}
                engine.adopt(engine.prepare(parse_settings(table)), now_ns, lambda name: None)
        return sorted(heard, key=lambda entry: entry[:2])

    assert play(changes=True) == play(changes=False)


def test_slots_outlive_a_reload_and_a_removed_one_swallows_its_ticks():
    engine = Engine({"watch": [A, B]})
    sink, slots = engine.sink(), [engine.slot(A), engine.slot(B)]
    engine.notice(T0, Details(B, tick_size=0.5))
    table = {"watch": ["x:NEW", B], "instruments": {B: {"maker_fee_bps": 1}}}
    engine.adopt(engine.prepare(parse_settings(table)), T0, lambda name: None)
    for slot, bid in zip(slots, (1.0, 99.0), strict=True):
        sink.quote(slot, T0, bid, 101.0, 1.0, 1.0, 0)
    sink.notice(T0, Details(A))
    assert [signal.values["mid"] for signal in engine.signals()] == [None, 100.0]
    assert (engine.sink(), engine.markets[B].feed.tick_size) == (sink, 0.5)
    assert engine.signal(A).status == "halted"
    with pytest.raises(KeyError):
        engine.signal("never")


def test_retuning_a_built_in_strategy_resets_nothing():
    first = Engine({"strategies": PAIR})
    list(feed_engine(first, market(), 20))
    retuned = {
        "quotes": PAIR["quotes"] | {"horizon_s": 9, "levels": 3},
        "spread": PAIR["spread"] | {"tail_probability": 0.01},
    }
    second = Engine({"strategies": retuned, "instruments": {B: {"maker_fee_bps": 1}}})
    for name in first.channels:
        assert second.restore(first.checkpoint(name), first.now_ns) == []


@pytest.mark.parametrize(("stale_after_s", "status"), [(86400, "live"), (None, "stale")])
def test_a_series_outlives_a_restart_for_as_long_as_it_was_said_to_hold(stale_after_s, status):
    mean = {"kind": "estimator", "estimator": "Moments", "instrument": "series:x", "warm_up": 1}
    terms = {"series:x": {"stale_after_s": stale_after_s}}
    first, second = (Engine({"strategies": {"mean": mean}, "instruments": terms}) for _ in range(2))
    first.send("series:x", T0, Value(value=3.0))
    for name in first.channels:
        assert second.restore(first.checkpoint(name), T0 + 10 * SECOND) == []
    second.advance(T0 + 86399 * SECOND)
    assert second.signal("mean").status == status
    assert second.signal("mean").values["count"] == 1
    assert second.signal("series:x").values["price"] == (3.0 if stale_after_s else None)
    second.advance(T0 + 86400 * SECOND)
    assert second.signal("mean").status == "stale"
