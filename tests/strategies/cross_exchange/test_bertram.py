import math

import pytest
from scipy.optimize import minimize_scalar
from scipy.special import dawsn

from tickstate.strategies.cross_exchange.bertram import optimal_entry


def return_rate(speed: float, deviation: float, cost: float, entry: float) -> float:
    """Expected profit per unit of time of buying at -`entry` and selling at `entry`."""
    u = entry / (math.sqrt(2.0) * deviation)
    cycles = speed * math.exp(-u * u) / (4.0 * math.sqrt(math.pi) * dawsn(u))
    return (2.0 * entry - cost) * cycles


def test_the_papers_example():
    speed, cost = 180.967, 0.001
    deviation = 0.1538 / math.sqrt(2 * speed)
    entry = optimal_entry(deviation, cost)
    assert -entry == pytest.approx(-0.004715, abs=5e-7)
    assert return_rate(speed, deviation, cost, entry) == pytest.approx(0.4924, abs=5e-5)


@pytest.mark.parametrize("cost", [1e-4, 0.01, 0.3, 1.0, 3.0, 10.0, 15.0, 100.0])
def test_no_other_entry_earns_more(cost):
    def log_loss(entry):
        u = entry / math.sqrt(2)
        return u * u + math.log(dawsn(u)) - math.log(2 * entry - cost)

    bounds = cost / 2, cost / 2 + 2
    best = minimize_scalar(log_loss, bounds=bounds, method="bounded", options={"xatol": 1e-9})
    assert optimal_entry(1.0, cost) == pytest.approx(best.x, rel=1e-4)
