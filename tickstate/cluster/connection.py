"""Joins a Ray cluster that is already running."""

import contextlib
import logging
import os
import socket
from collections.abc import Iterator
from typing import Any

from tickstate.errors import InputError, TickstateError, needs_extra

_PATIENCE_S = 5
_RAY_DEFAULTS = {
    # Under `uv run` Ray would copy the working folder, with its settings and state, to every node.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # By default it spends minutes on an address that is open but is not a cluster's.
    "RAY_py_gcs_connect_timeout_s": str(_PATIENCE_S),
    "RAY_NUM_REDIS_GET_RETRIES": "2",
}


class ClusterError(TickstateError):
    """The cluster, or a part of it, cannot be used just now."""


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    """Gives the `ray` module, connected. It never starts a cluster."""
    address = address.strip()
    for key, value in _RAY_DEFAULTS.items():
        os.environ.setdefault(key, value)
    try:
        import ray
    except ImportError:
        raise InputError(f"--ray {needs_extra('ray')}") from None
    if address != "auto":
        _knock(address)
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:  # Ray reports these with errors of many classes
        raise ClusterError(
            f"cannot join a Ray cluster at {address}: {first_line(error)}. This machine must be "
            "one of its nodes, and have its RAY_AUTH_TOKEN if it has one"
        ) from None
    try:
        yield ray
    finally:
        ray.shutdown()


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")[:400] or type(error).__name__


def _knock(address: str) -> None:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--ray takes the head node's HOST:PORT, or auto, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _PATIENCE_S).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ClusterError(
            f"no Ray cluster answers at {address}: {cause}; `ray start --head` starts one"
        ) from None
