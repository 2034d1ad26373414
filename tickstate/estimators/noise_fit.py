"""Noise levels for a Kalman filter, from history."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Vector
from tickstate.compiled.arguments import convert_array
from tickstate.compiled.kinds import Array
from tickstate.estimators.base import finite_array
from tickstate.estimators.kalman_filter import KalmanFilter


@dataclass(frozen=True)
class NoiseFit:
    """The variance for each state (per unit of dt) and each observation."""

    process_noise: Vector
    observation_noise: Vector
    log_likelihood: float
    # It has these noise levels and has seen the history.
    filter: KalmanFilter


def fit_noise(
    z: ArrayLike,
    transition: ArrayLike | Callable[[float], Any] = 1.0,
    observation: ArrayLike = 1.0,
    dt: ArrayLike = 1.0,
) -> NoiseFit:
    """The independent noise variances under which the history `z` is likeliest.

    The default model is a level that wanders. NaN in `z` is a gap. The first n observations only
    locate the n states, and are left out of the likelihood.

    >>> rng = np.random.default_rng(1)
    >>> z = rng.normal(0, 1, 5000).cumsum() + rng.normal(0, 2, 5000)
    >>> fit = fit_noise(z)
    >>> fit.process_noise.round(), fit.observation_noise.round()
    (array([1.]), array([4.]))
    """
    from scipy.optimize import minimize

    history = convert_array("z", Array("float64", 2), z, is_sample=True)
    matrix = np.atleast_2d(finite_array("observation", observation))
    n, steps = matrix.shape[1], finite_array("dt", dt, len(history))
    seen = [column[~np.isnan(column)] for column in history.T]
    if len(seen) != len(matrix) or any(len(column) < 2 * n + 3 for column in seen):
        raise ValueError(f"z needs {len(matrix)} column(s) of at least {2 * n + 3} values")
    moves = np.array([np.mean(np.diff(finite_array("z", column)) ** 2) for column in seen])
    if not (moves.all() and steps.mean() > 0.0):
        raise ValueError("z never moves or no time passes, so there is no noise to fit")
    scales = np.concatenate([np.full(n, moves.mean() / steps.mean()), moves])
    start = np.linalg.lstsq(matrix, [column[0] for column in seen])[0]
    # Where every observation has been seen n times.
    located = int(np.argmax(np.cumsum(~np.isnan(history), axis=0).min(axis=1) >= n))

    def fitted(logs: Vector) -> NoiseFit:
        noise = scales * np.exp(logs)
        prior = start, 1e10 * scales.max()
        kalman = KalmanFilter(transition, matrix, noise[:n], noise[n:], *prior, nan_is_missing=True)
        totals = kalman.update_many(history, steps, only="log_likelihood").log_likelihood
        return NoiseFit(noise[:n], noise[n:], float(totals[-1] - totals[located]), kalman)

    def misfit(logs: Vector) -> float:
        return -fitted(logs).log_likelihood

    # The likelihood is flat where a variance is near zero, so one start can stall there.
    searches = [
        minimize(
            misfit,
            np.concatenate([np.full(n, process), np.full(len(moves), -1.0)]),
            method="L-BFGS-B",
            bounds=[(-30.0, 15.0)] * len(scales),
            options={"eps": 1e-5, "ftol": 1e-12},
        )
        for process in (-1.0, -7.0)
    ]
    return fitted(min(searches, key=lambda search: search.fun).x)
