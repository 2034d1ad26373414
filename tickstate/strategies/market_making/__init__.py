"""Quotes around a fair price, with the width itemised. `docs/methods/market-making.md`."""

from tickstate.strategies.market_making.strategy import MarketMaking

__all__ = ["MarketMaking"]
