"""What desks exchange about their arms: totals, never orders.

An export holds one record for each desk that made the observations. A merge replaces a record by a
later one from the same desk and never adds, so repeats and circles count nothing twice.
"""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

# An arm's totals move only by this many orders' worth at once, so that neither an export nor the
# difference between two gives an order away.
LEAST_ORDERS = 5
MOST_DESKS = 64

_Number = Annotated[float, Meta(gt=-1e100, lt=1e100)]
_Size = Annotated[float, Meta(ge=0, lt=1e100)]
_Name = Annotated[str, Meta(min_length=1, max_length=128)]


class ArmTotals(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`count` is `orders` after forgetting, and `weight` also divides each by its noise².

    `mean` and `context` are weighted means, and sd² is Σ weight · (result - mean)² / count.
    """

    orders: Annotated[int, Meta(ge=LEAST_ORDERS, le=2**53)]
    count: _Size
    weight: _Size
    mean: _Number
    sd: _Size
    context: dict[str, _Number] = {}


class DeskRecord(Struct, frozen=True, forbid_unknown_fields=True):
    """One desk's own results, as they weighed at time `t` (seconds)."""

    t: _Number
    minimize: bool
    arms: dict[_Name, ArmTotals]

    def version(self) -> tuple[float, int]:
        return self.t, sum(arm.orders for arm in self.arms.values())


Desks = dict[str, DeskRecord]


def is_crowd(weight: float, squared_weights: float) -> bool:
    """Whether orders of these weights hide each other as well as LEAST_ORDERS equal ones."""
    return squared_weights > 0.0 and weight * weight > (LEAST_ORDERS - 1e-6) * squared_weights


def exported(desk: str | None, own: DeskRecord, others: Desks) -> dict[str, Any]:
    """Plain JSON, which is also the daemon's `summary` input."""
    if not desk:
        raise ValueError("to export, give this desk a name that no other desk uses")
    return {"type": "summary", "desks": msgspec.to_builtins(others | {desk: own})}


def read_desks(desks: Any) -> Desks:
    try:
        return msgspec.convert(desks, dict[_Name, DeskRecord])
    except msgspec.ValidationError as error:
        raise ValueError(f"not a desk's export: {str(error)[:200]}") from None


def merged(
    known: Desks, export: Mapping[str, Any], desk: str | None, arms: list[str], minimize: bool
) -> Desks:
    """`known`, brought up to date by an export. What it says of our own desk is left out.

    Names that differ only in case are the same desk, or the same arm.
    """
    desks, spelled = dict(known), {arm.casefold(): arm for arm in arms}
    given = read_desks(export.get("desks") if isinstance(export, Mapping) else export)
    for name, record in given.items():
        if record.minimize != minimize:
            theirs, ours = ("rewards", "costs") if minimize else ("costs", "rewards")
            raise ValueError(f"desk {name!r} counts {theirs}, and this one {ours}")
        totals = {
            arm if arm in arms else spelled.get(arm.casefold(), arm): sums
            for arm, sums in record.arms.items()
        }
        record = msgspec.structs.replace(record, arms=totals)
        name = next((n for n in (desk, *desks) if n and n.casefold() == name.casefold()), name)
        if record.arms and record.arms.keys().isdisjoint(arms):
            raise ValueError(
                f"desk {name!r} has none of these arms: it has {list(record.arms)[:8]}"
            )
        if name != desk and (name not in desks or record.version() > desks[name].version()):
            desks[name] = record
    if len(desks) > MOST_DESKS:
        raise ValueError(f"at most {MOST_DESKS} other desks can be pooled")
    return dict(sorted(desks.items()))
