"""Downloads overlap, and a trade that is counted twice would double the flow."""

import numpy as np
import polars as pl

from tickstate.compiled import Ints
from tickstate.ticks import KIND, NOTICE, SLOT, TIME_NS, TickBatch

_KINDS = 16


def without_copies(parts: list[TickBatch]) -> list[TickBatch]:
    """The parts are of different files, and hold whole instants.

    A sweep has many trades that look alike, so likeness alone proves nothing. An instrument's
    trades or quotes at an instant are copies only if another file has all that any file has then.
    """
    if len(parts) < 2 or not _share_a_stream(parts):
        return parts
    ticks = pl.concat(_ticks(part, file) for file, part in enumerate(parts))
    file, instant, tick = map(pl.col, ("file", "instant", "tick"))
    # Adding a small number to a hash gives another.
    nth = pl.int_range(pl.len(), dtype=pl.UInt64).over(tick + file)
    is_whole = pl.len().over(instant + file) == pl.col("is_new").sum().over(instant)
    is_kept = (
        ticks.with_columns(is_new=(tick + nth).is_first_distinct())
        .with_columns(whole=pl.when(is_whole).then(file))
        .select((file == pl.col("whole").min().over(instant)).fill_null(True))
        .to_series()
        .to_numpy()
    )
    masks = np.split(is_kept, np.cumsum([len(part.keys) for part in parts[:-1]]))
    masks = [kept | (part.keys[:, KIND] == NOTICE) for part, kept in zip(parts, masks, strict=True)]
    return [
        TickBatch(part.keys[kept], part.numbers[kept], part.notices)
        for part, kept in zip(parts, masks, strict=True)
    ]


def _streams(part: TickBatch) -> Ints:
    """A number for each instrument and kind of tick. Slot -1 is for those not wanted."""
    return (part.keys[:, SLOT] + 1) * _KINDS + part.keys[:, KIND]


def _share_a_stream(parts: list[TickBatch]) -> bool:
    """So that a file of quotes beside one of trades costs next to nothing."""
    streams = np.concatenate([np.flatnonzero(np.bincount(_streams(part))) for part in parts])
    streams = streams[(streams >= _KINDS) & (streams % _KINDS != NOTICE)]
    return len(np.unique(streams)) < len(streams)


def _ticks(part: TickBatch, file: int) -> pl.DataFrame:
    """Hashes of each tick, and of its time and stream."""
    instants = pl.DataFrame({"time": part.keys[:, TIME_NS], "stream": _streams(part)}).hash_rows()
    values = pl.DataFrame(part.numbers.view(np.int64), orient="row").with_columns(instant=instants)
    ticks = pl.DataFrame({"instant": instants, "tick": values.hash_rows()})
    return ticks.with_columns(file=pl.lit(file, pl.UInt64))
