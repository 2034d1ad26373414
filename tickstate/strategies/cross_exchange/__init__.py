"""Trades the spread between one asset's prices on two venues."""

from tickstate.strategies.cross_exchange.strategy import CrossExchange

__all__ = ["CrossExchange"]
