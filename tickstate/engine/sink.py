"""The way in for connectors, which outlasts a reload."""

from collections.abc import Callable

from tickstate.engine.router import Router
from tickstate.engine.tape import Tape


class EngineSink:
    def __init__(self, slot: Callable[..., int], notice: Callable[..., None]) -> None:
        self.slot, self.notice = slot, notice

    def point_at(self, entrance: Router | Tape) -> None:
        self.quote, self.trade, self.flush = entrance.quote, entrance.trade, entrance.flush
