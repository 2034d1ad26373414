"""When a bar became known."""

import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl

from tickstate.connectors.files.times import DAY_NS
from tickstate.ticks import MILLISECOND_NS, SECOND_NS


def at_their_close(frames: Iterator[pl.DataFrame], clock: str) -> Iterator[pl.DataFrame]:
    """Move bars from their opening to when they were known, and mark those with no trades."""
    length_ns, has_volume = 0, False
    for frame in frames:
        times_ns = frame["time"]
        if clock == "close_time":
            # Binance gives the bar's last millisecond.
            short_ns = -times_ns % SECOND_NS
            times_ns = (times_ns + short_ns).zip_with(short_ns <= MILLISECOND_NS, times_ns)
        elif clock == "time":
            length_ns = length_ns or _bar_length_ns(times_ns)
            if 28 * DAY_NS <= length_ns <= 31 * DAY_NS:
                times_ns = times_ns.cast(pl.Datetime("ns")).dt.offset_by("1mo").to_physical()
            else:
                times_ns = times_ns + length_ns
        frame = frame.with_columns(time=times_ns)
        # Indexes and currencies have a column of volumes with nothing in it.
        has_volume = has_volume or ("size" in frame.columns and (frame["size"] > 0).any())
        yield frame.with_columns(is_idle=pl.col("size").eq_missing(0)) if has_volume else frame


def days_at_their_close(frames: Iterator[pl.DataFrame], clock: str) -> Iterator[pl.DataFrame]:
    """Rows with no time of day are bars: a day's price is not known when that day begins."""
    if (first := next(frames, None)) is not None:
        frames = itertools.chain([first], frames)
        yield from frames if (first["time"] % DAY_NS).max() else at_their_close(frames, clock)


def _bar_length_ns(times_ns: pl.Series) -> int:
    steps_ns = np.diff(times_ns.unique().sort().to_numpy())
    if (times_ns % DAY_NS == 0).all():
        # A holiday, or a last row for the period so far, makes a short step among weeks or months.
        long_ns = steps_ns[steps_ns >= 7 * DAY_NS]
        if 2 * len(long_ns) <= len(steps_ns):
            return DAY_NS
        steps_ns = long_ns
    lengths_ns, counts = np.unique(steps_ns, return_counts=True)
    return int(lengths_ns[counts.argmax()]) if len(counts) else 60 * SECOND_NS
