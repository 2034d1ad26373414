"""The textbook rule, as a second baseline: a line fitted once to prices, not their logarithms."""

import numpy as np

from tickstate.compiled import Matrix, Vector
from tickstate.strategies.pairs.settings import PairsSettings


def price_baseline(
    a: Vector, b: Vector, warm_up: int, settings: PairsSettings
) -> tuple[Matrix, int]:
    """The units of each leg held after each bar, for a gross value of 1; and the trades opened."""
    slope, level = np.polyfit(b[:warm_up], a[:warm_up], 1)
    deviations = a - slope * b - level
    zscores = deviations / (deviations[:warm_up].std() or np.inf)
    units, side, trades = np.zeros((len(a), 2)), 0, 0
    for bar, zscore in enumerate(zscores[warm_up:].tolist(), warm_up):
        if side * zscore < -settings.exit_zscore:
            units[bar] = units[bar - 1]
        elif abs(zscore) >= settings.entry_zscore:
            side, trades = -1 if zscore > 0.0 else 1, trades + 1
            units[bar] = side * np.array([1.0, -slope]) / (a[bar] + abs(slope) * b[bar])
        else:
            side = 0
    return units, trades
