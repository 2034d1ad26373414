"""Each estimator beside its fastest peer, in CPU time, through the public classes.

The `particles` package pins an old numpy; for its row, `uv pip install --no-deps particles joblib`.
"""

import math

import numpy as np
import polars as pl
import simdkalman
import statsmodels.api as sm
from filterpy import kalman as filterpy
from river import linear_model, stats
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter as StatsmodelsFilter

from benchmarks.support.processes import best_cpu_s
from benchmarks.support.table import versus
from tickstate import estimators as ours

RNG = np.random.default_rng(0)
F, H, Q = np.array([[1.0, 1.0], [0.0, 1.0]]), np.array([[1.0, 0.0]]), np.diag([0.01, 0.001])

CALLS = "nearly all of it is CPython's two calls"
POINTS = "it keeps 63 points and forgets by the clock; river keeps 5 and never forgets"
DIVISION = "each sample needs its own decay and a division"
FACTORED = "the covariance never settles, and is factored anew at each step"


def compare(task, least, samples, run, peers, cause=""):
    cost_ns = {name: s / samples * 1e9 for name, s in best_cpu_s({"": run} | peers).items()}
    peer = min(peers, key=cost_ns.get)
    return versus(task, cost_ns[""], "ns", peer, cost_ns[peer], least, cause)


def calls(method, *columns):
    def run():
        for row in rows:
            method(*row)

    rows = list(zip(*columns, strict=True))
    return run


def moments(n=200_000):
    xs = RNG.normal(size=n).tolist()
    timed = list(zip(xs, np.arange(n, dtype=float).tolist(), strict=True))

    def mean():
        running = ours.Moments()
        for x in xs:
            running.update(x)
            _ = running.mean

    def variance():
        running = ours.Moments()
        for x in xs:
            running.update(x)
            _ = running.variance

    def quantile():
        low = ours.DecayedQuantile(0.1, half_life_s=1e4)
        for x, t in timed:
            low.update(x, t)
            _ = low.quantile

    def river(statistic):
        def run():
            for x in xs:
                statistic.update(x)
                _ = statistic.get()

        return {"river": run}

    yield compare("One call and a read: mean", 2, n, mean, river(stats.Mean()), CALLS)
    yield compare("One call and a read: variance", 2, n, variance, river(stats.Var()), CALLS)
    yield compare(
        "One call and a read: quantile", 2, n, quantile, river(stats.Quantile(0.1)), POINTS
    )


def decayed_moments(n=1_000_000):
    """polars gives one result a call, and has no variance for uneven steps."""
    x, even, uneven = RNG.normal(size=n), np.arange(float(n)), RNG.exponential(size=n).cumsum()
    series, times = pl.Series(x), pl.Series((uneven * 1e9).astype(np.int64)).cast(pl.Datetime("ns"))

    def run(t, only):
        return lambda: ours.DecayedMoments(60.0).update_many(x, t, only=only)

    peer = {"polars ewm_var": lambda: series.ewm_var(half_life=60.0)}
    yield compare("Batch: decayed variance, even steps", 2, n, run(even, "variance"), peer)
    both = series.ewm_mean, series.ewm_var
    peer = {"polars ewm_mean and ewm_var": lambda: [each(half_life=60.0) for each in both]}
    yield compare("Batch: decayed mean and variance, even steps", 2, n, run(even, None), peer)
    peer = {"polars ewm_mean_by": lambda: series.ewm_mean_by(times, half_life="60s")}
    yield compare("Batch: decayed mean, uneven steps", 2, n, run(uneven, "mean"), peer, DIVISION)


def least_squares(width, n=100_000, few=3_000):
    x = RNG.normal(size=(n, width))
    y = x.sum(axis=1) + RNG.normal(size=n)
    update, targets = ours.RecursiveLeastSquares(width).update, y[:few].tolist()
    named = [dict(enumerate(row)) for row in x[:few].tolist()]
    peer = {"river": calls(linear_model.BayesianLinearRegression().learn_one, named, targets)}
    for form, rows in ("arrays", x[:few]), ("lists", x[:few].tolist()):
        task = f"One call: least squares, {width} inputs, {form}"
        yield compare(task, 20, few, calls(update, rows, targets), peer)
    model = sm.RecursiveLS(y, x)
    yield compare(
        f"Batch: least squares, {width} inputs",
        5,
        n,
        lambda: ours.RecursiveLeastSquares(width).update_many(x, y),
        {"statsmodels": model.ssm.filter},
    )


def kalman(n=500_000, few=2_000):
    x = 100.0 + RNG.normal(0, 0.1, n).cumsum()
    z = 2.0 * x + RNG.normal(size=n)
    theirs = filterpy.KalmanFilter(2, 1)
    theirs.F, theirs.H, theirs.Q = F, H, Q
    zs = z[:few].tolist()
    peer = {"filterpy": calls(lambda z: (theirs.predict(), theirs.update(z)), zs)}
    steps = RNG.exponential(size=n)

    def even():
        return ours.KalmanFilter(F, H, Q, 1.0)

    def uneven():
        return ours.KalmanFilter(lambda dt: ((1.0, dt), (0.0, 1.0)), H, Q, 1.0)

    yield compare("One call: Kalman", 20, few, calls(even().update, zs), peer)
    run = calls(uneven().update, zs, steps[:few].tolist())
    yield compare("One call: Kalman, uneven steps", 20, few, run, peer)
    run = calls(ours.KalmanSpread().update, x[:few].tolist(), zs)
    yield compare("One call: KalmanSpread", 20, few, run, peer)

    model = StatsmodelsFilter(1, 2, design=H, transition=F, selection=np.eye(2), state_cov=Q)
    model["obs_cov"] = np.eye(1)
    model.bind(z)
    model.initialize_approximate_diffuse()
    many = simdkalman.KalmanFilter(F, Q, H, 1.0)
    peers = {
        "statsmodels": model.filter,
        # It is fast only across many series, so it gets the samples as 5,000 short ones.
        "simdkalman": lambda: many.compute(z.reshape(5000, -1), 0, smoothed=False, filtered=True),
    }
    yield compare("Batch: Kalman", 10, n, lambda: even().update_many(z), peers)
    yield compare(
        "Batch: KalmanSpread", 10, n, lambda: ours.KalmanSpread().update_many(x, z), peers
    )
    # Of the peers only statsmodels takes a different transition at each step.
    model["transition"] = np.array([[steps**0, steps], [0 * steps, steps**0]])
    peer = {"statsmodels": model.filter}
    yield compare(
        "Batch: Kalman, uneven steps", 10, n, lambda: uneven().update_many(z, steps), peer, FACTORED
    )


def unscented(n=500):
    def move(x, dt):
        return np.array([x[0] + dt * x[1], 0.9 * x[1]])

    def observe(x):
        return np.array([math.hypot(x[0], 10.0)])

    zs = (20.0 + RNG.normal(size=n)).tolist()
    own = ours.UnscentedKalmanFilter(move, observe, Q, 1.0, [17.0, 0.0], 1.0)
    points = filterpy.JulierSigmaPoints(2, kappa=1.0)
    theirs = filterpy.UnscentedKalmanFilter(2, 1, 1.0, observe, move, points)
    theirs.x, theirs.Q = np.array([17.0, 0.0]), Q
    peer = {"filterpy": calls(lambda z: (theirs.predict(), theirs.update(z)), zs)}
    yield compare("One call: unscented Kalman", 10, n, calls(own.update, zs), peer)


def particle(n=300):
    try:
        import particles
        from particles import kalman, state_space_models
    except ImportError:
        return
    model = kalman.LinearGauss(rho=0.9, sigmaX=1.0, sigmaY=1.0)
    zs = [float(z[0]) for z in model.simulate(n)[1]]
    own = ours.ParticleFilter(
        lambda x, dt, noise: 0.9 * x + noise, lambda x, z: -0.5 * (z - x) ** 2, 0.0, 5.0, seed=1
    )
    bootstrap = state_space_models.Bootstrap(ssm=model, data=zs)
    peer = {"particles": lambda: particles.SMC(fk=bootstrap, N=1000).run()}
    yield compare("One step of 1,000 particles", 3, n, calls(own.update, zs), peer)


def rows():
    yield from moments()
    yield from decayed_moments()
    yield from least_squares(2)
    yield from least_squares(8)
    yield from kalman()
    yield from unscented()
    yield from particle()
