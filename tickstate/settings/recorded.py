"""The settings that decide the signals, as a recording keeps them: no address, URL or token."""

from typing import Any

import msgspec

from tickstate.settings.tables import Settings, StrategyEntry
from tickstate.strategies import find_strategy
from tickstate.strategies.terms import Terms


def to_recorded(settings: Settings) -> dict[str, Any]:
    strategies = settings.strategies.items()
    recorded = {
        "instruments": {i.id: settings.terms(i) for i in settings.all_instruments()},
        "strategies": {name: (entry.cls.kind, entry.settings) for name, entry in strategies},
    }
    plain: dict[str, Any] = msgspec.to_builtins(recorded, enc_hook=str)
    return plain


def from_recorded(recorded: dict[str, Any], given: Settings) -> Settings | None:
    """None if they cannot be read. A user's own class comes from `given`, never from a file."""
    own = {entry.cls.kind: entry.cls for entry in given.strategies.values()}
    strategies = {}
    try:
        terms = msgspec.convert(recorded["instruments"], dict[str, Terms])
        for name, (kind, table) in recorded["strategies"].items():
            if not (cls := own.get(kind) or find_strategy(kind)):
                return None
            strategies[name] = StrategyEntry(cls, msgspec.convert(table, cls.Settings))
    except (ValueError, LookupError, TypeError):
        return None
    return Settings(watch=list(terms), instruments=terms, pools=given.pools, strategies=strategies)


def give_same_signals(first: Settings, second: Settings) -> bool:
    def decisive(settings: Settings) -> object:
        return {i: settings.terms(i) for i in settings.all_instruments()}, settings.strategies

    return decisive(first) == decisive(second)
