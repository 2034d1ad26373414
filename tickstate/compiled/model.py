"""Lets compiled code call a function that a user wrote."""

import inspect
import itertools
import types
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from tickstate.compiled.fingerprint import fingerprint
from tickstate.compiled.kinds import Matrix, Transient
from tickstate.compiled.marks import compiled
from tickstate.compiled.state import Routine, State, state

# Each argument's name and length; None for a plain number.
Widths = Mapping[str, int | None]

# By fingerprint: the address of a function's loop, or why it has none.
_COMPILED: dict[str, int | str] = {}


@state
class Rows(State):
    inputs: Transient[Matrix]
    outputs: Transient[Matrix]

    def __init__(self, count: int, input_width: int, output_width: int) -> None:
        self.inputs, self.outputs = np.zeros((count, input_width)), np.zeros((count, output_width))


@state
class Model(State):
    """`run` calls the function on each row of `rows.inputs`, which holds its arguments end to end.

    What it returns (a number, or an array, tuple or list of `size` numbers) is flattened into that
    row of `rows.outputs`. The function may overwrite its arguments. It is compiled with the values
    that its globals have now; if it cannot be, it runs as plain Python, with a warning.
    """

    rows: Rows
    _loop: Callable[[], None]

    def __init__(
        self, name: str, function: Callable[..., Any], widths: Widths, size: int, count: int = 1
    ) -> None:
        try:
            inspect.signature(function).bind(*widths)
        except TypeError:
            raise TypeError(f"{name} must be a function of ({', '.join(widths)})") from None
        except ValueError:
            pass  # many built-in functions do not say what they take
        self.rows = Rows(count, sum(width or 1 for width in widths.values()), size)
        self._loop = Routine(_Loop(name, function, dict(widths), size), self.rows)

    @compiled
    def run(self) -> None:
        self._loop()


class _Loop:
    def __init__(self, name: str, function: Callable[..., Any], widths: Widths, size: int) -> None:
        self._recipe = name, function, widths, size
        ends = itertools.accumulate(width or 1 for width in widths.values())
        arguments = ", ".join(
            f"inputs[i, {end - width}:{end}]" if width else f"inputs[i, {end - 1}]"
            for width, end in zip(widths.values(), ends, strict=True)
        )
        self._source = "\n".join(
            [
                "def loop(rows):",
                "    inputs, outputs = rows.inputs, rows.outputs",
                "    for i in range(len(inputs)):",
                f"        if flatten(function({arguments}), outputs[i], 0) != {size}:",
                f"            raise ValueError('{name} must return {size} number(s)')",
            ]
        )
        self._plain = self._bound(function, _flatten)
        key = fingerprint(function, self._source)
        if key not in _COMPILED:
            from tickstate.compiled.user_code import compile_loop

            _COMPILED[key] = compile_loop(self._bound, function, Rows)
        outcome = _COMPILED[key]
        self.address = outcome if isinstance(outcome, int) else 0
        if not self.address:
            message = f"{name} cannot be compiled, so it runs as plain Python: {outcome}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    def _bound(self, function: Any, flatten: Any) -> types.FunctionType:
        namespace = {"__name__": __name__, "function": function, "flatten": flatten}
        exec(self._source, namespace)
        loop: types.FunctionType = namespace["loop"]
        return loop

    def __call__(self, rows: Rows) -> None:
        self._plain(rows)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """An address means nothing to another process."""
        return _Loop, self._recipe


def _flatten(value: Any, out: Any, start: int) -> int:
    """Write the numbers from `start` on if they fit, and give where they end."""
    if isinstance(value, tuple | list):
        for item in value:
            start = _flatten(item, out, start)
        return start
    numbers = np.ravel(value)
    end = start + len(numbers)
    if numbers.dtype.kind not in "biuf" or end > len(out):
        return len(out) + 1
    out[start:end] = numbers
    return end
