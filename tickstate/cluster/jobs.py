"""A `map` whose jobs run on the cluster."""

import functools
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tickstate.cluster.connection import ClusterError, first_line
from tickstate.cluster.parcel import pack
from tickstate.errors import TickstateError

# Enough that a slow task does not leave cores idle, and few enough that memory stays flat.
_TASKS_A_CORE = 4
# A task costs about a millisecond, which is more than some jobs do.
_MOST_JOBS_A_TASK = 16


class RayMap:
    """Stands in for `map(function, jobs)`. Ray runs a lost job again elsewhere.

    The function may carry data, so each worker gets it once for as long as it is the same one.
    """

    def __init__(self, ray: Any) -> None:
        self._ray, self._task = ray, ray.remote(_run)
        self._function: object = None

    def __call__(self, function: Callable[[Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        if function is not self._function:
            self._function, self._shared = function, self._ray.put(pack(function))
        # Inside a list, Ray passes the reference itself and does not fetch it for each task.
        shared, jobs = [self._shared], list(jobs)
        most = _TASKS_A_CORE * max(int(self._ray.cluster_resources().get("CPU", 0)), 1)
        size = min(max(len(jobs) // most, 1), _MOST_JOBS_A_TASK)
        waiting: deque[Any] = deque()
        for start in range(0, len(jobs), size):
            waiting.append(self._task.remote(shared, pack(jobs[start : start + size])))
            if len(waiting) == most:
                yield from self._results(waiting.popleft())
        while waiting:
            yield from self._results(waiting.popleft())

    def _results(self, task: Any) -> Any:
        try:
            return pickle.loads(self._ray.get(task))
        except self._ray.exceptions.RayTaskError as error:
            raise (error.cause if isinstance(error.cause, TickstateError) else error) from None
        except self._ray.exceptions.RayError as error:
            raise ClusterError(f"the cluster lost a job for good: {first_line(error)}") from None


def _run(shared: list[Any], jobs: bytes) -> bytes:
    return pack(list(map(_fetch(shared[0]), pickle.loads(jobs))))


@functools.lru_cache(maxsize=1)
def _fetch(reference: Any) -> Any:
    return pickle.loads(reference.future().result())
