"""Reads a table of orders, one a row, as brokers and spreadsheets write it."""

from pathlib import Path

import polars as pl

from tickstate.connectors.files.numbers import CellError, NumberReader, refuse, without_blanks
from tickstate.connectors.files.table import LINE, TIME, Column, Table
from tickstate.errors import InputError

MOST_ORDERS = 1_000_000

_AMOUNTS = "quantity", "qty", "size", "shares"
_COSTS = "cost", "slippage", "shortfall", "implementation_shortfall"


def _amounts(*words: str, of: tuple[str, ...] = _AMOUNTS) -> tuple[str, ...]:
    """Headings have them either way round, as in Filled Qty and Qty Filled."""
    return tuple(name for word in words for unit in of for name in (word + unit, unit + word))


_ALGO = "algo", "algorithm", "algo_name", "algo_strategy", "strategy", "arm", "broker"
_WORDS = {
    "id": Column("text", "order_id", "parent_order_id", "cl_ord_id", "order_no", "order", "id"),
    "symbol": Column("text", "symbol", "ticker", "instrument", "security", "ric", "isin", "pair"),
    "side": Column("text", "side", "buy_sell", "b_s", "direction", "action"),
}
_TIMES = {
    "time": Column("time", "start_time", "arrival_time", "order_time", "start", *TIME.names),
    "end_time": Column(
        "time", "end_time", "finish_time", "completion_time", "end", may_be_empty=True
    ),
}
# Read as text, because people write MKT for no limit, 1:30:00 for a duration and 25% as well.
_NUMBERS = {
    "quantity": (*_amounts("order", "ordered", "orig", "target", "total"), *_AMOUNTS, "ordered"),
    "filled": (*_amounts("filled", "fill", "executed", "exec", "cum"), "filled", "executed"),
    "filled_percent": _amounts("filled", "fill", "executed", "complete", of=("pct", "percent")),
    "held_back": ("held_back", "held_back_quantity", "held_back_qty"),
    "price": (
        *("avg_price", "average_price", "avg_px", "avg_fill_price", "average_fill_price"),
        *("fill_price", "exec_price", "execution_price", "executed_price", "price"),
    ),
    "arrival": ("arrival_price", "arrival_px", "arrival_mid", "arrival"),
    "twap": ("twap", "twap_price", "interval_twap", "twap_px"),
    "end_price": ("end_price", "end_px", "end_mid", "final_price"),
    "limit": ("limit_price", "limit_px", "lmt_price", "limit"),
    "cost_bps": (*_amounts(*_COSTS, of=("bps", "bp")), *_COSTS),
    "volatility": _amounts(
        *("volatility", "daily_volatility", "daily_vol", "annual_volatility", "sigma"),
        of=("", "bps", "pct"),
    ),
    "duration": tuple(
        f"duration{unit}" for unit in ("", "s", "sec", "seconds", "min", "mins", "minutes", "ms")
    ),
}
_PRICES = "price", "arrival", "twap", "end_price", "limit"
_SIDES = dict.fromkeys(("buy", "b", "bot", "bought", "long", "cover", "buytocover", "1", "+1"), 1.0)
_SIDES |= dict.fromkeys(("sell", "s", "sld", "sold", "ss", "short", "sellshort", "shortsell"), -1.0)
_SIDES |= {"-1": -1.0, "2": -1.0, "5": -1.0}  # FIX has 2 for a sale and 5 for a short one.
# pandas writes the days of a duration first.
_CLOCK = r"^(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$"


class Blotter:
    """`rows` has every known column, null where the file has nothing. A buy's `side` is 1."""

    def __init__(self, path: Path, by: str | None = None) -> None:
        columns = {"algo": Column("text", *([by] if by else _ALGO))} | _WORDS | _TIMES
        columns |= {key: Column("text", *names) for key, names in _NUMBERS.items()}
        self.table = Table(path, columns, required=["algo"])
        self.found = self.table.found
        frames, count = [], 0
        for frame in self.table.frames():
            frames.append(frame)
            if (count := count + len(frame)) > MOST_ORDERS:
                raise InputError(f"{path} has over {MOST_ORDERS:,} orders; give the latest ones")
        if not frames:
            raise InputError(f"{path} has no orders")
        self.rows = pl.concat(frames).with_columns(
            pl.lit(None, pl.Int64 if key in _TIMES else pl.String).alias(key)
            for key in columns
            if key not in self.found
        )
        self._read_numbers()
        self._read_words()

    def refuse(self, is_bad: pl.Expr, key: str, problem: str) -> None:
        if len(bad := self.rows.filter(is_bad)):
            raise self.table.error(bad[LINE][0], key, bad[key][0], problem)

    def _read_numbers(self) -> None:
        texts = {key: self.rows[key] for key in _NUMBERS}
        texts["limit"] = texts["limit"].str.replace(r"(?i)^(mkt|market)$", "")
        texts["cost_bps"] = texts["cost_bps"].str.replace(r"(?i)\s*bps?$", "")
        texts |= {key: texts[key].str.strip_suffix("%") for key in ("volatility", "filled_percent")}
        is_clock = texts["duration"].str.contains(_CLOCK).fill_null(False)
        texts["duration"] = texts["duration"].set(is_clock, None)
        reader, numbers = NumberReader(), {}
        reader.learn(texts.values())
        for key, cells in texts.items():
            try:
                numbers[key] = column = reader.read(cells).fill_nan(None)
                refuse(column.abs() > 1e15, "is too large; correct it")
                if key in (*_PRICES, "volatility", "duration", "filled_percent"):
                    refuse(column < 0, "is negative; correct it")
                if key == "duration" and is_clock.any():
                    refuse(column.is_not_null(), "is not like the others, which are h:mm:ss")
            except CellError as error:
                line, cell = self.rows[LINE][error.row], self.rows[key][error.row]
                raise self.table.error(line, key, cell, str(error)) from None
        if is_clock.any():
            part = self.rows["duration"].str.extract
            days, hours, minutes, seconds = (part(_CLOCK, i).cast(float) for i in (1, 2, 3, 4))
            numbers["duration"] = 3600 * (24 * days.fill_null(0) + hours) + 60 * minutes + seconds
        if "filled" not in self.found:
            # A spreadsheet keeps 100% as 1.
            whole = 100 if (numbers["filled_percent"] > 1).any() else 1
            numbers["filled"] = numbers["quantity"] * numbers["filled_percent"] / whole
        numbers["volatility"] /= 1 + 99 * self.rows["volatility"].str.ends_with("%").cast(int)
        # Blotters write 0 for a price that does not exist.
        numbers |= {key: numbers[key].replace(0.0, None) for key in (*_PRICES, "volatility")}
        self.rows = self.rows.with_columns(**numbers)

    def _read_words(self) -> None:
        self.rows = self.rows.with_columns(
            *(without_blanks(self.rows[key]) for key in ("id", "side")),
            pl.col("algo").str.replace_all(r"\s+", " ").replace("", None),
            pl.col("symbol").str.to_uppercase(),
        )
        self.refuse(pl.col("algo").is_null(), "algo", "is empty; name it or remove the row")
        spelled = pl.col("side").str.to_lowercase().str.replace_all(r"[\s_]|\.0+$", "")
        spelled = spelled.str.replace(r"(to(open|close)|exempt)$", "")
        side = spelled.replace_strict(_SIDES, default=None, return_dtype=pl.Float64)
        if "side" in self.found:
            self.refuse(side.is_null(), "side", "is neither buy nor sell; correct it")
        elif (self.rows["quantity"] < 0).any():
            side = pl.col("quantity").sign()
        self.rows = self.rows.with_columns(
            pl.col("quantity", "filled", "held_back").abs(),
            side=side,
            algo=pl.col("algo").mode().min().over(pl.col("algo").str.to_lowercase()),
        )
