"""Those who are told when a signal goes out."""

import logging
from collections.abc import Callable

from tickstate.signals import Signal

Listener = Callable[[Signal], None]

log = logging.getLogger(__name__)


class Audience:
    """A watcher gets only the name. A listener that raises is counted, and harms nothing."""

    def __init__(self) -> None:
        self.watchers: list[Callable[[str], None]] = []
        self.listeners: list[Listener] = []
        self.failures = 0

    def __bool__(self) -> bool:
        return bool(self.watchers or self.listeners)

    def tell_listeners(self, signal: Signal) -> None:
        for listener in self.listeners:
            try:
                listener(signal)
            except Exception:
                self.failures += 1
                if self.failures.bit_count() == 1:
                    log.exception("a signal listener raised (%d so far)", self.failures)
