"""With this folder on PYTHONPATH, each of Ray's workers has a wall clock that is days wrong."""

import os
import sys
import time

if any("default_worker" in argument for argument in sys.orig_argv):
    _true_ns, _days = time.time_ns, (-3, 2, 5)[os.getpid() % 3]
    time.time_ns = lambda: _true_ns() + _days * 86_400 * 10**9
