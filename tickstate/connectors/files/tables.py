"""Plain CSV: `timestamp,bid,ask[,bid_size,ask_size]` or `timestamp,price[,size,side]`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from tickstate.connectors.files.recording import BATCH_ROWS, Recording, SlotOf
from tickstate.errors import InputError
from tickstate.ticks import BUY, KIND, QUOTE, SELL, SLOT, TIME_NS, TRADE, Instrument, TickBatch


class TickTable(Recording):
    def __init__(self, path: Path, instrument: str | None) -> None:
        if instrument is None:
            raise InputError(f"{path} does not name its instrument; write venue:SYMBOL={path}")
        self.instruments = [Instrument.parse(instrument).id]
        try:
            table = pl.read_csv(path, infer_schema_length=None, try_parse_dates=True)
            self._kind = QUOTE if "bid" in table.columns else TRADE
            self._table = table.select(_time_ns(table["timestamp"]), *self._numbers(table.columns))
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{path}: {str(error).splitlines()[0]}") from None

    def _numbers(self, present: list[str]) -> list[pl.Expr]:
        def optional(name: str) -> pl.Expr:
            return pl.col(name) if name in present else pl.lit(0.0).alias(name)

        if self._kind == QUOTE:
            return [pl.col("bid"), pl.col("ask"), optional("bid_size"), optional("ask_size")]
        sides = {"buy": BUY, "sell": SELL, "1": BUY, "-1": SELL, "0.0": 0}
        side = optional("side").cast(pl.String).str.to_lowercase().replace_strict(sides)
        return [pl.col("price"), optional("size"), side, pl.lit(0.0)]

    def batches(self, slot_of: SlotOf) -> Iterator[TickBatch]:
        for part in self._table.sort("timestamp", maintain_order=True).iter_slices(BATCH_ROWS):
            keys = np.zeros((len(part), 4), np.int64)
            keys[:, TIME_NS] = part["timestamp"].to_numpy()
            keys[:, SLOT], keys[:, KIND] = slot_of(self.instruments[0]), self._kind
            self.progress += len(part) / len(self._table)
            yield TickBatch(keys, part.drop("timestamp").cast(pl.Float64).to_numpy(order="c"))


def _time_ns(times: pl.Series) -> pl.Series:
    if times.dtype.is_temporal():
        return times.dt.epoch("ns")
    # Seconds, milliseconds, microseconds and nanoseconds since 1970 are a thousand apart.
    unit_ns = next(unit for unit in (10**9, 10**6, 10**3, 1) if times[0] * unit < 10**20)
    return (times * unit_ns).cast(pl.Int64)
