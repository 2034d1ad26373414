"""Paper trading of signals in a replay, one strategy kind a module."""

from tickstate.discovery import classes_in
from tickstate.research.paper.base import Paper, PaperResult

__all__ = ["Paper", "PaperResult", "find_paper"]


def find_paper(kind: str) -> type[Paper] | None:
    return next((cls for cls in classes_in(__name__, Paper) if cls.kind == kind), None)
