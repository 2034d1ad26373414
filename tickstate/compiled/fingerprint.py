"""A digest of everything that a kernel is compiled from, so that the cache never runs old code."""

import dis
import functools
import hashlib
import sys
import types
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np


def fingerprint(*roots: Any) -> str:
    digest = hashlib.sha256(_toolchain())
    for part in _describe(roots, set()):
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()[:32]


@functools.cache
def _toolchain() -> bytes:
    host = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features()
    versions = sys.version, metadata.version("numba"), np.__version__
    sources = sorted(Path(__file__).parent.glob("*.py"))
    text = repr((host[:2], host[2].flatten(), versions)).encode()
    return hashlib.sha256(text + b"".join(path.read_bytes() for path in sources)).digest()


def _describe(value: Any, seen: set[int]) -> Iterator[Any]:
    """Walk from a value to all the code and constants that it can reach."""
    if isinstance(value, tuple | list):
        yield len(value)
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, np.ndarray):
        yield from (value.dtype, value.shape, value.tobytes())
    elif isinstance(value, types.CodeType):
        yield from (value.co_code, value.co_names, value.co_varnames)
        yield from _describe(value.co_consts, seen)
    elif isinstance(value, types.FunctionType | type):
        yield value.__module__, value.__qualname__
        if id(value) not in seen:
            seen.add(id(value))
            yield from _describe(_parts(value), seen)
    elif isinstance(value, types.ModuleType):
        yield value.__name__
    elif hasattr(value, "py_func"):
        yield from _describe(value.py_func, seen)
    elif hasattr(value, "__dataclass_fields__"):
        yield from _describe([getattr(value, name) for name in value.__dataclass_fields__], seen)
    else:
        yield value


def _parts(value: types.FunctionType | type) -> list[Any]:
    if isinstance(value, type):
        layout = getattr(value, "_layout", None)
        members = (layout.fields, layout.methods, layout.results) if layout else ()
        return [list(group.items()) for group in (*members, getattr(value, "__members__", {}))]
    loaded, attributes = global_names(value.__code__)
    reached = [value.__globals__[name] for name in loaded if name in value.__globals__]
    reached += [cell.cell_contents for cell in value.__closure__ or ()]
    opened = set()
    for item in reached:  # it grows, since a module's attribute may be a module
        if isinstance(item, types.ModuleType) and item not in opened:
            opened.add(item)
            reached += [vars(item)[name] for name in attributes if name in vars(item)]
    hints = list(value.__annotations__.items())
    return [value.__code__, value.__defaults__, hints, reached]


@functools.cache
def global_names(code: types.CodeType) -> tuple[list[str], list[str]]:
    """The globals that the code loads, and every name that may be a module's attribute."""
    loaded = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    attributes = list(code.co_names)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            loaded += global_names(inner)[0]
            attributes += global_names(inner)[1]
    return loaded, attributes
