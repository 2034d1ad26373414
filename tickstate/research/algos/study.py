"""Scored orders, played in order through the selector that the daemon uses."""

import math
from typing import Any

import numpy as np
import polars as pl

from tickstate.compiled import Matrix
from tickstate.errors import InputError
from tickstate.research.algos.scoring import Scored
from tickstate.strategies.algo_selection.selector import MOST_ARMS, AlgoSelector, Beliefs, Context
from tickstate.ticks import SECOND_NS

_SNAPSHOTS = 80
_CLEAR = 0.95
_TABLE = {
    "algo": "algorithm",
    "orders": "orders",
    "filled_percent": "filled %",
    "average_bps": "average",
    "expected_bps": "expected",
    "sd_bps": "sd",
    "noise_bps": "noise",
    "probability_best": "P(best)",
}


class Study:
    """With `keeps_history`, `history` has the beliefs after some of the orders, by their number."""

    def __init__(self, scored: Scored, keeps_history: bool = False, **options: Any) -> None:
        self.scored, orders = scored, scored.orders
        arms = sorted(orders["algo"].unique(), key=str.lower)
        if len(arms) > MOST_ARMS:
            raise InputError(
                f"there are {len(arms)} algorithms; at most {MOST_ARMS} can be compared"
            )
        if options.get("half_life_s") and orders["time"].has_nulls():
            raise InputError("to forget old orders, every order needs a time")
        self.selector = AlgoSelector(arms, scored.context, seed=0, **options)
        self.history: dict[int, Beliefs] = {}
        every = math.ceil(len(orders) / _SNAPSHOTS)
        t = (pl.col("time") / SECOND_NS).fill_null(0.0)
        rows = orders.select("algo", "cost_bps", "symbol", "noise", t, *scored.context).iter_rows()
        for number, (algo, cost, symbol, noise, t_s, *numbers) in enumerate(rows, 1):
            context = dict(zip(scored.context, numbers, strict=True))
            self.selector.update(algo, cost, symbol, context, noise, t_s)
            if keeps_history and (len(orders) - number) % every == 0:
                self.history[number] = self.selector.beliefs()

    def advice(self, symbol: str | None = None, context: Context = None) -> "Advice":
        return Advice(self, symbol, context)

    def expected_costs(self) -> Matrix:
        """For each order and algorithm, by all that is known now."""
        orders, names, means = self.scored.orders, self.scored.context, self.selector.means
        base = dict.fromkeys(names, 1.0)
        logs = np.log(orders.select(names).to_numpy()) if names else np.zeros((len(orders), 0))
        costs = np.zeros((len(orders), len(self.selector.arms)))
        for symbol, rows in orders.with_row_index().group_by("symbol").agg("index").iter_rows():
            costs[rows] = means(symbol, base)
        for name, column in zip(names, logs.T, strict=True):
            costs += np.outer(column, means(None, base | {name: math.e}) - means(None, base))
        return costs


class Advice:
    """The algorithms, likeliest best first, for one kind of order. Costs are in basis points."""

    def __init__(self, study: Study, symbol: str | None, context: Context) -> None:
        selector, orders = study.selector, study.scored.orders
        beliefs = selector.beliefs(symbol, context)
        seen = orders.group_by("algo").agg(
            orders=pl.len(),
            filled_percent=100 * pl.col("fill_share").mean(),
            average_bps=pl.col("cost_bps").mean(),
        )
        believed = pl.DataFrame(
            [selector.arms, *beliefs], ["algo", *list(_TABLE)[4:]], orient="col"
        )
        table = seen.join(believed, "algo").fill_nan(None)
        self.table = table.sort("probability_best", "algo", descending=[True, False])
        self.next = selector.suggest(symbol, context)
        self.notes = list(study.scored.notes)
        if symbol and symbol not in orders["symbol"]:
            self.notes.append(f"No order was in {symbol}; this is what the other symbols suggest.")
        for name, value in (context or {}).items():
            low, high = orders[name].to_numpy().min(), orders[name].to_numpy().max()
            if not low <= value <= high:
                self.notes.append(
                    f"Past orders had a {name} from {low:,.6g} to {high:,.6g}, so this is a guess "
                    "beyond them; check the unit."
                )
        if selector.desks:
            self.notes.append(f"Pooled with: {', '.join(selector.desks)}.")
        theirs = {arm for record in selector.desks.values() for arm in record.arms}
        if unknown := sorted(theirs.difference(selector.arms)):
            self.notes.append(f"Left out, as only other desks use them: {', '.join(unknown)}.")
        kind = [symbol] * bool(symbol) + [f"{k} {v:,.10g}" for k, v in (context or {}).items()]
        self.title = (
            f"Cost in basis points {study.scored.measure}, from {len(orders):,} orders, "
            f"expected for {', '.join(map(str, kind)) or 'the usual order'}"
        )

    @property
    def verdict(self) -> str:
        leader = self.table.row(0, named=True)
        name, chance = leader["algo"], _percent(leader["probability_best"])
        if len(self.table) < 2:
            return f"Only {name} has been used, so there is nothing to compare it with."
        if leader["sd_bps"] is None:
            return f"Too few different results to judge. Send the next order to {self.next}."
        if leader["probability_best"] >= _CLEAR:
            found = f"{name} is best, with probability {chance}."
        else:
            found = f"No clear winner yet: {name} leads, and is best with probability {chance}."
        why = "" if self.next == name else ", to learn more about it"
        return f"{found} Send the next order to {self.next}{why}."

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """Headings and rows, as text."""
        rows = [
            [
                name,
                f"{orders:,}",
                *("-" if x is None else f"{x:,.2f}" for x in numbers),
                _percent(chance),
            ]
            for name, orders, *numbers, chance in self.table.iter_rows()
        ]
        return list(_TABLE.values()), rows


def _percent(chance: float) -> str:
    return ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{chance:.0%}"
