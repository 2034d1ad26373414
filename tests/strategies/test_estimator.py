import doctest
import re
import tomllib

import numpy as np
import pytest

from tests.support import ROOT, SECOND, T0
from tickstate import Engine
from tickstate.engine.measures import measures
from tickstate.errors import SettingsError
from tickstate.estimators import (
    VPIN,
    DecayedMoments,
    KalmanSpread,
    RecursiveLeastSquares,
    TimeWeightedMoments,
)
from tickstate.signals import Value
from tickstate.ticks import FeedStatus

A, B, S = "binance:BTC/USDT", "bybit:BTC/USDT", "series:x"
GUIDE = ROOT / "docs" / "estimators.md"


def engine_with(**strategies):
    tables = {name: {"kind": "estimator"} | table for name, table in strategies.items()}
    return Engine({"strategies": tables})


def push(engine, values, start=0):
    for i, value in enumerate(values, start):
        engine.send(S, T0 + i * SECOND, Value(value=value))


def test_the_guide_runs_as_written(tmp_path, monkeypatch):
    text = GUIDE.read_text()
    tables = re.findall(r"```toml\n(.*?)```", text, re.DOTALL)
    for table in tables:
        Engine(tomllib.loads(table))
    (tmp_path / "floor.toml").write_text(tables[-1])
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(text.replace("```", ""), {}, "guide", None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted
    assert not failed


def test_signals_and_metrics_are_the_estimators_own_results():
    engine = engine_with(
        spread={"instrument": B, "estimator": "kalman_spread", "inputs": {"x": A}},
        beta={
            "instrument": B,
            "estimator": "RecursiveLeastSquares",
            "parameters": {"n": 2},
            "field": "return_bps",
            "inputs": {"x": [1, f"{A} return_bps"]},
        },
        width={
            "instrument": A,
            "estimator": "DecayedMoments",
            "parameters": {"half_life_s": 5},
            "field": "spread_bps",
            "every_s": 1,
        },
        flow={"instrument": A, "estimator": "VPIN", "parameters": {"bucket_volume": 5}},
    )
    rng = np.random.default_rng(0)
    x = 1e4 + rng.normal(0, 0.3, 200).cumsum()
    y, t, is_buy = x + rng.normal(0, 0.1, 200), np.arange(200) / 2, rng.random(200) < 0.7
    for i in range(200):
        now_ns = T0 + i * SECOND // 2
        engine.quote(A, now_ns, x[i] - 0.5, x[i] + 0.5)
        engine.trade(A, now_ns, x[i], 1.0, "buy" if is_buy[i] else "sell")
        engine.quote(B, now_ns, y[i] - 0.5, y[i] + 0.5)
    dx, dy = 1e4 * np.diff(np.log([x, y]))
    coef = RecursiveLeastSquares(2).update_many(np.column_stack([dx**0, dx]), dy).coef[-1]
    expected = {
        ("spread", "hedge_ratio"): KalmanSpread().update_many(x, y).hedge_ratio[-1],
        ("beta", "coef_1"): coef[1],
        ("width", "mean"): DecayedMoments(5).update_many(1e4 / x[::2], t[::2]).mean[-1],
        ("width", "samples"): 100,
        ("flow", "vpin"): VPIN(bucket_volume=5).update_many(is_buy, t**0).vpin[-1],
    }
    metrics = {measure.name: dict(measure.samples) for measure in measures(engine)}
    for (name, key), value in expected.items():
        assert engine.signal(name).status == "live"
        assert engine.signal(name).values[key] == pytest.approx(value)
        assert metrics[f"tickstate_estimator_{key}"][name,] == pytest.approx(value)
    assert list(metrics["tickstate_estimator_mean"]) == [("width",)]

    engine.quote(B, now_ns + 60 * SECOND, y[-1] - 0.4, y[-1] + 0.4)
    assert engine.signal("spread").values["samples"] == 200


def test_a_refused_sample_is_counted_and_the_signal_says_why():
    engine = engine_with(coin={"instrument": S, "estimator": "BetaBernoulli", "warm_up": 3})
    push(engine, [1, 0])
    assert engine.signal("coin").reason == "learning: 2 of 3 samples"
    push(engine, [1, 0.5], start=2)
    signal = engine.signal("coin")
    assert (signal.status, signal.values["mean"], signal.values["refused"]) == ("warming", 0.6, 1)
    assert "must be True or False" in signal.reason
    push(engine, [1], start=4)
    assert engine.signal("coin").status == "live"


def test_a_value_is_weighed_by_the_time_for_which_it_held():
    table = {"estimator": "TimeWeightedMoments", "parameters": {"half_life_s": 9}}
    engine = engine_with(held={"instrument": S} | table)
    push(engine, [1.0, 2.0])
    push(engine, [50.0], start=4)
    expected = TimeWeightedMoments(9).update_many([1, 2], [1, 3]).mean[-1]
    assert engine.signal("held").values["mean"] == pytest.approx(expected)


def stay(x, dt):
    return x


def test_a_model_function_is_named_in_the_settings():
    functions = {"transition": f"{__name__}:stay", "observe": "math:exp"}
    rest = {"process_noise": 0.01, "observation_noise": 1, "prior_mean": 4, "prior_covariance": 1}
    table = {"estimator": "UnscentedKalmanFilter", "parameters": functions | rest}
    engine = engine_with(level={"instrument": S} | table)
    push(engine, [100.0] * 20)
    assert engine.signal("level").values["mean_0"] == pytest.approx(np.log(100), abs=0.01)


@pytest.mark.parametrize(
    ("change", "samples"),
    [
        ({}, 21),
        ({"parameters": {"probability": 0.1, "half_life_s": 5}}, 21),
        ({"parameters": {"probability": 0.9, "half_life_s": 50}}, 1),
        ({"field": "log_price"}, 1),
        ({"estimator": "Moments", "parameters": {}}, 1),
    ],
)
def test_a_restart_keeps_what_still_means_the_same(change, samples):
    parameters = {"probability": 0.1, "half_life_s": 50}
    table = {"instrument": S, "estimator": "DecayedQuantile", "parameters": parameters}
    before, after = engine_with(low=table), engine_with(low=table | change)
    push(before, range(1, 21))
    after.restore(before.checkpoint("low"), T0 + 20 * SECOND)
    push(after, [9.0], start=21)
    signal = after.signal("low")
    assert signal.values["samples"] == samples
    assert signal.status == ("live" if samples > 1 else "warming")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"estimator": "Quantile"}, "no estimator 'Quantile'; try DecayedQuantile"),
        ({"estimator": "DecayedMoments"}, "missing 1 required .*'half_life_s'"),
        ({"parameters": {"mean": 1}}, "unexpected keyword argument 'mean'.*takes prior_mean"),
        ({"parameters": {"prior_mean": "nowhere:f"}}, "nowhere:f cannot be imported"),
        ({"field": "bid"}, "series:x has no field 'bid'; it has price, log_price, return_bps"),
        ({"estimator": "KalmanSpread"}, "say where x or y comes from"),
        ({"inputs": {"y": 1}}, "inputs.y: unknown key; update takes x"),
        ({"inputs": {"x": [1, 2]}}, "give one value"),
        ({"inputs": {"x": "nonsense:"}}, "nonsense:"),
        ({"instrument": "BTC"}, "BTC"),
    ],
)
def test_mistakes_in_the_settings_are_named(table, message):
    with pytest.raises(SettingsError, match=f"strategies.e.*{message}"):
        engine_with(e={"instrument": S, "estimator": "Moments"} | table)


@pytest.mark.parametrize("is_reported", [False, True])
def test_a_price_is_not_taken_to_hold_through_an_outage(is_reported):
    held = {"instrument": A, "estimator": "TimeWeightedMoments", "parameters": {"half_life_s": 1e9}}
    returns = {"instrument": A, "estimator": "Moments", "field": "return_bps"}
    engine = engine_with(held=held, returns=returns)
    for start_s, price in (0, 100.0), (86_400, 110.0):
        for second in range(start_s, start_s + 600):
            engine.trade(A, T0 + second * SECOND, price)
        if is_reported:
            engine.notice(engine.now_ns, FeedStatus(A, "down"))
    assert engine.signal("held").values["mean"] == pytest.approx(105.0, abs=0.05)
    assert (engine.signal("returns").values["mean"] == 0.0) == is_reported
