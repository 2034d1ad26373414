import math
import re

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from tests.support import data_file
from tickstate.estimators import (
    Adam,
    OnlineGradientDescent,
    OnlineNewtonStep,
    RecursiveLeastSquares,
)

NIST_DIGITS = {"Norris": 10, "Pontius": 10, "Longley": 10, "Filip": 7, "Wampler4": 7}


@pytest.mark.parametrize(
    ("name", "digits"), (NIST_DIGITS | {"Wampler1": 8, "Wampler2": 10}).items()
)
def test_nist_regressions(name, digits):
    lines = data_file(f"reference/nist/{name}.dat").read_text().splitlines()
    certified = np.array([line.split()[1:] for line in lines if re.match(r"\s+B\d+ ", line)], float)
    table, n = np.loadtxt(lines[60:]), len(certified)
    x = sm.add_constant(table[:, 1:]) if name == "Longley" else table[:, 1:] ** np.arange(n)
    fit = RecursiveLeastSquares(n)
    for row, y in zip(x, table[:, 0], strict=True):
        fit.update(row, y)
    np.testing.assert_allclose(fit.coef, certified[:, 0], rtol=10.0**-digits)
    if name in NIST_DIGITS:
        np.testing.assert_allclose(fit.standard_errors, certified[:, 1], rtol=1e-6)


@given(st.integers(1, 8), st.sampled_from([0.9, 0.99, 1.0]), st.integers(0, 1000))
def test_forgetting_and_a_prior_give_weighted_ridge_regression(n, forgetting, seed):
    rng = np.random.default_rng(seed)
    x, y, prior = rng.normal(size=(200, n)), rng.normal(size=200), rng.normal(size=n)
    weights = forgetting ** np.arange(199, -1, -1)
    ridge = 3.0 * forgetting**200
    exact = np.linalg.solve(
        x.T * weights @ x + ridge * np.eye(n), x.T * weights @ y + ridge * prior
    )
    steps = RecursiveLeastSquares(n, forgetting, prior, prior_weight=3.0).update_many(x, y)
    np.testing.assert_allclose(steps.coef[-1], exact, atol=1e-12)


@pytest.mark.parametrize("quiet", [[0, 0], [1, 0], [1, 5.3], "jitter"])
def test_quiet_inputs_cause_no_wind_up(quiet):
    rng, fit = np.random.default_rng(0), RecursiveLeastSquares(2, forgetting=0.98)

    def run(x, slope=2.0):
        return fit.update_many(x, x @ [1.0, slope] + rng.normal(0, 0.1, len(x))).coef

    run(lively := sm.add_constant(rng.normal(size=500)))
    jitter = sm.add_constant(5.0 + rng.normal(0, 1e-9, 200_000))
    during = run(jitter if quiet == "jitter" else np.tile(quiet, (200_000, 1)))
    assert np.abs(np.concatenate([during, run(lively)])[:, 1] - 2.0).max() < 0.5
    assert run(lively, slope=-1.0)[-1] == pytest.approx([1.0, -1.0], abs=0.05)


def test_one_wild_row_is_forgotten():
    rng, fit = np.random.default_rng(1), RecursiveLeastSquares(1, forgetting=0.9)
    x = rng.normal(size=1000)
    x[100] = 1e9
    assert fit.update_many(x, np.where(np.arange(1000) < 500, x, 3 * x)).coef[-1] == pytest.approx(
        3
    )


def test_a_coefficient_that_the_rows_do_not_determine_is_unknown():
    fit, u = RecursiveLeastSquares(4), np.random.default_rng(2).normal(size=100_000)
    assert math.isnan(fit.predict([1, 1, 1, 1]))
    fit.update_many(np.column_stack([u**0, u, 0 * u, 0.1 * u]), 3 + 2 * u)
    np.testing.assert_allclose(fit.coef, [3, 2, math.nan, math.nan])
    assert fit.predict([1, 1, 0, 0.1]) == pytest.approx(5)


def textbook(name, x, y):
    coef, mean, square, curvature = np.zeros(3), 0.0, 0.0, np.eye(3)
    for step, (row, target) in enumerate(zip(x, y, strict=True), 1):
        g = (row @ coef - target) * row
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
        curvature += np.outer(g, g)
        adam = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        moves = {"descent": g / step**0.5, "adam": adam, "newton": np.linalg.solve(curvature, g)}
        coef = coef - 0.1 * moves[name]
        yield coef


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("descent", lambda: OnlineGradientDescent(3, 0.1, decay=0.5)),
        ("adam", lambda: Adam(3, 0.1)),
        ("newton", lambda: OnlineNewtonStep(3, 0.1)),
    ],
)
def test_optimisers_take_the_textbook_steps(name, make):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(300, 3))
    y = x @ [1, -2, 0.5] + rng.normal(size=300)
    np.testing.assert_allclose(make().update_many(x, y).coef, list(textbook(name, x, y)), 1e-9)


def test_the_users_gradient_fits_a_logistic_model():
    def logistic(coef, x, y):
        return (1 / (1 + math.exp(-coef[0] * x[0] - coef[1] * x[1])) - y) * x

    rng = np.random.default_rng(4)
    x = rng.normal(size=(20_000, 2))
    y = rng.random(20_000) < 1 / (1 + np.exp(-x @ [1.0, -0.5]))
    fitted, by_hand = Adam(2, gradient=logistic), Adam(2)
    fitted.update_many(x, y)
    for row, target in zip(x, y, strict=True):
        by_hand.step(logistic(by_hand.coef, row, target))
    assert fitted.coef == pytest.approx(sm.Logit(y, x).fit(disp=0).params, abs=0.08)
    assert fitted.coef == pytest.approx(by_hand.coef)


def test_divergence_is_named():
    with pytest.raises(ValueError, match="lower learning_rate"):
        OnlineGradientDescent(1).update_many(np.full(1000, 1e5), np.ones(1000))
