"""The history of a Uniswap v3 pool: a row a minute, or snapshots of its state."""

import logging
import re
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import polars as pl

from tickstate.connectors.dex.bands import LAST_TICK, Scale, root_price_at
from tickstate.connectors.dex.concentrated import SwapEvent
from tickstate.connectors.files.recording import BatchSink, Recording, SlotOf
from tickstate.connectors.files.table import LINE, TIME, Column, Table
from tickstate.errors import InputError
from tickstate.ticks import (
    BUY,
    SECOND_NS,
    SELL,
    UNKNOWN_SIZE,
    UNKNOWN_TIME,
    Instrument,
    PoolState,
    TickBatch,
)

_MINUTE_NS = 60 * SECOND_NS
# These files leave out idle time. A longer silence is taken for a hole in the recording.
_LONGEST_IDLE_NS = 30 * _MINUTE_NS
_BATCH_ROWS = 4096
# A typical swap this large in raw units is of a token with 18 decimals, not 6.
_LEAST_18_DECIMAL_AMOUNT = 1e14
_TOKENS = {f"dec{i}": Column("number", f"dec{i}", f"decimals{i}") for i in "01"} | {
    f"token{i}": Column("text", f"token{i}", f"symbol{i}") for i in "01"
}

log = logging.getLogger(__name__)


class Moment(NamedTuple):
    """The pool once a block or a minute has ended. Liquidity is known only between two roots."""

    time_ns: int
    block: int | None
    liquidity: float
    roots: tuple[float, float, float]
    swaps: list[SwapEvent]


class PoolHistory(Recording):
    columns: ClassVar[dict[str, Column]]
    required: ClassVar[list[str]]
    # How often a pool with no rows is taken to have been seen.
    _idle_step_ns: int

    def __init__(self, path: Path, instrument: str | None) -> None:
        if instrument is None:
            raise InputError(f"{path} does not name its pool; write pool:NAME={path}")
        self.instruments = [Instrument.parse(instrument).id]
        self._table = Table(path, self.columns | _TOKENS, self.required)
        frames = [frame for frame in self._table.frames() if len(frame)]
        if not frames:
            raise InputError(f"{path} has no rows")
        self._rows = self._prepare(pl.concat(frames))
        first = self._rows.row(0, named=True)
        symbols = first.get("token0") or "", first.get("token1") or ""
        self._symbols = (symbols[0].upper(), symbols[1].upper()) if all(symbols) else None
        self._scale = Scale(*(10**decimals for decimals in self._decimals(first)))

    @abstractmethod
    def _prepare(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows that count, in order."""

    @abstractmethod
    def _amounts(self) -> Iterator[list[float]]:
        """Raw amounts swapped, of each token."""

    @abstractmethod
    def _moments(self) -> Iterator[Moment]: ...

    def _refuse(self, rows: pl.DataFrame, key: str, is_bad: pl.Expr, problem: str) -> None:
        if len(bad := rows.filter(is_bad)):
            raise self._table.error(bad[LINE][0], key, bad[key][0], problem)

    def _decimals(self, first: dict[str, Any]) -> list[int]:
        if all(first.get(key) in range(37) for key in ("dec0", "dec1")):
            return [int(first["dec0"]), int(first["dec1"])]
        amounts = [sorted(abs(a) for a in of_token if a) for of_token in self._amounts()]
        if len(amounts) != 2 or not all(amounts):
            raise self._table.lacks("the tokens' decimals, in columns dec0 and dec1")
        guess = [18 if a[len(a) // 2] >= _LEAST_18_DECIMAL_AMOUNT else 6 for a in amounts]
        advice = "going by the amounts; columns dec0 and dec1 can say otherwise"
        log.info("%s: the tokens have %d and %d decimals, %s", self._table.path, *guess, advice)
        return guess

    def batches(self, slot_of: SlotOf) -> Iterator[TickBatch]:
        sink, name, scale = BatchSink(slot_of), self.instruments[0], self._scale
        slot, state, last_ns = slot_of(name), None, 0
        first_ns, span_ns = self._rows["time"][0], self._rows["time"][-1] - self._rows["time"][0]

        def show(state: PoolState, now_ns: int) -> None:
            sink.notice(now_ns, state)
            sizes = UNKNOWN_SIZE, UNKNOWN_SIZE
            sink.quote(slot, now_ns, state.price, state.price, *sizes, UNKNOWN_TIME)

        for now_ns, block, liquidity, (low, root, high), swaps in self._moments():
            idle_until_ns = min(now_ns, last_ns + _LONGEST_IDLE_NS)
            if state and self._idle_step_ns:
                for idle_ns in range(
                    last_ns + self._idle_step_ns, idle_until_ns, self._idle_step_ns
                ):
                    show(state, idle_ns)
            bids, asks = [scale.band(liquidity, root, low)], [scale.band(liquidity, root, high)]
            state = PoolState(name, scale.price(root), bids, asks, block, symbols=self._symbols)
            show(state, last_ns := now_ns)
            for swap in swaps:
                base, quote = swap.amount0 / scale.base_unit, swap.amount1 / scale.quote_unit
                if base * quote < 0.0:
                    side = SELL if base > 0.0 else BUY
                    sink.trade(slot, now_ns, -quote / base, abs(base), side, UNKNOWN_TIME)
            if len(sink) >= _BATCH_ROWS:
                self.progress = min((now_ns - first_ns) / max(span_ns, 1), 1.0)
                yield sink.take()
        self.progress = 1.0
        yield sink.take()


class PoolTicks(PoolHistory):
    """`closeTick` is known when its minute ends; `poolTick` is a snapshot at its own time."""

    columns: ClassVar = {
        "time": TIME,
        "close": Column("number", "closeTick"),
        "tick": Column("number", "poolTick"),
        "liquidity": Column("number", "currentLiquidity", "poolLiquidity", "liquidity"),
        "block": Column("number", "block", "block_number"),
        "in0": Column("number", "inAmount0"),
        "in1": Column("number", "inAmount1"),
    }
    required: ClassVar = ["time", "liquidity"]

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        # The start of a Parquet file does not tell its columns.
        may_be = head.startswith(b"PAR1") or has_heading(head, "(close|pool).?tick")
        return may_be and bool({"close", "tick"} & Table(path, cls.columns).found.keys())

    def _prepare(self, rows: pl.DataFrame) -> pl.DataFrame:
        key = "close" if "close" in rows.columns else "tick"
        self._idle_step_ns = _MINUTE_NS if key == "close" else 0
        # A minute with no swap may have no tick.
        rows = rows.drop_nulls(key)
        if not len(rows):
            raise self._table.lacks("a row with a tick")
        self._refuse(rows, "time", pl.col("time").is_null(), "is empty; fill it in")
        self._refuse(rows, key, ~(pl.col(key).abs() <= LAST_TICK), "is not a pool's tick")
        is_bad = ~pl.col("liquidity").is_between(0.0, 2.0**128).fill_null(False)
        self._refuse(rows, "liquidity", is_bad, "is not an amount of liquidity")
        rows = rows.unique("time", keep="last").sort("time")
        if self._idle_step_ns and len(rows) > 1:
            # Longer bars close later, and to use a close early would be to see the future.
            self._idle_step_ns = max(rows["time"].diff().drop_nulls().mode().sort()[0], _MINUTE_NS)
        block = pl.col("block") if "block" in rows.columns else pl.lit(None)
        return rows.with_columns(
            time=pl.col("time") + self._idle_step_ns, tick=key, block=block.cast(pl.Int64)
        )

    def _amounts(self) -> Iterator[list[float]]:
        return (self._rows[key].to_list() for key in ("in0", "in1") if key in self._rows.columns)

    def _moments(self) -> Iterator[Moment]:
        columns = self._rows.select("time", "block", "liquidity", "tick")
        for time_ns, block, liquidity, tick in columns.iter_rows():
            # Where the price is within its tick is not told, so half of the tick lies each way.
            roots = root_price_at(tick - 0.5), root_price_at(tick), root_price_at(tick + 0.5)
            yield Moment(time_ns, block, liquidity, roots, [])


def has_heading(head: bytes, pattern: str) -> bool:
    # Dropping NULs lets UTF-16 through.
    return bool(re.search(rf"\b{pattern}\b".encode(), head.replace(b"\0", b""), re.IGNORECASE))
