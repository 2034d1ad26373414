"""What every recorded file is to a replay."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from tickstate.connectors.files.archives import open_bytes
from tickstate.ticks import NOTICE, QUOTE, TRADE, Notice, TickBatch

__all__ = ["BATCH_ROWS", "BatchSink", "Recording", "SlotOf", "open_bytes"]

SlotOf = Callable[[str], int]
BATCH_ROWS = 16_384


class Recording(ABC):
    instruments: list[str]
    # The share of the file that `batches` has read.
    progress = 0.0

    @abstractmethod
    def __init__(self, path: Path, instrument: str | None) -> None:
        """Without `instrument` the file must name its own."""

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        """Whether a file that begins so, once unpacked, is of this format."""
        return False

    @abstractmethod
    def batches(self, slot_of: SlotOf) -> Iterator[TickBatch]:
        """The ticks in order of time, from the start at each call."""


class BatchSink:
    """A sink that gathers rows."""

    def __init__(self, slot_of: SlotOf) -> None:
        self._slot_of = slot_of
        self._keys: list[int] = []
        self._numbers: list[float] = []
        self._notices: list[Notice] = []

    def __len__(self) -> int:
        return len(self._keys) // 4

    def slot(self, instrument: str) -> int:
        return self._slot_of(instrument)

    def quote(
        self,
        slot: int,
        now_ns: int,
        bid: float,
        ask: float,
        bid_size: float,
        ask_size: float,
        venue_ms: int,
    ) -> None:
        self._keys += now_ns, slot, QUOTE, venue_ms
        self._numbers += bid, ask, bid_size, ask_size

    def trade(
        self, slot: int, now_ns: int, price: float, size: float, side: int, venue_ms: int
    ) -> None:
        self._keys += now_ns, slot, TRADE, venue_ms
        self._numbers += price, size, side, 0.0

    def notice(self, now_ns: int, notice: Notice) -> None:
        self._keys += now_ns, self.slot(notice.instrument), NOTICE, 0
        self._numbers += len(self._notices), 0.0, 0.0, 0.0
        self._notices.append(notice)

    def flush(self) -> None:
        pass

    def take(self) -> TickBatch:
        keys = np.array(self._keys, np.int64).reshape(-1, 4)
        batch = TickBatch(keys, np.array(self._numbers).reshape(-1, 4), self._notices)
        self._keys, self._numbers, self._notices = [], [], []
        return batch
