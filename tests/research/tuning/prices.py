"""Recordings for the tuner's tests."""

import numpy as np
import polars as pl

from tickstate.connectors.files import open_recording

NAME = "x:A"
RANGES = {"fast_bars": (2, 20), "slow_bars": (21, 120)}


def settings(**table):
    strategy = {"kind": "trend", "instrument": NAME} | table
    return {"strategies": {"t": strategy}, "instruments": {NAME: {"taker_fee_bps": 2}}}


def swinging(days=1200, seed=0, strength=0.004):
    """Daily closes whose drift turns every 40 days: too quick for the default averages."""
    drift = strength * np.sign(np.sin(np.arange(days) * np.pi / 40))
    return 100 * np.exp((drift + np.random.default_rng(seed).normal(0, 0.01, days)).cumsum())


def daily(path, closes, name=NAME):
    dates = np.datetime64("2000-01-01") + np.arange(len(closes))
    pl.DataFrame({"date": dates, "close": closes}).write_csv(path)
    return open_recording(path, name)


def quotes(path, mids, name=NAME, half_spread=0.01):
    times = 1_700_000_000_500 + 1000 * np.arange(len(mids))
    book = {"timestamp": times, "bid": mids - half_spread, "ask": mids + half_spread}
    pl.DataFrame(book).write_csv(path)
    return open_recording(path, name)
