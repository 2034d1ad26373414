"""Splits one set of settings into shards."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from tickstate.settings import Settings
from tickstate.settings.tables import HttpSettings

INSTRUMENTS_A_SHARD = 2000


class Part(NamedTuple):
    """A shard's settings. It streams the `borrowed` instruments, but another publishes them."""

    settings: Settings
    borrowed: frozenset[str]


class Plan(NamedTuple):
    """`homes` says which shard publishes and saves each signal, including removed ones."""

    parts: list[Part]
    homes: dict[str, int]

    def holders(self, name: str) -> list[int]:
        """The shards that have a copy of the signal, its home last."""
        home = [self.homes[name]] if name in self.homes else []
        return [index for index, part in enumerate(self.parts) if name in part.borrowed] + home


def usual_shard_count(settings: Settings, nodes: int) -> int:
    """One a node, or more if they would be too large; never so many that one has nothing."""
    instruments = len(settings.all_instruments())
    legs = {leg for entry in settings.strategies.values() for leg in entry.legs()}
    pieces = len(settings.strategies) + instruments - len(legs)
    return max(min(max(nodes, math.ceil(instruments / INSTRUMENTS_A_SHARD)), pieces), 1)


def make_plan(settings: Settings, count: int, homes: Mapping[str, int] | None = None) -> Plan:
    """A signal stays in the home that it has had, so that a reload moves nothing."""
    homes = dict(homes or {})
    legs = {name: entry.legs() for name, entry in settings.strategies.items()}
    instruments = [instrument.id for instrument in settings.all_instruments()]
    strategies: list[list[str]] = [[] for _ in range(count)]
    streams: list[set[str]] = [set() for _ in range(count)]
    fair_share = max(len(legs) // count, 1)

    def load(index: int) -> int:
        return len(strategies[index]) + len(streams[index])

    def best_for(wanted: list[str]) -> int:
        """Where most of the legs already stream, among the shards that are not yet full."""
        open_ones = [i for i in range(count) if len(strategies[i]) < fair_share]
        if not open_ones:
            return min(range(count), key=load)
        return min(open_ones, key=lambda i: (-len(streams[i].intersection(wanted)), load(i)))

    for name in instruments:
        if name in homes:
            streams[homes[name]].add(name)
    for name in sorted(legs, key=lambda name: name not in homes):
        if name not in homes:
            homes[name] = best_for(legs[name])
        strategies[homes[name]].append(name)
        streams[homes[name]].update(legs[name])
        for leg in legs[name]:
            homes.setdefault(leg, homes[name])
    for name in instruments:
        if name not in homes:
            homes[name] = min(range(count), key=load)
            streams[homes[name]].add(name)
    parts = [
        Part(_narrowed(settings, names, held), frozenset(n for n in held if homes[n] != index))
        for index, (names, held) in enumerate(zip(strategies, streams, strict=True))
    ]
    return Plan(parts, homes)


def _narrowed(settings: Settings, strategies: list[str], instruments: set[str]) -> Settings:
    """A shard gets no secret that it does not need."""
    return replace(
        settings,
        http=HttpSettings(token=None),
        mqtt=None,
        watch=sorted(instruments),
        instruments={n: settings.instruments[n] for n in instruments if n in settings.instruments},
        pools={n: pool for n, pool in settings.pools.items() if f"pool:{n}" in instruments},
        strategies={name: settings.strategies[name] for name in strategies},
    )
