import itertools
import math

import pytest

from tests.strategies.cross_exchange.recorded import QUOTES_1S, engine_for, merged, quotes_1s
from tests.strategies.cross_exchange.scripted import BASIS_BPS, FEE_BPS, HALF_WIDTH_BPS, Pair
from tests.support import SECOND
from tickstate.research.paper import find_paper
from tickstate.ticks import QUOTE, Funding


def on_paper(pair):
    paper = find_paper("cross_exchange")(pair.engine, "x")
    pair.after_quote = lambda leg: paper.on_tick(leg, QUOTE, pair.now_ns)
    pair.run(600)
    return paper


def price(deviation_bps):
    return 100 * math.exp((BASIS_BPS + deviation_bps) * 1e-4)


def test_a_round_trip_fills_at_the_next_quotes_and_pays_four_fees():
    pair = Pair(size=2.0)
    paper = on_paper(pair)
    pair.both(50.0).both(30.0).both(-2.0).both(1.0).both(0.0)
    ours, *baselines = paper.results()
    turnover = 2.0 * (price(30) + price(1) + 200)
    costs = turnover * (FEE_BPS + HALF_WIDTH_BPS) * 1e-4
    assert ours.profit == pytest.approx(2.0 * (price(30) - price(1)) - costs, rel=1e-5)
    assert ours.fees == pytest.approx(turnover * FEE_BPS * 1e-4, rel=1e-5)
    assert (ours.trades, ours.figures["Round trips"], ours.figures["Won"]) == (4, 1, 1)
    assert ours.equity[-1][1] == ours.profit
    assert [result.label for result in baselines] == [f"fixed ±{n} bps" for n in (10, 13, 28)]
    # They wait for a spread of zero, which the basis never allows.
    assert all(result.figures["Open at the end"] for result in baselines)


def test_a_dislocation_that_is_gone_on_arrival_loses_the_costs():
    pair = Pair(size=1.0)
    paper = on_paper(pair)
    pair.both(50.0).both(-1.0).both(-1.0).both(-1.0)
    assert paper.results()[0].profit == pytest.approx(-0.1, rel=0.01)


def test_a_size_beyond_the_book_pays_its_width_again():
    pair = Pair(size=100.0)
    paper = on_paper(pair)
    pair.both(50.0).both(-1.0).both(-1.0).both(-1.0)
    assert paper.results()[0].profit == pytest.approx(-14.0, rel=0.01)


def test_funding_is_paid_while_the_position_is_open():
    profits = []
    for rate in (0.0, 0.001):
        pair = Pair(("one:BTC/USDT:USDT", "two:BTC/USDT"), size=1.0)
        paper = on_paper(pair)
        pair.engine.notice(pair.now_ns, Funding(pair.a, rate, pair.now_ns + 4 * SECOND, 3600.0))
        for deviation_bps in (-60, -60, -60, -60, -60, 1, 1, 1):
            pair.both(deviation_bps)
        profits.append(paper.results()[0].profit)
    assert profits[0] - profits[1] == pytest.approx(0.1, rel=0.01)


def test_a_halt_closes_the_position_at_a_loss():
    pair = Pair(size=1.0)
    paper = on_paper(pair)
    for _ in range(300):
        pair.basis_bps += 0.2 if pair.basis_bps > BASIS_BPS else 50.0
        pair.run(1)
    ours = paper.results()[0]
    assert pair.signal.status == "halted"
    assert (ours.profit < -0.2, ours.figures["Open at the end"]) == (True, 0)


def test_where_the_model_is_true_the_edge_is_what_a_trade_pays():
    pair = Pair(size=1.0, step_s=0.1, tail_probability=0.2)
    pair.shock_bps *= 8.0
    paper, edges_bps = on_paper(pair), []
    before, seen = paper.results()[0], pair["triggers"]
    for _ in range(60_000):
        was_flat = not pair.strategy.trigger.holding
        if pair.run(0.1).strategy.trigger.count > seen and was_flat:
            edges_bps.append(pair["edge_bps"])
        seen = pair.strategy.trigger.count
    paid_bps = (paper.results()[0].profit - before.profit) * 100 / len(edges_bps)
    assert len(edges_bps) > 100
    # The exit overshoots the basis by part of a step, in the trader's favour.
    assert -0.5 < paid_bps - sum(edges_bps) / len(edges_bps) < 2.0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fee_bps", "latency_s"), [(5, 0.1), (0.5, 0.1), (0.5, 1), (0, 0.1), (0, 1)]
)
@pytest.mark.parametrize("legs", list(itertools.combinations(QUOTES_1S, 2)), ids="-".join)
def test_the_recorded_quotes(legs, fee_bps, latency_s):
    """`pytest -s` prints the results that the guide gives."""
    engine = engine_for(legs, fee_bps, hedge_latency_s=latency_s)
    batch = merged(engine, {leg: quotes_1s(leg) for leg in legs})
    paper, names = find_paper("cross_exchange")(engine, "x"), list(engine.markets)
    edges_bps = []
    for row, (now_ns, slot, kind, _) in enumerate(batch.keys.tolist()):
        engine.play(batch, row, row + 1)
        paper.on_tick(names[slot], kind, now_ns)
        if engine.channels["x"].strategy.trigger.count > len(edges_bps):
            edges_bps.append(engine.signal("x").values["edge_bps"])
    mean_bps = sum(edges_bps) / max(len(edges_bps), 1)
    print(f"\n{legs}, {fee_bps} bps, {latency_s} s: mean edge {mean_bps:.2f} bps")
    for result in paper.results():
        print(f"  {result.label}: {result.profit:.2f} in {result.figures['Round trips']:.0f}")
        assert result.fees == pytest.approx(result.trades * 1000 * fee_bps * 1e-4, rel=0.02)
    assert paper.results()[0].figures["Round trips"] <= len(edges_bps)
