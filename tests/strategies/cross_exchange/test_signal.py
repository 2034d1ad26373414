import contextlib
import math

import pytest

from tests.strategies.cross_exchange.scripted import BASIS_BPS, A, B, Pair
from tests.support import SECOND
from tickstate.compiled import interpreted
from tickstate.errors import SettingsError
from tickstate.ticks import Depth, FeedStatus, Funding

COSTS = ("fees", "crossing", "slippage", "latency", "funding", "allowance")
PERPS = "one:BTC/USDT:USDT", "two:BTC/USDT:USDT"


def assert_adds_up(pair):
    costs = sum(pair[f"{name}_bps"] or 0.0 for name in COSTS)
    assert pair["edge_bps"] == pytest.approx(pair["convergence_bps"] - costs)


@pytest.mark.parametrize("step_s", [0.1, 1.0, 60.0])
def test_it_learns_the_basis_and_half_life_at_any_pace(step_s):
    half_life_s = 5 * max(step_s, 1)
    pair = Pair(step_s=step_s, half_life_s=half_life_s).run(300 * half_life_s)
    assert (pair.signal.status, pair["action"], pair["triggers"]) == ("live", "none", 0)
    assert pair["basis_bps"] == pytest.approx(BASIS_BPS, abs=0.6)
    assert pair["half_life_s"] == pytest.approx(half_life_s, rel=0.35)
    assert pair["lower_entry_bps"] < pair["lower_bps"] < pair["exit_bps"]
    assert pair["exit_bps"] < pair["upper_bps"] < pair["upper_entry_bps"]


@pytest.mark.parametrize(("side", "action"), [(1, "sell_a_buy_b"), (-1, "buy_a_sell_b")])
@pytest.mark.parametrize("half_life_s", [0.01, 5.0])
def test_a_dislocation_triggers_with_each_cost_itemised(side, action, half_life_s):
    pair = Pair(size=1.0, half_life_s=half_life_s).run(600).both(side * 30.0)
    assert (pair["action"], pair["holding"], pair["triggers"]) == (action, action, 1)
    assert 26.0 < pair["convergence_bps"] < 30.5
    assert (pair["fees_bps"], pair["crossing_bps"]) == pytest.approx((8.0, 2.0))
    assert (pair["slippage_bps"], pair["funding_bps"], pair["allowance_bps"]) == (0, 0, 0)
    assert pair["latency_bps"] > 0
    assert pair["unknown_costs"] is None
    assert_adds_up(pair)


def test_the_band_owes_nothing_to_the_spread_that_it_judges():
    calm, wild = Pair().run(300).both(0.0), Pair().run(300).both(80.0)
    assert (calm["lower_bps"], calm["upper_bps"]) == (wild["lower_bps"], wild["upper_bps"])


def test_a_mid_that_moves_because_the_book_widens_is_not_an_edge():
    pair = Pair().run(600)
    pair.quote(A, BASIS_BPS + 40, after_s=1.0, half_width_bps=40.5)
    pair.quote(B, 0.0)
    assert pair["spread_bps"] > pair["upper_bps"]
    assert pair["sell_a_spread_bps"] == pytest.approx(BASIS_BPS - 1, abs=0.1)
    assert (pair["action"], pair["edge_bps"] < 0) == ("none", True)


def test_hysteresis():
    pair = Pair(size=1.0).run(3000)
    entry = pair["upper_entry_bps"] - BASIS_BPS
    assert pair.both(entry - 1.0)["action"] == "none"
    assert pair.both(entry + 1.0)["action"] == "sell_a_buy_b"
    for _ in range(2):
        assert (pair.both(entry - 3.0)["action"], pair["holding"]) == ("none", "sell_a_buy_b")
        assert pair.both(pair["upper_entry_bps"] - BASIS_BPS + 0.3)["action"] == "none"
    assert pair.both(2.0)["holding"] == "sell_a_buy_b"
    assert (pair.both(-1.0)["holding"], pair.both(2.0)["holding"]) == ("none", "none")
    assert pair["triggers"] == 1


def test_a_brief_trigger_stays_visible_for_a_scrape():
    pair = Pair().run(600)
    edge_bps = pair.both(40.0)["edge_bps"]
    pair.both(0.0).run(55)
    assert (pair["triggers"], pair["peak_edge_bps"]) == (1, edge_bps)
    assert pair.run(70)["peak_edge_bps"] < 0


@pytest.mark.parametrize("delay_s", [0.0, 0.02, 0.9])
def test_a_move_that_one_leg_reports_first_is_no_trigger(delay_s):
    pair = Pair().run(600)
    pair.quote(A, BASIS_BPS + 50, after_s=0.5)
    assert pair["action"] == "none"
    if delay_s:
        pair.quote(B, 0.0, after_s=0.001)  # it was already on its way
    pair.quote(B, 50.0, after_s=delay_s)
    pair.quote(B, 50.0, after_s=0.1)
    assert (pair["triggers"], pair["peak_edge_bps"] < 0) == (0, True)


@pytest.mark.parametrize("delay_s", [0.0, 0.2])
def test_a_repeated_quote_confirms_a_dislocation(delay_s):
    pair = Pair().run(600)
    pair.quote(B, 0.0, after_s=0.1, size=5.0)
    pair.quote(A, BASIS_BPS + 50, after_s=0.1)
    pair.quote(B, 0.0, after_s=delay_s, size=5.0)
    assert pair["action"] == pair["holding"] == "sell_a_buy_b"
    sent = []
    pair.engine.on_signal(sent.append)
    pair.engine.advance(pair.now_ns + SECOND // 10)
    assert (sent[0].values["action"], sent[0].values["triggers"]) == ("sell_a_buy_b", 1)


@pytest.mark.parametrize("is_reported", [False, True])
def test_a_stale_leg_neither_teaches_nor_triggers(is_reported):
    pair = Pair().run(600)
    if is_reported:
        pair.engine.notice(pair.now_ns, FeedStatus(B, "down", "lost"))
    for _ in range(5):
        pair.quote(A, BASIS_BPS, after_s=1.0)
    learned = pair.strategy.band.save()
    for step in range(60):
        pair.quote(A, BASIS_BPS + step, after_s=1.0)
    assert (pair.signal.status, pair.strategy.band.save()) == ("stale", learned)
    pair.quote(B, 59.0, after_s=0.1)
    assert (pair.signal.status, pair["triggers"]) == ("live", 0)


@pytest.mark.parametrize("lag_ms", [400, 3000])
def test_a_leg_whose_quotes_arrive_late_never_triggers(lag_ms):
    pair = Pair(step_s=0.1).run(300)
    pair.lag_ms[B] = lag_ms
    for _ in range(10):
        pair.both(40.0)
    assert pair["triggers"] == 0
    pair.lag_ms[B] = 0
    assert pair.both(0.0).run(60).both(40.0)["triggers"] == 1


def test_dislocations_that_vanish_before_an_order_could_arrive_stop_triggering():
    fleeting, lasting = (Pair(step_s=0.1, tail_probability=0.1).run(600) for _ in range(2))
    for _ in range(20):
        fleeting.both(25.0).both(0.0).run(20)
        lasting.both(25.0).both(25.0).both(25.0).both(0.0).run(20)
    assert (fleeting["triggers"] <= 5, lasting["triggers"]) == (True, 20)
    assert fleeting.both(25.0)["latency_bps"] > 10 > 2 > lasting.both(25.0)["latency_bps"]


def test_an_action_does_not_outlive_an_outage():
    pair = Pair().run(600).both(40.0)
    pair.quote(B, 0.0, after_s=30.0)
    pair.quote(A, BASIS_BPS + 40, after_s=0.001)
    assert (pair.signal.status, pair["action"]) == ("live", "none")


def test_unknown_costs_are_named_and_charged():
    pair = Pair(PERPS).run(600).both(30.0)
    assert pair["unknown_costs"] == "slippage, funding"
    assert (pair["slippage_bps"], pair["funding_bps"]) == (None, None)
    assert pair["allowance_bps"] > 1.0
    assert_adds_up(pair)


def test_the_sizes_of_an_inverse_contract_are_not_taken_for_coins():
    pair = Pair(("one:BTC/USD:BTC", B), size=1.0).run(100)
    assert pair["unknown_costs"] == "slippage, funding"


def test_slippage_walks_both_sides_of_both_books():
    pair = Pair(size=20.0).run(600)
    assert pair.both(40.0)["unknown_costs"] == "slippage"
    for leg, best in (A, 100.47), (B, 100.0):
        book = Depth(leg, *([(best, 10.0), (best * far, 50.0)] for far in (0.9998, 1.0004)))
        pair.engine.notice(pair.now_ns, book)
    assert pair.both(40.0)["slippage_bps"] == pytest.approx(2 * (1.0 + 2.0))
    assert pair["action"] == "sell_a_buy_b"
    assert_adds_up(pair)
    pair.engine.notice(pair.now_ns, Depth(A, [(100.0, 10.0)], [(100.01, 10.0)]))
    assert (pair["action"], pair["edge_bps"]) == ("none", None)
    assert pair["unknown_costs"] == "slippage (the book is too thin for the size)"
    pair.engine.notice(pair.now_ns, Depth(A, [], []))
    assert pair["unknown_costs"] == "slippage"


@pytest.mark.parametrize(("wait_s", "expected_bps"), [(1, 10.0), (3600, 0.0)])
def test_funding_counts_if_it_falls_within_the_hold(wait_s, expected_bps):
    pair = Pair(PERPS, size=1.0).run(600)
    for leg, rate in zip(PERPS, (0.0015, 0.0005), strict=True):
        pair.engine.notice(pair.now_ns, Funding(leg, rate, pair.now_ns + wait_s * SECOND, 28800.0))
    assert pair.both(-40.0)["funding_bps"] == pytest.approx(expected_bps, abs=0.01)
    assert_adds_up(pair)
    pair.quote(pair.a, BASIS_BPS + 40)
    assert pair["funding_bps"] == pytest.approx(-expected_bps, abs=0.01)


def test_a_lasting_shift_halts_through_a_restart_until_resumed():
    pair = Pair().run(900)
    pair.basis_bps += 60.0
    assert pair.run(10)["action"] == "sell_a_buy_b"
    assert (pair.run(200).signal.status, pair["action"]) == ("halted", "none")
    assert "stopped reverting" in pair.signal.reason
    assert pair["reduce"] == "buy_a_sell_b"
    assert pair.restart(5).run(100).signal.status == "halted"
    pair.engine.resume("x", pair.now_ns)
    assert (pair.run(300).signal.status, pair["action"]) == ("live", "none")
    assert pair["basis_bps"] == pytest.approx(pair.basis_bps, abs=1.0)


@pytest.mark.parametrize("seed", range(5))
def test_a_spread_that_turns_into_a_random_walk_halts(seed):
    pair = Pair(seed=seed).run(1800)
    pair.kept = 1.0
    assert pair.run(3600).signal.status == "halted"


def test_a_steady_drift_halts():
    pair = Pair().run(1800)
    for _ in range(900):
        pair.basis_bps += 0.1
        pair.run(1)
    assert pair.signal.status == "halted"


@pytest.mark.parametrize("bps_per_s", [-0.01, 0.01])
def test_a_creeping_spread_promises_no_return_to_the_basis_that_trails_it(bps_per_s):
    pair = Pair().run(1800)
    for _ in range(10_000):
        pair.basis_bps += bps_per_s
        pair.run(1)
    assert abs(pair["spread_bps"] - pair["basis_bps"]) > 3
    assert (pair["convergence_bps"], pair["triggers"]) == (0, 0)
    assert pair.run(3600)["half_life_s"] < 60


def test_a_spread_that_creeps_away_from_an_open_trade_halts():
    pair = Pair().run(1800)
    pair.basis_bps += 20.0
    assert pair.run(10)["action"] == "sell_a_buy_b"
    pair.basis_bps -= 13.0
    for _ in range(1800):
        pair.basis_bps += 0.01
        pair.run(1)
        if pair.signal.status == "halted":
            break
    assert (pair.signal.status, pair["reduce"]) == ("halted", "buy_a_sell_b")


@pytest.mark.parametrize("half_life_s", [2.0, 30.0, 120.0])
def test_a_reverting_spread_never_halts(half_life_s):
    pair = Pair(half_life_s=half_life_s)
    for _ in range(5):
        pair.run(3000).both(40.0)
    assert (pair.signal.status, pair["triggers"] >= 4) == ("live", True)


def test_a_random_walk_is_not_traded():
    triggers = 0
    for seed in range(10):
        pair = Pair(seed=seed)
        pair.kept, pair.shock_bps = 1.0, 3.0
        triggers += pair.run(2000)["triggers"]
    assert triggers <= 2


def test_a_short_restart_is_live_at_once_and_a_long_one_finds_the_new_basis():
    pair = Pair().run(600).restart(10).run(2)
    assert pair.signal.status == "live"
    pair.restart(86_400).basis_bps += 80.0
    assert pair.run(2).signal.status == "warming"
    assert (pair.run(100).signal.status, pair["triggers"]) == ("live", 0)


@pytest.mark.parametrize(("conversion", "power"), [("fx:EUR/USDT", 1), ("fx:USDT/EUR", -1)])
def test_a_conversion_takes_the_currency_out_of_the_spread(conversion, power):
    pair = Pair(("one:BTC/EUR", B), conversion=conversion)

    def move_the_euro():
        euro = 1.1 * math.exp(pair.random.gauss(0.0, 0.01))
        pair.a_unit = 1 / euro
        pair.engine.quote(conversion, pair.now_ns, euro**power, euro**power)

    pair.before_step = move_the_euro
    assert pair.run(600)["basis_bps"] == pytest.approx(BASIS_BPS, abs=0.6)
    assert pair["triggers"] == 0
    pair.before_step = lambda: None
    assert conversion in pair.run(30).signal.reason


def test_a_conversion_between_other_currencies_is_refused():
    with pytest.raises(SettingsError, match="must be EUR/USDT or USDT/EUR"):
        Pair(("one:BTC/EUR", B), conversion="fx:USDC/USDT")


@pytest.mark.parametrize(("terms", "status"), [({}, "halted"), ({"multiplier": 1000}, "live")])
def test_a_multiplied_contract_needs_its_multiplier(terms, status):
    pair = Pair(terms=terms)
    pair.a_unit = 1000.0
    assert pair.run(100).signal.status == status
    assert status == "live" or "multiplier" in pair.signal.reason


@pytest.mark.parametrize("shock_bps", [0.0, 1.0])
def test_plain_python_gives_the_same_signal(shock_bps):
    values = []
    for mode in (contextlib.nullcontext, interpreted):
        with mode():
            pair = Pair(PERPS)
            pair.shock_bps = shock_bps
            assert pair.run(100).both(40.0).run(3).signal.status == "live"
            values.append(pair.signal.values)
    assert values[0] == pytest.approx(values[1])


@pytest.mark.parametrize("side", [1, -1])
def test_a_small_order_at_a_price_ahead_of_the_book_is_no_edge(side):
    pair = Pair(size=5.0).run(600).both(0.0)
    feed = pair.strategy.a.feed
    pair.engine.notice(pair.now_ns, Depth(A, [(feed.bid, 99.0)], [(feed.ask, 99.0)]))
    pair.quote(A, BASIS_BPS + side * 30.0, after_s=0.01, size=0.5)
    pair.quote(B, 0.0, after_s=0.06)
    assert (pair["action"], pair["slippage_bps"]) == ("none", pytest.approx(0.9 * 30, rel=0.01))
    assert_adds_up(pair)


@pytest.mark.parametrize("delay_s", [0.0, 0.02, 0.9])
def test_a_move_that_one_leg_reports_first_is_no_exit(delay_s):
    pair, holdings = Pair().run(600).both(30.0), set()
    pair.engine.on_signal(lambda s: s.name == "x" and holdings.add(s.values["holding"]))
    pair.quote(A, BASIS_BPS - 10.0, after_s=0.5)
    pair.quote(B, -40.0, after_s=delay_s)
    assert holdings == {"sell_a_buy_b"}


def test_a_repeated_quote_confirms_an_exit():
    pair, holdings = Pair().run(600).both(30.0), []
    pair.quote(B, 0.0, after_s=0.1, size=7.0)
    pair.engine.on_signal(lambda s: s.name == "x" and holdings.append(s.values["holding"]))
    pair.quote(A, BASIS_BPS - 3.0, after_s=0.1)
    pair.quote(B, 0.0, after_s=0.1, size=7.0)
    assert pair["holding"] == "none"
    pair.engine.advance(pair.now_ns + SECOND // 10)
    assert (holdings[0], holdings[-1]) == ("sell_a_buy_b", "none")


def test_a_mid_that_comes_back_because_the_book_widens_is_no_exit():
    pair = Pair().run(600).both(30.0)
    pair.quote(A, BASIS_BPS - 10.0, after_s=1.0, half_width_bps=40.5)
    pair.quote(B, 0.0)
    assert pair["holding"] == "sell_a_buy_b"
    assert pair.both(-3.0)["holding"] == "none"


@pytest.mark.parametrize(
    ("lag_ms", "half_width_bps", "action"),
    [(0, 0.5, "sell_a_buy_b"), (1000, 0.5, "none"), (0, 30.0, "none")],
)
def test_a_conversion_that_is_late_or_wide_never_triggers(lag_ms, half_width_bps, action):
    conversion, half = "fx:USDC/USDT", 0.5e-4
    pair = Pair(("one:BTC/USDC", B), conversion=conversion)

    def quote_the_rate():
        sink, venue_ms = pair.engine.sink(), pair.now_ns // 10**6 - pair.lag_ms.get(conversion, 0)
        sink.quote(sink.slot(conversion), pair.now_ns, 1 - half, 1 + half, 1.0, 1.0, venue_ms)

    pair.before_step = quote_the_rate
    pair.run(600)
    pair.lag_ms[conversion], half = lag_ms, half_width_bps * 1e-4
    assert pair.both(30.0)["action"] == action
    assert pair["crossing_bps"] == pytest.approx(2.0 + half_width_bps)


@pytest.mark.parametrize(("step_bps", "status"), [(0.005, "live"), (0.5, "halted")])
def test_a_spread_that_stops_reverting_halts_only_if_it_goes_anywhere(step_bps, status):
    pair = Pair(half_life_s=0.5)
    pair.shock_bps *= step_bps
    pair.run(300)
    pair.kept = 1.0
    assert pair.run(6000).signal.status == status
