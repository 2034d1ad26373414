import itertools

import pytest

from tests.strategies.market_making.bench import LEADER, OWN, SECOND_LEADER, Bench
from tests.support import SECOND
from tickstate.errors import InputError
from tickstate.signals import Fill, Inventory, Reward


def test_never_sent_it_is_null_and_the_quotes_are_unskewed():
    bench = Bench().run(100)
    bench.send(Fill(side="buy", price=99.9, size=1.0))
    values = bench.values
    assert (bench.signal.status, values["inventory"], values["skew_bps"]) == ("live", None, 0)
    assert values["bid"] + values["ask"] == pytest.approx(2 * values["fair"])


def test_a_position_skews_the_quotes_and_the_limit_takes_a_side_away():
    bench = Bench(order_size=1, max_inventory=5).run(20)
    flat = bench.values
    bench.send(Inventory(position=2.0))
    assert (bench.values["bid"] < flat["bid"], bench.values["ask"] < flat["ask"]) == (True, True)
    bench.send(Inventory(position=4.75))
    assert (bench.values["bid_size"], bench.values["ask_size"]) == (0.25, 1)
    for position, gone, kept in (5.0, "bid", "ask"), (-7.0, "ask", "bid"):
        bench.send(Inventory(position=position))
        assert (bench.values[gone], bench.values[f"{gone}_size"]) == (None, None)
        assert bench.values[f"{kept}_size"] == 1


def test_only_a_negative_edge_lets_it_pay_to_unwind():
    edges_bps = []
    for min_edge_bps in (0, -10):
        bench = Bench(max_inventory=5, min_edge_bps=min_edge_bps).run(20)
        bench.send(Inventory(position=5.0))
        edges_bps.append((bench.values["ask"] / bench.values["fair"] - 1) * 1e4)
    assert edges_bps == pytest.approx([2, 0], abs=1e-6)


def test_a_fill_counts_only_if_newer_in_whatever_order_they_come():
    now_ns = Bench().run(5).now_ns
    messages = [
        Inventory(position=9.0, ts_ns=now_ns - 4 * SECOND),
        Fill(side="buy", price=100.0, size=0.5, ts_ns=now_ns - 3 * SECOND),
        Inventory(position=1.0, ts_ns=now_ns - 3 * SECOND),
        Fill(side="sell", price=100.0, size=0.25, ts_ns=now_ns - 2 * SECOND),
    ]
    for ordering in itertools.permutations(messages):
        bench = Bench().run(5)
        for message in ordering:
            bench.send(message)
        assert bench.values["inventory"] == 0.75


def test_messages_without_a_time_count_in_order():
    bench = Bench().run(1)
    for position in (1.0, 3.0):
        bench.send(Inventory(position=position))
        bench.send(Fill(side="buy", price=100.0, size=0.5))
        assert bench.values["inventory"] == position + 0.5


def test_an_old_position_makes_the_signal_stale_and_fills_do_not_renew_it():
    bench = Bench().run(1)
    bench.send(Inventory(position=1.0))
    bench.run(59).send(Fill(side="buy", price=100.0, size=0.5))
    assert bench.signal.expires_ns == bench.now_ns + SECOND
    signal = bench.run(2).signal
    assert (signal.status, signal.values["bid"]) == ("stale", None)
    assert "61 s old" in signal.reason
    bench.send(Inventory(position=1.5))
    assert bench.signal.status == "live"


def test_a_position_from_before_a_restart_is_stale():
    assert Bench().run(5).restarted().run(1).signal.status == "live"
    before = Bench().run(5)
    before.send(Inventory(position=1.0))
    bench = before.restarted().run(1)
    bench.send(Inventory(position=1.0, ts_ns=before.now_ns + SECOND))
    assert (bench.signal.status, "before the restart" in bench.signal.reason) == ("stale", True)
    bench.send(Inventory(position=2.0))
    assert (bench.signal.status, bench.values["inventory"]) == ("live", 2.0)


def test_positions_are_summed_across_venues_in_the_instruments_units():
    bench = Bench(leader=[LEADER, SECOND_LEADER]).run(1)
    for name, position in (OWN, 5.0), (LEADER.lower(), -1.0), (SECOND_LEADER, -0.003):
        bench.send(Inventory(position=position, instrument=name))
    assert bench.values["inventory"] == 1.0


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (Inventory(position=1.0, instrument=LEADER), "not a leg"),
        (Inventory(position=1.0, ts_ns=1_700_000_000_000), "nanoseconds"),
        (Inventory(position=1.0, ts_ns=1_800_000_000 * SECOND), "future"),
        (Fill(side="buy", price=100.0, size=-1.0), "size"),
        (Reward(arm="a", value=1.0), "takes no reward"),
    ],
)
def test_a_bad_input_is_refused_and_changes_nothing(message, cause):
    bench = Bench().run(1)
    before = bench.signal
    with pytest.raises(InputError, match=cause):
        bench.send(message)
    assert bench.signal == before


def test_a_venue_with_no_statement_counts_as_its_fills():
    bench = Bench(leader=[LEADER, SECOND_LEADER]).run(5)
    bench.send(Inventory(position=3000.0))
    bench.send(Fill(side="sell", price=1e5, size=2.0, instrument=SECOND_LEADER))
    assert bench.values["inventory"] == 1000.0
    bench.send(Inventory(position=-3.0, instrument=SECOND_LEADER))
    assert bench.values["inventory"] == 0.0
