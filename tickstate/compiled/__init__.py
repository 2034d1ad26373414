"""Ordinary-looking classes whose fields are a C struct and whose methods are machine code.

    @state
    class Mean(State):
        weight: Final[float]     # a setting: fixed after __init__, not saved
        scratch: Transient[Vector]  # may change, not saved
        total: float = 0.0       # learned: saved

        @compiled
        def update(self, x: float) -> None: ...

        @result
        def mean(self) -> float: ...

Compiled code cannot allocate, checks every index, and raises only constant messages.
`docs/architecture.md` has the rest.
"""

from tickstate.compiled.ahead import members_in_reach
from tickstate.compiled.batch import Results, run_batch
from tickstate.compiled.kinds import Ints, Matrix, Table, Transient, Vector
from tickstate.compiled.marks import attempt, compiled, result
from tickstate.compiled.model import Model
from tickstate.compiled.state import State, handle, interpreted, state

__all__ = [
    "Ints",
    "Matrix",
    "Model",
    "Results",
    "State",
    "Table",
    "Transient",
    "Vector",
    "attempt",
    "compiled",
    "handle",
    "interpreted",
    "members_in_reach",
    "result",
    "run_batch",
    "state",
]
