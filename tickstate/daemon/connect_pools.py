"""Connectors for the pools that the settings name."""

from typing import Any

from tickstate.connectors.driver import Clock
from tickstate.errors import SettingsError
from tickstate.settings import Settings
from tickstate.ticks import Sink


def pool_connectors(settings: Settings, sink: Sink, clock: Clock) -> list[Any]:
    if any(instrument.venue == "pool" for instrument in settings.all_instruments()):
        raise SettingsError("pools can be replayed, but there is no live connector for them")
    return []
