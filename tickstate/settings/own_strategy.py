"""Loads a strategy from the user's own file."""

import hashlib
import re
import sys
import traceback
import types
from pathlib import Path

from tickstate.errors import SettingsError
from tickstate.strategies import Strategy, find_strategy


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
    return cls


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
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else str(path)
        raise SettingsError(f"{where}: {type(error).__name__}: {error}") from None
    return module
