"""The `trend` strategy: a crossover of two averages, on one instrument or a basket."""

from tickstate.strategies.trend.strategy import Trend

__all__ = ["Trend"]
