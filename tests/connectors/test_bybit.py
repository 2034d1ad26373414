import json

import pytest

from tests.support import SECOND, RecordingSink
from tickstate.connectors.protocol import Listing
from tickstate.connectors.venues.bybit import MARKETS
from tickstate.ticks import SELL, Details, Rejected

NAME = "bybit:BTC/USDT"


@pytest.fixture
def session():
    [session] = MARKETS[0].sessions(RecordingSink())
    session.follow([Listing(Details(NAME), "BTCUSDT")], {NAME})
    session.open(0)
    return session


def receive(session, frame):
    session.receive(json.dumps(frame).encode(), 1)


def sent(session):
    requests = [json.loads(frame) for frame in session.outgoing]
    session.outgoing.clear()
    return requests


def book(kind, update_id, bids, asks=()):
    data = {"b": bids, "a": asks, "u": update_id}
    return {"topic": "orderbook.200.BTCUSDT", "type": kind, "ts": 5, "data": data}


def test_the_side_is_the_takers_and_block_trades_do_not_count(session):
    trade = {"T": 7, "S": "Sell", "v": "2", "p": "10.5", "i": "a", "BT": False}
    block = trade | {"BT": True, "i": "b"}
    receive(session, {"topic": "publicTrade.BTCUSDT", "data": [trade, block]})
    assert session.sink.trades == [(NAME, 10.5, 2.0, SELL, 7)]
    assert session.sink.notices == [Rejected(NAME, "not_a_market_trade")]


def test_a_gap_stops_quotes_until_the_next_snapshot(session):
    sent(session)
    receive(session, book("snapshot", 10, [["9", "1"], ["8", "2"]], [["11", "3"]]))
    receive(session, book("delta", 11, [["9", "0"]]))
    receive(session, book("delta", 13, [["10", "1"]]))
    receive(session, book("delta", 14, [["10", "2"]]))
    session.expire(SECOND)
    receive(session, book("snapshot", 1, [["7", "1"]], [["12", "1"]]))
    assert [quote[1:3] for quote in session.sink.quotes] == [(9, 11), (8, 11), (7, 12)]
    assert [request["op"] for request in sent(session)] == ["unsubscribe", "subscribe"]


def test_the_topics_of_a_refused_request_are_asked_for_in_halves(session):
    [request] = sent(session)
    receive(session, {"op": "subscribe", "success": False, "req_id": request["req_id"]})
    assert [r["args"] for r in sent(session)] == [request["args"][:1], request["args"][1:]]


def test_it_pings_every_20_s_answered_or_not(session):
    sent(session)
    session.expire(19 * SECOND)
    assert sent(session) == []
    session.expire(20 * SECOND)
    receive(session, {"op": "ping", "success": True, "ret_msg": "pong"})
    session.expire(40 * SECOND)
    session.expire(60 * SECOND)
    assert sent(session) == [{"op": "ping"}] * 3
