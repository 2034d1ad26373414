"""What each order cost, in basis points, and how much of that may be luck."""

import re
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from tickstate.compiled import Vector
from tickstate.connectors.files.table import LINE
from tickstate.errors import InputError
from tickstate.research.algos.blotter import Blotter
from tickstate.ticks import DAY_NS

Benchmark = Literal["arrival", "twap"]
_AGAINST: dict[Benchmark, str] = {"arrival": "against the arrival price", "twap": "against TWAP"}
# A price this many times another of the same order is a slip of the hand.
_WIDEST_RATIO = 1.5
_OUTLIER_SDS = 8.0


class Scored(NamedTuple):
    """`orders`, oldest first: algo, symbol, time, cost_bps, noise, fill_share and `context`."""

    orders: pl.DataFrame
    context: list[str]
    measure: str
    notes: list[str]


def score(blotter: Blotter, benchmark: Benchmark | None = None) -> Scored:
    """Without a `benchmark`: the arrival price, else TWAP, else the file's own costs."""
    notes: list[str] = []
    _drop_repeats(blotter, notes)
    if unused := blotter.table.unused:
        notes.append(f"Columns not used: {', '.join(unused)[:300]}.")
    if "price" in blotter.found:
        benchmark = benchmark or next((b for b in _AGAINST if b in blotter.found), None)
    if benchmark:
        rows, measure = _from_prices(blotter, benchmark, notes), _AGAINST[benchmark]
    else:
        rows, measure = _from_costs(blotter), "as the file gives it (positive is a loss)"
    lacking = rows.filter(pl.col("cost_bps").is_null())[LINE]
    _note(notes, lacking, "left out for lack of a price or cost")
    rows = rows.drop_nulls("cost_bps").sort("time", maintain_order=True)
    if rows.is_empty():
        raise InputError(f"{blotter.table.path} has no order to score: {' '.join(notes)}")

    elapsed = pl.col("end_time") - pl.col("time")
    if "duration" not in blotter.found:
        blotter.refuse(elapsed < 0, "end_time", "is before the order's start; correct it")
    rows = rows.with_columns(
        duration=pl.col("duration") if "duration" in blotter.found else elapsed.cast(pl.Float64),
        size=pl.col("size").replace(0.0, None),
    )
    known = [key for key in ("size", "volatility", "duration") if rows[key].is_not_null().any()]
    for key in known:
        _note(notes, rows.filter(pl.col(key).is_null())[LINE], f"given the median {key}")
    rows = rows.with_columns(pl.col(known).fill_null(pl.col(known).median()))
    if absent := [key for key in ("volatility", "duration") if key not in known]:
        notes.append(f"With no {' or '.join(absent)}, the orders' noise is less well told apart.")

    gaps = rows.select(pl.col("cost_bps") - pl.col("cost_bps").mean().over("algo")).to_series()
    drift = rows["volatility"].fill_null(1.0) ** 2 * rows["duration"].fill_null(1.0)
    rows = rows.with_columns(noise=_noises(gaps.to_numpy(), drift.to_numpy()))
    far = ((pl.col("cost_bps") - pl.col("cost_bps").median().over("algo")) / pl.col("noise")).abs()
    wild = rows.filter(far > _OUTLIER_SDS * 1.4826 * far.median())[LINE]
    _note(notes, wild, "far from the rest, and kept; check for a mistyped number")
    return Scored(rows, [key for key in known if key != "duration"], measure, notes)


def _from_prices(blotter: Blotter, benchmark: Benchmark, notes: list[str]) -> pl.DataFrame:
    names = {"price": "avg_price", "arrival": "arrival_price", "twap": "twap"}
    for key in "price", benchmark:
        if key not in blotter.found:
            raise blotter.table.lacks(f"a column named {names[key]}")
    if blotter.rows["side"].is_null().all():
        raise blotter.table.lacks("a column named side, with buy or sell")
    side, price, end, limit = map(pl.col, ("side", "price", "end_price", "limit"))
    mark = pl.col(benchmark)
    for key in "price", "end_price":
        is_wild = (pl.col(key) / mark).log().abs() > np.log(_WIDEST_RATIO)
        blotter.refuse(is_wild, key, f"is too far from its {blotter.found[benchmark]}; correct one")
    is_over = pl.col("filled") > pl.col("quantity") * 1.000001
    key = "filled" if "filled" in blotter.found else "filled_percent"
    blotter.refuse(is_over, key, "is over the order")
    if benchmark == "twap":
        # No algorithm could trade beyond the limit, so none gets credit for not doing so.
        mark = pl.when(side * (mark - limit) > 0).then(limit).otherwise(mark)

    ordered = pl.coalesce("quantity", "filled", 1.0)
    filled = pl.coalesce("filled", ordered)
    unfilled = (ordered - filled).clip(0.0)
    was_limited = limit.is_not_null() & (side * (end - limit) >= 0).fill_null(True)
    held = pl.min_horizontal(unfilled, pl.coalesce("held_back", unfilled * was_limited))
    # What the algorithm could have traded and did not is bought at the price that it left.
    missed = (unfilled - held) * end.is_not_null()
    paid = pl.when(filled > 0).then(filled * price).otherwise(0.0) + missed * end.fill_null(0.0)
    rows = blotter.rows.with_columns(
        cost_bps=(side * (paid / (filled + missed) / mark - 1) * 1e4).fill_nan(None),
        size=pl.coalesce("quantity", "filled") * mark,
        fill_share=(pl.col("filled") / (pl.col("quantity") - held)).fill_nan(None),
        is_held=held > 0,
        is_all_held=(held > 0) & (held >= ordered),
        is_uncharged=(unfilled > held) & end.is_null(),
    )
    partly = rows.filter("is_held", ~pl.col("is_all_held"))[LINE]
    _note(notes, partly, "partly held back by the limit price; that part is left out")
    _note(
        notes, rows.filter("is_all_held")[LINE], "wholly held back by the limit price, so left out"
    )
    uncharged = rows.filter("is_uncharged")[LINE]
    _note(
        notes, uncharged, "unfinished, with no end_price; the rest goes uncharged, which flatters"
    )
    return rows.filter(~pl.col("is_all_held"))


def _from_costs(blotter: Blotter) -> pl.DataFrame:
    if "cost_bps" not in blotter.found:
        raise blotter.table.lacks("side, avg_price and arrival_price (or twap); or else cost_bps")
    if not re.search("bp|basis", heading := blotter.found["cost_bps"], re.IGNORECASE):
        raise InputError(
            f"{blotter.table.path}: the unit of {heading!r} is not known; "
            "give it in basis points and name it cost_bps"
        )
    size = pl.coalesce("quantity", "filled")
    return blotter.rows.with_columns(
        size=size * pl.col("price") if "price" in blotter.found else size,
        fill_share=(pl.col("filled") / pl.col("quantity")).fill_nan(None),
    )


def _drop_repeats(blotter: Blotter, notes: list[str]) -> None:
    """Overlapping exports repeat orders, and a list of fills would count each many times."""
    has_id = pl.col("id").is_not_null()
    # Without an id, the same time and price show that it is the same order.
    is_named = has_id | pl.col("time").is_not_null() & pl.col("price").is_not_null()
    is_repeat = is_named & ~pl.struct(pl.exclude(LINE)).is_first_distinct()
    _note(notes, blotter.rows.filter(is_repeat)[LINE], "left out as a repeat of an earlier row")
    blotter.rows = blotter.rows.filter(~is_repeat)
    order = pl.struct("id", "algo", "symbol", pl.col("time") // DAY_NS)
    problem = "is on an earlier row too; give one row for each order, with its average price"
    blotter.refuse(has_id & ~order.is_first_distinct(), "id", problem)


def _noises(gaps: Vector, drift: Vector) -> Vector:
    """√(floor + volatility² · duration), relative to a typical order, with the likeliest floor.

    The floor stands for what even an instant order is unsure of, such as the spread.
    """
    drift = drift / (np.median(drift) or drift.mean() or 1.0)

    def surprise(floor: float) -> float:
        variances = drift + floor
        return float(np.log(variances).mean() + np.log(np.mean(gaps**2 / variances) + 1e-300))

    floor = min(np.geomspace(0.03, 30.0, 13), key=surprise)
    noises: Vector = np.sqrt((drift + floor) / (1.0 + floor))
    return noises


def _note(notes: list[str], lines: pl.Series, what: str) -> None:
    if count := len(lines):
        some = ", ".join(map(str, lines.sort()[:3])) + ", ..." * (count > 3)
        plural = "s" * (count > 1)
        notes.append(f"{count:,} order{plural} (line{plural} {some}): {what}.")
