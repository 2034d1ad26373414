import contextlib

import numpy as np
import pandas as pd
import pytest

from tests.support import SECOND
from tickstate import Engine
from tickstate.compiled import interpreted
from tickstate.errors import SettingsError
from tickstate.signals import Value

MINUTE = 60 * SECOND
START = 28_000_000 * MINUTE
PRICES = 100 * np.exp(np.random.default_rng(3).normal(0, 0.002, (120, 4)).cumsum(axis=0))
BASKET = ["x:A", "x:B", "x:C", "x:D"]


def engine_for(**table):
    table = {"kind": "trend", "bar_s": 60, "fast_bars": 3, "slow_bars": 10} | table
    return Engine({"strategies": {"t": table}})


def play_bars(engine, prices, first=1):
    signals = []
    for bar, row in enumerate(prices, first):
        for name, price in zip(BASKET, np.atleast_1d(row), strict=False):
            engine.trade(name, START + bar * MINUTE, price)
        signals.append(engine.signal("t"))
    return signals


def crossings(prices):
    logs = np.log(pd.Series(prices))
    return np.sign(logs.ewm(span=3, adjust=False).mean() - logs.ewm(span=10, adjust=False).mean())


@pytest.mark.parametrize("mode", [contextlib.nullcontext, interpreted])
def test_bars_give_the_crossover_of_their_closes(mode):
    with mode():
        signals = play_bars(engine_for(instrument="x:A", allow_short=True), PRICES[:, 0])
    assert {(s.status, s.values["position"]) for s in signals[:9]} == {("warming", None)}
    assert signals[8].reason == "9 of 10 bars of 60 s seen"
    assert [s.values["position"] for s in signals[9:]] == crossings(PRICES[:, 0])[9:].tolist()


def test_live_quotes_give_what_their_bars_give_as_soon_as_each_ends():
    engine, rng = engine_for(instrument="x:A"), np.random.default_rng(0)
    expected = play_bars(engine_for(instrument="x:A"), PRICES[:, 0])
    for bar, close in enumerate(PRICES[:, 0]):
        for second in range(1, 60):
            mid = close * (1 + 1e-4 * rng.normal() * (second < 59))
            engine.quote("x:A", START + bar * MINUTE + second * SECOND, mid - 0.01, mid + 0.01)
        engine.trade("x:A", engine.now_ns + 1, close * 1.001)
        assert engine.signal("t").values["bars"] == bar
        engine.advance(START + (bar + 1) * MINUTE + 1)
        assert engine.signal("t").values == pytest.approx(expected[bar].values)


def test_a_weak_slope_is_flat():
    signals = play_bars(engine_for(instrument="x:A", min_zscore=1.0), PRICES[:, 0])[9:]
    assert {s.values["position"] for s in signals} == {0, 1}
    assert all(s.values["position"] == (s.values["zscore"] > 1) for s in signals)


def test_a_basket_is_an_index_of_equal_weights():
    signals = play_bars(engine_for(basket=BASKET, allow_short=True), PRICES * [1, 10, 0.1, 1000])
    index = 100 * np.append(1, (PRICES[1:] / PRICES[:-1]).mean(axis=1).cumprod())
    np.testing.assert_allclose([s.values["close"] for s in signals], index)
    assert [s.values["position"] for s in signals[9:]] == crossings(index)[9:].tolist()


def test_a_basket_is_live_while_half_of_it_is_fresh():
    engine = engine_for(basket=BASKET)
    play_bars(engine, PRICES[:40])
    seen = []
    engine.on_signal(lambda signal: signal.name == "t" and seen.append(signal.status))
    play_bars(engine, PRICES[40:60, :2], first=41)
    assert set(seen) == {"live"}
    stale = play_bars(engine, PRICES[60:70, :1], first=61)[-1]
    assert (stale.status, stale.values["position"]) == ("stale", None)
    assert stale.reason == "1 of 4 instruments are fresh; 2 are needed"
    assert play_bars(engine, PRICES[70:71], first=71)[-1].status == "live"


def test_a_restart_goes_on_but_catches_up_after_a_long_absence():
    straight = engine_for(instrument="x:A")
    play_bars(straight, PRICES[:50, 0])
    checkpoint = straight.checkpoint("t")
    quick, late, other = (engine_for(instrument="x:A", slow_bars=n) for n in (10, 10, 20))
    assert quick.restore(checkpoint, START + 50 * MINUTE + SECOND) == []
    resumed, expected = (play_bars(e, PRICES[50:, 0], first=51) for e in (quick, straight))
    assert [s.values for s in resumed] == [s.values for s in expected]
    late.restore(checkpoint, START + 55 * MINUTE)
    statuses = [s.status for s in play_bars(late, PRICES[55:61, 0], first=56)]
    assert statuses == ["warming"] * 4 + ["live"] * 2
    assert other.restore(checkpoint, START + 51 * MINUTE)[0].startswith("everything")


def test_a_series_that_is_not_a_price_halts_until_it_is_one():
    engine = engine_for(instrument="series:s")
    engine.send("series:s", START, Value(value=-1.0))
    assert engine.signal("t").status == "halted"
    assert "not above zero" in engine.signal("t").reason
    engine.send("series:s", START + 1, Value(value=1.0))
    assert engine.signal("t").status == "warming"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "either an instrument or a basket"),
        ({"instrument": "x:A", "basket": BASKET}, "either an instrument or a basket"),
        ({"instrument": "x:A", "fast_bars": 10}, "less than slow_bars"),
    ],
)
def test_settings_that_cannot_work_are_refused(table, message):
    with pytest.raises(SettingsError, match=message):
        engine_for(**table)


def test_a_close_from_before_an_outage_gives_no_live_position():
    engine = engine_for(instrument="x:A")
    assert play_bars(engine, np.linspace(100, 110, 30))[-1].values["position"] == 1
    engine.trade("x:A", START + 1000 * MINUTE + SECOND, 70.0)
    assert engine.signal("t").reason == "waiting for the first bar since the outage to close"
    [signal] = play_bars(engine, [70.0], first=1001)
    assert (signal.status, signal.values["position"]) == ("live", 0)
