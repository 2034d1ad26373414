"""Builds one strategy's signals, and holds back what must not be acted on."""

import contextlib
import functools
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import msgspec.inspect

from tickstate.compiled import members_in_reach
from tickstate.engine.memory import Memory
from tickstate.engine.node import Node
from tickstate.signals import STATUSES, Signal
from tickstate.strategies.base import HALTED, LIVE, Strategy
from tickstate.strategies.feed import Feed
from tickstate.strategies.market import Market

_LEAST, _MOST = -math.inf, math.inf
_HOOKS = "values", "reason", "on_notice", "on_input", "on_restart", "on_resume"

log = logging.getLogger(__name__)


class Channel:
    """`recipe` is the settings that it was made from, and `subjects` what its state is about."""

    def __init__(
        self,
        name: str,
        strategy: Strategy,
        legs: Sequence[Market],
        required: Sequence[Feed],
        repeats: bool,
        recipe: object,
        subjects: Sequence[str],
    ) -> None:
        self.name, self.strategy, self.legs = name, strategy, legs
        self.recipe, self.subjects = recipe, subjects
        self.node = Node(strategy, required, self.fail, repeats)
        self.memory = Memory(name, strategy, legs)
        self.seq = 0
        self.failures = 0
        # The engine's set of the names that have failed.
        self.failed: set[str] = set()
        self.has_diverged = False
        self._failure: str | None = None
        self.hold_reason: str | None = None
        self._blanks = _blanks(strategy.Values)
        self._unknown_values = 0

    def signal(self, epoch: int, now_ns: int) -> Signal:
        node, strategy = self.node, self.strategy
        try:
            values, unknown = msgspec.structs.asdict(strategy.values(now_ns)), 0
            for key, value in values.items():
                if isinstance(value, float) and not (value > _LEAST and value < _MOST):
                    values[key], unknown = None, unknown + 1
            if unknown > self._unknown_values:
                self.audit()
            self._unknown_values = unknown
            status = HALTED if node.has_failed else node.status
            reason = None if status == LIVE else self.reason(now_ns)
        except Exception as error:
            self.fail(error)
            values = dict.fromkeys(strategy.Values.__struct_fields__)
            status, reason = HALTED, self._failure
        if status != LIVE:
            values |= self._blanks
        expires_ns = node.expiry_ns(now_ns)
        header = self.name, strategy.kind, epoch, self.seq, now_ns, expires_ns
        return Signal(*header, STATUSES[status], reason, values)

    def reason(self, now_ns: int) -> str:
        """Why the signal is not live."""
        if reason := self._failure or self.hold_reason:
            return reason
        feeds = self.node.required if self.strategy.status != HALTED else ()
        problems = [problem for feed in feeds if (problem := feed.problem(now_ns))]
        try:
            return "; ".join(problems) or self.strategy.reason(now_ns)
        except Exception as error:
            self.fail(error)
            return self.reason(now_ns)

    def warm_up(self) -> None:
        for part, name in [(self.node, "expiry_ns"), *members_in_reach(self.strategy, _HOOKS)]:
            # A member that Python cannot call was matched by its name alone.
            with contextlib.suppress(Exception):
                getattr(part, name)
        with contextlib.suppress(Exception):
            self.strategy.values(0)
            self.strategy.reason(0)

    def attempt(self, hook: Callable[..., object], *arguments: object) -> None:
        """Call one of the strategy's plain methods. If it raises, only this signal is halted."""
        try:
            hook(*arguments)
        except Exception as error:
            self.fail(error)

    def audit(self) -> None:
        """Halt the signal if one of its estimators has gone non-finite."""
        if not self.has_diverged and (path := self.memory.diverged()):
            self.has_diverged = True
            if not self.node.has_failed:
                log.error("%s is halted because its estimator %s is not finite", self.name, path)
                self._set_failure(f"its estimator {path} is not finite")

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, Exception):
            raise error
        if not self.node.has_failed:
            log.error("%s is halted because it raised %r", self.name, error, exc_info=error)
            self._set_failure(f"the strategy raised {error!r}")

    def retry(self) -> None:
        """Give a strategy that has failed its ticks again."""
        self.has_diverged = False
        self._set_failure(None)

    def hold(self, reason: str | None) -> None:
        """Halt the signal from outside, or with None let it go."""
        self.node.is_held, self.hold_reason = reason is not None, reason

    def _set_failure(self, reason: str | None) -> None:
        self.node.has_failed, self._failure = reason is not None, reason
        self.failures += reason is not None
        (self.failed.discard if reason is None else self.failed.add)(self.name)
        if isinstance(self.strategy, Market):
            self.strategy.feed.set_fault(reason)


class ValueField(msgspec.Struct, frozen=True):
    """One of a signal's values, as its strategy declared it with `about`."""

    name: str
    description: str
    is_live_only: bool
    is_counter: bool
    is_word: bool
    chart: str | None
    default: Any


@functools.cache
def value_fields(values: type[msgspec.Struct]) -> list[ValueField]:
    fields = []
    for field in msgspec.structs.fields(values):
        notes = [note for note in getattr(field.type, "__metadata__", ()) if note.extra]
        description, extra = (notes[0].description, notes[0].extra) if notes else (field.name, {})
        default = None if field.default is msgspec.NODEFAULT else field.default
        flags = extra.get("live_only", False), extra.get("counter", False), _is_word(field.type)
        fields.append(ValueField(field.name, description, *flags, extra.get("chart"), default))
    return fields


def _is_word(hint: Any) -> bool:
    info = msgspec.inspect.type_info(hint)
    info = getattr(info, "type", info)
    kinds = msgspec.inspect.StrType, msgspec.inspect.LiteralType, msgspec.inspect.EnumType
    return any(isinstance(option, kinds) for option in getattr(info, "types", [info]))


@functools.cache
def _blanks(values: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.default for field in value_fields(values) if field.is_live_only}
