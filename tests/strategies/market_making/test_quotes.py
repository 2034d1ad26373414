"""The width, the venue's rules and what is published."""

import math
import random
from decimal import Decimal

import numpy as np
import pytest

from tests.strategies.market_making.bench import LEADER, OWN, PARTS, Bench
from tickstate.errors import SettingsError
from tickstate.signals import Fill, Inventory


def is_multiple(value, step):
    return Decimal(repr(value)) % Decimal(repr(step)) == 0


@pytest.mark.parametrize("seed", range(24))
def test_published_quotes_always_fit_the_book_the_rules_and_the_fees(seed):
    chance = random.Random(seed)
    scale = chance.choice([1e-7, 1.0, 1000.0])
    tick, lot = float(f"{chance.choice([0.001, 0.05]) * scale:.3g}"), float(f"{0.01 / scale:.3g}")
    rules = {"tick_size": tick, "lot_size": lot, "min_notional": 7} if seed % 4 else {}
    fee_bps, limit = chance.choice([-1, 0, 2, 10]), 3 / scale
    settings = {"levels": 3, "max_inventory": limit} | ({"leader": LEADER} if seed % 3 else {})
    settings["model"] = chance.choice(["glft", "avellaneda_stoikov"])
    bench, heard = Bench(rules | {"maker_fee_bps": fee_bps}, **settings), {}
    bench.engine.on_signal(lambda signal: heard.update({signal.name: signal}))
    price, position, fee = 100.0 * scale, 0.0, max(fee_bps, 0) * 1e-4
    feed, quoted = bench.engine.markets[OWN].feed, 0
    for _ in range(800):
        bench.wait(chance.choice([0, 0.001, 0.05, 1]))
        price *= math.exp(chance.gauss(0, chance.choice([1e-5, 1e-4, 3e-3])))
        event = chance.random()
        if event < 0.4 and "leader" in settings:
            bench.quote(LEADER, price)
        elif event < 0.8:
            centre, half = round(price / tick) + chance.randint(-1, 1), chance.choice([1, 1, 2, 40])
            bid, ask = (float(f"{n * tick:.12g}") for n in (centre - half, centre + half))
            bench.engine.quote(OWN, bench.now_ns, bid, ask, chance.random(), chance.random())
        elif event < 0.95:
            bench.engine.trade(OWN, bench.now_ns, price, 1.0, chance.choice(["buy", "sell", None]))
        else:
            position = chance.uniform(-1.2, 1.2) * limit
            bench.send(Inventory(position=position))
        if bench.signal.status != "live":
            continue
        values, quoted = bench.values, quoted + 1
        assert [heard["mm"].values[side] for side in ("bids", "asks")] == [
            values["bids"],
            values["asks"],
        ]
        assert sum(values[f"{p}_bps"] for p in PARTS) == pytest.approx(values["half_spread_bps"])
        for sign, levels, opposite in (1, values["bids"], feed.ask), (-1, values["asks"], feed.bid):
            keenness = [sign * level_price for level_price, _ in levels]
            assert keenness == sorted(set(keenness), reverse=True)
            assert sum(size for _, size in levels) <= max(limit - sign * position, 0) * 1.000001
            for level_price, size in levels:
                assert not sign * level_price >= sign * opposite
                assert sign * (1 - level_price / values["fair"]) >= fee - 1e-8
                if rules:
                    assert is_multiple(level_price, tick)
                    assert is_multiple(size, lot)
                    assert level_price * size >= 7
    assert quoted > 500


@pytest.mark.parametrize("step_s", [1, 60])
@pytest.mark.parametrize("kind", ["quotes", "trades"])
def test_it_is_live_on_plain_prices_and_names_what_is_missing(kind, step_s):
    bench, chance, price = Bench({"stale_after_s": None}), random.Random(1), 100.0
    for _ in range(200):
        bench.wait(step_s)
        price *= math.exp(chance.gauss(0, 1e-4 * step_s**0.5))
        if kind == "quotes":
            bench.quote(OWN, price)
        else:
            bench.engine.trade(OWN, bench.now_ns, price)
        values = bench.values
        assert price * 0.99 < values["bid"] < values["fair"] < values["ask"] < price * 1.01
    assert values["missing"] == f"{'trades' if kind == 'quotes' else 'quotes'} of {OWN}"
    assert values["bid_size"] * price == pytest.approx(100, rel=0.25)


def test_small_moves_are_not_published():
    bench, heard = Bench({"maker_fee_bps": 10}).run(100), []
    bench.engine.on_signal(lambda signal: signal.name == "mm" and heard.append(signal))
    for step in range(50):
        bench.quote(OWN, 100 + 1e-4 * (step % 3))
    assert len(heard) <= 1
    bench.quote(OWN, 100.02)
    assert heard[-1].values["fair"] == pytest.approx(100.02, abs=0.001)


def test_a_sweep_counts_as_one_order_that_reaches_its_last_price():
    bench = Bench().run(2)
    for _ in range(300):
        bench.run(1)
        for price in (100.01, 100.02, 100.05):
            bench.engine.trade(OWN, bench.now_ns, price, 1.0, "buy")
    assert bench.values["fill_rate_per_s"] == pytest.approx(0.5, rel=0.05)
    assert bench.values["fill_decay_per_bps"] == pytest.approx(1 / 5, rel=0.05)


def test_informed_buying_widens_and_lifts_the_quotes():
    bench, chance = Bench(), random.Random(1)

    def trade(seconds, per_s, buy_share):
        for _ in range(seconds):
            bench.run(1)
            for order in range(per_s):
                is_buy, at_ns = chance.random() < buy_share, bench.now_ns + order * 10**7
                side = "buy" if is_buy else "sell"
                bench.engine.trade(OWN, at_ns, 100.01 if is_buy else 99.99, 1.0, side)
        return bench.values

    calm, toxic = trade(600, 3, 0.5), trade(10, 30, 0.97)
    assert toxic["adverse_selection_bps"] > 2 * calm["adverse_selection_bps"]
    assert toxic["skew_bps"] > abs(calm["skew_bps"])


@pytest.mark.parametrize("later", [99.9, 100.1])
def test_markouts_feed_the_adverse_selection_part(later):
    told, untold = Bench().run(60), Bench().run(60)
    for _ in range(90):
        told.send(Fill(side="buy", price=99.97, size=0.01))
    assert told.values["markout_bps"] is None
    told.run(7, {OWN: later})
    untold.run(7, {OWN: later})
    assert told.values["markout_bps"] == pytest.approx((later / 99.97 - 1) * 1e4, abs=0.2)
    loss_bps = max(100 - later, 0) * 100
    expected = 0.9 * loss_bps + 0.1 * untold.values["adverse_selection_bps"]
    assert told.values["adverse_selection_bps"] == pytest.approx(expected, abs=0.2)


def test_a_fill_in_the_wrong_units_moves_the_position_but_is_not_marked():
    bench = Bench().run(5)
    bench.send(Inventory(position=0.0))
    bench.send(Fill(side="buy", price=1e5, size=1.0))
    assert (bench.run(10).values["inventory"], bench.values["markout_bps"]) == (1.0, None)


def test_a_limit_below_the_smallest_order_halts():
    signal = Bench({"min_notional": 10}, max_inventory=0.05).run(1).signal
    assert (signal.status, signal.values["bid"]) == ("halted", None)
    assert "max_inventory" in signal.reason


@pytest.mark.parametrize("setting", [{"levels": 0}, {"order_size": -1}, {"model": "best"}])
def test_bad_settings_are_named(setting):
    with pytest.raises(SettingsError, match=next(iter(setting))):
        Bench(**setting)


def half_spreads_without_a_leader(sigma, seed):
    bench, chance, price, widths = Bench(), random.Random(seed), 100.0, []
    for _ in range(120):
        bench.quote(OWN, price)
        widths.append(bench.values["half_spread_bps"])
        bench.wait(1)
        price *= math.exp(chance.gauss(0, sigma))
    return widths


def test_the_first_quotes_without_a_leader_err_wide():
    wild = np.mean([half_spreads_without_a_leader(50e-4, seed) for seed in range(30)], axis=0)
    calm = half_spreads_without_a_leader(1e-4, 0)
    print("wild", wild[[0, 1, 2, 3, 4, 5, 10, 20, -1]].round(), "calm", np.round(calm[:31:5]))
    assert wild[:5].min() > wild[-1]
    assert calm[20] < 1.3 * calm[-1]


def test_silence_does_not_narrow_the_first_quotes():
    bench = Bench().run(1)
    for _ in range(20):
        bench.wait(1)
    assert bench.values["uncertainty_bps"] > 50
