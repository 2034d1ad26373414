"""Pickles for another node, which has tickstate but not the user's strategy files."""

import io
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

from tickstate.settings.own_strategy import load_own_strategy
from tickstate.strategies import Strategy


def pack(value: object) -> bytes:
    """`pickle.loads` unpacks it. It is for messages between nodes, and is never stored."""
    parcel = io.BytesIO()
    _Packer(parcel, pickle.HIGHEST_PROTOCOL).dump(value)
    return parcel.getvalue()


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        is_strategy = isinstance(value, type) and issubclass(value, Strategy)
        if not (is_strategy and value.__module__.startswith("tickstate_own_")):
            return NotImplemented
        path = Path(str(sys.modules[value.__module__].__file__))
        return _load, (path.name, path.read_bytes(), value.__name__)


def _load(file_name: str, source: bytes, class_name: str) -> type[Strategy]:
    """The module is named by its content, so pickle then finds the file's other classes in it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, file_name)
        path.write_bytes(source)
        return load_own_strategy(path, class_name)
