"""When a feed is believed: its pace, its lag, and prices that come out of nowhere."""

import csv
import gzip
import itertools

import numpy as np
import pytest

from tests.support import SECOND, T0, data_file
from tickstate import Engine
from tickstate.compiled import interpreted
from tickstate.connectors.files import open_recording
from tickstate.research.replay import Replay
from tickstate.settings import parse_settings
from tickstate.signals import Value
from tickstate.ticks import BUY, FeedStatus

A, DAY = "binance:BTC/USDT", 86400


class Stream:
    """One instrument's way into an engine, in seconds."""

    def __init__(self, name=A):
        self.name, self.engine, self.t = name, Engine({"watch": [name]}, repeats=False), 0.0
        self._sink, self._sizes = self.engine.sink(), itertools.count(1.0)
        self.feed = self.engine.markets[name].feed

    def wait(self, seconds):
        self.t += seconds
        self.engine.advance(T0 + round(self.t * SECOND))
        return self.engine.signal(self.name)

    def quote(self, price=100.0, after_s=0.02, lag_s=None):
        self.wait(after_s)
        numbers = price - 0.01, price + 0.01, next(self._sizes), 1.0
        self._sink.quote(0, self.engine.now_ns, *numbers, self._venue_ms(lag_s))
        return self.wait(0)

    def trade(self, price=100.0, after_s=0.02, lag_s=None):
        self.wait(after_s)
        self._sink.trade(0, self.engine.now_ns, price, 1.0, BUY, self._venue_ms(lag_s))
        return self.wait(0)

    def flow(self, count, **options):
        return [self.quote(**options).status for _ in range(count)]

    def _venue_ms(self, lag_s):
        return 0 if lag_s is None else self.engine.now_ns // 10**6 - round(lag_s * 1000)


@pytest.fixture(params=["compiled", "interpreted"])
def stream(request):
    if request.param == "compiled":
        yield Stream()
    else:
        with interpreted():
            yield Stream()


def test_a_busy_stream_is_stale_within_2_s_however_many_outages_it_has_had(stream):
    for outage_s in (5, 60, 3, 3600, 10):
        assert set(stream.flow(60)) == {"live"}
        assert stream.wait(2).reason == f"{A}: no data for 2.0 s"
        stream.wait(outage_s)


@pytest.mark.parametrize("gap_s", [1, 12, 60, 3600, DAY, 7 * DAY])
@pytest.mark.parametrize("name", [A, "series:x"])
def test_a_slow_stream_is_believed_from_its_second_tick_and_its_end_is_noticed(name, gap_s):
    stream = Stream(name)
    for tick in range(40):
        assert stream.wait(gap_s).status == "live" or tick < 2
        if name == A:
            stream.trade(after_s=0)
        else:
            stream.engine.send(name, stream.engine.now_ns, Value(value=-1.0))
    assert stream.wait(5.01 * gap_s).status == "stale"


def test_daily_bars_are_let_through_their_first_long_weekend():
    stream = Stream()
    stream.flow(2, after_s=DAY)
    assert stream.wait(4 * DAY).status == "live"


def test_a_stream_that_slows_down_is_followed_and_so_is_one_that_speeds_up(stream):
    stream.flow(600)
    stream.flow(3, after_s=60)
    assert stream.wait(60).status == "live"
    stream.flow(1200)
    assert stream.wait(2).status == "stale"


def test_silent_trades_beside_flowing_quotes_are_noticed(stream):
    for _ in range(100):
        stream.quote(), stream.trade()
    stream.wait(30)
    assert set(stream.flow(50)) == {"live"}, "trades were not due while the whole feed was out"
    stream.trade()
    assert stream.flow(100)[-1] == "stale"
    assert stream.wait(0).reason == f"{A}: no trades for 2.0 s while quotes flow"
    assert stream.trade().status == "live"
    assert stream.flow(301, after_s=1.0)[-3:] == ["stale", "live", "live"]


@pytest.mark.parametrize("kind", ["quote", "trade"])
@pytest.mark.parametrize("price", [90.0, 110.0])
def test_a_lone_print_is_dropped_and_counted_and_a_jump_is_followed(stream, kind, price):
    stream.flow(100)
    learned = stream.engine.markets[A].volatility.save()
    doubted = getattr(stream, kind)(price, after_s=1.2)
    assert (doubted.status, doubted.values["mid"]) == ("stale", 100.0)
    assert f"the price {price:g} is far from the last" in doubted.reason
    assert stream.engine.markets[A].volatility.save() == learned
    assert (stream.quote().status, stream.feed.rejected()["outlier"]) == ("live", 1)
    getattr(stream, kind)(price)
    followed = stream.quote(price)
    assert (followed.status, followed.values["mid"]) == ("live", price)
    stream.flow(5, price=price)
    assert stream.quote(100.0).status == "stale", "a true jump leaves the guard up"


def test_a_quote_from_before_a_jump_in_the_trades_is_not_live(stream):
    stream.flow(100)
    assert [stream.trade(110.0).status for _ in range(3)] == ["stale"] * 3
    assert stream.quote(110.0).status == "live"


@pytest.mark.parametrize(("name", "gap_s"), [("pool:p", 1), ("series:x", 1), (A, 60)])
def test_pools_series_and_bars_are_not_filtered(name, gap_s):
    stream = Stream(name)
    stream.flow(100, after_s=gap_s)
    assert stream.quote(50.0, after_s=gap_s).values["mid"] == 50.0


@pytest.mark.parametrize("offset_s", [-3600, -1.3, 0.05, 3600])
def test_late_data_is_not_live_and_a_clocks_offset_is_no_lag(stream, offset_s):
    assert set(stream.flow(100, lag_s=offset_s)) == {"live"}
    stream.quote(lag_s=offset_s - 500)
    assert set(stream.flow(10, lag_s=offset_s + 1)) == {"live"}, "after one wrong stamp"
    assert set(stream.flow(300, after_s=1.0, lag_s=offset_s + 3)) == {"stale"}
    assert stream.wait(0).reason == f"{A}: the data arrives 3.0 s late"
    assert stream.quote(lag_s=offset_s).status == "live"


def test_quotes_without_a_time_are_as_late_as_the_trades(stream):
    for _ in range(20):
        stream.quote(), stream.trade(lag_s=0.1)
    assert stream.trade(lag_s=4).status == "stale"
    assert set(stream.flow(50)) == {"stale"}
    stream.trade(lag_s=0.1)
    assert stream.quote().status == "live"


def test_trades_that_alone_are_late_are_not_live(stream):
    for _ in range(20):
        stream.quote(lag_s=0.1), stream.trade(lag_s=0.1)
    assert stream.trade(lag_s=5.1).reason == f"{A}: the trades arrive 5.0 s late"
    assert set(stream.flow(140, lag_s=0.1)) == {"stale"}
    assert stream.flow(20, lag_s=0.1)[-1] == "live"
    stream.trade(lag_s=5.1), stream.trade(lag_s=0.1)
    assert stream.quote(lag_s=0.1).status == "live"


def test_a_burst_of_early_stamps_makes_nothing_late_but_catching_up_sets_the_measure(stream):
    stream.flow(50, lag_s=5), stream.flow(20, lag_s=0)
    assert set(stream.flow(50, lag_s=5)) == {"live"}
    stream.flow(110, lag_s=0)
    assert set(stream.flow(50, lag_s=5)) == {"stale"}


def test_redialling_the_trades_socket_does_not_hide_their_silence(stream):
    for _ in range(100):
        stream.quote(), stream.trade()
    for _ in range(4):
        stream.engine.sink().notice(stream.engine.now_ns, FeedStatus(A, "down", "HTTP 502"))
        stream.flow(20)
    assert stream.wait(0).reason == f"{A}: no trades for 1.6 s while quotes flow"


def test_a_slow_drift_of_the_clocks_is_never_lag():
    stream = Stream()
    for minute in range(3000):
        assert stream.quote(after_s=60, lag_s=minute * 60 * 500e-6).status == "live"


@pytest.mark.parametrize(
    ("name", "most_stale"),
    [("binance_spot_nexousdt_20240724", 0.001), ("binance_spot_btcusdt_20240809", 0.0)],
)
def test_a_healthy_recorded_market_is_hardly_ever_stale(name, most_stale):
    instrument = f"binance:{name.split('_')[2][:-4]}/USDT"
    replay = Replay(
        parse_settings({}), [open_recording(data_file(f"ws/{name}.txt.gz"), instrument)]
    )
    [summary] = replay.run()
    assert summary.seconds_in["stale"] <= most_stale * sum(summary.seconds_in.values())
    assert replay.engine.markets[summary.last.name].feed.outliers == 0


def test_no_trade_of_a_real_pump_is_dropped():
    paths = sorted(data_file("trades/binance_spot_pumps").iterdir())
    for path in paths:
        stream = Stream()
        with gzip.open(path, "rt") as file:
            rows = [(int(row["timestamp"]), float(row["price"])) for row in csv.DictReader(file)]
        for time_ms, price in rows:
            stream.feed.take_trade(time_ms * 10**6, price, 1.0, BUY, 0)
        assert stream.feed.trades == len(rows), path.name
    assert len(paths) == 8


def test_a_wild_random_walk_loses_almost_no_tick():
    stream, rng = Stream(), np.random.default_rng(1)
    for price in 100 * np.exp(np.cumsum(0.01 * rng.standard_t(3, 3000))):
        stream.quote(price + 1)
    assert stream.feed.outliers <= 6


@pytest.mark.parametrize(("per_s", "within_s"), [(40, 2), (20, 3)])
@pytest.mark.parametrize("trouble", ["restart", "lost socket", "silence"])
def test_a_busy_stream_is_soon_stale_in_spite_of_earlier_trouble(trouble, per_s, within_s):
    def flow(seconds, after_s=0.0):
        start_ns = (engine.now_ns or T0) + round(after_s * SECOND)
        for step in range(1, per_s * seconds + 1):
            engine.quote(name, start_ns + step * SECOND // per_s, 99.0, 101.0, step, 1.0)

    name = "any:A/B"
    engine = Engine({"watch": [name]})
    flow(12)
    flow(1, after_s=1.3)  # a gap that is just allowed, and three times which is too long
    if trouble == "restart":
        checkpoint, engine = engine.checkpoint(name), Engine({"watch": [name]})
        engine.advance(checkpoint.saved_ns)
        engine.restore(checkpoint, checkpoint.saved_ns)
    elif trouble == "lost socket":
        engine.notice(engine.now_ns, FeedStatus(name, "down", "lost"))
    flow(3, after_s=6.0)
    engine.advance(engine.now_ns + within_s * SECOND)
    assert engine.signal(name).status == "stale"


@pytest.mark.parametrize(("lag_ms", "life_s"), [(0, 3.0), (1000, 2.0), (1500, 1.5)])
def test_a_quote_that_came_late_expires_sooner(lag_ms, life_s):
    name = "any:A/B"
    engine = Engine({"watch": [name], "instruments": {name: {"stale_after_s": 3}}})
    for step, late_ms in enumerate([0, 0, lag_ms]):
        now_ns = T0 + 2 * step * SECOND
        engine.sink().quote(0, now_ns, 99.0, 101.0, 1.0, 1.0, now_ns // 10**6 - late_ms)
    signal = engine.signal(name)
    assert (signal.status, signal.expires_ns - signal.ts_ns) == ("live", life_s * SECOND)


@pytest.mark.parametrize("proof", ["trade", "crossed quote"])
def test_a_thin_market_s_quote_is_not_believed_once_the_book_has_moved(stream, proof):
    stream.flow(50, after_s=20)
    assert stream.trade(100.01, after_s=5).status == stream.wait(5).status == "live"
    if proof == "trade":
        stream.trade(98.0)
    else:
        stream.engine.quote(A, stream.engine.now_ns, 98.02, 98.01)
    assert stream.wait(1.4).status == "live"
    assert stream.wait(0.2).reason == f"{A}: waiting for a fresh quote"
    assert stream.quote(98.0).status == stream.wait(20).status == "live"


def test_a_sweep_that_is_reported_after_its_quote_proves_nothing(stream):
    stream.flow(50, after_s=20)
    assert stream.trade(99.0, after_s=0.1).status == stream.wait(20).status == "live"


def test_after_a_pause_even_a_slow_feed_is_stale_before_its_backlog_is_read():
    stream = Stream()
    for _ in range(100):
        stream.quote(after_s=10.0)
    heard = []
    stream.engine.on_signal(heard.append)
    stream.engine.expect_backlog(stream.engine.now_ns + 4 * SECOND)
    assert "paused" in stream.wait(3.0).reason
    assert [signal.status for signal in heard] == ["stale"]
    assert stream.quote(after_s=0.5).status == "stale"
    assert stream.quote(after_s=1.0).status == "live"


def test_a_busy_stream_forgets_its_gaps_although_it_is_restarted_every_few_seconds():
    stream = Stream()
    for gap_s in [0.02] * 600 + [2.5, 3.5] + [0.02] * 10:
        stream.quote(after_s=gap_s)
    assert stream.feed.pace.allowed_ns > 4 * SECOND
    for _ in range(5):
        saved, at_s, stream = stream.engine.checkpoint(A), stream.t, Stream()
        stream.wait(at_s + 1.0)
        stream.engine.restore(saved, stream.engine.now_ns)
        for _ in range(150):
            stream.quote()
    assert stream.feed.pace.allowed_ns < 2 * SECOND
