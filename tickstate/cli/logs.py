"""Logging for the commands."""

import logging
import sys


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a live table redirects it to print above itself.
        print(self.format(record), file=sys.stderr)


def start_logging() -> None:
    pattern = "%(asctime)s %(levelname)s %(message)s"
    logging.basicConfig(format=pattern, datefmt="%Y-%m-%d %H:%M:%S", handlers=[_Stderr()])
    logging.getLogger("tickstate").setLevel(logging.INFO)
