"""Connectors for the pools that the settings name."""

from tickstate.connectors.dex.connector import PoolConnector
from tickstate.connectors.driver import Clock
from tickstate.errors import SettingsError
from tickstate.settings import Settings
from tickstate.strategies.stablecoin.settings import StablecoinSettings
from tickstate.ticks import Instrument, Sink


def pool_connectors(settings: Settings, sink: Sink, clock: Clock) -> list[PoolConnector]:
    connectors = []
    for pool in (i for i in settings.all_instruments() if i.venue == "pool"):
        if pool.symbol not in settings.pools:
            raise SettingsError(
                f"{pool.id}: add a [pools.{pool.symbol}] table with protocol, rpc_url and address"
            )
        table, sizes = settings.pools[pool.symbol], swap_sizes(settings, pool)
        connectors.append(PoolConnector(pool.id, table, sizes, sink, clock))
    return connectors


def swap_sizes(settings: Settings, pool: Instrument) -> list[float]:
    """What strategies may swap at once, which is how deep the pool must be read."""
    users = (entry.settings for entry in settings.strategies.values() if pool.id in entry.legs())
    return [user.size for user in users if isinstance(user, StablecoinSettings)]
