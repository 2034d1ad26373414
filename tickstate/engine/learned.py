"""What a strategy has learned, by field name, and how much of it fits a strategy made anew."""

import functools
import math
import operator
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tickstate.compiled import State
from tickstate.compiled.kinds import Array, Call, Child, Children
from tickstate.estimators.base import Estimator

Tree = dict[str, Any]

# Settings that say how an estimate moves, and not what it is of.
_TUNING = re.compile(
    "half_life|forgetting|kept|memory|_rate|prior|seed|drift|noise|outlier|threshold|policy"
)
_finite_at_first: dict[type, set[str]] = {}


class _Plan:
    """A class's fields, sorted once."""

    def __init__(self, cls: type[State]) -> None:
        fields = cls._layout.fields.values()
        saved = [field for field in fields if field.is_saved]
        self.numbers = [field.name for field in saved if not field.is_link]
        self.arrays = [field.name for field in saved if isinstance(field.kind, Array)]
        self.children = [field.name for field in saved if isinstance(field.kind, Child | Children)]
        self.floats = [field.name for field in saved if field.kind is float] + self.arrays
        self.saves_itself = cls.save is not State.save
        settings = [
            field.name
            for field in fields
            if field.is_setting and not isinstance(field.kind, Child | Children | Call)
        ]
        # A class may name the settings that its learned state depends on.
        assumed = [n for n in settings if issubclass(cls, Estimator) and not _TUNING.search(n)]
        self.settings: list[str] = list(getattr(cls, "state_depends_on", assumed))
        # The padding makes the answer a tuple, however few the names.
        self.read: Callable[[State], Any] = operator.attrgetter(*self.numbers, "_layout", "_layout")


_plan: Callable[[Any], _Plan] = functools.cache(_Plan)


def capture(owner: State) -> Tree:
    plan = _plan(type(owner))
    tree: Tree = {"class": type(owner).__name__}
    if plan.settings:
        tree["settings"] = {name: _plain(getattr(owner, name)) for name in plan.settings}
    if plan.saves_itself:
        return tree | {"own": owner.save()}
    fields = tree["fields"] = dict(zip(plan.numbers, plan.read(owner), strict=False))
    for name in plan.arrays:
        fields[name] = pack_array(getattr(owner, name))
    for name in plan.children:
        child = getattr(owner, name)
        fields[name] = list(map(capture, child)) if isinstance(child, tuple) else capture(child)
    return tree


def carry_over(owner: State, tree: Tree, path: str = "") -> list[str]:
    """Load what still means the same into a new object. Gives what was left out, and why."""
    plan, label = _plan(type(owner)), path or "everything"
    # Half of an estimator is worth less than none.
    if why := _misfit(owner, tree) if isinstance(owner, Estimator) else _changed(owner, tree):
        return [f"{label} ({why})"]
    if "own" in tree:
        try:
            owner.restore(tree["own"])
        except Exception as error:
            return [f"{label} ({error})"]
        return []
    resets = []
    for name, saved in tree["fields"].items():
        inner = f"{path}.{name}".lstrip(".")
        if why := _field_misfit(owner, name, saved):
            resets.append(f"{inner} ({why})")
        elif name in plan.children:
            for suffix, child, part in _pairs(getattr(owner, name), saved):
                resets += carry_over(child, part, inner + suffix)
        elif name in plan.arrays:
            getattr(owner, name)[...] = unpack_array(saved)
        else:
            setattr(owner, name, saved)
    return resets


def parts(value: Any, path: str = "") -> Iterator[tuple[str, State]]:
    """Each object whose state belongs to `value`, itself first, with its path."""
    if isinstance(value, State):
        yield path, value
        for name in _plan(type(value)).children:
            yield from parts(getattr(value, name), f"{path}.{name}".lstrip("."))
    elif isinstance(value, list | tuple | deque) and value and isinstance(value[0], State):
        for index, item in enumerate(value):
            yield from parts(item, f"{path}[{index}]")
    elif isinstance(value, dict) and isinstance(next(iter(value.values()), None), State):
        for key, item in value.items():
            yield from parts(item, f"{path}[{key!r}]")


def note_new(estimator: Estimator) -> None:
    """Learn from a new estimator which of its fields use NaN or infinity for "no data yet"."""
    finite = _finite_at_first.setdefault(type(estimator), set(_plan(type(estimator)).floats))
    finite -= {name for name in finite if not _is_finite(getattr(estimator, name))}


def has_diverged(estimator: Estimator) -> bool:
    for name in _finite_at_first.get(type(estimator), ()):
        if not _is_finite(getattr(estimator, name)):
            return True
    return False


def pack_array(array: Any) -> Tree:
    return {"dtype": array.dtype.str, "shape": array.shape, "bytes": array.tobytes()}


def unpack_array(saved: Tree) -> Any:
    return np.frombuffer(saved["bytes"], saved["dtype"]).reshape(saved["shape"])


def _changed(owner: State, tree: Tree) -> str | None:
    for name, before in tree.get("settings", {}).items():
        now = _plain(getattr(owner, name, before))
        # Compared as text, in which NaN is equal to itself.
        if name in _plan(type(owner)).settings and str(now) != str(before):
            return f"{name} changed" + ("" if isinstance(now, list) else f" from {before} to {now}")
    return None


def _misfit(owner: State, tree: Tree) -> str | None:
    if isinstance(owner, Estimator) and tree["class"] != type(owner).__name__:
        return f"it was a {tree['class']}"
    if why := _changed(owner, tree):
        return why
    plan = _plan(type(owner))
    for name, saved in tree.get("fields", {}).items():
        if why := _field_misfit(owner, name, saved):
            return f"{name}: {why}"
        held = getattr(owner, name)
        if name in plan.children:
            whys = (_misfit(child, part) for _, child, part in _pairs(held, saved))
            if why := next(filter(None, whys), None):
                return why
        elif name in plan.floats and isinstance(owner, Estimator):
            numbers = unpack_array(saved) if name in plan.arrays else saved
            if _is_finite(held) and not _is_finite(numbers):
                return "it was not finite"
    return None


def _field_misfit(owner: State, name: str, saved: Any) -> str | None:
    plan = _plan(type(owner))
    held: Any = getattr(owner, name, None)
    if name in plan.numbers:
        fits = type(saved) is type(held)
    elif name in plan.arrays:
        now = list(held.shape), held.dtype.str
        fits = isinstance(saved, dict) and (saved.get("shape"), saved.get("dtype")) == now
    elif name not in plan.children:
        return "it is no longer used"
    elif isinstance(held, tuple):
        fits = isinstance(saved, list) and len(saved) == len(held)
    else:
        fits = isinstance(saved, dict) and "class" in saved
    return None if fits else "its size or type changed"


def _pairs(held: Any, saved: Any) -> list[tuple[str, State, Tree]]:
    if isinstance(held, tuple):
        return [(f"[{i}]", *pair) for i, pair in enumerate(zip(held, saved, strict=True))]
    return [("", held, saved)]


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _is_finite(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    # For small arrays this takes a third of the time of `all`.
    return b"\0" not in np.isfinite(value).tobytes()
