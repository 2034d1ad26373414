"""Runs a bot as a process of its own."""

import asyncio
import contextlib
import os
from pathlib import Path

from tests.support import ROOT, unavailable

INSIDE = Path(__file__).parent / "inside"


def python_of(bot):
    path = ROOT / ".tools" / bot / "bin" / "python"
    if not path.exists():
        unavailable(f"{bot} is not installed; run .ci/setup/bots.sh")
    return path


def environment(folder):
    """No proxy, token or telemetry, and a home of its own."""
    switches = {"PYTHONUNBUFFERED": "1", "OTEL_SDK_DISABLED": "true"}
    return {"PATH": os.environ["PATH"], "HOME": str(folder), **switches}


@contextlib.asynccontextmanager
async def process(folder, *command):
    """Gives a function that reads what the process has printed, and fails if it has died."""
    log = folder / "output.log"
    with log.open("w") as file:
        child = await asyncio.create_subprocess_exec(
            *map(str, command), cwd=folder, env=environment(folder), stdout=file, stderr=file
        )

    def output():
        assert child.returncode is None, "the process has ended"
        return log.read_text()

    try:
        yield output
    finally:
        if child.returncode is None:
            child.kill()
        await child.wait()
        print(log.read_text()[-8000:])
