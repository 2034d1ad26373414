"""State classes: annotated fields laid out as a C struct that Python and machine code share."""

import contextlib
import copy
import ctypes
import functools
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from tickstate.compiled import kernels
from tickstate.compiled.arguments import convert, convert_array
from tickstate.compiled.kinds import Array, Call, Child, Children, Field, signature_of
from tickstate.compiled.marks import MARKED, ResultProperty

_S = TypeVar("_S", bound=type["State"])
_SCALARS: dict[Any, Any] = {float: ctypes.c_double, int: ctypes.c_int64, bool: ctypes.c_bool}
_CLASSES: list[type["State"]] = []


@dataclass
class Layout:
    owner: type
    fields: dict[str, Field]
    initial: dict[str, Any]
    methods: dict[str, Callable[..., Any]]
    results: dict[str, Callable[..., Any]]
    is_native: bool = True


if TYPE_CHECKING:
    _Struct = object
else:

    class _Sealing(type(ctypes.Structure)):
        def __call__(cls, *args, **named):
            instance = cls.__new__(cls)
            for name, value in cls._layout.initial.items():
                setattr(instance, name, value)
            instance.__init__(*args, **named)
            instance._seal()
            return instance

    class _Struct(ctypes.Structure, metaclass=_Sealing):
        # Entry points refuse an object until its first byte says that no link is null.
        __slots__ = ()
        _fields_ = (("_complete", ctypes.c_bool), ("_sealed", ctypes.c_bool))


class State(_Struct):
    """Base of `@state` classes: saving, restoring and copying follow from the fields."""

    __slots__ = ()
    _layout: ClassVar[Layout] = Layout(object, {}, {}, {}, {})

    def __init__(self) -> None:
        pass

    def save(self) -> dict[str, Any]:
        """What has been learned, by field name, as plain numbers and lists."""
        fields = self._layout.fields.values()
        return {f.name: _plain(getattr(self, f.name)) for f in fields if f.is_saved}

    def restore(self, saved: dict[str, Any]) -> None:
        """Take over what `save` gave. If it does not fit, raise and change nothing."""
        before = self.save()
        if unknown := saved.keys() - before.keys():
            raise ValueError(f"{type(self).__name__} has no state named {sorted(unknown)}")
        try:
            self._load(saved)
        except (TypeError, ValueError, AttributeError) as error:
            self._load(before)
            raise ValueError(f"the state does not fit {type(self).__name__}: {error}") from error

    def copy(self) -> Self:
        """An independent object with the same settings and state."""
        return copy.deepcopy(self)

    __copy__ = copy

    def _load(self, saved: dict[str, Any]) -> None:
        for name, value in saved.items():
            field = self._layout.fields.get(name)
            if field is None or not field.is_saved:
                continue
            held = getattr(self, name)
            if isinstance(field.kind, Array):
                if held.size and np.shape(value) != held.shape:
                    raise ValueError(f"{name} has shape {np.shape(value)}, not {held.shape}")
                held[...] = np.reshape(value, held.shape)
            elif isinstance(field.kind, Child):
                held._load(value)
            elif isinstance(field.kind, Children):
                for child, part in zip(held, value, strict=True):
                    child._load(part)
            else:
                setattr(self, name, convert(name, field.kind, value))

    def __setattr__(self, name: str, value: Any) -> None:
        field = self._layout.fields.get(name)
        if field and (field.is_setting or field.is_link):
            if getattr(self, "_sealed"):  # noqa: B009
                raise AttributeError(f"{name} is fixed once a {type(self).__name__} is made")
            if field.is_link:
                value, words, keep_alive = _link(field, value)
                getattr(self, field.slot)[:] = words
                super().__setattr__(f"_keep_{name}", keep_alive)
            else:
                value = convert(name, field.kind, value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{name} cannot be deleted")

    def __reduce__(self) -> tuple[Any, ...]:
        attributes = getattr(self, "__dict__", {})
        extra = {k: v for k, v in attributes.items() if not k.startswith("_keep_")}
        return _rebuild, (type(self), extra | {k: getattr(self, k) for k in self._layout.fields})

    def _check_complete(self) -> None:
        for field in self._layout.fields.values():
            if field.is_link and field.name not in vars(self):
                raise TypeError(f"{type(self).__name__}.__init__ has not set {field.name}")
        self._complete = True

    def _seal(self) -> None:
        self._check_complete()
        self._sealed = True


def _plain(value: Any) -> Any:
    if isinstance(value, State):
        return value.save()
    if isinstance(value, tuple):
        return [child.save() for child in value]
    return value.tolist() if isinstance(value, np.ndarray) else value


def _rebuild(cls: type[State], attributes: dict[str, Any]) -> State:
    instance = cls.__new__(cls)
    for name, value in attributes.items():
        setattr(instance, name, value)
    instance._seal()
    return instance


def _link(field: Field, value: Any) -> tuple[Any, list[int], Any]:
    """The value that Python keeps, the words that the struct keeps, and what they point at."""
    kind = field.kind
    if isinstance(kind, Array):
        owned = convert_array(field.name, kind, value).copy()
        # A view cannot be resized, so the address holds.
        return owned.view(), [owned.ctypes.data, *owned.shape], owned
    if isinstance(kind, Child):
        return convert(field.name, kind, value), [ctypes.addressof(value)], value
    if isinstance(kind, Children):
        children = tuple(convert(field.name, Child(kind.cls), child) for child in value)
        addresses = np.array([ctypes.addressof(child) for child in children], np.int64)
        return children, [addresses.ctypes.data, len(children)], addresses
    if not isinstance(kind, Call) or not callable(value):
        raise TypeError(f"{field.name} must be callable, not {type(value).__name__}")
    if isinstance(value, _Handle):
        layout = value.owner._layout
        signature = signature_of(layout.methods[value.name])
        if Call(tuple(signature.arguments.values()), signature.returns) != kind:
            raise TypeError(f"{value.name} does not have the signature of {field.name}")
        address = kernels.native_address(layout.owner, layout.methods[value.name])
        return value, [address, ctypes.addressof(typing.cast(Any, value.owner))], value
    if isinstance(value, Routine) and value.code.address:
        return value, [value.code.address, ctypes.addressof(typing.cast(Any, value.owner))], value
    return value, [0, id(value)], value


@dataclass(frozen=True)
class Routine:
    """`code(owner)` for a `Callable[[], None]` field. `code.address` is its machine code, or 0."""

    code: Any
    owner: State

    def __call__(self) -> None:
        self.code(self.owner)


@dataclass(frozen=True)
class _Handle:
    owner: State
    name: str

    def __call__(self, *args: Any) -> Any:
        return getattr(self.owner, self.name)(*args)


def handle(owner: State, name: str) -> Callable[..., Any]:
    """`owner.name` for a `Callable` field; a compiled method is then called without Python."""
    defined = next(vars(cls)[name] for cls in type(owner).__mro__ if name in vars(cls))
    layout = owner._layout
    if layout.is_native and name in layout.methods and defined is vars(layout.owner)[name]:
        return _Handle(owner, name)
    return typing.cast(Callable[..., Any], getattr(owner, name))


def state(cls: _S) -> _S:
    """Lay out a subclass of `State` from its annotations."""
    inherited, own = cls._layout, vars(cls)
    hints = typing.get_type_hints(cls, include_extras=True)
    fields = {
        name: Field.declared(name, hint)
        for name, hint in hints.items()
        if typing.get_origin(hint) is not ClassVar and name not in inherited.fields
    }
    methods = {k: v for k, v in own.items() if callable(v) and v in MARKED}
    results = {k: v.fget for k, v in own.items() if isinstance(v, ResultProperty) and v.fget}
    cls._layout = Layout(
        cls,
        inherited.fields | fields,
        inherited.initial | {name: own[name] for name in fields if name in own},
        {k: v for k, v in inherited.methods.items() if k not in own} | methods,
        {k: v for k, v in inherited.results.items() if k not in own} | results,
        inherited.is_native,
    )
    typing.cast(Any, cls)._fields_ = [(field.slot, _c_type(field)) for field in fields.values()]
    _CLASSES.append(cls)
    _install(cls)
    return cls


def _c_type(field: Field) -> Any:
    if isinstance(field.kind, Array):
        return ctypes.c_int64 * (1 + field.kind.ndim)
    if field.is_link:
        return ctypes.c_int64 * (1 if isinstance(field.kind, Child) else 2)
    return _SCALARS[field.kind]


class _CompiledOnFirstUse:
    def __init__(self, owner: type, name: str, source: Any, build: Callable[..., Any]) -> None:
        self._owner, self._name, self._source, self._build = owner, name, source, build

    def __get__(self, instance: Any, cls: type) -> Any:
        if instance is None:
            return self._source
        function = getattr(self._source, "fget", self._source)
        descriptor = self._build(self._owner, function)
        setattr(self._owner, self._name, descriptor)
        return descriptor.__get__(instance, cls)


class _ResultCompiledOnFirstUse(_CompiledOnFirstUse):
    def __set__(self, instance: Any, value: Any) -> None:
        raise AttributeError(f"{self._name} is a result and cannot be set")


def _install(cls: type[State]) -> None:
    layout = cls._layout
    for name, method in layout.methods.items():
        lazy = _CompiledOnFirstUse(cls, name, method, kernels.method_descriptor)
        setattr(cls, name, lazy if layout.is_native else method)
    for name, getter in layout.results.items():
        plain = property(functools.partial(_read_result, getter), doc=getter.__doc__)
        lazy = _ResultCompiledOnFirstUse(cls, name, property(getter), kernels.result_descriptor)
        setattr(cls, name, lazy if layout.is_native else plain)


def _read_result(getter: Callable[[State], Any], instance: State) -> Any:
    value = getter(instance)
    return value.copy() if isinstance(value, np.ndarray) else value


@contextlib.contextmanager
def interpreted() -> Iterator[None]:
    """Run every state class as plain Python, for a debugger or to check the compiled code."""

    def switch(is_native: bool) -> None:
        State._layout.is_native = is_native
        for cls in _CLASSES:
            cls._layout.is_native = is_native
            _install(cls)

    switch(False)
    try:
        yield
    finally:
        switch(True)
