"""Any CSV or Parquet table as people save it, read as typed columns.

    columns = {"time": TIME, "price": Column("number", "price", "last")}
    frames = Table(path, columns, required=["time", "price"]).frames()

Times are nanoseconds since 1970, numbers are floats, and an empty cell is null. The column LINE
says where each row was. Whatever cannot be read raises an InputError with line, value and fix.
"""

import functools
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Literal

import polars as pl

from tickstate.connectors.files.archives import open_bytes
from tickstate.connectors.files.delimited import LETTER, LINE, Delimited, Rows
from tickstate.connectors.files.numbers import MISSING, CellError, NumberReader, without_blanks
from tickstate.connectors.files.parquet import Parquet
from tickstate.connectors.files.times import CLOCK, UNITS_NS, TimeReader
from tickstate.errors import InputError

__all__ = ["LINE", "TIME", "Column", "Table"]

Kind = Literal["time", "number", "text"]
_TIME_SUFFIX = re.compile(f"({'|'.join(UNITS_NS)})?(utc|gmt)?")
# A number that is too small to hold its own date.
_WITHIN_DAY = r"(?!(19|20)\d{6}$)\d{1,8}([.,]\d+)?"


class Column:
    """Its kind and possible headings, best first. Case, spaces and punctuation do not count.

    Only a time that `may_be_empty` can be null. For `keeps_days`, see `TimeReader`.
    """

    def __init__(
        self, kind: Kind, *names: str, may_be_empty: bool = False, keeps_days: bool = False
    ) -> None:
        self.kind, self.names = kind, [_plain(name) for name in names]
        self.may_be_empty, self.keeps_days = may_be_empty, keeps_days

    def find(self, headings: list[str]) -> list[int]:
        """The indexes of the headings that have its best name."""
        is_time = self.kind == "time"
        plain = [_plain(h) if is_time else _without_unit(h) for h in headings]
        for name in self.names:
            found = [
                index
                for index, heading in enumerate(plain)
                if heading.startswith(name)
                and (_TIME_SUFFIX.fullmatch(heading, len(name)) if is_time else heading == name)
            ]
            if found:
                return found
        return []


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower().replace("µ", "u").replace("%", "pct"))


@functools.lru_cache(1024)
def _without_unit(heading: str) -> str:
    """A currency in brackets leaves a price a price, but "Filled (%)" is no quantity."""
    heading = re.sub(r"\(.*%.*\)", "%", heading)
    heading = re.sub(r"(?i)\(.*\b(bps?|basis points?)\b.*\)", "bps", heading)
    return _plain(re.sub(r"\(.*\)", "", heading))


TIME = Column(
    "time",
    *("timestamp", "time_stamp", "datetime", "transact_time", "transaction_time", "open_time"),
    *("time", "ts", "dt", "date", "unix", "unix_time", "unix_timestamp", "epoch", "trade_time"),
    *("event_time", "ts_event", "gmt_time", "utc_time", "local_time", "created_time", "mts"),
    *("trade_date", "order_date", "observation_date", "day", "t", "__index_level_0__"),
)
_DATE = Column("time", "date", "trade_date", "order_date", "observation_date", "day")


class Table:
    """`found` maps each key of `columns` that the file has to its heading.

    With `others`, every other column is read as that kind, under its heading. `layout` is given
    the first rows of a file with no header, and names its columns if it knows them.
    """

    def __init__(
        self,
        path: Path,
        columns: Mapping[str, Column],
        required: Collection[str] = (),
        others: Kind | None = None,
        layout: Callable[[Rows], list[str] | None] = lambda rows: None,
    ) -> None:
        def known(row: list[str]) -> dict[str, int]:
            words = [cell for cell in row if LETTER.search(cell)]
            found = {key: column.find(words) for key, column in columns.items()} if words else {}
            return {key: row.index(words[at[0]]) for key, at in found.items() if at}

        with open_bytes(path) as file:
            is_parquet = file.read(4) == b"PAR1"
        self.path, self._columns = path, columns
        self._source = Parquet(path) if is_parquet else Delimited(path, known, layout)
        self.headings = self._source.headings
        self._places: dict[str, tuple[Kind, int]] = {}
        self._date_index: int | None = None
        for key, column in columns.items():
            self._place(key, column)
        if others:
            indexes = {heading: index for index, heading in enumerate(self.headings)}
            for heading in self.unused:
                if heading in self._places:
                    raise self._twice(heading)
                self._places[heading] = others, indexes[heading]
        self.found = {key: self.headings[index] for key, (_, index) in self._places.items()}
        for key in required:
            if key not in self.found:
                raise self.lacks(f"a column named {columns[key].names[0]}")

    def _place(self, key: str, column: Column) -> None:
        indexes = column.find(self.headings)
        if len({_plain(self.headings[index]) for index in indexes}) < len(indexes):
            raise self._twice(self.headings[indexes[0]])
        # pandas leaves its index without a heading.
        is_index = self.headings[:1] == [""] and self._all_match(0, r"\d{4}-.*|\d{9,}")
        if "timestamp" in column.names and not indexes and is_index:
            indexes = [0]
        if indexes:
            self._places[key] = column.kind, indexes[0]
            dates = _DATE.find(self.headings) if column.kind == "time" else []
            if dates and dates != indexes:
                self._add_dates(indexes[0], dates[0])

    def _add_dates(self, index: int, date_index: int) -> None:
        if self._all_match(index, rf"{CLOCK}|\d{{6}}"):
            self._date_index = date_index
        elif self._all_match(index, _WITHIN_DAY) and not self._all_match(date_index, r".*:.*"):
            clock, date = self.headings[index], self.headings[date_index]
            raise InputError(
                f"{self.path}: {clock!r} has numbers that could be several times of the day in "
                f"{date!r}; write them like 09:30:00, or remove that column"
            )

    def _twice(self, heading: str) -> InputError:
        return InputError(f"{self.path} has two columns named {heading!r}; remove one")

    def is_headed_as_dates(self, key: str) -> bool:
        return bool(_DATE.find([self.found[key]]))

    def has_only_words(self, key: str) -> bool:
        """Judged by the first rows."""
        index = self._places[key][1]
        cells = {row[index].lower() for row in self._source.sample if row[index:]} - {*MISSING}
        return bool(cells) and all(re.fullmatch(r"[^\W\d]\D*", cell) for cell in cells)

    @property
    def unused(self) -> list[str]:
        taken = {index for _, index in self._places.values()} | {self._date_index}
        return [h for index, h in enumerate(self.headings) if h and index not in taken]

    def _all_match(self, index: int, pattern: str) -> bool:
        cells = [row[index] for row in self._source.sample if any(row[index : index + 1])]
        return bool(cells) and all(re.fullmatch(pattern, cell, re.IGNORECASE) for cell in cells)

    @property
    def progress(self) -> float:
        return self._source.progress

    def keep(self, keys: Collection[str]) -> None:
        """Read only these, so that the other columns cost nothing and may hold anything."""
        self._places = {key: place for key, place in self._places.items() if key in keys}
        self.found = {key: self.found[key] for key in self._places}

    def frames(self) -> Iterator[pl.DataFrame]:
        """The rows in the file's order, a bounded number at a time."""
        numbers = NumberReader()
        readers: dict[str, Callable[[pl.Series], pl.Series]] = {}
        for key, (kind, _) in self._places.items():
            if kind == "time":
                heading = re.sub("^m?ts", "", _plain(self.found[key]))
                unit = re.search(f"({'|'.join(UNITS_NS)})(utc)?$", heading)
                column, is_dates = self._columns[key], self.is_headed_as_dates(key)
                read = TimeReader(
                    self.path, is_dates, unit and UNITS_NS[unit[1]], numbers, column.keeps_days
                ).read
                readers[key] = functools.partial(_read_given, read) if column.may_be_empty else read
            else:
                readers[key] = numbers.read if kind == "number" else _text
        marked = [index for kind, index in self._places.values() if kind == "number"]
        numbers.learn(
            pl.Series([row[i] for row in self._source.sample if i < len(row)], dtype=pl.String)
            for i in marked
        )
        types = functools.cache(self._types)
        for block in self._source.blocks(lambda: types(numbers.mark)):
            if len(block):
                numbers.learn(block[str(index)] for index in marked)
                columns = (self._read(block, key, read) for key, read in readers.items())
                yield pl.DataFrame([*columns, block[LINE]])

    def _types(self, decimal_mark: str | None) -> dict[int, type[pl.DataType]]:
        types: dict[int, type[pl.DataType]] = {}
        for kind, index in self._places.values():
            types[index] = pl.Float64 if kind == "number" and decimal_mark != "," else pl.String
            if kind == "time" and self._date_index is None:
                if self._all_match(index, r"\d+"):
                    types[index] = pl.Int64
                elif decimal_mark != "," and self._all_match(index, r"\d{1,13}(\.\d+)?"):
                    types[index] = pl.Float64
        return types if self._date_index is None else types | {self._date_index: pl.String}

    def _read(
        self, block: pl.DataFrame, key: str, read: Callable[[pl.Series], pl.Series]
    ) -> pl.Series:
        kind, index = self._places[key]
        cells = block[str(index)]
        if (
            kind == "time"
            and self._date_index is not None
            and self._all_match(index, r".*:.*|\d{6}")
        ):
            cells = _text(block[str(self._date_index)]) + " " + _text(cells)
        try:
            return read(cells).alias(key)
        except CellError as error:
            value = cells.cast(pl.String)[error.row]
            raise self.error(block[LINE][error.row], key, value, str(error)) from None

    def error(self, line: int, key: str, value: object, problem: str) -> InputError:
        """An error about one cell; `problem` continues the sentence after its value."""
        place = f"{'row' if isinstance(self._source, Parquet) else 'line'} {line}"
        shown = repr("" if value is None else str(value)[:60])
        return InputError(f"{self.path}, {place}: {self.found[key]} {shown} {problem}")

    def lacks(self, what: str) -> InputError:
        if not any(self.headings):
            return InputError(f"{self.path} is empty, or has no header; it needs {what}")
        return InputError(f"{self.path} needs {what}; it has {', '.join(self.headings)[:200]!r}")


def _text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_chars()


def _read_given(read: Callable[[pl.Series], pl.Series], cells: pl.Series) -> pl.Series:
    """Times, with null for each empty cell."""
    cells = without_blanks(cells) if cells.dtype == pl.String else cells
    rows, times_ns = cells.is_not_null().arg_true(), pl.Series([None] * len(cells), dtype=pl.Int64)
    try:
        return times_ns.scatter(rows, read(cells[rows])) if len(rows) else times_ns
    except CellError as error:
        raise CellError(rows[error.row], str(error)) from None
