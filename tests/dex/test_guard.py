"""The depeg guard."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.dex.trading import POOL, Desk, calm, price_at
from tests.support import SECOND
from tickstate.engine.measures import measures
from tickstate.signals import Inventory

USDC, USDT, KRAKEN = "kraken:USDC/USD", "kraken:USDT/USD", "kraken:USDC/USDT"
HOUR = 3600


def depegged(**settings):
    desk = calm(**settings)
    desk.hold(-400, 600)
    return desk


@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize("step_s", [1, 12, 60])
@pytest.mark.parametrize("instrument", [POOL, KRAKEN])
def test_a_slide_of_one_bp_a_minute_halts_by_20_with_no_entry(instrument, step_s, direction):
    desk, bps = Desk(instrument, fees={KRAKEN: 1}), 0.0
    desk.hold(0, 1200, after_s=step_s)
    while desk.signal.status != "halted":
        desk.block(bps := bps + direction * step_s / 60, after_s=step_s)
    assert 10 < abs(bps) <= 16
    assert desk.actions == set()


def test_a_jump_of_five_percent_halts_in_its_block_with_no_buy():
    desk = calm()
    values = desk.block(1e4 * math.log(0.95))
    assert (desk.signal.status, values["depeg"], values["edge_bps"]) == ("halted", 1, None)
    assert desk.signal.reason == "depeg: pool:p went -512.9 bp from par; not back at par"
    desk.hold(-513, HOUR)
    assert desk.actions == set()
    samples = {measure.name: measure.samples for measure in measures(desk.engine)}
    assert samples["tickstate_stablecoin_depeg"] == [(("s",), 1.0)]


def test_a_start_in_the_middle_of_a_depeg_is_halted():
    desk = Desk()
    desk.block(-300)
    assert {signal.status for signal in desk.signals} <= {"warming", "halted"}


def test_a_gap_that_arbitrage_leaves_open_halts_inside_the_band():
    desk = Desk()
    desk.hold(0, 86_400, after_s=60)
    desk.hold(-12, 240)
    assert desk.signal.status == "live"
    desk.hold(-12, 120)
    assert "stayed -12.0 bp from its level for 5 min" in desk.signal.reason


def test_a_depeg_is_not_learned_and_ends_after_a_sustained_return():
    desk = depegged()
    before = desk.values["level_bps"], desk.values["sd_bps"]
    values = desk.hold(-400, 10 * 86_400, after_s=600)
    assert (values["level_bps"], values["sd_bps"]) == before
    desk.hold(0, 5 * HOUR, after_s=60)
    desk.block(-30)
    desk.hold(0, 6 * HOUR - 120, after_s=60)
    assert "resumes after 3 more min" in desk.signal.reason
    values = desk.hold(0, 300, after_s=60)
    assert (desk.signal.status, values["level_bps"], values["depeg"]) == ("live", 0, 0)


def test_silence_is_no_return_to_the_peg():
    desk = depegged()
    desk.block(0)
    desk.block(0, after_s=7 * HOUR)
    assert desk.signal.status == "halted"


def test_one_stray_block_costs_a_quarter_of_an_hour():
    desk = calm()
    desk.block(-200)
    desk.hold(0, 840)
    assert desk.signal.status == "halted"
    desk.hold(0, 120)
    assert desk.signal.status == "live"


def test_the_halt_survives_a_restart():
    desk = depegged()
    desk.restart(downtime_s=30 * 86_400)
    assert desk.signal.status == "halted"
    assert "went -400.0 bp" in desk.signal.reason
    desk.hold(0, HOUR)
    assert desk.signal.status == "halted"


def test_state_that_does_not_fit_is_refused():
    desk = depegged()
    with pytest.raises(ValueError, match="guard"):
        desk.strategy.restore(desk.strategy.save() | {"guard": 5})
    assert desk.values["depeg"] == 1


@pytest.mark.parametrize("is_restarted", [False, True])
def test_resuming_accepts_the_price_and_guards_from_there(is_restarted):
    desk = depegged()
    if is_restarted:
        desk.restart()
    desk.resume()
    values = desk.hold(-400, 600)
    assert (desk.signal.status, values["level_bps"]) == ("live", pytest.approx(-400))
    assert desk.actions == set()
    desk.block(-420)
    assert desk.signal.status == "halted"
    desk.hold(0, 7 * HOUR, after_s=60)
    assert (desk.signal.status, desk.values["level_bps"]) == ("live", pytest.approx(0))
    assert desk.actions == set()


@pytest.mark.parametrize(("accepted", "back"), [(-400, 0), (-400, -12), (-22, -1)])
def test_a_leap_back_to_par_from_an_accepted_price_is_no_gap(accepted, back):
    desk = calm()
    desk.block(accepted)
    desk.resume()
    desk.hold(accepted, 86_400, after_s=60)
    desk.hold(back, 600)
    assert (desk.signal.status, desk.actions) == ("live", set())


@pytest.mark.parametrize(("side", "reduce", "exposed"), [("buy", "sell", 1), ("sell", "buy", 0)])
def test_a_halted_signal_says_how_to_reduce_while_its_prices_are_fresh(side, reduce, exposed):
    desk = depegged()
    assert desk.values["reduce"] == "none"
    values = desk.fill(side, 40_000)
    assert (values["action"], values["reduce"], values["exposed"]) == ("none", reduce, exposed)
    assert values["reduce_size"] == 40_000
    if reduce == "sell":
        assert values["reduce_min_output"] == pytest.approx(40_000 * price_at(-402.008), abs=0.01)
    desk.engine.advance(desk.now_ns + 100 * SECOND)
    assert (desk.signal.status, desk.values["reduce"]) == ("halted", "none")


@pytest.mark.parametrize(
    ("pool_bps", "dollars", "coin"),
    [
        (-300, {USDC: -295}, "USDC"),
        (300, {USDC: 1}, "USDT"),
        (-300, {USDT: 2}, "USDC"),
        (300, {USDT: -290}, "USDT"),
        (0, {USDC: -60, USDT: -50}, "USDC"),
        (3, {USDC: -200}, "USDC"),
        (-3, {USDT: -200}, "USDT"),
        (-300, {USDC: -100}, "USDC"),
        (500, {USDC: -60}, "USDT"),
        (320, {USDC: 300}, "USDC"),
        (-300, {USDC: -5}, "USDT"),
    ],
)
def test_a_dollar_reference_names_the_coin_that_broke(pool_bps, dollars, coin):
    desk = calm(0, dict.fromkeys(dollars, 0), references=list(dollars))
    assert desk.hold(pool_bps, 24, dollars)["broken_coin"] == coin
    assert desk.signal.reason.startswith(f"depeg of {coin}: ")


@pytest.mark.parametrize(
    ("path", "coin"),
    [
        ([(-300, 0), (-300, -300), (-300, 0), (-40, -5), (20, 0), (0, 0)], "USDC"),
        ([(-100, -100), (-5000, -100), (-100, -100)], "USDC"),
        ([(-900, 0), (0, 0), (-50, -50)], "USDC"),
        ([(300, 0), (300, 300), (220, 220), (160, 160), (120, 120), (40, 0)], "USDC"),
        ([(500, 20), (0, 20), (0, 0)], "USDT"),
    ],
)
def test_markets_that_lead_and_lag_do_not_shift_the_blame(path, coin):
    desk = calm(0, {USDC: 0}, references=[USDC])
    for pool_bps, dollar_bps in path:
        desk.hold(pool_bps, 36, {USDC: dollar_bps})
    assert desk.values["broken_coin"] == coin


@pytest.mark.parametrize(
    ("reference", "pool_bps", "side", "exposed"),
    [(USDC, 3, "buy", 1), (USDC, 3, "sell", 0), (USDT, -3, "sell", 1), (USDT, -3, "buy", 0)],
)
def test_a_position_is_exposed_before_the_pool_has_followed(reference, pool_bps, side, exposed):
    desk = calm(pool_bps, {reference: 0}, references=[reference])
    desk.fill(side)
    assert desk.hold(pool_bps, 24, {reference: -200})["exposed"] == exposed


def test_a_reference_that_falls_silent_off_par_is_not_back_at_par():
    desk = calm(0, {USDC: 0}, references=[USDC])
    desk.hold(0, 24, {USDC: -300})
    desk.restart()
    desk.hold(0, 7 * HOUR, after_s=60)
    assert desk.signal.reason.endswith(f"{USDC} fell silent before it was back at par")
    desk.hold(0, 7 * HOUR, {USDC: 0}, after_s=60)
    assert desk.signal.status == "live"


@pytest.mark.parametrize(("reference", "par_bps"), [(USDC, 800), (USDT, 0), (USDT, -800)])
def test_a_reference_is_at_par_where_the_peg_puts_it(reference, par_bps):
    desk = calm(800, {reference: par_bps}, references=[reference], peg=price_at(800))
    assert desk.signal.status == "live"
    assert desk.hold(800, 24, {reference: par_bps - 20})["depeg"] == 1


def test_a_late_statement_does_not_undo_a_fill_from_before_a_restart():
    desk = calm()
    before_ns = desk.now_ns - SECOND
    desk.fill("buy", ts_ns=desk.now_ns)
    desk.restart()
    desk.engine.send("s", desk.now_ns, Inventory(position=0.0, ts_ns=before_ns))
    assert desk.block(0)["position"] == 100_000
    desk.engine.send("s", desk.now_ns, Inventory(position=7.0))
    assert desk.values["position"] == 7.0


def test_a_silent_reference_neither_stops_the_signal_nor_names_a_coin():
    desk = calm(0, {USDC: 0}, references=[USDC])
    desk.hold(0, 600)
    assert desk.signal.status == "live"
    assert desk.block(-300)["broken_coin"] is None


def test_a_pool_with_a_high_fee_may_wander_within_it():
    desk = Desk()
    desk.hold(-28, 600, fee=0.003)
    assert desk.signal.status == "live"
    desk.block(-46, fee=0.003)
    assert desk.signal.status == "halted"


@given(st.integers(0, 10**6))
def test_on_any_path_entries_have_an_edge_and_stay_near_par_and_within_the_limit(seed):
    desk, chance, bps = Desk(resume_after_s=120), random.Random(seed), 0.0
    for _ in range(120):
        if chance.random() < 0.3:
            bps = chance.gauss(0, 8)
        values = desk.block(bps, liquidity=10 ** chance.uniform(8, 11))
        if values["intent"] == "enter":
            assert abs(bps) < 15
            assert values["edge_bps"] > 0
            assert (values["action"] == "buy") == (values["deviation_bps"] < 0)
        if values["action"] != "none":
            assert abs(desk.fill(values["action"], values["size"])["position"]) <= 100_000
        if chance.random() < 0.01:
            desk.restart()
