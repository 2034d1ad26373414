"""Searches for better settings, and checks on unseen data that they are better."""

from tickstate.research.tuning.backtest import Backtest
from tickstate.research.tuning.space import Range
from tickstate.research.tuning.tuner import Tuning, tune
from tickstate.research.tuning.workers import Map

__all__ = ["Backtest", "Map", "Range", "Tuning", "tune"]
