"""How work is handed out."""

from collections.abc import Callable, Iterable
from typing import Any

# Like the built-in `map`: the results come in the order of the jobs. The function and the jobs
# can be pickled, and a result depends on its job alone.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
