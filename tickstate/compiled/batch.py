"""Runs a compiled method over columns of samples, keeping results after each one."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickstate.compiled import kernels, kinds, marks
from tickstate.compiled.arguments import bind, convert_array
from tickstate.compiled.kinds import Array, Kind, signature_of
from tickstate.compiled.state import State

_ANNOTATIONS = {
    Array("float64", 1): "Vector",
    Array("float64", 2): "Matrix",
    Array("int64", 1): "Ints",
    Array("int64", 2): "Table",
}


class Results(dict[str, NDArray[Any]]):
    """Each named result after every sample: `results["mean"]` or `results.mean`."""

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise AttributeError(f"no result named {name!r}; there are {', '.join(self)}")
        return self[name]


def run_batch(
    instance: State,
    method: str,
    args: tuple[Any, ...],
    named: dict[str, Any],
    only: Iterable[str] | None = None,
) -> Results:
    """Call `method` on each row of the columns. A refused row undoes the whole batch."""
    layout = instance._layout
    signature = signature_of(layout.methods[method])
    given = bind(method, signature, args, named)
    columns = {
        name: _column(name, kind, given[name])
        for name, kind in signature.arguments.items()
        if name in given
    }
    if len(lengths := {len(column) for column in columns.values()}) != 1:
        sizes = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise ValueError(f"the columns must be equally long: {sizes}")
    rows = lengths.pop()
    names = tuple(layout.results if only is None else [only] if isinstance(only, str) else only)
    if unknown := set(names) - layout.results.keys():
        raise ValueError(f"no result named {sorted(unknown)}; there are {list(layout.results)}")

    returns = {name: signature_of(layout.results[name]).returns for name in names}
    shapes = {n: np.shape(getattr(instance, n)) for n in names if isinstance(returns[n], Array)}
    outputs = {
        name: np.empty((rows, int(np.prod(shapes[name]))) if name in shapes else rows, kind.dtype)
        for name, kind in ((name, _column_kind(returns[name])) for name in names)
    }
    loop = _loop(layout.owner, method, tuple(columns), tuple(outputs))
    if layout.is_native:
        instance._check_complete()
        loop = kernels.method_descriptor(layout.owner, loop)
    before, row = instance.save(), np.zeros(1, np.int64)
    try:
        loop(instance, row, *columns.values(), *outputs.values())
    except BaseException as error:
        instance.restore(before)
        if type(error) is ValueError:
            raise ValueError(f"sample {row[0]}: {error}") from None
        raise
    for name, shape in shapes.items():
        outputs[name] = outputs[name].reshape(rows, *shape)
    return Results({n: out != 0 if returns[n] is bool else out for n, out in outputs.items()})


def _column_kind(kind: Kind) -> Array:
    if isinstance(kind, Array):
        return Array(kind.dtype, 2)
    return Array("float64" if kind is float else "int64", 1)


def _column(name: str, kind: Kind, values: Any) -> NDArray[Any]:
    column = convert_array(name, _column_kind(kind), values, is_sample=isinstance(kind, Array))
    if kind is bool and np.any(column >> 1):
        raise ValueError(f"{name} must hold only True and False")
    return column


@functools.cache
def _loop(
    owner: type[State], method: str, arguments: tuple[str, ...], results: tuple[str, ...]
) -> Callable[..., None]:
    """Write the loop out as source, since numba cannot loop over names."""
    taken = signature_of(owner._layout.methods[method]).arguments
    parameters, passed, stores = [], [], []
    for name in arguments:
        parameters.append(f"in_{name}: {_ANNOTATIONS[_column_kind(taken[name])]}")
        passed.append(f"{name}=in_{name}[i]" + (" != 0" if taken[name] is bool else ""))
    for name in results:
        kind = signature_of(owner._layout.results[name]).returns
        parameters.append(f"out_{name}: {_ANNOTATIONS[_column_kind(kind)]}")
        if isinstance(kind, Array):
            stores.append(f"for j, value in enumerate(self.{name}.flat): out_{name}[i, j] = value")
        else:
            stores.append(f"out_{name}[i] = self.{name}")
    lines = [
        f"def loop(original, row: Ints, {', '.join(parameters)}) -> None:",
        "    self = on_stack(original)",
        f"    for i in range(len(in_{arguments[0]})):",
        "        row[0] = i",
        f"        self.{method}({', '.join(passed)})",
        *(f"        {store}" for store in stores),
        "    write_back(original, self)",
    ]
    namespace: dict[str, Any] = {name: getattr(kinds, name) for name in _ANNOTATIONS.values()}
    namespace |= {"__name__": __name__, "on_stack": marks.on_stack, "write_back": marks.write_back}
    exec("\n".join(lines), namespace)
    loop: Callable[..., None] = namespace["loop"]
    return loop
