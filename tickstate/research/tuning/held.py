"""Recordings read once, and played many times from memory."""

from collections.abc import Iterator, Sequence

import numpy as np

from tickstate.compiled import Ints
from tickstate.connectors.files.recording import BatchSink, Recording, SlotOf
from tickstate.connectors.files.runs import Opened, RecordedRun
from tickstate.research.merge import merge_by_time
from tickstate.run_format import decode_notice
from tickstate.ticks import KIND, NOTICE, SLOT, TIME_NS, Notice, TickBatch


class Held(Recording):
    """Merged ticks in memory, given as one batch for each period."""

    def __init__(self, instruments: list[str], ticks: TickBatch, stops: Ints) -> None:
        self.instruments, self._ticks, self._stops = instruments, ticks, stops

    def batches(self, slot_of: SlotOf) -> Iterator[TickBatch]:
        slots, ticks = np.array([slot_of(name) for name in self.instruments]), self._ticks
        for start, stop in zip([0, *self._stops], self._stops, strict=False):
            keys = ticks.keys[start:stop].copy()
            keys[:, SLOT] = slots[keys[:, SLOT]]
            yield TickBatch(keys, ticks.numbers[start:stop], ticks.notices)


def _batches(recording: Recording, slot_of: SlotOf) -> Iterator[TickBatch]:
    """A recorded run's file starts with what was known before it, such as tick sizes."""
    read = recording.with_events if isinstance(recording, RecordedRun) else recording.batches
    for batch in read(slot_of):
        event: object = batch.notices[0] if batch.notices else None
        if isinstance(event, Opened) and not event.follows:
            sink = BatchSink(slot_of)
            for packed in event.wired.notices:
                sink.notice(int(batch.keys[0, TIME_NS]), decode_notice(packed))
            yield sink.take()
        yield batch


def read_ticks(recordings: Sequence[Recording], wanted: list[str]) -> TickBatch:
    """The ticks of the wanted instruments, whose slots are their places in that list."""

    def slot_of(name: str) -> int:
        return wanted.index(name) if name in wanted else -1

    keys, numbers = [np.zeros((0, 4), np.int64)], [np.zeros((0, 4))]
    notices: list[Notice] = []
    # Read in turn, since there may be more files than can be open at once.
    streams = [iter(list(_batches(recording, slot_of))) for recording in recordings]
    for batch in merge_by_time(streams):
        is_wanted = batch.keys[:, SLOT] >= 0
        keys.append(batch.keys[is_wanted])
        numbers.append(batch.numbers[is_wanted])
        rows = np.flatnonzero(keys[-1][:, KIND] == NOTICE)
        kept = [batch.notices[int(index)] for index in numbers[-1][rows, 0]]
        numbers[-1][rows, 0] = len(notices) + np.arange(len(rows))
        notices += kept
    return TickBatch(np.concatenate(keys), np.concatenate(numbers), notices)
