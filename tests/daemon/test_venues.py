"""The daemon against the simulator, over real sockets."""

import pytest

from tests.support import daemon_on, free_port, playing, until
from tickstate.simulator.market import Asset, Product, SimulatedMarket
from tickstate.simulator.server import Simulator

FOUR = ["binance:BTC/USDT", "binance:BTC/USDT:USDT", "bybit:BTC/USDT", "bybit:BTC/USDT:USDT"]


def market_of(names, **options):
    products = [Product(name, "BTC", tick_size=0.1, **options) for name in names]
    return SimulatedMarket([Asset("BTC", 9e4)], products, seed=1)


def all_live(daemon, names):
    return all(daemon.read(name).status == "live" for name in names)


async def test_all_four_markets_stream_and_come_back_after_a_drop(tmp_path):
    async with (
        playing(market_of(FOUR)) as simulator,
        daemon_on(simulator, tmp_path, watch=FOUR) as daemon,
    ):
        await until(lambda: all(daemon.read(name).values["trades"] for name in FOUR))
        await until(lambda: all_live(daemon, FOUR))
        for name in FOUR:
            feed = daemon.engine.markets[name].feed
            assert (feed.tick_size, feed.lot_size, feed.min_notional) == (0.1, 0.001, 5)
            assert feed.mid == pytest.approx(9e4, rel=0.01)
        heard = []
        daemon.engine.on_signal(heard.append)
        for connection in [*simulator.binance.connections, *simulator.bybit.connections]:
            connection.request.transport.abort()
        await until(lambda: {s.name for s in heard if s.status == "stale"} == set(FOUR))
        await until(lambda: all_live(daemon, FOUR))


async def test_a_mistyped_symbol_gets_the_nearest_and_the_others_run(tmp_path):
    async with (
        playing(market_of(FOUR)) as simulator,
        daemon_on(simulator, tmp_path, watch=[FOUR[0], "binance:BTX/USDT"]) as daemon,
    ):
        await until(lambda: all_live(daemon, FOUR[:1]))
        assert "did you mean BTC/USDT?" in daemon.read("binance:BTX/USDT").reason


async def test_an_instrument_starts_by_itself_once_listed(tmp_path):
    market = market_of(FOUR, state="pending")
    async with playing(market) as simulator, daemon_on(simulator, tmp_path, watch=FOUR) as daemon:
        await until(lambda: "not trading yet" in daemon.read(FOUR[3]).reason)
        for product in market.products:
            product.state = "trading"
        await until(lambda: all_live(daemon, FOUR))


async def test_a_symbol_on_the_second_page_of_the_list_is_found(tmp_path):
    market = market_of([FOUR[3]])
    others = [Product(f"bybit:C{i}/USDT:USDT", "BTC", 0.1) for i in range(1200)]
    async with playing(market) as simulator:
        simulator.bybit.products[:0] = others
        async with daemon_on(simulator, tmp_path, watch=[FOUR[3]]) as daemon:
            await until(lambda: all_live(daemon, [FOUR[3]]))


async def test_binance_pings_are_echoed(tmp_path):
    async with playing(market_of(FOUR)) as simulator:
        simulator.binance.spot_ping = 0.6, 2
        async with daemon_on(simulator, tmp_path, watch=[FOUR[0]]):
            [connection] = await until(lambda: simulator.binance.connections)
            await until(lambda: len(connection.message_times) >= 4)
            assert simulator.binance.connections == [connection]


async def test_an_unreachable_venue_is_named_and_tried_again(tmp_path, caplog):
    simulator = Simulator(market_of(FOUR).products)
    simulator.port = free_port()
    async with daemon_on(simulator, tmp_path, watch=[FOUR[2]]) as daemon:
        await until(lambda: "cannot reach bybit spot" in daemon.read(FOUR[2]).reason)
        assert "cannot reach bybit spot" in caplog.text
        async with simulator.serving(simulator.port):
            await until(lambda: simulator.bybit.connections)
