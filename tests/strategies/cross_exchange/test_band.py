"""The band is crossed as often as asked. `pytest -s` prints each ratio."""

import itertools

import pytest

from tests.strategies.cross_exchange.recorded import (
    QUOTES_1S,
    crossed_share,
    engine_for,
    merged,
    minute_closes,
    quotes_1s,
)
from tests.support import SECOND, data_file, feed_engine
from tickstate.connectors.files import open_recording
from tickstate.research.replay import Replay
from tickstate.simulator.demo import STRATEGIES, demo_market


def assert_calibrated(share, probability, least=0.7, most=1.4):
    print(f"crossed {share / probability:.2f} times as often as {probability}")
    assert least <= share / probability <= most


def is_crossed(values):
    return not values["lower_bps"] <= values["spread_bps"] <= values["upper_bps"]


@pytest.mark.parametrize("probability", [0.01, 0.001])
@pytest.mark.parametrize("legs", list(itertools.combinations(QUOTES_1S, 2)), ids="-".join)
def test_one_second_quotes_of_three_venues(legs, probability):
    engine = engine_for(legs, tail_probability=probability)
    batch = merged(engine, {leg: quotes_1s(leg) for leg in legs})
    share, live = crossed_share(engine, batch, SECOND)
    assert_calibrated(share, probability)
    assert live > 0.95


@pytest.mark.parametrize("probability", [0.01, 0.001])
def test_minute_bars_until_the_depeg_halts_them(probability):
    tapes = {
        "bybit:BTC/USDC": minute_closes(
            "crossvenue/minute_bybit_spot_BTCUSDC_202303.parquet", "dt"
        ),
        "binanceus:BTC/USDC": minute_closes(
            "crossvenue/minute_binanceus_BTCUSDC_202303.parquet", "timestamp"
        ),
    }
    engine = engine_for(tapes, tail_probability=probability)
    share, live = crossed_share(engine, merged(engine, tapes), 60 * SECOND)
    assert_calibrated(share, probability, most=1.4 if probability == 0.01 else 2.0)
    # USDC lost its peg on the eleventh of these 21 days.
    assert 9.5 < 21 * live < 11
    assert "stopped reverting" in engine.signal("x").reason
    assert engine.signal("x").values["unknown_costs"] == "crossing, slippage"


def test_every_message_of_binance_spot_and_perpetual():
    files = {
        "binance:BTC/USDT:USDT": "ws/binance_usdm_btcusdt_20240808.txt.gz",
        "binance:BTC/USDT": "ws/binance_spot_btcusdt_20240808.txt.gz",
    }
    recordings = [open_recording(data_file(name), leg) for leg, name in files.items()]
    signals = []
    replay = Replay(engine_for(files, tail_probability=0.01).settings, recordings)
    replay.run(0.05, lambda engine: signals.append(engine.signal("x")))
    crossed = [is_crossed(signal.values) for signal in signals if signal.status == "live"]
    assert len(crossed) > 0.9 * len(signals)
    # Under six minutes hold only a few excursions.
    assert_calibrated(sum(crossed) / len(crossed), 0.01, 0.5, 2.0)
    assert signals[-1].values["triggers"] == 0


def test_the_simulator():
    engine = engine_for(STRATEGIES["btc"]["legs"], tail_probability=0.01)
    market = demo_market()
    market.products = market.products[:2]
    signals = (engine.signal("x") for _ in feed_engine(engine, market, 1200))
    crossed = [is_crossed(signal.values) for signal in signals if signal.status == "live"]
    assert_calibrated(sum(crossed) / len(crossed), 0.01)
