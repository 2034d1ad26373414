"""Times in any usual unit or spelling, as nanoseconds since 1970. Without a zone they are UTC."""

import contextlib
import re
from datetime import date, datetime
from pathlib import Path

import polars as pl

from tickstate.connectors.files.numbers import CellError, NumberReader, refuse, without_blanks
from tickstate.ticks import SECOND_NS

DAY_NS = 86_400 * SECOND_NS
UNITS_NS = {"s": SECOND_NS, "sec": SECOND_NS, "seconds": SECOND_NS}
UNITS_NS |= {"ms": 10**6, "millis": 10**6, "us": 10**3, "micros": 10**3, "ns": 1, "nanos": 1}
CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d|60)(?:[.,](?P<part>\d+))?)?"
    r"\s*(?P<half>am|pm)?\s*(?:z|utc|gmt)?"
    r"\s*(?:(?P<sign>[+-])(?P<zone_hour>\d{1,2}?):?(?P<zone_minute>\d\d)??)?(?: utc)?"
)
_SPELLED = rf"^(?P<date>.*?)(?:(?:^|[t_,\s]+){CLOCK})?$"
_ISO = "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d"
_ISO_LIKE = r"^(19|20)\d\d-"
_PACKED = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_PLAIN_DATES = "%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"
_ORDERS = "%d %m", "%m %d"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)")
_NAMED_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")
_FIRST_NS, _LAST_NS = -70 * 365 * DAY_NS, 140 * 365 * DAY_NS
# Smaller numbers count from the start of something, not from 1970.
_LEAST_EPOCH = 10**8
_SPREADSHEET_1970 = 25_569
_NOT_A_TIME = "is not a time; write it like 2024-01-31 23:59:59, or as a Unix time"


def midnight_in_name(path: Path) -> int | None:
    """The start of the day that a file's name gives."""
    for year, _, month, day in _NAMED_DATE.findall(path.name):
        with contextlib.suppress(ValueError):
            return _midnight_ns(date(int(year), int(month), int(day)))
    return None


class TimeReader:
    """Reads one column. What its first cells settle holds for the rest.

    With `keeps_days`, times that are all midnight in their own zone are the days that they name.
    """

    def __init__(
        self,
        path: Path,
        is_dates: bool,
        unit_ns: int | None,
        numbers: NumberReader,
        keeps_days: bool,
    ) -> None:
        self._midnight_ns, self._unit_ns, self._numbers = midnight_in_name(path), unit_ns, numbers
        self._is_dates, self._keeps_days = is_dates, keeps_days
        self._is_settled = False
        # Set for numbers that do not count from 1970.
        self._origin_ns: int | None = None
        self._packed: str | None = None
        self._orders = list(_ORDERS)

    def read(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.String:
            times_ns = self._from_text(cells)
        elif cells.dtype.is_numeric():
            times_ns = self._from_numbers(cells)
        elif cells.dtype in (pl.Date, pl.Datetime):
            year = cells.dt.year()
            refuse(~year.is_between(1900, 2110).fill_null(False), _NOT_A_TIME)
            times_ns = cells.dt.epoch("ns")
            if self._keeps_days and cells.dtype == pl.Datetime:
                times_ns = self._or_days(times_ns, cells.dt.replace_time_zone(None).dt.epoch("ns"))
        else:
            raise CellError(0, _NOT_A_TIME)
        _refuse_outside(times_ns, _FIRST_NS, _LAST_NS)
        return times_ns

    def _or_days(self, times_ns: pl.Series, local_ns: pl.Series) -> pl.Series:
        self._keeps_days = self._keeps_days and (local_ns % DAY_NS == 0).all()
        return local_ns if self._keeps_days else times_ns

    def _from_text(self, cells: pl.Series) -> pl.Series:
        first = cells.head(1)
        if first.str.contains(_ISO_LIKE).any() and cells.str.contains(_ISO_LIKE).all():
            for spelling in _ISO:
                if not _parse(first, spelling).has_nulls():
                    times_ns = _parse(cells, spelling)
                    if not times_ns.has_nulls():
                        return times_ns
        cells = without_blanks(cells)
        is_number = cells.str.contains(r"^-?[\d,.'\s]+([eE]\+?\d+)?$")
        is_date = cells.str.contains(r"^\d+[.\s]+\d\d?[.\s]+\d+$|^\d{8}\s")
        if (is_number & ~is_date).sum() * 2 < len(cells):
            return self._from_spelling(cells)
        text = self._numbers.plain(cells)
        refuse(
            text.str.contains(r"^\d(\.\d{1,5})?E\+\d+$"),
            "has lost digits in a spreadsheet; export the column as whole numbers",
        )
        whole = text.str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
        return self._from_numbers(
            text.cast(pl.Float64, strict=False) if whole.has_nulls() else whole
        )

    def _from_numbers(self, cells: pl.Series) -> pl.Series:
        cells = cells.cast(pl.Int64 if cells.dtype.is_integer() else pl.Float64, strict=False)
        _refuse_outside(cells, -9 * 10**18, 9 * 10**18)
        if not self._is_settled:
            self._settle(cells)
        if self._packed:
            return _parse(cells.cast(pl.String), self._packed)
        if self._origin_ns is not None:
            return _scale(cells, self._unit_ns or SECOND_NS) + self._origin_ns
        units_ns = {self._unit_ns or _epoch_unit_ns(abs(value)) for value in _extremes(cells)}
        if len(units_ns) == 1:
            return _scale(cells, units_ns.pop())
        # Binance's archives went from milliseconds to microseconds, and users join them.
        refuse(cells < _LEAST_EPOCH, "is not a time like the others; correct it")
        times_ns = _scale(cells, 1)
        for unit_ns in (10**3, 10**6, 10**9):
            times_ns = _scale(cells, unit_ns).zip_with(cells < 10**19 // unit_ns, times_ns)
        return times_ns

    def _settle(self, cells: pl.Series) -> None:
        self._is_settled = True
        low, high = _extremes(cells)
        packed = _PACKED.get(len(str(low))) if cells.dtype.is_integer() else None
        if packed and not self._unit_ns and str(low)[:2] in ("19", "20"):
            days = _parse(cells.cast(pl.String), packed)
            self._packed = packed if days.null_count() * 2 < len(days) else None
        if self._packed or max(high, -low) >= _LEAST_EPOCH:
            return
        self._origin_ns = self._midnight_ns or 0
        if self._unit_ns:
            return
        if _SPREADSHEET_1970 < low <= high < 60_000:
            if not self._is_dates:
                raise CellError(
                    0,
                    "may be seconds or a spreadsheet's count of days; name the column time_s "
                    "for seconds, or date for days",
                )
            self._origin_ns, self._unit_ns = -_SPREADSHEET_1970 * DAY_NS, DAY_NS
        elif self._midnight_ns and 86_400 < high <= 86_400_000:
            self._unit_ns = UNITS_NS["ms"]

    def _from_spelling(self, cells: pl.Series) -> pl.Series:
        text = cells.str.to_lowercase().str.replace(
            r"^(\d{8})[t\s;-](\d\d):?(\d\d):?(\d\d)", "$1 $2:$3:$4"
        )
        parts = text.str.extract_groups(_SPELLED).struct.unnest()

        def number(name: str) -> pl.Expr:
            return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

        hour, half = number("hour"), pl.col("half")
        hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
        zone = number("zone_hour") * 60 + number("zone_minute")
        zone_ns = pl.when(sign="-").then(-zone).otherwise(zone) * 60 * SECOND_NS
        minutes = hour * 60 + number("minute")
        part_ns = pl.col("part").str.pad_end(9, "0").str.head(9).cast(pl.Int64, strict=False)
        clock_ns = (minutes * 60 + number("second")) * SECOND_NS + part_ns.fill_null(0)
        is_clock = (number("hour") <= 24) & (number("zone_hour") <= 14)
        clocks_ns, zones_ns = parts.select(clock=pl.when(is_clock).then(clock_ns), zone=zone_ns)
        local_ns = self._midnights_ns(parts["date"]) + clocks_ns
        return self._or_days(local_ns - zones_ns, local_ns)

    def _midnights_ns(self, dates: pl.Series) -> pl.Series:
        if self._midnight_ns is None:
            refuse(dates == "", "has no date; add one, or put 2024-01-31 in the file's name")
        readings = {
            text: _read_date(text) for text in dates.drop_nulls().unique(maintain_order=True)
        }
        for days in readings.values():
            self._orders = [order for order in self._orders if order in days] or self._orders
        midnights_ns = {"": self._midnight_ns}
        for text, days in readings.items():
            possible = {days[order] for order in self._orders if order in days}
            if len(possible) > 1:
                problem = "may have the day or the month first; write dates like 2024-01-31"
                refuse(dates == text, problem)
            if possible:
                midnights_ns[text] = _midnight_ns(possible.pop())
        return dates.replace_strict(midnights_ns, default=None, return_dtype=pl.Int64)


def _read_date(text: str) -> dict[str, date]:
    """The day that `text` is under each order of day and month that allows it."""
    words = re.findall(r"\d+|[a-z]+", _WEEKDAY.sub("", re.sub(r"^(\d{4})(\d\d)", r"\1 \2 ", text)))
    spelling, days = " ".join(w[:3] if w.isalpha() else w for w in words), {}
    # Nobody puts the month first between dots.
    for order in _ORDERS[:1] if re.match(r"\d\d?\.", text) else _ORDERS:
        for form in (*_PLAIN_DATES, f"{order} %Y", f"{order} %y"):
            with contextlib.suppress(ValueError):
                day = datetime.strptime(spelling, form).date()
                if 1900 <= day.year <= 2110:
                    days[order] = day
                break
    return days


def _extremes(cells: pl.Series) -> tuple[float, float]:
    """NaN if a cell is empty."""
    values = cells.to_numpy()
    return values.min().item(), values.max().item()


def _refuse_outside(cells: pl.Series, least: int, most: int) -> None:
    if not all(least <= value <= most for value in _extremes(cells)):
        refuse(~cells.is_between(least, most).fill_null(False), _NOT_A_TIME)


def _midnight_ns(day: date) -> int:
    return (day - date(1970, 1, 1)).days * DAY_NS


def _parse(text: pl.Series, spelling: str) -> pl.Series:
    return text.str.to_datetime(spelling, time_unit="ns", strict=False, cache=False).to_physical()


def _epoch_unit_ns(value: float) -> int:
    # Seconds, milliseconds, microseconds and nanoseconds since 1970 are a thousand apart.
    return next((unit for unit in (10**9, 10**6, 10**3) if value < 10**19 // unit), 1)


def _scale(cells: pl.Series, unit_ns: int) -> pl.Series:
    limit = _LAST_NS // unit_ns + _SPREADSHEET_1970 + 1
    if max(map(abs, _extremes(cells))) > limit:
        cells = cells.clip(-limit, limit)
    if cells.dtype.is_integer():
        return cells * unit_ns
    # A float holds a date to about a microsecond, and a spreadsheet to a millisecond.
    grain_ns = 10**6 if unit_ns == DAY_NS else min(unit_ns, 1000)
    whole = cells.floor()
    grains = ((cells - whole) * (unit_ns // grain_ns)).round().cast(pl.Int64)
    return whole.cast(pl.Int64) * unit_ns + grains * grain_ns
