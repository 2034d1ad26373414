"""Loads a strategy from the user's own file."""

import contextlib
import hashlib
import re
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tickstate.errors import SettingsError
from tickstate.strategies import Strategy, StrategySettings, find_strategy


def load_own_strategy(path: Path, class_name: str) -> type[Strategy]:
    cls = getattr(_import(path), class_name, None)
    if not (isinstance(cls, type) and issubclass(cls, Strategy)):
        raise SettingsError(f"{path} has no subclass of tickstate's Strategy named {class_name}")
    if "kind" not in vars(cls):
        cls.kind = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", class_name).lower()
    # The kind becomes part of metric names.
    if not re.fullmatch(r"[a-z][a-z0-9_]*", cls.kind) or find_strategy(cls.kind):
        raise SettingsError(f"give {class_name} a `kind` of its own, in lower-case ASCII")
    if cls.values is Strategy.values:
        raise SettingsError(f"{class_name} needs a `values` method")
    for name, base in [("Settings", StrategySettings), ("Values", msgspec.Struct)]:
        if not (isinstance(part := getattr(cls, name), type) and issubclass(part, base)):
            raise SettingsError(f"{class_name}.{name} must be a subclass of {base.__name__}")
    if "_own_values" not in vars(cls):
        _guard(cls, path)
    return cls


@contextlib.contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    """What the user's code raises while it is set up is a mistake in the settings, with a line."""
    try:
        yield
    except SettingsError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else str(path)
        raise SettingsError(f"{where}: {type(error).__name__}: {error}") from None


def _guard(cls: Any, path: Path) -> None:
    """Hold the class to what the engine and the outputs expect of the built-in ones."""

    def values(self: Strategy, now_ns: int) -> msgspec.Struct:
        # Through the class, where the engine looks for what to compile ahead.
        made = cls._own_values(self, now_ns)
        if not isinstance(made, msgspec.Struct):
            raise TypeError(f"`values` must return Values(...), not a {type(made).__name__}")
        plain = msgspec.to_builtins(msgspec.structs.asdict(made), enc_hook=_from_numpy)
        return msgspec.structs.replace(made, **plain)

    cls._own_values, cls.values = cls.values, values
    cls.__init__ = _blamed_on(path)(cls.__init__)
    if cls.Settings.__module__ == cls.__module__:
        cls.Settings.instruments = _blamed_on(path)(cls.Settings.instruments)


def _from_numpy(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a signal cannot carry a value of type {type(value).__name__}")


def _import(path: Path) -> types.ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    # Named by content, so that a reload takes up an edit and leaves an unchanged file alone.
    name = f"tickstate_own_{hashlib.sha256(source).hexdigest()[:16]}"
    if name in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    try:
        with _blamed_on(path):
            exec(compile(source, path, "exec"), vars(module))
    except SettingsError:
        del sys.modules[name]
        raise
    return module
