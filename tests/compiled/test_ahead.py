"""Compiling before it is needed, and out of the ticks' way."""

import os
import subprocess
import sys

from tickstate.compiled import State, compiled, members_in_reach, result, state

COLD = """
import sys
from tickstate.estimators.moments import Moments
moments = Moments()
moments.update(3.0)
print(moments.mean, "numba" in sys.modules)
"""


@state
class Inner(State):
    @compiled
    def skip(self) -> None:
        pass

    @compiled
    def unused(self) -> None:
        pass

    @result
    def level(self) -> float:
        return 0.0

    def describe(self):
        return self.level


@state
class Outer(State):
    parts: tuple[Inner, ...]

    def __init__(self):
        self.parts = (Inner(), Inner())

    def on_resume(self):
        for part in self.parts:
            part.skip()
        return self._describe()

    def _describe(self):
        return [part.describe() for part in self.parts]


def test_what_a_hook_can_call_is_found_through_children_and_plain_methods():
    found = members_in_reach(Outer(), ["on_resume", "absent"])
    assert sorted((type(part), name) for part, name in found) == [(Inner, "level"), (Inner, "skip")]


def test_a_cold_start_leaves_numba_to_a_helper_even_without_a_cache(tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {"TICKSTATE_CACHE_DIR": str(tmp_path / "file" / "cache")}
    done = subprocess.run([sys.executable, "-c", COLD], env=environment, capture_output=True)
    assert (done.stdout.split(), done.stderr) == ([b"3.0", b"False"], b"")
