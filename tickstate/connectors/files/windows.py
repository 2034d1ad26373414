"""Windows of binned trade prices on several venues, as lead-lag studies save them."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tickstate.connectors.files.recording import BatchSink, Recording, SlotOf, open_bytes
from tickstate.connectors.files.times import midnight_in_name
from tickstate.errors import InputError
from tickstate.ticks import (
    MILLISECOND_NS,
    UNKNOWN_SIDE,
    UNKNOWN_SIZE,
    UNKNOWN_TIME,
    Instrument,
    TickBatch,
)

_MOST_MS = 10**12


class _Window(msgspec.Struct):
    bin_idx: int
    rel_times_ms: list[int]
    venues: dict[str, list[float | None]]


class PriceWindows(Recording):
    """The file does not say when its first bin was, so time counts from the date in its name."""

    def __init__(self, path: Path, instrument: str | None) -> None:
        with open_bytes(path) as file:
            text = file.read()
        try:
            windows = msgspec.json.decode(text, type=list[_Window])
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not a list of price windows ({error})") from None
        names = {name.lower(): name for window in windows for name in window.venues}
        wanted = Instrument.parse(instrument) if instrument else None
        name = names.get(f"{wanted.venue} {wanted.market}") if wanted else None
        if not (wanted and name):
            raise InputError(f"{path} holds {', '.join(names)}; write venue:SYMBOL={path} for one")
        self.instruments, self._origin_ns = [wanted.id], midnight_in_name(path) or 0
        self._prices: dict[int, float] = {}
        for window in windows:
            times_ms, last = window.rel_times_ms, None
            bin_ms = times_ms[1] - times_ms[0] if times_ms[1:] else 0
            for time_ms, price in zip(times_ms, window.venues.get(name, ()), strict=False):
                # A bin is known at its end, and a repeated price only fills an empty one.
                end_ms = (window.bin_idx + 1) * bin_ms + time_ms
                if price and price != last and 0 <= end_ms < _MOST_MS:
                    self._prices[end_ms] = last = price

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        return bool(re.match(rb'\s*\[\s*\{\s*"bin_idx"', head))

    def batches(self, slot_of: SlotOf) -> Iterator[TickBatch]:
        sink, slot = BatchSink(slot_of), slot_of(self.instruments[0])
        for time_ms, price in sorted(self._prices.items()):
            now_ns = self._origin_ns + time_ms * MILLISECOND_NS
            sink.trade(slot, now_ns, price, UNKNOWN_SIZE, UNKNOWN_SIDE, UNKNOWN_TIME)
        self.progress = 1.0
        yield sink.take()
