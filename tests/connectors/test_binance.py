import gzip
import json

import pytest

from tests.support import RecordingSink, data_file
from tickstate.connectors.protocol import Listing, VenueError
from tickstate.connectors.venues.binance import MARKETS
from tickstate.ticks import BUY, SELL, Details, Rejected

SPOT, PERP = MARKETS
NAME = "binance:BTC/USDT"


def heard(*frames):
    sink = RecordingSink()
    session = SPOT.recorded_session([Listing(Details(NAME), "BTCUSDT")], sink)
    for frame in frames:
        session.receive(json.dumps(frame).encode(), 1)
    return sink


def trade(trade_id, **fields):
    data = {"t": trade_id, "p": "10.5", "q": "2", "T": 7, "m": True} | fields
    return {"stream": "btcusdt@trade", "data": data}


def test_capital_letters_are_sizes():
    data = {"u": 1, "b": "1.5", "B": "3", "a": "2.5", "A": "4"}
    sink = heard({"stream": "btcusdt@bookTicker", "data": data})
    assert sink.quotes == [(NAME, 1.5, 2.5, 3.0, 4.0, 0)]


def test_a_maker_buyer_means_that_the_seller_was_the_aggressor():
    sink = heard(trade(1), trade(2, m=False))
    assert sink.trades == [(NAME, 10.5, 2.0, SELL, 7), (NAME, 10.5, 2.0, BUY, 7)]


def test_only_ordinary_trades_count():
    sink = heard(trade(1, X="INSURANCE_FUND"), trade(2, p="x"), {"e": "somethingNew"})
    assert sink.trades == []
    assert sink.notices == [Rejected(NAME, "not_a_market_trade"), Rejected(NAME, "malformed")]


@pytest.mark.parametrize("frame", [{"code": 2, "msg": "no"}, {"error": {"code": 4}, "id": 1}])
def test_an_error_ends_the_connection(frame):
    with pytest.raises(VenueError, match="refused"):
        heard(frame)


def test_steps_come_from_the_filters_of_a_real_list():
    body = gzip.decompress(data_file("ws/binance_usdm_exchangeinfo_20250807.json.gz").read_bytes())
    assert PERP.read_listings(body)[0].details == Details(f"{NAME}:USDT", 0.1, 0.001, 0.001, 100)
