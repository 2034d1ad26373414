"""Fewer points for a chart, with no peak lost."""

import numpy as np
from numpy.typing import NDArray

MOST_POINTS = 2000


def thin(
    times_ns: NDArray[np.int64], values: NDArray[np.float64], most: int = MOST_POINTS
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Keep the first and last rows, and each column's least and greatest in each span of time.

    `values` has a row for each time, and NaN for a gap. Spans are powers of two, so thinning
    again after more rows have come moves no value out of its span.
    """
    if len(times_ns) <= most:
        return times_ns, values
    inner_ns, inner = times_ns[1:-1], values[1:-1]
    spans = inner_ns >> (int(inner_ns[-1] - inner_ns[0]) // (most // 2 - 3)).bit_length()
    starts = np.flatnonzero(np.diff(spans, prepend=spans[0] - 1))
    counts = np.diff(starts, append=len(spans))
    low, high = np.fmin.reduceat(inner, starts), np.fmax.reduceat(inner, starts)

    def last_row_of(extreme: NDArray[np.float64]) -> NDArray[np.int64]:
        is_extreme = inner == extreme.repeat(counts, axis=0)
        return np.maximum.reduceat(is_extreme * np.arange(len(inner))[:, None], starts)

    rises = last_row_of(low) <= last_row_of(high)
    pairs = np.stack([np.where(rises, low, high), np.where(rises, high, low)], axis=1)
    ends_ns = np.stack([inner_ns[starts], inner_ns[starts + counts - 1]], axis=1)
    return (
        np.concatenate([times_ns[:1], ends_ns.ravel(), times_ns[-1:]]),
        np.concatenate([values[:1], pairs.reshape(2 * len(starts), -1), values[-1:]]),
    )
