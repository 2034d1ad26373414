"""An estimator and samples for it, worked out from its docstring and signature."""

import ast
import doctest
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickstate.compiled.kinds import Array, Kind, signature_of
from tickstate.estimators.base import Estimator

Columns = dict[str, NDArray[Any]]
_WIDEST = 64


def example_maker(cls: type[Estimator]) -> Callable[..., Estimator]:
    """Makes `cls` as its docstring first does. Keywords replace the example's."""
    scope = vars(sys.modules[cls.__module__]) | {cls.__name__: cls}
    for example in doctest.DocTestParser().get_examples(cls.__doc__ or ""):
        for node in ast.walk(ast.parse(example.source)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == cls.__name__:
                gathering = scope | {cls.__name__: lambda *args, **named: (args, named)}
                args, named = eval(ast.unparse(node), gathering)
                return lambda **changed: cls(*args, **named | changed)
        exec(example.source, scope)
    raise AssertionError(f"the docstring of {cls.__name__} has no example that makes one")


def example_samples(estimator: Any, rows: int) -> Columns:
    """A column for each argument of `update`, the same every time."""
    rng = np.random.default_rng(0)
    if hasattr(estimator, "example_samples"):
        return {k: np.asarray(v) for k, v in estimator.example_samples(rng, rows).items()}
    kinds = signature_of(estimator._layout.methods["update"]).arguments
    price = 100.0 + 0.25 * rng.integers(-1, 2, rows).cumsum()
    known = {"price": price, "bid": price - 0.25, "ask": price + 0.25, "dt": np.ones(rows)}
    known["t"] = rng.exponential(1.0, rows).cumsum()
    for width in range(1, _WIDEST + 1):
        columns = {n: known.get(n, _column(kind, rows, width, rng)) for n, kind in kinds.items()}
        try:
            estimator.copy().update_many(**columns)
        except ValueError as error:
            refusal = error
        else:
            return columns
    raise AssertionError(f"{type(estimator).__name__} needs `example_samples`: {refusal}")


def _column(kind: Kind, rows: int, width: int, rng: np.random.Generator) -> NDArray[Any]:
    if kind in (bool, int):
        return rng.integers(0, 2, rows).astype(bool if kind is bool else int)
    return rng.uniform(0.1, 1.0, (rows, width) if isinstance(kind, Array) else rows)
