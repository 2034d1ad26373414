import os
import subprocess
import sys

MAIN = """
import sys
from helper import scaled
from tickstate.compiled import State, compiled, state

@state
class Box(State):
    @compiled
    def get(self) -> float:
        return scaled(1.0)

print(Box().get(), "numba" in sys.modules)
"""
HELPER = """
from tickstate.compiled import compiled
FACTOR = {}

@compiled
def scaled(x: float) -> float:
    return FACTOR * x
"""


def run(folder, factor, cache):
    (folder / "main.py").write_text(MAIN)
    (folder / "helper.py").write_text(HELPER.format(factor))
    environment = os.environ | {"TICKSTATE_CACHE_DIR": str(cache)}
    command = [sys.executable, "-B", folder / "main.py"]
    return subprocess.check_output(command, env=environment, text=True).split()


def test_the_cache_spares_numba_but_never_runs_old_or_damaged_code(tmp_path):
    cache = tmp_path / "cache"
    assert run(tmp_path, 2.0, cache) == ["2.0", "True"]
    assert run(tmp_path, 2.0, cache) == ["2.0", "False"]
    assert run(tmp_path, 3.0, cache) == ["3.0", "True"]
    for kernel in cache.iterdir():
        kernel.write_bytes(kernel.read_bytes()[:200])
    assert run(tmp_path, 3.0, cache) == ["3.0", "True"]


def test_an_unwritable_cache_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path, 2.0, tmp_path / "file" / "cache") == ["2.0", "True"]
