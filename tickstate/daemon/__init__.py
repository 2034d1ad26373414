"""Wires connectors, engine and outputs together, and owns the clock."""

from tickstate.daemon.daemon import Daemon

__all__ = ["Daemon"]
