"""Books and funding from real captures, checked against the venue's own quotes."""

import gzip
import json
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.connectors.venue_support import json_lines, notices
from tests.support import SECOND, RecordingSink, data_file
from tickstate.connectors.book import OrderBook
from tickstate.connectors.protocol import Listing
from tickstate.connectors.venues import binance, bybit
from tickstate.connectors.venues.binance.depth import MOST_HELD_CHANGES
from tickstate.ticks import Depth, Details, Funding, Rejected

SPOT, PERP = binance.MARKETS
NAME = "binance:BTC/USDT"
BTC = [Listing(Details(NAME), "BTCUSDT")]


def top(depth):
    return (*depth.bids[0], *depth.asks[0])


def tops_agreeing(session, frames):
    """Where a change and a bookTicker have the same id, they must show the same top."""
    tickers, tops = {}, {}
    for now_ns, frame in frames:
        before = len(session.sink.notices)
        session.receive(frame, now_ns)
        message = json.loads(frame)
        stream, data = message.get("stream", ""), message.get("data")
        if "bookTicker" in stream:
            tickers[data["s"], data["u"]] = tuple(float(data[key]) for key in "bBaA")
        elif "depth" in stream and len(session.sink.notices) > before:
            tops[data["s"], data["u"]] = top(session.sink.notices[-1])
    both = tops.keys() & tickers.keys()
    assert {key: tops[key] for key in both} == {key: tickers[key] for key in both}
    assert all(depth.bids and depth.asks for depth in notices(session.sink, Depth))
    assert not notices(session.sink, Rejected)
    return len(both)


@pytest.mark.parametrize(("venue", "name"), [(SPOT, "spot"), (PERP, "usdm")])
def test_binance_books_agree_with_the_recorded_quotes(venue, name):
    with gzip.open(data_file(f"ws/binance_{name}_btcusdt_20240808.txt.gz")) as file:
        frames = [(int(line[:19]), line[20:]) for line in file if b"@trade" not in line]
    assert tops_agreeing(venue.recorded_session(BTC, RecordingSink()), frames) > 100


@pytest.mark.parametrize(
    ("venue", "name"), [(SPOT, "spot_multi_20211012"), (PERP, "usdm_multi_20210722")]
)
def test_rest_replies_in_a_capture_start_each_symbols_book(venue, name):
    listing, *entries = json_lines(f"binance_{name}")
    session = venue.recorded_session(venue.read_listings(listing["data"].encode()), RecordingSink())
    frames = [
        (round(e["ts"] * SECOND), session.frame_of_reply(e["url"], body) if "url" in e else body)
        for e in entries
        if (body := e.get("data", "").encode())
    ]
    assert tops_agreeing(session, frames) > 10
    assert len({depth.instrument for depth in notices(session.sink, Depth)}) == 4


def test_bybit_books_and_funding_from_a_capture():
    entries, venue = json_lines("bybit_v5_20260809"), bybit.MARKETS[1]
    listings = venue.read_listings(entries[0]["data"].encode())
    session, books = venue.recorded_session(listings, RecordingSink()), defaultdict(dict)
    for entry in (e for e in entries if e["t"] == "recv" and e["conn"] == "BYBIT.ws.2"):
        session.receive(entry["data"].encode(), round(entry["ts"] * SECOND))
        if "orderbook" in (message := json.loads(entry["data"])).get("topic", ""):
            data, depth = message["data"], session.sink.notices[-1]
            for key, levels in (("b", depth.bids), ("a", depth.asks)):
                side = books[data["s"], key]
                side |= {float(price): float(size) for price, size in data[key]}
                assert levels == sorted((x for x in side.items() if x[1]), reverse=key == "b")[:50]
    assert len(books) == 6
    name = "bybit:BTC/USDT:USDT"
    assert notices(session.sink, Funding, name)[0] == Funding(
        name, 1e-4, 1786320000 * SECOND, 28800
    )
    assert not notices(session.sink, Rejected)


def test_bybits_old_deltas_of_depth_1_give_sound_quotes():
    path = data_file("ws/bybit_linear_btcusdt_orderbook1_20241108.json.gz")
    frames = [f for f in json.loads(gzip.decompress(path.read_bytes())) if "topic" in f]
    session = bybit.MARKETS[1].recorded_session(BTC, RecordingSink())
    for frame in frames:
        session.receive(json.dumps(frame).encode(), 1)
    assert len(session.sink.quotes) == len(frames)
    assert all(0 < ask - bid < 50 for _, bid, ask, *_ in session.sink.quotes)


class Live:
    """A Binance session that has subscribed to one book."""

    def __init__(self, venue):
        self.sink = RecordingSink()
        self.session = venue.sessions(self.sink)[0]
        self.session.follow(BTC, {NAME})
        self.session.open(0)
        self.session.outgoing.clear()

    def change(self, first, last, previous=None, bids=(), at_s=0):
        data = {"U": first, "u": last, "b": bids, "a": []} | ({"pu": previous} if previous else {})
        frame = json.dumps({"stream": "btcusdt@depth@100ms", "data": data})
        self.session.receive(frame.encode(), at_s * SECOND)

    def snapshot(self, last, bids=((9, 1),)):
        body = json.dumps({"lastUpdateId": last, "bids": bids, "asks": [[2000, 1]]}).encode()
        self.session.receive(self.session.frame_of_reply("/depth?symbol=BTCUSDT", body), 0)

    def fetches(self):
        self.session.expire(SECOND)
        return self.session.fetches

    @property
    def bids(self):
        return [depth.bids for depth in notices(self.sink, Depth)]


def test_spot_drops_what_the_snapshot_has_and_withdraws_the_book_at_a_gap():
    live = Live(SPOT)
    live.change(1, 10, bids=[[8, 5]])
    live.change(11, 14, bids=[[7, 1]])
    assert live.fetches() == {"/api/v3/depth?symbol=BTCUSDT&limit=1000": 50}
    live.snapshot(12)
    live.change(16, 17)
    assert live.bids == [[(9, 1), (7, 1)], []]


def test_usdm_ids_may_jump_but_must_name_the_last():
    live = Live(PERP)
    live.change(10, 20, previous=5)
    assert live.fetches() == {"/fapi/v1/depth?symbol=BTCUSDT&limit=1000": 20}
    live.snapshot(15)
    live.change(90, 95, previous=20, bids=[[9, 2]])
    live.change(96, 97, previous=94)
    assert live.bids == [[(9, 1)], [(9, 2)], []]


def test_a_snapshot_that_stays_too_old_is_never_shown_and_the_buffer_is_capped():
    live = Live(SPOT)
    for update_id in range(100, 3100):
        live.change(update_id, update_id)
        if update_id % 500 == 0:
            live.snapshot(50)
    assert live.bids == []
    assert len(live.session._symbols["BTCUSDT"].book.held) == MOST_HELD_CHANGES
    live.snapshot(3000)
    assert live.bids == [[(9, 1)]]


@pytest.mark.parametrize("has_joined", [True, False])
def test_ids_that_fall_do_not_freeze_the_book(has_joined):
    live = Live(SPOT)
    live.change(500, 501)
    live.snapshot(500 if has_joined else 10**9)
    live.change(5, 5, at_s=4)
    live.snapshot(5, bids=[[8, 1]])
    assert live.bids == [[(9, 1)], [], [(8, 1)]]


def test_a_snapshot_that_was_cut_off_is_renewed_when_the_price_nears_its_edge():
    live = Live(SPOT)
    live.change(1, 1)
    live.snapshot(1, bids=[[price, 1] for price in range(1000, 900, -1)])
    live.change(2, 2)
    assert not live.fetches()
    live.change(3, 3, bids=[[500, 1], *([price, 0] for price in range(1000, 902, -1))])
    assert live.bids[-1] == [(902, 1), (901, 1), (500, 1)]
    assert live.fetches()


@pytest.mark.parametrize("level", [["NaN", 1], [8, "NaN"], [0, 1], [8, -1], ["inf", 1], [3000, 1]])
def test_a_bad_or_crossing_level_withdraws_the_book(level):
    live = Live(SPOT)
    live.change(1, 1)
    live.snapshot(1)
    live.change(2, 2, bids=[level])
    assert live.bids == [[(9, 1)], []]


def test_binances_funding_interval_comes_from_rest():
    sink = RecordingSink()
    session = PERP.sessions(sink)[1]
    session.follow(BTC, ())
    mark = b'{"stream":"btcusdt@markPrice","data":{"r":"-0.0003","T":1786320000000}}'
    session.receive(mark, 1)
    rules = b'[{"symbol":"BTCUSDT","fundingIntervalHours":4}]'
    session.receive(session.frame_of_reply("/fapi/v1/fundingInfo", rules), 2)
    session.receive(mark, 3)
    assert sink.notices == [Funding(NAME, -3e-4, 1786320000 * SECOND, s) for s in (28800, 14400)]


@given(st.lists(st.tuples(st.integers(1, 30).map(float), st.integers(0, 2).map(float))))
def test_a_book_is_its_latest_sizes_in_order(changes):
    book = OrderBook(NAME, RecordingSink())
    book.apply(changes, changes)
    assert book.asks.levels == sorted(level for level in dict(changes).items() if level[1])
    assert book.bids.levels == book.asks.levels[::-1]
