"""Merges recordings by time, holding one batch of each."""

from collections.abc import Iterable, Iterator

import numpy as np

from tickstate.ticks import KIND, NOTICE, TIME_NS, Notice, TickBatch


def merge_by_time(streams: Iterable[Iterator[TickBatch]]) -> Iterator[TickBatch]:
    """Ticks of equal time keep the order of their streams."""
    heads = [(stream, batch) for stream in streams if (batch := _next(stream))]
    while heads:
        # The stream that runs out first bounds what is safe to give from the others.
        ends_ns = [int(batch.keys[-1, TIME_NS]) for _, batch in heads]
        limit_ns = min(ends_ns)
        bounding = ends_ns.index(limit_ns)
        parts, remaining = [], []
        for i, (stream, batch) in enumerate(heads):
            cut = np.searchsorted(batch.keys[:, TIME_NS], limit_ns + (i <= bounding))
            parts.append(TickBatch(batch.keys[:cut], batch.numbers[:cut], batch.notices))
            rest = TickBatch(batch.keys[cut:], batch.numbers[cut:], batch.notices)
            if head := rest if len(rest.keys) else _next(stream):
                remaining.append((stream, head))
        heads = remaining
        yield _interleave(parts)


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
