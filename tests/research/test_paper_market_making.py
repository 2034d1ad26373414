import pytest

from tests.strategies.market_making.bench import OWN, Bench
from tests.support import data_file
from tickstate.connectors.files import open_recording
from tickstate.research.paper import find_paper
from tickstate.research.paper.resting_orders import RestingOrders
from tickstate.research.replay import Replay
from tickstate.settings import parse_settings
from tickstate.ticks import QUOTE, TRADE


class Account:
    """Bids for 2 at 99.9 and offers 2 at 100.1, with a maker fee of 2 bps."""

    def __init__(self):
        self.bench = Bench()
        self.orders = RestingOrders("test", self.bench.engine.markets[OWN].feed)
        self.quote(0, 100.0)
        self.orders.replace([(99.9, 2.0)], [(100.1, 2.0)], self.bench.now_ns)

    def quote(self, after_s, mid):
        self.bench.wait(after_s)
        self.bench.quote(OWN, mid)
        return [fill.size for fill in self.orders.on_tick(QUOTE, 10.0, self.bench.now_ns)]

    def trade(self, after_s, price, size, side):
        self.bench.wait(after_s)
        self.bench.engine.trade(OWN, self.bench.now_ns, price, size, side)
        return [fill.size for fill in self.orders.on_tick(TRADE, 10.0, self.bench.now_ns)]


def test_an_order_fills_only_after_its_latency_through_its_price_and_up_to_the_trade():
    account = Account()
    assert account.trade(0.05, 99.0, 5.0, "sell") == []
    assert account.trade(0.1, 99.9, 5.0, "sell") == []
    assert account.trade(0.1, 99.8, 0.5, "sell") == [0.5]
    assert account.trade(0.1, 99.8, 5.0, "sell") == [1.5]
    assert account.trade(0.1, 100.2, 1.0, "buy") == [1.0]
    result, fees = account.orders.result(), 2e-4 * (2 * 99.9 + 100.1)
    assert (result.trades, result.fees) == (3, pytest.approx(fees))
    assert result.profit == pytest.approx(100.1 + 99.99 - 2 * 99.9 - fees)


def test_a_cancellation_can_come_too_late():
    account = Account()
    account.quote(1, 100.0)
    account.orders.replace([], [], account.bench.now_ns)
    assert account.quote(0.05, 99.0) == [2.0]
    assert account.quote(0.1, 101.0) == []


def test_an_order_that_would_cross_on_arrival_is_refused():
    account = Account()
    assert account.quote(0.05, 99.0) + account.quote(1, 98.0) == []


@pytest.mark.parametrize("step_s", [1, 300])
def test_the_engine_is_told_of_fills_and_never_loses_the_position(step_s):
    bench = Bench({"stale_after_s": 1000}, order_size=1, max_inventory=3)
    paper = find_paper("market_making")(bench.engine, "mm")
    for step in range(40):
        bench.wait(step_s)
        bench.quote(OWN, 100.0 * 0.95 ** (step // 8))
        paper.on_tick(OWN, QUOTE, bench.now_ns)
        assert bench.signal.status == "live"
    assert (bench.values["inventory"], bench.values["bid"]) == (3, None)
    assert bench.values["markout_bps"] < 0
    assert all(result.profit < 0 and result.trades >= 3 for result in paper.results())


SPOT, PERP = "binance:BTC/USDT", "binance:BTC/USDT:USDT"
NEXO, ETH = "binance:NEXO/USDT", "binance:ETH/USDT:USDT"
HYPERLIQUID, KRAKEN = "hyperliquid:BTC/USDC:USDC", "krakenfutures:BTC/USD:USD"
TERMS = {
    SPOT: {"tick_size": 0.01},
    PERP: {"tick_size": 0.1},
    ETH: {"tick_size": 0.01},
    NEXO: {"tick_size": 0.001},
    HYPERLIQUID: {"tick_size": 1, "maker_fee_bps": 1.5},
    KRAKEN: {"tick_size": 1, "maker_fee_bps": 2},
}
BINANCE_1S = {PERP: "crossvenue/quotes_1s_binance_usdm_BTCUSDT_20260101.csv.gz"}
# The first file is the quoted instrument's, and a second its leader's.
SHORT = {ETH: "ws/binance_usdm_ethusdt_20240719.txt.gz"}
LONG = [
    {PERP: "ws/binance_usdm_btcusdt_20240719.txt.gz"},
    {NEXO: "ws/binance_spot_nexousdt_20240724.txt.gz"},
    {
        SPOT: "ws/binance_spot_btcusdt_20240808.txt.gz",
        PERP: "ws/binance_usdm_btcusdt_20240808.txt.gz",
    },
    {HYPERLIQUID: "crossvenue/quotes_1s_hyperliquid_BTCUSDC_20260101.csv.gz"} | BINANCE_1S,
    {KRAKEN: "crossvenue/quotes_1s_kraken_futures_BTCUSD_20260101.csv.gz"} | BINANCE_1S,
]


@pytest.mark.parametrize("files", [SHORT, *(pytest.param(f, marks=pytest.mark.slow) for f in LONG)])
def test_recorded_markets(files):
    """Prints the results that the guide reports."""
    instrument, *leaders = files
    strategy = {"kind": "market_making", "instrument": instrument, "leader": leaders}
    settings = parse_settings({"strategies": {"mm": strategy}, "instruments": TERMS})
    replay = Replay(settings, [open_recording(data_file(f), name) for name, f in files.items()])
    paper = replay.trade_on_paper("mm")
    summary = replay.run()[-1]
    assert summary.seconds_in["live"] > 0.8 * sum(summary.seconds_in.values())
    assert summary.last.values["inventory"] is not None
    print(f"\n{instrument} {summary.seconds_in}")
    for result in paper.results():
        figures = ", ".join(f"{name} {value:.2f}" for name, value in result.figures.items())
        print(f"{result.label}: profit {result.profit:.2f}, fills {result.trades}, {figures}")
        assert result.equity[-1][1] == result.profit
        assert result.figures["Largest position"] <= 1300
