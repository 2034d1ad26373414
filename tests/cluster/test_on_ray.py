"""Runs `on_two_nodes.py`, whose tests share one real cluster, in a namespace of its own."""

import sys

import pytest

from tests.cluster.namespace import obstacle, run_isolated
from tests.support import unavailable


@pytest.mark.timeout(600)
def test_on_two_nodes():
    if why := obstacle():
        unavailable(f"Ray is tested only in a network namespace, which needs root and ip: {why}")
    command = [sys.executable, "-m", "pytest", "tests/cluster/on_two_nodes.py", "--durations=0"]
    done = run_isolated(command, capture_output=True, text=True, timeout=580)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
