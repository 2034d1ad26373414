import json
import math

import numpy as np
import pytest

from tests.strategies.market_data import (
    NAME,
    PUMPS,
    VENUES,
    batch,
    dispersed_flow,
    final_values,
    informed_share,
    new_engine,
    pump,
    qlike,
    sample,
    second_quotes,
    toxicity_by_sampling,
    trades,
    variance_forecasts,
)
from tests.support import SECOND, T0
from tickstate import Engine
from tickstate.compiled import interpreted
from tickstate.signals import Value
from tickstate.ticks import MILLISECOND_NS, QUOTE, TIME_NS, VENUE_MS, FeedStatus, TickBatch


def poisson_times(rng, rate, count):
    return rng.exponential(1 / rate, count).cumsum()


def sides(rng, count, buy_share=0.5):
    return np.where(rng.random(count) < buy_share, 1, -1)


def walking_quotes(rng, start_s, seconds, price=100.0):
    mid = price * np.exp(rng.normal(0, 1e-4, seconds).cumsum())
    return batch(QUOTE, T0 + (start_s + np.arange(seconds)) * SECOND, mid - 0.005, mid + 0.005)


@pytest.mark.parametrize("venue", VENUES)
def test_sigma_forecasts_the_next_minute(venue):
    squares, forecasts = variance_forecasts(second_quotes(venue))
    own = forecasts.pop("market")
    half = len(own) // 2
    for name, part in {"first half": slice(half), "held out": slice(half, None)}.items():
        ratio, loss = squares[part].sum() / own[part].sum(), qlike(squares[part], own[part])
        best = min(qlike(squares[part], forecast[part]) for forecast in forecasts.values())
        print(f"{venue}, {name}: ratio {ratio:.2f}, QLIKE {loss:.2f}, best baseline {best:.2f}")
        assert 0.9 < ratio < 1.1
        assert loss < best


@pytest.mark.parametrize("name", PUMPS)
def test_toxicity_catches_a_pump_within_30_seconds(name):
    ticks, pump_ns = pump(name)
    samplings = toxicity_by_sampling(ticks, pump_ns + 30 * SECOND)
    # A sweep's passing readings do not count: the pump must show in what a reader is left with.
    times_ns, toxicity = samplings["timestamp"]
    times_s, toxicity = (
        (times_ns[times_ns >= pump_ns] - pump_ns) / 1e9,
        toxicity[times_ns >= pump_ns],
    )
    polled = sample(ticks, pump_ns + np.arange(31) * SECOND, lambda market: market.toxicity)
    for sampling, (sampled_ns, readings) in samplings.items():
        median, limit = np.nanquantile(readings[sampled_ns < pump_ns], [0.5, 0.99])
        assert toxicity.max() > limit + 0.1
        assert polled.max() > limit + 0.05
        assert median < 0.1
        print(
            f"{name}, each {sampling}: median {median:.2f}, 99% {limit:.2f},",
            f"passed at {times_s[toxicity > limit][0]:.1f} s, peak {toxicity.max():.3f},",
            f"or {polled.max():.3f} if read once a second",
        )


def toxicity_around_a_burst(rng, rate, buy_share, larger=1):
    """After each of 2,000 balanced orders, and each of 1,000 that come 30 times as fast."""
    calm = poisson_times(rng, rate, 2000)
    times = np.append(calm, calm[-1] + poisson_times(rng, 30 * rate, 1000))
    signs = np.append(sides(rng, 2000), sides(rng, 1000, buy_share))
    ticks = trades(times, signs, rng.lognormal(size=3000) * np.repeat([1, larger], [2000, 1000]))
    # Each order crosses the spread and leaves the price a little further its way.
    ticks.numbers[:, 0] *= np.exp(2e-4 * (signs + signs.cumsum()))
    toxicity = sample(ticks, ticks.keys[:, TIME_NS], lambda market: market.toxicity)
    return toxicity[:2000], toxicity[2000:]


@pytest.mark.parametrize(("larger", "most_tripped"), [(1, 4), (5, 12)])
@pytest.mark.parametrize("rate", [1 / 30, 2.0])
def test_a_balanced_burst_is_calmer_than_calm(rate, larger, most_tripped):
    rng, tripped, shares = np.random.default_rng(1), 0, []
    for _ in range(50):
        calm, burst = toxicity_around_a_burst(rng, rate, 0.5, larger)
        above = burst > np.nanquantile(calm, 0.99)
        tripped += above.any()
        shares.append(above.mean())
    print(f"{tripped} of 50 bursts touch the percentile, on {np.mean(shares):.3%} of orders")
    # A burst's first orders look like any others, of which 1% pass by definition.
    assert tripped <= most_tripped
    assert np.mean(shares) < 0.002


@pytest.mark.parametrize("rate", [1 / 30, 2.0])
def test_a_one_sided_burst_trips_toxicity(rate):
    calm, burst = toxicity_around_a_burst(np.random.default_rng(2), rate, 0.95)
    assert np.median(burst) > np.nanquantile(calm, 0.99)


@pytest.mark.parametrize("epsilon", [50, 300])
@pytest.mark.parametrize(
    ("pin", "alpha"), [(0.0, 0.4), (0.1, 0.2), (0.1, 0.5), (0.2, 0.4), (0.3, 0.4), (0.4, 0.6)]
)
def test_pin_is_right_when_activity_is_dispersed(pin, alpha, epsilon):
    rng = np.random.default_rng(3)
    runs = [final_values(dispersed_flow(rng, pin, alpha, epsilon)) for _ in range(40)]
    errors = np.array([values["pin"] - pin for values in runs])
    mean, worst, within = abs(errors).mean(), abs(errors).max(), np.mean(abs(errors) < 0.03)
    print(f"pin {pin}, ε {epsilon}: error {mean:.3f}, worst {worst:.3f}, in 0.03 {within:.0%}")
    # Chance alone moves the informed share of 250 buckets' orders by up to 0.02.
    assert mean < 0.03
    assert abs(errors.mean()) < (0.015 if pin else 0.02)
    assert pin or worst < 0.05


@pytest.mark.parametrize("bucket_s", [0.1, 60.0, 3000.0])
def test_pin_is_the_informed_share_of_the_orders_that_came_at_any_pace(bucket_s):
    errors = []
    for seed in range(20):
        ticks = dispersed_flow(np.random.default_rng(seed), 0.3, 0.4, 50, bucket_s)
        informed = informed_share(np.random.default_rng(seed), 0.3, 0.4, 50)
        errors.append(final_values(ticks)["pin"] - informed)
    assert np.abs(errors).max() < 0.03


@pytest.mark.parametrize("rate", [1 / 30, 1.0, 2000.0])
@pytest.mark.parametrize("pin", [0.0, 0.25])
def test_buckets_size_themselves(rate, pin):
    ticks = dispersed_flow(np.random.default_rng(4), pin, 0.5, 50, 100 / rate, buckets=1000)
    values = final_values(ticks)
    assert values["pin"] == pytest.approx(pin, abs=0.04)
    assert values["vpin"] == pytest.approx(0.3 if pin else 0.11, abs=0.1)


def test_a_clock_too_coarse_for_the_pace_merges_nothing():
    ticks = dispersed_flow(np.random.default_rng(5), 0.25, 0.5, 200, bucket_s=0.2)
    exact = final_values(ticks)
    ticks.keys[:, TIME_NS] -= ticks.keys[:, TIME_NS] % MILLISECOND_NS
    assert final_values(ticks)["pin"] == pytest.approx(exact["pin"], abs=0.01)


@pytest.mark.parametrize("fills_apart_ns", [0, 20_000, 3 * MILLISECOND_NS])
def test_a_sweep_is_one_order(fills_apart_ns):
    rng = np.random.default_rng(6)
    times, signs = np.arange(3000.0), sides(rng, 3000)
    sizes, fills = rng.lognormal(size=3000), rng.integers(1, 30, 3000)
    whole = final_values(trades(times, signs, sizes))

    ticks = trades(*(np.repeat(column, fills) for column in (times, signs, sizes / fills)))
    if fills_apart_ns > MILLISECOND_NS:
        ticks.keys[:, VENUE_MS] = ticks.keys[:, TIME_NS] // MILLISECOND_NS
    ticks.keys[:, TIME_NS] += fills_apart_ns * np.concatenate([np.arange(n) for n in fills])
    split = final_values(ticks)
    assert (split["trades"], split["orders"]) == (fills.sum(), 3000)
    assert split["pin"] == pytest.approx(whole["pin"], abs=1e-6)
    assert split["vpin"] == pytest.approx(whole["vpin"], abs=0.02)
    assert split["pressure"] == pytest.approx(whole["pressure"], abs=0.005)


def test_pressure_has_the_side_of_the_flow_goes_out_and_fades_in_silence():
    engine, sent = new_engine(), []
    engine.play(trades(np.arange(200.0), np.resize([1, -1], 200)))
    engine.on_signal(lambda signal: sent.append(signal.values["pressure"]))
    engine.play(trades(200 + np.arange(30) / 10, -1, 3.0))
    assert min(sent) < -0.7
    engine.advance(T0 + 300 * SECOND)
    assert engine.markets[NAME].toxicity <= 0.01


def known(values):
    return {name for name, value in values.items() if value is not None}


def test_each_kind_of_data_gives_what_it_can_and_no_more():
    rng, times = np.random.default_rng(7), np.arange(500.0)
    always = {"quotes", "trades", "orders", "rejected", "price", "sigma_bps", "sigma_sd_bps"}
    book = {"mid", "microprice", "best_bid", "best_ask", "spread_bps"}
    flow = {"pin", "toxicity", "pressure"}
    assert known(final_values(walking_quotes(rng, 0, 1))) == always | book
    assert known(final_values(trades(times, 0))) == always
    assert known(final_values(trades(times, sides(rng, 500), 0.0))) == always | flow
    assert known(final_values(trades(times, sides(rng, 500)))) == always | flow | {"vpin"}


def test_a_series_has_a_volatility_while_it_is_positive():
    engine, name = Engine({"watch": ["series:x"]}), "series:x"
    values = np.exp(np.random.default_rng(8).normal(0, 0.06, 1000).cumsum())
    for hour, value in enumerate(values.tolist()):
        engine.send(name, T0 + hour * 3600 * SECOND, Value(value=value))
    assert engine.signal(name).values["sigma_bps"] == pytest.approx(10, rel=0.25)
    engine.send(name, engine.now_ns + SECOND, Value(value=-1.0))
    signal = engine.signal(name)
    assert (signal.status, signal.values["price"], signal.values["sigma_bps"]) == ("live", -1, None)


@pytest.mark.parametrize("gap", ["outage", "unreported outage", "restart"])
def test_a_gap_is_not_learned_as_a_return(gap):
    rng, engine = np.random.default_rng(9), new_engine()
    engine.play(walking_quotes(rng, 0, 3600))
    before = engine.signal(NAME).values
    if gap == "outage":
        engine.notice(T0 + 3600 * SECOND, FeedStatus(NAME, "down"))
    elif gap == "restart":
        saved, engine = json.loads(json.dumps(engine.markets[NAME].save())), new_engine()
        engine.markets[NAME].restore(saved)
        engine.markets[NAME].on_restart(3600.0, T0 + 7200 * SECOND)
    engine.play(walking_quotes(rng, 7200, 3, price=102.0))
    after = engine.signal(NAME).values
    assert after["sigma_bps"] == pytest.approx(before["sigma_bps"], rel=0.15)
    if gap != "unreported outage":
        assert after["sigma_sd_bps"] > 1.5 * before["sigma_sd_bps"]


def test_toxicity_is_unknown_during_an_outage():
    engine = new_engine()
    engine.play(trades(np.arange(100.0), 1))
    engine.notice(T0 + 100 * SECOND, FeedStatus(NAME, "down"))
    market = engine.markets[NAME]
    assert (math.isnan(market.toxicity), market.pressure) == (True, 0.0)
    engine.play(trades(np.arange(5000.0, 5020.0), 1))
    assert market.pressure > 0.3


def test_compiled_and_interpreted_agree_on_wild_ticks():
    rng = np.random.default_rng(10)
    times = rng.choice([0.0, 1e-4, 1.0, 1e5], 3000, p=[0.3, 0.2, 0.49, 0.01]).cumsum()
    ticks = trades(times, rng.integers(-1, 2, 3000), rng.choice([0.0, 1e-30, 1.0, 1e30], 3000))
    ticks.numbers[:, 0] = rng.choice([1e-30, 1.0, 1.0, 1e30], 3000)
    quotes = walking_quotes(rng, int(times[-1]) + 1, 100)
    ticks = TickBatch(
        np.vstack([ticks.keys, quotes.keys]), np.vstack([ticks.numbers, quotes.numbers])
    )
    values = final_values(ticks)
    assert None not in values.values()
    assert all(0 <= values[name] <= 1 for name in ("pin", "vpin", "toxicity"))
    with interpreted():
        assert final_values(ticks) == pytest.approx(values)


@pytest.mark.parametrize(("sign", "side"), [(1, "buy"), (-1, "sell")])
@pytest.mark.parametrize(("step_bps", "is_toxic"), [(0.5, True), (0.0, False)])
def test_many_small_orders_are_toxic_if_they_move_the_price(sign, side, step_bps, is_toxic):
    coin = "venue:COIN/USD"
    engine = Engine({"watch": [coin]})
    for second in range(1, 601):
        engine.trade(coin, second * 10**9, 100.0, 1.0, "buy" if second % 2 else "sell")
    for order in range(1, 301):
        price = 100.0 * (1 + sign * step_bps * 1e-4 * order)
        engine.trade(coin, 600 * 10**9 + order * 10**8, price, 0.1, side)
    assert (sign * engine.signal(coin).values["pressure"] > 0.7) == is_toxic
