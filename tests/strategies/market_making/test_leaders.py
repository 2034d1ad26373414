import random
import statistics

import pytest

from tests.strategies.market_making.bench import LEADER, OWN, SECOND_LEADER, Bench
from tickstate.ticks import FeedStatus


def test_a_jump_of_the_leader_moves_the_quotes_before_the_book():
    bench = Bench(leader=LEADER).run(120)
    bench.quote(LEADER, 101.0)
    assert bench.values["fair"] == pytest.approx(101.0)
    assert bench.values["bid"] < 100.01 < 101.0 < bench.values["ask"]


def test_a_true_jump_of_the_basis_is_covered_at_once_and_then_learned():
    bench = Bench(leader=LEADER).run(120)
    bench.quote(OWN, 110.0)  # A lone print so far off is doubted.
    for _ in range(30):
        values = bench.run(1, {LEADER: 100.0, OWN: 110.0}).values
        assert values["fair_low"] <= 110.0 <= values["fair_high"]
    assert values["fair"] == pytest.approx(110.0, rel=1e-3)


@pytest.mark.parametrize("noise", [0.0, 2e-4])
@pytest.mark.parametrize("over_s", [1, 20])
@pytest.mark.parametrize("move", [-0.02, 0.02])
def test_a_gap_that_the_leader_opened_keeps_the_exposed_side_back(move, over_s, noise):
    bench, chance = Bench(leader=LEADER), random.Random(1)
    for second in range(-120, 300):
        leader = 100.0 * (1 + move * min(max(second / over_s, 0), 1))
        values = bench.run(1, {LEADER: leader, OWN: chance.gauss(100.0, 100.0 * noise)}).values
        if second >= over_s:
            assert values["bid"] < leader if move < 0 else values["ask"] > leader
            assert values["fair_low"] < leader < values["fair_high"]
    values = bench.run(60, {LEADER: leader, OWN: leader}).values
    assert values["fair"] == pytest.approx(leader, rel=5e-4)
    assert values["half_spread_bps"] < 30


def test_such_a_gap_outlasts_a_restart_and_in_the_end_is_the_basis():
    apart = {LEADER: 98.0, OWN: 100.0}
    bench = Bench(leader=LEADER).run(120).run(30, apart).restarted().run(30, apart)
    assert bench.values["bid"] < 98.0
    assert bench.run(3600, apart).values["basis_bps"] == pytest.approx(202, abs=2)


def test_a_leader_that_catches_up_opens_no_gap():
    bench = Bench(leader=LEADER).run(120).run(3, {LEADER: 100.0, OWN: 102.0})
    values = bench.run(30, {LEADER: 102.0, OWN: 102.0}).values
    assert values["fair"] == pytest.approx(102.0, rel=1e-3)


@pytest.mark.parametrize("terms", [{}, {"tick_size": 1.0}])
@pytest.mark.parametrize("coarse", [(OWN, LEADER), (OWN,), (LEADER,)])
def test_the_interval_allows_for_a_coarse_tick(coarse, terms):
    bench, chance = Bench(terms if OWN in coarse else {}, leader=LEADER), random.Random(2)
    truth, covered, widths = 100.3, [], []
    for _ in range(3000):
        truth += chance.gauss(0, 0.03)
        bench.wait(1)
        for name in LEADER, OWN:
            book = (truth // 1, truth // 1 + 1) if name in coarse else (truth - 0.01, truth + 0.01)
            bench.engine.quote(name, bench.now_ns, *book)
        values = bench.values
        covered.append(values["fair_low"] <= truth <= values["fair_high"])
        widths.append(values["fair_high"] - values["fair_low"])
    assert statistics.mean(covered) >= 0.9
    # An even spread over one tick has a deviation of 1/√12 of it.
    assert statistics.median(widths) == pytest.approx(2 * 1.96 / 12**0.5, rel=0.3)


def test_the_width_grows_with_the_age_of_the_leaders_quote():
    bench = Bench(leader=LEADER).run(30)
    widths = []
    for _ in range(4):
        widths.append(bench.values["uncertainty_bps"])
        bench.wait(5)
    assert widths == sorted(set(widths))


def test_of_several_leaders_one_is_enough():
    bench = Bench(leader=[LEADER, SECOND_LEADER]).run(10)
    signal = bench.run(60, {OWN: 102.0, SECOND_LEADER: 1.02e5}).signal
    assert (signal.status, signal.values["fair"]) == ("live", pytest.approx(102.0, rel=1e-4))
    signal = bench.run(31, {OWN: 102.0}).signal
    assert (signal.status, signal.values["bid"]) == ("stale", None)
    assert LEADER in signal.reason
    assert SECOND_LEADER in signal.reason
    assert bench.run(1, {LEADER: 102.0}).signal.status == "live"


@pytest.mark.parametrize("fault", ["one-sided", "wild quote", "wild trade"])
def test_a_fault_of_the_last_fresh_leader_stops_the_quotes_at_once(fault):
    bench = Bench(leader=[LEADER, SECOND_LEADER]).run(10).run(60, {OWN: 100.0, LEADER: 100.0})
    assert bench.signal.status == "live"
    if fault == "one-sided":
        bench.engine.quote(LEADER, bench.now_ns, 0.0, 100.01, 0.0, 5.0)
    elif fault == "wild quote":
        bench.quote(LEADER, 80.0)
    else:
        bench.engine.trade(LEADER, bench.now_ns, 80.0, 1.0, "sell")
    assert (bench.signal.status, bench.values["bid"]) == ("stale", None)
    assert bench.run(1, {LEADER: 100.0}).signal.status == "live"


def test_repeated_quotes_keep_one_of_several_leaders_fresh():
    bench = Bench(leader=[LEADER, SECOND_LEADER])
    for _ in range(100):
        bench.engine.quote(LEADER, bench.now_ns, 99.9, 100.1)
        bench.engine.quote(OWN, bench.now_ns, 99.9, 100.1)
        bench.wait(1)
        assert bench.signal.status == "live"


@pytest.mark.parametrize(
    ("own", "leader", "cause"),
    [
        (100.0, 1.1e5, f'multiplier = 1000 under [instruments."{LEADER}"]'),
        (1e5, 100.0, f'multiplier = 1000 under [instruments."{OWN}"]'),
        (100.0, 3.7, "another token of the same name"),
        (180.0, 100.0, "max_basis_bps"),
    ],
)
def test_a_basis_beyond_reason_halts_until_resumed(own, leader, cause):
    bench = Bench(leader=LEADER).run(1, {LEADER: leader, OWN: own})
    assert (bench.signal.status, bench.values["bid"], bench.values["fair"]) == (
        "halted",
        None,
        None,
    )
    assert cause in bench.signal.reason
    bench = bench.run(5).restarted().run(5)
    assert bench.signal.status == "halted"
    bench.engine.channels["mm"].strategy.on_resume(bench.now_ns)
    assert bench.run(1).signal.status == "live"


def test_mending_the_multiplier_lifts_the_halt():
    mids = {LEADER: 1e5, OWN: 100.0}
    bench = Bench(leader=LEADER).run(1, mids)
    bench.table["instruments"][LEADER]["multiplier"] = 1000
    assert bench.restarted().run(1, mids).values["fair"] == pytest.approx(100.0)


@pytest.mark.parametrize("book", [(0, 0, 0, 0), (99.0, 0, 5, 0), (0, 101.0, 0, 5)])
@pytest.mark.parametrize("seconds_before", [0, 10])
def test_an_empty_or_one_sided_book_is_not_quoted(book, seconds_before):
    bench = Bench(leader=LEADER).run(seconds_before).run(1, {LEADER: 100.0})
    bench.engine.quote(OWN, bench.now_ns, *book)
    bench.engine.trade(OWN, bench.now_ns, 100.0, 1.0, "buy")
    assert bench.values["bid"] is bench.values["ask"] is None
    assert "empty on one side" in bench.signal.reason
    assert bench.run(1).signal.status == "live"


def test_a_book_of_stray_orders_is_quoted_widely_off_the_leader():
    bench = Bench(leader=LEADER)
    for _ in range(200):
        bench.run(1, {LEADER: 100.0})
        bench.engine.quote(OWN, bench.now_ns, 20.0, 900.0, bench.steps, 1)
        assert bench.values["fair"] == pytest.approx(100.0, rel=0.01)
        assert bench.values["uncertainty_bps"] > 100


def test_a_delisting_halts():
    bench = Bench(leader=LEADER).run(5)
    bench.engine.notice(bench.now_ns, FeedStatus(OWN, "halted", "the venue has delisted it"))
    assert (bench.signal.status, bench.values["ask"]) == ("halted", None)
    assert "delisted" in bench.signal.reason
