import numpy as np
import pytest

from tickstate.estimators import VPIN, ConditionalPIN, FlowToxicity, Microprice, OrderFlowImbalance


def test_vpin_equals_bucketing_each_unit_of_volume():
    rng = np.random.default_rng(1)
    is_buy, sizes = rng.random(2000) < 0.6, np.ceil(rng.lognormal(1, 2, 2000)).astype(int)
    vpin = VPIN(bucket_volume=100, buckets=20).update_many(is_buy, sizes).vpin
    units = np.repeat(np.where(is_buy, 1, -1), sizes)
    buckets = abs(units[: len(units) // 100 * 100].reshape(-1, 100).mean(axis=1))
    expected = [buckets[:n][-20:].mean() if n else np.nan for n in sizes.cumsum() // 100]
    assert vpin == pytest.approx(expected, nan_ok=True)


def test_vpin_takes_a_trade_of_any_size_at_once():
    vpin = VPIN(bucket_volume=1e-30)
    vpin.update(True, 1e30)
    assert vpin.vpin == pytest.approx(1.0)


def test_vpin_sizes_its_buckets_to_fifty_trades():
    rng, vpin = np.random.default_rng(2), VPIN()
    for size in (1.0, 1000.0, 100.0):
        vpin.update_many(rng.random(20_000) < 0.5, rng.exponential(size, 20_000))
        assert vpin.bucket_volume == pytest.approx(50 * size, rel=0.05)


def test_conditional_pin_forgets_and_learns_again():
    rng, model = np.random.default_rng(3), ConditionalPIN(5000, least_half_life_orders=1200)
    for start, buy_share in enumerate([0.8, 0.5, 0.3]):
        model.update_many(rng.random(50_000) < buy_share, 50_000 * start + np.arange(50_000))
        assert model.pin == pytest.approx(abs(2 * buy_share - 1), abs=0.04)


def test_toxicity_does_not_depend_on_the_unit_of_size_or_on_the_side():
    rng = np.random.default_rng(4)
    is_buy, sizes, times = rng.random(500) < 0.6, rng.lognormal(size=500), np.arange(500)
    coins = FlowToxicity().update_many(is_buy, sizes, times).pressure
    mirrored = FlowToxicity().update_many(~is_buy, sizes * 1e9, times).pressure
    assert coins == pytest.approx(-mirrored, nan_ok=True)
    assert np.nanmean(coins) > 0.02


def test_toxicity_counts_a_move_only_if_the_flow_made_it_and_it_was_seen():
    def after_three_buys(price, has_outage=False):
        flow = FlowToxicity()
        for t in range(200):
            flow.update(t % 2 == 0, 1.0, t, 100.01 if t % 2 == 0 else 99.99)
        if has_outage:
            flow.interrupt()
        for _ in range(3):
            flow.update(True, 3.0, 200, price)
        return flow.pressure

    still = after_three_buys(100.01)
    assert still < 0.4
    assert after_three_buys(105.0) > 0.9
    assert after_three_buys(95.0) == pytest.approx(still)
    assert after_three_buys(105.0, has_outage=True) == pytest.approx(still, abs=0.01)


@pytest.mark.parametrize("slope", [0.0, 0.5])
def test_microprice_learns_how_much_sizes_foretell(slope):
    rng = np.random.default_rng(5)
    imbalance = rng.uniform(-1, 1, 20_000)
    moves = np.where(rng.random(20_000) < 0.5 + 0.5 * slope * imbalance, 1.0, -1.0)
    mid = 10_000 + moves.cumsum() - moves
    results = Microprice().update_many(mid - 1, mid + 1, 1 + imbalance, 1 - imbalance)
    assert results.slope[5000:].mean() == pytest.approx(slope, abs=0.05)
    assert results.microprice == pytest.approx(mid + results.slope * imbalance, abs=1e-9)


def test_microprice_without_sizes_is_the_mid():
    model = Microprice()
    model.update(99.0, 101.0, 0.0, 0.0)
    assert model.microprice == 100.0


@pytest.mark.parametrize(
    ("quote", "flow"),
    [
        ((99, 101, 8, 7), 3),
        ((100, 101, 2, 7), 2),
        ((98, 101, 9, 7), -5),
        ((99, 101, 5, 1), 6),
        ((99, 100, 5, 4), -4),
        ((99, 102, 5, 9), 7),
    ],
)
def test_order_flow_imbalance_counts_each_kind_of_change_and_decays(quote, flow):
    model = OrderFlowImbalance(half_life_s=10)
    model.update(99, 101, 5, 7, t=0)
    model.update(*quote, t=1)
    assert (model.imbalance, model.share) == (flow, np.sign(flow))
    model.update(*quote, t=11)
    assert model.imbalance == flow / 2
