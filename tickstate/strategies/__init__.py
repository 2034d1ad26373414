"""Estimators composed into signals. The module named after a `kind` defines its strategy.

The names here are what a user's own strategy needs: see `docs/guides/own-strategy.md`.
"""

import importlib
import pkgutil

from tickstate.strategies.base import HALTED, LIVE, WARMING, Strategy, StrategySettings, about
from tickstate.ticks import QUOTE, TRADE, VALUE

__all__ = [
    "HALTED",
    "LIVE",
    "QUOTE",
    "TRADE",
    "VALUE",
    "WARMING",
    "Strategy",
    "StrategySettings",
    "about",
    "all_strategies",
    "find_strategy",
]


def find_strategy(kind: str) -> type[Strategy] | None:
    if kind not in _modules():
        return None
    members = vars(importlib.import_module(f"{__name__}.{kind}")).values()
    classes = (item for item in members if isinstance(item, type) and issubclass(item, Strategy))
    return next((cls for cls in classes if cls.kind == kind), None)


def all_strategies() -> dict[str, type[Strategy]]:
    return {kind: cls for kind in _modules() if (cls := find_strategy(kind))}


def _modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]
