"""Tables of quotes, trades, bars or a series' values."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from tickstate.connectors.files.bars import at_their_close, days_at_their_close
from tickstate.connectors.files.layouts import COLUMNS, name_columns
from tickstate.connectors.files.order import WINDOW_ROWS, in_time_order
from tickstate.connectors.files.recording import BATCH_ROWS, Recording, SlotOf
from tickstate.connectors.files.symbols import tardis_instrument
from tickstate.connectors.files.table import LINE, Table
from tickstate.errors import InputError
from tickstate.ticks import (
    BUY,
    KIND,
    MILLISECOND_NS,
    NOTICE,
    QUOTE,
    SELL,
    SLOT,
    TIME_NS,
    TRADE,
    UNKNOWN_SIDE,
    VALUE,
    VENUE_MS,
    Instrument,
    Notice,
    Rejected,
    TickBatch,
)

_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
_SIDES = {
    "side": dict.fromkeys(("buy", "b", "1", "+1", "1.0"), BUY)
    | dict.fromkeys(("sell", "s", "-1", "-1.0"), SELL)
    | dict.fromkeys(("unknown", "none", "null", "nan", "n/a", "0", "0.0"), UNKNOWN_SIDE),
    "buyer_is_maker": dict.fromkeys(_TRUE, SELL) | dict.fromkeys(_FALSE, BUY),
    "is_buy": dict.fromkeys(_TRUE, BUY) | dict.fromkeys(_FALSE, SELL),
}
_LABELS = "exchange", "symbol"
# Among this many of 0 and 1 with no -1, the 0 is a side, and venues differ on which.
_MANY_SIDES = 50
# Fewer negative sizes than this share are mistakes, and not sales.
_LEAST_SALES = 0.05

log = logging.getLogger(__name__)


class TickTable(Recording):
    """A row is a quote or a trade. A bar is one, at the time and price of its close."""

    def __init__(self, path: Path, instrument: str | None) -> None:
        self._table = table = Table(path, COLUMNS, layout=name_columns)
        self._is_series = bool(instrument and Instrument.parse(instrument).venue == "series")
        self._choose_columns(set(table.found))
        self._labels = [key for key in _LABELS if key in table.found]
        # The instrument of each exchange and symbol; None for rows that are not wanted.
        self._owners: dict[tuple[str, ...], str | None] = {}
        self._wanted = Instrument.parse(instrument) if instrument else None
        self._rows_read, self._has_sold = 0, False
        self._are_sizes_signed: bool | None = None
        self._warned: set[str] = set()
        self._find_instruments()

    def _choose_columns(self, found: set[str]) -> None:
        table = self._table
        clocks = [key for key in ("receipt_time", "close_time", "time") if key in found]
        if not clocks:
            raise table.lacks("a header with a time column, such as timestamp,bid,ask")
        if "is_snapshot" in found:
            raise InputError(f"{table.path} holds changes to a book; use its quotes or trades")
        pairs = ("bid", "ask"), ("bid_close", "ask_close")
        self._book = next((pair for pair in pairs if found.issuperset(pair)), ())
        prices = ("value", "close", "price") if self._is_series else ("close", "price")
        self._price = next((key for key in prices if key in found), None)
        self._side = next((key for key in _SIDES if key in found), None)
        if self._is_series:
            self._book = ()
        elif self._book and not (self._side and self._price == "price"):
            # Without a side, a price beside a quote is the last one repeated, not a trade.
            self._price = self._side = None
        if not (self._book or self._price):
            raise table.lacks("the columns bid and ask, or price, or close")
        self._is_bars = bool(found & {"open", "close", "bid_close"}) and self._book != pairs[0]
        self._clock = clocks[0]
        venue_time = ["time"] if self._clock == "receipt_time" else []
        sizes = ["bid_size", "ask_size"] * bool(self._book) + ["size"] * bool(self._price)
        labels = _LABELS if "symbol" in found else ()
        table.keep(
            {
                self._clock,
                *venue_time,
                *self._book,
                *sizes,
                *labels,
                self._price or "",
                self._side or "",
            }
        )

    def _find_instruments(self) -> None:
        path, wanted, labels = self._table.path, self._wanted, self._labels
        seen: dict[tuple[str, ...], None] = {}
        for frame in self._table.frames() if labels else ():
            seen |= dict.fromkeys(
                frame.select(labels).fill_null("").unique(maintain_order=True).rows()
            )
            # A file of one instrument is not read twice.
            if len(seen) == 1:
                break
        if wanted:
            self.instruments = [wanted.id]
            is_single = _count_distinct(seen) <= 1
            chosen = [label for label in seen if is_single or _is_called(wanted, label)]
            chosen = [label for label in chosen if _name(label) == wanted.id] or chosen
            if seen and _count_distinct(chosen) != 1:
                names = ", ".join(repr(" ".join(label)) for label in list(seen)[:8])
                fix = "Keep the rows of one exchange" if chosen else "Use its symbol"
                raise InputError(f"{path} holds {names}; which is {wanted.id}? {fix}")
            self._owners = dict.fromkeys(seen) | dict.fromkeys(chosen, wanted.id)
            return
        self._owners = {label: _name(label) for label in seen}
        self.instruments = list(dict.fromkeys(filter(None, self._owners.values())))
        if not seen or not all(self._owners.values()):
            raise InputError(f"{path} does not name its instrument; write venue:SYMBOL={path}")

    def batches(self, slot_of: SlotOf) -> Iterator[TickBatch]:
        self.progress, count = 0.0, 0
        slots = np.array([slot_of(name) for name in self.instruments])
        notices: list[Notice] = [Rejected(n, "not_a_market_trade") for n in self.instruments]
        frames = in_time_order(
            filter(len, map(self._prepare, self._table.frames())), self._too_late
        )
        if self._is_bars:
            frames = at_their_close(frames, self._clock)
        elif self._table.is_headed_as_dates(self._clock):
            frames = days_at_their_close(frames, self._clock)
        for frame in frames:
            # Reading runs ahead of the replay, so this stays behind the table's own progress.
            for start in range(0, len(frame), BATCH_ROWS):
                part = frame.slice(start, BATCH_ROWS)
                count += len(part)
                reached = self._table.progress * count / max(count, self._rows_read)
                self.progress = max(self.progress, reached)
                yield self._batch(part, slots, notices)
        if not count:
            raise InputError(f"{self._table.path} has no rows")
        self.progress = 1.0

    def _prepare(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Replace each column of text by numbers, and name the clock "time"."""
        self._rows_read = frame[LINE][-1]
        if self._clock != "time":
            frame = frame.rename({"time": "venue_time", self._clock: "time"}, strict=False)
        if (first := frame["time"].arg_min()) is not None and frame["time"][first] < 0:
            raise self._error(frame[LINE][first], frame["time"][first], "is before 1970; remove it")
        if self._side:
            frame = frame.with_columns(self._sides(frame, self._side)).drop({self._side} - {"side"})
        if self._labels:
            frame = frame.with_columns(owner=self._owner(frame)).drop(self._labels)
            frame = frame.drop_nulls("owner")
        if "size" in frame.columns and not self._is_series:
            frame = self._without_signs(frame)
        return self._with_empty_sides(frame) if self._book else frame

    def _without_signs(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Bitfinex and others give a sale a negative size."""
        size, is_negative = pl.col("size"), frame["size"] < 0
        if self._are_sizes_signed is None:
            # One negative number throughout, such as -1, stands for an unknown size.
            sales = frame["size"].filter(is_negative)
            is_common = len(sales) >= _LEAST_SALES * len(frame) and sales.n_unique() > 1
            self._are_sizes_signed = is_common and not self._is_bars
        if self._are_sizes_signed and not self._side:
            return frame.with_columns(size=size.abs(), side=size.sign().fill_nan(None))
        if self._are_sizes_signed:
            is_sale = pl.col("side") == SELL
            frame = frame.with_columns(size=pl.when(is_sale).then(size.abs()).otherwise(size))
            is_negative = frame["size"] < 0
        self._warn(frame, is_negative, "a negative size")
        return frame

    def _with_empty_sides(self, frame: pl.DataFrame) -> pl.DataFrame:
        """To the engine, a price and a size of 0 mean that a side of the book is empty."""
        bid, ask = (frame[key] for key in self._book)
        if not (bid.has_nulls() or ask.has_nulls()):
            return frame
        is_one_sided = bid.is_null() ^ ask.is_null()
        self._warn(frame, is_one_sided, "a bid or an ask but not both")
        for price, size in zip(self._book, ("bid_size", "ask_size"), strict=True):
            if size in frame.columns:
                is_empty = is_one_sided & frame[price].is_null() & frame[size].is_null()
                frame = frame.with_columns(frame[price].set(is_empty, 0.0))
        return frame

    def _warn(self, frame: pl.DataFrame, is_bad: pl.Series, what: str) -> None:
        if what not in self._warned and is_bad.any():
            self._warned.add(what)
            line = frame[LINE].filter(is_bad)[0]
            log.warning("%s, line %d: rows with %s are rejected", self._table.path, line, what)

    def _sides(self, frame: pl.DataFrame, key: str) -> pl.Series:
        cells, sides = frame[key], np.zeros(len(frame))
        unread = cells.is_not_null().to_numpy(writable=True)
        # There are few spellings, and comparing with each is quicker than hashing every cell.
        while unread.any():
            row = int(unread.argmax())
            side = _SIDES[key].get(cells[row].lower(), None if cells[row] else UNKNOWN_SIDE)
            if side is None:
                fix = "buy or sell, for the aggressor" if key == "side" else "true or false"
                raise self._table.error(frame[LINE][row], key, cells[row], f"must be {fix}")
            is_same = cells.eq_missing(cells[row]).to_numpy()
            sides += side * is_same
            unread &= ~is_same
        self._has_sold = self._has_sold or sides.min() == SELL
        if key == "side" and not self._has_sold and len(cells) >= _MANY_SIDES:
            is_zero = cells.is_in(["0", "0.0"])
            if is_zero.any() and sides.any():
                row, problem = is_zero.arg_true()[0], "may be either side; write buy and sell"
                raise self._table.error(frame[LINE][row], key, cells[row], problem)
        return pl.Series("side", sides)

    def _owner(self, frame: pl.DataFrame) -> pl.Expr:
        """The index of each row's instrument."""
        labels = frame.select(self._labels).fill_null("")
        is_uniform = all((column == column[0]).all() for column in labels)
        indexes = {}
        for label in labels.head(1).rows() if is_uniform else labels.unique().rows():
            is_other = self._wanted and any(_is_called(self._wanted, k) for k in self._owners)
            if label not in self._owners and not (is_other and label[-1]):
                line = frame.filter(pl.col("symbol").fill_null("") == label[-1])[LINE][0]
                problem = "is not the symbol of the rows before; write venue:SYMBOL=FILE for each"
                raise self._table.error(line, "symbol", label[-1], problem)
            name = self._owners.get(label)
            indexes["\n".join(label)] = self.instruments.index(name) if name else None
        if is_uniform:
            return pl.lit(indexes.popitem()[1], pl.Int64)
        joined = pl.concat_str(pl.col(self._labels).fill_null(""), separator="\n")
        return joined.replace_strict(indexes, return_dtype=pl.Int64)

    def _too_late(self, line: int, time_ns: int) -> InputError:
        return self._error(line, time_ns, f"goes back over {WINDOW_ROWS:,} rows; sort the file")

    def _error(self, line: int, time_ns: int, problem: str) -> InputError:
        return self._table.error(line, self._clock, np.datetime64(time_ns, "ns"), problem)

    def _batch(self, frame: pl.DataFrame, slots: np.ndarray, notices: list[Notice]) -> TickBatch:
        owners = frame["owner"].to_numpy() if self._labels else np.zeros(1, np.int64)
        keys = np.zeros((len(frame), 4), np.int64)
        keys[:, TIME_NS], keys[:, SLOT] = frame["time"].to_numpy(), slots[owners]
        if "venue_time" in frame.columns:
            keys[:, VENUE_MS] = frame["venue_time"].to_numpy() // MILLISECOND_NS
        if not self._price:
            keys[:, KIND] = QUOTE
            return TickBatch(keys, _numbers(frame, self._book, ("bid_size", "ask_size")))
        keys[:, KIND] = VALUE if self._is_series else TRADE
        numbers = _numbers(frame, (self._price,), ("size", "side"))
        if self._book:
            quotes = _numbers(frame, self._book, ("bid_size", "ask_size"))
            return _with_quotes(keys, numbers, quotes)
        if "is_idle" in frame.columns and not self._is_series:
            is_idle = frame["is_idle"].to_numpy()
            keys[is_idle, KIND] = NOTICE
            numbers[is_idle, 0] = np.broadcast_to(owners, len(frame))[is_idle]
        return TickBatch(keys, numbers, notices)


def _numbers(frame: pl.DataFrame, prices: tuple[str, ...], others: tuple[str, ...]) -> np.ndarray:
    """An empty price is NaN, which the engine counts and drops; any other is 0, for unknown."""
    numbers = np.zeros((len(frame), 4))
    for index, key in enumerate((*prices, *others)):
        if key in frame.columns:
            column = frame[key].to_numpy()
            has_gaps = key in others and np.isnan(column).any()
            numbers[:, index] = np.where(np.isnan(column), 0.0, column) if has_gaps else column
    return numbers


def _with_quotes(keys: np.ndarray, trades: np.ndarray, quotes: np.ndarray) -> TickBatch:
    """Each row's trade, then its quote, where it has them."""
    keys, numbers = keys.repeat(2, axis=0), np.hstack([trades, quotes]).reshape(-1, 4)
    keys[1::2, KIND] = QUOTE
    is_given = ~np.isnan(numbers[:, 0])
    return TickBatch(keys[is_given], numbers[is_given])


def _count_distinct(labels: Iterable[tuple[str, ...]]) -> int:
    return len({" ".join(label).upper() for label in labels})


def _name(label: tuple[str, ...]) -> str | None:
    try:
        return Instrument.parse(tardis_instrument(*label) if label[1:] else label[0]).id
    except InputError:
        return None


def _is_called(wanted: Instrument, label: tuple[str, ...]) -> bool:
    letters = re.sub(r"[\W_]", "", label[-1].upper())
    spellings = wanted.base + wanted.quote, wanted.base, wanted.symbol
    return _name(label) == wanted.id or letters in (
        re.sub(r"[\W_]", "", s.upper()) for s in spellings
    )
