"""The files that `run --record` writes."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tickstate import run_format
from tickstate.connectors.files.recording import BATCH_ROWS, Recording, SlotOf, open_bytes
from tickstate.errors import InputError
from tickstate.run_format import FLUSHED, Block, End, Event, Flushed, Heading, Rows, Wired
from tickstate.ticks import KIND, NOTICE, SECOND_NS, SLOT, TIME_NS, Instrument, Notice, TickBatch

# A restart may begin a little before the last run ended, if the wall clock was set back.
_MOST_OVERLAP_NS = 10 * SECOND_NS
_MOST_BATCH_EVENTS = 2048

log = logging.getLogger(__name__)


class Opened(Event, frozen=True):
    """A file's first event. It `follows` if nothing is missing since the file before."""

    heading: Heading
    wired: Wired
    follows: bool


class RecordedRun(Recording):
    """A file or a folder of them, and `more`. With `instrument`, only its ticks and notices."""

    def __init__(self, path: Path, instrument: str | None, more: Sequence[Path] = ()) -> None:
        paths = sorted(path.glob(f"*{run_format.SUFFIX}")) if path.is_dir() else [path, *more]
        found = {(h.epoch, h.part): (each, h) for each in paths if (h := _heading(each))}
        self._files = [found[key] for key in sorted(found)]
        if not found:
            advice = "; name other files themselves" if path.is_dir() else ""
            raise InputError(f"{path} holds nothing that `tickstate run --record` wrote{advice}")
        self.headings = [heading for _, heading in self._files]
        names = (name for heading in self.headings for name in heading.instruments)
        self.instruments, self.is_whole = list(dict.fromkeys(names)), instrument is None
        if instrument is not None:
            if (wanted := Instrument.parse(instrument).id) not in self.instruments:
                raise InputError(f"{path} has no {wanted}, but {', '.join(self.instruments[:9])}")
            self.instruments = [wanted]

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        return head.startswith(run_format.MAGIC) or path.suffix == run_format.SUFFIX

    def batches(self, slot_of: SlotOf) -> Iterator[TickBatch]:
        for batch in self.with_events(slot_of):
            kept = batch.keys[:, SLOT] >= 0
            yield TickBatch(batch.keys[kept], batch.numbers[kept], batch.notices)

    def with_events(self, slot_of: SlotOf) -> Iterator[TickBatch]:
        """Like `batches`, with each `Event` among the notices, in a row whose slot is -1."""
        wanted, last_ns = set(self.instruments), 0
        next_part: tuple[int, int] | None = None
        for index, (path, heading) in enumerate(self._files):
            slots = np.array([slot_of(n) if n in wanted else -1 for n in heading.instruments])
            follows, next_part = next_part == (heading.epoch, heading.part), None
            reader = _Reader(path)
            for number, batch in enumerate(reader.batches(np.append(slots, -1))):
                times_ns = batch.keys[:, TIME_NS]
                if times_ns[0] < last_ns - _MOST_OVERLAP_NS:
                    raise InputError(f"{path} overlaps the run before it; give each its own folder")
                last_ns = int(np.maximum(times_ns, last_ns, out=times_ns)[-1])
                if number == 0:
                    events: list[Any] = batch.notices
                    events[0] = Opened(heading, events[0], follows)
                self.progress = (index + reader.progress) / len(self._files)
                yield batch
            if reader.has_ended:
                next_part = heading.epoch, heading.part + 1
            else:
                log.info("%s is cut short, or still being written; it is played that far", path)


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path, self.progress, self.has_ended = path, 0.0, False

    def blocks(self) -> Iterator[Block]:
        """Up to a cut, or to the zeros that a loss of power leaves."""
        with open_bytes(self._path) as file:
            line = file.readline(len(run_format.MAGIC) + 9)
            if not line.endswith(b"\n") and run_format.MAGIC.startswith(line.rstrip(b"\0")[:-1]):
                return
            if line != b"%s%d\n" % (run_format.MAGIC, run_format.FORMAT):
                is_newer = line.startswith(run_format.MAGIC)
                problem = "is of a newer format; upgrade tickstate" if is_newer else "is damaged"
                raise InputError(f"{self._path} {problem}")
            while size := int.from_bytes(file.read(run_format.LENGTH_BYTES)):
                packed = file.read(min(size, run_format.MOST_BLOCK_BYTES))
                self.progress = file.progress
                try:
                    block = run_format.unpack_block(packed)
                except ValueError as error:
                    if len(packed) < size or not file.read(4096).strip(b"\0"):
                        return
                    raise InputError(f"{self._path} is damaged: {error}") from None
                yield block

    def batches(self, slots: Any) -> Iterator[TickBatch]:
        """Blocks are small on a quiet market, so several make a batch."""
        keys, numbers, count = [], [], 0
        events: list[Any] = []
        for block in self.blocks():
            self.has_ended = isinstance(block, End)
            if not isinstance(block, Rows):
                continue
            try:
                some_keys, some_numbers, more = run_format.unpack_rows(block)
            except ValueError as error:
                raise InputError(f"{self._path} is damaged: {error}") from None
            rows = np.flatnonzero(some_keys[:, KIND] == NOTICE)
            indexes = some_numbers[rows, 0].astype(int).tolist()
            more = [Flushed() if index == FLUSHED else more[index] for index in indexes]
            some_numbers[rows, 0] = len(events) + np.arange(len(rows))
            some_keys[rows[[not isinstance(event, Notice) for event in more]], SLOT] = -1
            some_keys[:, SLOT] = slots[some_keys[:, SLOT]]
            keys.append(some_keys)
            numbers.append(some_numbers)
            events, count = events + more, count + len(some_keys)
            if count >= BATCH_ROWS or len(events) >= _MOST_BATCH_EVENTS:
                yield TickBatch(np.concatenate(keys), np.concatenate(numbers), events)
                keys, numbers, events, count = [], [], [], 0
        if count:
            yield TickBatch(np.concatenate(keys), np.concatenate(numbers), events)


def _heading(path: Path) -> Heading | None:
    """None if the file was cut before it had one."""
    block = next(_Reader(path).blocks(), None)
    return block if isinstance(block, Heading) else None
