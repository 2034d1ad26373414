"""An evaluation is kept as sums for each period, from which any stretch of time can be scored."""

from collections.abc import Callable

import numpy as np

from tickstate.compiled import Ints, Matrix, Vector

# The columns, for a period's profits step by step. Without a calendar a step counts as a year.
STEPS, PROFIT, SQUARES, YEARS = range(4)
PERIODS_PER_FOLD = 8


def sum_periods(profits: Vector, stops: Ints, years: Vector | None = None) -> Matrix:
    """Period i holds the steps up to `stops[i]`."""
    sums = np.zeros((len(stops), 4))
    sums[:, STEPS] = steps = np.diff(stops, prepend=0)
    sums[:, YEARS] = steps if years is None else years
    if len(profits):
        starts = (stops - steps)[steps > 0]
        sums[steps > 0, PROFIT] = np.add.reduceat(profits, starts)
        sums[steps > 0, SQUARES] = np.add.reduceat(profits * profits, starts)
    return sums


def _profit(periods: Matrix) -> Vector:
    return np.asarray(periods[..., PROFIT].sum(axis=-1))


def _sharpe(periods: Matrix) -> Vector:
    """Yearly, and 0 for profits that never vary, as when nothing is traded."""
    steps, profit, squares, years = np.moveaxis(periods.sum(axis=-2), -1, 0)
    with np.errstate(all="ignore"):
        scatter = squares - profit * profit / steps
        ratio = profit / np.sqrt(scatter / (steps - 1) * steps * years)
    return np.where((scatter > 1e-12 * squares) & np.isfinite(ratio), ratio, 0.0)


SCORES: dict[str, Callable[[Matrix], Vector]] = {"profit": _profit, "sharpe": _sharpe}
