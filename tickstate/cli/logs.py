"""Logging for the commands, and their output once it has nowhere to go."""

import contextlib
import logging
import os
import sys
from typing import Annotated

import typer

LogJson = Annotated[
    bool, typer.Option("--log-json", envvar="TICKSTATE_LOG_JSON", help="Log JSON lines.")
]


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a live table redirects it to print above itself.
        # A full disk or a closed pipe loses the line, and must not stop the daemon.
        with contextlib.suppress(OSError):
            print(self.format(record), file=sys.stderr)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        import json
        from datetime import UTC, datetime

        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "logger": record.name}
        return json.dumps(entry | {"message": super().format(record)})


def start_logging(as_json: bool = False) -> None:
    handler = _Stderr()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_Json() if as_json else plain)
    logging.basicConfig(handlers=[handler])
    logging.getLogger("tickstate").setLevel(logging.INFO)


def discard_output() -> None:
    """After a write has failed, which Python would try again and complain of as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
