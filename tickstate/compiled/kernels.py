"""Caches and loads machine code, and hands it to CPython as methods and attributes.

A kernel is a self-contained object file, so a warm start does not import numba.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib
import logging
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NoReturn

import llvmlite.binding as llvm
import numpy as np
import platformdirs

from tickstate.compiled.arguments import convert_call
from tickstate.compiled.fingerprint import fingerprint
from tickstate.compiled.helper import compile_in_helper
from tickstate.compiled.kinds import signature_of

Convention = Literal["method", "getter", "native"]
Function = Callable[..., Any]

SYMBOL = "tickstate_kernel"
_FASTCALL_WITH_KEYWORDS = 0x80 | 0x02
_DIGEST_BYTES = 32
# CPython keeps bare pointers to these for as long as it runs.
_IMMORTAL: list[Any] = []

log = logging.getLogger(__name__)


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _GetSetDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("getter", ctypes.c_void_p),
        ("setter", ctypes.c_void_p),
        ("doc", ctypes.c_char_p),
        ("closure", ctypes.c_void_p),
    )


@functools.cache
def method_descriptor(owner: type, method: Function) -> Any:
    signature = signature_of(method)
    parameters = [
        f"{name}={signature.defaults[name]!r}" if name in signature.defaults else name
        for name in signature.arguments
    ]
    doc = f"{method.__name__}({', '.join(['$self', *parameters])})\n--\n\n{method.__doc__ or ''}"
    address = _load(owner, method, "method")
    name = method.__name__.encode()
    definition = _MethodDef(name, address, _FASTCALL_WITH_KEYWORDS, doc.encode())
    return _descriptor("PyDescr_NewMethod", owner, definition)


@functools.cache
def result_descriptor(owner: type, getter: Function) -> Any:
    address, doc = _load(owner, getter, "getter"), (getter.__doc__ or "").encode()
    definition = _GetSetDef(getter.__name__.encode(), address, None, doc)
    return _descriptor("PyDescr_NewGetSet", owner, definition)


@functools.cache
def native_address(owner: type, method: Function) -> int:
    return _load(owner, method, "native")


def _descriptor(constructor: str, owner: type, definition: ctypes.Structure) -> Any:
    _IMMORTAL.append(definition)
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)
    return prototype((constructor, ctypes.pythonapi))(owner, ctypes.addressof(definition))


def _load(owner: type, function: Function, convention: Convention) -> int:
    start_llvm()
    code = _object_code(owner, function, convention)
    if b"numba_" in code:  # a few mathematical functions live in numba's own library
        importlib.import_module("tickstate.compiled.entry")
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _IMMORTAL.append(engine)
    return int(engine.get_function_address(SYMBOL))


def _object_code(owner: type, function: Function, convention: Convention) -> bytes:
    folder = Path(os.environ.get("TICKSTATE_CACHE_DIR") or platformdirs.user_cache_dir("tickstate"))
    path = folder / f"{fingerprint(owner, function, convention)}.kernel"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            return stored[_DIGEST_BYTES:]
    _announce_compiling()
    if not (code := compile_in_helper(owner, function, convention)):
        from tickstate.compiled.entry import compile_kernel

        code = compile_kernel(owner, function, convention)
    # Without a cache every start compiles again, which is slower and no less right.
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)
    return code


@functools.cache
def _announce_compiling() -> None:
    log.info("compiling for this machine; later starts use the cache")


def _converting(instance: Any, name: str) -> Function:
    """Where an entry point turns when its arguments are not of the exact types."""
    instance._check_complete()
    method = instance._layout.methods.get(name)
    if method is None:
        return lambda: getattr(instance, name)
    descriptor, signature = method_descriptor(instance._layout.owner, method), signature_of(method)
    return lambda *args, **named: descriptor(instance, *convert_call(name, signature, args, named))


def _raise(pickled: bytes) -> NoReturn:
    """Raise the constant exception that numba stored in a kernel."""
    cls, args, _ = pickle.loads(pickled)
    raise cls(*args or ())


@functools.cache
def start_llvm() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    probe = ctypes.c_int64()
    if ctypes.c_void_p.from_address(id(probe) + object.__basicsize__).value != ctypes.addressof(
        probe
    ):
        raise RuntimeError("this Python lays out ctypes objects in a way tickstate does not know")
    # Cached code cannot hold addresses, so it names the objects that it needs.
    objects = {
        "float": float,
        "int": int,
        "list": list,
        "tuple": tuple,
        "numpy_float": np.float64,
        "ndarray": np.ndarray,
        "float64": np.dtype("float64"),
        "int64": np.dtype("int64"),
        "True": True,
        "False": False,
        "numpy_True": np.True_,
        "numpy_False": np.False_,
        "1": 1,
        "0": 0,
        "None": None,
        "converting": _converting,
        "raise": _raise,
        "empty": np.empty,
    }
    for name, value in objects.items():
        llvm.add_symbol(f"tickstate_{name}", id(value))
