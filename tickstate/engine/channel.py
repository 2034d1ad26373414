"""Builds one strategy's signals, and holds back what must not be acted on."""

import functools
import logging
import math
from collections.abc import Sequence
from typing import Any

import msgspec

from tickstate.engine.node import Node
from tickstate.signals import STATUSES, Signal
from tickstate.strategies.base import HALTED, LIVE, Strategy
from tickstate.strategies.feed import Feed

log = logging.getLogger(__name__)


class Channel:
    def __init__(
        self, name: str, index: int, strategy: Strategy, required: Sequence[Feed], repeats: bool
    ) -> None:
        self.name, self.strategy = name, strategy
        self.node = Node(index, strategy, required, self.fail, repeats)
        self.seq = 0
        self.failures = 0
        self._halt_reason: str | None = None
        self._blanks = _blanks(strategy.Values)

    def signal(self, epoch: int, now_ns: int) -> Signal:
        node, strategy = self.node, self.strategy
        try:
            values = msgspec.structs.asdict(strategy.values(now_ns))
            status = HALTED if node.has_failed else node.status
            reason = None if status == LIVE else self._reason(now_ns)
        except Exception as error:
            self.fail(error)
            values = dict.fromkeys(strategy.Values.__struct_fields__)
            status, reason = HALTED, self._halt_reason
        for key, value in values.items():
            if isinstance(value, float) and not math.isfinite(value):
                values[key] = None
        if status != LIVE:
            values |= self._blanks
        expires_ns = node.expiry_ns(now_ns)
        header = self.name, strategy.kind, epoch, self.seq, now_ns, expires_ns
        return Signal(*header, STATUSES[status], reason, values)

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, Exception):
            raise error
        if not self.node.has_failed:
            log.error("%s is halted because it raised %r", self.name, error, exc_info=error)
            self._halt_reason = f"the strategy raised {error!r}"
            self.node.has_failed = True
            self.failures += 1

    def hold(self, reason: str | None) -> None:
        """Halt the signal from outside, or with None let it go."""
        self.node.is_held = reason is not None
        if not self.node.has_failed:
            self._halt_reason = reason

    def _reason(self, now_ns: int) -> str:
        if self._halt_reason:
            return self._halt_reason
        if self.strategy.status == HALTED:
            return self.strategy.reason(now_ns)
        problems = [problem for feed in self.node.required if (problem := feed.problem(now_ns))]
        return "; ".join(problems) or self.strategy.reason(now_ns)


class ValueField(msgspec.Struct, frozen=True):
    """One of a signal's values, as its strategy declared it with `about`."""

    name: str
    description: str
    is_live_only: bool
    is_counter: bool
    chart: str | None
    default: Any


@functools.cache
def value_fields(values: type[msgspec.Struct]) -> list[ValueField]:
    fields = []
    for field in msgspec.structs.fields(values):
        notes = [note for note in getattr(field.type, "__metadata__", ()) if note.extra]
        description, extra = (notes[0].description, notes[0].extra) if notes else (field.name, {})
        default = None if field.default is msgspec.NODEFAULT else field.default
        flags = extra.get("live_only", False), extra.get("counter", False)
        fields.append(ValueField(field.name, description, *flags, extra.get("chart"), default))
    return fields


@functools.cache
def _blanks(values: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.default for field in value_fields(values) if field.is_live_only}
