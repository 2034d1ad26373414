"""Runs the benchmarks, each in a process of its own, and prints their table."""

import argparse
import importlib
import os
import pkgutil
import platform
import sys
import time
from pathlib import Path

from benchmarks.support.processes import alone
from benchmarks.support.table import HEADER, line, with_lines

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "performance.md"


def lines_of(name):
    lines = []
    # A module without rows is a study with a command of its own.
    for row in getattr(importlib.import_module(f"benchmarks.{name}"), "rows", tuple)():
        lines.append(line(name, row))
        print(lines[-1], flush=True)
    return lines


def main():
    modules = pkgutil.iter_modules([str(FOLDER)])
    known = [module.name for module in modules if not module.ispkg and module.name != "__main__"]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("--write", action="store_true", help=f"put the rows in docs/{PAGE.name}")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no benchmark {', '.join(unknown)}; there are {', '.join(known)}")
    # Imports take twice as long without the bytecode that any installation has.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # Idle BLAS threads spin, which would be charged to the peers that use it.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    machine = f"{os.cpu_count()} cores, {platform.machine()}, CPython {platform.python_version()}"
    print(f"{machine}, load {os.getloadavg()[0]:.1f}\n\n{HEADER}", flush=True)
    failed, started_s = [], time.monotonic()
    for name in options.names or known:
        try:
            lines = alone(lines_of, name)
        except EOFError:  # its process has printed why
            failed.append(name)
            continue
        if options.write:
            PAGE.write_text(with_lines(PAGE.read_text(), name, lines))
    print(f"\nThat took {time.monotonic() - started_s:.0f} s.", file=sys.stderr)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    # Under its own name, so that another process can import what it is asked to run.
    importlib.import_module("benchmarks.__main__").main()
