"""When a gap is taken, and at what terms."""

import pytest

from tests.dex.trading import POOL, Desk, calm, price_at
from tests.support import SECOND
from tickstate.errors import InputError, SettingsError
from tickstate.signals import Inventory, Reward

KRAKEN = "kraken:USDC/USDT"


def test_the_threshold_starts_wide_and_narrows_to_the_costs():
    desk = Desk()
    first = desk.block(0)
    # Twice each: 1 bp of fee, 0.02 bp of impact, and $1 of gas on 100,000.
    assert first["cost_bps"] == pytest.approx(2.24, abs=1e-3)
    assert first["threshold_bps"] == pytest.approx(2.24 + 5, abs=1e-3)
    assert desk.hold(0, 30 * 86_400, after_s=900)["threshold_bps"] == pytest.approx(2.24, abs=0.05)


def test_the_edge_is_measured_to_the_level_and_not_to_par():
    desk = Desk()
    values = desk.hold(-3, 14 * 86_400, after_s=600)
    assert values["level_bps"] == pytest.approx(-3, abs=0.01)
    assert desk.actions == set()
    values = desk.hold(-8, 24)
    assert (values["action"], values["intent"], values["block"]) == ("buy", "enter", desk.number)
    assert values["edge_bps"] == pytest.approx(5 - 2.24, abs=0.01)
    assert values["exit_price"] == pytest.approx(price_at(-3), abs=1e-6)
    assert values["amount_in"] == pytest.approx(100_000 * price_at(-8 + 1.02), abs=0.01)
    assert values["min_output"] == pytest.approx(99_990)
    assert desk.hold(0, 24)["action"] == "sell"


@pytest.mark.parametrize("bps", [-13, -6, 9])
def test_the_first_price_is_never_a_gap(bps):
    desk = Desk()
    desk.hold(bps, 3600)
    assert (desk.actions, desk.signal.status) == (set(), "live")


def test_a_jump_waits_for_the_next_block_and_counts_once():
    desk = calm()
    assert desk.block(-9)["blocked_by"] == "unconfirmed"
    desk.block(0)
    assert desk.actions == set()
    assert desk.values["peak_edge_bps"] == pytest.approx(9 - 2.24, abs=0.01)
    desk.hold(0, 660)
    assert desk.values["peak_edge_bps"] < 0
    assert desk.hold(9, 120)["triggers"] == 1


def test_a_widening_gap_waits_until_it_settles_or_turns():
    settling, turning = calm(), calm()
    for desk in (settling, turning):
        for bps in range(1, 10):
            desk.hold(-bps, 60)
        assert (desk.actions, desk.values["blocked_by"]) == (set(), "widening")
    assert settling.hold(-9, 144)["action"] == "buy"
    assert turning.block(-8)["action"] == "buy"


@pytest.mark.parametrize("step_bps", [0.01, 1.0])
@pytest.mark.parametrize("bps_a_minute", [-0.3, -0.1, -0.05, 0.1])
def test_a_slow_slide_is_widening_all_the_way_to_its_halt(bps_a_minute, step_bps):
    desk, minutes = Desk(), 0
    desk.hold(0, 86_400, after_s=60)
    while desk.signal.status != "halted":
        minutes += 1
        desk.block(round(minutes * bps_a_minute / step_bps) * step_bps, after_s=60)
    assert desk.actions == set()
    assert abs(minutes * bps_a_minute) <= 16


def test_a_slow_slide_is_taken_once_it_has_rested_or_come_back_a_third():
    resting, returning = Desk(), Desk()
    for desk in (resting, returning):
        desk.hold(0, 86_400, after_s=60)
        for minute in range(81):
            desk.block(-minute / 10, after_s=60)
    assert resting.hold(-8, 1200)["blocked_by"] == "widening"
    assert resting.hold(-8, 660)["action"] == "buy"
    assert returning.block(-5)["action"] == "buy"


def test_dear_gas_raises_the_threshold():
    desk = calm(gas_coin="binance:ETH/USDT")
    desk.engine.quote("binance:ETH/USDT", desk.now_ns, 1999.0, 2001.0)
    values = desk.block(-9, gas=0.02, after_s=1)
    assert values["gas_bps"] == pytest.approx(2 * 40 / 10, rel=1e-3)
    # Without that market's price, the setting's stands in.
    assert desk.hold(-9, 60, gas=0.02)["gas_bps"] == pytest.approx(2 * 100 / 10, rel=1e-3)
    assert (desk.actions, desk.signal.status) == (set(), "live")


def test_a_thin_pool_gets_a_smaller_size_or_none():
    desk = calm(slippage_bps=50)
    assert desk.hold(-9, 24, liquidity=1e7)["action"] == "none"
    assert desk.values["cost_bps"] > 20
    assert desk.values["priced_size"] == pytest.approx(10_000, rel=0.01)
    assert desk.hold(-9, 24, liquidity=0.0)["cost_bps"] is None
    values = desk.hold(-9, 24)
    assert values["min_output"] == pytest.approx(1e5 * (1 - values["edge_bps"] / 2e4))


def test_a_position_stops_entries_and_is_closed_at_the_level_of_its_entry():
    desk = calm()
    desk.hold(-8, 24)
    values = desk.fill("buy", 99_995)
    assert (values["action"], values["blocked_by"]) == ("none", "position_limit")
    assert desk.hold(-8, 7200)["level_bps"] < -3
    desk.restart()
    assert desk.hold(-2, 60)["action"] == "none"
    values = desk.block(0.1)
    assert (values["action"], values["intent"], values["size"]) == ("sell", "exit", 99_995)
    assert desk.fill("sell", 99_995)["action"] == "none"


def test_a_larger_limit_leaves_room_for_part_of_a_size():
    desk = calm(max_position=150_000)
    assert desk.values["max_position"] == 150_000
    desk.hold(-9, 24)
    assert desk.fill("buy")["size"] == 50_000


def test_a_position_that_was_never_reported_is_null():
    desk = calm()
    assert desk.values["position"] is None
    desk.fill("buy")
    assert desk.fill("sell")["position"] == 0


def test_an_inventory_that_is_older_than_a_fill_does_not_undo_it():
    desk = calm()
    assert desk.hold(-9, 24)["action"] == "buy"
    desk.fill("buy", ts_ns=desk.now_ns)
    desk.engine.send("s", desk.now_ns, Inventory(position=0.0, ts_ns=desk.now_ns - SECOND))
    assert (desk.values["position"], desk.values["action"]) == (100_000, "none")


def test_a_fill_and_an_inventory_of_one_block_count_once():
    desk = calm()
    desk.engine.send("s", desk.now_ns, Inventory(position=500.0, ts_ns=desk.now_ns))
    block_ns = desk.now_ns
    desk.restart()
    assert desk.fill("buy", 500, ts_ns=block_ns)["position"] == 500


def test_a_fill_stamped_in_milliseconds_is_refused_and_not_lost():
    desk = calm()
    desk.engine.send("s", desk.now_ns, Inventory(position=0.0))
    with pytest.raises(InputError, match="nanoseconds"):
        desk.fill("buy", ts_ns=desk.now_ns // 10**6)


def test_a_fill_that_an_inventory_holds_is_not_counted_again():
    desk = calm()
    desk.engine.send("s", desk.now_ns, Inventory(position=500.0, ts_ns=desk.now_ns))
    assert desk.fill("buy", 500, ts_ns=desk.now_ns - SECOND)["position"] == 500
    with pytest.raises(InputError, match="trades pool:p, not"):
        desk.fill("buy", instrument=KRAKEN)
    with pytest.raises(InputError, match="takes no reward"):
        desk.engine.send("s", desk.now_ns, Reward(arm="a", value=1.0))


def test_an_outage_confirms_nothing_and_is_not_learned():
    desk = calm()
    level_bps = desk.block(-9)["level_bps"]
    values = desk.block(-9, after_s=86_400)
    assert (values["blocked_by"], values["level_bps"]) == ("unconfirmed", level_bps)


def test_an_exchange_pair_alone_is_confirmed_by_repeated_quotes():
    desk = Desk(KRAKEN, fees={KRAKEN: 0.5})
    desk.hold(0, 600, after_s=1)
    assert desk.hold(-9, 5, after_s=1)["action"] == "none"
    values = desk.hold(-9, 20, after_s=1)
    assert (values["action"], values["block"]) == ("buy", None)
    assert values["cost_bps"] == pytest.approx(1.0)
    desk.engine.quote(KRAKEN, desk.now_ns, price_at(-9), price_at(-9), 70_000, 30_000)
    assert desk.values["size"] == 30_000


def test_two_legs_trade_the_gap_between_them():
    desk = calm(0, {KRAKEN: 0}, references=[KRAKEN], fees={KRAKEN: 0.5})
    assert desk.hold(-9, 60, {KRAKEN: -9})["action"] == "none"
    values = desk.hold(-9, 24, {KRAKEN: 0})
    assert (values["action"], values["hedge"]) == ("buy", KRAKEN)
    assert values["edge_bps"] == pytest.approx(9 - 2.24 - 1.0, abs=0.05)
    desk.fill("buy")
    assert desk.fill("sell", instrument=KRAKEN)["position"] == 100_000
    desk.hold(-9, 120)
    assert (desk.signal.status, desk.values["deviation_bps"]) == ("stale", None)
    assert desk.block(-90)["depeg"] == 1


def test_the_ticks_of_one_leg_cannot_confirm_a_jump_of_the_other():
    desk = calm(0, {KRAKEN: 0}, references=[KRAKEN], fees={KRAKEN: 0.5})
    desk.block(-9, {KRAKEN: 0})
    for second in range(1, 20):
        desk.engine.quote(KRAKEN, desk.now_ns + second * SECOND, 1.0, 1.0, 1e6 + second, 1e6)
    assert desk.values["blocked_by"] == "unconfirmed"


def test_a_second_leg_of_another_pair_is_refused():
    other = "kraken:USDT/USDC"
    desk = calm(0, {other: 0}, references=[other], fees={other: 0})
    assert desk.signal.status == "halted"
    assert "is USDT/USDC but pool:p is USDC/USDT" in desk.signal.reason


def test_a_fee_that_is_not_known_is_asked_for():
    with pytest.raises(SettingsError, match="taker_fee_bps"):
        Desk("nowhere:USDC/USDT")
    desk = Desk()
    desk.engine.trade(POOL, desk.now_ns, 1.0)
    assert 'set taker_fee_bps under [instruments."pool:p"]' in desk.signal.reason
