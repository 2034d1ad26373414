"""Bertram's (2010) levels, which earn the most per unit of time from a reverting spread."""

import math

from tickstate.compiled import compiled

_SERIES_LIMIT = 5.0


@compiled
def optimal_entry(deviation: float, cost: float) -> float:
    """How far below the level to buy, and above it to sell, when a round trip costs `cost`.

    `deviation` is the spread's stationary one, sigma / √(2 speed). In units of √2 deviations the
    distance u solves u - dawson(u) = cost / 2.
    """
    unit = math.sqrt(2.0) * deviation
    half_cost = 0.5 * cost / unit
    if half_cost <= 0.0:
        return 0.0
    u = half_cost + min((1.5 * half_cost) ** (1.0 / 3.0), 0.5 / half_cost, 0.55)
    for _ in range(8):
        dawson = _dawson(u)
        step = (u - dawson - half_cost) / (2.0 * u * dawson)
        u -= step
        if abs(step) < 1e-6 * u:
            break
    return u * unit


@compiled
def _dawson(u: float) -> float:
    square = u * u
    if u > _SERIES_LIMIT:
        v = 0.5 / square
        return 0.5 / u * (1.0 + v * (1.0 + 3.0 * v * (1.0 + 5.0 * v * (1.0 + 7.0 * v))))
    n, term, total = 0, u, u
    while term > 1e-13 * total:
        n += 1
        term *= square / n
        total += term / (2 * n + 1)
    return math.exp(-square) * total
