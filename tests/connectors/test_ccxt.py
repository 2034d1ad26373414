"""The ccxt.pro connector on real OKX and Coinbase captures, served over loopback."""

import asyncio
import json
import re
import sys
from types import SimpleNamespace

import pytest

from tests.connectors.recorded_venue import recorded
from tests.connectors.venue_support import connected, measured, notices, reasons, wanting_books
from tests.support import RecordingSink, until
from tickstate.connectors.ccxt_pro import CcxtConnector, exchange_class
from tickstate.connectors.ccxt_ticks import Watcher
from tickstate.connectors.protocol import Listing
from tickstate.daemon import Daemon
from tickstate.engine import Engine
from tickstate.errors import SettingsError
from tickstate.settings import parse_settings
from tickstate.ticks import BUY, SELL, Depth, Details, Funding

OKX_SPOT, OKX_SWAP = "okx:BTC/USDT", "okx:UNI/USD:UNI"
COINBASE = ["coinbase:BTC/USD", "coinbase:ETH/USD"]


def okx_data(frames, channel, name):
    messages = (
        m for m in map(json.loads, frames) if m["arg"] == {"channel": channel, "instId": name}
    )
    return [row for message in messages for row in message.get("data", ())]


async def test_okx_gives_books_trades_funding_and_rules_in_coins():
    table = {"strategies": wanting_books([OKX_SPOT, OKX_SWAP]), "watch": ["okx:BTX/USDT"]}
    async with (
        recorded("okx_20220513") as (venue, venues),
        connected(venues=venues, **table) as (_, sink),
    ):
        await until(lambda: len(venue.subscriptions) == 5)
        await venue.play(venue.frames[:30])
        await until(lambda: sink.quotes and len(sink.notices) > 8)
        await venue.play(venue.frames[30:])
        rate = {"instId": "UNI-USD-SWAP", "instType": "SWAP", "fundingRate": "0.0002"}
        rate |= {"fundingTime": "1652486400000", "nextFundingTime": "1652515200000"}
        await venue.play([json.dumps({"arg": {"channel": "funding-rate"}, "data": [rate]})])
        [funding] = await until(lambda: notices(sink, Funding))
    assert funding == Funding(OKX_SWAP, 2e-4, 1652486400 * 10**9, 28_800)
    assert notices(sink, Details, OKX_SPOT) == [Details(OKX_SPOT, 0.1, 1e-8, 1e-5)]
    assert "did you mean BTC/USDT" in reasons(sink)

    true = okx_data(venue.frames[30:], "trades", "BTC-USDT")
    true = [(float(t["px"]), float(t["sz"]), BUY if t["side"] == "buy" else SELL) for t in true]
    assert [t[1:4] for t in sink.trades if t[0] == OKX_SPOT][-len(true) :] == true

    # An inverse contract of UNI is 10 dollars.
    for name, native, coins in (
        (OKX_SPOT, "BTC-USDT", lambda price, size: size),
        (OKX_SWAP, "UNI-USD-SWAP", lambda price, size: size * 10 / price),
    ):
        rows = okx_data(venue.frames, "books", native)
        asks = {float(level[0]): float(level[1]) for row in rows for level in row["asks"]}
        best = sorted((price, coins(price, size)) for price, size in asks.items() if size)[:50]
        assert notices(sink, Depth, name)[-1].asks == best
        assert [quote[2:5:2] for quote in sink.quotes if quote[0] == name][-1] == best[0]


async def test_coinbase_buyers_pay_the_ask_and_past_trades_are_left_out():
    async with (
        recorded("coinbase_advanced_20260809") as (venue, venues),
        connected(venues=venues, watch=COINBASE) as (_, sink),
    ):
        await until(lambda: len(venue.subscriptions) == 4)
        sides, take_trade = [], sink.trade

        def note_side(name, now_ns, price, size, side, venue_ms):
            take_trade(name, now_ns, price, size, side, venue_ms)
            if quote := next((q for q in reversed(sink.quotes) if q[0] == name), None):
                sides.append(side == (BUY if 2 * price > quote[1] + quote[2] else SELL))

        sink.trade = note_side
        await venue.play(venue.frames)
        await until(lambda: len(sides) > 50)
    assert sum(sides) > 0.8 * len(sides)
    # The capture begins at 21:05:48.
    assert min(trade[-1] for trade in sink.trades) > 1786309547_000
    assert {quote[0] for quote in sink.quotes} == set(COINBASE)
    assert not notices(sink, Depth)


async def test_the_daemon_is_live_again_after_a_drop_and_after_a_frame_that_stops_ccxt(tmp_path):
    async with recorded("okx_20220513") as (venue, venues):
        table = {"venues": venues, "watch": [OKX_SPOT], "http": {"listen": "127.0.0.1:0"}}
        # The same frames are played again, so the venue's time goes back.
        table["instruments"] = {OKX_SPOT: {"late_after_s": 1000}}
        frames = [frame for frame in venue.frames if '"instId":"BTC-USDT"' in frame]
        async with Daemon(parse_settings(table, tmp_path)).running() as daemon:
            heard = []
            daemon.engine.on_signal(lambda signal: heard.append(signal.status))
            for reconnects, fault in enumerate(["close", "{bad json}", None]):
                await until(lambda: len(venue.subscriptions) == 2)
                assert measured(daemon, "reconnects") == reconnects
                heard.clear()
                await venue.play(frames)
                await until(lambda: "live" in heard)
                venue.subscriptions = []
                if fault:
                    await (venue.socket.close() if fault == "close" else venue.play([fault]))
                    await until(lambda: heard[-1] == "stale")
            assert daemon.read(OKX_SPOT).values["mid"] == pytest.approx(30_230, abs=50)


@pytest.mark.parametrize("on_socket", [False, True])
async def test_retry_after_is_honoured(on_socket):
    async with recorded("okx_20220513") as (venue, venues):
        venue.refusal = None if on_socket else 429
        async with connected(venues=venues, watch=[OKX_SPOT]) as (connectors, sink):
            if on_socket:
                await until(lambda: venue.subscriptions)
                venue.refusal = 429
                await venue.socket.close()
            await until(lambda: "HTTP 429: too many requests" in reasons(sink))
            assert 700 < measured(connectors, "ban_left_seconds") <= 777


def test_fees_must_be_stated():
    table = {"strategies": {"mm": {"kind": "market_making", "instrument": OKX_SPOT}}}
    with pytest.raises(SettingsError, match="fee is not known"):
        Engine(table)
    assert Engine(table | {"venues": {"okx": {"spot": {"maker_fee_bps": 8}}}}).signal("mm")


async def test_without_the_extra_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ccxt.pro", None)
    with pytest.raises(SettingsError, match=r"binance, bybit.*install '\.\[ccxt\]"):
        async with connected(watch=[OKX_SPOT]):
            pass


def test_a_mistyped_venue_gets_the_nearest():
    with pytest.raises(SettingsError, match="did you mean binance"):
        exchange_class("binanse")


async def test_every_venue_of_ccxt_can_be_pointed_elsewhere():
    from ccxt.pro import exchanges

    for name in exchanges:
        urls = "ws://127.0.0.1:1", "http://127.0.0.1:1"
        exchange = CcxtConnector(name, *urls, RecordingSink(), int)._new_exchange()
        assert set(re.findall(r"(?:ws|http)s?://[^/\"]*", json.dumps(exchange.urls["api"]))) <= {
            *urls
        }


@pytest.mark.parametrize(("looks_apart", "alarms"), [(1, 1), (20, 0)])
async def test_only_busy_trades_that_stop_are_worth_a_reconnect(looks_apart, alarms):
    market = {"contractSize": 1, "inverse": False, "swap": False}
    trades = asyncio.Queue()
    exchange = SimpleNamespace(
        has={"watchTrades": True},
        market=lambda _: market,
        watch_order_book=lambda _: asyncio.Future(),
        watch_trades=lambda _: trades.get(),
    )
    listing = Listing(Details("okx:BTC/USDT"), "BTC/USDT")
    watcher = Watcher(listing, RecordingSink(), SimpleNamespace(clock=lambda: 0))
    watcher.start(exchange, asyncio.Future())
    for _ in range(60):
        trades.put_nowait([])
        await asyncio.sleep(0)
        assert not any(watcher.have_busy_trades_stopped() for _ in range(looks_apart))
    assert sum(watcher.have_busy_trades_stopped() for _ in range(1000)) == alarms
    watcher.stop()
