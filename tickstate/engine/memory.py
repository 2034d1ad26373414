"""One signal's learned state, going to and coming from a checkpoint."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np

from tickstate.compiled import State
from tickstate.engine import learned
from tickstate.engine.attributes import Attributes
from tickstate.estimators.base import Estimator
from tickstate.strategies.base import Strategy
from tickstate.strategies.market import Market


class Checkpoint(msgspec.Struct, frozen=True, gc=False):
    """`subject` says what was learned about: the kind, the legs and their units."""

    name: str
    subject: str
    saved_ns: int
    state: bytes


def _from_numpy(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a {type(value).__name__} is not numbers, text, lists or dicts")
    return value.tolist()


_encode = msgspec.msgpack.Encoder(enc_hook=_from_numpy).encode


class Memory:
    def __init__(self, name: str, strategy: Strategy, markets: Sequence[Market]) -> None:
        cls = type(strategy)
        self._strategy = strategy
        self._attributes = Attributes(name, strategy, markets) if _is_plain(cls) else None
        # What a compiled strategy holds is fixed, so it is listed once.
        self._declared = _only_estimators(learned.parts(strategy))
        for _, estimator in self._estimators():
            learned.note_new(estimator)

    def save(self, with_pace: bool = True) -> bytes:
        tree = learned.capture(self._strategy)
        if self._attributes and "own" not in tree:
            tree["attributes"] = self._attributes.capture()
        if not with_pace and isinstance(self._strategy, Market):
            del tree["fields"]["feed"]
        return _encode(tree)

    def load(self, state: bytes) -> list[str]:
        """Gives what did not fit, and why."""
        tree = msgspec.msgpack.decode(state)
        resets = learned.carry_over(self._strategy, tree)
        if self._attributes:
            resets += self._attributes.carry_over(tree.get("attributes", {}))
        return resets

    def diverged(self) -> str | None:
        """The name of an estimator that has gone non-finite."""
        return next((path for path, e in self._estimators() if learned.has_diverged(e)), None)

    def _estimators(self) -> list[tuple[str, Estimator]]:
        attributes = self._attributes.parts() if self._attributes else ()
        return self._declared + _only_estimators(attributes)


def _only_estimators(parts: Iterable[tuple[str, State]]) -> list[tuple[str, Estimator]]:
    return [(path, part) for path, part in parts if isinstance(part, Estimator)]


def _is_plain(cls: type[Strategy]) -> bool:
    return cls._layout.owner is not cls
