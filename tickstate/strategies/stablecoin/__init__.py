"""Takes a stablecoin pair's small gaps, and refuses a depeg."""

from tickstate.strategies.stablecoin.strategy import Stablecoin

__all__ = ["Stablecoin"]
