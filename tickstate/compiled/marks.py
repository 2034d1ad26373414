"""How source code asks to be compiled."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

_F = TypeVar("_F", bound=Callable[..., Any])
_Arguments = TypeVarTuple("_Arguments")

MARKED: set[Callable[..., Any]] = set()


def compiled(function: _F) -> _F:
    """Compile a method of a state class, or let compiled code call a plain function."""
    MARKED.add(function)
    return function


class ResultProperty(property):
    """A compiled, read-only, named result. Python gets a copy of an array."""


if TYPE_CHECKING:
    result = property
else:
    result = ResultProperty


def attempt(
    step: Callable[[*_Arguments], bool],
    on_error: Callable[[BaseException], None],
    arguments: tuple[*_Arguments],
) -> bool:
    """Return `step(*arguments)`; if it raises, tell `on_error` and return False.

    This is compiled code's `try`. Both callables are fields, and `on_error` is plain Python.
    """
    try:
        return step(*arguments)
    except BaseException as error:
        on_error(error)
        return False


def on_stack(original: Any) -> Any:
    """A working copy of the struct, which the optimiser can keep in registers."""
    return original


def write_back(original: Any, working_copy: Any) -> None:
    """End the use of `on_stack(original)`."""
