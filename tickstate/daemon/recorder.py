"""Writes a run's files on a thread of its own. A disk that is slow or full loses only these."""

import asyncio
import contextlib
import logging
import os
import queue
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tickstate.engine.recording import RecordingEngine
from tickstate.errors import InputError
from tickstate.run_format import FORMAT, MAGIC, SUFFIX, End, Heading, pack_block, pack_rows
from tickstate.settings import Settings
from tickstate.signals import Measure
from tickstate.ticks import TickBatch

WRITE_EVERY_S, RETRY_S = 0.5, 10.0
FILE_S, FILE_BYTES = 3600.0, 256 * 2**20
# Left for the state, which matters more.
LEAST_FREE_BYTES = 256 * 2**20
MOST_WAITING_BYTES = 64 * 2**20
# Roughly, in memory; an event may be a book of 100 levels.
_ROW_BYTES, _EVENT_BYTES = 64, 8192
_CLOSE_WITHIN_S = 0.5

log = logging.getLogger(__name__)


class Recorder:
    """Records all that is done to its `engine`. A loss ends a file, so none has a hole in it."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot record in {folder}: {error.strerror}") from None
        if not os.access(folder, os.W_OK):
            raise InputError(f"cannot record in {folder}: it is not writable")
        self._folder = folder
        self._waiting: queue.SimpleQueue[Heading | TickBatch | End | None] = queue.SimpleQueue()
        # The loop's.
        self._queued_bytes = self._dropped = 0
        self._begun_s, self._is_dropping = 0.0, False
        # The thread's.
        self._taken_bytes = self._unwritten = self._written_bytes = self._file_bytes = 0
        self._file: IO[bytes] | None = None
        self._problem = ""
        self.engine = RecordingEngine(settings, self)

    async def run(self) -> None:
        """Until cancelled."""
        # A disk that hangs must not keep the process from ending.
        thread = threading.Thread(target=self._keep_writing, name="tickstate-record", daemon=True)
        thread.start()
        log.info("recording in %s", self._folder)
        try:
            while True:
                await asyncio.sleep(WRITE_EVERY_S)
                age_s, is_broken = time.monotonic() - self._begun_s, self._is_broken()
                is_due = age_s >= (RETRY_S if is_broken else FILE_S)
                if self._waiting.empty() and (is_due or self._file_bytes >= FILE_BYTES):
                    self.engine.next_part()
                self.engine.drain()
        finally:
            self.engine.end_part()
            self._end_file()
            self._waiting.put(None)
            thread.join(_CLOSE_WITHIN_S)

    def begin(self, heading: Heading) -> None:
        self._end_file()
        self._begun_s, self._is_dropping = time.monotonic(), False
        self._waiting.put(heading)

    def write(self, batch: TickBatch) -> None:
        if self._queued_bytes - self._taken_bytes > MOST_WAITING_BYTES and not self._is_dropping:
            self._is_dropping = True
            self._report("the disk cannot keep up")
        if self._is_dropping:
            self._dropped += len(batch.keys)
        else:
            self._queued_bytes += _memory_bytes(batch)
            self._waiting.put(batch)

    def measures(self) -> Iterator[Measure]:
        for stem, description, count in [
            ("written_bytes", "Written by --record", self._written_bytes),
            ("lost_events", "Ticks and events not recorded", self._dropped + self._unwritten),
        ]:
            yield Measure(f"tickstate_record_{stem}", description, "counter", (), [((), count)])

    def _is_broken(self) -> bool:
        return self._is_dropping or self._file is None

    def _end_file(self) -> None:
        if not self._is_dropping:
            self._waiting.put(End())

    def _keep_writing(self) -> None:
        while (item := self._waiting.get()) is not None:
            try:
                self._take(item)
            except Exception as error:  # whatever it is, the signals go on
                self._close()
                self._report(getattr(error, "strerror", None) or str(error))
            if isinstance(item, TickBatch):
                self._taken_bytes += _memory_bytes(item)
                self._unwritten += 0 if self._file else len(item.keys)
        self._close()

    def _take(self, item: Heading | TickBatch | End) -> None:
        if isinstance(item, Heading):
            self._close()
            self._require_room()
            started = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
            name = f"{started}-{item.epoch}-{item.part:06}{SUFFIX}"
            self._file = (self._folder / name).open("xb")
            self._append(self._file, b"%s%d\n%s" % (MAGIC, FORMAT, pack_block(item)))
            if self._problem:
                log.warning("recording works again")
            self._problem = ""
        elif self._file and isinstance(item, TickBatch):
            self._require_room()
            self._append(self._file, pack_block(pack_rows(item.keys, item.numbers, item.notices)))
        elif self._file and isinstance(item, End):
            self._append(self._file, pack_block(item))
            self._close()

    def _require_room(self) -> None:
        if shutil.disk_usage(self._folder).free < LEAST_FREE_BYTES:
            raise OSError(f"the disk has under {LEAST_FREE_BYTES // 2**20} MB free")

    def _append(self, file: IO[bytes], data: bytes) -> None:
        file.write(data)
        file.flush()
        self._file_bytes += len(data)
        self._written_bytes += len(data)

    def _close(self) -> None:
        file, self._file, self._file_bytes = self._file, None, 0
        if file:
            with contextlib.suppress(OSError):
                file.close()

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            outlook = "signals go on, and it will be tried again"
            log.error("recording in %s has stopped: %s; %s", self._folder, problem, outlook)
        self._problem = problem


def _memory_bytes(batch: TickBatch) -> int:
    return len(batch.keys) * _ROW_BYTES + len(batch.notices) * _EVENT_BYTES
