"""Chooses a connector for each instrument, and keeps the set in step with the settings."""

import asyncio
import dataclasses
import zlib
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from tickstate.connectors.ccxt_pro import CcxtConnector
from tickstate.connectors.driver import Clock, Endpoint, Tap
from tickstate.connectors.exchange import ExchangeConnector
from tickstate.connectors.pacing import Ban
from tickstate.connectors.protocol import Venue
from tickstate.connectors.venues import find_venue
from tickstate.daemon.connect_pools import pool_connectors, swap_sizes
from tickstate.settings import Settings, VenueSettings
from tickstate.signals import Measure
from tickstate.ticks import Instrument, Sink

_MEASURES: list[tuple[str, str, Literal["counter", "gauge"], Callable[[Endpoint], float]]] = [
    ("reconnects", "Connections lost", "counter", lambda e: e.reconnects),
    (
        "unreadable_frames",
        "Dropped, naming no instrument",
        "counter",
        lambda e: e.unreadable_frames,
    ),
    ("ban_left_seconds", "How long the venue keeps us away", "gauge", lambda e: e.gate.ban.left_s),
]


class Connector(Protocol):
    endpoint: Endpoint

    async def run(self) -> None:
        """Stream ticks until cancelled."""


class _VenueConnector(Connector, Protocol):
    def follow(self, instruments: Sequence[str], with_depth: Collection[str] = ()) -> None: ...


class _CcxtVenue(NamedTuple):
    name: str
    ws_url: str | None
    rest_url: str | None


class Needs:
    """What settings ask of the connectors. With thousands of instruments, make it on a thread."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.by_venue = settings, _by_venue(settings)
        self.pools = [i for i in settings.all_instruments() if i.venue == "pool"]
        self.with_depth = {
            Instrument.parse(name).id
            for entry in settings.strategies.values()
            for name in entry.settings.depth_instruments()
        }


class Connectors:
    """Every connector that the settings ask for."""

    def __init__(
        self, settings: Settings, sink: Sink, clock: Clock, tap: Tap | None = None
    ) -> None:
        self._sink, self._clock, self._tap = sink, clock, tap
        # A key holds all that its connector cannot change while it runs.
        self._venues: dict[Venue | _CcxtVenue, _VenueConnector] = {}
        self._pools: dict[Hashable, Connector] = {}
        # A ban is on a host, and outlasts the connector that earned it.
        self._bans: dict[str, Ban] = {}
        self._state_dir = Path(settings.state_dir)
        self._changed = asyncio.Event()
        self.update(settings)

    def update(self, settings: Settings) -> None:
        """Start and stop what differs. A SettingsError leaves everything as it was."""
        self.meet(Needs(settings))

    def meet(self, needs: Needs) -> None:
        settings, wanted = needs.settings, needs.by_venue
        venues = {venue: self._venues.get(venue) or self._connector(venue) for venue in wanted}
        pools = pool_connectors(settings, self._sink, self._clock) if needs.pools else []
        keys = [_pool_key(settings, pool) for pool in needs.pools]
        self._pools = {k: self._pools.get(k, pool) for k, pool in zip(keys, pools, strict=True)}
        for venue, connector in (self._venues | venues).items():
            connector.follow(wanted.get(venue, []), needs.with_depth)
        self._venues = venues
        self._changed.set()

    async def run(self) -> None:
        """Run until cancelled."""
        tasks: dict[Connector, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                self._changed.clear()
                for connector in tasks.keys() - self._all():
                    tasks.pop(connector).cancel()
                for connector in self._all() - tasks.keys():
                    tasks[connector] = group.create_task(connector.run())
                await self._changed.wait()

    def measures(self) -> Iterator[Measure]:
        endpoints = [connector.endpoint for connector in self._all()]
        for name, description, kind, value_of in _MEASURES:
            samples = [((endpoint.label,), float(value_of(endpoint))) for endpoint in endpoints]
            yield Measure(f"tickstate_{name}", description, kind, ("venue",), samples)

    def _all(self) -> list[Connector]:
        return [*self._venues.values(), *self._pools.values()]

    def _connector(self, venue: Venue | _CcxtVenue) -> _VenueConnector:
        # A name is checked only later, so it must not reach a path.
        name = f"ban-{zlib.crc32(f'{venue.name} {venue.rest_url}'.encode()):08x}.json"
        if name not in self._bans:
            self._bans[name] = Ban(self._state_dir / name)
        ban = self._bans[name]
        if isinstance(venue, Venue):
            return ExchangeConnector(venue, self._sink, self._clock, self._tap, ban)
        return CcxtConnector(*venue, self._sink, self._clock, ban)


def _by_venue(settings: Settings) -> dict[Venue | _CcxtVenue, list[str]]:
    by_venue: dict[Venue | _CcxtVenue, list[str]] = {}
    for instrument in settings.all_instruments():
        if instrument.venue not in ("series", "pool"):
            by_venue.setdefault(_venue_of(instrument, settings), []).append(instrument.id)
    return by_venue


def _venue_of(instrument: Instrument, settings: Settings) -> Venue | _CcxtVenue:
    given = settings.venues.get(instrument.venue, VenueSettings())
    if venue := find_venue(instrument):
        ws_url, rest_url = given.ws_url or venue.ws_url, given.rest_url or venue.rest_url
        return dataclasses.replace(venue, ws_url=ws_url, rest_url=rest_url)
    return _CcxtVenue(instrument.venue, given.ws_url, given.rest_url)


def _pool_key(settings: Settings, pool: Instrument) -> Hashable:
    """Its table, and the sizes that decide how deep it is read."""
    return pool.symbol, settings.pools[pool.symbol], frozenset(swap_sizes(settings, pool))
