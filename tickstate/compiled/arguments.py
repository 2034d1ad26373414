"""Turns what a user passed into what compiled code takes, or says why it cannot."""

import numbers
import operator
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickstate.compiled.kinds import Array, Child, Kind, Signature


def convert_call(
    label: str, signature: Signature, args: tuple[Any, ...], named: dict[str, Any]
) -> list[Any]:
    given = signature.defaults | bind(label, signature, args, named)
    return [convert(name, kind, given[name]) for name, kind in signature.arguments.items()]


def bind(
    label: str, signature: Signature, args: tuple[Any, ...], named: dict[str, Any]
) -> dict[str, Any]:
    """The given arguments by name."""
    names = signature.arguments
    given = dict(zip(names, args, strict=False)) | named
    complete = given.keys() | signature.defaults.keys() == names.keys()
    if not complete or len(given) != len(args) + len(named):
        got = ", ".join([f"{len(args)} by position", *named])
        raise TypeError(f"{label} takes ({', '.join(names)}); got {got}")
    return given


def convert(name: str, kind: Kind, value: Any) -> Any:
    if isinstance(kind, Array):
        return convert_array(name, kind, value, is_sample=kind.ndim == 1)
    if isinstance(kind, Child):
        if not isinstance(value, kind.cls):
            raise TypeError(f"{name} must be a {kind.cls.__name__}, not {type(value).__name__}")
        value._check_complete()
        return value
    if isinstance(value, np.ndarray | np.bool_) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Real | Decimal):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if kind is bool:
        # A side written as +1 and -1 would otherwise read as always true.
        if value not in (0, 1):
            raise ValueError(f"{name} must be True or False, not {value!r}")
        return bool(value)
    if kind is float:
        return float(value)
    whole = operator.index(value) if isinstance(value, numbers.Integral) else float(value)
    if whole % 1 != 0 or not -(2**63) <= whole < 2**63:
        raise ValueError(f"{name} must be a whole number within 64 bits, not {value!r}")
    return int(whole)


def convert_array(name: str, kind: Array, value: Any, is_sample: bool = False) -> NDArray[Any]:
    """With `is_sample`, a number stands for a vector of one."""
    try:
        array = np.asarray(value)
        if isinstance(value, np.ndarray) and hasattr(value, "mask"):
            array = np.where(value.mask, np.nan, array)
        if array.dtype.kind == "O" and not any(isinstance(item, str) for item in array.flat):
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a regular array of numbers") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold numbers, not {array.dtype}")
    if array.ndim == kind.ndim - 1 and kind.dtype == "float64" and is_sample:
        array = array[..., np.newaxis]
    if array.ndim != kind.ndim:
        raise ValueError(f"{name} must have {kind.ndim} dimension(s), not shape {array.shape}")
    if kind.dtype == "int64" and array.dtype.kind == "f" and not np.all(np.trunc(array) == array):
        raise ValueError(f"{name} must hold whole numbers")
    # The view swaps an equal dtype object for the one that the entry point compares against.
    return np.require(array, kind.dtype, ["C", "A", "E"]).view(kind.dtype)
