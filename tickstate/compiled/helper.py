"""Compiles in a process of its own, which ends when it is idle.

numba would otherwise hold the interpreter's lock against the ticks, and keep 100 MB for good.
"""

import contextlib
import functools
import importlib
import os
import pickle
import select
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from tickstate.compiled.fingerprint import fingerprint

_IDLE_S = 3.0
_turn = threading.Lock()


def compile_in_helper(owner: Any, function: Callable[..., Any], convention: str) -> bytes | None:
    """None if it must be compiled here: a user's class, or one that the helper sees otherwise."""
    if not owner.__module__.startswith("tickstate.") or function not in _members(owner).values():
        return None
    if "numba" in sys.modules:  # it has been paid for, and knows the callees already
        return None
    path = owner.__module__, owner.__name__, function.__name__
    request = pickle.dumps((*path, convention, fingerprint(owner, function, convention)))
    with _turn:
        for _ in range(2):  # it may just have ended
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                helper = _helper(os.getpid())
                os.write(helper.stdin.fileno(), request)
                code: bytes | None = pickle.load(helper.stdout)
                return code
            _helper.cache_clear()
    return None


@functools.cache
def _helper(of_process: int) -> Any:
    helper = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as helper; helper.serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        # Ctrl-C is for the parent, whose end closes the pipes.
        start_new_session=True,
    )
    threading.Thread(target=helper.wait, daemon=True).start()
    return helper


def _members(owner: Any) -> dict[str, Callable[..., Any]]:
    return {**owner._layout.methods, **owner._layout.results}


def serve() -> None:
    from tickstate.compiled.entry import compile_kernel
    from tickstate.compiled.kernels import start_llvm

    start_llvm()
    while select.select([sys.stdin], [], [], _IDLE_S)[0]:
        module, class_name, name, convention, key = pickle.load(sys.stdin.buffer)
        code = None
        # The parent then compiles it itself, and meets the error where it can be told.
        with contextlib.suppress(Exception):
            owner = getattr(importlib.import_module(module), class_name)
            function = _members(owner)[name]
            if fingerprint(owner, function, convention) == key:
                code = compile_kernel(owner, function, convention)
        pickle.dump(code, sys.stdout.buffer)
        sys.stdout.flush()
