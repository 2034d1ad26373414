"""Spreads evaluations over this machine's cores."""

import logging
import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

# Like the built-in `map`, with results in order. It gets the same function throughout a tuning.
# That function is pure, can be pickled and carries the data, so send it to each worker once.
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

# Starting workers costs seconds, and each batch a few milliseconds.
_WORTH_STARTING_S, _WORTH_SENDING_S = 4.0, 0.02
_function: Callable[[Any], Any]

log = logging.getLogger(__name__)


class LocalPool:
    """A `Map` that works in this process until evaluations prove slow enough to send away."""

    def __init__(self, workers: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._workers = workers or cores or 1
        self._executor: ProcessPoolExecutor | None = None
        self._spent_s = self._each_s = 0.0

    def __call__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        done = 0
        while done < len(items):
            is_slow = self._each_s * (len(items) - done) > _WORTH_SENDING_S
            if self._workers > 1 and is_slow and self._spent_s >= _WORTH_STARTING_S:
                for result in self._send(function, items[done:]):
                    done += 1
                    yield result
                continue
            start_s = time.perf_counter()
            result = function(items[done])
            self._each_s = time.perf_counter() - start_s
            self._spent_s, done = self._spent_s + self._each_s, done + 1
            yield result

    def _send(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        if not self._executor:
            try:
                packed = pickle.dumps(function)
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                return self._go_on_alone(f"the objective cannot be pickled: {error}")
            context = multiprocessing.get_context("spawn")
            self._executor = ProcessPoolExecutor(self._workers, context, _start, (packed,))
        chunk = max(min(int(_WORTH_SENDING_S / self._each_s), len(items) // self._workers), 1)
        try:
            yield from self._executor.map(_call, items, chunksize=chunk)
        except BrokenExecutor:
            self._go_on_alone(
                "a worker died; it may have run out of memory, or a script may lack "
                '`if __name__ == "__main__":`'
            )

    def _go_on_alone(self, why: str) -> None:
        log.warning("going on with one core, because %s", why)
        self._workers = 1

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)


def _start(packed: bytes) -> None:
    global _function
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _function = pickle.loads(packed)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: Any) -> Any:
    return _function(item)
