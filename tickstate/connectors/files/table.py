"""Any CSV or Parquet table as people save it, read as typed columns.

    columns = {"time": TIME, "price": Column("number", "price", "last")}
    frame = read_table(path, columns, required=["time", "price"])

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
from tickstate.connectors.files.delimited import LINE, Delimited, Rows
from tickstate.connectors.files.numbers import CellError, NumberReader
from tickstate.connectors.files.parquet import Parquet
from tickstate.connectors.files.times import CLOCK, UNITS_NS, TimeReader
from tickstate.errors import InputError

__all__ = ["LINE", "TIME", "Column", "Table", "read_table"]

Kind = Literal["time", "number", "text"]
_TIME_SUFFIX = re.compile(f"({'|'.join(UNITS_NS)})?(utc|gmt)?")
_LETTER = re.compile(r"[^\W\d_]")


class Column:
    """Its kind and possible headings, best first. Case, spaces and punctuation do not count."""

    def __init__(self, kind: Kind, *names: str) -> None:
        self.kind, self.names = kind, [_plain(name) for name in names]

    def find(self, headings: list[str]) -> list[int]:
        """The indexes of the headings that have its best name."""
        is_time = self.kind == "time"
        # A number's heading may give its currency, and a time's its unit.
        plain = [_plain(h if is_time else re.sub(r"\(.*\)", "", h)) for h in headings]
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
    return re.sub(r"[\W_]+", "", heading.lower().replace("µ", "u"))


TIME = Column(
    "time",
    *("timestamp", "time_stamp", "datetime", "transact_time", "transaction_time", "open_time"),
    *("time", "ts", "dt", "date", "unix", "unix_time", "unix_timestamp", "epoch", "trade_time"),
    *("event_time", "ts_event", "gmt_time", "utc_time", "day", "t", "__index_level_0__"),
)
_DATE = Column("time", "date", "day")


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
        def score(row: list[str]) -> int:
            words = [cell for cell in row if _LETTER.search(cell)]
            return sum(bool(column.find(words)) for column in columns.values()) if words else 0

        with open_bytes(path) as file:
            is_parquet = file.read(4) == b"PAR1"
        self.path = path
        self._source = Parquet(path) if is_parquet else Delimited(path, score, layout)
        self.headings = self._source.headings
        self._places: dict[str, tuple[Kind, int]] = {}
        self._date_index: int | None = None
        for key, column in columns.items():
            self._place(key, column)
        if others:
            taken = {index for _, index in self._places.values()} | {self._date_index}
            self._places |= {
                h: (others, i) for i, h in enumerate(self.headings) if h and i not in taken
            }
        self.found = {key: self.headings[index] for key, (_, index) in self._places.items()}
        for key in required:
            if key not in self.found:
                raise self.lacks(f"a column named {columns[key].names[0]}")

    def _place(self, key: str, column: Column) -> None:
        indexes = column.find(self.headings)
        if len({_plain(self.headings[index]) for index in indexes}) < len(indexes):
            heading = self.headings[indexes[0]]
            raise InputError(f"{self.path} has two columns named {heading!r}; remove one")
        # pandas leaves its index without a heading.
        is_index = self.headings[:1] == [""] and self._all_match(0, r"\d{4}-.*|\d{9,}")
        if column is TIME and not indexes and is_index:
            indexes = [0]
        if indexes:
            self._places[key] = column.kind, indexes[0]
            dates = _DATE.find(self.headings) if column.kind == "time" else []
            if dates and dates != indexes and self._all_match(indexes[0], rf"{CLOCK}|\d{{6}}"):
                self._date_index = dates[0]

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
                heading = _plain(self.found[key])
                unit = re.search(f"({'|'.join(UNITS_NS)})(utc)?$", heading.removeprefix("ts"))
                readers[key] = TimeReader(
                    self.path, heading, unit and UNITS_NS[unit[1]], numbers
                ).read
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


def read_table(
    path: Path,
    columns: Mapping[str, Column],
    required: Collection[str] = (),
    others: Kind | None = None,
) -> pl.DataFrame:
    """The whole table, in the file's order, with the columns that it has."""
    frames = list(Table(path, columns, required, others).frames())
    if not frames:
        raise InputError(f"{path} has no rows")
    return pl.concat(frames)
