"""Routes ticks to strategies and keeps their status and expiry. No sockets, clock or disk."""

from tickstate.engine.engine import Engine

__all__ = ["Engine"]
