"""Recorded and simulated tapes, played through the `market` signal with default settings."""

from datetime import datetime

import numpy as np
import polars as pl
from scipy.signal import lfilter

from tests.support import SECOND, T0, data_file
from tickstate import Engine
from tickstate.ticks import KIND, QUOTE, TIME_NS, TRADE, TickBatch

NAME = "venue:COIN/USD"
VENUES = ["binance_usdm_BTCUSDT", "hyperliquid_BTCUSDC", "kraken_futures_BTCUSD"]
PUMPS = [
    "ADX_2020-07-07_16.00",
    "DUSK_2020-10-30_16.00",
    "GNT_2020-04-10_16.00",
    "NAV_2020-02-20_16.00",
    "NEBL_2020-06-14_16.00",
    "NXS_2020-11-06_20.00",
    "OAX_2020-10-18_18.00",
    "QLC_2020-09-06_16.00",
]


def new_engine():
    return Engine({"watch": [NAME]}, repeats=False)


def batch(kind, times_ns, *columns):
    keys, numbers = np.zeros((len(times_ns), 4), np.int64), np.zeros((len(times_ns), 4))
    keys[:, TIME_NS], keys[:, KIND] = times_ns, kind
    for i, column in enumerate(columns):
        numbers[:, i] = column
    return TickBatch(keys, numbers)


def trades(times_s, sides, sizes=1.0):
    return batch(TRADE, T0 + np.round(times_s * SECOND).astype(np.int64), 100.0, sizes, sides)


def final_values(ticks):
    engine = new_engine()
    engine.play(ticks)
    return engine.signal(NAME).values


def sample(ticks, times_ns, read):
    """`read(market)` at each of the times, having seen only the ticks up to it."""
    engine, start, readings = new_engine(), 0, []
    stops = np.ascontiguousarray(ticks.keys[:, TIME_NS]).searchsorted(times_ns, "right")
    for now_ns, stop in zip(times_ns.tolist(), stops.tolist(), strict=True):
        engine.play(ticks, start, stop)
        engine.advance(now_ns)
        readings.append(read(engine.markets[NAME]))
        start = stop
    return np.array(readings)


def second_quotes(venue):
    table = pl.read_csv(
        data_file(f"crossvenue/quotes_1s_{venue}_20260101.csv.gz"), try_parse_dates=True
    )
    columns = table["bid_price", "ask_price", "bid_amount", "ask_amount"]
    return batch(QUOTE, table["timestamp"].dt.epoch("ns"), *columns)


def variance_forecasts(ticks, every_s=10):
    """Squared 60 s returns, and forecasts of them by name: the signal's and four simple ones."""
    seconds = (ticks.keys[:, TIME_NS] - ticks.keys[0, TIME_NS]) // SECOND
    rows = seconds.searchsorted(np.arange(seconds[-1] + 1), "right") - 1
    log_mid = np.log(ticks.numbers[rows, :2].mean(axis=1))
    squares, ones = np.diff(log_mid, prepend=log_mid[0]) ** 2, np.ones(len(log_mid))
    at = np.arange(600, len(log_mid) - 60, every_s)
    sigma = sample(ticks, ticks.keys[0, TIME_NS] + at * SECOND, lambda m: m.volatility.sigma)
    per_second = {"market": sigma**2, "window 200": lfilter(np.ones(200) / 200, 1, squares)[at]}
    for half_life_s in (30, 300, 3000):
        decay = [1, -(0.5 ** (1 / half_life_s))]
        mean = lfilter([1], decay, squares) / lfilter([1], decay, ones)
        per_second[f"half-life {half_life_s}"] = mean[at]
    forecasts = {name: np.maximum(60 * value, 1e-12) for name, value in per_second.items()}
    return (log_mid[at + 60] - log_mid[at]) ** 2, forecasts


def qlike(squares, forecast):
    """In squared basis points; lower is better."""
    return np.mean(squares / forecast + np.log(forecast * 1e8))


def pump(name):
    """A tape, and the time of its pump."""
    table = pl.read_csv(data_file(f"trades/binance_spot_pumps/{name}.csv.gz"))
    sides = np.where(table["side"] == "buy", 1, -1)
    ticks = batch(TRADE, table["timestamp"] * 10**6, table["price"], table["amount"], sides)
    start = datetime.strptime(name.partition("_")[2] + "Z", "%Y-%m-%d_%H.%M%z")
    return ticks, int(start.timestamp()) * SECOND


def toxicity_by_sampling(ticks, until_ns):
    """Times and readings, for each way in which a user might collect them."""
    times_ns = ticks.keys[:, TIME_NS]
    times_ns, engine, readings, sent = times_ns[times_ns <= until_ns], new_engine(), [], []
    engine.on_signal(lambda signal: sent.append((engine.now_ns, signal.values["toxicity"])))
    for row in range(len(times_ns)):
        engine.play(ticks, row, row + 1)
        readings.append(engine.markets[NAME].toxicity)
    readings, is_last = np.array(readings), np.append(np.diff(times_ns) > 0, True)
    minutes_ns = np.arange(times_ns[0], until_ns, 60 * SECOND)
    return {
        "trade": (times_ns, readings),
        "timestamp": (times_ns[is_last], readings[is_last]),
        "signal": tuple(np.array(sent, float).T),
        "minute": (minutes_ns, sample(ticks, minutes_ns, lambda market: market.toxicity)),
    }


def _spells(rng, pin, alpha, epsilon, buckets):
    mu = 2 * epsilon * pin / (1 - pin) / alpha
    activity = rng.gamma(epsilon / 29, 29 / epsilon, buckets)
    news = rng.choice([0, 1, -1], buckets, p=[1 - alpha, alpha / 2, alpha / 2])
    return mu, activity, news


def informed_share(rng, pin, alpha, epsilon, buckets=250):
    """What one who knew each bucket's news and activity would say of `dispersed_flow`."""
    mu, activity, news = _spells(rng, pin, alpha, epsilon, buckets)
    informed = mu * activity @ abs(news)
    return informed / (informed + 2 * epsilon * activity.sum())


def dispersed_flow(rng, pin, alpha, epsilon, bucket_s=60.0, buckets=250):
    """The PIN model, with one gamma factor a bucket that makes counts 30 times overdispersed."""
    mu, activity, news = _spells(rng, pin, alpha, epsilon, buckets)
    counts = [rng.poisson(activity * (epsilon + mu * (news == side))) for side in (1, -1)]
    times = np.concatenate([np.repeat(np.arange(buckets), count) for count in counts])
    times = bucket_s * (times + rng.random(len(times)))
    order = times.argsort()
    return trades(times[order], np.repeat([1, -1], [count.sum() for count in counts])[order])
