"""A short chaos run, and proof that its witness sees each kind of wrong."""

import time

import pytest

from tests.chaos.run import Chaos
from tests.chaos.witness import HELD, Witness


async def test_faults_kills_and_restarts_never_give_a_wrong_signal(tmp_path):
    # A loaded machine slows the venues and the daemon, so the full run's limits are tighter.
    chaos = await Chaos(tmp_path, seed=1, back_within_s=50.0, most_age_s=8.0).run(faults=7, kills=2)
    counts = chaos.witness.counts
    assert chaos.witness.wrongs == []
    assert (counts["faults"], counts["kills"]) == (7, 2)
    assert min(counts[key] for key in ("suspensions", "reloads", "broker restarts")) == 1
    assert counts["live signals"] > 100
    assert counts["fills acknowledged"] > 10


@pytest.mark.parametrize(
    ("name", "kind", "later_s", "values", "rule"),
    [
        ("x", "market", 1.0, {"mid": 5.0}, None),
        ("x", "market", 4.0, {"mid": 5.0}, "dead data"),
        ("x", "market", 1.0, {"mid": 5.5}, "dead data"),
        ("by-http", "ledger", 1.0, {"fills": 1}, None),
        ("by-http", "ledger", 4.0, {"fills": 1}, "dead data"),
        ("by-http", "ledger", 1.0, {"fills": 0}, "acknowledged"),
        ("by-http", "ledger", 1.0, {"fills": 2}, "acknowledged"),
        (HELD, "ledger", 1.0, {"ticks": 1}, "acknowledged"),
    ],
)
def test_the_witness_sees_what_is_wrong(name, kind, later_s, values, rule):
    witness, now_s = Witness({name: ["x"]}), time.time()
    witness.quoted("x", 5.0)
    witness.delivered("x", "quotes", now_s, now_s)
    witness.sent_s[name], witness.acknowledged_s[name], witness.halted_s = [now_s], [now_s], now_s
    times = dict.fromkeys(("ts_ns", "expires_ns"), (now_s + later_s) * 1e9)
    witness.hear("stream", {"name": name, "kind": kind, "status": "live", "values": values} | times)
    assert [key for key in witness.counts if "wrong" in key] == [f"wrong: {rule}"] * bool(rule)
