"""Parquet files, a slice at a time."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import polars as pl

from tickstate.connectors.files.archives import open_bytes
from tickstate.connectors.files.delimited import LINE, Rows
from tickstate.errors import InputError

_SLICE_ROWS = 1 << 17


class Parquet:
    def __init__(self, path: Path) -> None:
        self.path, self.progress = path, 0.0
        with path.open("rb") as file, open_bytes(path) as unpacked, self._explained():
            # A packed file cannot be read in slices.
            source = path.resolve() if file.read(4) == b"PAR1" else unpacked.read()
            self._scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            schema = self._scan.collect_schema()
            self.headings = [name for name, dtype in schema.items() if not dtype.is_nested()]
            self._count: int = self._scan.select(pl.len()).collect().item()
            head = self._scan.head(20).collect().select(map(_named, self.headings))
            self.sample: Rows = [list(map(str, row)) for row in _as_text(head).rows()]

    def blocks(
        self, types: Callable[[], Mapping[int, type[pl.DataType]]]
    ) -> Iterator[pl.DataFrame]:
        """Columns named by index, and LINE. The file has its own types."""
        scan = self._scan.select(_named(self.headings[i]).alias(str(i)) for i in types())
        scan = scan.with_columns(
            pl.col(pl.Categorical, pl.Enum, pl.Boolean, pl.Null, pl.Binary, pl.Time).cast(pl.String)
        )
        for start in range(0, self._count, _SLICE_ROWS):
            with self._explained():
                frame = scan.slice(start, _SLICE_ROWS).collect(engine="in-memory")
            if not len(frame):
                raise InputError(f"{self.path}: damaged; it has fewer rows than it says")
            self.progress = (start + len(frame)) / self._count
            yield frame.with_columns(pl.int_range(start + 1, start + 1 + len(frame)).alias(LINE))

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{self.path}: damaged or cut short ({cause})") from None


def _named(heading: str) -> pl.Expr:
    return pl.selectors.by_name(heading).as_expr()


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.Duration).to_physical()).cast(pl.String, strict=False)
