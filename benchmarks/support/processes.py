"""Each stack, feeder and subscriber has a process of its own, and is charged only for that."""

import asyncio
import contextlib
import math
import multiprocessing
import resource
import sys
import time
from pathlib import Path


@contextlib.contextmanager
def started(target, *arguments):
    """Run `target(*arguments, pipe)` until the block ends. Gives the pipe's other end."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=target, args=(*arguments, theirs))
    process.start()
    theirs.close()
    try:
        yield ours
    finally:
        process.kill()
        process.join()


def alone(function, *arguments):
    with started(_answer, function, arguments) as pipe:
        return pipe.recv()


def _answer(function, arguments, pipe):
    pipe.send(function(*arguments))


async def received(pipe):
    """The next message, without a thread or a timer that would disturb the loop."""
    loop, has_come = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(pipe.fileno(), has_come.set)
    await has_come.wait()
    loop.remove_reader(pipe.fileno())
    return pipe.recv()


def peak_mb():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    # There `ru_maxrss` starts at the parent's size.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def best_cpu_s(runs, turns=5):
    """Each function's least CPU time, run in rotation so that a busy machine slows all alike."""
    best = dict.fromkeys(runs, math.inf)
    for _ in range(turns):
        for name, run in runs.items():
            start = time.process_time()
            run()
            best[name] = min(best[name], time.process_time() - start)
    return best
