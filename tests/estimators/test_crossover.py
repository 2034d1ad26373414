import numpy as np
import pandas as pd
import pytest

from tickstate.estimators import Crossover


@pytest.mark.parametrize(("fast", "slow"), [(1, 2), (5, 20), (50, 200)])
def test_the_averages_are_those_of_pandas(fast, slow):
    x = 100 + np.random.default_rng(0).normal(size=1000).cumsum()
    steps = Crossover(fast, slow).update_many(x)
    for span, ours in (fast, steps.fast), (slow, steps.slow):
        np.testing.assert_allclose(ours, pd.Series(x).ewm(span=span, adjust=False).mean())
    assert np.array_equal(steps.slope[1:] > 0, (steps.fast > steps.slow)[1:])


def test_the_slope_of_a_line_is_exact_from_the_second_sample():
    slopes = Crossover(10, 40).update_many(7.0 - 0.3 * np.arange(200)).slope
    assert np.isnan(slopes[0])
    np.testing.assert_allclose(slopes[1:], -0.3)


@pytest.mark.parametrize("drift", [0.0, 3.0])
def test_the_interval_holds_the_true_slope_as_often_as_it_should(drift):
    rng, rows = np.random.default_rng(1), 400_000
    volatility = np.exp(np.sin(np.arange(rows) / 40))
    steps = Crossover(10, 50).update_many((drift + volatility * rng.standard_t(5, rows)).cumsum())
    is_held = np.abs(steps.slope - drift)[100:] < 1.96 * steps.slope_sd[100:]
    assert is_held.mean() == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("spans", [(5, 5), (0.5, 3), (3, float("nan"))])
def test_spans_out_of_order_are_refused(spans):
    with pytest.raises(ValueError, match="spans"):
        Crossover(*spans)
