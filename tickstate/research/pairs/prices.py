"""The prices of many tickers, on one axis of time."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from tickstate.compiled import Ints, Matrix, Vector
from tickstate.connectors.files.layouts import COLUMNS, name_columns
from tickstate.connectors.files.table import LINE, TIME, Table
from tickstate.errors import InputError
from tickstate.ticks import SECOND_NS

MOST_TICKERS, MOST_PRICES = 5000, 10**8
_SUFFIX = re.compile(r"\.(csv|tsv|txt|parquet|zip)(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_PRICE_COLUMNS = ("close",), ("bid_close", "ask_close"), ("bid", "ask"), ("price",), ("value",)
_CLOCKS = "time", "close_time"
_COLUMNS = {key: COLUMNS[key] for keys in (_CLOCKS, *_PRICE_COLUMNS) for key in keys}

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
    """From a folder with a file for each ticker, or one table with a column for each.

    A file's adjusted close is taken if it has one. Folders inside the folder are read too.
    """
    path = Path(path).expanduser()
    try:
        series = _read_folder(path) if path.is_dir() else _read_wide(path)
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


def _read_folder(folder: Path) -> dict[str, tuple[Ints, Vector]]:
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
        clock = next((key for key in _CLOCKS if key in table.found), None)
        keys = next((keys for keys in _PRICE_COLUMNS if set(keys) <= set(table.found)), None)
        if not (clock and keys):
            log.warning("left out: %s", table.lacks("a time column, and close or price"))
            continue
        if ticker in series:
            raise InputError(f"{path} is a second file of {ticker}; remove or rename one")
        table.keep({clock, *keys})
        price = pl.mean_horizontal(keys, ignore_nulls=False).alias(keys[0])
        series[ticker] = _clean(table, _rows(table).with_columns(price), clock, keys[0])
        count += len(series[ticker][0])
    return series


def _read_wide(path: Path) -> dict[str, tuple[Ints, Vector]]:
    table = Table(path, {" time": TIME}, [" time"], others="number")
    if COLUMNS["close"].find(table.headings):
        raise InputError(f"{path} holds bars; give a folder with such a file for each ticker")
    _check_size(path, len(table.found) - 1, 0)
    rows = _rows(table)
    return {key: _clean(table, rows, " time", key) for key in table.found if key != " time"}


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
