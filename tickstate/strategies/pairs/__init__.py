"""Trades the spread of two related prices back to its level."""

from tickstate.strategies.pairs.strategy import Pairs

__all__ = ["Pairs"]
