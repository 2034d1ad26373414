"""Makes each shard's engine once at the front, so that bad settings are refused before any runs."""

from typing import Any, NamedTuple

from msgspec import Struct

from tickstate.cluster.board import Card
from tickstate.cluster.parcel import pack
from tickstate.cluster.plan import Plan, make_plan
from tickstate.daemon.connect import Connectors
from tickstate.engine import Engine
from tickstate.engine.channel import value_fields
from tickstate.engine.describe import layout
from tickstate.layout import Catalogue, Entry
from tickstate.settings import Settings


class Survey(NamedTuple):
    """`parcels` are the plan's parts, packed while the user's files are as they were loaded."""

    settings: Settings
    plan: Plan
    parcels: list[bytes]
    cards: dict[str, Card]
    catalogue: Catalogue

    def names_in(self, shard: int) -> list[str]:
        settings = self.plan.parts[shard].settings
        return [*settings.watch, *settings.strategies]


def survey(settings: Settings, count: int, before: Survey | None = None) -> Survey:
    """Raises the SettingsError that a daemon would."""
    plan = make_plan(settings, count, before.plan.homes if before else None)
    parcels = [pack(part) for part in plan.parts]
    cards: dict[str, Card] = {}
    blanks: dict[type[Struct], dict[str, Any]] = {}
    entries: dict[str, Entry] = {}
    for index, part in enumerate(plan.parts):
        engine = Engine(part.settings)
        Connectors(part.settings, engine.sink(), lambda: 0)
        for name, channel in engine.channels.items():
            if name in part.borrowed:
                continue
            if (values := channel.strategy.Values) not in blanks:
                fields = value_fields(values)
                blanks[values] = {f.name: f.default if f.is_live_only else None for f in fields}
            kind, legs = channel.strategy.kind, [leg.feed.instrument.id for leg in channel.legs]
            cards[name] = Card(index, kind, [leg for leg in legs if leg != name], blanks[values])
            entries[name] = Entry(name, kind, legs, list(blanks).index(values))
    order = [*(instrument.id for instrument in settings.all_instruments()), *settings.strategies]
    catalogue = Catalogue([entries[name] for name in order], [layout(values) for values in blanks])
    return Survey(settings, plan, parcels, {name: cards[name] for name in order}, catalogue)
