"""No frame may raise out of a session, or put an impossible number in a notice."""

import copy
import json
import math
import random

import pytest

from tests.connectors.venue_support import FOUR, busy_market, notices
from tests.support import SECOND, T0, RecordingSink
from tickstate.connectors.protocol import Listing, VenueError
from tickstate.connectors.venues import find_venue
from tickstate.simulator.market import Quote
from tickstate.simulator.server import Simulator
from tickstate.ticks import Depth, Details, Funding, Instrument, Rejected

ODD = [None, True, 0, -1, 2**63, 10**400, 1e308, "NaN", "-inf", "", "1e999", "é@.", "9" * 5000]
ODD += [[], {}, [[]], [["1"]], [["NaN", "1"]], {"a": 1}, "snapshot", 1.5, "\ud800"]
OTHERS = [
    {"result": None, "id": 1},
    {"error": {"code": 2, "msg": "no"}, "id": 1},
    {"op": "subscribe", "success": False, "req_id": "1", "ret_msg": "no"},
    {"stream": "!fundingInfo", "data": [{"symbol": "BTCUSDT", "fundingIntervalHours": 4}]},
    {"stream": "btcusdt@snapshot", "data": {"lastUpdateId": 3003, "bids": [[1, 1]], "asks": []}},
    {"lastUpdateId": 10010, "bids": [["1", "1"]], "asks": []},
    {"stream": "btcusdt@trade", "data": {"t": 1, "p": "1", "q": "2", "T": 7, "m": True}},
    {"stream": "btcusdt@aggTrade", "data": {"a": 1, "p": "1", "q": "2", "T": 7, "m": True}},
    {"topic": "publicTrade.BTCUSDT", "data": [{"T": 7, "S": "Buy", "v": "2", "p": "1"}]},
    {"topic": "orderbook.50.BTCUSDT", "type": "snapshot", "data": {"b": [], "a": [], "u": 1002}},
]


def mutated(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(ODD)
    value = copy.copy(value)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.15:
        del value[key]
    else:
        value[key] = mutated(value[key], rng)
    return value


def session_of(name):
    listings = [Listing(Details(name), "BTCUSDT")]
    return find_venue(Instrument.parse(name)).recorded_session(listings, RecordingSink())


@pytest.mark.parametrize("name", FOUR)
def test_damaged_frames(name):
    [product], rng, session = busy_market([name]).products, random.Random(1), session_of(name)
    venue, quote = Simulator([product]).venues[product.venue], Quote(product, 0.3, 0.4, 1, 1)
    venue.book(product).move(quote)
    change = venue.depth_frame(product)
    for side in "ab":
        del change["data"][side][2:]
    seeds = [venue.quote_frame(quote), change, venue.funding_frame(product), *OTHERS]
    for count in range(12_000):
        seed = rng.choice(seeds)
        frame = json.dumps(mutated(seed, rng) if count % 4 else seed).encode()
        if count % 10 == 1:
            at = rng.randrange(len(frame))
            frame = frame[:at] + rng.choice([b"", b"\xff", b"[" * 5000]) + frame[at + 1 :]
        session.position(frame)
        try:
            session.receive(frame, T0 + count * SECOND)
        except VenueError:
            assert b'"error"' in frame
    sink = session.sink
    assert all(0 <= tick[-1] * 10**6 < 2**63 for tick in sink.quotes + sink.trades)
    assert all(notices(sink, kind) for kind in (Depth, Funding, Rejected))
    for depth in notices(sink, Depth):
        assert all(0 < number < math.inf for level in depth.bids + depth.asks for number in level)
    for funding in notices(sink, Funding):
        assert abs(funding.rate) < 1
        assert 0 < funding.next_ns < 2**63
        assert 0 < funding.interval_s < math.inf


@pytest.mark.parametrize("name", FOUR[::2])
def test_a_frame_is_blamed_only_on_the_instrument_that_it_names(name):
    session = session_of(name)
    for frame in (
        b"<html>",
        b"[]",
        b'{"stream":"ethusdt@bookTicker","data":{',
        b'{"data":{"b":1}}',
    ):
        session.receive(frame, 1)
    assert (session.sink.notices, session.unreadable) == ([], 3)
    session.receive(b'{"stream":"btcusdt@bookTicker","data":{"b":', 1)
    session.receive(b'{"topic":"orderbook.1.BTCUSDT","data":{"b":', 1)
    assert session.sink.notices == [Rejected(name, "malformed")]
