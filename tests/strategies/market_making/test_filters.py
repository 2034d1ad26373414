"""The fair price's two learners against textbook batch answers."""

import numpy as np
import pytest

from tests.support import SECOND, T0
from tickstate.strategies.market_making.basis import Model, trend_span_s
from tickstate.strategies.market_making.forecast import Forecast


@pytest.mark.parametrize("flicker", [0.0, 0.15])
def test_a_basis_model_is_the_kalman_filter_of_level_trend_and_gap(flicker):
    life_s, walk, turn = 3.0, 0.1, 1e-3
    random, model = np.random.default_rng(1), Model((life_s, flicker), (walk, turn))
    mean, covariance = np.zeros(3), np.array([[1 + flicker, 0, -1], [0, 1, 0], [-1, 0, 1]])
    seen, before = np.array([1.0, 0, 1]), 0.0
    for step, elapsed_s in enumerate(random.choice([0.5, 1.0, 1.0, 20.0], 200), 1):
        after, span_s = before + random.normal(), trend_span_s(elapsed_s)
        model.predict(elapsed_s, span_s)
        model.correct(after, 1.0, step)
        kept = np.exp(-elapsed_s / life_s)
        motion = np.array([[1, span_s, 0], [0, 1 - span_s / 300, 0], [0, 0, kept]])
        shocks = np.diag([walk * elapsed_s, 0, 1 - kept**2])
        shocks[:2, :2] += turn * np.array([[span_s**3 / 3, span_s**2 / 2], [span_s**2 / 2, span_s]])
        mean, covariance = motion @ mean, motion @ covariance @ motion.T + shocks
        gain = covariance @ seen / (seen @ covariance @ seen + flicker)
        mean = mean + gain * (after - seen @ mean)
        covariance = covariance - np.outer(gain, seen @ covariance)
        expected = mean[0], mean[1], covariance[0, 0]
        assert (model.level, model.trend, model.level_variance) == pytest.approx(expected)
        before = after


def test_the_forecast_reaches_the_ridge_solution():
    random, forecast = np.random.default_rng(1), Forecast(SECOND)
    pulls = random.normal(size=(2000, 5)) + random.normal(size=(2000, 1))
    moves = pulls @ [0.4, 0.5, -0.3, 0.2, 0.1] + random.normal(size=2000)
    for step, (pull, move) in enumerate(zip(pulls, moves, strict=True)):
        forecast.pulls[:] = pull
        forecast.sample(0.0, T0 + step * SECOND)
        forecast.score(move, T0 + (step + 1) * SECOND, True)
    ridge = 30 * np.mean(moves**2) * np.eye(5)
    expected = np.linalg.solve(pulls.T @ pulls + ridge, pulls.T @ moves + ridge[0])
    assert forecast.weights == pytest.approx(expected, abs=2e-3)
