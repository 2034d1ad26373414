"""Self-contained HTML reports."""

from tickstate.research.report.page import Page

__all__ = ["Page"]
