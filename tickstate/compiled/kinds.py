"""What the annotations of fields, arguments and results mean."""

import collections.abc
import functools
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Final, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Array:
    """A C-contiguous array. Its size is a value, so all sizes share one compile."""

    dtype: str
    ndim: int


@dataclass(frozen=True)
class Child:
    """Another state object, held by address."""

    cls: Any


@dataclass(frozen=True)
class Children:
    """A tuple of state objects."""

    cls: Any


@dataclass(frozen=True)
class Call:
    """A Python callable, or the `handle` of a compiled method."""

    arguments: tuple[Any, ...]
    returns: Any


Kind: TypeAlias = type | Array | Child | Children | Call | None

_T = TypeVar("_T")
Transient: TypeAlias = Annotated[_T, "transient"]
Vector: TypeAlias = Annotated[NDArray[np.float64], Array("float64", 1)]
Matrix: TypeAlias = Annotated[NDArray[np.float64], Array("float64", 2)]
Ints: TypeAlias = Annotated[NDArray[np.int64], Array("int64", 1)]
Table: TypeAlias = Annotated[NDArray[np.int64], Array("int64", 2)]


def kind_of(hint: Any) -> Kind:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated and isinstance(parts[1], Array):
        return parts[1]
    if origin in (Final, Annotated):
        return kind_of(parts[0])
    if origin is tuple and parts[1:] == (...,):
        return Children(parts[0])
    if origin is collections.abc.Callable:
        return Call(tuple(parts[0]), kind_of(parts[1]))
    if hint in (None, type(None)):
        return None
    if hint in (float, int, bool):
        return typing.cast(type, hint)
    if hasattr(hint, "_layout"):
        return Child(hint)
    raise TypeError(f"compiled code has no type for {hint!r}")


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    is_setting: bool
    is_saved: bool

    @classmethod
    def declared(cls, name: str, hint: Any) -> "Field":
        is_setting = typing.get_origin(hint) is Final
        is_transient = "transient" in getattr(hint, "__metadata__", ())
        kind = kind_of(hint)
        return cls(name, kind, is_setting, not (is_setting or is_transient or type(kind) is Call))

    @functools.cached_property
    def is_link(self) -> bool:
        """Whether Python holds the value and the struct only its address."""
        return not isinstance(self.kind, type)

    @property
    def slot(self) -> str:
        return f"_at_{self.name}" if self.is_link else self.name


@dataclass(frozen=True)
class Signature:
    """A method's arguments after `self`."""

    arguments: dict[str, Kind]
    defaults: dict[str, Any]
    returns: Kind


@functools.cache
def signature_of(method: Callable[..., Any]) -> Signature:
    hints = typing.get_type_hints(method, include_extras=True)
    parameters = list(inspect.signature(method).parameters.values())[1:]
    if missing := {"return", *(p.name for p in parameters)} - hints.keys():
        raise TypeError(f"{method.__qualname__} needs an annotation for {', '.join(missing)}")
    return Signature(
        {p.name: kind_of(hints[p.name]) for p in parameters},
        {p.name: p.default for p in parameters if p.default is not p.empty},
        kind_of(hints["return"]),
    )
