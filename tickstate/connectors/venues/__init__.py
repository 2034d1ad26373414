"""Native venues. The module named after one lists its markets in `MARKETS`."""

import functools
import importlib
import pkgutil

from tickstate.connectors.protocol import Venue
from tickstate.ticks import Instrument


@functools.cache
def all_venues() -> list[Venue]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    return [venue for module in modules for venue in module.MARKETS]


def find_venue(instrument: Instrument) -> Venue | None:
    wanted = instrument.venue, instrument.market
    return next((venue for venue in all_venues() if (venue.name, venue.market) == wanted), None)
