"""Compiles a user's function. Unlike the package's code it may allocate, and is never on disk."""

import re
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any

import numba
from numba import extending

from tickstate.compiled import lowering
from tickstate.compiled.fingerprint import global_names
from tickstate.compiled.kinds import Child

_OPTIONS = {"error_model": "numpy", "boundscheck": True, "forceinline": True}
# numba has its own versions of these packages' functions.
_KNOWN = sys.stdlib_module_names | {"numpy", "numba", "scipy"}
_NO_CAUSE_GIVEN = "numba names no cause; if a list mixes ints and floats, write 1.0 for 1"
# Machine code lives as long as its dispatcher.
_DISPATCHERS: list[Any] = []


def compile_loop(make_loop: Callable[[Any, Any], Any], function: Any, rows: type) -> int | str:
    """The address of `make_loop(function, flatten)` as compiled, or why there is none."""
    signature = numba.types.none(lowering.numba_type(Child(rows)))
    try:
        with warnings.catch_warnings(action="ignore"):
            loop = make_loop(_with_helpers(function, ()), _flatten)
            dispatcher = numba.njit(signature, no_cpython_wrapper=True, **_OPTIONS)(loop)
    except Exception as error:  # numba reports what it cannot do with errors of many classes
        lines = re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()
        return next((line for line in lines if line and "Failed in" not in line), _NO_CAUSE_GIVEN)
    _DISPATCHERS.append(dispatcher)
    outcome = dispatcher.overloads[signature.args]
    return int(outcome.library.get_pointer_to_function(outcome.fndesc.llvm_func_name))


def _with_helpers(value: Any, callers: tuple[Any, ...]) -> Any:
    """A compiled copy of a function, which calls compiled copies of the functions it names."""
    value = getattr(value, "py_func", value)
    if not isinstance(value, types.FunctionType) or str(value.__module__).split(".")[0] in _KNOWN:
        return value
    if value in callers:
        raise TypeError("it is recursive, and compiled code would not notice a full stack")
    callers = (*callers, value)
    used = value.__globals__.keys() & global_names(value.__code__)[0]
    scope = {name: _with_helpers(value.__globals__[name], callers) for name in used}
    cells = [_with_helpers(cell.cell_contents, callers) for cell in value.__closure__ or ()]
    closure = tuple(map(types.CellType, cells))
    scope["__name__"] = __name__
    twin = types.FunctionType(value.__code__, scope, value.__name__, value.__defaults__, closure)
    return numba.njit(**_OPTIONS)(twin)


def _flatten(value: Any, out: Any, start: int) -> int:
    raise NotImplementedError("only compiled code calls this")


def _flatten_for(value, out, start):  # type: ignore[no-untyped-def]
    def number(value, out, start):  # type: ignore[no-untyped-def]
        if start < len(out):
            out[start] = value
        return start + 1

    def items(value, out, start):  # type: ignore[no-untyped-def]
        for item in value:
            start = _flatten(item, out, start)
        return start

    if isinstance(value, numba.types.Number | numba.types.Boolean):
        return number
    if isinstance(value, numba.types.Array) and value.ndim != 1:
        return lambda value, out, start: _flatten(value.ravel(), out, start)
    if isinstance(value, numba.types.Array | numba.types.List | numba.types.UniTuple):
        return items
    if isinstance(value, numba.types.BaseTuple):
        return lambda value, out, start: _flatten(value[1:], out, _flatten(value[0], out, start))
    raise numba.TypingError(f"it returns {value}, not numbers")


extending.overload(_flatten, jit_options=_OPTIONS)(_flatten_for)
