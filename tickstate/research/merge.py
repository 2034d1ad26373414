"""Merges recordings by time, holding one batch of each."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from tickstate.ticks import KIND, NOTICE, SLOT, TIME_NS, Notice, TickBatch

_SAMPLE_ROWS = 128


def merge_by_time(streams: Iterable[Iterator[TickBatch]]) -> Iterator[TickBatch]:
    """Ticks of equal time keep the order of their streams. One that two streams have comes once."""
    heads = [(stream, batch) for stream in streams if (batch := _next(stream))]
    overlaps = _Overlaps() if len(heads) > 1 else None
    while heads:
        # The stream that runs out first bounds what is safe to give from the others.
        ends_ns = [int(batch.keys[-1, TIME_NS]) for _, batch in heads]
        limit_ns = min(ends_ns)
        bounding = ends_ns.index(limit_ns)
        parts, remaining = [], []
        for i, (stream, batch) in enumerate(heads):
            cut = np.searchsorted(batch.keys[:, TIME_NS], limit_ns + (i <= bounding))
            part = TickBatch(batch.keys[:cut], batch.numbers[:cut], batch.notices)
            parts.append(overlaps.new_in(part, stream) if overlaps and cut else part)
            rest = TickBatch(batch.keys[cut:], batch.numbers[cut:], batch.notices)
            if head := rest if len(rest.keys) else _next(stream):
                remaining.append((stream, head))
        heads = remaining
        if overlaps:
            overlaps.forget_before(limit_ns)
        if len((merged := _interleave(parts)).keys):
            yield merged


class _Overlaps:
    """Downloads overlap, and a trade that is counted twice would double the flow."""

    def __init__(self) -> None:
        # By slot and kind, so that a file of quotes beside one of trades costs nothing.
        self._given: dict[tuple[int, int], list[tuple[object, TickBatch]]] = {}

    def new_in(self, part: TickBatch, stream: object) -> TickBatch:
        sample = part.keys[:: len(part.keys) // _SAMPLE_ROWS + 1]
        earlier: dict[int, TickBatch] = {}
        for sort in set(zip(sample[:, SLOT].tolist(), sample[:, KIND].tolist(), strict=True)):
            given = self._given.setdefault(sort, [])
            earlier |= {id(batch): batch for source, batch in given if source is not stream}
            given.append((stream, part))
        if not earlier:
            return part
        is_known = np.isin(_hashes(part), np.concatenate([_hashes(b) for b in earlier.values()]))
        is_new = ~is_known | (part.keys[:, KIND] == NOTICE)
        return TickBatch(part.keys[is_new], part.numbers[is_new], part.notices)

    def forget_before(self, time_ns: int) -> None:
        for given in self._given.values():
            given[:] = [entry for entry in given if entry[1].keys[-1, TIME_NS] >= time_ns]


def _hashes(batch: TickBatch) -> np.ndarray:
    rows = np.hstack([batch.keys[:, [TIME_NS, SLOT, KIND]], batch.numbers.view(np.int64)])
    return pl.DataFrame(rows, orient="row").hash_rows().to_numpy()


def _next(stream: Iterator[TickBatch]) -> TickBatch | None:
    return next((batch for batch in stream if len(batch.keys)), None)


def _interleave(parts: list[TickBatch]) -> TickBatch:
    if len(parts) == 1:
        return parts[0]
    keys = np.concatenate([part.keys for part in parts])
    numbers = np.concatenate([part.numbers for part in parts])
    notices: list[Notice] = []
    for part in parts:
        indexes = part.numbers[part.keys[:, KIND] == NOTICE, 0]
        notices += [part.notices[int(index)] for index in indexes]
    numbers[keys[:, KIND] == NOTICE, 0] = np.arange(len(notices))
    order = np.argsort(keys[:, TIME_NS], kind="stable")
    return TickBatch(keys.take(order, axis=0), numbers.take(order, axis=0), notices)
