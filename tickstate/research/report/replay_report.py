"""The page that a replay writes."""

from collections.abc import Callable, Sequence

import numpy as np

from tickstate.engine.channel import value_fields
from tickstate.research.paper import Paper
from tickstate.research.replay import Replay, Summary, clock_text
from tickstate.research.report.page import Cell, Page
from tickstate.research.report.trace import Trace
from tickstate.signals import STATUSES


class ReplayReport:
    """Takes a replay of its own, because paper fills and inventory change the signals."""

    def __init__(self, replay: Replay, sources: Sequence[str]) -> None:
        self.replay, self._sources = replay, sources
        engine = replay.engine
        self._papers = {name: replay.trade_on_paper(name) for name in engine.settings.strategies}
        self._traces = {
            name: Trace(value_fields(engine.channels[name].strategy.Values))
            for name in [*self._papers, *engine.markets]
        }
        engine.on_signal(lambda signal: self._traces[signal.name].add(signal))

    def run(self, on_batch: Callable[[], None] = lambda: None) -> Page:
        summaries = {summary.last.name: summary for summary in self.replay.run(on_batch=on_batch)}
        page = Page("tickstate replay")
        self._overview(page, [summaries[name] for name in self._traces])
        for name, trace in self._traces.items():
            last = summaries[name].last
            trace.add(last)
            page.section(f"{name} ({last.kind})")
            if last.reason:
                page.note(f"It ended {last.status}: {last.reason}")
            if paper := self._papers.get(name):
                _paper_result(page, paper)
            _charts(page, trace)
        return page

    def _overview(self, page: Page, summaries: Sequence[Summary]) -> None:
        page.note(
            "Times are UTC. Drag across a chart to zoom, and double-click to go back. A long "
            "series is thinned to its least and greatest value in each span of time. Signals are "
            "shown as they were with the paper trader's fills and inventory sent in."
        )
        for warning in self.replay.warnings():
            page.note(f"Warning: {warning}")
        rows: list[list[Cell]] = [
            [s.last.name, s.changes, *(100 * s.share(status) for status in STATUSES)]
            for s in summaries
        ]
        for row, summary in zip(rows, summaries, strict=True):
            row += summary.accepted, summary.rejected_text() or None
        headings = ["signal", "changes", *(f"{status}, %" for status in STATUSES)]
        page.table([*headings, "ticks accepted", "rejected"], rows)
        spans = zip(self._sources, self.replay.spans_ns, strict=True)
        page.table(["file", "from", "to"], [[name, *map(clock_text, s)] for name, s in spans])


def _paper_result(page: Page, paper: Paper) -> None:
    results = paper.results()
    extras = list(dict.fromkeys(heading for result in results for heading in result.figures))
    page.table(
        ["on paper", "profit after fees", "fees", "trades", *extras],
        [[r.label, r.profit, r.fees, r.trades, *map(r.figures.get, extras)] for r in results],
    )
    page.note(f"Fill assumptions: {paper.assumptions()}")
    times_ns = np.unique([time_ns for result in results for time_ns, _ in result.equity])
    curves = {}
    for result in results:
        rows = np.searchsorted([time_ns for time_ns, _ in result.equity], times_ns, "right")
        curves[result.label] = np.array([0.0, *(profit for _, profit in result.equity)])[rows]
    if len(times_ns):
        page.lines("Paper profit after fees, in the quote currency", times_ns, curves)


def _charts(page: Page, trace: Trace) -> None:
    times_ns, values = trace.points()
    columns = dict(zip(trace.names, values.T[1:], strict=False))
    marks = dict(zip(trace.actions, values.T[1 + len(trace.names) :], strict=False))
    for title, names in trace.charts.items():
        if known := {name: columns[name] for name in names if np.isfinite(columns[name]).any()}:
            page.lines(title, times_ns, known, marks=marks)
        marks = {}
    page.lines("Status", times_ns, {"status": values[:, 0]}, levels=STATUSES)
