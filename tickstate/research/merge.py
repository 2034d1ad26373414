"""Merges recordings by time, holding one batch of each."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tickstate.research.overlaps import without_copies
from tickstate.ticks import KIND, NOTICE, TIME_NS, Notice, TickBatch

_NEVER_NS = 2**63 - 1


def merge_by_time(
    streams: Iterable[Iterator[TickBatch]], on_copies: Callable[[int], None] = lambda count: None
) -> Iterator[TickBatch]:
    """Ticks of equal time keep the order of their streams. What two of them hold comes once."""
    heads = [_Head(stream, batch) for stream in streams if (batch := _next(stream))]
    while len(heads) > 1:
        # The stream that runs out first bounds what is safe to give. It may have more of its last
        # instant, and an instant must be whole to be compared.
        limit_ns = min(head.known_until_ns for head in heads)
        parts = [part for head in heads if len((part := head.take_before(limit_ns)).keys)]
        if parts:
            merged = _interleave(without_copies(parts))
            on_copies(sum(len(part.keys) for part in parts) - len(merged.keys))
            yield merged
        for head in heads:
            if head.known_until_ns == limit_ns:
                head.read_on()
        heads = [head for head in heads if len(head.batch.keys)]
    for head in heads:
        yield head.batch
        yield from (batch for batch in head.stream if len(batch.keys))


class _Head:
    """A stream, and what has been read of it but not given."""

    def __init__(self, stream: Iterator[TickBatch], batch: TickBatch) -> None:
        self.stream, self.batch = stream, batch
        self.known_until_ns = int(batch.keys[-1, TIME_NS])

    def take_before(self, time_ns: int) -> TickBatch:
        keys, numbers, notices = self.batch.keys, self.batch.numbers, self.batch.notices
        cut = np.searchsorted(keys[:, TIME_NS], time_ns)
        self.batch = TickBatch(keys[cut:], numbers[cut:], notices)
        return TickBatch(keys[:cut], numbers[:cut], notices)

    def read_on(self) -> None:
        more = _next(self.stream)
        self.known_until_ns = int(more.keys[-1, TIME_NS]) if more else _NEVER_NS
        if more:
            self.batch = _join([self.batch, more])


def _next(stream: Iterator[TickBatch]) -> TickBatch | None:
    return next((batch for batch in stream if len(batch.keys)), None)


def _join(parts: list[TickBatch]) -> TickBatch:
    keys = np.concatenate([part.keys for part in parts])
    numbers = np.concatenate([part.numbers for part in parts])
    notices: list[Notice] = []
    if any(part.notices for part in parts):
        for part in parts:
            indexes = part.numbers[part.keys[:, KIND] == NOTICE, 0]
            notices += [part.notices[int(index)] for index in indexes]
        numbers[keys[:, KIND] == NOTICE, 0] = np.arange(len(notices))
    return TickBatch(keys, numbers, notices)


def _interleave(parts: list[TickBatch]) -> TickBatch:
    if len(parts) == 1:
        return parts[0]
    joined = _join(parts)
    order = np.argsort(joined.keys[:, TIME_NS], kind="stable")
    keys, numbers = joined.keys.take(order, axis=0), joined.numbers.take(order, axis=0)
    return TickBatch(keys, numbers, joined.notices)
