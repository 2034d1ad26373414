"""Which execution algorithm gets the next order, given its symbol and context."""

from tickstate.strategies.algo_selection.selector import AlgoSelector
from tickstate.strategies.algo_selection.strategy import AlgoSelection

__all__ = ["AlgoSelection", "AlgoSelector"]
