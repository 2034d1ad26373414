"""Sums over a desk's own orders, from which all beliefs follow. No order is kept."""

from typing import Any

import numpy as np

from tickstate.compiled import Vector
from tickstate.estimators.bandit_pooling import ArmTotals, is_crowd

MOST_SYMBOLS = 2000
# The rows of `products` and `counts`: every order; those in exports; those waiting to be.
ALL, SHARED, HELD = range(3)
_ARRAYS = "origin", "products", "counts", "orders", "held_squared_weights", "cells"


class Ledger:
    """An order is a row z = (1, context..., result) less `origin`, with a weight.

    `products` is Σ weight · z zᵀ for each arm, and `cells` Σ weight · z for each symbol and arm.
    """

    def __init__(self, arms: int, features: int, half_life_s: float | None) -> None:
        self._half_life_s, width = half_life_s, features + 2
        self.t: float | None = None
        # The first order's row. Sums of differences from it lose no digits to a large level.
        self.origin = np.zeros(width)
        self.products = np.zeros((3, arms, width, width))
        self.counts, self.orders = np.zeros((3, arms)), np.zeros((3, arms), np.int64)
        self.held_squared_weights = np.zeros(arms)
        self.cells = np.zeros((0, arms, width))
        self.symbols: dict[str, int] = {}

    def add(self, arm: int, row: Vector, noise: float, symbol: str | None, t: float) -> None:
        self.advance(t)
        if not self.orders[ALL].any():
            self.origin[1:] = row[1:]
        count, z = self.kept_since(t), row - self.origin
        weight = count / noise**2
        own = slice(ALL, None, HELD), arm
        self.products[own] += weight * z[:, None] * z
        self.counts[own] += count
        self.orders[own] += 1
        self.held_squared_weights[arm] += weight**2
        if symbol:
            index = self._place(symbol)
            self.cells[index, arm] += weight * z
        # The blocks depend on the orders alone, so exporting changes nothing, and a longer file
        # of the same orders gives the same blocks.
        if is_crowd(self.products[HELD, arm, 0, 0], self.held_squared_weights[arm]):
            for sums in self.products, self.counts, self.orders:
                sums[SHARED, arm] += sums[HELD, arm]
                sums[HELD, arm] = 0
            self.held_squared_weights[arm] = 0.0

    def advance(self, t: float) -> None:
        if self._half_life_s and self.t is not None and t > self.t:
            kept = 0.5 ** ((t - self.t) / self._half_life_s)
            for sums in self.products, self.counts, self.cells:
                sums *= kept
            self.held_squared_weights *= kept**2
        self.t = t if self.t is None else max(self.t, t)

    def kept_since(self, t: float) -> float:
        """The share of its weight that something from time `t` has left."""
        if not self._half_life_s or self.t is None:
            return 1.0
        return float(0.5 ** (max(self.t - t, 0.0) / self._half_life_s))

    def shared(self, arm: int, features: list[str]) -> ArmTotals | None:
        products, count = self.products[SHARED, arm], float(self.counts[SHARED, arm])
        if not (weight := float(products[0, 0])) or not count:
            return None
        means = products[0] / weight
        sd = float(np.sqrt(max(products[-1, -1] - weight * means[-1] ** 2, 0.0) / count))
        _, *context, mean = (means + self.origin).tolist()
        orders = int(self.orders[SHARED, arm])
        return ArmTotals(orders, count, weight, mean, sd, dict(zip(features, context, strict=True)))

    def save(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).ravel().tolist() for name in _ARRAYS}
        return arrays | {"t": self.t, "symbols": dict(self.symbols)}

    def restore(self, saved: dict[str, Any]) -> None:
        self.t, self.symbols = saved["t"], dict(saved["symbols"])
        self.cells = np.zeros((len(self.symbols), *self.cells.shape[1:]))
        for name in _ARRAYS:
            getattr(self, name)[...] = np.reshape(saved[name], getattr(self, name).shape)

    def _place(self, symbol: str) -> int:
        if symbol not in self.symbols:
            index = len(self.symbols)
            if index < MOST_SYMBOLS:
                self.cells = np.concatenate([self.cells, np.zeros((1, *self.cells.shape[1:]))])
            else:
                # The least traded symbol gives way. Its orders still count, as of no symbol.
                index = int(self.cells[:, :, 0].sum(axis=1).argmin())
                del self.symbols[next(s for s, i in self.symbols.items() if i == index)]
                self.cells[index] = 0.0
            self.symbols[symbol] = index
        return self.symbols[symbol]
