"""Chooses a connector for each instrument."""

import asyncio
import dataclasses
from collections.abc import Hashable, Iterator
from typing import Protocol

from tickstate.connectors.driver import Clock, Endpoint, Tap
from tickstate.connectors.exchange import ExchangeConnector
from tickstate.connectors.protocol import Venue
from tickstate.connectors.venues import all_venues, find_venue
from tickstate.daemon.connect_pools import pool_connectors
from tickstate.errors import SettingsError
from tickstate.settings import Settings, VenueSettings
from tickstate.signals import Measure
from tickstate.ticks import Sink


class Connector(Protocol):
    endpoint: Endpoint

    async def run(self) -> None:
        """Stream ticks until cancelled."""


class Connectors:
    """Every connector that the settings ask for."""

    def __init__(
        self, settings: Settings, sink: Sink, clock: Clock, tap: Tap | None = None
    ) -> None:
        self._sink, self._clock, self._tap = sink, clock, tap
        # A key holds all that its connector cannot change while it runs.
        self._exchanges: dict[Venue, ExchangeConnector] = {}
        self._pools: dict[Hashable, Connector] = {}
        self._changed = asyncio.Event()
        self.update(settings)

    def update(self, settings: Settings) -> None:
        """Start and stop what differs. A SettingsError leaves everything as it was."""
        wanted = _by_venue(settings)
        names = [i.symbol for i in settings.all_instruments() if i.venue == "pool"]
        made = pool_connectors(settings, self._sink, self._clock)
        keys = [(name, repr(settings.pools[name])) for name in names]
        self._pools = {k: self._pools.get(k, pool) for k, pool in zip(keys, made, strict=True)}
        self._exchanges = {
            venue: self._exchanges.get(venue)
            or ExchangeConnector(venue, instruments, self._sink, self._clock, self._tap)
            for venue, instruments in wanted.items()
        }
        for venue, instruments in wanted.items():
            self._exchanges[venue].follow(instruments)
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
        reconnects = [((endpoint.label,), float(endpoint.reconnects)) for endpoint in endpoints]
        yield Measure("tickstate_reconnects", "Connections lost", "counter", ("venue",), reconnects)

    def _all(self) -> list[Connector]:
        return [*self._exchanges.values(), *self._pools.values()]


def make_connectors(
    settings: Settings, sink: Sink, clock: Clock, tap: Tap | None
) -> list[Connector]:
    return Connectors(settings, sink, clock, tap)._all()


def _by_venue(settings: Settings) -> dict[Venue, list[str]]:
    by_venue: dict[Venue, list[str]] = {}
    for instrument in settings.all_instruments():
        if venue := find_venue(instrument):
            by_venue.setdefault(_pointed(venue, settings), []).append(instrument.id)
        elif instrument.venue not in ("series", "pool"):
            names = ", ".join(sorted({venue.name for venue in all_venues()}))
            raise SettingsError(f"{instrument.id}: no such venue; there are {names}")
    return by_venue


def _pointed(venue: Venue, settings: Settings) -> Venue:
    given = settings.venues.get(venue.name, VenueSettings())
    ws_url, rest_url = given.ws_url or venue.ws_url, given.rest_url or venue.rest_url
    return dataclasses.replace(venue, ws_url=ws_url, rest_url=rest_url)
