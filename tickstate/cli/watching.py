"""Shows what a client hears, and so just what a bot would."""

import contextlib
import logging
import math
import sys
import threading
import time
from collections.abc import Sequence

import msgspec
from rich.console import Console
from rich.live import Live

from tickstate.cli.logs import discard_output
from tickstate.cli.table import signal_table
from tickstate.client import Client
from tickstate.errors import TickstateError

_REDRAW_S = 0.25
# Longer than the life of a signal, within which each is sent again.
_FIRST_SIGNAL_S = 6.0


def watch(url: str, names: Sequence[str], duration_s: float | None) -> None:
    """Fails if nothing is heard at first; after that it outlasts the daemon's restarts."""
    # A lost connection shows as the reason of every signal.
    logging.getLogger("tickstate.client").setLevel(logging.ERROR)
    with contextlib.suppress(KeyboardInterrupt), Client(url, names) as client:
        deadline_s = time.monotonic() + _FIRST_SIGNAL_S
        while not client.names():
            if time.monotonic() > deadline_s:
                raise TickstateError(f"{client.problem or 'no signal came'} (see --url)")
            time.sleep(0.02)
        limit_s = math.inf if duration_s is None else duration_s
        (_draw_table if sys.stdout.isatty() else _write_lines)(client, limit_s)


def _draw_table(client: Client, duration_s: float) -> None:
    end_s = time.monotonic() + duration_s
    with Live(console=Console(), auto_refresh=False) as live:
        while True:
            signals = filter(None, map(client.latest, client.names()))
            live.update(signal_table(signals), refresh=True)
            if time.monotonic() >= end_s:
                return
            time.sleep(_REDRAW_S)


def _write_lines(client: Client, duration_s: float) -> None:
    ending = threading.Timer(min(threading.TIMEOUT_MAX, duration_s), client.close)
    ending.start()
    try:
        for signal in client:
            sys.stdout.buffer.write(msgspec.json.encode(signal) + b"\n")
            sys.stdout.buffer.flush()
    except BrokenPipeError:
        discard_output()  # the reader has had enough, as `head` does
    finally:
        ending.cancel()
