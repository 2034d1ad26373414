"""One protocol a module, found by its `protocol`."""

from tickstate.connectors.dex.pool import Pool
from tickstate.discovery import classes_in


def find_protocol(name: str) -> type[Pool]:
    protocols: list[type[Pool]] = classes_in(__name__, Pool)
    return next(cls for cls in protocols if cls.protocol == name)
