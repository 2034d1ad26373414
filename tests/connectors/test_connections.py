"""The connectors over real sockets, without an engine."""

import asyncio
import email.utils
import time
from collections import Counter

import pytest
from aiohttp import web

from tests.connectors.venue_support import (
    FOUR,
    busy_market,
    connected,
    measured,
    notices,
    reasons,
    wanting_books,
)
from tests.support import RecordingSink, playing, until
from tickstate.connectors.network import retry_after_s
from tickstate.connectors.pacing import Ban, Gate
from tickstate.connectors.protocol import Listing, http_refusal
from tickstate.connectors.venues.binance import MARKETS
from tickstate.connectors.venues.binance.session import BinanceSession
from tickstate.errors import SettingsError
from tickstate.settings import parse_settings
from tickstate.simulator.market import Product, Quote, Trade
from tickstate.simulator.server import Simulator
from tickstate.simulator.venue import Refusal
from tickstate.ticks import Depth, Details, Funding

SPOT, PERP, BYBIT_SPOT, BYBIT_PERP = FOUR


def is_subscribed(venue, product, kinds=("quotes", "trades")):
    return all(venue.subscribers(*venue.stream_of(product, kind)) for kind in kinds)


async def count_up(venue, product, is_done):
    """Publish quotes and trades whose sizes are 1, 2, 3 and so on; give the last."""
    count = 0
    while not is_done():
        count += 1
        await venue.publish(Quote(product, 100.0, 100.1, count, 1))
        await venue.publish(Trade(product, 100.0, count, True))
        await asyncio.sleep(0.003)
    return count


async def assert_each_came_once(sink, name, count):
    await until(lambda: (name, 100.0, count) in (trade[:3] for trade in sink.trades))
    await until(lambda: (name, 100.0, 100.1, count) in (quote[:4] for quote in sink.quotes))
    assert [quote[3] for quote in sink.quotes if quote[0] == name] == list(range(1, count + 1))
    assert [trade[2] for trade in sink.trades if trade[0] == name] == list(range(1, count + 1))


async def test_books_come_only_where_wanted_and_funding_for_perpetuals():
    market = busy_market(FOUR, funding_rate=-2e-4, funding_interval_h=4, quotes_per_s=20)
    table = {"watch": FOUR, "strategies": wanting_books([SPOT, BYBIT_PERP])}
    async with (
        playing(market) as simulator,
        connected(venues=simulator.venue_settings(), **table) as (_, sink),
    ):
        await until(lambda: len(notices(sink, Funding, PERP)) > 2 and notices(sink, Depth, SPOT))
    assert {depth.instrument for depth in notices(sink, Depth)} == {SPOT, BYBIT_PERP}
    latest = {f.instrument: (f.rate, f.interval_s) for f in notices(sink, Funding)}
    assert latest == dict.fromkeys([PERP, BYBIT_PERP], (-2e-4, 4 * 3600))


@pytest.mark.parametrize(("name", "is_announced"), [(SPOT, True), (PERP, False)])
async def test_a_planned_cut_loses_and_repeats_nothing_live_or_replayed(
    monkeypatch, name, is_announced
):
    if not is_announced:
        monkeypatch.setattr(BinanceSession, "lifetime_s", 0.7)
    products, tapped = busy_market([name, BYBIT_SPOT]).products, []
    table = {"strategies": wanting_books([name, BYBIT_SPOT])}
    async with (
        Simulator(products).serving() as simulator,
        connected(lambda *f: tapped.append(f), venues=simulator.venue_settings(), **table) as (
            connectors,
            sink,
        ),
    ):
        venue, product = simulator.binance, products[0]
        await until(lambda: is_subscribed(venue, product))
        first = set(venue.connections)
        for connection in first if is_announced else ():
            await venue.announce_shutdown(connection)

        def is_done():
            is_replaced = not first.intersection(venue.connections)
            return is_replaced and len(notices(sink, Depth, name)) > 200

        await assert_each_came_once(sink, name, await count_up(venue, product, is_done))
        assert (measured(connectors, "reconnects"), venue.offences) == (0, [])
    assert all(depth.bids for depth in notices(sink, Depth, name))
    listings = [Listing(Details(name), "BTCUSDT")]
    replay = MARKETS[name == PERP].recorded_session(listings, RecordingSink())
    for _, now_ns, frame in tapped:
        replay.receive(frame, now_ns)
    assert replay.sink.quotes == [quote for quote in sink.quotes if quote[0] == name]
    assert replay.sink.trades == sink.trades
    assert notices(replay.sink, Depth) == notices(sink, Depth, name)


@pytest.mark.parametrize("venue_name", ["binance", "bybit"])
async def test_600_symbols_run_although_one_is_refused(venue_name):
    products = [Product(f"{venue_name}:C{i}/USDT", "BTC", 0.1) for i in range(600)]
    async with Simulator(products).serving() as simulator:
        venue, names = simulator.venues[venue_name], [p.instrument for p in products]
        venue.refused.add(products[7].native)
        async with connected(venues=simulator.venue_settings(), watch=names) as (_, sink):
            await until(lambda: sum(len(c.streams) for c in venue.connections) == 2 * 599)
            for product in products:
                await venue.publish(Quote(product, 1.0, 1.1, 1, 1))
            await until(lambda: {quote[0] for quote in sink.quotes} == {*names} - {names[7]})
            await until(lambda: "the venue refused" in reasons(sink, names[7]))
            assert 1 < len(venue.connections) <= 10
    assert venue.offences == []


@pytest.mark.parametrize("venue_name", ["binance", "bybit"])
async def test_instruments_come_and_go_while_the_others_miss_no_tick(venue_name):
    kept, gone, new = names = [f"{venue_name}:{coin}/USDT" for coin in ("BTC", "ETH", "SOL")]
    products = busy_market(names).products
    async with Simulator(products).serving() as simulator:
        venue, venues = simulator.venues[venue_name], simulator.venue_settings()
        async with connected(venues=venues, watch=[kept, gone]) as (connectors, sink):
            await until(lambda: is_subscribed(venue, products[1]))
            sockets = list(venue.connections)
            with pytest.raises(SettingsError, match="nowhere"):
                connectors.update(parse_settings({"watch": ["pool:nowhere"]}))
            table = {"venues": venues, "strategies": wanting_books([kept, new])}
            connectors.update(parse_settings(table))

            def is_done():
                return is_subscribed(venue, products[2]) and notices(sink, Depth, kept)

            await assert_each_came_once(sink, kept, await count_up(venue, products[0], is_done))
            assert venue.connections == sockets
            assert not is_subscribed(venue, products[1], ["quotes"])
            connectors.update(parse_settings({}))
            await until(lambda: not venue.connections)


async def test_on_a_quiet_market_only_a_socket_that_ignores_pings_is_replaced():
    async with Simulator(busy_market([SPOT, BYBIT_SPOT]).products).serving() as simulator:
        table = {"venues": simulator.venue_settings(), "watch": [SPOT, BYBIT_SPOT]}
        async with connected(**table) as (connectors, sink):
            await until(lambda: is_subscribed(simulator.binance, simulator.binance.products[0]))
            await simulator.inject("half_open", SPOT)
            await until(lambda: "does not answer pings" in reasons(sink, SPOT))
            assert measured(connectors, "reconnects") == 1


async def test_a_quiet_server_that_never_answers_a_ping_is_kept(monkeypatch):
    monkeypatch.setattr(BinanceSession, "ping_after_s", 0.1)
    monkeypatch.setattr(BinanceSession, "pong_within_s", 0.1)
    monkeypatch.setattr(web.WebSocketResponse, "pong", lambda *_: asyncio.sleep(0))
    async with (
        Simulator(busy_market([SPOT]).products).serving() as simulator,
        connected(venues=simulator.venue_settings(), watch=[SPOT]) as (connectors, _),
    ):
        await until(lambda: simulator.binance.connections)
        await asyncio.sleep(2)
        assert measured(connectors, "reconnects") == 0


async def test_a_socket_that_dies_at_its_notice_hands_over_to_the_one_being_dialled():
    products = busy_market([SPOT]).products
    async with Simulator(products).serving() as simulator:
        venue, table = simulator.binance, {"venues": simulator.venue_settings(), "watch": [SPOT]}
        async with connected(**table) as (connectors, sink):
            await until(lambda: is_subscribed(venue, products[0]))
            await asyncio.sleep(0.7)
            [old] = venue.connections
            await venue.announce_shutdown(old)
            await simulator.inject("reset", SPOT)
            await until(lambda: reasons(sink, SPOT) and is_subscribed(venue, products[0]))
            await assert_each_came_once(
                sink, SPOT, await count_up(venue, products[0], lambda: len(sink.trades) > 100)
            )
            assert measured(connectors, "reconnects") == 1


@pytest.mark.parametrize(("status", "is_kept"), [(418, True), (429, True), (451, False)])
async def test_a_ban_for_too_many_requests_outlasts_a_restart(tmp_path, status, is_kept):
    async with Simulator(busy_market([SPOT]).products).serving() as simulator:
        venue = simulator.binance
        venue.refusal = Refusal(status, time.monotonic() + 1000)
        table = {"venues": simulator.venue_settings(), "watch": [SPOT], "state_dir": str(tmp_path)}
        for _ in range(3):
            async with connected(**table) as (connectors, sink):
                await until(lambda: f"HTTP {status}" in reasons(sink, SPOT))
                assert 800 < measured(connectors, "ban_left_seconds") <= 1001
        assert len(venue.requests) == (1 if is_kept else 3)


def test_a_saved_ban_runs_on_and_no_clock_or_damage_prolongs_it(tmp_path, monkeypatch):
    path, now = tmp_path / "ban.json", time.time()
    Ban(path).impose(http_refusal(418, 100))
    for later_s, left_s in [(30, 70), (101, 0), (-3600, 100)]:
        monkeypatch.setattr(time, "time", lambda later_s=later_s: now + later_s)
        assert Ban(path).left_s == pytest.approx(left_s, abs=0.9)
    path.write_bytes(path.read_bytes()[:20])
    assert Ban(path).left_s == 0


async def test_a_mistyped_symbol_is_asked_for_alone():
    async with playing(busy_market([SPOT], quotes_per_s=5)) as simulator:
        async with connected(venues=simulator.venue_settings(), watch=[SPOT, "binance:BTX/USDT"]):
            await until(lambda: any("BTXUSDT" in path for path in simulator.binance.requests))
        asked = Counter("symbol=" in p for p in simulator.binance.requests if "exchangeInfo" in p)
        assert asked[False] == 1


async def test_a_refusal_on_rest_keeps_the_sockets_away_too():
    async with playing(busy_market([SPOT, BYBIT_SPOT], quotes_per_s=20)) as simulator:
        venue, table = simulator.binance, {"strategies": wanting_books([SPOT, BYBIT_SPOT])}
        async with connected(venues=simulator.venue_settings(), **table) as (connectors, sink):
            await until(lambda: venue.connections)
            venue.refusal = Refusal(429, time.monotonic() + 1000)
            await simulator.inject("sequence_gap", SPOT)
            await until(lambda: measured(connectors, "ban_left_seconds") > 900)
            asked = len(venue.requests)
            await simulator.inject("reset", SPOT)
            await until(lambda: "HTTP 429" in reasons(sink, SPOT))
            assert len(venue.requests) == asked


async def test_a_gate_passes_half_at_once_and_spreads_the_rest():
    started, gate = time.monotonic(), Gate(20, 0.4)
    for _ in range(10):
        await gate.wait(2)
    assert time.monotonic() - started >= 0.39


def test_retry_after_in_every_spelling():
    headers = "7", None, "soon", "-1", "nan", "9" * 400
    assert list(map(retry_after_s, headers)) == [7, 0, 0, 0, 0, 3 * 86_400]
    assert 900 < retry_after_s(email.utils.formatdate(time.time() + 1000, usegmt=True)) <= 1000
