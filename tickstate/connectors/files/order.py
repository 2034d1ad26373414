"""Puts rows in order of time, in bounded memory."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from tickstate.connectors.files.table import LINE

# Rows held back, so that one that comes late can still take its place.
WINDOW_ROWS = 200_000


def in_time_order(
    frames: Iterator[pl.DataFrame], too_late: Callable[[int, int], Exception]
) -> Iterator[pl.DataFrame]:
    """Sort by "time". Equal times keep the file's order, or its reverse if it is newest first.

    A file that starts in order is streamed; `too_late(line, time)` is raised for a row that goes
    back further than the window. Any other long file is sorted through temporary files.
    """
    held: list[pl.DataFrame] = []
    while sum(map(len, held)) <= WINDOW_ROWS and (frame := next(frames, None)) is not None:
        held.append(frame)
    if not held:
        return
    times_ns = pl.concat(frame["time"] for frame in held).to_numpy()
    rises, falls = (times_ns[1:] > times_ns[:-1]).sum(), (times_ns[1:] < times_ns[:-1]).sum()
    is_reversed = bool(falls > 4 * rises)
    if len(times_ns) <= WINDOW_ROWS:
        yield _sorted(pl.concat(held), is_reversed)
        return
    is_scattered = (
        falls and times_ns[-len(times_ns) // 4 :].min() < times_ns[: len(times_ns) // 4].max()
    )
    frames = itertools.chain(_drain(held), frames)
    del times_ns
    yield from _sort_on_disk(frames, is_reversed) if is_scattered else _stream(frames, too_late)


def _drain(frames: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    while frames:
        yield frames.pop(0)


def _sorted(frame: pl.DataFrame, is_reversed: bool) -> pl.DataFrame:
    if not is_reversed and frame["time"].is_sorted():
        return frame
    return frame.sort("time", LINE, descending=[False, is_reversed])


def _stream(
    frames: Iterator[pl.DataFrame], too_late: Callable[[int, int], Exception]
) -> Iterator[pl.DataFrame]:
    held, given_ns = next(frames), -(2**63)
    for frame in frames:
        first = int(frame["time"].to_numpy().argmin())
        if frame["time"][first] < given_ns:
            raise too_late(frame[LINE][first], frame["time"][first])
        held = _sorted(pl.concat([held, frame], rechunk=False), False)
        if len(held) > WINDOW_ROWS:
            ready, held = held[:-WINDOW_ROWS], held[-WINDOW_ROWS:]
            given_ns = ready["time"][-1]
            yield ready
    yield _sorted(held, False)


def _sort_on_disk(frames: Iterator[pl.DataFrame], is_reversed: bool) -> Iterator[pl.DataFrame]:
    """Write sorted runs, then gather each span of time from the runs that reach into it."""
    stride = max(WINDOW_ROWS // 200, 1)
    with tempfile.TemporaryDirectory(prefix="tickstate-") as folder:
        marks, ends_ns = [], []
        for number, frame in enumerate(frames):
            run = _sorted(frame, is_reversed)
            run.write_parquet(Path(folder, str(number)), compression="lz4", row_group_size=stride)
            marks.append(run["time"].to_numpy()[::stride].copy())
            ends_ns.append(run["time"][-1])
        edges_ns = np.unique(np.sort(np.concatenate(marks))[::200]).tolist()
        for low_ns, high_ns in itertools.pairwise([*edges_ns, 2**63 - 1]):
            runs = [
                Path(folder, str(number))
                for number, end_ns in enumerate(ends_ns)
                if marks[number][0] < high_ns and end_ns >= low_ns
            ]
            span = pl.scan_parquet(runs).filter(pl.col("time").is_between(low_ns, high_ns, "left"))
            yield span.collect().sort("time", LINE, descending=[False, is_reversed])
