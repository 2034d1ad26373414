"""The columns of tick and bar tables: their headings, and their order where there are none."""

import re

from tickstate.connectors.files.delimited import Rows
from tickstate.connectors.files.table import TIME, Column


def _book_side(side: str, *extra: str) -> dict[str, Column]:
    prices = side, f"{side}_price", f"best_{side}", f"best_{side}_price", f"{side}_px"
    sizes = [f"{side}_{word}" for word in ("size", "amount", "qty", "quantity", "volume", "sz")]
    return {
        side: Column("number", *prices, f"{side}s[0].price", *extra),
        f"{side}_size": Column("number", *sizes, f"best_{side}_qty", f"{side}s[0].amount"),
        f"{side}_close": Column("number", f"{side}_close", f"close_{side}"),
    }


COLUMNS = {
    "time": TIME,
    "receipt_time": Column("time", "local_timestamp", "receipt_timestamp", "ts_recv", "recv"),
    "close_time": Column("time", "close_time"),
    **_book_side("bid"),
    **_book_side("ask", "offer"),
    "price": Column("number", "price", "trade_price", "last", "last_price", "px", "mid"),
    "value": Column("number", "value", "value_pct", "value_bps"),
    "open": Column("number", "open"),
    "close": Column("number", "adj_close", "adjusted_close", "close", "close/last", "close_price"),
    "size": Column("number", "size", "quantity", "qty", "amount", "volume", "vol", "trade_size"),
    "side": Column("text", "side", "taker_side", "aggressor", "aggressor_side"),
    "buyer_is_maker": Column("text", "is_buyer_maker", "buyer_is_maker", "buyer_maker"),
    "is_buy": Column("text", "is_buy"),
    "symbol": Column("text", "instrument", "symbol", "ticker", "pair"),
    "exchange": Column("text", "exchange", "venue"),
    "is_snapshot": Column("text", "is_snapshot"),
}

# A row's shape has a letter for each cell: Time or long id, number, boolean, side, or x.
_SHAPES = {"T": r"\d{12,19}(\.0)?", "n": r"[\d.,]+(e[+-]?\d+)?", "b": "true|false", "s": "buy|sell"}
_LAYOUTS = {
    # Binance: aggTrades, trades, bookTicker, klines.
    "[nT]n[nT]{3}Tbb?": "id price qty first_id last_id time is_buyer_maker best_match",
    "[nT]n[nT]{2}Tbb?": "id price qty quote_qty time is_buyer_maker best_match",
    "[nT](n[nT]){2}TT": "id bid bid_size ask ask_size time published",
    "Tn{4}[nT]T[nT]{5}": "time open high low close volume close_time quote count buys paid ignore",
    # Bybit: spot, derivatives.
    "nTn[nT]sn?": "id time price volume side rpi",
    "nxsnnx.[nT]{3}n?": "time symbol side size price direction id gross home foreign rpi",
    # Lean's bars of quotes and of trades, in milliseconds since midnight; any other OHLCV.
    "n{11}": "{time} bo bh bl bid_close bid_size ao ah al ask_close ask_size",
    "[nTx]n{4}[nT]": "{time} open high low close volume",
}


def name_columns(rows: Rows) -> list[str] | None:
    """Headings for a file that has none, if most of its first rows have a known shape."""
    shapes = ["".join(map(_shape, row)).rstrip("_") for row in rows]
    for pattern, names in _LAYOUTS.items():
        fitting = [i for i, shape in enumerate(shapes) if re.fullmatch(pattern, shape)]
        if len(fitting) * 2 <= len(rows):
            continue
        if "{time}" in names and not all(_is_bar(rows[i][1:5]) for i in fitting):
            continue
        is_of_day = all(re.fullmatch(r"(\d{1,5}00)?0", rows[i][0]) for i in fitting)
        headings = names.format(time="time_ms" if is_of_day else "time").split()
        return headings[: len(shapes[fitting[0]])]
    return None


def _shape(cell: str) -> str:
    known = (letter for letter, form in _SHAPES.items() if re.fullmatch(form, cell, re.IGNORECASE))
    return next(known, "x") if cell else "_"


def _is_bar(cells: list[str]) -> bool:
    """Whether open, high, low and close are in that order. Only the digits are compared."""
    try:
        first, high, low, last = (float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        return True
    return low <= min(first, last) and max(first, last) <= high
