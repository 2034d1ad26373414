import math
from typing import Annotated

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import SECOND, T0, feed_engine
from tickstate import Engine
from tickstate.compiled import interpreted
from tickstate.engine.deadlines import Deadlines
from tickstate.settings import Settings, StrategyEntry
from tickstate.simulator.market import Asset, Product, SimulatedMarket
from tickstate.strategies.base import LIVE, Strategy, StrategySettings, about
from tickstate.ticks import NEVER_NS, FeedStatus

A, B = "binance:BTC/USDT", "bybit:BTC/USDT"
ONE = {"watch": [A], "instruments": {A: {"stale_after_s": 20}}}
PAIR = {
    "strategies": {
        "quotes": {"kind": "market_making", "instrument": B, "leader": A},
        "spread": {"kind": "cross_exchange", "legs": [B, A]},
    }
}


def listening(settings):
    engine, heard = Engine(settings), []
    engine.on_signal(heard.append)
    return engine, heard


def play_pair(read_often=False):
    engine, heard = listening(PAIR)
    products = [Product(A, "BTC", 0.01), Product(B, "BTC", 0.1, basis_sd_bps=2, lag_s=0.2)]
    for _ in feed_engine(engine, SimulatedMarket([Asset("BTC", 9e4)], products, seed=1), 40):
        if read_often:
            engine.signals()
    return heard


def test_compiled_and_interpreted_engines_agree():
    native = play_pair()
    with interpreted():
        plain = play_pair()
    assert {signal.name for signal in native if signal.status == "live"} >= {A, B, "quotes"}
    assert [(s.name, s.ts_ns, s.status) for s in native] == [
        (s.name, s.ts_ns, s.status) for s in plain
    ]
    for ours, theirs in zip(native, plain, strict=True):
        for key, value in ours.values.items():
            if isinstance(value, float):
                assert value == pytest.approx(theirs.values[key], rel=1e-7, abs=1e-9), key


def test_reading_changes_nothing():
    assert play_pair(read_often=True) == play_pair()


def test_a_signal_is_repeated_before_it_expires_but_never_beyond_its_data():
    engine, heard = listening(ONE)
    engine.quote(A, T0, 99.0, 101.0)
    engine.advance(T0 + 60 * SECOND)
    live = [signal for signal in heard if signal.status == "live"]
    assert all(b.ts_ns < a.expires_ns for a, b in zip(live, live[1:], strict=False))  # noqa: RUF007
    assert live[-1].expires_ns == T0 + 20 * SECOND
    first_stale = next(signal for signal in heard if signal.status == "stale")
    assert first_stale.ts_ns == T0 + 20 * SECOND
    assert first_stale.reason == f"{A}: no data for 20.0 s"
    assert [signal.seq for signal in heard] == list(range(1, len(heard) + 1))


def test_a_repeated_quote_proves_the_feed_alive():
    engine = Engine(ONE)
    engine.quote(A, T0, 99.0, 101.0)
    engine.quote(A, T0 + 15 * SECOND, 99.0, 101.0)
    engine.advance(T0 + 30 * SECOND)
    signal = engine.signal(A)
    assert (signal.status, signal.values["quotes"], signal.values["rejected"]) == ("live", 1, 1)


@pytest.mark.parametrize(
    "quote", [(math.nan, 101), (99, math.inf), (-1, 101), (102, 101), (99, 101.5, math.nan, 1)]
)
def test_a_bad_quote_is_counted_and_reaches_no_estimator(quote):
    engine = Engine(ONE)
    engine.quote(A, T0, 99.0, 101.0)
    before = engine.signal(A).values
    engine.quote(A, T0 + 2 * SECOND, *quote)
    assert engine.signal(A).values == before | {"rejected": 1}


def test_a_step_back_is_no_time_passed():
    engine = Engine(ONE)
    engine.quote(A, T0, 99.0, 101.0)
    engine.quote(A, T0 - 3600 * SECOND, 99.0, 101.02)
    assert (engine.signal(A).ts_ns, engine.signal(A).values["mid"]) == (T0, pytest.approx(100.01))


def test_only_a_live_signal_carries_quotes():
    engine = Engine(PAIR)
    assert engine.signal("quotes").status == "warming"
    for step in range(50):
        engine.quote(A, T0 + step * SECOND // 10, 99.99, 100.01, 1 + step, 1)
        engine.quote(B, T0 + step * SECOND // 10, 99.98, 100.02, 1 + step, 1)
    assert engine.signal("quotes").values["bid"] < 99.98
    engine.notice(engine.now_ns, FeedStatus(A, "down", "the connection was lost"))
    signal = engine.signal("quotes")
    assert (signal.status, signal.values["bid"], signal.values["ask"]) == ("stale", None, None)
    assert f"{A}: the connection was lost" in signal.reason


class Fragile(Strategy):
    kind = "fragile"

    class Settings(StrategySettings, frozen=True):
        def instruments(self):
            return [A]

    class Values(msgspec.Struct):
        action: Annotated[str, about("What to do", live_only=True)] = "none"

    def __init__(self, settings, markets):
        self.feed = markets[0].feed

    def on_tick(self, leg, event, now_ns):
        self.status = LIVE
        return 1 / (2 - self.feed.quotes) > 0

    def values(self, now_ns):
        return self.Values("buy")


def test_a_strategy_or_listener_that_raises_harms_only_itself():
    entry = StrategyEntry(Fragile, Fragile.Settings())
    engine, heard = listening(Settings(strategies={"fragile": entry}))
    engine.on_signal(lambda signal: 1 / 0)
    engine.quote(A, T0, 99.0, 101.0)
    assert [signal.name for signal in heard[-2:]] == ["fragile", A]
    assert heard[-2].values == {"action": "buy"}
    engine.quote(A, T0 + 1, 99.0, 101.01)
    assert (heard[-2].status, heard[-2].values) == ("halted", {"action": "none"})
    assert "ZeroDivisionError" in heard[-2].reason
    assert engine.signal(A).status == "live"
    assert engine.listener_failures == len(heard)


@given(st.lists(st.tuples(st.integers(0, 10), st.integers(0, 20)), min_size=1))
def test_deadlines_always_give_the_earliest(moves):
    deadlines, expected = Deadlines(11), [NEVER_NS] * 11
    for index, at_ns in moves:
        deadlines.move(index, at_ns)
        expected[index] = at_ns
        assert deadlines.first() == expected.index(min(expected))
