"""How signals are shown: what the page, the terminal and the dashboards have in common."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

# Words that mean the same in every strategy, in the order in which a trader looks for them.
_HEADLINES = (
    *("action", "bid", "ask", "fair", "price", "zscore", "spread_bps", "deviation_bps"),
    *("lower_bps", "upper_bps", "threshold_bps", "edge_bps", "half_spread_bps", "skew_bps"),
    *("inventory", "position", "markout_bps", "triggers", "sigma_bps", "toxicity"),
)
_RANKS = {name: rank for rank, name in enumerate(_HEADLINES)}

# `numbers` is a list or a table of them, such as one for each arm.
ValueType = Literal["number", "numbers", "counter", "word", "other"]


class ValueNote(Struct, frozen=True):
    description: str
    type: ValueType
    is_live_only: bool


class Band(Struct, frozen=True):
    """A shaded range. Each end is a sum of values, given as their weights by name."""

    label: str
    low: dict[str, float]
    high: dict[str, float]


class Chart(Struct, frozen=True):
    """`parts` are stacked, and add up to the first line. `has_book` adds the first leg's book."""

    title: str
    lines: list[str]
    bands: list[Band]
    parts: list[str]
    has_book: bool

    def names(self) -> list[str]:
        ends = [name for band in self.bands for name in (*band.low, *band.high)]
        return list(dict.fromkeys([*self.lines, *self.parts, *ends]))


class Layout(Struct, frozen=True):
    """What a strategy declares. Its values are in the order of `headlines_first`."""

    values: dict[str, ValueNote]
    charts: list[Chart]


class Entry(Struct, frozen=True):
    """`layout` is an index into the catalogue's."""

    name: str
    kind: str
    legs: list[str]
    layout: int


class Catalogue(Struct, frozen=True):
    """What the daemon serves: every signal, and each distinct layout."""

    signals: list[Entry]
    layouts: list[Layout]


def headlines_first(names: Iterable[str]) -> list[str]:
    """Quotes, band and action, then the rest as declared.

    >>> headlines_first(["mean", "count", "action"])
    ['action', 'mean', 'count']
    """
    return sorted(names, key=lambda name: _RANKS.get(name, len(_RANKS)))
