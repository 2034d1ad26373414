"""Chooses a connector for each instrument."""

import dataclasses
from typing import Protocol

from tickstate.connectors.driver import Clock, Endpoint, Tap
from tickstate.connectors.exchange import ExchangeConnector
from tickstate.connectors.protocol import Venue
from tickstate.connectors.venues import all_venues, find_venue
from tickstate.daemon.connect_pools import pool_connectors
from tickstate.errors import SettingsError
from tickstate.settings import Settings, VenueSettings
from tickstate.ticks import Sink


class Connector(Protocol):
    endpoint: Endpoint

    async def run(self) -> None:
        """Stream ticks until cancelled."""


def make_connectors(
    settings: Settings, sink: Sink, clock: Clock, tap: Tap | None
) -> list[Connector]:
    by_venue: dict[Venue, list[str]] = {}
    for instrument in settings.all_instruments():
        if venue := find_venue(instrument):
            by_venue.setdefault(venue, []).append(instrument.id)
        elif instrument.venue not in ("series", "pool"):
            names = ", ".join(sorted({venue.name for venue in all_venues()}))
            raise SettingsError(f"{instrument.id}: no such venue; there are {names}")
    exchanges = [
        ExchangeConnector(_pointed(venue, settings), instruments, sink, clock, tap)
        for venue, instruments in by_venue.items()
    ]
    return [*exchanges, *pool_connectors(settings, sink, clock)]


def _pointed(venue: Venue, settings: Settings) -> Venue:
    given = settings.venues.get(venue.name, VenueSettings())
    ws_url, rest_url = given.ws_url or venue.ws_url, given.rest_url or venue.rest_url
    return dataclasses.replace(venue, ws_url=ws_url, rest_url=rest_url)
