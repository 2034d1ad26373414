"""The learned state of a strategy in plain Python: the attributes that have changed."""

import functools
import logging
import typing
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, Final

import msgspec
import numpy as np

from tickstate.compiled import State
from tickstate.engine.learned import Tree, capture, carry_over, pack_array, parts, unpack_array
from tickstate.strategies.base import Strategy
from tickstate.strategies.market import Market

_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "deque": deque}
_KEEP: Tree = {"keep": True}

log = logging.getLogger(__name__)


class Attributes:
    """One that is as `__init__` left it is not saved, so a copied setting follows the settings."""

    def __init__(self, name: str, strategy: Strategy, markets: Sequence[Market]) -> None:
        self._name, self._strategy = name, strategy
        self._shared = {id(part) for market in markets for _, part in parts(market)}
        self._exempt = _exempt(type(strategy))
        self._unsavable: set[str] = set()
        self._warned: set[str] = set()
        self._at_first = {key: msgspec.msgpack.encode(tree) for key, tree in self._packed()}

    def capture(self) -> Tree:
        changed = {
            key: tree
            for key, tree in self._packed()
            if msgspec.msgpack.encode(tree) != self._at_first.get(key)
        }
        for key in self._unsavable - self._warned:
            log.warning("%s: %s cannot be saved; define save and restore for it", self._name, key)
        self._warned |= self._unsavable
        return changed

    def carry_over(self, trees: Tree) -> list[str]:
        resets: list[str] = []
        for key, tree in trees.items():
            try:
                held = vars(self._strategy).get(key)
                setattr(self._strategy, key, _unpack(held, tree, key, resets))
            except (ValueError, AttributeError) as error:
                resets.append(f"{key} ({error})")
        return resets

    def parts(self) -> Iterator[tuple[str, State]]:
        for key, value in self._items():
            yield from (pair for pair in parts(value, key) if id(pair[1]) not in self._shared)

    def _items(self) -> Iterator[tuple[str, Any]]:
        for key, value in vars(self._strategy).items():
            if key not in self._exempt and not key.startswith("_keep_"):
                yield key, value

    def _packed(self) -> Iterator[tuple[str, Any]]:
        return ((key, self._pack(value, key)) for key, value in self._items())

    def _pack(self, value: Any, key: str, depth: int = 0) -> Any:
        if isinstance(value, np.number | np.bool_):
            value = value.item()
        kind = type(value)
        if value is None or kind in (float, bool, str) or (kind is int and abs(value) < 2**63):
            return value
        if isinstance(value, State):
            return _KEEP if id(value) in self._shared else capture(value)
        if kind is np.ndarray and value.dtype.kind in "biuf":
            return pack_array(value)
        pack = functools.partial(self._pack, key=key, depth=depth + 1)
        if isinstance(value, dict) and depth < 8:
            return {"dict": [[pack(name), pack(item)] for name, item in value.items()]}
        if kind in _CONTAINERS.values() and depth < 8:
            return {kind.__name__: list(map(pack, value))}
        is_frozen = isinstance(value, msgspec.Struct) and kind.__struct_config__.frozen
        if not (is_frozen or callable(value) or isinstance(value, PurePath | logging.Logger)):
            self._unsavable.add(f"self.{key}, which holds a {kind.__name__},")
        return _KEEP


def _unpack(held: Any, tree: Any, path: str, resets: list[str]) -> Any:
    """The saved value, built on `held` where that carries settings."""
    if isinstance(held, State) != (isinstance(tree, dict) and "class" in tree) and tree != _KEEP:
        raise ValueError("an estimator is restored only where __init__ makes one")
    if not isinstance(tree, dict):
        return tree
    if tree == _KEEP:
        if held is None:
            raise ValueError("it could not be saved")
        return held
    if "class" in tree:
        resets += carry_over(held, tree, path)
        return held
    if "dtype" in tree:
        if isinstance(held, np.ndarray) and held.size and list(held.shape) != tree["shape"]:
            raise ValueError("its size changed")
        return unpack_array(tree).copy()
    [(kind, items)] = tree.items()
    if kind == "dict":
        into, loaded = held if isinstance(held, dict) else {}, {}
        for key_tree, item in items:
            key = _unpack(None, key_tree, path, resets)
            loaded[key] = _unpack(into.get(key), item, f"{path}[{key!r}]", resets)
        into.clear()
        into.update(loaded)
        return into
    helds = dict(enumerate(held)) if isinstance(held, list | tuple | deque) else {}
    if isinstance(helds.get(0), State) and len(helds) != len(items):
        raise ValueError("its size changed")
    values = [_unpack(helds.get(i), item, f"{path}[{i}]", resets) for i, item in enumerate(items)]
    return deque(values, held.maxlen) if isinstance(held, deque) else _CONTAINERS[kind](values)


def _exempt(cls: type[Strategy]) -> set[str]:
    """Fields, which are saved as such, and attributes annotated as Final or Transient."""
    hints = typing.get_type_hints(cls, include_extras=True)
    return set(cls._layout.fields) | {
        name
        for name, hint in hints.items()
        if Final in (hint, typing.get_origin(hint))
        or "transient" in getattr(hint, "__metadata__", ())
    }
