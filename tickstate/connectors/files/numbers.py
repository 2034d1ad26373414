"""Numbers as people and spreadsheets write them."""

from collections.abc import Iterable

import polars as pl

MISSING = ["", "-", ".", "nan", "na", "n/a", "#n/a", "#n/an/a", "null", "none", "nat", "\\n"]
_ORNAMENTS = r"[\s'’$€£¥]"
# A mark that is not followed by exactly three digits, or follows a zero, cannot part thousands.
_PROOF = r"^[+-]?((0?|\d{{4,}}|.*\{other}\d+)\{mark}\d+|\d+\{mark}(\d{{1,2}}|\d{{4,}}|\d+[eE].*))$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}(\{other}\d{{2,3}})*\{other}\d{{3}}(\{mark}\d*)?$"


class CellError(ValueError):
    """The cell at `row` of a column cannot be read. The message continues its quoted value."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def refuse(is_bad: pl.Series, problem: str) -> None:
    if is_bad.any():
        raise CellError(is_bad.arg_true()[0], problem)


def without_blanks(cells: pl.Series) -> pl.Series:
    """Text with no space around it, and null for each spelling of nothing."""
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(MISSING).fill_null(False), None)


class NumberReader:
    """Reads the numbers of one file, which has one decimal mark."""

    def __init__(self) -> None:
        self.mark: str | None = None

    def learn(self, columns: Iterable[pl.Series]) -> None:
        """Settle the decimal mark, if these cells prove it."""
        if self.mark or not (texts := [c for c in columns if c.dtype == pl.String]):
            return
        text = _bare(pl.concat(texts))
        votes = {
            mark: text.str.contains(_PROOF.format(mark=mark, other=other)).sum()
            for mark, other in (".,", ",.")
        }
        if any(votes.values()):
            self.mark = max(votes, key=votes.__getitem__)

    def read(self, cells: pl.Series) -> pl.Series:
        """Floats, with null for an empty cell."""
        if cells.dtype.is_numeric():
            return cells.cast(pl.Float64)
        if self.mark != ",":
            numbers = cells.cast(pl.Float64, strict=False)
            if numbers.null_count() == cells.null_count():
                return numbers
        text = self.plain(cells)
        numbers = text.cast(pl.Float64, strict=False)
        refuse(numbers.is_null() & text.is_not_null(), "is not a number; correct or empty it")
        return numbers

    def plain(self, cells: pl.Series) -> pl.Series:
        """The same text with a decimal point and nothing between thousands."""
        text = _bare(cells)
        mark, other = ",." if self.mark == "," else ".,"
        is_grouped = text.str.contains(_GROUPED.format(mark=mark, other=other))
        if self.mark is None:
            refuse(
                is_grouped & text.str.contains(r"^[^,]*,\d{3}$"),
                "may have a decimal comma or a thousands comma; write it with a decimal point "
                "and no commas",
            )
        refuse(
            text.str.contains(other, literal=True) & ~is_grouped,
            f"is not a number like the others, whose decimal mark is {mark!r}; correct it",
        )
        return text.str.replace_all(other, "", literal=True).str.replace(mark, ".", literal=True)


def _bare(cells: pl.Series) -> pl.Series:
    """With no currency or space, a minus for an accountant's brackets, and 1.2M as 1.2e6."""
    text = pl.first().str.replace_all(_ORNAMENTS, "").str.replace("−", "-")
    text = text.str.replace(r"^\((\d.*)\)$", "-$1")
    for letter, power in ("K", 3), ("M", 6), ("B", 9):
        text = text.str.replace(rf"^(\d+([.,]\d\d?)?){letter}$", f"${{1}}e{power}")
    return without_blanks(cells.to_frame().select(text).to_series())
