"""The commands when the machine around them is not well."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.store.running import Process, X
from tests.support import tickstate


@contextlib.contextmanager
def port_that_never_answers():
    """Once its backlog is full, a listener drops each further attempt to connect."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=0)
    with listener, socket.create_connection(listener.getsockname()):
        yield listener.getsockname()[1]


async def test_sigterm_does_not_wait_for_a_broker_that_is_being_dialled(tmp_path):
    with port_that_never_answers() as port:
        process = Process(tmp_path, watch=[X], mqtt={"url": f"mqtt://127.0.0.1:{port}"})
        async with process.running():
            process.child.terminate()
            async with asyncio.timeout(2):
                assert await process.child.wait() == 0
    assert process.log.read_text().endswith("stopped\n")


async def test_a_log_on_a_full_disk_does_not_stop_the_daemon(tmp_path):
    process = Process(tmp_path, watch=[X])
    process.log = Path("/dev/full")
    async with process.running():
        process.write(watch=[X, "series:y"])
        process.child.send_signal(signal.SIGHUP)
        await process.until("series:y", lambda signal: "status" in signal)
        assert (await process.post("series:y", type="value", value=1))[0] == 200
        process.child.terminate()
        assert await process.child.wait() == 0


async def test_a_halt_needs_neither_the_secrets_nor_valid_strategies(tmp_path):
    process = Process(tmp_path, watch=[X], state_dir="kept")
    process.config = process.config.rename(tmp_path / "tickstate.toml")
    async with process.running():
        with process.config.open("a") as file:
            file.write('[mqtt]\npassword = "${NO_SUCH_VARIABLE}"\n[strategies.half-written]\n')
        arguments = "halt", "--all", "--reason", os.fsdecode(b"a\xffb")
        done = await asyncio.to_thread(tickstate, *arguments, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (0, "halted all signals\n")
        assert (await process.read(X))["reason"].endswith("--all`: a b")


def test_a_bad_token_in_the_environment_is_named(tmp_path):
    (tmp_path / "tickstate.toml").write_text(f'watch = ["{X}"]')
    done = tickstate("check", cwd=tmp_path, env=os.environ | {"TICKSTATE_TOKEN": "short"})
    [line] = done.stderr.splitlines()
    assert (done.returncode, "TICKSTATE_TOKEN" in line) == (2, True)


@pytest.mark.parametrize("is_unbuffered", ["", "1"])
def test_output_to_a_full_disk_is_one_line_and_status_1(is_unbuffered):
    command = [sys.executable, "-m", "tickstate", "--version"]
    environment = os.environ | {"PYTHONUNBUFFERED": is_unbuffered}
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, env=environment)
    assert (done.returncode, done.stderr) == (1, b"tickstate: [Errno 28] No space left on device\n")
