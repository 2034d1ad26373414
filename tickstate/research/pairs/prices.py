"""The prices of many tickers, on one axis of time."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from tickstate.compiled import Ints, Matrix, Vector
from tickstate.connectors.files.layouts import COLUMNS, name_columns
from tickstate.connectors.files.table import LINE, TIME, Column, Table
from tickstate.errors import InputError
from tickstate.ticks import SECOND_NS

MOST_TICKERS, MOST_PRICES = 5000, 10**8
_SUFFIX = re.compile(r"\.(csv|tsv|txt|parquet|zip)(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_PRICE_COLUMNS = ("close",), ("bid_close", "ask_close"), ("bid", "ask"), ("price",), ("value",)
_CLOCKS = "time", "close_time"
# A day's close in Tokyo is set against the same day's in New York.
_COLUMNS = {key: Column("time", *COLUMNS[key].names, keeps_days=True) for key in _CLOCKS}
_COLUMNS |= {key: COLUMNS[key] for keys in _PRICE_COLUMNS for key in keys}
# Beside a column of dates, T, TS, DT and DAY are tickers.
_WIDE_TIME = Column("time", *(name for name in TIME.names if len(name) > 3), keeps_days=True)
# In headings such as "Close KO" and "KO.Adjusted". The adjusted ones come last, and so prevail.
_CLOSES = [
    re.compile(rf"(?<![a-z])({words})(?![a-z])", re.IGNORECASE)
    for words in ("close", "adj(usted)?[ ._]*close|adjusted")
]
_ROW_NUMBER = re.compile(r"Unnamed: \d+|index")

Series = dict[str, tuple[Ints, Vector]]

log = logging.getLogger(__name__)


class Prices(NamedTuple):
    """`values` has a row for each ticker and a column for each time; NaN is a missing price."""

    tickers: list[str]
    times_ns: Ints
    values: Matrix

    def between(self, start_ns: int | None, stop_ns: int | None) -> "Prices":
        """From `start_ns` until before `stop_ns`."""
        cut = slice(*(ns and int(self.times_ns.searchsorted(ns)) for ns in (start_ns, stop_ns)))
        return Prices(self.tickers, self.times_ns[cut], self.values[:, cut])

    def shared(self, a: int, b: int) -> Ints:
        """The indexes of the times at which both have a price."""
        return np.flatnonzero(~np.isnan(self.values[a] + self.values[b]))

    def columns(self, a: int, b: int) -> tuple[Vector, Vector, Vector]:
        """Both prices and the time in seconds, where there are both."""
        shared = self.shared(a, b)
        return self.values[a, shared], self.values[b, shared], self.times_ns[shared] / SECOND_NS

    def period(self) -> str:
        first, last = self.times_ns[[0, -1]].astype("datetime64[ns]").astype("datetime64[D]")
        return f"{first} to {last}"


def read_prices(path: str | Path) -> Prices:
    """From a folder with a file for each ticker, or one table of them all.

    A file's adjusted close is taken if it has one. Folders inside the folder are read too.
    """
    path = Path(path).expanduser()
    try:
        series = _read_folder(path) if path.is_dir() else _read_table(path)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from None
    if len(series) < 2:
        raise InputError(f"{path} has prices of {len(series)} tickers; a pair needs two")
    times_ns = np.unique(np.concatenate([times_ns for times_ns, _ in series.values()]))
    _check_size(path, len(series), len(series) * len(times_ns))
    tickers, values = sorted(series), np.full((len(series), len(times_ns)), np.nan)
    for row, ticker in zip(values, tickers, strict=True):
        row[times_ns.searchsorted(series[ticker][0])] = series[ticker][1]
    return Prices(tickers, times_ns, values)


def _read_folder(folder: Path) -> Series:
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if _SUFFIX.search(path.name)
        and not any(part[0] in ".~" for part in path.relative_to(folder).parts)
    ]
    series, count = {}, 0
    for path in paths:
        _check_size(folder, len(paths), count)
        table, ticker = Table(path, _COLUMNS, layout=name_columns), _SUFFIX.sub("", path.name)
        if not (keys := _keys(table)):
            log.warning("left out: %s", table.lacks("a time column, and close or price"))
            continue
        if ticker in series:
            raise InputError(f"{path} is a second file of {ticker}; remove or rename one")
        series[ticker] = _clean(table, _priced_rows(table, keys), *keys[:2])
        count += len(series[ticker][0])
    return series


def _read_table(path: Path) -> Series:
    """With a row for each ticker and time, or else a column for each ticker."""
    table = Table(path, {" time": _WIDE_TIME})
    if not table.found or COLUMNS["symbol"].find(table.headings):
        table = Table(path, _COLUMNS | {"symbol": COLUMNS["symbol"]})
        if "symbol" in table.found and (keys := _keys(table)):
            rows = _priced_rows(table, keys, "symbol").drop_nulls("symbol")
            parts = rows.partition_by("symbol", as_dict=True).items()
            return {str(ticker): _clean(table, part, *keys[:2]) for (ticker,), part in parts}
    time = _WIDE_TIME if " time" in table.found or table.headings[:1] == [""] else _COLUMNS["time"]
    return _read_wide(Table(path, {" time": time}, [" time"], others="number"))


def _read_wide(table: Table) -> Series:
    if COLUMNS["close"].find(table.headings):
        raise InputError(
            f"{table.path} holds one ticker's bars; give a folder with such a file for each"
        )
    headings = [key for key in table.found if key != " time" and not _ROW_NUMBER.fullmatch(key)]
    if words := [key for key in headings if table.has_only_words(key)]:
        log.warning("%s: left out as words, not prices: %s", table.path, ", ".join(words))
    tickers = {key: key for key in headings if key not in words}
    for field in _CLOSES:
        named = {key: field.sub("", key).strip(" ._-()',") for key in headings if field.search(key)}
        if len(named) > 1:
            tickers = named
    _check_size(table.path, len(tickers), 0)
    table.keep({" time", *tickers})
    rows = _rows(table)
    return {ticker: _clean(table, rows, " time", key) for key, ticker in tickers.items()}


def _keys(table: Table) -> tuple[str, ...]:
    """The column of times and those of prices, if it has both."""
    clock = next((key for key in _CLOCKS if key in table.found), None)
    keys = next((keys for keys in _PRICE_COLUMNS if set(keys) <= set(table.found)), None)
    return (clock, *keys) if clock and keys else ()


def _priced_rows(table: Table, keys: tuple[str, ...], *more: str) -> pl.DataFrame:
    """The mean of the prices takes the place of the first."""
    table.keep({*keys, *more})
    return _rows(table).with_columns(
        pl.mean_horizontal(keys[1:], ignore_nulls=False).alias(keys[1])
    )


def _rows(table: Table) -> pl.DataFrame:
    if not (frames := list(table.frames())):
        raise InputError(f"{table.path} has no rows")
    return pl.concat(frames)


def _clean(table: Table, rows: pl.DataFrame, clock: str, key: str) -> tuple[Ints, Vector]:
    times_ns, prices = rows[clock].to_numpy(), rows[key].to_numpy()
    if unusable := np.count_nonzero((prices <= 0.0) | np.isinf(prices)):
        log.warning("%s: %d of %s are not above zero, and are left out", table.path, unusable, key)
    kept = np.flatnonzero((prices > 0.0) & (prices < np.inf))
    kept = kept[times_ns[kept].argsort(kind="stable")]
    clashes = kept[1:][(np.diff(times_ns[kept]) == 0) & (np.diff(prices[kept]) != 0.0)]
    if len(clashes):
        row, problem = int(clashes[0]), "is a second price for its time; keep one row for each time"
        raise table.error(rows[LINE][row], key, prices[row], problem)
    return times_ns[kept], prices[kept]


def _check_size(path: Path, tickers: int, prices: int) -> None:
    if tickers > MOST_TICKERS or prices > MOST_PRICES:
        raise InputError(
            f"{path} has over {MOST_TICKERS:,} tickers, or over {MOST_PRICES:,} tickers times "
            "distinct times; give fewer, as bars with the same times"
        )
