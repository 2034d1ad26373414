"""Delimited text: finds the separator and the header, then gives the cells a block at a time."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from tickstate.connectors.files.archives import open_bytes
from tickstate.errors import InputError

LINE = "line"
Rows = list[list[str]]

_SEPARATORS = ",;\t| "
_HEAD_BYTES = 1 << 18
_BLOCK_BYTES = 1 << 22
_MOST_TITLE_ROWS, _SAMPLE_ROWS, _MANY_ROWS = 100, 200, 20
# Not a spreadsheet's #VALUE!.
_COMMENT = re.compile(r"#(?![\w/]+[!?]$|n/a$|#+$)", re.IGNORECASE)
# In capitals, SUM is a ticker.
_TOTAL = re.compile(r"(?i:(grand |sub)?totals?:?)|[Ss]um|\x1a")
LETTER = re.compile(r"[^\W\d_]")


class Delimited:
    """`known` gives the index of each heading in a row; `layout` names the columns of bare rows."""

    def __init__(
        self,
        path: Path,
        known: Callable[[list[str]], dict[str, int]],
        layout: Callable[[Rows], list[str] | None],
    ) -> None:
        self.path, self.progress, self._known = path, 0.0, known
        with open_bytes(path) as file:
            head = file.read(_HEAD_BYTES)
        if b"\0" in head[:1024]:
            raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
        self._has_bare_returns = b"\n" not in head
        lines = head.replace(b"\r", b"\n") if self._has_bare_returns else head
        texts = lines.decode("utf-8-sig", "replace").split("\n")
        texts = texts[: min(len(texts) - (len(head) == _HEAD_BYTES), 1000)]
        self._find_header(texts, layout)

    def _score(self, row: list[str]) -> int:
        return len(self._known(row))

    def _find_header(self, texts: list[str], layout: Callable[[Rows], list[str] | None]) -> None:
        _, start, self._separator = max(
            (
                (
                    (self._score(_split(text, separator)), -number, separator in text, -rank),
                    number,
                    separator,
                )
                for number, text in enumerate(texts[:_MOST_TITLE_ROWS] or [""])
                if not number or LETTER.search(text)
                for rank, separator in enumerate(_SEPARATORS)
            ),
        )
        self._header = _split(texts[start], self._separator) if texts else []
        self.headings, self._skipped = list(self._header), start + 1
        if self._score(self.headings) < 2:
            for separator in _SEPARATORS:
                rows = [_split(text, separator) for text in texts[:_SAMPLE_ROWS]]
                first = next((i for i, row in enumerate(rows) if _is_numbers(row)), 0)
                if names := layout([row for row in rows[first:] if any(row)]):
                    self._separator, self.headings, self._skipped = separator, names, first
                    self._header = []
                    break
        if self._header:
            rows = [_split(t, self._separator) for t in texts[: start + 3]]
            self._join_levels(rows)
            self._keep_rows_above(rows, start)
        rows = [_split(t, self._separator) for t in texts[self._skipped :][:_SAMPLE_ROWS]]
        firsts = [row[0] for row in rows if len(row) >= len(self.headings) > 1]
        # If every row starts with a hash, it belongs to a number, such as an order's.
        self._has_comments = sum(cell[:1] == "#" for cell in firsts) < max(len(firsts) - 1, 2)
        self.sample = [row for row in rows if self._is_data(row)]
        self._width = len(self.headings)
        widths = {len(row) for row in self.sample}
        # Bybit added a column without a heading. After a word, no number can have been split.
        if len(widths) == 1 and (width := widths.pop()) > self._width > 0:
            last = [row[self._width - 1 :] for row in self.sample]
            if all(cells[0].isalpha() or not any(cells[1:]) for cells in last):
                self._width = width
        self._first_width = self._width

    def _keep_rows_above(self, rows: Rows, header: int) -> None:
        """A file with no header may have been joined to one that has it."""
        shapes = [[cell[:1].isdigit() for cell in row] for row in rows]
        below = shapes[header + 1] if shapes[header + 1 :] else []
        above = [number for number, shape in enumerate(shapes[:header]) if shape == below]
        if len(above) > 1 and sum(below) > 1:
            self._skipped = above[0]

    def _join_levels(self, rows: Rows) -> None:
        """pandas writes the name of the index on a row of its own, under a header of two rows."""
        for number, row in list(enumerate(rows))[max(self._skipped - 1, 1) :]:
            if len(row) > 1 and not any(row[1:]) and self._score(row[:1]):
                names, levels = self.headings[1:], list(filter(any, rows[:number]))[-2:]
                if len(set(names) - {""}) < len(names):
                    cells = itertools.zip_longest(*levels, fillvalue="")
                    names = [" ".join(parts).strip() for parts in cells][1:]
                self.headings, self._skipped = [row[0], *names], number + 1

    def _is_header(self, row: list[str]) -> bool:
        """Joined files repeat it, and venues rename and add columns over the years."""
        if row[: len(self._header) or 1] == self._header:
            return True
        if any(cell[:1].isdigit() for cell in row):
            return False
        return len(known := self._known(row)) > 1 and known == self._known(self.headings)

    def _is_data(self, row: list[str]) -> bool:
        filled = [cell for cell in row if cell]
        if (
            not filled
            or _TOTAL.fullmatch(filled[0])
            or (self._has_comments and _COMMENT.match(filled[0]))
            or self._is_header(row)
        ):
            return False
        return len(filled) > 1 or len(self.headings) < 2 or not filled[0][0].isalpha()

    def blocks(
        self, types: Callable[[], Mapping[int, type[pl.DataType]]]
    ) -> Iterator[pl.DataFrame]:
        """Columns named by index, and LINE. They have `types` if the block is tidy, else text."""
        line, self._width = 1, self._first_width
        for block in self._blocks_of_lines():
            start = 0
            while line <= self._skipped and start < len(block):
                start, line = block.index(b"\n", start) + 1, line + 1
            block = block[start:].removeprefix(b"\xef\xbb\xbf")
            marks = np.frombuffer(block, np.uint8)
            count = int(np.count_nonzero(marks == ord("\n")))
            frame = None
            if np.count_nonzero(marks == ord(self._separator)) == count * (self._width - 1):
                frame = self._read_tidy(block, types(), line, count)
            yield self._read_untidy(block, list(types()), line) if frame is None else frame
            line += count

    def _blocks_of_lines(self) -> Iterator[bytes]:
        with open_bytes(self.path) as file:
            rest = b""
            while more := file.read(_BLOCK_BYTES):
                block = rest + (more.replace(b"\r", b"\n") if self._has_bare_returns else more)
                end = block.rfind(b"\n") + 1
                if b'"' in block and block.count(b'"', 0, end) % 2:
                    # Do not cut inside a quoted cell.
                    end = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1 or end
                if len(block) - end > _BLOCK_BYTES:
                    raise InputError(f"{self.path} has a line of over 4 MB; it is not a table")
                self.progress, rest = file.progress, block[end:]
                if len(more) < _BLOCK_BYTES:
                    rest = block
                    break
                yield block[:end]
        if rest and not rest.endswith(b"\n"):
            lines = [line.decode(errors="replace") for line in rest.rsplit(b"\n", 2)[-2:]]
            rows, last = [_split(line, self._separator) for line in lines], lines[-1]
            if '"' not in last and self._is_data(rows[-1]) and self._is_cut(rows[0], rows[-1]):
                raise InputError(f"{self.path} is cut short; remove its last line, {last[:80]!r}")
            rest += b"\n"
        yield rest

    def _is_cut(self, before: list[str], row: list[str]) -> bool:
        """Whether a last row lacks cells, or is left with 37 of a price like 371.99."""
        others = self.sample[:-1]
        if others and len(row) < min(map(len, others)):
            return True
        has_points = len(others) >= _MANY_ROWS and all("." in other[-1] for other in others)
        return has_points and row[-1].isdigit() and len(row[-1]) < "".join(before[-1:]).find(".")

    def _read_tidy(
        self, block: bytes, types: Mapping[int, type[pl.DataType]], line: int, count: int
    ) -> pl.DataFrame | None:
        schema = {str(i): types.get(i, pl.String) for i in range(self._width)}
        # The last column shows a row with too few cells, and so one with too many.
        wanted = sorted({*types, self._width - 1})
        try:
            frame = pl.read_csv(
                block, has_header=False, separator=self._separator, schema=schema, columns=wanted
            )
        except pl.exceptions.PolarsError:
            return None
        if len(frame) != count or any(column.has_nulls() for column in frame):
            return None
        last = block[block.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace")
        if not self._is_data(_split(last, self._separator)):
            return None
        is_all_text = all(dtype == pl.String for dtype in frame.dtypes)
        if is_all_text and frame[:, 0].str.contains(r"^[^\d]").any():
            return None
        return frame.with_columns(pl.int_range(line, line + count).alias(LINE))

    def _read_untidy(self, block: bytes, indexes: list[int], line: int) -> pl.DataFrame:
        text = io.StringIO(block.decode(errors="replace").replace("\r", "").replace("\ufeff", ""))
        reader = csv.reader(text, delimiter=self._separator, skipinitialspace=True)
        rows, lines, number = [], [], line
        try:
            for cells in reader:
                row = [cell.strip() for cell in cells]
                if line + reader.line_num - number > 1 and cells[-1].count(self._separator) > 9:
                    raise csv.Error("a quotation mark is not closed")
                if self._is_data(row):
                    if any(row[self._width :]):
                        raise csv.Error(
                            f"{len(row)} cells under {self._width} headings; quote any cell "
                            f"that holds {self._separator!r}, and use decimal points"
                        )
                    rows.append([row[i] or None if i < len(row) else None for i in indexes])
                    lines.append(number)
                elif self._is_header(row):
                    self._width = max(len(row), self._first_width)
                number = line + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.path}, line {number}: {error}") from None
        columns = zip(indexes, itertools.zip_longest(*rows, [None] * len(indexes)), strict=True)
        frame = pl.DataFrame([pl.Series(str(i), cells[:-1], pl.String) for i, cells in columns])
        return frame.with_columns(pl.Series(LINE, lines, pl.Int64))


def _split(text: str, separator: str) -> list[str]:
    try:
        row = next(csv.reader([text.strip("\r ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in row]


def _is_numbers(row: list[str]) -> bool:
    return sum(cell[:1].isdigit() for cell in row) > 2
